//! Writing packets and kernel arguments.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_sys::*;
use offload_image::amdgpu::{self, HiddenKind, KernelInfo};
use offload_kernels::{conformance, saxpy};

use crate::client::{Client, NO_SIGNAL};

pub const DISPATCH: u16 = 2;
pub const BARRIER_AND: u16 = 3;
pub const BARRIER_OR: u16 = 5;
pub const BARRIER_BIT: u16 = 1 << 8;
pub const AGENT: u16 = 1;
pub const SYSTEM: u16 = 2;
/// The header bits of a packet that follows all before it and is fenced for everyone.
pub const ORDERED: u16 = BARRIER_BIT | fences(SYSTEM, SYSTEM);

pub type Packet = hsa_kernel_dispatch_packet_t;

pub const fn fences(acquire: u16, release: u16) -> u16 {
    acquire << 9 | release << 11
}

pub struct Kernel {
    pub executable: hsa_executable_t,
    pub object: u64,
    pub info: KernelInfo,
}

impl Kernel {
    /// Writes the low bytes of `value` over a hidden argument, if the kernel has it.
    pub fn set_hidden(&self, packet: &Packet, kind: HiddenKind, value: u64) {
        if let Some(hidden) = self.info.hidden.iter().find(|it| it.kind == kind) {
            write(packet, hidden.offset, hidden.size, value);
        }
    }

    pub fn set_argument(&self, packet: &Packet, index: usize, value: u64) {
        let param = &self.info.params[index];
        write(packet, param.offset.unwrap(), param.size, value);
    }
}

fn write(packet: &Packet, offset: usize, size: usize, value: u64) {
    // SAFETY: the arguments have a page of their own.
    unsafe {
        packet
            .kernarg_address
            .cast::<u8>()
            .add(offset)
            .copy_from(value.to_le_bytes()[..size].as_ptr(), size)
    };
}

pub fn barrier(header: u16, after: &[hsa_signal_t], completion_signal: hsa_signal_t) -> Packet {
    let dep_signal = std::array::from_fn(|index| after.get(index).copied().unwrap_or(NO_SIGNAL));
    let packet = hsa_barrier_and_packet_t {
        header,
        dep_signal,
        completion_signal,
        ..Default::default()
    };
    // SAFETY: both are 64 bytes of integers and pointers.
    unsafe { std::mem::transmute(packet) }
}

pub fn slot(queue: *mut hsa_queue_t, id: u64) -> *mut Packet {
    // SAFETY: the queue is live, and its ring has `size` slots.
    unsafe {
        (*queue)
            .base_address
            .cast::<Packet>()
            .add((id % u64::from((*queue).size)) as usize)
    }
}

/// Writes the body, and then publishes the header.
pub fn write_packet(queue: *mut hsa_queue_t, id: u64, packet: &Packet) {
    let (slot, words) = (
        slot(queue, id).cast::<u32>(),
        std::ptr::from_ref(packet).cast::<u32>(),
    );
    // SAFETY: both are 16 aligned words.
    unsafe {
        slot.add(1).copy_from(words.add(1), 15);
        AtomicU32::from_ptr(slot).store(*words, Ordering::Release);
    }
}

impl Client {
    pub fn kernel(&self, bytes: &'static [u8], name: &str) -> Kernel {
        let executable = self.load(bytes);
        let symbol = self.symbol(executable, &format!("{name}.kd"));
        let attribute = hsa_executable_symbol_info_t::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT;
        let object = get!(
            self,
            hsa_executable_symbol_get_info(symbol, attribute) as u64
        );
        let kernels = amdgpu::select(bytes, &["gfx90a:xnack-", "gfx1100", "gfx942"])
            .unwrap()
            .kernels;
        Kernel {
            executable,
            object,
            info: kernels.into_iter().find(|it| it.name == name).unwrap(),
        }
    }

    /// A correct one-dimensional dispatch, with a signal and an argument block of its own.
    pub fn packet(
        &self,
        kernel: &Kernel,
        groups: u32,
        group_size: u16,
        arguments: &[u64],
    ) -> Packet {
        let packet = Packet {
            header: DISPATCH | ORDERED,
            setup: 1,
            workgroup_size_x: group_size,
            workgroup_size_y: 1,
            workgroup_size_z: 1,
            grid_size_x: groups * u32::from(group_size),
            grid_size_y: 1,
            grid_size_z: 1,
            private_segment_size: kernel.info.private_segment_size,
            group_segment_size: kernel.info.group_segment_size,
            kernel_object: kernel.object,
            kernarg_address: self.kernarg(),
            completion_signal: self.signal(1),
            ..Default::default()
        };
        arguments
            .iter()
            .enumerate()
            .for_each(|(index, &value)| kernel.set_argument(&packet, index, value));
        for hidden in kernel.info.hidden.iter().filter(|it| it.size <= 8) {
            let value = match hidden.kind {
                HiddenKind::BlockCount(0) => groups.into(),
                HiddenKind::GroupSize(0) => group_size.into(),
                HiddenKind::BlockCount(_) | HiddenKind::GroupSize(_) | HiddenKind::GridDims => 1,
                _ => 0,
            };
            write(&packet, hidden.offset, hidden.size, value);
        }
        packet
    }

    pub fn saxpy_kernel(&self) -> Kernel {
        self.kernel(saxpy::HSACO_GFX90A, "saxpy")
    }

    /// `y += 2 * x` on four elements.
    pub fn saxpy(&self, kernel: &Kernel, x: *mut c_void, y: *mut c_void) -> Packet {
        self.packet(
            kernel,
            2,
            2,
            &[2_f32.to_bits().into(), x as u64, y as u64, 4],
        )
    }

    /// `*target = value`, on a `u32`.
    pub fn poke(&self, target: *mut c_void, value: u32) -> Packet {
        self.packet(
            &self.kernel(conformance::HSACO_GFX90A, "poke"),
            1,
            1,
            &[target as u64, value.into()],
        )
    }

    pub fn ring(&self, queue: *mut hsa_queue_t, id: u64) {
        // SAFETY: the queue is live.
        let doorbell = unsafe { (*queue).doorbell_signal };
        call!(self, hsa_signal_store_screlease(doorbell, id as i64));
    }

    /// Waits for a free slot, fills it and rings.
    pub fn submit(&self, queue: *mut hsa_queue_t, packet: &Packet) {
        let id = call!(self, hsa_queue_add_write_index_relaxed(queue, 1));
        while id - call!(self, hsa_queue_load_read_index_scacquire(queue)) >= 64 {}
        write_packet(queue, id, packet);
        self.ring(queue, id);
    }

    /// As [`submit`](Self::submit), but it lets no work run.
    pub fn push(&self, queue: *mut hsa_queue_t, packet: &Packet) {
        let id = call!(self, hsa_queue_add_write_index_relaxed(queue, 1));
        write_packet(queue, id, packet);
        self.ring(queue, id);
    }

    /// Runs a packet on a new queue, and gives its signal's last value.
    pub fn run(&self, packet: &Packet) -> i64 {
        self.push(self.queue(), packet);
        self.wait(packet.completion_signal)
    }
}
