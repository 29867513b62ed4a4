//! One recorded piece of work.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::{Commands, Deferrable, Dispatch, Point, Shape};
use crate::kernel::argument::RecordedArgument;
use crate::memory::view::Span;
use crate::profile::Work;
use crate::queue::fill::doublings;
use crate::tracking::resource::Resource;
use crate::{Error, ErrorKind, Result};

/// Queues one kernel, on commands of the type that its backend makes. It may own a driver's handle.
pub(crate) type Dispatcher =
    Deferrable<Box<dyn Fn(&mut dyn Commands, Dispatch<'_>) -> Result<()> + Send + Sync>>;

/// Adds another library's work to the graph that the commands are building, or else queues it.
pub type ForeignStep = Box<dyn Fn(&mut dyn Commands) -> Result<()> + Send + Sync>;

/// Some bytes of a resource, which this keeps alive.
pub(crate) struct Extent {
    resource: Resource,
    address: u64,
    bytes: usize,
}

impl Extent {
    pub fn of(span: Span<'_, u8>) -> Self {
        Self {
            resource: span.resource.clone(),
            address: span.address,
            bytes: span.len,
        }
    }

    pub fn span(&self) -> Span<'_, u8> {
        Span::new(&self.resource, self.address, self.bytes)
    }
}

/// Checked when recorded, as the same work on a queue would be, and never empty.
pub(crate) enum Step {
    Copy {
        target: Extent,
        source: Extent,
    },
    Fill {
        target: Extent,
        pattern: Box<[u8]>,
        /// Repeats of the pattern, no longer than the target, in case the driver does not take it.
        seed: Option<Extent>,
    },
    Launch {
        name: Box<str>,
        dispatcher: Dispatcher,
        shape: Shape,
        arguments: Vec<RecordedArgument>,
        reached: Vec<RecordedArgument>,
        /// How many launches come before it.
        index: usize,
    },
    Foreign(Deferrable<ForeignStep>),
}

impl Step {
    pub fn work(&self) -> Work<'_> {
        match self {
            Self::Copy { target, source } => Work::copy_of(target.span(), source.span()),
            Self::Fill { target, .. } => Work::Transfer("fill", target.bytes),
            Self::Launch { name, shape, .. } => Work::Kernel(name, *shape),
            Self::Foreign(_) => Work::Other("foreign work"),
        }
    }

    /// Sets `needs_seeds` before it queues a copy from a seed.
    ///
    /// # Safety
    ///
    /// `queue` is of the step's context. Whenever the work runs, all that the step names is alive
    /// and not used in any conflicting way.
    pub unsafe fn queue(
        &self,
        queue: &mut dyn Commands,
        point: Point,
        needs_seeds: &AtomicBool,
    ) -> Result<()> {
        let copy = |queue: &mut dyn Commands, target: Span<'_, u8>, source: Span<'_, u8>| {
            // SAFETY: the spans below are equally long, disjoint and not empty. The rest is the caller's.
            unsafe { queue.copy(target.place(), source.place(), target.len) }
        };
        match self {
            Self::Copy { target, source } => copy(queue, target.span(), source.span()),
            Self::Fill {
                target,
                pattern,
                seed,
            } => {
                let target = target.span();
                // SAFETY: the pattern divides the target. The rest is the caller's.
                if unsafe { queue.fill(target.place(), pattern, target.len) }? {
                    return Ok(());
                }
                needs_seeds.store(true, Ordering::Relaxed);
                let declined = || Error::new(ErrorKind::Driver, "the driver declined a plain fill");
                let seed = seed.as_ref().ok_or_else(declined)?.span();
                copy(queue, target.part(0, seed.len), seed)?;
                doublings(target, seed.len).try_for_each(|(to, from)| copy(queue, to, from))
            }
            Self::Foreign(add) => add(queue),
            Self::Launch {
                dispatcher,
                shape,
                arguments,
                reached,
                ..
            } => {
                let reached: Vec<_> = reached.iter().map(RecordedArgument::lend).collect();
                let arguments: Vec<_> = arguments.iter().map(RecordedArgument::lend).collect();
                dispatcher(
                    queue,
                    Dispatch {
                        shape: *shape,
                        arguments: &arguments,
                        reached: &reached,
                        point,
                    },
                )
            }
        }
    }
}
