//! Events on the host.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use offload_core::backend::{self, Marker, Timestamp};

use crate::Result;
use crate::commands::Job;
use crate::hal::Cpu;
use crate::worker::Worker;

/// Done when a worker has done a number of jobs.
#[derive(Debug)]
pub(crate) struct HostMarker {
    worker: Arc<Worker<Job>>,
    jobs: u64,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl HostMarker {
    pub fn after(worker: &Arc<Worker<Job>>) -> Self {
        Self {
            worker: Arc::clone(worker),
            jobs: worker.added(),
            time: None,
        }
    }

    pub fn timed(worker: &Arc<Worker<Job>>) -> Self {
        let time = Arc::default();
        worker.add(Job::NoteTime(Arc::clone(&time)));
        Self {
            time: Some(time),
            ..Self::after(worker)
        }
    }

    fn time(&self) -> Option<Instant> {
        self.time.as_ref()?.get().copied()
    }
}

// SAFETY: the worker counts a job as done, with release ordering, only after it has ended.
unsafe impl Marker for HostMarker {
    fn is_done(&self) -> Result<bool> {
        Ok(self.worker.has_done(self.jobs))
    }

    fn wait(&self) -> Result<()> {
        self.worker.wait(self.jobs);
        Ok(())
    }
}

impl Timestamp for HostMarker {
    fn since(&self, earlier: &Self) -> Result<Duration> {
        let times = self.time().zip(earlier.time());
        Ok(times.map_or(Duration::ZERO, |(later, earlier)| {
            later.saturating_duration_since(earlier)
        }))
    }
}

/// A point in a queue, with a timestamp, from [`Queue::event`](crate::Queue::event).
#[derive(Debug)]
pub struct Event(pub(crate) backend::Event<Cpu>);

backend::event_methods!(Event {
    fn duration_since;
    fn close;
});
