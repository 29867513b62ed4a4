//! Starting, stopping and queries.

use std::ffi::{CStr, c_char};
use std::ptr::null;

use hsa_sys::*;
use offload_sim::{Builder, Mode, ViolationKind, kind};

use crate::client::{Client, Status, collect};

#[test]
fn the_runtime_lasts_until_its_last_user_leaves() {
    let client = Client::new();
    client.sim.add_hsa_user();
    let signal = client.signal(5);
    ok!(client, hsa_shut_down());
    assert_eq!(client.sim.hsa_users(), 1);
    assert_eq!(call!(client, hsa_signal_load_relaxed(signal)), 5);
    ok!(client, hsa_signal_destroy(signal));
    client.sim.assert_clean();

    // SAFETY: that user was added above.
    unsafe { client.sim.remove_hsa_user() };
    assert_eq!(
        call!(client, hsa_shut_down()),
        Status::HSA_STATUS_ERROR_NOT_INITIALIZED
    );
    client.assert_violation(ViolationKind::UseAfterFree, "not initialised");
}

#[test]
fn handles_stay_dead_after_a_restart() {
    let client = Client::new();
    ok!(client, hsa_shut_down());
    ok!(client, hsa_init());
    let status = call!(
        client,
        hsa_agent_get_info(
            client.cpu,
            hsa_agent_info_t::HSA_AGENT_INFO_NODE,
            [0_u32].as_mut_ptr().cast()
        )
    );
    assert_eq!(status, Status::HSA_STATUS_ERROR_INVALID_AGENT);
    client.assert_violation(ViolationKind::UseAfterFree, "was destroyed");
}

#[test]
fn what_is_live_is_a_leak_and_must_not_outlast_the_runtime() {
    let client = Client::new();
    client.queue();
    assert_eq!(
        client
            .sim
            .ledger()
            .leaks()
            .map(|it| &*it.kind)
            .collect::<Vec<_>>(),
        [kind::QUEUE]
    );
    ok!(client, hsa_shut_down());
    client.assert_violation(ViolationKind::WrongDestroyOrder, "live queue");
}

#[test]
fn no_call_may_follow_a_failed_start() {
    let calls: [fn(&Client) -> Status; 3] = [
        |client| call!(client, hsa_init()),
        |client| call!(client, hsa_shut_down()),
        |client| call!(client, hsa_status_string(Status(0x1008), &mut null())),
    ];
    for later in calls {
        for is_injected in [false, true] {
            let client = Client::open(Builder::hsa().devices(is_injected.into()));
            if is_injected {
                client.sim.fail(1, Mode::FromThenOn, 0x1008);
            }
            assert_eq!(
                call!(client, hsa_init()),
                Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES
            );
            client.sim.assert_clean();
            assert_ne!(later(&client).0, 0);
            client.assert_violation(ViolationKind::Misuse, "`hsa_init` failed");
        }
    }
}

#[test]
fn a_second_users_failed_start_leaves_the_first_alone() {
    let client = Client::new();
    client.sim.fail("hsa_init", Mode::Once, 0x1008);
    assert_ne!(call!(client, hsa_init()).0, 0);
    ok!(client, hsa_shut_down());
    client.sim.assert_clean();
}

#[test]
fn agents_describe_the_configured_machine() {
    let client = Client::start(
        Builder::hsa()
            .hsa_isas(&["gfx942:xnack+", "gfx1100"])
            .hsa_queue_sizes(4, 16),
    );
    let expected = [
        ("amdgcn-amd-amdhsa--gfx942:xnack+", c"gfx942", 64),
        ("amdgcn-amd-amdhsa--gfx1100", c"gfx1100", 32),
    ];
    assert_eq!(client.gpus.len(), 2);
    for (&gpu, (isa_name, name, lanes)) in client.gpus.iter().zip(expected) {
        let text = get!(
            client,
            hsa_agent_get_info(gpu, hsa_agent_info_t::HSA_AGENT_INFO_NAME) as [u8; 64]
        );
        assert_eq!(CStr::from_bytes_until_nul(&text), Ok(name));
        assert_eq!(
            get!(
                client,
                hsa_agent_get_info(gpu, hsa_agent_info_t::HSA_AGENT_INFO_QUEUE_MAX_SIZE) as u32
            ),
            16
        );

        let (mut isas, mut wavefronts) = (Vec::<hsa_isa_t>::new(), Vec::<hsa_wavefront_t>::new());
        ok!(
            client,
            hsa_agent_iterate_isas(gpu, Some(collect), (&raw mut isas).cast())
        );
        let text = get!(
            client,
            hsa_isa_get_info_alt(isas[0], hsa_isa_info_t::HSA_ISA_INFO_NAME) as [u8; 64]
        );
        assert_eq!(
            CStr::from_bytes_until_nul(&text).unwrap().to_str(),
            Ok(isa_name)
        );
        ok!(
            client,
            hsa_isa_iterate_wavefronts(isas[0], Some(collect), (&raw mut wavefronts).cast())
        );
        assert_eq!(
            get!(
                client,
                hsa_wavefront_get_info(wavefronts[0], hsa_wavefront_info_t(0)) as u32
            ),
            lanes
        );
    }
    let mut queue = std::ptr::null_mut();
    let status = call!(
        client,
        hsa_queue_create(
            client.gpus[0],
            32,
            0,
            None,
            std::ptr::null_mut(),
            0,
            0,
            &mut queue
        )
    );
    assert_eq!(status, Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    client.sim.assert_clean();
}

#[test]
fn a_status_text_starts_with_its_name() {
    let client = Client::new();
    let text = get!(
        client,
        hsa_status_string(Status::HSA_STATUS_ERROR_INVALID_AGENT) as *const c_char
    );
    // SAFETY: the runtime gave a C string.
    let text = unsafe { CStr::from_ptr(text) };
    assert!(
        text.to_bytes()
            .starts_with(b"HSA_STATUS_ERROR_INVALID_AGENT: ")
    );
    assert_eq!(
        call!(client, hsa_status_string(Status(0x7777), &mut null())),
        Status::HSA_STATUS_ERROR_INVALID_ARGUMENT
    );
}
