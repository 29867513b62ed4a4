//! The bindings on Intel's own loader and driver. No GPU is needed.

use std::{env, ptr};

use ze_sys::*;

fn open() -> Api {
    let path = env::var_os("REAL_ZE_LOADER").expect("REAL_ZE_LOADER is not set");
    // SAFETY: the variable names Intel's loader.
    unsafe { Api::open(path) }.unwrap()
}

#[test]
#[ignore = "needs Intel's loader: run `cargo xtask test-drivers ze`"]
fn the_loader_exports_every_symbol() {
    assert_eq!(open().missing().collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs Intel's driver: run `cargo xtask test-drivers ze`"]
fn the_driver_describes_its_device() {
    let api = open();
    let (mut driver, mut device) = (ptr::null_mut(), ptr::null_mut());
    let mut properties = ze_device_properties_t {
        stype: ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
        ..Default::default()
    };
    let succeeds = |status| assert_eq!(status, ze_result_t::ZE_RESULT_SUCCESS);
    // SAFETY: each output has room for one value, and each handle comes from the call before.
    unsafe {
        succeeds(api.zeInit.unwrap()(0));
        succeeds(api.zeDriverGet.unwrap()(&mut 1, &mut driver));
        succeeds(api.zeDeviceGet.unwrap()(driver, &mut 1, &mut device));
        succeeds(api.zeDeviceGetProperties.unwrap()(device, &mut properties));
    }
    assert_eq!(properties.type_, ze_device_type_t::ZE_DEVICE_TYPE_GPU);
    assert_eq!(properties.vendorId, 0x8086);
    // The name is the last field, so it shows that the driver lays out the others as we do.
    assert!(
        properties
            .name
            .map(|byte| byte.to_ne_bytes()[0])
            .starts_with(b"Intel")
    );
}
