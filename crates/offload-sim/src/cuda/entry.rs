//! What every exported CUDA function does first.

use std::ffi::c_void;

use cuda_sys::CUresult;

use super::{Driver, VENDOR};
use crate::ViolationKind;
use crate::engine::{self, Call, Code, Handle, Refused, State, Stopped, thread};

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

/// Any status but success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Failure(pub CUresult);

impl Failure {
    pub fn from_code(code: Code) -> Self {
        Self(CUresult(code as u32))
    }
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        match stopped {
            Stopped::Lost(code) => Self::from_code(code),
            Stopped::NotReady => Self(CUresult::CUDA_ERROR_NOT_READY),
        }
    }
}

/// A refused handle. A refused address is [`INVALID_VALUE`] instead.
impl From<Refused> for Failure {
    fn from(_: Refused) -> Self {
        INVALID_HANDLE
    }
}

pub(super) const INVALID_VALUE: Failure = Failure(CUresult::CUDA_ERROR_INVALID_VALUE);
pub(super) const INVALID_HANDLE: Failure = Failure(CUresult::CUDA_ERROR_INVALID_HANDLE);
pub(super) const INVALID_CONTEXT: Failure = Failure(CUresult::CUDA_ERROR_INVALID_CONTEXT);
pub(super) const OUT_OF_MEMORY: Failure = Failure(CUresult::CUDA_ERROR_OUT_OF_MEMORY);

/// Fails with [`INVALID_VALUE`] unless `condition` holds.
pub(super) fn require(condition: bool) -> Result {
    if condition {
        Ok(())
    } else {
        Err(INVALID_VALUE)
    }
}

/// Fails with [`INVALID_HANDLE`] if `handle` is null.
pub(super) fn not_null(handle: Handle) -> Result {
    require(handle != 0).map_err(|_| INVALID_HANDLE)
}

/// An output parameter, which has the ABI of `*mut T`. Only C callers make one.
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Fails if the caller passed null. For use before anything is created.
    pub fn check(&self) -> Result {
        require(!self.0.is_null())
    }

    pub fn set(&self, value: T) -> Result {
        self.check()?;
        self.set_if_wanted(value);
        Ok(())
    }

    pub fn set_if_wanted(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the API's contract is that an output parameter is null or writable.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

/// An exported function.
pub(super) struct Symbol {
    pub name: &'static str,
    /// The driver version that introduced it.
    pub since: u32,
    pub address: fn() -> *mut c_void,
}

/// Exports CUDA functions, and lists them in the module's `SYMBOLS`.
///
/// The number is the version that introduced the symbol, from `cudaTypedefs.h`. The first closure is
/// the function's body. The one after `else` runs if the call is made to fail. Handles are declared
/// as `Handle`, which has the ABI of a pointer.
///
/// In brackets is the check of the arguments that NVIDIA's driver makes before it looks whether it
/// has started. It only chooses the error of a driver that has not.
macro_rules! exports {
    ($(
        $since:literal fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $([$early:expr])?
            = $body:expr $(, else $failed:expr)?;
    )*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> cuda_sys::CUresult {
                // SAFETY: the caller keeps the same contract.
                unsafe { local::$name($($parameter),*) }
            }
        )*

        /// The address of an exported symbol could resolve to another loaded copy. These cannot.
        #[allow(non_snake_case)]
        mod local {
            use super::*;

            $(pub(super) unsafe extern "C" fn $name($($parameter: $type),*) -> cuda_sys::CUresult {
                let early = Ok(())$(.and($early))?;
                crate::cuda::entry::serve(stringify!($name), early, exports!(@or_nothing $($failed)?), $body)
            })*
        }

        pub(super) const SYMBOLS: &[crate::cuda::entry::Symbol] = &[$(crate::cuda::entry::Symbol {
            name: stringify!($name),
            since: $since,
            address: || local::$name as *mut std::ffi::c_void,
        }),*];
    };
    (@or_nothing) => { |_| {} };
    (@or_nothing $failed:expr) => { $failed };
}

pub(super) fn serve(
    function: &'static str,
    early: Result,
    failed: impl Fn(&mut State),
    body: impl FnOnce(&mut Call) -> Result,
) -> CUresult {
    let code = engine::call(&VENDOR, function, &failed, |call| {
        let result = admit(call, function, early).and_then(|()| body(call));
        // A call that fails only because binding its context was made to fail was still tried.
        if result == Err(INVALID_CONTEXT) && super::context::binding_failed() {
            failed(call);
        }
        result.map_err(|Failure(status)| status.0 as Code)
    });
    CUresult(code as u32)
}

fn admit(state: &mut State, function: &str, early: Result) -> Result {
    if state.config.stub {
        return Err(Failure(CUresult::CUDA_ERROR_STUB_LIBRARY));
    }
    if matches!(
        function,
        "cuGetErrorName"
            | "cuGetErrorString"
            | "cuDriverGetVersion"
            | "cuGetProcAddress"
            | "cuGetProcAddress_v2"
    ) {
        return Ok(());
    }
    if thread::in_host_function() {
        state.violation(
            ViolationKind::CallFromHostFunction,
            "a host function may not call CUDA",
        );
        return Err(Failure(CUresult::CUDA_ERROR_NOT_PERMITTED));
    }
    match state.driver::<Driver>() {
        Driver {
            shut_down: true, ..
        } => Err(Failure(CUresult::CUDA_ERROR_DEINITIALIZED)),
        Driver {
            initialized: false, ..
        } if function != "cuInit" => early.and(Err(Failure(CUresult::CUDA_ERROR_NOT_INITIALIZED))),
        _ => super::capture::admit(state, function),
    }
}
