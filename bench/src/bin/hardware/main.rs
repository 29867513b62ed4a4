//! Compares offload with raw driver calls and with cudarc, on a CUDA device.

mod babel_stream;
mod contender;
mod raw;
mod with_cudarc;
mod with_offload;

use anyhow::{Context, Result};
use clap::Parser;
use offload::Device;
use offload_bench::{Plan, Summary};

use crate::contender::{Contender, Direction, Memory, Work};
use crate::raw::Raw;
use crate::with_cudarc::WithCudarc;
use crate::with_offload::WithOffload;

const COPY_BYTES: [usize; 6] = [4 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20, 1 << 30];
/// From this size on, we should copy pageable memory faster than the driver does.
const LARGE_COPY_BYTES: usize = 16 << 20;

/// Compares offload with raw driver calls and with cudarc, on cuda:0 or on OFFLOAD_DEVICE.
#[derive(Parser)]
struct Options {
    /// Leave out the copies of more than this many MiB
    #[arg(long, default_value_t = 1024, value_name = "MIB")]
    largest: u32,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = Device::from_env()?.map_or_else(|| Device::named("cuda"), Ok)?;
    let cuda = *device
        .as_cuda()
        .with_context(|| format!("{device} is not a CUDA device"))?;
    let contenders: [&dyn Contender; 3] = [
        &WithOffload::new(&device)?,
        &Raw::new(cuda)?,
        &WithCudarc::new(cuda)?,
    ];

    let is_hardware = !["Simulated", "Do-nothing"]
        .iter()
        .any(|word| device.name().starts_with(word));
    let tier = if is_hardware {
        "hardware"
    } else {
        "NOT HARDWARE: these figures say nothing about a GPU"
    };
    println!("Ran on {device}: {tier}.\n");
    offload_bench::print_header(&[
        "Work",
        "offload",
        "Raw calls",
        "cudarc",
        "Time over raw",
        "Target",
    ]);

    // Each contender has a buffer of its own.
    let room = (u64::from(options.largest) << 20).min(device.info().total_memory / 4);
    let works = works(room);
    let mut met = 0;
    for &work in &works {
        let [ours, raw, cudarc] = contenders.map(|contender| contender.prepare(work));
        let rounds = if work.copied_bytes() >= Some(256 << 20) {
            5
        } else {
            21
        };
        let times = Plan::new(rounds, 5_000)
            .interleave(&mut [ours?, raw?, cudarc?])
            .with_context(|| work.to_string())?;
        met += usize::from(print_row(work, times));
    }
    babel_stream::run(&device, room, is_hardware)?;
    let caveat = if is_hardware { "" } else { ", NOT on hardware" };
    println!("\n{met} of {} targets met{caveat}", works.len());
    Ok(())
}

fn works(largest_copy: u64) -> Vec<Work> {
    let mut works = vec![Work::Launch, Work::Replay, Work::Allocate];
    for memory in [Memory::Pinned, Memory::Pageable] {
        for direction in [Direction::Upload, Direction::Download] {
            let sizes = COPY_BYTES
                .into_iter()
                .filter(|bytes| *bytes as u64 <= largest_copy);
            works.extend(sizes.map(|bytes| Work::Copy {
                memory,
                direction,
                bytes,
            }));
        }
    }
    works
}

/// Returns whether the target was met.
fn print_row(work: Work, times: [Summary; 3]) -> bool {
    let target = match work {
        Work::Allocate
        | Work::Copy {
            memory: Memory::Pageable,
            bytes: LARGE_COPY_BYTES..,
            ..
        } => 1.0,
        _ => 1.03,
    };
    let ratio = times[0].median / times[1].median;
    let [ours, raw, cudarc] = times.map(|time| match work.copied_bytes() {
        Some(bytes) => time.show(bytes as f64 / time.median / 1e9, "GB/s"),
        None => time.as_time(),
    });
    let missed = if ratio <= target { "" } else { " **missed**" };
    println!("| {work} | {ours} | {raw} | {cudarc} | {ratio:.2}{missed} | {target:.2} |");
    ratio <= target
}
