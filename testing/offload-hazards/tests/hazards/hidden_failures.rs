//! A failure in the middle of another call is reported once, and frees nothing that is in use.

use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};

use offload::{AnyContext, ErrorKind, Releaser};
use offload_sim::{Mode, kind};

use crate::allocations;
use crate::api::Api;
use crate::rig::{PATIENCE, Rig, assert_fails, eventually};
use crate::targets::OLD_ZE;

const MIB: usize = 1 << 20;

/// Runs `work` while every driver call fails.
fn with_a_broken_driver<A: Api, R>(rig: &Rig<A>, work: impl FnOnce() -> R) -> R {
    rig.sim().fail(1, Mode::FromThenOn, rig.vendor().failure);
    let result = work();
    rig.sim().disarm();
    result
}

#[track_caller]
fn assert_only_a_free_failed<A: Api>(rig: &Rig<A>, context: &AnyContext) {
    let errors = context.take_cleanup_errors();
    let failed = Vec::from_iter(errors.iter().map(|error| (error.call(), error.releaser())));
    assert_eq!(failed, [(Some(rig.vendor().free), Some(Releaser::Pool))]);
}

/// A panic's payload that panics with another when it is dropped.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        resume_unwind(Box::new(Self));
    }
}

/// Says that it was woken, and then throws a [`Bomb`].
struct Thrower(mpsc::Sender<()>);

impl Wake for Thrower {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
        resume_unwind(Box::new(Bomb));
    }
}

on_every_device! {
    fn a_task_that_awaits_a_callback_that_panics_gets_the_error(rig) {
        let (context, queue) = rig.open();
        let stall = rig.stall(&queue);
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        queue.callback(|| panic!("on purpose")).unwrap();
        let mut future = pin!(queue.fence().unwrap().into_future());
        assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(stall);
        assert_fails(pollster::block_on(future), ErrorKind::Panicked, &["on purpose"]);
        drop((queue, context));
        rig.settle();
    }

    fn a_waker_whose_panic_cannot_be_dropped_keeps_no_other_task_waiting(rig) {
        let (context, queue) = rig.open();
        let (stall, (sender, woken)) = (rig.stall(&queue), mpsc::channel());
        let (waker, fence) = (Waker::from(Arc::new(Thrower(sender))), queue.fence().unwrap());
        let futures = [pin!(fence.clone().into_future()), pin!(fence.into_future())];
        for future in futures {
            assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
        }
        drop((stall, waker));
        (0..2).for_each(|_| woken.recv_timeout(PATIENCE).unwrap());
        drop((queue, context));
        rig.settle();
    }
}

