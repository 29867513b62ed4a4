//! The bindings on a runtime that is older than their headers. No GPU is needed.

use hsa_sys::Api;

#[test]
#[ignore = "needs ROCr: run `cargo xtask test-drivers hsa`"]
fn an_old_runtime_opens_without_the_newer_functions() {
    let path = std::env::var_os("REAL_ROCR_5").expect("REAL_ROCR_5 is not set");
    // SAFETY: the variable names AMD's runtime.
    let api = unsafe { Api::open(path) }.unwrap();
    assert!(api.hsa_init.is_some() && api.hsa_amd_memory_pool_allocate.is_some());
    assert!(api.hsa_amd_vmem_map.is_none());
}
