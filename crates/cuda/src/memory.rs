//! One owner per way of getting memory, each with the one call that gives it back.
//!
//! The functions here expect their context to be current, and a size that is not zero.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cuda_sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTREGISTER_DEVICEMAP,
    CU_MEMHOSTREGISTER_PORTABLE, CUdeviceptr, CUmemAttach_flags,
};
use offload_core::backend::{Allocation, Owner};

use crate::memory_pool::RawMemoryPool;
use crate::raw_context::RawContext;
use crate::stream::RawStream;
use crate::{Error, ErrorKind, Result};

/// Device or managed memory.
///
/// # Invariants
///
/// `address` came from `cuMemAlloc` or `cuMemAllocManaged`, and only this value frees it.
struct DeviceMemory {
    address: CUdeviceptr,
    context: Arc<RawContext>,
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is live and ours, by the invariant.
        self.context
            .free(|| unsafe { call!(self.context, cuMemFree_v2(self.address)) });
    }
}

pub(crate) fn device(context: Arc<RawContext>, bytes: usize) -> Result<Allocation> {
    let mut address = 0;
    // SAFETY: the pointer is valid.
    unsafe { call!(context, cuMemAlloc_v2(&mut address, bytes)) }?;
    Ok(allocation(
        address,
        None,
        Box::new(DeviceMemory { address, context }),
    ))
}

/// # Safety
///
/// `address` came from `cuMemAlloc` in `context`, and nobody else frees it.
pub(crate) unsafe fn adopt(context: Arc<RawContext>, address: CUdeviceptr) -> Owner {
    Box::new(DeviceMemory { address, context })
}

pub(crate) fn managed(context: Arc<RawContext>, bytes: usize) -> Result<Allocation> {
    let (mut address, flags) = (0, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.0);
    // SAFETY: the pointer is valid.
    unsafe { call!(context, cuMemAllocManaged(&mut address, bytes, flags)) }?;
    let host = NonNull::new(ptr::with_exposed_provenance_mut(address as usize));
    Ok(allocation(
        address,
        host,
        Box::new(DeviceMemory { address, context }),
    ))
}

/// Memory from one of the driver's pools.
///
/// # Invariants
///
/// `address` was allocated in the order of `stream`, and only this value frees it.
struct OrderedMemory {
    address: CUdeviceptr,
    stream: Arc<RawStream>,
}

impl Drop for OrderedMemory {
    fn drop(&mut self) {
        let Self { address, stream } = self;
        stream.finish_before_destroying();
        // SAFETY: the memory is live and ours, by the invariant. Only work that is already on the
        // stream can still use it, and the free comes after that.
        stream
            .context
            .free(|| unsafe { call!(stream.context, cuMemFreeAsync(*address, stream.raw)) });
    }
}

/// Makes the context current itself. With no `pool`, the driver takes the device's current one.
pub(crate) fn ordered(
    stream: &Arc<RawStream>,
    pool: Option<&RawMemoryPool>,
    bytes: usize,
) -> Result<Allocation> {
    // A free is tried even if its context cannot be made current, and on the legacy stream it
    // would then follow another context's work instead of ours.
    if stream.is_legacy() {
        let message = "the legacy default stream cannot allocate from a memory pool";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let (context, raw, mut address) = (&*stream.context, stream.raw, 0);
    context.bind()?;
    // SAFETY: the stream and the pool are live, and the pointer is valid.
    unsafe {
        match pool {
            None => call!(context, cuMemAllocAsync(&mut address, bytes, raw)),
            Some(pool) => call!(
                context,
                cuMemAllocFromPoolAsync(&mut address, bytes, pool.raw, raw)
            ),
        }
    }?;
    let stream = Arc::clone(stream);
    Ok(allocation(
        address,
        None,
        Box::new(OrderedMemory { address, stream }),
    ))
}

/// Page-locked host memory.
///
/// # Invariants
///
/// `host` came from `cuMemHostAlloc`, and only this value frees it.
struct PinnedMemory {
    host: usize,
    context: Arc<RawContext>,
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        let host = ptr::with_exposed_provenance_mut(self.host);
        // SAFETY: the memory is live and ours, by the invariant.
        self.context
            .free(|| unsafe { call!(self.context, cuMemFreeHost(host)) });
    }
}

pub(crate) fn pinned(context: Arc<RawContext>, bytes: usize) -> Result<Allocation> {
    let (mut host, flags) = (
        ptr::null_mut(),
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP,
    );
    // SAFETY: the pointer is valid.
    unsafe { call!(context, cuMemHostAlloc(&mut host, bytes, flags)) }?;
    let memory = PinnedMemory {
        host: host.expose_provenance(),
        context,
    };
    // With unified addressing, which every 64-bit driver has, the device uses the same address.
    Ok(allocation(
        memory.host as u64,
        NonNull::new(host.cast()),
        Box::new(memory),
    ))
}

/// The driver's hold on someone else's host memory.
///
/// # Invariants
///
/// `host` was given to `cuMemHostRegister`, and only this value unregisters it.
struct Registration {
    host: usize,
    context: Arc<RawContext>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let host = ptr::with_exposed_provenance_mut(self.host);
        // SAFETY: the registration is live and ours, by the invariant.
        self.context
            .free(|| unsafe { call!(self.context, cuMemHostUnregister(host)) });
    }
}

/// # Safety
///
/// `host` is valid for `bytes` until it has been unregistered.
pub(crate) unsafe fn registered(
    context: Arc<RawContext>,
    host: NonNull<u8>,
    bytes: usize,
) -> Result<Allocation> {
    let (start, flags) = (
        host.as_ptr().cast(),
        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP,
    );
    // SAFETY: the caller keeps the memory valid.
    unsafe { call!(context, cuMemHostRegister_v2(start, bytes, flags)) }?;
    let registration = Registration {
        host: start.expose_provenance(),
        context,
    };
    // Unlike pinned memory, this can have another address on the device.
    let mut address = 0;
    // SAFETY: the memory is registered, and the pointer is valid.
    unsafe {
        call!(
            registration.context,
            cuMemHostGetDevicePointer_v2(&mut address, start, 0)
        )
    }?;
    Ok(allocation(address, Some(host), Box::new(registration)))
}

fn allocation(address: CUdeviceptr, host: Option<NonNull<u8>>, owner: Owner) -> Allocation {
    Allocation {
        address,
        host,
        zeroed: false,
        owner,
    }
}
