//! A queue as its backend sees it.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::copy::check_disjoint;
use crate::backend::hal::assume_type;
use crate::backend::{
    Allocation, Commands, Context, Deferrable, Event, Gate, Hal, Kernel, Point, QueueDriver, Shape,
};
use crate::memory::view::Span;
use crate::profile::Work;
use crate::tracking::timeline::Held;
use crate::tracking::usage::Access;
use crate::{AnyQueue, Args, Argument, Buffer, Launch, Result, Signature, View, ViewMut, process};

/// A checked launch, ready for the driver.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// The geometry, which is within the kernel's limits and not empty.
    pub shape: Shape,
    /// The arguments, which match the kernel's parameters as far as those are known.
    pub arguments: &'a [Argument<'a>],
    /// The memory that the kernel reaches other than through an argument. None of it is a value.
    pub reached: &'a [Argument<'a>],
    /// The launch's place in its queue.
    pub point: Point,
}

/// A queue as its backend sees it.
///
/// # Invariants
///
/// The commands of `any` are an `H::Commands`.
pub struct Queue<H: Hal> {
    any: AnyQueue,
    raw: H::RawQueue,
}

// SAFETY: `Hal` promises that any thread may hold `raw`, and `any` is `Send` and `Sync`.
unsafe impl<H: Hal> Send for Queue<H> {}
// SAFETY: as above.
unsafe impl<H: Hal> Sync for Queue<H> {}

impl<H: Hal> Queue<H> {
    /// Puts tracking on top of the driver's queue that `create` makes in `context`.
    pub fn new(
        context: &Context<H>,
        create: impl FnOnce(Arc<H::Context>) -> Result<QueueDriver<H::Commands>>,
    ) -> Result<Self> {
        let health = &context.0.health;
        health.check()?;
        let driver = health.with_rollback(|| create(Arc::clone(context.driver())))?;
        Ok(Self {
            raw: H::raw_queue(&driver.commands),
            any: AnyQueue::new(context, driver.erase()),
        })
    }

    /// The driver's handle.
    pub fn raw(&self) -> H::RawQueue {
        self.raw
    }

    /// Checks a launch, orders it after what it conflicts with, and queues it.
    ///
    /// # Safety
    ///
    /// The kernel is sound to run with this geometry and these arguments.
    #[inline]
    pub unsafe fn launch<S: Signature>(
        &self,
        kernel: &Kernel<H, S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        self.launch_with(
            kernel,
            launch,
            args,
            #[inline(always)]
            |commands, checked| {
                let raw = kernel.raw();
                // SAFETY: the caller vouches for the kernel. `launch_with` refuses one of another
                // context, and keeps its module and its buffers until it is done.
                unsafe { H::dispatch(commands, raw, H::launch_state(raw), checked) }
            },
        )
    }

