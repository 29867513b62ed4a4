//! NVIDIA's own libraries, on a machine with no GPU. `cargo xtask test-drivers` runs these.

use cuda::sys::Api;
use cuda::{Driver, ErrorKind};

fn library(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} must be the library's path"))
}

#[test]
#[ignore = "needs NVIDIA's driver library"]
fn every_function_that_we_call_resolves() {
    // SAFETY: this is NVIDIA's driver.
    let api = unsafe { Api::open(library("REAL_LIBCUDA")) }.unwrap();
    let missing: Vec<_> = api
        .missing()
        .filter(|name| Driver::FUNCTIONS.contains(name))
        .collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
#[ignore = "needs NVIDIA's driver library, and no GPU"]
fn with_no_gpu_the_reason_says_so() {
    // SAFETY: this is NVIDIA's driver.
    let error = unsafe { Driver::open(library("REAL_LIBCUDA")) }.unwrap_err();
    assert_eq!(
        (error.kind(), error.call(), error.code()),
        (ErrorKind::Unavailable, Some("cuInit"), Some(100))
    );
    assert!(error.to_string().contains("no device was found"), "{error}");
}

#[test]
#[ignore = "needs NVIDIA's stub library"]
fn the_stub_is_named_as_the_reason() {
    // SAFETY: this is NVIDIA's stub.
    let error = unsafe { Driver::open(library("STUB_LIBCUDA")) }.unwrap_err();
    assert_eq!(
        (error.kind(), error.code_name()),
        (ErrorKind::Unavailable, Some("CUDA_ERROR_STUB_LIBRARY"))
    );
    assert!(error.to_string().contains("stub library"), "{error}");
}
