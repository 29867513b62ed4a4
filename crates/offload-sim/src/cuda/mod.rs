//! The CUDA driver API, as `cuda.h` 13.0 describes it.

#[macro_use]
mod entry;

mod capture;
mod context;
mod device;
mod device_code;
mod event;
mod function;
mod graph;
mod launch;
mod limits;
mod linker;
mod memory;
mod memory_pool;
mod module;
mod other_library;
mod pointer;
mod stream;
mod symbols;
mod transfer;
mod unsupported;

use std::collections::BTreeMap;

use cuda_sys::CUresult;

use crate::engine::work::Readiness;
use crate::engine::{Call, Clock, Code, State};
use crate::vendor::Vendor;
use crate::{Builder, Simulator};

/// The newest version that is simulated.
const VERSION: u32 = 13000;

pub(crate) const VENDOR: Vendor = Vendor {
    name: "cuda",
    library_variable: "OFFLOAD_CUDA_LIBRARY",
    symbol_prefix: "cu",
    exports: symbols::exports,
    passing_failure: CUresult::CUDA_ERROR_UNKNOWN.0 as Code,
    fatal_failure: ILLEGAL_ADDRESS,
    injected,
    missing_tool: || None,
    command: other_library::command,
};

const ILLEGAL_ADDRESS: Code = CUresult::CUDA_ERROR_ILLEGAL_ADDRESS.0 as Code;
const DEINITIALIZED: Code = CUresult::CUDA_ERROR_DEINITIALIZED.0 as Code;

/// What the driver knows that belongs to no handle.
#[derive(Default)]
struct Driver {
    initialized: bool,
    shut_down: bool,
    primaries: BTreeMap<usize, context::Primary>,
    contexts_started: u64,
    /// `None` is the default.
    compute_capability: Option<(u32, u32)>,
}

fn version(state: &State) -> u32 {
    state.config.version.unwrap_or(VERSION)
}

fn injected(state: &mut State, code: Code) {
    match code {
        DEINITIALIZED => shut_down(state),
        // The codes after which, the header says, the context or the process cannot go on.
        226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => match context::current_device(state)
        {
            Some(device) => state.lose_device(device, code),
            None => state.lose_all_devices(code),
        },
        _ => {}
    }
}

/// Blocks until `work` has run or its device is lost. The application learns nothing from that.
fn block_on(call: &mut Call, work: &Clock) {
    // A loss is for the call's own checks, or the next call's, to report.
    let _ = call.wait_until(None, |call| {
        Ok(match call.readiness(work)? {
            Readiness::Ready(_) => Readiness::Ready(Clock::default()),
            pending => pending,
        })
    });
}

fn shut_down(state: &mut State) {
    state.driver::<Driver>().shut_down = true;
    state.lose_all_devices(DEINITIALIZED);
}

impl Builder {
    /// A CUDA 13.0 driver whose devices have compute capability 8.6.
    pub fn cuda() -> Self {
        Self::new(&VENDOR)
    }

    /// Sets the CUDA devices' compute capability. That decides which images load, and from 9.0 on
    /// they have clusters. Their other limits stay as they are.
    pub fn compute_capability(self, major: u32, minor: u32) -> Self {
        self.with(format!("cuda compute-capability {major} {minor}"))
    }
}

impl Simulator {
    /// The same as `Builder::cuda().build()`.
    #[track_caller]
    pub fn cuda() -> Self {
        Builder::cuda().build()
    }
}
