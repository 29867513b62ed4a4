//! AMD's own runtime, over a stand-in for the kernel driver. Packets complete, but nothing executes.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use hsa::sys::{hsa_executable_symbol_info_t as Attribute, hsa_status_t};
use hsa::{Agent, Condition, Context, ErrorKind, Kernel, Launch, Ownership, PoolKind, Runtime};
use offload_expect::assert_fails;
use offload_image::amdgpu;
use offload_kernels::{conformance, doubles, globals, histogram, matmul, saxpy};

const DISPATCH: [&[u8]; 3] = [
    include_bytes!("fixtures/dispatch-v4.hsaco"),
    include_bytes!("fixtures/dispatch-v5.hsaco"),
    include_bytes!("fixtures/dispatch-v6.hsaco"),
];

fn agent(index: usize) -> Agent {
    Runtime::system().unwrap().device(index).unwrap()
}

/// Runs `test` in a new context, and checks that all of it is then torn down without a failure.
fn in_context(test: impl FnOnce(&Context)) {
    let context = agent(0).create_context().unwrap();
    test(&context);
    assert!(context.take_cleanup_errors().is_empty());
    context.close().unwrap();
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn discovery_finds_both_gpus_and_their_pools() {
    assert_eq!(Runtime::system().unwrap().devices().len(), 2);
    let (gpu, info) = (agent(0), agent(0).info());
    assert_eq!(
        (&*info.name, &*info.vendor, &*info.architecture),
        ("Stand-in GPU", "AMD", "gfx90a")
    );
    assert_eq!((info.total_memory, info.compute_units), (4 << 30, 4));
    assert_eq!(
        (info.max_allocation, info.clock_mhz, info.memory_clock_mhz),
        (4 << 30, Some(1700), Some(1600))
    );
    assert_eq!(
        [&info.uid, &agent(1).info().uid],
        ["PCI-0000:01:00.0", "PCI-0000:02:00.0"]
    );
    assert_eq!(
        (info.limits.group_items, info.limits.shared_bytes),
        (1024, 64 << 10)
    );
    assert_eq!(
        gpu.isas()[0].name(),
        "amdgcn-amd-amdhsa--gfx90a:sramecc-:xnack-"
    );
    let kinds = Vec::from_iter(gpu.memory_pools().iter().map(|pool| pool.kind()));
    assert_eq!(
        kinds,
        [
            PoolKind::CoarseGrained,
            PoolKind::FineGrained,
            PoolKind::Group
        ]
    );
    assert!(gpu.can_access_peer(agent(1)).unwrap() && !gpu.can_access_peer(gpu).unwrap());
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn every_kind_of_memory_can_be_copied_and_freed() {
    in_context(|context| {
        let queue = context.queue().unwrap();
        let mut device = queue.upload(&[1u32; 1000]).unwrap();
        let mut pinned = context.alloc_pinned(1000).unwrap();
        let mut shared = context.alloc_shared(1000).unwrap();
        let mut locked = context.register(vec![7; 1000]).unwrap();
        pinned.write().unwrap().fill(3);
        queue.copy(&mut device, &pinned).unwrap();
        queue.copy(&mut device, &locked).unwrap();
        queue.copy(&mut shared, &device).unwrap();
        queue.copy(&mut locked, &shared).unwrap();
        queue.fill_bytes(&mut device, &[1, 2, 3, 4, 5]).unwrap();
        assert_eq!(queue.download(&device).unwrap().len(), 1000);
        assert_eq!(pinned.read().unwrap(), [3; 1000]);
        assert_eq!(locked.into_vec().unwrap().len(), 1000);
        let usage = context.memory_usage().unwrap();
        assert!((3 << 30..usage.total).contains(&usage.free), "{usage:?}");
        queue.close().unwrap();
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn the_runtime_takes_our_grants_and_peer_copies() {
    in_context(|context| {
        let (queue, peer) = (context.queue().unwrap(), agent(1).create_context().unwrap());
        let (mut ours, mut theirs) = (
            queue.alloc::<u8>(1 << 20).unwrap(),
            peer.alloc(1 << 20).unwrap(),
        );
        queue
            .copy(
                theirs.slice_mut(4096..).unwrap(),
                ours.slice(4096..).unwrap(),
            )
            .unwrap();
        queue.copy(&mut ours, &theirs).unwrap();

        let lender = peer.alloc::<u8>(2 << 20).unwrap();
        let middle = (lender.as_raw() + (1 << 20)) as *mut _;
        // SAFETY: this is the second half of `lender`, which has no other use, and outlives it.
        let half = unsafe { peer.import_memory(middle, 1 << 20, Ownership::Borrowed) }.unwrap();
        queue.copy(&mut ours, &half).unwrap();
        half.close().unwrap();
        lender.close().unwrap();
        queue.close().unwrap();
        theirs.close().unwrap();
        peer.close().unwrap();
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn the_metadata_agrees_with_the_loader() {
    let images = [
        saxpy::IMAGE,
        conformance::IMAGE,
        doubles::IMAGE,
        globals::IMAGE,
        histogram::IMAGE,
        matmul::IMAGE,
    ];
    in_context(|context| {
        let get_info = context
            .device()
            .runtime()
            .as_raw()
            .hsa_executable_symbol_get_info
            .unwrap();
        let mut compared = 0;
        for image in images.map(|image| image.gpu()).into_iter().chain(DISPATCH) {
            let read = amdgpu::select(image, &[context.device().isas()[0].name()]).unwrap();
            // SAFETY: the image is our own.
            let executable = unsafe { context.load(image) }.unwrap();
            for ours in read
                .kernels
                .iter()
                .filter(|kernel| kernel.name != "call_host")
            {
                let kernel: Kernel = executable.kernel(&ours.name).unwrap();
                let theirs = [
                    Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE,
                    Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT,
                    Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                    Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                ]
                .map(|attribute| {
                    let mut value = u32::MAX;
                    // SAFETY: the kernel is live, and each of these is a `uint32_t`.
                    let status =
                        unsafe { get_info(kernel.as_raw(), attribute, (&raw mut value).cast()) };
                    assert_eq!(status, hsa_status_t::HSA_STATUS_SUCCESS);
                    value
                });
                let (size, alignment) = (ours.kernarg_size as u32, ours.kernarg_align as u32);
                let expected = [
                    size,
                    alignment.max(16),
                    ours.group_segment_size,
                    ours.private_segment_size,
                ];
                assert_eq!(theirs, expected, "{}", ours.name);
                compared += 1;
            }
            for global in &read.description.globals {
                assert_eq!(
                    executable.global::<u8>(&global.name).unwrap().len(),
                    global.size
                );
                compared += 1;
            }
            executable.close().unwrap();
        }
        assert!(compared > 30, "{compared}");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_truncated_image_never_reaches_the_loader() {
    in_context(|context| {
        for len in (0..saxpy::HSACO_GFX90A.len()).step_by(7) {
            // SAFETY: the image is part of our own.
            let error = unsafe { context.load(&saxpy::HSACO_GFX90A[..len]) }.unwrap_err();
            assert_eq!(
                (error.kind(), error.call()),
                (ErrorKind::InvalidImage, None)
            );
        }
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn threads_dispatch_more_than_the_ring_holds() {
    in_context(|context| {
        let queue = context.queue_with_priority(hsa::Priority::High).unwrap();
        // SAFETY: the image is our own.
        let poke = unsafe { context.load(conformance::HSACO_GFX90A) }
            .unwrap()
            .kernel(conformance::POKE)
            .unwrap();
        // SAFETY: the queue is live, and its size never changes.
        let slots = unsafe { (*queue.as_raw()).size };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let mut target = queue.alloc(1).unwrap();
                    for value in 0..2 * slots {
                        // SAFETY: the kernel writes one element.
                        unsafe { queue.launch(&poke, Launch::linear(1, 1), (&mut target, value)) }
                            .unwrap();
                    }
                    target.close().unwrap();
                });
            }
        });
        queue.synchronize().unwrap();
        let read_index = context
            .device()
            .runtime()
            .as_raw()
            .hsa_queue_load_read_index_scacquire
            .unwrap();
        // SAFETY: the queue is live.
        assert!(unsafe { read_index(queue.as_raw()) } >= 8 * u64::from(slots));
        queue.close().unwrap();
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_callback_holds_back_later_work_and_events_time_it() {
    in_context(|context| {
        let (first, second) = (context.queue().unwrap(), context.queue().unwrap());
        let (release, released) = mpsc::channel::<()>();
        let start = first.event().unwrap();
        start.fence().wait().unwrap();
        let stalled_at = Instant::now();
        first.callback(move || _ = released.recv()).unwrap();
        second.wait_for(&first.fence().unwrap()).unwrap();
        let end = second.event().unwrap();
        assert!(!end.fence().wait_timeout(Duration::from_millis(50)).unwrap());
        let stalled = stalled_at.elapsed();
        drop(release);
        assert!(end.duration_since(&start).unwrap() > stalled / 2);
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn another_user_of_the_runtime_can_come_and_go() {
    in_context(|context| {
        let (queue, api) = (
            context.queue().unwrap(),
            context.device().runtime().as_raw(),
        );
        // SAFETY: the shutdown undoes only this start.
        let statuses = unsafe { [api.hsa_init.unwrap()(), api.hsa_shut_down.unwrap()()] };
        assert_eq!(statuses, [hsa_status_t::HSA_STATUS_SUCCESS; 2]);
        queue.upload(&[1u8]).unwrap().close().unwrap();
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn queues_wait_for_signals_and_complete_them() {
    in_context(|context| {
        let (first, second) = (context.queue().unwrap(), context.queue().unwrap());
        let [go, between, done] = [1, 1, 1].map(|value| context.signal(value).unwrap());
        for (queue, awaited, completed) in [(&first, &go, &between), (&second, &between, &done)] {
            queue.wait_for_signal(awaited).unwrap();
            queue.complete_signal(completed).unwrap();
        }
        drop(between);
        let (is_done, a_while) = (Condition::Equal(0), Duration::from_millis(50));
        assert_eq!(done.wait_timeout(is_done, a_while).unwrap(), None);
        go.store(0).unwrap();
        assert_eq!(done.wait(is_done).unwrap(), 0);

        // SAFETY: the signal is live, and is handed over.
        let done = unsafe { context.import_signal(done.into_raw(), Ownership::Owned) }.unwrap();
        second.synchronize().unwrap();
        done.store(-3).unwrap();
        first.wait_for_signal(&done).unwrap();
        second.wait_for_signal(&done).unwrap();
        drop(first);
        assert_eq!(
            (done.load().unwrap(), second.is_idle().unwrap()),
            (-3, false)
        );
        drop(done);
        second.close().unwrap();
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn the_loader_links_a_code_object_to_those_before_it() {
    in_context(|context| {
        let images: [&[u8]; 3] = [
            include_bytes!("fixtures/constructors.hsaco"),
            include_bytes!("fixtures/constructors.hsaco"),
            include_bytes!("fixtures/extern.hsaco"),
        ];
        let [defines, again, uses] = images.map(|image| context.code_object_reader(image).unwrap());
        // SAFETY: the images are our own.
        let load = |readers: [_; 2]| unsafe { context.load_readers(&readers) };
        assert_fails(load([&uses, &defines]), ErrorKind::Build, &["UNDEFINED"]);
        assert_fails(
            load([&defines, &again]),
            ErrorKind::Build,
            &["ALREADY_DEFINED"],
        );

        // SAFETY: the executable is frozen and idle, and goes back in with its readers.
        let executable = unsafe {
            let (raw, _readers) = load([&defines, &uses]).unwrap().into_raw();
            context.import_executable(raw, &[&defines, &uses], Ownership::Owned)
        }
        .unwrap();
        let _: Kernel = executable.kernel("get_value").unwrap();
        assert_eq!(executable.global::<i32>("value").unwrap().len(), 1);
        executable.close().unwrap();
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn every_pool_gives_memory_that_can_be_copied() {
    in_context(|context| {
        let (queue, gpu) = (context.queue().unwrap(), context.device());
        assert_eq!(gpu.host_memory_pools().len(), 3);
        for &pool in &gpu.memory_pools()[..2] {
            let mut device = context.alloc_in::<u32>(pool, 1000).unwrap();
            for &pool in gpu.host_memory_pools() {
                let host = context.alloc_pinned_in(pool, 1000).unwrap();
                queue.copy(&mut device, &host).unwrap();
                assert_eq!(host.read().unwrap(), [0; 1000]);
            }
        }
        let raw = queue.into_raw().unwrap();
        // SAFETY: the queue is ours, and idle.
        let status = unsafe { gpu.runtime().as_raw().hsa_queue_destroy.unwrap()(raw) };
        assert_eq!(status, hsa_status_t::HSA_STATUS_SUCCESS);
    });
}
