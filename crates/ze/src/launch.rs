//! Kernels, and launching them.

use std::sync::Arc;

use offload_core::backend::{self, Record, RecordedKernel, Shape};
use ze_sys::ze_kernel_handle_t;

use crate::commands::QueueCommands;
use crate::module::Program;
use crate::raw_kernel::KernelHandles;
use crate::{Args, Error, ErrorKind, Launch, Queue, Result, Signature, Untyped};

/// A grid that fills any device, and that every usual group size divides.
const LARGE_GRID: [u32; 3] = [1 << 24, 1, 1];

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
///
/// Any number of threads can launch it at once.
pub struct Kernel<S = Untyped> {
    // The module has these too. They go first, so that it is the last to hold them.
    pub(crate) handles: Arc<KernelHandles>,
    pub(crate) kernel: backend::Kernel<Program, S>,
}

backend::kernel_methods!(Kernel);

impl<S: Signature> Kernel<S> {
    /// The one group size that the kernel can be launched with, if its source names one.
    pub fn required_group_size(&self) -> Option<[u32; 3]> {
        self.handles.required_group_size
    }

    /// The driver's choice of group size for a large, one-dimensional launch with that much dynamic
    /// local memory.
    pub fn suggested_group_size(&self, shared_bytes: usize) -> Result<u32> {
        let shape = self.prepare_query(Launch::linear(1, 1).shared_bytes(shared_bytes))?;
        let shared_bytes = shape.map_or(0, |shape| shape.shared_bytes);
        let size = self.handles.suggest_group_size(LARGE_GRID, shared_bytes)?;
        Ok(size.into_iter().fold(1, u32::saturating_mul))
    }

    /// The driver's choice of a group size that divides `items` in each dimension.
    pub fn suggested_group_size_for(&self, items: [u32; 3]) -> Result<[u32; 3]> {
        self.handles.module.context.health.check()?;
        if items.contains(&0) {
            let message = format!("a grid of {items:?} items is empty");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.handles.suggest_group_size(items, 0)
    }

    /// How many groups of that size, and with that much dynamic local memory, one compute unit runs
    /// at once.
    pub fn max_active_groups(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        let launch = Launch::linear(1, group_size).shared_bytes(shared_bytes);
        let Some(shape) = self.prepare_query(launch)? else {
            return Ok(0);
        };
        let units = self.handles.module.context.device.info().compute_units;
        Ok(self.handles.resident_groups(shape)?.div_ceil(units.max(1)))
    }

    /// The driver's handle, which is valid while this value lives.
    ///
    /// Launches set their arguments on it, so use it only while no thread launches the kernel, and
    /// leave its group size as you found it. Launches from several threads use further handles.
    pub fn as_raw(&self) -> ze_kernel_handle_t {
        self.handles.first
    }

    fn prepare_query(&self, launch: Launch) -> Result<Option<Shape>> {
        self.handles.module.context.health.check()?;
        self.kernel.check(launch)
    }
}

impl<S: Signature> Record<S> for Kernel<S> {
    fn to_recorded(&self) -> RecordedKernel<'_, S> {
        let handles = Arc::clone(&self.handles);
        // SAFETY: a Level Zero context has no other commands. Whoever records a launch vouches for
        // it, and a graph keeps its module and its arguments, and is queued only in its context.
        unsafe {
            self.kernel
                .recorded(move |commands: &mut QueueCommands, checked| {
                    commands.list.append(|list| handles.dispatch(list, checked))
                })
        }
    }
}

impl Queue {
    /// Queues a kernel. Its buffers and its module are kept alive until it is done.
    ///
    /// # Safety
    ///
    /// With this geometry and these arguments, the kernel must touch only those arguments and any
    /// [reached buffers](crate::Reaching), within their bounds, and its module's globals. It must
    /// not write an [`In`](crate::In) argument, nor have data races. If its parameters
    /// could not be checked at lookup, they must fit `S`.
    #[inline]
    pub unsafe fn launch<S: Signature>(
        &self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        self.queue
            .launch(&kernel.kernel, launch, args, |commands, checked| {
                // SAFETY: the caller vouches for the kernel. `launch` refuses one of another context,
                // and keeps its module and its arguments until it is done.
                commands
                    .list
                    .append(|list| unsafe { kernel.handles.dispatch(list, checked) })
            })
    }
}
