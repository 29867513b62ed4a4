//! A peer that is written in C, as `native/peer.h` describes.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;

use anyhow::{Result, bail};
use libloading::Library;
use offload_bench::Side;

use crate::meter::Meter;

type Failure = *const c_char;

/// It is never unloaded, because its threads never stop.
pub struct Peer(ManuallyDrop<Library>);

impl Peer {
    /// Loads the library `name`, and gives `input` to its `start`.
    pub fn start(meter: &Meter, name: &str, input: &[u8]) -> Result<Self> {
        // SAFETY: the library is built from our own source, where `start` reads that many bytes.
        unsafe {
            let library = ManuallyDrop::new(Library::new(meter.native.join(name))?);
            let start =
                library.get::<unsafe extern "C" fn(*const u8, usize) -> Failure>("start")?;
            check(start(input.as_ptr(), input.len()))?;
            Ok(Self(library))
        }
    }

    /// One of the functions that take a number of runs.
    pub fn side(&self, name: &str) -> Result<Side<'_>> {
        // SAFETY: those have this signature, and take any number.
        let function = unsafe { self.0.get::<extern "C" fn(u64) -> Failure>(name) }?;
        Ok(Side::batch(move |runs| check(function(runs))))
    }
}

fn check(failure: Failure) -> Result<()> {
    if !failure.is_null() {
        // SAFETY: a failure is a C string that is never freed.
        let cause = unsafe { CStr::from_ptr(failure) };
        bail!("the peer failed: {}", cause.to_string_lossy());
    }
    Ok(())
}
