//! The resources that a context sets aside for its kernels.

use cuda_sys::CUlimit;
use offload_core::backend::lock;

use crate::raw_context::RawContext;
use crate::{Context, Result};

/// A resource that a context sets aside for all of its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "CUlimit")]
#[repr(u32)]
pub enum ContextLimit {
    /// The bytes of each thread's stack. The driver raises it for a kernel whose needs it can work
    /// out, which a recursive kernel's are not.
    StackSize = CUlimit::CU_LIMIT_STACK_SIZE.0,
    /// The bytes of the buffer for `printf`. It is fixed once a kernel that prints is launched.
    PrintfFifoSize = CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE.0,
    /// The bytes of the heap for `malloc`. It is fixed once a kernel that uses it is launched.
    MallocHeapSize = CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE.0,
    /// How deep nested kernels can wait for their children, before compute capability 9.0.
    DeviceRuntimeSyncDepth = CUlimit::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH.0,
    /// How many launches that kernels have made can be pending.
    DeviceRuntimePendingLaunchCount = CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT.0,
    /// A hint: the bytes that the L2 cache fetches at once, up to 128.
    MaxL2FetchGranularity = CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY.0,
    /// A hint: the bytes of the L2 cache that persisting accesses may take.
    PersistingL2CacheSize = CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE.0,
}

impl Context {
    /// The value of `limit`. Calls `cuCtxGetLimit`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device has no such limit, or [any call's errors](crate::Error).
    #[doc(alias = "cuCtxGetLimit")]
    pub fn limit(&self, limit: ContextLimit) -> Result<usize> {
        self.with_limits_locked(|context| read(context, limit))
    }

    /// Asks for `limit` to be at least `value`, and returns what it is then. The driver may round
    /// or clamp the value, and may first wait for the device. Calls `cuCtxSetLimit`.
    ///
    /// # Errors
    ///
    /// - `Unsupported` if the device has no such limit.
    /// - `Driver` if a launch has already fixed the limit.
    /// - [Any call's errors](crate::Error).
    #[doc(alias = "cuCtxSetLimit")]
    pub fn raise_limit(&self, limit: ContextLimit, value: usize) -> Result<usize> {
        self.with_limits_locked(|context| match read(context, limit)? {
            current if current >= value => Ok(current),
            // SAFETY: this is more than anyone has been told that there is.
            _ => unsafe { write(context, limit, value) },
        })
    }

    /// Like [`raise_limit`](Self::raise_limit), but it can also lower the limit.
    ///
    /// # Errors
    ///
    /// As [`raise_limit`](Self::raise_limit).
    ///
    /// # Safety
    ///
    /// Every kernel that may still run in this context must be sound with the new value. That
    /// includes the kernels of graphs, since replaying is safe, and those of other libraries. Any
    /// value of the two hints is sound.
    #[doc(alias = "cuCtxSetLimit")]
    pub unsafe fn set_limit(&self, limit: ContextLimit, value: usize) -> Result<usize> {
        // SAFETY: the caller vouches for the value.
        self.with_limits_locked(|context| unsafe { write(context, limit, value) })
    }

    /// Keeps one thread from lowering what another has just raised. The lock is the device's,
    /// because imports can give one `CUcontext` several wrappers.
    fn with_limits_locked(&self, call: impl FnOnce(&RawContext) -> Result<usize>) -> Result<usize> {
        self.raw().bind()?;
        let _locked = lock(&self.device().record.limits_lock);
        call(self.raw())
    }
}

fn read(context: &RawContext, limit: ContextLimit) -> Result<usize> {
    let mut value = 0;
    // SAFETY: the pointer is valid.
    unsafe { call!(context, cuCtxGetLimit(&mut value, CUlimit(limit as u32))) }?;
    Ok(value)
}

/// # Safety
///
/// As [`Context::set_limit`].
unsafe fn write(context: &RawContext, limit: ContextLimit, value: usize) -> Result<usize> {
    // SAFETY: the caller vouches for the value.
    unsafe { call!(context, cuCtxSetLimit(CUlimit(limit as u32), value)) }?;
    read(context, limit)
}
