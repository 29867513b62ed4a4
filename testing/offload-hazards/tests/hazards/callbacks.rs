//! Host callbacks, which may not call the driver.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use offload::ErrorKind;

use crate::rig::{PATIENCE, assert_fails, eventually, run_saxpy};

on_every_device! {
    fn callbacks_run_in_queue_order(rig) {
        let (_, queue) = rig.open();
        let (sender, order) = mpsc::channel();
        for number in 0..200 {
            let sender = sender.clone();
            queue.callback(move || sender.send(number).unwrap()).unwrap();
        }
        queue.synchronize().unwrap();
        assert!(order.try_iter().eq(0..200));
    }

    fn inside_a_callback_calls_fail_and_drops_are_put_off(rig) {
        let (context, queue) = rig.open();
        let any = A::any(&context).clone();
        let handles = (any.alloc::<u8>(8).unwrap(), any.alloc_pinned::<u8>(8).unwrap(), rig.saxpy(&context), A::event(&queue).unwrap());
        let (sender, results) = mpsc::channel();
        let callback = move || {
            let results = [any.alloc::<u8>(8).map(drop), handles.1.read().map(drop), A::fence(&handles.3).wait()];
            sender.send(results).unwrap();
            drop(handles);
        };
        queue.callback(callback).unwrap();
        queue.synchronize().unwrap();
        for result in results.recv().unwrap() {
            assert_fails(result, ErrorKind::InCallback, &["callback"]);
        }
        assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 0);
    }

    fn a_panic_in_a_callback_fails_only_its_queue(rig) {
        let (context, queue) = rig.open();
        let buffer = queue.upload(&[1u8]).unwrap();
        queue.callback(|| panic!("out of ideas")).unwrap();
        assert_fails(queue.synchronize(), ErrorKind::Panicked, &["out of ideas"]);
        assert_fails(queue.download(&buffer), ErrorKind::Panicked, &[]);
        assert_fails(A::close_queue(queue), ErrorKind::Panicked, &[]);
        run_saxpy::<A>(&context).unwrap();
    }

    fn a_queue_that_fails_ends_the_wait_of_every_thread_and_task(rig) {
        let (context, queue) = rig.open();
        let mut pinned = A::any(&context).alloc_pinned(8).unwrap();
        let (fail, told_to_fail) = mpsc::channel::<()>();
        queue.callback(move || panic!("{:?}", told_to_fail.recv())).unwrap();
        queue.fill(&mut pinned, 1u8).unwrap();
        let (fence, about_to_wait) = (queue.fence().unwrap(), Barrier::new(6));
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
                    assert_fails(wait(), ErrorKind::Panicked, &["RecvError"]);
                });
            }
            about_to_wait.wait();
            drop(fail);
        });
    }
}

on_simulators! {
    fn a_callback_may_drop_the_last_handle_to_its_own_queue(rig) {
        let queue = Arc::new(rig.open().1);
        let (own, (open, gate)) = (Arc::clone(&queue), mpsc::channel::<()>());
        queue.callback(move || drop((gate.recv(), own))).unwrap();
        let fence = queue.fence().unwrap();
        drop((queue, open));
        fence.wait().unwrap();
        eventually(|| rig.sim().ledger().live.is_empty());
    }

    fn a_callback_that_will_never_run_is_dropped(rig) {
        let (_, queue) = rig.open();
        let witness = Arc::new(());
        let (held, stall) = (Arc::clone(&witness), rig.stall(&queue));
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        queue.callback(move || panic!("{held:?} ran after a fault")).unwrap();
        rig.sim().lose_device(0);
        drop(stall);
        assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &[]);
        eventually(|| Arc::strong_count(&witness) == 1);
    }
}
