//! Large uploads and downloads, which a queue of the compute engine passes to the copy engine.

use std::sync::mpsc;
use std::time::Duration;

use offload_kernels::saxpy;
use offload_sim::Builder;
use ze::{Engine, Launch, Priority, Queue, Result, Signaller};

use crate::rig::{self, calls_during, load};

/// This many words are a large copy.
const LARGE: usize = 64 << 10;

in_both_versions!(
    a_large_copy_runs_while_the_compute_engine_is_held_up,
    kernels_and_copies_keep_their_order_with_few_events,
    a_copy_behind_an_event_of_the_hosts_leaves_the_copy_engine_free,
    a_device_with_no_copy_engine_gets_no_second_list,
);

fn a_large_copy_runs_while_the_compute_engine_is_held_up(builder: Builder) {
    rig::run(builder.ze_share_hardware_queues(), |_, queue| {
        let first = || (queue.context()).command_queue(Engine::Compute, 0, Priority::Normal);
        let (held, copier) = (first()?, first()?);
        let ((go, gate), (report, outcome)) = (mpsc::channel(), mpsc::channel());
        held.callback(move || _ = report.send(gate.recv_timeout(Duration::from_secs(60))))?;
        let values = Vec::from_iter(0..LARGE as u32);
        assert!(copier.download(copier.upload(&values)?)? == values);
        _ = go.send(());
        held.synchronize()?;
        assert_eq!(
            outcome.recv(),
            Ok(Ok(())),
            "the copies waited for the callback"
        );
        Ok(())
    });
}

/// Adds two to the first element of a large buffer in each round, by way of the host.
pub fn add_through_the_host(queue: &Queue, rounds: u8) -> Result<()> {
    let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    let (x, mut y) = (queue.upload(&[1.0])?, queue.alloc(LARGE)?);
    let mut on_host = queue.context().alloc_pinned(LARGE)?;
    for _ in 0..rounds {
        queue.copy(&mut y, &on_host)?;
        // SAFETY: both buffers have an element.
        unsafe { queue.launch(&kernel, Launch::linear(1, 1), (2.0, &x, &mut y, 1)) }?;
        queue.copy(&mut on_host, &y)?;
    }
    assert_eq!(on_host.read()?[0], 2.0 * f32::from(rounds));
    Ok(())
}

fn kernels_and_copies_keep_their_order_with_few_events(builder: Builder) {
    rig::run(builder, |sim, queue| {
        (0..20).try_for_each(|_| add_through_the_host(queue, 2))?;
        assert_eq!(sim.calls().count("zeCommandListCreateImmediate"), 2);
        assert!(sim.calls().count("zeEventCreate") <= 12);
        Ok(())
    });
}

fn a_copy_behind_an_event_of_the_hosts_leaves_the_copy_engine_free(builder: Builder) {
    rig::run(builder.ze_share_hardware_queues(), |sim, queue| {
        let event = queue.context().event_pool(1)?.event(Signaller::Host)?;
        queue.wait_for_event(&event)?;
        let (uploaded, calls) = calls_during(sim, || queue.upload(&vec![1u32; LARGE]));
        event.signal()?;
        assert!(!calls.contains(&"zeCommandListCreateImmediate".into()));
        assert!(queue.download(uploaded?)? == vec![1; LARGE]);
        Ok(())
    });
}

fn a_device_with_no_copy_engine_gets_no_second_list(builder: Builder) {
    rig::run(builder.ze_copy_engines(0), |sim, queue| {
        add_through_the_host(queue, 2)?;
        assert_eq!(sim.calls().count("zeCommandListCreateImmediate"), 1);
        Ok(())
    });
}
