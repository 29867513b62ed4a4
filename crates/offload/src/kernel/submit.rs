//! Lets one piece of code give its work to either a queue or a recording.

use std::io::{self, Write};

use offload_core::backend::{Log, PanicReport, Trusted};
use offload_core::bytemuck::Pod;
use offload_device::internal::{LOG_WORDS, render};

use crate::launch::BackendKernel;
use crate::queue::BackendQueue;
use crate::{
    AnyQueue, Args, Argument, Kernel, Launch, Queue, Recording, Result, Signature, Source, Target,
};

/// Where work goes: a `&Queue`, a `&mut Recording`, or a `&mut` to either. This trait is sealed.
///
/// ```
/// use offload::kernel::Submit;
/// use offload::{Buffer, Device, Result};
///
/// fn reset(mut on: impl Submit, now: &mut Buffer<f32>, before: &mut Buffer<f32>) -> Result<()> {
///     on.copy(before, &*now)?;
///     on.fill(now, 0.0) // A Rust kernel takes `&mut on` as its first argument.
/// }
///
/// let queue = Device::best()?.queue()?;
/// let (mut now, mut before) = (queue.upload(&[1.0])?, queue.alloc(1)?);
/// reset(&queue, &mut now, &mut before)?;
/// assert_eq!(queue.download(&before)?, [1.0]);
///
/// let mut recording = queue.record();
/// reset(&mut recording, &mut now, &mut before)?;
/// queue.replay(&recording.finish()?)?;
/// assert_eq!(queue.download(&before)?, [0.0]);
/// # Ok::<(), offload::Error>(())
/// ```
pub trait Submit: Sealed {
    /// Queues or records a copy.
    ///
    /// # Errors
    ///
    /// As [`AnyQueue::copy`] or [`Recording::copy`].
    fn copy<T: Pod>(&mut self, target: impl Target<T>, source: impl Source<T>) -> Result<()>;

    /// Queues or records a fill.
    ///
    /// # Errors
    ///
    /// As [`AnyQueue::fill`] or [`Recording::fill`].
    fn fill<T: Pod>(&mut self, target: impl Target<T>, value: T) -> Result<()>;

    /// Queues or records a launch of a kernel that is not in Rust.
    ///
    /// # Errors
    ///
    /// As [`Queue::launch`].
    ///
    /// # Safety
    ///
    /// As [`Queue::launch`] or [`Recording::launch`].
    unsafe fn launch<S: Signature>(
        &mut self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()>;
}

pub trait Sealed: Sized {
    const IS_RECORDING: bool;
    /// The `&Queue` or the `Recording` behind any number of references.
    type Base: Submit;

    /// Calls `launch` with where the kernel reports a panic, and its serial as far as that is known.
    fn with_report(
        &mut self,
        launch: impl FnOnce(&mut Self::Base, &PanicReport, u64) -> Result<()>,
    ) -> Result<()>;

    /// A log that is empty each time that the next launch starts.
    fn start_log(&mut self) -> Result<Log>;

    fn print_log(&mut self, log: Log) -> Result<()>;
}

impl Submit for &Queue {
    #[inline]
    fn copy<T: Pod>(&mut self, target: impl Target<T>, source: impl Source<T>) -> Result<()> {
        AnyQueue::copy(self, target, source)
    }

    fn fill<T: Pod>(&mut self, target: impl Target<T>, value: T) -> Result<()> {
        AnyQueue::fill(self, target, value)
    }

    #[inline(always)]
    unsafe fn launch<S: Signature>(
        &mut self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        // This is `Queue::launch`, which with all its backends is too large to be inlined.
        dispatch_pair!(
            (&self.0, &kernel.0),
            // SAFETY: the contract is the same.
            (BackendQueue(queue), BackendKernel(kernel)) => unsafe { queue.launch(kernel, launch, args) },
            else "the kernel belongs to another context than this queue"
        )
    }
}

impl Sealed for &Queue {
    const IS_RECORDING: bool = false;
    type Base = Self;

    #[inline(always)]
    fn with_report(
        &mut self,
        launch: impl FnOnce(&mut Self, &PanicReport, u64) -> Result<()>,
    ) -> Result<()> {
        let queue = *self;
        let (report, serial) = queue.panic_report()?;
        launch(self, report, serial)
    }

    fn start_log(&mut self) -> Result<Log> {
        let mut log = new_log(self)?;
        self.fill(log.words.slice_mut(..1)?, 0).map(|()| log)
    }

    fn print_log(&mut self, log: Log) -> Result<()> {
        AnyQueue::print_log(self, &log)
    }
}

/// With [`Submit`] in scope, method lookup would find its methods before it got to [`AnyQueue`]'s, and
/// ask for a `&mut &Queue`.
#[doc(hidden)]
impl Queue {
    #[inline]
    pub fn copy<T: Pod>(&self, target: impl Target<T>, source: impl Source<T>) -> Result<()> {
        AnyQueue::copy(self, target, source)
    }

    pub fn fill<T: Pod>(&self, target: impl Target<T>, value: T) -> Result<()> {
        AnyQueue::fill(self, target, value)
    }
}

impl Submit for Recording<'_> {
    fn copy<T: Pod>(&mut self, target: impl Target<T>, source: impl Source<T>) -> Result<()> {
        Recording::copy(self, target, source)
    }

    fn fill<T: Pod>(&mut self, target: impl Target<T>, value: T) -> Result<()> {
        Recording::fill(self, target, value)
    }

    unsafe fn launch<S: Signature>(
        &mut self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { Recording::launch(self, kernel, launch, args) }
    }
}

impl Sealed for Recording<'_> {
    const IS_RECORDING: bool = true;
    type Base = Self;

    fn with_report(
        &mut self,
        launch: impl FnOnce(&mut Self, &PanicReport, u64) -> Result<()>,
    ) -> Result<()> {
        let report = self.panic_report()?;
        launch(self, &report, 1)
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

impl<O: Submit> Submit for &mut O {
    #[inline]
    fn copy<T: Pod>(&mut self, target: impl Target<T>, source: impl Source<T>) -> Result<()> {
        O::copy(self, target, source)
    }

    fn fill<T: Pod>(&mut self, target: impl Target<T>, value: T) -> Result<()> {
        O::fill(self, target, value)
    }

    #[inline(always)]
    unsafe fn launch<S: Signature>(
        &mut self,
        kernel: &Kernel<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { O::launch(self, kernel, launch, args) }
    }
}

impl<O: Submit> Sealed for &mut O {
    const IS_RECORDING: bool = O::IS_RECORDING;
    type Base = O::Base;

    #[inline(always)]
    fn with_report(
        &mut self,
        launch: impl FnOnce(&mut Self::Base, &PanicReport, u64) -> Result<()>,
    ) -> Result<()> {
        O::with_report(self, launch)
    }

    fn start_log(&mut self) -> Result<Log> {
        O::start_log(self)
    }

    fn print_log(&mut self, log: Log) -> Result<()> {
        O::print_log(self, log)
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
