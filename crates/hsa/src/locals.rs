//! Gives the parameters that point to shared memory their places in the group segment.
//!
//! The segment holds the kernel's static memory, then the launch's `shared_bytes`, then each
//! [`Local`](crate::Local). A last parameter that has no argument takes the `shared_bytes` instead.

use offload_image::ParamKind;
use offload_image::amdgpu::KernelInfo;

use crate::{Argument, Error, ErrorKind, Result};

#[derive(Debug)]
pub(crate) struct Locals {
    /// The index of each such parameter, and its offset in the argument block.
    parameters: Box<[(usize, usize)]>,
    alignment: u32,
    static_bytes: u32,
    /// The size of the largest segment.
    limit: u32,
}

impl Locals {
    /// `None` if `kernel` has no such parameter.
    pub fn new(kernel: &KernelInfo, static_bytes: u32, limit: u32) -> Option<Self> {
        let parameters: Box<[_]> = (kernel.params.iter().enumerate())
            .filter(|(_, param)| param.kind == ParamKind::SharedPointer)
            .filter_map(|(index, param)| Some((index, param.offset?)))
            .collect();
        (!parameters.is_empty()).then_some(Self {
            parameters,
            // The metadata tells only the pointee's alignment, and kernels cast to wider types.
            alignment: kernel.shared_pointer_align.max(16),
            static_bytes,
            limit,
        })
    }

    /// The lowest address that a parameter can get.
    pub fn start(&self) -> u32 {
        (self.static_bytes.checked_next_multiple_of(self.alignment)).unwrap_or(u32::MAX)
    }

    /// How much of the segment is not static. Fails if the segment is over the limit.
    pub fn dynamic_bytes(&self, arguments: &[Argument<'_>], shared_bytes: u32) -> Result<u32> {
        let (end, limit) = (self.place(arguments, shared_bytes, |_, _| ()), self.limit);
        if end > limit.into() {
            let message = format!(
                "with its `Local` arguments, a group needs {end} bytes of shared memory, over the \
                 limit of {limit}"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(end as u32 - self.static_bytes)
    }

    /// Writes the addresses, once [`dynamic_bytes`](Self::dynamic_bytes) has shown that they fit.
    pub fn write(&self, block: &mut [u8], arguments: &[Argument<'_>], shared_bytes: u32) {
        self.place(arguments, shared_bytes, |offset, address| {
            block[offset..][..4].copy_from_slice(&(address as u32).to_le_bytes());
        });
    }

    /// Visits each parameter's offset and address, and returns the segment's size.
    fn place(
        &self,
        arguments: &[Argument<'_>],
        shared_bytes: u32,
        mut visit: impl FnMut(usize, u128),
    ) -> u128 {
        let size = |index: usize| arguments.get(index).and_then(Argument::local_size);
        let mut end = u128::from(self.static_bytes);
        if self
            .parameters
            .iter()
            .all(|&(index, _)| size(index).is_some())
        {
            end += u128::from(shared_bytes);
        }
        for &(index, offset) in &self.parameters {
            let address = end.next_multiple_of(self.alignment.into());
            visit(offset, address);
            end = address + size(index).map_or(shared_bytes.into(), |bytes| bytes as u128);
        }
        end
    }
}
