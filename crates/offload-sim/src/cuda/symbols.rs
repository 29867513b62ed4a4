//! Starting the driver, its version, its error names and its symbols.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use cuda_sys::{CUdriverProcAddressQueryResult as Found, CUresult};

use super::entry::{Failure, INVALID_VALUE, Out, Result, Symbol, require};
use super::{
    Driver, capture, context, device, event, function, graph, launch, limits, linker, memory,
    memory_pool, module, pointer, stream, transfer, unsupported, version,
};
use crate::ViolationKind;
use crate::calls::names_function;
use crate::engine::State;

exports! {
    2000 fn cuInit(flags: c_uint) = |call| init(call, flags);
    2020 fn cuDriverGetVersion(out: Out<c_int>) = |call| out.set(version(call) as c_int);
    6000 fn cuGetErrorName(status: CUresult, out: Out<*const c_char>) =
        |call| error_text(call, status.name().map(Into::into), &out);
    6000 fn cuGetErrorString(status: CUresult, out: Out<*const c_char>) =
        |call| error_text(call, status.name().map(in_words), &out);
    11030 fn cuGetProcAddress(name: *const c_char, out: Out<*mut c_void>, version: c_int, flags: u64) = |call| {
        let version = checked_version(call, version, flags)?;
        // SAFETY: the API takes a C string.
        let name = unsafe { symbol_name(call, name) }?;
        match look_up(call, &name, version) {
            (address, Found::CU_GET_PROC_ADDRESS_SUCCESS) => followed(call, out.set(address)),
            _ => Err(Failure(CUresult::CUDA_ERROR_NOT_FOUND)),
        }
    };
    12000 fn cuGetProcAddress_v2(
        name: *const c_char, out: Out<*mut c_void>, version: c_int, flags: u64, status: Out<Found>,
    ) = |call| {
        let version = checked_version(call, version, flags)?;
        // SAFETY: the API takes a C string.
        let name = unsafe { symbol_name(call, name) }?;
        let (address, found) = look_up(call, &name, version);
        followed(call, out.set(address))?;
        status.set_if_wanted(found);
        Ok(())
    };
}

fn all() -> impl Iterator<Item = &'static Symbol> {
    let modules = [
        SYMBOLS,
        capture::SYMBOLS,
        context::SYMBOLS,
        device::SYMBOLS,
        event::SYMBOLS,
        function::SYMBOLS,
        graph::SYMBOLS,
        launch::SYMBOLS,
        limits::SYMBOLS,
        linker::SYMBOLS,
        memory::SYMBOLS,
        memory_pool::SYMBOLS,
        module::SYMBOLS,
        pointer::SYMBOLS,
        stream::SYMBOLS,
        transfer::SYMBOLS,
        unsupported::SYMBOLS,
    ];
    modules.into_iter().flatten()
}

pub(super) fn exports(version: u32, name: &str) -> bool {
    all().any(|symbol| symbol.name == name && symbol.since <= version)
}

/// # Safety
///
/// `text` must be null, or a C string that outlives the result.
pub(super) unsafe fn c_text<'a>(text: *const c_char) -> Result<&'a str> {
    require(!text.is_null())?;
    // SAFETY: by the contract.
    unsafe { CStr::from_ptr(text) }
        .to_str()
        .map_err(|_| INVALID_VALUE)
}

/// Passes on the check of a pointer that NVIDIA's driver follows unchecked.
fn followed(state: &mut State, is_not_null: Result) -> Result {
    is_not_null.inspect_err(|_| _ = state.violation(ViolationKind::Crash, "a pointer is null"))
}

/// # Safety
///
/// `name` must be null or a C string.
unsafe fn symbol_name(state: &mut State, name: *const c_char) -> Result<String> {
    followed(state, require(!name.is_null()))?;
    // SAFETY: by the contract.
    Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
}

fn init(state: &mut State, flags: c_uint) -> Result {
    require(flags == 0)?;
    if state.config.devices == 0 {
        return Err(Failure(CUresult::CUDA_ERROR_NO_DEVICE));
    }
    state.driver::<Driver>().initialized = true;
    Ok(())
}

/// Strings that the application may keep for ever.
#[derive(Default)]
struct ErrorTexts(BTreeMap<String, CString>);

fn error_text(state: &mut State, text: Option<String>, out: &Out<*const c_char>) -> Result {
    out.set(null())?;
    let texts = &mut state.driver::<ErrorTexts>().0;
    let kept = texts.entry(text.ok_or(INVALID_VALUE)?);
    out.set(
        kept.or_insert_with_key(|text| CString::new(&**text).unwrap_or_default())
            .as_ptr(),
    )
}

fn in_words(name: &str) -> String {
    name.trim_start_matches("CUDA_")
        .trim_start_matches("ERROR_")
        .replace('_', " ")
        .to_lowercase()
}

fn checked_version(state: &State, wanted: c_int, flags: u64) -> Result<u32> {
    let wanted = u32::try_from(wanted).map_err(|_| INVALID_VALUE)?;
    require(wanted <= version(state) && flags <= 2).map(|()| wanted)
}

/// The newest form of the function `name` that CUDA `wanted` had.
fn look_up(state: &State, name: &str, wanted: u32) -> (*mut c_void, Found) {
    let forms = || {
        // Only a base name is known: `cuMemAlloc`, and not `cuMemAlloc_v2`.
        let forms = all().filter(|symbol| !name.contains('_') && names_function(name, symbol.name));
        forms.filter(|symbol| symbol.since <= version(state))
    };
    let best = forms()
        .filter(|symbol| symbol.since <= wanted)
        .max_by_key(|symbol| symbol.since);
    let is_hidden = |symbol: &Symbol| {
        state
            .config
            .hidden
            .iter()
            .any(|it| names_function(it, symbol.name))
    };
    match best {
        Some(symbol) if !is_hidden(symbol) => {
            ((symbol.address)(), Found::CU_GET_PROC_ADDRESS_SUCCESS)
        }
        None if forms().next().is_some() => (
            null_mut(),
            Found::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
        ),
        _ => (null_mut(), Found::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND),
    }
}
