//! Wakes the tasks that await a queue's fences.
//!
//! A thread does the blocking wait, because a driver's own callbacks never run after a fault. It
//! exists only while some task is waiting.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Weak};
use std::task::Waker;

use super::lane::Point;
use super::timeline::Timeline;
use crate::queue::callback::contain_panic;
use crate::spawn::spawn;
use crate::sync::{Mutex, lock};
use crate::{Error, ErrorKind, Result};

/// One future's place in line. Dropping it cancels the wait.
#[derive(Debug)]
pub(crate) struct Waiter {
    pub waker: Waker,
    pub outcome: Option<Result<()>>,
}

#[derive(Default)]
pub(crate) struct Waiters(Mutex<Line>);

type Entry = (Point, Weak<Mutex<Waiter>>);

#[derive(Default)]
struct Line {
    /// By serial, and then by order of arrival.
    waiting: BTreeMap<(u64, u64), Entry>,
    arrivals: u64,
    /// Twice what the last pruning left, so that pruning takes constant time per waiter.
    prune_at: usize,
    served: bool,
}

/// Has `waker` woken once `point`, which has a marker, has ended or cannot be waited for. `None` if
/// it has ended already.
pub(crate) fn enlist(
    timeline: &Arc<Timeline>,
    point: Point,
    waker: Waker,
) -> Result<Option<Arc<Mutex<Waiter>>>> {
    let waiter = Arc::new(Mutex::new(Waiter {
        waker,
        outcome: None,
    }));
    let mut line = lock(&timeline.waiters.0);
    // The thread may be waiting for a later marker by now, and would not look until that is done.
    if point.has_ended() {
        return Ok(None);
    }
    if !line.served {
        let timeline = Arc::clone(timeline);
        spawn("offload-waiter", Box::new(|| serve(timeline))).map_err(|cause| {
            Error::new(
                ErrorKind::Driver,
                format!("cannot start a waiter thread: {cause}"),
            )
        })?;
        line.served = true;
    }
    if line.waiting.len() >= line.prune_at {
        (line.waiting).retain(|_, (_, waiter)| waiter.strong_count() > 0);
        line.prune_at = 2 * line.waiting.len() + 1;
    }
    line.arrivals += 1;
    let place = (point.serial, line.arrivals);
    line.waiting.insert(place, (point, Arc::downgrade(&waiter)));
    Ok(Some(waiter))
}

fn serve(timeline: Arc<Timeline>) {
    let mut waited = Ok(());
    loop {
        let mut line = lock(&timeline.waiters.0);
        let mut ready = Vec::new();
        while let Some(first) = line.waiting.first_entry()
            && let (point, waiter) = first.get()
            && (point.has_ended() || waited.is_err() || waiter.strong_count() == 0)
        {
            ready.push(first.remove());
        }
        let Some(&(next, _)) = line.waiting.keys().next() else {
            line.served = false;
            drop(line);
            // Let go first, so that a woken task that drops the queue really destroys it.
            drop(timeline);
            return wake(ready, &waited);
        };
        // Take the markers in turn: a task may yet come to await an earlier one than `next`. With the
        // line locked, any marker before the oldest is one that `enlist` will find ended.
        let oldest = timeline.oldest_marker();
        drop(line);
        wake(ready, &waited);
        waited = timeline.wait(oldest.map_or(next, |oldest| oldest.min(next)));
    }
}

fn wake(ready: Vec<(Point, Weak<Mutex<Waiter>>)>, waited: &Result<()>) {
    for (point, waiter) in ready {
        let Some(waiter) = waiter.upgrade() else {
            continue;
        };
        let mut waiter = lock(&waiter);
        waiter.outcome = Some(if point.has_ended() {
            point.check()
        } else {
            waited.clone()
        });
        let waker = mem::replace(&mut waiter.waker, Waker::noop().clone());
        drop(waiter);
        contain_panic(|| waker.wake());
    }
}
