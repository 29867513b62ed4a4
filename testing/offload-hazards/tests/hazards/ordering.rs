//! The host and the queues wait for each other, and memory outlives the work that uses it.

use std::task::{Context, Waker};
use std::time::Duration;
use std::{mem, pin, thread};

use offload::Launch;
use offload_kernels::globals;

on_every_device! {
    fn writing_pinned_memory_waits_for_an_upload_from_it(rig) {
        let (context, queue) = rig.open();
        let mut pinned = A::any(&context).alloc_pinned(1000).unwrap();
        let mut target = queue.alloc(1000).unwrap();
        pinned.write().unwrap().fill(1u32);

        let stall = rig.stall(&queue);
        queue.copy(&mut target, &pinned).unwrap();
        assert_eq!(pinned.read().unwrap(), [1; 1000], "reading need not wait for a reader");
        thread::scope(|scope| {
            let writer = scope.spawn(|| pinned.write().unwrap().fill(2));
            thread::sleep(Duration::from_millis(20));
            assert!(!writer.is_finished());
            drop(stall);
        });
        assert_eq!(queue.download(&target).unwrap(), [1; 1000]);
    }

    fn reading_host_memory_waits_for_its_writer(rig) {
        let (context, queue) = rig.open();
        let any = A::any(&context);
        for mut host in [any.alloc_pinned(64).unwrap(), any.alloc_shared(64).unwrap(), any.register(vec![0; 64]).unwrap()] {
            assert_eq!(host.read().unwrap(), [0; 64]);
            queue.fill(&mut host, 7u32).unwrap();
            assert_eq!(host.read().unwrap(), [7; 64]);
        }
    }

    fn a_dropped_buffer_is_not_reused_while_another_queue_uses_it(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        let source = first.upload(&[5u32; 64]).unwrap();
        let mut target = second.alloc(64).unwrap();
        first.synchronize().unwrap();

        let stall = rig.stall(&second);
        second.copy(&mut target, &source).unwrap();
        let address = source.as_raw();
        drop(source);
        let mut newer = first.alloc(64).unwrap();
        assert_ne!(newer.as_raw(), address);
        first.fill(&mut newer, 9u32).unwrap();
        drop(stall);

        assert_eq!(second.download(&target).unwrap(), [5; 64]);
        assert_eq!(first.alloc::<u32>(64).unwrap().as_raw(), address);
    }

    fn a_buffer_that_two_queues_use_is_freed_by_the_last_to_finish(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        for (early, late) in [(&first, &second), (&second, &first)] {
            let source = early.upload(&[5u32; 64]).unwrap();
            let (mut a, mut b) = (early.alloc(64).unwrap(), early.alloc(64).unwrap());
            early.copy(&mut a, &source).unwrap();
            late.copy(&mut b, &source).unwrap();
            drop(source);
            early.synchronize().unwrap();
            assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 3 * 256);
            late.synchronize().unwrap();
            assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 2 * 256);
        }
    }

    fn queues_order_their_reads_and_writes_of_one_buffer(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        let (mut shared, mut seen) = (first.alloc(64).unwrap(), first.alloc(64).unwrap());

        let stall = rig.stall(&first);
        first.fill(&mut shared, 1u32).unwrap();
        second.fill(&mut shared, 2).unwrap();
        first.copy(&mut seen, &shared).unwrap();
        second.fill(&mut shared, 3).unwrap();
        drop(stall);

        assert_eq!(second.download(&shared).unwrap(), [3; 64]);
        assert_eq!(second.download(&seen).unwrap(), [2; 64]);
    }

    fn a_launch_counts_as_a_write_to_its_modules_globals(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        let module = A::load(&context, globals::IMAGE).unwrap();
        let update = A::kernel(&module, globals::UPDATE_GLOBALS).unwrap();
        let counter = A::global::<u32>(&module, "counter").unwrap();
        drop(module);

        A::launch(&first, &update, Launch::linear(4, 4), (10,)).unwrap();
        drop(update);
        assert_eq!(second.download(&counter).unwrap(), [47]);
    }

    fn a_queue_can_wait_for_anothers_fence(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        let stall = rig.stall(&first);
        first.fill(first.alloc(8).unwrap(), 0u8).unwrap();
        let fence = first.fence().unwrap();
        second.wait_for(&fence).unwrap();
        assert!(!second.fence().unwrap().wait_timeout(Duration::from_millis(5)).unwrap());
        assert!(!second.is_idle().unwrap());
        drop(stall);
        second.synchronize().unwrap();
        assert!(fence.is_done().unwrap());
    }

    fn forgotten_fences_and_cancelled_futures_free_nothing_early(rig) {
        let (context, queue) = rig.open();
        let saxpy = rig.saxpy(&context);
        let x = A::any(&context).register(vec![1.0; 64]).unwrap();
        let mut y = queue.upload(&[10.0; 64]).unwrap();

        let stall = rig.stall(&queue);
        A::launch(&queue, &saxpy, Launch::linear(64, 64), (2.0, &x, &mut y, 64)).unwrap();
        mem::forget(queue.fence().unwrap());
        let download = queue.download_async(&y).unwrap();
        assert!(pin::pin!(download).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop((x, saxpy));
        drop(stall);

        assert_eq!(pollster::block_on(queue.download_async(&y).unwrap()).unwrap(), [12.0; 64]);
        drop((y, queue, context));
        // The thread that served the cancelled future may be the last to let go of the queue.
        rig.settle();
    }

    fn a_fence_and_a_buffer_outlive_their_queue(rig) {
        let (context, queue) = rig.open();
        let buffer = queue.upload(&[3u8; 9]).unwrap();
        let fence = queue.fence().unwrap();
        drop(queue);
        assert!(fence.is_done().unwrap());
        assert_eq!(A::queue(&context).unwrap().download(&buffer).unwrap(), [3; 9]);
    }

    fn stream_ordered_memory_waits_for_other_queues_and_outlives_its_own(rig) {
        let (context, own) = rig.open();
        let other = A::queue(&context).unwrap();
        let (mut ordered, survivor) = (own.alloc_ordered(64).unwrap(), own.alloc_ordered::<u8>(1).unwrap());
        let mut copy = other.alloc(64).unwrap();
        other.fill(&mut ordered, 4u32).unwrap();
        other.copy(&mut copy, &ordered).unwrap();
        drop(ordered);
        drop(own);
        assert_eq!(other.download(&copy).unwrap(), [4; 64]);
        survivor.close().unwrap();
    }

    fn threads_can_share_buffers_a_kernel_and_queues(rig) {
        let (context, shared_queue) = rig.open();
        let (saxpy, x) = (rig.saxpy(&context), shared_queue.upload(&[1.0; 64]).unwrap());
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let own_queue = A::queue(&context).unwrap();
                    let mut y = own_queue.alloc_zeroed(64).unwrap();
                    for queue in [&own_queue, &shared_queue].repeat(100) {
                        A::launch(queue, &saxpy, Launch::linear(64, 64), (1.0, &x, &mut y, 64)).unwrap();
                    }
                    assert_eq!(own_queue.download(&y).unwrap(), [200.0; 64]);
                });
            }
        });
    }
}
