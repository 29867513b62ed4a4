//! Takes in what other libraries made.

use std::any::type_name;
use std::sync::Arc;

use bytemuck::Pod;

use super::allocate::size_of_elements;
use crate::backend::{Allocation, Owner};
use crate::error::invalid;
use crate::tracking::resource::{Block, Resource};
use crate::{AnyContext, Buffer, MemoryKind, Result};

/// Who releases an imported handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// Its maker does, once we have finished with it.
    Borrowed,
    /// We do. If the import fails, it stays its maker's.
    Owned,
}

impl AnyContext {
    /// Tracks someone else's device memory as a buffer. `owner` is called only if that succeeds.
    ///
    /// # Safety
    ///
    /// `address` is device memory of this context, valid for `len` elements until the owner is
    /// dropped, and used by nothing that is not ordered with the buffer's own work.
    #[doc(hidden)]
    pub unsafe fn import<T: Pod>(
        &self,
        address: u64,
        len: usize,
        owner: impl FnOnce() -> Owner,
    ) -> Result<Buffer<T>> {
        self.0.health.check()?;
        let bytes = size_of_elements::<T>(len)?;
        if address == 0
            || !address.is_multiple_of(align_of::<T>() as u64)
            || address.checked_add(bytes as u64).is_none()
        {
            return Err(invalid!(
                "{address:#x} cannot be the address of {len} `{}`",
                type_name::<T>()
            ));
        }
        let allocation = Allocation {
            address,
            host: None,
            zeroed: false,
            owner: self.0.driver.note_import(address, bytes, owner()),
        };
        let block = Block::new(MemoryKind::Imported, bytes, allocation);
        Ok(Buffer::whole(Resource::new(&self.0, Arc::new(block)), len))
    }
}
