//! Holds each kernel of `generator.rs` against the CPU, which runs its phases in turn and so needs
//! no barriers.

use anyhow::{Context, Result};
use fastrand::Rng;
use offload::{Buffer, Device, Queue};

use super::same;

/// Each group takes its own way through the kernel.
const GROUPS: usize = 6;

/// The random kernels have one signature, but no trait for it.
macro_rules! case {
    ($Kernel:ident) => {
        |device| {
            crate::rust::random::check(device, |device, queue, rows, sums| {
                $Kernel::load(device)?.launch(queue, 1, rows, sums)
            })
        }
    };
}
pub(super) use case;

type Launch =
    fn(&Device, &Queue, (&mut Buffer<u32>, usize), &mut Buffer<u32>) -> offload::Result<()>;

pub fn check(device: &Device, launch: Launch) -> Result<()> {
    let run = |device: &Device| -> Result<_> {
        let (queue, mut rng, width) = (device.queue()?, Rng::with_seed(0), 211);
        let rows = Vec::from_iter((0..GROUPS * width).map(|_| rng.u32(..)));
        let (mut rows, mut sums) = (queue.upload(&rows)?, queue.alloc_zeroed(6)?);
        launch(device, &queue, (&mut rows, width), &mut sums)?;
        Ok([queue.download(&sums)?, queue.download(&rows)?].concat())
    };
    same(
        &run(device)?,
        &run(&Device::named("cpu")?).context("on the CPU")?,
    )
}
