//! The buffers that the driver's compiler and linker write their messages to.

use std::ffi::{CStr, c_uint, c_void};
use std::{mem, ptr};

use cuda_sys::CUjit_option;

/// The most that is kept of each of the two logs.
const LOG_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct JitLog {
    logs: [Vec<u8>; 2],
    options: [CUjit_option; 4],
    /// On the heap, like the logs, so that it can be left to a linker.
    values: Vec<*mut c_void>,
}

impl JitLog {
    pub fn new() -> Self {
        Self {
            logs: [vec![0; LOG_BYTES + 1], vec![0; LOG_BYTES + 1]],
            options: [
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                CUjit_option::CU_JIT_INFO_LOG_BUFFER,
                CUjit_option::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
            ],
            values: Vec::new(),
        }
    }

    /// The count, options and values to give the driver. They are valid until `self` is next used.
    pub fn as_options(&mut self) -> (c_uint, *mut CUjit_option, *mut *mut c_void) {
        let size = ptr::without_provenance_mut(LOG_BYTES);
        let [errors, info] = self.logs.each_mut().map(|log| log.as_mut_ptr().cast());
        self.values = vec![errors, size, info, size];
        (4, self.options.as_mut_ptr(), self.values.as_mut_ptr())
    }

    /// Leaves the values and the buffers from [`as_options`](Self::as_options) valid for ever, and
    /// goes on with a copy.
    pub fn abandon(&mut self) {
        let copy = self.clone();
        mem::forget(mem::replace(self, copy));
    }

    pub fn has_errors(&self) -> bool {
        self.logs[0][0] != 0
    }

    /// The errors, and then the other messages.
    pub fn text(&self) -> String {
        let logs = self.logs.each_ref().map(|log| {
            CStr::from_bytes_until_nul(log)
                .unwrap_or_default()
                .to_string_lossy()
        });
        logs.join("\n").trim().to_owned()
    }
}
