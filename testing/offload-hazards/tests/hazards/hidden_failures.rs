//! A failure in the middle of another call is reported once, and frees nothing that is in use.

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::task::Waker;

use anyhow::Result;
use offload::ErrorKind::{DeviceLost, Driver, Panicked};
use offload::{AnyContext, Releaser};
use offload_sim::{Mode, kind};

use crate::allocations;
use crate::rig::{PATIENCE, Rig, assert_fails, create_context, eventually, used_bytes};
use crate::targets::OLD_ZE;
use crate::wakers::{channel_waker, poll};

const MIB: usize = 1 << 20;

/// Runs `work` while every driver call fails.
fn with_a_broken_driver<R>(rig: &Rig, work: impl FnOnce() -> R) -> R {
    rig.fail(1, Mode::FromThenOn);
    let result = work();
    rig.sim().disarm();
    result
}

#[track_caller]
fn assert_only_a_free_failed(rig: &Rig, context: &AnyContext) {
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

fn a_task_that_awaits_a_callback_that_panics_gets_the_error(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stall = rig.stall(&queue);
    queue.fill(queue.alloc(8)?, 0u8)?;
    queue.callback(|| panic!("on purpose"))?;
    let mut future = queue.fence()?.into_future();
    assert!(poll(&mut future, Waker::noop()).is_pending());
    drop(stall);
    assert_fails(pollster::block_on(future), Panicked, &["on purpose"]);
    drop((queue, device));
    rig.wait_until_clean();
    Ok(())
}

fn a_waker_whose_panic_cannot_be_dropped_keeps_no_other_task_waiting(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stall = rig.stall(&queue);
    let (waker, woken) = channel_waker(|| resume_unwind(Box::new(Bomb)));
    let fence = queue.fence()?;
    let mut futures = [fence.clone().into_future(), fence.into_future()];
    for future in &mut futures {
        assert!(poll(future, &waker).is_pending());
    }
    drop((stall, waker));
    (0..2).for_each(|_| woken.recv_timeout(PATIENCE).unwrap());
    drop((queue, device));
    rig.wait_until_clean();
    Ok(())
}

on_every_device!(
    a_task_that_awaits_a_callback_that_panics_gets_the_error,
    a_waker_whose_panic_cannot_be_dropped_keeps_no_other_task_waiting,
);

fn work_that_the_driver_refused_holds_on_to_nothing(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let vendor = rig.vendor();
    let target = queue.alloc::<u8>(8)?;
    let source = device.alloc_pinned::<u8>(8)?;
    rig.fail(vendor.copy, Mode::Once);
    assert_fails(queue.copy(target, source), Driver, &[vendor.copy]);
    assert_eq!(used_bytes(&device), 0);
    Ok(())
}

fn a_free_that_fails_while_the_pool_keeps_to_its_budget_is_kept(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let vendor = rig.vendor();
    let context = device.context()?;
    drop(device.alloc::<u8>(100 * MIB)?);
    rig.fail(vendor.free, Mode::Once);
    device.alloc::<u8>(120 * MIB)?;
    assert_only_a_free_failed(rig, context);
    Ok(())
}

fn a_fence_that_comes_upon_a_loss_fails(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    // The next one is due to poll.
    (0..64).for_each(|_| drop(queue.fence().unwrap()));
    rig.fail(1, Mode::LoseDevices);
    if let Err(error) = queue.fence() {
        assert_eq!(
            error.kind() == DeviceLost,
            device.context()?.is_lost(),
            "{error}"
        );
    } else {
        assert!(!device.context()?.is_lost());
    }
    Ok(())
}

fn a_free_that_fails_while_the_pool_makes_room_is_kept(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.memory(24 * MIB as u64));
    let device = rig.device(0)?;
    let vendor = rig.vendor();
    let context = device.context()?;
    drop([MIB, 8 * MIB, 8 * MIB].map(|bytes| device.alloc::<u8>(bytes).unwrap()));
    rig.fail(vendor.free, Mode::Once);
    let large = device.alloc::<u8>(10 * MIB)?;
    assert_only_a_free_failed(rig, context);

    context.set_pool_limit(0)?;
    rig.fail(vendor.free, Mode::Once);
    drop(large);
    assert_only_a_free_failed(rig, context);
    Ok(())
}

