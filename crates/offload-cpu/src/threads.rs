//! How many threads run a launch.

use std::num::NonZero;
use std::sync::OnceLock;
use std::{env, thread};

use crate::{Error, ErrorKind, Result};

const VARIABLE: &str = "OFFLOAD_CPU_THREADS";
/// Above any real machine's cores, and low enough that a slip of the finger starts no flood.
const MAX_THREADS: u32 = 4096;

/// The number, or why the variable is unusable.
static THREADS: OnceLock<Result<u32, String>> = OnceLock::new();

/// Sets how many threads run the groups of one launch, its queue's own thread among them.
///
/// The default is `OFFLOAD_CPU_THREADS`, or else the number of cores that the process may use. The
/// device reports it as `compute_units`, so call this before anything lists or opens a device.
///
/// # Errors
///
/// `InvalidInput` unless `threads` is from 1 to 4,096, or if another number is already in use.
pub fn set_threads(threads: u32) -> Result<()> {
    let message = if !(1..=MAX_THREADS).contains(&threads) {
        format!("the CPU device takes 1 to {MAX_THREADS} threads, not {threads}")
    } else if THREADS.get_or_init(|| Ok(threads)).as_ref() != Ok(&threads) {
        "the CPU device already has another number of threads: set it once, before anything lists \
         or opens a device"
            .into()
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidInput, message))
}

pub(crate) fn count() -> Result<u32> {
    let threads = THREADS.get_or_init(|| {
        let text = env::var_os(VARIABLE).unwrap_or_default();
        let text = text.to_string_lossy();
        if text.trim().is_empty() {
            return Ok(thread::available_parallelism().map_or(1, NonZero::get) as u32);
        }
        let threads = text.trim().parse().ok();
        (threads.filter(|threads| (1..=MAX_THREADS).contains(threads))).ok_or_else(|| {
            format!("{VARIABLE} is {text:?}, but must be a number from 1 to {MAX_THREADS}")
        })
    });
    (threads.clone()).map_err(|message| Error::new(ErrorKind::InvalidInput, message))
}
