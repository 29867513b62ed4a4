//! Host memory that the user allocated and the device may use.

use std::ptr::NonNull;
use std::sync::Arc;
use std::{fmt, mem};

use bytemuck::Pod;

use super::allocate::try_to_vec;
use crate::backend::{Allocation, Health, Owner};
use crate::tracking::resource::Resource;
use crate::tracking::usage::Access;
use crate::{AnyContext, Buffer, Error, HostBuffer, MemoryKind, Result, cleanup, process};

/// A failed [`AnyContext::register`], with the vector that it was given.
pub struct RegisterError<T> {
    error: Error,
    vec: Vec<T>,
}

impl<T> RegisterError<T> {
    /// Why the vector could not be registered.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// Gives the vector back, unchanged.
    pub fn into_vec(self) -> Vec<T> {
        self.vec
    }
}

impl<T> From<RegisterError<T>> for Error {
    fn from(rejected: RegisterError<T>) -> Self {
        rejected.error
    }
}

impl<T> fmt::Display for RegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> fmt::Debug for RegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for RegisterError<T> {}

/// A vector, and the driver's hold on it.
struct Registered<T> {
    registration: Option<Owner>,
    vec: Vec<T>,
    health: Arc<Health>,
}

impl<T> Registered<T> {
    /// Unregisters the vector, and returns it if that worked.
    ///
    /// Otherwise the vector is leaked: the driver would take whatever came to live at its address
    /// for the old pages.
    fn unregister(&mut self) -> Option<Vec<T>> {
        let vec = mem::take(&mut self.vec);
        let Some(registration) = self.registration.take() else {
            return Some(vec);
        };
        let ((), failures) = cleanup::collect(|| drop(registration));
        if failures.is_empty() && !self.health.is_lost() {
            return Some(vec);
        }
        mem::forget(vec);
        failures
            .into_iter()
            .for_each(|failure| self.health.note_cleanup(Err(failure)));
        None
    }
}

impl<T> Drop for Registered<T> {
    fn drop(&mut self) {
        self.unregister();
    }
}

impl AnyContext {
    /// Page-locks a vector where it is, so that it can serve like pinned memory.
    ///
    /// [`HostBuffer::into_vec`] gives it back.
    ///
    /// Calls `cuMemHostRegister`, `hsa_amd_memory_lock` or `zexDriverImportExternalPointer`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the driver cannot, or [any call's errors](crate::Error). The error holds
    /// the vector.
    #[doc(alias = "cuMemHostRegister", alias = "hsa_amd_memory_lock")]
    #[doc(alias = "zexDriverImportExternalPointer")]
    pub fn register<T>(&self, mut vec: Vec<T>) -> Result<HostBuffer<T>, RegisterError<T>>
    where
        T: Pod + Send + Sync,
    {
        let context = &*self.0;
        let (len, bytes) = (vec.len(), size_of_val(vec.as_slice()));
        let host = NonNull::new(vec.as_mut_ptr().cast::<u8>()).filter(|_| bytes > 0);
        let mut was_tried = false;
        let register = |host| {
            context.reclaim();
            context.health.check()?;
            was_tried = true;
            // SAFETY: `Registered` keeps the vector, unchanged in size, until it is unregistered.
            context
                .health
                .with_rollback(|| unsafe { Arc::clone(&context.driver).register(host, bytes) })
        };
        let (address, registration) = match context
            .health
            .check()
            .and_then(|()| host.map(register).transpose())
        {
            Ok(Some(Allocation { address, owner, .. })) => (address, Some(owner)),
            Ok(None) => (0, None),
            Err(error) => {
                // A lost context undoes nothing.
                if was_tried && (context.health.is_lost() || !error.undo_failures().is_empty()) {
                    // It may still be registered, so it has to stay where it is.
                    vec = vec.leak().to_vec();
                }
                return Err(RegisterError { error, vec });
            }
        };
        let owner = Box::new(Registered {
            registration,
            vec,
            health: Arc::clone(&context.health),
        });
        let allocation = Allocation {
            address,
            host,
            zeroed: false,
            owner,
        };
        let block = context.listed_block(MemoryKind::Registered, bytes, allocation);
        Ok(Buffer::whole(Resource::new(context, Arc::new(block)), len))
    }
}

impl<T: Pod + Send + Sync> HostBuffer<T> {
    /// Waits for the device, and returns the elements. A registered vector is unregistered and
    /// returned as it is. Other memory is copied, and so is a vector that was cast to another type.
    ///
    /// # Errors
    ///
    /// If the wait fails, as it does once the device is lost, the elements of a registered vector
    /// still come back, as a copy. It fails only if work that writes them has failed or was not seen
    /// to end, or after a fork.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        if let Err(cause) = self.write() {
            return self.settled_vec().map_or(Err(cause), try_to_vec);
        }
        let block = self.resource.block_mut();
        let Some(registered) = block.and_then(|block| block.owner.downcast_mut::<Registered<T>>())
        else {
            return try_to_vec(self.read()?);
        };
        let (host, len) = (registered.vec.as_ptr(), registered.vec.len());
        match registered.unregister() {
            Some(vec) => Ok(vec),
            // SAFETY: the vector was leaked, so its elements are still there, and no work uses them.
            None => try_to_vec(unsafe { std::slice::from_raw_parts(host, len) }),
        }
    }

    /// The elements, if they are a registered vector that all work has finished writing. Unlike the
    /// driver's own memory, that outlives its context. A driver may keep it from a forked child.
    fn settled_vec(&self) -> Option<&[T]> {
        let block = self.resource.block();
        let registered = block.owner.downcast_ref::<Registered<T>>()?;
        let usage = &block.usage;
        if process::is_forked() || !usage.allows(Access::Read) || usage.check_writes().is_err() {
            return None;
        }
        Some(&registered.vec)
    }
}
