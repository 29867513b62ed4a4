//! The messages of the driver's compiler and linker.

use std::sync::Arc;
use std::{fmt, ptr};

use offload_core::backend::{Deferrable, ErrorExt};
use ze_sys::{_ze_module_build_log_handle_t, ze_module_build_log_handle_t};

use crate::error::count_then_fill;
use crate::handle::{Handle, Object};
use crate::info::text;
use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, Ownership, Result};

const NO_LOG: &str = "(no log: a loader that has several drivers can crash on reading one. \
                      To see it, set ZE_ENABLE_ALT_DRIVERS to the path of this device's \
                      driver alone.)";
/// How Intel's compiler ends the log of a failure. Some drivers report success all the same, and
/// crash when the module is used.
const COMPILER_FAILED: &str = "backend compiler failed build";

impl Object for _ze_module_build_log_handle_t {
    /// A log belongs to no context, so it is destroyed even once that is lost.
    unsafe fn destroy(raw: *mut Self, context: &RawContext) {
        // SAFETY: the log is live, and not used again.
        let destroyed = unsafe { call!(context, zeModuleBuildLogDestroy(raw)) };
        context.health.note_cleanup(destroyed);
    }
}

/// What the driver wrote during one build or link, from [`Context::build_with_log`] or
/// [`Context::link_with_logs`]. It does not depend on the module.
///
/// [`Context::build_with_log`]: crate::Context::build_with_log
/// [`Context::link_with_logs`]: crate::Context::link_with_logs
pub struct BuildLog(pub(crate) Deferrable<Handle<_ze_module_build_log_handle_t>>);

impl BuildLog {
    /// Runs `step`, and returns the text of its log: with the result, or in the error. The log
    /// itself goes to `keep`.
    ///
    /// # Safety
    ///
    /// `step` stores nothing through its pointer, which may be null, but a new log of the driver.
    pub(crate) unsafe fn capture<T>(
        context: &Arc<RawContext>,
        keep: &mut dyn FnMut(Self),
        step: impl FnOnce(*mut ze_module_build_log_handle_t) -> Result<T>,
    ) -> Result<(T, String)> {
        // After a failed build the loader does not wrap the log, but then takes it for a wrapper.
        if context.device.driver.record.has_wrapped_handles {
            let made = step(ptr::null_mut()).map_err(|cause| cause.with_log(NO_LOG))?;
            return Ok((made, String::new()));
        }
        let (mut raw, mut text) = (ptr::null_mut(), Ok(String::new()));
        let made = step(&mut raw);
        if !raw.is_null() {
            // SAFETY: the log is new, so nobody else destroys it.
            let handle = unsafe { Handle::import(context, raw, Ownership::Owned) };
            let log = Self(Deferrable::new(handle));
            if !context.health.is_lost() {
                text = log.text();
            }
            keep(log);
        }
        match (made, text) {
            (Ok(_), Ok(text)) if text.contains(COMPILER_FAILED) => {
                let message = "the driver reports success, but its compiler failed";
                Err(Error::new(ErrorKind::Build, message).with_log(&text))
            }
            (Ok(made), text) => Ok((made, text?)),
            (Err(cause), Ok(text)) => Err(cause.with_log(&text)),
            (Err(cause), Err(unread)) => Err(cause.with_log(&format!("(no log: {unread})"))),
        }
    }

    /// The log's text, which may be empty. Calls `zeModuleBuildLogGetString`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "zeModuleBuildLogGetString")]
    pub fn text(&self) -> Result<String> {
        let context = &self.0.context;
        context.health.check()?;
        // SAFETY: the log is live, and there is room for `size` characters.
        let characters = count_then_fill(0, |size, characters| unsafe {
            call!(
                context,
                zeModuleBuildLogGetString(self.as_raw(), size, characters)
            )
        })?;
        Ok(text(&characters).trim().to_owned())
    }

    /// The driver's handle. It stays ours.
    pub fn as_raw(&self) -> ze_module_build_log_handle_t {
        self.0.raw()
    }

    /// Hands the log over to the caller, who must destroy it.
    #[must_use = "nothing else destroys the log"]
    pub fn into_raw(self) -> ze_module_build_log_handle_t {
        self.0.disown()
    }

    /// Destroys the log. Calls `zeModuleBuildLogDestroy`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "zeModuleBuildLogDestroy")]
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.0.context.health).close(self)
    }
}

impl fmt::Debug for BuildLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BuildLog({:p})", self.as_raw())
    }
}
