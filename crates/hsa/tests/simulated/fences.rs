//! Which packets have which fences. The simulator finds one that is missing, and these tests one that
//! is needless.

use hsa::sys::{hsa_fence_scope_t as Scope, hsa_packet_header_t as Field};
use hsa::{InOut, Kernel, Launch, Queue, Target};
use offload_kernels::conformance;

use crate::rig;

const AGENT: Scope = Scope::HSA_FENCE_SCOPE_AGENT;
const SYSTEM: Scope = Scope::HSA_FENCE_SCOPE_SYSTEM;

type AddOne = Kernel<(InOut<u32>,)>;

fn find(queue: &Queue) -> AddOne {
    rig::find(
        queue.context(),
        conformance::HSACO_GFX90A,
        conformance::ONE_ITEM,
    )
    .unwrap()
}

/// Launches, and gives the scope of the acquire fence.
fn add_one(queue: &Queue, kernel: &AddOne, total: impl Target<u32>) -> Scope {
    // SAFETY: the one group updates total[0].
    unsafe { queue.launch(kernel, Launch::linear(1, 1), (total,)) }.unwrap();
    let (packet, _) = rig::newest_dispatch(queue, 0);
    let scope = |field: Field| Scope(u32::from(packet.header) >> field.0 & 3);
    assert_eq!(scope(Field::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE), AGENT);
    assert_eq!(packet.completion_signal.handle, 0);
    scope(Field::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE)
}

#[test]
fn a_run_of_kernels_stays_in_the_agent_until_the_host_waits() {
    rig::run(rig::builder(), |_, queue| {
        let (kernel, mut total) = (find(queue), queue.upload(&[0]).unwrap());
        for _ in 0..2 {
            let before = rig::write_index(queue);
            let scopes = [(); 3].map(|()| add_one(queue, &kernel, &mut total));
            assert_eq!(scopes, [SYSTEM, AGENT, AGENT]);
            queue.synchronize().unwrap();
            queue.synchronize().unwrap();
            assert_eq!(
                rig::write_index(queue) - before,
                4,
                "one barrier ends the run"
            );
        }
        assert_eq!(queue.download(&total).unwrap(), [6]);
    });
}

#[test]
fn host_memory_is_acquired_when_the_host_can_have_written_it() {
    rig::run(rig::builder(), |_, queue| {
        let (kernel, mut on_device) = (find(queue), queue.upload(&[0]).unwrap());
        let mut on_host = queue.context().alloc_pinned(1).unwrap();
        for start in [10, 20] {
            on_host.write().unwrap()[0] = start;
            add_one(queue, &kernel, &mut on_device);
            let scopes = [(); 2].map(|()| add_one(queue, &kernel, &mut on_host));
            assert_eq!(scopes, [SYSTEM, AGENT]);
            assert_eq!(on_host.read().unwrap(), [start + 2]);
        }
    });
}

#[test]
fn what_a_peer_wrote_is_acquired() {
    rig::run(rig::builder(), |sim, queue| {
        let (kernel, peer) = (find(queue), rig::queue_on(sim, 1));
        let [mut total, mut other] = [(); 2].map(|()| queue.upload(&[0]).unwrap());
        let theirs = peer.upload(&[40]).unwrap();
        peer.copy(&mut total, &theirs).unwrap();
        add_one(queue, &kernel, &mut other);
        assert_eq!(add_one(queue, &kernel, &mut total), SYSTEM);
        assert_eq!(queue.download(&total).unwrap(), [41]);
    });
}

#[test]
fn polling_alone_sees_a_kernel_end() {
    rig::run(rig::builder(), |_, queue| {
        let (kernel, mut total) = (find(queue), queue.upload(&[0]).unwrap());
        queue.synchronize().unwrap();
        add_one(queue, &kernel, &mut total);
        rig::eventually(|| queue.is_idle().unwrap());
        assert_eq!(queue.download(&total).unwrap(), [1]);
    });
}

#[test]
fn imported_memory_is_acquired() {
    rig::run(rig::builder(), |_, queue| {
        let (kernel, context) = (find(queue), queue.context());
        let [theirs, mut other] = [(); 2].map(|()| queue.upload(&[40]).unwrap());
        queue.synchronize().unwrap();
        add_one(queue, &kernel, &mut other);
        // DLPack comes this way, and not through `import_memory`.
        // SAFETY: `theirs` is idle, and is not used again before the import has been closed.
        let imported = unsafe { context.import(theirs.as_raw(), 1, || Box::new(())) };
        let mut imported = imported.unwrap();
        assert_eq!(add_one(queue, &kernel, &mut imported), SYSTEM);
        imported.close().unwrap();
        assert_eq!(queue.download(&theirs).unwrap(), [41]);
    });
}
