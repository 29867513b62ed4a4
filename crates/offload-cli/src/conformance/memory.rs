//! Every kind of memory, in copies, fills and kernels.

use anyhow::{Result, ensure};
use offload::{
    Backend, Buffer, Device, ErrorKind, HostBuffer, MemoryKind, Queue, Side, Source, Target, View,
    ViewMut,
};

use super::compare::{refused, same};
use super::rig::{Rig, floats, stall, sums, words};
use super::skip;

cases![
    device, ordered, pinned, shared, registered, zeroed, aligned, pool, usage, too_large
];

const KINDS: [MemoryKind; 5] = [
    MemoryKind::Device,
    MemoryKind::Ordered,
    MemoryKind::Pinned,
    MemoryKind::Shared,
    MemoryKind::Registered,
];

/// A few pages, and no multiple of any group size.
const LEN: usize = 3001;

/// A buffer of any kind.
pub enum Memory {
    OnDevice(Buffer<f32>),
    OnHost(HostBuffer<f32>),
}

impl Memory {
    /// Memory that holds `values`, put there by the host wherever it can reach.
    pub fn new(
        queue: &Queue,
        device: &Device,
        kind: MemoryKind,
        values: &[f32],
    ) -> offload::Result<Self> {
        let mut buffer = match kind {
            MemoryKind::Pinned => device.alloc_pinned(values.len())?,
            MemoryKind::Shared => device.alloc_shared(values.len())?,
            MemoryKind::Registered => {
                return Ok(Self::OnHost(device.context()?.register(values.to_vec())?));
            }
            MemoryKind::Ordered => {
                let mut buffer = queue.alloc_ordered(values.len())?;
                queue.copy_from_slice(&mut buffer, values)?;
                return Ok(Self::OnDevice(buffer));
            }
            _ => return Ok(Self::OnDevice(queue.upload(values)?)),
        };
        buffer.write()?.copy_from_slice(values);
        Ok(Self::OnHost(buffer))
    }

    /// One buffer of each kind that the device has. The case of a kind that it lacks is skipped.
    pub fn of_each_kind(
        queue: &Queue,
        device: &Device,
        len: usize,
    ) -> Result<Vec<(MemoryKind, Self)>> {
        let mut all = Vec::new();
        for kind in KINDS {
            match Self::new(queue, device, kind, &floats(len)) {
                Err(error) if is_lacking(kind, &error) => {}
                memory => all.push((kind, memory?)),
            }
        }
        Ok(all)
    }

    /// The elements, read by the host wherever it can reach, with no wait but the buffer's own.
    pub fn contents(&self, queue: &Queue) -> Result<Vec<f32>> {
        Ok(match self {
            Self::OnDevice(buffer) => queue.download(buffer)?,
            Self::OnHost(buffer) => buffer.read()?.to_vec(),
        })
    }
}

/// Whether `error` says that the device lacks `kind`, and that is one which a device may lack.
fn is_lacking(kind: MemoryKind, error: &offload::Error) -> bool {
    matches!(kind, MemoryKind::Shared | MemoryKind::Registered)
        && error.kind() == ErrorKind::Unsupported
}

impl Source<f32> for Memory {
    fn view(&self) -> View<'_, f32> {
        match self {
            Self::OnDevice(buffer) => buffer.view(),
            Self::OnHost(buffer) => buffer.view(),
        }
    }
}

impl Target<f32> for Memory {
    fn view_mut(&mut self) -> ViewMut<'_, f32> {
        match self {
            Self::OnDevice(buffer) => buffer.view_mut(),
            Self::OnHost(buffer) => buffer.view_mut(),
        }
    }
}

fn device(rig: &Rig) -> Result<()> {
    exercise(rig, MemoryKind::Device)
}

fn ordered(rig: &Rig) -> Result<()> {
    exercise(rig, MemoryKind::Ordered)?;
    // Each round may get the memory that the last one freed, whose copy has not run yet.
    let values = words(8 * LEN);
    let mut gathered = rig.queue.alloc::<u32>(values.len())?;
    stall(&rig.queue)?;
    for (round, part) in values.chunks(LEN).enumerate() {
        let mut scratch = rig.queue.alloc_ordered(LEN)?;
        rig.queue.copy_from_slice(&mut scratch, part)?;
        rig.queue.copy(
            gathered.slice_mut(round * LEN..(round + 1) * LEN)?,
            &scratch,
        )?;
    }
    same("reused in order", &rig.queue.download(&gathered)?, &values)
}

fn pinned(rig: &Rig) -> Result<()> {
    exercise(rig, MemoryKind::Pinned)?;
    same(
        "new memory",
        rig.device.alloc_pinned::<u32>(LEN)?.read()?,
        &[0; LEN],
    )
}

fn shared(rig: &Rig) -> Result<()> {
    exercise(rig, MemoryKind::Shared)?;
    same(
        "new memory",
        rig.device.alloc_shared::<u32>(LEN)?.read()?,
        &[0; LEN],
    )
}

