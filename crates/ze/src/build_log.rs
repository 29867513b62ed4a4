//! The messages of the driver's compiler and linker.

use std::ptr;

use offload_core::backend::ErrorExt;
use ze_sys::ze_module_build_log_handle_t;

use crate::error::count_then_fill;
use crate::info::text;
use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, Result};

const NO_LOG: &str = "(no log: a loader that has several drivers can crash on reading one. \
                      To see it, set ZE_ENABLE_ALT_DRIVERS to the path of this device's \
                      driver alone.)";
/// How Intel's compiler ends the log of a failure. Some drivers report success all the same, and
/// crash when the module is used.
const COMPILER_FAILED: &str = "backend compiler failed build";

/// The owner of the log of one build or link.
///
/// # Invariants
///
/// `raw` is null, or a live log that only this value destroys.
pub(crate) struct BuildLog<'a> {
    raw: ze_module_build_log_handle_t,
    context: &'a RawContext,
}

impl<'a> BuildLog<'a> {
    /// Runs `step`, and returns the text of its log: with the result, or in the error.
    ///
    /// # Safety
    ///
    /// `step` stores nothing through its pointer, which may be null, but a new log of the driver.
    pub unsafe fn capture<T>(
        context: &'a RawContext,
        step: impl FnOnce(*mut ze_module_build_log_handle_t) -> Result<T>,
    ) -> Result<(T, String)> {
        // After a failed build the loader does not wrap the log, but then takes it for a wrapper.
        if context.device.driver.record.has_wrapped_handles {
            let made = step(ptr::null_mut()).map_err(|cause| cause.with_log(NO_LOG))?;
            return Ok((made, String::new()));
        }
        let mut log = Self {
            raw: ptr::null_mut(),
            context,
        };
        match (step(&mut log.raw), log.text()) {
            (Ok(_), Ok(text)) if text.contains(COMPILER_FAILED) => {
                let message = "the driver reports success, but its compiler failed";
                Err(Error::new(ErrorKind::Build, message).with_log(&text))
            }
            (Ok(made), text) => Ok((made, text?)),
            (Err(cause), Ok(text)) => Err(cause.with_log(&text)),
            (Err(cause), Err(unread)) => Err(cause.with_log(&format!("(no log: {unread})"))),
        }
    }

    fn text(&self) -> Result<String> {
        if self.raw.is_null() || self.context.health.is_lost() {
            return Ok(String::new());
        }
        // SAFETY: the log is live, and there is room for `size` characters.
        let characters = count_then_fill(0, |size, characters| unsafe {
            call!(
                self.context,
                zeModuleBuildLogGetString(self.raw, size, characters)
            )
        })?;
        Ok(text(&characters).trim().to_owned())
    }
}

impl Drop for BuildLog<'_> {
    fn drop(&mut self) {
        // A log belongs to no context, so it is destroyed even once that is lost.
        if !self.raw.is_null() {
            // SAFETY: the log is live and ours, by the invariant.
            let destroyed = unsafe { call!(self.context, zeModuleBuildLogDestroy(self.raw)) };
            self.context.health.note_cleanup(destroyed);
        }
    }
}
