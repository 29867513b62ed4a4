//! The three ways in which HSA reports failed work, none of which ends a wait by itself.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hsa::{ErrorKind, Launch};
use offload_kernels::conformance;
use offload_sim::Simulator;

use crate::rig::{self, assert_fails};

#[test]
fn a_failed_copy_ends_the_wait_with_a_lost_device() {
    rig::run(rig::builder(), |sim, queue| {
        let mut values = queue.upload(&[1u8]).unwrap();
        sim.fail_next_hsa_copy();
        queue.copy_from_slice(&mut values, &[2]).unwrap();
        assert_fails(
            queue.download(&values),
            ErrorKind::DeviceLost,
            &["copy", "-1"],
        );
    });
}

#[test]
fn a_failed_copy_is_found_by_polling() {
    rig::run(rig::builder(), |sim, queue| {
        sim.fail_next_hsa_copy();
        // A poll may already find it here.
        let fence = queue.upload(&[1u8]).and_then(|_| queue.fence()).unwrap();
        rig::eventually(|| fence.is_done().map(|done| assert!(!done)).is_err());
        assert_fails(queue.is_idle(), ErrorKind::DeviceLost, &["copy"]);
    });
}

#[test]
fn a_failed_copy_ends_the_wait_of_a_queue_that_follows_it() {
    rig::run(rig::builder(), |sim, queue| {
        let other = queue.context().queue().unwrap();
        sim.hold(0);
        sim.fail_next_hsa_copy();
        let _values = queue.upload(&[1u8]).unwrap();
        other.wait_for(&queue.fence().unwrap()).unwrap();
        sim.release(0);
        assert_fails(other.synchronize(), ErrorKind::DeviceLost, &["copy"]);
    });
}

#[test]
fn a_queue_error_or_a_memory_fault_loses_its_whole_agent_and_no_other() {
    let faults: [(fn(&Simulator), _); 2] = [
        (|sim| sim.fail_hsa_queues(0), "HSA_STATUS_ERROR_EXCEPTION"),
        (|sim| sim.lose_device(0), "HSA_STATUS_ERROR_MEMORY_FAULT"),
    ];
    for (fault, code) in faults {
        rig::run(rig::builder(), |sim, queue| {
            let agent = queue.context().device();
            let (bystander, peer) = (agent.create_context().unwrap(), rig::queue_on(sim, 1));
            let values = queue.upload(&[1u8]).unwrap();
            fault(sim);
            let error = assert_fails(queue.download(&values), ErrorKind::DeviceLost, &[]);
            assert_eq!(error.code_name(), Some(code));
            assert_fails(bystander.queue(), ErrorKind::DeviceLost, &[code]);
            assert_fails(agent.create_context(), ErrorKind::DeviceLost, &[code]);
            assert_eq!(peer.download(peer.upload(&[2u8]).unwrap()).unwrap(), [2]);
        });
    }
}

#[test]
fn a_kernel_that_touches_unmapped_memory_is_reported_with_the_address() {
    rig::run(rig::builder(), |_, queue| {
        let poke = rig::find::<([u64; 1], u32)>(queue.context(), conformance::HSACO_GFX90A, "poke")
            .unwrap();
        // SAFETY: the simulator faults in place of running it.
        unsafe { queue.launch(&poke, Launch::linear(1, 1), ([0xbad000], 1)) }.unwrap();
        assert_fails(
            queue.synchronize(),
            ErrorKind::DeviceLost,
            &["0xbad000, which is not mapped"],
        );
    });
}

#[test]
fn a_producer_that_waits_for_room_is_woken_by_a_fault() {
    rig::run(rig::builder().hsa_queue_sizes(8, 8), |sim, queue| {
        let empty = rig::find(
            queue.context(),
            conformance::HSACO_GFX90A,
            conformance::EMPTY,
        )
        .unwrap();
        sim.hold(0);
        thread::scope(|scope| {
            let producer = scope.spawn(|| {
                // SAFETY: the kernel does nothing.
                (0..9).try_for_each(|_| unsafe { queue.launch(&empty, Launch::linear(1, 1), ()) })
            });
            sim.wait_until_blocked(1);
            sim.fail_hsa_queues(0);
            assert_fails(producer.join().unwrap(), ErrorKind::DeviceLost, &[]);
        });
        assert_eq!(
            rig::write_index(queue),
            6,
            "no slot is left claimed but unwritten"
        );
    });
}

