//! A lost device is permanent and quiet.

use std::thread;

use offload::{ErrorKind, Launch};
use offload_sim::kind;

use crate::rig::{PATIENCE, assert_fails, run_saxpy};

on_simulators! {
    fn after_a_fault_every_call_gives_the_first_cause(rig) {
        let (context, queue) = rig.open();
        let (any, saxpy) = (A::any(&context), rig.saxpy(&context));
        let (x, mut y) = (any.alloc_pinned(8).unwrap(), queue.alloc(8).unwrap());
        A::launch(&queue, &saxpy, Launch::linear(8, 8), (1.0, &x, &mut y, 8)).unwrap();
        let fence = queue.fence().unwrap();
        rig.sim().lose_device(0);

        let first = assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &["lost"]).to_string();
        assert!(any.is_lost());
        let calls = rig.calls_during(|| {
            let later = [
                A::launch(&queue, &saxpy, Launch::linear(8, 8), (1.0, &x, &mut y, 8)),
                queue.download(&y).map(drop),
                any.alloc::<u8>(1).map(drop),
                A::queue(&context).map(drop),
                x.read().map(drop),
                fence.wait(),
            ];
            assert_eq!(later.map(|result| result.unwrap_err().to_string()), [first.as_str(); 6]);
        });
        assert_eq!(calls, 0);
    }

    fn a_program_leaves_its_scopes_after_a_fault_and_keeps_its_exit_code(rig) {
        rig.in_child(17, |rig| {
            for nobody_waits in [false, true] {
                rig.with(|builder| builder, |rig| {
                    let (context, queue) = rig.open();
                    let saxpy = rig.saxpy(&context);
                    let (x, mut y) = (A::any(&context).alloc_shared(8).unwrap(), queue.upload(&[0.0; 8]).unwrap());
                    A::launch(&queue, &saxpy, Launch::linear(8, 8), (1.0, &x, &mut y, 8)).unwrap();
                    rig.sim().lose_device(0);
                    assert!(nobody_waits || queue.synchronize().is_err());
                });
            }
            17
        });
    }

    fn what_the_device_may_still_touch_is_not_freed(rig) {
        let (context, queue) = rig.open();
        let mut pinned = A::any(&context).alloc_pinned(12_345).unwrap();
        queue.fill(&mut pinned, 1u8).unwrap();
        if rig.vendor().waits_return_codes {
            rig.sim().fail(1, offload_sim::Mode::FromThenOn, rig.vendor().failure);
        } else {
            rig.sim().lose_device(0);
        }
        assert!(A::close_queue(queue).is_err());
        rig.sim().disarm();
        assert!(pinned.read().is_err());
        drop(pinned);
        assert!(rig.sim().ledger().bytes(kind::PINNED_MEMORY) >= 12_345);
    }

    fn a_registered_vector_survives_a_loss_unless_work_may_still_write_it(rig) {
        let (context, queue) = rig.open();
        let [mut written, read, mut being_written] = [(); 3].map(|()| A::any(&context).register(vec![7u32; 4096]).unwrap());
        queue.fill(&mut written, 8).unwrap();
        queue.synchronize().unwrap();
        let stall = rig.stall(&queue);
        queue.copy(&mut being_written, &read).unwrap();
        rig.sim().lose_device(0);
        drop(stall);
        assert_fails(being_written.into_vec(), ErrorKind::DeviceLost, &[]);
        assert_eq!(written.into_vec().unwrap(), [8; 4096]);
        assert_eq!(read.into_vec().unwrap(), [7; 4096]);
    }

    fn every_waiting_thread_and_task_gets_the_error(rig) {
        let (context, queue) = rig.open();
        let (mut pinned, device) = (A::any(&context).alloc_pinned(8).unwrap(), queue.upload(&[0u8; 8]).unwrap());
        let stall = rig.stall(&queue);
        queue.copy(&mut pinned, &device).unwrap();
        let (fence, download) = (queue.fence().unwrap(), queue.download_async(&device).unwrap());
        thread::scope(|scope| {
            let waiters = [
                scope.spawn(|| queue.synchronize()),
                scope.spawn(|| fence.wait()),
                scope.spawn(|| fence.wait_timeout(PATIENCE).map(drop)),
                scope.spawn(|| pinned.read().map(drop)),
                scope.spawn(|| queue.download(&device).map(drop)),
                scope.spawn(|| pollster::block_on(fence.clone().into_future())),
                scope.spawn(|| pollster::block_on(download).map(drop)),
            ];
            rig.sim().wait_until_blocked(5);
            rig.sim().lose_device(0);
            for waiter in waiters {
                assert_fails(waiter.join().unwrap(), ErrorKind::DeviceLost, &[]);
            }
        });
        drop(stall);
    }

    fn a_lost_device_refuses_copies_and_leaves_the_other_working(rig) {
        let (lost, lost_queue) = rig.open();
        let buffer = lost_queue.upload(&[1u8; 8]).unwrap();
        let working = rig.context_on(1);
        rig.sim().lose_device(0);
        assert_fails(lost_queue.synchronize(), ErrorKind::DeviceLost, &[]);

        let queue = A::queue(&working).unwrap();
        assert_fails(queue.copy(queue.alloc(8).unwrap(), &buffer), ErrorKind::DeviceLost, &[]);
        drop((lost, lost_queue, buffer));
        run_saxpy::<A>(&working).unwrap();
    }
}
