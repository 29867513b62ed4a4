//! Learns that a kernel has panicked on a GPU, with no wait of its own.
//!
//! The kernel writes a report to pinned memory and returns. Whoever next sees its queue make progress
//! reads the report, and fails the queue from that launch on, before the work counts as complete.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::{fmt, ptr, slice};

use super::lane::Point;
use super::resource::Resource;
use super::usage::Access;
use crate::backend::Parameter;
use crate::context::SharedContext;
use crate::memory::view::Span;
use crate::sync::lock;
use crate::{AnyContext, AnyQueue, Argument, Error, ErrorKind, InOut, Result};

/// The launch's serial, its kernel's number, and the group, the item and the site. None is zero.
type Words = [AtomicU64; 3];

static KERNELS: Mutex<Vec<PanicSites>> = Mutex::new(Vec::new());

/// The places where one kernel can panic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PanicSites {
    /// The kernel's name.
    pub kernel: &'static str,
    /// A line for each site, counting from 1: its place in the source, a tab, and its message.
    pub sites: &'static str,
}

impl PanicSites {
    /// The number by which the kernel names itself in a report.
    pub fn register(self) -> u64 {
        let mut kernels = lock(&KERNELS);
        let known = kernels.iter().position(|known| *known == self);
        1 + known.unwrap_or_else(|| {
            kernels.push(self);
            kernels.len() - 1
        }) as u64
    }

    fn error(kernel: u64, culprit: u64) -> Error {
        let (group, item, site) = (culprit >> 26, (culprit >> 16) & 0x3FF, culprit & 0xFFFF);
        let known = lock(&KERNELS).get(kernel as usize - 1).copied();
        let line = known.and_then(|known| known.sites.lines().nth((site as usize).checked_sub(1)?));
        let (place, text) = line
            .and_then(|line| line.split_once('\t'))
            .unwrap_or_default();
        let name = known.map_or("?", |known| known.kernel);
        let message = format!(
            "kernel `{name}` panicked: {text}, at {place}, in item {item} of group {group}"
        );
        Error::new(ErrorKind::Panicked, message)
    }
}

/// The pinned memory in which the kernels of one queue or graph report their first panic.
#[derive(Clone)]
pub struct PanicReport(Resource);

impl PanicReport {
    pub(crate) fn new(context: &Arc<SharedContext>) -> Result<Self> {
        let buffer = AnyContext::from_shared(context).alloc_pinned::<u8>(size_of::<Words>())?;
        Ok(Self(buffer.resource.clone()))
    }

    /// The report as a kernel's argument.
    #[inline]
    pub fn argument(&self) -> Argument<'_> {
        let span = Span::new(&self.0, self.0.block().address, size_of::<Words>());
        Argument::memory(span, Access::Write, InOut::<u64>::describe)
    }

    /// The same for a kernel that never touches it, so that the launch need not track it.
    #[inline]
    pub fn unused_argument(&self) -> Argument<'_> {
        Argument::untracked(
            &self.0.block().address,
            size_of::<Words>(),
            InOut::<u64>::describe,
        )
    }
}

impl fmt::Debug for PanicReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PanicReport")
    }
}

impl AnyQueue {
    /// Where this queue's kernels report a panic, and the least serial that its next launch can have.
    #[doc(hidden)]
    #[inline]
    pub fn panic_report(&self) -> Result<(&PanicReport, u64)> {
        let report = match self.timeline.panic_report.get() {
            Some(report) => report,
            None => self.first_panic_report()?,
        };
        Ok((report, self.timeline.newest().serial + 1))
    }

    #[cold]
    fn first_panic_report(&self) -> Result<&PanicReport> {
        let (new, timeline) = (PanicReport::new(self.shared_context())?, &self.timeline);
        Ok(timeline.panic_report.get_or_init(|| {
            // SAFETY: the timeline has the report until after it has detached its lane.
            unsafe { timeline.lane.watch.add_report(&new, 0..=u64::MAX) };
            new
        }))
    }
}

/// What has to be looked at before a lane's work counts as a success.
#[derive(Default)]
pub(crate) struct Watch {
    is_active: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The address of each report, and the serials of the work that may write it.
    reports: BTreeMap<usize, RangeInclusive<u64>>,
    /// Other queues' work, oldest first, each with the serial from which this queue uses its results.
    sources: VecDeque<(u64, Point)>,
    /// The logs that are on their way to the host, oldest first.
    logs: VecDeque<PendingLog>,
}

struct PendingLog {
    serial: u64,
    address: usize,
    len: usize,
    print: fn(&[u64]),
}

