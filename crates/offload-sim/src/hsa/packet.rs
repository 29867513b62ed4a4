//! The ring's memory, and the format of the packets in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_sys::{
    hsa_barrier_and_packet_t, hsa_kernel_dispatch_packet_t, hsa_packet_header_t as Field,
    hsa_packet_type_t as Type, hsa_status_t,
};

use super::fence::Scope;
use super::status::INVALID_PACKET;
use crate::engine::Handle;
use crate::engine::block::Block;
use crate::ledger::ViolationKind;

const PACKET_SIZE: usize = 64;
const INVALID: u32 = Type::HSA_PACKET_TYPE_INVALID.0;
/// The header's bits from here on are reserved.
const HEADER_BITS: u32 = 13;

/// A packet's bytes.
pub(super) type Slot = [u32; PACKET_SIZE / 4];

pub(super) struct Ring {
    block: Arc<Block>,
    offset: usize,
    pub size: u64,
}

impl Ring {
    pub fn bytes(size: u32) -> usize {
        size as usize * PACKET_SIZE
    }

    /// Marks every packet invalid, and leaves junk in the rest of it.
    ///
    /// # Safety
    ///
    /// `block` must have [`bytes`](Self::bytes) aligned bytes at `offset`.
    pub unsafe fn new(block: Arc<Block>, offset: usize, size: u32) -> Self {
        let ring = Self {
            block,
            offset,
            size: size.into(),
        };
        (0..ring.size).for_each(|id| ring.invalidate(id));
        ring
    }

    pub fn base(&self) -> *mut u8 {
        self.block.data().wrapping_add(self.offset)
    }

    pub fn address(&self, id: u64) -> u64 {
        self.words(id).as_ptr() as u64
    }

    fn words(&self, id: u64) -> &[AtomicU32; PACKET_SIZE / 4] {
        // SAFETY: the slot is inside the block, by the contract of `new`, and atomics may be shared.
        unsafe {
            &*self
                .base()
                .add((id % self.size) as usize * PACKET_SIZE)
                .cast()
        }
    }

    /// The packet, unless its header is still invalid.
    pub fn read(&self, id: u64) -> Option<Slot> {
        let words = self.words(id);
        let is_valid = words[0].load(Ordering::Acquire) & 0xFF != INVALID;
        is_valid.then(|| words.each_ref().map(|word| word.load(Ordering::Relaxed)))
    }

    pub fn invalidate(&self, id: u64) {
        self.words(id)[0].store(INVALID, Ordering::Release);
    }
}

/// Why a packet cannot run.
pub(super) struct Rejection {
    /// What the queue fails with.
    pub status: hsa_status_t,
    /// What to enter in the ledger, unless it is there already.
    pub violation: Option<(ViolationKind, String)>,
}

impl Rejection {
    pub fn new(status: hsa_status_t, what: impl Into<String>) -> Self {
        Self {
            status,
            violation: Some((ViolationKind::Misuse, what.into())),
        }
    }

    pub fn recorded(status: hsa_status_t) -> Self {
        Self {
            status,
            violation: None,
        }
    }
}

/// Rejects a packet unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $status:expr, $($what:tt)+) => {
        if !$condition {
            return Err($crate::hsa::packet::Rejection::new($status, format!($($what)+)));
        }
    };
}
pub(super) use ensure;

pub(super) struct Packet {
    /// Whether it starts only once every earlier packet has completed.
    pub barrier: bool,
    pub acquire: Scope,
    pub release: Scope,
    /// Its signal, or 0.
    pub completion: Handle,
    pub body: Body,
}

pub(super) enum Body {
    Dispatch(hsa_kernel_dispatch_packet_t),
    /// The signals of which all must reach 0.
    BarrierAnd(Vec<Handle>),
    /// The signals of which one must reach 0.
    BarrierOr(Vec<Handle>),
}

impl Packet {
    pub fn decode(slot: Slot) -> Result<Self, Rejection> {
        // SAFETY: both are 64 bytes of integers and pointers. Barrier-OR has barrier-AND's layout.
        let (dispatch, barrier) = unsafe {
            (
                std::mem::transmute::<Slot, hsa_kernel_dispatch_packet_t>(slot),
                std::mem::transmute::<Slot, hsa_barrier_and_packet_t>(slot),
            )
        };
        let header = u32::from(dispatch.header);
        let dependencies = || {
            barrier
                .dep_signal
                .iter()
                .map(|it| it.handle)
                .filter(|&it| it != 0)
                .collect()
        };
        let barrier_reserved = u64::from(barrier.reserved0) | u64::from(barrier.reserved1);
        let (body, reserved) = match Type(header & 0xFF) {
            Type::HSA_PACKET_TYPE_KERNEL_DISPATCH => (
                Body::Dispatch(dispatch),
                u64::from(dispatch.reserved0 | dispatch.setup >> 2),
            ),
            Type::HSA_PACKET_TYPE_BARRIER_AND => {
                (Body::BarrierAnd(dependencies()), barrier_reserved)
            }
            Type::HSA_PACKET_TYPE_BARRIER_OR => (Body::BarrierOr(dependencies()), barrier_reserved),
            Type(other) => {
                return Err(Rejection::new(
                    INVALID_PACKET,
                    format!("its type is {other}"),
                ));
            }
        };
        let reserved = reserved | dispatch.reserved2 | u64::from(header >> HEADER_BITS);
        ensure!(reserved == 0, INVALID_PACKET, "a reserved field is not 0");
        let scope = |field: Field| {
            let scope = [Scope::None, Scope::Agent, Scope::System]
                .get((header >> field.0 & 3) as usize)
                .copied();
            scope.ok_or_else(|| Rejection::new(INVALID_PACKET, "a fence scope is 3"))
        };
        Ok(Self {
            barrier: header >> Field::HSA_PACKET_HEADER_BARRIER.0 & 1 == 1,
            acquire: scope(Field::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE)?,
            release: scope(Field::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)?,
            completion: dispatch.completion_signal.handle,
            body,
        })
    }
}
