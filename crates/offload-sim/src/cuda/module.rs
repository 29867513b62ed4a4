//! Loading images, and looking things up in them.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::slice;
use std::sync::Arc;

use cuda_sys::{CUdeviceptr, CUjit_option, CUresult};
use offload_image::cuda::Selected;
use offload_image::{ErrorKind, Format};

use super::context::{self, Current};
use super::device::{compute_capability, write_text};
use super::device_code::DeviceCode;
use super::entry::{Failure, INVALID_VALUE, OUT_OF_MEMORY, Out, Result, require};
use super::function::Function;
use super::symbols::c_text;
use crate::engine::kernels::array;
use crate::engine::{Clock, Handle, Object, State};
use crate::kind;

const NOT_FOUND: Failure = Failure(CUresult::CUDA_ERROR_NOT_FOUND);

exports! {
    2000 fn cuModuleLoadData(out: Out<Handle>, image: *const u8) = |call| {
        // SAFETY: the API takes a whole image.
        load(call, &out, unsafe { whole_image(image) }?, &mut String::new())
    };
    2000 fn cuModuleLoadFatBinary(out: Out<Handle>, image: *const u8) = |call| {
        // SAFETY: the API takes a whole image.
        load(call, &out, unsafe { whole_image(image) }?, &mut String::new())
    };
    2010 fn cuModuleLoadDataEx(
        out: Out<Handle>, image: *const u8, count: c_uint, options: *const CUjit_option, values: *mut *mut c_void,
    ) = |call| {
        require(count == 0 || !(options.is_null() || values.is_null()))?;
        let mut log = String::new();
        // SAFETY: the API takes a whole image, and `count` options with their values.
        unsafe {
            let result = load(call, &out, whole_image(image)?, &mut log);
            let (info, errors) = if result.is_ok() { (&*log, "") } else { ("", &*log) };
            let options = array(options, count as usize);
            write_log(options, values, CUjit_option::CU_JIT_INFO_LOG_BUFFER, info);
            write_log(options, values, CUjit_option::CU_JIT_ERROR_LOG_BUFFER, errors);
            result
        }
    };
    2000 fn cuModuleLoad(out: Out<Handle>, path: *const c_char) = |call| {
        // SAFETY: the API takes a C string.
        let image = std::fs::read(unsafe { c_text(path) }?);
        load(call, &out, &image.map_err(|_| Failure(CUresult::CUDA_ERROR_FILE_NOT_FOUND))?, &mut String::new())
    };
    2000 fn cuModuleUnload(module: Handle) = |call| unload(call, module), else |state| state.destructor_failed(module);

    2000 fn cuModuleGetFunction(out: Out<Handle>, module: Handle, name: *const c_char) = |call| {
        // SAFETY: the API takes a C string.
        let name = unsafe { c_text(name) }?;
        let functions = &resolve(call, module)?.functions;
        out.set(functions.iter().find(|(known, _)| known == name).ok_or(NOT_FOUND)?.1)
    };
    3020 fn cuModuleGetGlobal_v2(address: Out<CUdeviceptr>, len: Out<usize>, module: Handle, name: *const c_char) = |call| {
        // SAFETY: the API takes a C string.
        let name = unsafe { c_text(name) }?;
        address.check().or(len.check())?;
        let Module { declared, code, .. } = resolve(call, module)?;
        len.set_if_wanted(declared.iter().find(|global| global.name == name).ok_or(NOT_FOUND)?.size);
        address.set_if_wanted(code.globals.address(name).ok_or(NOT_FOUND)?);
        Ok(())
    };
    12040 fn cuModuleGetFunctionCount(out: Out<c_uint>, module: Handle) [require(module != 0)] =
        |call| out.set(resolve(call, module)?.functions.len() as c_uint);
    12040 fn cuModuleEnumerateFunctions(out: *mut Handle, count: c_uint, module: Handle) [require(module != 0)] = |call| {
        require(!out.is_null())?;
        for (index, &(_, function)) in resolve(call, module)?.functions.iter().take(count as usize).enumerate() {
            // SAFETY: the API takes room for `count` handles.
            unsafe { out.add(index).write(function) };
        }
        Ok(())
    };
}

pub(super) struct Module {
    context: Current,
    functions: Vec<(String, Handle)>,
    declared: Vec<offload_image::Global>,
    pub code: Arc<DeviceCode>,
}

pub(super) fn resolve(state: &mut State, module: Handle) -> Result<&mut Module> {
    let context = context::current(state)?;
    let owner = state.object::<Module>(module)?.context;
    context.must_be(state, Some(owner.handle), "module")?;
    Ok(state.object(module)?)
}

