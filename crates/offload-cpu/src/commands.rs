//! The jobs that a queue's thread runs.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Instant;
use std::{ptr, slice};

use offload_core::backend::{Callback, Commands, Marker, Place, Point, Purpose, QueueDriver, lock};

use crate::event::HostMarker;
use crate::grid::{Grid, PackedArguments};
use crate::worker::Worker;
use crate::{Error, ErrorKind, Result};

/// The longest pattern that a fill job holds.
const PATTERN_BYTES: usize = 16;

/// Whether a fill job can hold a pattern of `len` bytes.
pub(crate) fn takes_pattern(len: usize) -> bool {
    PATTERN_BYTES.is_multiple_of(len)
}

/// # Invariants
///
/// The memory that a job names is valid, and not used in any conflicting way, until the job is done.
pub(crate) enum Job {
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        bytes: usize,
        pattern: [u8; PATTERN_BYTES],
    },
    Launch(Grid),
    Wait(Arc<dyn Marker>),
    /// Keeps later kernels from running on what failed work left behind.
    PassOnFailure {
        source: Point,
        check: Point,
    },
    Call(Arc<Callback>),
    NoteTime(Arc<OnceLock<Instant>>),
}

/// Argument blocks of finished launches, so that launching allocates nothing.
type SpareArguments = Arc<Mutex<Vec<PackedArguments>>>;

impl Job {
    fn run(self, spare: &SpareArguments) {
        match self {
            // SAFETY: both ranges are valid and disjoint, by the invariant.
            Self::Copy { to, from, bytes } => unsafe {
                ptr::copy_nonoverlapping::<u8>(
                    ptr::with_exposed_provenance(from),
                    ptr::with_exposed_provenance_mut(to),
                    bytes,
                );
            },
            Self::Fill { to, bytes, pattern } => {
                // SAFETY: the range is valid, initialised and this job's alone, by the invariant.
                let target = unsafe {
                    slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(to), bytes)
                };
                let (whole, rest) = target.as_chunks_mut();
                whole.fill(pattern);
                rest.copy_from_slice(&pattern[..rest.len()]);
            }
            Self::Launch(grid) => {
                let arguments = grid.run();
                lock(spare).push(arguments);
            }
            // The marker is the host's, and a wait for that cannot fail.
            Self::Wait(marker) => drop(marker.wait()),
            Self::PassOnFailure { source, check } => {
                source.check().unwrap_or_else(|cause| check.fail(cause));
            }
            Self::Call(callback) => callback.run(),
            Self::NoteTime(time) => drop(time.set(Instant::now())),
        }
    }
}

/// The side of a queue that adds work, and the owner of its thread.
#[derive(Debug)]
pub(crate) struct HostCommands {
    pub worker: Arc<Worker<Job>>,
    spare_arguments: SpareArguments,
    thread: Option<JoinHandle<()>>,
}

impl HostCommands {
    pub fn start() -> Result<QueueDriver<Self>> {
        let (worker, spare_arguments) = (Arc::new(Worker::new()), SpareArguments::default());
        let serve = {
            let (worker, spare) = (Arc::clone(&worker), Arc::clone(&spare_arguments));
            move || worker.serve(|job: Job| job.run(&spare))
        };
        let thread = thread::Builder::new()
            .name("offload-queue".into())
            .stack_size(crate::grid::STACK_BYTES)
            .spawn(serve);
        let thread = thread.map_err(|cause| {
            Error::new(
                ErrorKind::Driver,
                format!("cannot start a queue's thread: {cause}"),
            )
        })?;
        let commands = Self {
            worker: Arc::clone(&worker),
            spare_arguments,
            thread: Some(thread),
        };
        Ok(QueueDriver {
            commands: Box::new(commands),
            progress: worker,
        })
    }

    pub fn spare_arguments(&self) -> PackedArguments {
        lock(&self.spare_arguments).pop().unwrap_or_default()
    }
}

impl Drop for HostCommands {
    fn drop(&mut self) {
        self.worker.stop();
        // Jobs catch their own panics, so the thread has no result to report.
        drop(self.thread.take().map(JoinHandle::join));
    }
}

// SAFETY: one thread runs the jobs in order, and each touches only the memory that it names.
unsafe impl Commands for HostCommands {
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()> {
        self.worker.add(Job::Copy {
            to: to.address as usize,
            from: from.address as usize,
            bytes,
        });
        Ok(())
    }

    unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool> {
        let fits = takes_pattern(pattern.len());
        if fits {
            let pattern = std::array::from_fn(|index| pattern[index % pattern.len()]);
            self.worker.add(Job::Fill {
                to: to.address as usize,
                bytes,
                pattern,
            });
        }
        Ok(fits)
    }

    fn mark(&mut self, _: Purpose) -> Result<Arc<dyn Marker>> {
        Ok(Arc::new(HostMarker::after(&self.worker)))
    }

    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<bool> {
        // A failed wait for a GPU would not prove that it has stopped using the memory.
        let on_host = (&**marker as &dyn std::any::Any).is::<HostMarker>();
        if on_host {
            self.worker.add(Job::Wait(Arc::clone(marker)));
        }
        Ok(on_host)
    }

    fn pass_on_failure(&mut self, source: Point, check: Point) -> bool {
        self.worker.add(Job::PassOnFailure { source, check });
        true
    }

    fn call(&mut self, callback: &Arc<Callback>) -> Result<()> {
        self.worker.add(Job::Call(Arc::clone(callback)));
        Ok(())
    }
}