fn a_vector_that_stays_registered_is_never_freed(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let context = device.context()?;
    let registered = context.register(vec![7u8; MIB])?;
    let heap = allocations::live_bytes();
    with_a_broken_driver(rig, || drop(registered));
    assert!(allocations::live_bytes() > heap - MIB as isize / 2);
    assert!(!context.take_cleanup_errors().is_empty());
    Ok(())
}

fn an_allocation_that_comes_upon_a_loss_fails(rig: &Rig) -> Result<()> {
    for (nth, registers) in (1..=8).flat_map(|nth| [(nth, false), (nth, true)]) {
        let rig = &rig.fresh();
        let (device, first) = rig.open()?;
        let context = device.context()?;
        let second = device.queue()?;
        let buffers = [8, 5000].map(|bytes| device.alloc::<u8>(bytes).unwrap());
        for (queue, buffer) in [&first, &second].into_iter().zip(buffers) {
            queue.fill(buffer, 0)?;
        }
        rig.sim().run_pending();
        rig.fail(nth, Mode::LoseDevices);
        if registers {
            let registered = context.register(vec![0u8; 8]);
            assert!(registered.is_err() || !context.is_lost(), "call {nth}");
        } else {
            let allocated = device.alloc::<u8>(8);
            assert!(allocated.is_err() || !context.is_lost(), "call {nth}");
        }
    }
    Ok(())
}

fn cleaning_up_after_a_known_loss_reports_nothing_new(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    for queue in [&first, &second] {
        queue.fill(queue.alloc(8)?, 0u8)?;
    }
    rig.sim().lose_device(0);
    assert_fails(first.synchronize(), DeviceLost, &[]);
    drop((first, second));
    assert!(device.context()?.take_cleanup_errors().is_empty());
    Ok(())
}

on_simulators!(
    work_that_the_driver_refused_holds_on_to_nothing,
    a_free_that_fails_while_the_pool_keeps_to_its_budget_is_kept,
    a_fence_that_comes_upon_a_loss_fails,
    a_free_that_fails_while_the_pool_makes_room_is_kept,
    a_vector_that_stays_registered_is_never_freed,
    an_allocation_that_comes_upon_a_loss_fails,
    cleaning_up_after_a_known_loss_reports_nothing_new,
);

fn a_destructor_that_fails_inside_a_call_that_succeeds_is_kept(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut recording = queue.record();
    recording.fill(queue.alloc(8)?, 0u8)?;
    rig.fail("cuGraphDestroy", Mode::Once);
    recording.finish()?;
    let errors = device.context()?.take_cleanup_errors();
    let failed = Vec::from_iter(errors.iter().map(|error| error.call()));
    assert_eq!(failed, [Some("cuGraphDestroy")]);
    Ok(())
}

fn a_poll_or_a_wait_that_nobody_asked_for_keeps_its_failure(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = device.context()?;
    let first_failure = || context.take_cleanup_errors().first()?.call();
    queue.fill(queue.alloc(8)?, 0u8)?;
    rig.fail("cuStreamQuery", Mode::Once);
    context.trim_pool()?;
    assert_eq!(first_failure(), Some("cuStreamQuery"));
    rig.fail("cuStreamSynchronize", Mode::Once);
    drop(queue);
    assert_eq!(first_failure(), Some("cuStreamSynchronize"));
    Ok(())
}

fn what_an_abandoned_queue_was_using_gives_the_failure_of_its_wait(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned(8)?;
    queue.fill(&mut pinned, 1u8)?;
    rig.fail("cuStreamSynchronize", Mode::Once);
    drop(queue);
    assert_fails(pinned.read(), Driver, &["cuStreamSynchronize"]);
    Ok(())
}

fn an_abandoned_callback_that_the_driver_still_calls_runs_no_other(rig: &Rig) -> Result<()> {
    let (device, abandoned) = rig.open()?;
    let other = rig.device(1)?.queue()?;
    let (sender, ran) = mpsc::channel();
    abandoned.callback(|| {})?;
    rig.sim().hold(1);
    rig.fail("cuStreamSynchronize", Mode::Once);
    drop(abandoned);
    // Had the first been freed, one of these would now be at its address.
    for sender in vec![sender; 16] {
        other.callback(move || _ = sender.send(()))?;
    }
    rig.sim().run_pending();
    let too_early = ran.try_iter().count();
    rig.sim().release(1);
    assert_eq!(too_early, 0);
    drop(device);
    Ok(())
}

