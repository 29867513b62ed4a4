//! The user's code gets a turn, as a subscriber, a waker or a thread, while the library is busy.

use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Wake, Waker};
use std::thread;

use anyhow::Result;
use offload::ErrorKind::{DeviceLost, Driver, InCallback};
use offload_sim::Mode;
use tracing::Level;

use crate::rig::{PATIENCE, Rig, assert_fails, eventually, run_saxpy, used_bytes};
use crate::subscriber::listen;
use crate::wakers::{channel_waker, poll};

/// A waker that is never woken, and runs a function when it is dropped.
struct RunsOnDrop(Mutex<Box<dyn FnMut() + Send>>);

impl Wake for RunsOnDrop {
    fn wake(self: Arc<Self>) {
        unreachable!("it was replaced");
    }
}

impl Drop for RunsOnDrop {
    fn drop(&mut self) {
        self.0.get_mut().unwrap()();
    }
}

fn a_subscriber_that_panics_fails_no_call_and_frees_no_memory_in_use(rig: &Rig) -> Result<()> {
    rig.in_child(|| {
        listen(|_| resume_unwind(Box::new("the log is closed")));
        let (device, queue) = rig.open()?;
        run_saxpy(&device)?;

        let _stall = rig.stall(&queue);
        queue.fill(device.alloc_pinned(8)?, 1u8)?;
        rig.sim().lose_device(0);
        assert_fails(queue.synchronize(), DeviceLost, &[]);
        drop((queue, device));
        let violations = rig.sim().ledger().violations;
        assert!(violations.is_empty(), "{violations:?}");
        Ok(())
    })
}

fn a_subscriber_that_calls_the_library_is_refused_and_what_it_drops_is_released(
    rig: &Rig,
) -> Result<()> {
    rig.in_child(|| {
        let (device, queue) = rig.open()?;
        let vendor = rig.vendor();
        let source = queue.device().alloc_pinned::<u8>(8)?;
        let mut target = queue.alloc(8)?;
        let queue = Arc::new(queue);
        let (sender, answers) = mpsc::channel();
        let handles = Mutex::new(Some((Arc::clone(&queue), queue.alloc_zeroed::<u8>(8)?)));
        listen(move |event| {
            let is_debug = *event.metadata().level() == Level::DEBUG;
            if let Some((queue, _busy)) = handles.lock().unwrap().take_if(|_| is_debug) {
                sender.send(queue.fence()).unwrap();
            }
        });
        rig.fail(vendor.copy, Mode::Once);
        assert_fails(queue.copy(&mut target, &source), Driver, &[vendor.copy]);
        assert_fails(answers.try_recv()?, InCallback, &[]);

        drop((source, target));
        queue.synchronize()?;
        eventually(|| used_bytes(&device) == 0);
        Ok(())
    })
}

fn a_download_that_waits_holds_up_no_upload(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let source = queue.upload(&[1u8; 8])?;
    let mut target = queue.alloc(8)?;
    let stall = rig.stall(&queue);
    let (sender, uploaded) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(queue.download(&source).unwrap(), [1; 8]));
        rig.sim().wait_until_blocked(1);
        scope.spawn(|| sender.send(queue.copy_from_slice(&mut target, &[2u8; 8])));
        let uploaded = uploaded.recv_timeout(PATIENCE);
        drop(stall);
        uploaded.unwrap().unwrap();
    });
    assert_eq!(queue.download(&target)?, [2; 8]);
    Ok(())
}

on_simulators!(
    a_subscriber_that_panics_fails_no_call_and_frees_no_memory_in_use,
    a_subscriber_that_calls_the_library_is_refused_and_what_it_drops_is_released,
    a_download_that_waits_holds_up_no_upload,
);

fn a_waker_that_is_slow_to_drop_keeps_no_other_task_waiting(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let mut stall = Some(rig.stall(&queue));
    queue.fill(queue.alloc(8)?, 0u8)?;
    let (second_waker, second_woken) = channel_waker(|| {});
    let fence = queue.fence()?;
    let mut first = fence.clone().into_future();
    let mut second = fence.into_future();
    let slow_to_drop = Waker::from(Arc::new(RunsOnDrop(Mutex::new(Box::new(move || {
        stall.take();
        second_woken.recv_timeout(PATIENCE).unwrap();
    })))));
    assert!(poll(&mut first, &slow_to_drop).is_pending());
    assert!(poll(&mut second, &second_waker).is_pending());
    drop((slow_to_drop, second_waker));
    drop(poll(&mut first, Waker::noop()));
    queue.synchronize()?;
    Ok(())
}

on_every_device!(a_waker_that_is_slow_to_drop_keeps_no_other_task_waiting);
