//! Turns tensors into DLPack's C structs, and back.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, slice};

use offload_core::backend::run_user_code;

use super::sys::{DLManagedTensor, DLManagedTensorVersioned, DLTensor, READ_ONLY, VERSION};
use super::{Tensor, invalid, len_of, row_major};
use crate::{Error, ErrorKind, Result};

/// Another library's tensor, until it is given to its deleter.
struct Loan<M> {
    managed: *mut M,
    deleter: Option<unsafe extern "C" fn(*mut M)>,
}

// SAFETY: whoever makes a loan promises that any thread may call its deleter, and only the drop does.
unsafe impl<M> Send for Loan<M> {}
// SAFETY: as above.
unsafe impl<M> Sync for Loan<M> {}

impl<M> Drop for Loan<M> {
    fn drop(&mut self) {
        let Some(deleter) = self.deleter else {
            return;
        };
        // SAFETY: the tensor is live and ours, and this is the only call.
        let delete = || unsafe { deleter(self.managed) };
        let ours = [
            delete_versioned as *const (),
            delete_unversioned as *const (),
        ];
        if ours.contains(&(deleter as *const ())) {
            return delete();
        }
        // It can run any code, while a wait that has finished with the memory holds a lock.
        drop(run_user_code("a deleter", delete));
    }
}

/// What the `manager_ctx` of one of our raw tensors points to.
struct Lent {
    tensor: Tensor,
    shape: Vec<i64>,
}

/// # Safety
///
/// Both came from `Box::into_raw`, and are not used again.
unsafe fn delete<M>(managed: *mut M, lent: *mut c_void) {
    // SAFETY: the caller's promise.
    drop(unsafe { (Box::from_raw(managed), Box::from_raw(lent.cast::<Lent>())) });
}

unsafe extern "C" fn delete_versioned(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer calls this once, with what `into_raw` returned.
    unsafe { delete(managed, (*managed).manager_ctx) };
}

unsafe extern "C" fn delete_unversioned(managed: *mut DLManagedTensor) {
    // SAFETY: the consumer calls this once, with what `into_raw_unversioned` returned.
    unsafe { delete(managed, (*managed).manager_ctx) };
}

impl Tensor {
    /// Takes over a tensor from another library. If that fails, its deleter has been called.
    ///
    /// # Errors
    ///
    /// `Unsupported` for another major version, or `InvalidInput` if `managed` is null or its shape
    /// is impossible.
    ///
    /// # Safety
    ///
    /// `managed` is null or a live tensor that keeps DLPack's rules. Nobody else calls its deleter,
    /// and any thread may.
    pub unsafe fn from_raw(managed: *mut DLManagedTensorVersioned) -> Result<Self> {
        if managed.is_null() {
            return Err(invalid("the tensor is null"));
        }
        // SAFETY: the caller's promise. Every version has these two fields, and no more is read.
        let (major, deleter) = unsafe { ((*managed).version.major, (*managed).deleter) };
        let loan = Arc::new(Loan { managed, deleter });
        if major != VERSION.major {
            let message = format!("DLPack {major} is not supported: ask for version 1");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: the caller's promise, and the layout is ours.
        unsafe { Self::read((*managed).dl_tensor, (*managed).flags, loan) }
    }

    /// Like [`from_raw`](Self::from_raw), for a producer that is older than DLPack 1.0.
    ///
    /// # Errors
    ///
    /// As [`from_raw`](Self::from_raw).
    ///
    /// # Safety
    ///
    /// As [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_unversioned(managed: *mut DLManagedTensor) -> Result<Self> {
        if managed.is_null() {
            return Err(invalid("the tensor is null"));
        }
        // SAFETY: the caller's promise.
        unsafe {
            let (tensor, deleter) = ((*managed).dl_tensor, (*managed).deleter);
            Self::read(tensor, 0, Arc::new(Loan { managed, deleter }))
        }
    }

