//! Memory that was dropped while busy comes back when it is needed, wherever it is waiting.

use anyhow::Result;
use offload::{AnyContext, AnyQueue, Buffer};
use offload_sim::{Mode, kind};

use crate::rig::Rig;

const MIB: usize = 1 << 20;
/// Too little for an allocation to wait for, as long as the device has room.
const DROPPED: usize = 2 * MIB;

fn with_a_small_device(rig: &Rig) -> Rig {
    rig.with(|builder| builder.memory(23 * MIB as u64))
}

/// The pool does not round this size, so the allocation gets no second try.
#[track_caller]
fn allocate_more_than_is_free(context: &AnyContext) {
    context.alloc::<u8>(22 * MIB).unwrap();
}

/// Queues more than a few polls get through, and returns the memory that this uses.
fn keep_busy(queue: &AnyQueue) -> Buffer<u8> {
    let mut scratch = queue.alloc(1).unwrap();
    (0..500).for_each(|_| queue.fill(&mut scratch, 0).unwrap());
    scratch
}

fn a_full_device_waits_for_a_buffer_that_two_queues_use(rig: &Rig) -> Result<()> {
    let rig = &with_a_small_device(rig);
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let dropped = first.alloc(DROPPED)?;
    let _targets = [&second, &first].map(|queue| {
        let mut target = keep_busy(queue);
        queue
            .copy(&mut target, dropped.slice(..1).unwrap())
            .unwrap();
        target
    });
    drop(dropped);
    allocate_more_than_is_free(device.context()?);
    Ok(())
}

fn a_full_device_waits_for_a_buffer_that_a_dropped_graph_uses(rig: &Rig) -> Result<()> {
    let rig = &with_a_small_device(rig);
    let (device, queue) = rig.open()?;
    let mut target = keep_busy(&queue);
    let dropped = queue.alloc(DROPPED)?;
    let mut recording = queue.record();
    recording.copy(&mut target, dropped.slice(..1)?)?;
    queue.replay(&recording.finish()?)?;
    drop(dropped);
    allocate_more_than_is_free(device.context()?);
    Ok(())
}

fn a_full_device_waits_for_a_buffer_that_another_device_reads(rig: &Rig) -> Result<()> {
    let rig = &with_a_small_device(rig);
    let device = rig.device(0)?;
    let other = rig.device(1)?.queue()?;
    let mut target = keep_busy(&other);
    let dropped = device.alloc(DROPPED)?;
    other.copy(&mut target, dropped.slice(..1)?)?;
    drop(dropped);
    allocate_more_than_is_free(device.context()?);
    Ok(())
}

fn a_full_device_waits_for_a_free_that_is_queued(rig: &Rig) -> Result<()> {
    let rig = &with_a_small_device(rig);
    let (device, queue) = rig.open()?;
    let _scratch = keep_busy(&queue);
    queue.fill(queue.alloc_ordered(DROPPED)?, 0u8)?;
    allocate_more_than_is_free(device.context()?);
    Ok(())
}

fn registering_in_a_loop_with_no_wait_keeps_memory_bounded(rig: &Rig) -> Result<()> {
    let rig = &with_a_small_device(rig);
    let (device, queue) = rig.open()?;
    let mut target = queue.alloc(MIB)?;
    for _ in 0..40 {
        queue.copy(&mut target, device.context()?.register(vec![0u8; MIB])?)?;
    }
    let deferred = rig.sim().ledger().bytes(kind::REGISTERED_MEMORY);
    assert!(deferred <= 8 * MIB as u64, "{deferred}");
    Ok(())
}

on_simulators!(
    a_full_device_waits_for_a_buffer_that_two_queues_use,
    a_full_device_waits_for_a_buffer_that_a_dropped_graph_uses,
    a_full_device_waits_for_a_buffer_that_another_device_reads,
    a_full_device_waits_for_a_free_that_is_queued,
    registering_in_a_loop_with_no_wait_keeps_memory_bounded,
);

fn a_vector_that_a_failed_registration_left_registered_is_not_given_back(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let vec = vec![7u8; 5000];
    let address = vec.as_ptr();
    for function in ["cuMemHostGetDevicePointer_v2", "cuMemHostUnregister"] {
        rig.fail(function, Mode::Once);
    }
    let returned = device.context()?.register(vec).unwrap_err().into_vec();
    rig.sim().disarm();
    assert_eq!(rig.sim().ledger().count(kind::REGISTERED_MEMORY), 1);
    assert_ne!(returned.as_ptr(), address);
    assert_eq!(returned, [7; 5000]);
    Ok(())
}

on_cuda!(a_vector_that_a_failed_registration_left_registered_is_not_given_back);