fn registered(rig: &Rig) -> Result<()> {
    exercise(rig, MemoryKind::Registered)?;
    let (vec, values) = (words(LEN), words(LEN));
    let address = vec.as_ptr();
    let mut buffer = rig.device.context()?.register(vec)?;
    rig.queue.copy(&mut buffer, rig.queue.upload(&values)?)?;
    let vec = buffer.into_vec()?;
    ensure!(
        vec.as_ptr() == address,
        "another vector came back than was registered"
    );
    same("the vector", &vec, &values)
}

fn exercise(rig: &Rig, kind: MemoryKind) -> Result<()> {
    let queue = &rig.queue;
    let values = floats(LEN);
    let mut memory = match Memory::new(queue, rig.device, kind, &values) {
        Err(error) if is_lacking(kind, &error) => return skip(error),
        memory => memory?,
    };
    same("copied to a slice", &queue.download(&memory)?, &values)?;

    let values = floats(LEN);
    queue.copy_from_slice(&mut memory, &values)?;
    same("copied from a slice", &memory.contents(queue)?, &values)?;

    for (other_kind, mut other) in Memory::of_each_kind(queue, rig.device, LEN)? {
        let values = other.contents(queue)?;
        queue.copy(&mut memory, &other)?;
        same(
            format!("copied from {other_kind:?}"),
            &memory.contents(queue)?,
            &values,
        )?;

        let values = floats(LEN);
        queue.copy_from_slice(&mut memory, &values)?;
        queue.copy(&mut other, &memory)?;
        same(
            format!("copied to {other_kind:?}"),
            &other.contents(queue)?,
            &values,
        )?;
    }

    queue.fill(&mut memory, 1.5)?;
    same("filled", &memory.contents(queue)?, &[1.5; LEN])?;

    let (a, b) = (floats(LEN), floats(LEN));
    let (input, addend) = (Memory::new(queue, rig.device, kind, &a)?, queue.upload(&b)?);
    queue.prefetch(&input, Side::Device)?;
    match rig.add(queue, &mut memory, &input, &addend) {
        // Intel's newer drivers only copy and fill it, so there a refusal is the right answer.
        Err(error)
            if kind == MemoryKind::Registered
                && rig.device.info().backend == Backend::Ze
                && error
                    .downcast_ref()
                    .is_some_and(|error| is_lacking(kind, error)) =>
        {
            return same(
                "after a refused launch",
                &memory.contents(queue)?,
                &[1.5; LEN],
            );
        }
        added => added?,
    }
    queue.prefetch(&memory, Side::Host)?;
    same(
        "as a kernel's arguments",
        &memory.contents(queue)?,
        &sums(&a, &b),
    )
}

fn zeroed(rig: &Rig) -> Result<()> {
    rig.queue.upload(&words(LEN))?.close()?;
    let buffer = rig.queue.alloc_zeroed::<u32>(LEN)?;
    same("a reused block", &rig.queue.download(&buffer)?, &[0; LEN])
}

fn aligned(rig: &Rig) -> Result<()> {
    for alignment in [256, 4096, 1 << 16] {
        let (mut buffer, values) = (
            rig.device.context()?.alloc_aligned(LEN, alignment)?,
            words(LEN),
        );
        let address = buffer.as_raw();
        ensure!(
            address.is_multiple_of(alignment as u64),
            "{address:#x} is not aligned to {alignment}"
        );
        rig.queue.copy_from_slice(&mut buffer, &values)?;
        same(
            format!("aligned to {alignment}"),
            &rig.queue.download(&buffer)?,
            &values,
        )?;
    }
    Ok(())
}

fn pool(rig: &Rig) -> Result<()> {
    let (context, values) = (rig.device.context()?, words(LEN));
    rig.queue.upload(&words(LEN))?.close()?;
    let before = context.pool_stats()?;
    let reused = rig.queue.upload(&values)?;
    let after = context.pool_stats()?;
    ensure!(
        after.hits > before.hits,
        "a freed block was not reused: {before:?}, then {after:?}"
    );

    // The rest of a live buffer's segment stays, so this needs one of its own.
    drop(context.alloc::<u8>(after.idle_bytes + (2 << 20))?);
    context.trim_pool()?;
    let idle = context.pool_stats()?.idle_bytes;
    ensure!(
        idle <= after.idle_bytes,
        "{idle} bytes are idle after trimming"
    );
    same(
        "a block in use during trimming",
        &rig.queue.download(&reused)?,
        &values,
    )
}

fn usage(rig: &Rig) -> Result<()> {
    let usage = match rig.device.context()?.memory_usage() {
        Err(error) if error.kind() == ErrorKind::Unsupported => return skip(error),
        usage => usage?,
    };
    ensure!(
        0 < usage.free && usage.free <= usage.total,
        "the driver reports {usage:?}"
    );
    Ok(())
}

fn too_large(rig: &Rig) -> Result<()> {
    let beyond = usize::try_from(rig.device.info().total_memory)?.saturating_add(1);
    refused(
        "more than the device has",
        rig.device.alloc::<u8>(beyond),
        ErrorKind::TooLarge,
    )?;
    refused(
        "a size that overflows",
        rig.device.alloc::<u64>(usize::MAX / 4),
        ErrorKind::TooLarge,
    )
}
