//! Code object readers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, mem};

use hsa_sys::hsa_code_object_reader_t;
use offload_core::backend::{Deferrable, Symbols};
use offload_core::bytemuck;
use offload_image::amdgpu::KernelInfo;

use crate::raw_context::RawContext;
use crate::{Context, Result};

/// The owner of a code object reader, and of the bytes that it reads in place.
///
/// # Invariants
///
/// `raw` is a live reader of `words` that only this value destroys. `words` hold all that their
/// headers claim, which the loader does not check.
pub(crate) struct RawReader {
    pub raw: hsa_code_object_reader_t,
    words: Vec<u64>,
    pub kernels: Vec<KernelInfo>,
    pub symbols: Symbols,
    is_leaked: AtomicBool,
    pub context: Arc<RawContext>,
}

impl RawReader {
    pub fn create(context: &Arc<RawContext>, image: &[u8]) -> Result<CodeObjectReader> {
        let image = context.agent.select(image)?;
        context.health.check()?;
        let len = image.bytes.len();
        let words: Vec<u64> = bytemuck::pod_collect_to_vec(&image.bytes);
        let (start, mut raw) = (words.as_ptr().cast(), hsa_code_object_reader_t::default());
        // SAFETY: the bytes outlive the reader, and the other pointer is valid.
        unsafe {
            call!(
                context,
                hsa_code_object_reader_create_from_memory(start, len, &mut raw)
            )
        }?;
        let reader = Self {
            raw,
            words,
            symbols: Symbols::from(&image.description),
            kernels: image.kernels,
            is_leaked: AtomicBool::new(false),
            context: Arc::clone(context),
        };
        Ok(CodeObjectReader(Deferrable::new(Arc::new(reader))))
    }

    /// Keeps the reader for ever, for an executable that could not be destroyed.
    pub fn leak(&self) {
        self.is_leaked.store(true, Ordering::Relaxed);
    }
}

impl Drop for RawReader {
    fn drop(&mut self) {
        let (is_leaked, context) = (*self.is_leaked.get_mut(), &*self.context);
        // SAFETY: the reader is live and ours, by the invariant. An executable holds its readers
        // until it is destroyed, or else leaks them.
        let destructor = || unsafe { call!(context, hsa_code_object_reader_destroy(self.raw)) };
        if is_leaked || !context.destroy(destructor) {
            mem::forget(mem::take(&mut self.words));
        }
    }
}

impl fmt::Debug for RawReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.symbols.fmt(f)
    }
}

/// A code object that is ready to [load](Context::load_readers), from
/// [`Context::code_object_reader`].
///
/// It can go into any number of executables, and can be dropped before them.
#[derive(Debug)]
#[doc(alias = "hsa_code_object_reader_t")]
pub struct CodeObjectReader(pub(crate) Deferrable<Arc<RawReader>>);

impl Context {
    /// Checks and copies an AMDGPU code object of version 4, 5 or 6. With the `bundle` feature, this
    /// also picks the best one out of a bundle.
    ///
    /// Calls `hsa_code_object_reader_create_from_memory`, which neither parses nor runs it.
    ///
    /// # Errors
    ///
    /// Those of [`check_image`](crate::Agent::check_image), or [any call's errors](crate::Error).
    #[doc(alias = "hsa_code_object_reader_create_from_memory")]
    pub fn code_object_reader(&self, image: impl AsRef<[u8]>) -> Result<CodeObjectReader> {
        RawReader::create(self.0.driver(), image.as_ref())
    }
}

impl CodeObjectReader {
    /// The runtime's handle. It stays ours, because it reads bytes that this value owns.
    pub fn as_raw(&self) -> hsa_code_object_reader_t {
        self.0.raw
    }

    /// Drops this handle. If no executable holds the reader, this calls
    /// `hsa_code_object_reader_destroy`.
    ///
    /// # Errors
    ///
    /// Whatever failed in destroying it, or [any call's errors](crate::Error).
    #[doc(alias = "hsa_code_object_reader_destroy")]
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.0.context.health).close(self)
    }
}
