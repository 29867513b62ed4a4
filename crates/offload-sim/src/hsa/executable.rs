//! Code object readers and executables.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use hsa_sys::{
    hsa_agent_t, hsa_code_object_reader_t, hsa_default_float_rounding_mode_t as Rounding,
    hsa_executable_info_t, hsa_executable_state_t, hsa_executable_t, hsa_loaded_code_object_t,
    hsa_profile_t,
};
use offload_image::ErrorKind;
use offload_image::amdgpu::{self, Selected, Support};
use offload_interpreter::amdgpu::CodeObject;

use super::agent::Agent;
use super::isa::Isa;
use super::pointer::{Answer, Out};
use super::runtime::Runtime;
use super::status::{
    FROZEN_EXECUTABLE, INCOMPATIBLE_ARGUMENTS, INVALID_ARGUMENT, INVALID_CODE_OBJECT,
    INVALID_EXECUTABLE, INVALID_READER, OUT_OF_RESOURCES, Result, VARIABLE_DEFINED, require,
};
use super::symbol::{Definition, Kernel, Symbol};
use crate::engine::{Call, Clock, Handle, Object, State};
use crate::kind;
use crate::ledger::{Excuse, ViolationKind};

struct Reader {
    /// Where the application keeps the bytes. ROCr makes no copy.
    address: usize,
    bytes: Arc<[u8]>,
}

pub(super) struct Executable {
    profile: hsa_profile_t,
    rounding: Rounding,
    pub frozen: bool,
    readers: Vec<Handle>,
}

/// # Safety
///
/// As much of `bytes` as is mapped must be readable, up to `size`, until the reader is destroyed.
pub(super) unsafe fn create_reader(
    call: &mut Call,
    bytes: *const c_void,
    size: usize,
    reader: Out<hsa_code_object_reader_t>,
) -> Result {
    reader.check()?;
    require(size > 0 && !bytes.is_null(), INVALID_ARGUMENT)?;
    // SAFETY: by the contract.
    let copy = unsafe { snapshot(bytes as usize, size) }.ok_or(INVALID_ARGUMENT)?;
    let data = Reader {
        address: bytes as usize,
        bytes: copy.into(),
    };
    reader.set(hsa_code_object_reader_t {
        handle: call.create_in_session(Object::new(kind::CODE_OBJECT_READER, data)),
    })
}

/// Copies the application's memory, unless it has been given back to the system.
///
/// # Safety
///
/// The range must be readable if it is mapped.
unsafe fn snapshot(address: usize, len: usize) -> Option<Vec<u8>> {
    // `msync` accepts a length that wraps around to nothing when it is rounded up.
    let end = address
        .checked_add(len)
        .filter(|&end| isize::try_from(end).is_ok())?;
    // SAFETY: `sysconf` has no preconditions.
    let page = address - address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    // SAFETY: with `MS_ASYNC` this only asks whether the range is mapped.
    let is_mapped = unsafe { libc::msync(page as *mut c_void, end - page, libc::MS_ASYNC) } == 0;
    // SAFETY: the range is mapped, and the application promised that it is readable.
    is_mapped.then(|| unsafe { std::slice::from_raw_parts(address as *const u8, len) }.to_vec())
}

/// The reader's bytes. It is a violation if the application no longer has them.
fn read(state: &mut State, reader: Handle) -> Result<Arc<[u8]>> {
    let Reader { address, bytes } = state.object(reader).or(Err(INVALID_READER))?;
    // SAFETY: by the contract of `create_reader`.
    let (now, bytes) = (unsafe { snapshot(*address, bytes.len()) }, bytes.clone());
    if now.as_deref() != Some(&bytes) {
        state.violation(
            ViolationKind::UseAfterFree,
            "a code object was changed or freed before its reader",
        );
    }
    Ok(bytes)
}

