//! Keeps freed memory for reuse, so that a warm loop never reaches the driver's allocator.
//!
//! The pool gets *segments* from the driver, and cuts blocks from them by best fit. A block that
//! comes back is first cached whole, since the next request is usually for the same size. It is
//! merged with its neighbours only when a request finds nothing in the cache.
//!
//! A block that was dropped while busy is still its queue's. That queue's own requests can have it,
//! or parts of it, at once: the new block inherits the pending work, and so is ordered after it.

mod arena;
mod carve;
mod size;
mod supply;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use self::arena::{Arena, Segment};
use self::size::CLASSES;
pub(crate) use self::size::Size;
use crate::backend::{ContextDriver, Health, Request};
use crate::sync::{Mutex, MutexGuard, lock};
use crate::tracking::resource::{Block, Release};
use crate::tracking::timeline::Timeline;
use crate::{Error, MemoryKind, Releaser, cleanup};

/// On a simulator, this follows each block that has neighbours, so that an overrun lands in none.
const RED_ZONE: usize = 4096;

/// What a context's pool holds. Sizes are those of whole blocks, and all but the last field are
/// about device memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Bytes in buffers, including dropped ones that the device is still using.
    pub used_bytes: usize,
    /// The most that `used_bytes` has been.
    pub peak_used_bytes: usize,
    /// Bytes that are ready for reuse.
    pub idle_bytes: usize,
    /// Allocations that reused memory.
    pub hits: u64,
    /// Allocations that took more memory from the driver.
    pub misses: u64,
    /// Bytes of pinned memory, used or idle.
    pub pinned_bytes: usize,
}

/// Which segments a block is cut from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tier {
    /// A small buffer that lives long should not keep a large segment from being freed.
    Small,
    Large,
    /// From [`ContextDriver::huge_bytes`] on.
    Huge,
}

impl Tier {
    #[inline]
    fn has(self, block: &Block) -> bool {
        matches!(block.release, Release::Pool(origin) if origin.tier == self)
    }
}

/// Where in its pool a block belongs.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    tier: Tier,
    class: Option<u8>,
}

/// A context has one for device memory, and one for pinned memory.
pub(crate) struct Pool {
    state: Mutex<State>,
    /// The hits of dropped queues on their busy blocks. A live queue counts its own.
    busy_hits: AtomicU64,
    /// Stored only with the state locked.
    idle_limit: AtomicUsize,
    request: Request,
    kind: MemoryKind,
    /// Zero unless the driver is a simulator. Its sanitizer tells allocations apart better than
    /// parts of one, so each small block then has a segment to itself too.
    red_zone: usize,
    huge_bytes: usize,
    health: Arc<Health>,
}

struct State {
    /// Idle blocks of each class.
    cached_small: Box<[Vec<Arc<Block>>; CLASSES]>,
    cached_others: Vec<Arc<Block>>,
    /// By tier.
    arenas: [Arena; 3],
    stats: PoolStats,
    /// The most that was used, leaving out what the asking queue had dropped. It sets the budget.
    peak_live_bytes: usize,
}

impl State {
    #[inline]
    fn count_use(&mut self, bytes: usize) {
        let stats = &mut self.stats;
        stats.used_bytes += bytes;
        stats.peak_used_bytes = stats.peak_used_bytes.max(stats.used_bytes);
    }

    fn held_bytes(&self) -> usize {
        self.arenas.iter().map(|arena| arena.bytes).sum()
    }

    fn idle_bytes(&self) -> usize {
        self.held_bytes() - self.stats.used_bytes
    }

    /// Merges the cached blocks that have no class, or all of them, with their free neighbours.
    fn merge_cached(&mut self, all: bool) {
        let small = self.cached_small.iter_mut().take_while(|_| all);
        for block in (small.chain([&mut self.cached_others])).flat_map(|list| list.drain(..)) {
            if let Release::Pool(origin) = block.release {
                self.arenas[origin.tier as usize].release(block.addresses());
            }
        }
    }

    /// Takes out idle segments, large ones first, until at most `idle_bytes` are left if it can.
    fn shrink_to(&mut self, idle_bytes: usize) -> Vec<Arc<Segment>> {
        let mut removed = Vec::new();
        if self.idle_bytes() > idle_bytes {
            self.merge_cached(true);
            for tier in [Tier::Huge, Tier::Large, Tier::Small] {
                let excess = self.idle_bytes().saturating_sub(idle_bytes);
                self.arenas[tier as usize].remove_idle(excess, &mut removed);
            }
        }
        removed
    }
}

