//! The bindings on AMD's own runtime. No GPU is needed.

use std::ffi::CStr;
use std::{env, ptr};

use hsa_sys::{Api, hsa_status_t};

fn open() -> Api {
    let path = env::var_os("REAL_ROCR_6").expect("REAL_ROCR_6 is not set");
    // SAFETY: the variable names AMD's runtime.
    unsafe { Api::open(path) }.unwrap()
}

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn the_runtime_exports_every_symbol() {
    assert_eq!(open().missing().collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn the_runtime_names_standard_and_amd_statuses_as_we_do() {
    let describe = open().hsa_status_string.unwrap();
    for code in [
        hsa_status_t::HSA_STATUS_ERROR_OUT_OF_RESOURCES,
        hsa_status_t::HSA_STATUS_ERROR_MEMORY_FAULT,
    ] {
        let mut text = ptr::null();
        // SAFETY: `text` is writable, and this call needs no `hsa_init`.
        let status = unsafe { describe(code, &mut text) };
        assert_eq!(status, hsa_status_t::HSA_STATUS_SUCCESS);
        // SAFETY: on success the runtime gives a static C string.
        let text = unsafe { CStr::from_ptr(text) }.to_str().unwrap();
        assert_eq!(text.split(':').next(), code.name());
    }
}
