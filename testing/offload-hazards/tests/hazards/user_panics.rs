//! The user's code panics where the library runs it: in a waker, or in a destructor.

use std::sync::Arc;

use anyhow::Result;
use offload::ErrorKind::DeviceLost;

use crate::rig::{PATIENCE, Rig, assert_fails, eventually};
use crate::wakers::{channel_waker, poll};

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("dropped without being used");
    }
}

fn a_waker_that_panics_keeps_no_other_task_waiting(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let stall = rig.stall(&queue);
    queue.fill(queue.alloc(8)?, 0u8)?;
    let (waker, woken) = channel_waker(|| panic!("the executor has shut down"));
    let fence = queue.fence()?;
    let mut futures = [fence.clone().into_future(), fence.into_future()];
    for future in &mut futures {
        assert!(poll(future, &waker).is_pending());
    }
    drop((stall, waker));
    (0..2).for_each(|_| woken.recv_timeout(PATIENCE).unwrap());
    Ok(())
}

on_every_device!(a_waker_that_panics_keeps_no_other_task_waiting);

fn a_cancelled_callback_that_panics_on_drop_does_not_stop_the_cleanup(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let witness = Arc::new(());
    let stall = rig.stall(&queue);
    let bomb = PanicsOnDrop;
    let held = Arc::clone(&witness);
    queue.fill(queue.alloc(8)?, 0u8)?;
    queue.callback(move || drop(bomb))?;
    queue.callback(move || drop(held))?;
    rig.sim().lose_device(0);
    drop(stall);
    assert_fails(queue.synchronize(), DeviceLost, &[]);
    drop(queue);
    eventually(|| Arc::strong_count(&witness) == 1);
    Ok(())
}

on_simulators!(a_cancelled_callback_that_panics_on_drop_does_not_stop_the_cleanup);
