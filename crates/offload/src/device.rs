//! A device of any backend, with its context.

use std::fmt;
use std::sync::{Arc, OnceLock};

use offload_core::bytemuck::Pod;

use crate::module::BackendModule;
use crate::queue::BackendQueue;
use crate::{
    AnyContext, Buffer, DeviceInfo, Error, ErrorKind, HostBuffer, Image, Module, Priority, Queue,
    Result,
};

per_backend! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    BackendDevice { cuda: cuda::Device, hsa: hsa::Agent, ze: ze::Device, cpu: offload_cpu::Device }
}

per_backend! {
    BackendContext { cuda: cuda::Context, hsa: hsa::Context, ze: ze::Context, cpu: offload_cpu::Context }
}

/// A GPU or the CPU.
///
/// It gets its context when it first needs one, and all handles to one device share that. The
/// context lasts until they, and everything made from them, are gone.
#[derive(Clone)]
pub struct Device {
    device: BackendDevice,
    info: &'static DeviceInfo,
    context: Arc<OnceLock<BackendContext>>,
}

impl Device {
    fn new(device: BackendDevice, context: OnceLock<BackendContext>) -> Self {
        let info = dispatch!(device, BackendDevice(device) => device.info());
        Self {
            device,
            info,
            context: Arc::new(context),
        }
    }

