//! Kernel signatures as Rust types, and how they compare with what an image declares.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use offload_image::{Param, ParamKind};

use super::for_each_tuple;
use crate::{Error, ErrorKind, Result};

/// A pointer parameter that the kernel only reads through: `const T *`. It takes a
/// [`Source`](crate::Source), such as `&buffer`.
#[derive(Debug)]
pub struct In<T>(PhantomData<T>);

/// A pointer parameter that the kernel may write through: `T *`. It takes a
/// [`Target`](crate::Target), such as `&mut buffer`.
#[derive(Debug)]
pub struct InOut<T>(PhantomData<T>);

/// A pointer parameter to memory that a group's items share: OpenCL's `local T *`, on HSA and Level
/// Zero. It takes a `Local::new(len)`, which gives each group `len` uninitialised elements.
///
/// A last such parameter may be left out of the signature. It then gets the launch's
/// [`shared_bytes`](crate::Launch::shared_bytes).
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    pub(super) len: usize,
    element: PhantomData<T>,
}

impl<T> Local<T> {
    /// Room for `len` elements. A launch fails if its groups cannot have that much.
    pub const fn new(len: usize) -> Self {
        Self {
            len,
            element: PhantomData,
        }
    }
}

/// The signature of a kernel that is known only at run time. Such a kernel takes a slice of
/// [`Argument`](crate::Argument)s, which is checked at each launch.
#[derive(Debug)]
pub enum Untyped {}

mod sealed {
    pub trait Sealed {}
}

/// A kernel's parameters: a tuple of up to 24 [`Pod`] values, [`In`], [`InOut`] and [`Local`], or
/// [`Untyped`].
pub trait Signature: sealed::Sealed + 'static {
    #[doc(hidden)]
    const TYPED: bool;

    #[doc(hidden)]
    const IS_CHECKED_AT_LAUNCH: bool = !Self::TYPED;

    #[doc(hidden)]
    fn parameters() -> Vec<ParameterType>;
}

impl sealed::Sealed for Untyped {}

/// The signature of a Rust kernel. Its arguments are made for it, so nothing compares them.
#[derive(Debug)]
pub enum Trusted {}

impl sealed::Sealed for Trusted {}

impl Signature for Trusted {
    const TYPED: bool = false;
    const IS_CHECKED_AT_LAUNCH: bool = false;

    fn parameters() -> Vec<ParameterType> {
        Vec::new()
    }
}

impl Signature for Untyped {
    const TYPED: bool = false;

    fn parameters() -> Vec<ParameterType> {
        Vec::new()
    }
}

macro_rules! tuple_signature {
    ($(($P:ident $A:ident $a:ident))*) => {
        impl<$($P: Parameter),*> sealed::Sealed for ($($P,)*) {}

        impl<$($P: Parameter),*> Signature for ($($P,)*) {
            const TYPED: bool = true;

            fn parameters() -> Vec<ParameterType> {
                vec![$($P::describe()),*]
            }
        }
    };
}
for_each_tuple!(tuple_signature);

/// A kernel's name, together with its signature. `offload-build` declares one for each kernel, and
/// a plain `&str` converts into one of any signature.
pub struct KernelName<'a, S>(&'a str, PhantomData<fn(S)>);

impl<'a, S> KernelName<'a, S> {
    /// Says that the kernel `name` has the signature `S`. That is checked when it is looked up.
    pub const fn new(name: &'a str) -> Self {
        Self(name, PhantomData)
    }

    /// The name.
    pub const fn as_str(self) -> &'a str {
        self.0
    }
}

impl<'a, S> From<&'a str> for KernelName<'a, S> {
    fn from(name: &'a str) -> Self {
        Self::new(name)
    }
}

impl<'a, S> From<&'a String> for KernelName<'a, S> {
    fn from(name: &'a String) -> Self {
        Self::new(name)
    }
}

