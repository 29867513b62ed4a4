//! Shares handles and memory with other CUDA libraries.

use cuda_sys::{CU_STREAM_PER_THREAD, CUcontext, CUdeviceptr, CUmemoryPool, CUmodule, CUstream};
use offload_core::backend::{self, Symbols};
use offload_core::bytemuck::Pod;

use crate::module::RawModule;
use crate::raw_context::RawContext;
use crate::stream::RawStream;
use crate::{
    Argument, Buffer, Context, Device, Error, ErrorKind, MemoryPool, Module, Ownership, Result,
    Stream, memory,
};

impl Device {
    /// Wraps a context that another library made.
    ///
    /// For the primary context, [`context`](Self::context) does the same safely.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `raw` is null, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live context on this device. If borrowed, it stays so until the returned context
    /// and all that is made from it are gone. If owned, it came from `cuCtxCreate`, and nobody else
    /// destroys it, or uses it after that.
    pub unsafe fn import_context(self, raw: CUcontext, ownership: Ownership) -> Result<Context> {
        backend::enter()?;
        refuse_null(raw, "the context is null: perhaps none was current")?;
        // SAFETY: the caller vouches for the context.
        Ok(Context(unsafe { RawContext::import(self, raw, ownership) }))
    }
}

impl Context {
    /// Wraps a stream that another library made. Dropping it waits for the stream's work.
    ///
    /// On the legacy default stream, `alloc_ordered` is the same as `alloc`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for `CU_STREAM_PER_THREAD`, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live stream of this context, or the legacy default stream, and is not being
    /// captured. If borrowed, it stays so until the returned stream and its stream-ordered buffers
    /// are gone and their work is done. If owned, nobody else destroys it, or uses it after that.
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

    /// Wraps a module that another library loaded.
    ///
    /// Without its image, the names in the module and its kernels' required group sizes are not
    /// known. A kernel's parameters are checked only by size, and only from CUDA 12.4 on.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `raw` is null, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live module of this context. If borrowed, it stays so until the returned module,
    /// its functions, globals and graphs are gone and their work is done. If owned, nobody else
    /// unloads it, or uses it after that. Any other use of its globals is ordered with that work.
    pub unsafe fn import_module(&self, raw: CUmodule, ownership: Ownership) -> Result<Module> {
        refuse_null(raw, "the module is null")?;
        let symbols = Symbols {
            writable_globals: true,
            partial: true,
            ..Symbols::default()
        };
        // SAFETY: the caller vouches for the module.
        let import = || unsafe { RawModule::import(self.0.driver().clone(), raw, ownership) };
        backend::Module::load(&self.0, || Ok((import(), symbols))).map(Module)
    }

    /// Wraps a memory pool that another library made.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `raw` is null, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live pool of this device's memory, and can allocate. If borrowed, it stays so
    /// until the returned pool is gone. If owned, it came from `cuMemPoolCreate`, and nobody else
    /// destroys it.
    pub unsafe fn import_memory_pool(
        &self,
        raw: CUmemoryPool,
        ownership: Ownership,
    ) -> Result<MemoryPool> {
        self.raw().health.check()?;
        refuse_null(raw, "the memory pool is null")?;
        // SAFETY: the caller vouches for the pool.
        Ok(unsafe { MemoryPool::new(self, raw, ownership) })
    }

    /// Wraps `len` elements of device memory that another library allocated.
    ///
    /// To end a borrow, [`close`](Buffer::close) the buffer, which waits for its work.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the address is null or misaligned, `TooLarge` if the size overflows, or
    /// [any call's errors](Error).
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
    /// # Errors
    ///
    /// `InvalidInput` if a buffer is of another context, or [any call's errors](Error). Then `work`
    /// has not run.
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

fn refuse_null<T>(raw: *mut T, message: &str) -> Result<()> {
    if raw.is_null() {
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(())
}
