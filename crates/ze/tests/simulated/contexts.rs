//! Setting a context up, its engines and memory, and losing it.

use offload_kernels::saxpy;
use offload_sim::{Builder, Excuse, Mode, kind};
use ze::{Engine, ErrorKind, Launch, Priority};

use crate::rig::{UNKNOWN, assert_fails, calls_during, load, open, run};

fn a_failed_set_up_destroys_what_was_made_newest_first(builder: Builder) {
    for (step, undone) in [
        ("zeEventPoolCreate", &["zeContextDestroy"][..]),
        (
            "zeMemAllocHost",
            &["zeEventPoolDestroy", "zeContextDestroy"],
        ),
    ] {
        let sim = builder.build();
        let device = open(&sim).unwrap().device(0).unwrap();
        sim.fail(step, Mode::Once, UNKNOWN);
        let (result, calls) = calls_during(&sim, || device.context());
        let error = assert_fails(result, ErrorKind::Driver, &[step]);
        assert!(error.undo_failures().is_empty());
        assert_eq!(calls.rsplit(|call| call == step).next().unwrap(), undone);
        assert_eq!(sim.ledger().live, []);

        device.context().unwrap().close().unwrap();
        sim.assert_clean();
    }
}

fn a_failed_undo_is_reported_after_the_original_cause(builder: Builder) {
    for failing in [
        &["zeEventPoolCreate", "zeContextDestroy"][..],
        &["zeMemAllocHost", "zeEventPoolDestroy"],
        &["zeMemAllocHost", "zeEventPoolDestroy", "zeContextDestroy"],
    ] {
        let sim = builder.build();
        failing
            .iter()
            .for_each(|call| sim.fail(*call, Mode::Once, UNKNOWN));
        let result = open(&sim).unwrap().device(0).unwrap().context();
        let error = assert_fails(result, ErrorKind::Driver, failing);
        let causes = [&error].into_iter().chain(error.undo_failures());
        assert_eq!(
            Vec::from_iter(causes.filter_map(|cause| cause.call())),
            failing
        );
        assert_eq!(sim.calls().count("zeContextDestroy"), 1);
        sim.assert_clean();
    }
}

fn closing_destroys_the_pools_and_then_the_context(builder: Builder) {
    let sim = builder.build();
    let context = open(&sim).unwrap().device(0).unwrap().context().unwrap();
    let (closed, calls) = calls_during(&sim, || context.close());
    closed.unwrap();
    assert_eq!(
        calls,
        ["zeMemFree", "zeEventPoolDestroy", "zeContextDestroy"]
    );
}

fn after_a_loss_only_the_context_is_destroyed(builder: Builder) {
    let sim = builder.build();
    let context = open(&sim).unwrap().device(0).unwrap().context().unwrap();
    let queue = context.queue().unwrap();
    let module = load(&context, saxpy::SPIRV).unwrap();
    let held = (
        queue.upload(&[1u8]).unwrap(),
        queue.event().unwrap(),
        module,
    );
    sim.lose_device(0);
    assert_fails(
        queue.synchronize(),
        ErrorKind::DeviceLost,
        &["ZE_RESULT_ERROR_DEVICE_LOST"],
    );
    let ((), calls) = calls_during(&sim, || drop((context, queue, held)));
    assert_eq!(calls, ["zeContextDestroy"]);
    sim.assert_clean();
}

fn a_queue_that_cannot_be_resumed_after_a_callback_fails_and_does_not_hang(builder: Builder) {
    let sim = builder.build();
    let context = open(&sim).unwrap().device(0).unwrap().context().unwrap();
    let queue = context.queue().unwrap();
    sim.fail("zeEventHostSignal", Mode::FromThenOn, UNKNOWN);
    queue.callback(|| ()).unwrap();
    let result = queue.synchronize();
    assert_fails(result, ErrorKind::DeviceLost, &["zeEventHostSignal"]);
    drop((queue, context));
    // The list still waits, so its context must stay.
    let ledger = sim.ledger();
    assert_eq!(ledger.count(kind::CONTEXT), 1);
    assert_eq!(&*ledger.violations, &[][..]);
    assert!(
        ledger
            .live
            .iter()
            .all(|left| left.excuse != Some(Excuse::DeviceLost))
    );
}

