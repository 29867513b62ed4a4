//! Keeps freed device memory for reuse, so that allocating seldom reaches the driver.
//!
//! Each block is one driver allocation, rounded up to a size class. Never splitting blocks keeps
//! both operations constant-time, and lets the vendors' memory checkers see past a block's end.

use std::sync::Arc;

use super::ALIGNMENT;
use crate::backend::Health;
use crate::sync::{Mutex, MutexGuard, lock};
use crate::tracking::resource::Block;
use crate::{Error, Releaser, cleanup};

/// Larger blocks bypass the pool.
const LARGEST_BLOCK: usize = 256 << 20;
/// Classes per doubling of the size. Eight waste at most an eighth of a block.
const STEPS: usize = 8;
/// What the pool may hold beyond nine eighths of the most that was ever in use.
const SPARE_BYTES: usize = 32 << 20;
const CLASSES: usize = SizeClass::index_of(LARGEST_BLOCK) + 1;

/// One of the sizes that the pool keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SizeClass {
    index: usize,
    pub bytes: usize,
}

impl SizeClass {
    /// The smallest class that holds `bytes`, unless that is zero or too large for the pool.
    #[inline]
    pub fn of(bytes: usize) -> Option<Self> {
        (1..=LARGEST_BLOCK).contains(&bytes).then(|| Self {
            index: Self::index_of(bytes),
            bytes: (((bytes - 1) >> Self::step_log2(bytes)) + 1) << Self::step_log2(bytes),
        })
    }

    /// The distance between classes near `bytes`, as a power of two.
    #[inline]
    const fn step_log2(bytes: usize) -> u32 {
        (((bytes - 1) / STEPS) | ALIGNMENT).ilog2()
    }

    #[inline]
    const fn index_of(bytes: usize) -> usize {
        let step = Self::step_log2(bytes);
        (step - ALIGNMENT.ilog2()) as usize * STEPS + ((bytes - 1) >> step)
    }
}

/// What a context's pool holds. Sizes are those of whole blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Bytes in buffers, including dropped ones that the device is still using.
    pub used_bytes: usize,
    /// The most that `used_bytes` has been.
    pub peak_used_bytes: usize,
    /// Bytes that are ready for reuse.
    pub idle_bytes: usize,
    /// Allocations that reused a block.
    pub hits: u64,
    /// Allocations that took a new block from the driver.
    pub misses: u64,
}

impl PoolStats {
    #[inline]
    fn count_use(&mut self, bytes: usize) {
        self.used_bytes += bytes;
        self.peak_used_bytes = self.peak_used_bytes.max(self.used_bytes);
    }
}

pub(crate) struct Pool {
    state: Mutex<State>,
    health: Arc<Health>,
}

struct State {
    free_lists: Box<[FreeList; CLASSES]>,
    stats: PoolStats,
    idle_limit: usize,
}

/// The idle blocks of one class.
#[derive(Default)]
struct FreeList {
    blocks: Vec<Arc<Block>>,
    /// The number of allocations so far when this class was last asked for.
    last_wanted: u64,
}

impl State {
    /// Takes blocks until at most `idle_bytes` are left. Getting a block again costs a driver call
    /// whatever its size, so large ones go before small ones, and stale ones before fresh ones.
    fn shrink_to(&mut self, idle_bytes: usize) -> Vec<Arc<Block>> {
        let now = self.stats.hits + self.stats.misses + 1;
        let waste = |list: &&mut FreeList| {
            let block = list.blocks.last()?;
            Some(block.bytes as u128 * u128::from(now - list.last_wanted))
        };
        let mut evicted = Vec::new();
        while self.stats.idle_bytes > idle_bytes
            && let Some(list) = self.free_lists.iter_mut().max_by_key(waste)
            && let Some(block) = list.blocks.pop()
        {
            self.stats.idle_bytes -= block.bytes;
            evicted.push(block);
        }
        evicted
    }
}

