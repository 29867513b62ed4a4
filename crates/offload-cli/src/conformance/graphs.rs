//! Work that is recorded once and replayed.

use anyhow::Result;
use offload::{Argument, Buffer, Graph, Launch, Source, Target};
use offload_kernels::conformance::ADD;

use super::compare::same;
use super::rig::{GROUP, Rig, floats, stall};

cases![replayed, across_queues, lent_host_memory];

const N: u32 = 3001;
const LEN: usize = N as usize;

/// Records `total += step + 1`. The graph alone holds its kernel and its scratch memory.
fn record(rig: &Rig, total: &mut Buffer<f32>, step: impl Source<f32>) -> Result<Graph> {
    let (add, launch) = (rig.kernel(ADD)?, Launch::linear(N, GROUP));
    let (mut first, mut second) = (rig.queue.alloc(LEN)?, rig.queue.alloc(LEN)?);
    let mut recording = rig.queue.record();
    recording.fill(&mut first, 1.0)?;
    // SAFETY: `add` touches the N elements of each buffer, one per item.
    unsafe {
        recording.launch(&add, launch, (&first, step, &mut second, N))?;
        recording.launch(&add, launch, (&*total, &second, &mut first, N))?;
    }
    recording.copy(total.view_mut(), &first)?;
    Ok(recording.finish()?)
}

fn total_after(replays: u8, step: &[f32]) -> Vec<f32> {
    step.iter()
        .map(|step| f32::from(replays) * (step + 1.0))
        .collect()
}

fn replayed(rig: &Rig) -> Result<()> {
    let (queue, step) = (&rig.queue, floats(LEN));
    let mut total = queue.alloc_zeroed(LEN)?;
    let graph = record(rig, &mut total, queue.upload(&step)?)?;
    same("before any replay", &queue.download(&total)?, &[0.0; LEN])?;
    (0..5).try_for_each(|_| queue.replay(&graph))?;
    same(
        "after five replays",
        &queue.download(&total)?,
        &total_after(5, &step),
    )?;
    Ok(graph.close()?)
}

fn across_queues(rig: &Rig) -> Result<()> {
    let (slow, quick, step) = (&rig.queue, &rig.device.queue()?, floats(LEN));
    let mut total = slow.alloc_zeroed(LEN)?;
    let graph = record(rig, &mut total, slow.upload(&step)?)?;
    stall(slow)?;
    [slow, quick, slow]
        .iter()
        .try_for_each(|queue| queue.replay(&graph))?;
    drop(graph);
    same(
        "after three replays",
        &quick.download(&total)?,
        &total_after(3, &step),
    )
}

fn lent_host_memory(rig: &Rig) -> Result<()> {
    let (mut total, mut step) = (rig.queue.alloc(LEN)?, rig.device.alloc_pinned(LEN)?);
    let graph = record(rig, &mut total, &step)?;
    for round in 0..2 {
        let values = floats(LEN);
        step.write()?.copy_from_slice(&values);
        rig.queue.fill(&mut total, 0.0)?;
        rig.queue
            .replay_with(&graph, [Argument::input(step.view())])?;
        same(
            format!("round {round}"),
            &rig.queue.download(&total)?,
            &total_after(1, &values),
        )?;
    }
    Ok(())
}
