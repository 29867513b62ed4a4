//! Links relocatable device code into one image.

use std::borrow::Cow;
use std::ffi::CString;
use std::{fmt, ptr, slice};

use cuda_sys::{CUjitInputType as InputType, CUlinkState};
use offload_core::backend::ErrorExt;
use offload_image::Format;

use crate::jit_log::JitLog;
use crate::module::aligned;
use crate::raw_context::RawContext;
use crate::{Context, Error, ErrorKind, Result};

/// The owner of a `CUlinkState`.
///
/// # Invariants
///
/// `raw` is a live linker of `context` that only this value destroys. It may write to `log` for as
/// long as it lives.
struct RawLinker<'a> {
    raw: CUlinkState,
    context: &'a RawContext,
    log: &'a mut JitLog,
}

impl<'a> RawLinker<'a> {
    fn create(context: &'a RawContext, log: &'a mut JitLog) -> Result<Self> {
        context.bind()?;
        let (mut raw, (count, options, values)) = (ptr::null_mut(), log.as_options());
        // SAFETY: the driver keeps the values and the buffers, which `Drop` makes outlast the linker.
        unsafe { call!(context, cuLinkCreate_v2(count, options, values, &mut raw)) }?;
        Ok(Self { raw, context, log })
    }

    /// # Safety
    ///
    /// `input` is trusted.
    unsafe fn add(&mut self, input: &Checked<'_>) -> Result<()> {
        let mut data = aligned(&input.bytes);
        // SAFETY: the linker is live, `data` holds that many bytes, and the name ends in a NUL. The
        // driver keeps neither. The caller vouches for the contents.
        unsafe {
            call!(
                self.context,
                cuLinkAddData_v2(
                    self.raw,
                    input.of_type,
                    data.as_mut_ptr().cast(),
                    input.bytes.len(),
                    input.name.as_ptr(),
                    0,
                    ptr::null_mut(),
                    ptr::null_mut()
                )
            )
        }
    }

    fn complete(&mut self) -> Result<Vec<u8>> {
        let (mut cubin, mut len) = (ptr::null_mut(), 0);
        // SAFETY: the linker is live, and the pointers are valid.
        unsafe { call!(self.context, cuLinkComplete(self.raw, &mut cubin, &mut len)) }?;
        if cubin.is_null() {
            return Err(Error::new(ErrorKind::Build, "the linker made no image"));
        }
        // SAFETY: the linker owns `len` bytes there, and is still live.
        Ok(unsafe { slice::from_raw_parts(cubin.cast(), len) }.to_vec())
    }
}

impl Drop for RawLinker<'_> {
    fn drop(&mut self) {
        let mut is_gone = false;
        self.context.destroy(|| {
            // SAFETY: the linker is live and ours, by the invariant.
            unsafe { call!(self.context, cuLinkDestroy(self.raw)) }.map(|()| is_gone = true)
        });
        if !is_gone {
            self.log.abandon();
        }
    }
}

struct Input<'a> {
    name: &'a str,
    /// `None` for an image, whose contents tell.
    of_type: Option<InputType>,
    bytes: &'a [u8],
}

/// An input as the driver takes it.
struct Checked<'a> {
    name: CString,
    of_type: InputType,
    bytes: Cow<'a, [u8]>,
}

/// The inputs of a link, from [`Context::linker`]. Their names appear only in messages.
///
/// ```no_run
/// # fn f(context: &cuda::Context, main: &str, library: &[u8]) -> cuda::Result<()> {
/// let linker = context.linker().image("main.ptx", main).image("library.cubin", library);
/// // SAFETY: both inputs are our own code.
/// let module = unsafe { context.load(linker.link()?)? };
/// # Ok(()) }
/// ```
#[must_use = "nothing is linked until `link` is called"]
pub struct Linker<'a> {
    context: &'a Context,
    inputs: Vec<Input<'a>>,
}

impl Context {
    /// Starts a link of device code that was compiled separately, with `-rdc=true`.
    pub fn linker(&self) -> Linker<'_> {
        Linker {
            context: self,
            inputs: Vec::new(),
        }
    }
}

impl<'a> Linker<'a> {
    /// Adds PTX, a cubin or a fatbin.
    pub fn image(self, name: &'a str, image: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.with(name, None, image.as_ref())
    }

