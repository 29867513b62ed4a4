//! Host callbacks for drivers that have none.

use std::sync::{Arc, mpsc};

use crate::backend::{Callback, Marker};
use crate::spawn::spawn;
use crate::sync::thread::JoinHandle;
use crate::{Error, ErrorKind, Result};

struct Job {
    earlier_work: Arc<dyn Marker>,
    callback: Arc<Callback>,
    open_gate: Box<dyn FnOnce() -> Result<()> + Send>,
}

/// Runs one queue's callbacks. Its thread starts with the first, and is joined on drop.
///
/// For each callback, the backend queues a marker, and then a wait for a gate that the host opens.
#[derive(Debug, Default)]
pub struct CallbackThread(Option<(mpsc::Sender<Job>, JoinHandle<()>)>);

impl CallbackThread {
    /// Waits for `earlier_work`, runs `callback`, and then opens the gate. If the wait fails, the
    /// queue fails instead, and the gate is opened all the same.
    ///
    /// Call this before queueing the wait for the gate, so that a failure leaves no gate shut.
    pub fn queue(
        &mut self,
        earlier_work: Arc<dyn Marker>,
        callback: &Arc<Callback>,
        open_gate: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let no_thread = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Driver,
                format!("there is no thread for callbacks: {cause}"),
            )
        };
        let (jobs, _) = match &mut self.0 {
            Some(running) => running,
            idle => {
                let (sender, jobs) = mpsc::channel();
                let thread = spawn(
                    "offload-callbacks",
                    Box::new(|| jobs.into_iter().for_each(Job::run)),
                );
                idle.insert((sender, thread.map_err(|cause| no_thread(&cause))?))
            }
        };
        let (callback, open_gate) = (Arc::clone(callback), Box::new(open_gate));
        jobs.send(Job {
            earlier_work,
            callback,
            open_gate,
        })
        .map_err(|cause| no_thread(&cause))
    }

    /// Lets the thread end by itself, for a queue whose work may never finish.
    pub fn detach(&mut self) {
        self.0 = None;
    }
}

impl Job {
    fn run(self) {
        let point = self.callback.point();
        let fail = |cause: Error| {
            point
                .into_iter()
                .for_each(|point| point.fail(cause.clone()))
        };
        match self.earlier_work.wait() {
            Ok(()) => point.into_iter().for_each(|point| point.note_reached()),
            Err(cause) => fail(cause),
        }
        self.callback.run();
        // Once the gate is open, the queue expects to be the last to hold the callback.
        drop((self.earlier_work, self.callback));
        (self.open_gate)().unwrap_or_else(fail);
    }
}

impl Drop for CallbackThread {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            // Callbacks catch their own panics, so the thread has no result to report.
            drop(thread.join());
        }
    }
}
