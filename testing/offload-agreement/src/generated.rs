//! Holds the generated kernels against the generator's own evaluation of them.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use offload::Device;

use crate::Report;
use crate::generator::{GROUP_SIZE, Program};
use crate::runner::Runner;

/// The seeds that the crate was built with. `AGREEMENT_SEEDS` sets them.
pub const SEEDS: Range<u64> = include!(concat!(env!("OUT_DIR"), "/seeds.rs"));
const GROUPS: usize = 2;

pub(crate) fn check(device: &Device, report: &mut Report) -> Result<()> {
    let runner = Runner::new(device, crate::kernels::generated::IMAGE)?;
    for seed in SEEDS {
        let (program, mut rng) = (Program::new(seed), Rng::with_seed(!seed));
        let inputs =
            (0..GROUPS * GROUP_SIZE).map(|_| program.inputs.map(|ty| ty.random_value(&mut rng)));
        let inputs: Vec<_> = inputs.collect();
        let groups = inputs.chunks(GROUP_SIZE).enumerate();
        let expected: Vec<_> = groups
            .flat_map(|(group, inputs)| program.evaluate(group, inputs))
            .collect();
        report.record(
            &program.name,
            runner.expect(&program.name, &inputs, &expected),
        );
    }
    Ok(())
}