fn a_list_outlives_the_barrier_of_a_command_that_failed(builder: Builder) {
    run(builder, |sim, queue| {
        let mut buffer = queue.alloc(4)?;
        queue.event()?.close()?;
        sim.fail("zeCommandListAppendMemoryFill", Mode::Once, UNKNOWN);
        let result = queue.fill(&mut buffer, 1u8);
        assert_fails(result, ErrorKind::Driver, &["MemoryFill"]);
        // An old driver's list cannot be waited for without one.
        sim.fail("zeCommandListAppendBarrier", Mode::FromThenOn, UNKNOWN);
        Ok(())
    });
}

fn the_copy_engine_copies_and_fills_in_order_with_the_compute_engine(builder: Builder) {
    for engines in [2, 0] {
        run(builder.clone().ze_copy_engines(engines), |_, queue| {
            let context = queue.context();
            assert_eq!(context.device().has_copy_engine(), engines > 0);
            let copier = context.queue_on(Engine::Copy, Priority::Low)?;
            let kernel = load(context, saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
            let mut x = copier.alloc(9000)?;
            let mut y = copier.upload(&[10.0; 9000])?;
            copier.fill(&mut x, 1.5)?;
            // SAFETY: both buffers have 9000 elements.
            let mut launch_on = |queue: &ze::Queue| unsafe {
                queue.launch(&kernel, Launch::linear(9000, 64), (2.0, &x, &mut y, 9000))
            };
            assert_fails(launch_on(&copier), ErrorKind::Unsupported, &["copy engine"]);
            launch_on(queue)?;
            assert_eq!(copier.download(&y)?, [13.0; 9000]);
            Ok(())
        });
    }
}

fn a_fill_reaches_the_driver_only_with_a_pattern_that_it_takes(builder: Builder) {
    run(builder.ze_max_fill_pattern(16, 1), |sim, queue| {
        let mut bytes = queue.alloc::<u8>(200)?;
        for (start, len, direct) in [
            (0, 1, 1),
            (0, 2, 1),
            (16, 16, 1),
            (0, 3, 0),
            (0, 32, 0),
            (1, 4, 0),
        ] {
            let pattern = Vec::from_iter(1..=len as u8);
            let range = start..start + 5 * len;
            let before = sim.calls();
            queue.fill_bytes(bytes.slice_mut(range.clone())?, &pattern)?;
            assert_eq!(
                sim.calls()
                    .since(&before)
                    .count("zeCommandListAppendMemoryFill"),
                direct
            );
            assert_eq!(queue.download(bytes.slice(range)?)?, pattern.repeat(5));
        }
        Ok(())
    });
}

in_both_versions!(
    a_failed_set_up_destroys_what_was_made_newest_first,
    a_failed_undo_is_reported_after_the_original_cause,
    closing_destroys_the_pools_and_then_the_context,
    after_a_loss_only_the_context_is_destroyed,
    a_queue_that_cannot_be_resumed_after_a_callback_fails_and_does_not_hang,
    a_list_outlives_the_barrier_of_a_command_that_failed,
    the_copy_engine_copies_and_fills_in_order_with_the_compute_engine,
    a_fill_reaches_the_driver_only_with_a_pattern_that_it_takes,
);

#[test]
fn free_memory_follows_the_allocations_of_every_context() {
    run(Builder::ze().memory(1 << 30), |_, queue| {
        let (context, other) = (queue.context(), queue.context().device().create_context()?);
        let _buffers = (
            context.alloc::<u8>(1 << 20)?,
            context.alloc_pinned::<u8>(1 << 20)?,
        );
        drop(other.alloc::<u8>(1 << 19)?);
        assert_eq!(context.memory_usage()?.free, (1 << 30) - (3 << 19));
        other.close()?;
        assert_eq!(context.memory_usage()?.free, (1 << 30) - (1 << 20));
        let result = context.alloc_pinned::<u8>(2 << 30);
        assert_fails(result, ErrorKind::TooLarge, &["limit for one allocation"]);
        Ok(())
    });
}

#[test]
fn an_old_driver_is_given_only_so_many_patterns_to_hold() {
    for (builder, direct) in [(Builder::ze_old(), 64), (Builder::ze(), 100)] {
        run(builder, |sim, queue| {
            let fills = || sim.calls().count("zeCommandListAppendMemoryFill");
            let mut buffer = queue.alloc(3)?;
            (1..=100u32).try_for_each(|value| queue.fill(&mut buffer, value))?;
            assert_eq!((fills(), queue.download(&buffer)?), (direct, vec![100; 3]));
            queue.fill(&mut buffer, 0)?;
            assert_eq!(fills(), direct + 1);
            Ok(())
        });
    }
}
