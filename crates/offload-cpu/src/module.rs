//! Host kernels, with a copy of their globals.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicPtr;

use offload_core::backend::{self, Symbols};

use crate::grid::Code;
use crate::hal::Cpu;
use crate::memory::HostMemory;
use crate::{Context, Error, ErrorKind, HostKernel, Image, Kernel, Result};

#[derive(Debug)]
pub(crate) struct HostModule {
    kernels: HashMap<String, HostKernel>,
    /// Each global's memory, and its size.
    globals: HashMap<String, (HostMemory, usize)>,
    /// The globals, as kernels get them. The pointers are atomic only so as to be `Send` and `Sync`.
    global_table: Vec<AtomicPtr<u8>>,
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
            ..Symbols::default()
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
            Ok((memory, initial.len()))
        });
        let globals = globals.collect::<Result<Vec<_>>>()?;
        let global_table = globals
            .iter()
            .map(|(memory, _)| AtomicPtr::new(memory.start().as_ptr()))
            .collect();
        let kernels = image.host_kernels().iter().copied();
        let module = Self {
            kernels: symbols.kernels.iter().cloned().zip(kernels).collect(),
            globals: symbols.globals.iter().cloned().zip(globals).collect(),
            global_table,
        };
        Ok((module, symbols))
    }

    pub fn kernel(&self, name: &str) -> Result<Code> {
        Ok(Code {
            kernel: *self.kernels.get(name).ok_or_else(|| not_found(name))?,
            globals: self.global_table.as_ptr().expose_provenance(),
        })
    }

    pub fn global(&self, name: &str) -> Result<(u64, usize)> {
        let (memory, bytes) = self.globals.get(name).ok_or_else(|| not_found(name))?;
        Ok((memory.address(), *bytes))
    }
}

/// Loaded kernels and globals, from [`Context::load`].
///
/// It stays loaded for as long as any of its kernels, globals or launches needs it.
#[derive(Debug)]
pub struct Module(backend::Module<Cpu>);

backend::module_methods!(Module {
    fn kernel -> Kernel;
    fn global;
    fn close;
});

impl Module {
    pub(crate) fn load(context: &Context, image: Image<'_>) -> Result<Self> {
        context.device().check_image(image)?;
        backend::Module::load(&context.0, || HostModule::new(image)).map(Self)
    }
}

fn not_found(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the module has no `{name}`"))
}
