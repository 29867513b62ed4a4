//! The kernels and variables of an executable. A kernel object is its symbol's handle.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use hsa_sys::{
    hsa_agent_t, hsa_executable_symbol_info_t as Info, hsa_executable_symbol_t, hsa_executable_t,
    hsa_status_t, hsa_symbol_kind_t, hsa_symbol_linkage_t, hsa_variable_allocation_t,
    hsa_variable_segment_t,
};
use offload_image::amdgpu::KernelInfo;
use offload_interpreter::amdgpu::CodeObject;

use super::agent::Agent;
use super::executable;
use super::pointer::{Answer, List, Out, visit_each};
use super::status::{INVALID_ARGUMENT, INVALID_SYMBOL, INVALID_SYMBOL_NAME, Result, require};
use crate::engine::globals::Globals;
use crate::engine::{Call, Handle, State};
use crate::ledger::ViolationKind;

pub(super) type Callback = Option<
    unsafe extern "C" fn(hsa_executable_t, hsa_executable_symbol_t, *mut c_void) -> hsa_status_t,
>;
pub(super) type AgentCallback = Option<
    unsafe extern "C" fn(
        hsa_executable_t,
        hsa_agent_t,
        hsa_executable_symbol_t,
        *mut c_void,
    ) -> hsa_status_t,
>;

#[derive(Clone)]
pub(super) struct Symbol {
    pub name: String,
    pub executable: Handle,
    pub device: usize,
    pub definition: Definition,
}

#[derive(Clone)]
pub(super) enum Definition {
    Kernel(Arc<Kernel>),
    Variable {
        address: u64,
        size: u32,
        writable: bool,
    },
}

pub(super) struct Kernel {
    pub info: KernelInfo,
    pub globals: Arc<Globals>,
    /// The address of each variable that its code object exports.
    pub variables: Arc<[u64]>,
    /// Its code object, or why that cannot be interpreted.
    pub code: std::result::Result<Arc<CodeObject>, String>,
}

impl Kernel {
    /// ROCr asks for 16 at least, whatever the metadata says.
    pub fn kernarg_alignment(&self) -> usize {
        self.info.kernarg_align.max(16)
    }
}

/// The executable's symbols for which `wanted` holds.
fn symbols(
    state: &mut State,
    executable: hsa_executable_t,
    wanted: impl Fn(&Symbol) -> bool,
) -> Result<Vec<hsa_executable_symbol_t>> {
    executable::get(state, executable)?;
    let found = state
        .objects
        .children(executable.handle)
        .filter(|(_, it)| it.data().is_some_and(&wanted));
    Ok(found
        .map(|(handle, _)| hsa_executable_symbol_t { handle })
        .collect())
}

/// # Safety
///
/// `name` must be null or a C string.
pub(super) unsafe fn by_name(
    call: &mut Call,
    executable: hsa_executable_t,
    name: *const c_char,
    agent: List<hsa_agent_t>,
    symbol: Out<hsa_executable_symbol_t>,
) -> Result {
    require(!name.is_null(), INVALID_ARGUMENT)?;
    // SAFETY: by the contract.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    // A null agent asks for a symbol of the whole program, and code objects for an agent have none.
    let device = if agent.is_null() {
        None
    } else {
        Agent::get(call, agent.take(1)?[0])
            .ok()
            .and_then(Agent::gpu)
    };
    let found = symbols(call, executable, |it| {
        Some(it.device) == device && it.name.as_bytes() == name
    })?;
    symbol.set(*found.first().ok_or(INVALID_SYMBOL_NAME)?)
}

/// # Safety
///
/// `callback` must be callable with `data`.
pub(super) unsafe fn iterate(
    call: &mut Call,
    executable: hsa_executable_t,
    callback: Callback,
    data: *mut c_void,
) -> Result {
    let callback = callback.ok_or(INVALID_ARGUMENT)?;
    let symbols = symbols(call, executable, |_| true)?;
    // SAFETY: by the contract.
    visit_each(call, symbols, |symbol| unsafe {
        callback(executable, symbol, data)
    })
}

