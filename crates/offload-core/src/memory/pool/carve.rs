//! Cuts a block from the pool's segments, and decides how they grow.

use std::ops::Range;
use std::sync::Arc;

use super::arena::Segment;
use super::{Origin, Pool, Size, State, Tier};
use crate::backend::{Allocation, Point};
use crate::context::SharedContext;
use crate::memory::ALIGNMENT;
use crate::sync::lock;
use crate::tracking::resource::{Block, Release, Resource};
use crate::tracking::timeline::Reusable;

/// What the pool may hold beyond five quarters of the most that was in use.
const SPARE_BYTES: usize = 64 << 20;
/// Below this much in small segments, another costs less than merging the cached blocks again and
/// again would.
const FEW_SMALL_BYTES: usize = 8 << 20;
/// The size of a GPU's pages, and so of its driver's own allocations.
const PAGE: usize = 2 << 20;
const FIRST_SMALL_SEGMENT: usize = 256 << 10;
/// Segments double up to this size, because few large ones waste less than many small ones.
const LARGEST_STEP: usize = 256 << 20;

impl State {
    /// How many more bytes the pool may get from the driver.
    fn room(&self) -> usize {
        let budget = (self.peak_live_bytes / 4).saturating_mul(5);
        (budget.saturating_add(SPARE_BYTES)).saturating_sub(self.held_bytes())
    }
}

impl Pool {
    /// A block from the segments that there are. It may be cut from `busy` blocks too.
    pub(super) fn carve(
        &self,
        context: &Arc<SharedContext>,
        size: Size,
        mut busy: Option<Reusable<'_>>,
    ) -> Option<Arc<Block>> {
        let state = &mut *lock(&self.state);
        let dropped = busy.iter().flat_map(Reusable::blocks);
        let dropped_bytes: usize = dropped.map(|(_, block)| block.bytes).sum();
        let live_bytes = (state.stats.used_bytes - dropped_bytes).saturating_add(size.bytes);

        let tier = self.tier_of(size);
        let mut cut = |state: &mut State, tier, size| {
            let block = self.cut(context, state, tier, size, busy.as_mut())?;
            state.stats.hits += 1;
            state.peak_live_bytes = state.peak_live_bytes.max(live_bytes);
            Some(block)
        };
        state.merge_cached(false);
        if let Some(block) = cut(state, tier, size) {
            return Some(block);
        }
        let is_tight = state.room() < size.bytes;
        if tier == Tier::Small && state.arenas[tier as usize].bytes < FEW_SMALL_BYTES && !is_tight {
            return None;
        }
        state.merge_cached(true);
        // Better a large segment than to free one that the next round needs again.
        cut(state, tier, size).or_else(|| {
            cut(
                state,
                Tier::Large,
                self.among_large(size).filter(|_| is_tight)?,
            )
        })
    }

    /// An idle block from any segment that can have it.
    pub(super) fn carve_anywhere(
        &self,
        context: &Arc<SharedContext>,
        size: Size,
    ) -> Option<Arc<Block>> {
        let state = &mut *lock(&self.state);
        state.merge_cached(true);
        let block = (self.cut(context, state, self.tier_of(size), size, None))
            .or_else(|| self.cut(context, state, Tier::Large, self.among_large(size)?, None))?;
        state.stats.hits += 1;
        Some(block)
    }

    /// What a small block takes in a large segment.
    fn among_large(&self, size: Size) -> Option<Size> {
        let bytes = size.bytes + self.red_zone;
        size.class.map(|_| Size { bytes, ..size })
    }

    fn cut(
        &self,
        context: &Arc<SharedContext>,
        state: &mut State,
        tier: Tier,
        size: Size,
        busy: Option<&mut Reusable<'_>>,
    ) -> Option<Arc<Block>> {
        let spare = busy.iter().flat_map(|busy| busy.blocks());
        let spare = spare.filter(|(_, block)| tier.has(block));
        let mut spare = Vec::from_iter(spare.map(|(index, block)| (index, block.addresses())));
        spare.sort_unstable_by_key(|(_, range)| range.start);

        let arena = &state.arenas[tier as usize];
        let stretch = arena.best_fit(size.bytes, spare.iter().map(|(_, range)| range.clone()))?;
        let wanted = stretch.start..stretch.start + size.bytes as u64;
        if self.keeps_whole(tier) && stretch != wanted {
            return None;
        }
        let segment = Arc::clone(arena.segment_at(wanted.start)?);
        let block = |range, class| self.block(context, &segment, range, Origin { tier, class });

        let mut newest = None;
        if let Some(busy) = busy {
            spare.retain(|(_, range)| wanted.contains(&range.start));
            // From the back, so that the other indices stay right.
            spare.sort_unstable_by_key(|(index, _)| usize::MAX - index);
            let mut rest = None;
            for (index, range) in spare {
                let (point, resource) = busy.remove(index)?;
                // Its listing goes before another takes the address.
                drop(resource.into_block());
                state.stats.used_bytes -= (range.end - range.start) as usize;
                newest = newest
                    .filter(|it: &Point| it.serial > point.serial)
                    .or(Some(point));
                if range.end > wanted.end {
                    rest = Some((point, block(wanted.end..range.end, None)));
                }
            }
            if let Some((point, rest)) = rest {
                rest.usage.inherit(point);
                state.stats.used_bytes += rest.bytes;
                busy.insert(point, Resource::new(context, rest));
            }
        }
        state.arenas[tier as usize].claim(wanted.clone());
        state.count_use(size.bytes);
        let block = block(wanted, size.class);
        newest.inspect(|point| block.usage.inherit(*point));
        Some(block)
    }

