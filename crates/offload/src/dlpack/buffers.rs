//! Turns buffers into tensors, and back.

use std::any::Any;
use std::sync::Arc;

use offload_core::backend::Deferrable;

use super::{Element, Location, Tensor, invalid, len_of, row_major};
use crate::{
    Argument, Backend, Buffer, DeviceInfo, Error, ErrorKind, Fence, Frozen, MemoryKind, Queue,
    Result, Source, Target,
};

/// One of our buffers, which a tensor has taken over.
pub(super) struct Origin {
    /// After all of our work on it.
    ready: Fence,
    /// A consumer may call the deleter from a callback, or in a forked child.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "it is only kept"))]
    memory: Deferrable<Memory>,
}

struct Memory {
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "it is only kept"))]
    buffer: Option<Box<dyn Any + Send + Sync>>,
    #[cfg(feature = "cuda")]
    cuda: Option<cuda::Context>,
    /// Whether a consumer has had it.
    #[cfg(feature = "cuda")]
    was_lent: std::sync::OnceLock<()>,
}

/// CUDA's libraries let go of memory while their streams still use it, and count on the free to wait.
#[cfg(feature = "cuda")]
impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(context) = self.cuda.as_ref().filter(|_| self.was_lent.get().is_some())
            && let Err(failure) = context.synchronize()
            && !context.is_lost()
        {
            context.note_cleanup(failure);
            std::mem::forget(self.buffer.take());
        }
    }
}

impl Origin {
    /// Has the consumer wait for our work.
    ///
    /// # Safety
    ///
    /// As [`Tensor::into_raw`].
    #[cfg_attr(
        not(feature = "cuda"),
        allow(unused_variables, reason = "only CUDA has streams")
    )]
    pub unsafe fn hand_over(&self, location: Location, stream: Option<i64>) -> Result<()> {
        match stream {
            Some(-1) => {}
            Some(..-1) => return Err(invalid("a stream cannot be less than -1")),
            #[cfg(feature = "cuda")]
            Some(stream)
                if location.device_type == Location::CUDA && self.memory.cuda.is_some() =>
            {
                let context = self.memory.cuda.as_ref().filter(|_| stream != 0);
                let context =
                    context.ok_or_else(|| invalid("stream 0 is ambiguous on CUDA: pass 1 or 2"))?;
                // 1 and 2 are `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` too.
                let stream = std::ptr::with_exposed_provenance_mut(stream as usize);
                // SAFETY: the caller vouches for the stream, and the fence is of this context.
                unsafe { context.make_stream_wait(stream, &self.ready) }?;
            }
            _ => self.ready.wait()?,
        }
        #[cfg(feature = "cuda")]
        self.memory.was_lent.get_or_init(|| ());
        Ok(())
    }
}

fn location_of(device: &DeviceInfo, kind: MemoryKind) -> Location {
    let index = device.index as i32;
    let (device_type, device_id) = match (device.backend, kind) {
        (Backend::Cuda, kind) if kind.is_on_device() => (Location::CUDA, index),
        (Backend::Cuda, MemoryKind::Shared) if device.capabilities.migration => {
            (Location::CUDA_MANAGED, 0)
        }
        (Backend::Cuda, _) => (Location::CUDA_HOST, 0),
        (Backend::Hsa, kind) if kind.is_on_device() => (Location::ROCM, index),
        (Backend::Hsa, _) => (Location::ROCM_HOST, 0),
        // A registered vector is no allocation of oneAPI's.
        (Backend::Ze, kind) if kind != MemoryKind::Registered => (Location::ONE_API, index),
        _ => (Location::CPU, 0),
    };
    Location {
        device_type,
        device_id,
    }
}

fn can_use(device: &DeviceInfo, location: Location) -> bool {
    match (device.backend, location.device_type) {
        (Backend::Cpu, Location::CPU | Location::CUDA_HOST | Location::ROCM_HOST) => true,
        (Backend::Cuda, Location::CUDA_MANAGED) => device.capabilities.migration,
        _ => location == location_of(device, MemoryKind::Device),
    }
}

