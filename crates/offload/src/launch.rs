//! A kernel of any backend, and launching it.

use std::fmt;

use offload_core::backend::{Record, RecordedKernel};

use crate::queue::BackendQueue;
use crate::{Args, Launch, Limits, Queue, Recordable, Result, Signature, Untyped};

per_backend! {
    BackendKernel<S> { cuda: cuda::Function<S>, hsa: hsa::Kernel<S>, ze: ze::Kernel<S>, cpu: offload_cpu::Kernel<S> }
}

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
///
/// Where the signature is known only at run time, leave `S` as [`Untyped`]:
///
/// ```
/// use offload::{Argument, Device, Kernel, Launch, Source, Target};
/// # let device = Device::named("cpu")?;
/// # let queue = device.queue()?;
/// # let module = unsafe { device.load(offload_kernels::saxpy::IMAGE)? };
/// # let (x, mut y) = (queue.upload(&[1f32])?, queue.upload(&[10f32])?);
///
/// let saxpy: Kernel = module.kernel("saxpy")?;
/// let arguments = [
///     Argument::value(&2f32),
///     Argument::input(x.view()),
///     Argument::in_out(y.view_mut()),
///     Argument::value(&1u32),
/// ];
/// // SAFETY: saxpy reads x[0] and updates y[0].
/// unsafe { queue.launch(&saxpy, Launch::linear(1, 64), arguments)? };
/// # assert_eq!(queue.download(&y)?, [12.0]);
/// # Ok::<(), offload::Error>(())
/// ```
pub struct Kernel<S = Untyped>(pub(crate) BackendKernel<S>);

impl<S: Signature> Kernel<S> {
    /// The kernel's name.
    pub fn name(&self) -> &str {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.name())
    }

    /// The largest launch of this kernel, which can be smaller than the device's.
    pub fn limits(&self) -> &Limits {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.limits())
    }

    /// The one group size that the kernel can be launched with, if its image names one.
    pub fn required_group_size(&self) -> Option<[u32; 3]> {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.required_group_size())
    }

    /// A group size that keeps the device full, with `shared_bytes` of dynamic shared memory.
    ///
    /// Calls `cuOccupancyMaxPotentialBlockSize` or `zeKernelSuggestGroupSize`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` over the [limits](Self::limits), or [any call's errors](crate::Error).
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    #[doc(alias = "zeKernelSuggestGroupSize")]
    pub fn suggested_group_size(&self, shared_bytes: usize) -> Result<u32> {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.suggested_group_size(shared_bytes))
    }

    /// How many groups of that size, and with that much dynamic shared memory, one compute unit runs
    /// at once.
    ///
    /// # Errors
    ///
    /// `InvalidInput` over the [limits](Self::limits), or [any call's errors](crate::Error).
    pub fn max_active_groups(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.max_active_groups(group_size, shared_bytes))
    }

    backend_accessors!(0: BackendKernel { cuda: cuda::Function<S>, hsa: hsa::Kernel<S>, ze: ze::Kernel<S>, cpu: offload_cpu::Kernel<S> });
}

impl<S: Signature> Recordable<S> for Kernel<S> {}

impl<S: Signature> Record<S> for Kernel<S> {
    fn to_recorded(&self) -> RecordedKernel<'_, S> {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.to_recorded())
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        dispatch!(&self.0, BackendKernel(kernel) => kernel.fmt(f))
    }
}

impl Queue {
    /// Queues a kernel. Its buffers and its module are kept alive until it is done.
    ///
    /// Calls `cuLaunchKernel` or `zeCommandListAppendLaunchKernel`. On HSA it writes a dispatch
    /// packet.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the launch is over the kernel's limits, or if the kernel or a buffer is of
    /// another context. `SignatureMismatch` if untyped arguments do not fit. Otherwise
    /// [any call's errors](crate::Error). A fault in the kernel is a later call's error.
    ///
    /// # Safety
    ///
    /// With this geometry and these arguments, the kernel must touch only those arguments and any
    /// [reached buffers](crate::Reaching), within their bounds, and its module's globals. It must
    /// not write an [`In`](crate::In) argument, nor have data races. If its image
    /// does not tell its parameters, they must fit `S`.
    #[doc(alias = "cuLaunchKernel", alias = "zeCommandListAppendLaunchKernel")]
    #[inline]
    pub unsafe fn launch<S: Signature>(
        &self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        dispatch_pair!(
            (&self.0, &kernel.0),
            // SAFETY: each backend asks the same of its caller as we do.
            (BackendQueue(queue), BackendKernel(kernel)) => unsafe { queue.launch(kernel, launch, args) },
            else "the kernel belongs to another context than this queue"
        )
    }
}