    fn keeps_whole(&self, tier: Tier) -> bool {
        tier == Tier::Small && self.red_zone > 0
    }

    /// `range` is within `segment`.
    fn block(
        &self,
        context: &SharedContext,
        segment: &Arc<Segment>,
        range: Range<u64>,
        origin: Origin,
    ) -> Arc<Block> {
        let offset = (range.start - segment.allocation.address) as usize;
        let allocation = Allocation {
            address: range.start,
            // SAFETY: the offset is within the segment's memory.
            host: (segment.allocation.host).map(|host| unsafe { host.add(offset) }),
            zeroed: false,
            owner: Box::new(Arc::clone(segment)),
        };
        let bytes = (range.end - range.start) as usize;
        let mut block = context.listed_block(self.kind, bytes, allocation);
        block.release = Release::Pool(origin);
        Arc::new(block)
    }

    /// Counts a block of `size` that is about to be used, on top of `dropped_bytes` that a queue
    /// could reuse. Returns whether the budget has room for it.
    pub(super) fn count_demand(&self, size: Size, dropped_bytes: usize) -> bool {
        let state = &mut *lock(&self.state);
        let live_bytes = state.stats.used_bytes.saturating_sub(dropped_bytes);
        state.peak_live_bytes = (state.peak_live_bytes).max(live_bytes.saturating_add(size.bytes));
        state.room() >= size.bytes
    }

    /// How large a segment to get for a block of `size`. If the budget has no room for it, the idle
    /// segments are freed first. They were all too small, so the new one takes their place.
    pub(super) fn make_room(&self, size: Size, device_bytes: u64) -> usize {
        let (mut state, tier) = (lock(&self.state), self.tier_of(size));
        let (before, mut removed) = (state.held_bytes(), Vec::new());
        if state.room() < size.bytes {
            state.merge_cached(true);
            // A huge segment serves nothing smaller, so it would only be allocated again.
            for arena in &mut state.arenas[..=(tier as usize).max(Tier::Large as usize)] {
                arena.remove_idle(usize::MAX, &mut removed);
            }
        }
        let (freed, held) = (
            before - state.held_bytes(),
            state.arenas[tier as usize].bytes,
        );
        let roomy = match tier {
            Tier::Small if self.keeps_whole(tier) => 0,
            Tier::Small => held.clamp(FIRST_SMALL_SEGMENT, PAGE),
            Tier::Large => {
                let roomy = (freed + (held + freed).min(LARGEST_STEP)).min(state.room());
                let roomy = (roomy / PAGE * PAGE).max(size.bytes.next_multiple_of(PAGE));
                roomy.min((self.huge_bytes - 1) / PAGE * PAGE)
            }
            Tier::Huge => 0,
        };
        drop(state);
        self.discard(removed);
        // What a live segment has to spare cannot be freed, and so is lost to any larger request.
        let most = freed.max(size.bytes) + (device_bytes / 64) as usize;
        roomy.min(most).min(self.idle_limit()).max(size.bytes) / ALIGNMENT * ALIGNMENT
    }

    /// Takes in a new segment of `bytes`, and cuts a block of `size` from it.
    pub(super) fn add(
        &self,
        context: &SharedContext,
        allocation: Allocation,
        bytes: usize,
        size: Size,
    ) -> Arc<Block> {
        let (tier, class, start) = (self.tier_of(size), size.class, allocation.address);
        let segment = Arc::new(Segment { allocation, bytes });
        let wanted = start..start + size.bytes as u64;
        let state = &mut *lock(&self.state);
        let arena = &mut state.arenas[tier as usize];
        arena.add(Arc::clone(&segment));
        arena.claim(wanted.clone());
        state.stats.misses += 1;
        state.count_use(size.bytes);
        self.block(context, &segment, wanted, Origin { tier, class })
    }
}
