//! Running pending commands: only those that something waits for, and only then.

use std::mem;
use std::time::{Duration, Instant};

use super::clock::Point;
use super::work::Readiness;
use super::{Call, Clock, Code, Op, QueueId, State, thread};

/// Commands that a queue holds before submitting runs the oldest, as a real ring makes room.
const QUEUE_DEPTH: usize = 4096;
/// How long a call that must not block gives a host function. Nearly all finish in time, which
/// keeps a run repeatable, and one that is waiting for the caller causes no deadlock.
const HOST_FUNCTION_GRACE: Duration = Duration::from_millis(100);
/// In simulated nanoseconds. A host that only polls must get on in time too.
const PACED_POLL: u64 = 1000;

/// Why a wait ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stopped {
    /// The device was lost, with this code.
    Lost(Code),
    /// The deadline passed, or a poll found work pending.
    NotReady,
}

enum Step {
    Ran,
    /// A host function has started on this queue.
    Started(QueueId),
    Stuck,
}

impl Call {
    /// Runs `clock` and nothing else, sleeping while a device is held or another thread is at it.
    pub fn wait(&mut self, clock: &Clock, deadline: Option<Instant>) -> Result<(), Stopped> {
        self.wait_until(deadline, |call| call.readiness(clock))
    }

    /// Runs a seeded part of `clock`, perhaps none of it, and says whether it is complete.
    pub fn poll(&mut self, clock: &Clock) -> Result<(), Stopped> {
        self.poll_until(|call| call.readiness(clock))
    }

    /// Runs what `condition` asks for until it is ready, or gives the code of a lost device.
    pub fn wait_until(
        &mut self,
        deadline: Option<Instant>,
        mut condition: impl FnMut(&mut Self) -> Result<Readiness, Code>,
    ) -> Result<(), Stopped> {
        loop {
            let step = match condition(self).map_err(Stopped::Lost)? {
                Readiness::Ready(clock) => {
                    self.observe(&clock);
                    return Ok(());
                }
                Readiness::Needs(queue) => self.step(queue, u64::MAX),
                Readiness::Blocked => Step::Stuck,
            };
            if matches!(step, Step::Stuck) && !self.sleep(deadline) {
                return Err(Stopped::NotReady);
            }
        }
    }

    /// As [`wait_until`](Self::wait_until), but stops after a seeded number of commands.
    pub fn poll_until(
        &mut self,
        mut condition: impl FnMut(&mut Self) -> Result<Readiness, Code>,
    ) -> Result<(), Stopped> {
        let (mut budget, mut until) = (None, u64::MAX);
        if self.config.paced {
            self.work.now += PACED_POLL;
            (budget, until) = (Some(u64::MAX), self.work.now);
        }
        loop {
            let queue = match condition(self).map_err(Stopped::Lost)? {
                Readiness::Ready(clock) => {
                    self.observe(&clock);
                    return Ok(());
                }
                Readiness::Needs(queue) => queue,
                Readiness::Blocked => return Err(Stopped::NotReady),
            };
            let left = budget.get_or_insert_with(|| self.poll_budget());
            if *left == 0 || !self.step_without_blocking(queue, until) {
                return Err(Stopped::NotReady);
            }
            *left -= 1;
        }
    }

    /// Keeps a queue that nobody waits for from growing. Call it after submitting.
    pub fn make_room(&mut self, queue: QueueId) {
        while self
            .work
            .queues
            .get(&queue)
            .is_some_and(|it| it.pending.len() > QUEUE_DEPTH)
            && self.step_without_blocking(queue, u64::MAX)
        {}
    }

    /// Runs everything that can run. The application learns nothing from it.
    pub(super) fn run_everything(&mut self) {
        loop {
            let queues = self.work.everything().0;
            let ran = queues
                .iter()
                .filter(|end| self.step_without_blocking(end.queue, u64::MAX))
                .count();
            if ran == 0 {
                return;
            }
        }
    }

    /// None one time in four. Otherwise it scales with the backlog, so that polling catches up.
    fn poll_budget(&mut self) -> u64 {
        let backlog = self.work.backlog;
        match self.random() % 4 {
            0 => 0,
            _ => 1 + self.random() % (backlog as u64 + 1),
        }
    }

    fn step_without_blocking(&mut self, queue: QueueId, until: u64) -> bool {
        match self.step(queue, until) {
            Step::Ran => true,
            Step::Stuck => false,
            Step::Started(queue) => {
                let deadline = Instant::now() + HOST_FUNCTION_GRACE;
                while self
                    .work
                    .queues
                    .get(&queue)
                    .is_some_and(|queue| queue.running)
                {
                    if !self.sleep(Some(deadline)) {
                        return false;
                    }
                }
                true
            }
        }
    }

