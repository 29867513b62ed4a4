//! Running a kernel's CPU build on arguments that a driver decoded.

use std::ffi::c_void;
use std::sync::Arc;

use offload_interpreter::{Fault, FaultKind, Grid};

use super::block::Block;
use super::clock::Point;
use super::globals::Globals;
use super::kernels::{CpuBuild, Group};
use super::launch::Launch;
use super::memory::Allocation;
use super::{Call, Handle, Refused, State};
use crate::ledger::ViolationKind;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Slot([u8; 16]);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

pub(super) struct CpuLaunch {
    build: Arc<CpuBuild>,
    grid: Grid,
    slots: Vec<Slot>,
    /// Each argument's first slot.
    starts: Vec<usize>,
    /// The handle and base of each allocation that an argument points into, or that is reached.
    reached: Vec<(Handle, u64)>,
    globals: Vec<u64>,
    /// The first argument that points nowhere, and its value.
    wild: Option<(usize, u64)>,
}

impl State {
    /// Prepares the launch that will be `point`. It is refused if `build` does not fit it.
    pub(super) fn prepare_cpu_launch(
        &mut self,
        build: Arc<CpuBuild>,
        launch: &Launch,
        globals: &Globals,
        point: Point,
    ) -> Result<CpuLaunch, Refused> {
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

        let mut ready = CpuLaunch {
            build,
            grid: launch.grid,
            slots: Vec::with_capacity(launch.args.len()),
            starts: Vec::with_capacity(launch.args.len()),
            reached: Vec::new(),
            globals: addresses,
            wild: None,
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
        for bounds in launch.reached() {
            let allocation = self.use_argument(bounds.address, launch, point);
            (ready.reached).extend(allocation.map(|it| (it.handle, it.base)));
        }
        Ok(ready)
    }

    /// The host address behind a pointer argument, and how many bytes follow it.
    fn translate(
        &mut self,
        address: u64,
        launch: &Launch,
        point: Point,
        ready: &mut CpuLaunch,
    ) -> [u64; 2] {
        if address == 0 {
            return [0, 0];
        }
        if let Some(allocation) = self.use_argument(address, launch, point) {
            let &Allocation {
                handle, base, len, ..
            } = allocation;
            ready.reached.push((handle, base));
            return [
                allocation.block.data() as u64 + (address - base),
                base + len - address,
            ];
        }
        ready.wild.get_or_insert((ready.starts.len(), address));
        [0, 0]
    }
}

impl CpuLaunch {
    fn push_arg(&mut self, bytes: &[u8]) {
        self.starts.push(self.slots.len());
        for chunk in bytes.chunks(size_of::<Slot>()) {
            let mut slot = Slot([0; 16]);
            slot.0[..chunk.len()].copy_from_slice(chunk);
            self.slots.push(slot);
        }
    }

    pub(super) fn run(&self, call: &mut Call) -> Result<(), Fault> {
        let fault = |kind, cause: &str| Fault {
            kind,
            message: format!("kernel `{}` {cause}", self.build.name),
        };
        let illegal = |cause: &str| fault(FaultKind::IllegalAddress, cause);
        if let Some((index, address)) = self.wild {
            return Err(illegal(&format!(
                "cannot reach {address:#x}, its argument {index}"
            )));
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
        status.map_err(|group| fault(FaultKind::Trap, &format!("failed in group {group:?}")))
    }

    fn run_groups(&self, globals: &[Arc<Block>]) -> Result<(), [u32; 3]> {
        let globals: Vec<*mut c_void> = globals.iter().map(|block| block.data().cast()).collect();
        let slots = self.slots.as_ptr();
        let args: Vec<*const c_void> = self
            .starts
            .iter()
            .map(|&at| slots.wrapping_add(at).cast())
            .collect();
        let mut shared =
            vec![CacheLine([0xA5; 64]); (self.grid.shared_bytes as usize).div_ceil(64)];
        let mut group = Group {
            id: [0; 3],
            count: self.grid.groups,
            size: self.grid.group_size,
            shared_bytes: self.grid.shared_bytes,
            shared: shared.as_mut_ptr().cast(),
            globals: globals.as_ptr(),
        };
        for id in self.grid.groups_in_order() {
            group.id = id;
            let user = self.build.user as *mut c_void;
            // SAFETY: the arguments follow the host kernel ABI and their memory is alive.
            // Whoever launched the kernel vouches for what it does with them.
            if unsafe { (self.build.run)(user, &group, args.as_ptr()) } != 0 {
                return Err(id);
            }
        }
        Ok(())
    }
}
