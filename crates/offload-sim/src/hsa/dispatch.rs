//! What a kernel dispatch packet asks for, checked against the code object.

use std::sync::Arc;

use hsa_sys::hsa_kernel_dispatch_packet_t;
use offload_image::ParamKind;
use offload_image::amdgpu::{HiddenKind, KernelInfo};
use offload_interpreter::Grid;

use super::fence::{self, Extent, Scope};
use super::interpreter::{self, Origin};
use super::isa::MAX_GROUP_SIZE;
use super::memory::can_reach;
use super::packet::{Rejection, ensure};
use super::pool::GROUP_SEGMENT_SIZE;
use super::queue::{PRIVATE_BASE, SHARED_BASE};
use super::runtime::Runtime;
use super::status::{
    self, EXCEPTION, INCOMPATIBLE_ARGUMENTS, INVALID_ALLOCATION, INVALID_ARGUMENT,
    INVALID_CODE_OBJECT, MEMORY_FAULT,
};
use super::symbol::{Definition, Kernel, Symbol};
use super::transfer::Transfer;
use crate::engine::bounds::Bounds;
use crate::engine::launch::Launch;
use crate::engine::memory::Place;
use crate::engine::{Handle, Point, QueueId, State};
use crate::kind;
use crate::ledger::ViolationKind;

pub(super) struct Dispatch {
    origin: Origin,
    executable: Handle,
    kernel: Arc<Kernel>,
    shape: Shape,
    kernarg_address: u64,
    /// The argument block when the doorbell rang.
    kernarg: Vec<u8>,
    /// `None` unless it is one of the `hsa` crate's own kernels.
    transfer: Option<Transfer>,
    bounds: Vec<Bounds>,
    /// The memory that it is given, and its variables.
    buffers: Vec<Buffer>,
}

struct Buffer {
    extent: Extent,
    is_on_host: bool,
    is_written: bool,
}

struct Shape {
    dimensions: u16,
    groups: [u32; 3],
    group_size: [u32; 3],
    shared_bytes: u32,
}

impl Dispatch {
    pub fn check(
        state: &mut State,
        origin: Origin,
        packet: &hsa_kernel_dispatch_packet_t,
    ) -> Result<Self, Rejection> {
        let device = origin.device;
        let symbol = state
            .object::<Symbol>(packet.kernel_object)
            .or(Err(Rejection::recorded(INVALID_CODE_OBJECT)))?;
        let (Definition::Kernel(kernel), true) = (&symbol.definition, symbol.device == device)
        else {
            let what = format!(
                "`{}` is not a kernel that was loaded for GPU {device}",
                symbol.name
            );
            return Err(Rejection::new(INVALID_CODE_OBJECT, what));
        };
        let (executable, kernel) = (symbol.executable, kernel.clone());
        let shape = Shape::check(packet, &kernel.info)?;
        let kernarg_address = packet.kernarg_address as u64;
        check_kernarg(state, device, kernarg_address, &kernel)?;
        let kernarg = read(state, kernarg_address, kernel.info.kernarg_size).unwrap_or_default();
        shape.check_hidden_arguments(&kernel.info, &kernarg, origin.queue)?;
        let mut dispatch = Self {
            origin,
            executable,
            kernel,
            shape,
            kernarg_address,
            kernarg,
            transfer: None,
            bounds: state.take_bounds(),
            buffers: Vec::new(),
        };
        let numbers: Vec<_> = dispatch.arguments().map(number).collect();
        if let Some(transfer) = Transfer::decode(&dispatch.kernel.info.name, &numbers) {
            let is_interpreted = state.driver::<Runtime>().settings.interprets_transfers;
            dispatch.transfer = (!is_interpreted).then_some(transfer);
            dispatch.bounds = transfer.bounds();
        }
        dispatch.find_buffers(state);
        Ok(dispatch)
    }

    fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        self.kernel
            .info
            .params
            .iter()
            .map(|param| &self.kernarg[param.offset.unwrap_or(0)..][..param.size])
    }

    fn find_buffers(&mut self, state: &mut State) {
        let Kernel { info, globals, .. } = &*self.kernel;
        let build = state.kernels.get(&info.name).cloned();
        let (is_pointer, variables): (Vec<_>, Vec<_>) = match &build {
            Some(build) => (
                build.params.iter().map(|it| it.is_pointer).collect(),
                (build
                    .globals
                    .iter()
                    .filter_map(|it| globals.address(&it.name)))
                .collect(),
            ),
            None => (
                (info.params.iter().map(|it| it.kind == ParamKind::Pointer)).collect(),
                self.kernel.variables.to_vec(),
            ),
        };
        let pointers = (0..).zip(self.arguments()).zip(is_pointer);
        let pointers = pointers.filter(|&(_, is)| is).map(|((index, bytes), _)| {
            let bounds = self.bounds.iter().find(|it| it.argument == index);
            (number(bytes), bounds.copied())
        });
        let reached = (self.bounds.iter()).filter(|it| it.argument == Bounds::REACHED);
        let addresses: Vec<_> = pointers
            .chain(reached.map(|&bounds| (bounds.address, Some(bounds))))
            .chain(variables.into_iter().map(|address| (address, None)))
            .filter(|&(address, bounds)| address != 0 && bounds.is_none_or(|it| it.len > 0))
            .collect();
        for (address, bounds) in addresses {
            let Some(found) = state
                .memory
                .find_with_end(address)
                .filter(|it| can_reach(self.origin.device, it))
            else {
                // The engine faults on it when a CPU build runs. An image may never follow it.
                if build.is_some() {
                    state.hsa().events.note_fault(self.origin.device, address);
                }
                continue;
            };
            let whole = found.base..found.base + found.len;
            self.buffers.push(Buffer {
                extent: Extent {
                    allocation: found.handle,
                    addresses: bounds.map_or(whole, |it| address..address.saturating_add(it.len)),
                },
                is_on_host: found.place == Place::Host,
                is_written: bounds.is_none_or(|it| it.writable),
            });
        }
    }

    pub fn submit(&self, state: &mut State, lane: QueueId) -> Result<(), Rejection> {
        let device = self.origin.device;
        if let Some(transfer) = self.transfer {
            state.mark_used(self.executable, state.work.next_point(lane));
            return transfer.submit(state, device, lane);
        }
        let launch = Launch {
            name: &self.kernel.info.name,
            module: self.executable,
            grid: Grid {
                groups: self.shape.groups,
                group_size: self.shape.group_size,
                shared_bytes: self.shape.shared_bytes,
            },
            args: &self.arguments().collect::<Vec<_>>(),
            bounds: &self.bounds,
            can_reach: Arc::new(move |allocation| can_reach(device, allocation)),
            image: &|| interpreter::runner(&self.kernel, self.origin, &self.kernarg),
            status_of: |fault| match interpreter::is_memory_fault(fault) {
                true => status::code(MEMORY_FAULT),
                false => status::code(EXCEPTION),
            },
        };
        state
            .submit_launch(lane, &launch, &self.kernel.globals)
            .map(drop)
            .or(Err(Rejection::recorded(EXCEPTION)))
    }

    /// Notes that the arguments are in use until `end`. The engine does so for what they point to.
    pub fn mark_used(&self, state: &mut State, end: Point) {
        for buffer in self.buffers.iter().filter(|it| it.is_on_host) {
            fence::lend(state, &buffer.extent, end);
        }
        if let Some(allocation) = state
            .memory
            .find(self.kernarg_address)
            .filter(|_| !self.kernarg.is_empty())
        {
            state.mark_used(allocation.handle, end);
        }
    }

    pub fn start(&self, state: &mut State, acquire: Scope) {
        state.hsa().fences.acquire(self.origin.device, acquire);
        for buffer in &self.buffers {
            fence::check_visible(state, &buffer.extent, Some(self.origin.device));
        }
    }

    /// A kernel may read its arguments, and follow them, at any time up to here.
    pub fn finish(&self, state: &mut State) {
        let name = &self.kernel.info.name;
        if !self.kernarg.is_empty()
            && read(state, self.kernarg_address, self.kernarg.len()).as_ref() != Some(&self.kernarg)
        {
            state.violation(
                ViolationKind::Race,
                format_args!("the arguments of `{name}` changed before it completed"),
            );
        }
        for buffer in &self.buffers {
            let address = buffer.extent.addresses.start;
            if state
                .memory
                .find(address)
                .is_some_and(|it| !can_reach(self.origin.device, it))
            {
                let what = format!("`{name}` lost its access to {address:#x} before it completed");
                state.violation(ViolationKind::FreedWhileInUse, what);
            }
            if buffer.is_written {
                let fences = &mut state.hsa().fences;
                fences.kernel_wrote(&buffer.extent, self.origin.device, buffer.is_on_host);
            }
            if buffer.is_on_host {
                fence::take_back(state, &buffer.extent);
            }
        }
    }
}

fn check_kernarg(
    state: &State,
    device: usize,
    address: u64,
    kernel: &Kernel,
) -> Result<(), Rejection> {
    let (size, alignment) = (
        kernel.info.kernarg_size as u64,
        kernel.kernarg_alignment() as u64,
    );
    if size == 0 {
        return Ok(());
    }
    let Some(block) = state
        .memory
        .find(address)
        .filter(|it| it.kind == kind::KERNARG_MEMORY)
    else {
        return Err(Rejection::new(
            MEMORY_FAULT,
            format!("its arguments at {address:#x} are not in a kernarg pool"),
        ));
    };
    ensure!(
        can_reach(device, block),
        MEMORY_FAULT,
        "GPU {device} was not allowed access to its arguments"
    );
    ensure!(
        address + size <= block.base + block.len,
        MEMORY_FAULT,
        "its {size} bytes of arguments leave their allocation"
    );
    ensure!(
        address.is_multiple_of(alignment),
        INVALID_ARGUMENT,
        "its arguments are not aligned to {alignment} bytes"
    );
    Ok(())
}

