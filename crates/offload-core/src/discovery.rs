//! Opens each driver library once, and remembers how that went.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::sync::{Mutex, OnceLock};

use crate::error::ErrorExt;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result, process};

/// How to find and start one vendor's driver.
pub trait Discover: Sized + Sync + 'static {
    /// The vendor's name for the API.
    const NAME: &str;
    /// The environment variable that replaces the search.
    const VARIABLE: &str;
    /// The library's usual file names, best first.
    const LIBRARIES: &[&str];
    /// What to install when no library is found.
    const REMEDY: &str;
    /// The opened library.
    type Library;

    /// Opens the library.
    ///
    /// # Safety
    ///
    /// Opening runs the library's code, which must be sound to run.
    unsafe fn open(path: &OsStr) -> Result<Self::Library, impl Display>;

    /// Starts the driver and reads all that there is to know about its devices.
    fn start(library: Self::Library) -> Result<Self>;
}

/// The drivers of one vendor that this process has tried. They are never closed.
#[derive(Debug)]
pub struct Drivers<D: 'static> {
    system: OnceLock<Result<&'static D>>,
    started: Mutex<Vec<(OsString, Result<&'static D>)>>,
}

impl<D: Discover> Drivers<D> {
    /// An empty list, for a `static`.
    pub const fn empty() -> Self {
        Self {
            system: OnceLock::new(),
            started: Mutex::new(Vec::new()),
        }
    }

    /// The driver that the environment names, or else the installed one.
    pub fn system(&self) -> Result<&'static D> {
        process::enter()?;
        let search = || match path_in(D::VARIABLE) {
            // SAFETY: the variable is trusted, as `LD_PRELOAD` is.
            Some(path) => unsafe { self.at(&path) }.map_err(|error| {
                error.explained(
                    ErrorKind::Unavailable,
                    format_args!("{} is set", D::VARIABLE),
                )
            }),
            // SAFETY: a library of the vendor's name on the system's search path is the driver.
            None => unsafe { self.first_of(D::LIBRARIES) },
        };
        self.system.get_or_init(search).clone()
    }

    /// The driver at `path`.
    ///
    /// # Safety
    ///
    /// The library's code must be sound to run, and follow the vendor's specification.
    pub unsafe fn at(&self, path: &OsStr) -> Result<&'static D> {
        process::enter()?;
        // SAFETY: the caller vouches for the library.
        unsafe { self.first_of(&[path]) }
    }

    /// # Safety
    ///
    /// As [`Self::at`], for each of `paths`.
    unsafe fn first_of(&self, paths: &[impl AsRef<OsStr>]) -> Result<&'static D> {
        let mut started = lock(&self.started);
        let mut tried = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            if let Some((_, outcome)) = started.iter().find(|(known, _)| known == path) {
                return outcome.clone();
            }
            // SAFETY: the caller vouches for the library.
            match unsafe { D::open(path) } {
                Ok(library) => {
                    let outcome = D::start(library).map(|driver| &*Box::leak(Box::new(driver)));
                    let outcome = outcome.map_err(|error| {
                        let summary = format!("{} did not start from {}", D::NAME, path.display());
                        error.explained(ErrorKind::Unavailable, summary)
                    });
                    started.push((path.to_owned(), outcome.clone()));
                    return outcome;
                }
                Err(cause) => tried.push(cause.to_string()),
            }
        }
        let message = match tried.as_slice() {
            [] => format!("{} does not exist on this operating system", D::NAME),
            _ => format!(
                "no {} driver could be opened ({}). {}",
                D::NAME,
                tried.join("; "),
                D::REMEDY
            ),
        };
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

/// The path in an environment variable, without surrounding spaces. Empty means unset.
fn path_in(variable: &str) -> Option<OsString> {
    let value = std::env::var_os(variable)?;
    let path = value
        .into_string()
        .map_or_else(|raw| raw, |text| text.trim().into());
    (!path.is_empty()).then_some(path)
}
