//! Starting up, versions, drivers and devices.

use std::ptr::null_mut;

use offload_sim::ViolationKind::{InvalidHandle, Misuse};
use offload_sim::{Builder, Simulator};
use ze_sys::*;

use crate::client::*;

fn general(ze: &Client, device: ze_device_handle_t) -> (Status, ze_device_properties_t) {
    let mut properties = typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    (
        status!(ze, zeDeviceGetProperties(device, &mut properties)),
        properties,
    )
}

#[test]
fn nothing_works_before_a_start() {
    let sim = Simulator::ze();
    let status = status!(open(sim.path()), zeDriverGet(&mut 0, null_mut()));
    assert_eq!(status, Status::ZE_RESULT_ERROR_UNINITIALIZED);
}

#[test]
fn a_machine_with_no_gpu_does_not_start() {
    let sim = Builder::ze().devices(0).build();
    let ze = open(sim.path());
    assert_eq!(
        status!(ze, zeInit(0)),
        Status::ZE_RESULT_ERROR_UNINITIALIZED
    );
    assert_eq!(
        status!(ze, zeInitDrivers(&mut 0, null_mut(), &mut gpu_drivers())),
        Status::ZE_RESULT_ERROR_UNINITIALIZED
    );
}

#[test]
fn init_drivers_lists_two_drivers_that_share_three_devices() {
    let sim = Simulator::ze();
    let ze = open(sim.path());
    let (mut count, mut drivers) = (8, [null_mut(); 8]);
    ok!(
        ze,
        zeInitDrivers(&mut count, drivers.as_mut_ptr(), &mut gpu_drivers())
    );
    let devices = drivers[..count as usize]
        .iter()
        .map(|&driver| list!(ze, zeDeviceGet(driver), null_mut()).len());
    assert_eq!(devices.collect::<Vec<_>>(), [2, 1]);
    sim.assert_clean();
}

#[test]
fn listing_drivers_in_both_ways_is_a_violation() {
    let ze = Ze::new();
    ok!(ze, zeInitDrivers(&mut 0, null_mut(), &mut gpu_drivers()));
    ze.assert_violations(&[(Misuse, "both zeInitDrivers and zeDriverGet")]);
}

#[test]
fn an_old_driver_lacks_new_symbols_and_flags() {
    let ze = Ze::on(Builder::ze_old());
    assert!(ze.api.zeInitDrivers.is_none() && ze.api.zeCommandListHostSynchronize.is_none());
    let version: ze_api_version_t = get!(ze, zeDriverGetApiVersion(ze.driver));
    assert_eq!(version, ze_api_version_t::ZE_API_VERSION_1_3);
    let status = status!(
        ze,
        zeCommandListCreateImmediate(
            ze.context,
            ze.devices[0],
            &queue_desc(0, IN_ORDER),
            &mut null_mut()
        )
    );
    assert_eq!(status, Status::ZE_RESULT_ERROR_INVALID_ENUMERATION);
    ze.assert_violations(&[(Misuse, "`flags` is 0x2")]);
}

#[test]
fn a_new_loader_over_an_old_driver_has_new_symbols_that_are_unsupported() {
    let ze = Ze::on(Builder::ze_old_under_new_loader());
    let unsupported = Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    assert_eq!(
        status!(ze, zeInitDrivers(&mut 0, null_mut(), &mut gpu_drivers())),
        unsupported
    );
    assert_eq!(
        status!(ze, zeCommandListHostSynchronize(ze.immediate(0), 0)),
        unsupported
    );
    ze.assert_violations(&[]);
}

#[test]
fn a_failing_driver_fails_at_its_last_device_and_leaves_the_other_driver_working() {
    let ze = Ze::on(Builder::ze().ze_failing_driver(0));
    let other = list!(ze, zeDriverGet(), null_mut())[1];
    let devices = [
        ze.devices[0],
        ze.devices[1],
        list!(ze, zeDeviceGet(other), null_mut())[0],
    ];
    assert_eq!(
        devices.map(|device| general(&ze, device).0),
        [SUCCESS, Status::ZE_RESULT_ERROR_UNKNOWN, SUCCESS]
    );
    ze.assert_violations(&[]);
}

#[test]
fn sub_devices_know_their_root() {
    let ze = Ze::new();
    let subs = list!(ze, zeDeviceGetSubDevices(ze.devices[1]), null_mut());
    assert_eq!(subs.len(), 2);
    let (_, properties) = general(&ze, subs[1]);
    assert_eq!((properties.flags, properties.subdeviceId), (2, 1));
    assert_ne!(properties.uuid.id, general(&ze, subs[0]).1.uuid.id);
    let root: ze_device_handle_t = get!(ze, zeDeviceGetRootDevice(subs[1]));
    assert_eq!(root, ze.devices[1]);
    assert!(list!(ze, zeDeviceGetSubDevices(subs[0]), null_mut()).is_empty());
}

#[test]
fn queue_groups_are_compute_and_copy_only() {
    let groups = |builder| {
        let ze = Ze::on(builder);
        let blank = typed!(
            ze_command_queue_group_properties_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES
        );
        let groups = list!(
            ze,
            zeDeviceGetCommandQueueGroupProperties(ze.devices[0]),
            blank
        );
        groups
            .iter()
            .map(|it| (it.flags, it.maxMemoryFillPatternSize))
            .collect::<Vec<_>>()
    };
    assert_eq!(groups(Builder::ze()), [(3, 128), (2, 1)]);
    assert_eq!(
        groups(Builder::ze().ze_copy_engines(0).ze_max_fill_pattern(4, 4)),
        [(3, 4)]
    );
}

#[test]
fn the_unit_of_the_timer_depends_on_the_stype() {
    let ze = Ze::new();
    assert_eq!(general(&ze, ze.devices[0]).1.timerResolution, 52);
    let mut properties = typed!(
        ze_device_properties_t,
        ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
    );
    ok!(ze, zeDeviceGetProperties(ze.devices[0], &mut properties));
    assert_eq!(properties.timerResolution, 19_200_000);
    assert_eq!(
        properties.stype,
        ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
    );
}

#[test]
fn only_devices_of_one_driver_are_peers() {
    let ze = Ze::new();
    let other = list!(ze, zeDriverGet(), null_mut())[1];
    let stranger = list!(ze, zeDeviceGet(other), null_mut())[0];
    let access: [u8; 2] =
        [ze.devices[1], stranger].map(|peer| get!(ze, zeDeviceCanAccessPeer(ze.devices[0], peer)));
    assert_eq!(access, [1, 0]);
}

#[test]
fn a_wrong_stype_a_null_pointer_and_a_wrong_handle_are_violations() {
    let ze = Ze::new();
    assert_ne!(
        status!(
            ze,
            zeDeviceGetComputeProperties(ze.devices[0], &mut Default::default())
        ),
        SUCCESS
    );
    assert_ne!(
        status!(ze, zeDeviceGetComputeProperties(ze.devices[0], null_mut())),
        SUCCESS
    );
    assert_ne!(status!(ze, zeDeviceGetStatus(ze.driver.cast())), SUCCESS);
    ze.assert_violations(&[
        (Misuse, "`stype` of a ze_device_compute"),
        (Misuse, "null"),
        (InvalidHandle, "not a device"),
    ]);
}
