//! How queues are laid on the hardware's.

use std::sync::mpsc;
use std::time::Duration;

use offload_sim::Builder;

use crate::graphs::adder;
use crate::rig::run;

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

in_both_versions!(a_callback_holds_up_no_other_queue_while_hardware_queues_last);
