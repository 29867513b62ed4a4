//! Which accesses happen before which.
//!
//! Groups run one after another, and one clock ticks at each start of a group, barrier and fence.
//! An access is stamped with that time. It is ordered before a later one if a barrier that both
//! items passed lies between them, or a fence of its group and then an atomic read by the other's.
//! That last rule does not ask which address was read, so it can miss a race but invents none.

use crate::fault::{FaultKind, Result, Site};

/// The time and the site of an access. Zero stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    const ITEM_BITS: u32 = 10;

    fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn site(self) -> Site {
        Site {
            item: self.0 as u32 % (1 << Self::ITEM_BITS),
            pc: self.0 as u32 >> Self::ITEM_BITS,
        }
    }
}

/// Who can take part in a barrier that is not the whole group's.
#[derive(Clone, Copy)]
pub(crate) enum Among {
    /// Of one warp of 32.
    Lanes,
    Warps,
}

pub(crate) struct Order {
    now: u32,
    /// The groups that have started. The last is running.
    groups: Vec<Group>,
    group_start: u32,
    last_barrier: u32,
    last_acquire: u32,
    /// When each item last passed a barrier with a part of its warp, and with some whole warps.
    last_partial_barrier: Vec<[u32; 2]>,
    /// How many neighbouring items run in lockstep, as a power of two.
    lockstep_log2: u32,
}

struct Group {
    id: [u32; 3],
    start: u32,
    last_release: u32,
    /// Whether later groups can come upon its accesses. Otherwise it is forgotten.
    left_stamps: bool,
}

impl Order {
    pub(super) fn new(lockstep: u32) -> Self {
        Self {
            now: 0,
            groups: Vec::new(),
            group_start: 0,
            last_barrier: 0,
            last_acquire: 0,
            last_partial_barrier: vec![[0; 2]; 1 << Stamp::ITEM_BITS],
            lockstep_log2: lockstep.ilog2(),
        }
    }

    pub(super) fn start_group(&mut self, id: [u32; 3]) -> Result {
        self.group_start = self.tick()?;
        self.groups.pop_if(|last| !last.left_stamps);
        self.groups.push(Group {
            id,
            start: self.now,
            last_release: 0,
            left_stamps: false,
        });
        Ok(())
    }

    /// All items of the group pass a barrier.
    pub fn barrier(&mut self) -> Result {
        self.last_barrier = self.tick()?;
        Ok(())
    }

    /// Some items pass a barrier.
    pub fn partial_barrier(
        &mut self,
        among: Among,
        items: impl IntoIterator<Item = u32>,
    ) -> Result {
        let now = self.tick()?;
        for item in items {
            self.last_partial_barrier[item as usize][among as usize] = now;
        }
        Ok(())
    }

    /// An item passes a fence, or is about to write with release semantics.
    pub fn release(&mut self) -> Result {
        let now = self.tick()?;
        if let Some(group) = self.groups.last_mut() {
            group.last_release = now;
        }
        Ok(())
    }

    /// The running group is about to stamp global memory.
    #[inline]
    pub(super) fn remember_group(&mut self) {
        if let Some(group) = self.groups.last_mut() {
            group.left_stamps = true;
        }
    }

    pub(super) fn acquire(&mut self) {
        self.last_acquire = self.now;
    }

    fn tick(&mut self) -> Result<u32> {
        let too_long = || FaultKind::Hang.because("passes the launch's 2^32nd barrier");
        self.now = self.now.checked_add(1).ok_or_else(too_long)?;
        Ok(self.now)
    }

    #[inline]
    pub(super) fn stamp(&self, site: Site) -> Stamp {
        Stamp(u64::from(self.now) << 32 | u64::from(site.pc << Stamp::ITEM_BITS | site.item))
    }

    #[inline]
    pub(super) fn is_in_this_group(&self, stamp: Stamp) -> bool {
        stamp.time() >= self.group_start
    }

    /// Whether the access `earlier` happens before what `item` does now.
    #[inline]
    pub(super) fn precedes(&self, earlier: Stamp, item: u32) -> bool {
        let (time, other) = (earlier.time(), earlier.site().item);
        let passed_barrier = |among: Among| {
            let last = |item: u32| self.last_partial_barrier[item as usize][among as usize];
            time < last(item).min(last(other))
        };
        if !self.is_in_this_group(earlier) {
            return time == 0
                || self.last_acquire >= self.group_start && self.was_released(earlier);
        }
        time < self.last_barrier
            || (other ^ item) >> self.lockstep_log2 == 0
            || passed_barrier(Among::Warps)
            || other / 32 == item / 32 && passed_barrier(Among::Lanes)
            || time < self.last_acquire && self.was_released(earlier)
    }

    fn was_released(&self, stamp: Stamp) -> bool {
        (self.group_at(stamp.time())).is_some_and(|group| stamp.time() < group.last_release)
    }

    pub(super) fn group_of(&self, stamp: Stamp) -> [u32; 3] {
        self.group_at(stamp.time()).map_or([0; 3], |group| group.id)
    }

    pub fn group(&self) -> [u32; 3] {
        self.groups.last().map_or([0; 3], |group| group.id)
    }

    fn group_at(&self, time: u32) -> Option<&Group> {
        let started = self.groups.partition_point(|group| group.start <= time);
        self.groups[..started].last()
    }
}
