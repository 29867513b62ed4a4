//! Awaiting, under tokio and by hand.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use offload::ErrorKind;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::rig::{PATIENCE, assert_fails};

const MOMENT: Duration = Duration::from_millis(10);

fn tokio() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()
        .unwrap()
}

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
    }
}

fn bell() -> (Waker, mpsc::Receiver<()>) {
    let (ring, rung) = mpsc::channel();
    (Arc::new(Bell(ring)).into(), rung)
}

on_every_device! {
    fn a_future_wakes_its_latest_waker_once_and_only_when_done(rig) {
        let (_, queue) = rig.open();
        let stall = rig.stall(&queue);
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        let mut future = pin!(queue.fence().unwrap().into_future());
        let ((stale, stale_rung), (latest, latest_rung)) = (bell(), bell());
        assert!(future.as_mut().poll(&mut Context::from_waker(&stale)).is_pending());
        assert!(future.as_mut().poll(&mut Context::from_waker(&latest)).is_pending());
        assert!(latest_rung.recv_timeout(MOMENT).is_err());

        drop(stall);
        latest_rung.recv_timeout(PATIENCE).unwrap();
        assert!(matches!(future.poll(&mut Context::from_waker(&latest)), Poll::Ready(Ok(()))));
        assert!(stale_rung.try_recv().is_err() && latest_rung.try_recv().is_err());
    }

    fn many_tasks_await_one_queue_and_some_are_cancelled(rig) {
        let (queue, runtime) = (Arc::new(rig.open().1), tokio());
        let buffers: Vec<_> = (0..16u32).map(|task| queue.upload(&[task; 8]).unwrap()).collect();
        let stall = rig.stall(&queue);
        runtime.block_on(async {
            let tasks: Vec<_> = buffers.into_iter().map(|buffer| tokio::spawn(queue.download_async(buffer).unwrap())).collect();
            assert!(timeout(MOMENT, queue.fence().unwrap()).await.is_err());
            tasks.iter().step_by(2).for_each(|task| task.abort());
            drop(stall);
            for (number, task) in (0..).zip(tasks).skip(1).step_by(2) {
                assert_eq!(timeout(PATIENCE, task).await.unwrap().unwrap().unwrap(), [number; 8]);
            }
        });
        drop(runtime);
        queue.synchronize().unwrap();
    }
}

on_simulators! {
    fn losing_the_device_fails_every_task(rig) {
        let (_, queue) = rig.open();
        let buffer = queue.upload(&[0u8; 8]).unwrap();
        let _stall = rig.stall(&queue);
        tokio().block_on(async {
            let tasks = [(); 8].map(|()| tokio::spawn(queue.download_async(&buffer).unwrap()));
            rig.sim().wait_until_blocked(1);
            rig.sim().lose_device(0);
            for task in tasks {
                assert_fails(timeout(PATIENCE, task).await.unwrap().unwrap(), ErrorKind::DeviceLost, &[]);
            }
        });
    }
}
