//! The host and the queues wait for each other, and memory outlives the work that uses it.

use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use offload::Launch;
use offload_kernels::globals;

use crate::rig::{Rig, launch_saxpy, load, load_saxpy, used_bytes};
use crate::wakers::poll;

fn writing_pinned_memory_waits_for_an_upload_from_it(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned(1000)?;
    let mut target = queue.alloc(1000)?;
    pinned.write()?.fill(1u32);

    let stall = rig.stall(&queue);
    queue.copy(&mut target, &pinned)?;
    assert_eq!(
        pinned.read()?,
        [1; 1000],
        "reading need not wait for a reader"
    );
    thread::scope(|scope| {
        let writer = scope.spawn(|| pinned.write().unwrap().fill(2));
        thread::sleep(Duration::from_millis(20));
        assert!(!writer.is_finished());
        drop(stall);
    });
    assert_eq!(queue.download(&target)?, [1; 1000]);
    Ok(())
}

fn reading_host_memory_waits_for_its_writer(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = device.context()?;
    for mut host in [
        device.alloc_pinned(64)?,
        device.alloc_shared(64)?,
        context.register(vec![0; 64])?,
    ] {
        assert_eq!(host.read()?, [0; 64]);
        queue.fill(&mut host, 7u32)?;
        assert_eq!(host.read()?, [7; 64]);
    }
    Ok(())
}

fn a_dropped_buffer_is_not_reused_while_another_queue_uses_it(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let source = first.upload(&[5u32; 64])?;
    let mut target = second.alloc(64)?;
    first.synchronize()?;

    let stall = rig.stall(&second);
    second.copy(&mut target, &source)?;
    let address = source.as_raw();
    drop(source);
    let mut newer = first.alloc(64)?;
    assert_ne!(newer.as_raw(), address);
    first.fill(&mut newer, 9u32)?;
    drop(stall);

    assert_eq!(second.download(&target)?, [5; 64]);
    assert_eq!(first.alloc::<u32>(64)?.as_raw(), address);
    Ok(())
}

fn a_buffer_that_two_queues_use_is_freed_by_the_last_to_finish(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    for (early, late) in [(&first, &second), (&second, &first)] {
        let source = early.upload(&[5u32; 64])?;
        let mut a = early.alloc(64)?;
        let mut b = early.alloc(64)?;
        early.copy(&mut a, &source)?;
        late.copy(&mut b, &source)?;
        drop(source);
        early.synchronize()?;
        assert_eq!(used_bytes(&device), 3 * 256);
        late.synchronize()?;
        assert_eq!(used_bytes(&device), 2 * 256);
    }
    Ok(())
}

fn queues_order_their_reads_and_writes_of_one_buffer(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let mut shared = first.alloc(64)?;
    let mut seen = first.alloc(64)?;

    let stall = rig.stall(&first);
    first.fill(&mut shared, 1u32)?;
    second.fill(&mut shared, 2)?;
    first.copy(&mut seen, &shared)?;
    second.fill(&mut shared, 3)?;
    drop(stall);

    assert_eq!(second.download(&shared)?, [3; 64]);
    assert_eq!(second.download(&seen)?, [2; 64]);
    Ok(())
}

fn a_launch_counts_as_a_write_to_its_modules_globals(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let module = load(&device, globals::IMAGE)?;
    let update = module.kernel(globals::UPDATE_GLOBALS)?;
    let counter = module.global::<u32>("counter")?;
    drop(module);

    // SAFETY: the kernel touches only its globals.
    unsafe { first.launch(&update, Launch::linear(4, 4), (10,)) }?;
    drop(update);
    assert_eq!(second.download(&counter)?, [47]);
    Ok(())
}

fn a_queue_can_wait_for_anothers_fence(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let stall = rig.stall(&first);
    first.fill(first.alloc(8)?, 0u8)?;
    let fence = first.fence()?;
    second.wait_for(&fence)?;
    assert!(!second.fence()?.wait_timeout(Duration::from_millis(5))?);
    assert!(!second.is_idle()?);
    drop(stall);
    second.synchronize()?;
    assert!(fence.is_done()?);
    Ok(())
}

fn forgotten_fences_and_cancelled_futures_free_nothing_early(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let x = device.context()?.register(vec![1.0; 64])?;
    let mut y = queue.upload(&[10.0; 64])?;

    let stall = rig.stall(&queue);
    launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
    mem::forget(queue.fence()?);
    assert!(poll(&mut queue.download_async(&y)?, Waker::noop()).is_pending());
    drop((x, saxpy));
    drop(stall);

    assert_eq!(pollster::block_on(queue.download_async(&y)?)?, [12.0; 64]);
    drop((y, queue, device));
    // The thread that served the cancelled future may be the last to let go of the queue.
    rig.wait_until_clean();
    Ok(())
}

fn a_fence_and_a_buffer_outlive_their_queue(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let buffer = queue.upload(&[3u8; 9])?;
    let fence = queue.fence()?;
    drop(queue);
    assert!(fence.is_done()?);
    assert_eq!(device.queue()?.download(&buffer)?, [3; 9]);
    Ok(())
}

fn stream_ordered_memory_waits_for_other_queues_and_outlives_its_own(rig: &Rig) -> Result<()> {
    let (device, own) = rig.open()?;
    let other = device.queue()?;
    let mut ordered = own.alloc_ordered(64)?;
    let survivor = own.alloc_ordered::<u8>(1)?;
    let mut copy = other.alloc(64)?;
    other.fill(&mut ordered, 4u32)?;
    other.copy(&mut copy, &ordered)?;
    drop(ordered);
    drop(own);
    assert_eq!(other.download(&copy)?, [4; 64]);
    survivor.close()?;
    Ok(())
}

fn threads_can_share_buffers_a_kernel_and_queues(rig: &Rig) -> Result<()> {
    let (device, shared_queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let x = shared_queue.upload(&[1.0; 64])?;
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let own_queue = device.queue().unwrap();
                let mut y = own_queue.alloc_zeroed(64).unwrap();
                for queue in [&own_queue, &shared_queue].repeat(100) {
                    launch_saxpy(queue, &saxpy, 1.0, &x, &mut y).unwrap();
                }
                assert_eq!(own_queue.download(&y).unwrap(), [200.0; 64]);
            });
        }
    });
    Ok(())
}

on_every_device!(
    writing_pinned_memory_waits_for_an_upload_from_it,
    reading_host_memory_waits_for_its_writer,
    a_dropped_buffer_is_not_reused_while_another_queue_uses_it,
    a_buffer_that_two_queues_use_is_freed_by_the_last_to_finish,
    queues_order_their_reads_and_writes_of_one_buffer,
    a_launch_counts_as_a_write_to_its_modules_globals,
    a_queue_can_wait_for_anothers_fence,
    forgotten_fences_and_cancelled_futures_free_nothing_early,
    a_fence_and_a_buffer_outlive_their_queue,
    stream_ordered_memory_waits_for_other_queues_and_outlives_its_own,
    threads_can_share_buffers_a_kernel_and_queues,
);
