//! A program that never waits neither piles things up nor pays for a poll at every call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::task::Waker;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use offload::{AnyQueue, cpu};
use offload_sim::kind;

use crate::allocations;
use crate::rig::{Rig, eventually, used_bytes};
use crate::wakers::poll;

const MIB: usize = 1 << 20;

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
fn assert_comes_to_wait(rig: &Rig, stall: impl Sized, call: impl Fn() + Sync) {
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

fn freed_memory_leaves_nothing_on_the_heap(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let context = device.context()?;
    context.set_pool_limit(0)?;
    assert_heap_stays_flat(|| {
        drop((
            device.alloc::<u8>(8).unwrap(),
            device.alloc_pinned::<u8>(8).unwrap(),
        ))
    });
    Ok(())
}

on_every_device!(freed_memory_leaves_nothing_on_the_heap);

fn trimming_and_allocating_release_what_the_device_has_finished_with(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = device.context()?;
    let beyond_the_pool = || context.pool_stats().unwrap().idle_bytes + 2 * MIB;
    let calls: [&dyn Fn(); 3] = [
        &|| context.trim_pool().unwrap(),
        &|| drop(device.alloc_shared::<u8>(8).unwrap()),
        &|| drop(device.alloc::<u8>(beyond_the_pool()).unwrap()),
    ];
    for call in calls {
        queue.fill(queue.alloc(8)?, 0u8)?;
        let released = (0..50).any(|_| {
            rig.sim().run_pending();
            call();
            used_bytes(&device) == 0
        });
        assert!(released);
    }
    Ok(())
}

fn dropping_busy_buffers_polls_now_and_then(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut buffers: Vec<_> = (0..400).map(|_| queue.alloc::<u8>(1).unwrap()).collect();
    let mut polls = 0;
    while let Some(mut buffer) = buffers.pop() {
        queue.fill(&mut buffer, 0)?;
        rig.sim().run_pending();
        polls += rig.calls_during(|| drop(buffer)).min(1);
    }
    let left = used_bytes(&device) / 256;
    assert!(
        polls <= 10 && left <= 200,
        "{polls} polls left {left} buffers"
    );
    Ok(())
}

fn an_allocation_waits_once_an_eighth_of_the_device_is_dropped_but_busy(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.memory(24 * MIB as u64));
    let (device, queue) = rig.open()?;
    let mut large = queue.alloc::<u8>(4 * MIB)?;
    let stall = rig.stall(&queue);
    queue.fill(large.slice_mut(..8)?, 0)?;
    drop(large);
    assert_comes_to_wait(rig, stall, || drop(device.alloc_shared::<u8>(8).unwrap()));
    Ok(())
}

fn trimming_releases_a_buffer_that_another_device_has_finished_reading(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let other = rig.device(1)?.queue()?;
    let context = device.context()?;
    other.copy(other.alloc::<u8>(8)?, device.alloc(8)?)?;
    let released = (0..50).any(|_| {
        rig.sim().run_pending();
        context.trim_pool().is_ok() && used_bytes(&device) == 0
    });
    assert!(released);
    Ok(())
}

fn a_finished_graph_hands_its_buffers_on_to_later_work_on_its_queue(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut target = queue.alloc::<u8>(8)?;
    let source = queue.alloc(8)?;
    let mut recording = queue.record();
    recording.copy(&mut target, &source)?;
    queue.replay(&recording.finish()?)?;
    let replayed = queue.fence()?;
    queue.fill(target, 0)?;
    drop(source);
    replayed.wait()?;
    assert_eq!(used_bytes(&device), 256);
    Ok(())
}

fn waits_between_queues_that_are_over_leave_nothing_on_the_heap(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let mut shared = first.alloc::<u8>(8)?;
    assert_heap_stays_flat(|| {
        for queue in [&first, &second] {
            queue.fill(&mut shared, 0).unwrap();
        }
        for queue in [&first, &second] {
            queue.synchronize().unwrap();
        }
    });
    Ok(())
}

fn cancelled_futures_do_not_pile_up(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stall = rig.stall(&queue);
    let fence = queue.fence()?;
    let poll_and_cancel = || poll(&mut fence.clone().into_future(), Waker::noop());
    let mut kept = fence.clone().into_future();
    assert!(poll(&mut kept, Waker::noop()).is_pending());
    rig.sim().wait_until_blocked(1);
    assert_heap_stays_flat(|| assert!(poll_and_cancel().is_pending()));
    drop((stall, queue, device));
    rig.wait_until_clean();
    Ok(())
}

