//! The owner of an `nvrtcProgram`.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use nvrtc_sys::nvrtcProgram;
use offload_core::backend::Health;

use super::compiler::Library;
use crate::{Error, ErrorKind, Result};

/// # Invariants
///
/// `raw` is a live program of `library` that only this value destroys.
pub(super) struct RawProgram<'a> {
    raw: nvrtcProgram,
    library: &'a Library,
    health: &'a Health,
}

/// Reads one of a program's outputs, with the function that gives its size and the one that copies it.
macro_rules! output {
    ($program:ident, $size:ident, $copy:ident) => {{
        let mut len = 0;
        // SAFETY: the program is live, and the pointer is valid.
        unsafe { call!($program.library, $size($program.raw, &mut len)) }?;
        let mut bytes = vec![0u8; len];
        if len > 0 {
            // SAFETY: the program is live, and there is room for as much as it has just said.
            unsafe {
                call!(
                    $program.library,
                    $copy($program.raw, bytes.as_mut_ptr().cast())
                )
            }?;
        }
        bytes
    }};
}

impl<'a> RawProgram<'a> {
    /// Each of `headers` is a name and a text.
    pub fn create(
        library: &'a Library,
        health: &'a Health,
        name: &CStr,
        source: &CStr,
        headers: &[(CString, CString)],
    ) -> Result<Self> {
        let (count, names) = c_array(headers.iter().map(|(name, _)| name))?;
        let (_, texts) = c_array(headers.iter().map(|(_, text)| text))?;
        let (mut raw, name, source) = (ptr::null_mut(), name.as_ptr(), source.as_ptr());
        // SAFETY: every string ends in a NUL, and both arrays hold `count` of them.
        unsafe {
            call!(
                library,
                nvrtcCreateProgram(
                    &mut raw,
                    source,
                    name,
                    count,
                    texts.as_ptr(),
                    names.as_ptr()
                )
            )
        }?;
        Ok(Self {
            raw,
            library,
            health,
        })
    }

    pub fn add_name_expression(&mut self, expression: &CStr) -> Result<()> {
        let expression = expression.as_ptr();
        // SAFETY: the program is live, and the expression ends in a NUL.
        unsafe { call!(self.library, nvrtcAddNameExpression(self.raw, expression)) }
    }

    pub fn compile(&mut self, options: &[CString]) -> Result<()> {
        let (count, options) = c_array(options.iter())?;
        let options = options.as_ptr();
        // SAFETY: the program is live, and the array holds `count` strings that end in a NUL.
        unsafe { call!(self.library, nvrtcCompileProgram(self.raw, count, options)) }
    }

    pub fn lowered_name(&self, expression: &CStr) -> Result<String> {
        let (expression, mut name) = (expression.as_ptr(), ptr::null());
        // SAFETY: the program is live, the expression ends in a NUL, and the pointer is valid.
        unsafe {
            call!(
                self.library,
                nvrtcGetLoweredName(self.raw, expression, &mut name)
            )
        }?;
        // SAFETY: that gave a C string which lives as long as the program.
        Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
    }

    pub fn log(&self) -> Result<String> {
        let log = output!(self, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
        Ok(text(&log).trim().into())
    }

    pub fn ptx(&self) -> Result<String> {
        Ok(text(&output!(self, nvrtcGetPTXSize, nvrtcGetPTX)))
    }

    /// Empty if the target was a virtual architecture.
    pub fn cubin(&self) -> Result<Vec<u8>> {
        Ok(output!(self, nvrtcGetCUBINSize, nvrtcGetCUBIN))
    }
}

impl Drop for RawProgram<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is live and ours, by the invariant.
        let result = unsafe { call!(self.library, nvrtcDestroyProgram(&mut self.raw)) };
        self.health.note_cleanup(result);
    }
}

fn c_array<'a>(strings: impl Iterator<Item = &'a CString>) -> Result<(c_int, Vec<*const c_char>)> {
    let pointers = Vec::from_iter(strings.map(|string| string.as_ptr()));
    let count = c_int::try_from(pointers.len())
        .map_err(|_| Error::new(ErrorKind::TooLarge, "there are too many headers or options"))?;
    Ok((count, pointers))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(&[0]).unwrap_or(bytes)).into()
}
