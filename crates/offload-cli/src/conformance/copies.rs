//! Copies of awkward sizes.

use anyhow::Result;
use offload::ErrorKind;

use super::compare::{refused, same};
use super::memory::Memory;
use super::rig::{Rig, bytes, stall, words};

cases![
    odd_sizes_and_offsets,
    large,
    many_small,
    borrowed_slice_is_free_on_return,
    zero_length,
    unequal_lengths
];

fn odd_sizes_and_offsets(rig: &Rig) -> Result<()> {
    let queue = &rig.queue;
    for len in [1, 2, 3, 7, 63, 255, 4097, 65_537] {
        let (source, mut expected) = (bytes(len + 8), bytes(len + 8));
        let (from, mut to) = (queue.upload(&source)?, queue.upload(&expected)?);
        queue.copy(to.slice_mut(3..3 + len)?, from.slice(5..5 + len)?)?;
        expected[3..3 + len].copy_from_slice(&source[5..5 + len]);
        same(format!("{len} bytes"), &queue.download(&to)?, &expected)?;
    }
    Ok(())
}

/// Several times what a queue stages at once.
fn large(rig: &Rig) -> Result<()> {
    let (queue, values) = (&rig.queue, bytes((9 << 20) + 3));
    let uploaded = queue.upload(&values)?;
    same(
        "through slices",
        &queue.download(uploaded.slice(1..)?)?,
        &values[1..],
    )?;

    let (mut copied, mut pinned) = (
        queue.alloc(values.len())?,
        rig.device.alloc_pinned(values.len())?,
    );
    queue.copy(&mut copied, &uploaded)?;
    queue.copy(&mut pinned, &copied)?;
    same(
        "on the device and into pinned memory",
        pinned.read()?,
        &values,
    )
}

/// Enough to go round the staging memory while the first are still pending.
fn many_small(rig: &Rig) -> Result<()> {
    const PART: usize = 251;
    let values = words(400 * PART);
    let mut buffer = rig.queue.alloc(values.len())?;
    stall(&rig.queue)?;
    for (index, part) in values.chunks(PART).enumerate() {
        rig.queue
            .copy_from_slice(buffer.slice_mut(index * PART..(index + 1) * PART)?, part)?;
    }
    same("the parts", &rig.queue.download(&buffer)?, &values)
}

fn borrowed_slice_is_free_on_return(rig: &Rig) -> Result<()> {
    // Drivers treat a slice differently when it happens to lie in pinned memory.
    let values = words(50_000);
    let mut pinned = rig.device.alloc_pinned(values.len())?;
    let slice = pinned.write()?;
    slice.copy_from_slice(&values);

    stall(&rig.queue)?;
    let buffer = rig.queue.upload(slice)?;
    slice.fill(0);
    stall(&rig.queue)?;
    rig.queue.copy_to_slice(slice, &buffer)?;
    same("the slice", slice, &values)
}

fn zero_length(rig: &Rig) -> Result<()> {
    let queue = &rig.queue;
    let empty = queue.upload::<f32>(&[])?;
    for (kind, mut memory) in Memory::of_each_kind(queue, rig.device, 0)? {
        queue.copy(&mut memory, &empty)?;
        queue.fill(&mut memory, 1.0)?;
        same(format!("{kind:?}"), &memory.contents(queue)?, &[])?;
    }
    let values = words(4);
    let mut buffer = queue.upload(&values)?;
    queue.copy_from_slice(buffer.slice_mut(4..)?, &[])?;
    queue.fill(buffer.slice_mut(2..2)?, 0)?;
    same("around empty views", &queue.download(&buffer)?, &values)
}

fn unequal_lengths(rig: &Rig) -> Result<()> {
    let (queue, values) = (&rig.queue, words(4));
    let (mut short, long) = (queue.upload(&values)?, queue.upload(&words(5))?);
    refused(
        "between buffers",
        queue.copy(&mut short, &long),
        ErrorKind::InvalidInput,
    )?;
    refused(
        "from a slice",
        queue.copy_from_slice(&mut short, &[0; 5]),
        ErrorKind::InvalidInput,
    )?;
    refused(
        "to a slice",
        queue.copy_to_slice(&mut [0; 4], &long),
        ErrorKind::InvalidInput,
    )?;
    same("the target", &queue.download(&short)?, &values)
}