    /// Like [`launch`](Self::launch), but has `dispatch` queue it, unless the grid is empty.
    #[inline]
    pub fn launch_with<S: Signature>(
        &self,
        kernel: &Kernel<H, S>,
        launch: Launch,
        args: impl Args<S>,
        dispatch: impl FnOnce(&mut H::Commands, Dispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        args.with_arguments(|arguments, reached| {
            let kernel = &kernel.any;
            self.any.check()?;
            let Some(shape) = self
                .any
                .check_launch::<S>(kernel, launch, arguments, reached)?
            else {
                return Ok(());
            };
            let uses = kernel.uses(arguments, reached);
            let work = || Work::Kernel(&kernel.name, shape);
            self.any.submit_as(
                work,
                uses,
                #[inline(always)]
                |commands, point| {
                    dispatch(
                        self.downcast(commands),
                        Dispatch {
                            shape,
                            arguments,
                            reached,
                            point,
                        },
                    )
                },
            )
        })
    }

    /// Makes the checks of [`copy_with`](Self::copy_with): both ends are of this queue's context,
    /// and they do not overlap.
    pub fn check_copy<T: Pod>(&self, target: &ViewMut<'_, T>, source: View<'_, T>) -> Result<()> {
        let (target, source) = (target.0.as_bytes(), source.0.as_bytes());
        self.any.check()?;
        self.any.check_owns(target.resource, "the target")?;
        self.any.check_owns(source.resource, "the source")?;
        let lower_len = if target.address < source.address {
            target.len
        } else {
            source.len
        };
        check_disjoint(
            Span::new(target.resource, target.address, lower_len),
            source,
        )
    }

    /// Has `copy` queue the backend's own kind of copy, within these views, and tracks it.
    pub fn copy_with<T: Pod>(
        &self,
        target: ViewMut<'_, T>,
        source: View<'_, T>,
        copy: impl FnOnce(&mut H::Commands) -> Result<()>,
    ) -> Result<()> {
        self.check_copy(&target, source)?;
        let uses = [
            (source.0.resource, Access::Read),
            (target.0.resource, Access::Write),
        ];
        let work = || Work::copy_of(target.0.as_bytes(), source.0.as_bytes());
        self.any
            .submit_as(work, uses, |commands, _| copy(self.downcast(commands)))
    }

    /// Like [`alloc_ordered`](AnyQueue::alloc_ordered), with the backend's own allocation.
    ///
    /// # Safety
    ///
    /// `allocate` does what [`Commands::allocate`] must, and gives device memory of this context.
    pub unsafe fn alloc_ordered_with<T: Pod>(
        &self,
        len: usize,
        allocate: impl Fn(&mut H::Commands, usize) -> Result<Allocation>,
    ) -> Result<Buffer<T>> {
        self.any.alloc_in_order(len, |commands, bytes| {
            allocate(self.downcast(commands), bytes).map(Some)
        })
    }

    /// Runs `work`, which queues someone else's work, and tracks that as a launch with `uses`.
    ///
    /// `work` runs under the queue's lock, and so is treated as a host callback is.
    pub fn foreign<R>(
        &self,
        uses: &[Argument<'_>],
        work: impl FnOnce(&mut H::Commands) -> Result<R>,
    ) -> Result<R> {
        self.any.check()?;
        self.any.check_owns_arguments(uses)?;
        let (outcome, deferred) = self.any.submit_as(
            || Work::Other("foreign work"),
            uses.iter().filter_map(Argument::used),
            |commands, _| {
                let commands = self.downcast(commands);
                commands.prepare_foreign()?;
                Ok(process::as_callback(|| {
                    panic::catch_unwind(AssertUnwindSafe(|| work(commands)))
                }))
            },
        )?;
        drop(deferred);
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Has `work` queue something that names a user's own handle, and keeps what it returns until
    /// that is done. Tracking learns nothing from such a handle, because the user can set it.
    ///
    /// If `work` fails, it has queued nothing that names the handle, or the context is lost.
    pub fn submit_holding<T: Any + Send + Sync>(
        &self,
        work: impl FnOnce(&mut H::Commands) -> Result<T>,
    ) -> Result<()> {
        self.submit_holding_at(|commands, _| work(commands))
    }

    fn submit_holding_at<T: Any + Send + Sync>(
        &self,
        work: impl FnOnce(&mut H::Commands, Point) -> Result<T>,
    ) -> Result<()> {
        self.any.check()?;
        self.any.timeline.apply_backpressure(usize::MAX);
        let mut submission = self.any.timeline.lock()?;
        let handle = submission.add([], |commands, point| work(self.downcast(commands), point))?;
        submission.hold(Held::Handle(Box::new(handle)));
        Ok(())
    }

    /// Like [`submit_holding`](Self::submit_holding), for work that waits until its gate opens.
    pub fn submit_gate<G: Gate + 'static>(
        &self,
        work: impl FnOnce(&mut H::Commands) -> Result<G>,
    ) -> Result<()> {
        self.submit_holding_at(|commands, point| {
            let gate: Arc<dyn Gate> = Arc::new(work(commands)?);
            self.any.context.0.gates.add(point, &gate);
            Ok(gate)
        })
    }

    /// Records an event.
    pub fn event(&self) -> Result<Event<H>> {
        let (fence, marker) = self.any.mark(|commands| {
            // SAFETY: a queue keeps each of its markers until it has passed it.
            let marker = unsafe { H::record_event(self.downcast(commands)) }?;
            Ok((Arc::clone(&marker) as _, marker))
        })?;
        let marker = Deferrable::new(marker);
        Ok(Event { fence, marker })
    }

    /// Waits for all work, destroys the queue, and returns what failed.
    pub fn close(mut self) -> Result<()> {
        self.any.may_close_later = false;
        let health = Arc::clone(&self.any.context.0.health);
        let finished = self.any.synchronize();
        match (finished, health.close(self)) {
            (Err(first), Err(second)) if !health.is_lost() => Err(first.followed_by([second])),
            (finished, closed) => finished.and(closed),
        }
    }

    /// Waits for all work, has `disown` keep the driver's queue from being destroyed, and closes
    /// the rest. If this fails, the queue is dropped as usual.
    pub fn into_raw(mut self, disown: impl FnOnce(&mut H::Commands)) -> Result<H::RawQueue> {
        self.any.synchronize()?;
        disown(self.downcast(self.any.timeline.lock()?.commands()?));
        self.any.may_close_later = false;
        Ok(self.raw)
    }

    /// `commands` are this queue's.
    #[inline]
    fn downcast<'a>(&self, commands: &'a mut dyn Commands) -> &'a mut H::Commands {
        // SAFETY: that is the type of this queue's commands, by the invariant.
        unsafe { assume_type(NonNull::from(commands as &mut dyn Any)).as_mut() }
    }
}

impl<C: Commands> QueueDriver<C> {
    /// Forgets the type of the commands.
    pub fn erase(self) -> QueueDriver {
        QueueDriver {
            commands: self.commands,
            progress: self.progress,
        }
    }
}

impl<H: Hal> Deref for Queue<H> {
    type Target = AnyQueue;

    #[inline]
    fn deref(&self) -> &AnyQueue {
        &self.any
    }
}

impl<H: Hal> fmt::Debug for Queue<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