on_simulators! {
    fn work_that_the_driver_refused_holds_on_to_nothing(rig) {
        let ((context, queue), vendor) = (rig.open(), rig.vendor());
        let [target, source] = [(); 2].map(|()| queue.alloc::<u8>(8).unwrap());
        rig.sim().fail(vendor.copy, Mode::Once, vendor.failure);
        assert_fails(queue.copy(target, source), ErrorKind::Driver, &[vendor.copy]);
        assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 0);
    }

    fn a_free_that_fails_while_the_pool_keeps_to_its_budget_is_kept(rig) {
        let (context, vendor) = (rig.context_on(0), rig.vendor());
        let any = A::any(&context);
        drop(any.alloc::<u8>(100 * MIB).unwrap());
        rig.sim().fail(vendor.free, Mode::Once, vendor.failure);
        any.alloc::<u8>(120 * MIB).unwrap();
        assert_only_a_free_failed(&rig, any);
    }

    fn a_fence_that_comes_upon_a_loss_fails(rig) {
        let (context, queue) = rig.open();
        // The next one is due to poll.
        (0..64).for_each(|_| drop(queue.fence().unwrap()));
        rig.sim().fail(1, Mode::LoseDevices, rig.vendor().failure);
        if let Err(error) = queue.fence() {
            assert_eq!(error.kind() == ErrorKind::DeviceLost, A::any(&context).is_lost(), "{error}");
        } else {
            assert!(!A::any(&context).is_lost());
        }
    }

    fn a_free_that_fails_while_the_pool_makes_room_is_kept(rig) {
        rig.with(|builder| builder.memory(24 * MIB as u64), |rig| {
            let (context, vendor) = (rig.context_on(0), rig.vendor());
            let any = A::any(&context);
            drop([MIB, 8 * MIB, 8 * MIB].map(|bytes| any.alloc::<u8>(bytes).unwrap()));
            rig.sim().fail(vendor.free, Mode::Once, vendor.failure);
            let large = any.alloc::<u8>(10 * MIB).unwrap();
            assert_only_a_free_failed(&rig, any);

            any.set_pool_limit(0).unwrap();
            rig.sim().fail(vendor.free, Mode::Once, vendor.failure);
            drop(large);
            assert_only_a_free_failed(&rig, any);
        });
    }

    fn a_vector_that_stays_registered_is_never_freed(rig) {
        let context = rig.context_on(0);
        let any = A::any(&context);
        let registered = any.register(vec![7u8; MIB]).unwrap();
        let heap = allocations::live_bytes();
        with_a_broken_driver(&rig, || drop(registered));
        assert!(allocations::live_bytes() > heap - MIB as isize / 2);
        assert!(!any.take_cleanup_errors().is_empty());
    }

    fn an_allocation_that_comes_upon_a_loss_fails(rig) {
        for (nth, registers) in (1..=8).flat_map(|nth| [(nth, false), (nth, true)]) {
            rig.with(|builder| builder, |rig| {
                let (context, first) = rig.open();
                let (any, second) = (A::any(&context), A::queue(&context).unwrap());
                let buffers = [8, 5000].map(|bytes| any.alloc::<u8>(bytes).unwrap());
                [&first, &second].into_iter().zip(buffers).for_each(|(queue, buffer)| queue.fill(buffer, 0).unwrap());
                rig.sim().run_pending();
                rig.sim().fail(nth, Mode::LoseDevices, rig.vendor().failure);
                if registers {
                    let registered = any.register(vec![0u8; 8]);
                    assert!(registered.is_err() || !any.is_lost(), "call {nth}");
                } else {
                    let allocated = any.alloc::<u8>(8);
                    assert!(allocated.is_err() || !any.is_lost(), "call {nth}");
                }
            });
        }
    }

    fn cleaning_up_after_a_known_loss_reports_nothing_new(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        [&first, &second].into_iter().for_each(|queue| queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap());
        rig.sim().lose_device(0);
        assert_fails(first.synchronize(), ErrorKind::DeviceLost, &[]);
        drop((first, second));
        assert!(A::any(&context).take_cleanup_errors().is_empty());
    }
}

// These need a wait that fails while the device goes on, or a driver function by its name.
on_cuda! {
    fn a_destructor_that_fails_inside_a_call_that_succeeds_is_kept(rig) {
        let (context, queue) = rig.open();
        let mut recording = queue.record();
        recording.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        rig.sim().fail("cuGraphDestroy", Mode::Once, rig.vendor().failure);
        recording.finish().unwrap();
        let errors = A::any(&context).take_cleanup_errors();
        assert_eq!(Vec::from_iter(errors.iter().map(|error| error.call())), [Some("cuGraphDestroy")]);
    }

    fn a_poll_or_a_wait_that_nobody_asked_for_keeps_its_failure(rig) {
        let (context, queue) = rig.open();
        let any = A::any(&context);
        let first_failure = || any.take_cleanup_errors().first().and_then(|error| error.call());
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        rig.sim().fail("cuStreamQuery", Mode::Once, rig.vendor().failure);
        any.trim_pool().unwrap();
        assert_eq!(first_failure(), Some("cuStreamQuery"));
        rig.sim().fail("cuStreamSynchronize", Mode::Once, rig.vendor().failure);
        drop(queue);
        assert_eq!(first_failure(), Some("cuStreamSynchronize"));
    }

    fn what_an_abandoned_queue_was_using_gives_the_failure_of_its_wait(rig) {
        let (context, queue) = rig.open();
        let mut pinned = A::any(&context).alloc_pinned(8).unwrap();
        queue.fill(&mut pinned, 1u8).unwrap();
        rig.sim().fail("cuStreamSynchronize", Mode::Once, rig.vendor().failure);
        drop(queue);
        assert_fails(pinned.read(), ErrorKind::Driver, &["cuStreamSynchronize"]);
    }

    fn an_abandoned_callback_that_the_driver_still_calls_runs_no_other(rig) {
        let ((context, abandoned), other) = (rig.open(), A::queue(&rig.context_on(1)).unwrap());
        let (sender, ran) = mpsc::channel();
        abandoned.callback(|| {}).unwrap();
        rig.sim().hold(1);
        rig.sim().fail("cuStreamSynchronize", Mode::Once, rig.vendor().failure);
        drop(abandoned);
        // Had the first been freed, one of these would now be at its address.
        for sender in vec![sender; 16] {
            other.callback(move || _ = sender.send(())).unwrap();
        }
        rig.sim().run_pending();
        let too_early = ran.try_iter().count();
        rig.sim().release(1);
        assert_eq!(too_early, 0);
        drop(context);
    }

    fn what_an_abandoned_replay_copies_from_is_not_reused(rig) {
        let (context, queue) = rig.open();
        let mut recording = queue.record();
        recording.fill(queue.alloc(8).unwrap(), [1u8, 2, 3]).unwrap();
        let graph = recording.finish().unwrap();
        queue.synchronize().unwrap();
        let held = || (A::any(&context).pool_stats().unwrap().used_bytes, rig.sim().ledger().bytes(kind::PINNED_MEMORY));
        let before = held();
        assert!(before.1 > 0);
        queue.replay(&graph).unwrap();
        with_a_broken_driver(&rig, || A::close_queue(queue)).unwrap_err();
        drop(graph);
        assert_eq!(held(), before);
    }
}

