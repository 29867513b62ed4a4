//! Handles that another library made, and its work on our streams. Raw calls play that library.
#![cfg(target_os = "linux")]

#[macro_use]
mod rig;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use cuda::sys::{CUcontext, CUevent, CUgraphExec, CUstream};
use cuda::{
    Argument, Buffer, Context, Driver, ErrorKind, Function, In, InOut, Launch, MemoryKind, Named,
    Ownership, RecordForeign, Source, Stream, Target,
};
use half::{bf16, f16};
use offload_core::host::{Group, Items};
use offload_core::{HostKernel, Image};
use offload_expect::assert_fails;
use offload_kernels::globals;
use offload_sim::{Mode, kind};
use rig::{driver, machine, on};

const BOTH: [Ownership; 2] = [Ownership::Borrowed, Ownership::Owned];

fn their_context(driver: Driver) -> CUcontext {
    let mut context = null_mut();
    raw!(driver, cuCtxCreate_v2(&mut context, 0, 0));
    context
}

/// Four `u32`s in the current context, with nothing pending.
fn their_memory(driver: Driver) -> u64 {
    let mut address = 0;
    raw!(driver, cuMemAlloc_v2(&mut address, 16));
    raw!(driver, cuMemsetD32_v2(address, 5, 4));
    raw!(driver, cuStreamSynchronize(null_mut()));
    address
}

fn their_download(driver: Driver, address: u64) -> [u32; 4] {
    let mut values = [0; 4];
    raw!(
        driver,
        cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), address, 16)
    );
    values
}

fn their_fill(driver: Driver, address: u64, value: u32, stream: CUstream) {
    raw!(driver, cuMemsetD32Async(address, value, 4, stream));
}

fn import(context: &Context, address: u64, ownership: Ownership) -> Buffer<u32> {
    // SAFETY: the tests keep to the contract, and the simulator checks that they do.
    unsafe { context.import_memory(address, 4, ownership) }.unwrap()
}

fn foreign<'a, R>(
    stream: &Stream,
    uses: impl AsRef<[Argument<'a>]>,
    work: impl FnOnce(CUstream) -> R,
) -> cuda::Result<R> {
    // SAFETY: as in `import`.
    unsafe { stream.foreign(uses, work) }
}

#[test]
fn an_imported_context_lasts_until_its_last_buffer_and_is_destroyed_only_if_owned() {
    for ownership in BOTH {
        let sim = machine().build();
        let driver = driver(&sim).unwrap();
        let raw = their_context(driver);
        // SAFETY: the context is live, and is destroyed below only if it was lent.
        let context = unsafe { driver.device(0).unwrap().import_context(raw, ownership) }.unwrap();
        assert_eq!(context.as_raw(), raw);
        let stream = context.queue().unwrap();
        let buffer = stream.upload(&[1, 2, 3]).unwrap();
        drop(context);
        assert_eq!(stream.download(&buffer).unwrap(), [1, 2, 3]);
        drop(stream);
        assert_eq!(sim.ledger().count(kind::CONTEXT), 1);
        drop(buffer);
        if ownership == Ownership::Borrowed {
            raw!(driver, cuCtxDestroy_v2(raw));
        }
        sim.assert_clean();
    }
}

#[test]
fn an_imported_stream_follows_its_earlier_work_and_is_destroyed_only_if_owned() {
    for ownership in BOTH {
        on(machine(), |sim, context, _| {
            let driver = context.device().driver();
            let (mut raw, address) = (null_mut(), their_memory(driver));
            raw!(driver, cuStreamCreate(&mut raw, 1));
            their_fill(driver, address, 6, raw);
            // SAFETY: the stream is live, and is destroyed below only if it was lent.
            let stream = unsafe { context.import_queue(raw, ownership) }.unwrap();
            assert_eq!(stream.as_raw(), raw);
            let mut buffer = import(context, address, Ownership::Owned);
            assert_eq!(stream.download(&buffer).unwrap(), [6; 4]);

            stream.fill(&mut buffer, 7).unwrap();
            drop(stream);
            assert_eq!(their_download(driver, address), [7; 4]);
            if ownership == Ownership::Borrowed {
                raw!(driver, cuStreamDestroy_v2(raw));
            }
            assert_eq!(sim.ledger().count(kind::STREAM), 1);
        });
    }
}

