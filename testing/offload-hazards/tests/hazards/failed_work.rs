//! A failure spreads to what the failed work was to write, and to whoever uses that. No further.

use std::sync::mpsc;

use anyhow::Result;
use offload::ErrorKind::Panicked;
use offload::{AnyQueue, cpu};

use crate::rig::{Rig, assert_fails};

/// Makes `queue` fail at this point, once the result is dropped.
pub fn fail_later(queue: &AnyQueue) -> mpsc::Sender<()> {
    let (fail, told_to_fail) = mpsc::channel::<()>();
    let failure = move || panic!("on purpose: {:?}", told_to_fail.recv());
    queue.callback(failure).unwrap();
    fail
}

fn a_failed_read_harms_neither_its_buffer_nor_the_next_writer(rig: &Rig) -> Result<()> {
    let (device, reader) = rig.open()?;
    let writer = device.queue()?;
    let mut weights = writer.upload(&[1u8; 4])?;
    let mut output = writer.alloc(4)?;
    let fail = fail_later(&reader);
    reader.copy(&mut output, &weights)?;
    writer.fill(&mut weights, 2)?;
    drop(fail);
    writer.synchronize()?;
    assert_eq!(writer.download(&weights)?, [2; 4]);
    assert_fails(writer.download(&output), Panicked, &["on purpose"]);
    Ok(())
}

fn a_registered_vector_that_failed_work_was_to_write_is_not_passed_off_as_a_result(
    rig: &Rig,
) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut target = device.context()?.register(vec![7u8; 64])?;
    let source = device.context()?.register(vec![7u8; 64])?;
    // On CUDA, a copy from host to host would wait for the callback, which waits for this thread.
    let mut between = queue.alloc(64)?;
    let fail = fail_later(&queue);
    queue.copy(&mut between, &source)?;
    queue.copy(&mut target, &between)?;
    drop(fail);
    assert_fails(target.into_vec(), Panicked, &["on purpose"]);
    assert_eq!(source.into_vec()?, [7; 64]);
    Ok(())
}

on_every_device!(
    a_failed_read_harms_neither_its_buffer_nor_the_next_writer,
    a_registered_vector_that_failed_work_was_to_write_is_not_passed_off_as_a_result,
);

#[test]
fn a_queue_that_already_waits_for_a_failed_read_still_fails_with_a_write_before_it() -> Result<()> {
    let context = cpu::Device::host().create_context()?;
    let failing = context.queue()?;
    let follower = context.queue()?;
    let mut read = context.alloc::<u8>(4)?;
    let mut written = context.alloc::<u8>(4)?;
    let mut result = context.alloc::<u8>(4)?;
    let fail = fail_later(&failing);
    failing.copy(&mut written, &read)?;
    follower.fill(&mut read, 1)?;
    let before = follower.fence()?;
    follower.copy(&mut result, &written)?;
    drop(fail);
    assert_fails(follower.synchronize(), Panicked, &["on purpose"]);
    before.wait()?;
    let third = context.queue()?;
    assert_eq!(third.download(&read)?, [1; 4]);
    assert_fails(third.download(&result), Panicked, &["on purpose"]);
    Ok(())
}

#[test]
fn a_queue_fails_with_a_fence_that_it_was_told_to_wait_for() -> Result<()> {
    let context = cpu::Device::host().create_context()?;
    let failing = context.queue()?;
    let follower = context.queue()?;
    let fail = fail_later(&failing);
    follower.wait_for(&failing.fence()?)?;
    drop(fail);
    assert_fails(follower.synchronize(), Panicked, &["on purpose"]);
    Ok(())
}
