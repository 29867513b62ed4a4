//! Queues of pending commands, and what the host knows of their progress.
//!
//! A command is *submitted*, then *completed* when the simulator runs it, then *observed* when a
//! wait or poll tells the application so. Only an observed command's resources may be freed: that
//! it happened to complete is luck.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::clock::Point;
use super::launch::ReadyLaunch;
use super::timing::{Cost, EndTimes, Engines, REMEMBERED};
use super::transfer::Transfer;
use super::{Clock, QueueId, State};

/// One command.
pub(crate) enum Op {
    /// Holds the queue until other commands have completed. Made by [`Work::push_wait`].
    Wait(Clock),
    /// Holds the queue until a condition is met whose cause may not be submitted yet.
    Gate(Box<dyn FnMut(&mut State) -> Readiness + Send>),
    /// A gate whose cause is known, so that it hides no order. Made by [`Work::push_gate_after`].
    KnownGate(Clock, Box<dyn FnMut(&mut State) -> Readiness + Send>),
    /// Changes the driver's state, under the lock: signals an event, for instance.
    Effect(Box<dyn FnOnce(&mut State) + Send>),
    /// Runs the application's code on a thread of the driver's, without the lock.
    Host(Box<dyn FnOnce() + Send>),
    /// Made by [`State::submit_copy`] and [`State::submit_fill`].
    Transfer(Transfer),
    /// Made by [`State::submit_launch`].
    Launch(Box<ReadyLaunch>),
}

impl Op {
    pub(super) fn cost(&self) -> Cost {
        match self {
            Self::Transfer(transfer) => transfer.cost(),
            Self::Launch(launch) => launch.cost,
            _ => Cost::BOOKKEEPING,
        }
    }
}

/// The answer of an [`Op::Gate`] or of the condition of [`Call::wait_until`](super::Call::wait_until).
pub(crate) enum Readiness {
    /// The condition holds, which proves that these commands have completed.
    Ready(Clock),
    /// Running this queue may make it hold.
    Needs(QueueId),
    /// Only another call can make it hold.
    Blocked,
}

pub(super) struct Queue {
    pub device: usize,
    /// Each with the time at which it was submitted.
    pub pending: VecDeque<(u64, Op)>,
    /// Whether a command has left `pending` and is running without the lock.
    pub running: bool,
    pub completed: u64,
    pub end_times: EndTimes,
    submitted: u64,
    observed: u64,
    /// As `observed`, but only by waits on this very queue. An application need not work out what
    /// a wait on one queue implies for another.
    awaited: u64,
    last_launch: u64,
    /// What precedes the next command on other queues.
    after: Clock,
    /// For each gate passed but not yet observed, its position and what it waited for.
    pub passed_gates: VecDeque<(u64, Clock)>,
    open_gates: usize,
    closed: bool,
    /// Whether its work was thrown away.
    pub dead: bool,
}

#[derive(Default)]
pub(crate) struct Work {
    pub(super) queues: BTreeMap<QueueId, Queue>,
    created: u64,
    /// How many commands are pending on all queues together.
    pub(super) backlog: usize,
    /// The queues that have open gates.
    gated: BTreeSet<QueueId>,
    /// The queues on which a kernel may be running.
    launching: BTreeSet<QueueId>,
    /// Simulated nanoseconds. For the host, that is the end of all that it has seen to complete.
    /// While an [`Op::Effect`] runs, it is the start of that.
    pub now: u64,
    pub(super) engines: Engines,
    /// When the newest of the queues that are gone ended their work, which others may still follow.
    final_times: BTreeMap<QueueId, u64>,
    pub(super) host_functions_running: usize,
    /// The last commands that may write host memory which the simulator does not track.
    pub(super) untracked_writers: Clock,
}

impl Work {
    /// A new in-order queue. A driver models unordered commands with one queue each.
    pub fn open(&mut self, device: usize) -> QueueId {
        self.created += 1;
        let id = QueueId(self.created);
        let queue = Queue {
            device,
            pending: VecDeque::new(),
            running: false,
            completed: 0,
            end_times: EndTimes::default(),
            submitted: 0,
            observed: 0,
            awaited: 0,
            last_launch: 0,
            after: Clock::default(),
            passed_gates: VecDeque::new(),
            open_gates: 0,
            closed: false,
            dead: false,
        };
        self.queues.insert(id, queue);
        id
    }

