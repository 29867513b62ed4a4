//! The kernels with which a queue fills and copies, from `transfer/kernels.c`.

use std::sync::{Arc, Mutex, Weak};

use offload_core::backend::{Shape, lock};

use crate::commands::QueueCommands;
use crate::launch::RawKernel;
use crate::module::RawExecutable;
use crate::raw_context::RawContext;
use crate::reader::RawReader;
use crate::{Argument, Result};

include!("../transfer/images.rs");

/// Where an ELF header has its flags, which name the processor.
const FLAGS: std::ops::Range<usize> = 48..52;
const GROUP_SIZE: u32 = 256;
/// What an item moves at once.
const CHUNK_BYTES: usize = 16;
/// Enough to keep memory busy. Items then loop.
const GROUPS_PER_COMPUTE_UNIT: u32 = 4;

/// The code object for one processor.
#[derive(Clone, Copy)]
pub(crate) struct TransferImage {
    /// Processors whose code is the same share these.
    bytes: &'static [u8],
    flags: u32,
}

impl TransferImage {
    /// `None` for a processor that our compiler did not know.
    pub fn of(processor: &str) -> Option<Self> {
        IMAGES.iter().find_map(|&(bytes, processors)| {
            let &(_, flags) = processors.iter().find(|(name, _)| *name == processor)?;
            Some(Self { bytes, flags })
        })
    }

    fn to_vec(self) -> Vec<u8> {
        let mut bytes = self.bytes.to_vec();
        bytes[FLAGS].copy_from_slice(&self.flags.to_le_bytes());
        bytes
    }
}

/// A context's kernels, for as long as one of its queues has them.
pub(crate) type SharedTransfers = Mutex<Weak<Transfers>>;

#[derive(Debug)]
pub(crate) struct Transfers {
    fill: RawKernel,
    copy: RawKernel,
    executable: RawExecutable,
}

impl Transfers {
    /// `None` on a GPU that has no image.
    pub fn share(context: &Arc<RawContext>) -> Result<Option<Arc<Self>>> {
        let Some(image) = context.agent.record.transfer_image else {
            return Ok(None);
        };
        let mut shared = lock(&context.transfers);
        if let Some(loaded) = shared.upgrade() {
            return Ok(Some(loaded));
        }
        let reader = RawReader::create(context, &image.to_vec())?;
        // SAFETY: the code is our own.
        let executable = unsafe { RawExecutable::load(context, &[&reader]) }?;
        let loaded = Arc::new(Self {
            fill: RawKernel::find(&executable, c"offload_hsa_fill")?.0,
            copy: RawKernel::find(&executable, c"offload_hsa_copy")?.0,
            executable,
        });
        *shared = Arc::downgrade(&loaded);
        Ok(Some(loaded))
    }

    pub fn takes_pattern(len: usize) -> bool {
        CHUNK_BYTES.is_multiple_of(len)
    }

    /// # Safety
    ///
    /// As [`Commands::fill`](offload_core::backend::Commands::fill), with a pattern that this
    /// [takes](Self::takes_pattern). `queue` is of this context, and keeps this value.
    pub unsafe fn fill(
        &self,
        queue: &mut QueueCommands,
        to: u64,
        pattern: &[u8],
        bytes: usize,
    ) -> Result<()> {
        let byte_at = |place: usize| pattern[place.wrapping_sub(to as usize) % pattern.len()];
        let [low, high] =
            [0, 8].map(|start| u64::from_le_bytes(std::array::from_fn(|at| byte_at(start + at))));
        let ((shape, items), bytes) = (self.grid(bytes), bytes as u64);
        let arguments = [
            Argument::value(&to),
            Argument::value(&low),
            Argument::value(&high),
            Argument::value(&bytes),
            Argument::value(&items),
        ];
        // SAFETY: the kernel writes only those bytes. The rest is the caller's promise.
        unsafe { self.fill.dispatch_own(queue, shape, &arguments) }
    }

    /// # Safety
    ///
    /// As [`Commands::copy`](offload_core::backend::Commands::copy), and the agent reaches both
    /// ends. `queue` is of this context, and keeps this value.
    pub unsafe fn copy(
        &self,
        queue: &mut QueueCommands,
        to: u64,
        from: u64,
        bytes: usize,
    ) -> Result<()> {
        let ((shape, items), bytes) = (self.grid(bytes), bytes as u64);
        let arguments = [
            Argument::value(&to),
            Argument::value(&from),
            Argument::value(&bytes),
            Argument::value(&items),
        ];
        // SAFETY: the kernel touches only those bytes. The rest is the caller's promise.
        unsafe { self.copy.dispatch_own(queue, shape, &arguments) }
    }

    /// The grid for a transfer, and its number of items.
    fn grid(&self, bytes: usize) -> (Shape, u32) {
        let units = self.executable.context.agent.info().compute_units.max(1);
        let needed = bytes.div_ceil(CHUNK_BYTES * GROUP_SIZE as usize);
        let groups = needed.min((units * GROUPS_PER_COMPUTE_UNIT) as usize) as u32;
        let shape = Shape {
            groups: [groups, 1, 1],
            group_size: [GROUP_SIZE, 1, 1],
            shared_bytes: 0,
        };
        (shape, groups * GROUP_SIZE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_processors_image_is_read_as_code_for_that_processor() {
        for &(processor, _) in IMAGES.iter().flat_map(|(_, processors)| *processors) {
            let bytes = TransferImage::of(processor).unwrap().to_vec();
            let image = offload_image::amdgpu::select(&bytes, &[processor]).unwrap();
            assert_eq!(image.description.target, processor);
            assert!(image.kernels.iter().all(|kernel| kernel.hidden.is_empty()));
        }
    }
}
