//! How a call fails.

use std::fmt::Display;

use ze_sys::ze_result_t;

use super::has;
use crate::ViolationKind;
use crate::engine::{Code, Refused, State, Stopped};

macro_rules! short_names {
    ($($short:ident = $full:ident,)*) => {
        $(pub(super) const $short: ze_result_t = ze_result_t::$full;)*
    };
}

short_names! {
    NOT_READY = ZE_RESULT_NOT_READY,
    BUILD_FAILURE = ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
    DEVICE_LOST = ZE_RESULT_ERROR_DEVICE_LOST,
    INVALID_ARGUMENT = ZE_RESULT_ERROR_INVALID_ARGUMENT,
    INVALID_ENUMERATION = ZE_RESULT_ERROR_INVALID_ENUMERATION,
    INVALID_LIST_TYPE = ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
    INVALID_SIZE = ZE_RESULT_ERROR_INVALID_SIZE,
    INVALID_SYNCHRONIZATION = ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
    NULL_HANDLE = ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
    NULL_POINTER = ZE_RESULT_ERROR_INVALID_NULL_POINTER,
    OUT_OF_DEVICE_MEMORY = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    UNINITIALIZED = ZE_RESULT_ERROR_UNINITIALIZED,
    UNKNOWN = ZE_RESULT_ERROR_UNKNOWN,
    UNLINKED = ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
    UNSUPPORTED_FEATURE = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
}

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

/// Any status but success.
#[derive(Debug)]
pub(super) struct Failure {
    pub status: ze_result_t,
    /// What to enter in the ledger.
    pub violation: Option<(ViolationKind, String)>,
}

impl From<ze_result_t> for Failure {
    fn from(status: ze_result_t) -> Self {
        Self {
            status,
            violation: None,
        }
    }
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        match stopped {
            Stopped::Lost(code) => lost(code),
            Stopped::NotReady => NOT_READY.into(),
        }
    }
}

impl From<Refused> for Failure {
    fn from(_: Refused) -> Self {
        INVALID_ARGUMENT.into()
    }
}

pub(super) fn lost(code: Code) -> Failure {
    ze_result_t(code as u32).into()
}

/// A broken rule. Without the validation layer, a real driver checks few of them.
pub(super) fn violation(kind: ViolationKind, status: ze_result_t, what: impl Display) -> Failure {
    Failure {
        status,
        violation: Some((kind, what.to_string())),
    }
}

pub(super) fn misuse(status: ze_result_t, what: impl Display) -> Failure {
    violation(ViolationKind::Misuse, status, what)
}

pub(super) fn null_handle() -> Failure {
    violation(
        ViolationKind::InvalidHandle,
        NULL_HANDLE,
        "a required handle is null",
    )
}

/// The code for a mistake that the specification has `precise` for. Intel's API 1.3 driver is vague.
pub(super) fn precise_or_vague(state: &State, precise: ze_result_t) -> ze_result_t {
    if has(state, 4) {
        precise
    } else {
        INVALID_ARGUMENT
    }
}

/// Fails with a [`misuse`] unless the application kept a rule.
pub(super) fn rule(kept: bool, status: ze_result_t, otherwise: impl Display) -> Result {
    if kept {
        Ok(())
    } else {
        Err(misuse(status, otherwise))
    }
}

/// Fails unless `condition` holds, with an error that an application may rightly run into.
pub(super) fn require(condition: bool, status: ze_result_t) -> Result {
    if condition {
        Ok(())
    } else {
        Err(status.into())
    }
}

/// Fails unless `value`, a set of flags or an enumeration, is at most `highest`.
pub(super) fn known(name: &str, value: u32, highest: u32) -> Result {
    rule(
        value <= highest,
        INVALID_ENUMERATION,
        format_args!("`{name}` is {value:#x}, and this driver knows up to {highest:#x}"),
    )
}
