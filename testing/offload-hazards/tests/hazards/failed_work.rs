//! A failure spreads to what the failed work was to write, and to whoever uses that. No further.

use std::sync::mpsc;

use offload::{AnyQueue, ErrorKind, cpu};

use crate::rig::assert_fails;

/// Makes `queue` fail at this point, once the result is dropped.
fn doom(queue: &AnyQueue) -> mpsc::Sender<()> {
    let (fail, told_to_fail) = mpsc::channel::<()>();
    let failure = move || panic!("doomed: {:?}", told_to_fail.recv());
    queue.callback(failure).unwrap();
    fail
}

on_every_device! {
    fn a_failed_read_harms_neither_its_buffer_nor_the_next_writer(rig) {
        let (context, reader) = rig.open();
        let writer = A::queue(&context).unwrap();
        let (mut weights, mut output) = (writer.upload(&[1u8; 4]).unwrap(), writer.alloc(4).unwrap());
        let fail = doom(&reader);
        reader.copy(&mut output, &weights).unwrap();
        writer.fill(&mut weights, 2).unwrap();
        drop(fail);
        writer.synchronize().unwrap();
        assert_eq!(writer.download(&weights).unwrap(), [2; 4]);
        assert_fails(writer.download(&output), ErrorKind::Panicked, &["doomed"]);
    }

    fn a_registered_vector_that_failed_work_was_to_write_is_not_passed_off_as_a_result(rig) {
        let (context, queue) = rig.open();
        let [mut target, source] = [(); 2].map(|()| A::any(&context).register(vec![7u8; 64]).unwrap());
        let fail = doom(&queue);
        queue.copy(&mut target, &source).unwrap();
        drop(fail);
        assert_fails(target.into_vec(), ErrorKind::Panicked, &["doomed"]);
        assert_eq!(source.into_vec().unwrap(), [7; 64]);
    }
}

#[test]
fn a_queue_that_already_waits_for_a_failed_read_still_fails_with_a_write_before_it() {
    let context = cpu::Device::host().create_context().unwrap();
    let [doomed, follower] = [(); 2].map(|()| context.queue().unwrap());
    let [mut read, mut written, mut result] = [(); 3].map(|()| context.alloc::<u8>(4).unwrap());
    let fail = doom(&doomed);
    doomed.copy(&mut written, &read).unwrap();
    follower.fill(&mut read, 1).unwrap();
    let before = follower.fence().unwrap();
    follower.copy(&mut result, &written).unwrap();
    drop(fail);
    assert_fails(follower.synchronize(), ErrorKind::Panicked, &["doomed"]);
    before.wait().unwrap();
    let third = context.queue().unwrap();
    assert_eq!(third.download(&read).unwrap(), [1; 4]);
    assert_fails(third.download(&result), ErrorKind::Panicked, &["doomed"]);
}

#[test]
fn a_queue_fails_with_a_fence_that_it_was_told_to_wait_for() {
    let context = cpu::Device::host().create_context().unwrap();
    let [doomed, follower] = [(); 2].map(|()| context.queue().unwrap());
    let fail = doom(&doomed);
    follower.wait_for(&doomed.fence().unwrap()).unwrap();
    drop(fail);
    assert_fails(follower.synchronize(), ErrorKind::Panicked, &["doomed"]);
}
