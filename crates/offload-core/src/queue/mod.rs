//! The operations that every backend's queue has.

pub(crate) mod callback;
pub(crate) mod callback_thread;
pub(crate) mod copy;
pub(crate) mod download;
pub(crate) mod event;
pub(crate) mod fill;
pub(crate) mod log;
pub(crate) mod priority;
mod staging;
pub(crate) mod typed;

use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use self::staging::Staging;
use crate::backend::Shape;
use crate::backend::{Allocation, Commands, Marker, Point, Purpose, QueueDriver};
use crate::context::SharedContext;
use crate::error::invalid;
use crate::kernel::typed::AnyKernel;
use crate::memory::allocate::size_of_elements;
use crate::profile::Work;
use crate::spawn::spawn;
use crate::sync::lock;
use crate::tracking::resource::{Release, Resource, Use};
use crate::tracking::timeline::Timeline;
use crate::tracking::usage::Access;
use crate::{AnyContext, Buffer, Error, Fence, MemoryKind, Result, process};
use crate::{Argument, Launch, Signature, Source};

/// A queue of any backend. Each backend's queue dereferences to this.
///
/// Work on one queue runs in order, while the host goes on. Work on different queues overlaps,
/// except that it is ordered wherever one piece writes what another uses. Any number of threads can
/// share a queue.
///
/// Dropping a queue waits for its work, unless another queue of the context is waiting for an HSA
/// signal or a Level Zero event that has yet to be set. Then the work goes on, and a later drop of a
/// queue waits for it.
///
/// If a host kernel or a callback panics, the queue fails for good, and so does each buffer that the
/// work from there on was to write.
pub struct AnyQueue {
    pub(crate) timeline: ManuallyDrop<Arc<Timeline>>,
    /// Earlier points on the lane are those of queues that had it before.
    start: Point,
    staging: Mutex<Staging>,
    /// For uploads while `staging` is taken, which a download does until all earlier work is done.
    spare_staging: Mutex<Staging>,
    /// Whether its drop may leave closing it to a later one. `close` ends a borrow, so it may not.
    may_close_later: bool,
    context: AnyContext,
}

/// Where shared memory should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// In the host's memory.
    Host,
    /// In the memory of the queue's device.
    Device,
}

impl AnyQueue {
    fn new(context: &AnyContext, driver: QueueDriver) -> Self {
        let timeline = Timeline::new(&context.0.health, context.0.profile.as_ref(), driver);
        context.0.adopt(&timeline);
        Self {
            start: timeline.lane.at(timeline.lane.completed()),
            timeline: ManuallyDrop::new(timeline),
            staging: Mutex::default(),
            spare_staging: Mutex::default(),
            may_close_later: true,
            context: context.clone(),
        }
    }

