//! Modules.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sys::CUmodule;
use offload_core::backend::{self, ErrorExt, Symbols};
use offload_core::bytemuck;
use offload_image::{Description, Kernel};

use crate::hal::Cuda;
use crate::jit_log::JitLog;
use crate::raw_context::RawContext;
use crate::{Context, Error, ErrorKind, Function, Ownership, Result};

/// A copy of `image`. The driver reads a binary's headers in place, so they have to be aligned.
pub(crate) fn aligned(image: &[u8]) -> Vec<u64> {
    bytemuck::pod_collect_to_vec(image)
}

/// The owner of a `CUmodule`.
///
/// # Invariants
///
/// `raw` is a live module of `context`. While `is_owned`, only this value unloads it.
#[derive(Debug)]
pub(crate) struct RawModule {
    pub raw: CUmodule,
    pub context: Arc<RawContext>,
    /// The kernels as the image declares them, by name.
    pub declared: HashMap<String, Kernel>,
    is_owned: AtomicBool,
}

// SAFETY: any thread may use a module, and the driver locks it itself.
unsafe impl Send for RawModule {}
// SAFETY: as above.
unsafe impl Sync for RawModule {}

impl RawModule {
    /// Loads a module, and returns it with the JIT log.
    ///
    /// # Safety
    ///
    /// `image` is trusted, and holds all that its headers claim: the driver is not told its length.
    unsafe fn load(context: Arc<RawContext>, image: &[u8]) -> Result<(Self, String)> {
        let (aligned, mut log) = (aligned(image), JitLog::new());
        let (count, options, values) = log.as_options();

        context.bind()?;
        let (mut raw, image) = (ptr::null_mut(), aligned.as_ptr().cast());
        // SAFETY: the caller vouches for the image, and the log outlives the call.
        let module = unsafe {
            call!(
                context,
                cuModuleLoadDataEx(&mut raw, image, count, options, values)
            )
        }
        // SAFETY: the module is new, and of this context.
        .map(|()| unsafe { Self::import(context, raw, Ownership::Owned) });

        let log = log.text();
        Ok((module.map_err(|error| error.with_log(&log))?, log))
    }

    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn import(context: Arc<RawContext>, raw: CUmodule, ownership: Ownership) -> Self {
        Self {
            raw,
            context,
            declared: HashMap::new(),
            is_owned: AtomicBool::new(ownership == Ownership::Owned),
        }
    }

    pub fn find_global(&self, name: &CStr) -> Result<(u64, usize)> {
        self.context.bind()?;
        let (name, mut address, mut bytes) = (name.as_ptr(), 0, 0);
        // SAFETY: the module is live, the name ends in a NUL, and the pointers are valid.
        unsafe {
            call!(
                self.context,
                cuModuleGetGlobal_v2(&mut address, &mut bytes, self.raw, name)
            )
        }?;
        Ok((address, bytes))
    }
}

impl Drop for RawModule {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: the module is live and ours, by the invariant.
            self.context
                .free(|| unsafe { call!(self.context, cuModuleUnload(self.raw)) });
        }
    }
}

/// A driver that finds PTX too new may leave no log, and its code names neither version.
fn name_versions(error: Error, context: &Context, image: &Description) -> Error {
    if error.kind() != ErrorKind::IncompatibleImage {
        return error;
    }
    let driver = context.device().driver().version();
    error.explained(
        ErrorKind::IncompatibleImage,
        format_args!("the driver (CUDA {driver}) cannot load {image}"),
    )
}

/// Loaded kernels and globals, from [`Context::load`].
///
/// It stays loaded for as long as any of its functions, globals or launches needs it.
#[derive(Debug)]
pub struct Module(pub(crate) backend::Module<Cuda>);

backend::module_methods!(Module {
    /// PTX tells the size and the kind of each parameter, and a binary only the size. Calls
    /// `cuModuleGetFunction`.
    #[doc(alias = "function", alias = "cuModuleGetFunction")]
    fn kernel -> Function;
    /// That is a `__device__` or `__constant__` variable. Calls `cuModuleGetGlobal`.
    #[doc(alias = "cuModuleGetGlobal")]
    fn global;
    /// Calls `cuModuleUnload`.
    #[doc(alias = "cuModuleUnload")]
    fn close;
});

impl Module {
    /// # Safety
    ///
    /// As [`Context::load`].
    pub(crate) unsafe fn load(context: &Context, image: &[u8]) -> Result<Self> {
        let image = context.device().select(image)?;
        let mut log = String::new();
        let mut module = backend::Module::load(&context.0, || {
            // SAFETY: the caller trusts the image. `select` has checked a binary's bounds, and has
            // put a NUL after PTX.
            let (mut module, jit_log) =
                unsafe { RawModule::load(context.0.driver().clone(), &image.bytes) }
                    .map_err(|error| name_versions(error, context, &image.description))?;
            log = jit_log;
            let symbols = Symbols::from(&image.description);
            let kernels = image.description.kernels.into_iter();
            module
                .declared
                .extend(kernels.map(|kernel| (kernel.name.clone(), kernel)));
            Ok((module, symbols))
        })?;
        module.log = log;
        Ok(Self(module))
    }

    /// The driver's handle. It stays ours.
    pub fn as_raw(&self) -> CUmodule {
        self.0.raw().raw
    }

    /// Gives up the module without unloading it. If it was ours, it is now yours to unload or to
    /// [import](Context::import_module).
    ///
    /// The handle does not keep its context alive, so keep a [`Context`]. The module must also
    /// outlive its functions, globals and graphs, and their work.
    #[must_use = "the module is leaked unless it is unloaded or imported"]
    pub fn into_raw(self) -> CUmodule {
        self.0.raw().is_owned.store(false, Ordering::Relaxed);
        self.as_raw()
    }
}
