//! The values that a launch passes to its kernel.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::for_each_tuple;
use super::signature::Trusted;
use super::signature::{Parameter, ParameterType};
use crate::graph::named::{Label, Named};
use crate::memory::view::Span;
use crate::tracking::resource::{Resource, Use};
use crate::tracking::usage::Access;
use crate::{In, InOut, Local, MemoryKind, Source, Target, Untyped, View, ViewMut};

/// One argument of an [`Untyped`] kernel.
///
/// It is `Send` but not `Sync`. Two threads that shared one could each queue a write to its memory,
/// with no order between them:
///
/// ```compile_fail,E0277
/// fn shared(_: &impl Sync) {}
/// shared(&offload_core::Argument::value(&1));
/// ```
pub struct Argument<'a> {
    content: Content<'a>,
    describe: fn() -> ParameterType,
    not_sync: PhantomData<Cell<()>>,
}

// In this order the first three have their bytes in one place, and `as_bytes` needs no jump table.
#[repr(u8)]
enum Content<'a> {
    Value(&'a [u8]),
    /// A value of which a graph can change some parts.
    Labelled(&'a [u8], &'a [Label]),
    /// Memory that a graph tracks, or that needs no tracking: its address, its size, and whether it
    /// is on the device.
    Recorded(&'a [u8], usize, bool),
    /// This many bytes of each group's shared memory.
    Local(usize),
    Memory {
        access: Access,
        resource: &'a Resource,
        address: u64,
        bytes: usize,
    },
}

impl<'a> Argument<'a> {
    /// A number or a struct, passed by value.
    #[inline]
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self {
            content: Content::Value(bytemuck::bytes_of(value)),
            describe: T::describe,
            not_sync: PhantomData,
        }
    }

    /// A value that a graph can change.
    #[inline]
    pub fn named<T: Pod>(named: &'a Named<T>) -> Self {
        let labels = std::slice::from_ref(&named.label);
        Self {
            content: Content::Labelled(bytemuck::bytes_of(&named.value), labels),
            ..Self::value(&named.value)
        }
    }

    /// Memory that the kernel only reads.
    #[inline]
    pub fn input<T: Pod>(view: View<'a, T>) -> Self {
        Self::memory(view.0.as_bytes(), Access::Read, In::<T>::describe)
    }

    /// Memory that the kernel may write.
    #[inline]
    pub fn in_out<T: Pod>(view: ViewMut<'a, T>) -> Self {
        Self::memory(view.0.as_bytes(), Access::Write, InOut::<T>::describe)
    }

    /// `len` elements of each group's shared memory, for a [`Local`] parameter.
    #[inline]
    pub fn local<T: Pod>(len: usize) -> Self {
        Self {
            content: Content::Local(len.saturating_mul(size_of::<T>())),
            describe: Local::<T>::describe,
            not_sync: PhantomData,
        }
    }

    /// A block of words, passed by value. Only a [`Trusted`] kernel takes one.
    #[doc(hidden)]
    #[inline]
    pub fn words(words: &'a [u64]) -> Self {
        Self {
            content: Content::Value(bytemuck::cast_slice(words)),
            describe: u64::describe,
            not_sync: PhantomData,
        }
    }

    /// The same, with the parts that a graph can change.
    #[doc(hidden)]
    #[inline]
    pub fn labelled_words(words: &'a [u64], labels: &'a [Label]) -> Self {
        Self {
            content: Content::Labelled(bytemuck::cast_slice(words), labels),
            ..Self::words(words)
        }
    }

    pub(crate) fn labels(&self) -> &[Label] {
        match self.content {
            Content::Labelled(_, labels) => labels,
            _ => &[],
        }
    }

    /// Whether it is memory that has no bytes, or that can [conflict](Self::conflicts_with).
    #[doc(hidden)]
    #[inline]
    pub fn is_empty_or_global(&self) -> bool {
        matches!(self.content, Content::Memory { resource, bytes, .. }
            if bytes == 0 || resource.block().kind == MemoryKind::Global)
    }

    /// Whether one of the two writes bytes that the other has. Borrowing rules that out, except
    /// between two lookups of one global.
    #[doc(hidden)]
    #[inline]
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let parts = |argument: &Self| match argument.content {
            Content::Memory {
                resource,
                access,
                address,
                bytes,
            } if resource.block().kind == MemoryKind::Global => {
                Some((access == Access::Write, address..address + bytes as u64))
            }
            _ => None,
        };
        (parts(self).and_then(|own| Some((own, parts(other)?)))).is_some_and(
            |((a_writes, a), (b_writes, b))| {
                (a_writes || b_writes) && a.start < b.end && b.start < a.end
            },
        )
    }

    #[inline]
    pub(crate) fn memory(
        span: Span<'a, u8>,
        access: Access,
        describe: fn() -> ParameterType,
    ) -> Self {
        let Span {
            resource,
            address,
            len: bytes,
            ..
        } = span;
        Self {
            content: Content::Memory {
                resource,
                access,
                address,
                bytes,
            },
            describe,
            not_sync: PhantomData,
        }
    }

    /// Host memory that needs no tracking.
    #[inline]
    pub(crate) fn untracked(
        address: &'a u64,
        bytes: usize,
        describe: fn() -> ParameterType,
    ) -> Self {
        Self {
            content: Content::Recorded(bytemuck::bytes_of(address), bytes, false),
            describe,
            not_sync: PhantomData,
        }
    }

    /// What the kernel receives: the value, or the device's address of the memory. It is empty for
    /// a [`Local`], which the backend places.
    #[doc(hidden)]
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match &self.content {
            Content::Value(bytes) | Content::Labelled(bytes, _) | Content::Recorded(bytes, ..) => {
                bytes
            }
            Content::Memory { address, .. } => bytemuck::bytes_of(address),
            Content::Local(_) => &[],
        }
    }

    /// The bytes that each group needs, if this is a [`Local`]. No limit has been applied to them.
    #[doc(hidden)]
    #[inline]
    pub fn local_size(&self) -> Option<usize> {
        match self.content {
            Content::Local(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The size of the memory, if this is a buffer.
    #[doc(hidden)]
    #[inline]
    pub fn memory_size(&self) -> Option<usize> {
        match self.content {
            Content::Value(_) | Content::Labelled(..) | Content::Local(_) => None,
            Content::Memory { bytes, .. } | Content::Recorded(_, bytes, _) => Some(bytes),
        }
    }

    /// The address and the size, if this is memory that the host can write.
    #[doc(hidden)]
    #[inline(always)]
    pub fn host_memory(&self) -> Option<(u64, usize)> {
        match self.content {
            Content::Memory {
                resource,
                address,
                bytes,
                ..
            } if !resource.block().kind.is_on_device() => Some((address, bytes)),
            Content::Recorded(address, bytes, false) => {
                Some((u64::from_ne_bytes(address.try_into().ok()?), bytes))
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn used(&self) -> Option<Use<'a>> {
        match self.content {
            Content::Memory {
                resource, access, ..
            } => Some((resource, access)),
            _ => None,
        }
    }

    pub(crate) fn parameter_type(&self) -> ParameterType {
        (self.describe)()
    }

    pub(crate) fn record(&self) -> RecordedArgument {
        RecordedArgument {
            bytes: self.as_bytes().into(),
            memory_size: self.memory_size(),
            is_on_device: self.host_memory().is_none(),
            local_size: self.local_size(),
            describe: self.describe,
        }
    }
}

/// A graph's own copy of an argument.
pub(crate) struct RecordedArgument {
    pub bytes: Box<[u8]>,
    memory_size: Option<usize>,
    is_on_device: bool,
    local_size: Option<usize>,
    describe: fn() -> ParameterType,
}

impl RecordedArgument {
    pub fn lend(&self) -> Argument<'_> {
        let content = match (self.memory_size, self.local_size) {
            (Some(size), _) => Content::Recorded(&self.bytes, size, self.is_on_device),
            (_, Some(size)) => Content::Local(size),
            (None, None) => Content::Value(&self.bytes),
        };
        Argument {
            content,
            describe: self.describe,
            not_sync: PhantomData,
        }
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Argument({})", self.parameter_type())
    }
}

mod sealed {
    use super::Argument;

    pub trait Arg<P> {
        fn argument(&mut self) -> Argument<'_>;
    }

    pub trait Args<S> {
        /// `launch` is given the kernel's arguments, and then the memory that it reaches otherwise.
        fn with_arguments<R>(self, launch: impl FnOnce(&[Argument<'_>], &[Argument<'_>]) -> R)
        -> R;
    }

    /// Arguments that name nothing but the kernel's parameters.
    pub trait Direct<S>: Args<S> {}
}

/// What can be passed for the parameter `P`: the value itself or a [`Named`] one, a [`Source`] for [`In`], or a
/// [`Target`] for [`InOut`].
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be passed for a `{P}` parameter")]
pub trait Arg<P>: sealed::Arg<P> {}

/// What can be passed to a kernel of signature `S`: a tuple with an [`Arg`] for each parameter, or a
/// slice of [`Argument`]s if `S` is [`Untyped`]. Either can be wrapped in [`Reaching`].
#[diagnostic::on_unimplemented(message = "`{Self}` does not match the kernel's signature `{S}`")]
pub trait Args<S>: sealed::Args<S> {}

impl<T: Pod> Arg<T> for T {}

impl<T: Pod> sealed::Arg<T> for T {
    #[inline]
    fn argument(&mut self) -> Argument<'_> {
        Argument::value(self)
    }
}

impl<T: Pod> Arg<T> for Named<T> {}

impl<T: Pod> sealed::Arg<T> for Named<T> {
    #[inline]
    fn argument(&mut self) -> Argument<'_> {
        Argument::named(self)
    }
}

impl<T: Pod, A: Source<T>> Arg<In<T>> for A {}

impl<T: Pod, A: Source<T>> sealed::Arg<In<T>> for A {
    #[inline]
    fn argument(&mut self) -> Argument<'_> {
        Argument::input(A::view(self))
    }
}

