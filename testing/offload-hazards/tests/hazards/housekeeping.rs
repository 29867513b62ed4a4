//! A program that never waits neither piles things up nor pays for a poll at every call.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use offload::{AnyContext, AnyQueue, cpu};
use offload_sim::kind;

use crate::allocations;
use crate::api::Api;
use crate::rig::{Rig, eventually};

const MIB: usize = 1 << 20;

fn used_bytes(context: &AnyContext) -> usize {
    context.pool_stats().unwrap().used_bytes
}

/// Checks that repeating `round` takes no more of this thread's heap than its first rounds did.
#[track_caller]
fn assert_heap_stays_flat(mut round: impl FnMut()) {
    (0..10).for_each(|_| round());
    let before = allocations::live_bytes();
    (0..200).for_each(|_| round());
    let growth = allocations::live_bytes() - before;
    assert!(growth < 1000, "the heap grew by {growth} bytes");
}

/// Checks that `call`, if repeated, comes to wait for the stalled device.
fn assert_comes_to_wait<A: Api>(rig: &Rig<A>, stall: impl Sized, call: impl Fn() + Sync) {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let rounds = (0..10_000).take_while(|_| !stop.load(Ordering::Relaxed));
        let caller = scope.spawn(|| rounds.for_each(|_| call()));
        eventually(|| caller.is_finished() || rig.sim().blocked_threads() > 0);
        let waited = !caller.is_finished();
        stop.store(true, Ordering::Relaxed);
        drop(stall);
        assert!(waited);
    });
}

/// Stops a queue of the CPU at this point, until the result is dropped.
fn gate(queue: &AnyQueue) -> mpsc::Sender<()> {
    let (open, opened) = mpsc::channel();
    queue.callback(move || _ = opened.recv()).unwrap();
    open
}

on_every_device! {
    fn freed_memory_leaves_nothing_on_the_heap(rig) {
        let context = rig.context_on(0);
        let any = A::any(&context);
        any.set_pool_limit(0).unwrap();
        assert_heap_stays_flat(|| drop((any.alloc::<u8>(8).unwrap(), any.alloc_pinned::<u8>(8).unwrap())));
    }
}

