//! Private copies, and the symbols that they export.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use cuda_sys::{CUdriverProcAddressQueryResult, CUresult};
use offload_sim::{Builder, Mode, Simulator};

use crate::client::*;

#[test]
fn copies_share_nothing() {
    let (started, fresh) = (Client::new(), Client::open(Simulator::cuda()));
    assert_eq!(status!(fresh, cuDeviceGetCount(&mut 0)), 3);
    assert_eq!(get!(started, cuDeviceGetCount()), 2);
    assert_eq!(
        (fresh.sim.call_count(), fresh.sim.current_cuda_context()),
        (1, 0)
    );
}

#[test]
fn a_copy_works_on_after_its_simulator_is_dropped() {
    struct Bare {
        api: cuda_sys::Api,
    }
    let Client { sim, api } = Client::new();
    let (cu, path) = (Bare { api }, sim.path().to_owned());
    drop(sim);
    assert!(!path.exists());
    assert_eq!(
        status!(cu, cuModuleLoadData(&mut null_mut(), PTX.as_ptr().cast())),
        0
    );
}

#[test]
fn more_copies_than_thread_local_keys_can_each_run_a_host_function() {
    unsafe extern "C" fn count(runs: *mut std::ffi::c_void) {
        // SAFETY: the test passes a counter, and waits for the call.
        unsafe { *runs.cast::<u32>() += 1 };
    }
    let mut runs = 0u32;
    for _ in 0..1100 {
        let cu = Client::new();
        ok!(
            cu,
            cuLaunchHostFunc(null_mut(), Some(count), (&raw mut runs).cast())
        );
        ok!(cu, cuCtxSynchronize());
    }
    assert_eq!(runs, 1100);
}

#[test]
fn a_name_cannot_carry_a_command_that_loads_a_library() {
    let sim = Simulator::cuda();
    for separator in [';', '\n'] {
        let load = format!("{separator}kernels no-such-library.so");
        let function = format!("cuInit once 1{load}");
        let refusals = [
            panic_message(|| sim.fail(&*function, Mode::Once, 1)),
            panic_message(|| Builder::hsa().hsa_isas(&[&format!("gfx90a{load}")]).build()),
        ];
        for refusal in refusals {
            assert!(refusal.contains("a semicolon or a line break"), "{refusal}");
        }
    }
}

fn proc_address(cu: &Client, name: &CStr, version: i32) -> (usize, u32) {
    let (mut address, mut found) = (null_mut(), CUdriverProcAddressQueryResult(9));
    ok!(
        cu,
        cuGetProcAddress_v2(name.as_ptr(), &mut address, version, 0, &mut found)
    );
    (address as usize, found.0)
}

#[test]
fn old_drivers_and_hidden_symbols_are_absent_to_the_loader() {
    let old = Client::open(Builder::cuda().driver_version(11040).build());
    assert_eq!(get!(old, cuDriverGetVersion()), 11040);
    assert!(old.api.cuCtxGetId.is_none() && old.api.cuGetProcAddress_v2.is_none());
    assert!(old.api.cuCtxCreate_v3.is_some() && old.api.cuCtxCreate_v4.is_none());
    assert_eq!(
        status!(
            old,
            cuGetProcAddress(c"cuCtxGetId".as_ptr(), &mut null_mut(), 11040, 0)
        ),
        500
    );

    let cu = Client::open(Builder::cuda().hide("cuMemFree").build());
    assert!(cu.api.cuMemFree_v2.is_none() && cu.api.cuMemFreeHost.is_some());
    assert_eq!(proc_address(&cu, c"cuMemFree", 13000), (0, 1));
    assert!(
        panic_message(|| Builder::cuda().hide("cuNothing").build())
            .contains("no symbol `cuNothing`")
    );
}

#[test]
fn looking_up_a_function_gives_the_form_of_the_version_asked_for() {
    let cu = Client::open(Simulator::cuda());
    for (version, expected) in [(12000, "cuCtxSynchronize"), (13000, "cuCtxSynchronize_v2")] {
        let (address, _) = proc_address(&cu, c"cuCtxSynchronize", version);
        // SAFETY: one form takes a context, and the other ignores the register that holds it.
        let status =
            unsafe { std::mem::transmute::<usize, extern "C" fn(usize) -> u32>(address) }(0);
        assert_eq!(
            (status, cu.sim.calls().in_order().last().unwrap().as_str()),
            (3, expected)
        );
    }
    assert_eq!(proc_address(&cu, c"cuCtxGetId", 11080), (0, 2));
}

#[test]
fn a_machine_with_no_gpu_and_the_stub_answer_as_nvidias_do() {
    let (empty, stub) = (
        Client::open(Builder::cuda().devices(0).build()),
        Client::open(Builder::cuda().stub().build()),
    );
    let mut name = null();
    assert_eq!(
        [
            status!(stub, cuInit(0)),
            status!(stub, cuGetErrorName(CUresult(34), &mut name))
        ],
        [34, 34]
    );
    assert!(name.is_null());

    assert_eq!(status!(empty, cuInit(0)), 100);
    ok!(empty, cuGetErrorName(CUresult(100), &mut name));
    // SAFETY: the call gave a C string.
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"CUDA_ERROR_NO_DEVICE");
    assert_eq!(
        (
            status!(empty, cuGetErrorName(CUresult(12345), &mut name)),
            name
        ),
        (INVALID_VALUE, null())
    );
}
