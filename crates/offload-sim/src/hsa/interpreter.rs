//! Running a dispatch packet's kernel from its code object.

use std::mem::offset_of;

use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;
use offload_interpreter::amdgpu::{self, Failure};
use offload_interpreter::{FaultKind, Region};

use super::packet::Slot;
use super::queue::{PRIVATE_BASE, SHARED_BASE};
use super::symbol::Kernel;
use crate::engine::Call;
use crate::engine::image_launch::Runner;

/// A dispatch packet, and where it came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub device: usize,
    /// The address of the `hsa_queue_t`.
    pub queue: u64,
    pub id: u64,
    /// The packet's address in the ring.
    pub address: u64,
    pub slot: Slot,
}

/// `kernarg` is a copy of the argument block. It is a violation if the block changes.
pub(super) fn runner(kernel: &Kernel, origin: Origin, kernarg: &[u8]) -> Result<Runner, String> {
    let code = kernel.code.as_ref().map_err(String::clone)?;
    let kernel = amdgpu::Kernel::new(code, &kernel.info.symbol)?;
    let word = |offset: usize| origin.slot[offset / 4];
    let at = offset_of!(Packet, kernarg_address);
    let dispatch = amdgpu::Dispatch {
        id: origin.id,
        packet: origin.address,
        queue: origin.queue,
        kernarg: u64::from(word(at + 4)) << 32 | u64::from(word(at)),
        group_segment_size: word(offset_of!(Packet, group_segment_size)),
        private_segment_size: word(offset_of!(Packet, private_segment_size)),
        shared_aperture: SHARED_BASE,
        private_aperture: PRIVATE_BASE,
    };
    let packet = origin.slot.map(u32::to_le_bytes);
    let constants = [
        Region::new("the argument block", dispatch.kernarg, kernarg),
        Region::new(
            "the dispatch packet",
            dispatch.packet,
            packet.as_flattened(),
        ),
    ];
    Ok(Box::new(move |mut launch| {
        launch.buffers.extend(constants.map(|region| Region {
            writable: false,
            ..region
        }));
        let Err(Failure { fault, address }) = kernel.run(&dispatch, launch) else {
            return Ok(());
        };
        if is_memory_fault(fault.kind) {
            Call::lock().hsa().events.note_fault(origin.device, address);
        }
        Err(fault)
    }))
}

/// Whether the application hears of it by a memory fault event, and not by a queue's error.
pub(super) fn is_memory_fault(kind: FaultKind) -> bool {
    use FaultKind::{IllegalAddress, OutOfBounds, ReadOnly};
    matches!(kind, IllegalAddress | OutOfBounds | ReadOnly)
}
