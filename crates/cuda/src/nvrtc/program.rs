//! What goes into a compilation, and what comes out.

use std::ffi::CString;
use std::{fmt, panic, thread};

use offload_core::backend::{self, ErrorExt, Health};

use super::Compiler;
use super::raw_program::RawProgram;
use crate::{Device, Error, ErrorKind, Result};

/// NVRTC recurses over the source with no limit, and a chain of 2,000 `else if`s overflows the 2 MiB
/// of a Rust thread. This much, which is only reserved, takes 100,000 nested parentheses.
const STACK_BYTES: usize = 256 << 20;

/// A source file with its headers and options, from [`Compiler::program`]. It can be compiled any
/// number of times.
#[derive(Clone)]
#[must_use = "nothing is compiled until `compile` or `compile_for` is called"]
pub struct Program {
    compiler: Compiler,
    name: String,
    source: String,
    headers: Vec<(String, String)>,
    options: Vec<String>,
    name_expressions: Vec<String>,
}

impl Program {
    pub(super) fn new(compiler: Compiler, name: String, source: String) -> Self {
        Self {
            compiler,
            name,
            source,
            headers: Vec::new(),
            options: Vec::new(),
            name_expressions: Vec::new(),
        }
    }

    /// Supplies the text that `#include "name"` stands for, in place of any earlier one. Other
    /// headers are read from the folders of `--include-path` options.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        self.headers.retain(|(earlier, _)| *earlier != name);
        self.headers.push((name, text.into()));
        self
    }

    /// Adds one of NVRTC's options, such as `--use_fast_math` or `-DTILE=16`. It is passed as it is,
    /// and not split at spaces.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Asks for the symbol of a kernel or a variable, written as in C++: `scale<float>`, or
    /// `&tables::sine`. That instantiates a template. [`Compiled::lowered_name`] has the answer.
    pub fn name_expression(mut self, expression: impl Into<String>) -> Self {
        self.name_expressions.push(expression.into());
        self
    }

    /// Compiles to a cubin for `device`. If the device is newer than this NVRTC, it compiles to the
    /// newest PTX instead.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device is too old for this NVRTC. Otherwise as
    /// [`compile`](Self::compile).
    pub fn compile_for(&self, device: Device) -> Result<Compiled> {
        let (wanted, version) = (device.compute_capability(), self.compiler.version());
        let known = self.compiler.compute_capabilities().iter();
        match known.copied().filter(|&known| known <= wanted).max() {
            Some((major, minor)) if (major, minor) == wanted => {
                self.compile(&format!("sm_{major}{minor}"))
            }
            Some((major, minor)) => self.compile(&format!("compute_{major}{minor}")),
            None => {
                let info = device.info();
                let message = format!(
                    "{info} is {}, which is too old for NVRTC {version}",
                    info.architecture
                );
                Err(Error::new(ErrorKind::Unsupported, message))
            }
        }
    }

    /// Compiles for `architecture`: to PTX for one like `compute_80`, and to a cubin as well for one
    /// like `sm_90a`.
    ///
    /// The compiler runs in this process, on a thread with a large stack.
    ///
    /// Calls `nvrtcCreateProgram` and `nvrtcCompileProgram`.
    ///
    /// # Errors
    ///
    /// - `Build` if the compiler rejects the program or an option. The error carries its log.
    /// - `InvalidInput` if any of the texts holds a NUL.
    /// - `Unsupported` if the options make neither PTX nor a cubin.
    /// - `Unavailable` if NVRTC cannot load its builtins library.
    /// - [Any call's errors](Error).
    #[doc(alias = "nvrtcCreateProgram", alias = "nvrtcCompileProgram")]
    pub fn compile(&self, architecture: &str) -> Result<Compiled> {
        backend::enter()?;
        thread::scope(|scope| {
            let compiling = thread::Builder::new()
                .name("nvrtc".into())
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, || self.compile_on_this_thread(architecture))
                .map_err(|cause| {
                    let message = format!("cannot start the compiler's thread: {cause}");
                    Error::new(ErrorKind::OutOfMemory, message)
                })?;
            (compiling.join()).unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }

    fn compile_on_this_thread(&self, architecture: &str) -> Result<Compiled> {
        let name = c_string(&self.name, format_args!("the program's name"))?;
        let source = c_string(&self.source, format_args!("{:?}", self.name))?;
        let headers = self.headers.iter().map(|(name, text)| {
            let text = c_string(text, format_args!("the header {name:?}"))?;
            Ok((c_string(name, format_args!("a header's name"))?, text))
        });
        let headers = headers.collect::<Result<Vec<_>>>()?;
        let target = format!("--gpu-architecture={}", architecture.trim());
        let options = c_strings([&target].into_iter().chain(&self.options), "the option")?;
        let expressions = c_strings(&self.name_expressions, "the name expression")?;

        // There is no context to keep a failed cleanup. It is traced, or joins the error.
        let health = Health::default();
        health.with_rollback(|| {
            let api = self.compiler.library();
            let mut program = RawProgram::create(api, &health, &name, &source, &headers)?;
            (expressions.iter()).try_for_each(|it| program.add_name_expression(it))?;
            let (compiled, log) = (program.compile(&options), program.log());
            compiled.map_err(|error| self.rejected(error, log.as_deref().unwrap_or_default()))?;

            let lowered = (self.name_expressions.iter().zip(&expressions))
                .map(|(given, expression)| Ok((given.clone(), program.lowered_name(expression)?)));
            let compiled = Compiled {
                log: log?,
                ptx: program.ptx()?,
                cubin: program.cubin()?,
                lowered_names: lowered.collect::<Result<_>>()?,
            };
            if compiled.as_ref().is_empty() {
                let message = "these options make neither PTX nor a cubin";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Ok(compiled)
        })
    }

    fn rejected(&self, error: Error, log: &str) -> Error {
        let kind = error.kind();
        let summary = format!("cannot compile {:?}", self.name);
        error.explained(kind, summary).with_log(log)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:?}, {:?})", self.name, self.options)
    }
}