    /// Adds a host object file that holds device code, as `nvcc -dc` writes.
    pub fn object(self, name: &'a str, object: &'a [u8]) -> Self {
        self.with(name, Some(InputType::CU_JIT_INPUT_OBJECT), object)
    }

    /// Adds an archive of such objects, such as `libcudadevrt.a`.
    pub fn library(self, name: &'a str, library: &'a [u8]) -> Self {
        self.with(name, Some(InputType::CU_JIT_INPUT_LIBRARY), library)
    }

    fn with(mut self, name: &'a str, of_type: Option<InputType>, bytes: &'a [u8]) -> Self {
        self.inputs.push(Input {
            name,
            of_type,
            bytes,
        });
        self
    }

    /// Links the inputs for the context's device.
    ///
    /// Calls `cuLinkCreate`, `cuLinkAddData`, `cuLinkComplete` and `cuLinkDestroy`.
    ///
    /// # Errors
    ///
    /// - `InvalidInput` if there is no input, or a name holds a NUL.
    /// - For an image, as [`Device::check_image`](crate::Device::check_image).
    /// - `Build` if the link fails, as for an undefined symbol. The error carries the log.
    /// - [Any call's errors](Error).
    ///
    /// # Safety
    ///
    /// As for [`Context::load`]: each input must be code that you trust.
    #[doc(
        alias = "cuLinkCreate",
        alias = "cuLinkAddData",
        alias = "cuLinkComplete"
    )]
    pub unsafe fn link(&self) -> Result<Linked> {
        let context = self.context.raw();
        context.health.check()?;
        if self.inputs.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "a link needs an input"));
        }
        let inputs = self.inputs.iter().map(|input| {
            self.check(input)
                .map_err(|error| name_input(error, input.name))
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;

        let mut log = JitLog::new();
        let cubin = context.health.with_rollback(|| {
            let mut linker = RawLinker::create(context, &mut log)?;
            for (checked, input) in inputs.iter().zip(&self.inputs) {
                // SAFETY: the caller trusts the input.
                unsafe { linker.add(checked) }.map_err(|error| name_input(error, input.name))?;
            }
            linker.complete()
        });
        match cubin {
            Ok(cubin) => Ok(Linked {
                cubin,
                log: log.text(),
            }),
            // A failed link has no code of its own.
            Err(error)
                if log.has_errors()
                    && matches!(error.kind(), ErrorKind::Driver | ErrorKind::NotFound) =>
            {
                let error = error.explained(ErrorKind::Build, "the link failed");
                Err(error.with_log(&log.text()))
            }
            Err(error) => Err(error.with_log(&log.text())),
        }
    }

    fn check(&self, input: &Input<'a>) -> Result<Checked<'a>> {
        let name = CString::new(input.name)
            .map_err(|_| Error::new(ErrorKind::InvalidInput, "its name holds a NUL"))?;
        let (of_type, bytes) = match input.of_type {
            Some(_) if input.bytes.is_empty() => {
                return Err(Error::new(ErrorKind::InvalidImage, "it is empty"));
            }
            Some(of_type) => (of_type, input.bytes.into()),
            None => {
                let image = self.context.device().select(input.bytes)?;
                let of_type = match image.description.format {
                    Format::Ptx => InputType::CU_JIT_INPUT_PTX,
                    Format::Fatbin => InputType::CU_JIT_INPUT_FATBINARY,
                    _ => InputType::CU_JIT_INPUT_CUBIN,
                };
                (of_type, image.bytes)
            }
        };
        Ok(Checked {
            name,
            of_type,
            bytes,
        })
    }
}

fn name_input(error: Error, input: &str) -> Error {
    let kind = error.kind();
    error.explained(kind, format_args!("cannot link {input:?}"))
}

impl fmt::Debug for Linker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.inputs.iter().map(|input| input.name));
        write!(f, "Linker({names:?})")
    }
}

/// The cubin that a [`Linker`] made. Give it to [`Context::load`], or save its bytes.
#[derive(Clone)]
pub struct Linked {
    cubin: Vec<u8>,
    log: String,
}

impl Linked {
    /// What the compiler and the linker wrote.
    pub fn log(&self) -> &str {
        &self.log
    }
}

impl AsRef<[u8]> for Linked {
    fn as_ref(&self) -> &[u8] {
        &self.cubin
    }
}

impl fmt::Debug for Linked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Linked({} bytes)", self.cubin.len())
    }
}
