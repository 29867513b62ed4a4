//! What to build a module from, and the owner of the result.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use offload_core::bytemuck::{self, Pod};
use offload_image::spirv::Selected;
use offload_image::{Description, Format};
use ze_sys::ze_result_t as Status;
use ze_sys::{_ze_module_handle_t, ze_module_constants_t, ze_module_format_t};

use crate::build_log::BuildLog;
use crate::error::count_then_fill;
use crate::handle::Handle;
use crate::raw_context::RawContext;
use crate::{Device, Error, ErrorKind, Result};

/// Intel's compiler keeps an image's functions and symbols in a kernel of this name, which cannot run.
const FUNCTION_HOLDER: &CStr = c"Intel_Symbol_Table_Void_Program";
/// Without this, kernels for GPUs before Max address a buffer with 32-bit offsets. Any buffer may
/// come their way, so every build has it.
pub(crate) const LARGE_BUFFERS_FLAG: &str = "-ze-opt-greater-than-4GB-buffer-required";

/// An image, with its build flags and specialization constants, for [`Context::build`] and
/// [`Context::link`].
///
/// ```no_run
/// # let context = ze::Loader::system()?.device(0)?.context()?;
/// # let spirv = Vec::new();
/// let desc = ze::ModuleDesc::new(&spirv)
///     .flags("-ze-opt-large-register-file")
///     .constant(0, 64u32);
/// // SAFETY: this is our own kernel.
/// let module = unsafe { context.build(&desc)? };
/// # Ok::<(), ze::Error>(())
/// ```
///
/// [`Context::build`]: crate::Context::build
/// [`Context::link`]: crate::Context::link
#[derive(Clone)]
#[must_use]
pub struct ModuleDesc<'a> {
    image: &'a [u8],
    flags: Vec<String>,
    constants: Vec<(u32, Vec<u8>)>,
}

impl<'a> ModuleDesc<'a> {
    /// SPIR-V or a native binary, as it is.
    pub fn new(image: &'a [u8]) -> Self {
        Self {
            image,
            flags: Vec::new(),
            constants: Vec::new(),
        }
    }

    /// Adds flags for the driver's compiler, such as `-ze-opt-disable`.
    pub fn flags(mut self, flags: impl Into<String>) -> Self {
        self.flags.push(flags.into());
        self
    }

    /// Sets the specialization constant whose `SpecId` is `id`. A boolean takes a `u8`.
    ///
    /// The build fails unless the image has such a constant, of the size of `T`.
    pub fn constant<T: Pod>(mut self, id: u32, value: T) -> Self {
        self.constants.retain(|(other, _)| *other != id);
        self.constants
            .push((id, bytemuck::bytes_of(&value).to_vec()));
        self
    }

    /// Checks all that can be checked without the driver.
    pub(crate) fn check(&self, device: Device, to_link: bool) -> Result<Checked<'a>> {
        let image = device.select(self.image)?;
        let mut flags = needed_flags(&image, to_link);
        // The driver takes only one mention of it out of the compiler's flags.
        let has_flag = |given: &String| given.contains(LARGE_BUFFERS_FLAG);
        if image.description.format == Format::Spirv && !self.flags.iter().any(has_flag) {
            flags.push(LARGE_BUFFERS_FLAG);
        }
        flags.extend(self.flags.iter().map(String::as_str));
        let flags = CString::new(flags.join(" "))
            .map_err(|_| Error::new(ErrorKind::InvalidInput, "the build flags hold a NUL"))?;
        let constants = self.constants.iter();
        let values = constants.map(|(id, value)| check_constant(&image, *id, value));
        Ok(Checked {
            ids: self.constants.iter().map(|(id, _)| *id).collect(),
            values: values.collect::<Result<_>>()?,
            flags,
            image,
        })
    }
}

impl std::fmt::Debug for ModuleDesc<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModuleDesc")
            .field("image", &format_args!("{} bytes", self.image.len()))
            .field("flags", &self.flags)
            .field("constants", &self.constants)
            .finish()
    }
}

