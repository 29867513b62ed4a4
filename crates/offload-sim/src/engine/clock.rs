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
///
/// The first point is the one that a wait is directly for. The others are in the order of their queues.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(pub(super) Vec<Point>);

impl Clock {
    /// Where the point of `queue` is, or else where it belongs.
    fn position(&self, queue: QueueId) -> Result<usize, usize> {
        match self.0.split_first() {
            None => Err(0),
            Some((first, _)) if first.queue == queue => Ok(0),
            Some((_, others)) => (others.binary_search_by_key(&queue, |known| known.queue))
                .map(|index| index + 1)
                .map_err(|index| index + 1),
        }
    }

    pub fn add(&mut self, point: Point) {
        match self.position(point.queue) {
            Ok(index) => self.0[index].count = self.0[index].count.max(point.count),
            Err(index) => self.0.insert(index, point),
        }
    }

    /// Drops the points that no longer `matter`, before more are added. A long clock does that only
    /// when it is running out of room, which it then doubles.
    pub(super) fn shed(&mut self, matter: impl Fn(Point) -> bool) {
        const SHORT: usize = 32;
        if self.0.len() <= SHORT || self.0.capacity() - self.0.len() <= self.0.len() / 4 {
            self.0.retain(|&point| matter(point));
            self.0.reserve(self.0.len());
        }
    }

    pub fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|&point| self.add(point));
    }

    pub fn covers(&self, point: Point) -> bool {
        (self.position(point.queue)).is_ok_and(|index| self.0[index].count >= point.count)
    }
}
