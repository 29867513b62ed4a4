//! Running a kernel's CPU build on arguments that a driver decoded.

use std::ffi::c_void;
use std::sync::Arc;

use super::block::Block;
use super::clock::Point;
use super::kernels::{CpuBuild, Group};
use super::memory::{Allocation, Place, Request};
use super::{Call, Code, Handle, Op, QueueId, Refused, State};
use crate::ledger::ViolationKind;

/// The name in the ledger of a module's variable.
pub(crate) const GLOBAL: &str = "module global";

/// A launch as a driver decoded it.
pub(crate) struct Launch<'a> {
    pub name: &'a str,
    /// The object that must outlive the launch, and whose children are the globals.
    pub module: Handle,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub shared_bytes: u32,
    /// Each explicit argument's bytes.
    pub args: &'a [&'a [u8]],
    /// Whether the device may follow a pointer into this allocation.
    pub can_reach: &'a dyn Fn(&Allocation) -> bool,
    /// What the device is lost with after a bad address.
    pub illegal_address: Code,
    /// What the device is lost with after the CPU build reports a failure.
    pub kernel_failed: Code,
}

/// The variables of one loaded module, by name and device address.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globals(Vec<(String, u64)>);

impl Globals {
    pub fn address(&self, name: &str) -> Option<u64> {
        self.0
            .iter()
            .find(|(known, _)| known == name)
            .map(|&(_, address)| address)
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Slot([u8; 16]);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

pub(crate) struct ReadyLaunch {
    build: Arc<CpuBuild>,
    module: Handle,
    groups: [u32; 3],
    group_size: [u32; 3],
    shared_bytes: u32,
    slots: Vec<Slot>,
    /// Each argument's first slot.
    starts: Vec<usize>,
    /// The handle and base of each allocation that an argument points into.
    reached: Vec<(Handle, u64)>,
    globals: Vec<u64>,
    /// The first argument that points nowhere, and its value.
    wild: Option<(usize, u64)>,
    illegal_address: Code,
    kernel_failed: Code,
}

impl State {
    /// Gives `module` its own copy of each of the image's globals, as `(name, size)`. They start as
    /// the CPU builds of `kernels` declare them, or as zeros. Gives `None` if memory is full.
    pub fn load_globals(
        &mut self,
        module: Handle,
        device: usize,
        declared: &[(&str, usize)],
        kernels: &[&str],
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
            } = self.allocate(request)?;
            // SAFETY: the block is new, and holds `size` bytes, which `bytes` does not exceed.
            unsafe {
                block.data().write_bytes(0, size);
                block.data().copy_from(bytes.as_ptr(), bytes.len());
            }
            self.objects.get_mut(handle)?.internal = true;
            globals.0.push((name.into(), base));
        }
        Some(globals)
    }

    /// The CPU build of the kernel `name`. Its absence is a violation.
    pub fn cpu_build(&mut self, name: &str) -> Result<Arc<CpuBuild>, Refused> {
        self.kernels.get(name).cloned().ok_or_else(|| {
            let what = format!(
                "kernel `{name}` has no CPU build, and the simulator runs no GPU code: \
                 use `Simulator::register` or OFFLOAD_SIM_KERNELS"
            );
            self.violation(ViolationKind::NoCpuBuild, what)
        })
    }

    /// Queues a launch. It is refused if no CPU build fits it.
    pub fn submit_launch(
        &mut self,
        queue: QueueId,
        launch: &Launch,
        globals: &Globals,
    ) -> Result<Point, Refused> {
        let build = self.cpu_build(launch.name)?;
        let fits = build.params.len() == launch.args.len()
            && (build.params.iter().zip(launch.args)).all(|(param, arg)| match param.is_pointer {
                true => arg.len() == 8,
                false => arg.len() >= param.size as usize,
            });
        if !fits {
            let what = format!(
                "the CPU build of `{}` has other parameters than the image",
                build.name
            );
            return Err(self.violation(ViolationKind::NoCpuBuild, what));
        }
        let addresses = build.globals.iter().map(|global| {
            let address = globals.address(&global.name)?;
            (self.memory.find(address)?.len >= global.initial.len() as u64).then_some(address)
        });
        let Some(addresses) = addresses.collect::<Option<Vec<_>>>() else {
            let what = format!(
                "the CPU build of `{}` has other globals than its module: register it before loading",
                build.name
            );
            return Err(self.violation(ViolationKind::NoCpuBuild, what));
        };

        let point = self.work.next_point(queue);
        let mut ready = ReadyLaunch {
            build,
            module: launch.module,
            groups: launch.groups,
            group_size: launch.group_size,
            shared_bytes: launch.shared_bytes,
            slots: Vec::with_capacity(launch.args.len()),
            starts: Vec::with_capacity(launch.args.len()),
            reached: Vec::new(),
            globals: addresses,
            wild: None,
            illegal_address: launch.illegal_address,
            kernel_failed: launch.kernel_failed,
        };
        let params = ready.build.params.clone();
        let pointers: Vec<_> = (params.iter().zip(launch.args))
            .map(|(param, &arg)| {
                Some(u64::from_ne_bytes(arg.try_into().ok()?)).filter(|_| param.is_pointer)
            })
            .collect();
        for (index, &arg) in launch.args.iter().enumerate() {
            let Some(address) = pointers[index] else {
                ready.push_arg(arg);
                continue;
            };
            let [host, bytes] = self.translate(address, launch, point, &mut ready);
            if !host.is_multiple_of(params[index].align.max(1).into()) {
                ready.wild.get_or_insert((index, address));
            }
            // A Rust kernel gets slices, and one that is written may overlap no other.
            let gaps = params.iter().zip(&pointers).filter_map(|(other, &start)| {
                let gap = start?.checked_sub(address).filter(|&gap| gap > 0)?;
                (other.is_written || params[index].is_written).then_some(gap)
            });
            let words = [host, gaps.fold(bytes, u64::min)];
            ready.push_arg(words.map(u64::to_ne_bytes).as_flattened());
        }
        self.mark_used(launch.module, point);
        self.work.push(queue, Op::Launch(ready));
        self.guard_exclusive_memory();
        Ok(point)
    }

