//! What the core asks of a backend, and which of this crate's types answers.

use std::ffi::CStr;
use std::sync::Arc;

use offload_core::backend::{Dispatch, Expected, Hal, KernelInfo, QueueDriver, Shape};

use crate::commands::HostCommands;
use crate::context::HostContext;
use crate::event::HostMarker;
use crate::grid::Code;
use crate::module::HostModule;
use crate::{Device, Priority, Result};

#[derive(Debug)]
pub(crate) enum Cpu {}

// SAFETY: nothing is compiled. A marker counts all the jobs that its worker has been given. A module
// owns the memory of its globals.
unsafe impl Hal for Cpu {
    type Context = HostContext;
    type Commands = HostCommands;
    type RawQueue = ();
    type Priority = Priority;
    type Event = HostMarker;
    type Module = HostModule;
    type Kernel = Code;
    type LaunchState = ();

    fn create_queue(_: Arc<HostContext>, _: Priority) -> Result<QueueDriver<HostCommands>> {
        HostCommands::start()
    }

    fn raw_queue(_: &HostCommands) {}

    unsafe fn record_event(commands: &mut HostCommands) -> Result<Arc<HostMarker>> {
        Ok(Arc::new(HostMarker::timed(&commands.worker)))
    }

    fn find_kernel(module: &HostModule, name: &CStr) -> Result<(Code, KernelInfo)> {
        let code = module.kernel(&name.to_string_lossy())?;
        let info = KernelInfo {
            expected: Expected::Host(code.kernel.parameters()),
            limits: Device::host().info().limits,
            required_group_size: code.kernel.required_group_size(),
        };
        Ok((code, info))
    }

    fn find_global(module: &HostModule, name: &CStr) -> Result<(u64, usize)> {
        module.global(&name.to_string_lossy())
    }

    fn suggested_group_size(_: &HostModule, _: &Code, _: u32) -> Result<u32> {
        Ok(Device::host().info().limits.group_items)
    }

    fn max_active_groups(_: &HostModule, _: &Code, _: Shape) -> Result<u32> {
        Ok(1)
    }

    #[inline]
    fn launch_state(_: &Code) {}

    #[inline]
    unsafe fn dispatch(
        commands: &mut HostCommands,
        code: &Code,
        (): (),
        launch: Dispatch<'_>,
    ) -> Result<()> {
        // SAFETY: the core has checked the arguments against the kernel's parameters. The caller
        // vouches for the kernel, and keeps the arguments and the module.
        unsafe { code.queue(commands, launch) }
    }
}
