//! Status codes, under shorter names.

use std::ffi::{CString, c_char};

use hsa_sys::hsa_status_t as Status;

use super::pointer::Out;
use super::runtime::Runtime;
use crate::engine::{Call, Code};

pub(super) type Result<T = ()> = std::result::Result<T, Status>;

pub(super) const SUCCESS: Status = Status::HSA_STATUS_SUCCESS;
pub(super) const ERROR: Status = Status::HSA_STATUS_ERROR;
pub(super) const EXCEPTION: Status = Status::HSA_STATUS_ERROR_EXCEPTION;
pub(super) const FROZEN_EXECUTABLE: Status = Status::HSA_STATUS_ERROR_FROZEN_EXECUTABLE;
pub(super) const INCOMPATIBLE_ARGUMENTS: Status = Status::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
pub(super) const INVALID_AGENT: Status = Status::HSA_STATUS_ERROR_INVALID_AGENT;
pub(super) const INVALID_ALLOCATION: Status = Status::HSA_STATUS_ERROR_INVALID_ALLOCATION;
pub(super) const INVALID_ARGUMENT: Status = Status::HSA_STATUS_ERROR_INVALID_ARGUMENT;
pub(super) const INVALID_CACHE: Status = Status::HSA_STATUS_ERROR_INVALID_CACHE;
pub(super) const INVALID_CODE_OBJECT: Status = Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
pub(super) const INVALID_EXECUTABLE: Status = Status::HSA_STATUS_ERROR_INVALID_EXECUTABLE;
pub(super) const INVALID_ISA: Status = Status::HSA_STATUS_ERROR_INVALID_ISA;
pub(super) const INVALID_PACKET: Status = Status::HSA_STATUS_ERROR_INVALID_PACKET_FORMAT;
pub(super) const INVALID_POOL: Status = Status::HSA_STATUS_ERROR_INVALID_MEMORY_POOL;
pub(super) const INVALID_QUEUE: Status = Status::HSA_STATUS_ERROR_INVALID_QUEUE;
pub(super) const INVALID_QUEUE_CREATION: Status = Status::HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
pub(super) const INVALID_READER: Status = Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
pub(super) const INVALID_REGION: Status = Status::HSA_STATUS_ERROR_INVALID_REGION;
pub(super) const INVALID_SIGNAL: Status = Status::HSA_STATUS_ERROR_INVALID_SIGNAL;
pub(super) const INVALID_SYMBOL: Status = Status::HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL;
pub(super) const INVALID_SYMBOL_NAME: Status = Status::HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
pub(super) const INVALID_WAVEFRONT: Status = Status::HSA_STATUS_ERROR_INVALID_WAVEFRONT;
pub(super) const MEMORY_FAULT: Status = Status::HSA_STATUS_ERROR_MEMORY_FAULT;
pub(super) const NOT_INITIALIZED: Status = Status::HSA_STATUS_ERROR_NOT_INITIALIZED;
pub(super) const OUT_OF_RESOURCES: Status = Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES;
pub(super) const VARIABLE_DEFINED: Status = Status::HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED;

pub(super) const fn code(status: Status) -> Code {
    status.0 as Code
}

pub(super) const fn from_code(code: Code) -> Status {
    Status(code as u32)
}

/// Fails with `status` unless `condition` holds.
pub(super) fn require(condition: bool, status: Status) -> Result {
    if condition { Ok(()) } else { Err(status) }
}

pub(super) fn describe(call: &mut Call, status: Status, text: Out<*const c_char>) -> Result {
    let name = status.name().ok_or(INVALID_ARGUMENT)?;
    let known = call.driver::<Runtime>().status_texts.entry(status.0);
    // ROCr's texts also start with the name and a colon.
    let make = || CString::new(format!("{name}: a simulated status.")).unwrap_or_default();
    text.set(known.or_insert_with(make).as_ptr())
}
