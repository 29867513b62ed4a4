//! Building, linking and native binaries.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use offload_kernels::{doubles, globals, saxpy};
use offload_sim::ViolationKind::*;
use offload_sim::{Builder, kind};
use ze_sys::*;

use crate::client::*;

const BUILD_FAILURE: Status = Status::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
/// Has constants 3 (a bool) and 7 (a u64), imports `needed` and exports `offered`.
const LINKED: &[u8] = include_bytes!("../../../offload-image/tests/fixtures/images/linked.spv");

/// [`LINKED`] with its import and export swapped.
fn counterpart() -> Vec<u8> {
    let swap = |pair: &[u8]| match pair {
        b"needed\0\0" => Some(*b"offered\0"),
        b"offered\0" => Some(*b"needed\0\0"),
        _ => None,
    };
    let mut bytes = LINKED.to_vec();
    for (at, name) in LINKED
        .windows(8)
        .enumerate()
        .filter_map(|(at, name)| Some((at, swap(name)?)))
    {
        bytes[at..at + 8].copy_from_slice(&name);
    }
    bytes
}

fn link(ze: &Ze, modules: &mut [ze_module_handle_t]) -> (Status, String) {
    let mut log = null_mut();
    let status = status!(
        ze,
        zeModuleDynamicLink(modules.len() as u32, modules.as_mut_ptr(), &mut log)
    );
    (status, ze.take_log(log))
}

#[test]
fn a_failed_build_has_a_log_that_must_be_destroyed() {
    let ze = Ze::new();
    ze.sim.fail_next_build("error: no luck");
    let mut log = null_mut();
    let status = status!(
        ze,
        zeModuleCreate(
            ze.context,
            ze.devices[0],
            &module_desc(saxpy::SPIRV),
            &mut null_mut(),
            &mut log
        )
    );
    let ledger = ze.sim.ledger();
    assert_eq!(
        (
            status,
            ledger.count(kind::BUILD_LOG),
            ledger.count(kind::MODULE)
        ),
        (BUILD_FAILURE, 1, 0)
    );
    assert_eq!(ze.take_log(log), "error: no luck\n");
    assert_ne!(status!(ze, zeModuleBuildLogDestroy(log)), SUCCESS);
    ze.assert_violations(&[(DoubleFree, "")]);
}

#[test]
fn doubles_fail_to_build_only_on_a_device_without_them() {
    Ze::new().module(doubles::SPIRV);
    let (status, _, log) =
        Ze::on(Builder::ze().ze_without_doubles()).build(&module_desc(doubles::SPIRV));
    assert!(status == BUILD_FAILURE && log.contains("double"), "{log}");
}

#[test]
fn garbage_truncated_and_too_new_spirv_are_violations() {
    let ze = Ze::new();
    let mut too_new = saxpy::SPIRV.to_vec();
    too_new[5] = 5;
    for input in [
        b"garbage",
        &saxpy::SPIRV[..saxpy::SPIRV.len() - 4],
        &too_new,
    ] {
        assert_eq!(ze.build(&module_desc(input)).0, BUILD_FAILURE);
    }
    ze.assert_violations(&[(Crash, "would end the process"); 3]);
}

#[test]
fn flags_and_constants_reach_the_compiler() {
    let ze = Ze::new();
    assert_eq!(ze.sim.ze_last_build(), None);
    let (flag, limit) = (1_u8, 1_u64 << 40);
    let mut values: [*const c_void; 2] = [(&raw const flag).cast(), (&raw const limit).cast()];
    let mut build = |ids: [u32; 2]| {
        let constants = ze_module_constants_t {
            numConstants: 2,
            pConstantIds: ids.as_ptr(),
            pConstantValues: values.as_mut_ptr(),
        };
        ze.build(&ze_module_desc_t {
            pBuildFlags: c"-ze-opt-disable -g".as_ptr(),
            pConstants: &constants,
            ..module_desc(LINKED)
        })
    };
    get_module(build([3, 7]));
    let seen = ze.sim.ze_last_build().unwrap();
    assert_eq!(
        (&*seen.flags, &*seen.constants),
        ("-ze-opt-disable -g", &[(3, 1), (7, limit)][..])
    );
    let (status, _, log) = build([3, 8]);
    assert!(
        status == BUILD_FAILURE && log.contains("constant 8"),
        "{log}"
    );
}

