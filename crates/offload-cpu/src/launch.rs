//! Kernels on the host, and launching them.

use offload_core::backend::{self, Record, RecordedKernel};

use crate::grid::Code;
use crate::module::HostModule;
use crate::{Args, HostKernel, Launch, Queue, Result, Signature, Untyped};

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
pub struct Kernel<S = Untyped> {
    pub(crate) code: HostKernel,
    pub(crate) kernel: backend::Kernel<HostModule, S>,
}

backend::kernel_methods!(Kernel);

impl<S: Signature> Kernel<S> {
    /// The largest group size: each group costs a call, and its items none.
    pub fn suggested_group_size(&self, shared_bytes: usize) -> Result<u32> {
        let size = self.limits().group_items;
        self.max_active_groups(size, shared_bytes).map(|_| size)
    }

    /// How many such groups one core runs at once, which is one if they are within the limits.
    pub fn max_active_groups(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        self.kernel
            .check(Launch::linear(1, group_size).shared_bytes(shared_bytes))
            .map(|_| 1)
    }

    fn code(&self) -> Code {
        Code {
            kernel: self.code,
            globals: self
                .kernel
                .owner()
                .global_table
                .as_ptr()
                .expose_provenance(),
        }
    }
}

impl<S: Signature> Record<S> for Kernel<S> {
    fn to_recorded(&self) -> RecordedKernel<'_, S> {
        let code = self.code();
        // SAFETY: a host context has no other commands. Whoever records a launch vouches for it, and
        // a replay is recorded as using its arguments and the module.
        unsafe {
            self.kernel
                .recorded(move |queue, dispatch| code.queue(queue, dispatch))
        }
    }
}

impl Queue {
    /// Queues a kernel. Its buffers and its module are kept alive until it is done. If it panics,
    /// the queue fails. Inside it, this library's calls return an error, as in a callback.
    ///
    /// # Safety
    ///
    /// With this geometry and these arguments, the kernel must touch only those arguments and any
    /// [reached buffers](crate::Reaching), within their bounds, and its module's globals. It must
    /// not write an [`In`](crate::In) argument or have data races. A kernel in
    /// safe Rust keeps all of this, unless two of its arguments overlap
    /// in one global and either is written.
    #[inline]
    pub unsafe fn launch<S: Signature>(
        &self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        self.queue
            .launch(&kernel.kernel, launch, args, |queue, dispatch| {
                // SAFETY: the arguments were checked against the kernel's parameters. The launch is
                // recorded as using them and the module, and the caller vouches for the kernel.
                unsafe { kernel.code().queue(queue, dispatch) }
            })
    }
}