fn what_an_abandoned_replay_copies_from_is_not_reused(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut recording = queue.record();
    recording.fill(queue.alloc(8)?, [1u8, 2, 3])?;
    let graph = recording.finish()?;
    queue.synchronize()?;
    let pinned = || rig.sim().ledger().bytes(kind::PINNED_MEMORY);
    let before = (used_bytes(&device), pinned());
    assert!(pinned() > 0);
    queue.replay(&graph)?;
    with_a_broken_driver(rig, || queue.close()).unwrap_err();
    drop(graph);
    assert_eq!((used_bytes(&device), pinned()), before);
    Ok(())
}

// These need a wait that fails while the device goes on, or a driver function by its name.
on_cuda!(
    a_destructor_that_fails_inside_a_call_that_succeeds_is_kept,
    a_poll_or_a_wait_that_nobody_asked_for_keeps_its_failure,
    what_an_abandoned_queue_was_using_gives_the_failure_of_its_wait,
    an_abandoned_callback_that_the_driver_still_calls_runs_no_other,
    what_an_abandoned_replay_copies_from_is_not_reused,
);

fn a_failed_copy_loses_every_context_on_the_agent(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let other = create_context(&rig.devices()?[0])?;
    rig.sim().fail_next_hsa_copy();
    let result = queue.upload(&[0u8; 8]).and_then(|_| queue.synchronize());
    assert_fails(result, DeviceLost, &[]);
    assert!(other.context()?.is_lost());
    Ok(())
}

fn a_runtime_that_says_it_was_shut_down_loses_the_context(rig: &Rig) -> Result<()> {
    const SHUT_DOWN: u32 = offload::hsa::sys::hsa_status_t::HSA_STATUS_ERROR_NOT_INITIALIZED.0;
    let device = rig.device(0)?;
    rig.sim().fail(rig.vendor().allocate, Mode::Once, SHUT_DOWN);
    assert_fails(device.alloc::<u8>(8), DeviceLost, &[]);
    assert!(device.context()?.is_lost());
    Ok(())
}

on_hsa!(
    a_failed_copy_loses_every_context_on_the_agent,
    a_runtime_that_says_it_was_shut_down_loses_the_context,
);

/// Fails every wait for a whole Level Zero queue, but none for an event.
fn fail_waits_for_lists(rig: &Rig) {
    let function = match rig.vendor().start == OLD_ZE.start {
        true => "zeCommandListAppendBarrier",
        false => "zeCommandListHostSynchronize",
    };
    rig.fail(function, Mode::FromThenOn);
}

fn a_wait_for_a_device_that_has_hung_ends(rig: &Rig) -> Result<()> {
    const LOST: u32 = offload::ze::sys::ze_result_t::ZE_RESULT_ERROR_DEVICE_LOST.0;
    let queue = rig.queue()?;
    let _stall = rig.stall(&queue);
    let fence = queue.fence()?;
    rig.sim().fail("zeDeviceGetStatus", Mode::Once, LOST);
    assert_fails(fence.wait(), DeviceLost, &["zeDeviceGetStatus"]);
    Ok(())
}

fn work_that_a_callback_saw_end_is_not_abandoned_with_its_queue(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned(8)?;
    queue.fill(&mut pinned, 1u8)?;
    queue.callback(|| {})?;
    eventually(|| rig.sim().calls().count("zeEventHostSignal") > 0);
    fail_waits_for_lists(rig);
    drop(queue);
    assert_eq!(pinned.read()?, [1; 8]);
    drop((pinned, device));
    rig.wait_until_clean();
    Ok(())
}

fn a_queue_whose_wait_fails_is_dropped_without_waiting_for_its_callbacks(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stall = rig.stall(&queue);
    queue.callback(|| {})?;
    fail_waits_for_lists(rig);
    drop(queue);
    assert!(!device.context()?.take_cleanup_errors().is_empty());
    drop((stall, device));
    eventually(|| rig.sim().calls().count("zeEventHostSignal") > 0);
    rig.wait_until_clean();
    Ok(())
}

on_ze!(
    a_wait_for_a_device_that_has_hung_ends,
    work_that_a_callback_saw_end_is_not_abandoned_with_its_queue,
    a_queue_whose_wait_fails_is_dropped_without_waiting_for_its_callbacks,
);
