//! Running totals.

use offload::kernel::Instance;
use offload::{Device, Queue, Result, Source, Target, View, ViewMut};

use crate::kernels::CHUNK;
use crate::kernels::scan::{ReduceChunks, ScanChunks};
use crate::{Number, Operator, Reduce, check_lengths};

/// Computes running sums, minima or maxima.
#[derive(Debug)]
pub struct Scan<T: Number> {
    reduce: Reduce<T>,
    scan: ScanChunks<T::Operand>,
}

impl<T: Number> Scan<T> {
    /// Loads its kernels on `device`.
    ///
    /// # Errors
    ///
    /// As [`Device::load`].
    pub fn load(device: &Device) -> Result<Self>
    where
        ReduceChunks<T::Operand>: Instance,
        ScanChunks<T::Operand>: Instance,
    {
        Ok(Self {
            reduce: Reduce::load(device)?,
            scan: ScanChunks::load(device)?,
        })
    }

    /// Queues setting each element of `output` to the combination of `input` up to and including its index.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ, or those of allocating and launching on `queue`.
    pub fn inclusive(
        &self,
        queue: &Queue,
        operator: Operator,
        input: impl Source<T>,
        mut output: impl Target<T>,
    ) -> Result<()> {
        self.run(queue, operator, true, input.view(), output.view_mut())
    }

    /// The same, but each element leaves out the input at its own index.
    ///
    /// # Errors
    ///
    /// As [`inclusive`](Self::inclusive).
    pub fn exclusive(
        &self,
        queue: &Queue,
        operator: Operator,
        input: impl Source<T>,
        mut output: impl Target<T>,
    ) -> Result<()> {
        self.run(queue, operator, false, input.view(), output.view_mut())
    }

    fn run(
        &self,
        queue: &Queue,
        operator: Operator,
        is_inclusive: bool,
        input: View<'_, T>,
        output: ViewMut<'_, T>,
    ) -> Result<()> {
        check_lengths(("input", input.len()), ("output", output.len()))?;
        let earlier_chunks = input.len().saturating_sub(1) / CHUNK;
        let mut ends = queue.alloc(earlier_chunks)?;
        if earlier_chunks > 0 {
            let totals =
                self.reduce
                    .chunks(queue, operator, input.slice(..earlier_chunks * CHUNK)?)?;
            self.inclusive(queue, operator, totals, &mut ends)?;
        }
        self.scan.launch(
            queue,
            operator.code::<T>(),
            is_inclusive.into(),
            input.cast()?,
            ends.view().cast()?,
            output.cast()?,
        )
    }
}
