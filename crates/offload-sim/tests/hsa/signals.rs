//! Signal operations, waits and profiling.

use std::ffi::c_void;
use std::sync::mpsc;
use std::time::Duration;

use hsa_sys::*;
use offload_sim::ViolationKind;

use crate::client::{ACTIVE, Client, Condition, NO_SIGNAL, SUCCESS, builder};
use crate::launch::{BARRIER_AND, ORDERED, barrier};

const LESS: Condition = Condition::HSA_SIGNAL_CONDITION_LT;

#[test]
fn operations_change_the_value() {
    let client = Client::new();
    let signal = client.signal(10);
    call!(client, hsa_signal_add_relaxed(signal, 5));
    call!(client, hsa_signal_subtract_screlease(signal, 3));
    assert_eq!(call!(client, hsa_signal_cas_scacq_screl(signal, 11, 0)), 12);
    assert_eq!(call!(client, hsa_signal_cas_relaxed(signal, 12, 6)), 12);
    call!(client, hsa_signal_and_relaxed(signal, 3));
    call!(client, hsa_signal_or_relaxed(signal, 8));
    call!(client, hsa_signal_xor_relaxed(signal, 1));
    assert_eq!(call!(client, hsa_signal_exchange_relaxed(signal, -4)), 11);
    assert_eq!(call!(client, hsa_signal_load_scacquire(signal)), -4);
    ok!(client, hsa_signal_destroy(signal));
    client.sim.assert_clean();
    call!(client, hsa_signal_store_relaxed(signal, 1));
    client.assert_violation(ViolationKind::UseAfterFree, "was destroyed");
}

#[test]
fn the_seed_decides_which_waits_return_early() {
    let values = |seed| {
        let client = Client::start(builder().seed(seed));
        let (target, source) = (client.on_gpu(&[0]), client.on_gpu(&[1]));
        let first_wait = |_| {
            let done = client.copy(target, source, 4, &[]);
            let value = call!(
                client,
                hsa_signal_wait_scacquire(done, LESS, 1, u64::MAX, ACTIVE)
            );
            assert_eq!(client.wait(done), 0);
            value
        };
        (0..64).map(first_wait).collect::<Vec<_>>()
    };
    let first = values(1);
    assert!(first.contains(&0) && first.contains(&1));
    assert_eq!(first, values(1));
    assert_ne!(first, values(2));
}

#[test]
fn a_wait_ends_when_another_thread_opens_a_barrier() {
    let client = Client::new();
    let (queue, gate, target) = (client.queue(), client.signal(1), client.on_gpu(&[0_u32]));
    let packet = client.poke(target, 1);
    client.push(queue, &barrier(BARRIER_AND | ORDERED, &[gate], NO_SIGNAL));
    client.push(queue, &packet);
    let done = packet.completion_signal;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while call!(
                client,
                hsa_signal_wait_scacquire(done, LESS, 1, u64::MAX, ACTIVE)
            ) > 0
            {}
        });
        client.sim.wait_until_blocked(1);
        assert_eq!(call!(client, hsa_signal_load_relaxed(done)), 1);
        call!(client, hsa_signal_store_screlease(gate, 0));
    });
    client.assert_holds(target, [1_u32]);
    client.assert_no_violation();
}

#[test]
fn waiting_for_any_finds_the_one_that_can_complete() {
    let client = Client::new();
    let copy = |after| client.copy(client.on_gpu(&[0]), client.on_gpu(&[1]), 4, after);
    let never = [client.signal(1)];
    let (mut signals, mut value) = ([copy(&never), copy(&[])], -1);
    let mut wait = |_| {
        call!(
            client,
            hsa_amd_signal_wait_any(
                2,
                signals.as_mut_ptr(),
                [LESS; 2].as_mut_ptr(),
                [1; 2].as_mut_ptr(),
                u64::MAX,
                ACTIVE,
                &mut value
            )
        )
    };
    assert_eq!(
        (0..20).map(&mut wait).find(|&index| index != u32::MAX),
        Some(1)
    );
    assert_eq!(value, 0);
}

