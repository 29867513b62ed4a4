//! Fills, with the patterns that drivers take and with others.

use std::any::type_name;
use std::fmt::Debug;

use anyhow::Result;
use offload::bytemuck::Pod;
use offload::{Buffer, ErrorKind};

use super::compare::{refused, same};
use super::rig::{Rig, bytes};

cases![device_memory, pinned_memory, typed_values, bad_patterns];

const PATTERN_BYTES: [usize; 6] = [1, 2, 3, 4, 16, 17];
const MAX_REPEATS: usize = 2501;
/// Room for the longest fill, with untouched bytes on both sides.
const LEN: usize = 17 * MAX_REPEATS + 64;

fn device_memory(rig: &Rig) -> Result<()> {
    patterns_at_offsets(rig, rig.device.alloc(LEN)?)
}

fn pinned_memory(rig: &Rig) -> Result<()> {
    patterns_at_offsets(rig, rig.device.alloc_pinned(LEN)?)
}

fn patterns_at_offsets<Location>(rig: &Rig, mut buffer: Buffer<u8, Location>) -> Result<()> {
    let mut expected = bytes(LEN);
    rig.queue.copy_from_slice(&mut buffer, &expected)?;
    for size in PATTERN_BYTES {
        for (offset, repeats) in [
            (0, MAX_REPEATS),
            (1, MAX_REPEATS),
            (2, 100),
            (7, 1),
            (16, 33),
        ] {
            let (pattern, range) = (bytes(size), offset..offset + size * repeats);
            rig.queue
                .fill_bytes(buffer.slice_mut(range.clone())?, &pattern)?;
            expected[range].copy_from_slice(&pattern.repeat(repeats));
            let what = format!("{repeats} times {size} bytes at offset {offset}");
            same(what, &rig.queue.download(&buffer)?, &expected)?;
        }
    }
    Ok(())
}

fn typed_values(rig: &Rig) -> Result<()> {
    fn fill<T: Pod + PartialEq + Debug>(rig: &Rig, value: T) -> Result<()> {
        let mut buffer = rig.queue.alloc(1001)?;
        rig.queue.fill(&mut buffer, value)?;
        same(
            type_name::<T>(),
            &rig.queue.download(&buffer)?,
            &[value; 1001],
        )
    }
    fill(rig, -2i16)?;
    fill(rig, 0.1f32)?;
    fill(rig, 0x0123_4567_89ab_cdefu64)?;
    fill(rig, [1.0f32, 2.0, 3.0])
}

fn bad_patterns(rig: &Rig) -> Result<()> {
    let (queue, values) = (&rig.queue, bytes(10));
    let mut buffer = queue.upload(&values)?;
    refused(
        "no bytes",
        queue.fill_bytes(&mut buffer, &[]),
        ErrorKind::InvalidInput,
    )?;
    refused(
        "3 bytes into 10",
        queue.fill_bytes(&mut buffer, &[1, 2, 3]),
        ErrorKind::InvalidInput,
    )?;
    same("the target", &queue.download(&buffer)?, &values)
}
