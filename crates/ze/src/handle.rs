//! The one place where a handle that the driver returns becomes an owner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, ptr};

use crate::raw_context::RawContext;
use crate::{Ownership, Result};

/// The opaque struct that one of the API's handle types points to.
pub(crate) trait Object {
    /// Calls the destructor, and reports its failure to `context`.
    ///
    /// # Safety
    ///
    /// `raw` is live, idle, without children, and not used again.
    unsafe fn destroy(raw: *mut Self, context: &RawContext);
}

macro_rules! destructors {
    ($($Object:ident: $destructor:ident,)*) => {$(
        impl Object for ze_sys::$Object {
            unsafe fn destroy(raw: *mut Self, context: &RawContext) {
                // SAFETY: the caller promises what each of these destructors asks for.
                context.destroy(|| unsafe { call!(context, $destructor(raw)) });
            }
        }
    )*};
}

destructors! {
    _ze_command_queue_handle_t: zeCommandQueueDestroy,
    _ze_event_handle_t: zeEventDestroy,
    _ze_event_pool_handle_t: zeEventPoolDestroy,
    _ze_fence_handle_t: zeFenceDestroy,
    _ze_kernel_handle_t: zeKernelDestroy,
    _ze_module_handle_t: zeModuleDestroy,
}

/// A handle, which keeps its context alive.
///
/// # Invariants
///
/// `raw` is a live handle of `context`. While it `is_owned`, only this value destroys it. Whoever
/// holds this value drops it only once the handle's children are gone, and the device is done with
/// it or the context is lost.
pub(crate) struct Handle<T: Object> {
    raw: *mut T,
    is_owned: AtomicBool,
    pub context: Arc<RawContext>,
}

// SAFETY: the API ties no handle to a thread.
unsafe impl<T: Object> Send for Handle<T> {}
// SAFETY: a shared reference only gives out the pointer. Each call with it has its own proof.
unsafe impl<T: Object> Sync for Handle<T> {}

impl<T: Object> Handle<T> {
    /// Owns the handle that `create` stores.
    ///
    /// # Safety
    ///
    /// If `create` succeeds, it has stored a new handle of `context`.
    pub unsafe fn create(
        context: &Arc<RawContext>,
        create: impl FnOnce(&mut *mut T) -> Result<()>,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        create(&mut raw)?;
        // SAFETY: the handle is new, so nobody else destroys it.
        Ok(unsafe { Self::import(context, raw, Ownership::Owned) })
    }

    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn import(context: &Arc<RawContext>, raw: *mut T, ownership: Ownership) -> Self {
        Self {
            raw,
            is_owned: AtomicBool::new(ownership == Ownership::Owned),
            context: Arc::clone(context),
        }
    }

    #[inline]
    pub fn raw(&self) -> *mut T {
        self.raw
    }

    /// # Safety
    ///
    /// Nobody else destroys the handle.
    pub unsafe fn adopt(&self) {
        self.is_owned.store(true, Ordering::Relaxed);
    }

    /// Leaves destroying the handle to the caller. This value goes on using it until it is dropped.
    pub fn disown(&self) -> *mut T {
        self.is_owned.store(false, Ordering::Relaxed);
        self.raw
    }
}

impl<T: Object> Drop for Handle<T> {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: the handle is live, ours, idle and without children, by the invariant.
            unsafe { T::destroy(self.raw, &self.context) }
        }
    }
}

impl<T: Object> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}