impl<T: Pod, A: Target<T>> Arg<InOut<T>> for A {}

impl<T: Pod, A: Target<T>> sealed::Arg<InOut<T>> for A {
    #[inline]
    fn argument(&mut self) -> Argument<'_> {
        Argument::in_out(self.view_mut())
    }
}

impl<T: Pod> Arg<Self> for Local<T> {}

impl<T: Pod> sealed::Arg<Self> for Local<T> {
    #[inline]
    fn argument(&mut self) -> Argument<'_> {
        Argument::local::<T>(self.len)
    }
}

impl<'a, A: AsRef<[Argument<'a>]>> Args<Untyped> for A {}

impl<'a, A: AsRef<[Argument<'a>]>> sealed::Direct<Untyped> for A {}

impl<'a, A: AsRef<[Argument<'a>]>> sealed::Args<Untyped> for A {
    #[inline]
    fn with_arguments<R>(self, launch: impl FnOnce(&[Argument<'_>], &[Argument<'_>]) -> R) -> R {
        launch(self.as_ref(), &[])
    }
}

impl<'a, A: AsRef<[Argument<'a>]>> Args<Trusted> for A {}

impl<'a, A: AsRef<[Argument<'a>]>> sealed::Args<Trusted> for A {
    #[inline]
    fn with_arguments<R>(self, launch: impl FnOnce(&[Argument<'_>], &[Argument<'_>]) -> R) -> R {
        launch(self.as_ref(), &[])
    }
}

