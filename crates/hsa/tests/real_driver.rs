//! AMD's own runtime, on a machine with no GPU. `cargo xtask test-drivers` runs this on each version.

use std::path::Path;
use std::process::Command;

use hsa::sys::Api;
use hsa::{ErrorKind, Runtime};

fn library() -> String {
    std::env::var("REAL_ROCR").expect("REAL_ROCR must be the library's path")
}

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn every_function_that_we_call_resolves() {
    // SAFETY: this is AMD's runtime.
    let api = unsafe { Api::open(library()) }.unwrap();
    let missing = api
        .missing()
        .filter(|name| Runtime::FUNCTIONS.contains(name));
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs ROCr, and no GPU: run `cargo xtask test-drivers hsa`"]
fn with_no_kernel_driver_the_reason_says_so_every_time() {
    // SAFETY: this is AMD's runtime.
    let [first, second] = [(); 2].map(|()| unsafe { Runtime::open(library()) }.unwrap_err());
    assert_eq!(
        (first.kind(), first.call(), first.code_name()),
        (
            ErrorKind::Unavailable,
            Some("hsa_init"),
            Some("HSA_STATUS_ERROR_OUT_OF_RESOURCES")
        )
    );
    assert!(
        first
            .to_string()
            .contains("no AMD GPU was found; check that /dev/kfd"),
        "{first}"
    );
    assert_eq!(second.to_string(), first.to_string());
}

#[test]
#[ignore = "needs ROCr, and no GPU: run `cargo xtask test-drivers hsa`"]
fn no_call_follows_the_failed_start() {
    // A library that passes the first `hsa_init` on to the real one, and aborts at any other call.
    let mut source = String::from(
        r#"
        #include <dlfcn.h>
        #include <stdlib.h>
        int hsa_init(void) {
          static int calls;
          if (calls++) abort();
          return ((int (*)(void))dlsym(dlopen(getenv("REAL_ROCR"), RTLD_NOW), "hsa_init"))();
        }
        "#,
    );
    for function in Api::SYMBOLS.iter().filter(|name| **name != "hsa_init") {
        source += &format!("void {function}(void) {{ abort(); }}\n");
    }
    let guard = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hsa-guard.so");
    std::fs::write(guard.with_extension("c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler
        .arg(guard.with_extension("c"))
        .args(["-shared", "-fPIC", "-ldl", "-o"])
        .arg(&guard);
    assert!(compiler.status().unwrap().success());

    for _ in 0..2 {
        // SAFETY: each function is either AMD's or never returns.
        let error = unsafe { Runtime::open(&guard) }.unwrap_err();
        assert_eq!(
            (error.call(), error.code()),
            (Some("hsa_init"), Some(0x1008))
        );
    }
}
