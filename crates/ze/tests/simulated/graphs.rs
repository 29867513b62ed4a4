//! Graphs, as regular command lists on command queues.

use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, Simulator, kind};
use ze::{Buffer, Engine, Graph, Launch, Priority, Queue, Result};

use crate::rig::{UNKNOWN, load, run};

/// A graph that adds 3 to each element of the buffer, through a fill and a kernel.
pub fn adder(queue: &Queue) -> Result<(Graph, Buffer<f32>)> {
    let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    let (mut x, mut y) = (queue.alloc(4)?, queue.alloc_zeroed(4)?);
    let mut recording = queue.record();
    recording.fill(&mut x, 1.5)?;
    // SAFETY: both buffers have 4 elements.
    unsafe { recording.launch(&kernel, Launch::linear(4, 4), (2.0, &x, &mut y, 4)) }?;
    Ok((recording.finish()?, y))
}

fn executions(sim: &Simulator) -> u64 {
    sim.calls().count("zeCommandQueueExecuteCommandLists")
}

fn a_replay_executes_one_list_and_creates_nothing(builder: Builder) {
    run(builder, |sim, queue| {
        let (graph, sums) = adder(queue)?;
        let replay = || queue.replay(&graph).and_then(|()| queue.fence()?.wait());
        replay()?;
        let before = sim.calls();
        for _ in 0..5 {
            sim.run_pending();
            replay()?;
        }
        let calls = sim.calls().since(&before);
        assert_eq!(calls.count("zeCommandQueueExecuteCommandLists"), 5);
        assert!(
            calls
                .in_order()
                .iter()
                .all(|call| !call.contains("Create") && !call.contains("Kernel"))
        );
        assert_eq!(queue.download(&sums)?, [18.0; 4]);
        Ok(())
    });
}

fn a_list_that_is_still_pending_is_not_executed_again_and_nothing_blocks(builder: Builder) {
    run(builder, |sim, queue| {
        let (graph, sums) = adder(queue)?;
        sim.hold(0);
        (0..3).try_for_each(|_| queue.replay(&graph))?;
        drop(graph);
        assert_eq!((executions(sim), sim.ledger().count(kind::FENCE)), (1, 1));
        sim.release(0);
        assert_eq!(queue.download(&sums)?, [9.0; 4]);
        assert_eq!(sim.ledger().count(kind::FENCE), 0);
        Ok(())
    });
}

fn a_list_that_failed_to_start_is_not_taken_for_idle(builder: Builder) {
    run(builder, |sim, queue| {
        let (graph, sums) = adder(queue)?;
        queue.replay(&graph)?;
        queue.synchronize()?;
        sim.run_pending();
        sim.hold(0);
        sim.fail("zeCommandQueueExecuteCommandLists", Mode::Once, UNKNOWN);
        assert!(queue.replay(&graph).is_err());
        queue.replay(&graph)?;
        sim.release(0);
        assert_eq!((queue.download(&sums)?, executions(sim)), (vec![6.0; 4], 2));
        Ok(())
    });
}

fn a_list_moves_between_queues_and_outlives_them(builder: Builder) {
    run(builder, |sim, queue| {
        let (graph, sums) = adder(queue)?;
        for _ in 0..3 {
            let passing = queue.context().queue()?;
            passing.replay(&graph)?;
            passing.close()?;
            sim.run_pending();
        }
        assert_eq!(executions(sim), 3);
        assert_eq!(sim.ledger().count(kind::COMMAND_QUEUE), 1);
        graph.close()?;
        assert_eq!(sim.ledger().count(kind::COMMAND_QUEUE), 0);
        assert_eq!(queue.download(&sums)?, [9.0; 4]);
        Ok(())
    });
}

fn the_copy_engine_replays_a_graph_step_by_step(builder: Builder) {
    run(builder, |sim, queue| {
        let mut first = queue.alloc(6)?;
        let mut second = queue.alloc(6)?;
        let mut recording = queue.record();
        recording.fill(&mut first, 0x0102u16)?;
        recording.copy(&mut second, &first)?;
        queue
            .context()
            .queue_on(Engine::Copy, Priority::Normal)?
            .replay(&recording.finish()?)?;
        assert_eq!(queue.download(&second)?, vec![0x0102; 6]);
        assert_eq!(executions(sim), 0);
        Ok(())
    });
}

in_both_versions!(
    a_replay_executes_one_list_and_creates_nothing,
    a_list_that_is_still_pending_is_not_executed_again_and_nothing_blocks,
    a_list_that_failed_to_start_is_not_taken_for_idle,
    a_list_moves_between_queues_and_outlives_them,
    the_copy_engine_replays_a_graph_step_by_step,
);
