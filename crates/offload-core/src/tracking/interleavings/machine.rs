//! A backend for loom. Work runs only when something waits for it, and misuse goes on record.

use std::any::Any;
use std::convert::Infallible;
use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use loom::sync::Condvar;

use crate::backend::{
    Allocation, Callback, Commands, Context, ContextDriver, Dispatch, Hal, Health, KernelInfo,
    Marker, Place, Progress, Purpose, Queue, QueueDriver, Request, Shape, Timestamp,
};
use crate::sync::{AtomicU64, Mutex, lock};
use crate::{Backend, DeviceInfo, Error, ErrorKind, MemoryUsage, Priority, Result};

#[derive(Debug, Default)]
pub struct Machine {
    state: Mutex<State>,
    gate_opened: Condvar,
    /// Stands for the results of work. It is relaxed, so only our own ordering makes it visible.
    writes_done: AtomicU64,
}

#[derive(Debug, Default)]
struct State {
    streams: Vec<InFlight>,
    allocated: u64,
    freed: u64,
    gate_is_open: bool,
    waits_fail: bool,
    violations: Vec<&'static str>,
}

#[derive(Debug, Default)]
struct InFlight {
    work: Vec<Work>,
    done: usize,
    is_destroyed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Work {
    Read(u64),
    Write(u64),
    Wait {
        stream: usize,
        count: usize,
    },
    Gate,
    /// What a driver still does for a marker after that is done, as HSA does.
    Trailer,
}

impl State {
    /// The stream and position of each piece of work that has not run, and that `matches`.
    fn pending(&self, matches: impl Fn(Work) -> bool) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (stream, in_flight) in self.streams.iter().enumerate() {
            let pending = in_flight.done..in_flight.work.len();
            let matching = pending.filter(|position| matches(in_flight.work[*position]));
            found.extend(matching.map(|position| (stream, position)));
        }
        found
    }

    fn add(&mut self, own: usize, new: Work) {
        let conflicts = self.pending(|old| match (old, new) {
            (Work::Write(a), Work::Read(b) | Work::Write(b)) | (Work::Read(a), Work::Write(b)) => {
                a == b
            }
            _ => false,
        });
        let is_awaited = |(other, position)| {
            let covers = |work: &Work| matches!(*work, Work::Wait { stream, count } if stream == other && count > position);
            other == own || self.streams[own].work.iter().any(covers)
        };
        if !conflicts.into_iter().all(is_awaited) {
            self.violations.push("two queues race for a buffer");
        }
        self.streams[own].work.push(new);
    }
}

impl Machine {
    /// A context whose frees reach the machine at once.
    pub fn context(self: &Arc<Self>) -> Context<Driver> {
        let context = Context::new(Driver(Arc::clone(self), Arc::default()));
        context.set_pool_limit(0).unwrap();
        context
    }

    pub fn queue(self: &Arc<Self>, context: &Context<Driver>) -> Queue<Driver> {
        Queue::new(context, |_| Ok(self.stream())).unwrap()
    }

    pub fn open_gate(&self) {
        lock(&self.state).gate_is_open = true;
        self.gate_opened.notify_all();
    }

    pub fn fail_waits(&self) {
        lock(&self.state).waits_fail = true;
    }

    /// Does what the maker of a borrowed stream may do once its queue is gone.
    pub fn destroy_stream(&self, stream: usize) {
        lock(&self.state).streams[stream].is_destroyed = true;
    }

    pub fn frees(&self) -> u64 {
        lock(&self.state).freed
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.state).pending(|_| true).is_empty()
    }

    pub fn writes_done(&self) -> u64 {
        self.writes_done.load(Ordering::Relaxed)
    }

    pub fn violations(&self) -> Vec<&'static str> {
        lock(&self.state).violations.clone()
    }

    pub fn stream(self: &Arc<Self>) -> QueueDriver<Stream> {
        let streams = &mut lock(&self.state).streams;
        let stream = Stream(Arc::clone(self), streams.len());
        streams.push(InFlight::default());
        QueueDriver {
            commands: Box::new(stream.clone()),
            progress: Arc::new(stream),
        }
    }

    /// Runs the first `count` pieces of a stream's work, unless a shut gate stops it.
    fn run(&self, state: &mut State, stream: usize, count: usize) -> bool {
        while state.streams[stream].done < count {
            let in_flight = &state.streams[stream];
            let work = in_flight.work[in_flight.done];
            match work {
                Work::Gate if !state.gate_is_open => return false,
                Work::Wait { stream, count } if !self.run(state, stream, count) => return false,
                Work::Write(_) => _ = self.writes_done.fetch_add(1, Ordering::Relaxed),
                _ => {}
            }
            state.streams[stream].done += 1;
        }
        true
    }
}

#[derive(Debug)]
pub struct Driver(Arc<Machine>, Arc<Health>);

struct Memory(Arc<Machine>, u64);

impl Drop for Memory {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        let uses = [Work::Read(self.1), Work::Write(self.1)];
        if !state.pending(|work| uses.contains(&work)).is_empty() {
            state.violations.push("a buffer was freed while in use");
        }
        state.freed += 1;
    }
}

