//! Level Zero's own ways to fail half-way: setting up a context, building, and several drivers.

use std::process::Command;

use anyhow::Result;
use offload::ErrorKind::{Build, Driver};
use offload::{Backend, Device, ze};
use offload_kernels::{doubles, saxpy};
use offload_sim::{Mode, Simulator, kind};

use crate::rig::{Rig, assert_fails, load, run_saxpy};

fn a_failed_set_up_is_undone_newest_first_and_keeps_both_causes(rig: &Rig) -> Result<()> {
    let sim = rig.sim();
    let device = rig.devices()?.remove(0);
    let steps = [
        &["zeEventPoolCreate", "zeContextDestroy"][..],
        &["zeMemAllocHost", "zeEventPoolDestroy", "zeContextDestroy"],
    ];
    for (calls, undo_fails) in steps
        .into_iter()
        .flat_map(|calls| [(calls, false), (calls, true)])
    {
        let failing = if undo_fails { calls } else { &calls[..1] };
        failing.iter().for_each(|call| rig.fail(*call, Mode::Once));
        let error = assert_fails(device.context(), Driver, failing);
        let causes = [&error].into_iter().chain(error.undo_failures());
        assert_eq!(
            Vec::from_iter(causes.filter_map(|cause| cause.call())),
            failing
        );
        let made = sim.calls();
        assert_eq!(
            made.in_order()[made.in_order().len() - calls.len()..],
            *calls
        );
    }
    run_saxpy(&device)?;
    Ok(())
}

fn a_build_log_is_destroyed_once_whether_the_build_works_or_not(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.ze_without_doubles());
    let sim = rig.sim();
    let device = rig.device(0)?;
    let logs = || {
        (
            sim.calls().count("zeModuleBuildLogDestroy"),
            sim.ledger().count(kind::BUILD_LOG),
        )
    };
    sim.log_next_build("warning: 3 registers spilled");
    let module = load(&device, saxpy::IMAGE)?;
    assert_eq!(module.log(), "warning: 3 registers spilled");
    assert_eq!(logs(), (1, 0));

    let error = assert_fails(load(&device, doubles::IMAGE), Build, &["zeModuleCreate"]);
    assert_eq!(error.log(), Some("error: this device has no double type"));
    assert_eq!(logs(), (2, 0));
    Ok(())
}

fn one_failing_driver_is_reported_and_the_others_devices_work(rig: &Rig) -> Result<()> {
    let sim = rig.builder().ze_failing_driver(0).build();
    let prepare = |child: &mut Command| _ = sim.configure(child);
    rig.in_child_with(prepare, || {
        Simulator::inherited().unwrap().register(saxpy::IMAGE);
        let reasons = offload::unavailable()
            .into_iter()
            .filter(|it| it.backend == Backend::Ze);
        let [left_out] = &Vec::from_iter(reasons)[..] else {
            panic!("one driver should have failed")
        };
        assert_eq!(left_out.reason.call(), Some("zeDeviceGetProperties"));

        let listed = Vec::from_iter(Device::all().into_iter().filter(|it| it.as_ze().is_some()));
        assert_eq!(listed.len(), 1);
        assert_eq!(ze::Loader::system()?.drivers().len(), 1);
        run_saxpy(&listed[0])?;
        Ok(())
    })
}

on_ze!(
    a_failed_set_up_is_undone_newest_first_and_keeps_both_causes,
    a_build_log_is_destroyed_once_whether_the_build_works_or_not,
    one_failing_driver_is_reported_and_the_others_devices_work,
);
