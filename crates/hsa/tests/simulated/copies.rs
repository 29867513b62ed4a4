//! Copies, and the access that they need.

use hsa::Launch;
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
        let calls = sim.calls().since(&before);
        assert_eq!(
            (calls.count(GRANT), calls.count("hsa_amd_memory_async_copy")),
            (1, 3)
        );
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
        let mut buffers = [
            queue.upload(&[6u8]).unwrap(),
            queue.alloc(1).unwrap(),
            queue.alloc(1).unwrap(),
        ];
        let [a, b, c] = &mut buffers;
        queue.copy(&mut *b, &*a).unwrap();
        queue.copy(&mut *c, &*b).unwrap();
        let packets = rig::write_index(queue);
        sim.release(0);
        assert_eq!(packets, 3);
        assert_eq!(queue.download(&*c).unwrap(), [6]);
    });
}
