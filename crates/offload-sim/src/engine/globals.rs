//! A loaded module's variables.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use offload_interpreter::Storage;

use super::memory::{Allocation, Place, Request};
use super::{Handle, State};

/// The name in the ledger of a module's variable.
pub(crate) const GLOBAL: &str = "module global";

/// The variables of one loaded module, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globals(BTreeMap<String, Global>);

#[derive(Clone, Copy, Debug)]
struct Global {
    address: u64,
    set_by_cpu_build: bool,
}

impl Globals {
    pub fn address(&self, name: &str) -> Option<u64> {
        self.0.get(name).map(|global| global.address)
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        let found = self.0.iter().find(|(_, it)| it.address == address);
        found.map(|(name, _)| name.as_str())
    }
}

impl State {
    /// Gives `module` its own copy of each of the image's globals, as `(name, size)`. They start as
    /// the CPU builds of `kernels` declare them, or as zeros until
    /// [`initialize_global`](Self::initialize_global). Gives `None` if memory is full.
    pub fn load_globals(
        &mut self,
        module: Handle,
        device: usize,
        declared: &[(&str, usize)],
        kernels: &[&str],
    ) -> Option<Globals> {
        self.load_globals_at(module, device, declared, kernels, |_| None)
    }

    /// As [`load_globals`](Self::load_globals), for code that expects them at certain addresses.
    pub fn load_globals_at(
        &mut self,
        module: Handle,
        device: usize,
        declared: &[(&str, usize)],
        kernels: &[&str],
        address_of: impl Fn(&str) -> Option<u64>,
    ) -> Option<Globals> {
        // A CPU build may use variables that the GPU compiler removed.
        let builds = kernels.iter().filter_map(|name| self.kernels.get(name));
        let tables: Vec<_> = builds.map(|build| build.globals.clone()).collect();
        let on_cpu = tables
            .iter()
            .flat_map(|it| it.iter())
            .map(|it| (&*it.name, it.initial.len()));
        let all: Vec<_> = declared.iter().copied().chain(on_cpu).collect();

        let mut globals = Globals::default();
        for &(name, size) in &all {
            if globals.address(name).is_some() {
                continue;
            }
            let initial = self.kernels.initial_value(name, kernels.iter().copied());
            let mut bytes = initial.unwrap_or_default().to_vec();
            bytes.truncate(size);
            let (owner, device, len) = (Some(module), Some(device), size.max(1) as u64);
            let request = Request {
                kind: GLOBAL,
                owner,
                device,
                place: Place::Device,
                len,
            };
            let &mut Allocation {
                handle,
                base,
                ref block,
                ..
            } = self.allocate_on_device(request, address_of(name))?;
            // SAFETY: the block is new, and holds `size` bytes, which `bytes` does not exceed.
            unsafe {
                block.data().write_bytes(0, size);
                block.data().copy_from(bytes.as_ptr(), bytes.len());
            }
            self.objects.get_mut(handle)?.internal = true;
            let mut on_cpu = tables.iter().flat_map(|it| it.iter());
            let global = Global {
                address: base,
                set_by_cpu_build: on_cpu.any(|it| it.name == name),
            };
            globals.0.insert(name.into(), global);
        }
        Some(globals)
    }

    /// Gives a global the value that its image declares, unless its module's CPU build gave it one.
    pub fn initialize_global(&mut self, globals: &Globals, name: &str, value: &[u8]) {
        let global = globals.0.get(name).filter(|it| !it.set_by_cpu_build);
        if let Some(allocation) = global.and_then(|it| self.memory.find(it.address)) {
            for (byte, &value) in allocation.block.bytes().iter().zip(value) {
                byte.store(value, Ordering::Relaxed);
            }
        }
    }
}