    /// What was read about the device when its driver started.
    #[inline]
    pub fn info(&self) -> &'static DeviceInfo {
        self.info
    }

    /// The product name.
    #[inline]
    pub fn name(&self) -> &'static str {
        &self.info.name
    }

    /// The device's context, which has the pool, the cleanup errors and more ways to get memory.
    ///
    /// The first call makes it, with `cuDevicePrimaryCtxRetain` or `zeContextCreate`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error), from making the context.
    #[doc(alias = "cuDevicePrimaryCtxRetain", alias = "zeContextCreate")]
    #[inline]
    pub fn context(&self) -> Result<&AnyContext> {
        Ok(dispatch!(self.backend_context()?, BackendContext(context) => context))
    }

    /// A new queue.
    ///
    /// # Errors
    ///
    /// As [`queue_with_priority`](Self::queue_with_priority).
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with_priority(Priority::Normal)
    }

    /// A new queue, whose work the device favours or puts off.
    ///
    /// Calls `cuStreamCreateWithPriority`, `hsa_queue_create` or `zeCommandListCreateImmediate`.
    /// The CPU treats all priorities alike.
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if the driver has no queue left, or [any call's errors](crate::Error).
    #[doc(alias = "cuStreamCreateWithPriority", alias = "hsa_queue_create")]
    #[doc(alias = "zeCommandListCreateImmediate")]
    pub fn queue_with_priority(&self, priority: Priority) -> Result<Queue> {
        let context = self.backend_context()?;
        Ok(Queue(
            dispatch!(context, BackendContext(context) -> BackendQueue => context.queue_with_priority(priority)?),
        ))
    }

    /// Allocates device memory, as [`AnyContext::alloc`] does.
    ///
    /// # Errors
    ///
    /// As [`AnyContext::alloc`].
    #[inline]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.context()?.alloc(len)
    }

    /// Allocates page-locked host memory, as [`AnyContext::alloc_pinned`] does.
    ///
    /// # Errors
    ///
    /// As [`AnyContext::alloc`].
    pub fn alloc_pinned<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        self.context()?.alloc_pinned(len)
    }

    /// Allocates memory that the host and kernels share, as [`AnyContext::alloc_shared`] does.
    ///
    /// # Errors
    ///
    /// As [`AnyContext::alloc`].
    pub fn alloc_shared<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        self.context()?.alloc_shared(len)
    }

    /// Loads the part of `image` that suits this device best.
    ///
    /// For a GPU, that is a single image or one out of a bundle. If none fits, the error lists what
    /// there is. If the driver rejects it, the error carries the build log.
    ///
    /// Calls `cuModuleLoadDataEx`, `hsa_executable_load_agent_code_object` or `zeModuleCreate`.
    ///
    /// # Errors
    ///
    /// Those of [`check_image`](Self::check_image), `Build` if the driver's compiler rejects it, or
    /// [any call's errors](crate::Error).
    ///
    /// # Safety
    ///
    /// The driver's compiler and loader get the image, and we check only its structure. It must be
    /// code that you trust.
    #[doc(alias = "cuModuleLoadDataEx")]
    #[doc(alias = "hsa_executable_load_agent_code_object")]
    #[doc(alias = "zeModuleCreate")]
    pub unsafe fn load<'a>(&self, image: impl Into<Image<'a>>) -> Result<Module> {
        let image = image.into();
        Ok(Module(match self.backend_context()? {
            #[cfg(feature = "cuda")]
            BackendContext::Cuda(context) => {
                // SAFETY: the caller trusts the image.
                BackendModule::Cuda(unsafe { context.load(self.gpu_code(image)?) }?)
            }
            #[cfg(feature = "hsa")]
            BackendContext::Hsa(context) => {
                // SAFETY: the caller trusts the image.
                BackendModule::Hsa(unsafe { context.load(self.gpu_code(image)?) }?)
            }
            #[cfg(feature = "ze")]
            BackendContext::Ze(context) => {
                // SAFETY: the caller trusts the image.
                BackendModule::Ze(unsafe { context.load(self.gpu_code(image)?) }?)
            }
            #[cfg(feature = "cpu")]
            BackendContext::Cpu(context) => BackendModule::Cpu(context.load(image)?),
        }))
    }

    /// Fails, saying why, unless `image` is well formed and holds code for this device. It loads
    /// nothing, and needs no context.
    ///
    /// # Errors
    ///
    /// `InvalidImage` if it is malformed, `TooLarge` past the readers' limits, or
    /// `IncompatibleImage`.
    pub fn check_image<'a>(&self, image: impl Into<Image<'a>>) -> Result<()> {
        let image = image.into();
        match self.device {
            #[cfg(feature = "cuda")]
            BackendDevice::Cuda(device) => device.check_image(self.gpu_code(image)?),
            #[cfg(feature = "hsa")]
            BackendDevice::Hsa(device) => device.check_image(self.gpu_code(image)?),
            #[cfg(feature = "ze")]
            BackendDevice::Ze(device) => device.check_image(self.gpu_code(image)?),
            #[cfg(feature = "cpu")]
            BackendDevice::Cpu(device) => device.check_image(image),
        }
    }

    /// Whether this device can reach the memory of `peer` without going through the host. No device is
    /// its own peer, or that of another backend's device.
    ///
    /// Calls `cuDeviceCanAccessPeer` or `zeDeviceCanAccessPeer`. HSA has the answer from its start.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuDeviceCanAccessPeer", alias = "zeDeviceCanAccessPeer")]
    pub fn can_access_peer(&self, peer: &Self) -> Result<bool> {
        match (self.device, peer.device) {
            #[cfg(feature = "cuda")]
            (BackendDevice::Cuda(ours), BackendDevice::Cuda(peer)) => ours.can_access_peer(peer),
            #[cfg(feature = "hsa")]
            (BackendDevice::Hsa(ours), BackendDevice::Hsa(peer)) => ours.can_access_peer(peer),
            #[cfg(feature = "ze")]
            (BackendDevice::Ze(ours), BackendDevice::Ze(peer)) => ours.can_access_peer(peer),
            // There is only one CPU device.
            #[allow(unreachable_patterns, reason = "there may be only one backend")]
            _ => Ok(false),
        }
    }

    /// Drops this handle. If nothing else holds the context, this releases it and returns what failed.
    ///
    /// # Errors
    ///
    /// Whatever failed in releasing it, or the cause of its loss.
    pub fn close(self) -> Result<()> {
        let context = Arc::into_inner(self.context).and_then(OnceLock::into_inner);
        context.map_or(
            Ok(()),
            |context| dispatch!(context, BackendContext(context) => context.close()),
        )
    }

    backend_accessors!(device: BackendDevice { cuda: cuda::Device, hsa: hsa::Agent, ze: ze::Device, cpu: offload_cpu::Device });

    #[inline]
    pub(crate) fn backend_context(&self) -> Result<&BackendContext> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        // Threads that race here get handles to one context.
        let context =
            dispatch!(self.device, BackendDevice(device) -> BackendContext => device.context()?);
        Ok(self.context.get_or_init(|| context))
    }

    #[allow(dead_code, reason = "there may be no GPU backend")]
    fn gpu_code<'a>(&self, image: Image<'a>) -> Result<&'a [u8]> {
        let reason = match image.missing_gpu_reason() {
            _ if !image.gpu().is_empty() => return Ok(image.gpu()),
            Some(reason) => reason,
            None if image.host_kernels().is_empty() => return Ok(image.gpu()),
            None => "it has only host kernels",
        };
        Err(Error::new(
            ErrorKind::IncompatibleImage,
            format!("the image has no code for {self}: {reason}"),
        ))
    }
}

macro_rules! from_backend {
    ($feature:literal, $backend:ident::$Device:ident, $variant:ident) => {
        /// Uses the device's default context.
        #[cfg(feature = $feature)]
        impl From<$backend::$Device> for Device {
            fn from(device: $backend::$Device) -> Self {
                Self::new(BackendDevice::$variant(device), OnceLock::new())
            }
        }

        /// Uses that very context.
        #[cfg(feature = $feature)]
        impl From<$backend::Context> for Device {
            fn from(context: $backend::Context) -> Self {
                Self::new(
                    BackendDevice::$variant(context.device()),
                    BackendContext::$variant(context).into(),
                )
            }
        }
    };
}
from_backend!("cuda", cuda::Device, Cuda);
from_backend!("hsa", hsa::Agent, Hsa);
from_backend!("ze", ze::Device, Ze);
from_backend!("cpu", offload_cpu::Device, Cpu);

/// Whether both are the same piece of hardware.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.device == other.device
    }
}

impl Eq for Device {}

/// Shows the device as `cuda:0 (NVIDIA H100)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
