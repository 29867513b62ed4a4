//! The driver's pools, from which streams allocate in their own order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr};

use cuda_sys::{
    CUmemAllocationType, CUmemLocation, CUmemLocationType, CUmemPool_attribute as Attribute,
    CUmemPoolProps, CUmemoryPool,
};
use offload_core::backend::Deferrable;
use offload_core::bytemuck::Pod;

use crate::raw_context::RawContext;
use crate::{Buffer, Context, Error, ErrorKind, Ownership, Result, Stream, memory};

/// The owner of a `CUmemoryPool`.
///
/// # Invariants
///
/// `raw` is a live pool of memory on the device of `context`. While `is_owned`, only this value
/// destroys it.
pub(crate) struct RawMemoryPool {
    pub raw: CUmemoryPool,
    context: Arc<RawContext>,
    is_owned: AtomicBool,
}

// SAFETY: any thread may use a pool, and the driver locks it itself.
unsafe impl Send for RawMemoryPool {}
// SAFETY: as above.
unsafe impl Sync for RawMemoryPool {}

impl Drop for RawMemoryPool {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: the pool is live and ours, by the invariant. `cuda.h` says that the driver
            // keeps its memory until the last allocation has been freed.
            self.context
                .free(|| unsafe { call!(self.context, cuMemPoolDestroy(self.raw)) });
        }
    }
}

/// The address of the device's default pool, once a context has used it.
#[derive(Debug, Default)]
pub(crate) struct DefaultPool(OnceLock<usize>);

impl DefaultPool {
    fn get(&self) -> Option<CUmemoryPool> {
        (self.0.get().copied()).map(ptr::with_exposed_provenance_mut)
    }

    pub fn is_used(&self) -> bool {
        self.get().is_some()
    }
}

impl RawContext {
    /// The default pool. The driver would give its memory back at every wait, so the first call
    /// lifts the release threshold, unless someone has set one.
    pub fn default_pool(&self) -> Result<CUmemoryPool> {
        if let Some(raw) = self.default_pool.get() {
            return Ok(raw);
        }
        self.bind()?;
        let (mut raw, mut bytes) = (ptr::null_mut(), 0_u64);
        let threshold = Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the device is this driver's, its default pool is never destroyed, the pointers
        // are valid, and this attribute is a `u64`.
        unsafe {
            call!(
                self,
                cuDeviceGetDefaultMemPool(&mut raw, self.device.as_raw())
            )?;
            call!(
                self,
                cuMemPoolGetAttribute(raw, threshold, (&raw mut bytes).cast())
            )?;
            if bytes == 0 {
                bytes = u64::MAX;
                call!(
                    self,
                    cuMemPoolSetAttribute(raw, threshold, (&raw mut bytes).cast())
                )?;
            }
        }
        self.default_pool.0.get_or_init(|| raw.expose_provenance());
        Ok(raw)
    }

    /// A pool belongs to its device, so this needs no current context.
    pub fn trim_default_pool(&self) -> Result<()> {
        // SAFETY: the pool is never destroyed, and the driver releases nothing that is allocated.
        (self.default_pool.get()).map_or(Ok(()), |raw| unsafe {
            call!(self, cuMemPoolTrimTo(raw, 0))
        })
    }
}

/// A pool of device memory that the driver keeps, for [`Stream::alloc_from`].
///
/// It is not the pool behind [`alloc`](crate::AnyContext::alloc), which this crate keeps. Its
/// buffers stay valid when it is dropped.
#[doc(alias = "CUmemoryPool")]
pub struct MemoryPool(Deferrable<RawMemoryPool>);

/// What a [`MemoryPool`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPoolUsage {
    /// Bytes in allocations.
    pub used_bytes: u64,
    /// The most that `used_bytes` has been.
    pub peak_used_bytes: u64,
    /// Bytes that the pool has taken from the device, whether they are used or idle.
    pub reserved_bytes: u64,
    /// The most that `reserved_bytes` has been.
    pub peak_reserved_bytes: u64,
}

impl Context {
    /// A new, empty pool of the device's memory. Calls `cuMemPoolCreate`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device lacks [`ordered_allocation`](crate::Capabilities), or
    /// [any call's errors](Error).
    #[doc(alias = "cuMemPoolCreate")]
    pub fn create_memory_pool(&self) -> Result<MemoryPool> {
        self.raw().bind()?;
        let properties = CUmemPoolProps {
            allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            location: CUmemLocation {
                type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: self.device().as_raw(),
            },
            ..CUmemPoolProps::default()
        };
        let mut raw = ptr::null_mut();
        // SAFETY: the pointers are valid.
        unsafe { call!(self.raw(), cuMemPoolCreate(&mut raw, &properties)) }?;
        // SAFETY: the pool is new, and of this device.
        Ok(unsafe { MemoryPool::new(self, raw, Ownership::Owned) })
    }

