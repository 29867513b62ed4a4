//! Sharing memory and queue order with another library, which the raw functions play.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use hsa::sys::hsa_status_t as Status;
use hsa::{
    Agent, Argument, Buffer, ErrorKind, Launch, Ownership, PoolKind, Priority, Queue, Result,
    Source, Target,
};
use offload_kernels::conformance;
use offload_sim::Mode;

use crate::rig::{self, assert_fails};

const FREE: &str = "hsa_amd_memory_pool_free";

fn their_allocate(agent: Agent, bytes: usize) -> *mut c_void {
    try_their_allocate(agent, bytes).unwrap()
}

pub fn try_their_allocate(agent: Agent, bytes: usize) -> Option<*mut c_void> {
    let mut pools = agent.memory_pools().iter();
    let pool = pools.find(|pool| pool.kind() == PoolKind::CoarseGrained);
    let (api, mut start) = (agent.runtime().as_raw(), ptr::null_mut());
    let allocate = api.hsa_amd_memory_pool_allocate.unwrap();
    // SAFETY: the pool is this runtime's, and the pointer is valid.
    let status = unsafe { allocate(pool.unwrap().as_raw(), bytes, 0, &mut start) };
    (status == Status::HSA_STATUS_SUCCESS).then_some(start)
}

/// # Safety
///
/// `start` came from [`their_allocate`], and is no longer in use.
unsafe fn their_free(agent: Agent, start: *mut c_void) {
    // SAFETY: the caller's promise.
    let status = unsafe { agent.runtime().as_raw().hsa_amd_memory_pool_free.unwrap()(start) };
    assert_eq!(status, Status::HSA_STATUS_SUCCESS);
}

/// Copies the first element, as foreign work.
pub fn their_copy(queue: &Queue, target: &mut Buffer<u32>, source: &Buffer<u32>) -> Result<()> {
    let device = queue.context().device();
    let (agent, api) = (device.as_raw(), device.runtime().as_raw());
    let (to, from) = (target.as_raw() as *mut c_void, source.as_raw() as _);
    let uses = [
        Argument::in_out(target.view_mut()),
        Argument::input(source.view()),
    ];
    // SAFETY: the copy runs between the signals, reads only the source and writes only the target.
    unsafe {
        queue.foreign(uses, |ready, done| {
            api.hsa_amd_memory_async_copy.unwrap()(to, agent, from, agent, 4, 1, &ready, done)
        })
    }
}

#[test]
fn owned_memory_is_freed_once_and_borrowed_memory_never() {
    for (ownership, frees) in [(Ownership::Owned, 1), (Ownership::Borrowed, 0)] {
        rig::run(rig::builder(), |sim, queue| {
            let agent = queue.context().device();
            let start = their_allocate(agent, 8);
            // SAFETY: the allocation holds two elements, and nobody else uses it.
            let mut buffer = unsafe { queue.context().import_memory(start, 2, ownership) }.unwrap();
            queue.copy_from_slice(&mut buffer, &[3u32, 4]).unwrap();
            assert_eq!(queue.download(&buffer).unwrap(), [3, 4]);
            let before = sim.calls();
            buffer.close().unwrap();
            assert_eq!(sim.calls().since(&before).count(FREE), frees);
            if frees == 0 {
                // SAFETY: closing has ended the borrow.
                unsafe { their_free(agent, start) };
            }
        });
    }
}

#[test]
fn memory_that_is_refused_stays_its_makers() {
    rig::run(rig::builder(), |_, queue| {
        let (context, agent) = (queue.context(), queue.context().device());
        let start = their_allocate(agent, 8);
        // SAFETY: no allocation is that long, so nothing is imported, and the memory is then unused.
        unsafe {
            assert!(
                context
                    .import_memory::<u32>(start, usize::MAX, Ownership::Owned)
                    .is_err()
            );
            their_free(agent, start);
        }
    });
}

#[test]
fn a_peer_reaches_the_middle_of_imported_memory_and_its_makers_grants_stand() {
    const GRANT: &str = "hsa_amd_agents_allow_access";
    rig::run(rig::builder().devices(3), |sim, queue| {
        let (context, agent) = (queue.context(), queue.context().device());
        let peers = [1, 2].map(|device| rig::queue_on(sim, device));
        let start = their_allocate(agent, 64);
        let grant = agent
            .runtime()
            .as_raw()
            .hsa_amd_agents_allow_access
            .unwrap();
        // SAFETY: the allocation is live, and holds the range, which nobody else uses.
        let mut source = unsafe {
            let status = grant(1, &peers[1].context().device().as_raw(), ptr::null(), start);
            assert_eq!(status, Status::HSA_STATUS_SUCCESS);
            context.import_memory(start.wrapping_byte_add(32), 2, Ownership::Borrowed)
        }
        .unwrap();
        queue.copy_from_slice(&mut source, &[5u32, 6]).unwrap();
        for (peer, grants) in peers.iter().zip([1, 0]) {
            let (mut target, before) = (peer.alloc(2).unwrap(), sim.calls());
            peer.copy(&mut target, &source).unwrap();
            assert_eq!(sim.calls().since(&before).count(GRANT), grants);
            assert_eq!(peer.download(&target).unwrap(), [5, 6]);
        }
        source.close().unwrap();
        // SAFETY: closing has ended the borrow.
        unsafe { their_free(agent, start) };
    });
}

