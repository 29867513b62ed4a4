//! The build's inputs and outputs, with only a C compiler.

mod scratch;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use offload_build::Build;
use scratch::Scratch;

const KERNEL: &str = "KERNEL(k, const float *x, uint32_t n) {}";

#[test]
fn without_clang_the_output_says_what_to_install() {
    let output = Scratch::new(KERNEL)
        .build_without_clang()
        .compile()
        .unwrap();
    let reason = output.missing_gpu_reason.unwrap();
    assert!(
        reason.starts_with("kernel.c was built for the CPU only"),
        "{reason}"
    );
    assert!(
        reason.contains("no-such-clang") && reason.contains("clang-22"),
        "{reason}"
    );
}

#[test]
fn strict_mode_fails_without_clang() {
    let error = Scratch::new(KERNEL)
        .build_without_clang()
        .strict(true)
        .compile()
        .unwrap_err();
    assert!(error.to_string().contains("Install clang 22"), "{error}");
}

#[test]
fn declarations_use_the_offload_crate_by_default() {
    let scratch = Scratch::new(KERNEL);
    let output = scratch.build_without_clang().compile().unwrap();
    assert_eq!(output.declarations, scratch.path("out dir/kernel.rs"));
    let text = fs::read_to_string(output.declarations).unwrap();
    assert!(
        text.contains("pub const K: ::offload::KernelName<(::offload::In<f32>, u32)>"),
        "{text}"
    );
}

#[test]
fn only_the_sources_own_numbers_are_constants_and_no_name_clashes() {
    let scratch = Scratch::new(
        "#define SCALE 2
         #define GONE 3
         #undef GONE
         #define HERE item.x
         #define TITLE \"scale\"
         typedef struct { int x; } ScaleSignature;
         KERNEL(scale, ScaleSignature s) { enum { INNER }; }",
    );
    let output = scratch.build_without_clang().compile().unwrap();
    let text = fs::read_to_string(output.declarations).unwrap();
    let constants = Vec::from_iter(
        text.lines()
            .filter(|line| line.starts_with("    pub const")),
    );
    assert_eq!(constants, ["    pub const SCALE: i32 = 2;"]);
    assert!(!text.contains("pub type"), "{text}");
}

#[test]
fn a_compiler_error_names_the_included_file_and_line() {
    let scratch = Scratch::new("#include \"broken.h\"");
    scratch.write("broken.h", "\n\nint f(void) { return missing; }\n");
    let error = scratch.build_without_clang().compile().unwrap_err();
    assert!(format!("{error:?}").contains("broken.h:3"), "{error}");
}

#[test]
fn a_missing_file_and_a_file_without_kernels_are_named() {
    let scratch = Scratch::new("");
    let missing = Build::new(scratch.path("absent.c")).out_dir(scratch.path("out"));
    assert!(
        missing
            .compile()
            .unwrap_err()
            .to_string()
            .contains("absent.c")
    );
    for text in ["#include <offload.h>", ""] {
        scratch.write("kernel.c", text);
        let error = scratch.build_without_clang().compile().unwrap_err();
        assert!(
            error.to_string().ends_with("kernel.c defines no KERNEL"),
            "{error}"
        );
    }
}

#[test]
fn a_byte_order_mark_and_crlf_are_accepted() {
    let scratch = Scratch::new("");
    scratch.write(
        "kernel.c",
        format!("\u{feff}#include <offload.h>\r\n{KERNEL}"),
    );
    scratch.build_without_clang().compile().unwrap();
}

/// Runs a test again in the environment of a debug build's script, and returns what that prints.
fn as_build_script(test: &str, scratch: &Scratch) -> String {
    let script = Command::new(env::current_exe().unwrap())
        .args([test, "--nocapture", "--quiet"])
        .env("BUILD_SCRIPT_SOURCE", scratch.path("kernel.c"))
        .env("OUT_DIR", scratch.path("out dir"))
        .env("DEBUG", "true")
        .envs(["TARGET", "HOST"].map(|name| (name, env!("OWN_TARGET"))))
        .output()
        .unwrap();
    assert!(script.status.success(), "{script:?}");
    String::from_utf8(script.stdout).unwrap()
}

