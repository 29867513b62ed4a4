//! Device loss, injected failures and the order of destruction.

use std::ptr::null_mut;

use offload_kernels::saxpy;
use offload_sim::ViolationKind::*;
use offload_sim::{Excuse, Mode, kind};

use crate::client::*;

const LOST: Status = Status::ZE_RESULT_ERROR_DEVICE_LOST;

#[test]
fn children_must_go_before_their_parents() {
    let ze = Ze::new();
    let (pool, queue, module) = (ze.pool(0), ze.queue(0), ze.module(saxpy::SPIRV));
    let _ = (
        ze.event_in(pool, 0, 0),
        ze.fence(queue),
        ze.kernel(module, "saxpy"),
        ze.device_memory(1),
    );
    ok!(ze, zeEventPoolDestroy(pool));
    ok!(ze, zeCommandQueueDestroy(queue));
    ok!(ze, zeModuleDestroy(module));
    ok!(ze, zeContextDestroy(ze.context));
    ze.assert_violations(
        &[
            "live event",
            "live fence",
            "live kernel",
            "live device memory",
        ]
        .map(|child| (WrongDestroyOrder, child)),
    );
}

#[test]
fn a_loss_wakes_waiters_and_spares_the_other_device() {
    let ze = Ze::new();
    let (list, event) = (ze.immediate(0), Shared(ze.event()));
    ze.barrier(list, event.get());
    ze.sim.hold(0);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| status!(ze, zeEventHostSynchronize(event.get(), FOREVER)));
        ze.sim.wait_until_blocked(1);
        ze.sim.lose_device(0);
        assert_eq!(waiter.join().unwrap(), LOST);
    });
    assert_eq!(
        status!(
            ze,
            zeCommandListAppendBarrier(list, NO_EVENT, 0, null_mut())
        ),
        LOST
    );
    assert_eq!(status!(ze, zeContextGetStatus(ze.context)), LOST);
    assert_eq!(
        [0, 1].map(|index| status!(ze, zeDeviceGetStatus(ze.devices[index]))),
        [LOST, SUCCESS]
    );
    ok!(ze, zeCommandListDestroy(list));
    ze.sim.assert_clean();
}

#[test]
fn waiting_for_an_event_of_a_lost_device_does_not_hang() {
    let ze = Ze::new();
    let (waiter, mut event) = (
        ze.immediate_with(ze.devices[1], queue_desc(0, 0)),
        ze.event(),
    );
    ok!(ze, zeCommandListAppendWaitOnEvents(waiter, 1, &mut event));
    ze.barrier(ze.immediate(0), event);
    ze.sim.lose_device(0);
    assert_eq!(
        status!(ze, zeCommandListHostSynchronize(waiter, FOREVER)),
        LOST
    );
}

#[test]
fn an_injected_loss_is_a_real_one() {
    let ze = Ze::new();
    ze.sim.fail("zeContextGetStatus", Mode::Once, LOST.0);
    assert_eq!(status!(ze, zeContextGetStatus(ze.context)), LOST);
    assert!(ze.sim.is_lost(0));
}

#[test]
fn a_failed_wait_or_destructor_excuses_only_what_it_covers() {
    let ze = Ze::new();
    let (list, pool) = (ze.immediate(0), ze.pool(0));
    ze.fill(list, ze.device_memory(1), 0, 1, NO_EVENT, &[]);
    ze.host_memory(&[0]);
    ze.sim
        .fail(1_u64, Mode::FromThenOn, Status::ZE_RESULT_ERROR_UNKNOWN.0);
    assert_ne!(
        status!(ze, zeCommandListHostSynchronize(list, FOREVER)),
        SUCCESS
    );
    assert_ne!(status!(ze, zeEventPoolDestroy(pool)), SUCCESS);
    let ledger = ze.sim.ledger();
    let excuses: Vec<_> = ledger
        .live
        .iter()
        .map(|it| (&*it.kind, it.excuse))
        .collect();
    let expected = [
        (kind::CONTEXT, Some(Excuse::ExcusedChild)),
        (kind::COMMAND_LIST, Some(Excuse::WaitFailed)),
        (kind::EVENT_POOL, Some(Excuse::DestructorFailed)),
        (kind::DEVICE_MEMORY, Some(Excuse::WaitFailed)),
        (kind::PINNED_MEMORY, None),
    ];
    assert_eq!(excuses, expected);
}

#[test]
fn another_threads_wait_ends_the_doubt_about_work_once_that_thread_has_called_again() {
    for (calls_again, excuse) in [(false, Some(Excuse::WaitFailed)), (true, None)] {
        let ze = Ze::new();
        let (list, event, client) = (ze.immediate(IN_ORDER), Shared(ze.event()), &*ze);
        ze.fill(list, ze.device_memory(4), 0, 4, event.get(), &[]);
        let wait = || {
            ok!(client, zeEventHostSynchronize(event.get(), FOREVER));
            if calls_again {
                ok!(client, zeContextGetStatus(client.context));
            }
        };
        std::thread::scope(|scope| _ = scope.spawn(wait));
        let unknown = Status::ZE_RESULT_ERROR_UNKNOWN;
        ze.sim.fail(1, Mode::Once, unknown.0);
        assert_eq!(status!(ze, zeCommandListHostSynchronize(list, 0)), unknown);
        let live = ze.sim.ledger().live;
        let memory = live.iter().find(|it| it.kind == kind::DEVICE_MEMORY);
        assert_eq!(memory.unwrap().excuse, excuse);
    }
}
