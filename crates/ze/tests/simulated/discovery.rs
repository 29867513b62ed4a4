//! Starting the drivers, and listing their devices.

use std::collections::HashSet;

use offload_kernels::saxpy;
use offload_sim::{Builder, Mode};
use ze::{Device, ErrorKind, InfoValue, Result};

use crate::rig::{UNKNOWN, assert_fails, load, open, run_saxpy, with_kernels};

fn use_device(device: Device) -> Result<()> {
    let context = device.context()?;
    run_saxpy(&context.queue()?, &load(&context, saxpy::SPIRV)?)
}

#[test]
fn a_new_driver_starts_by_init_drivers_and_an_old_one_by_init() {
    for (builder, init_drivers, init) in [
        (Builder::ze(), 2, 0),
        (Builder::ze_old(), 0, 1),
        (Builder::ze_old_under_new_loader(), 1, 1),
    ] {
        let sim = with_kernels(builder).build();
        use_device(open(&sim).unwrap().device(0).unwrap()).unwrap();
        let calls = sim.calls();
        assert_eq!(calls.count("zeInitDrivers"), init_drivers);
        assert_eq!(calls.count("zeInit"), init);
        sim.assert_clean();
    }
}

#[test]
fn a_loader_without_the_newer_functions_is_enough() {
    let hidden = [
        "zeInitDrivers",
        "zeCommandListHostSynchronize",
        "zeDriverGetExtensionFunctionAddress",
    ];
    let sim = hidden
        .into_iter()
        .fold(with_kernels(Builder::ze()), Builder::hide)
        .build();
    let device = open(&sim).unwrap().device(0).unwrap();
    use_device(device).unwrap();
    assert!(!device.info().capabilities.register);
    let rejected = device.context().unwrap().register(vec![1u8]).unwrap_err();
    assert_eq!(rejected.error().kind(), ErrorKind::Unsupported);
    sim.assert_clean();
}

#[test]
fn the_info_tells_what_the_driver_does() {
    let sim = Builder::ze().memory(1 << 30).ze_without_doubles().build();
    let loader = open(&sim).unwrap();
    let uids = HashSet::<_>::from_iter(loader.devices().map(|device| &device.info().uid));
    assert_eq!(uids.len(), 3);

    let context = loader.device(1).unwrap().context().unwrap();
    let info = context.info();
    assert_eq!(info.uid, "6f66666c-6f61-642d-7369-6d207a650100");
    assert_eq!(&*info.platform.name, "Level Zero");
    assert_eq!(&*info.platform.version, "1.12");
    assert_eq!((info.vendor_id, info.address_bits), (0x8086, 64));
    assert_eq!(info.clock_mhz, Some(1300));
    assert_eq!(info.memory_clock_mhz, Some(2000));
    let single = info.arithmetic.f32.unwrap();
    assert!(single.fma && single.denormals && !single.round_to_zero && !single.emulated);
    assert!(info.arithmetic.f16.is_some() && info.arithmetic.f64.is_none() && !info.supports_f64());

    assert_eq!(info.max_allocation, 1 << 30);
    assert_fails(context.alloc::<u8>((1 << 30) + 1), ErrorKind::TooLarge, &[]);
    let can = info.capabilities;
    assert!(can.shared_allocation && can.register && can.migration && can.native_graphs);
    assert!(!can.ordered_allocation);
    context.alloc_shared::<u8>(1).unwrap();
    context.register(vec![1u8]).unwrap();
}

fn devices_are_numbered_across_drivers(builder: Builder) {
    let sim = builder.build();
    let loader = open(&sim).unwrap();
    let indices =
        |driver: ze::Driver| Vec::from_iter(driver.devices().map(|device| device.info().index));
    assert_eq!(
        Vec::from_iter(loader.drivers().map(indices)),
        [vec![0, 1], vec![2]]
    );
    assert_eq!(
        loader.device(2).unwrap().driver(),
        loader.drivers().nth(1).unwrap()
    );
    assert!(loader.failures().is_empty());
    assert_fails(
        loader.device(3),
        ErrorKind::Unavailable,
        &["no Level Zero device 3", "have 3"],
    );
}

fn a_failing_driver_leaves_only_its_reason_and_the_others_work(builder: Builder) {
    for (failing, left) in [(0, vec!["2"]), (1, vec!["0", "1"])] {
        let sim = builder.clone().ze_failing_driver(failing).build();
        let loader = open(&sim).unwrap();
        let [reason] = loader.failures() else {
            panic!("{loader:?}")
        };
        assert_eq!(reason.call(), Some("zeDeviceGetProperties"));
        assert_eq!(reason.code(), Some(UNKNOWN.into()));
        assert!(
            reason.to_string().contains(&format!("driver {failing} ")),
            "{reason}"
        );
        assert_eq!(loader.drivers().len(), 1);
        assert_eq!(loader.devices().len(), left.len());
        for (index, device) in loader.devices().enumerate() {
            assert_eq!(device.info().index, index);
            assert!(device.info().name.ends_with(left[index]), "{device:?}");
            use_device(device).unwrap();
        }
        sim.assert_clean();
    }
}

fn when_every_driver_fails_the_error_has_each_reason(builder: Builder) {
    let sim = builder.build();
    sim.fail("zeDriverGetProperties", Mode::Once, UNKNOWN);
    sim.fail("zeDeviceGet", Mode::Once, UNKNOWN);
    let parts = [
        "driver 0 is unusable: zeDriverGetProperties",
        "driver 1 is unusable: zeDeviceGet",
    ];
    assert_fails(open(&sim), ErrorKind::Unavailable, &parts);
}

fn sub_devices_are_described_and_run_kernels(builder: Builder) {
    let sim = builder.build();
    let root = open(&sim).unwrap().device(1).unwrap();
    assert_eq!(root.sub_devices().len(), 2);
    let listed = root
        .info()
        .details
        .iter()
        .find(|node| node.key == "sub_devices");
    assert!(matches!(&listed.unwrap().value, InfoValue::Group(parts) if parts.len() == 2));
    for part in root.sub_devices() {
        assert!(part != root && part.info().index == 1 && part.sub_devices().len() == 0);
        use_device(part).unwrap();
    }
    sim.assert_clean();
}

in_both_versions!(
    devices_are_numbered_across_drivers,
    a_failing_driver_leaves_only_its_reason_and_the_others_work,
    when_every_driver_fails_the_error_has_each_reason,
    sub_devices_are_described_and_run_kernels,
);

#[test]
fn peers_are_other_devices_of_the_same_driver() -> ze::Result<()> {
    for possible in [true, false] {
        let sim = Builder::ze().peer_access(possible).build();
        let devices = Vec::from_iter(open(&sim)?.devices());
        let answers = devices.iter().map(|&peer| devices[0].can_access_peer(peer));
        assert_eq!(
            answers.collect::<ze::Result<Vec<_>>>()?,
            [false, possible, false]
        );
        assert_eq!(sim.calls().count("zeDeviceCanAccessPeer"), 1);
    }
    Ok(())
}
