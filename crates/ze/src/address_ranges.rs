//! A set of allocations that launches look their arguments up in. It is usually empty.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use offload_core::backend::lock;

#[derive(Debug, Default)]
pub(crate) struct AddressRanges {
    /// Spares a launch the lock. Whoever has a buffer has also seen its range being added.
    is_occupied: AtomicBool,
    /// Each range's end, by its start. No two overlap.
    ends: Mutex<BTreeMap<u64, u64>>,
}

impl AddressRanges {
    pub fn insert(self: &Arc<Self>, start: u64, bytes: usize) -> Member {
        let mut ends = lock(&self.ends);
        ends.insert(start, start.saturating_add(bytes as u64));
        self.is_occupied.store(true, Ordering::Relaxed);
        let set = Arc::clone(self);
        Member { set, start }
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        self.is_occupied.load(Ordering::Relaxed) && {
            let ends = lock(&self.ends);
            let last = ends.range(..=address).next_back();
            last.is_some_and(|(_, end)| address < *end)
        }
    }
}

/// Keeps a range in its set. It must go before the memory does, whose address may then be reused.
#[derive(Debug)]
pub(crate) struct Member {
    set: Arc<AddressRanges>,
    start: u64,
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut ends = lock(&self.set.ends);
        ends.remove(&self.start);
        let is_occupied = !ends.is_empty();
        self.set.is_occupied.store(is_occupied, Ordering::Relaxed);
    }
}