pub(super) fn destroy_reader(call: &mut Call, reader: hsa_code_object_reader_t) -> Result {
    call.object_to_destroy::<Reader>(reader.handle)
        .or(Err(INVALID_READER))?;
    read(call, reader.handle)?;
    for executable in call.hsa().executables.clone() {
        let uses = call
            .objects
            .data::<Executable>(executable)
            .is_some_and(|it| it.readers.contains(&reader.handle));
        if uses && call.excuse(executable).is_none() {
            call.violation(
                ViolationKind::WrongDestroyOrder,
                "an executable that was loaded from this reader is alive",
            );
        }
    }
    call.destroy(reader.handle);
    Ok(())
}

pub(super) fn create(
    call: &mut Call,
    profile: hsa_profile_t,
    rounding: Rounding,
    _options: *const c_char,
    executable: Out<hsa_executable_t>,
) -> Result {
    executable.check()?;
    require(
        profile.0 <= hsa_profile_t::HSA_PROFILE_FULL.0,
        INVALID_ARGUMENT,
    )?;
    require(
        rounding.0 <= Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR.0,
        INVALID_ARGUMENT,
    )?;
    let data = Executable {
        profile,
        rounding,
        frozen: false,
        readers: Vec::new(),
    };
    let handle = call.create_in_session(Object::new(kind::EXECUTABLE, data));
    call.hsa().executables.push(handle);
    executable.set(hsa_executable_t { handle })
}

pub(super) fn get(state: &mut State, executable: hsa_executable_t) -> Result<&mut Executable> {
    state.object(executable.handle).or(Err(INVALID_EXECUTABLE))
}

pub(super) fn destroy(call: &mut Call, executable: hsa_executable_t) -> Result {
    let handle = executable.handle;
    call.object_to_destroy::<Executable>(handle)
        .or(Err(INVALID_EXECUTABLE))?;
    call.check_idle(handle, &Clock::default());
    let parts: Vec<_> = call
        .objects
        .children(handle)
        .map(|(part, _)| part)
        .collect();
    for part in parts {
        call.check_idle(part, &Clock::default());
        call.hsa().fences.forget(part);
    }
    call.hsa().executables.retain(|&it| it != handle);
    call.destroy(handle);
    Ok(())
}

/// Its readers must outlive it, so they are excused with it.
pub(super) fn destroy_failed(state: &mut State, executable: hsa_executable_t) {
    state.destructor_failed(executable.handle);
    let readers = state
        .objects
        .data::<Executable>(executable.handle)
        .map(|it| it.readers.clone());
    readers
        .into_iter()
        .flatten()
        .for_each(|reader| state.excuse_with(reader, Excuse::ExcusedChild));
}

pub(super) fn load(
    call: &mut Call,
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    reader: hsa_code_object_reader_t,
    _options: *const c_char,
    loaded: Out<hsa_loaded_code_object_t>,
) -> Result {
    require(!get(call, executable)?.frozen, FROZEN_EXECUTABLE)?;
    let device = Agent::get(call, agent).ok().and_then(Agent::gpu);
    let device = device.ok_or(INCOMPATIBLE_ARGUMENTS)?;
    let bytes = read(call, reader.handle)?;
    let code = parse(call, device, &bytes)?;
    call.config.next_build().or(Err(INVALID_CODE_OBJECT))?;
    define_symbols(call, executable.handle, device, code, &bytes)?;
    get(call, executable)?.readers.push(reader.handle);
    let handle = call.create(
        Object::new("loaded code object", ())
            .internal()
            .child_of(executable.handle),
    );
    // The application may pass null for it.
    let _ = loaded.set(hsa_loaded_code_object_t { handle });
    Ok(())
}

fn parse<'a>(state: &mut State, device: usize, bytes: &'a [u8]) -> Result<Selected<'a>> {
    // The loader takes no bundle.
    require(bytes.starts_with(b"\x7fELF"), INVALID_CODE_OBJECT)?;
    let isas = [Isa::of(state, device).name()];
    let code = amdgpu::select_with(bytes, &isas, Support::default().generic_targets(false));
    let code = code.map_err(|error| match error.kind() {
        ErrorKind::Incompatible => INCOMPATIBLE_ARGUMENTS,
        ErrorKind::Malformed => {
            state.violation(
                ViolationKind::Crash,
                format_args!("a damaged ELF file crashes the loader: {error}"),
            );
            INVALID_CODE_OBJECT
        }
        _ => INVALID_CODE_OBJECT,
    })?;
    let newest = state.driver::<Runtime>().settings.max_code_object_version;
    require(
        code.description
            .version
            .is_some_and(|(version, _)| version <= newest),
        INVALID_CODE_OBJECT,
    )?;
    Ok(code)
}

