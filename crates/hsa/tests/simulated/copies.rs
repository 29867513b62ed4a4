//! Copies, and the access that they need.

use hsa::{Launch, Queue};
use offload_kernels::conformance;

use crate::rig;

const GRANT: &str = "hsa_amd_agents_allow_access";

#[test]
fn a_peer_is_granted_access_once_and_only_when_a_copy_needs_it() {
    rig::run(rig::builder(), |sim, queue| {
        let peer = rig::queue_on(sim, 1);
        let (theirs, mut ours) = (
            peer.upload(&[1, 2, 3, 4]).unwrap(),
            queue.upload(&[0; 2]).unwrap(),
        );
        let before = sim.calls();
        drop(peer.alloc::<u8>(1 << 20).unwrap());
        assert_eq!(sim.calls().since(&before).count(GRANT), 0);
        for start in 0..3 {
            queue
                .copy(&mut ours, theirs.slice(start..start + 2).unwrap())
                .unwrap();
        }
        assert_eq!(sim.calls().since(&before).count(GRANT), 1);
        assert_eq!(queue.download(&ours).unwrap(), [3, 4]);
    });
}

#[test]
fn granting_a_second_peer_does_not_revoke_the_first() {
    rig::run(rig::builder().devices(3), |sim, queue| {
        let source = queue.upload(&[7u8; 4]).unwrap();
        let peers = [1, 2].map(|device| rig::queue_on(sim, device));
        let mut targets = peers.each_ref().map(|peer| peer.alloc(4).unwrap());
        for _ in 0..2 {
            for (peer, target) in peers.iter().zip(&mut targets) {
                peer.copy(target, &source).unwrap();
            }
        }
        for (peer, target) in peers.iter().zip(&targets) {
            assert_eq!(peer.download(target).unwrap(), [7; 4]);
        }
    });
}

#[test]
fn agents_that_are_not_peers_say_so() {
    for possible in [false, true] {
        rig::run(rig::builder().peer_access(possible), |sim, queue| {
            let (ours, theirs) = (
                queue.context().device(),
                rig::start(sim).unwrap().device(1).unwrap(),
            );
            assert_eq!(ours.can_access_peer(theirs).unwrap(), possible);
            assert!(!ours.can_access_peer(ours).unwrap());
        });
    }
}

#[test]
fn kernels_and_copies_reach_every_kind_of_host_memory() {
    rig::run(rig::builder(), |_, queue| {
        let context = queue.context();
        let add = rig::find(context, conformance::HSACO_GFX90A, conformance::ADD).unwrap();
        let (mut pinned, mut shared) = (
            context.alloc_pinned(2).unwrap(),
            context.alloc_shared(2).unwrap(),
        );
        let mut locked = context.register(vec![1.0, 2.0]).unwrap();
        queue.copy(&mut pinned, &locked).unwrap();
        // SAFETY: the kernel reads two elements of each input, and writes two.
        unsafe {
            queue.launch(
                &add,
                Launch::linear(2, 2),
                (&pinned, &locked, &mut shared, 2),
            )
        }
        .unwrap();
        queue.copy(&mut locked, &shared).unwrap();
        assert_eq!(locked.into_vec().unwrap(), [2.0, 4.0]);
    });
}

#[test]
fn a_copy_after_a_copy_costs_one_packet() {
    rig::run(rig::builder(), |sim, queue| {
        sim.hold(0);
        let mut buffers = [queue.upload(&[6u8]).unwrap(), queue.alloc(1).unwrap()];
        let ([a, c], mut b) = (&mut buffers, queue.context().alloc_pinned(1).unwrap());
        queue.copy(&mut b, &*a).unwrap();
        queue.copy(&mut *c, &b).unwrap();
        let packets = rig::write_index(queue);
        sim.release(0);
        assert_eq!(packets, 3);
        assert_eq!(queue.download(&*c).unwrap(), [6]);
    });
}

#[test]
fn a_fill_or_a_copy_on_the_device_is_one_packet_and_any_number_can_be_pending() {
    for isa in ["gfx90a:sramecc+:xnack-", "gfx906", "gfx1102", "gfx1201"] {
        rig::run(rig::builder().hsa_isas(&[isa]), |sim, queue| {
            let before = sim.calls();
            sim.hold(0);
            let mut large = queue.alloc(4 << 20).unwrap();
            let mut small = queue.alloc(100).unwrap();
            queue.fill(&mut large, 0x0102_0304_0506_0708_u64).unwrap();
            for _ in 0..100 {
                queue.copy(&mut small, large.slice(..100).unwrap()).unwrap();
            }
            let (packets, calls) = (rig::write_index(queue), sim.calls().since(&before));
            sim.release(0);
            assert_eq!(
                (packets, calls.count("hsa_amd_memory_async_copy")),
                (101, 0)
            );
            assert_eq!(queue.download(small).unwrap(), [0x0102_0304_0506_0708; 100]);
        });
    }
}

/// Fills and copies ranges that start and end at each kind of place in a chunk of 16 bytes.
fn check_transfers(queue: &Queue, lengths: &[usize]) {
    let size = lengths.iter().max().unwrap() + 48;
    let numbers = Vec::from_iter((0..size).map(|at| (at % 251) as u8));
    let source = queue.upload(&numbers).unwrap();
    for (&len, start) in lengths
        .iter()
        .flat_map(|len| [0, 1, 15].map(|at| (len, at)))
    {
        let (mut target, mut expected) = (queue.alloc_zeroed(size).unwrap(), vec![0; size]);
        let (to, from) = (start..start + len, 7..7 + len);
        let part = source.slice(from.clone()).unwrap();
        queue
            .copy(target.slice_mut(to.clone()).unwrap(), part)
            .unwrap();
        expected[to].copy_from_slice(&numbers[from]);
        assert_eq!(queue.download(&target).unwrap(), expected);

        for pattern in [1, 2, 12, 16].map(|len| &numbers[100..100 + len]) {
            let to = start..start + len - len % pattern.len();
            queue
                .fill_bytes(target.slice_mut(to.clone()).unwrap(), pattern)
                .unwrap();
            expected[to].copy_from_slice(&pattern.repeat(len / pattern.len()));
            assert_eq!(queue.download(&target).unwrap(), expected);
        }
    }
}

#[test]
fn transfers_touch_exactly_their_bytes_also_on_a_gpu_that_has_no_kernels_for_them() {
    for isa in ["gfx90a", rig::UNKNOWN_GPU] {
        rig::run(rig::builder().hsa_isas(&[isa]), |_, queue| {
            check_transfers(queue, &[3, 16, 100]);
        });
    }
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn the_transfer_kernels_own_code_touches_exactly_those_bytes() {
    for isa in ["gfx90a", "gfx942"] {
        let builder = rig::builder().hsa_isas(&[isa]).hsa_interpret_transfers();
        rig::run(builder, |_, queue| {
            check_transfers(queue, &[1, 14, 16, 31, 32, 4200]);
            // More than the grid takes in one pass.
            let units = queue.context().device().info().compute_units as usize;
            let mut source = queue.alloc(units * 4096 + 5).unwrap();
            let mut target = queue.alloc(source.len()).unwrap();
            queue.fill(&mut source, 0x0102_0304_u32).unwrap();
            queue.copy(&mut target, &source).unwrap();
            assert_eq!(
                queue.download(target).unwrap(),
                vec![0x0102_0304; source.len()]
            );
        });
    }
}