#[test]
fn a_grant_for_a_buffer_does_not_revoke_one_made_for_a_loan_of_it() {
    rig::run(rig::builder().devices(3), |sim, queue| {
        let lender = queue.upload(&[7u32]).unwrap();
        queue.synchronize().unwrap();
        let (context, start) = (queue.context(), lender.as_raw() as *mut c_void);
        // SAFETY: `lender` outlives the loan, and both are only read.
        let loan = unsafe { context.import_memory::<u32>(start, 1, Ownership::Borrowed) }.unwrap();
        let peers = [1, 2].map(|device| rig::queue_on(sim, device));
        let mut targets = peers.each_ref().map(|peer| peer.alloc(1).unwrap());
        sim.hold(1);
        peers[0].copy(&mut targets[0], &loan).unwrap();
        peers[1].copy(&mut targets[1], &lender).unwrap();
        sim.release(1);
        for (peer, target) in peers.iter().zip(&targets) {
            assert_eq!(peer.download(target).unwrap(), [7]);
        }
    });
}

#[test]
fn foreign_work_is_ordered_like_a_launch_wherever_the_ring_wraps() {
    for seed in 0..4 {
        rig::run(
            rig::builder().hsa_queue_sizes(8, 8).seed(seed),
            |_, queue| {
                let (context, image) = (queue.context(), conformance::HSACO_GFX90A);
                let add_one = rig::find(context, image, conformance::ONE_ITEM).unwrap();
                let other = context.queue().unwrap();
                let (mut a, mut b) = (queue.upload(&[0]).unwrap(), queue.alloc(1).unwrap());
                for round in 0..40 {
                    // SAFETY: the one group updates a[0].
                    unsafe { queue.launch(&add_one, Launch::linear(1, 1), (&mut a,)) }.unwrap();
                    their_copy(queue, &mut b, &a).unwrap();
                    let back = if round % 8 == 7 { &other } else { queue };
                    their_copy(back, &mut a, &b).unwrap();
                }
                assert_eq!(queue.download(&a).unwrap(), [40]);
            },
        );
    }
}

#[test]
fn a_dropped_buffer_outlives_the_foreign_work_that_reads_it() {
    rig::run(rig::builder(), |sim, queue| {
        let start = their_allocate(queue.context().device(), 4);
        // SAFETY: the allocation holds one element, and is handed over.
        let source = unsafe { queue.context().import_memory(start, 1, Ownership::Owned) };
        let (mut source, mut target) = (source.unwrap(), queue.alloc(1).unwrap());
        queue.copy_from_slice(&mut source, &[9]).unwrap();
        queue.synchronize().unwrap();
        sim.hold(0);
        their_copy(queue, &mut target, &source).unwrap();
        drop(source);
        let early_frees = sim.calls().count(FREE);
        sim.release(0);
        assert_eq!(queue.download(&target).unwrap(), [9]);
        assert_eq!((early_frees, sim.calls().count(FREE)), (0, 1));
    });
}

#[test]
fn foreign_work_that_does_not_start_leaves_the_queue_usable() {
    rig::run(rig::builder(), |sim, queue| {
        let (source, mut target) = (queue.upload(&[1]).unwrap(), queue.upload(&[2]).unwrap());
        sim.fail(
            "hsa_amd_memory_async_copy",
            Mode::Once,
            Status::HSA_STATUS_ERROR.0,
        );
        assert_fails(
            their_copy(queue, &mut target, &source),
            ErrorKind::Driver,
            &["foreign work"],
        );

        let panicked = panic::catch_unwind(AssertUnwindSafe(|| {
            // SAFETY: it starts nothing.
            unsafe { queue.foreign([], |_, _| panic::panic_any(queue.is_idle())) }
        }));
        let inside = panicked.unwrap_err().downcast::<Result<bool>>().unwrap();
        assert_fails(*inside, ErrorKind::InCallback, &[]);
        assert_eq!(queue.download(&target).unwrap(), [2]);
    });
}

#[test]
fn foreign_work_that_fails_later_loses_the_agent() {
    rig::run(rig::builder(), |sim, queue| {
        let (source, mut target) = (queue.upload(&[1]).unwrap(), queue.alloc(1).unwrap());
        sim.fail_next_hsa_copy();
        their_copy(queue, &mut target, &source).unwrap();
        assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &["-1"]);
    });
}

#[test]
fn a_queue_is_handed_over_once_its_work_is_done() {
    rig::run(rig::builder(), |_, first| {
        let queue = first.context().queue().unwrap();
        let (expected, _buffer) = (queue.as_raw(), queue.upload(&[1]).unwrap());
        let raw = queue.into_raw().unwrap();
        let api = first.context().device().runtime().as_raw();
        // SAFETY: the queue is ours, and idle.
        let status = unsafe { api.hsa_queue_destroy.unwrap()(raw) };
        assert_eq!((raw, status), (expected, Status::HSA_STATUS_SUCCESS));
    });
}

#[test]
fn a_graph_has_no_handle() {
    rig::run(rig::builder(), |_, queue| {
        let (mut buffer, mut recording) = (queue.alloc(1).unwrap(), queue.record());
        recording.fill(&mut buffer, 1u32).unwrap();
        let graph = recording.finish().unwrap();
        assert!(graph.as_raw::<*mut hsa::sys::hsa_queue_t>().is_none());
    });
}

#[test]
fn only_a_priority_that_is_not_normal_is_passed_on() {
    rig::run(rig::builder(), |sim, queue| {
        for (priority, calls) in [
            (Priority::Normal, 0),
            (Priority::Low, 1),
            (Priority::High, 2),
        ] {
            let queue = queue.context().queue_with_priority(priority).unwrap();
            assert_eq!(sim.calls().count("hsa_amd_queue_set_priority"), calls);
            assert_eq!(queue.download(queue.upload(&[4]).unwrap()).unwrap(), [4]);
        }
    });
}
