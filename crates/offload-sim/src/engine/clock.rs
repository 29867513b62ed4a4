//! Vector clocks: which commands are known to come before something.

/// Names a queue. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId(pub(super) u64);

/// A queue's first `count` commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub queue: QueueId,
    pub count: u64,
}

/// A set of commands, as at most one [`Point`] per queue. The default is the empty set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(pub(super) Vec<Point>);

impl Clock {
    pub fn add(&mut self, point: Point) {
        match self.0.iter_mut().find(|known| known.queue == point.queue) {
            Some(known) => known.count = known.count.max(point.count),
            None => self.0.push(point),
        }
    }

    pub fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|&point| self.add(point));
    }

    pub fn covers(&self, point: Point) -> bool {
        self.0
            .iter()
            .any(|known| known.queue == point.queue && known.count >= point.count)
    }
}
