//! The user's code gets a turn, as a subscriber, a waker or a thread, while the library is busy.

use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;

use offload::ErrorKind;
use offload_sim::Mode;
use tracing::Level;

use crate::rig::{PATIENCE, assert_fails, eventually, run_saxpy};
use crate::subscriber::listen;

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
    }
}

/// A waker that is never woken, and runs a function when it is dropped.
struct Parting(Mutex<Box<dyn FnMut() + Send>>);

impl Wake for Parting {
    fn wake(self: Arc<Self>) {
        unreachable!("it was replaced");
    }
}

impl Drop for Parting {
    fn drop(&mut self) {
        self.0.get_mut().unwrap()();
    }
}

once_per_simulator! {
    fn a_subscriber_that_panics_fails_no_call_and_frees_no_memory_in_use(rig) {
        rig.in_child(0, |rig| {
            listen(|_| resume_unwind(Box::new("the log is closed")));
            let (context, queue) = rig.open();
            run_saxpy::<A>(&context).unwrap();

            let _stall = rig.stall(&queue);
            queue.fill(A::any(&context).alloc_pinned(8).unwrap(), 1u8).unwrap();
            rig.sim().lose_device(0);
            assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &[]);
            drop((queue, context));
            let violations = rig.sim().ledger().violations;
            assert!(violations.is_empty(), "{violations:?}");
            0
        });
    }

    fn a_subscriber_that_calls_the_library_is_refused_and_what_it_drops_is_released(rig) {
        rig.in_child(0, |rig| {
            let ((context, queue), vendor) = (rig.open(), rig.vendor());
            let (source, mut target) = (queue.upload(&[1u8; 8]).unwrap(), queue.alloc(8).unwrap());
            let (queue, (sender, answers)) = (Arc::new(queue), mpsc::channel());
            let smuggled = Mutex::new(Some((Arc::clone(&queue), queue.alloc_zeroed::<u8>(8).unwrap())));
            listen(move |event| {
                if let Some((queue, _busy)) = smuggled.lock().unwrap().take_if(|_| *event.metadata().level() == Level::DEBUG) {
                    sender.send(queue.fence()).unwrap();
                }
            });
            rig.sim().fail(vendor.copy, Mode::Once, vendor.failure);
            assert_fails(queue.copy(&mut target, &source), ErrorKind::Driver, &[vendor.copy]);
            assert_fails(answers.try_recv().unwrap(), ErrorKind::InCallback, &[]);

            drop((source, target));
            queue.synchronize().unwrap();
            eventually(|| A::any(&context).pool_stats().unwrap().used_bytes == 0);
            0
        });
    }

    fn a_download_that_waits_holds_up_no_upload(rig) {
        let (_, queue) = rig.open();
        let (source, mut target) = (queue.upload(&[1u8; 8]).unwrap(), queue.alloc(8).unwrap());
        let (stall, (sender, uploaded)) = (rig.stall(&queue), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(queue.download(&source).unwrap(), [1; 8]));
            rig.sim().wait_until_blocked(1);
            scope.spawn(|| sender.send(queue.copy_from_slice(&mut target, &[2u8; 8])));
            let uploaded = uploaded.recv_timeout(PATIENCE);
            drop(stall);
            uploaded.unwrap().unwrap();
        });
        assert_eq!(queue.download(&target).unwrap(), [2; 8]);
    }
}

on_every_device! {
    fn a_waker_that_is_slow_to_drop_keeps_no_other_task_waiting(rig) {
        let (_, queue) = rig.open();
        let mut stall = Some(rig.stall(&queue));
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        let ((ring, rung), fence) = (mpsc::channel(), queue.fence().unwrap());
        let (mut first, second) = (pin!(fence.clone().into_future()), pin!(fence.into_future()));
        let parting = Waker::from(Arc::new(Parting(Mutex::new(Box::new(move || {
            stall.take();
            rung.recv_timeout(PATIENCE).unwrap();
        })))));
        assert!(first.as_mut().poll(&mut Context::from_waker(&parting)).is_pending());
        assert!(second.poll(&mut Context::from_waker(&Arc::new(Bell(ring)).into())).is_pending());
        drop(parting);
        drop(first.poll(&mut Context::from_waker(Waker::noop())));
        queue.synchronize().unwrap();
    }
}
