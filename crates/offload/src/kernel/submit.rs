//! Lets one launch go to either a queue or a recording.

use std::io::{self, Write};

use offload_core::backend::{Log, PanicReport, Trusted};
use offload_device::internal::{LOG_WORDS, render};

use crate::launch::BackendKernel;
use crate::queue::BackendQueue;
use crate::{AnyQueue, Argument, Kernel, Launch, Queue, Recording, Result, Target};

/// Where a launch goes: a `&Queue`, or a `&mut Recording`.
pub trait Submit: Sealed {}

impl<T: Sealed> Submit for T {}

pub trait Sealed: Sized {
    /// Calls `launch` with where the kernel reports a panic, and its serial as far as that is known.
    fn with_report(self, launch: impl FnOnce(Self, &PanicReport, u64) -> Result<()>) -> Result<()>;

    /// # Safety
    ///
    /// As [`Queue::launch`].
    unsafe fn launch<'a>(
        &mut self,
        kernel: &Kernel<Trusted>,
        launch: Launch,
        args: impl AsRef<[Argument<'a>]>,
    ) -> Result<()>;

    /// A log that is empty each time that the next launch starts.
    fn start_log(&mut self) -> Result<Log>;

    fn print_log(&mut self, log: Log) -> Result<()>;
}

impl Sealed for &Queue {
    #[inline(always)]
    fn with_report(self, launch: impl FnOnce(Self, &PanicReport, u64) -> Result<()>) -> Result<()> {
        let (report, serial) = self.panic_report()?;
        launch(self, report, serial)
    }

    #[inline(always)]
    unsafe fn launch<'a>(
        &mut self,
        kernel: &Kernel<Trusted>,
        launch: Launch,
        args: impl AsRef<[Argument<'a>]>,
    ) -> Result<()> {
        // This is `Queue::launch`, which with all its backends is too large to be inlined.
        dispatch_pair!(
            (&self.0, &kernel.0),
            // SAFETY: the contract is the same.
            (BackendQueue(queue), BackendKernel(kernel)) => unsafe { queue.launch(kernel, launch, args) },
            else "the kernel belongs to another context than this queue"
        )
    }

    fn start_log(&mut self) -> Result<Log> {
        let mut log = new_log(self)?;
        self.fill(log.words.slice_mut(..1)?, 0).map(|()| log)
    }

    fn print_log(&mut self, log: Log) -> Result<()> {
        AnyQueue::print_log(self, &log)
    }
}

impl Sealed for &mut Recording<'_> {
    fn with_report(self, launch: impl FnOnce(Self, &PanicReport, u64) -> Result<()>) -> Result<()> {
        let report = self.panic_report()?;
        launch(self, &report, 1)
    }

    unsafe fn launch<'a>(
        &mut self,
        kernel: &Kernel<Trusted>,
        launch: Launch,
        args: impl AsRef<[Argument<'a>]>,
    ) -> Result<()> {
        // SAFETY: a Rust kernel is sound whatever its buffers hold, and so at every replay.
        unsafe { Recording::launch(self, kernel, launch, args) }
    }

    fn start_log(&mut self) -> Result<Log> {
        let mut log = new_log(self.queue())?;
        self.fill(log.words.slice_mut(..1)?, 0).map(|()| log)
    }

    fn print_log(&mut self, log: Log) -> Result<()> {
        Recording::print_log(self, log);
        Ok(())
    }
}

fn new_log(queue: &AnyQueue) -> Result<Log> {
    let print = |words: &[u64]| {
        let mut text = String::new();
        // Neither a damaged log nor a closed pipe has anyone to be reported to.
        _ = render(words, &mut text);
        _ = io::stdout().write_all(text.as_bytes());
    };
    Ok(Log {
        words: queue.alloc(LOG_WORDS)?,
        print,
    })
}

/// Launches a kernel that takes a log before its last argument.
///
/// # Safety
///
/// As [`Queue::launch`], given that log.
#[cold]
pub(super) unsafe fn launch_printing(
    on: &mut impl Submit,
    kernel: &Kernel<Trusted>,
    launch: Launch,
    arguments: Vec<Argument<'_>>,
) -> Result<()> {
    let (mut log, mut arguments) = (on.start_log()?, arguments);
    arguments.insert(arguments.len() - 1, Argument::in_out(log.words.view_mut()));
    // SAFETY: the caller's promise.
    unsafe { on.launch(kernel, launch, arguments) }?;
    on.print_log(log)
}
