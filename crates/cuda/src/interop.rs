//! Shares contexts, streams and memory with other CUDA libraries.

use cuda_sys::{CU_STREAM_PER_THREAD, CUcontext, CUdeviceptr, CUstream};
use offload_core::backend;
use offload_core::bytemuck::Pod;

use crate::raw_context::RawContext;
use crate::stream::RawStream;
use crate::{
    Argument, Buffer, Context, Device, Error, ErrorKind, Ownership, Result, Stream, memory,
};

impl Device {
    /// Wraps a context that another library made.
    ///
    /// For the primary context, [`context`](Self::context) does the same safely.
    ///
    /// # Safety
    ///
    /// `raw` is a live context on this device. If borrowed, it stays so until the returned context
    /// and all that is made from it are gone. If owned, it came from `cuCtxCreate`, and nobody else
    /// destroys it.
    pub unsafe fn import_context(self, raw: CUcontext, ownership: Ownership) -> Result<Context> {
        backend::enter()?;
        if raw.is_null() {
            let message = "the context is null: perhaps none was current";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        // SAFETY: the caller vouches for the context.
        Ok(Context(unsafe { RawContext::import(self, raw, ownership) }))
    }
}

impl Context {
    /// Wraps a stream that another library made. Dropping it waits for the stream's work.
    ///
    /// `CU_STREAM_PER_THREAD` is refused. On the legacy default stream, `alloc_ordered` allocates
    /// from the pool.
    ///
    /// # Safety
    ///
    /// `raw` is a live stream of this context, or the legacy default stream, and is not being
    /// captured. If borrowed, it stays so until the returned stream and its stream-ordered buffers
    /// are gone. If owned, nobody else destroys it.
    pub unsafe fn import_queue(&self, raw: CUstream, ownership: Ownership) -> Result<Stream> {
        if raw == CU_STREAM_PER_THREAD {
            let message = "the per-thread stream cannot be imported: \
                           another thread would wait for a different stream";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let queue = backend::Queue::new(&self.0, |context| {
            // SAFETY: the caller vouches for the stream.
            Ok(unsafe { RawStream::import(context, raw, ownership) }.into_queue())
        })?;
        let context = self.clone();
        Ok(Stream { queue, context })
    }

    /// Wraps `len` elements of device memory that another library allocated.
    ///
    /// To end a borrow, [`close`](Buffer::close) the buffer, which waits for its work.
    ///
    /// # Safety
    ///
    /// The memory is of this context, and stays valid until the buffer is gone and its work is
    /// done. Until then, any other use of it is ordered with that work, as it is inside
    /// [`Stream::foreign`]. If owned, `address` came from `cuMemAlloc`, and nobody else frees it.
    pub unsafe fn import_memory<T: Pod>(
        &self,
        address: CUdeviceptr,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        let owner = || match ownership {
            Ownership::Borrowed => Box::new(()) as _,
            // SAFETY: the caller hands the allocation over.
            Ownership::Owned => unsafe { memory::adopt(self.0.driver().clone(), address) },
        };
        // SAFETY: the caller vouches for the memory.
        unsafe { self.0.import(address, len, owner) }
    }
}

impl Stream {
    /// Lets another library, such as cuBLAS, put work on this stream, and tracks it like a launch
    /// with the buffers in `uses`.
    ///
    /// `work` runs at once, with the context current. As in a host callback, this crate's own calls
    /// fail inside it, so take the buffers' addresses beforehand.
    ///
    /// # Safety
    ///
    /// Of our buffers, the work must touch only those in `uses`, and write only those given as
    /// [`Argument::in_out`]. It must all go on this stream, or be joined back into it.
    pub unsafe fn foreign<'a, R>(
        &self,
        uses: impl AsRef<[Argument<'a>]>,
        work: impl FnOnce(CUstream) -> R,
    ) -> Result<R> {
        self.queue
            .foreign(uses.as_ref(), |_| Ok(work(self.as_raw())))
    }
}