impl Pool {
    pub fn new(health: Arc<Health>) -> Self {
        let free_lists = Box::new(std::array::from_fn(|_| FreeList::default()));
        let state = State {
            free_lists,
            stats: PoolStats::default(),
            idle_limit: usize::MAX,
        };
        Self {
            state: Mutex::new(state),
            health,
        }
    }

    #[inline]
    pub fn take(&self, class: SizeClass) -> Option<Arc<Block>> {
        let State {
            free_lists, stats, ..
        } = &mut *lock(&self.state);
        let list = &mut free_lists[class.index];
        list.last_wanted = stats.hits + stats.misses;
        let block = list.blocks.pop()?;
        stats.hits += 1;
        stats.idle_bytes -= class.bytes;
        stats.count_use(class.bytes);
        Some(block)
    }

    #[inline]
    pub fn put(&self, class: SizeClass, block: Arc<Block>) {
        let mut pool = lock(&self.state);
        pool.stats.used_bytes -= class.bytes;
        pool.stats.idle_bytes += class.bytes;
        pool.free_lists[class.index].blocks.push(block);
        if pool.stats.idle_bytes > pool.idle_limit {
            self.evict_to_limit(pool);
        }
    }

    #[cold]
    fn evict_to_limit(&self, mut pool: MutexGuard<'_, State>) {
        let limit = pool.idle_limit;
        let evicted = pool.shrink_to(limit);
        drop(pool);
        self.discard(evicted);
    }

    /// Evicts enough to stay within budget with one more block of `class`. Returns `false` if the
    /// pool could never keep such a block, which should then bypass it.
    pub fn make_room(&self, class: SizeClass) -> bool {
        let mut pool = lock(&self.state);
        if class.bytes > pool.idle_limit {
            return false;
        }
        let used = pool.stats.used_bytes + class.bytes;
        let peak = pool.stats.peak_used_bytes.max(used);
        let evicted = pool.shrink_to(peak + peak / 8 + SPARE_BYTES - used);
        drop(pool);
        self.discard(evicted);
        true
    }

    /// Counts a block of `class` that has just come from the driver.
    pub fn count_miss(&self, class: SizeClass) {
        let stats = &mut lock(&self.state).stats;
        stats.misses += 1;
        stats.count_use(class.bytes);
    }

    pub fn stats(&self) -> PoolStats {
        lock(&self.state).stats
    }

    /// Frees every idle block, and returns what failed.
    pub fn trim(&self) -> Vec<Error> {
        let evicted = lock(&self.state).shrink_to(0);
        free(evicted)
    }

    pub fn set_limit(&self, idle_bytes: usize) -> Vec<Error> {
        let mut pool = lock(&self.state);
        pool.idle_limit = idle_bytes;
        let evicted = pool.shrink_to(idle_bytes);
        drop(pool);
        free(evicted)
    }

    #[cold]
    fn discard(&self, evicted: Vec<Arc<Block>>) {
        free(evicted)
            .into_iter()
            .for_each(|failure| self.health.keep(failure));
    }
}

fn free(blocks: Vec<Arc<Block>>) -> Vec<Error> {
    let ((), failures) = cleanup::collect(|| drop(blocks));
    failures
        .into_iter()
        .map(|failure| failure.released_by(Releaser::Pool))
        .collect()
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim()
            .into_iter()
            .for_each(|failure| self.health.note_cleanup(Err(failure)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_are_dense_aligned_and_waste_at_most_an_eighth() {
        let mut smallest = 1;
        for index in 0..CLASSES {
            let class = SizeClass::of(smallest).unwrap();
            assert_eq!(class.index, index);
            assert_eq!(SizeClass::of(class.bytes), Some(class));
            assert_eq!(class.bytes % ALIGNMENT, 0);
            assert!(
                class.bytes - smallest <= ALIGNMENT.max(smallest / 8),
                "{class:?}"
            );
            smallest = class.bytes + 1;
        }
        assert_eq!(smallest, LARGEST_BLOCK + 1);
        assert_eq!(SizeClass::of(smallest), None);
        assert_eq!(SizeClass::of(0), None);
    }
}
