//! The part of a loaded module that is the same on every backend.

use std::any::type_name;
use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::typed::{AnyKernel, Kernel};
use crate::backend::{Context, Deferrable, Hal};
use crate::error::invalid;
use crate::tracking::resource::{Block, Resource};
use crate::tracking::usage::Access;
use crate::user_code::trace;
use crate::{Buffer, Error, ErrorKind, MemoryKind, Result, Signature};

/// How many names the error for a missing one lists.
const LISTED_NAMES: usize = 32;

/// The names in a module.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// The kernels.
    pub kernels: Vec<String>,
    /// The global variables.
    pub globals: Vec<String>,
    /// Whether any kernel might write a global, be it listed or private.
    pub writable_globals: bool,
    /// The kernels that might do so all the same.
    pub writers: HashSet<String>,
    /// Whether there may be more than is listed, which only the driver can find.
    pub partial: bool,
}

impl Symbols {
    /// Adds the names of another image that is loaded into the same module.
    pub fn merge(&mut self, other: &Self) {
        self.kernels.extend_from_slice(&other.kernels);
        self.globals.extend_from_slice(&other.globals);
        self.writable_globals |= other.writable_globals;
        self.writers.extend(other.writers.iter().cloned());
        self.partial |= other.partial;
    }
}

impl From<&offload_image::Description> for Symbols {
    fn from(image: &offload_image::Description) -> Self {
        let (kernels, globals) = (image.kernels.iter(), image.globals.iter());
        Self {
            kernels: kernels.map(|kernel| kernel.name.clone()).collect(),
            globals: globals.map(|global| global.name.clone()).collect(),
            writable_globals: !image.complete || image.global_writers.is_none(),
            writers: image.global_writers.iter().flatten().cloned().collect(),
            partial: !image.complete,
        }
    }
}

/// Our error for an image that cannot be loaded.
pub fn image_error(error: offload_image::Error) -> Error {
    let kind = match error.kind() {
        offload_image::ErrorKind::Incompatible => ErrorKind::IncompatibleImage,
        offload_image::ErrorKind::TooLarge => ErrorKind::TooLarge,
        _ => ErrorKind::InvalidImage,
    };
    Error::new(kind, error)
}

/// A module as its backend sees it.
///
/// # Invariants
///
/// The owner of `resource`'s block is an `H::Module`, in a context of `H`.
pub struct Module<H: Hal> {
    resource: Resource,
    symbols: Symbols,
    /// The same names, to look up.
    index: HashSet<(SymbolKind, String)>,
    /// What the driver's compiler wrote.
    pub log: String,
    owner: PhantomData<H::Module>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SymbolKind {
    Kernel,
    Global,
}

impl<H: Hal> Module<H> {
    /// Tracks the module that `load` makes in `context`.
    pub fn load(
        context: &Context<H>,
        load: impl FnOnce() -> Result<(H::Module, Symbols)>,
    ) -> Result<Self> {
        context.0.health.check()?;
        let (owner, symbols) = context.0.health.with_rollback(load)?;
        let (device, kernels) = (context.info(), &symbols.kernels);
        trace(&|| tracing::debug!(%device, ?kernels, "loaded a module"));
        let block = Block::without_memory(MemoryKind::Global, Box::new(owner));
        let is_written = symbols.writable_globals || !symbols.writers.is_empty();
        block.set_aliased(symbols.partial || !symbols.globals.is_empty() || is_written);
        let kernels = (kernels.iter()).map(|name| (SymbolKind::Kernel, name.clone()));
        let globals = (symbols.globals.iter()).map(|name| (SymbolKind::Global, name.clone()));
        Ok(Self {
            resource: Resource::new(&context.0, Arc::new(block)),
            index: kernels.chain(globals).collect(),
            symbols,
            log: String::new(),
            owner: PhantomData,
        })
    }

    /// The driver's module.
    pub fn raw(&self) -> &H::Module {
        // SAFETY: that is the owner's type, by the invariant.
        unsafe { self.resource.owner() }
    }

    /// The names in the module.
    pub fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    /// Looks up the kernel `name`, and checks its parameters against `S`.
    pub fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<H, S>> {
        self.resource.context().health.with_rollback(|| {
            let (raw, info) = self.find(SymbolKind::Kernel, name, H::find_kernel)?;
            if S::TYPED {
                info.expected.check(name, S::parameters().into_iter())?;
            }
            let writes = self.symbols.writable_globals || self.symbols.writers.contains(name);
            let access = match writes {
                true => Access::Write,
                false => Access::Read,
            };
            let (module, name) = (self.resource.clone(), name.into());
            Ok(Kernel {
                raw: Deferrable::new(Arc::new(raw)),
                any: AnyKernel {
                    module,
                    access,
                    name,
                    info,
                },
                signature: PhantomData,
            })
        })
    }

    /// Looks up the global `name`, as an array of `T`.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let (address, bytes) = self.find(SymbolKind::Global, name, H::find_global)?;
        if !bytes.is_multiple_of(size_of::<T>()) || !address.is_multiple_of(align_of::<T>() as u64)
        {
            let (element, size, align) = (type_name::<T>(), size_of::<T>(), align_of::<T>());
            return Err(invalid!(
                "global `{name}`, {bytes} bytes at {address:#x}, is not an array of `{element}`, \
                 which has size {size} and alignment {align}"
            ));
        }
        Ok(Buffer::at(
            self.resource.clone(),
            address,
            bytes.checked_div(size_of::<T>()).unwrap_or(0),
        ))
    }

    /// Waits for the module's work, drops the handle, and returns what failed if it was the last.
    pub fn close(self) -> Result<()> {
        self.resource.close()
    }

    fn find<R>(
        &self,
        kind: SymbolKind,
        name: &str,
        find: impl FnOnce(&H::Module, &CStr) -> Result<R>,
    ) -> Result<R> {
        self.resource.context().health.check()?;
        let Symbols {
            kernels,
            globals,
            partial,
            ..
        } = &self.symbols;
        let (noun, wanted, other_noun, other) = match kind {
            SymbolKind::Kernel => ("kernel", kernels, "global", SymbolKind::Global),
            SymbolKind::Global => ("global", globals, "kernel", SymbolKind::Kernel),
        };
        let names_a = |kind| self.index.contains(&(kind, name.to_owned()));
        let c_name =
            CString::new(name).map_err(|_| invalid!("the {noun} name {name:?} holds a NUL"))?;
        if names_a(other) {
            let message = format!("`{name}` is a {other_noun}, not a {noun}");
            return Err(Error::new(ErrorKind::WrongSymbolKind, message));
        }
        if names_a(kind) {
            return find(self.raw(), &c_name);
        }
        if *partial {
            match find(self.raw(), &c_name) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                found => return found,
            }
        }
        let known = match wanted.split_at_checked(LISTED_NAMES) {
            Some((listed, rest @ [_, ..])) => {
                format!("{} and {} more", listed.join(", "), rest.len())
            }
            _ if wanted.is_empty() && *partial => "names that its image does not show".into(),
            _ if wanted.is_empty() => "none".into(),
            _ => wanted.join(", "),
        };
        Err(Error::new(
            ErrorKind::NotFound,
            format!("the module has no {noun} `{name}`; it has {known}"),
        ))
    }
}

impl<H: Hal> fmt::Debug for Module<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Symbols {
            kernels, globals, ..
        } = &self.symbols;
        f.debug_struct("Module")
            .field("kernels", kernels)
            .field("globals", globals)
            .finish()
    }
}
