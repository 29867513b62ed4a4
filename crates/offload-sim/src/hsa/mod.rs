//! AMD's HSA runtime, as the headers and the source of ROCr 6.3 describe it.

mod agent;
mod copy;
mod dispatch;
mod entry;
mod events;
mod executable;
mod exports;
mod fence;
mod interpreter;
mod isa;
mod memory;
mod order;
mod packet;
mod pointer;
mod pool;
mod processor;
mod queue;
mod runtime;
mod settings;
mod signal;
mod status;
mod symbol;
mod transfer;
mod wait;

use hsa_sys::hsa_status_t as Status;

use crate::engine::{Code, State};
use crate::vendor::Vendor;
use crate::{Builder, Simulator};

pub(crate) const VENDOR: Vendor = Vendor {
    name: "hsa",
    library_variable: "OFFLOAD_HSA_LIBRARY",
    symbol_prefix: "hsa_",
    // Only one version is simulated.
    exports: |_, _| true,
    passing_failure: status::code(status::ERROR),
    fatal_failure: status::code(status::MEMORY_FAULT),
    injected,
    missing_tool: offload_interpreter::amdgpu::missing_tool,
    command: settings::command,
};

fn injected(state: &mut State, code: Code) {
    if let Status::HSA_STATUS_ERROR_MEMORY_FAULT
    | Status::HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION
    | Status::HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION
    | Status::HSA_STATUS_ERROR_EXCEPTION
    | Status::HSA_STATUS_ERROR_FATAL = status::from_code(code)
    {
        state.lose_all_devices(code);
    }
}

impl Builder {
    /// An HSA runtime with one CPU agent, and GPUs that are `gfx90a:sramecc+:xnack-`.
    pub fn hsa() -> Self {
        Self::new(&VENDOR)
    }

    /// Sets the target ID of each HSA GPU, such as `gfx942:sramecc+:xnack-` or `gfx1100`. The last
    /// also serves any further GPUs.
    pub fn hsa_isas(self, targets: &[&str]) -> Self {
        self.with(format!("hsa isa {}", targets.join(" ")))
    }

    /// Sets the fewest and the most packets in an HSA queue. The defaults are 64 and 131,072.
    pub fn hsa_queue_sizes(self, min: u32, max: u32) -> Self {
        self.with(format!("hsa queue-sizes {min} {max}"))
    }

    /// Sets the newest code object version that loads. The default is 6, and ROCr 5.2 stops at 5.
    pub fn hsa_code_object_version(self, newest: u32) -> Self {
        self.with(format!("hsa code-object-version {newest}"))
    }

    /// Sets the most items that an HSA ISA reports for a whole grid. The default is `u64::MAX`.
    pub fn hsa_grid_items(self, max: u64) -> Self {
        self.with(format!("hsa grid-items {max}"))
    }

    /// What is reported for each axis of a grid. Newer runtimes say 2³¹ − 1, 65,535 and 65,535.
    pub fn hsa_grid_dim(self, [x, y, z]: [u32; 3]) -> Self {
        self.with(format!("hsa grid-dim {x} {y} {z}"))
    }

    /// Runs the `hsa` crate's own fill and copy kernels from their image, like any other kernel. That
    /// is slow, and serves to test them.
    pub fn hsa_interpret_transfers(self) -> Self {
        self.with("hsa interpret-transfers".to_owned())
    }

    /// Whether a GPU can be granted a peer's fine-grained memory. ROCr allows that only within one
    /// xGMI hive.
    pub fn hsa_fine_grained_peers(self, possible: bool) -> Self {
        self.with(format!("hsa fine-grained-peers {possible}"))
    }
}

impl Simulator {
    /// The same as `Builder::hsa().build()`.
    #[track_caller]
    pub fn hsa() -> Self {
        Builder::hsa().build()
    }

    /// The successful `hsa_init` calls that no `hsa_shut_down` has matched.
    pub fn hsa_users(&self) -> u32 {
        self.ask("hsa users")
    }

    /// Calls `hsa_init` as another library in the process. It does not count as a driver call.
    #[track_caller]
    pub fn add_hsa_user(&self) {
        self.command("hsa init");
    }

    /// Calls `hsa_shut_down` as another library in the process. It does not count as a driver call.
    ///
    /// # Safety
    ///
    /// It must undo an [`add_hsa_user`](Self::add_hsa_user). The last user to leave takes all of the
    /// runtime's memory along.
    #[track_caller]
    pub unsafe fn remove_hsa_user(&self) {
        self.command("hsa shut-down");
    }

    /// Makes the next `hsa_amd_memory_async_copy` succeed as a call, but then copy nothing and set
    /// its signal to -1.
    pub fn fail_next_hsa_copy(&self) {
        self.set("hsa fail-copy");
    }

    /// Loses a GPU as a kernel's trap does: its queues' error callbacks get
    /// `HSA_STATUS_ERROR_EXCEPTION`. [`lose_device`](Self::lose_device) is a memory fault instead.
    ///
    /// A GPU that has no queue is reset, which loses all the others too.
    #[track_caller]
    pub fn fail_hsa_queues(&self, device: usize) {
        self.set(&format!("lose {device} {}", status::EXCEPTION.0));
    }
}