#[test]
fn a_context_is_given_away_once_and_then_only_borrowed() {
    on(machine(), |sim, primary, _| {
        let context = primary.device().create_context().unwrap();
        let (clone, stream) = (context.clone(), context.queue().unwrap());
        let raw = context.into_raw().unwrap();
        for not_ours in [clone, primary.clone()] {
            assert_fails(not_ours.into_raw(), ErrorKind::InvalidInput, &["not ours"]);
        }
        assert_eq!(stream.download(stream.upload(&[1]).unwrap()).unwrap(), [1]);
        drop(stream);
        assert_eq!(sim.ledger().count(kind::CONTEXT), 1);
        // SAFETY: the context is live and ours, and its borrowers are gone.
        unsafe { primary.device().import_context(raw, Ownership::Owned) }.unwrap();
    });
}

#[test]
fn a_stream_is_given_away_idle_or_not_at_all() {
    on(machine(), |sim, context, _| {
        let stream = context.queue().unwrap();
        let ordered = stream.alloc_ordered::<u8>(1).unwrap();
        let raw = stream.into_raw().unwrap();
        raw!(context.device().driver(), cuStreamQuery(raw));
        drop(ordered);
        assert_eq!(sim.ledger().count(kind::STREAM), 2);

        // SAFETY: the stream is live and ours, and its buffer is gone.
        let stream = unsafe { context.import_queue(raw, Ownership::Owned) }.unwrap();
        sim.fail("cuStreamSynchronize", Mode::Once, 999);
        assert_fails(
            stream.into_raw(),
            ErrorKind::Driver,
            &["cuStreamSynchronize"],
        );
        assert_eq!(sim.ledger().count(kind::STREAM), 1);
    });
}

#[test]
fn a_module_that_is_given_away_is_unloaded_only_if_it_is_imported_as_owned() {
    on(machine(), |sim, context, stream| {
        // SAFETY: these are our own kernels.
        let raw = unsafe { context.load(globals::PTX) }.unwrap().into_raw();
        for (ownership, count, left) in [(Ownership::Borrowed, 12, 1), (Ownership::Owned, 17, 0)] {
            // SAFETY: the module is live and ours, and nothing else uses it.
            let module = unsafe { context.import_module(raw, ownership) }.unwrap();
            let wrong = module.kernel::<(u8,)>("update_globals");
            assert_fails(wrong, ErrorKind::SignatureMismatch, &["parameter 0"]);
            assert_fails(module.global::<u8>("absent"), ErrorKind::NotFound, &[]);

            let update = module.kernel(globals::UPDATE_GLOBALS).unwrap();
            let counter = module.global::<u32>("counter").unwrap();
            // SAFETY: the kernel touches only its globals.
            unsafe { stream.launch(&update, Launch::linear(1, 1), (5,)) }.unwrap();
            // Another stream has to order itself after the launch.
            let other = context.queue().unwrap();
            assert_eq!(other.download(counter).unwrap(), [count]);
            drop(update);
            module.close().unwrap();
            assert_eq!(sim.ledger().count(kind::MODULE), left);
        }
    });
}

#[test]
fn a_pool_that_is_given_away_is_destroyed_only_if_it_is_imported_as_owned() {
    on(machine(), |sim, context, stream| {
        let raw = context.create_memory_pool().unwrap().into_raw();
        for (ownership, left) in [(Ownership::Borrowed, 1), (Ownership::Owned, 0)] {
            // SAFETY: the pool is live and ours.
            let pool = unsafe { context.import_memory_pool(raw, ownership) }.unwrap();
            assert_eq!(pool.as_raw(), raw);
            stream.alloc_from::<u8>(&pool, 1).unwrap();
            drop(pool);
            assert_eq!(sim.ledger().count(kind::MEMORY_POOL), left);
        }
    });
}

