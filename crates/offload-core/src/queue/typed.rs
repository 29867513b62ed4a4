//! A queue as its backend sees it.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, iter, ptr};

use crate::backend::{Commands, Deferrable, Event, Kernel, Point, QueueDriver, Shape, Timestamp};
use crate::{AnyContext, AnyQueue, Args, Argument, Launch, Result, Signature};

/// A checked launch, ready for the driver.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// The geometry, which is within the kernel's limits and not empty.
    pub shape: Shape,
    /// The arguments, which match the kernel's parameters as far as those are known.
    pub arguments: &'a [Argument<'a>],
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
        args.with_arguments(|arguments| {
            self.any.check()?;
            self.any.check_owns(kernel.module().0, "the kernel")?;
            kernel.check_arguments(arguments)?;
            for (index, argument) in arguments.iter().enumerate() {
                if let Some((resource, _)) = argument.used() {
                    self.any
                        .check_owns(resource, format_args!("argument {index}"))?;
                }
            }
            let Some(shape) = kernel.check(launch)? else {
                return Ok(());
            };
            let uses =
                iter::once(kernel.module()).chain(arguments.iter().filter_map(Argument::used));
            self.any.submit(uses, |commands, point| {
                dispatch(
                    self.downcast(commands),
                    Dispatch {
                        shape,
                        arguments,
                        point,
                    },
                )
            })
        })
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
