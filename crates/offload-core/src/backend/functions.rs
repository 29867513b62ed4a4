//! Calls a driver's functions, and turns their status codes into errors.

use crate::{Error, ErrorKind, Result};

/// A driver's table of functions, from [`functions!`](crate::functions).
pub trait Library {
    /// What the functions return.
    type Status: Copy + PartialEq;
    /// The status of a call that worked.
    const SUCCESS: Self::Status;

    /// The error for any other status.
    fn error(function: &'static str, status: Self::Status) -> Error;
}

/// Whoever a call is made for: a context, or the bare library.
pub trait Caller {
    /// The driver's table.
    type Library: Library;

    /// The table to call through.
    fn library(&self) -> &Self::Library;

    /// Takes note of a failure that is [`DeviceLost`](ErrorKind::DeviceLost), and returns the
    /// error for the call.
    fn on_loss(&self, cause: Error) -> Error {
        cause
    }

    /// The outcome of a call to `function` that gave `status`. An `allowed` one gives `Ok(false)`.
    #[inline(always)]
    fn check_status<const N: usize>(
        &self,
        function: Function,
        status: Status<Self>,
        allowed: [Status<Self>; N],
    ) -> Result<bool> {
        match status {
            _ if status == Self::Library::SUCCESS => Ok(true),
            _ if allowed.contains(&status) => Ok(false),
            _ => Err(self.failure(function.name, status)),
        }
    }

    /// The error for a call to `function` that failed with `status`.
    #[cold]
    fn failure(&self, function: &'static str, status: Status<Self>) -> Error {
        match Self::Library::error(function, status) {
            fatal if fatal.kind() == ErrorKind::DeviceLost => self.on_loss(fatal),
            error => error,
        }
    }
}

type Status<C> = <<C as Caller>::Library as Library>::Status;

/// One entry of a [`functions!`](crate::functions) list.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The exported symbol.
    pub name: &'static str,
    /// The first release that has it. A required function has none.
    pub since: Option<&'static str>,
}

impl Function {
    /// The error for a call that the driver cannot take.
    #[cold]
    pub fn missing(self) -> Error {
        let needs = self.since.map(|since| format!(", which needs {since}"));
        let message = format!(
            "the driver lacks {}{}",
            self.name,
            needs.unwrap_or_default()
        );
        Error::new(ErrorKind::Unsupported, message)
    }
}

/// Lists every driver function that a crate calls, and declares `Library`: an `$Api` that has all
/// the required ones.
///
/// [`call!`](crate::call) names a function through the list. So a call to one that is not listed
/// does not compile, and an entry that is never called is dead code. The fault sweeps check that
/// they have made each entry fail.
#[doc(hidden)]
#[macro_export]
macro_rules! functions {
    (
        $Api:ty, $Status:ident::$success:ident, $error:path;
        required for $oldest:literal: $($required:ident)*;
        $(since $since:literal: $($optional:ident)*;)*
    ) => {
        /// The driver's functions. None of the required ones is `None`.
        pub(crate) struct Library($Api);

        impl Library {
            #[allow(dead_code, reason = "only tests read it")]
            pub const FUNCTIONS: &[&str] = &[$(stringify!($required),)* $($(stringify!($optional),)*)*];

            pub fn new(api: $Api) -> $crate::Result<Self> {
                let required = [$((stringify!($required), api.$required.is_some())),*];
                match required.into_iter().find(|(_, is_there)| !is_there) {
                    None => Ok(Self(api)),
                    Some((name, _)) => {
                        let message = format!("it lacks {name}, so it is not {}", $oldest);
                        Err($crate::Error::new($crate::ErrorKind::Unavailable, message))
                    }
                }
            }
        }

        #[allow(non_snake_case)]
        impl Library {
            $(#[inline(always)]
            pub const fn $required(&self) -> $crate::backend::Function {
                $crate::backend::Function { name: stringify!($required), since: None }
            })*
            $($(#[inline(always)]
            pub const fn $optional(&self) -> $crate::backend::Function {
                $crate::backend::Function { name: stringify!($optional), since: Some($since) }
            })*)*
        }

        impl std::ops::Deref for Library {
            type Target = $Api;

            #[inline]
            fn deref(&self) -> &$Api {
                &self.0
            }
        }

        impl $crate::backend::Library for Library {
            type Status = $Status;
            const SUCCESS: $Status = $Status::$success;

            fn error(function: &'static str, status: $Status) -> $crate::Error {
                $error(function, status)
            }
        }

        impl $crate::backend::Caller for Library {
            type Library = Self;

            #[inline]
            fn library(&self) -> &Self {
                self
            }
        }
    };
}

/// Calls a [listed](crate::functions) function for a [`Caller`]. The call site must be `unsafe`.
///
/// `call!(context, f(x))` gives `Result<()>`. With `allow = [CODE]` it gives `Result<bool>`, which is
/// `false` for such a code.
#[doc(hidden)]
#[macro_export]
macro_rules! call {
    ($caller:expr, $function:ident $arguments:tt) => {
        $crate::call!($caller, $function $arguments, allow = []).map(drop)
    };
    ($caller:expr, $function:ident $arguments:tt, allow = $allowed:expr) => {{
        use $crate::backend::Caller as _;
        let caller = &$caller;
        let library = caller.library();
        match library.$function {
            Some(function) => caller.check_status(library.$function(), function $arguments, $allowed),
            None => Err(library.$function().missing()),
        }
    }};
}