#[test]
fn another_library_can_launch_our_graph_and_wait_for_our_fence() {
    on(machine(), |_, context, stream| {
        let (driver, mut values) = (context.device().driver(), stream.alloc(4).unwrap());
        let mut recording = stream.record();
        recording.fill(&mut values, 7_u32).unwrap();
        let graph = recording.finish().unwrap();
        assert_eq!(graph.as_raw::<CUstream>(), None);
        let exec = graph.as_raw::<CUgraphExec>().unwrap();
        let uses = [Argument::in_out(values.view_mut())];
        foreign(stream, uses, |raw| raw!(driver, cuGraphLaunch(exec, raw))).unwrap();

        let (fence, unasked) = (stream.fence().unwrap(), stream.fence().unwrap());
        assert_fails(
            fence.as_raw::<CUstream>(),
            ErrorKind::InvalidInput,
            &["has no"],
        );
        let event = fence.as_raw::<CUevent>().unwrap().unwrap();
        raw!(driver, cuStreamWaitEvent(null_mut(), event, 0));
        assert_eq!(their_download(driver, values.as_raw()), [7; 4]);

        // The stream has released its events, but not one that was lent.
        stream.synchronize().unwrap();
        raw!(driver, cuEventQuery(event));
        assert_eq!(unasked.as_raw::<CUevent>().unwrap(), None);
    });
}

#[test]
fn the_legacy_stream_can_be_imported_and_is_never_destroyed() {
    for ownership in BOTH {
        for raw in [null_mut(), cuda::sys::CU_STREAM_LEGACY] {
            on(machine(), |_, context, ours| {
                // SAFETY: the legacy stream lasts as long as its context.
                let legacy = unsafe { context.import_queue(raw, ownership) }.unwrap();
                assert_eq!(
                    ours.download(legacy.upload(&[1, 2]).unwrap()).unwrap(),
                    [1, 2]
                );
                legacy.close().unwrap();
            });
        }
    }
}

#[test]
fn closing_borrowed_memory_waits_for_our_work_and_leaves_it_allocated() {
    on(machine(), |_, context, stream| {
        let driver = context.device().driver();
        let address = their_memory(driver);
        let mut buffer = import(context, address, Ownership::Borrowed);
        assert_eq!(
            (buffer.kind(), buffer.as_raw()),
            (MemoryKind::Imported, address)
        );
        assert_eq!(stream.download(&buffer).unwrap(), [5; 4]);
        stream.fill(buffer.slice_mut(2..).unwrap(), 9).unwrap();
        buffer.close().unwrap();
        assert_eq!(their_download(driver, address), [5, 5, 9, 9]);
        raw!(driver, cuMemFree_v2(address));
    });
}

#[test]
fn owned_memory_is_freed_after_its_work_and_never_pooled() {
    on(machine(), |sim, context, stream| {
        let mut buffer = import(
            context,
            their_memory(context.device().driver()),
            Ownership::Owned,
        );
        stream.fill(&mut buffer, 9).unwrap();
        sim.hold(0);
        drop(buffer);
        assert_eq!(sim.ledger().count(kind::DEVICE_MEMORY), 1);
        sim.release(0);
        stream.synchronize().unwrap();
        assert_eq!(sim.ledger().count(kind::DEVICE_MEMORY), 0);
    });
}

#[test]
fn memory_that_is_refused_stays_its_makers() {
    on(machine(), |_, context, _| {
        let driver = context.device().driver();
        let address = their_memory(driver);
        for (address, len, kind) in [
            (0, 1, ErrorKind::InvalidInput),
            (address + 1, 1, ErrorKind::InvalidInput),
            (address, usize::MAX, ErrorKind::TooLarge),
        ] {
            // SAFETY: each of these is refused.
            assert_fails(
                unsafe { context.import_memory::<u32>(address, len, Ownership::Owned) },
                kind,
                &[],
            );
        }
        raw!(driver, cuMemFree_v2(address));
    });
}

