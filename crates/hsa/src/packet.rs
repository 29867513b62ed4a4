//! AQL packets, the commands that an agent reads from a queue.

use std::{array, mem};

use hsa_sys::{
    hsa_barrier_and_packet_t, hsa_barrier_or_packet_t, hsa_fence_scope_t as Scope,
    hsa_kernel_dispatch_packet_t, hsa_packet_header_t as Field, hsa_packet_type_t as Type,
    hsa_signal_t,
};
use offload_core::backend::Shape;

use crate::memory;

const AGENT: Scope = Scope::HSA_FENCE_SCOPE_AGENT;
const SYSTEM: Scope = Scope::HSA_FENCE_SCOPE_SYSTEM;

/// A packet of any type.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Packet {
    /// The header and the next 16 bits. Storing them hands the packet to the agent.
    pub head: u32,
    pub body: [u32; 15],
}

/// What a dispatch packet says about its kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Code {
    pub kernel_object: u64,
    pub static_shared_bytes: u32,
    pub private_bytes: u32,
}

impl Packet {
    /// Runs a kernel. `shape` is within the limits of the agent and the kernel.
    ///
    /// It signals nothing, and releases only to the agent. A later barrier does the rest.
    #[inline(always)]
    pub fn dispatch(code: Code, shape: &Shape, kernargs: u64, acquire: Scope) -> Self {
        let [x, y, z] = shape.group_size.map(|size| size as u16);
        let items: [u32; 3] = array::from_fn(|axis| shape.groups[axis] * shape.group_size[axis]);
        let packet = hsa_kernel_dispatch_packet_t {
            header: header(Type::HSA_PACKET_TYPE_KERNEL_DISPATCH, acquire, AGENT),
            setup: dimensions(shape),
            workgroup_size_x: x,
            workgroup_size_y: y,
            workgroup_size_z: z,
            reserved0: 0,
            grid_size_x: items[0],
            grid_size_y: items[1],
            grid_size_z: items[2],
            private_segment_size: code.private_bytes,
            group_segment_size: code.static_shared_bytes + shape.shared_bytes,
            kernel_object: code.kernel_object,
            kernarg_address: memory::pointer(kernargs),
            reserved2: 0,
            completion_signal: hsa_signal_t::default(),
        };
        // SAFETY: both are 64 bytes without padding, and any bits are a valid `Packet`.
        unsafe { mem::transmute::<hsa_kernel_dispatch_packet_t, Self>(packet) }
    }

    /// Completes once `awaited`, if there is one, is zero. Its fences are system-wide, because the
    /// host, a copy engine or another agent may be at the other end of either signal.
    pub fn barrier(awaited: Option<hsa_signal_t>, completion: hsa_signal_t) -> Self {
        Self::barrier_and(awaited, completion, SYSTEM)
    }

    /// Waits for a barrier on another queue of the same agent, and signals nothing.
    pub fn follow(awaited: hsa_signal_t) -> Self {
        Self::barrier_and(Some(awaited), hsa_signal_t::default(), AGENT)
    }

    fn barrier_and(awaited: Option<hsa_signal_t>, completion: hsa_signal_t, scope: Scope) -> Self {
        let mut packet = hsa_barrier_and_packet_t {
            header: header(Type::HSA_PACKET_TYPE_BARRIER_AND, scope, scope),
            completion_signal: completion,
            ..Default::default()
        };
        packet.dep_signal[0] = awaited.unwrap_or_default();
        // SAFETY: both are 64 bytes without padding, and any bits are a valid `Packet`.
        unsafe { mem::transmute::<hsa_barrier_and_packet_t, Self>(packet) }
    }

    /// Completes once any of `awaited` is zero.
    pub fn barrier_or(awaited: [hsa_signal_t; 3], completion: hsa_signal_t) -> Self {
        let mut packet = hsa_barrier_or_packet_t {
            header: header(Type::HSA_PACKET_TYPE_BARRIER_OR, SYSTEM, SYSTEM),
            completion_signal: completion,
            ..Default::default()
        };
        // In this packet, a handle of zero is a dependency that is never satisfied.
        packet.dep_signal[..awaited.len()].copy_from_slice(&awaited);
        // SAFETY: both are 64 bytes without padding, and any bits are a valid `Packet`.
        unsafe { mem::transmute::<hsa_barrier_or_packet_t, Self>(packet) }
    }
}

/// The fewest dimensions that hold the grid.
#[inline]
pub(crate) fn dimensions(shape: &Shape) -> u16 {
    let spans = |axis: usize| shape.groups[axis] > 1 || shape.group_size[axis] > 1;
    match (spans(1), spans(2)) {
        (_, true) => 3,
        (true, false) => 2,
        (false, false) => 1,
    }
}

/// Every packet waits for those before it.
#[inline]
const fn header(kind: Type, acquire: Scope, release: Scope) -> u16 {
    (kind.0 << Field::HSA_PACKET_HEADER_TYPE.0
        | 1 << Field::HSA_PACKET_HEADER_BARRIER.0
        | acquire.0 << Field::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE.0
        | release.0 << Field::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE.0) as u16
}
