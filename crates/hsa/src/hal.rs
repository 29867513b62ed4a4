//! What the core asks of a backend, and which of this crate's owners answers.

use std::ffi::CStr;
use std::sync::Arc;

use hsa_sys::hsa_queue_t;
use offload_core::backend::{Dispatch, Hal, KernelInfo, Purpose, QueueDriver, Shape};

use crate::commands::QueueCommands;
use crate::event::RawEvent;
use crate::launch::RawKernel;
use crate::module::RawExecutable;
use crate::raw_context::RawContext;
use crate::transfer::Transfers;
use crate::{Priority, Result};

#[derive(Debug)]
pub(crate) enum Hsa {}

// SAFETY: nothing is compiled. An event's barrier packet waits for all earlier work. A variable
// lives as long as its executable. Any thread may use a queue.
unsafe impl Hal for Hsa {
    type Context = RawContext;
    type Commands = QueueCommands;
    type RawQueue = *mut hsa_queue_t;
    type Priority = Priority;
    type Event = RawEvent;
    type Module = RawExecutable;
    type Kernel = RawKernel;
    /// The private memory of each item, which includes its stack.
    type LaunchState = u32;

    fn create_queue(
        context: Arc<RawContext>,
        priority: Priority,
    ) -> Result<QueueDriver<QueueCommands>> {
        // Now, and not at the first fill: a fault in earlier work could hang the loader.
        let transfers = Transfers::share(&context)?;
        QueueCommands::create(context, priority, transfers)
    }

    fn raw_queue(commands: &QueueCommands) -> *mut hsa_queue_t {
        commands.raw()
    }

    unsafe fn record_event(commands: &mut QueueCommands) -> Result<Arc<RawEvent>> {
        commands.record(Purpose::Fence)
    }

    fn find_kernel(executable: &RawExecutable, name: &CStr) -> Result<(RawKernel, KernelInfo)> {
        RawKernel::find(executable, name)
    }

    fn find_global(executable: &RawExecutable, name: &CStr) -> Result<(u64, usize)> {
        executable.find_global(name)
    }

    fn suggested_group_size(
        executable: &RawExecutable,
        kernel: &RawKernel,
        shared_bytes: u32,
    ) -> Result<u32> {
        let unit = executable.context.agent.record.compute_unit;
        Ok(unit.best_group_size(kernel.demand(shared_bytes), kernel.max_group_items))
    }

    fn max_active_groups(
        executable: &RawExecutable,
        kernel: &RawKernel,
        shape: Shape,
    ) -> Result<u32> {
        let unit = executable.context.agent.record.compute_unit;
        Ok(unit.active_groups(kernel.demand(shape.shared_bytes), shape.group_size[0]))
    }

    #[inline]
    fn launch_state(kernel: &RawKernel) -> u32 {
        kernel.private_bytes()
    }

    #[inline(always)]
    unsafe fn dispatch(
        commands: &mut QueueCommands,
        kernel: &RawKernel,
        private_bytes: u32,
        launch: Dispatch<'_>,
    ) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { kernel.dispatch(private_bytes, commands, launch) }
    }
}
