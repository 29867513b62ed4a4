//! How fast the examples' PTX runs, with and without the sanitizer.

use std::time::Instant;

use offload_interpreter::{Checks, Grid, Launch, Region, ptx};
use offload_kernels::{histogram, matmul, saxpy};

const BYTES: u32 = 1 << 20;
/// The first two are only read.
const BUFFERS: [u64; 3] = [1 << 32, 2 << 32, 3 << 32];

fn main() {
    let [a, b, c] = BUFFERS.map(|address| address.to_le_bytes().to_vec());
    let word = |value: u32| value.to_le_bytes().to_vec();
    let (floats, side) = (BYTES / 4, word(128));
    println!("kernel      instructions  M/s checked  M/s unchecked");
    let arguments = [word(2_f32.to_bits()), a.clone(), c.clone(), word(floats)];
    measure("saxpy", saxpy::PTX, [floats / 256, 1], [256, 1], &arguments);
    let arguments = [a.clone(), word(BYTES), c.clone()];
    measure("count_bytes", histogram::PTX, [16, 1], [256, 1], &arguments);
    let arguments = [a, b, c, side.clone(), side.clone(), side];
    measure("matmul", matmul::PTX, [8, 8], [16, 16], &arguments);
}

fn measure(kernel: &str, text: &[u8], groups: [u32; 2], size: [u32; 2], arguments: &[Vec<u8>]) {
    let module = ptx::Module::parse(String::from_utf8_lossy(text).into()).unwrap();
    let bytes = Vec::from_iter((0..BYTES).map(|it| (it % 61) as u8));
    let run = |sanitize| {
        let buffers = BUFFERS.map(|address| Region {
            writable: address == BUFFERS[2],
            ..Region::new("a buffer", address, &bytes)
        });
        let launch = Launch {
            kernel,
            grid: Grid {
                groups: [groups[0], groups[1], 1],
                group_size: [size[0], size[1], 1],
                shared_bytes: 0,
            },
            buffers: buffers.into(),
            address_space: &mut Vec::new(),
            checks: Checks {
                sanitize,
                ..Checks::default()
            },
        };
        let start = Instant::now();
        let instructions = module.run(launch, arguments, &[]).unwrap();
        (start.elapsed(), instructions)
    };
    let best = |sanitize| (0..9).map(|_| run(sanitize)).min().unwrap();
    let [(checked, instructions), (unchecked, _)] = [true, false].map(best);
    let [checked, unchecked] =
        [checked, unchecked].map(|it| instructions as f64 / it.as_secs_f64() / 1e6);
    println!("{kernel:11} {instructions:12} {checked:12.0} {unchecked:14.0}");
}