/// Cargo shows the warnings, then all that the script printed, and then the script's error.
#[test]
fn no_instruction_to_cargo_hides_an_error() {
    if let Some(source) = env::var_os("BUILD_SCRIPT_SOURCE") {
        let build = |name: &str| Build::new(&source).name(name).clang(&source);
        build("first").compile().unwrap_err();
        offload_build::RustKernels::new("absent.rs")
            .compile()
            .unwrap_err();
        println!("both have failed");
        build("second").define("missing", 1).compile().unwrap();
        build("third").compile().unwrap_err();
        return;
    }
    let scratch = Scratch::new("KERNEL(k, int *x) { ONE_ITEM { *x = missing; } }");
    let told = as_build_script("no_instruction_to_cargo_hides_an_error", &scratch);
    let (before, after) = told.split_once("both have failed").unwrap();
    assert!(
        !before.contains("cargo:") && !before.contains("CFLAGS"),
        "{before}"
    );
    assert_eq!(after.matches("cargo::rerun-if-env-changed=CC\n").count(), 1);
    let is_error = |line: &str| line.starts_with("cargo::warning=") && line.contains("kernel.c:2");
    assert!(after.lines().any(is_error), "{after}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_debug_build_has_line_numbers() {
    if let Some(source) = env::var_os("BUILD_SCRIPT_SOURCE") {
        Build::new(&source).clang(&source).compile().unwrap();
        return;
    }
    let scratch = Scratch::new(
        "KERNEL(k, float *x, uint32_t n) {
           EACH_ITEM (item) {
             if (item.global.x < n)
               x[item.global.x] *= 3;
           }
         }",
    );
    as_build_script("a_debug_build_has_line_numbers", &scratch);
    let object = scratch.path("out dir/kernel.offload/host.o");
    let listing = Command::new("objdump").arg("-dl").arg(object).output();
    let listing = String::from_utf8(listing.unwrap().stdout).unwrap();
    let (mut place, mut products) = ("", 0);
    for line in listing.lines() {
        if line.starts_with('/') {
            place = line;
        } else if line.contains("mulps") || line.contains("fmul") {
            assert!(place.contains("kernel.c:5"), "{place}: {line}");
            products += 1;
        }
    }
    assert!(products > 0, "{listing}");
}

#[test]
fn cargo_hears_what_to_watch_link_and_show() {
    if let Some(source) = env::var_os("BUILD_SCRIPT_SOURCE") {
        let build = Build::new(&source).clang(Path::new(&source).with_extension("absent"));
        build.compile().unwrap();
        let again = build.compile().unwrap_err();
        assert!(
            again.to_string().contains("give one a `Build::name`"),
            "{again}"
        );
        return;
    }
    let scratch = Scratch::new(&format!("#include \"a b.h\"\n#warning look\n{KERNEL}"));
    let included = scratch.write("a b.h", "");
    let told = as_build_script("cargo_hears_what_to_watch_link_and_show", &scratch);
    let values = |key: &'static str| told.lines().filter_map(move |line| line.strip_prefix(key));
    let watched: Vec<_> = values("cargo::rerun-if-changed=").map(Path::new).collect();
    assert_eq!(watched, [included, scratch.path("kernel.c")]);
    let searched: Vec<_> = values("cargo::rustc-link-search=native=")
        .map(Path::new)
        .collect();
    assert_eq!(searched, [scratch.path("out dir/kernel.offload")]);
    assert!(
        values("cargo::warning=").any(|line| line.contains("kernel.c:3")),
        "{told}"
    );
    assert!(
        values("cargo::warning=").any(|line| line.contains("for the CPU only")),
        "{told}"
    );
}
