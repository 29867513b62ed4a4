//! Multiplies two matrices on the best device, or on the one that `OFFLOAD_DEVICE` names.
//!
//! ```sh
//! cargo run --release --example matmul [-- M N K]
//! ```
//!
//! Each group computes one tile of the product, from tiles that it keeps in shared memory. The kernel
//! is `src/kernels/matmul.rs` in `offload-rust-kernels`.
#![forbid(unsafe_code)]

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use offload::Device;
use offload_rust_kernels::matmul::Matmul;

/// Scrambled whole numbers from -8 to 7, so that every sum is exact however the device rounds.
fn matrix(rows: u32, columns: u32, seed: u32) -> Vec<f32> {
    let element =
        |index: u32| (index.wrapping_add(seed).wrapping_mul(0x9e37_79b9) >> 28) as f32 - 8.0;
    (0..rows * columns).map(element).collect()
}

fn product_on_host(a: &[f32], b: &[f32], n: usize, k: usize) -> Vec<f32> {
    let mut c = vec![0.0; a.len() / k * n];
    for (c_row, a_row) in c.chunks_mut(n).zip(a.chunks(k)) {
        for (a, b_row) in a_row.iter().zip(b.chunks(n)) {
            c_row.iter_mut().zip(b_row).for_each(|(c, b)| *c += a * b);
        }
    }
    c
}

fn run(m: u32, n: u32, k: u32) -> Result<()> {
    let (a, b) = (matrix(m, k, 1), matrix(k, n, 1 << 24));

    let device = Device::best_for(Matmul::IMAGE)?;
    let queue = device.queue()?;
    let matmul = Matmul::load(&device)?;
    let (left, right) = (queue.upload(&a)?, queue.upload(&b)?);
    let mut product = queue.alloc((m * n) as usize)?;

    let start = queue.event()?;
    matmul.launch(
        &queue,
        (&left, k as usize),
        (&right, n as usize),
        (&mut product, n as usize),
    )?;
    let time = queue.event()?.duration_since(&start)?;

    let expected = product_on_host(&a, &b, n as usize, k as usize);
    for ((index, actual), expected) in (0..).zip(queue.download(&product)?).zip(expected) {
        let (row, column) = (index / n, index % n);
        ensure!(
            actual == expected,
            "c[{row}][{column}] is {actual} on {device}, not {expected}"
        );
    }
    writeln!(
        io::stdout(),
        "{device}: {m} x {k} times {k} x {n} is right, in {time:.2?}"
    )?;
    Ok(())
}

fn parse_arguments() -> Option<[u32; 3]> {
    let sizes = env::args_os().skip(1).map(|text| {
        let size = text.to_str()?.parse().ok()?;
        (1..=4096).contains(&size).then_some(size)
    });
    match sizes.collect::<Option<Vec<_>>>()?[..] {
        [] => Some([500; 3]),
        [m] => Some([m; 3]),
        [m, n] => Some([m, n, m]),
        [m, n, k] => Some([m, n, k]),
        _ => None,
    }
}

pub(crate) fn main() -> ExitCode {
    let Some([m, n, k]) = parse_arguments() else {
        eprintln!("usage: matmul [M [N [K]]]");
        eprintln!("The matrices are M by K and K by N. Each is from 1 to 4096, and M if left out.");
        return ExitCode::from(2);
    };
    let Err(error) = run(m, n, k) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
