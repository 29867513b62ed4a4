//! How fast AMDGPU code runs. An instruction counts once for each lane that is active.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/amdgpu/rig.rs"]
mod rig;

use std::time::Instant;

use offload_kernels::{matmul, saxpy};
use rig::Arg::{Number, Words};
use rig::{Arg, Job, Module};

const SIDE: u32 = 128;
const ELEMENTS: u32 = 1 << 20;

fn main() {
    let values = vec![1.5_f32.to_bits(); ELEMENTS as usize];
    let (buffer, side) = (Words(&values), Number(SIDE.into()));
    for gpu in rig::GPUS {
        let job = Module::load(gpu, saxpy::IMAGE.gpu()).job("saxpy", ELEMENTS / 256, 256);
        let args = [
            Number(values[0].into()),
            buffer,
            buffer,
            Number(ELEMENTS.into()),
        ];
        measure(&format!("{gpu} saxpy"), job, &args);

        let mut job = Module::load(gpu, matmul::IMAGE.gpu()).job("matmul", 0, 0);
        job.grid.groups = [SIDE / matmul::TILE, SIDE / matmul::TILE, 1];
        job.grid.group_size = [matmul::TILE, matmul::TILE, 1];
        job.hidden = job.grid;
        let matrix = Words(&values[..(SIDE * SIDE) as usize]);
        measure(
            &format!("{gpu} matmul"),
            job,
            &[matrix, matrix, matrix, side, side, side],
        );
    }
}

fn measure(name: &str, mut job: Job, args: &[Arg]) {
    // All groups do the same, so the least watchdog that lets one finish gives the count.
    let groups = std::mem::replace(&mut job.grid.groups, [1; 3]);
    let mut too_few = 0;
    for bit in (0..24).rev() {
        job.checks.watchdog = too_few | 1 << bit;
        too_few |= u64::from(job.run(args).is_err()) << bit;
    }
    (job.grid.groups, job.checks.watchdog) = (groups, too_few + 1);
    let instructions = job.checks.watchdog * u64::from(groups.iter().product::<u32>());

    for (sanitize, checks) in [(true, "on"), (false, "off")] {
        job.checks.sanitize = sanitize;
        let times = (0..5).map(|_| {
            let start = Instant::now();
            job.run(args).expect("the kernel is right");
            start.elapsed().as_secs_f64()
        });
        let rate = instructions as f64 / times.fold(f64::INFINITY, f64::min) / 1e6;
        println!("{name}, sanitizer {checks}: {rate:.0} M instructions/s");
    }
}