#[test]
fn a_module_with_imports_has_no_kernels_until_it_is_linked() {
    let ze = Ze::new();
    let (status, importer, log) = ze.build(&module_desc(LINKED));
    assert!(status == SUCCESS && log.contains("needed"), "{log}");
    let (exporter, rival) = (ze.module(&counterpart()), ze.module(&counterpart()));
    for (modules, words) in [
        (&mut [importer][..], "no module exports `needed`"),
        (&mut [importer, exporter, rival], "several"),
    ] {
        let (status, log) = link(&ze, modules);
        assert!(
            status == Status::ZE_RESULT_ERROR_MODULE_LINK_FAILURE && log.contains(words),
            "{log}"
        );
    }
    assert_eq!(
        ze.try_kernel(importer, "apply").0,
        Status::ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED
    );
    assert_eq!(
        link(&ze, &mut [importer, exporter]),
        (SUCCESS, String::new())
    );
    let kernel = ze.kernel(importer, "apply");
    ze.assert_violations(&[]);

    ok!(ze, zeModuleDestroy(exporter));
    ze.set(kernel, 0, [0_u64; 2]);
    assert_ne!(ze.try_launch(ze.immediate(0), kernel), SUCCESS);
    ze.assert_violations(&[(UseAfterFree, "")]);
}

#[test]
fn a_native_binary_is_valid_and_loads_again() {
    let ze = Ze::new();
    let binary = list!(ze, zeModuleGetNativeBinary(ze.module(saxpy::SPIRV)), 0);
    assert!(
        offload_image::spirv::validate_native(&binary)
            .unwrap()
            .kernel("saxpy")
            .is_some()
    );
    let load = |binary| {
        ze.build(&ze_module_desc_t {
            format: ze_module_format_t::ZE_MODULE_FORMAT_NATIVE,
            ..module_desc(binary)
        })
    };
    let module = get_module(load(&binary));
    let names = list!(ze, zeModuleGetKernelNames(module), null());
    // SAFETY: the names are C strings that live as long as the module.
    let names: Vec<_> = names
        .into_iter()
        .map(|name| unsafe { CStr::from_ptr(name) })
        .collect();
    assert_eq!(names, [c"saxpy"]);
    assert_eq!(
        ze.try_kernel(module, "daxpy").0,
        Status::ZE_RESULT_ERROR_INVALID_KERNEL_NAME
    );
    assert_eq!(
        load(&binary[..binary.len() - 1]).0,
        Status::ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
    );
}

#[test]
fn each_module_has_its_own_globals() {
    let ze = Ze::on(Builder::ze().register(globals::IMAGE));
    let (list, modules) = (
        ze.immediate(IN_ORDER),
        [(); 2].map(|()| ze.module(globals::SPIRV)),
    );
    let update = ze.kernel(modules[0], "update_globals");
    ze.set(update, 0, 10_u32);
    ze.launch(list, update);
    let counters = modules.map(|module| {
        let (mut len, result) = (0, ze.host_memory(&[0; 4]));
        let address = get!(
            ze,
            zeModuleGetGlobalPointer(module, c"counter".as_ptr(), &mut len)
        );
        ze.copy(list, result, address, len, NO_EVENT, &[]);
        ze.finish(list);
        read::<u32>(result)
    });
    assert_eq!(counters, [47, 7]);
    let status = status!(
        ze,
        zeModuleGetGlobalPointer(modules[0], c"other".as_ptr(), null_mut(), null_mut())
    );
    assert_eq!(status, Status::ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
    ze.assert_violations(&[]);
}