impl<S> Clone for KernelName<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for KernelName<'_, S> {}

impl<S> fmt::Debug for KernelName<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One element of a [`Signature`].
pub trait Parameter: 'static {
    /// The type, as a value.
    fn describe() -> ParameterType;
}

impl<T: Pod> Parameter for T {
    fn describe() -> ParameterType {
        ParameterType::of::<T>(Passing::Value)
    }
}

impl<T: Pod> Parameter for In<T> {
    fn describe() -> ParameterType {
        ParameterType::of::<T>(Passing::In)
    }
}

impl<T: Pod> Parameter for InOut<T> {
    fn describe() -> ParameterType {
        ParameterType::of::<T>(Passing::InOut)
    }
}

impl<T: Pod> Parameter for Local<T> {
    fn describe() -> ParameterType {
        ParameterType::of::<T>(Passing::Local)
    }
}

/// The Rust type of a parameter. For a pointer, the other fields describe an element.
#[derive(Clone, Copy, Debug)]
pub struct ParameterType {
    passing: Passing,
    class: Class,
    size: usize,
    align: usize,
    name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Passing {
    Value,
    In,
    InOut,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Integer,
    Float,
    /// A struct, an array or a newtype, which could hold anything.
    Opaque,
}

impl ParameterType {
    fn of<T: Pod>(passing: Passing) -> Self {
        macro_rules! is_one_of {
            ($($other:ty),*) => { [$(TypeId::of::<$other>()),*].contains(&TypeId::of::<T>()) };
        }
        let class = if is_one_of!(f32, f64) {
            Class::Float
        } else if is_one_of!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize) {
            Class::Integer
        } else {
            Class::Opaque
        };
        Self {
            passing,
            class,
            size: size_of::<T>(),
            align: align_of::<T>(),
            name: type_name::<T>(),
        }
    }

    /// Whether the parameter takes a buffer.
    pub fn is_pointer(&self) -> bool {
        matches!(self.passing, Passing::In | Passing::InOut)
    }

    /// Whether the kernel may write through it.
    pub fn is_written(&self) -> bool {
        self.passing == Passing::InOut
    }

    /// The size and the alignment of the value, or of an element.
    pub fn layout(&self) -> (usize, usize) {
        (self.size, self.align)
    }

    /// Whether an argument of this type can be passed for an image's `param`.
    fn fits_image(&self, param: &Param) -> bool {
        use ParamKind::{Float, Integer, IntegerOrPointer, Pointer, SharedPointer, Unknown};
        if self.passing == Passing::Local {
            return param.kind == SharedPointer;
        }
        if self.is_pointer() {
            return param.size == size_of::<u64>()
                && matches!(param.kind, Unknown | IntegerOrPointer | Pointer);
        }
        param.size == self.size
            && match self.class {
                Class::Integer => !matches!(param.kind, Float | Pointer | SharedPointer),
                Class::Float => !matches!(
                    param.kind,
                    Integer | IntegerOrPointer | Pointer | SharedPointer
                ),
                Class::Opaque => param.kind != SharedPointer,
            }
    }

    /// Whether an argument of this type can be passed for a host kernel's `param`.
    fn fits_host(&self, param: &Self) -> bool {
        let alike = self.size == param.size
            && (self.class == param.class
                || self.class == Class::Opaque
                || param.class == Class::Opaque);
        match (self.passing, param.passing) {
            (Passing::Value, Passing::Value) => alike,
            (Passing::In | Passing::InOut, Passing::In) | (Passing::InOut, Passing::InOut) => {
                alike && self.align >= param.align
            }
            _ => false,
        }
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.passing, self.class) {
            (Passing::Value, Class::Opaque) => write!(f, "{} of {} bytes", self.name, self.size),
            (Passing::Value, _) => f.write_str(self.name),
            (Passing::In, _) => write!(f, "In<{}>", self.name),
            (Passing::InOut, _) => write!(f, "InOut<{}>", self.name),
            (Passing::Local, _) => write!(f, "Local<{}>", self.name),
        }
    }
}

