//! What every exported Level Zero function does first.

use std::any::Any;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use ze_sys::ze_result_t;

use super::status::{Failure, Result, UNINITIALIZED, UNSUPPORTED_FEATURE, null_handle, require};
use super::{VENDOR, driver, has, returning};
use crate::ViolationKind;
use crate::engine::{self, Call, Code, Handle, State};

/// An exported function.
pub(super) struct Symbol {
    pub name: &'static str,
    /// The minor version of the specification that introduced it.
    pub since: u32,
    pub address: fn() -> *mut c_void,
}

/// Exports Level Zero functions, and lists them in the module's `SYMBOLS`.
///
/// The number is the minor version that introduced the function. `alone(handle)` says that no two
/// threads may be in such functions with that handle at once. The first closure is the function's
/// body. The one after `else` runs if the call is made to fail.
macro_rules! exports {
    ($(
        $since:literal fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(alone($alone:ident))?
            = $body:expr $(, else $failed:expr)?;
    )*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> ze_sys::ze_result_t {
                // SAFETY: the caller keeps the same contract.
                unsafe { local::$name($($parameter),*) }
            }
        )*

        /// Beneath the loader, the address of an exported symbol is that of the loader's function of
        /// the same name. These cannot be interposed.
        #[allow(non_snake_case)]
        mod local {
            use super::*;

            $(pub(super) unsafe extern "C" fn $name($($parameter: $type),*) -> ze_sys::ze_result_t {
                let claim = exports!(@or None, $(Some(crate::ze::entry::Claim::new($alone)))?);
                let has_null_handle = crate::ze::entry::starts_with_null_handle(&[$(&$parameter),*]);
                crate::ze::entry::serve(stringify!($name), $since, has_null_handle, claim, exports!(@or |_| {}, $($failed)?), $body)
            })*
        }

        pub(super) const SYMBOLS: &[crate::ze::entry::Symbol] = &[$(crate::ze::entry::Symbol {
            name: stringify!($name),
            since: $since,
            address: || local::$name as *mut std::ffi::c_void,
        }),*];
    };
    (@or $default:expr,) => { $default };
    (@or $default:expr, $given:expr) => { $given };
}

/// A handle that comes first is never optional.
pub(super) fn starts_with_null_handle(arguments: &[&dyn Any]) -> bool {
    arguments[0].downcast_ref::<Handle>() == Some(&0)
}

pub(super) fn serve(
    function: &'static str,
    since: u32,
    has_null_handle: bool,
    claim: Option<Claim>,
    failed: impl FnOnce(&mut State),
    body: impl FnOnce(&mut Call) -> Result,
) -> ze_result_t {
    let failed = |state: &mut State| {
        returning::has_returned(state);
        failed(state);
    };
    let code = engine::call(&VENDOR, function, failed, |call| {
        returning::has_returned(call);
        if let Some(Claim::Contested(handle)) = claim {
            let what =
                format!("another thread is in a call with {handle:#x}, which is not thread-safe");
            call.violation(ViolationKind::Race, what);
        }
        let result = admit(call, function, since)
            .and_then(|()| {
                if has_null_handle {
                    Err(null_handle())
                } else {
                    Ok(())
                }
            })
            .and_then(|()| body(call));
        result.map_err(|Failure { status, violation }| {
            if let Some((kind, what)) = violation {
                call.violation(kind, what);
            }
            status.0 as Code
        })
    });
    ze_result_t(code as u32)
}

fn admit(state: &mut State, function: &str, since: u32) -> Result {
    require(has(state, since), UNSUPPORTED_FEATURE)?;
    require(
        function.starts_with("zeInit") || driver::is_initialized(state),
        UNINITIALIZED,
    )
}

/// The handles that calls have claimed. The simulator's lock would hide that two calls overlap, so
/// they are noted before it is taken.
static CLAIMS: [AtomicU64; 251] = [const { AtomicU64::new(0) }; 251];

/// A thread's use of a handle that is not thread-safe, for the length of one call.
pub(super) enum Claim {
    Held(&'static AtomicU64),
    Contested(Handle),
    /// Another handle has the slot, so an overlap goes unnoticed this time.
    Untracked,
}

impl Claim {
    pub fn new(handle: Handle) -> Self {
        let slot = &CLAIMS[handle as usize % CLAIMS.len()];
        match slot.compare_exchange(0, handle, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) if handle != 0 => Self::Held(slot),
            Err(holder) if holder == handle => Self::Contested(handle),
            _ => Self::Untracked,
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Self::Held(slot) = self {
            slot.store(0, Ordering::Release);
        }
    }
}