#[test]
fn foreign_work_is_ordered_against_other_streams_and_keeps_its_buffers() {
    on(machine(), |sim, context, stream| {
        let (driver, other) = (context.device().driver(), context.queue().unwrap());
        let (mut source, mut target) = (
            other.upload(&[3u32; 4]).unwrap(),
            other.alloc_zeroed::<u32>(4).unwrap(),
        );
        let (from, to) = (source.as_raw(), target.as_raw());
        sim.bind_other_cuda_context(1);
        let uses = [
            Argument::input(source.view()),
            Argument::in_out(target.view_mut()),
        ];
        let answer = foreign(stream, uses, |raw| {
            assert_eq!(
                (raw, sim.current_cuda_context()),
                (stream.as_raw(), context.as_raw().addr())
            );
            raw!(driver, cuMemcpyAsync(to, from, 16, raw));
            42
        });
        assert_eq!(answer.unwrap(), 42);
        other.fill(&mut source, 99).unwrap();
        assert_eq!(other.download(&target).unwrap(), [3; 4]);

        let address = their_memory(driver);
        let mut doomed = import(context, address, Ownership::Owned);
        foreign(stream, [Argument::in_out(doomed.view_mut())], |raw| {
            their_fill(driver, address, 1, raw)
        })
        .unwrap();
    });
}

#[test]
fn the_host_waits_for_foreign_work_on_a_host_buffer() {
    on(machine(), |_, context, stream| {
        let mut pinned = context.alloc_pinned::<u32>(4).unwrap();
        let (driver, address) = (context.device().driver(), pinned.as_raw());
        foreign(stream, [Argument::in_out(pinned.view_mut())], |raw| {
            their_fill(driver, address, 8, raw)
        })
        .unwrap();
        assert_eq!(pinned.read().unwrap(), [8; 4]);
    });
}

#[test]
fn a_panic_in_foreign_work_reaches_the_caller_and_what_was_queued_is_tracked() {
    on(machine(), |_, context, stream| {
        let mut buffer = stream.alloc_zeroed::<u32>(4).unwrap();
        let (driver, address) = (context.device().driver(), buffer.as_raw());
        let panic = catch_unwind(AssertUnwindSafe(|| {
            foreign(stream, [Argument::in_out(buffer.view_mut())], |raw| {
                their_fill(driver, address, 8, raw);
                std::panic::resume_unwind(Box::new("theirs"))
            })
        }));
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"theirs"));
        assert_eq!(context.queue().unwrap().download(&buffer).unwrap(), [8; 4]);
        stream.fill(&mut buffer, 1).unwrap();
        assert_eq!(stream.download(&buffer).unwrap(), [1; 4]);
    });
}

#[test]
fn inside_foreign_work_our_calls_fail_and_our_drops_wait() {
    on(machine(), |sim, context, stream| {
        let mut busy = stream.alloc_ordered::<u32>(4).unwrap();
        stream.fill(&mut busy, 1).unwrap();
        let event = stream.event().unwrap();
        foreign(stream, [], |_| {
            let before = sim.call_count();
            assert_fails(stream.synchronize(), ErrorKind::InCallback, &[]);
            assert_fails(stream.fill(&mut busy, 2), ErrorKind::InCallback, &[]);
            assert_fails(context.alloc::<u8>(1), ErrorKind::InCallback, &[]);
            assert_fails(foreign(stream, [], |_| ()), ErrorKind::InCallback, &[]);
            drop((busy, event));
            assert_eq!(sim.call_count(), before);
        })
        .unwrap();
        stream.synchronize().unwrap();
        assert_eq!(sim.ledger().count(kind::STREAM_ORDERED_MEMORY), 0);
    });
}

#[test]
fn foreign_work_does_not_run_with_another_contexts_buffer_or_on_a_lost_device() {
    on(machine(), |sim, context, stream| {
        let elsewhere = context
            .device()
            .create_context()
            .unwrap()
            .alloc::<u8>(1)
            .unwrap();
        let refused = foreign(stream, [Argument::input(elsewhere.view())], |_| {
            panic!("it ran")
        });
        assert_fails(
            refused,
            ErrorKind::InvalidInput,
            &["argument 0", "another context"],
        );

        let _busy = stream.alloc_zeroed::<u8>(1).unwrap();
        sim.lose_device(0);
        assert_fails(stream.synchronize(), ErrorKind::DeviceLost, &[]);
        assert_fails(
            foreign(stream, [], |_| panic!("it ran")),
            ErrorKind::DeviceLost,
            &[],
        );
    });
}

