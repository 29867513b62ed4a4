//! The C interface through which tests steer a loaded copy. `docs/simulators.md` describes it.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::call::contain;
use super::kernels::{RawGlobal, RawKernel, array};
use super::{Call, commands, environment};

/// Receives a reply, which is valid only during the call.
pub(crate) type ReplyFn = unsafe extern "C" fn(user: *mut c_void, text: *const u8, len: usize);
pub(crate) type CommandFn =
    unsafe extern "C" fn(*const c_char, Option<ReplyFn>, *mut c_void) -> c_int;
pub(crate) type RegisterFn =
    unsafe extern "C" fn(*const RawKernel, u32, *const RawGlobal, u32) -> c_int;

/// Tells this crate's library from that of another version in the same build folder.
pub(crate) const BUILD_ID: &str =
    concat!("offload-sim built from ", env!("CARGO_MANIFEST_DIR"), ".");

/// Runs control commands. Returns 0, or 1 with the reason as the reply.
///
/// # Safety
///
/// `script` must be a C string, and `reply` must be callable with `user`. A library that the script
/// names must be safe to load.
#[unsafe(no_mangle)]
unsafe extern "C" fn offload_sim_command(
    script: *const c_char,
    reply: Option<ReplyFn>,
    user: *mut c_void,
) -> c_int {
    // SAFETY: by the contract.
    let script = unsafe { CStr::from_ptr(script) }.to_string_lossy();
    let result = contain("offload_sim_command", || {
        let isolated = script.starts_with("isolate");
        let mut call = Call::lock_or_start(if isolated { |_| {} } else { environment::start });
        call.function = "offload_sim_command";
        // SAFETY: by the contract.
        unsafe { commands::run_script(&mut call, &script) }
    });
    let result =
        result.unwrap_or_else(|| Err("the simulator panicked, or the process forked".into()));
    if let (Some(reply), Ok(text) | Err(text)) = (reply, &result) {
        // SAFETY: by the contract.
        unsafe { reply(user, text.as_ptr(), text.len()) };
    }
    result.is_err().into()
}

/// Registers the CPU builds of one image's kernels, with its globals. Returns 0 on success.
///
/// # Safety
///
/// The arrays must hold as many valid entries as the counts say, and each kernel must stay callable
/// from any thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn offload_sim_register(
    kernels: *const RawKernel,
    kernel_count: u32,
    globals: *const RawGlobal,
    global_count: u32,
) -> c_int {
    // SAFETY: by the contract.
    let registered = contain("offload_sim_register", || unsafe {
        let (kernels, globals) = (
            array(kernels, kernel_count as usize),
            array(globals, global_count as usize),
        );
        Call::lock().kernels.register(kernels, globals);
    });
    registered.is_none().into()
}

const _: (CommandFn, RegisterFn) = (offload_sim_command, offload_sim_register);