    /// The host address behind a pointer argument, and how many bytes follow it.
    fn translate(
        &mut self,
        address: u64,
        launch: &Launch,
        point: Point,
        ready: &mut ReadyLaunch,
    ) -> [u64; 2] {
        if address == 0 {
            return [0, 0];
        }
        let found = self.memory.find_with_end(address);
        if let Some(allocation) = found.filter(|allocation| (launch.can_reach)(allocation)) {
            let &Allocation {
                handle, base, len, ..
            } = allocation;
            let words = [
                allocation.block.data() as u64 + (address - base),
                base + len - address,
            ];
            ready.reached.push((handle, base));
            self.note_memory_use(handle, base, point);
            return words;
        }
        if found.is_none() && self.memory.was_freed(address) {
            let what = format!(
                "`{}` is given {address:#x}, which is in no live allocation",
                launch.name
            );
            self.violation(ViolationKind::UseAfterFree, what);
        }
        ready.wild.get_or_insert((ready.starts.len(), address));
        [0, 0]
    }
}

impl ReadyLaunch {
    fn push_arg(&mut self, bytes: &[u8]) {
        self.starts.push(self.slots.len());
        for chunk in bytes.chunks(size_of::<Slot>()) {
            let mut slot = Slot([0; 16]);
            slot.0[..chunk.len()].copy_from_slice(chunk);
            self.slots.push(slot);
        }
    }

    pub(super) fn run(self, call: &mut Call, device: usize) {
        if let Err((code, cause)) = self.try_run(call) {
            call.device_fault(
                device,
                code,
                format!("kernel `{}` {cause}", self.build.name),
            );
        }
    }

    fn try_run(&self, call: &mut Call) -> Result<(), (Code, String)> {
        let illegal = |cause: &str| (self.illegal_address, cause.to_owned());
        if let Some((index, address)) = self.wild {
            return Err(illegal(&format!(
                "cannot reach {address:#x}, its argument {index}"
            )));
        }
        if call.objects.get(self.module).is_none() {
            return Err(illegal("was unloaded before it ran"));
        }
        // These keep the memory alive while the lock is not held.
        let mut blocks: Vec<Arc<Block>> =
            Vec::with_capacity(self.globals.len() + self.reached.len());
        let globals = self.globals.iter().map(|&base| (None, base));
        for (handle, base) in globals.chain(self.reached.iter().map(|&(it, base)| (Some(it), base)))
        {
            let allocation = call
                .memory
                .at(base)
                .filter(|it| handle.is_none_or(|h| h == it.handle));
            blocks.push(
                allocation
                    .ok_or_else(|| illegal("reached freed memory"))?
                    .block
                    .clone(),
            );
        }
        let status = call.unlocked(|| self.run_groups(&blocks[..self.globals.len()]));
        if blocks.iter().any(|block| block.was_overrun()) {
            return Err(illegal("wrote past the end of an allocation"));
        }
        status.map_err(|group| (self.kernel_failed, format!("failed in group {group:?}")))
    }

    /// Runs the groups from last to first: a device promises no order, and code that assumes one
    /// assumes the other.
    fn run_groups(&self, globals: &[Arc<Block>]) -> Result<(), [u32; 3]> {
        let globals: Vec<*mut c_void> = globals.iter().map(|block| block.data().cast()).collect();
        let slots = self.slots.as_ptr();
        let args: Vec<*const c_void> = self
            .starts
            .iter()
            .map(|&at| slots.wrapping_add(at).cast())
            .collect();
        let mut shared = vec![CacheLine([0xA5; 64]); (self.shared_bytes as usize).div_ceil(64)];
        let mut group = Group {
            id: [0; 3],
            count: self.groups,
            size: self.group_size,
            shared_bytes: self.shared_bytes,
            shared: shared.as_mut_ptr().cast(),
            globals: globals.as_ptr(),
        };
        for z in (0..self.groups[2]).rev() {
            for y in (0..self.groups[1]).rev() {
                for x in (0..self.groups[0]).rev() {
                    group.id = [x, y, z];
                    let user = self.build.user as *mut c_void;
                    // SAFETY: the arguments follow the host kernel ABI and their memory is alive.
                    // Whoever launched the kernel vouches for what it does with them.
                    if unsafe { (self.build.run)(user, &group, args.as_ptr()) } != 0 {
                        return Err(group.id);
                    }
                }
            }
        }
        Ok(())
    }
}