#[test]
fn a_handler_makes_its_work_run_and_is_called_on_another_thread() {
    type Sender = mpsc::Sender<(i64, std::thread::ThreadId)>;
    unsafe extern "C" fn notify(value: i64, sender: *mut c_void) -> bool {
        // SAFETY: it was boxed below, and the handler runs once.
        let _ = unsafe { Box::from_raw(sender.cast::<Sender>()) }
            .send((value, std::thread::current().id()));
        false
    }
    let client = Client::new();
    let (target, (sender, receiver)) = (client.on_gpu(&[0_u32]), mpsc::channel());
    let done = client.copy(target, client.on_gpu(&[5_u32]), 4, &[]);
    ok!(
        client,
        hsa_amd_signal_async_handler(
            done,
            LESS,
            1,
            Some(notify),
            Box::<Sender>::into_raw(Box::new(sender)).cast()
        )
    );
    let (value, thread) = receiver.recv_timeout(Duration::from_secs(60)).unwrap();
    assert!(value == 0 && thread != std::thread::current().id());
    client.assert_holds(target, [5_u32]);
    client.assert_no_violation();
}

#[test]
fn a_signal_is_not_recycled_while_its_command_may_run() {
    let client = Client::new();
    let done = client.copy(client.on_gpu(&[0]), client.on_gpu(&[1]), 4, &[]);
    client.sim.run_pending();
    call!(client, hsa_signal_store_relaxed(done, 1));
    client.assert_violation(ViolationKind::Race, "overwritten");
}

#[test]
fn a_signal_is_neither_recycled_nor_destroyed_while_a_barrier_depends_on_it() {
    for destroys in [false, true] {
        let client = Client::new();
        let done = client.copy(client.on_gpu(&[0]), client.on_gpu(&[1]), 4, &[]);
        client.push(
            client.queue(),
            &barrier(BARRIER_AND | ORDERED, &[done], NO_SIGNAL),
        );
        assert_eq!(client.wait(done), 0);
        client.assert_no_violation();
        if destroys {
            ok!(client, hsa_signal_destroy(done));
            client.assert_violation(ViolationKind::FreedWhileInUse, "signal");
        } else {
            call!(client, hsa_signal_store_relaxed(done, 1));
            client.assert_violation(ViolationKind::Race, "raised again");
        }
    }
}

#[test]
fn profiling_times_a_kernel_and_the_copy_after_it() {
    let client = Client::new();
    let (queue, target) = (client.queue(), client.on_gpu(&[0_u32]));
    ok!(client, hsa_amd_profiling_set_profiler_enabled(queue, 1));
    ok!(client, hsa_amd_profiling_async_copy_enable(true));
    let packet = client.poke(target, 1);
    client.push(queue, &packet);
    let copied = client.copy(client.on_host(&[0]), target, 4, &[packet.completion_signal]);
    assert_eq!(client.wait(copied), 0);
    let kernel = get!(
        client,
        hsa_amd_profiling_get_dispatch_time(client.gpus[0], packet.completion_signal) as [u64; 2]
    );
    let copy = get!(
        client,
        hsa_amd_profiling_get_async_copy_time(copied) as [u64; 2]
    );
    assert!(
        [kernel, copy].concat().is_sorted_by(|a, b| a < b),
        "{kernel:?} {copy:?}"
    );
    client.assert_no_violation();

    let untimed = client.poke(target, 2);
    assert_eq!(client.run(&untimed), 0);
    let mut time = hsa_amd_profiling_dispatch_time_t::default();
    assert_ne!(
        call!(
            client,
            hsa_amd_profiling_get_dispatch_time(
                client.gpus[0],
                untimed.completion_signal,
                &mut time
            )
        ),
        SUCCESS
    );
    client.assert_violation(ViolationKind::Misuse, "was profiling enabled?");
}