#[test]
fn half_precision_numbers_work_as_elements_and_as_arguments() {
    // CUDA C++ passes `__half` as a struct, and clang passes `_Float16` as 16 bits.
    const PTX: &str = "
        .version 7.0
        .target sm_80
        .address_size 64
        .visible .entry mix(.param .align 2 .b8 a[2], .param .b16 b, .param .u64 x, .param .u64 y) { ret; }";
    fn mix(group: &Group, a: f16, b: bf16, x: &[f16], mut y: Items<bf16>) {
        for (y, x) in y.iter_mut().zip(&x[group.items_below(x.len())]) {
            *y = bf16::from_f32((a * *x).to_f32()) + b + *y;
        }
    }
    const IMAGE: Image = Image::new(&[]).with_host(&[HostKernel::new("mix", &mix)]);

    on(machine().register(IMAGE), |_, context, stream| {
        // SAFETY: this is our own kernel.
        let module = unsafe { context.load(PTX) }.unwrap();
        let mix: Function<(f16, bf16, In<f16>, InOut<bf16>)> = module.kernel("mix").unwrap();
        let x = stream.upload(&[1.0, 2.0, -0.5].map(f16::from_f32)).unwrap();
        let mut y = stream.alloc(3).unwrap();
        stream.fill(&mut y, bf16::from_f32(10.0)).unwrap();
        let args = (f16::from_f32(1.5), bf16::from_f32(0.25), &x, &mut y);
        // SAFETY: the kernel has an item for each element.
        unsafe { stream.launch(&mix, Launch::linear(3, 1), args) }.unwrap();
        assert_eq!(
            stream.download(y).unwrap(),
            [11.75, 13.25, 9.5].map(bf16::from_f32)
        );

        let widened = module.kernel::<(f32, bf16, In<f16>, InOut<bf16>)>("mix");
        assert_fails(widened, ErrorKind::SignatureMismatch, &["parameter 0"]);
    });
}

#[test]
fn a_recording_holds_foreign_work_between_launches_that_change() {
    on(machine(), |sim, context, stream| {
        let (driver, saxpy) = (context.device().driver(), rig::load_saxpy(context).unwrap());
        let x = stream.upload(&[1f32]).unwrap();
        let [mut y, mut copy] = [(); 2].map(|()| stream.alloc_zeroed::<f32>(1).unwrap());
        let (from, to, one) = (y.as_raw(), copy.as_raw(), Launch::linear(1, 1));
        let work = |raw| raw!(driver, cuMemcpyAsync(to, from, 4, raw));
        let mut recording = stream.record();
        // SAFETY: each buffer has one element, and the foreign copy is given both of its own.
        unsafe {
            recording
                .launch(&saxpy, one, (Named::new("a", 1.0), &x, &mut y, 1))
                .unwrap();
            let uses = [Argument::input(y.view()), Argument::in_out(copy.view_mut())];
            recording.foreign(uses, work).unwrap();
            let panics = || recording.foreign([], |_| panic!("in the other library"));
            assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
            recording
                .launch(&saxpy, one, (Named::new("b", 10.0), &x, &mut copy, 1))
                .unwrap();
        }
        let mut graph = recording.finish().unwrap();
        assert_eq!(stream.download(&copy).unwrap(), [0.0]);
        drop(y);
        stream.replay(&graph).unwrap();
        assert_eq!(stream.download(&copy).unwrap(), [11.0]);

        graph.set("a", 1f32).unwrap();
        graph.set("b", 20f32).unwrap();
        let before = sim.calls();
        (0..2).for_each(|_| stream.replay(&graph).unwrap());
        let calls = sim.calls().since(&before);
        let counts = ["cuGraphExecKernelNodeSetParams", "cuGraphLaunch"].map(|it| calls.count(it));
        assert_eq!(counts, [1, 2]);
        assert_eq!(context.queue().unwrap().download(&copy).unwrap(), [23.0]);
    });
}
