//! Awaiting, under tokio and by hand.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use offload::ErrorKind::DeviceLost;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::rig::{PATIENCE, Rig, assert_fails};
use crate::wakers::{channel_waker, poll};

const MOMENT: Duration = Duration::from_millis(10);

fn tokio() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()
        .unwrap()
}

fn a_future_wakes_its_latest_waker_once_and_only_when_done(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let stall = rig.stall(&queue);
    queue.fill(queue.alloc(8)?, 0u8)?;
    let mut future = queue.fence()?.into_future();
    let (stale, stale_woken) = channel_waker(|| {});
    let (latest, latest_woken) = channel_waker(|| {});
    assert!(poll(&mut future, &stale).is_pending());
    assert!(poll(&mut future, &latest).is_pending());
    assert!(latest_woken.recv_timeout(MOMENT).is_err());

    drop(stall);
    latest_woken.recv_timeout(PATIENCE)?;
    assert!(matches!(poll(&mut future, &latest), Poll::Ready(Ok(()))));
    assert!(stale_woken.try_recv().is_err() && latest_woken.try_recv().is_err());
    Ok(())
}

fn many_tasks_await_one_queue_and_some_are_cancelled(rig: &Rig) -> Result<()> {
    let queue = Arc::new(rig.queue()?);
    let runtime = tokio();
    let buffers: Vec<_> = (0..16u32)
        .map(|task| queue.upload(&[task; 8]).unwrap())
        .collect();
    let stall = rig.stall(&queue);
    runtime.block_on(async {
        let tasks: Vec<_> = buffers
            .into_iter()
            .map(|buffer| tokio::spawn(queue.download_async(buffer).unwrap()))
            .collect();
        assert!(timeout(MOMENT, queue.fence().unwrap()).await.is_err());
        tasks.iter().step_by(2).for_each(|task| task.abort());
        drop(stall);
        for (number, task) in (0..).zip(tasks).skip(1).step_by(2) {
            let downloaded = timeout(PATIENCE, task).await.unwrap().unwrap();
            assert_eq!(downloaded.unwrap(), [number; 8]);
        }
    });
    drop(runtime);
    queue.synchronize()?;
    Ok(())
}

on_every_device!(
    a_future_wakes_its_latest_waker_once_and_only_when_done,
    many_tasks_await_one_queue_and_some_are_cancelled,
);

fn losing_the_device_fails_every_task(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let buffer = queue.upload(&[0u8; 8])?;
    let _stall = rig.stall(&queue);
    tokio().block_on(async {
        let tasks = [(); 8].map(|()| tokio::spawn(queue.download_async(&buffer).unwrap()));
        rig.sim().wait_until_blocked(1);
        rig.sim().lose_device(0);
        for task in tasks {
            let result = timeout(PATIENCE, task).await.unwrap().unwrap();
            assert_fails(result, DeviceLost, &[]);
        }
    });
    Ok(())
}

on_simulators!(losing_the_device_fails_every_task);
