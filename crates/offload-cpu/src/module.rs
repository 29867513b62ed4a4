//! Host kernels, with a copy of their globals.

use std::collections::HashSet;
use std::sync::atomic::AtomicPtr;

use offload_core::backend::{self, Expected, Symbols};
use offload_core::bytemuck::Pod;

use crate::memory::HostMemory;
use crate::{
    Buffer, Context, Device, Error, ErrorKind, HostGlobal, HostKernel, Image, Kernel, KernelName,
    Result, Signature,
};

#[derive(Debug)]
pub(crate) struct HostModule {
    kernels: Vec<HostKernel>,
    globals: Vec<(HostGlobal, HostMemory)>,
    /// The globals, as kernels get them. The pointers are atomic only so as to be `Send` and `Sync`.
    pub global_table: Vec<AtomicPtr<u8>>,
}

impl HostModule {
    fn new(image: Image<'_>) -> Result<(Self, Symbols)> {
        let symbols = Symbols {
            kernels: image
                .host_kernels()
                .iter()
                .map(|kernel| kernel.name().into())
                .collect(),
            globals: image
                .host_globals()
                .iter()
                .map(|global| global.name().into())
                .collect(),
            writable_globals: !image.host_globals().is_empty(),
            partial: false,
        };
        let mut seen = HashSet::new();
        if let Some(name) = symbols
            .kernels
            .iter()
            .chain(&symbols.globals)
            .find(|name| !seen.insert(*name))
        {
            return Err(Error::new(
                ErrorKind::InvalidImage,
                format!("the image's host table has `{name}` twice"),
            ));
        }
        let globals = image.host_globals().iter().map(|global| {
            let (initial, memory) = (
                global.initial(),
                HostMemory::zeroed(global.initial().len())?,
            );
            // SAFETY: the memory is new, and as long as the initial value.
            unsafe {
                memory
                    .start()
                    .as_ptr()
                    .copy_from_nonoverlapping(initial.as_ptr(), initial.len())
            };
            Ok((*global, memory))
        });
        let globals = globals.collect::<Result<Vec<_>>>()?;
        let global_table = globals
            .iter()
            .map(|(_, memory)| AtomicPtr::new(memory.start().as_ptr()))
            .collect();
        Ok((
            Self {
                kernels: image.host_kernels().to_vec(),
                globals,
                global_table,
            },
            symbols,
        ))
    }
}

/// Loaded kernels and globals, from [`Context::load`].
///
/// It stays loaded for as long as any of its kernels, globals or launches needs it.
#[derive(Debug)]
pub struct Module {
    module: backend::Module<HostModule>,
}

backend::module_methods!(Module);

impl Module {
    pub(crate) fn load(context: &Context, image: Image<'_>) -> Result<Self> {
        context.device().check_image(image)?;
        backend::Module::load(context, || HostModule::new(image)).map(|module| Self { module })
    }

    /// Looks up a kernel, and checks that its parameters fit `S`.
    pub fn kernel<'a, S: Signature>(
        &self,
        name: impl Into<KernelName<'a, S>>,
    ) -> Result<Kernel<S>> {
        let name = name.into().as_str();
        let (code, kernel) = self.module.kernel(name, |module, _| {
            let code = *module
                .kernels
                .iter()
                .find(|kernel| kernel.name() == name)
                .ok_or_else(|| not_found(name))?;
            Ok((
                code,
                Expected::Host(code.parameters()),
                Device::host().info().limits,
            ))
        })?;
        Ok(Kernel { code, kernel })
    }

    /// Looks up a global, as an array of `T`. Every launch from this module counts as a use of it.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        // SAFETY: the module owns the global's memory, which is as long as its initial value.
        unsafe {
            self.module.global(name, |module, _| {
                let found = module
                    .globals
                    .iter()
                    .find(|(global, _)| global.name() == name);
                found
                    .map(|(global, memory)| (memory.address(), global.initial().len()))
                    .ok_or_else(|| not_found(name))
            })
        }
    }
}

fn not_found(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the module has no `{name}`"))
}
