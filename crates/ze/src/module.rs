//! Modules.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use offload_core::backend::{self, ErrorExt, Symbols, lock};
use ze_sys::ze_module_handle_t;

use crate::build::{RawModule, native_binary};
use crate::hal::LevelZero;
use crate::handle::Handle;
use crate::raw_kernel::KernelHandles;
use crate::{BuildLog, Context, Error, ErrorKind, Kernel, ModuleDesc, Ownership, Result};

/// The driver's modules behind one [`Module`]. Linked ones run each other's code and write each
/// other's globals, so they are tracked, and destroyed, as one.
///
/// # Invariants
///
/// `parts` is not empty.
pub(crate) struct Program {
    /// The kernels that have been looked up. The device uses a kernel's handle until its launch
    /// ends, so those live as long as the module, which launches keep alive.
    kernels: Mutex<HashMap<String, Arc<KernelHandles>>>,
    /// The first of `parts` that has each kernel.
    part_by_kernel: HashMap<String, usize>,
    parts: Vec<Arc<RawModule>>,
    /// What the builds and the link wrote.
    log: String,
}

impl Program {
    fn new(modules: Vec<RawModule>, log: String) -> Result<(Self, Symbols)> {
        let (mut parts, mut all) = (Vec::new(), Symbols::default());
        let mut part_by_kernel = HashMap::new();
        for module in modules {
            let mut symbols = Symbols::from(&module.description);
            symbols.kernels = module.kernel_names()?;
            all.merge(&symbols);
            for name in symbols.kernels {
                part_by_kernel.entry(name).or_insert(parts.len());
            }
            parts.push(Arc::new(module));
        }
        let kernels = Mutex::default();
        Ok((
            Self {
                kernels,
                part_by_kernel,
                parts,
                log,
            },
            all,
        ))
    }

    fn modules(&self) -> impl Iterator<Item = &RawModule> {
        self.parts.iter().map(|module| &**module)
    }

    pub fn kernel(&self, c_name: &CStr) -> Result<Arc<KernelHandles>> {
        let (name, mut kernels) = (&*c_name.to_string_lossy(), lock(&self.kernels));
        if let Some(known) = kernels.get(name) {
            return Ok(Arc::clone(known));
        }
        let part = *self
            .part_by_kernel
            .get(name)
            .ok_or_else(|| not_found(c_name))?;
        let handles = match KernelHandles::create(&self.parts[part], c_name) {
            // An unresolved import fails only here, and it is the build log that names it.
            Err(cause) if cause.kind() == ErrorKind::Build => return Err(cause.with_log(&self.log)),
            created => Arc::new(created?),
        };
        kernels.insert(name.to_owned(), Arc::clone(&handles));
        Ok(handles)
    }

    pub fn global(&self, name: &CStr) -> Result<(u64, usize)> {
        self.modules()
            .find_map(|module| module.global(name).transpose())
            .unwrap_or_else(|| Err(not_found(name)))
    }
}

fn not_found(name: &CStr) -> Error {
    let message = format!("the driver finds no {name:?} in the module");
    Error::new(ErrorKind::NotFound, message)
}

/// Built kernels and globals, from [`Context::load`], [`Context::build`] or [`Context::link`].
///
/// It stays loaded for as long as any of its kernels, globals or launches needs it.
#[derive(Debug)]
pub struct Module(backend::Module<LevelZero>);

backend::module_methods!(Module {
    /// A parameter that points to local memory is a [`Local`](crate::Local). If it is the last, `S`
    /// may leave it out: it then gets the launch's [`shared_bytes`](crate::Launch::shared_bytes).
    ///
    /// SPIR-V tells the size and the kind of each parameter. Of a native binary only their number is
    /// known. There a signature may leave out the last, if each launch asks for shared memory.
    ///
    /// Calls `zeKernelCreate`, where an unresolved import fails as `Build`.
    #[doc(alias = "zeKernelCreate")]
    fn kernel -> Kernel;
    /// A native binary has variables, but lists none. Calls `zeModuleGetGlobalPointer`.
    #[doc(alias = "zeModuleGetGlobalPointer")]
    fn global;
    /// Calls `zeKernelDestroy` and `zeModuleDestroy`.
    #[doc(alias = "zeModuleDestroy", alias = "zeKernelDestroy")]
    fn close;
});

impl Module {
    /// Each of the driver's logs goes to `keep`.
    ///
    /// # Safety
    ///
    /// As [`Context::build`], for each of `descs`.
    pub(crate) unsafe fn build(
        context: &Context,
        descs: &[ModuleDesc<'_>],
        link: bool,
        keep: &mut dyn FnMut(BuildLog),
    ) -> Result<Self> {
        if descs.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "there is no image to link",
            ));
        }
        let name_image = |position: usize, cause: Error| match link {
            true => cause
                .clone()
                .explained(cause.kind(), format_args!("image {position}")),
            false => cause,
        };
        let checked = descs.iter().enumerate().map(|(position, desc)| {
            desc.check(context.device(), link)
                .map_err(|cause| name_image(position, cause))
        });
        let checked: Vec<_> = checked.collect::<Result<_>>()?;

        let mut module = backend::Module::<LevelZero>::load(&context.0, || {
            let (mut modules, mut logs) = (Vec::new(), Vec::new());
            for (position, checked) in checked.into_iter().enumerate() {
                // SAFETY: the caller trusts the image and the flags.
                let (module, log) = unsafe { RawModule::create(context.raw(), checked, keep) }
                    .map_err(|cause| name_image(position, cause))?;
                modules.push(module);
                logs.push(log);
            }
            if link {
                logs.push(RawModule::link(context.raw(), &mut modules, keep)?);
            }
            logs.retain(|log| !log.is_empty());
            Program::new(modules, logs.join("\n"))
        })?;
        module.log = module.raw().log.clone();
        Ok(Self(module))
    }

    /// # Safety
    ///
    /// As [`Context::import_module`].
    pub(crate) unsafe fn import(
        context: &Context,
        raw: ze_module_handle_t,
        ownership: Ownership,
    ) -> Result<Self> {
        let module = backend::Module::<LevelZero>::load(&context.0, || {
            // SAFETY: the caller vouches for the module.
            let handle = unsafe { Handle::import(context.raw(), raw, Ownership::Borrowed) };
            Program::new(vec![RawModule::describe(handle)?], String::new())
        })?;
        if ownership == Ownership::Owned {
            // SAFETY: the caller hands it over, now that nothing more can fail.
            unsafe { module.raw().parts[0].handle.adopt() };
        }
        Ok(Self(module))
    }

    /// The machine code of each image that the module was built from. Loading that on the same kind
    /// of device and driver skips the compiler. Calls `zeModuleGetNativeBinary`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "zeModuleGetNativeBinary")]
    pub fn native_binaries(&self) -> Result<Vec<Vec<u8>>> {
        let binary = |module: &RawModule| {
            module.context().health.check()?;
            native_binary(&module.handle)
        };
        self.0.raw().modules().map(binary).collect()
    }

    /// The driver's handle, which for a linked module is that of its first image. It stays ours.
    pub fn as_raw(&self) -> ze_module_handle_t {
        self.0.raw().parts[0].handle.raw()
    }

    /// Hands the driver's modules, one for each image, over to the caller. Destroy them before their
    /// context, once their kernels, globals and graphs are gone and their launches have been waited for.
    #[must_use = "nothing else destroys the modules"]
    pub fn into_raw(self) -> Vec<ze_module_handle_t> {
        let modules = self.0.raw().modules();
        modules.map(|module| module.handle.disown()).collect()
    }
}