/// A launch's arguments, and the buffers that its kernel reaches through a pointer in a struct, in
/// a global or in another buffer.
///
/// These are not passed to the kernel, but count as arguments in every other way: the launch is
/// ordered against their other uses, keeps them alive, and has them resident on the device.
///
/// ```
/// use offload_core::{Argument, Buffer, In, Launch, Reaching, Recordable, Recording, Result, Target};
///
/// /// `table` holds the `as_raw` address of each of `rows`.
/// unsafe fn clear_rows(
///     recording: &mut Recording<'_>,
///     kernel: &impl Recordable<(In<u64>,)>,
///     table: &Buffer<u64>,
///     rows: &mut [Buffer<f32>],
/// ) -> Result<()> {
///     let rows = Vec::from_iter(rows.iter_mut().map(|row| Argument::in_out(row.view_mut())));
///     let launch = Launch::groups([rows.len()], [64]);
///     unsafe { recording.launch(kernel, launch, Reaching::new((table,), rows)) }
/// }
/// ```
#[derive(Debug)]
pub struct Reaching<A, M> {
    args: A,
    reached: M,
}

impl<'a, A, M: AsRef<[Argument<'a>]>> Reaching<A, M> {
    /// `args` is what the launch would take otherwise. Each of `reached` is an
    /// [`Argument::input`] or an [`Argument::in_out`]: the launch refuses a value.
    #[inline]
    pub fn new(args: A, reached: M) -> Self {
        Self { args, reached }
    }
}

impl<'a, S, A: sealed::Direct<S>, M: AsRef<[Argument<'a>]>> Args<S> for Reaching<A, M> {}

impl<'a, S, A: sealed::Direct<S>, M: AsRef<[Argument<'a>]>> sealed::Args<S> for Reaching<A, M> {
    #[inline]
    fn with_arguments<R>(self, launch: impl FnOnce(&[Argument<'_>], &[Argument<'_>]) -> R) -> R {
        let reached = self.reached.as_ref();
        (self.args).with_arguments(|arguments, _| launch(arguments, reached))
    }
}

macro_rules! tuple_args {
    ($(($P:ident $A:ident $a:ident))*) => {
        impl<$($P, $A: Arg<$P>),*> Args<($($P,)*)> for ($($A,)*) {}

        impl<$($P, $A: Arg<$P>),*> sealed::Direct<($($P,)*)> for ($($A,)*) {}

        impl<$($P, $A: Arg<$P>),*> sealed::Args<($($P,)*)> for ($($A,)*) {
            #[inline]
            fn with_arguments<R>(self, launch: impl FnOnce(&[Argument<'_>], &[Argument<'_>]) -> R) -> R {
                let ($(mut $a,)*) = self;
                launch(&[$($a.argument()),*], &[])
            }
        }
    };
}
for_each_tuple!(tuple_args);
