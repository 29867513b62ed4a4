//! The uses of a resource that more queues have used than its list has room for.

use std::iter;
use std::sync::atomic::Ordering;

use super::frontier::Frontier;
use super::lane::{Lane, Point};
use super::usage::Access;
use crate::Result;
use crate::sync::{AtomicBool, Mutex, lock};

/// Unlike the list, this forgets work that has ended, and work that a later write waits for. So no
/// call costs more for the number of queues, and the price is a lock.
pub(super) struct Overflow {
    uses: Mutex<Uses>,
    /// Whether `uses` has a write. A module's launches seldom do, and then check without the lock.
    is_written: AtomicBool,
}

#[derive(Default)]
struct Uses {
    last_write: Option<Point>,
    reads_since: Frontier,
    /// The writes since the resource was split. The last of them need not have waited for the rest.
    split_writes: Frontier,
    /// Earlier writes on other lanes that have failed, or might yet.
    overwritten: Vec<Point>,
}

impl Default for Overflow {
    fn default() -> Self {
        Self {
            uses: Mutex::new(Uses::default()),
            is_written: AtomicBool::new(false),
        }
    }
}

impl Overflow {
    /// A write has been ordered after all earlier uses, unless the resource `is_split`.
    pub fn record(&self, point: Point, access: Access, is_split: bool) {
        let uses = &mut *lock(&self.uses);
        if access == Access::Read {
            return uses.reads_since.add(point);
        }
        self.is_written.store(true, Ordering::Release);
        match is_split {
            true => uses.split_writes.add(point),
            false => uses.reads_since = Frontier::default(),
        }
        let earlier = uses.last_write.replace(point);
        if let Some(earlier) = earlier.filter(|earlier| !earlier.is_on(point.lane)) {
            let writes = &mut uses.overwritten;
            if writes.len() == writes.capacity() {
                writes.retain(may_have_failed);
                writes.reserve(writes.len());
            }
            writes.push(earlier);
        }
    }

    pub fn last_write(&self) -> Option<Point> {
        let is_written = self.is_written.load(Ordering::Acquire);
        is_written.then(|| lock(&self.uses).last_write)?
    }

    /// The work that must end before `access` may begin. No lock is held between two items.
    pub fn conflicts(&self, access: Access) -> impl Iterator<Item = Point> {
        let reads = (access == Access::Write).then(|| self.pending(|uses| &mut uses.reads_since));
        let is_written = self.is_written.load(Ordering::Acquire);
        let split_writes = is_written.then(|| self.pending(|uses| &mut uses.split_writes));
        // The last write comes last, because one that is recorded meanwhile stands for the reads.
        let last_write = iter::once_with(|| self.last_write()).flatten();
        (reads.into_iter().chain(split_writes).flatten()).chain(last_write)
    }

    #[inline(never)]
    pub fn is_clear_for(&self, lane: &Lane, access: Access) -> bool {
        (self.conflicts(access)).all(|point| point.is_on(lane) || point.has_ended())
            && self.check_writes().is_ok()
    }

    fn pending(&self, which: fn(&mut Uses) -> &mut Frontier) -> impl Iterator<Item = Point> {
        let after = move |previous| which(&mut lock(&self.uses)).pending_after(previous);
        iter::successors(after(None), move |previous| after(Some(*previous)))
    }

    /// Fails if the last write has. Once that has ended, it also fails if an earlier one has.
    pub fn check_writes(&self) -> Result<()> {
        if !self.is_written.load(Ordering::Acquire) {
            return Ok(());
        }
        let uses = &mut *lock(&self.uses);
        let Some(last) = uses.last_write else {
            return Ok(());
        };
        if last.has_ended() {
            uses.overwritten.retain(may_have_failed);
            uses.overwritten
                .iter()
                .try_for_each(|write| write.check())?;
        }
        (uses.overwritten.first()).map_or(Ok(()), |write| write.check())?;
        last.check()
    }

    pub fn clear(&self) {
        *lock(&self.uses) = Uses::default();
        self.is_written.store(false, Ordering::Release);
    }
}

fn may_have_failed(write: &Point) -> bool {
    !write.has_ended() || write.check().is_err()
}
