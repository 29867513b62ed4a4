//! What every exported HSA function does first and last.

use hsa_sys::hsa_status_t;

use super::status::{self, Result};
use super::{VENDOR, events, runtime};
use crate::engine::{self, Call, State};

/// Serves a function that returns a status. `failed` runs in its place if it is made to fail.
pub(super) fn serve(
    function: &'static str,
    failed: impl FnOnce(&mut State),
    body: impl FnOnce(&mut Call) -> Result,
) -> hsa_status_t {
    let admit = |state: &mut State| {
        if function == "hsa_init" {
            Ok(())
        } else {
            runtime::check_started(state)
        }
    };
    let mut was_failed = false;
    let failed = |state: &mut State| {
        was_failed = true;
        if admit(state).is_ok() {
            failed(state);
        }
    };
    let code = engine::call(&VENDOR, function, failed, |call| {
        admit(call)
            .and_then(|()| reporting_losses(call, body))
            .map_err(status::code)
    });
    if was_failed {
        events::report_losses(&mut Call::lock());
    }
    status::from_code(code)
}

/// Serves a function that cannot report a failure.
pub(super) fn serve_infallible<T: Default>(
    function: &'static str,
    body: impl FnOnce(&mut Call) -> T,
) -> T {
    let serve = |call: &mut Call| {
        runtime::check_started(call)
            .ok()
            .map(|()| reporting_losses(call, body))
    };
    Call::infallible(&VENDOR, function, serve)
        .flatten()
        .unwrap_or_default()
}

fn reporting_losses<T>(call: &mut Call, body: impl FnOnce(&mut Call) -> T) -> T {
    let result = body(call);
    events::report_losses(call);
    result
}

/// Exports each function under one or more names, and checks its signature against the bindings.
///
/// The function after `=` takes the [`Call`] and then each argument, through
/// [`FromC`](super::pointer::FromC). The closure after `else` runs if the call is made to fail.
/// One with a return type after `->` has no status.
macro_rules! exports {
    ($(fn $($name:ident)|+ ($($parameters:tt)*) $(-> $output:ty)? = $function:path $(, else $failed:expr)?;)*) => {
        $(exports!(@each [$($name)+] ($($parameters)*) [$($output)?] [$function] [$($failed)?]);)*
    };
    (@each [$($name:ident)+] $parameters:tt $output:tt $function:tt $failed:tt) => {$(
        exports!(@one $name $parameters $output $function $failed);
        const _: fn(&mut hsa_sys::Api) = |api| api.$name = Some($name);
    )+};
    (@one $name:ident ($($parameter:ident: $type:ty),* $(,)?) [] [$function:path] [$($failed:expr)?]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> hsa_sys::hsa_status_t {
            $crate::hsa::entry::serve(stringify!($name), exports!(@or_nothing $($failed)?), exports!(@body $function, $($parameter)*))
        }
    };
    (@one $name:ident ($($parameter:ident: $type:ty),* $(,)?) [$output:ty] [$function:path] []) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $output {
            $crate::hsa::entry::serve_infallible(stringify!($name), exports!(@body $function, $($parameter)*))
        }
    };
    (@or_nothing) => { |_| {} };
    (@or_nothing $failed:expr) => { $failed };
    (@body $function:path, $($parameter:ident)*) => {
        |call| {
            // SAFETY: the caller keeps the header's contract, which is each function's.
            #[allow(unused_unsafe, reason = "one with no arguments may need nothing")]
            unsafe { $function(call, $($crate::hsa::pointer::FromC::from_c($parameter)),*) }
        }
    };
}
pub(super) use exports;
