//! One recorded piece of work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;
use crate::backend::{Commands, Deferrable, Dispatch, Point, Shape};
use crate::kernel::argument::RecordedArgument;
use crate::memory::view::Span;
use crate::queue::fill::doublings;
use crate::tracking::resource::Resource;
use crate::tracking::usage::Access;

/// Queues one kernel, on commands of the type that its backend makes. It may own a driver's handle.
pub(crate) type Dispatcher =
    Deferrable<Box<dyn Fn(&mut dyn Commands, Dispatch<'_>) -> Result<()> + Send + Sync>>;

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

    fn span(&self) -> Span<'_, u8> {
        Span::new(&self.resource, self.address, self.bytes)
    }
}

/// Repeats of a fill's pattern, for a driver that does not take the pattern itself.
pub(crate) struct Seed {
    extent: Extent,
    /// Whether any queue has copied from it. Until then, replays do not count as using it.
    is_needed: AtomicBool,
}

impl Seed {
    pub fn of(span: Span<'_, u8>) -> Arc<Self> {
        Arc::new(Self {
            extent: Extent::of(span),
            is_needed: false.into(),
        })
    }

    pub fn resource(&self) -> &Resource {
        &self.extent.resource
    }

    /// The caller holds the lock of `point`'s queue.
    pub fn record_if_needed(&self, point: Point) {
        if self.is_needed.load(Ordering::Relaxed) {
            self.resource().block().usage.record(point, Access::Read);
        }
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
        seed: Arc<Seed>,
    },
    Launch {
        dispatcher: Dispatcher,
        shape: Shape,
        arguments: Vec<RecordedArgument>,
    },
}

impl Step {
    /// # Safety
    ///
    /// `queue` is of the step's context. Whenever the work runs, all that the step names is alive
    /// and not used in any conflicting way.
    pub unsafe fn queue(&self, queue: &mut dyn Commands, point: Point) -> Result<()> {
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
                seed.is_needed.store(true, Ordering::Relaxed);
                let seed = seed.extent.span();
                copy(queue, target.part(0, seed.len), seed)?;
                doublings(target, seed.len).try_for_each(|(to, from)| copy(queue, to, from))
            }
            Self::Launch {
                dispatcher,
                shape,
                arguments,
            } => {
                let arguments: Vec<_> = arguments.iter().map(RecordedArgument::lend).collect();
                dispatcher(
                    queue,
                    Dispatch {
                        shape: *shape,
                        arguments: &arguments,
                        point,
                    },
                )
            }
        }
    }
}
