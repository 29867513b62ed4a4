//! Modules.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use offload_core::backend::{self, ErrorExt, Symbols, lock};
use offload_core::bytemuck::Pod;
use ze_sys::ze_module_handle_t;

use crate::build::RawModule;
use crate::raw_kernel::KernelHandles;
use crate::{Buffer, Context, Error, ErrorKind, Kernel, KernelName, ModuleDesc, Result, Signature};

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
    /// Each module, and the names of its kernels.
    parts: Vec<(Arc<RawModule>, Vec<String>)>,
}

impl Program {
    fn new(modules: Vec<RawModule>) -> Result<(Self, Symbols)> {
        let (mut parts, mut all) = (Vec::new(), Symbols::default());
        for module in modules {
            let (kernels, symbols) = (module.kernel_names()?, Symbols::from(&module.description));
            all.kernels.extend_from_slice(&kernels);
            all.globals.extend(symbols.globals);
            all.writable_globals |= symbols.writable_globals;
            all.partial |= symbols.partial;
            parts.push((Arc::new(module), kernels));
        }
        let kernels = Mutex::default();
        Ok((Self { kernels, parts }, all))
    }

    fn modules(&self) -> impl Iterator<Item = &RawModule> {
        self.parts.iter().map(|(module, _)| &**module)
    }

    fn kernel(&self, name: &str, c_name: &CStr) -> Result<Arc<KernelHandles>> {
        let mut kernels = lock(&self.kernels);
        if let Some(known) = kernels.get(name) {
            return Ok(Arc::clone(known));
        }
        let mut parts = self.parts.iter();
        let (module, _) = parts
            .find(|(_, names)| names.iter().any(|known| known == name))
            .ok_or_else(|| not_found(c_name))?;
        let handles = Arc::new(KernelHandles::create(module, c_name)?);
        kernels.insert(name.to_owned(), Arc::clone(&handles));
        Ok(handles)
    }

    fn global(&self, name: &CStr) -> Result<(u64, usize)> {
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
pub struct Module {
    module: backend::Module<Program>,
}

backend::module_methods!(Module);

impl Module {
    /// # Safety
    ///
    /// As [`Context::build`], for each of `descs`.
    pub(crate) unsafe fn build(
        context: &Context,
        descs: &[ModuleDesc<'_>],
        link: bool,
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

        let mut logs = Vec::new();
        let mut module = backend::Module::load(context, || {
            let mut modules = Vec::new();
            for (position, checked) in checked.into_iter().enumerate() {
                // SAFETY: the caller trusts the image and the flags.
                let (module, log) = unsafe { RawModule::create(context.raw(), checked) }
                    .map_err(|cause| name_image(position, cause))?;
                modules.push(module);
                logs.push(log);
            }
            if link {
                logs.push(RawModule::link(context.raw(), &mut modules)?);
            }
            Program::new(modules)
        })?;
        logs.retain(|log| !log.is_empty());
        module.log = logs.join("\n");
        Ok(Self { module })
    }

    /// Looks up a kernel, and checks that its parameters fit `S`.
    ///
    /// A parameter that points to local memory is a [`Local`](crate::Local). If it is the last, `S`
    /// may leave it out: it then gets the launch's [`shared_bytes`](crate::Launch::shared_bytes).
    ///
    /// SPIR-V tells the size and the kind of each parameter. Of a native binary only their number is
    /// known. There a signature may leave out the last, if each launch asks for shared memory.
    pub fn kernel<'a, S: Signature>(
        &self,
        name: impl Into<KernelName<'a, S>>,
    ) -> Result<Kernel<S>> {
        let name = name.into().as_str();
        let found = self.module.kernel(name, |program, c_name| {
            let handles = program.kernel(name, c_name)?;
            let (expected, limits) = (handles.expected::<S>()?, handles.limits);
            Ok((handles, expected, limits))
        });
        match found {
            Ok((handles, kernel)) => Ok(Kernel { handles, kernel }),
            // An unresolved import fails only here, and it is the build log that names it.
            Err(cause) if cause.kind() == ErrorKind::Build => Err(cause.with_log(self.log())),
            Err(cause) => Err(cause),
        }
    }

    /// Looks up an exported variable, as an array of `T`. A native binary has them but lists none.
    ///
    /// Every launch from this module counts as a use of it.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        // SAFETY: a global's address and size hold for as long as its module is loaded.
        unsafe { self.module.global(name, Program::global) }
    }

    /// The machine code of each image that the module was built from. Loading that on the same kind
    /// of device and driver skips the compiler.
    pub fn native_binaries(&self) -> Result<Vec<Vec<u8>>> {
        let modules = self.module.owner().modules();
        modules
            .map(|module| {
                module
                    .context
                    .health
                    .check()
                    .and_then(|()| module.native_binary())
            })
            .collect()
    }

    /// The driver's handle, which for a linked module is that of its first image. It stays ours.
    pub fn as_raw(&self) -> ze_module_handle_t {
        self.module.owner().parts[0].0.raw
    }
}