on_hsa! {
    fn a_failed_copy_loses_every_context_on_the_agent(rig) {
        let (_, queue) = rig.open();
        let other = A::create_context(&rig.devices().unwrap()[0]).unwrap();
        rig.sim().fail_next_hsa_copy();
        assert_fails(queue.upload(&[0u8; 8]).and_then(|_| queue.synchronize()), ErrorKind::DeviceLost, &[]);
        assert!(A::any(&other).is_lost());
    }

    fn a_runtime_that_says_it_was_shut_down_loses_the_context(rig) {
        const SHUT_DOWN: u32 = offload::hsa::sys::hsa_status_t::HSA_STATUS_ERROR_NOT_INITIALIZED.0;
        let context = rig.context_on(0);
        rig.sim().fail(rig.vendor().allocate, Mode::Once, SHUT_DOWN);
        assert_fails(A::any(&context).alloc::<u8>(8), ErrorKind::DeviceLost, &[]);
        assert!(A::any(&context).is_lost());
    }
}

/// Fails every wait for a whole Level Zero queue, but none for an event.
fn fail_waits_for_lists<A: Api>(rig: &Rig<A>) {
    let function = match rig.vendor().start == OLD_ZE.start {
        true => "zeCommandListAppendBarrier",
        false => "zeCommandListHostSynchronize",
    };
    rig.sim()
        .fail(function, Mode::FromThenOn, rig.vendor().failure);
}

on_ze! {
    fn a_wait_for_a_device_that_has_hung_ends(rig) {
        const LOST: u32 = offload::ze::sys::ze_result_t::ZE_RESULT_ERROR_DEVICE_LOST.0;
        let (_, queue) = rig.open();
        let (_stall, fence) = (rig.stall(&queue), queue.fence().unwrap());
        rig.sim().fail("zeDeviceGetStatus", Mode::Once, LOST);
        assert_fails(fence.wait(), ErrorKind::DeviceLost, &["zeDeviceGetStatus"]);
    }

    fn work_that_a_callback_saw_end_is_not_abandoned_with_its_queue(rig) {
        let (context, queue) = rig.open();
        let mut pinned = A::any(&context).alloc_pinned(8).unwrap();
        queue.fill(&mut pinned, 1u8).unwrap();
        queue.callback(|| {}).unwrap();
        eventually(|| rig.sim().calls().count("zeEventHostSignal") > 0);
        fail_waits_for_lists(&rig);
        drop(queue);
        assert_eq!(pinned.read().unwrap(), [1; 8]);
        drop((pinned, context));
        rig.settle();
    }

    fn a_queue_whose_wait_fails_is_dropped_without_waiting_for_its_callbacks(rig) {
        let (context, queue) = rig.open();
        let stall = rig.stall(&queue);
        queue.callback(|| {}).unwrap();
        fail_waits_for_lists(&rig);
        drop(queue);
        assert!(!A::any(&context).take_cleanup_errors().is_empty());
        drop((stall, context));
        eventually(|| rig.sim().calls().count("zeEventHostSignal") > 0);
        rig.settle();
    }
}