impl Pool {
    pub fn new(driver: &dyn ContextDriver, request: Request, kind: MemoryKind) -> Self {
        let state = State {
            cached_small: Box::new(std::array::from_fn(|_| Vec::new())),
            cached_others: Vec::new(),
            arenas: Default::default(),
            stats: PoolStats::default(),
            peak_live_bytes: 0,
        };
        Self {
            state: Mutex::new(state),
            busy_hits: AtomicU64::new(0),
            idle_limit: AtomicUsize::new(usize::MAX),
            request,
            kind,
            red_zone: if driver.is_simulated() { RED_ZONE } else { 0 },
            huge_bytes: driver.huge_bytes(),
            health: Arc::clone(driver.health()),
        }
    }

    #[inline]
    pub fn size_for(&self, bytes: usize) -> Option<Size> {
        Size::of(bytes, self.red_zone)
    }

    #[inline]
    fn tier_of(&self, size: Size) -> Tier {
        match size.class {
            Some(_) => Tier::Small,
            None if size.bytes < self.huge_bytes => Tier::Large,
            None => Tier::Huge,
        }
    }

    #[inline]
    fn is_exactly(&self, size: Size, block: &Block) -> bool {
        block.bytes == size.bytes && self.tier_of(size).has(block)
    }

    #[inline]
    fn idle_limit(&self) -> usize {
        self.idle_limit.load(Ordering::Relaxed)
    }

    /// Whether [`put`](Self::put) might call the driver.
    pub fn has_limit(&self) -> bool {
        self.idle_limit() != usize::MAX
    }

    /// A cached block of just this size.
    #[inline]
    pub fn take(&self, size: Size) -> Option<Arc<Block>> {
        let state = &mut *lock(&self.state);
        let block = match size.class {
            Some(class) => state.cached_small[usize::from(class)].pop()?,
            None => {
                let cached = &mut state.cached_others;
                cached.swap_remove(cached.iter().rposition(|it| self.is_exactly(size, it))?)
            }
        };
        state.stats.hits += 1;
        state.count_use(block.bytes);
        Some(block)
    }

    #[inline]
    pub fn put(&self, origin: Origin, block: Arc<Block>) {
        let mut state = lock(&self.state);
        state.stats.used_bytes -= block.bytes;
        match origin.class {
            Some(class) => state.cached_small[usize::from(class)].push(block),
            None => state.cached_others.push(block),
        }
        if self.has_limit() {
            self.shrink_to_limit(state);
        }
    }

    #[cold]
    fn shrink_to_limit(&self, mut state: MutexGuard<'_, State>) {
        let removed = state.shrink_to(self.idle_limit());
        drop(state);
        self.discard(removed);
    }

    /// Takes over the count of a queue that will allocate no more.
    pub fn count_reuses_of(&self, queue: &Timeline) {
        let reuses = queue.reuses.swap(0, Ordering::Relaxed);
        self.busy_hits.fetch_add(reuses, Ordering::Relaxed);
    }

    pub fn stats(&self) -> PoolStats {
        let state = lock(&self.state);
        PoolStats {
            idle_bytes: state.idle_bytes(),
            hits: state.stats.hits + self.busy_hits.load(Ordering::Relaxed),
            ..state.stats
        }
    }

    /// Frees every idle segment, and returns what failed.
    pub fn trim(&self) -> Vec<Error> {
        let removed = lock(&self.state).shrink_to(0);
        free(removed)
    }

    pub fn set_limit(&self, idle_bytes: usize) -> Vec<Error> {
        let mut state = lock(&self.state);
        self.idle_limit.store(idle_bytes, Ordering::Relaxed);
        let removed = state.shrink_to(idle_bytes);
        drop(state);
        free(removed)
    }

    fn discard(&self, segments: Vec<Arc<Segment>>) {
        free(segments)
            .into_iter()
            .for_each(|failure| self.health.keep(failure));
    }
}

fn free(memory: impl Sized) -> Vec<Error> {
    let ((), failures) = cleanup::collect(|| drop(memory));
    failures
        .into_iter()
        .map(|failure| failure.released_by(Releaser::Pool))
        .collect()
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.merge_cached(true);
        let arenas = mem::take(&mut state.arenas);
        drop(state);
        free(arenas)
            .into_iter()
            .for_each(|failure| self.health.note_cleanup(Err(failure)));
    }
}