    /// Runs the queue's next command, or one that it is waiting for, unless that would end after `until`.
    fn step(&mut self, mut id: QueueId, until: u64) -> Step {
        // A longer chain than this is a cycle.
        for _ in 0..self.work.queues.len() {
            let state = &mut **self;
            let Some(queue) = state.work.queues.get_mut(&id) else {
                break;
            };
            let device = queue.device;
            if queue.running || state.held.contains(&device) || state.lost.contains_key(&device) {
                break;
            }
            let Some((submitted, mut op)) = queue.pending.pop_front() else {
                break;
            };
            let mut ready = submitted.max(queue.end_times.before(0));
            let cost = op.cost();
            let times = state.work.engines.plan(device, cost, ready);
            let is_wait = matches!(op, Op::Wait(_) | Op::Gate(_) | Op::KnownGate(..));
            if !is_wait && times[1] > until {
                queue.pending.push_front((submitted, op));
                break;
            }
            state.work.backlog -= 1;
            let readiness = match &mut op {
                Op::Wait(clock) => self.readiness(clock),
                Op::Gate(condition) | Op::KnownGate(_, condition) => Ok(condition(self)),
                _ => {
                    self.work.engines.book(device, cost, times);
                    return self.run(id, device, op, times);
                }
            };
            if let Ok(Readiness::Ready(clock)) = &readiness {
                ready = ready.max(self.work.end_of(clock)).max(match &op {
                    Op::KnownGate(cause, _) => self.work.end_of(cause),
                    // The host may have opened it, at any time until now.
                    Op::Gate(_) => self.work.now,
                    _ => 0,
                });
            }
            let queue = self.work.queues.get_mut(&id);
            let Some(queue) = queue.filter(|queue| !queue.dead) else {
                return Step::Ran;
            };
            match readiness {
                Ok(Readiness::Ready(clock)) => {
                    if let Op::Gate(_) = op {
                        queue.passed_gates.push_back((queue.completed + 1, clock));
                    }
                    self.complete(id, ready);
                    return Step::Ran;
                }
                Ok(Readiness::Needs(other)) => {
                    queue.pending.push_front((submitted, op));
                    self.work.backlog += 1;
                    id = other;
                }
                Ok(Readiness::Blocked) => {
                    queue.pending.push_front((submitted, op));
                    self.work.backlog += 1;
                    break;
                }
                Err(code) => {
                    self.device_fault(device, code, "it waited for work on a lost device".into());
                    self.wake_sleepers();
                    return Step::Ran;
                }
            }
        }
        Step::Stuck
    }

    fn run(&mut self, id: QueueId, device: usize, op: Op, [start, end]: [u64; 2]) -> Step {
        self.work
            .queues
            .entry(id)
            .and_modify(|queue| queue.running = true);
        match op {
            Op::Wait(_) | Op::Gate(_) | Op::KnownGate(..) => {}
            Op::Effect(effect) => {
                let hosts = mem::replace(&mut self.work.now, start);
                effect(self);
                self.work.now = hosts;
            }
            Op::Transfer(transfer) => transfer.run(self, device),
            Op::Launch(launch) => launch.run(self, device),
            Op::Host(function) => {
                self.work.host_functions_running += 1;
                thread::spawn(move || {
                    thread::IN_HOST_FUNCTION.set(true);
                    function();
                    let mut call = Self::lock();
                    call.work.host_functions_running -= 1;
                    call.guard_exclusive_memory();
                    call.complete(id, end);
                });
                return Step::Started(id);
            }
        }
        self.complete(id, end);
        Step::Ran
    }

    fn complete(&mut self, id: QueueId, end: u64) {
        if let Some(queue) = self.work.queues.get_mut(&id) {
            queue.running = false;
            queue.end_times.push(end);
            queue.completed += u64::from(!queue.dead);
        }
        self.wake_sleepers();
    }
}

impl State {
    /// Whether `clock` is complete or what it needs, or the code of a lost device that it needs.
    pub fn readiness(&self, clock: &Clock) -> Result<Readiness, Code> {
        match clock.0.iter().find(|&&point| !self.work.is_complete(point)) {
            None => Ok(Readiness::Ready(clock.clone())),
            Some(&point) => self
                .loss_of(point)
                .map_or(Ok(Readiness::Needs(point.queue)), Err),
        }
    }

    fn loss_of(&self, point: Point) -> Option<Code> {
        self.lost(self.work.queues.get(&point.queue)?.device)
    }
}