on_simulators! {
    fn trimming_and_allocating_release_what_the_device_has_finished_with(rig) {
        let (context, queue) = rig.open();
        let any = A::any(&context);
        let chores: [&dyn Fn(); 3] = [
            &|| any.trim_pool().unwrap(),
            &|| drop(any.alloc_pinned::<u8>(8).unwrap()),
            &|| drop(any.alloc::<u8>(300 * MIB).unwrap()),
        ];
        for chore in chores {
            queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
            let released = (0..50).any(|_| {
                rig.sim().run_pending();
                chore();
                used_bytes(any) == 0
            });
            assert!(released);
        }
    }

    fn dropping_busy_buffers_polls_now_and_then(rig) {
        let (context, queue) = rig.open();
        let mut buffers: Vec<_> = (0..400).map(|_| queue.alloc::<u8>(1).unwrap()).collect();
        let mut polls = 0;
        while let Some(mut buffer) = buffers.pop() {
            queue.fill(&mut buffer, 0).unwrap();
            rig.sim().run_pending();
            polls += rig.calls_during(|| drop(buffer)).min(1);
        }
        let left = used_bytes(A::any(&context)) / 256;
        assert!(polls <= 10 && left <= 200, "{polls} polls left {left} buffers");
    }

    fn an_allocation_waits_once_an_eighth_of_the_device_is_dropped_but_busy(rig) {
        rig.with(|builder| builder.memory(24 * MIB as u64), |rig| {
            let (context, queue) = rig.open();
            let (any, mut large) = (A::any(&context), queue.alloc::<u8>(4 * MIB).unwrap());
            let stall = rig.stall(&queue);
            queue.fill(large.slice_mut(..8).unwrap(), 0).unwrap();
            drop(large);
            assert_comes_to_wait(&rig, stall, || drop(any.alloc_pinned::<u8>(8).unwrap()));
        });
    }

    fn trimming_releases_a_buffer_that_another_device_has_finished_reading(rig) {
        let (context, other) = (rig.context_on(0), A::queue(&rig.context_on(1)).unwrap());
        let any = A::any(&context);
        other.copy(other.alloc::<u8>(8).unwrap(), any.alloc(8).unwrap()).unwrap();
        let released = (0..50).any(|_| {
            rig.sim().run_pending();
            any.trim_pool().is_ok() && used_bytes(any) == 0
        });
        assert!(released);
    }

    fn a_finished_graph_hands_its_buffers_on_to_later_work_on_its_queue(rig) {
        let (context, queue) = rig.open();
        let (mut target, source) = (queue.alloc::<u8>(8).unwrap(), queue.alloc(8).unwrap());
        let mut recording = queue.record();
        recording.copy(&mut target, &source).unwrap();
        queue.replay(&recording.finish().unwrap()).unwrap();
        let replayed = queue.fence().unwrap();
        queue.fill(target, 0).unwrap();
        drop(source);
        replayed.wait().unwrap();
        assert_eq!(used_bytes(A::any(&context)), 256);
    }

    fn waits_between_queues_that_are_over_leave_nothing_on_the_heap(rig) {
        let (context, first) = rig.open();
        let (second, mut shared) = (A::queue(&context).unwrap(), first.alloc::<u8>(8).unwrap());
        assert_heap_stays_flat(|| {
            [&first, &second].into_iter().for_each(|queue| queue.fill(&mut shared, 0).unwrap());
            [&first, &second].into_iter().for_each(|queue| queue.synchronize().unwrap());
        });
    }

    fn cancelled_futures_do_not_pile_up(rig) {
        let (context, queue) = rig.open();
        let (stall, fence) = (rig.stall(&queue), queue.fence().unwrap());
        let poll = || pin!(fence.clone().into_future()).poll(&mut Context::from_waker(Waker::noop()));
        let mut kept = pin!(fence.clone().into_future());
        assert!(kept.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        rig.sim().wait_until_blocked(1);
        assert_heap_stays_flat(|| assert!(poll().is_pending()));
        drop((stall, queue, context));
        rig.settle();
    }

    fn a_wait_with_a_timeout_sleeps_between_its_polls(rig) {
        let (_, queue) = rig.open();
        let (_stall, fence) = (rig.stall(&queue), queue.fence().unwrap());
        let calls = rig.calls_during(|| assert!(!fence.wait_timeout(Duration::from_millis(60)).unwrap()));
        assert!(calls < 1000, "{calls} calls");
    }

    fn the_address_of_a_dropped_buffer_leads_nowhere_while_the_device_still_has_it(rig) {
        let (context, queue) = rig.open();
        let mut buffer = queue.alloc::<u8>(8).unwrap();
        let address = buffer.as_raw();
        queue.fill(&mut buffer, 0).unwrap();
        drop(buffer);
        assert_eq!(used_bytes(A::any(&context)), 256);
        assert_eq!(A::any(&context).allocation_at(address).unwrap(), None);
    }
}

// Only this simulator shows each marker in its ledger, and has no bound of its own on a queue.
on_cuda! {
    fn a_context_forgets_its_dropped_queues(rig) {
        // Another test's queue could take over what a dropped one leaves for the next.
        rig.in_child(0, |rig| {
            let context = rig.context_on(0);
            assert_heap_stays_flat(|| drop(A::queue(&context).unwrap()));
            0
        });
    }

    fn markers_between_queues_are_released_with_few_polls(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        let mut buffers: Vec<_> = (0..400).map(|_| first.alloc::<u8>(1).unwrap()).collect();
        for buffer in &mut buffers {
            first.fill(&mut *buffer, 0).unwrap();
            second.fill(buffer, 1).unwrap();
            rig.sim().run_pending();
        }
        let (events, polls) = (rig.sim().ledger().count(kind::EVENT), rig.sim().calls().count("cuStreamQuery"));
        assert!(events <= 200 && polls <= 40, "{polls} polls left {events} events");
    }

    fn fences_callbacks_and_waits_cannot_run_far_ahead_of_the_device(rig) {
        let (context, queue) = rig.open();
        let other = A::queue(&context).unwrap();
        assert_comes_to_wait(&rig, rig.stall(&queue), || drop(queue.fence().unwrap()));
        queue.synchronize().unwrap();
        assert_comes_to_wait(&rig, rig.stall(&queue), || queue.callback(|| {}).unwrap());
        queue.synchronize().unwrap();
        let (stall, fence) = (rig.stall(&queue), other.fence().unwrap());
        assert_comes_to_wait(&rig, stall, || queue.wait_for(&fence).unwrap());
    }
}

#[test]
fn a_queue_that_never_drains_still_releases_what_it_has_passed() {
    let context = cpu::Device::host().create_context().unwrap();
    let queue = context.queue().unwrap();
    let first = gate(&queue);
    queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
    context.trim_pool().unwrap();
    let _second = gate(&queue);
    drop(first);
    eventually(|| context.trim_pool().is_ok() && used_bytes(&context) == 0);
}

#[test]
fn an_upload_waits_for_its_staging_memory_and_not_for_later_work() {
    let context = cpu::Device::host().create_context().unwrap();
    let queue = context.queue().unwrap();
    let (chunk, mut target) = (vec![1u8; 64 << 10], queue.alloc(64 << 10).unwrap());
    let mut upload = || queue.copy_from_slice(&mut target, &chunk).unwrap();
    (0..4).for_each(|_| upload());
    let later = gate(&queue);
    thread::scope(|scope| {
        let (_later, uploader) = (later, scope.spawn(upload));
        eventually(|| uploader.is_finished());
    });
}
