//! A set of allocations that launches look their arguments up in. It is usually empty.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use offload_core::backend::lock;

#[derive(Debug, Default)]
pub(crate) struct AddressRanges {
    /// Spares a launch the lock. Whoever has a buffer has also seen its range being added.
    is_occupied: AtomicBool,
    /// How many members have each start and end. Imports of one allocation can overlap.
    members: Mutex<BTreeMap<(u64, u64), usize>>,
}

impl AddressRanges {
    pub fn insert(self: &Arc<Self>, start: u64, bytes: usize) -> Member {
        let range = (start, start.saturating_add(bytes as u64));
        let mut members = lock(&self.members);
        *members.entry(range).or_default() += 1;
        self.is_occupied.store(true, Ordering::Relaxed);
        let set = Arc::clone(self);
        Member { set, range }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.is_occupied.load(Ordering::Relaxed)
    }

    pub fn contains(&self, address: u64) -> bool {
        !self.is_empty() && {
            let members = lock(&self.members);
            let last = members.range(..=(address, u64::MAX)).next_back();
            last.is_some_and(|((_, end), _)| address < *end)
        }
    }
}

/// Keeps a range in its set. It must go before the memory does, whose address may then be reused.
#[derive(Debug)]
pub(crate) struct Member {
    set: Arc<AddressRanges>,
    range: (u64, u64),
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut members = lock(&self.set.members);
        if let Some(others @ 1..) = members.remove(&self.range).map(|count| count - 1) {
            members.insert(self.range, others);
        }
        let is_occupied = !members.is_empty();
        self.set.is_occupied.store(is_occupied, Ordering::Relaxed);
    }
}

#[test]
fn a_range_stays_until_its_last_member_goes() {
    let set = Arc::<AddressRanges>::default();
    let [first, second] = [(); 2].map(|()| set.insert(100, 10));
    drop(first);
    assert_eq!(
        [99, 100, 109, 110].map(|address| set.contains(address)),
        [false, true, true, false]
    );
    drop(second);
    assert!(!set.contains(100));
}
