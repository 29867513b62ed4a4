//! The switch that `cargo xtask plant-faults` adds to its copy of `offload-core`.
//!
//! It takes no lock and allocates nothing, because tests fork and count allocations.

use std::ffi::{CStr, OsStr, c_char};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU8, Ordering};

const UNREACHED: u8 = 0;
const OFF: u8 = 1;
const ON: u8 = 2;

static SWITCHES: [AtomicU8; 1 << 16] = [const { AtomicU8::new(UNREACHED) }; 1 << 16];

/// Whether `PLANTED_FAULT` is this fault's number.
pub fn is_on(fault: u16) -> bool {
    let switch = &SWITCHES[fault as usize];
    if switch.load(Ordering::Relaxed) == UNREACHED {
        note_reached(fault);
        let chosen = variable(c"PLANTED_FAULT").and_then(|text| text.to_str()?.parse().ok());
        switch.store(
            if chosen == Some(fault) { ON } else { OFF },
            Ordering::Relaxed,
        );
    }
    switch.load(Ordering::Relaxed) == ON
}

fn note_reached(fault: u16) {
    if let Some(path) = variable(c"PLANTED_REACHED") {
        let mut file = std::fs::File::options().append(true).open(path).unwrap();
        file.write_all(&fault.to_le_bytes()).unwrap();
    }
}

fn variable(name: &CStr) -> Option<&'static OsStr> {
    unsafe extern "C" {
        fn getenv(name: *const c_char) -> *const c_char;
    }
    // SAFETY: the name is a C string, and so is a value, which nothing changes.
    unsafe {
        let value = getenv(name.as_ptr());
        (!value.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(value).to_bytes()))
    }
}
