//! Atomic operations that all items of a grid contend for.

use anyhow::{Result, ensure};
use offload::Launch;
use offload_kernels::conformance::{FLOAT_ATOMICS, INTEGER_ATOMICS, Tally};
use offload_kernels::histogram::{self, COUNT_BYTES, FLUSH_COUNTS};

use super::compare::same;
use super::rig::{self, GROUP, Rig, bytes, several_waves, words};

cases![integers, floats, byte_histogram];

const N: u32 = 2001;

fn integers(rig: &Rig) -> Result<()> {
    // Both signs, with one bit that is always set and one that never is.
    let shape = |word: u32| (word.cast_signed() >> 12 | 0b100) & !0b10;
    let values: Vec<_> = words(N as usize).into_iter().map(shape).collect();
    let start = Tally {
        min: i32::MAX,
        max: i32::MIN,
        all_bits: u32::MAX,
        ..Tally::default()
    };

    let (kernel, input) = (rig.kernel(INTEGER_ATOMICS)?, rig.queue.upload(&values)?);
    let mut tally = rig.queue.upload(&[start])?;
    let launch = Launch::linear(N, several_waves(&kernel));
    // SAFETY: the kernel reads the N values, and changes the one tally atomically.
    unsafe { rig.queue.launch(&kernel, launch, (&input, &mut tally, N)) }?;
    let tally = rig.queue.download(&tally)?;

    let last = tally[0].last;
    ensure!(
        values.contains(&last),
        "the exchange left {last}, which is none of the values"
    );
    let expected = values.iter().fold(start, |tally, &value| Tally {
        sum: tally.sum + value,
        min: tally.min.min(value),
        max: tally.max.max(value),
        all_bits: tally.all_bits & value.cast_unsigned(),
        any_bits: tally.any_bits | value.cast_unsigned(),
        odd_bits: tally.odd_bits ^ value.cast_unsigned(),
        count: tally.count + 1,
        last,
    });
    same("the tally", &tally, &[expected])
}

fn floats(rig: &Rig) -> Result<()> {
    let (kernel, values) = (rig.kernel(FLOAT_ATOMICS)?, rig::floats(N as usize));
    let start = [0.0, f32::INFINITY, f32::NEG_INFINITY];
    let (input, mut results) = (rig.queue.upload(&values)?, rig.queue.upload(&start)?);
    // SAFETY: the kernel reads the N values, and changes the three results atomically.
    unsafe {
        rig.queue
            .launch(&kernel, Launch::linear(N, GROUP), (&input, &mut results, N))
    }?;
    let fold = |[sum, min, max]: [f32; 3], &value| [sum + value, min.min(value), max.max(value)];
    let expected = values.iter().fold(start, fold);
    same(
        "the sum, minimum and maximum",
        &rig.queue.download(&results)?,
        &expected,
    )
}

/// Atomics on shared memory.
fn byte_histogram(rig: &Rig) -> Result<()> {
    const LEN: u32 = 100_003;
    let (queue, values) = (&rig.queue, bytes(LEN as usize));
    // SAFETY: the image is our own build output.
    let module = unsafe { rig.device.load(histogram::IMAGE) }?;
    let (count, flush) = (module.kernel(COUNT_BYTES)?, module.kernel(FLUSH_COUNTS)?);
    let (input, mut counts) = (queue.upload(&values)?, queue.alloc_zeroed(256)?);
    // Nearly every total then carries into its upper half.
    let mut expected = [u64::from(u32::MAX) - 300; 256];
    let mut totals = queue.upload(&expected)?;
    // SAFETY: the kernels read LEN bytes, and update 256 counts and 256 totals.
    unsafe {
        queue.launch(
            &count,
            Launch::groups([5], [several_waves(&count)]),
            (&input, LEN, &mut counts),
        )?;
        queue.launch(
            &flush,
            Launch::linear(256, GROUP),
            (&mut counts, &mut totals),
        )?;
    }
    values
        .iter()
        .for_each(|&byte| expected[usize::from(byte)] += 1);
    same("the totals", &queue.download(&totals)?, &expected)?;
    same("the flushed counts", &queue.download(&counts)?, &[0; 256])
}
