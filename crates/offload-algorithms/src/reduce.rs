//! Combines all of a buffer's elements into one.

use offload::kernel::Instance;
use offload::{Buffer, Device, Queue, Result, Source, Target, bytemuck};

use crate::kernels::scan::ReduceChunks;
use crate::kernels::{CHUNK, Operand};
use crate::{Number, Operator};

/// Finds the sum, the minimum or the maximum of a buffer.
#[derive(Debug)]
pub struct Reduce<T: Number>(ReduceChunks<T::Operand>);

impl<T: Number> Reduce<T> {
    /// Loads its kernel on `device`.
    ///
    /// # Errors
    ///
    /// As [`Device::load`].
    pub fn load(device: &Device) -> Result<Self>
    where
        ReduceChunks<T::Operand>: Instance,
    {
        ReduceChunks::load(device).map(Self)
    }

    /// Queues the reduction, and returns a buffer whose one element will be the result.
    ///
    /// # Errors
    ///
    /// Those of allocating and launching on `queue`.
    pub fn run(
        &self,
        queue: &Queue,
        operator: Operator,
        input: impl Source<T>,
    ) -> Result<Buffer<T>> {
        if input.view().is_empty() {
            let identity = match operator.code::<T>() {
                [0, _] => T::Operand::default(),
                [_, flips] => T::Operand::MOST.flip(flips),
            };
            return queue.upload(&[bytemuck::cast(identity)]);
        }
        let mut totals = self.chunks(queue, operator, input)?;
        while totals.len() > 1 {
            totals = self.chunks(queue, operator, totals)?;
        }
        Ok(totals)
    }

    /// The total of each chunk.
    pub(crate) fn chunks(
        &self,
        queue: &Queue,
        operator: Operator,
        input: impl Source<T>,
    ) -> Result<Buffer<T>> {
        let mut totals = queue.alloc(input.view().len().div_ceil(CHUNK))?;
        let (input, output) = (input.view().cast()?, totals.view_mut().cast()?);
        self.0.launch(queue, operator.code::<T>(), input, output)?;
        Ok(totals)
    }
}