/// # Safety
///
/// `callback` must be callable with `data`.
pub(super) unsafe fn iterate_for_agent(
    call: &mut Call,
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    callback: AgentCallback,
    data: *mut c_void,
) -> Result {
    let callback = callback.ok_or(INVALID_ARGUMENT)?;
    let device = Agent::get(call, agent)?.gpu();
    let symbols = symbols(call, executable, |it| Some(it.device) == device)?;
    // SAFETY: by the contract.
    visit_each(call, symbols, |symbol| unsafe {
        callback(executable, agent, symbol, data)
    })
}

pub(super) fn info(
    call: &mut Call,
    handle: hsa_executable_symbol_t,
    attribute: Info,
    answer: Answer,
) -> Result {
    let symbol = call
        .object::<Symbol>(handle.handle)
        .or(Err(INVALID_SYMBOL))?
        .clone();
    let mut address = |address: u64| -> Result<u64> {
        if executable::get(
            call,
            hsa_executable_t {
                handle: symbol.executable,
            },
        )?
        .frozen
        {
            return Ok(address);
        }
        call.violation(
            ViolationKind::Misuse,
            "a symbol has no address until its executable is frozen",
        );
        Ok(0)
    };
    match (attribute, &symbol.definition) {
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, _) => answer.set(symbol.name.len() as u32),
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_NAME, _) => answer.text(&symbol.name, symbol.name.len()),
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_AGENT, _) => {
            answer.set(Agent::Gpu(symbol.device).handle(call))
        }
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_LINKAGE, _) => {
            answer.set(hsa_symbol_linkage_t::HSA_SYMBOL_LINKAGE_PROGRAM)
        }
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_IS_DEFINITION, _) => answer.set(true),
        (Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, Definition::Kernel(_)) => {
            answer.set(address(handle.handle)?)
        }
        (
            Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS,
            &Definition::Variable { address: at, .. },
        ) => answer.set(address(at)?),
        (_, Definition::Kernel(kernel)) => kernel_info(kernel, attribute, answer),
        (_, &Definition::Variable { size, writable, .. }) => {
            variable_info(size, writable, attribute, answer)
        }
    }
}

fn kernel_info(kernel: &Kernel, attribute: Info, answer: Answer) -> Result {
    match attribute {
        Info::HSA_EXECUTABLE_SYMBOL_INFO_TYPE => {
            answer.set(hsa_symbol_kind_t::HSA_SYMBOL_KIND_KERNEL)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE => {
            answer.set(kernel.info.kernarg_size as u32)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT => {
            answer.set(kernel.kernarg_alignment() as u32)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE => {
            answer.set(kernel.info.group_segment_size)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE => {
            answer.set(kernel.info.private_segment_size)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK => {
            answer.set(kernel.info.uses_dynamic_stack)
        }
        _ => Err(INVALID_ARGUMENT),
    }
}

fn variable_info(size: u32, writable: bool, attribute: Info, answer: Answer) -> Result {
    match attribute {
        Info::HSA_EXECUTABLE_SYMBOL_INFO_TYPE => {
            answer.set(hsa_symbol_kind_t::HSA_SYMBOL_KIND_VARIABLE)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE => answer.set(size),
        Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST => answer.set(!writable),
        Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALLOCATION => {
            answer.set(hsa_variable_allocation_t::HSA_VARIABLE_ALLOCATION_AGENT)
        }
        Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SEGMENT => answer.set(match writable {
            true => hsa_variable_segment_t::HSA_VARIABLE_SEGMENT_GLOBAL,
            false => hsa_variable_segment_t::HSA_VARIABLE_SEGMENT_READONLY,
        }),
        _ => Err(INVALID_ARGUMENT),
    }
}
