//! Host callbacks, which may not call the driver.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use anyhow::Result;
use offload::ErrorKind::{DeviceLost, InCallback, Panicked};

use crate::rig::{PATIENCE, Rig, assert_fails, eventually, load_saxpy, run_saxpy, used_bytes};

fn callbacks_run_in_queue_order(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let (sender, order) = mpsc::channel();
    for number in 0..200 {
        let sender = sender.clone();
        queue.callback(move || sender.send(number).unwrap())?;
    }
    queue.synchronize()?;
    assert!(order.try_iter().eq(0..200));
    Ok(())
}

fn inside_a_callback_calls_fail_and_drops_are_put_off(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = device.context()?.clone();
    let handles = (
        device.alloc::<u8>(8)?,
        device.alloc_pinned::<u8>(8)?,
        load_saxpy(&device)?,
        queue.event()?,
    );
    let (sender, results) = mpsc::channel();
    let callback = move || {
        let results = [
            context.alloc::<u8>(8).map(drop),
            handles.1.read().map(drop),
            handles.3.fence().wait(),
        ];
        sender.send(results).unwrap();
        drop(handles);
    };
    queue.callback(callback)?;
    queue.synchronize()?;
    for result in results.recv()? {
        assert_fails(result, InCallback, &["callback"]);
    }
    assert_eq!(used_bytes(&device), 0);
    Ok(())
}

fn a_panic_in_a_callback_fails_only_its_queue(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let buffer = queue.upload(&[1u8])?;
    queue.callback(|| panic!("out of ideas"))?;
    assert_fails(queue.synchronize(), Panicked, &["out of ideas"]);
    assert_fails(queue.download(&buffer), Panicked, &[]);
    assert_fails(queue.close(), Panicked, &[]);
    run_saxpy(&device)?;
    Ok(())
}

fn a_queue_that_fails_ends_the_wait_of_every_thread_and_task(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned(8)?;
    let (fail, told_to_fail) = mpsc::channel::<()>();
    queue.callback(move || panic!("{:?}", told_to_fail.recv()))?;
    queue.fill(&mut pinned, 1u8)?;
    let fence = queue.fence()?;
    let about_to_wait = Barrier::new(6);
    let waits: [&(dyn Fn() -> offload::Result<()> + Sync); 5] = [
        &|| queue.synchronize(),
        &|| fence.wait(),
        &|| fence.wait_timeout(PATIENCE).map(drop),
        &|| pinned.read().map(drop),
        &|| pollster::block_on(fence.clone().into_future()),
    ];
    thread::scope(|scope| {
        for wait in waits {
            scope.spawn(|| {
                about_to_wait.wait();
                assert_fails(wait(), Panicked, &["RecvError"]);
            });
        }
        about_to_wait.wait();
        drop(fail);
    });
    Ok(())
}

on_every_device!(
    callbacks_run_in_queue_order,
    inside_a_callback_calls_fail_and_drops_are_put_off,
    a_panic_in_a_callback_fails_only_its_queue,
    a_queue_that_fails_ends_the_wait_of_every_thread_and_task,
);

fn a_callback_may_drop_the_last_handle_to_its_own_queue(rig: &Rig) -> Result<()> {
    let queue = Arc::new(rig.queue()?);
    let own = Arc::clone(&queue);
    let (open, gate) = mpsc::channel::<()>();
    queue.callback(move || drop((gate.recv(), own)))?;
    let fence = queue.fence()?;
    drop((queue, open));
    fence.wait()?;
    eventually(|| rig.sim().ledger().live.is_empty());
    Ok(())
}

fn a_callback_that_will_never_run_is_dropped(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let witness = Arc::new(());
    let held = Arc::clone(&witness);
    let stall = rig.stall(&queue);
    queue.fill(queue.alloc(8)?, 0u8)?;
    queue.callback(move || panic!("{held:?} ran after a fault"))?;
    rig.sim().lose_device(0);
    drop(stall);
    assert_fails(queue.synchronize(), DeviceLost, &[]);
    eventually(|| Arc::strong_count(&witness) == 1);
    Ok(())
}

on_simulators!(
    a_callback_may_drop_the_last_handle_to_its_own_queue,
    a_callback_that_will_never_run_is_dropped,
);
