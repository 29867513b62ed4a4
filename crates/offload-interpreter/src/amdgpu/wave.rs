//! The state of a wave.

use super::taint::Taints;
use crate::fault::Site;
use crate::float::{Format, Rounding};
use crate::sanitizer::UNSET;

pub(super) const LANES: usize = 64;
pub(super) const SGPRS: usize = 102;
/// The accumulation registers follow these, and are as many.
pub(super) const VGPRS: usize = 256;

// Scalar registers with a name. Those up to `EXEC` have their number in the encoding.
pub(super) const FLAT_SCRATCH: usize = 102;
pub(super) const VCC: usize = 106;
pub(super) const M0: usize = 124;
pub(super) const EXEC: usize = 126;
pub(super) const SHARED_BASE: usize = 128;
pub(super) const PRIVATE_BASE: usize = 130;
pub(super) const SCC: usize = 132;
pub(super) const MODE: usize = 134;

/// The bit of `MODE` that makes `M0` an index into the vector registers.
pub(super) const GPR_INDEXING: u32 = 1 << 27;

const JUNK: u32 = u32::from_ne_bytes([UNSET; 4]);

pub(super) struct Wave {
    pub scalars: [u32; MODE + 2],
    pub vectors: Vec<[u32; LANES]>,
    /// Each lane's private segment in turn.
    pub private: Vec<u8>,
    /// The index of the instruction that it is executing.
    pub pc: usize,
    pub first_item: u32,
    /// The lanes that have an item.
    pub items: u64,
    pub taints: Taints,
}

/// What the `MODE` register says about one format.
#[derive(Clone, Copy)]
pub(super) struct FloatMode {
    pub rounding: Rounding,
    pub flushes_inputs: bool,
    pub flushes_outputs: bool,
    pub clamps_nan: bool,
    pub ieee: bool,
}

impl Wave {
    pub fn new(first_item: u32, group_items: u32, registers: usize, private_bytes: usize) -> Self {
        Self {
            scalars: [JUNK; MODE + 2],
            vectors: vec![[JUNK; LANES]; registers],
            private: vec![UNSET; private_bytes * LANES],
            pc: 0,
            first_item,
            items: u64::MAX >> (first_item + 64).saturating_sub(group_items),
            taints: Taints::default(),
        }
    }

    pub fn reset(&mut self) {
        self.scalars.fill(JUNK);
        self.vectors.fill([JUNK; LANES]);
        self.taints = Taints::default();
    }

    #[inline]
    pub fn pair(&self, index: usize) -> u64 {
        u64::from(self.scalars[index + 1]) << 32 | u64::from(self.scalars[index])
    }

    #[inline]
    pub fn set_pair(&mut self, index: usize, value: u64) {
        self.scalars[index] = value as u32;
        self.scalars[index + 1] = (value >> 32) as u32;
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    /// The first lane that is active, or 0.
    pub fn first_lane(&self) -> usize {
        self.exec().trailing_zeros() as usize % LANES
    }

    #[inline]
    pub fn site(&self, lane: usize) -> Site {
        Site {
            item: self.first_item + lane as u32,
            pc: self.pc as u32,
        }
    }

    #[inline]
    pub fn float_mode(&self, format: Format) -> FloatMode {
        use Rounding::{Down, NearestEven, TowardZero, Up};
        let mode = self.scalars[MODE];
        let own = mode >> if format == Format::F32 { 0 } else { 2 };
        FloatMode {
            rounding: [NearestEven, Up, Down, TowardZero][own as usize & 3],
            flushes_inputs: own & 0x10 == 0,
            flushes_outputs: own & 0x20 == 0,
            clamps_nan: mode & 0x100 != 0,
            ieee: mode & 0x200 != 0,
        }
    }
}

/// The lanes whose bit is set.
#[inline]
pub(super) fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
