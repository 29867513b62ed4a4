//! A kernel, as the core sees it and as its backend does.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use super::launch::Shape;
use crate::backend::hal::assume_type;
use crate::backend::{Commands, Deferrable, Dispatch, Hal, KernelInfo, RecordedKernel};
use crate::error::invalid;
use crate::tracking::resource::{Resource, Use};
use crate::tracking::usage::Access;
use crate::{Argument, Error, Launch, Result, Signature};

/// A kernel of any backend and signature. It keeps its module loaded.
pub(crate) struct AnyKernel {
    pub module: Resource,
    /// What a launch does to the module's globals.
    pub(super) access: Access,
    pub name: Box<str>,
    pub(super) info: KernelInfo,
}

impl AnyKernel {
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
        let given = arguments.iter().map(Argument::parameter_type);
        self.info.expected.check(&self.name, given)
    }

    /// Checks the geometry of a launch. An empty grid gives `None`.
    #[inline(always)]
    pub fn check_shape(&self, launch: Launch) -> Result<Option<Shape>> {
        let shape = launch.check(&self.info.limits)?;
        match (self.info.required_group_size, shape) {
            (Some(required), Some(shape)) if shape.group_size != required => {
                Err(wrong_group_size(shape.group_size, required))
            }
            _ => Ok(shape),
        }
    }
}

#[cold]
fn wrong_group_size(given: [u32; 3], required: [u32; 3]) -> Error {
    invalid!("the group size is {given:?}, but the kernel requires {required:?}")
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

    #[inline]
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
/// The owner of the module's block is an `H::Module`, in a context of `H`.
pub struct Kernel<H: Hal, S> {
    // Declared first, so that it goes before its module does.
    pub(super) raw: Deferrable<Arc<H::Kernel>>,
    pub(crate) any: AnyKernel,
    pub(super) signature: PhantomData<fn(S)>,
}

impl<H: Hal, S: Signature> Kernel<H, S> {
    /// The driver's kernel.
    #[inline]
    pub fn raw(&self) -> &H::Kernel {
        &self.raw
    }

    /// The driver's module.
    #[inline]
    pub fn module(&self) -> &H::Module {
        // SAFETY: that is the owner's type, by the invariant.
        unsafe { self.any.module.owner() }
    }

    /// The name that the kernel was looked up by.
    pub fn name(&self) -> &str {
        &self.any.name
    }

    /// What its launches are checked against.
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.any.info
    }

    /// Checks the arguments of a question about one group, and gives the shape of that group.
    pub fn check_query(&self, group_size: u32, shared_bytes: usize) -> Result<Shape> {
        self.any.module.context().health.check()?;
        let launch = Launch::groups([1], [group_size]).shared_bytes(shared_bytes);
        (launch.check(&self.info().limits)?).ok_or_else(|| invalid!("the group is empty"))
    }

    /// The group size that keeps the device fullest.
    pub fn suggested_group_size(&self, shared_bytes: usize) -> Result<u32> {
        let shape = self.check_query(1, shared_bytes)?;
        match self.info().required_group_size {
            Some(size) => Ok(size.into_iter().fold(1, u32::saturating_mul)),
            None => H::suggested_group_size(self.module(), self.raw(), shape.shared_bytes),
        }
    }

    /// How many such groups one compute unit runs at once.
    pub fn max_active_groups(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        let shape = self.check_query(group_size, shared_bytes)?;
        H::max_active_groups(self.module(), self.raw(), shape)
    }

    /// The kernel as a graph takes it.
    pub fn to_recorded(&self) -> RecordedKernel<'_, S> {
        // Replaying is safe, so nothing may change a launch once it has been vouched for.
        let (raw, state) = (Arc::clone(&self.raw), H::launch_state(&self.raw));
        let dispatcher = Box::new(move |commands: &mut dyn Commands, checked: Dispatch<'_>| {
            // SAFETY: a graph is queued only in its kernels' context, where all commands are an
            // `H::Commands`. Whoever records a launch vouches for it, and the graph keeps its module
            // and its buffers.
            unsafe {
                let commands = assume_type(NonNull::from(commands as &mut dyn Any)).as_mut();
                H::dispatch(commands, &raw, state, checked)
            }
        });
        RecordedKernel {
            kernel: &self.any,
            dispatcher: Deferrable::new(dispatcher),
            signature: PhantomData,
        }
    }
}

impl<H: Hal, S> fmt::Debug for Kernel<H, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.any.name)
    }
}
