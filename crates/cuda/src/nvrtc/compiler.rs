//! Opens the NVRTC library, and turns its status codes into errors.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use nvrtc_sys::{Api, nvrtcResult};
use offload_core::backend::{Discover, Drivers, ErrorExt};

use super::Program;
use crate::{Error, ErrorKind, Result, Version};

functions! {
    Api, nvrtcResult::NVRTC_SUCCESS, from_status;
    required for "NVRTC 11.2 or later":
        nvrtcVersion nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs
        nvrtcCreateProgram nvrtcAddNameExpression nvrtcCompileProgram nvrtcGetLoweredName
        nvrtcGetProgramLogSize nvrtcGetProgramLog nvrtcGetPTXSize nvrtcGetPTX
        nvrtcGetCUBINSize nvrtcGetCUBIN nvrtcDestroyProgram;
}

static COMPILERS: Drivers<CompilerRecord> = Drivers::empty();

/// It lives as long as the process, because the library is never closed.
struct CompilerRecord {
    library: Library,
    version: Version,
    compute_capabilities: Vec<(u32, u32)>,
}

impl Discover for CompilerRecord {
    const NAME: &str = "NVRTC";
    const VARIABLE: &str = "OFFLOAD_NVRTC_LIBRARY";
    const LIBRARIES: &[&str] = nvrtc_sys::LIBRARY_NAMES;
    const REMEDY: &str = "Install the CUDA toolkit or its NVRTC package, \
                          or give the library's path in OFFLOAD_NVRTC_LIBRARY";
    type Library = (Api, PathBuf);

    unsafe fn open(path: &OsStr) -> Result<Self::Library, impl fmt::Display> {
        // SAFETY: the caller vouches for the library.
        unsafe { Api::open(path) }.map(|api| (api, path.into()))
    }

    fn start((api, path): Self::Library) -> Result<Self> {
        let library = Library::new(api)?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the pointers are valid.
        unsafe { call!(library, nvrtcVersion(&mut major, &mut minor)) }?;
        // SAFETY: the pointer is valid.
        unsafe { call!(library, nvrtcGetNumSupportedArchs(&mut count)) }?;
        let mut numbers = vec![0; usize::try_from(count).unwrap_or(0)];
        // SAFETY: there is room for as many as the library has just said.
        unsafe { call!(library, nvrtcGetSupportedArchs(numbers.as_mut_ptr())) }?;
        let numbers = numbers.into_iter().map(i32::unsigned_abs);

        let (major, minor) = (major.unsigned_abs(), minor.unsigned_abs());
        // NVRTC asks for its builtins by name alone, which outside the library path finds them only
        // if they are loaded already. If they are not beside it, its own search may still succeed.
        if path.parent().is_some_and(|folder| folder != Path::new("")) {
            let builtins = path.with_file_name(nvrtc_sys::builtins_name(major, minor));
            // SAFETY: they are part of the library that was vouched for, which would load them itself.
            let _ = unsafe { Api::open(builtins) };
        }
        Ok(Self {
            library,
            version: Version { major, minor },
            compute_capabilities: numbers.map(|number| (number / 10, number % 10)).collect(),
        })
    }
}

/// The NVRTC library. Each is opened once, and any number of threads can compile with it.
#[derive(Clone, Copy)]
pub struct Compiler(&'static CompilerRecord);

impl Compiler {
    /// The newest NVRTC on the library path, or the one whose path is in `OFFLOAD_NVRTC_LIBRARY`.
    ///
    /// # Errors
    ///
    /// `Unavailable` if there is no library, or it is older than 11.2.
    pub fn system() -> Result<Self> {
        COMPILERS.system().map(Self)
    }

    /// The library at `path`. Its builtins library can be beside it, or on the library path.
    ///
    /// # Errors
    ///
    /// As [`system`](Self::system).
    ///
    /// # Safety
    ///
    /// This runs both libraries' code. Whatever NVRTC functions they export must behave as `nvrtc.h`
    /// says.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        unsafe { COMPILERS.at(path.as_ref().as_os_str()) }.map(Self)
    }

    /// The CUDA version that the library came with.
    pub fn version(self) -> Version {
        self.0.version
    }

    /// The compute capabilities that it compiles for, oldest first.
    pub fn compute_capabilities(self) -> &'static [(u32, u32)] {
        &self.0.compute_capabilities
    }

    /// Starts a program of one source file. Its `name` appears in messages.
    pub fn program(self, name: impl Into<String>, source: impl Into<String>) -> Program {
        Program::new(self, name.into(), source.into())
    }

    /// The library's function table, for calls that this crate does not wrap.
    pub fn as_raw(self) -> &'static Api {
        self.library()
    }

    pub(super) fn library(self) -> &'static Library {
        &self.0.library
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiler(NVRTC {})", self.version())
    }
}

fn from_status(function: &'static str, status: nvrtcResult) -> Error {
    let kind = match status {
        nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        nvrtcResult::NVRTC_ERROR_COMPILATION
        | nvrtcResult::NVRTC_ERROR_INVALID_OPTION
        | nvrtcResult::NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID => ErrorKind::Build,
        // The log names the builtins library that it could not load.
        nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE => ErrorKind::Unavailable,
        _ => ErrorKind::Driver,
    };
    Error::driver(kind, function, status.0.into(), status.name())
}