    /// No more commands will come. Those that are pending can still run.
    pub fn close(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.closed = true;
            if queue.observed == queue.submitted {
                self.discard(id);
            }
        }
    }

    /// Removes a queue with its pending commands, which then count as completed.
    pub fn discard(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.remove(&id) {
            self.backlog -= queue.pending.len();
            self.final_times.insert(id, queue.end_times.before(0));
            if self.final_times.len() > REMEMBERED {
                self.final_times.pop_first();
            }
        }
        self.gated.remove(&id);
        self.launching.remove(&id);
    }

    pub(super) fn discard_device(&mut self, device: usize) {
        for (id, queue) in (self.queues.iter_mut()).filter(|(_, queue)| queue.device == device) {
            self.backlog -= queue.pending.len();
            self.launching.remove(id);
            queue.pending.clear();
            queue.dead = true;
        }
    }

    /// Whether the queue is open, or has commands that nobody has observed.
    pub fn exists(&self, id: QueueId) -> bool {
        self.queues.contains_key(&id)
    }

    /// The position that the queue's next command will have.
    pub fn next_point(&self, queue: QueueId) -> Point {
        Point {
            queue,
            count: self.queues.get(&queue).map_or(0, |it| it.submitted + 1),
        }
    }

    /// The position of the queue's last command.
    pub fn last_point(&self, queue: QueueId) -> Point {
        let count = self.queues.get(&queue).map_or(0, |it| it.submitted);
        Point { queue, count }
    }

    /// Appends a command, and gives its position.
    pub fn push(&mut self, id: QueueId, op: Op) -> Point {
        let Some(queue) = self.queues.get_mut(&id) else {
            return Point {
                queue: id,
                count: 0,
            };
        };
        queue.submitted += 1;
        let point = Point {
            queue: id,
            count: queue.submitted,
        };
        match op {
            Op::Launch(_) if !queue.dead => {
                queue.last_launch = point.count;
                self.launching.insert(id);
            }
            Op::Gate(_) => {
                queue.open_gates += 1;
                self.gated.insert(id);
            }
            Op::Host(_) => {
                self.note_untracked_writer(point);
            }
            _ => {}
        }
        if let Some(queue) = self.queues.get_mut(&id).filter(|queue| !queue.dead) {
            queue.pending.push_back((self.now, op));
            self.backlog += 1;
        }
        point
    }

    pub(super) fn note_untracked_writer(&mut self, point: Point) {
        (self.untracked_writers).shed(|known| self.queues.contains_key(&known.queue));
        self.untracked_writers.add(point);
    }

    /// Makes later commands on the queue follow `clock`.
    pub fn push_wait(&mut self, id: QueueId, clock: &Clock) {
        let missing = self.order_after(id, clock);
        if !missing.0.is_empty() {
            self.push(id, Op::Wait(missing));
        }
    }

    /// Holds the queue until `condition` is met, which the caller knows to come after `cause`.
    pub fn push_gate_after(
        &mut self,
        id: QueueId,
        cause: &Clock,
        condition: Box<dyn FnMut(&mut State) -> Readiness + Send>,
    ) -> Point {
        self.order_after(id, cause);
        self.push(id, Op::KnownGate(cause.clone(), condition))
    }

    /// Notes that later commands on the queue follow `clock`, and gives the part of it that is new.
    fn order_after(&mut self, id: QueueId, clock: &Clock) -> Clock {
        let missing = clock
            .0
            .iter()
            .filter(|&&point| !self.is_ordered_before(point, id));
        let missing = Clock(missing.copied().collect());
        if let Some(queue) = self.queues.get_mut(&id).filter(|_| !missing.0.is_empty()) {
            let mut after = std::mem::take(&mut queue.after);
            after.shed(|point| self.is_unobserved(point));
            after.join(&missing);
            self.queues
                .entry(id)
                .and_modify(|queue| queue.after = after);
        }
        missing
    }

    /// Drops the points of queues that are gone, so that a long-lived clock does not grow.
    pub fn prune(&self, clock: &mut Clock) {
        clock.shed(|point| self.exists(point.queue));
    }

    /// Whether, for all that the application knows, a command in `clock` can still run.
    pub fn any_in_flight(&self, clock: &Clock) -> bool {
        clock.0.iter().any(|&point| self.is_in_flight(point))
    }

    /// Whether the queue has nothing in flight that is not in `clock`.
    pub fn is_drained_by(&self, id: QueueId, clock: &Clock) -> bool {
        self.queues.get(&id).is_some_and(|queue| {
            let end = Point {
                queue: id,
                count: queue.submitted,
            };
            clock.covers(end) || !self.is_in_flight(end)
        })
    }

    /// Everything submitted to the queue so far, then everything that it waits for.
    pub fn clock(&self, id: QueueId) -> Clock {
        let Some(queue) = self.queues.get(&id) else {
            return Clock::default();
        };
        let mut clock = Clock(vec![Point {
            queue: id,
            count: queue.submitted,
        }]);
        clock.join(&queue.after);
        clock
    }

    /// Everything submitted to any queue.
    pub fn everything(&self) -> Clock {
        let ends = self.queues.iter().map(|(&queue, it)| Point {
            queue,
            count: it.submitted,
        });
        Clock(ends.collect())
    }

    /// Whether every command in `clock` has run. Asking does not make any run.
    pub fn has_completed(&self, clock: &Clock) -> bool {
        clock.0.iter().all(|&point| self.is_complete(point))
    }

    pub(super) fn is_complete(&self, point: Point) -> bool {
        self.queues
            .get(&point.queue)
            .is_none_or(|queue| queue.completed >= point.count)
    }

    /// When the completed commands in `clock` ended.
    pub(super) fn end_of(&self, clock: &Clock) -> u64 {
        let end_of = |point: &Point| self.end_of_point(*point);
        clock.0.iter().map(end_of).max().unwrap_or(0)
    }

    fn end_of_point(&self, point: Point) -> u64 {
        match self.queues.get(&point.queue) {
            _ if point.count == 0 => 0,
            Some(queue) => (queue.end_times).before(queue.completed.saturating_sub(point.count)),
            None => self.final_times.get(&point.queue).copied().unwrap_or(0),
        }
    }

    fn is_unobserved(&self, point: Point) -> bool {
        self.queues
            .get(&point.queue)
            .is_some_and(|queue| queue.observed < point.count)
    }

    /// Whether, for all that the application knows, the command can still run.
    pub fn is_in_flight(&self, point: Point) -> bool {
        self.queues
            .get(&point.queue)
            .is_some_and(|it| !it.dead && it.observed < point.count)
    }

    pub(super) fn is_unawaited(&self, point: Point) -> bool {
        self.queues
            .get(&point.queue)
            .is_some_and(|queue| queue.awaited < point.count)
    }

    /// Whether a failed wait for `clock` leaves the application unsure of `point`. A queue runs in
    /// order, so doubt about one command is doubt about those behind it.
    pub(super) fn is_in_doubt(&self, point: Point, clock: &Clock) -> bool {
        self.is_unawaited(point) && clock.0.iter().any(|waited| waited.queue == point.queue)
    }

    /// Whether `point` is sure to complete before the next command on `id` starts.
    pub(super) fn is_ordered_before(&self, point: Point, id: QueueId) -> bool {
        point.queue == id
            || !self.is_unobserved(point)
            || self
                .queues
                .get(&id)
                .is_some_and(|queue| queue.after.covers(point))
    }

    /// Whether each command in `earlier` is in `later`, or is known to be over.
    pub fn follows(&self, later: &Clock, earlier: &Clock) -> bool {
        (earlier.0.iter()).all(|&point| later.covers(point) || !self.is_in_flight(point))
    }

    /// Whether a gate hides part of the order, so that a race cannot be told from a dependency.
    pub fn order_is_uncertain(&self) -> bool {
        !self.gated.is_empty()
    }

    /// Whether a kernel may be running. A host function counts as a pause.
    pub(super) fn excludes_host(&self) -> bool {
        self.host_functions_running == 0 && !self.launching.is_empty()
    }

    fn observe(&mut self, point: Point, directly: bool) {
        self.now = self.now.max(self.end_of_point(point));
        let Some(queue) = self.queues.get_mut(&point.queue) else {
            return;
        };
        queue.observed = queue.observed.max(point.count);
        if directly {
            queue.awaited = queue.awaited.max(point.count);
        }
        let passed = queue
            .passed_gates
            .partition_point(|&(count, _)| count <= point.count);
        queue.open_gates -= passed;
        if queue.open_gates == 0 {
            self.gated.remove(&point.queue);
        }
        if queue.observed >= queue.last_launch {
            self.launching.remove(&point.queue);
        }
        let implied: Vec<_> = queue
            .passed_gates
            .drain(..passed)
            .flat_map(|(_, it)| it.0)
            .collect();
        if queue.closed && queue.observed == queue.submitted {
            self.discard(point.queue);
        }
        implied
            .into_iter()
            .for_each(|point| self.observe(point, false));
    }
}

impl State {
    /// The application has learnt that `clock` is complete. The waits and polls call this.
    pub fn observe(&mut self, clock: &Clock) {
        for (index, &point) in clock.0.iter().enumerate() {
            self.work.observe(point, index == 0);
        }
        self.guard_exclusive_memory();
    }

    /// Queues a host function. That it starts tells the application that earlier work is over.
    pub fn submit_host_function(&mut self, queue: QueueId, run: impl FnOnce() + Send + 'static) {
        let earlier = self.work.clock(queue);
        let run = move || {
            let mut call = super::Call::lock();
            earlier
                .0
                .iter()
                .for_each(|&point| call.work.observe(point, false));
            call.guard_exclusive_memory();
            drop(call);
            run();
        };
        self.work.push(queue, Op::Host(Box::new(run)));
    }
}
