//! Discovery happens once, whether it works or not.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::thread;

use offload::{Device, ErrorKind};
use offload_sim::{Mode, kind};

use crate::allocations;
use crate::rig::assert_fails;

on_every_device! {
    fn device_information_is_read_once_and_lent_out(rig) {
        let device = rig.devices().unwrap().remove(0);
        let first = A::info(&device);
        assert!(!first.name.is_empty() && !first.vendor.is_empty() && !first.details.is_empty(), "{first:?}");
        assert!(first.total_memory > 0 && first.compute_units > 0 && first.limits.group_items > 0, "{first:?}");
        let query = || {
            let count = allocations::during(|| (0..1000).for_each(|_| assert!(std::ptr::eq(black_box(A::info(&device)), first))));
            assert_eq!(count, 0);
        };
        let calls = rig.calls_during(|| {
            thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(query))));
            assert!(std::ptr::eq(A::info(&rig.devices().unwrap()[0]), first));
        });
        assert_eq!(calls, 0);
    }
}

on_simulators! {
    fn listing_devices_creates_no_context(rig) {
        assert!(rig.devices().unwrap().len() >= 2);
        let ledger = rig.sim().ledger();
        assert_eq!((ledger.count(kind::CONTEXT), ledger.count(kind::PRIMARY_CONTEXT)), (0, 0));
    }

    fn a_failed_start_is_final_and_keeps_its_reason(rig) {
        for function in [rig.vendor().start, rig.vendor().read_name] {
            rig.with(|builder| builder, |rig| {
                rig.sim().fail(function, Mode::FromThenOn, rig.vendor().failure);
                let first = assert_fails(rig.devices(), ErrorKind::Unavailable, &[function]);
                rig.sim().disarm();
                let calls = rig.calls_during(|| assert_eq!(rig.devices().unwrap_err().to_string(), first.to_string()));
                assert_eq!(calls, 0);
            });
        }
    }

    fn a_library_that_is_absent_a_stub_or_no_driver_gives_a_reason(rig) {
        rig.in_child(0, |rig| {
            let garbage = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&garbage, "not a library").unwrap();
            for path in [Path::new("/nonexistent/driver.so"), garbage.path(), Path::new("libm.so.6")] {
                assert_fails(A::devices(path), ErrorKind::Unavailable, &[path.to_str().unwrap()]);
            }
            rig.with(|builder| builder.stub(), |rig| drop(assert_fails(rig.devices(), ErrorKind::Unavailable, &[])));
            rig.with(|builder| builder.devices(0), |rig| drop(assert_fails(rig.devices(), ErrorKind::Unavailable, &[])));
            0
        });
    }

    fn a_driver_without_a_destructor_is_not_started(rig) {
        rig.with(|builder| builder.hide(rig.vendor().unload), |rig| {
            assert_fails(rig.devices(), ErrorKind::Unavailable, &[rig.vendor().unload]);
            assert_eq!(rig.sim().call_count(), 0);
        });
    }
}

once_per_simulator! {
    fn a_driver_is_found_by_its_versioned_name_alone(rig) {
        let (vendor, folder) = (rig.vendor(), tempfile::tempdir().unwrap());
        std::fs::copy(rig.sim().path(), folder.path().join(vendor.versioned_name)).unwrap();
        let variable = format!("OFFLOAD_{}_LIBRARY", vendor.backend.name().to_uppercase());
        let prepare = |child: &mut Command| _ = child.env("LD_LIBRARY_PATH", folder.path()).env(variable, " ");
        rig.in_child_with(19, prepare, |_| {
            let device = Device::named(vendor.backend.name()).unwrap();
            assert!(device.name().to_lowercase().contains("simulat"), "{device}");
            19
        });
    }
}