/// What is known about a kernel's parameters.
#[derive(Clone, Debug)]
pub enum Expected {
    /// Neither the image nor the driver tells.
    Unknown,
    /// What a GPU image or its driver declares.
    Image(Vec<Param>),
    /// What the image declares, on a backend that takes [`Local`] arguments. The
    /// arguments may leave out a last pointer to shared memory.
    WithLocal(Vec<Param>),
    /// Only the number of parameters, on such a backend.
    Count(usize),
    /// What a host kernel declares.
    Host(Vec<ParameterType>),
}

impl Expected {
    /// The error for the wrong number of arguments, where nothing more is known.
    #[cold]
    pub fn miscounted(kernel: &str, parameters: usize, given: usize) -> Error {
        let message =
            format!("kernel `{kernel}` takes {parameters} parameters, but was given {given}");
        Error::new(ErrorKind::SignatureMismatch, message)
    }

    /// Fails, showing both signatures, unless `given` can be passed to `kernel`.
    pub(crate) fn check(
        &self,
        kernel: &str,
        given: impl ExactSizeIterator<Item = ParameterType> + Clone,
    ) -> Result<()> {
        let is_local = |ty: ParameterType| ty.passing == Passing::Local;
        if !matches!(self, Self::WithLocal(_) | Self::Count(_)) && given.clone().any(is_local) {
            let message = format!(
                "kernel `{kernel}` was given a `Local`, which only HSA and Level Zero take; use \
                 `Launch::shared_bytes`"
            );
            return Err(Error::new(ErrorKind::SignatureMismatch, message));
        }
        let (count, misfit) = match self {
            Self::Unknown => return Ok(()),
            Self::Count(count) if matches!(count.checked_sub(given.len()), Some(0 | 1)) => {
                return Ok(());
            }
            Self::Count(count) => return Err(Self::miscounted(kernel, *count, given.len())),
            Self::Image(params) | Self::WithLocal(params) => (
                match (self, params.get(given.len()..)) {
                    (Self::WithLocal(_), Some([last])) if last.kind == ParamKind::SharedPointer => {
                        given.len()
                    }
                    _ => params.len(),
                },
                given
                    .clone()
                    .zip(params)
                    .position(|(ty, p)| !ty.fits_image(p)),
            ),
            Self::Host(params) => (
                params.len(),
                given
                    .clone()
                    .zip(params)
                    .position(|(ty, p)| !ty.fits_host(p)),
            ),
        };
        let problem = match misfit {
            _ if count != given.len() => format!("{count} parameters, not {}", given.len()),
            Some(index) => format!("parameter {index} differs"),
            None => return Ok(()),
        };
        let declared: Vec<_> = match self {
            Self::Unknown | Self::Count(_) => Vec::new(),
            Self::Image(params) | Self::WithLocal(params) => params.iter().map(describe).collect(),
            Self::Host(params) => params.iter().map(ToString::to_string).collect(),
        };
        let given: Vec<_> = given.map(|ty| ty.to_string()).collect();
        let (declared, given) = (declared.join(", "), given.join(", "));
        let message =
            format!("kernel `{kernel}` takes ({declared}), but was given ({given}): {problem}");
        Err(Error::new(ErrorKind::SignatureMismatch, message))
    }
}

fn describe(param: &Param) -> String {
    let size = param.size;
    match param.kind {
        ParamKind::Integer => format!("{size}-byte integer"),
        ParamKind::Float => format!("{size}-byte float"),
        ParamKind::IntegerOrPointer => format!("pointer or {size}-byte integer"),
        ParamKind::Pointer => "pointer".into(),
        ParamKind::SharedPointer => "pointer to shared memory".into(),
        ParamKind::Value => format!("{size}-byte value"),
        _ => format!("{size} bytes"),
    }
}
