//! The user's own command queues, with their regular lists and fences.

use offload_expect::PATIENCE;
use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, kind};
use ze::{
    Argument, Buffer, BuildLog, CommandList, CommandQueue, Engine, ErrorKind, EventPool,
    ExecutionFence, Launch, PoolEvent, Priority, Queue, Result, Signaller, Target,
};

use crate::rig::{UNKNOWN, assert_fails, load, run};

const _: () = {
    const fn is_shareable<T: Send + Sync + std::fmt::Debug>() {}
    is_shareable::<(BuildLog, EventPool, PoolEvent)>();
    is_shareable::<(CommandQueue, CommandList, ExecutionFence)>();
};

fn command_queue(queue: &Queue, engine: Engine, index: u32) -> Result<CommandQueue> {
    (queue.context()).command_queue(engine, index, Priority::Normal)
}

/// A list that adds 3 to each element of the buffer. It alone holds its module and its other buffer.
pub fn adder(queue: &CommandQueue) -> Result<(CommandList, Buffer<f32>)> {
    let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    let (x, mut y) = (queue.upload(&[1.5; 4])?, queue.alloc_zeroed(4)?);
    let mut commands = queue.record();
    // SAFETY: both buffers have 4 elements.
    unsafe { commands.launch(&kernel, Launch::linear(4, 4), (2.0, &x, &mut y, 4)) }?;
    Ok((queue.command_list(commands)?, y))
}

fn the_example_is_right(builder: Builder) {
    run(builder, |_, queue| {
        crate::example::run(queue.context().device()).unwrap();
        Ok(())
    });
}

fn each_execution_is_the_drivers_and_is_ordered_with_other_queues(builder: Builder) {
    run(builder, |sim, queue| {
        let first = command_queue(queue, Engine::Compute, 1)?;
        let second = command_queue(queue, Engine::Compute, 3)?;
        let (mut list, mut sums) = adder(&first)?;
        queue.fill(&mut sums, 1.0)?;
        for executor in [&first, &first, &second] {
            executor.execute(&mut list, [])?;
        }
        assert_eq!(queue.download(&sums)?, [10.0; 4]);
        let calls = [
            "zeCommandQueueExecuteCommandLists",
            "zeFenceCreate",
            "zeCommandQueueCreate",
        ];
        assert_eq!(calls.map(|name| sim.calls().count(name)), [3, 2, 2]);
        Ok(())
    });
}

fn a_fence_is_of_one_execution_and_outlives_its_list_and_queue(builder: Builder) {
    run(builder, |sim, queue| {
        let queue = command_queue(queue, Engine::Compute, 0)?;
        let (mut list, _) = adder(&queue)?;
        let first = queue.execute(&mut list, [])?;
        let start = queue.context().event_pool(1)?.event(Signaller::Host)?;
        queue.wait_for_event(&start)?;
        let second = queue.execute(&mut list, [])?;
        drop(list);
        sim.run_pending();
        assert_ne!(first.as_raw(), second.as_raw());
        assert!(first.is_done()? && !second.is_done()?);
        assert_eq!(sim.ledger().count(kind::MODULE), 1);
        start.signal()?;
        queue.close()?;
        assert_eq!(sim.ledger().count(kind::MODULE), 0);
        first.close().and(second.close())?;
        assert_eq!(sim.ledger().count(kind::COMMAND_QUEUE), 0);
        Ok(())
    });
}

fn the_copy_engine_executes_a_list_of_its_own(builder: Builder) {
    run(builder, |sim, queue| {
        let copier = command_queue(queue, Engine::Copy, 0)?;
        let (mut device, mut host) = (copier.alloc(6)?, copier.context().alloc_pinned(6)?);
        let mut commands = copier.record();
        commands.fill(&mut device, 0x0102u16)?;
        commands.copy(&mut host, &device)?;
        let mut list = copier.command_list(commands)?;
        assert_fails(
            copier.execute(&mut list, []),
            ErrorKind::InvalidInput,
            &["lend it"],
        );
        copier.execute(&mut list, [Argument::in_out(host.view_mut())])?;
        assert_eq!(host.read()?, [0x0102; 6]);
        assert_eq!(sim.calls().count("zeCommandQueueExecuteCommandLists"), 1);
        list.close()
    });
}

fn the_index_chooses_the_hardware_queue(builder: Builder) {
    run(builder.ze_share_hardware_queues(), |sim, queue| {
        let [held, same, other] =
            [2, 2, 3].map(|index| command_queue(queue, Engine::Compute, index));
        let (held, same, other) = (held?, same?, other?);
        let start = queue.context().event_pool(1)?.event(Signaller::Host)?;
        held.wait_for_event(&start)?;
        let behind = same.fence()?;
        assert!(other.fence()?.wait_timeout(PATIENCE)?);
        sim.run_pending();
        assert!(!behind.is_done()?);
        Ok(())
    });
}

fn what_the_driver_forbids_is_refused(builder: Builder) {
    run(builder, |_, queue| {
        let (device, invalid) = (queue.context().device(), ErrorKind::InvalidInput);
        assert_eq!(device.hardware_queues(Engine::Compute), 4);
        assert_fails(
            command_queue(queue, Engine::Compute, 4),
            invalid,
            &["it has 4"],
        );
        let compute = command_queue(queue, Engine::Compute, 0)?;
        let copier = command_queue(queue, Engine::Copy, 0)?;
        let stranger = command_queue(&device.create_context()?.queue()?, Engine::Compute, 0)?;
        let (mut list, _) = adder(&compute)?;
        assert_fails(adder(&copier), ErrorKind::Unsupported, &["no kernels"]);
        assert_fails(copier.execute(&mut list, []), invalid, &["Engine::Compute"]);
        assert_fails(
            stranger.execute(&mut list, []),
            invalid,
            &["another context"],
        );
        assert_fails(
            stranger.command_list(queue.record()),
            invalid,
            &["another context"],
        );
        assert_fails(compute.command_list(queue.record()), invalid, &["nothing"]);
        Ok(())
    });
}

fn a_list_that_failed_to_start_is_never_executed_again(builder: Builder) {
    run(builder, |sim, queue| {
        let queue = command_queue(queue, Engine::Compute, 0)?;
        let (mut list, sums) = adder(&queue)?;
        let call = "zeCommandQueueExecuteCommandLists";
        sim.fail(call, Mode::Once, UNKNOWN);
        assert_fails(queue.execute(&mut list, []), ErrorKind::Driver, &[call]);
        assert_fails(
            queue.execute(&mut list, []),
            ErrorKind::Driver,
            &["record it again"],
        );
        assert_eq!(queue.download(&sums)?, [0.0; 4]);
        Ok(())
    });
}

in_both_versions!(
    the_example_is_right,
    each_execution_is_the_drivers_and_is_ordered_with_other_queues,
    a_fence_is_of_one_execution_and_outlives_its_list_and_queue,
    the_copy_engine_executes_a_list_of_its_own,
    the_index_chooses_the_hardware_queue,
    what_the_driver_forbids_is_refused,
    a_list_that_failed_to_start_is_never_executed_again,
);
