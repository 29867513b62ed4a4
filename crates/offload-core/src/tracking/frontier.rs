//! The newest pending work on each of any number of lanes.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::ptr;

use super::lane::Point;

/// At most one point per lane. Points that have ended are forgotten sooner or later.
#[derive(Default)]
pub(super) struct Frontier {
    /// Not in `by_lane` yet. Points tend to come from one lane, and then the map is never touched.
    recent: Option<Point>,
    by_lane: BTreeMap<usize, Point>,
    /// Twice what the last pruning left, so that pruning takes constant time per point.
    prune_at: usize,
}

fn key(point: Point) -> usize {
    ptr::from_ref(point.lane).addr()
}

impl Frontier {
    #[inline]
    pub fn add(&mut self, point: Point) {
        match &mut self.recent {
            Some(recent) if recent.is_on(point.lane) => {
                recent.serial = recent.serial.max(point.serial);
            }
            _ => {
                self.file_recent();
                self.recent = Some(point);
            }
        }
    }

    fn file_recent(&mut self) {
        let Some(point) = self.recent.take().filter(|point| !point.has_ended()) else {
            return;
        };
        let known = self.by_lane.entry(key(point)).or_insert(point);
        known.serial = known.serial.max(point.serial);
        if self.by_lane.len() > self.prune_at {
            self.by_lane.retain(|_, known| !known.has_ended());
            self.prune_at = 2 * self.by_lane.len() + 1;
        }
    }

    /// Whether `point` has ended, or is at or before one of these.
    #[inline]
    pub fn covers(&self, point: Point) -> bool {
        let covers = |known: &Point| known.is_on(point.lane) && known.serial >= point.serial;
        point.has_ended()
            || self.recent.as_ref().is_some_and(covers)
            || !self.by_lane.is_empty() && self.by_lane.get(&key(point)).is_some_and(covers)
    }

    /// The pending point that comes after `previous` in a fixed order of lanes, or the first.
    pub fn pending_after(&mut self, previous: Option<Point>) -> Option<Point> {
        self.file_recent();
        let start = previous.map_or(Bound::Unbounded, |point| Bound::Excluded(key(point)));
        loop {
            let (&lane, &point) = self.by_lane.range((start, Bound::Unbounded)).next()?;
            if !point.has_ended() {
                return Some(point);
            }
            self.by_lane.remove(&lane);
        }
    }
}
