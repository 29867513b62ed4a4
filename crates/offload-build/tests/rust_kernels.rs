//! What the build of Rust kernels refuses, and what it keeps. Each test runs rustc.
#![cfg(all(target_os = "linux", feature = "compiler"))]

mod rust_package;

use std::fs;

use rust_package::{AMD_GPU, Outcome, PREBUILT, Package};

const TWO_KERNELS: &str = "use offload::kernel::*;
const STEP: u32 = 1;
#[kernel]
pub fn add(group: &mut Group<64>, words: &mut Chunk<u32, 64>) {
    group.each(words.per_item(), |_, word| *word += STEP);
}
#[kernel]
pub fn halve(group: &mut Group<64>, words: &mut Chunk<u32, 64>) {
    group.each(words.per_item(), |item, word| *word /= 2 + item.index() as u32);
}
";

#[track_caller]
fn assert_fails(outcome: Outcome, parts: &[&str]) {
    let message = outcome.unwrap_err();
    for part in parts {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

#[track_caller]
fn assert_works(outcome: Outcome) {
    outcome.unwrap_or_else(|message| panic!("{message}"));
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn what_a_gpu_cannot_run_is_refused_with_its_call_chain() {
    const DYN: &str = "`dyn`";
    const ATOMIC: &str = "an atomic or a lock of the standard library";
    const HOST: &str = "an instruction of the host's processor";
    const SOME: &str = "may run a phase in only some items";
    const VIEWS: &str = "different views";
    let expected: &[(&str, &str, &[&str])] = &[
        ("heap", "uses the heap", &["outer", "collect"]),
        ("recursion", "`kernels::fibonacci`, which is recursive", &[]),
        ("mutual_recursion", "which is recursive", &[]),
        ("dynamic", DYN, &["through_dyn"]),
        ("pointer", "function pointer", &["through_pointer"]),
        ("mutable_static", "count::COUNT`", &["count"]),
        ("thread_local", "mutable static", &["count_per_thread"]),
        ("std_atomic", ATOMIC, &["own_atomic"]),
        ("hidden_atomic", ATOMIC, &["one_of_two_atomics"]),
        ("lock", ATOMIC, &["locked"]),
        ("host_instruction", HOST, &["spin"]),
        ("assembly", HOST, &["nop"]),
        ("assembly_with_label", HOST, &["jump"]),
        (
            "system_call",
            "`getpid`, which exists only on the host",
            &["process_id"],
        ),
        ("std_print", "offload::kernel::println", &["print"]),
        ("shared_in_a_loop", "inside a loop", &["reverse"]),
        (
            "too_much_shared",
            "65552 bytes of shared memory",
            &["reverse"],
        ),
        ("address", SOME, &["clear"]),
        ("address_in_memory", SOME, &["clear"]),
        ("address_order", SOME, &["clear"]),
        ("address_distance", SOME, &["clear"]),
        ("guessed_address", SOME, &["clear"]),
        ("guessed_offset", SOME, &["clear"]),
        ("distance_from_null", SOME, &["clear"]),
        ("address_as_width", VIEWS, &["clear_rows"]),
        ("address_picks_a_view", VIEWS, &["clear_rows"]),
    ];
    let all = Package::new(include_str!("inputs/rust/refused.rs")).build();
    let all = all.unwrap_err();
    let is_wrong = |(kernel, problem, calls): &&(&str, &str, &[&str])| {
        let mut refusals = all.split("\n\n");
        let refusal = refusals.find(|it| it.starts_with(&format!("kernel `{kernel}` ")));
        let mut lines = refusal.unwrap_or_default().lines();
        let has_problem = lines.next().is_some_and(|line| line.contains(problem));
        let has_noise = lines
            .clone()
            .any(|line| line.contains("`run") || line.contains("offload-device"));
        let mut is_next = |function: &&str| {
            lines.any(|line| line.starts_with(&format!("  in `{function}`, at src/kernels.rs:")))
        };
        has_noise || !(has_problem && is_next(kernel) && calls.iter().all(is_next))
    };
    let wrong = Vec::from_iter(expected.iter().filter(is_wrong));
    assert!(wrong.is_empty(), "{all}\nlacks {wrong:?}");
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn mistakes_in_the_source_or_the_build_script_are_errors() {
    let package = Package::new("fn broken() -> u32 { \"text\" }");
    assert_fails(package.build(), &["mismatched types", "src/kernels.rs:1"]);
    assert_fails(
        package.build_with("src/absent.rs", &[]),
        &["cannot read", "absent.rs"],
    );

    package.write("src/kernels.rs", TWO_KERNELS);
    for gpu in ["gfx9999", "gfx700", ""] {
        let outcome = package.build_with("src/kernels.rs", &[(AMD_GPU, gpu)]);
        assert_fails(outcome, &["cannot be compiled for", gpu]);
    }
    // Otherwise both modules would get the second one's images.
    package.write("src/twin.rs", TWO_KERNELS.replace("= 1;", "= 2;"));
    let both = package.build_with("src/kernels.rs,src/twin.rs", &[]);
    assert_fails(both, &["two builds have a kernel", "rename"]);
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn a_toolchain_without_llvm_gets_advice() {
    let package = Package::new(TWO_KERNELS);
    fs::remove_file(package.llvm()).unwrap();
    assert_fails(
        package.build(),
        &["no LLVM library in", "rustup", "prebuilt"],
    );
    fs::write(package.llvm(), "no library").unwrap();
    assert_fails(package.build(), &["LLVM is unusable", "rustup", "prebuilt"]);
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn only_a_kernel_whose_code_has_changed_is_compiled_again() {
    let package = Package::new(TWO_KERNELS);
    assert_works(package.build());
    assert_eq!(package.take_linked(), ["add", "halve"]);

    let moved_and_changed = format!("\n\n{}", TWO_KERNELS.replace("= 1;", "= 2;"));
    package.write("src/kernels.rs", moved_and_changed);
    assert_works(package.build());
    assert_eq!(package.take_linked(), ["add"]);
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn a_stale_or_damaged_prebuilt_bundle_is_refused() {
    const UPDATE: &str = "OFFLOAD_UPDATE_PREBUILT";
    let package = Package::new(TWO_KERNELS);
    let build = |update| {
        package.build_with(
            "src/kernels.rs",
            &[(PREBUILT, "kernels.bundle"), (UPDATE, update)],
        )
    };
    assert_works(build("1"));
    // From here on nothing may need the compiler.
    fs::remove_file(package.llvm()).unwrap();
    package.write("src/kernels.rs", TWO_KERNELS.replace('\n', "\r\n"));
    assert_works(build("0"));

    package.write("src/kernels.rs", TWO_KERNELS.replace("= 1;", "= 2;"));
    assert_fails(build("0"), &["another version of src/kernels.rs", UPDATE]);
    package.write("src/kernels.rs", TWO_KERNELS);

    let whole = fs::read(package.path("kernels.bundle")).unwrap();
    let mut other_code = whole.clone();
    let instruction = whole.windows(9).position(|bytes| bytes == b"st.global");
    other_code[instruction.unwrap()..][..2].copy_from_slice(b"ld");
    for damaged in [&whole[..whole.len() / 2], &other_code] {
        package.write("kernels.bundle", damaged);
        assert_fails(build("0"), &["kernels.bundle is damaged", UPDATE]);
    }
    fs::remove_file(package.path("kernels.bundle")).unwrap();
    assert_fails(build("0"), &["kernels.bundle cannot be read", UPDATE]);
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn awkward_names_values_and_panics_do_not_break_a_launch() {
    let package = Package::new(include_str!("inputs/rust/awkward.rs"));
    assert_works(package.build());
    assert_works(package.run(
        r#"fn main() -> offload::Result<()> {
            let cpu = offload::Device::named("cpu")?;
            let queue = cpu.queue()?;
            let mut sums = queue.alloc(1024)?;
            kernels::Huge::load(&cpu)?.launch(&queue, &mut sums)?;
            assert_eq!(queue.download(&sums)?[1023], 1047);

            kernels::Device::load(&cpu)?.launch(&queue, queue.upload(&[1; 1024])?, 2, &mut sums)?;
            assert_eq!(queue.download(&sums)?, [3; 1024]);

            let mismatch = kernels::TwoFaced::load(&cpu).unwrap_err();
            assert_eq!(mismatch.kind(), offload::ErrorKind::SignatureMismatch);

            kernels::Bomb::load(&cpu)?.launch(&queue, &sums)?;
            assert_eq!(queue.synchronize().unwrap_err().kind(), offload::ErrorKind::Panicked);
            Ok(())
        }"#,
    ));
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn a_kernel_that_was_not_built_does_not_get_the_images_of_its_like() {
    let package = Package::new(TWO_KERNELS);
    assert_works(package.build());
    package.write("src/twin.rs", TWO_KERNELS.replace("= 1;", "= 2;"));
    let outcome = package.run(
        r#"mod twin;
        fn main() {
            let cpu = offload::Device::named("cpu").unwrap();
            kernels::Add::load(&cpu).unwrap();
            twin::Add::load(&cpu).unwrap();
        }"#,
    );
    let parts = [
        "twin.rs:3 has not been built",
        "its like at src/kernels.rs:3",
    ];
    assert_fails(outcome, &parts);
}

#[test]
#[ignore = "slow: `cargo xtask test-drivers` runs it"]
fn safe_code_cannot_launch_a_kernel_with_the_wrong_arguments() {
    let package = Package::new(&format!(
        "{TWO_KERNELS}
        #[cfg(not(offload_gpu))]
        fn swap(add: &mut Add, halve: &mut Halve) {{
            std::mem::swap(&mut add.0, &mut halve.0);
        }}

        #[kernel]
        #[cfg_attr(all(target_arch = \"x86_64\", not(offload_gpu)), target_feature(enable = \"fma\"))]
        #[cfg_attr(all(target_arch = \"aarch64\", not(offload_gpu)), target_feature(enable = \"sve\"))]
        fn needs_a_feature(_: &mut Group<1>, _: Grid) {{}}"
    ));
    assert_works(package.build());
    let errors = ["found `&mut Loaded<Halve>`", "to safe function pointers"];
    assert_fails(package.run("fn main() {}"), &errors);
}