/// Takes text as it may have been saved: with a byte order mark, or ready for C.
fn c_string(text: &str, what: fmt::Arguments<'_>) -> Result<CString> {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
    CString::new(text).map_err(|nul| {
        let line = 1 + text[..nul.nul_position()].matches('\n').count();
        let message = format!("{what} has a NUL on line {line}, where NVRTC would stop reading");
        Error::new(ErrorKind::InvalidInput, message)
    })
}

fn c_strings<'a>(texts: impl IntoIterator<Item = &'a String>, what: &str) -> Result<Vec<CString>> {
    let texts = texts.into_iter();
    texts
        .map(|text| c_string(text, format_args!("{what} {text:?}")))
        .collect()
}

/// What a [`Program`] compiled to. As bytes, which [`Context::load`](crate::Context::load) and
/// [`Linker::image`](crate::Linker::image) take, it is the cubin if there is one, and else the PTX.
#[derive(Clone)]
pub struct Compiled {
    ptx: String,
    cubin: Vec<u8>,
    lowered_names: Vec<(String, String)>,
    log: String,
}

impl Compiled {
    /// The PTX, with no final NUL.
    pub fn ptx(&self) -> &str {
        &self.ptx
    }

    /// The machine code, unless the architecture was a virtual one.
    pub fn cubin(&self) -> Option<&[u8]> {
        (!self.cubin.is_empty()).then_some(&self.cubin)
    }

    /// The symbol of what [`Program::name_expression`] was given as exactly `expression`.
    ///
    /// # Errors
    ///
    /// `NotFound` for any other expression.
    #[doc(alias = "nvrtcGetLoweredName")]
    pub fn lowered_name(&self, expression: &str) -> Result<&str> {
        let mut names = self.lowered_names.iter();
        let (_, name) = names
            .find(|(given, _)| given == expression)
            .ok_or_else(|| {
                let message = format!("`{expression}` was not given to `Program::name_expression`");
                Error::new(ErrorKind::NotFound, message)
            })?;
        Ok(name)
    }

    /// The compiler's warnings.
    pub fn log(&self) -> &str {
        &self.log
    }
}

impl AsRef<[u8]> for Compiled {
    fn as_ref(&self) -> &[u8] {
        self.cubin().unwrap_or(self.ptx.as_bytes())
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ptx, cubin) = (self.ptx.len(), self.cubin.len());
        write!(f, "Compiled({ptx} bytes of PTX, {cubin} of cubin)")
    }
}
