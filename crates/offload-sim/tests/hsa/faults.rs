//! Lost devices, failed copies and injected failures.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use hsa_sys::*;
use offload_sim::{Mode, Simulator, Sweep, ViolationKind};

use crate::client::{ACTIVE, Client, Condition, NO_SIGNAL, SUCCESS, Status, builder};
use crate::launch::{BARRIER_AND, barrier};

const MEMORY_FAULT: u32 = hsa_amd_event_type_t::HSA_AMD_GPU_MEMORY_FAULT_EVENT.0;

/// Runs a kernel on memory that its GPU was not allowed to reach, and gives the address.
fn fault(client: &Client) -> u64 {
    let target = client.allocate(client.gpus[1], 4);
    assert_eq!(client.run(&client.poke(target, 1)), 1);
    // This waits for the callbacks.
    ok!(client, hsa_shut_down());
    target as u64
}

#[test]
fn a_memory_fault_goes_to_the_system_handler_and_the_signal_never_completes() {
    let client = Client::new();
    let events = client.handle_events();
    let address = fault(&client);
    assert_eq!(
        *events.lock().unwrap(),
        [(MEMORY_FAULT, client.gpus[0].handle, address)]
    );
    assert_eq!(*client.queue_errors.lock().unwrap(), []);
    assert!(client.sim.is_lost(0) && !client.sim.is_lost(1));
}

#[test]
fn a_fault_that_no_handler_accepts_would_abort() {
    unsafe extern "C" fn refuse(_: *const hsa_amd_event_t, _: *mut c_void) -> Status {
        Status::HSA_STATUS_ERROR
    }
    for has_handler in [false, true] {
        let client = Client::new();
        if has_handler {
            ok!(
                client,
                hsa_amd_register_system_event_handler(Some(refuse), null_mut())
            );
        }
        fault(&client);
        client.assert_violation(
            ViolationKind::Crash,
            "no system event handler returned success",
        );
    }
}

#[test]
fn a_queue_error_goes_to_the_queues_of_its_gpu() {
    let client = Client::new();
    let queues = [client.queue(), client.queue_on(client.gpus[1])];
    client.sim.fail_hsa_queues(0);
    call!(client, hsa_queue_load_read_index_relaxed(queues[0]));
    queues
        .into_iter()
        .for_each(|queue| ok!(client, hsa_queue_destroy(queue)));
    assert_eq!(
        *client.queue_errors.lock().unwrap(),
        [Status::HSA_STATUS_ERROR_EXCEPTION]
    );
    client.sim.assert_clean();
}

#[test]
fn an_error_on_a_queue_with_no_callback_would_abort() {
    let client = Client::new();
    let queue = get!(
        client,
        hsa_queue_create(client.gpus[0], 64, 0, None, null_mut(), 0, 0) as *mut hsa_queue_t
    );
    client.sim.fail_hsa_queues(0);
    client.push(queue, &barrier(BARRIER_AND, &[], NO_SIGNAL));
    client.assert_violation(ViolationKind::Crash, "no error callback");
}

#[test]
fn a_failed_copy_is_negative_and_holds_up_what_depends_on_it() {
    let client = Client::new();
    let (source, target) = (client.on_gpu(&[1_u32]), client.on_host(&[0_u32]));
    client.sim.fail_next_hsa_copy();
    let failed = client.copy(target, source, 4, &[]);
    let dependent = client.copy(target, source, 4, &[failed]);
    assert_eq!((client.wait(dependent), client.wait(failed)), (1, -1));
    // SAFETY: it is host memory that holds a `u32`.
    assert_eq!(unsafe { target.cast::<u32>().read() }, 0);
    client.sim.assert_clean();

    while client.sim.ledger().violations.is_empty() {
        call!(
            client,
            hsa_signal_wait_scacquire(
                failed,
                Condition::HSA_SIGNAL_CONDITION_EQ,
                0,
                u64::MAX,
                ACTIVE
            )
        );
    }
    client.assert_violation(ViolationKind::Crash, "would never end");
}

#[test]
fn a_call_with_no_status_can_lose_the_devices_but_cannot_fail() {
    let client = Client::new();
    let (events, signal) = (client.handle_events(), client.signal(3));
    client.sim.fail(1, Mode::Once, Status::HSA_STATUS_ERROR.0);
    assert_eq!(call!(client, hsa_signal_load_relaxed(signal)), 3);
    assert_eq!(
        call!(client, hsa_signal_destroy(signal)),
        Status::HSA_STATUS_ERROR
    );

    client.sim.fail(
        1,
        Mode::LoseDevices,
        Status::HSA_STATUS_ERROR_MEMORY_FAULT.0,
    );
    assert_eq!(call!(client, hsa_signal_load_relaxed(signal)), 3);
    ok!(client, hsa_shut_down());
    assert_eq!(events.lock().unwrap().len(), 2);
    client.sim.assert_clean();
}

/// Makes and destroys a signal. A careless run forgets it if the call between them fails.
fn scenario(sim: &Simulator, is_careless: bool) -> Result<(), Status> {
    struct Library {
        api: Api,
    }
    let library = Library {
        // SAFETY: the library is an HSA runtime.
        api: unsafe { Api::open(sim.path()) }.unwrap(),
    };
    let check = |status| {
        if status == SUCCESS {
            Ok(())
        } else {
            Err(status)
        }
    };
    check(call!(library, hsa_init()))?;
    let mut signal = NO_SIGNAL;
    let result =
        check(call!(library, hsa_signal_create(1, 0, null(), &mut signal))).and_then(|()| {
            call!(library, hsa_signal_store_relaxed(signal, 0));
            let enabled = check(call!(library, hsa_amd_profiling_async_copy_enable(true)));
            if is_careless {
                enabled?;
            }
            enabled.and(check(call!(library, hsa_signal_destroy(signal))))
        });
    result.and(check(call!(library, hsa_shut_down())))
}

#[test]
fn a_sweep_fails_every_function_that_has_a_status() {
    let report = Sweep::new(builder()).run(|sim| scenario(sim, false));
    assert_eq!(
        report.called.difference(&report.failed).collect::<Vec<_>>(),
        ["hsa_signal_store_relaxed"]
    );
}

#[test]
#[should_panic(expected = "still has a live signal")]
fn a_sweep_finds_a_leak() {
    Sweep::new(builder()).run(|sim| scenario(sim, true));
}

#[test]
fn only_the_first_memory_fault_is_reported() {
    let client = Client::new();
    let (events, signal) = (client.handle_events(), client.signal(0));
    for device in [1, 0] {
        client.sim.lose_device(device);
        call!(client, hsa_signal_load_relaxed(signal));
    }
    ok!(client, hsa_shut_down());
    assert_eq!(
        *events.lock().unwrap(),
        [(MEMORY_FAULT, client.gpus[1].handle, 0)]
    );
}
