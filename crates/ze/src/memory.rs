//! One owner per way of getting memory, each with the one call that gives it back.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use offload_core::backend::{ALIGNMENT, Allocation, Owner, Request};
use ze_sys::ze_result_t as Status;
use ze_sys::{
    ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ze_relaxed_allocation_limits_exp_flag_t as Relax,
};

use crate::address_ranges::Member;
use crate::external_pointers::ExternalPointers;
use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, Result};

/// Device, host or shared memory.
///
/// # Invariants
///
/// `address` is a live allocation of `context` that only this value frees.
#[derive(Debug)]
pub(crate) struct RawMemory {
    pub address: u64,
    /// What it adds to the device's count: its size if it is device memory, and otherwise zero.
    device_bytes: u64,
    /// Its places among the context's large and shared memory.
    listed: [Option<Member>; 2],
    context: Arc<RawContext>,
}

impl RawMemory {
    /// `bytes` is not zero.
    pub fn allocate(context: &Arc<RawContext>, request: Request, bytes: usize) -> Result<Self> {
        let (caller, device) = (&**context, context.device);
        let mut on_device =
            tagged!(ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        let mut on_host = tagged!(ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        let relaxed = tagged!(
            ze_relaxed_allocation_limits_exp_desc_t: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC {
                flags: Relax::ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
            }
        );
        let limit = device.record.largest_allocation;
        if bytes as u64 > limit {
            if !device
                .driver
                .record
                .has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)
            {
                let message =
                    format!("{bytes} bytes can never fit: the limit for one allocation is {limit}");
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            on_device.pNext = ptr::from_ref(&relaxed).cast();
            on_host.pNext = on_device.pNext;
        }

        let (raw, owner, mut start) = (context.raw, device.as_raw(), ptr::null_mut());
        // SAFETY: the context and the device are live, and the pointers are valid.
        unsafe {
            match request {
                Request::Device => call!(
                    caller,
                    zeMemAllocDevice(raw, &on_device, bytes, ALIGNMENT, owner, &mut start)
                ),
                Request::Shared if device.record.has_shared_memory => call!(
                    caller,
                    zeMemAllocShared(
                        raw, &on_device, &on_host, bytes, ALIGNMENT, owner, &mut start
                    )
                ),
                Request::Shared | Request::Pinned => call!(
                    caller,
                    zeMemAllocHost(raw, &on_host, bytes, ALIGNMENT, &mut start)
                ),
            }
        }?;
        // SAFETY: the allocation is new.
        let memory =
            unsafe { Self::adopt(context, request, start.expose_provenance() as u64, bytes) };
        if request == Request::Device {
            // Some devices find room only at the first use, where the pool could not make any.
            // A driver that does not manage residency says that it is uninitialized.
            // SAFETY: the context, the device and the allocation are live.
            unsafe {
                call!(
                    caller,
                    zeContextMakeMemoryResident(raw, owner, start, bytes),
                    allow = [
                        Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                        Status::ZE_RESULT_ERROR_UNINITIALIZED
                    ]
                )
            }?;
        }
        Ok(memory)
    }

    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn adopt(
        context: &Arc<RawContext>,
        request: Request,
        address: u64,
        bytes: usize,
    ) -> Self {
        let device_bytes = if request == Request::Device {
            bytes as u64
        } else {
            0
        };
        let is_shared = request == Request::Shared && context.device.record.has_shared_memory;
        let shared = is_shared.then(|| context.shared_memory.insert(address, bytes));
        let allocated = &context.device.record.allocated_bytes;
        allocated.fetch_add(device_bytes, Ordering::Relaxed);
        Self {
            address,
            device_bytes,
            listed: [note_if_large(context, address, bytes), shared],
            context: Arc::clone(context),
        }
    }

    pub fn into_allocation(self) -> Allocation {
        Allocation {
            address: self.address,
            host: NonNull::new(pointer(self.address).cast()).filter(|_| self.device_bytes == 0),
            zeroed: false,
            owner: Box::new(self),
        }
    }
}

impl Drop for RawMemory {
    fn drop(&mut self) {
        self.listed = [None, None];
        let context = &*self.context;
        // SAFETY: the memory is live and ours, by the invariant. The call does not wait for the
        // device, but an owner is dropped only once no work uses it.
        context
            .destroy(|| unsafe { call!(context, zeMemFree(context.raw, pointer(self.address))) });
        let allocated = &context.device.record.allocated_bytes;
        allocated.fetch_sub(self.device_bytes, Ordering::Relaxed);
    }
}

/// Has launches treat the memory as large, if it is, for as long as the result lives.
pub(crate) fn note_if_large(context: &RawContext, address: u64, bytes: usize) -> Option<Member> {
    let is_large = u32::try_from(bytes).is_err();
    is_large.then(|| context.large_memory.insert(address, bytes))
}

/// The driver's hold on someone else's host memory.
///
/// # Invariants
///
/// `address` was imported through `extension`, and only this value releases it.
struct Import {
    address: u64,
    extension: ExternalPointers,
    context: Arc<RawContext>,
}

impl Drop for Import {
    fn drop(&mut self) {
        let context = &*self.context;
        // SAFETY: the import is live and ours, by the invariant, and is dropped only once idle.
        context.destroy(|| unsafe { self.extension.release(context, self.address) });
    }
}

/// # Safety
///
/// `host` is valid for `bytes`, which is not zero, until the owner has been dropped.
pub(crate) unsafe fn registered(
    context: &Arc<RawContext>,
    host: NonNull<u8>,
    bytes: usize,
) -> Result<Allocation> {
    let (device, address) = (context.device, host.as_ptr().expose_provenance() as u64);
    let owner: Owner = match device.driver.record.external_pointers {
        Some(extension) => {
            // SAFETY: the caller keeps the memory valid.
            unsafe { extension.import(context, address, bytes) }?;
            let import = Import {
                address,
                extension,
                context: Arc::clone(context),
            };
            let is_elsewhere = !device.record.reaches_all_host_memory;
            let member = is_elsewhere.then(|| context.imported_memory.insert(address, bytes));
            Box::new((member, import))
        }
        None if device.record.reaches_all_host_memory => Box::new(()),
        None => {
            let message = "this driver cannot register memory, because it lacks \
                           zexDriverImportExternalPointer: allocate pinned memory instead";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    Ok(Allocation {
        address,
        host: Some(host),
        zeroed: false,
        owner: Box::new((note_if_large(context, address, bytes), owner)),
    })
}

/// An address as the API takes it.
#[inline]
pub(crate) fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}