    /// # Safety
    ///
    /// The shape and the strides are each null or have `ndim` elements.
    unsafe fn read(raw: DLTensor, flags: u64, owner: Arc<dyn Any + Send + Sync>) -> Result<Self> {
        let impossible = || invalid("the tensor's shape or offset is impossible");
        let ndim = usize::try_from(raw.ndim).map_err(|_| impossible())?;
        let array = |start: *mut i64| match ndim {
            0 => Some(&[][..]),
            // SAFETY: the caller's promise.
            _ => (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, ndim) }),
        };
        let sizes = array(raw.shape).ok_or_else(impossible)?.iter();
        let shape: Option<Vec<_>> = sizes.map(|&size| usize::try_from(size).ok()).collect();
        let shape = shape.ok_or_else(impossible)?;
        let len = len_of(&shape).ok_or_else(impossible)?;
        let start = raw.data.expose_provenance() as u64;
        Ok(Self {
            address: start.checked_add(raw.byte_offset).ok_or_else(impossible)?,
            location: raw.device,
            data_type: raw.dtype,
            strides: array(raw.strides).map_or_else(|| row_major(&shape), Vec::from),
            shape,
            len,
            is_read_only: flags & READ_ONLY != 0,
            origin: None,
            owner,
        })
    }

    /// Lends the tensor to another library, which has to call its deleter. Any thread may.
    ///
    /// `stream` is the argument of Python's `__dlpack__`, and says who is to wait for our work:
    ///
    /// | `stream` | For CUDA's device memory | For all other memory |
    /// |---|---|---|
    /// | `None` | The host | The host |
    /// | -1 | Nobody | Nobody |
    /// | 0 | It is refused | The host |
    /// | 1, 2, or a `CUstream` | The legacy, the per-thread or that stream | The host |
    ///
    /// On CUDA, the last deleter waits for all work in the context, as `cuMemFree` would. Elsewhere
    /// the consumer's work has to be done when it calls the deleter.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for a stream that is refused, the failure of the work that was to write the
    /// tensor if that is known, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// On CUDA, a `stream` above 2 is a live stream of the tensor's context.
    pub unsafe fn into_raw(self, stream: Option<i64>) -> Result<*mut DLManagedTensorVersioned> {
        let flags = if self.is_read_only { READ_ONLY } else { 0 };
        // SAFETY: the contract is the same.
        let (dl_tensor, manager_ctx) = unsafe { self.lend(stream) }?;
        Ok(Box::into_raw(Box::new(DLManagedTensorVersioned {
            version: VERSION,
            manager_ctx,
            deleter: Some(delete_versioned),
            flags,
            dl_tensor,
        })))
    }

    /// Like [`into_raw`](Self::into_raw), for a consumer that is older than DLPack 1.0.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the tensor is read-only, which that version cannot say. Otherwise as
    /// [`into_raw`](Self::into_raw).
    ///
    /// # Safety
    ///
    /// As [`into_raw`](Self::into_raw).
    pub unsafe fn into_raw_unversioned(self, stream: Option<i64>) -> Result<*mut DLManagedTensor> {
        if self.is_read_only {
            let message = "a read-only tensor needs DLPack 1.0";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: the contract is the same.
        let (dl_tensor, manager_ctx) = unsafe { self.lend(stream) }?;
        Ok(Box::into_raw(Box::new(DLManagedTensor {
            dl_tensor,
            manager_ctx,
            deleter: Some(delete_unversioned),
        })))
    }

    /// # Safety
    ///
    /// As [`into_raw`](Self::into_raw).
    unsafe fn lend(self, stream: Option<i64>) -> Result<(DLTensor, *mut c_void)> {
        if let Some(origin) = &self.origin {
            // SAFETY: the contract is the same.
            unsafe { origin.hand_over(self.location, stream) }?;
        }
        let shape = self.shape.iter().map(|&size| size as i64).collect();
        let mut lent = Box::new(Lent {
            tensor: self,
            shape,
        });
        let tensor = &mut lent.tensor;
        let address = if tensor.len == 0 { 0 } else { tensor.address };
        let raw = DLTensor {
            // Most consumers ignore `byte_offset`, and none relies on the alignment that it is for.
            data: ptr::with_exposed_provenance_mut(address as usize),
            device: tensor.location,
            ndim: tensor.shape.len() as i32,
            dtype: tensor.data_type,
            shape: lent.shape.as_mut_ptr(),
            strides: tensor.strides.as_mut_ptr(),
            byte_offset: 0,
        };
        Ok((raw, Box::into_raw(lent).cast()))
    }
}
