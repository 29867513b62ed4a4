//! `offload-algorithms` on the CPU device, beside rayon. A row fails if the two results differ.

use std::hint::black_box;
use std::iter;
use std::time::Instant;

use anyhow::{Result, ensure};
use offload::{Buffer, Device, Queue};
use offload_algorithms::{Operator, Reduce, Scan, Select, Sort};
use offload_bench::Side;
use rayon::prelude::*;

use crate::cpu::N;
use crate::meter::{Figures, Meter};

/// Uniformly random words, as a vector and as a buffer.
fn set_up() -> Result<(Device, Queue, Vec<u32>, Buffer<u32>)> {
    let device = Device::named("cpu")?;
    let step = |state: &u64| Some(state.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(1));
    let words = iter::successors(Some(1), step).map(|state| (state >> 32) as u32);
    let (queue, words) = (device.queue()?, Vec::from_iter(words.take(N as usize)));
    let buffer = queue.upload(&words)?;
    Ok((device, queue, words, buffer))
}

fn sum(words: &[u32]) -> u32 {
    words.iter().copied().fold(0, u32::wrapping_add)
}

/// What rayon's side takes at a time, where the work for one element is too small to split at.
const CHUNK: usize = 1 << 16;

pub fn reduce(meter: &Meter) -> Result<Figures> {
    let (device, queue, words, input) = set_up()?;
    let reduce = Reduce::load(&device)?;
    let ours = || anyhow::Ok(queue.download(reduce.run(&queue, Operator::Sum, &input)?)?[0]);
    let peer = || {
        let sums = words.par_chunks(CHUNK).map(sum);
        anyhow::Ok(black_box(sums.reduce(|| 0, u32::wrapping_add)))
    };
    ensure!(ours()? == peer()?, "the sums differ");
    meter.compare(
        Side::each(|| ours().map(drop)),
        Side::each(|| peer().map(drop)),
    )
}

/// rayon has no scan, so this is the usual one in two passes.
fn scan_with_rayon(input: &[u32], output: &mut [u32]) -> Result<()> {
    let (mut starts, mut total): (Vec<_>, u32) = (input.par_chunks(CHUNK).map(sum).collect(), 0);
    for start in &mut starts {
        (*start, total) = (total, total.wrapping_add(*start));
    }
    let chunks = output.par_chunks_mut(CHUNK).zip(input.par_chunks(CHUNK));
    chunks.zip(starts).for_each(|((output, input), mut total)| {
        for (output, word) in output.iter_mut().zip(input) {
            total = total.wrapping_add(*word);
            *output = total;
        }
    });
    Ok(())
}

pub fn scan(meter: &Meter) -> Result<Figures> {
    let (device, queue, words, input) = set_up()?;
    let scan = Scan::load(&device)?;
    let (mut output, mut sums) = (queue.alloc(words.len())?, vec![0; words.len()]);
    let ours = |output: &mut Buffer<u32>| {
        scan.inclusive(&queue, Operator::Sum, &input, output)?;
        queue.synchronize()
    };
    ours(&mut output)?;
    scan_with_rayon(&words, &mut sums)?;
    ensure!(queue.download(&output)? == sums, "the scans differ");
    meter.compare(
        Side::each(|| ours(&mut output)),
        Side::each(|| scan_with_rayon(&words, &mut sums)),
    )
}

pub fn select(meter: &Meter) -> Result<Figures> {
    let (device, queue, words, input) = set_up()?;
    let flags = Vec::from_iter(words.iter().map(|word| (word >> 31) as u8));
    let (select, flag_buffer) = (Select::load(&device)?, queue.upload(&flags)?);
    let ours = || select.run(&queue, &input, &flag_buffer);
    let peer = || {
        let kept = words.par_iter().zip(&flags).filter(|(_, flag)| **flag != 0);
        anyhow::Ok(black_box(Vec::from_par_iter(kept.map(|(word, _)| *word))))
    };
    ensure!(queue.download(ours()?)? == peer()?, "the selections differ");
    meter.compare(
        Side::each(|| ours().and_then(|_| queue.synchronize())),
        Side::each(|| peer().map(drop)),
    )
}

/// Times `sort`, but not `reset`, which makes the data unsorted again.
fn sorting<'a, T>(
    data: &'a mut T,
    reset: impl Fn(&mut T) -> Result<()> + 'a,
    sort: impl Fn(&mut T) -> Result<()> + 'a,
) -> Side<'a> {
    Side::self_measured(move |runs| {
        let once = |_| {
            reset(data)?;
            let start = Instant::now();
            sort(data).map(|()| start.elapsed().as_secs_f64())
        };
        (0..runs).map(once).sum()
    })
}

pub fn sort_keys(meter: &Meter) -> Result<Figures> {
    let (device, queue, words, input) = set_up()?;
    let sort = Sort::<u32>::load(&device)?;
    let (mut keys, mut sorted) = (queue.alloc(words.len())?, words.clone());
    let wait = |queued: offload::Result<()>| Ok(queued.and_then(|()| queue.synchronize())?);
    let figures = meter.compare(
        sorting(
            &mut keys,
            |keys| wait(queue.copy(keys, &input)),
            |keys| wait(sort.keys(&queue, keys)),
        ),
        sorting(
            &mut sorted,
            |keys| {
                keys.copy_from_slice(&words);
                Ok(())
            },
            |keys| {
                keys.par_sort();
                Ok(())
            },
        ),
    )?;
    ensure!(queue.download(&keys)? == sorted, "the sorted keys differ");
    Ok(figures)
}

pub fn sort_pairs(meter: &Meter) -> Result<Figures> {
    let (device, queue, words, input) = set_up()?;
    let sort = Sort::<u32, u32>::load(&device)?;
    let indices = queue.upload(&Vec::from_iter(0..N))?;
    let mut buffers = (queue.alloc(words.len())?, queue.alloc(words.len())?);
    let mut sorted = Vec::new();
    let wait = |queued: offload::Result<()>| Ok(queued.and_then(|()| queue.synchronize())?);
    let figures = meter.compare(
        sorting(
            &mut buffers,
            |(keys, values)| wait(queue.copy(keys, &input).and(queue.copy(values, &indices))),
            |(keys, values)| wait(sort.pairs(&queue, keys, values)),
        ),
        sorting(
            &mut sorted,
            |pairs| {
                pairs.splice(.., words.iter().copied().zip(0..N));
                Ok(())
            },
            |pairs| {
                pairs.par_sort_by_key(|(key, _)| *key);
                Ok(())
            },
        ),
    )?;
    let ours = iter::zip(queue.download(&buffers.0)?, queue.download(&buffers.1)?);
    ensure!(ours.eq(sorted), "the sorted pairs differ");
    Ok(figures)
}
