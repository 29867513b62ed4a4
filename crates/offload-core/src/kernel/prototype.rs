//! The part of a kernel that is the same on every backend.

use std::fmt;
use std::marker::PhantomData;

use super::launch::Shape;
use super::signature::Expected;
use crate::backend::{Commands, Deferrable, Dispatch, RecordedKernel};
use crate::tracking::resource::{Resource, Use};
use crate::tracking::usage::Access;
use crate::{Argument, Launch, Limits, Result, Signature};

/// What is known about a kernel, whatever its signature. It keeps its module loaded.
pub(crate) struct Prototype {
    pub module: Resource,
    /// What a launch does to the module's globals.
    pub(super) access: Access,
    pub limits: Limits,
    pub(super) name: Box<str>,
    pub(super) expected: Expected,
}

impl Prototype {
    /// All that a launch with `arguments` uses, if it also reaches `reached`.
    #[inline]
    pub fn uses<'a>(
        &'a self,
        arguments: &'a [Argument<'a>],
        reached: &'a [Argument<'a>],
    ) -> impl Iterator<Item = Use<'a>> + Clone {
        LaunchUses {
            module: Some((&self.module, self.access)),
            arguments: arguments.iter(),
            reached: reached.iter(),
        }
    }

    pub fn check_arguments(&self, arguments: &[Argument<'_>]) -> Result<()> {
        self.expected
            .check(&self.name, arguments.iter().map(Argument::parameter_type))
    }
}

/// A `Chain` would do, but its `fold` is not inlined, and so not unrolled for a typed launch.
#[derive(Clone)]
struct LaunchUses<'a> {
    module: Option<Use<'a>>,
    arguments: std::slice::Iter<'a, Argument<'a>>,
    reached: std::slice::Iter<'a, Argument<'a>>,
}

impl<'a> Iterator for LaunchUses<'a> {
    type Item = Use<'a>;

    fn next(&mut self) -> Option<Use<'a>> {
        (self.module.take())
            .or_else(|| self.arguments.find_map(Argument::used))
            .or_else(|| self.reached.find_map(Argument::used))
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, Use<'a>) -> B>(self, mut folded: B, mut step: F) -> B {
        if let Some(module) = self.module {
            folded = step(folded, module);
        }
        for argument in self.arguments {
            if let Some(used) = argument.used() {
                folded = step(folded, used);
            }
        }
        for argument in self.reached {
            if let Some(used) = argument.used() {
                folded = step(folded, used);
            }
        }
        folded
    }
}

/// A kernel whose parameters fit `S`.
///
/// # Invariants
///
/// The owner of the module's block is an `M`.
pub struct Kernel<M, S> {
    pub(crate) prototype: Prototype,
    pub(super) types: PhantomData<(M, fn(S))>,
}

impl<M, S: Signature> Kernel<M, S> {
    /// The driver's module.
    #[inline]
    pub fn owner(&self) -> &M {
        // SAFETY: the owner is an `M`, by the invariant.
        unsafe { self.prototype.module.owner() }
    }

    /// Checks `launch` against the kernel's limits. An empty grid gives `None`.
    #[inline]
    pub fn check(&self, launch: Launch) -> Result<Option<Shape>> {
        launch.check(self.limits())
    }

    /// The name that the kernel was looked up by.
    pub fn name(&self) -> &str {
        &self.prototype.name
    }

    /// The largest launch of this kernel.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.prototype.limits
    }

    /// The kernel as a graph takes it. `dispatch` queues it, and is dropped before the module is.
    ///
    /// # Safety
    ///
    /// Every queue of the kernel's context, and its [`compile`](crate::backend::ContextDriver::compile),
    /// must use commands of type `C`.
    pub unsafe fn recorded<C: Commands>(
        &self,
        dispatch: impl Fn(&mut C, Dispatch<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> RecordedKernel<'_, S> {
        let dispatcher = Box::new(move |commands: &mut dyn Commands, checked: Dispatch<'_>| {
            // SAFETY: a graph is queued only in its kernels' context, whose commands are a `C`.
            dispatch(
                unsafe { &mut *std::ptr::from_mut(commands).cast::<C>() },
                checked,
            )
        });
        RecordedKernel {
            prototype: &self.prototype,
            dispatcher: Deferrable::new(dispatcher),
            signature: PhantomData,
        }
    }
}

impl<M, S> fmt::Debug for Kernel<M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.prototype.name)
    }
}
