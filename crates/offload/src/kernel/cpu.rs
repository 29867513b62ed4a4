//! Runs a Rust kernel's groups on the CPU, and says where one panicked.

use std::cell::Cell;
use std::ffi::c_void;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::{fmt, thread};

use offload_device::internal::{Arguments, Entry, GroupType};

use super::Instance;
use crate::HostKernel;
use crate::host::Group;

thread_local! {
    /// Where this thread last panicked. Only the panic hook is told that.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Has each panic note its place, and then go to the hook that was set before.
pub(super) fn note_panic_places() {
    static INSTALLED: Once = Once::new();
    if thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            _ = PLACE.try_with(|place| place.set(info.location().map(ToString::to_string)));
            earlier(info);
        }));
    });
}

pub(super) const fn kernel<K: Instance>() -> HostKernel {
    // SAFETY: only a `Planner` of `K` launches it safely, whose arguments are what `run_group` takes.
    unsafe { HostKernel::from_rust(K::NAME, run_group::<K>) }
}

/// Asks for threads of its own if variables of that size may not fit on an ordinary one.
pub(super) fn with_stack(kernel: HostKernel, variable_bytes: usize) -> HostKernel {
    /// A debug build keeps five copies of a `PerItem`.
    const COPIES: usize = 8;
    /// What the CPU device's threads have to spare.
    const ORDINARY: usize = 7 << 20;
    match variable_bytes.saturating_mul(COPIES) {
        ..=ORDINARY => kernel,
        bytes => kernel.with_stack(bytes, 0),
    }
}

/// # Safety
///
/// As [`Entry::run`], and `pointers` has a pointer to each argument.
unsafe fn run_group<K: Entry>(raw: &Group, pointers: *const *const c_void) {
    // SAFETY: the caller's promise.
    let mut arguments = unsafe { Arguments::new::<K>(pointers.cast(), raw.id()) };
    // SAFETY: it goes only to `run`.
    let mut group = unsafe { K::Group::new(&arguments) };
    // SAFETY: the caller's promise, and the processor has what the copy needs.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| unsafe {
        match is_x86_64_v3() {
            true => K::run::<true>(&mut group, &mut arguments),
            false => K::run::<false>(&mut group, &mut arguments),
        }
    }));
    if let Err(payload) = outcome {
        let text = (payload.downcast_ref::<String>().map(String::as_str))
            .or(payload.downcast_ref().copied());
        let place = PLACE
            .take()
            .map(|place| format!(", at {place}"))
            .unwrap_or_default();
        // On a GPU every item runs group code, so the first is as much to blame as any.
        let (item, group) = (group.panicked_item().unwrap_or(0), arguments.group_index());
        let message = format!(
            "{}{place}, in item {item} of group {group}",
            text.unwrap_or("no message")
        );
        // Its destructor can panic too, which would end the process once this is unwinding.
        drop(payload);
        panic::resume_unwind(Box::new(message));
    }
}

/// Prints as a GPU's log is printed: a closed pipe is no error of the kernel's.
pub fn print_line(line: fmt::Arguments<'_>) {
    _ = writeln!(io::stdout(), "{line}");
}

#[inline]
fn is_x86_64_v3() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        has!("avx2")
            && has!("bmi1")
            && has!("bmi2")
            && has!("f16c")
            && has!("fma")
            && has!("lzcnt")
            && has!("popcnt")
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}
