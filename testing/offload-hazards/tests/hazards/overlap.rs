//! Work overlaps wherever its buffers allow, with no fence from the user. Times are simulated.

use std::time::Duration;

use anyhow::Result;
use offload::{Buffer, Device, HostBuffer, Kernel, Queue};

use crate::rig::{Rig, Saxpy, launch_saxpy, load_saxpy};

const ROUNDS: usize = 40;
/// A copy of this many floats takes 66 µs, and so does a kernel on a quarter of them.
const CHUNK: usize = 1 << 18;
const ITEMS: usize = CHUNK / 4;

/// Two queues, and two of each buffer but the sum.
struct Pipeline {
    copies: Queue,
    kernels: Queue,
    saxpy: Kernel<Saxpy>,
    pinned: [HostBuffer<f32>; 2],
    chunks: [Buffer<f32>; 2],
    sum: Buffer<f32>,
}

impl Pipeline {
    fn new(device: &Device) -> Result<Self> {
        let (copies, kernels) = (device.queue()?, device.queue()?);
        Ok(Self {
            saxpy: load_saxpy(device)?,
            pinned: [device.alloc_pinned(CHUNK)?, device.alloc_pinned(CHUNK)?],
            chunks: [kernels.alloc_zeroed(CHUNK)?, kernels.alloc_zeroed(CHUNK)?],
            sum: kernels.alloc_zeroed(ITEMS)?,
            copies,
            kernels,
        })
    }

    fn copy(&mut self, round: usize) -> Result<()> {
        let (pinned, chunk) = (&mut self.pinned[round % 2], &mut self.chunks[round % 2]);
        pinned.write()?[0] = round as f32;
        Ok(self.copies.copy(chunk, &*pinned)?)
    }

    fn add(&mut self, round: usize, items: usize) -> Result<()> {
        let chunk = self.chunks[round % 2].slice(..items)?;
        Ok(launch_saxpy(
            &self.kernels,
            &self.saxpy,
            1.0,
            chunk,
            &mut self.sum,
        )?)
    }

    /// Checks that each round's value was added once.
    fn check_sum(&self) -> Result<()> {
        let expected = (0..ROUNDS).sum::<usize>() as f32;
        assert_eq!(self.kernels.download(self.sum.slice(..1)?)?, [expected]);
        Ok(())
    }
}

/// How long the rounds take on a new pipeline, and that pipeline.
fn time(
    rig: &Rig,
    device: &Device,
    mut round: impl FnMut(&mut Pipeline, usize) -> Result<()>,
) -> Result<(Duration, Pipeline)> {
    let mut pipeline = Pipeline::new(device)?;
    pipeline.kernels.synchronize()?;
    let start = rig.sim().now();
    (0..ROUNDS).try_for_each(|index| round(&mut pipeline, index))?;
    pipeline.copies.synchronize()?;
    pipeline.kernels.synchronize()?;
    Ok((rig.sim().now() - start, pipeline))
}

fn a_double_buffered_pipeline_takes_little_more_than_its_slower_half(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.paced());
    let device = &rig.device(0)?;
    let (copies, _) = time(rig, device, Pipeline::copy)?;
    for items in [ITEMS / 2, ITEMS] {
        let (kernels, _) = time(rig, device, |pipeline, round| pipeline.add(round, items))?;
        let (both, pipeline) = time(rig, device, |pipeline, round| {
            pipeline.copy(round)?;
            pipeline.add(round, items)
        })?;
        pipeline.check_sum()?;
        let ratio = both.div_duration_f64(copies.max(kernels));
        println!("{copies:?} and {kernels:?} take {both:?} together: {ratio:.3}");
        assert!(kernels > copies / 3 && (1.0..=1.1).contains(&ratio));
    }
    Ok(())
}

/// The control: the clock does show work that cannot overlap.
fn one_buffer_or_one_engine_leaves_nothing_to_overlap(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.paced());
    let device = &rig.device(0)?;
    let (copies, _) = time(rig, device, Pipeline::copy)?;
    let (one_buffer, _) = time(rig, device, |pipeline, _| {
        pipeline.copy(0)?;
        pipeline.add(0, ITEMS)
    })?;
    let (one_engine, _) = time(rig, device, |pipeline, _| {
        let ([first, second], [from, also_from]) = (&mut pipeline.chunks, &pipeline.pinned);
        pipeline.copies.copy(first, from)?;
        Ok(pipeline.kernels.copy(second, also_from)?)
    })?;
    for both in [one_buffer, one_engine] {
        assert!(both > copies.mul_f64(1.9), "{both:?} against {copies:?}");
    }
    Ok(())
}

fn the_host_waits_for_its_buffer_and_not_for_the_work_behind_that(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.paced());
    let mut ahead = Vec::new();
    time(rig, &rig.device(0)?, |pipeline, round| {
        pipeline.pinned[round % 2].write()?;
        ahead.push(!pipeline.copies.is_idle()?);
        pipeline.copy(round)
    })?;
    // Each buffer learns that its copies need markers from one wait that takes too long.
    assert!(
        ahead[2..].iter().filter(|is_ahead| !**is_ahead).count() <= 2,
        "{ahead:?}"
    );
    Ok(())
}

fn fences_reuse_their_events(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let kept = queue.fence()?;
    let raw = kept.as_raw::<offload::cuda::sys::CUevent>()?;
    let fence_and_wait = || queue.fence().unwrap().wait().unwrap();
    fence_and_wait();
    assert_eq!(
        rig.calls_during(|| (0..10).for_each(|_| fence_and_wait())),
        40
    );
    assert_ne!(
        queue.fence()?.as_raw()?,
        raw,
        "a lent event was recorded again"
    );
    Ok(())
}

fn writes_that_alternate_between_queues_keep_few_events(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let (queues, saxpy) = ([device.queue()?, device.queue()?], load_saxpy(&device)?);
    let (x, mut y) = (queues[0].upload(&[1.0])?, queues[0].upload(&[0.0])?);
    for queue in queues.iter().cycle().take(2000) {
        launch_saxpy(queue, &saxpy, 1.0, &x, &mut y)?;
    }
    let live = rig.sim().ledger().live.len();
    assert!(live < 1000, "{live} handles are live");
    assert_eq!(queues[0].download(&y)?, [2000.0]);
    Ok(())
}

on_simulators!(
    a_double_buffered_pipeline_takes_little_more_than_its_slower_half,
    one_buffer_or_one_engine_leaves_nothing_to_overlap,
    the_host_waits_for_its_buffer_and_not_for_the_work_behind_that,
    writes_that_alternate_between_queues_keep_few_events,
);
on_cuda!(fences_reuse_their_events);
