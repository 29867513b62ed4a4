//! The bindings on NVIDIA's own libraries. No GPU is needed.

use std::ffi::CStr;
use std::{env, ptr};

use cuda_sys::{Api, CUDA_VERSION, CUresult};

fn open(variable: &str) -> Api {
    let path = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    // SAFETY: the variable names one of NVIDIA's libraries.
    unsafe { Api::open(path) }.unwrap()
}

#[test]
#[ignore = "needs NVIDIA's driver: run `cargo xtask test-drivers cuda`"]
fn the_driver_exports_every_symbol() {
    let api = open("REAL_LIBCUDA");
    assert_eq!(api.missing().collect::<Vec<_>>(), [""; 0]);

    let mut version = 0;
    // SAFETY: `version` is writable.
    let status = unsafe { api.cuDriverGetVersion.unwrap()(&mut version) };
    assert_eq!(status, CUresult::CUDA_SUCCESS);
    assert!(version >= CUDA_VERSION as i32, "{version}");
}

#[test]
#[ignore = "needs NVIDIA's driver: run `cargo xtask test-drivers cuda`"]
fn the_driver_names_each_status_as_we_do() {
    let get_name = open("REAL_LIBCUDA").cuGetErrorName.unwrap();
    let codes = (0..=CUresult::CUDA_ERROR_UNKNOWN.0).map(CUresult);
    for (code, ours) in codes.filter_map(|code| Some((code, code.name()?))) {
        let mut name = ptr::null();
        // SAFETY: `name` is writable.
        let status = unsafe { get_name(code, &mut name) };
        assert_eq!(status, CUresult::CUDA_SUCCESS, "{ours}");
        // SAFETY: on success the driver gives a static C string.
        assert_eq!(unsafe { CStr::from_ptr(name) }.to_str(), Ok(ours));
    }
}

#[test]
#[ignore = "needs NVIDIA's stub: run `cargo xtask test-drivers cuda`"]
fn the_stub_says_what_it_is() {
    // SAFETY: `cuInit` has no preconditions.
    let status = unsafe { open("STUB_LIBCUDA").cuInit.unwrap()(0) };
    assert_eq!(status, CUresult::CUDA_ERROR_STUB_LIBRARY);
}
