//! The ring of packets, the ring of kernel arguments, and signals.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use hsa::{InOut, Launch, Queue};
use offload_kernels::conformance;
use offload_sim::Builder;

use crate::rig::{self, VERSION_5};

const SLOTS: u32 = 8;

fn small_ring() -> Builder {
    rig::builder().hsa_queue_sizes(SLOTS, SLOTS)
}

/// Launches `count` times, each of which adds one, and returns the total.
fn count_up(queue: &Queue, count: u32, launched: &AtomicU32) -> u32 {
    let kernel = rig::find(
        queue.context(),
        conformance::HSACO_GFX90A,
        conformance::ONE_ITEM,
    )
    .unwrap();
    let mut total = queue.context().alloc_pinned(1).unwrap();
    for _ in 0..count {
        // SAFETY: the one group updates total[0].
        unsafe { queue.launch(&kernel, Launch::linear(1, 1), (&mut total,)) }.unwrap();
        launched.fetch_add(1, Ordering::Relaxed);
    }
    total.read().unwrap()[0]
}

#[test]
fn a_full_ring_holds_the_producer_back_and_then_wraps_around() {
    rig::run(small_ring(), |sim, queue| {
        let launched = AtomicU32::new(0);
        sim.hold(0);
        thread::scope(|scope| {
            let producer = scope.spawn(|| count_up(queue, 50 * SLOTS, &launched));
            sim.wait_until_blocked(1);
            let (held_at, written) = (launched.load(Ordering::Relaxed), rig::write_index(queue));
            sim.release(0);
            // So small a ring is flushed after each launch, and the next needs two slots. One more is
            // left to the kernel that may be running, and reading its packet.
            assert_eq!((held_at, written), (3, u64::from(SLOTS - 2)));
            assert_eq!(producer.join().unwrap(), 50 * SLOTS);
        });
    });
}

#[test]
fn many_threads_share_one_small_ring() {
    rig::run(small_ring(), |_, queue| {
        thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || {
                    let values = queue.upload(&[thread; 4]).unwrap();
                    assert_eq!(
                        count_up(queue, 100 + thread, &AtomicU32::new(0)),
                        100 + thread
                    );
                    assert_eq!(queue.download(&values).unwrap(), [thread; 4]);
                });
            }
        });
    });
}

#[test]
fn every_kind_of_work_keeps_its_order_wherever_the_ring_wraps() {
    for seed in 0..4 {
        rig::run(small_ring().seed(seed), |_, queue| {
            let other = queue.context().queue().unwrap();
            let add_one = rig::find(
                queue.context(),
                conformance::HSACO_GFX90A,
                conformance::ONE_ITEM,
            )
            .unwrap();
            let (mut a, mut b) = (queue.upload(&[0]).unwrap(), queue.alloc(1).unwrap());
            for round in 0..60 {
                // SAFETY: the one group updates a[0].
                unsafe { queue.launch(&add_one, Launch::linear(1, 1), (&mut a,)) }.unwrap();
                queue.copy(&mut b, &a).unwrap();
                match round % 5 {
                    0 => drop(queue.event().unwrap()),
                    1 => queue.callback(|| ()).unwrap(),
                    2 => drop(queue.is_idle().unwrap()),
                    _ => {}
                }
                let back = if round % 3 == 0 { &other } else { queue };
                back.copy(&mut a, &b).unwrap();
            }
            assert_eq!(queue.download(&a).unwrap(), [60]);
        });
    }
}

#[test]
fn arguments_are_not_overwritten_before_their_kernel_has_run() {
    // These fill the kernarg ring several times over, and the ring of packets not even once.
    const LAUNCHES: u32 = 500;
    rig::run(rig::builder(), |_, queue| {
        let wide = rig::find::<(InOut<u32>, u32, [u32; 1000])>(queue.context(), VERSION_5, "wide")
            .unwrap();
        let mut out = queue.alloc(LAUNCHES as usize).unwrap();
        for index in 0..LAUNCHES {
            // SAFETY: the kernel writes out[index].
            unsafe {
                queue.launch(
                    &wide,
                    Launch::linear(1, 1),
                    (&mut out, index, [index; 1000]),
                )
            }
            .unwrap();
        }
        assert_eq!(queue.download(&out).unwrap(), Vec::from_iter(0..LAUNCHES));
    });
}

#[test]
fn a_launch_only_moves_the_write_index_and_rings_the_doorbell() {
    rig::run(rig::builder(), |sim, queue| {
        let empty = rig::find(
            queue.context(),
            conformance::HSACO_GFX90A,
            conformance::EMPTY,
        )
        .unwrap();
        let before = sim.calls();
        // SAFETY: the kernel does nothing.
        unsafe { queue.launch(&empty, Launch::linear(1, 1), ()) }.unwrap();
        let expected = [
            "hsa_queue_store_write_index_relaxed",
            "hsa_signal_store_screlease",
        ];
        assert_eq!(sim.calls().since(&before).in_order(), expected);
    });
}

#[test]
fn launches_create_no_signal_and_allocate_no_kernarg_memory_however_many_there_are() {
    rig::run(rig::builder(), |sim, queue| {
        let before = sim.calls();
        assert_eq!(count_up(queue, 3000, &AtomicU32::new(0)), 3000);
        let calls = sim.calls().since(&before);
        assert_eq!(calls.count("hsa_signal_create"), 0);
        assert_eq!(
            calls.count("hsa_amd_memory_pool_allocate"),
            1,
            "only the total is allocated"
        );
    });
}

#[test]
fn copies_events_and_callbacks_reuse_their_signals() {
    rig::run(rig::builder(), |sim, queue| {
        let (source, mut target) = (queue.upload(&[1u8]).unwrap(), queue.alloc(1).unwrap());
        for _ in 0..200 {
            let event = queue.event().unwrap();
            queue.copy(&mut target, &source).unwrap();
            queue.callback(|| ()).unwrap();
            queue.synchronize().unwrap();
            event.close().unwrap();
        }
        let created = sim.calls().count("hsa_signal_create");
        assert!(created <= 8, "{created}");
    });
}

#[test]
fn a_wait_that_returns_early_is_repeated() {
    rig::run(rig::builder(), |sim, queue| {
        sim.hold(0);
        let values = queue.upload(&[5u8]).unwrap();
        thread::scope(|scope| {
            let waiter = scope.spawn(|| queue.download(&values).unwrap());
            rig::eventually(|| {
                waiter.is_finished() || sim.calls().count("hsa_signal_wait_scacquire") > 5
            });
            let finished_early = waiter.is_finished();
            sim.release(0);
            assert!(!finished_early);
            assert_eq!(waiter.join().unwrap(), [5]);
        });
    });
}
