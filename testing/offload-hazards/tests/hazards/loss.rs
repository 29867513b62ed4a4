//! A lost device is permanent and quiet.

use std::thread;

use anyhow::Result;
use offload::ErrorKind::DeviceLost;
use offload_sim::{Mode, kind};

use crate::rig::{PATIENCE, Rig, assert_fails, launch_saxpy, load_saxpy, run_saxpy};

fn after_a_fault_every_call_gives_the_first_cause(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = device.context()?;
    let saxpy = load_saxpy(&device)?;
    let x = device.alloc_pinned(8)?;
    let mut y = queue.alloc(8)?;
    launch_saxpy(&queue, &saxpy, 1.0, &x, &mut y)?;
    let fence = queue.fence()?;
    rig.sim().lose_device(0);

    let first = assert_fails(queue.synchronize(), DeviceLost, &["lost"]).to_string();
    assert!(context.is_lost());
    let before = rig.call_count();
    let later = [
        launch_saxpy(&queue, &saxpy, 1.0, &x, &mut y),
        queue.download(&y).map(drop),
        device.alloc::<u8>(1).map(drop),
        device.queue().map(drop),
        x.read().map(drop),
        fence.wait(),
    ];
    assert_eq!(
        later.map(|result| result.unwrap_err().to_string()),
        [first.as_str(); 6]
    );
    assert_eq!(rig.call_count(), before);
    Ok(())
}

fn a_program_leaves_its_scopes_after_a_fault_and_keeps_its_exit_code(rig: &Rig) -> Result<()> {
    rig.in_child(|| {
        for nobody_waits in [false, true] {
            let rig = &rig.fresh();
            let (device, queue) = rig.open()?;
            let saxpy = load_saxpy(&device)?;
            let x = device.alloc_shared(8)?;
            let mut y = queue.upload(&[0.0; 8])?;
            launch_saxpy(&queue, &saxpy, 1.0, &x, &mut y)?;
            rig.sim().lose_device(0);
            assert!(nobody_waits || queue.synchronize().is_err());
        }
        Ok(())
    })
}

fn what_the_device_may_still_touch_is_not_freed(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned(12_345)?;
    queue.fill(&mut pinned, 1u8)?;
    if rig.vendor().waits_return_codes {
        rig.fail(1, Mode::FromThenOn);
    } else {
        rig.sim().lose_device(0);
    }
    assert!(queue.close().is_err());
    rig.sim().disarm();
    assert!(pinned.read().is_err());
    drop(pinned);
    assert!(rig.sim().ledger().bytes(kind::PINNED_MEMORY) >= 12_345);
    Ok(())
}

fn a_registered_vector_survives_a_loss_unless_work_may_still_write_it(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut written = device.context()?.register(vec![7u32; 4096])?;
    let read = device.context()?.register(vec![7u32; 4096])?;
    let mut being_written = device.context()?.register(vec![7u32; 4096])?;
    queue.fill(&mut written, 8)?;
    queue.synchronize()?;
    // On CUDA, a copy from host to host would wait for the stalled device.
    let mut between = queue.alloc(4096)?;
    let stall = rig.stall(&queue);
    queue.copy(&mut between, &read)?;
    queue.copy(&mut being_written, &between)?;
    rig.sim().lose_device(0);
    drop(stall);
    assert_fails(being_written.into_vec(), DeviceLost, &[]);
    assert_eq!(written.into_vec()?, [8; 4096]);
    assert_eq!(read.into_vec()?, [7; 4096]);
    Ok(())
}

fn every_waiting_thread_and_task_gets_the_error(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned(8)?;
    let on_device = queue.upload(&[0u8; 8])?;
    let stall = rig.stall(&queue);
    queue.copy(&mut pinned, &on_device)?;
    let fence = queue.fence()?;
    let download = queue.download_async(&on_device)?;
    thread::scope(|scope| {
        let waiters = [
            scope.spawn(|| queue.synchronize()),
            scope.spawn(|| fence.wait()),
            scope.spawn(|| fence.wait_timeout(PATIENCE).map(drop)),
            scope.spawn(|| pinned.read().map(drop)),
            scope.spawn(|| queue.download(&on_device).map(drop)),
            scope.spawn(|| pollster::block_on(fence.clone().into_future())),
            scope.spawn(|| pollster::block_on(download).map(drop)),
        ];
        rig.sim().wait_until_blocked(5);
        rig.sim().lose_device(0);
        for waiter in waiters {
            assert_fails(waiter.join().unwrap(), DeviceLost, &[]);
        }
    });
    drop(stall);
    Ok(())
}

fn a_lost_device_refuses_copies_and_leaves_the_other_working(rig: &Rig) -> Result<()> {
    let (lost, lost_queue) = rig.open()?;
    let buffer = lost_queue.upload(&[1u8; 8])?;
    let working = rig.device(1)?;
    rig.sim().lose_device(0);
    assert_fails(lost_queue.synchronize(), DeviceLost, &[]);

    let queue = working.queue()?;
    assert_fails(queue.copy(queue.alloc(8)?, &buffer), DeviceLost, &[]);
    drop((lost, lost_queue, buffer));
    run_saxpy(&working)?;
    Ok(())
}

on_simulators!(
    after_a_fault_every_call_gives_the_first_cause,
    a_program_leaves_its_scopes_after_a_fault_and_keeps_its_exit_code,
    what_the_device_may_still_touch_is_not_freed,
    a_registered_vector_survives_a_loss_unless_work_may_still_write_it,
    every_waiting_thread_and_task_gets_the_error,
    a_lost_device_refuses_copies_and_leaves_the_other_working,
);
