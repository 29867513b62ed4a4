//! What the three `-sys` crates share: the newtypes and the function table.

use cuda_sys::{Api, CUevent_flags, CUresult};

#[test]
fn a_status_has_a_name_only_if_the_header_knows_it() {
    assert_eq!(CUresult(100).name(), Some("CUDA_ERROR_NO_DEVICE"));
    assert_eq!(CUresult(123_456).name(), None);
}

#[test]
fn flags_combine_as_bits() {
    let mut flags = CUevent_flags::CU_EVENT_BLOCKING_SYNC | CUevent_flags::CU_EVENT_DISABLE_TIMING;
    assert_eq!(flags.0, 3);
    assert_eq!((flags ^ CUevent_flags(6)).0, 5);
    flags &= !CUevent_flags::CU_EVENT_BLOCKING_SYNC;
    assert_eq!(flags, CUevent_flags::CU_EVENT_DISABLE_TIMING);
}

#[test]
fn a_filled_field_is_no_longer_missing() {
    extern "C" fn init(_flags: u32) -> CUresult {
        CUresult::CUDA_SUCCESS
    }
    let mut api = Api::default();
    api.cuInit = Some(init);
    let others = Api::SYMBOLS
        .iter()
        .copied()
        .filter(|name| *name != "cuInit");
    assert!(api.missing().eq(others));
}

#[test]
fn the_table_has_what_old_drivers_export_but_not_the_32_bit_functions() {
    for symbol in [
        "cuCtxCreate_v2",
        "cuCtxCreate_v4",
        "cuEventElapsedTime",
        "cuMemAlloc_v2",
    ] {
        assert!(Api::SYMBOLS.contains(&symbol), "{symbol}");
    }
    assert!(!Api::SYMBOLS.contains(&"cuMemAlloc"));
}

#[test]
fn an_absent_library_is_an_error() {
    // SAFETY: there is no such library, so nothing runs.
    assert!(unsafe { Api::open("no/such/libcuda.so") }.is_err());
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_without_the_symbols_gives_an_empty_table() {
    // SAFETY: the C maths library is sound to load, and exports nothing of CUDA's.
    let api = unsafe { Api::open("libm.so.6") }.unwrap();
    assert_eq!(api.missing().count(), Api::SYMBOLS.len());
}
