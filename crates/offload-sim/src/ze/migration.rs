//! Shared memory that the driver moves by itself, as on Arc: an allocation that a command has used
//! is closed to the host, and a `SIGSEGV` handler opens it at the first touch. A system call raises
//! no signal, so it fails with `EFAULT` instead.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{mem, ptr};

use super::settings::settings;
use crate::engine::{Op, QueueId, State};
use crate::kind::SHARED_MEMORY;

/// The start and the length of each allocation that the handler serves. Others are never closed.
static WATCHED: [[AtomicU64; 2]; 64] = [const { [const { AtomicU64::new(0) }; 2] }; 64];
static PREVIOUS_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

/// Queues the closing of the shared allocation at `address`, if it is one.
pub(super) fn push_migration(state: &mut State, track: QueueId, address: u64) {
    if !settings(state).protects_migrated_pages {
        return;
    }
    let migrate = move |state: &mut State| {
        let shared = state.memory.find(address);
        if let Some(shared) = shared.filter(|it| it.kind == SHARED_MEMORY)
            && let Some([start, len]) = slot_of(shared.base).or_else(|| slot_of(0))
        {
            PREVIOUS_HANDLER.get_or_init(install_handler);
            len.store(shared.len, Ordering::SeqCst);
            start.store(shared.base, Ordering::SeqCst);
            shared.block.set_host_access(false);
        }
    };
    state.work.push(track, Op::Effect(Box::new(migrate)));
}

/// The allocation that starts at `base` is about to be freed.
pub(super) fn forget(base: u64) {
    if let Some([start, _]) = slot_of(base) {
        start.store(0, Ordering::SeqCst);
    }
}

fn slot_of(base: u64) -> Option<&'static [AtomicU64; 2]> {
    let mut slots = WATCHED.iter();
    slots.find(|[start, _]| start.load(Ordering::SeqCst) == base)
}

fn install_handler() -> libc::sigaction {
    // SAFETY: all zeros are a valid `sigaction`. The handler has the signature that `SA_SIGINFO`
    // asks for, and the library is never unloaded.
    unsafe {
        let [mut action, mut previous] = mem::zeroed::<[libc::sigaction; 2]>();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, &mut previous);
        previous
    }
}

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes the details of a `SIGSEGV`.
    let address = unsafe { (*info).si_addr() } as u64;
    for slot in &WATCHED {
        let [start, len] = slot.each_ref().map(|word| word.load(Ordering::SeqCst));
        if start != 0 && (start..start + len).contains(&address) {
            let open = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: the pages are those of a live allocation.
            unsafe { libc::mprotect(start as *mut c_void, len as usize, open) };
            return;
        }
    }
    // Returning runs the instruction again, so it also serves while the handler is being installed.
    let Some(previous) = PREVIOUS_HANDLER.get() else {
        return;
    };
    if previous.sa_flags & libc::SA_SIGINFO != 0 {
        // SAFETY: with that flag, this is the type of the handler.
        unsafe { mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context) };
    } else {
        // SAFETY: the action came from the system.
        unsafe { libc::sigaction(signal, previous, ptr::null_mut()) };
    }
}