    /// Allocates `len` elements of device memory, as [`AnyContext::alloc`] does, but in the order
    /// of this queue: it may be the memory of a dropped buffer that earlier work here still uses.
    ///
    /// Any queue can use the buffer, and waits for that work if need be. Work that is not tracked
    /// does not, so give that memory from [`AnyContext::alloc`].
    ///
    /// # Errors
    ///
    /// As [`AnyContext::alloc`].
    #[inline]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.context.alloc_for(Some(&self.timeline), len)
    }

    /// Allocates `len` elements of device memory, and queues a fill with zeros.
    ///
    /// # Errors
    ///
    /// As [`AnyContext::alloc`].
    pub fn alloc_zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.context.0.health.with_rollback(|| {
            let mut buffer = self.alloc(len)?;
            self.fill_bytes(&mut buffer, &[0])?;
            Ok(buffer)
        })
    }

    /// Allocates `len` elements from the driver's own pool, in the order of this queue. Dropping
    /// the buffer frees it in that order too, so later work can reuse the memory at once.
    ///
    /// Where the driver has no such pool, this is [`alloc`](Self::alloc).
    ///
    /// Calls `cuMemAllocAsync`, and `cuMemFreeAsync` at the drop.
    ///
    /// # Errors
    ///
    /// As [`AnyContext::alloc`].
    #[doc(alias = "cuMemAllocAsync", alias = "cuMemFreeAsync")]
    pub fn alloc_ordered<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.alloc_in_order(len, |queue, bytes| queue.allocate(bytes))
    }

    /// `allocate` has the contract of [`Commands::allocate`].
    fn alloc_in_order<T: Pod>(
        &self,
        len: usize,
        allocate: impl Fn(&mut dyn Commands, usize) -> Result<Option<Allocation>>,
    ) -> Result<Buffer<T>> {
        self.check()?;
        let (context, bytes) = (&*self.context.0, size_of_elements::<T>(len)?);
        if bytes == 0 {
            return self.alloc(len);
        }
        context.check_fits(bytes)?;
        let block = context.retry_when_full(bytes, || {
            self.submit([], |queue, point| {
                Ok(allocate(queue, bytes)?.map(|allocation| {
                    let mut block = context.listed_block(MemoryKind::Ordered, bytes, allocation);
                    block.release = Release::InOrderOf(Arc::downgrade(&self.timeline));
                    // The memory exists only from here on, so other queues must wait for this.
                    block.usage.record(point, Access::Write);
                    block
                }))
            })
        })?;
        match block {
            Some(block) => {
                self.timeline.expect_frees_in_order();
                Ok(Buffer::whole(Resource::new(context, Arc::new(block)), len))
            }
            None => self.alloc(len),
        }
    }

    /// Queues moving shared memory to where it will be used next.
    ///
    /// This is only a hint. Other kinds of memory, and drivers that cannot move it, ignore it.
    ///
    /// Calls `cuMemPrefetchAsync` or `zeCommandListAppendMemoryPrefetch`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the memory is of another context, or [any call's errors](crate::Error).
    #[doc(alias = "cuMemPrefetchAsync")]
    #[doc(alias = "zeCommandListAppendMemoryPrefetch")]
    pub fn prefetch<T: Pod>(&self, memory: impl Source<T>, to: Side) -> Result<()> {
        self.check()?;
        let span = memory.view().0.as_bytes();
        self.check_owns(span.resource, "the memory")?;
        if span.len == 0 || span.place().kind != MemoryKind::Shared {
            return Ok(());
        }
        let work = || Work::Transfer("prefetch", span.len);
        // SAFETY: the span was checked above, and recording the use keeps it alive.
        self.submit_as(work, [(span.resource, Access::Read)], |queue, _| unsafe {
            queue.prefetch(span.place(), span.len, to)
        })
    }

    /// Marks the work so far.
    ///
    /// A fence also shortens later waits. Without one after it, the first wait for a buffer is a wait
    /// for everything on the queue.
    ///
    /// Calls `cuEventRecord` or `zeCommandListAppendBarrier`. On HSA it is a barrier packet.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuEventRecord", alias = "zeCommandListAppendBarrier")]
    pub fn fence(&self) -> Result<Fence> {
        self.mark(|queue| queue.mark(Purpose::Fence).map(|marker| (marker, ())))
            .map(|(fence, ())| fence)
    }

    /// Makes later work on this queue wait for `fence`. The device does the waiting, unless the
    /// fence is of a context that it cannot see: then this call blocks.
    ///
    /// Calls `cuStreamWaitEvent` or `zeCommandListAppendBarrier`. On HSA it is a barrier packet.
    ///
    /// # Errors
    ///
    /// The failure of the fence's work if that is known already, or
    /// [any call's errors](crate::Error).
    #[doc(alias = "cuStreamWaitEvent", alias = "zeCommandListAppendBarrier")]
    pub fn wait_for(&self, fence: &Fence) -> Result<()> {
        self.check()?;
        fence.health.check()?;
        if !fence.point.is_on(self.timeline.lane) {
            self.timeline.follow(fence.point)?;
            self.timeline.lock()?.rely_on(fence.point);
        }
        fence.point.check()
    }

    /// Counts as work with `uses`, and does nothing else.
    #[doc(hidden)]
    pub fn touch(&self, uses: &[Argument<'_>]) -> Result<()> {
        self.check()?;
        self.check_owns_arguments(uses)?;
        self.submit(uses.iter().filter_map(Argument::used), |_, _| Ok(()))
    }

    /// Blocks until all work so far is done.
    ///
    /// Calls `cuStreamSynchronize`, `hsa_signal_wait_scacquire` or `zeCommandListHostSynchronize`.
    ///
    /// # Errors
    ///
    /// The failure of that work, or [any call's errors](crate::Error).
    #[doc(alias = "cuStreamSynchronize", alias = "hsa_signal_wait_scacquire")]
    #[doc(alias = "zeCommandListHostSynchronize")]
    #[inline]
    pub fn synchronize(&self) -> Result<()> {
        self.timeline.wait_idle()?.check()
    }

    /// Whether all work so far is done. Like [`Fence::is_done`], it does not wait.
    ///
    /// Calls `cuStreamQuery`, `hsa_signal_load_scacquire` or `zeCommandListHostSynchronize`.
    ///
    /// # Errors
    ///
    /// As [`synchronize`](Self::synchronize).
    #[doc(alias = "cuStreamQuery", alias = "hsa_signal_load_scacquire")]
    #[doc(alias = "zeCommandListHostSynchronize")]
    pub fn is_idle(&self) -> Result<bool> {
        let newest = self.timeline.poll()?;
        let ended = newest.has_ended();
        newest.check().map(|()| ended)
    }

    #[inline(always)]
    pub(crate) fn check(&self) -> Result<()> {
        self.context.0.health.check()?;
        self.timeline.lane.check()
    }

    #[inline]
    fn owns(&self, resource: &Resource) -> bool {
        Arc::ptr_eq(resource.context(), &self.context.0)
    }

    #[inline]
    pub(crate) fn check_owns(&self, resource: &Resource, role: impl fmt::Display) -> Result<()> {
        if self.owns(resource) {
            return Ok(());
        }
        Err(self.not_ours(resource, &role))
    }

    #[cold]
    fn not_ours(&self, resource: &Resource, role: &dyn fmt::Display) -> Error {
        let (theirs, ours) = (resource.context().info, self.context.info());
        invalid!("{role} belongs to another context, on {theirs}, than this queue on {ours}")
    }

    #[inline(always)]
    pub(crate) fn check_owns_arguments(&self, arguments: &[Argument<'_>]) -> Result<()> {
        for (index, argument) in arguments.iter().enumerate() {
            if let Some((resource, _)) = argument.used()
                && !self.owns(resource)
            {
                return Err(self.not_ours(resource, &format_args!("argument {}", { index })));
            }
        }
        Ok(())
    }

    fn check_reached(&self, reached: &[Argument<'_>]) -> Result<()> {
        (reached.iter().enumerate()).try_for_each(|(index, argument)| match argument.used() {
            Some((resource, _)) => {
                self.check_owns(resource, format_args!("reached buffer {index}"))
            }
            None => Err(invalid!("reached buffer {index} is a value, not memory")),
        })
    }

    /// Makes every check of a launch but [`check`](Self::check). An empty grid gives `None`.
    #[inline(always)]
    pub(crate) fn check_launch<S: Signature>(
        &self,
        kernel: &AnyKernel,
        launch: Launch,
        arguments: &[Argument<'_>],
        reached: &[Argument<'_>],
    ) -> Result<Option<Shape>> {
        self.check_owns(&kernel.module, "the kernel")?;
        if S::IS_CHECKED_AT_LAUNCH {
            kernel.check_arguments(arguments)?;
        }
        self.check_owns_arguments(arguments)?;
        if !reached.is_empty() {
            self.check_reached(reached)?;
        }
        kernel.check_shape(launch)
    }

    pub(crate) fn made(&self, point: Point) -> bool {
        point.is_on(self.start.lane) && point.serial > self.start.serial
    }

    pub(crate) fn shared_context(&self) -> &Arc<SharedContext> {
        &self.context.0
    }

    /// The place in the queue of work that is only being recorded.
    pub(crate) fn point_never_reached(&self) -> Point {
        self.timeline.lane.at(u64::MAX)
    }

    /// Adds one piece of work, after whatever it conflicts with. The caller has called `check`,
    /// and every aliased resource is of this context.
    #[inline(always)]
    pub(crate) fn submit<'r, R>(
        &self,
        uses: impl IntoIterator<Item = Use<'r>, IntoIter: Clone>,
        work: impl FnOnce(&mut dyn Commands, Point) -> Result<R>,
    ) -> Result<R> {
        let (uses, timeline) = (uses.into_iter(), &**self.timeline);
        // Neither fold stops early, so that a typed launch compiles to straight code.
        let aliased = (uses.clone()).fold(false, |any, (used, _)| any | used.block().is_aliased());
        let _order = aliased.then(|| lock(&self.context.0.alias_order));
        let is_ours_alone = uses.clone().fold(
            true,
            #[inline(always)]
            |all, (used, _)| all & used.block().usage.is_only_of(timeline.lane),
        );
        let mut submission = timeline.lock()?;
        if !is_ours_alone && !submission.try_order(uses.clone())? {
            drop(submission);
            submission = timeline.lock_for(uses.clone())?;
        }
        submission.add(uses, work)
    }

    /// Like [`submit`](Self::submit), for work that a profile shows.
    #[inline(always)]
    pub(crate) fn submit_as<'r, 'w, R>(
        &self,
        shown: impl FnOnce() -> Work<'w>,
        uses: impl IntoIterator<Item = Use<'r>, IntoIter: Clone>,
        work: impl FnOnce(&mut dyn Commands, Point) -> Result<R>,
    ) -> Result<R> {
        self.submit(
            uses,
            #[inline(always)]
            |commands, point| {
                self.profiled(
                    commands,
                    shown,
                    #[inline(always)]
                    |commands| work(commands, point),
                )
            },
        )
    }

    fn mark<R>(
        &self,
        mark: impl FnOnce(&mut dyn Commands) -> Result<(Arc<dyn Marker>, R)>,
    ) -> Result<(Fence, R)> {
        self.check()?;
        self.timeline.apply_backpressure(usize::MAX);
        let health = Arc::clone(&self.context.0.health);
        let (point, kept) = health.with_rollback(|| self.timeline.lock()?.mark(mark))?;
        Ok((Fence::new(point, health), kept))
    }
}

impl Drop for AnyQueue {
    fn drop(&mut self) {
        // SAFETY: the field is taken once, and nothing else uses it from here on.
        let timeline = unsafe { ManuallyDrop::take(&mut self.timeline) };
        self.context.0.pool.count_reuses_of(&timeline);
        let may_close_later = self.may_close_later;
        if process::may_call_driver() {
            return self.context.0.gates.close_queue(timeline, may_close_later);
        }
        // A callback cannot wait for its own queue, and nobody else is left to do it.
        let timeline = ManuallyDrop::new(timeline);
        if process::in_callback() {
            let context = self.context.clone();
            let closer = spawn(
                "offload-closer",
                Box::new(move || {
                    let timeline = ManuallyDrop::into_inner(timeline);
                    context.0.gates.close_queue(timeline, may_close_later);
                }),
            );
            // Without a thread the queue is leaked, and its context must stay with it.
            if closer.is_err() {
                mem::forget(self.context.clone());
            }
        }
    }
}

impl fmt::Debug for AnyQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.context.info())
    }
}
