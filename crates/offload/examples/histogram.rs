//! Counts the bytes of a file on the best device, or on the one that `OFFLOAD_DEVICE` names.
//!
//! ```sh
//! cargo run --release --example histogram -- FILE
//! ```
//!
//! It prints a `VALUE COUNT` line for each byte value that occurs. The file streams through two pinned
//! buffers: the host fills one while the device takes the other. The kernels are
//! `src/kernels/histogram.rs` in `offload-rust-kernels`.
#![forbid(unsafe_code)]

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use offload::Device;
use offload_rust_kernels::histogram::{CountBytes, FlushCounts};

const CHUNK_BYTES: usize = 4 << 20;

fn histogram(path: &Path) -> Result<Vec<u64>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut file = File::open(path).with_context(cannot_read)?;

    let device = Device::best_for(CountBytes::IMAGE)?;
    let queue = device.queue()?;
    let (count, flush) = (CountBytes::load(&device)?, FlushCounts::load(&device)?);

    let mut filling = device.alloc_pinned::<u8>(CHUNK_BYTES)?;
    let mut in_flight = device.alloc_pinned::<u8>(CHUNK_BYTES)?;
    let mut chunk = queue.alloc::<u8>(CHUNK_BYTES)?;
    let mut counts = queue.alloc_zeroed::<u32>(256)?;
    let mut totals = queue.alloc_zeroed::<u64>(256)?;
    loop {
        // `write` waits until the device has taken what this buffer held before.
        let len = read_chunk(&mut file, filling.write()?).with_context(cannot_read)?;
        queue.copy(chunk.slice_mut(..len)?, filling.slice(..len)?)?;
        count.launch(&queue, chunk.slice(..len)?, &mut counts)?;
        flush.launch(&queue, &mut counts, &mut totals)?;
        if len < CHUNK_BYTES {
            return Ok(queue.download(&totals)?);
        }
        (filling, in_flight) = (in_flight, filling);
    }
}

/// Fills `buffer`, unless the file ends first. A pipe gives only a little at a time.
fn read_chunk(file: &mut File, buffer: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < buffer.len() {
        match file.read(&mut buffer[len..])? {
            0 => break,
            more => len += more,
        }
    }
    Ok(len)
}

fn run(path: &Path) -> Result<()> {
    let occurring = (0..).zip(histogram(path)?).filter(|&(_, count)| count > 0);
    let lines: String = occurring
        .map(|(value, count)| format!("{value} {count}\n"))
        .collect();
    match io::stdout().write_all(lines.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()), // as under `head`
        written => written.context("cannot write the counts"),
    }
}

fn parse_arguments() -> Option<PathBuf> {
    match &Vec::from_iter(env::args_os().skip(1))[..] {
        [file] if !file.as_encoded_bytes().starts_with(b"-") => Some(file.into()),
        _ => None,
    }
}

pub(crate) fn main() -> ExitCode {
    let Some(file) = parse_arguments() else {
        eprintln!("usage: histogram FILE\nFILE is a file of any size, or a pipe.");
        return ExitCode::from(2);
    };
    let Err(error) = run(&file) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
