//! A queue as its backend sees it.

use crate::process;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{fmt, ptr};

use bytemuck::Pod;

use super::copy::check_disjoint;
use crate::backend::{Commands, Deferrable, Event, Kernel, Point, QueueDriver, Shape, Timestamp};
use crate::memory::view::Span;
use crate::tracking::usage::Access;
use crate::{AnyContext, AnyQueue, Args, Argument, Launch, Result, Signature, View, ViewMut};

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

/// A queue whose [`Commands`] are known to be a `C`.
///
/// # Invariants
///
/// `any` was made from a `QueueDriver<C>`.
pub struct Queue<C> {
    any: AnyQueue,
    commands: PhantomData<fn(C) -> C>,
}

impl<C: Commands> Queue<C> {
    /// Puts tracking on top of the driver's queue that `create` makes in `context`.
    pub fn new(
        context: &AnyContext,
        create: impl FnOnce() -> Result<QueueDriver<C>>,
    ) -> Result<Self> {
        context.0.health.check()?;
        let driver = context.0.health.undoing(create)?;
        Ok(Self {
            any: AnyQueue::new(context, driver.erase()),
            commands: PhantomData,
        })
    }

    /// Checks a launch, orders it after what it conflicts with, and has `dispatch` queue it.
    ///
    /// An empty grid is checked too, but not dispatched.
    #[inline]
    pub fn launch<M, S: Signature>(
        &self,
        kernel: &Kernel<M, S>,
        launch: Launch,
        args: impl Args<S>,
        dispatch: impl FnOnce(&mut C, Dispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        args.with_arguments(|arguments, reached| {
            let kernel = &kernel.prototype;
            self.any.check()?;
            let Some(shape) = self
                .any
                .check_launch::<S>(kernel, launch, arguments, reached)?
            else {
                return Ok(());
            };
            let uses = kernel.uses(arguments, reached);
            self.any.submit(uses, |commands, point| {
                dispatch(
                    self.downcast(commands),
                    Dispatch {
                        shape,
                        arguments,
                        reached,
                        point,
                    },
                )
            })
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
        copy: impl FnOnce(&mut C) -> Result<()>,
    ) -> Result<()> {
        self.check_copy(&target, source)?;
        let uses = [
            (source.0.resource, Access::Read),
            (target.0.resource, Access::Write),
        ];
        self.any
            .submit(uses, |commands, _| copy(self.downcast(commands)))
    }

    /// Runs `work`, which queues someone else's work, and tracks that as a launch with `uses`.
    ///
    /// `work` runs under the queue's lock, and so is treated as a host callback is.
    pub fn foreign<R>(
        &self,
        uses: &[Argument<'_>],
        work: impl FnOnce(&mut C) -> Result<R>,
    ) -> Result<R> {
        self.any.check()?;
        self.any.check_owns_arguments(uses)?;
        let (outcome, deferred) =
            self.any
                .submit(uses.iter().filter_map(Argument::used), |commands, _| {
                    let commands = self.downcast(commands);
                    commands.prepare_foreign()?;
                    Ok(process::as_callback(|| {
                        panic::catch_unwind(AssertUnwindSafe(|| work(commands)))
                    }))
                })?;
        drop(deferred);
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Adds the timed marker that `mark` queues.
    ///
    /// # Safety
    ///
    /// The marker must be done only when all earlier work on this queue is.
    pub unsafe fn mark<M: Timestamp>(
        &self,
        mark: impl FnOnce(&mut C) -> Result<Arc<M>>,
    ) -> Result<Event<M>> {
        let (fence, marker) = self.any.mark(|commands| {
            let marker = mark(self.downcast(commands))?;
            Ok((Arc::clone(&marker) as _, marker))
        })?;
        Ok(Event {
            fence,
            marker: Deferrable::new(marker),
        })
    }

    /// Waits for all work, destroys the queue, and returns what failed.
    pub fn close(self) -> Result<()> {
        let health = Arc::clone(&self.any.context.0.health);
        let finished = self.any.synchronize();
        match (finished, health.close(self)) {
            (Err(first), Err(second)) if !health.is_lost() => Err(first.followed_by([second])),
            (finished, closed) => finished.and(closed),
        }
    }

    /// `commands` are this queue's.
    #[inline]
    fn downcast<'a>(&self, commands: &'a mut dyn Commands) -> &'a mut C {
        // SAFETY: this queue's commands are a `C`, by the invariant.
        unsafe { &mut *ptr::from_mut(commands).cast::<C>() }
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

impl<C> Deref for Queue<C> {
    type Target = AnyQueue;

    #[inline]
    fn deref(&self) -> &AnyQueue {
        &self.any
    }
}

impl<C> fmt::Debug for Queue<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