impl Queue {
    /// Makes `buffer` a row-major [DLPack](crate::dlpack) tensor of `shape`. Its consumers will wait
    /// for this queue's work so far, and for all work on the buffer. This call does not.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the shape has another number of elements or the buffer is of another
    /// context, or [any call's errors](Error). The buffer is then dropped.
    pub fn export_tensor<T: Element + Send + Sync, L: Send + Sync + 'static>(
        &self,
        mut buffer: Buffer<T, L>,
        shape: &[usize],
    ) -> Result<Tensor> {
        self.touch(&[Argument::in_out(buffer.view_mut())])?;
        let address = buffer.host_address().unwrap_or(buffer.as_raw());
        self.export::<T>(
            address,
            buffer.len(),
            buffer.kind(),
            shape,
            Box::new(buffer),
        )
    }

    /// Like [`export_tensor`](Self::export_tensor), for memory that you go on reading. The tensor is
    /// marked read-only.
    ///
    /// # Errors
    ///
    /// As [`export_tensor`](Self::export_tensor).
    pub fn export_read_only_tensor<T: Element + Send + Sync>(
        &self,
        memory: Frozen<T>,
        shape: &[usize],
    ) -> Result<Tensor> {
        self.touch(&[Argument::input(memory.view())])?;
        let (address, len) = (memory.as_raw(), memory.len());
        Ok(Tensor {
            is_read_only: true,
            ..self.export::<T>(address, len, MemoryKind::Device, shape, Box::new(memory))?
        })
    }

    fn export<T: Element>(
        &self,
        address: u64,
        len: usize,
        kind: MemoryKind,
        shape: &[usize],
        buffer: Box<dyn Any + Send + Sync>,
    ) -> Result<Tensor> {
        check_size::<T>()?;
        if len_of(shape) != Some(len) {
            return Err(invalid(format!(
                "the shape {shape:?} does not fit {len} elements"
            )));
        }
        let origin = Arc::new(Origin {
            ready: self.fence()?,
            memory: Deferrable::new(Memory {
                buffer: Some(buffer),
                #[cfg(feature = "cuda")]
                cuda: self.as_cuda().map(|stream| stream.context().clone()),
                #[cfg(feature = "cuda")]
                was_lent: std::sync::OnceLock::new(),
            }),
        });
        Ok(Tensor {
            address,
            location: location_of(self.device().info(), kind),
            data_type: T::DATA_TYPE,
            shape: shape.into(),
            len,
            strides: row_major(shape),
            is_read_only: false,
            owner: Arc::clone(&origin) as _,
            origin: Some(origin),
        })
    }

    /// The `stream` to give a producer's `__dlpack__`, for a tensor that this queue is to import.
    /// Only CUDA has one.
    pub fn dlpack_stream(&self) -> Option<i64> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = self.as_cuda() {
            // Null is the legacy default stream, which DLPack calls 1.
            return Some(stream.as_raw().expose_provenance().max(1) as i64);
        }
        None
    }

    /// Makes a buffer of a [DLPack](crate::dlpack) tensor's elements. Its first use on any queue
    /// comes after this queue's work so far, and so after the producer's.
    ///
    /// [`close`](Buffer::close) the buffer before the producer reads what was written to it.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the tensor is read-only, misaligned, of another type or on another device.
    /// `Unsupported` unless it is row-major with no gaps. Or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// The memory is of this queue's context. The producer's work on it is done, or is ordered before
    /// [`dlpack_stream`](Self::dlpack_stream). Any other use of it, through a clone of the tensor too,
    /// is ordered with the buffer's work.
    pub unsafe fn import_tensor<T: Element>(&self, tensor: Tensor) -> Result<Buffer<T>> {
        if tensor.is_read_only {
            return Err(invalid(
                "the tensor is read-only: use `import_read_only_tensor`",
            ));
        }
        // SAFETY: the contract is the same.
        unsafe { self.import(tensor) }
    }

    /// Like [`import_tensor`](Self::import_tensor), for any tensor that is only to be read.
    ///
    /// # Errors
    ///
    /// As [`import_tensor`](Self::import_tensor), but a read-only tensor is taken.
    ///
    /// # Safety
    ///
    /// As [`import_tensor`](Self::import_tensor), but others may read the memory at any time.
    pub unsafe fn import_read_only_tensor<T: Element>(&self, tensor: Tensor) -> Result<Frozen<T>> {
        // SAFETY: the contract is the same, since nothing can write the result.
        unsafe { self.import(tensor) }.map(Buffer::freeze)
    }

    /// # Safety
    ///
    /// As [`import_tensor`](Self::import_tensor).
    unsafe fn import<T: Element>(&self, tensor: Tensor) -> Result<Buffer<T>> {
        check_size::<T>()?;
        let (device, location) = (self.device(), tensor.location);
        if tensor.data_type != T::DATA_TYPE {
            let (theirs, ours) = (tensor.data_type, T::DATA_TYPE);
            return Err(invalid(format!("the tensor holds {theirs}, not {ours}")));
        }
        if !can_use(device.info(), location) {
            return Err(invalid(format!(
                "{device} cannot use a tensor at {location:?}"
            )));
        }
        if !tensor.is_row_major() {
            let (shape, strides) = (tensor.shape(), tensor.strides());
            let message = format!(
                "the strides {strides:?} of {shape:?} are not row-major: make it contiguous first"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if tensor.len == 0 {
            return self.alloc(0);
        }
        if let Some(origin) = &tensor.origin {
            self.wait_for(&origin.ready)?;
        }
        let (context, owner) = (device.context()?, || Box::new(tensor.owner) as _);
        // SAFETY: the owner keeps that many elements valid, and the caller orders their other uses.
        let mut buffer = unsafe { context.import(tensor.address, tensor.len, owner) }?;
        self.touch(&[Argument::in_out(buffer.view_mut())])?;
        Ok(buffer)
    }
}

/// [`Element`] is a safe trait, so its word is not taken for this.
fn check_size<T: Element>() -> Result<()> {
    if T::DATA_TYPE.total_bits() as usize == 8 * size_of::<T>() {
        return Ok(());
    }
    Err(invalid(format!(
        "{} is not {} bytes long",
        T::DATA_TYPE,
        size_of::<T>()
    )))
}