/// Copies part of a live allocation.
pub(super) fn read(state: &State, address: u64, len: usize) -> Option<Vec<u8>> {
    let found = state
        .memory
        .find(address)
        .filter(|it| address + len as u64 <= it.base + it.len)?;
    // SAFETY: the range is inside the block.
    Some(
        unsafe {
            std::slice::from_raw_parts(found.block.data().add((address - found.base) as usize), len)
        }
        .to_vec(),
    )
}

/// A little-endian integer of up to 8 bytes.
fn number(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Shape {
    fn check(
        packet: &hsa_kernel_dispatch_packet_t,
        kernel: &KernelInfo,
    ) -> Result<Self, Rejection> {
        let dimensions = packet.setup;
        let grid = [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z];
        let group_size = [
            packet.workgroup_size_x,
            packet.workgroup_size_y,
            packet.workgroup_size_z,
        ]
        .map(u32::from);
        ensure!(
            dimensions != 0,
            INCOMPATIBLE_ARGUMENTS,
            "it has 0 dimensions"
        );
        let beyond = usize::from(dimensions)..;
        ensure!(
            grid[beyond.clone()]
                .iter()
                .chain(&group_size[beyond])
                .all(|&size| size == 1),
            INCOMPATIBLE_ARGUMENTS,
            "a grid of {grid:?} in groups of {group_size:?} has more than {dimensions} dimensions"
        );
        let items: u64 = group_size.map(u64::from).iter().product();
        let limit = kernel.max_flat_workgroup_size.min(MAX_GROUP_SIZE);
        ensure!(
            (1..=limit.into()).contains(&items),
            INVALID_ARGUMENT,
            "a group has {items} items, not 1 to {limit}"
        );
        if let Some(required) = kernel.required_workgroup_size {
            ensure!(
                group_size == required,
                INVALID_ARGUMENT,
                "the kernel needs groups of {required:?}"
            );
        }
        ensure!(
            (0..3).all(|axis| grid[axis] >= group_size[axis]),
            INVALID_ARGUMENT,
            "a grid of {grid:?} items is smaller than one group of {group_size:?}"
        );
        if (0..3).any(|axis| !grid[axis].is_multiple_of(group_size[axis])) {
            let what = format!(
                "only whole groups are simulated, and {group_size:?} does not divide {grid:?} items"
            );
            return Err(Rejection {
                status: EXCEPTION,
                violation: Some((ViolationKind::NoCpuBuild, what)),
            });
        }

        let (fixed, given) = (kernel.group_segment_size, packet.group_segment_size);
        ensure!(
            (fixed..=GROUP_SEGMENT_SIZE).contains(&given),
            INVALID_ALLOCATION,
            "its group segment has {given} bytes, not {fixed} to {GROUP_SEGMENT_SIZE}"
        );
        let shared_bytes = given - fixed;
        let (fixed, given) = (kernel.private_segment_size, packet.private_segment_size);
        ensure!(
            given >= fixed,
            INVALID_ALLOCATION,
            "its private segment has {given} bytes, and the kernel needs {fixed}"
        );
        ensure!(
            given > fixed || !kernel.uses_dynamic_stack,
            INVALID_ALLOCATION,
            "its private segment has no room for a stack"
        );
        let groups = std::array::from_fn(|axis| grid[axis] / group_size[axis]);
        Ok(Self {
            dimensions,
            groups,
            group_size,
            shared_bytes,
        })
    }

    /// GPU code takes its geometry from these, wherever the code object's version puts them.
    fn check_hidden_arguments(
        &self,
        kernel: &KernelInfo,
        kernarg: &[u8],
        queue_address: u64,
    ) -> Result<(), Rejection> {
        for hidden in &kernel.hidden {
            let expected: u64 = match hidden.kind {
                HiddenKind::BlockCount(axis) => self.groups[axis].into(),
                HiddenKind::GroupSize(axis) => self.group_size[axis].into(),
                HiddenKind::Remainder(_) | HiddenKind::GlobalOffset(_) => 0,
                HiddenKind::GridDims => self.dimensions.into(),
                HiddenKind::DynamicLdsSize => self.shared_bytes.into(),
                HiddenKind::PrivateBase => PRIVATE_BASE.into(),
                HiddenKind::SharedBase => SHARED_BASE.into(),
                HiddenKind::QueuePtr => queue_address,
                // Only GPU code would use the services, such as hostcall.
                _ => continue,
            };
            let found = number(&kernarg[hidden.offset..][..hidden.size]);
            ensure!(
                found == expected,
                INCOMPATIBLE_ARGUMENTS,
                "the hidden argument {:?} of `{}` is {found}, and the packet implies {expected}",
                hidden.kind,
                kernel.name
            );
        }
        Ok(())
    }
}
