//! What a phase knows about the item that is running it.

use core::iter::StepBy;
use core::ops::Range;

/// One item of a group. It exists only inside a phase, so group code has nothing to diverge on.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub(crate) index: usize,
    pub(crate) place: [usize; 3],
    pub(crate) group_size: [usize; 3],
    pub(crate) group_index: usize,
    pub(crate) group_place: [usize; 3],
}

impl Item {
    /// Its number in its group, with x running fastest.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// Its number in the whole launch, in which each group has consecutive numbers.
    #[inline(always)]
    pub fn global(self) -> usize {
        self.group_index
            .wrapping_mul(self.items())
            .wrapping_add(self.index)
    }

    /// Its x, y and z in its group.
    #[inline(always)]
    pub fn place(self) -> [usize; 3] {
        self.place
    }

    /// Its x, y and z in the whole grid.
    #[inline(always)]
    pub fn global_place(self) -> [usize; 3] {
        let along = |axis: usize| {
            let first = self.group_place[axis].wrapping_mul(self.group_size[axis]);
            first.wrapping_add(self.place[axis])
        };
        [along(0), along(1), along(2)]
    }

    /// Its subgroup's number in the group.
    #[inline(always)]
    pub fn subgroup(self) -> usize {
        self.index / subgroup_size()
    }

    /// Its number in its subgroup.
    #[inline(always)]
    pub fn lane(self) -> usize {
        self.index % subgroup_size()
    }

    /// Its share of `0..len`, where the group's items take one index each in turn.
    #[inline(always)]
    pub fn share_of(self, len: usize) -> StepBy<Range<usize>> {
        (self.index..len).step_by(self.items())
    }

    #[inline(always)]
    pub(crate) fn items(self) -> usize {
        self.group_size[0] * self.group_size[1] * self.group_size[2]
    }
}

/// A constant on each device: 32 on NVIDIA, 32 or 64 on AMD, 16 on Intel and 8 on the CPU.
#[inline(always)]
pub(crate) fn subgroup_size() -> usize {
    #[cfg(offload_gpu)]
    return crate::gpu::subgroup_size();
    #[cfg(not(offload_gpu))]
    CPU_SUBGROUP_SIZE
}

/// As many `f32`s as fill a register of AVX.
#[cfg(not(offload_gpu))]
pub(crate) const CPU_SUBGROUP_SIZE: usize = 8;
