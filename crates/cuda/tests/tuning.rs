//! Memory pools, context limits, kernel attributes and stream priorities, on the simulator.
#![cfg(target_os = "linux")]

#[macro_use]
mod rig;

use std::sync::mpsc;
use std::thread;

use cuda::{ContextLimit, ErrorKind, Launch, MemoryKind, MemoryPool, Priority, Stream};
use offload_expect::assert_fails;
use offload_sim::{Mode, kind};
use rig::{machine, on};

fn used_and_reserved(pool: &MemoryPool) -> (u64, u64) {
    let usage = pool.usage().unwrap();
    (usage.used_bytes, usage.reserved_bytes)
}

#[test]
fn a_pool_keeps_idle_memory_up_to_its_threshold_and_until_it_is_trimmed() {
    on(machine(), |_, context, stream| {
        let pool = context.create_memory_pool().unwrap();
        assert_eq!(pool.release_threshold().unwrap(), 0);
        pool.set_release_threshold(3000).unwrap();
        assert_eq!(pool.release_threshold().unwrap(), 3000);

        let large = stream.alloc_from::<u32>(&pool, 1000).unwrap();
        let small = stream.alloc_from::<u8>(&pool, 100).unwrap();
        assert_eq!(small.kind(), MemoryKind::Ordered);
        drop(large);
        stream.synchronize().unwrap();
        assert_eq!(used_and_reserved(&pool), (100, 3000));
        pool.trim_to(2000).unwrap();
        assert_eq!(used_and_reserved(&pool), (100, 2000));
        pool.trim_to(0).unwrap();
        assert_eq!(used_and_reserved(&pool), (100, 100));
        let usage = pool.usage().unwrap();
        assert_eq!(
            (usage.peak_used_bytes, usage.peak_reserved_bytes),
            (4100, 4100)
        );
    });
}

#[test]
fn the_default_pool_is_the_one_behind_alloc_ordered_and_is_never_destroyed() {
    on(machine(), |sim, context, stream| {
        let (default, own) = (
            context.default_memory_pool().unwrap(),
            context.create_memory_pool().unwrap(),
        );
        let _buffer = stream.alloc_ordered::<u8>(100).unwrap();
        assert_eq!(
            [&default, &own].map(used_and_reserved),
            [(100, 100), (0, 0)]
        );
        default.close().unwrap();
        assert_eq!(sim.calls().count("cuMemPoolDestroy"), 0);
    });
}

#[test]
fn a_buffer_outlives_its_pool_and_its_stream_and_is_ordered_against_others() {
    on(machine(), |sim, context, other| {
        let (stream, pool) = (
            context.queue().unwrap(),
            context.create_memory_pool().unwrap(),
        );
        let mut values = stream.alloc_from(&pool, 2).unwrap();
        other.fill(&mut values, 7u8).unwrap();
        drop((pool, stream));
        assert_eq!(sim.ledger().count(kind::MEMORY_POOL), 0);
        assert_eq!(other.download(values).unwrap(), [7; 2]);
    });
}

#[test]
fn an_allocation_from_a_pool_is_checked_and_retried_like_any_other() {
    on(machine(), |sim, context, stream| {
        let elsewhere = context.device().create_context().unwrap();
        let refused = stream.alloc_from::<u8>(&elsewhere.create_memory_pool().unwrap(), 1);
        assert_fails(refused, ErrorKind::InvalidInput, &["another context"]);

        let pool = context.create_memory_pool().unwrap();
        assert!(stream.alloc_from::<u8>(&pool, 0).unwrap().is_empty());
        assert_fails(
            stream.alloc_from::<u8>(&pool, 1 << 40),
            ErrorKind::TooLarge,
            &[],
        );
        assert_eq!(sim.calls().count("cuMemAllocFromPoolAsync"), 0);
        sim.fail("cuMemAllocFromPoolAsync", Mode::Once, 2);
        stream.alloc_from::<u8>(&pool, 1).unwrap();

        sim.fail("cuMemPoolDestroy", Mode::Once, 999);
        assert_fails(pool.close(), ErrorKind::Driver, &["cuMemPoolDestroy"]);
    });
}

#[test]
fn in_a_callback_a_pool_refuses_calls_and_is_destroyed_later() {
    on(machine(), |sim, context, stream| {
        let (pool, (sender, outcome)) = (context.create_memory_pool().unwrap(), mpsc::channel());
        stream
            .callback(move || sender.send(pool.trim_to(0)).unwrap())
            .unwrap();
        stream.synchronize().unwrap();
        assert_fails(outcome.recv().unwrap(), ErrorKind::InCallback, &[]);
        assert_eq!(sim.ledger().count(kind::MEMORY_POOL), 0);
    });
}