    /// The device's default pool, which the whole process shares and nobody destroys.
    ///
    /// [`alloc_ordered`](crate::AnyQueue::alloc_ordered) uses it, unless another library has called
    /// `cuDeviceSetMemPool`. A context's first use of it lifts a
    /// [release threshold](MemoryPool::set_release_threshold) of zero. Calls
    /// `cuDeviceGetDefaultMemPool`.
    ///
    /// # Errors
    ///
    /// As [`create_memory_pool`](Self::create_memory_pool).
    #[doc(alias = "cuDeviceGetDefaultMemPool")]
    pub fn default_memory_pool(&self) -> Result<MemoryPool> {
        self.raw().health.check()?;
        let raw = self.raw().default_pool()?;
        // SAFETY: the pool is of this device, and cannot be destroyed.
        Ok(unsafe { MemoryPool::new(self, raw, Ownership::Borrowed) })
    }
}

impl Stream {
    /// Like [`alloc_ordered`](crate::AnyQueue::alloc_ordered), from `pool`.
    ///
    /// Calls `cuMemAllocFromPoolAsync`, and `cuMemFreeAsync` at the drop.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the pool is of another context, and `Unsupported` on the legacy default
    /// stream. Otherwise as [`alloc`](crate::AnyContext::alloc).
    #[doc(alias = "cuMemAllocFromPoolAsync")]
    pub fn alloc_from<T: Pod>(&self, pool: &MemoryPool, len: usize) -> Result<Buffer<T>> {
        if !Arc::ptr_eq(&pool.0.context, self.context.0.driver()) {
            let message = "the memory pool belongs to another context than this stream";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        // SAFETY: `memory::ordered` allocates and frees on this stream, and the pool is of its device.
        unsafe {
            self.queue.alloc_ordered_with(len, |commands, bytes| {
                memory::ordered(&commands.stream, Some(&pool.0), bytes)
            })
        }
    }
}

impl MemoryPool {
    /// # Safety
    ///
    /// As [`Context::import_memory_pool`].
    pub(crate) unsafe fn new(context: &Context, raw: CUmemoryPool, ownership: Ownership) -> Self {
        Self(Deferrable::new(RawMemoryPool {
            raw,
            context: Arc::clone(context.0.driver()),
            is_owned: AtomicBool::new(ownership == Ownership::Owned),
        }))
    }

    /// How many bytes the pool may keep reserved. Calls `cuMemPoolGetAttribute`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    pub fn release_threshold(&self) -> Result<u64> {
        self.bytes(Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    }

    /// Lets the pool keep `bytes` reserved. Whenever the host waits for a stream or an event, the
    /// driver releases idle memory beyond that. A new pool keeps none, so a loop that allocates and
    /// waits is faster with a threshold. Calls `cuMemPoolSetAttribute`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "cuMemPoolSetAttribute")]
    pub fn set_release_threshold(&self, mut bytes: u64) -> Result<()> {
        let (context, raw) = self.bind()?;
        let (attribute, value) = (Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &raw mut bytes);
        // SAFETY: the pool is live, and this attribute is a `u64`.
        unsafe { call!(context, cuMemPoolSetAttribute(raw, attribute, value.cast())) }
    }

    /// Releases idle memory until only `bytes` are reserved. The memory of a dropped buffer may
    /// count as used until the host has waited for its stream. Calls `cuMemPoolTrimTo`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "cuMemPoolTrimTo")]
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        let (context, raw) = self.bind()?;
        // SAFETY: the pool is live, and the driver releases nothing that is allocated.
        unsafe { call!(context, cuMemPoolTrimTo(raw, bytes)) }
    }

    /// How much of the pool is used, and how much it has reserved. Calls `cuMemPoolGetAttribute`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "cuMemPoolGetAttribute")]
    pub fn usage(&self) -> Result<MemoryPoolUsage> {
        Ok(MemoryPoolUsage {
            used_bytes: self.bytes(Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            peak_used_bytes: self.bytes(Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            reserved_bytes: self.bytes(Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            peak_reserved_bytes: self.bytes(Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?,
        })
    }

    /// Destroys the pool, unless it is borrowed or the default. Calls `cuMemPoolDestroy`.
    ///
    /// # Errors
    ///
    /// Whatever failed in destroying it, or the cause of its context's loss.
    #[doc(alias = "cuMemPoolDestroy")]
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.0.context.health).close(self)
    }

    /// The driver's handle. It stays ours.
    pub fn as_raw(&self) -> CUmemoryPool {
        self.0.raw
    }

    /// Gives up the pool without destroying it. If it was ours, it is now yours to destroy or to
    /// [import](Context::import_memory_pool).
    #[must_use = "the pool is leaked unless it is destroyed or imported"]
    pub fn into_raw(self) -> CUmemoryPool {
        self.0.is_owned.store(false, Ordering::Relaxed);
        self.as_raw()
    }

    fn bind(&self) -> Result<(&RawContext, CUmemoryPool)> {
        self.0.context.bind()?;
        Ok((&self.0.context, self.0.raw))
    }

    fn bytes(&self, attribute: Attribute) -> Result<u64> {
        let ((context, raw), mut bytes) = (self.bind()?, 0_u64);
        let value = &raw mut bytes;
        // SAFETY: the pool is live, and no attribute is larger than a `u64`.
        unsafe { call!(context, cuMemPoolGetAttribute(raw, attribute, value.cast())) }?;
        Ok(bytes)
    }
}

impl fmt::Debug for MemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MemoryPool({})", self.0.context.device.info())
    }
}
