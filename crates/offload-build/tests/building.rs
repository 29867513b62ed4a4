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

/// The test runs itself again in the environment of a build script, and reads what that prints.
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
    let script = Command::new(env::current_exe().unwrap())
        .args([
            "cargo_hears_what_to_watch_link_and_show",
            "--nocapture",
            "--quiet",
        ])
        .env("BUILD_SCRIPT_SOURCE", scratch.path("kernel.c"))
        .env("OUT_DIR", scratch.path("out dir"))
        .envs(["TARGET", "HOST"].map(|name| (name, env!("OWN_TARGET"))))
        .output()
        .unwrap();
    assert!(script.status.success(), "{script:?}");

    let told = String::from_utf8(script.stdout).unwrap();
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
