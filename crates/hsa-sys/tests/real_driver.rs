//! The bindings on AMD's own runtime. No GPU is needed.

use std::ffi::CStr;
use std::{env, ptr};

use hsa_sys::{Api, hsa_status_t};

fn open(variable: &str) -> Api {
    let path = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    // SAFETY: the variable names AMD's runtime.
    unsafe { Api::open(path) }.unwrap()
}

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn the_runtime_exports_every_symbol() {
    assert_eq!(open("REAL_ROCR_6").missing().collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn the_runtime_names_standard_and_amd_statuses_as_we_do() {
    let describe = open("REAL_ROCR_6").hsa_status_string.unwrap();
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

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn an_old_runtime_opens_without_the_newer_functions() {
    let api = open("REAL_ROCR_5");
    assert!(api.hsa_init.is_some() && api.hsa_amd_memory_pool_allocate.is_some());
    assert!(api.hsa_amd_vmem_map.is_none());
}
