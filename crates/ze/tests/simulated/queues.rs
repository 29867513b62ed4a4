//! How queues are laid on the hardware's.

use std::sync::mpsc;
use std::time::Duration;

use offload_kernels::saxpy;
use offload_sim::Builder;
use ze::Priority;

use crate::graphs::adder;
use crate::rig::{load, run, run_saxpy};

fn a_callback_holds_up_no_other_queue_while_hardware_queues_last(builder: Builder) {
    run(builder.ze_share_hardware_queues(), |_, paused| {
        let context = paused.context();
        // The device has four, and a queue that is gone takes up none.
        (0..3).try_for_each(|_| context.queue()?.close())?;
        let others = [context.queue()?, context.queue()?, context.queue()?];
        let (graph, sums) = adder(&others[0])?;
        let (release, released) = mpsc::channel::<()>();
        paused.callback(move || _ = released.recv())?;
        for other in &others {
            other.replay(&graph)?;
            assert!(other.fence()?.wait_timeout(Duration::from_secs(20))?);
        }
        drop(release);
        assert_eq!(paused.download(&sums)?, [9.0; 4]);
        Ok(())
    });
}

fn a_queue_of_each_priority_runs_kernels(builder: Builder) {
    run(builder, |_, queue| {
        let (context, module) = (queue.context(), load(queue.context(), saxpy::SPIRV)?);
        [Priority::Low, Priority::High]
            .into_iter()
            .try_for_each(|priority| run_saxpy(&context.queue_with_priority(priority)?, &module))
    });
}

in_both_versions!(
    a_callback_holds_up_no_other_queue_while_hardware_queues_last,
    a_queue_of_each_priority_runs_kernels,
);
