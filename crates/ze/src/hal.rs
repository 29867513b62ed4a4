//! What the core asks of a backend, and which of this crate's owners answers.

use std::ffi::CStr;
use std::sync::Arc;

use offload_core::backend::{Dispatch, Hal, KernelInfo, QueueDriver, Shape};
use ze_sys::ze_command_list_handle_t;

use crate::commands::QueueCommands;
use crate::context::ContextParts;
use crate::event::Signal;
use crate::module::Program;
use crate::raw_kernel::KernelHandles;
use crate::shared_list::SharedList;
use crate::{Engine, Priority, Result};

/// A grid that fills any device, and that every usual group size divides.
const LARGE_GRID: [u32; 3] = [1 << 24, 1, 1];

#[derive(Debug)]
pub(crate) enum LevelZero {}

// SAFETY: graphs are recorded through `QueueCommands`. A list signals an event only after its earlier
// work. A global lives as long as its module. A list's handle is only handed out.
unsafe impl Hal for LevelZero {
    type Context = ContextParts;
    type Commands = QueueCommands;
    type RawQueue = (ze_command_list_handle_t, Engine);
    type Priority = Priority;
    type Event = Signal;
    type Module = Program;
    /// The module has these too, because the device uses them until a launch ends.
    type Kernel = Arc<KernelHandles>;
    type LaunchState = ();

    fn create_queue(
        parts: Arc<ContextParts>,
        priority: Priority,
    ) -> Result<QueueDriver<QueueCommands>> {
        QueueCommands::create(parts, Engine::Compute, priority, SharedList::immediate)
    }

    fn raw_queue(commands: &QueueCommands) -> Self::RawQueue {
        (commands.list.as_raw(), commands.list.group.engine)
    }

    unsafe fn record_event(commands: &mut QueueCommands) -> Result<Arc<Signal>> {
        // SAFETY: the contract is the same.
        unsafe { commands.timestamp() }
    }

    fn find_kernel(program: &Program, name: &CStr) -> Result<(Self::Kernel, KernelInfo)> {
        let handles = program.kernel(name)?;
        let info = handles.info();
        Ok((handles, info))
    }

    fn find_global(program: &Program, name: &CStr) -> Result<(u64, usize)> {
        program.global(name)
    }

    fn suggested_group_size(_: &Program, handles: &Self::Kernel, shared_bytes: u32) -> Result<u32> {
        let size = handles.suggest_group_size(LARGE_GRID, shared_bytes)?;
        Ok(size.into_iter().fold(1, u32::saturating_mul))
    }

    fn max_active_groups(_: &Program, handles: &Self::Kernel, shape: Shape) -> Result<u32> {
        let units = handles.module.context().device.info().compute_units;
        Ok(handles.resident_groups(shape)?.div_ceil(units.max(1)))
    }

    #[inline]
    fn launch_state(_: &Self::Kernel) {}

    /// In its caller, it would be so deep among branches that the locks would not be inlined.
    #[inline(never)]
    unsafe fn dispatch(
        commands: &mut QueueCommands,
        handles: &Self::Kernel,
        (): (),
        launch: Dispatch<'_>,
    ) -> Result<()> {
        commands.list.append(
            #[inline(always)]
            // SAFETY: the contract is the same.
            |list| unsafe { handles.dispatch(list, launch) },
        )
    }
}
