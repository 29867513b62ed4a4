//! Allocation, the pool, and which way memory goes back.

use offload::{ErrorKind, Launch, MemoryKind};
use offload_sim::kind;

use crate::allocations;
use crate::rig::assert_fails;

const MIB: usize = 1 << 20;

on_every_device! {
    fn sizes_that_overflow_or_can_never_fit_are_refused(rig) {
        let (context, queue) = rig.open();
        let any = A::any(&context);
        let total = any.info().total_memory;
        let calls = rig.calls_during(|| {
            for len in [usize::MAX, usize::MAX / 8 + 2, isize::MAX as usize / 8 + 1] {
                assert_fails(any.alloc::<u64>(len), ErrorKind::TooLarge, &["overflows"]);
                assert_fails(any.alloc_pinned::<u64>(len), ErrorKind::TooLarge, &["overflows"]);
                assert_fails(any.alloc_shared::<u64>(len), ErrorKind::TooLarge, &["overflows"]);
                assert_fails(queue.alloc_ordered::<u64>(len), ErrorKind::TooLarge, &["overflows"]);
            }
            assert_fails(any.alloc::<u8>(total as usize + 1), ErrorKind::TooLarge, &["never fit", &total.to_string()]);
        });
        assert_eq!(calls, 0);
    }

    fn a_registered_vector_comes_back_where_it_was(rig) {
        let (context, queue) = rig.open();
        let vec = vec![0u32; 5000];
        let address = vec.as_ptr();
        let mut registered = A::any(&context).register(vec).unwrap();
        queue.fill(&mut registered, 8).unwrap();
        let vec = registered.into_vec().unwrap();
        assert_eq!((vec.as_ptr(), vec), (address, vec![8; 5000]));
    }

    fn an_address_leads_to_its_buffer_while_that_lives(rig) {
        let (context, _) = rig.open();
        let any = A::any(&context);
        let find = |address| any.allocation_at(address).unwrap().map(|found| (found.base, found.bytes, found.kind));
        let (aligned, pinned) = (any.alloc_aligned::<u32>(25, 1 << 16).unwrap(), any.alloc_pinned::<u8>(7).unwrap());
        let base = aligned.as_raw();
        assert_eq!(base % (1 << 16), 0);
        assert_eq!(find(base + 99), Some((base, 100, MemoryKind::Device)));
        assert_eq!(find(base + 100), None);
        let host = pinned.read().unwrap().as_ptr().addr() as u64;
        assert_eq!(find(host + 6), Some((host, 7, MemoryKind::Pinned)));
        drop((aligned, pinned));
        assert_eq!((find(base), find(host)), (None, None));
        assert_fails(any.alloc_aligned::<u8>(1, 48), ErrorKind::InvalidInput, &["48"]);
    }

    fn the_pool_holds_little_more_than_the_peak_under_a_random_mix(rig) {
        let (context, _) = rig.open();
        let any = A::any(&context);
        let mut seed = 0x2545_F491_4F6C_DD1Du64;
        let mut random = |below: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % below
        };
        let mut live: Vec<_> = (0..200).map(|_| any.alloc::<u8>(0).unwrap()).collect();
        let mut peak = 0;
        for _ in 0..4000 {
            let (slot, scale) = (random(live.len()), 1 << (8 + random(17)));
            live.swap_remove(slot);
            live.push(any.alloc(scale + random(scale)).unwrap());
            peak = live.iter().map(|buffer| buffer.len()).sum::<usize>().max(peak);
            let stats = any.pool_stats().unwrap();
            assert!(stats.used_bytes + stats.idle_bytes <= peak * 13 / 10 + 32 * MIB, "{stats:?} for {peak}");
        }
        let stats = any.pool_stats().unwrap();
        assert!(stats.hits > stats.misses, "{stats:?}");
    }
}

on_simulators! {
    fn each_kind_of_memory_goes_back_its_own_way_and_never_to_the_pool(rig) {
        let (context, _) = rig.open();
        let any = A::any(&context);
        let live = || rig.sim().ledger().live.len();
        drop(any.alloc::<u8>(4096).unwrap());
        let before = live();
        let hosts = [any.alloc_pinned::<u8>(4096).unwrap(), any.alloc_shared(4096).unwrap(), any.register(vec![0; 4096]).unwrap()];
        assert_eq!(live(), before + 3);
        drop(hosts);
        assert_eq!(live(), before);
        assert_eq!(any.pool_stats().unwrap().idle_bytes, 4096);
    }

    fn the_pool_can_be_trimmed_limited_and_bypassed(rig) {
        let (context, _) = rig.open();
        let any = A::any(&context);
        let on_device = || rig.sim().ledger().bytes(kind::DEVICE_MEMORY) as usize;
        let churn = |sizes: &[usize]| drop(sizes.iter().map(|size| any.alloc::<u8>(*size).unwrap()).collect::<Vec<_>>());
        churn(&[MIB, MIB, 300 * MIB]);
        assert_eq!(on_device(), 2 * MIB);
        any.trim_pool().unwrap();
        assert_eq!(on_device(), 0);
        any.set_pool_limit(MIB).unwrap();
        churn(&[MIB, MIB, MIB]);
        assert_eq!(on_device(), MIB);
        any.set_pool_limit(0).unwrap();
        churn(&[100]);
        assert_eq!(on_device(), 0);
    }

    fn a_full_device_gives_up_idle_and_parked_blocks(rig) {
        rig.with(|builder| builder.memory(24 * MIB as u64), |rig| {
            let (context, queue) = rig.open();
            let any = A::any(&context);
            let (idle, mut parked) = (any.alloc::<u8>(12 * MIB).unwrap(), any.alloc::<u8>(2 * MIB).unwrap());
            queue.fill(&mut parked, 0).unwrap();
            drop((idle, parked));

            let _most = any.alloc::<u8>(21 * MIB + 1).unwrap();
            let _rest = any.alloc::<u8>(MIB).unwrap();
            assert_fails(any.alloc::<u8>(8 * MIB), ErrorKind::OutOfMemory, &["now"]);
            assert_fails(any.alloc::<u8>(25 * MIB), ErrorKind::TooLarge, &["never"]);
        });
    }

    fn a_block_that_fits_only_unrounded_is_still_allocated(rig) {
        rig.with(|builder| builder.memory(40 * MIB as u64), |rig| {
            let context = rig.context_on(0);
            let _first = A::any(&context).alloc::<u8>(6 * MIB).unwrap();
            assert_eq!(A::any(&context).alloc::<u8>(33 * MIB).unwrap().len(), 33 * MIB);
        });
    }
}

on_every_device! {
    fn endless_rounds_with_no_wait_keep_memory_bounded(rig) {
        let (context, queue) = rig.open();
        let saxpy = rig.saxpy(&context);
        let (x, mut total) = (queue.upload(&[1.0]).unwrap(), queue.upload(&[0.0]).unwrap());
        let heap = allocations::live_bytes();
        for _ in 0..rig.long_run() {
            let mut y = queue.alloc(1).unwrap();
            A::launch(&queue, &saxpy, Launch::linear(1, 1), (1.0, &x, &mut y, 0)).unwrap();
        }
        let (stats, growth) = (A::any(&context).pool_stats().unwrap(), allocations::live_bytes() - heap);
        assert!(stats.peak_used_bytes <= 2 * MIB && growth <= 16 * MIB as isize, "{stats:?}, heap +{growth}");
        A::launch(&queue, &saxpy, Launch::linear(1, 1), (1.0, &x, &mut total, 1)).unwrap();
        assert_eq!(queue.download(&total).unwrap(), [1.0]);
    }
}
