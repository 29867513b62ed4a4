//! Level Zero's own ways to fail half-way: setting up a context, building, and several drivers.

use offload::{Backend, Device, ErrorKind, ze};
use offload_kernels::{doubles, saxpy};
use offload_sim::{Mode, Simulator, kind};

use crate::api::{Through, Ze};
use crate::rig::{assert_fails, run_saxpy};

on_ze! {
    fn a_failed_set_up_is_undone_newest_first_and_keeps_both_causes(rig) {
        let (sim, device) = (rig.sim(), rig.devices().unwrap().remove(0));
        let steps = [
            &["zeEventPoolCreate", "zeContextDestroy"][..],
            &["zeMemAllocHost", "zeEventPoolDestroy", "zeContextDestroy"],
        ];
        for (calls, undo_fails) in steps.into_iter().flat_map(|calls| [(calls, false), (calls, true)]) {
            let failing = if undo_fails { calls } else { &calls[..1] };
            failing.iter().for_each(|call| sim.fail(*call, Mode::Once, rig.vendor().failure));
            let error = assert_fails(A::context(&device), ErrorKind::Driver, failing);
            let causes = [&error].into_iter().chain(error.undo_failures());
            assert_eq!(Vec::from_iter(causes.filter_map(|cause| cause.call())), failing);
            let made = sim.calls();
            assert_eq!(made.in_order()[made.in_order().len() - calls.len()..], *calls);
        }
        run_saxpy::<A>(&A::context(&device).unwrap()).unwrap();
    }

    fn a_build_log_is_destroyed_once_whether_the_build_works_or_not(rig) {
        rig.with(|builder| builder.ze_without_doubles(), |rig| {
            let (sim, context) = (rig.sim(), rig.context_on(0));
            let logs = || (sim.calls().count("zeModuleBuildLogDestroy"), sim.ledger().count(kind::BUILD_LOG));
            sim.log_next_build("warning: 3 registers spilled");
            let module = A::load(&context, saxpy::IMAGE).unwrap();
            assert_eq!((A::log(&module), logs()), ("warning: 3 registers spilled", (1, 0)));

            let error = assert_fails(A::load(&context, doubles::IMAGE), ErrorKind::Build, &["zeModuleCreate"]);
            assert_eq!((error.log(), logs()), (Some("error: this device has no double type"), (2, 0)));
        });
    }

    fn one_failing_driver_is_reported_and_the_others_devices_work(rig) {
        let sim = rig.builder().ze_failing_driver(0).build();
        rig.in_child_with(0, |child| _ = sim.configure(child), |_| {
            Simulator::inherited().unwrap().register(saxpy::IMAGE);
            let reasons = offload::unavailable().into_iter().filter(|it| it.backend == Backend::Ze);
            let [left_out] = &Vec::from_iter(reasons)[..] else { panic!("one driver should have failed") };
            assert_eq!(left_out.reason.call(), Some("zeDeviceGetProperties"));

            let listed = Vec::from_iter(Device::all().into_iter().filter(|it| it.as_ze().is_some()));
            assert_eq!((listed.len(), ze::Loader::system().unwrap().drivers().len()), (1, 1));
            run_saxpy::<Through<Ze>>(&listed[0]).unwrap();
            0
        });
    }
}