/// Finds an image's length from its own headers, as the driver has to.
///
/// # Safety
///
/// `image` must be null, a C string, or a cubin or fatbin whose headers are right.
unsafe fn whole_image<'a>(image: *const u8) -> Result<&'a [u8]> {
    require(!image.is_null())?;
    // SAFETY: by the contract. No byte is read past the first that differs from a magic number.
    unsafe {
        let starts_with = |magic: &[u8]| {
            magic
                .iter()
                .enumerate()
                .all(|(at, &byte)| *image.add(at) == byte)
        };
        let u16_at = |at: usize| image.add(at).cast::<u16>().read_unaligned() as usize;
        let u64_at = |at: usize| image.add(at).cast::<u64>().read_unaligned() as usize;
        let len = if starts_with(b"\x7fELF") {
            const NO_BITS: usize = 8;
            let (programs, sections) = (u64_at(32), u64_at(40));
            let section_ends = (0..u16_at(60)).map(|index| sections + index * u16_at(58));
            let section_ends = section_ends
                .filter(|&at| u16_at(at + 4) != NO_BITS)
                .map(|at| u64_at(at + 24) + u64_at(at + 32));
            let table_ends = [
                programs + u16_at(54) * u16_at(56),
                sections + u16_at(58) * u16_at(60),
            ];
            section_ends.chain(table_ends).fold(64, usize::max)
        } else if starts_with(&0xBA55_ED50_u32.to_le_bytes()) {
            u16_at(6) + u64_at(8)
        } else {
            CStr::from_ptr(image.cast()).count_bytes()
        };
        Ok(slice::from_raw_parts(image, len))
    }
}

/// Writes `text` to the log buffer that the option `buffer` gives, and its length over the value of
/// the size option, which is the next in the enum.
///
/// # Safety
///
/// `values` must hold a valid value for each option.
pub(super) unsafe fn write_log(
    options: &[CUjit_option],
    values: *mut *mut c_void,
    buffer: CUjit_option,
    text: &str,
) {
    let position = |wanted: u32| options.iter().position(|option| option.0 == wanted);
    if let (Some(buffer), Some(size)) = (position(buffer.0), position(buffer.0 + 1)) {
        // SAFETY: by the contract. A size is an `unsigned int` stored in place of a pointer.
        unsafe {
            let written = write_text(
                text,
                values.add(buffer).read().cast(),
                values.add(size).read() as c_uint as usize,
            );
            values.add(size).write(written as *mut c_void);
        }
    }
}

/// The newest PTX that a driver compiles.
fn newest_ptx(driver: u32) -> (u32, u32) {
    match (driver / 1000, driver % 1000 / 10) {
        (12, 6) => (8, 5),
        (12, minor @ 7..) => (8, minor - 1),
        (major, minor) => (major.saturating_sub(4), minor),
    }
}

pub(super) fn build<'a>(
    state: &mut State,
    image: &'a [u8],
    log: &mut String,
) -> Result<Selected<'a>> {
    let mut fail = |status, text| {
        *log = text;
        Failure(status)
    };
    let warnings = state
        .config
        .next_build()
        .map_err(|text| fail(CUresult::CUDA_ERROR_INVALID_PTX, text))?;
    let selected =
        offload_image::cuda::select(image, compute_capability(state)).map_err(|error| {
            let is_ptx = image.is_ascii() && image.windows(8).any(|word| word == b".version");
            let status = match error.kind() {
                _ if is_ptx => CUresult::CUDA_ERROR_INVALID_PTX,
                ErrorKind::Incompatible => CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
                _ => CUresult::CUDA_ERROR_INVALID_IMAGE,
            };
            fail(status, error.to_string())
        })?;
    let description = &selected.description;
    let newest = newest_ptx(super::version(state));
    if let (Format::Ptx, Some(version)) = (
        description.format,
        description.version.filter(|&it| it > newest),
    ) {
        let text = format!(
            "PTX {}.{} is newer than this driver's {}.{}",
            version.0, version.1, newest.0, newest.1
        );
        return Err(fail(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION, text));
    }
    if !description.complete {
        let text = "the simulator cannot read this image's kernels and variables".into();
        return Err(fail(CUresult::CUDA_ERROR_NOT_SUPPORTED, text));
    }
    *log = warnings;
    Ok(selected)
}

fn load(state: &mut State, out: &Out<Handle>, image: &[u8], log: &mut String) -> Result {
    let context = context::current(state)?;
    out.check()?;
    let selected = build(state, image, log)?;
    let (kernels, declared) = (&selected.description.kernels, &selected.description.globals);
    let empty = Module {
        context,
        functions: Vec::new(),
        declared: Vec::new(),
        code: Arc::default(),
    };
    let module = state.create(
        Object::new(kind::MODULE, empty)
            .on(context.device)
            .child_of(context.handle),
    );
    let Some(code) = DeviceCode::load(state, module, context.device, &selected) else {
        state.reclaim(module);
        return Err(OUT_OF_MEMORY);
    };
    let functions = kernels.iter().map(|kernel| {
        let function = Object::new(
            "function",
            Function::new(module, kernel, code.resources(&kernel.name)),
        )
        .child_of(module)
        .internal();
        (kernel.name.clone(), state.create(function))
    });
    let loaded = Module {
        context,
        functions: functions.collect(),
        declared: declared.clone(),
        code: code.into(),
    };
    *state.objects.data(module).ok_or(INVALID_VALUE)? = loaded;
    out.set(module)
}

fn unload(state: &mut State, module: Handle) -> Result {
    let context = context::current(state)?;
    let owner = state.object_to_destroy::<Module>(module)?.context;
    context.must_be(state, Some(owner.handle), "module")?;
    // A copy to a global uses the module too.
    let parts: Vec<_> = state
        .objects
        .children(module)
        .map(|(part, _)| part)
        .chain([module])
        .collect();
    parts
        .into_iter()
        .for_each(|part| state.check_idle(part, &Clock::default()));
    state.destroy(module);
    Ok(())
}
