//! Injected failures, loss, and what they excuse.

use std::ptr::null_mut;

use offload_sim::{Excuse, Mode, Trigger, ViolationKind, kind};

use crate::client::*;

fn excuses(cu: &Client) -> Vec<Option<Excuse>> {
    cu.sim
        .ledger()
        .live
        .iter()
        .map(|resource| resource.excuse)
        .collect()
}

#[test]
fn several_faults_can_be_armed_by_name_or_number() {
    let cu = Client::new();
    let before = cu.sim.calls();
    cu.sim.fail(Trigger::nth_of("cuMemAlloc", 2), Mode::Once, 2);
    cu.sim.fail(4, Mode::FromThenOn, 12345);
    assert_eq!(
        [(); 5].map(|()| status!(cu, cuMemAlloc_v2(&mut 0, 4))),
        [0, 2, 0, 12345, 12345]
    );
    assert_eq!(cu.sim.ledger().count(kind::DEVICE_MEMORY), 2);
    cu.sim.disarm();
    ok!(cu, cuCtxSynchronize());

    let calls = cu.sim.calls().since(&before);
    assert_eq!((calls.total(), calls.count("cuMemAlloc")), (6, 5));
    assert_eq!(calls.in_order()[4..], ["cuMemAlloc_v2", "cuCtxSynchronize"]);
    assert!(calls.made_to_fail().iter().eq(["cuMemAlloc_v2"]));
    assert!(
        panic_message(|| cu.sim.fail("cuMemAloc", Mode::Once, 1))
            .contains("no function `cuMemAloc`")
    );
}

#[test]
fn a_failed_destructor_excuses_its_handle_and_that_handles_parents_only() {
    let cu = Client::new();
    let (stuck, forgotten) = (cu.upload(&[1]), cu.upload(&[1]));
    cu.sim.fail("cuMemFree", Mode::Once, 999);
    assert_eq!(status!(cu, cuMemFree_v2(stuck)), 999);
    assert_eq!(
        excuses(&cu),
        [
            Some(Excuse::ExcusedChild),
            Some(Excuse::DestructorFailed),
            None
        ]
    );
    ok!(cu, cuMemFree_v2(forgotten));
    ok!(cu, cuDevicePrimaryCtxRelease_v2(0));
    cu.sim.assert_clean();
}

#[test]
fn a_destructor_after_a_failed_bind_counts_as_tried() {
    let cu = Client::new();
    let (context, data) = (get!(cu, cuCtxGetCurrent()), cu.upload(&[1]));
    cu.sim.bind_other_cuda_context(1);
    cu.sim.fail("cuCtxSetCurrent", Mode::Once, 999);
    assert_eq!(
        [
            status!(cu, cuCtxSetCurrent(context)),
            status!(cu, cuMemFree_v2(data))
        ],
        [999, INVALID_CONTEXT]
    );
    cu.sim.assert_clean();
}

#[test]
fn a_failed_wait_excuses_what_it_covers_and_frees_nothing() {
    let cu = Client::new();
    let (waited, other) = (cu.stream(), cu.stream());
    let [done, busy, elsewhere] = [(); 3].map(|()| cu.upload(&[0]));
    ok!(cu, cuMemsetD8Async(done, 0, 4, waited));
    ok!(cu, cuStreamSynchronize(waited));
    ok!(cu, cuMemsetD8Async(busy, 0, 4, waited));
    ok!(cu, cuMemsetD8Async(elsewhere, 0, 4, other));
    cu.sim.fail("cuStreamSynchronize", Mode::Once, 999);
    assert_eq!(status!(cu, cuStreamSynchronize(waited)), 999);

    let failed = Some(Excuse::WaitFailed);
    assert_eq!(
        excuses(&cu),
        [Some(Excuse::ExcusedChild), failed, None, None, failed, None]
    );
    ok!(cu, cuMemFree_v2(busy));
    cu.assert_violations(&[ViolationKind::FreedWhileInUse]);
}

#[test]
fn an_injected_sticky_code_loses_the_current_device_only() {
    let cu = Client::new();
    cu.sim.fail("cuCtxSynchronize", Mode::Once, 719);
    assert_eq!(
        [(); 2].map(|()| status!(cu, cuCtxSynchronize())),
        [719, 719]
    );
    cu.bind(1);
    ok!(cu, cuCtxSynchronize());
    assert_eq!(excuses(&cu), [Some(Excuse::DeviceLost), None]);
}

#[test]
fn threads_blocked_on_a_held_device_wake_on_release_or_loss() {
    for lose in [false, true] {
        let cu = Client::new();
        cu.add(null_mut(), 1, cu.upload(&[0]));
        cu.sim.hold(0);
        assert_eq!(status!(cu, cuStreamQuery(null_mut())), NOT_READY);
        std::thread::scope(|scope| {
            let wait = || {
                cu.bind(0);
                status!(cu, cuStreamSynchronize(null_mut()))
            };
            let waiters = [(); 3].map(|()| scope.spawn(wait));
            cu.sim.wait_until_blocked(3);
            if lose {
                cu.sim.lose_device(0)
            } else {
                cu.sim.release(0)
            }
            assert_eq!(
                waiters.map(|it| it.join().unwrap()),
                [if lose { ILLEGAL_ADDRESS } else { 0 }; 3]
            );
        });
    }
}

#[test]
fn a_stream_that_waits_for_a_lost_device_fails() {
    let cu = Client::new();
    let event = cu.record(cu.stream());
    cu.bind(1);
    ok!(cu, cuStreamWaitEvent(null_mut(), event, 0));
    cu.sim.lose_device(0);
    assert_eq!(status!(cu, cuCtxSynchronize()), ILLEGAL_ADDRESS);
}