#[test]
fn only_unsafe_code_lowers_a_limit() {
    on(machine(), |_, context, _| {
        let (stack, other) = (
            ContextLimit::StackSize,
            context.device().create_context().unwrap(),
        );
        thread::scope(|scope| {
            for first in 0..4 {
                scope.spawn(move || {
                    for bytes in (2000 + first..2400).step_by(4) {
                        context.raise_limit(stack, bytes).unwrap();
                        assert!(context.limit(stack).unwrap() >= bytes);
                    }
                });
            }
        });
        assert_eq!(context.raise_limit(stack, 16).unwrap(), 2399);
        assert_eq!(other.limit(stack).unwrap(), 1024);
        // SAFETY: the context has no kernels.
        assert_eq!(unsafe { context.set_limit(stack, 16) }.unwrap(), 16);
        assert_eq!(
            context.limit(ContextLimit::MallocHeapSize).unwrap(),
            8 << 20
        );
        let missing = context.limit(ContextLimit::PersistingL2CacheSize);
        assert_fails(missing, ErrorKind::Unsupported, &["UNSUPPORTED_LIMIT"]);
    });
}

#[test]
fn a_kernel_has_attributes_a_carveout_and_a_required_group_size() {
    const PTX: &str = ".version 7.0 .target sm_75 .address_size 64
        .entry k() .reqntid 8, 2 { .shared .u32 tile[100]; .reg .u32 r; mov.u32 r, tile; }";
    on(machine(), |_, context, stream| {
        // SAFETY: this is our own kernel.
        let kernel = unsafe { context.load(PTX) }
            .unwrap()
            .kernel::<()>("k")
            .unwrap();
        let attributes = kernel.attributes().unwrap();
        assert_eq!(
            (attributes.static_shared_bytes, attributes.registers),
            (400, 32)
        );
        assert_eq!(attributes.binary_architecture, (8, 6));
        for percent in [Some(0), Some(100), None] {
            kernel.set_shared_memory_carveout(percent).unwrap();
            assert_eq!(kernel.attributes().unwrap().shared_memory_carveout, percent);
        }
        for percent in [101, u32::MAX] {
            let refused = kernel.set_shared_memory_carveout(Some(percent));
            assert_fails(refused, ErrorKind::InvalidInput, &["over 100"]);
        }

        assert_eq!(kernel.required_group_size(), Some([8, 2, 1]));
        // SAFETY: it touches no memory.
        let launch = |size| unsafe { stream.launch(&kernel, Launch::groups([1, 1], size), ()) };
        assert_fails(launch([16, 1]), ErrorKind::InvalidInput, &["[8, 2, 1]"]);
        launch([8, 2]).unwrap();
        stream.synchronize().unwrap();
    });
}

#[test]
fn priorities_are_clamped_to_the_devices_range() {
    on(machine(), |_, context, _| {
        let priority_of = |stream: cuda::Result<Stream>| {
            let (stream, mut priority) = (stream.unwrap(), i32::MAX);
            raw!(
                context.device().driver(),
                cuStreamGetPriority(stream.as_raw(), &mut priority)
            );
            priority
        };
        assert_eq!(context.queue_priorities().unwrap(), -5..=0);
        let named = [Priority::Low, Priority::Normal, Priority::High];
        assert_eq!(
            named.map(|it| priority_of(context.queue_with_priority(it))),
            [0, 0, -5]
        );
        assert_eq!(priority_of(context.queue_with_priority(-2)), -2);
    });
}

#[test]
fn only_another_device_with_a_link_is_a_peer() {
    for has_link in [false, true] {
        on(machine().peer_access(has_link), |_, context, _| {
            let device = context.device();
            let answers = device
                .driver()
                .devices()
                .map(|peer| device.can_access_peer(peer).unwrap());
            assert_eq!(Vec::from_iter(answers), [false, has_link]);
        });
    }
}

#[test]
fn ordered_memory_stays_reserved_over_waits_until_it_is_trimmed() {
    on(machine(), |_, context, stream| {
        let round = || {
            drop(stream.alloc_ordered::<u8>(1000).unwrap());
            stream.synchronize().unwrap();
            used_and_reserved(&context.default_memory_pool().unwrap())
        };
        assert_eq!(round(), (0, 1000));
        let default = context.default_memory_pool().unwrap();
        context.trim_pool().unwrap();
        assert_eq!(used_and_reserved(&default), (0, 0));
        default.set_release_threshold(0).unwrap();
        assert_eq!(round(), (0, 0));
    });
}