/// Intel's compiler hides an image's variables, and drops its functions, unless told to keep them.
fn needed_flags(image: &Selected<'_>, to_link: bool) -> Vec<&'static str> {
    let (description, mut flags) = (&image.description, Vec::new());
    if !description.globals.is_empty() {
        flags.push("-ze-take-global-address");
    }
    let mut exports = image.details.exports.iter();
    if (to_link || description.kernels.is_empty())
        && exports
            .any(|name| description.kernel(name).is_none() && description.global(name).is_none())
    {
        flags.push("-library-compilation");
    }
    flags
}

/// Whether an image's kernels are known to use 64-bit offsets. A zebin says so in its metadata. The
/// older format's note is not read, and in an archive it could be that of another device's binary.
fn takes_large_buffers(image: &Selected<'_>) -> bool {
    const NOTE: &[u8] = b"has_4gb_buffers: true";
    let mut pieces = image.bytes.windows(NOTE.len());
    image.description.format == Format::Spirv
        || image.bytes.starts_with(b"\x7fELF") && pieces.any(|piece| piece == NOTE)
}

/// The driver is not told a value's size, and reads as much as the image declares.
fn check_constant(image: &Selected<'_>, id: u32, value: &[u8]) -> Result<u64> {
    let declared = &image.details.spec_constants;
    let Some(constant) = declared.iter().find(|constant| constant.id == id) else {
        let ids: Vec<_> = declared.iter().map(|constant| constant.id).collect();
        let message = format!("the image has no specialization constant {id}; it has {ids:?}");
        return Err(Error::new(ErrorKind::NotFound, message));
    };
    let mut padded = [0; size_of::<u64>()];
    match padded.get_mut(..constant.size) {
        Some(start) if start.len() == value.len() => start.copy_from_slice(value),
        _ => {
            let (declared, given) = (constant.size, value.len());
            let message = format!(
                "specialization constant {id} takes {declared} bytes, but was given {given}"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
    }
    Ok(u64::from_ne_bytes(padded))
}

/// A [`ModuleDesc`] that is fit to give to the driver.
pub(crate) struct Checked<'a> {
    image: Selected<'a>,
    flags: CString,
    ids: Vec<u32>,
    values: Vec<u64>,
}

/// One of the driver's modules. Any number of threads may use it at once, except to link it, which
/// comes first.
#[derive(Debug)]
pub(crate) struct RawModule {
    pub handle: Handle<_ze_module_handle_t>,
    pub description: Description,
    pub takes_large_buffers: bool,
}

impl RawModule {
    fn new(handle: Handle<_ze_module_handle_t>, image: Selected<'_>) -> Self {
        Self {
            handle,
            takes_large_buffers: takes_large_buffers(&image),
            description: image.description,
        }
    }

    /// Wraps a module that someone else built. Its native binary stands in for its image.
    pub fn describe(handle: Handle<_ze_module_handle_t>) -> Result<Self> {
        let binary = native_binary(&handle)?;
        let image = handle.context.device.select(&binary)?;
        Ok(Self::new(handle, image))
    }

    #[inline]
    pub fn context(&self) -> &RawContext {
        &self.handle.context
    }

    /// Builds a module, and returns it with the text of the build log. The log goes to `keep`.
    ///
    /// # Safety
    ///
    /// The image and the flags are trusted.
    pub unsafe fn create(
        context: &Arc<RawContext>,
        checked: Checked<'_>,
        keep: &mut dyn FnMut(BuildLog),
    ) -> Result<(Self, String)> {
        let Checked {
            image,
            flags,
            ids,
            values,
        } = checked;
        let values = values.iter().map(|value| ptr::from_ref(value).cast());
        let mut values: Vec<*const c_void> = values.collect();
        let constants = ze_module_constants_t {
            numConstants: ids.len() as u32,
            pConstantIds: ids.as_ptr(),
            pConstantValues: values.as_mut_ptr(),
        };
        let desc = tagged!(ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC {
            format: match image.description.format {
                Format::Spirv => ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV,
                _ => ze_module_format_t::ZE_MODULE_FORMAT_NATIVE,
            },
            inputSize: image.bytes.len(),
            pInputModule: image.bytes.as_ptr(),
            pBuildFlags: flags.as_ptr(),
            pConstants: if ids.is_empty() { ptr::null() } else { &constants },
        });
        let device = context.device.as_raw();
        // SAFETY: the caller trusts the image, whose structure is sound. Each constant is as large
        // as the image declares it. All pointers are valid, and the driver stores a log or nothing.
        let (handle, log) = unsafe {
            BuildLog::capture(context, keep, |log| {
                Handle::create(context, |raw| {
                    call!(
                        context,
                        zeModuleCreate(context.raw, device, &desc, raw, log)
                    )
                })
            })
        }?;
        Ok((Self::new(handle, image), log))
    }

    /// Resolves the imports of `modules`, which are of `context`, and returns the text of the link
    /// log. The log goes to `keep`.
    pub fn link(
        context: &Arc<RawContext>,
        modules: &mut [Self],
        keep: &mut dyn FnMut(BuildLog),
    ) -> Result<String> {
        let mut handles: Vec<_> = modules.iter().map(|module| module.handle.raw()).collect();
        let (count, handles) = (handles.len() as u32, handles.as_mut_ptr());
        // SAFETY: there are `count` live modules, which no other thread has. The driver stores a
        // log or nothing.
        unsafe {
            BuildLog::capture(context, keep, |log| {
                call!(context, zeModuleDynamicLink(count, handles, log))
            })
        }
        .map(|((), log)| log)
    }

    /// The kernels that the image shows, or else those that the driver found in it.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        if self.description.format == Format::Spirv {
            let kernels = self.description.kernels.iter();
            return Ok(kernels.map(|kernel| kernel.name.clone()).collect());
        }
        // SAFETY: the module is live, and there is room for `count` names.
        let names = count_then_fill(c"".as_ptr(), |count, names| unsafe {
            call!(
                self.context(),
                zeModuleGetKernelNames(self.handle.raw(), count, names)
            )
        })?;
        // SAFETY: each name ends in a NUL, and lives as long as the module.
        let names = names
            .into_iter()
            .map(|name| unsafe { CStr::from_ptr(name) });
        Ok(names
            .filter(|name| *name != FUNCTION_HOLDER)
            .map(|name| name.to_string_lossy().into_owned())
            .collect())
    }

    /// The address and the size of the global `name`, if the module has one.
    pub fn global(&self, name: &CStr) -> Result<Option<(u64, usize)>> {
        let (name, mut start, mut bytes) = (name.as_ptr(), ptr::null_mut(), 0);
        // SAFETY: the module is live, the name ends in a NUL, and the pointers are valid.
        let found = unsafe {
            call!(
                self.context(),
                zeModuleGetGlobalPointer(self.handle.raw(), name, &mut bytes, &mut start),
                allow = [
                    Status::ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
                    Status::ZE_RESULT_ERROR_INVALID_ARGUMENT
                ]
            )
        }?;
        Ok(found.then(|| (start.expose_provenance() as u64, bytes)))
    }
}

pub(crate) fn native_binary(module: &Handle<_ze_module_handle_t>) -> Result<Vec<u8>> {
    // SAFETY: the module is live, and there is room for `size` bytes.
    count_then_fill(0, |size, bytes| unsafe {
        call!(
            module.context,
            zeModuleGetNativeBinary(module.raw(), size, bytes)
        )
    })
}
