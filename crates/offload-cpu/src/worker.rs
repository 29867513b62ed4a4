//! Hands jobs to a queue's thread, and tells how many it has done.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use offload_core::backend::{Progress, lock};

use crate::Result;
use crate::spin::Spinner;

/// Whoever adds a job to a backlog this long first waits for half of it.
const MAX_PENDING: u64 = 4096;

/// A line of jobs with one consumer.
pub(crate) struct Worker<Job> {
    line: Mutex<Line<Job>>,
    job_added: Condvar,
    job_done: Condvar,
    added: AtomicU64,
    done: AtomicU64,
    spinner: Spinner,
}

struct Line<Job> {
    pending: VecDeque<Job>,
    worker_sleeps: bool,
    /// The lowest count of done jobs that a sleeping thread waits for.
    wake_at: u64,
    stopping: bool,
}

impl<Job> Worker<Job> {
    pub fn new() -> Self {
        let line = Line {
            pending: VecDeque::new(),
            worker_sleeps: false,
            wake_at: u64::MAX,
            stopping: false,
        };
        Self {
            line: Mutex::new(line),
            job_added: Condvar::new(),
            job_done: Condvar::new(),
            added: AtomicU64::new(0),
            done: AtomicU64::new(0),
            spinner: Spinner::default(),
        }
    }

    /// How many jobs have been added so far.
    pub fn added(&self) -> u64 {
        self.added.load(Ordering::Acquire)
    }

    pub fn has_done(&self, count: u64) -> bool {
        self.done.load(Ordering::Acquire) >= count
    }

    pub fn add(&self, job: Job) {
        if !self.has_done(self.added().saturating_sub(MAX_PENDING)) {
            self.wait(self.added() - MAX_PENDING / 2);
        }
        let mut line = lock(&self.line);
        line.pending.push_back(job);
        self.added.store(self.added() + 1, Ordering::Release);
        if std::mem::take(&mut line.worker_sleeps) {
            drop(line);
            self.job_added.notify_one();
        }
    }

    /// Blocks until `count` jobs are done.
    pub fn wait(&self, count: u64) {
        if self.spinner.spin_until(|| self.has_done(count)) {
            return;
        }
        let mut line = lock(&self.line);
        while !self.has_done(count) {
            line.wake_at = line.wake_at.min(count);
            line = self
                .job_done
                .wait(line)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Runs jobs until told to stop. `run` must not unwind.
    pub fn serve(&self, mut run: impl FnMut(Job)) {
        let (mut done, spinner) = (0, Spinner::default());
        while let Some(job) = self.next(done, &spinner) {
            run(job);
            done += 1;
            let mut line = lock(&self.line);
            self.done.store(done, Ordering::Release);
            if done >= line.wake_at {
                line.wake_at = u64::MAX;
                drop(line);
                self.job_done.notify_all();
            }
        }
    }

    /// Makes `serve` return once no job is left.
    pub fn stop(&self) {
        lock(&self.line).stopping = true;
        self.job_added.notify_one();
    }

    fn next(&self, done: u64, spinner: &Spinner) -> Option<Job> {
        spinner.spin_until(|| self.added() > done);
        let mut line = lock(&self.line);
        while line.pending.is_empty() && !line.stopping {
            line.worker_sleeps = true;
            line = self
                .job_added
                .wait(line)
                .unwrap_or_else(PoisonError::into_inner);
        }
        line.pending.pop_front()
    }
}

// SAFETY: `done` is stored, with release ordering, only after a job has ended.
unsafe impl<Job: Send> Progress for Worker<Job> {
    fn is_idle(&self) -> Result<bool> {
        Ok(self.has_done(self.added()))
    }

    fn wait_idle(&self) -> Result<()> {
        self.wait(self.added());
        Ok(())
    }
}

impl<Job> fmt::Debug for Worker<Job> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("added", &self.added)
            .field("done", &self.done)
            .finish()
    }
}
