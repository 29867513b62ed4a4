//! Runs AMDGPU code objects for gfx90a and gfx942, as AMD's CDNA 2 and CDNA 3 guides describe them.
//!
//! `llvm-objdump` turns a code object into text, from which each instruction is decoded once. A
//! group's waves take turns, and each executes an instruction for all its 64 lanes before the next.
//!
//! Every access completes at once, so a missing `s_waitcnt`, `s_nop` or cache flush goes unnoticed.
//! The instructions that hardware only approximates, such as `v_rcp_f32`, give the nearest value.

mod access;
mod arithmetic;
mod code_object;
mod descriptor;
mod disassembler;
mod division;
mod group;
mod lanes;
mod program;
mod scalar;
mod syntax;
mod taint;
mod transfer;
mod value;
mod vector;
mod wave;

use std::sync::Arc;

pub use self::code_object::{CodeObject, Variable};
use self::descriptor::Descriptor;
pub use self::disassembler::missing_tool;
use self::program::Program;
use crate::{Fault, Launch};

/// A kernel that is ready to run.
#[derive(Clone)]
pub struct Kernel {
    code: Arc<CodeObject>,
    program: Arc<Program>,
    descriptor: Descriptor,
}

/// What the packet processor hands to a kernel's waves. The launch must give the kernel the memory
/// at these addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    /// The packet's index in its queue.
    pub id: u64,
    /// The packet's address.
    pub packet: u64,
    /// The queue's address.
    pub queue: u64,
    /// The argument block's address.
    pub kernarg: u64,
    /// The packet's size of the group segment, which includes dynamic shared memory.
    pub group_segment_size: u32,
    /// The packet's size of each item's private segment, which includes its stack.
    pub private_segment_size: u32,
    /// The high half of a flat address in the group segment.
    pub shared_aperture: u32,
    /// The high half of a flat address in the private segment.
    pub private_aperture: u32,
}

/// Why a kernel did not finish.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The report.
    pub fault: Fault,
    /// The last address in global memory that it tried, which is the culprit of a memory fault.
    pub address: u64,
}

impl Kernel {
    /// Finds the kernel whose descriptor is `symbol`. The first of a code object's kernels has it
    /// disassembled.
    ///
    /// # Errors
    ///
    /// Says why it cannot run, such as that `llvm-objdump` is missing.
    pub fn new(code: &Arc<CodeObject>, symbol: &str) -> Result<Self, String> {
        Ok(Self {
            descriptor: code.descriptor(symbol)?,
            program: code.program()?,
            code: code.clone(),
        })
    }

    /// Runs every group.
    ///
    /// # Errors
    ///
    /// The kernel's first fault.
    pub fn run(&self, dispatch: &Dispatch, launch: Launch<'_>) -> Result<(), Failure> {
        let mut address_space = self.code.over(launch.address_space);
        let launch = Launch {
            address_space: &mut address_space,
            ..launch
        };
        group::run_all(self, dispatch, launch)
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Kernel at {:#x}", self.descriptor.entry)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { fault, address: 0 }
    }
}
