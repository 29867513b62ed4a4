//! Starting the runtime, and sharing it with other libraries.

use hsa::sys::hsa_status_t as Status;
use hsa::{ErrorKind, InfoValue, PoolKind};
use offload_sim::{Mode, Simulator, Trigger};

use crate::rig::{self, assert_fails};

#[test]
fn no_call_follows_a_failed_start() {
    let sim = Simulator::hsa();
    sim.fail(
        "hsa_init",
        Mode::Once,
        Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES.0,
    );
    for _ in 0..2 {
        assert_fails(
            rig::start(&sim),
            ErrorKind::Unavailable,
            &["no AMD GPU", "/dev/kfd"],
        );
    }
    assert_eq!(sim.calls().in_order(), ["hsa_init"]);
}

#[test]
fn failed_discovery_gives_back_only_our_own_start() {
    let sim = Simulator::hsa();
    sim.add_hsa_user();
    sim.fail(
        Trigger::nth_of("hsa_agent_get_info", 9),
        Mode::Once,
        Status::HSA_STATUS_ERROR.0,
    );
    assert_fails(
        rig::start(&sim),
        ErrorKind::Unavailable,
        &["hsa_agent_get_info"],
    );
    assert_eq!(sim.hsa_users(), 1);
    assert_eq!(
        sim.calls().count("hsa_amd_register_system_event_handler"),
        0
    );
}

#[test]
fn if_shutting_down_fails_too_the_error_has_both_causes() {
    let sim = Simulator::hsa();
    for function in ["hsa_iterate_agents", "hsa_shut_down"] {
        sim.fail(function, Mode::Once, Status::HSA_STATUS_ERROR.0);
    }
    let error = rig::start(&sim).unwrap_err();
    let later = Vec::from_iter(error.undo_failures().iter().map(hsa::Error::call));
    assert_eq!(
        (error.call(), later),
        (Some("hsa_iterate_agents"), vec![Some("hsa_shut_down")])
    );
}

#[test]
fn another_user_can_leave_while_we_work() {
    let sim = Simulator::hsa();
    sim.add_hsa_user();
    let queue = rig::queue_on(&sim, 0);
    let values = queue.upload(&[1, 2]).unwrap();
    // SAFETY: that user was added above.
    unsafe { sim.remove_hsa_user() };
    assert_eq!(queue.download(values).unwrap(), [1, 2]);
    drop(queue);
    sim.assert_clean();
}

#[test]
fn dropping_all_of_our_handles_leaves_the_runtime_running() {
    let sim = Simulator::hsa();
    sim.add_hsa_user();
    for _ in 0..2 {
        rig::queue_on(&sim, 0).close().unwrap();
    }
    assert_eq!(
        (sim.hsa_users(), sim.calls().count("hsa_shut_down")),
        (2, 0)
    );
    sim.assert_clean();
}

#[test]
fn a_runtime_that_lacks_a_function_is_refused_before_it_starts() {
    let sim = rig::builder().hide("hsa_signal_destroy").build();
    assert_fails(
        rig::start(&sim),
        ErrorKind::Unavailable,
        &["hsa_signal_destroy", "ROCm 5.2"],
    );
    assert_eq!(sim.call_count(), 0);
}

#[test]
fn a_runtime_from_before_code_object_version_6_is_not_given_one() {
    let sim = rig::builder().hsa_code_object_version(5).build();
    let unknown_attribute = Status::HSA_STATUS_ERROR_INVALID_ARGUMENT.0;
    sim.fail(
        Trigger::nth_of("hsa_system_get_info", 4),
        Mode::Once,
        unknown_attribute,
    );
    let agent = rig::start(&sim).unwrap().device(0).unwrap();
    agent.check_image(rig::VERSION_5).unwrap();
    assert_fails(
        agent.check_image(rig::VERSION_6),
        ErrorKind::IncompatibleImage,
        &["v5", "v6"],
    );

    sim.fail("hsa_agent_get_info", Mode::Once, unknown_attribute);
    assert_fails(
        agent.context().unwrap().memory_usage(),
        ErrorKind::Unsupported,
        &["ROCm"],
    );
}

#[test]
fn the_portable_facts_are_the_runtimes() {
    let sim = rig::builder().memory(1 << 30).build();
    let runtime = rig::start(&sim).unwrap();
    let [first, second] = [0, 1].map(|index| runtime.device(index).unwrap().info());
    assert_eq!(
        [&first.uid, &second.uid],
        ["GPU-0000000000000001", "GPU-0000000000000002"]
    );
    assert_eq!(
        (
            first.clock_mhz,
            first.memory_clock_mhz,
            first.max_allocation
        ),
        (Some(1700), Some(1600), 1 << 30)
    );
    assert_eq!(first.platform.version, runtime.version().to_string());
}

#[test]
fn each_agent_has_its_own_isa_pools_and_details() {
    let sim = rig::builder()
        .hsa_isas(&["gfx942:sramecc+:xnack-", "gfx1100"])
        .memory(1 << 30)
        .build();
    let agents = Vec::from_iter(rig::start(&sim).unwrap().devices());
    let isas = Vec::from_iter(
        agents
            .iter()
            .map(|agent| (&*agent.info().architecture, agent.isas()[0].name())),
    );
    assert_eq!(
        isas,
        [
            ("gfx942", "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"),
            ("gfx1100", "amdgcn-amd-amdhsa--gfx1100")
        ]
    );

    let size_of = |kind| {
        agents[1]
            .memory_pools()
            .iter()
            .find(|pool| pool.kind() == kind)
            .unwrap()
            .size()
    };
    assert_eq!(
        [PoolKind::CoarseGrained, PoolKind::Group].map(size_of),
        [1 << 30, 64 << 10]
    );

    let unit = agents[1]
        .info()
        .details
        .iter()
        .find(|node| node.key == "compute_unit");
    let InfoValue::Group(unit) = &unit.unwrap().value else {
        panic!("it is not a group")
    };
    assert!(
        unit.contains(&hsa::Info::new("wavefront_size", InfoValue::Number(32))),
        "{unit:?}"
    );
}
