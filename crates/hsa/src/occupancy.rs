//! Works out how many groups fit on a compute unit, which HSA has no query for.

use std::cmp::Reverse;

/// The size that AMD's compilers and libraries are tuned for: a wavefront on each of four SIMDs.
const USUAL_GROUP_SIZE: u32 = 256;

/// What the groups on one compute unit share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ComputeUnit {
    pub wavefronts: u32,
    pub shared_bytes: u32,
}

/// What each group of a launch needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    /// Not zero.
    pub wavefront_size: u32,
    /// Static and dynamic together.
    pub shared_bytes: u32,
}

impl ComputeUnit {
    /// `group_size` is not zero, and within the kernel's limits.
    pub fn active_groups(self, demand: Demand, group_size: u32) -> u32 {
        let by_wavefronts = self.wavefronts / group_size.div_ceil(demand.wavefront_size);
        let by_memory = self.shared_bytes.checked_div(demand.shared_bytes);
        by_wavefronts.min(by_memory.unwrap_or(u32::MAX)).max(1)
    }

    /// The whole number of wavefronts, up to `limit` items, that keeps the most items active.
    pub fn best_group_size(self, demand: Demand, limit: u32) -> u32 {
        let merit = |&size: &u32| {
            let items = u64::from(self.active_groups(demand, size)) * u64::from(size);
            (items, Reverse(size.abs_diff(USUAL_GROUP_SIZE)))
        };
        let sizes = (demand.wavefront_size..=limit).step_by(demand.wavefront_size as usize);
        sizes.max_by_key(merit).unwrap_or(limit)
    }
}

#[cfg(test)]
mod tests {
    use super::{ComputeUnit, Demand};

    const UNIT: ComputeUnit = ComputeUnit {
        wavefronts: 32,
        shared_bytes: 64 << 10,
    };

    fn sharing(shared_bytes: u32) -> Demand {
        Demand {
            wavefront_size: 64,
            shared_bytes,
        }
    }

    #[test]
    fn the_scarcer_of_wavefronts_and_shared_memory_bounds_the_groups() {
        assert_eq!(UNIT.active_groups(sharing(0), 256), 8);
        assert_eq!(UNIT.active_groups(sharing(0), 257), 6);
        assert_eq!(UNIT.active_groups(sharing(20 << 10), 256), 3);
    }

    #[test]
    fn groups_grow_when_shared_memory_allows_few_of_them() {
        assert_eq!(UNIT.best_group_size(sharing(0), 1024), 256);
        assert_eq!(UNIT.best_group_size(sharing(32 << 10), 1024), 1024);
        assert_eq!(UNIT.best_group_size(sharing(0), 48), 48);
    }
}