fn a_wait_with_a_timeout_sleeps_between_its_polls(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let _stall = rig.stall(&queue);
    let fence = queue.fence()?;
    let before = rig.call_count();
    assert!(!fence.wait_timeout(Duration::from_millis(60))?);
    let calls = rig.call_count() - before;
    assert!(calls < 1000, "{calls} calls");
    Ok(())
}

fn the_address_of_a_dropped_buffer_leads_nowhere_while_the_device_still_has_it(
    rig: &Rig,
) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut buffer = queue.alloc::<u8>(8)?;
    let address = buffer.as_raw();
    queue.fill(&mut buffer, 0)?;
    drop(buffer);
    assert_eq!(used_bytes(&device), 256);
    assert_eq!(device.context()?.allocation_at(address)?, None);
    Ok(())
}

on_simulators!(
    trimming_and_allocating_release_what_the_device_has_finished_with,
    dropping_busy_buffers_polls_now_and_then,
    an_allocation_waits_once_an_eighth_of_the_device_is_dropped_but_busy,
    trimming_releases_a_buffer_that_another_device_has_finished_reading,
    a_finished_graph_hands_its_buffers_on_to_later_work_on_its_queue,
    waits_between_queues_that_are_over_leave_nothing_on_the_heap,
    cancelled_futures_do_not_pile_up,
    a_wait_with_a_timeout_sleeps_between_its_polls,
    the_address_of_a_dropped_buffer_leads_nowhere_while_the_device_still_has_it,
);

fn a_context_forgets_its_dropped_queues(rig: &Rig) -> Result<()> {
    // Another test's queue could take over what a dropped one leaves for the next.
    rig.in_child(|| {
        let device = rig.device(0)?;
        assert_heap_stays_flat(|| drop(device.queue().unwrap()));
        Ok(())
    })
}

fn markers_between_queues_are_released_with_few_polls(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let mut buffers: Vec<_> = (0..400).map(|_| first.alloc::<u8>(1).unwrap()).collect();
    for buffer in &mut buffers {
        first.fill(&mut *buffer, 0)?;
        second.fill(buffer, 1)?;
        rig.sim().run_pending();
    }
    let events = rig.sim().ledger().count(kind::EVENT);
    let polls = rig.sim().calls().count("cuStreamQuery");
    assert!(
        events <= 200 && polls <= 40,
        "{polls} polls left {events} events"
    );
    Ok(())
}

fn fences_callbacks_and_waits_cannot_run_far_ahead_of_the_device(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let other = device.queue()?;
    assert_comes_to_wait(rig, rig.stall(&queue), || drop(queue.fence().unwrap()));
    queue.synchronize()?;
    assert_comes_to_wait(rig, rig.stall(&queue), || queue.callback(|| {}).unwrap());
    queue.synchronize()?;
    let stall = rig.stall(&queue);
    let fence = other.fence()?;
    assert_comes_to_wait(rig, stall, || queue.wait_for(&fence).unwrap());
    Ok(())
}

// Only this simulator shows each marker in its ledger, and has no bound of its own on a queue.
on_cuda!(
    a_context_forgets_its_dropped_queues,
    markers_between_queues_are_released_with_few_polls,
    fences_callbacks_and_waits_cannot_run_far_ahead_of_the_device,
);

#[test]
fn a_queue_that_never_drains_still_releases_what_it_has_passed() -> Result<()> {
    let context = cpu::Device::host().create_context()?;
    let queue = context.queue()?;
    let first = gate(&queue);
    queue.fill(queue.alloc(8)?, 0u8)?;
    context.trim_pool()?;
    let _second = gate(&queue);
    drop(first);
    eventually(|| context.trim_pool().is_ok() && context.pool_stats().unwrap().used_bytes == 0);
    Ok(())
}

#[test]
fn an_upload_waits_for_its_staging_memory_and_not_for_later_work() -> Result<()> {
    let context = cpu::Device::host().create_context()?;
    let queue = context.queue()?;
    let chunk = vec![1u8; 64 << 10];
    let mut target = queue.alloc(64 << 10)?;
    let mut upload = || queue.copy_from_slice(&mut target, &chunk).unwrap();
    (0..4).for_each(|_| upload());
    let later = gate(&queue);
    thread::scope(|scope| {
        let _later = later;
        let uploader = scope.spawn(upload);
        eventually(|| uploader.is_finished());
    });
    Ok(())
}
