//! Ordering and reclaiming hold with more queues than a buffer lists or an allocation polls.

use std::sync::mpsc;

use offload::{ErrorKind, Launch};

use crate::api::Api;
use crate::rig::assert_fails;

const QUEUES: usize = 40;

fn queues<A: Api>(context: &A::Context) -> Vec<A::Queue> {
    (0..QUEUES).map(|_| A::queue(context).unwrap()).collect()
}

on_every_device! {
    fn many_queues_take_turns_to_write_and_all_read_in_between(rig) {
        let (context, first) = rig.open();
        let (queues, saxpy) = (queues::<A>(&context), rig.saxpy(&context));
        let (one, mut total) = (first.upload(&[1.0]).unwrap(), first.upload(&[0.0]).unwrap());
        let mut copies = Vec::from_iter((0..2 * QUEUES).map(|_| first.alloc(1).unwrap()));
        for round in copies.chunks_mut(QUEUES) {
            for queue in &queues {
                A::launch(queue, &saxpy, Launch::linear(1, 1), (1.0, &one, &mut total, 1)).unwrap();
            }
            queues.iter().zip(round).for_each(|(queue, copy)| queue.copy(copy, &total).unwrap());
        }
        drop((total, one, saxpy));
        let _reuses_what_was_freed = [(); 2].map(|()| first.upload(&[-1f32]).unwrap());
        for (index, copy) in copies.iter().enumerate() {
            assert_eq!(first.download(copy).unwrap(), [((index / QUEUES + 1) * QUEUES) as f32]);
        }
    }

    fn a_failed_write_by_the_last_of_many_queues_is_remembered_until_the_memory_is_reused(rig) {
        let (context, first) = rig.open();
        let (queues, mut buffer) = (queues::<A>(&context), first.alloc::<u8>(1).unwrap());
        queues.iter().for_each(|queue| queue.fill(&mut buffer, 1).unwrap());
        let (last, (fail, told_to_fail)) = (&queues[QUEUES - 1], mpsc::channel::<()>());
        last.callback(move || panic!("{:?}", told_to_fail.recv())).unwrap();
        last.fill(&mut buffer, 2).unwrap();
        let overwriter = &queues[QUEUES - 2];
        overwriter.fill(&mut buffer, 3).unwrap();
        drop(fail);
        _ = overwriter.synchronize();
        assert_fails(first.download(&buffer), ErrorKind::Panicked, &["RecvError"]);

        let address = buffer.as_raw();
        drop((queues, buffer));
        let reused = first.upload(&[4u8]).unwrap();
        assert_eq!((reused.as_raw(), first.download(&reused).unwrap()), (address, vec![4]));
    }
}

on_cuda! {
    fn a_write_waits_for_few_queues_however_many_wrote_before(rig) {
        let context = rig.context_on(0);
        let mut buffer = A::any(&context).alloc::<u8>(1).unwrap();
        let batches = [(); 3].map(|()| queues::<A>(&context));
        let [_, second, third] = batches.each_ref().map(|queues| {
            let waits = || rig.sim().calls().count("cuStreamWaitEvent");
            let before = waits();
            queues.iter().for_each(|queue| queue.fill(&mut buffer, 1).unwrap());
            waits() - before
        });
        assert!(0 < third && third <= second, "{second} waits, and then {third}");
    }

    fn an_allocation_polls_few_queues_and_each_in_its_turn(rig) {
        let context = rig.context_on(0);
        let (any, queues) = (A::any(&context), queues::<A>(&context));
        let buffers = Vec::from_iter(queues.iter().map(|_| any.alloc::<u8>(1).unwrap()));
        queues.iter().zip(buffers).for_each(|(queue, buffer)| queue.fill(buffer, 0).unwrap());
        rig.sim().run_pending();
        let parked_after_an_allocation = || {
            drop(any.alloc_pinned::<u8>(1).unwrap());
            any.pool_stats().unwrap().used_bytes / 256
        };
        assert_eq!([(); 3].map(|()| parked_after_an_allocation()), [24, 8, 0]);
    }

    fn an_allocation_waits_for_an_overfull_queue_out_of_turn(rig) {
        const MIB: usize = 1 << 20;
        rig.with(|builder| builder.memory(24 * MIB as u64), |rig| {
            let context = rig.context_on(0);
            let (any, queues) = (A::any(&context), queues::<A>(&context));
            for queue in &queues {
                queue.fill(any.alloc::<u8>(4 * MIB).unwrap().slice_mut(..8).unwrap(), 0).unwrap();
                drop(any.alloc_pinned::<u8>(1).unwrap());
                assert_eq!(any.pool_stats().unwrap().used_bytes, 0);
            }
        });
    }
}
