//! The user's code panics where the library runs it: in a waker, or in a destructor.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};

use offload::ErrorKind;

use crate::rig::{PATIENCE, assert_fails, eventually};

/// Says that it was woken, and then panics.
struct Panicking(mpsc::Sender<()>);

impl Wake for Panicking {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
        panic!("the executor has shut down");
    }
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("dropped without being used");
    }
}

on_every_device! {
    fn a_waker_that_panics_keeps_no_other_task_waiting(rig) {
        let (_, queue) = rig.open();
        let stall = rig.stall(&queue);
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        let (sender, woken) = mpsc::channel();
        let waker = Waker::from(Arc::new(Panicking(sender)));
        let fence = queue.fence().unwrap();
        let futures = [pin!(fence.clone().into_future()), pin!(fence.into_future())];
        for future in futures {
            assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
        }
        drop((stall, waker));
        (0..2).for_each(|_| woken.recv_timeout(PATIENCE).unwrap());
    }
}

on_simulators! {
    fn a_cancelled_callback_that_panics_on_drop_does_not_stop_the_cleanup(rig) {
        let (_, queue) = rig.open();
        let (witness, stall) = (Arc::new(()), rig.stall(&queue));
        let (bomb, held) = (PanicsOnDrop, Arc::clone(&witness));
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        queue.callback(move || drop(bomb)).unwrap();
        queue.callback(move || drop(held)).unwrap();
        rig.sim().lose_device(0);
        drop(stall);
        assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &[]);
        drop(queue);
        eventually(|| Arc::strong_count(&witness) == 1);
    }
}
