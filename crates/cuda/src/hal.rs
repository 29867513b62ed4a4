//! What the core asks of a backend, and which of this crate's owners answers.

use std::ffi::CStr;
use std::sync::Arc;

use cuda_sys::{CUevent_flags, CUstream};
use offload_core::backend::{Dispatch, Hal, KernelInfo, QueueDriver, Shape};

use crate::Result;
use crate::commands::StreamCommands;
use crate::event::RawEvent;
use crate::launch::RawFunction;
use crate::module::RawModule;
use crate::raw_context::RawContext;
use crate::stream::RawStream;

#[derive(Debug)]
pub(crate) enum Cuda {}

// SAFETY: graphs are built through `StreamCommands`. An event that is recorded on a stream is done
// only when the earlier work is. A global lives as long as its module. Any thread may use a stream.
unsafe impl Hal for Cuda {
    type Context = RawContext;
    type Commands = StreamCommands;
    type RawQueue = CUstream;
    type Priority = i32;
    type Event = RawEvent;
    type Module = RawModule;
    type Kernel = RawFunction;
    type LaunchState = ();

    fn create_queue(
        context: Arc<RawContext>,
        priority: i32,
    ) -> Result<QueueDriver<StreamCommands>> {
        RawStream::create(context, priority).map(RawStream::into_queue)
    }

    fn raw_queue(commands: &StreamCommands) -> CUstream {
        commands.stream.raw
    }

    unsafe fn record_event(commands: &mut StreamCommands) -> Result<Arc<RawEvent>> {
        commands.record(CUevent_flags::CU_EVENT_BLOCKING_SYNC, None)
    }

    unsafe fn record_timestamp(commands: &mut StreamCommands) -> Result<Arc<RawEvent>> {
        let spare = commands.timestamps.take();
        let event = commands.record(CUevent_flags::CU_EVENT_DEFAULT, spare)?;
        Ok(commands.timestamps.lend(event))
    }

    fn find_kernel(module: &RawModule, name: &CStr) -> Result<(RawFunction, KernelInfo)> {
        RawFunction::find(module, name)
    }

    fn find_global(module: &RawModule, name: &CStr) -> Result<(u64, usize)> {
        module.find_global(name)
    }

    fn suggested_group_size(
        module: &RawModule,
        function: &RawFunction,
        shared_bytes: u32,
    ) -> Result<u32> {
        function.suggested_group_size(&module.context, shared_bytes)
    }

    fn max_active_groups(module: &RawModule, function: &RawFunction, shape: Shape) -> Result<u32> {
        function.max_active_groups(&module.context, shape)
    }

    #[inline]
    fn launch_state(_: &RawFunction) {}

    #[inline]
    unsafe fn dispatch(
        commands: &mut StreamCommands,
        function: &RawFunction,
        (): (),
        launch: Dispatch<'_>,
    ) -> Result<()> {
        // SAFETY: both have this function's contract.
        unsafe {
            match commands.graph {
                None => function.launch(commands, launch),
                Some(_) => function.add_to_graph(commands, launch),
            }
        }
    }
}
