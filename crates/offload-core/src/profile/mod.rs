//! `OFFLOAD_PROFILE`: writes a trace of all queues' work, and prints its totals at exit.
//!
//! Each piece of work gets a timestamp of the driver's on either side. A queue's [`Track`] keeps
//! those until they can be read, and then hands the work to the process's [`Session`].

mod totals;
mod trace;
mod track;

use std::any::Any;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString, c_int};
use std::io::{self, Write};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{env, fmt};

use self::totals::Totals;
use self::trace::Trace;
pub(crate) use self::track::Track;
use crate::backend::hal::assume_type;
use crate::backend::{Commands, Hal, Marker, Place, Shape, Timestamp};
use crate::context::SharedContext;
use crate::error::invalid;
use crate::memory::view::Span;
use crate::sync::lock;
use crate::{AnyQueue, DeviceInfo, Result, process};

const VARIABLE: &str = "OFFLOAD_PROFILE";

static SESSION: OnceLock<Option<Session>> = OnceLock::new();

/// What a piece of work is shown as.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Kernel(&'a str, Shape),
    /// With its size in bytes.
    Transfer(&'static str, usize),
    Other(&'static str),
}

impl Work<'_> {
    pub fn copy(to: Place<'_>, from: Place<'_>, bytes: usize) -> Self {
        let name = match (to.kind.is_on_device(), from.kind.is_on_device()) {
            (true, true) => "copy on device",
            (true, false) => "copy to device",
            (false, true) => "copy to host",
            (false, false) => "copy on host",
        };
        Self::Transfer(name, bytes)
    }

    pub fn copy_of(target: Span<'_, u8>, source: Span<'_, u8>) -> Self {
        Self::copy(target.place(), source.place(), target.len)
    }
}

/// The process's profile. Its locks are taken after a track's, and no driver is called under them.
struct Session {
    origin: Instant,
    /// Numbers the contexts, queues, threads and arrows, from 1.
    last_id: AtomicU64,
    trace: Mutex<Trace>,
    totals: Mutex<Totals>,
    /// Those of the open queues, by the address of their lane.
    tracks: Mutex<HashMap<usize, Weak<Track>>>,
}

impl Session {
    /// Looks at the environment the first time.
    fn get() -> Option<&'static Self> {
        let start = || env::var_os(VARIABLE).filter(|path| !path.is_empty());
        (SESSION.get_or_init(|| start().map(|path| Self::start(&path)))).as_ref()
    }

    fn start(path: &OsStr) -> Self {
        unsafe extern "C" {
            fn atexit(handler: extern "C" fn()) -> c_int;
        }
        extern "C" fn at_exit() {
            if let Some(Some(session)) = SESSION.get()
                && !process::is_forked()
            {
                session.end();
            }
        }
        // SAFETY: the handler does not unwind, and calls no driver, which may be gone by then.
        if unsafe { atexit(at_exit) } != 0 {
            report(format_args!("the totals cannot be printed at exit"));
        }
        let path = match path.to_str() {
            Some(text) => OsString::from(text.replace("%p", &std::process::id().to_string())),
            None => path.into(),
        };
        Self {
            origin: Instant::now(),
            last_id: AtomicU64::new(0),
            trace: Mutex::new(Trace::create(path.into())),
            totals: Mutex::default(),
            tracks: Mutex::default(),
        }
    }

    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn end(&self) {
        let tracks = Vec::from_iter(lock(&self.tracks).values().filter_map(Weak::upgrade));
        tracks.iter().for_each(|track| track.note_exit());
        // Dropping the last reference to one could call a driver.
        std::mem::forget(tracks);
        lock(&self.trace).end();
        let table = lock(&self.totals).to_string();
        _ = io::stderr().write_all(table.as_bytes());
    }
}

/// A profile that goes wrong must not fail the program, and has no caller to tell.
fn report(message: fmt::Arguments<'_>) {
    _ = writeln!(io::stderr(), "{VARIABLE}: {message}");
}

/// What the tracks of one context share.
pub(crate) struct ContextProfile {
    session: &'static Session,
    id: u64,
    device: &'static DeviceInfo,
    /// [`Hal::record_timestamp`], for commands of this context.
    record: unsafe fn(&mut dyn Commands) -> Result<Arc<dyn Marker>>,
    /// [`Timestamp::since`], for two of its results.
    since: fn(&dyn Marker, &dyn Marker) -> Result<Duration>,
    /// The used and idle bytes that the trace shows.
    pool: Mutex<Option<[usize; 2]>>,
}

impl ContextProfile {
    /// `None` unless profiling is on.
    pub fn new<H: Hal>(device: &'static DeviceInfo) -> Option<Arc<Self>> {
        let session = Session::get()?;
        let id = session.new_id();
        lock(&session.trace).name_process(id, &device.to_string());
        Some(Arc::new(Self {
            session,
            id,
            device,
            // SAFETY: the caller gives an `H::Commands`, and keeps the timestamp.
            record: |commands| unsafe {
                let commands = assume_type(NonNull::from(commands as &mut dyn Any)).as_mut();
                Ok(H::record_timestamp(commands)?)
            },
            since: |later, earlier| {
                let [later, earlier] =
                    [later, earlier].map(|it| (it as &dyn Any).downcast_ref::<H::Event>());
                let (later, earlier) =
                    later.zip(earlier).ok_or_else(|| invalid!("no timestamp"))?;
                later.since(earlier)
            },
            pool: Mutex::default(),
        }))
    }

    fn sample_pool(&self, context: &SharedContext) {
        let stats = context.pool.stats();
        let bytes = [stats.used_bytes, stats.idle_bytes];
        if lock(&self.pool).replace(bytes) != Some(bytes) {
            lock(&self.session.trace).pool(self.id, self.session.now(), bytes);
        }
    }
}

impl AnyQueue {
    /// Runs `queue`, which adds `work` to this queue's `commands`, between timestamps if profiling is on.
    #[inline(always)]
    pub(crate) fn profiled<'w, R>(
        &self,
        commands: &mut dyn Commands,
        work: impl FnOnce() -> Work<'w>,
        queue: impl FnOnce(&mut dyn Commands) -> Result<R>,
    ) -> Result<R> {
        // Read twice, or the compiler makes two copies of `queue` and inlines neither.
        if let Some(track) = &self.timeline.track {
            self.start_span(track, commands, work());
        }
        let queued = queue(commands);
        if let Some(track) = &self.timeline.track {
            // SAFETY: the commands are this queue's, and so of the track's context.
            unsafe { track.end_span(commands, queued.is_ok()) };
        }
        queued
    }

    #[cold]
    fn start_span(&self, track: &Track, commands: &mut dyn Commands, work: Work<'_>) {
        track.context.sample_pool(self.shared_context());
        let next = self.timeline.lane.at(self.timeline.newest().serial + 1);
        // SAFETY: as above.
        unsafe { track.start_span(commands, next, work) };
    }
}
