//! Keeps some of a buffer's elements.

use offload::kernel::Instance;
use offload::{Buffer, Device, Queue, Result, Source, Target};

use crate::kernels::CHUNK;
use crate::kernels::select::{CopyFlagged, CountFlags};
use crate::{Number, Operator, Scan, check_lengths};

/// Copies the elements whose flag is not zero, in their order.
#[derive(Debug)]
pub struct Select<T: Number> {
    count: CountFlags,
    scan: Scan<u64>,
    copy: CopyFlagged<T::Bits>,
}

impl<T: Number> Select<T> {
    /// Loads its kernels on `device`.
    ///
    /// # Errors
    ///
    /// As [`Device::load`].
    pub fn load(device: &Device) -> Result<Self>
    where
        CopyFlagged<T::Bits>: Instance,
    {
        Ok(Self {
            count: CountFlags::load(device)?,
            scan: Scan::load(device)?,
            copy: CopyFlagged::load(device)?,
        })
    }

    /// Returns a buffer of the flagged elements. It waits for `queue`, to learn how many there are.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ, or those of allocating, launching and waiting on `queue`.
    pub fn run(
        &self,
        queue: &Queue,
        input: impl Source<T>,
        flags: impl Source<u8>,
    ) -> Result<Buffer<T>> {
        let (input, flags) = (input.view(), flags.view());
        check_lengths(("input", input.len()), ("flags", flags.len()))?;
        let chunks = input.len().div_ceil(CHUNK);
        let (mut counts, mut ends) = (queue.alloc(chunks)?, queue.alloc(chunks)?);
        self.count.launch(queue, flags, &mut counts)?;
        self.scan
            .inclusive(queue, Operator::Sum, counts, &mut ends)?;

        let total = queue
            .download(ends.slice(chunks.saturating_sub(1)..)?)?
            .pop()
            .unwrap_or(0);
        let mut output = queue.alloc(total as usize)?;
        self.copy
            .launch(queue, input.cast()?, flags, ends, output.view_mut().cast()?)?;
        Ok(output)
    }
}
