//! The one error type.

use std::fmt;
use std::sync::Arc;

use crate::user_code::trace;

/// The result of any fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a program can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The driver is missing or did not start, or the device does not exist.
    Unavailable,
    /// An argument is wrong. The driver was not asked.
    InvalidInput,
    /// The module has nothing of that name.
    NotFound,
    /// The name is a kernel's and was looked up as a global, or the reverse.
    WrongSymbolKind,
    /// The arguments do not match the kernel's parameters.
    SignatureMismatch,
    /// The image is empty, truncated or not an image.
    InvalidImage,
    /// The image holds no code for this device.
    IncompatibleImage,
    /// The driver could not compile or link the image. See [`Error::log`].
    Build,
    /// Memory is full now. The request may succeed once some is freed.
    OutOfMemory,
    /// The request can never fit.
    TooLarge,
    /// This device or driver version cannot do that.
    Unsupported,
    /// The context is unusable for good, usually because a kernel faulted.
    DeviceLost,
    /// The process is a forked child, where no device works.
    Forked,
    /// The call was made from inside a host callback, a host kernel, or a `tracing` subscriber that
    /// is handling one of this library's events.
    InCallback,
    /// A host kernel or a callback panicked.
    Panicked,
    /// Any other failure of the driver or the operating system.
    Driver,
}

/// Who was releasing a resource when that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Releaser {
    /// The resource's owner, calling the driver's destructor directly.
    Driver,
    /// The memory pool, giving back an idle block.
    Pool,
}

/// A failure, with the driver call, its code and the build log where there are any.
///
/// # Any call's errors
///
/// A function's `# Errors` section has what is particular to it. Any call that reaches a driver can
/// also fail with one of these:
///
/// - [`DeviceLost`](ErrorKind::DeviceLost) once a kernel has faulted, with that first cause.
/// - [`Panicked`](ErrorKind::Panicked) on a queue or a buffer whose callback or CPU kernel panicked.
/// - [`InCallback`](ErrorKind::InCallback) in a callback, and [`Forked`](ErrorKind::Forked) in a
///   forked child.
/// - [`Driver`](ErrorKind::Driver) or [`OutOfMemory`](ErrorKind::OutOfMemory), with the driver's
///   [call](Self::call) and [code](Self::code).
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    call: Option<DriverCall>,
    log: Option<String>,
    releaser: Option<Releaser>,
    undo_failures: Vec<Error>,
}

/// A driver call that failed.
#[derive(Clone, Copy, Debug)]
struct DriverCall {
    /// The C function.
    function: &'static str,
    /// What it returned.
    code: i64,
    /// The code's name, unless it is newer than our headers.
    name: Option<&'static str>,
}

impl Error {
    /// An error of `kind` that displays as `message`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.to_string(),
            call: None,
            log: None,
            releaser: None,
            undo_failures: Vec::new(),
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The driver function that failed.
    pub fn call(&self) -> Option<&'static str> {
        self.0.call.map(|call| call.function)
    }

    /// The code that the driver returned.
    pub fn code(&self) -> Option<i64> {
        self.0.call.map(|call| call.code)
    }

    /// The vendor's name for [`code`](Self::code), unless the code is newer than our headers.
    pub fn code_name(&self) -> Option<&'static str> {
        self.0.call?.name
    }

    /// What the driver's compiler wrote.
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }

    /// Who was releasing a resource, if this is a failure to do so.
    pub fn releaser(&self) -> Option<Releaser> {
        self.0.releaser
    }

    /// What else failed while cleaning up after this error, in order.
    pub fn undo_failures(&self) -> &[Error] {
        &self.0.undo_failures
    }

    fn edit(mut self, edit: impl FnOnce(&mut Details)) -> Self {
        edit(Arc::make_mut(&mut self.0));
        self
    }

    /// Marks this as a failed release. The pool's claim outranks that of the destructor it ran.
    pub(crate) fn released_by(self, releaser: Releaser) -> Self {
        match self.releaser() {
            Some(Releaser::Pool) => self,
            _ => self.edit(|details| details.releaser = Some(releaser)),
        }
    }

    pub(crate) fn followed_by(self, failures: impl IntoIterator<Item = Error>) -> Self {
        self.edit(|details| details.undo_failures.extend(failures))
    }
}

/// How backends fill in an [`Error`].
pub trait ErrorExt {
    /// The error for a call that returned `code`, which has a `name` unless it is newer than our headers.
    fn driver(
        kind: ErrorKind,
        function: &'static str,
        code: i64,
        name: Option<&'static str>,
    ) -> Self;
    /// Puts `summary` before the message, and changes the kind.
    fn explained(self, kind: ErrorKind, summary: impl fmt::Display) -> Self;
    /// Attaches a build log, unless it is blank.
    fn with_log(self, log: &str) -> Self;
}

impl ErrorExt for Error {
    #[cold]
    fn driver(
        kind: ErrorKind,
        function: &'static str,
        code: i64,
        name: Option<&'static str>,
    ) -> Self {
        let call = DriverCall {
            function,
            code,
            name,
        };
        trace(&|| tracing::debug!(function, code, name, "a driver call failed"));
        let message = match name {
            Some(name) => format!("{function} failed with {name} ({code})"),
            None => format!("{function} failed with the unknown code {code}"),
        };
        Self::new(kind, message).edit(|details| details.call = Some(call))
    }

    fn explained(self, kind: ErrorKind, summary: impl fmt::Display) -> Self {
        self.edit(|details| {
            details.kind = kind;
            details.message = format!("{summary}: {}", details.message);
        })
    }

    fn with_log(self, log: &str) -> Self {
        match log.trim_end() {
            "" => self,
            log => self.edit(|details| details.log = Some(log.to_owned())),
        }
    }
}

/// An [`ErrorKind::InvalidInput`] error, with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::InvalidInput, format_args!($($message)*))
    };
}
pub(crate) use invalid;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.releaser {
            Some(Releaser::Driver) => f.write_str("the driver could not release a resource: ")?,
            Some(Releaser::Pool) => f.write_str("the pool could not release an idle block: ")?,
            None => {}
        }
        f.write_str(&self.0.message)?;
        for failure in &self.0.undo_failures {
            write!(f, "; then {failure}")?;
        }
        match &self.0.log {
            Some(log) => write!(f, "\n{log}"),
            None => Ok(()),
        }
    }
}

// `main` prints a returned error with `Debug`, so keep that readable too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
