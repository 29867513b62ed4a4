//! A context, as users see it.

use std::ops::RangeInclusive;

use cuda_sys::CUcontext;
use offload_core::backend;

use crate::hal::Cuda;
use crate::raw_context::RawContext;
use crate::{Device, Error, ErrorKind, Module, Result, Stream};

/// A CUDA context, from [`Device::context`] or [`Device::create_context`].
///
/// Clones share one context. It is released when the last clone and the last of its streams,
/// events, modules and buffers are gone. [`AnyContext`](crate::AnyContext) has the methods that allocate.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) backend::Context<Cuda>);

backend::context_methods!(Context {
    /// It takes a [`Priority`](crate::Priority), or one of the driver's finer
    /// [`queue_priorities`](Self::queue_priorities). Calls `cuStreamCreateWithPriority`, for a
    /// stream that does not synchronize with the legacy default stream.
    #[doc(alias = "stream", alias = "cuStreamCreate", alias = "cuStreamCreateWithPriority")]
    fn queue_with_priority(impl Into<i32>) -> Stream;
    /// Calls `cuDevicePrimaryCtxRelease` or `cuCtxDestroy`.
    #[doc(alias = "cuDevicePrimaryCtxRelease", alias = "cuCtxDestroy")]
    fn close;
});

impl Context {
    /// The context's device.
    pub fn device(&self) -> Device {
        self.raw().device
    }

    /// The priorities that the device tells apart, from the most urgent to the least.
    /// Lower numbers are more urgent, and the driver clamps any other number into this range.
    ///
    /// Calls `cuCtxGetStreamPriorityRange`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "cuCtxGetStreamPriorityRange")]
    pub fn queue_priorities(&self) -> Result<RangeInclusive<i32>> {
        self.raw().bind()?;
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: the pointers are valid.
        unsafe {
            call!(
                self.raw(),
                cuCtxGetStreamPriorityRange(&mut least, &mut greatest)
            )
        }?;
        Ok(greatest..=least)
    }

    /// Loads PTX, a cubin or a fatbin.
    ///
    /// Calls `cuModuleLoadDataEx`.
    ///
    /// # Errors
    ///
    /// - As [`Device::check_image`].
    /// - `Build` if the driver's compiler rejects the PTX. The error carries its log.
    /// - [Any call's errors](Error).
    ///
    /// # Safety
    ///
    /// The driver's compiler and loader get the image, and we check only its structure. It must be
    /// code that you trust.
    #[doc(alias = "cuModuleLoadData", alias = "cuModuleLoadDataEx")]
    pub unsafe fn load(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        // SAFETY: the caller trusts the image.
        unsafe { Module::load(self, image.as_ref()) }
    }

    /// Lets this context reach the memory of `peer` directly. Enabling it twice is fine.
    ///
    /// The first copy between two devices does this by itself, and goes through the host if it
    /// cannot. Call it to learn why not.
    ///
    /// Calls `cuCtxEnablePeerAccess`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the devices have no link, or [any call's errors](Error).
    #[doc(alias = "cuCtxEnablePeerAccess")]
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        self.raw().bind()?;
        self.raw().enable_peer_access(peer.raw())
    }

    /// The driver's handle. It stays ours.
    pub fn as_raw(&self) -> CUcontext {
        self.raw().raw
    }

    /// Makes the context yours to destroy or to [import](Device::import_context).
    ///
    /// Clones of this value, and all that was made from them, now only borrow the context. It
    /// must outlive them and their work.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the context is not ours to give: it is borrowed, a clone has given it away,
    /// or it is the primary context, which you can retain yourself.
    pub fn into_raw(self) -> Result<CUcontext> {
        if self.raw().disown() {
            return Ok(self.as_raw());
        }
        let message = "the context is not ours to give: it is the primary context, or borrowed";
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    #[inline]
    pub(crate) fn raw(&self) -> &RawContext {
        self.0.driver()
    }
}