fn define_symbols(
    state: &mut State,
    executable: Handle,
    device: usize,
    code: Selected,
    bytes: &Arc<[u8]>,
) -> Result {
    let variables = &code.description.globals;
    let sizes: Vec<_> = variables.iter().map(|it| (&*it.name, it.size)).collect();
    let names: Vec<_> = code.kernels.iter().map(|it| &*it.name).collect();
    let is_new = |symbol: &Symbol| {
        symbol.device != device
            || variables.iter().all(|it| it.name != symbol.name)
                && code.kernels.iter().all(|it| it.symbol != symbol.name)
    };
    let parts = state.objects.children(executable);
    require(
        parts.filter_map(|(_, it)| it.data()).all(is_new),
        VARIABLE_DEFINED,
    )?;
    // Code finds its variables by their distance from itself.
    let base = state.memory.take_device_addresses(CodeObject::MAX_SIZE);
    let loaded = CodeObject::load(bytes.clone(), base).map(Arc::new);
    let variable = |name: &str| loaded.as_ref().ok()?.variable(name);
    let address_of = |name: &str| variable(name).map(|it| it.address);
    let globals = state
        .load_globals_at(executable, device, &sizes, &names, address_of)
        .map(Arc::new)
        .ok_or(OUT_OF_RESOURCES)?;
    for &(name, _) in &sizes {
        let initial = variable(name).map(|it| it.initial);
        state.initialize_global(&globals, name, initial.unwrap_or_default());
    }
    let addresses = sizes.iter().filter_map(|(name, _)| globals.address(name));
    let addresses: Arc<[_]> = addresses.collect();
    let variables = variables.iter().filter_map(|it| {
        let (address, size) = (globals.address(&it.name)?, it.size as u32);
        Some((
            it.name.clone(),
            Definition::Variable {
                address,
                size,
                writable: it.writable,
            },
        ))
    });
    let kernels = code.kernels.into_iter().map(|info| {
        (
            info.symbol.clone(),
            Definition::Kernel(Arc::new(Kernel {
                info,
                globals: globals.clone(),
                variables: addresses.clone(),
                code: loaded.clone(),
            })),
        )
    });
    for (name, definition) in kernels.chain(variables) {
        let symbol = Symbol {
            name,
            executable,
            device,
            definition,
        };
        state.create(
            Object::new("symbol", symbol)
                .internal()
                .child_of(executable),
        );
    }
    Ok(())
}

pub(super) fn freeze(
    call: &mut Call,
    executable: hsa_executable_t,
    _options: *const c_char,
) -> Result {
    require(
        !std::mem::replace(&mut get(call, executable)?.frozen, true),
        FROZEN_EXECUTABLE,
    )
}

/// Everything that loads is valid, which is a result of 0.
pub(super) fn validate(call: &mut Call, executable: hsa_executable_t, result: Out<u32>) -> Result {
    get(call, executable)?;
    result.set(0)
}

pub(super) fn validate_with_options(
    call: &mut Call,
    executable: hsa_executable_t,
    _options: *const c_char,
    result: Out<u32>,
) -> Result {
    validate(call, executable, result)
}

pub(super) fn info(
    call: &mut Call,
    executable: hsa_executable_t,
    attribute: hsa_executable_info_t,
    answer: Answer,
) -> Result {
    let executable = get(call, executable)?;
    match attribute {
        hsa_executable_info_t::HSA_EXECUTABLE_INFO_PROFILE => answer.set(executable.profile),
        hsa_executable_info_t::HSA_EXECUTABLE_INFO_STATE => {
            answer.set(hsa_executable_state_t(executable.frozen.into()))
        }
        hsa_executable_info_t::HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE => {
            answer.set(executable.rounding)
        }
        _ => Err(INVALID_ARGUMENT),
    }
}
