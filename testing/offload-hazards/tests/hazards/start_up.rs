//! Discovery happens once, whether it works or not.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::Result;
use offload::Device;
use offload::ErrorKind::Unavailable;
use offload_sim::{Mode, kind};

use crate::allocations;
use crate::rig::{Rig, assert_fails};

fn device_information_is_read_once_and_lent_out(rig: &Rig) -> Result<()> {
    let device = rig.devices()?.remove(0);
    let first = device.info();
    assert!(
        !first.name.is_empty() && !first.vendor.is_empty() && !first.details.is_empty(),
        "{first:?}"
    );
    assert!(
        first.total_memory > 0 && first.compute_units > 0 && first.limits.group_items > 0,
        "{first:?}"
    );
    let query = || {
        let count = allocations::during(|| {
            (0..1000).for_each(|_| assert!(std::ptr::eq(black_box(device.info()), first)))
        });
        assert_eq!(count, 0);
    };
    let before = rig.call_count();
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(query))));
    assert!(std::ptr::eq(rig.devices()?[0].info(), first));
    assert_eq!(rig.call_count(), before);
    Ok(())
}

on_every_device!(device_information_is_read_once_and_lent_out);

fn listing_devices_creates_no_context(rig: &Rig) -> Result<()> {
    assert!(rig.devices()?.len() >= 2);
    let ledger = rig.sim().ledger();
    assert_eq!(ledger.count(kind::CONTEXT), 0);
    assert_eq!(ledger.count(kind::PRIMARY_CONTEXT), 0);
    Ok(())
}

fn a_failed_start_is_final_and_keeps_its_reason(rig: &Rig) -> Result<()> {
    for function in [rig.vendor().start, rig.vendor().read_name] {
        let rig = &rig.fresh();
        rig.fail(function, Mode::FromThenOn);
        let first = assert_fails(rig.devices(), Unavailable, &[function]);
        rig.sim().disarm();
        let before = rig.call_count();
        assert_eq!(rig.devices().unwrap_err().to_string(), first.to_string());
        assert_eq!(rig.call_count(), before);
    }
    Ok(())
}

fn a_library_that_is_absent_a_stub_or_no_driver_gives_a_reason(rig: &Rig) -> Result<()> {
    rig.in_child(|| {
        let garbage = tempfile::NamedTempFile::new()?;
        std::fs::write(&garbage, "not a library")?;
        for path in [
            Path::new("/nonexistent/driver.so"),
            garbage.path(),
            Path::new("libm.so.6"),
        ] {
            let result = (rig.vendor().devices)(path);
            assert_fails(result, Unavailable, &[path.to_str().unwrap()]);
        }
        let stub = rig.with(|builder| builder.stub());
        assert_fails(stub.devices(), Unavailable, &[]);
        let empty = rig.with(|builder| builder.devices(0));
        assert_fails(empty.devices(), Unavailable, &[]);
        Ok(())
    })
}

fn a_driver_without_a_destructor_is_not_started(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.hide(rig.vendor().unload));
    assert_fails(rig.devices(), Unavailable, &[rig.vendor().unload]);
    assert_eq!(rig.sim().call_count(), 0);
    Ok(())
}

fn a_driver_is_found_by_its_versioned_name_alone(rig: &Rig) -> Result<()> {
    let vendor = rig.vendor();
    let folder = tempfile::tempdir()?;
    std::fs::copy(rig.sim().path(), folder.path().join(vendor.versioned_name))?;
    let variable = format!("OFFLOAD_{}_LIBRARY", vendor.backend.name().to_uppercase());
    let prepare = |child: &mut Command| {
        child.env("LD_LIBRARY_PATH", folder.path());
        child.env(variable, " ");
    };
    rig.in_child_with(prepare, || {
        let device = Device::named(vendor.backend.name())?;
        assert!(device.name().to_lowercase().contains("simulat"), "{device}");
        Ok(())
    })
}

on_simulators!(
    listing_devices_creates_no_context,
    a_failed_start_is_final_and_keeps_its_reason,
    a_library_that_is_absent_a_stub_or_no_driver_gives_a_reason,
    a_driver_without_a_destructor_is_not_started,
    a_driver_is_found_by_its_versioned_name_alone,
);
