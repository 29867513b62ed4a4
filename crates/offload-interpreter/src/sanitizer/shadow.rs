//! Who last touched each byte of a region.

use std::ops::Range;

use super::order::{Order, Stamp};
use super::{Kind, Space};
use crate::fault::Site;

const PAGE_BYTES: usize = 4096;
/// A page has one stamp per word until an access splits a word.
const WORD_LOG2: u32 = 2;

/// Its pages are made on first use, so it costs only as much as the kernel touches.
pub(super) struct Shadow {
    space: Space,
    pages: Vec<Option<Box<Page>>>,
}

#[derive(Clone)]
struct Page {
    /// The bytes that share a stamp, as a power of two.
    granule_log2: u32,
    /// The stamps of each [`Kind`] of access, or none if there was no such access.
    planes: [Vec<Stamp>; 4],
}

/// What was found under an access.
pub(super) enum History {
    /// Nothing races with it, and the running group has written some of its bytes.
    Set,
    /// Nothing races with it, and the running group has written none of its bytes.
    Unset,
    Race(Kind, Stamp),
}

impl Shadow {
    pub fn new(space: Space, len: u64) -> Self {
        Self {
            space,
            pages: vec![None; (len as usize).div_ceil(PAGE_BYTES)],
        }
    }

    /// Checks an access to `bytes` of the region against earlier ones, and records it.
    #[inline]
    pub fn visit(&mut self, bytes: Range<usize>, kind: Kind, site: Site, order: &Order) -> History {
        let mut history = History::Unset;
        let mut start = bytes.start;
        while start < bytes.end {
            let page = self.pages[start / PAGE_BYTES].get_or_insert_with(Page::new);
            let offset = start % PAGE_BYTES;
            let len = (bytes.end - start).min(PAGE_BYTES - offset);
            start += len;
            let granules = page.granules(offset..offset + len);
            // Each group has shared memory of its own, in the same place.
            let counts = |stamp| self.space == Space::Global || order.is_in_this_group(stamp);
            let races = |stamp| counts(stamp) && !order.precedes(stamp, site.item);
            for (earlier, plane) in Kind::ALL.into_iter().zip(&page.planes) {
                for &stamp in plane.get(granules.clone()).unwrap_or_default() {
                    if earlier.conflicts_with(kind) && races(stamp) {
                        return History::Race(earlier, stamp);
                    }
                    if earlier.writes() && order.is_in_this_group(stamp) {
                        history = History::Set;
                    }
                }
            }
            let Some(plane) = page.planes.get_mut(kind as usize) else {
                continue;
            };
            if plane.is_empty() {
                *plane = vec![Stamp::default(); PAGE_BYTES >> page.granule_log2];
            }
            // Of two unordered reads, the earlier stays: this item's own write races only with that.
            for stamp in plane[granules].iter_mut().filter(|stamp| !races(**stamp)) {
                *stamp = order.stamp(site);
            }
        }
        history
    }
}

impl Page {
    fn new() -> Box<Self> {
        Box::new(Self {
            granule_log2: WORD_LOG2,
            planes: Default::default(),
        })
    }

    #[inline]
    fn granules(&mut self, bytes: Range<usize>) -> Range<usize> {
        let needed = (bytes.start | bytes.end).trailing_zeros();
        if needed < self.granule_log2 {
            self.refine(needed);
        }
        bytes.start >> self.granule_log2..bytes.end >> self.granule_log2
    }

    #[cold]
    fn refine(&mut self, granule_log2: u32) {
        let parts = 1 << (self.granule_log2 - granule_log2);
        for plane in &mut self.planes {
            let split = |&stamp| std::iter::repeat_n(stamp, parts);
            *plane = plane.iter().flat_map(split).collect();
        }
        self.granule_log2 = granule_log2;
    }
}