// SAFETY: nothing follows the addresses.
unsafe impl ContextDriver for Driver {
    fn health(&self) -> &Arc<Health> {
        &self.1
    }

    fn info(&self) -> &'static DeviceInfo {
        static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| DeviceInfo {
            total_memory: 1 << 30,
            ..DeviceInfo::new(Backend::Cpu, 0)
        });
        &INFO
    }

    fn allocate(self: Arc<Self>, _: Request, _: usize) -> Result<Allocation> {
        let mut state = lock(&self.0.state);
        state.allocated += 1;
        let address = state.allocated << 20;
        Ok(Allocation {
            address,
            host: None,
            zeroed: true,
            owner: Box::new(Memory(Arc::clone(&self.0), address)),
        })
    }

    unsafe fn register(self: Arc<Self>, _: NonNull<u8>, _: usize) -> Result<Allocation> {
        Err(Error::new(ErrorKind::Unsupported, "no host memory"))
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        Ok(MemoryUsage::default())
    }
}

#[derive(Clone, Debug)]
pub struct Stream(Arc<Machine>, usize);

impl Stream {
    /// Holds up later work until [`Machine::open_gate`].
    pub fn add_gate(&mut self) -> Result<()> {
        self.add(&[Work::Gate])
    }

    fn add(&self, work: &[Work]) -> Result<()> {
        let mut state = lock(&self.0.state);
        work.iter().for_each(|work| state.add(self.1, *work));
        Ok(())
    }

    fn end(&self) -> Position {
        let mut state = lock(&self.0.state);
        if state.streams[self.1].is_destroyed {
            state.violations.push("a destroyed stream was used");
        }
        Position(self.clone(), state.streams[self.1].work.len())
    }
}

// SAFETY: work runs in order, and touches no memory.
unsafe impl Commands for Stream {
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, _: usize) -> Result<()> {
        self.add(&[Work::Read(from.address), Work::Write(to.address)])
    }

    unsafe fn fill(&mut self, to: Place<'_>, _: &[u8], _: usize) -> Result<bool> {
        self.add(&[Work::Write(to.address)]).map(|()| true)
    }

    fn mark(&mut self, _: Purpose) -> Result<Arc<dyn Marker>> {
        let position = self.end();
        self.add(&[Work::Trailer])?;
        Ok(Arc::new(position))
    }

    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<bool> {
        let &Position(Stream(_, stream), count) = (&**marker as &dyn Any).downcast_ref().unwrap();
        self.add(&[Work::Wait { stream, count }]).map(|()| true)
    }

    /// The callback never runs, so all that it owns goes when the queue lets go of it.
    fn call(&mut self, _: &Arc<Callback>) -> Result<()> {
        Ok(())
    }
}

// SAFETY: as for a marker at the stream's end.
unsafe impl Progress for Stream {
    fn is_idle(&self) -> Result<bool> {
        self.end().is_done()
    }

    fn wait_idle(&self) -> Result<()> {
        self.end().wait()
    }
}

#[derive(Debug)]
pub struct Position(Stream, usize);

// SAFETY: both succeed only once the work has run, which happens under the same lock.
unsafe impl Marker for Position {
    fn is_done(&self) -> Result<bool> {
        let Self(Stream(machine, stream), count) = self;
        Ok(lock(&machine.state).streams[*stream].done >= *count)
    }

    fn wait(&self) -> Result<()> {
        let Self(Stream(machine, stream), count) = self;
        let mut state = lock(&machine.state);
        if state.waits_fail {
            return Err(Error::new(ErrorKind::Driver, "the wait failed"));
        }
        while !machine.run(&mut state, *stream, *count) {
            state = machine.gate_opened.wait(state).unwrap();
        }
        Ok(())
    }
}

impl Timestamp for Position {
    fn since(&self, _: &Self) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}

// SAFETY: a position is done only when the earlier work is. The machine has no graphs or modules.
unsafe impl Hal for Driver {
    type Context = Self;
    type Commands = Stream;
    type RawQueue = ();
    type Priority = Priority;
    type Event = Position;
    type Module = Infallible;
    type Kernel = Infallible;
    type LaunchState = ();

    fn create_queue(driver: Arc<Self>, _: Priority) -> Result<QueueDriver<Stream>> {
        Ok(driver.0.stream())
    }

    fn raw_queue(_: &Stream) {}

    unsafe fn record_event(stream: &mut Stream) -> Result<Arc<Position>> {
        Ok(Arc::new(stream.end()))
    }

    fn find_kernel(module: &Infallible, _: &CStr) -> Result<(Infallible, KernelInfo)> {
        match *module {}
    }

    fn find_global(module: &Infallible, _: &CStr) -> Result<(u64, usize)> {
        match *module {}
    }

    fn suggested_group_size(module: &Infallible, _: &Infallible, _: u32) -> Result<u32> {
        match *module {}
    }

    fn max_active_groups(module: &Infallible, _: &Infallible, _: Shape) -> Result<u32> {
        match *module {}
    }

    fn launch_state(_: &Infallible) {}

    unsafe fn dispatch(_: &mut Stream, kernel: &Infallible, (): (), _: Dispatch<'_>) -> Result<()> {
        match *kernel {}
    }
}