fn host_address(pinned: &Resource) -> usize {
    pinned
        .block()
        .host
        .map_or(0, |host| host.as_ptr().expose_provenance())
}

impl Watch {
    /// # Safety
    ///
    /// The report lives until the last of `serials` has completed, or this watch has been cleared.
    pub unsafe fn add_report(&self, report: &PanicReport, serials: RangeInclusive<u64>) {
        let mut state = lock(&self.state);
        let known = state
            .reports
            .entry(host_address(&report.0))
            .or_insert(serials.clone());
        *known = *known.start()..=*serials.end();
        self.is_active.store(true, Ordering::Release);
    }

    /// # Safety
    ///
    /// `pinned` has `len` words. It lives until `serial` has completed, and no later work writes it.
    pub unsafe fn add_log(&self, serial: u64, pinned: &Resource, len: usize, print: fn(&[u64])) {
        lock(&self.state).logs.push_back(PendingLog {
            serial,
            address: host_address(pinned),
            len,
            print,
        });
        self.is_active.store(true, Ordering::Release);
    }

    /// Has the work from `serial` on fail if `source` turns out to have panicked.
    #[inline]
    pub fn add_source(&self, source: Point, serial: u64) {
        // Otherwise a queue that nobody waits for would collect these without bound.
        let has_succeeded = || source.has_ended() && source.check().is_ok();
        if source.lane.watch.is_active.load(Ordering::Acquire) && !has_succeeded() {
            lock(&self.state).sources.push_back((serial, source));
            self.is_active.store(true, Ordering::Release);
        }
    }

    pub fn clear(&self) {
        *lock(&self.state) = State::default();
        self.is_active.store(false, Ordering::Release);
    }
}

impl State {
    fn print_logs(&mut self, ended: u64) {
        for log in self
            .logs
            .drain(..self.logs.partition_point(|log| log.serial <= ended))
        {
            // SAFETY: the promise to `add_log`. The work has ended, but does not count as complete yet.
            (log.print)(unsafe {
                slice::from_raw_parts(ptr::with_exposed_provenance(log.address), log.len)
            });
        }
    }

    /// The earliest work that has reported a panic. Forgets the reports that no work after `ended` writes.
    fn read_reports(&mut self, ended: u64) -> Option<(u64, Error)> {
        let mut earliest = None;
        self.reports.retain(|address, serials| {
            // SAFETY: `add_report` was promised that it lives. Pinned memory is aligned, and the host
            // reads it only so.
            let words = unsafe { &*ptr::with_exposed_provenance::<Words>(*address) };
            let words = words.each_ref().map(|word| word.load(Ordering::Relaxed));
            if !words.contains(&0) {
                let [serial, kernel, culprit] = words;
                let found = (serial.max(*serials.start()), kernel, culprit);
                earliest = Some(earliest.map_or(found, |earliest| found.min(earliest)));
            }
            *serials = (ended + 1).max(*serials.start())..=*serials.end();
            !serials.is_empty()
        });
        earliest.map(|(serial, kernel, culprit)| (serial, PanicSites::error(kernel, culprit)))
    }
}

impl Point {
    /// Fails this work, which the device has finished, if it or what it relied on has panicked.
    #[inline]
    pub(crate) fn look_for_panics(self) {
        if self.lane.watch.is_active.load(Ordering::Acquire) {
            self.look_through_sources();
        }
    }

    /// A source is settled before whatever relies on it. Chains of queues can be long, so this keeps
    /// a stack of its own.
    #[inline(never)]
    fn look_through_sources(self) {
        let (mut point, mut waiting, mut settled) = (self, Vec::new(), None::<Point>);
        loop {
            let mut state = lock(&point.lane.watch.state);
            let next = state
                .sources
                .front()
                .filter(|(serial, _)| *serial <= point.serial);
            let mut failure = None;
            if let Some(&(serial, source)) = next {
                if !settled.take().is_some_and(|settled| {
                    settled.is_on(source.lane) && settled.serial >= source.serial
                }) {
                    waiting.push(point);
                    point = source;
                    continue;
                }
                state.sources.pop_front();
                match source.check() {
                    Ok(()) => continue,
                    Err(cause) => failure = Some((serial, cause)),
                }
            }
            state.print_logs(point.serial);
            let failures = failure.into_iter().chain(state.read_reports(point.serial));
            if let Some((serial, cause)) = failures.min_by_key(|(serial, _)| *serial) {
                point.lane.at(serial).fail(cause);
            }
            settled = Some(point);
            let Some(dependent) = waiting.pop() else {
                return;
            };
            point = dependent;
        }
    }
}
