//! The simulator as a driver beneath Intel's loader and validation layer.

use std::env;
use std::process::Command;
use std::ptr::null_mut;

use offload_kernels::saxpy;
use offload_sim::{Builder, Simulator};
use ze_sys::*;

use crate::client::*;

/// The loader reads its settings once, so each run is a process of its own.
#[test]
#[ignore = "needs REAL_ZE_LOADER: the path of the loader from `cargo xtask fetch ze-loader`"]
fn saxpy_runs_beneath_the_loader_and_its_validation_layer() {
    let loader = env::var_os("REAL_ZE_LOADER").expect("REAL_ZE_LOADER names the loader");
    if let Some(sim) = Simulator::inherited() {
        sim.register(saxpy::IMAGE);
        return run_saxpy(&sim, open(loader.as_ref()));
    }
    for builder in [Builder::ze(), Builder::ze_old()] {
        let sim = builder.build();
        let output = (sim.configure(&mut Command::new(env::current_exe().unwrap())))
            .args(["--ignored", "--nocapture", "beneath_the_loader"])
            // As in a program that links the loader, its symbols come before the simulator's.
            .env("LD_PRELOAD", &loader)
            .env("ZE_ENABLE_ALT_DRIVERS", sim.path())
            .env("ZE_ENABLE_VALIDATION_LAYER", "1")
            .env("ZE_ENABLE_PARAMETER_VALIDATION", "1")
            .env("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{text}");
        assert!(
            text.contains("zeKernelCreate = 1") && !text.contains("LEAK"),
            "{text}"
        );
        let report = sim.child_report().unwrap();
        assert_eq!(report.calls.count("zeCommandListAppendLaunchKernel"), 1);
        report.ledger.assert_clean();
    }
}

fn run_saxpy(sim: &Simulator, library: Library) {
    let (mut count, mut drivers) = (2, vec![null_mut(); 2]);
    if status!(
        library,
        zeInitDrivers(&mut count, drivers.as_mut_ptr(), &mut gpu_drivers())
    ) != SUCCESS
    {
        ok!(library, zeInit(0));
        drivers = list!(library, zeDriverGet(), null_mut());
    }
    assert!(
        drivers.len() == 2 && !drivers.contains(&null_mut()),
        "{drivers:?}"
    );
    let ze = Client::new(library, drivers[0]);

    // The simulator would enter this in its ledger, so a clean one shows that the layer is on.
    let status = status!(ze, zeDeviceGetProperties(ze.devices[0], null_mut()));
    assert_eq!(status, Status::ZE_RESULT_ERROR_INVALID_NULL_POINTER);
    assert_eq!(sim.ledger().violations, []);

    let (list, pool, module) = (
        ze.immediate(0),
        ze.pool(HOST_VISIBLE),
        ze.module(saxpy::SPIRV),
    );
    let (done, kernel) = (ze.event_in(pool, 0, HOST_SCOPE), ze.kernel(module, "saxpy"));
    let (x, y) = (
        ze.device_memory(16),
        ze.host_memory([1_f32; 4].map(f32::to_ne_bytes).as_flattened()),
    );
    let mut values = [1_f32, 2.0, 3.0, 4.0];
    ze.copy(list, x, values.as_mut_ptr().cast(), 16, NO_EVENT, &[]);
    ze.barrier(list, NO_EVENT);
    ze.set(kernel, 0, 2_f32);
    ze.set(kernel, 1, x);
    ze.set(kernel, 2, y);
    ze.set(kernel, 3, 4_u32);
    ze.launch(list, kernel);
    ze.barrier(list, done);
    ok!(ze, zeEventHostSynchronize(done, FOREVER));
    assert_eq!(read::<[f32; 4]>(y), [3.0, 5.0, 7.0, 9.0]);

    let version: ze_api_version_t = get!(ze, zeDriverGetApiVersion(ze.driver));
    let expected = match version {
        ze_api_version_t::ZE_API_VERSION_1_3 => Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        _ => SUCCESS,
    };
    assert_eq!(status!(ze, zeCommandListHostSynchronize(list, 0)), expected);

    ok!(ze, zeKernelDestroy(kernel));
    ok!(ze, zeModuleDestroy(module));
    ok!(ze, zeEventDestroy(done));
    ok!(ze, zeEventPoolDestroy(pool));
    ok!(ze, zeCommandListDestroy(list));
    ok!(ze, zeMemFree(ze.context, x));
    ok!(ze, zeMemFree(ze.context, y));
    ok!(ze, zeContextDestroy(ze.context));
}
