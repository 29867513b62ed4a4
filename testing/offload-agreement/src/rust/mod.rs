//! Kernels in safe Rust, and their right answers.

mod atomics;
mod collectives;
mod functions;
mod kernels;
mod manual;
mod panics;
pub mod printing;
mod random;
mod views;

use std::fmt::Debug;

use anyhow::{Result, bail, ensure};
use offload::{Backend, Device};

use crate::Report;

pub use kernels::panics::Count;

type Case = (&'static str, fn(&Device) -> Result<()>);

/// Runs every kernel on `device`, except those that [print](printing).
pub fn check(device: &Device, report: &mut Report) {
    // The CPU's results are the random kernels' answers.
    let random = match device.info().backend {
        Backend::Cpu => &[],
        _ => kernels::random::CASES,
    };
    let all = [
        kernels::functions::CASES,
        views::CASES,
        atomics::CASES,
        collectives::CASES,
        panics::CASES,
        manual::CASES,
        random,
    ];
    for (name, case) in all.concat() {
        report.record(&format!("{name}, in Rust"), case(device));
    }
}

fn same<T: PartialEq + Debug>(found: &[T], expected: &[T]) -> Result<()> {
    let lens = [found.len(), expected.len()];
    ensure!(lens[0] == lens[1], "the lengths are {lens:?}");
    let mut wrong = (0..found.len()).filter(|&i| found[i] != expected[i]);
    let Some(i) = wrong.next() else {
        return Ok(());
    };
    let (count, found, expected) = (1 + wrong.count(), &found[i], &expected[i]);
    bail!("{count} elements are wrong. Element {i} is {found:?}, not {expected:?}")
}

/// As the device's kernels see it.
fn subgroup_size(device: &Device) -> Result<usize> {
    let queue = device.queue()?;
    let mut output = queue.alloc(1)?;
    let one = offload::kernel::Grid::linear(1);
    kernels::views::Places::load(device)?.launch(&queue, one, &mut output)?;
    let size = queue.download(&output)?[0][0][0];
    let sizes: &[usize] = match device.info().backend {
        Backend::Cpu => &[8],
        Backend::Ze => &[16],
        Backend::Cuda => &[32],
        _ => &[32, 64],
    };
    ensure!(sizes.contains(&size), "a subgroup has {size} items");
    Ok(size)
}
