//! Memory that was dropped while busy comes back when it is needed, wherever it is waiting.

use offload::{AnyContext, AnyQueue, Buffer};
use offload_sim::{Mode, kind};

use crate::api::Api;
use crate::rig::Rig;

const MIB: usize = 1 << 20;
/// Too little for an allocation to wait for, as long as the device has room.
const DROPPED: usize = 2 * MIB;

fn on_a_small_device<A: Api>(rig: &Rig<A>, test: impl FnOnce(Rig<A>)) {
    rig.with(|builder| builder.memory(23 * MIB as u64), test);
}

/// The pool does not round this size, so the allocation gets no second try.
#[track_caller]
fn allocate_more_than_is_free(context: &AnyContext) {
    context.alloc::<u8>(22 * MIB).unwrap();
}

/// Queues more than a few polls get through, and returns the memory that this uses.
fn keep_busy(queue: &AnyQueue) -> Buffer<u8> {
    let mut scratch = queue.alloc(1).unwrap();
    (0..500).for_each(|_| queue.fill(&mut scratch, 0).unwrap());
    scratch
}

on_simulators! {
    fn a_full_device_waits_for_a_buffer_that_two_queues_use(rig) {
        on_a_small_device(&rig, |rig| {
            let (context, first) = rig.open();
            let second = A::queue(&context).unwrap();
            let dropped = first.alloc(DROPPED).unwrap();
            let _targets = [&second, &first].map(|queue| {
                let mut target = keep_busy(queue);
                queue.copy(&mut target, dropped.slice(..1).unwrap()).unwrap();
                target
            });
            drop(dropped);
            allocate_more_than_is_free(A::any(&context));
        });
    }

    fn a_full_device_waits_for_a_buffer_that_a_dropped_graph_uses(rig) {
        on_a_small_device(&rig, |rig| {
            let (context, queue) = rig.open();
            let (mut target, dropped) = (keep_busy(&queue), queue.alloc(DROPPED).unwrap());
            let mut recording = queue.record();
            recording.copy(&mut target, dropped.slice(..1).unwrap()).unwrap();
            queue.replay(&recording.finish().unwrap()).unwrap();
            drop(dropped);
            allocate_more_than_is_free(A::any(&context));
        });
    }

    fn a_full_device_waits_for_a_buffer_that_another_device_reads(rig) {
        on_a_small_device(&rig, |rig| {
            let (context, other) = (rig.context_on(0), A::queue(&rig.context_on(1)).unwrap());
            let (mut target, dropped) = (keep_busy(&other), A::any(&context).alloc(DROPPED).unwrap());
            other.copy(&mut target, dropped.slice(..1).unwrap()).unwrap();
            drop(dropped);
            allocate_more_than_is_free(A::any(&context));
        });
    }

    fn a_full_device_waits_for_a_free_that_is_queued(rig) {
        on_a_small_device(&rig, |rig| {
            let (context, queue) = rig.open();
            let _scratch = keep_busy(&queue);
            queue.fill(queue.alloc_ordered(DROPPED).unwrap(), 0u8).unwrap();
            allocate_more_than_is_free(A::any(&context));
        });
    }

    fn registering_in_a_loop_with_no_wait_keeps_memory_bounded(rig) {
        on_a_small_device(&rig, |rig| {
            let (context, queue) = rig.open();
            let mut target = queue.alloc(MIB).unwrap();
            for _ in 0..40 {
                queue.copy(&mut target, A::any(&context).register(vec![0u8; MIB]).unwrap()).unwrap();
            }
            let parked = rig.sim().ledger().bytes(kind::REGISTERED_MEMORY);
            assert!(parked <= 8 * MIB as u64, "{parked}");
        });
    }
}

on_cuda! {
    fn a_vector_that_a_failed_registration_left_registered_is_not_given_back(rig) {
        let (context, vec) = (rig.context_on(0), vec![7u8; 5000]);
        let address = vec.as_ptr();
        for function in ["cuMemHostGetDevicePointer_v2", "cuMemHostUnregister"] {
            rig.sim().fail(function, Mode::Once, rig.vendor().failure);
        }
        let returned = A::any(&context).register(vec).unwrap_err().into_vec();
        rig.sim().disarm();
        assert_eq!(rig.sim().ledger().count(kind::REGISTERED_MEMORY), 1);
        assert_ne!(returned.as_ptr(), address);
        assert_eq!(returned, [7; 5000]);
    }
}