#[test]
fn the_runtimes_own_queue_of_copies_is_never_filled_so_a_fault_ends_the_wait_for_it() {
    const COPY: &str = "hsa_amd_memory_async_copy";
    rig::run(
        rig::builder().hsa_isas(&[rig::UNKNOWN_GPU]),
        |sim, queue| {
            let other = queue.context().device().create_context().unwrap();
            let other = other.queue().unwrap();
            let mut lanes = [queue, &other].map(|queue| {
                (
                    queue,
                    queue.upload(&[1u8]).unwrap(),
                    queue.alloc(1).unwrap(),
                )
            });
            let before = sim.calls();
            sim.hold(0);
            let mut copy = |round: usize| {
                let (queue, source, target) = &mut lanes[round % 2];
                queue.copy(target, &*source)
            };
            thread::scope(|scope| {
                let producer = scope.spawn(|| (0..40).try_for_each(&mut copy));
                rig::eventually(|| producer.is_finished() || sim.blocked_threads() > 0);
                sim.fail_hsa_queues(0);
                assert_fails(producer.join().unwrap(), ErrorKind::DeviceLost, &[]);
            });
            // That queue has 64 packets, and a copy takes two.
            assert!(sim.calls().since(&before).count(COPY) <= 32);
        },
    );
}

#[test]
fn a_lost_agent_does_not_hang_a_queue_that_was_waiting_for_it() {
    rig::run(rig::builder(), |sim, queue| {
        let peer = rig::queue_on(sim, 1);
        sim.hold(0);
        let (source, mut target) = (queue.upload(&[1u8]).unwrap(), peer.upload(&[2]).unwrap());
        thread::scope(|scope| {
            let copier = scope.spawn(|| peer.copy(&mut target, &source));
            sim.wait_until_blocked(1);
            sim.lose_device(0);
            assert_fails(copier.join().unwrap(), ErrorKind::DeviceLost, &[]);
        });
        assert_eq!(peer.download(&target).unwrap(), [2]);
    });
}

#[test]
fn a_failed_copy_that_nobody_waits_for_ends_the_wait_of_another_context() {
    rig::run(rig::builder(), |sim, queue| {
        let other = queue.context().device().create_context().unwrap();
        let other = other.queue().unwrap();
        // This stands for work that is stuck behind it, on an engine that all contexts share.
        let (_release, released) = mpsc::channel::<()>();
        other.callback(move || _ = released.recv()).unwrap();
        sim.hold(0);
        sim.fail_next_hsa_copy();
        let _values = queue.upload(&[1u8]).unwrap();
        sim.release(0);
        sim.run_pending();
        let wait = rig::must_end(move || other.synchronize());
        assert_fails(wait(), ErrorKind::DeviceLost, &["copy", "-1"]);
    });
}

#[test]
fn a_reset_of_one_gpu_loses_them_all() {
    rig::run(rig::builder(), |sim, queue| {
        let values = queue.upload(&[1u8]).unwrap();
        let other = queue.context().queue().unwrap();
        sim.fail_hsa_queues(1);
        let wait =
            rig::must_end(move || (0..2).try_for_each(|_| other.download(&values).map(drop)));
        assert_fails(wait(), ErrorKind::DeviceLost, &["reset"]);
    });
}

#[test]
fn a_memory_fault_that_the_runtime_no_longer_reports_is_told_from_slow_work() {
    rig::run(rig::builder().devices(4), |sim, queue| {
        let [awaited, polled, slow] = [1, 2, 3].map(|device| rig::queue_on(sim, device));
        sim.lose_device(0);
        assert_fails(
            queue.event().and_then(|event| event.fence().wait()),
            ErrorKind::DeviceLost,
            &["a fault at"],
        );

        sim.lose_device(1);
        sim.lose_device(2);
        let (release, released) = mpsc::channel::<()>();
        slow.callback(move || _ = released.recv()).unwrap();
        let slow = rig::must_end(move || slow.download(slow.upload(&[3u8])?));
        let waits = [(awaited, false), (polled, true)].map(|(queue, polls)| {
            rig::must_end(move || {
                let event = queue.event()?;
                while polls && !event.fence().is_done()? {
                    thread::sleep(Duration::from_millis(10));
                }
                event.fence().wait()
            })
        });
        for wait in waits {
            assert_fails(wait(), ErrorKind::DeviceLost, &["stopped running"]);
        }
        drop(release);
        assert_eq!(slow().unwrap(), [3]);
    });
}
