//! Allocating from a chosen memory pool.

use std::ffi::c_void;
use std::ptr::null_mut;

use hsa::sys::{hsa_amd_memory_pool_global_flag_t as Flag, hsa_amd_pointer_info_t, hsa_status_t};
use hsa::{Agent, ErrorKind, MemoryPool, PoolKind};

use crate::rig::{self, assert_fails};

pub fn of_kind(pools: &[MemoryPool], kind: PoolKind) -> MemoryPool {
    *pools.iter().find(|pool| pool.kind() == kind).unwrap()
}

/// The kind of pool that the runtime says `address` is from.
fn kind_at(agent: Agent, address: u64) -> PoolKind {
    let mut info = hsa_amd_pointer_info_t {
        size: size_of::<hsa_amd_pointer_info_t>() as u32,
        ..Default::default()
    };
    let query = agent.runtime().as_raw().hsa_amd_pointer_info.unwrap();
    // SAFETY: `info` states its size, and the list of agents is optional.
    let status = unsafe {
        query(
            address as *const c_void,
            &mut info,
            None,
            null_mut(),
            null_mut(),
        )
    };
    assert_eq!(status, hsa_status_t::HSA_STATUS_SUCCESS);
    match Flag(info.global_flags) {
        Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED => PoolKind::CoarseGrained,
        Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED => PoolKind::FineGrained,
        _ => PoolKind::Kernarg,
    }
}

#[test]
fn memory_comes_from_the_chosen_pool_and_never_enters_the_contexts_own() {
    rig::run(rig::builder(), |_, queue| {
        let (context, agent) = (queue.context(), queue.context().device());
        assert_eq!(agent.host_memory_pools().len(), 3);
        for kind in [PoolKind::CoarseGrained, PoolKind::FineGrained] {
            for &host_pool in agent.host_memory_pools() {
                let mut device = context
                    .alloc_in(of_kind(agent.memory_pools(), kind), 2)
                    .unwrap();
                let mut host = context.alloc_pinned_in::<u32>(host_pool, 2).unwrap();
                assert_eq!(kind_at(agent, device.as_raw()), kind);
                assert_eq!(kind_at(agent, host.as_raw()), host_pool.kind());
                host.write().unwrap()[0] = 5;
                queue.copy(&mut device, &host).unwrap();
                assert_eq!(queue.download(&device).unwrap(), [5, 0]);
            }
        }
        let next = context.alloc::<u32>(2).unwrap();
        assert_eq!(kind_at(agent, next.as_raw()), PoolKind::CoarseGrained);
    });
}

#[test]
fn a_pool_that_does_not_fit_the_call_is_refused() {
    rig::run(rig::builder(), |_, queue| {
        let (context, agent) = (queue.context(), queue.context().device());
        let (ours, group) = (
            agent.memory_pools()[0],
            of_kind(agent.memory_pools(), PoolKind::Group),
        );
        let peers = agent.runtime().device(1).unwrap().memory_pools()[0];
        for pool in [peers, agent.host_memory_pools()[0]] {
            assert_fails(
                context.alloc_in::<u8>(pool, 0),
                ErrorKind::InvalidInput,
                &["another agent"],
            );
        }
        assert_fails(
            context.alloc_pinned_in::<u8>(ours, 1),
            ErrorKind::InvalidInput,
            &["another agent"],
        );
        assert_fails(
            context.alloc_in::<u8>(group, 1),
            ErrorKind::InvalidInput,
            &["group memory"],
        );
        assert_fails(
            context.alloc_in::<u8>(ours, ours.size() as usize + 1),
            ErrorKind::TooLarge,
            &[],
        );
        assert!(context.alloc_in::<u8>(ours, 0).unwrap().is_empty());
    });
}

#[test]
fn a_peer_copies_fine_grained_memory_only_where_the_runtime_allows_it() {
    for possible in [true, false] {
        rig::run(
            rig::builder().hsa_fine_grained_peers(possible),
            |sim, queue| {
                let (context, peer) = (queue.context(), rig::queue_on(sim, 1));
                let pool = of_kind(context.device().memory_pools(), PoolKind::FineGrained);
                let (mut ours, mut theirs) =
                    (context.alloc_in(pool, 1).unwrap(), peer.alloc(1).unwrap());
                queue.copy_from_slice(&mut ours, &[3u32]).unwrap();
                let copied = peer.copy(&mut theirs, &ours);
                if possible {
                    copied.unwrap();
                } else {
                    assert_fails(copied, ErrorKind::Unsupported, &["FineGrained"]);
                    queue.copy(&mut theirs, &ours).unwrap();
                }
                assert_eq!(peer.download(theirs).unwrap(), [3]);
            },
        );
    }
}
