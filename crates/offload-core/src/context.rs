//! A context: the owner of a device's memory, its pool and its queues.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use crate::backend::{ContextDriver, Deferrable, Hal, Health, Queue, QueueDriver, Request};
use crate::memory::directory::Directory;
use crate::memory::pool::{Pool, PoolStats};
use crate::profile::ContextProfile;
use crate::sync::{Mutex, lock};
use crate::tracking::gates::Gates;
use crate::tracking::queue_set::QueueSet;
use crate::tracking::timeline::Timeline;
use crate::{DeviceInfo, Error, MemoryKind, Priority, Result, cleanup};

/// What a context's handles, buffers and queues all keep alive.
pub(crate) struct SharedContext {
    pub health: Arc<Health>,
    pub info: &'static DeviceInfo,
    /// Held from checking an aliased resource's past uses to recording the new one.
    pub alias_order: Mutex<()>,
    pub directory: Directory,
    pub queue_set: Mutex<QueueSet>,
    pub gates: Gates,
    pub profile: Option<Arc<ContextProfile>>,
    // Declared before the driver, so that idle blocks go before the context does.
    pub pool: Pool,
    pub pinned_pool: Pool,
    pub create_queue: Box<dyn Fn() -> Result<QueueDriver> + Send + Sync>,
    pub driver: Arc<dyn ContextDriver>,
}

impl SharedContext {
    /// Lists a queue that may hold deferred drops of this context's memory.
    pub fn adopt(&self, queue: &Arc<Timeline>) {
        lock(&self.queue_set).add(queue);
    }

    #[inline]
    pub fn pool_of(&self, kind: MemoryKind) -> &Pool {
        match kind {
            MemoryKind::Pinned => &self.pinned_pool,
            _ => &self.pool,
        }
    }

    /// Frees the idle memory of both pools and of the driver's own, and returns what failed.
    pub fn trim_pools(&self) -> Vec<Error> {
        let ours = [&self.pool, &self.pinned_pool].map(Pool::trim);
        (ours.into_iter().flatten().chain(self.driver.trim().err())).collect()
    }

    pub fn queues(&self) -> Vec<Arc<Timeline>> {
        lock(&self.queue_set).all()
    }
}

/// A context of any backend. Each backend's context dereferences to this.
///
/// Buffers, queues and modules keep their context alive, so they can be dropped in any order.
#[derive(Clone)]
pub struct AnyContext(pub(crate) Deferrable<Arc<SharedContext>>);

/// How full a device's memory is. Other processes count too, except on Level Zero, which does not
/// tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Bytes that could be allocated now. The pool's idle blocks do not count as free.
    pub free: u64,
    /// Bytes in all.
    pub total: u64,
}

impl AnyContext {
    pub(crate) fn from_shared(shared: &Arc<SharedContext>) -> Self {
        Self(Deferrable::new(Arc::clone(shared)))
    }

    /// What is known about the context's device.
    #[inline]
    pub fn info(&self) -> &'static DeviceInfo {
        self.0.info
    }

    /// Asks the driver how full the device's memory is.
    ///
    /// Calls `cuMemGetInfo` or `hsa_agent_get_info`.
    ///
    /// # Errors
    ///
    /// `Unsupported` on ROCm 5.2, or [any call's errors](crate::Error).
    #[doc(alias = "cuMemGetInfo", alias = "hsa_agent_get_info")]
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        self.0.health.check()?;
        self.0.driver.memory_usage()
    }

    /// Whether the context has become unusable, as far as any call has seen.
    pub fn is_lost(&self) -> bool {
        self.0.health.is_lost()
    }

    /// Takes the failures of `Drop` and of other cleanup that had no caller to report to.
    ///
    /// The first 64 since the last call are kept. All of them are logged through `tracing`.
    pub fn take_cleanup_errors(&self) -> Vec<Error> {
        self.0.health.take_cleanup_failures()
    }

    /// Reports the failure of a destructor that lies outside the backends.
    #[doc(hidden)]
    pub fn note_cleanup(&self, failure: Error) {
        self.0.health.note_cleanup(Err(failure));
    }

    /// What the pool holds.
    ///
    /// # Errors
    ///
    /// `DeviceLost`, `InCallback` or `Forked`, as for [any call](crate::Error).
    pub fn pool_stats(&self) -> Result<PoolStats> {
        self.0.health.check()?;
        let (mut stats, pinned) = (self.0.pool.stats(), self.0.pinned_pool.stats());
        let queues = self.0.queues();
        let own = (queues.iter()).filter(|queue| Arc::ptr_eq(&queue.health, &self.0.health));
        stats.hits += own
            .map(|queue| queue.reuses.load(Ordering::Relaxed))
            .sum::<u64>();
        stats.pinned_bytes = pinned.used_bytes + pinned.idle_bytes;
        Ok(stats)
    }

    /// Gives the pool's idle memory back to the driver, except where a buffer has another part of
    /// the same allocation. It covers pinned and stream-ordered memory too.
    ///
    /// Calls `cuMemFree`, `cuMemFreeHost`, `cuMemPoolTrimTo`, `hsa_amd_memory_pool_free` or `zeMemFree`.
    ///
    /// # Errors
    ///
    /// The first free that failed, with the others, or [any call's errors](crate::Error).
    #[doc(alias = "cuMemFree", alias = "hsa_amd_memory_pool_free")]
    #[doc(alias = "zeMemFree")]
    pub fn trim_pool(&self) -> Result<()> {
        self.0.health.check()?;
        self.0
            .queues()
            .iter()
            .for_each(|queue| queue.release_finished());
        cleanup::merge(self.0.trim_pools())
    }

    /// Lets the pool keep at most `bytes` of idle device memory, and as much pinned memory, as far
    /// as [`trim_pool`](Self::trim_pool) could free the rest. Zero turns the pool off, so that each
    /// new buffer is an allocation of the driver's.
    ///
    /// # Errors
    ///
    /// As [`trim_pool`](Self::trim_pool).
    pub fn set_pool_limit(&self, bytes: usize) -> Result<()> {
        self.0.health.check()?;
        let pools = [&self.0.pool, &self.0.pinned_pool];
        cleanup::merge(
            pools
                .iter()
                .flat_map(|pool| pool.set_limit(bytes))
                .collect(),
        )
    }
}

impl PartialEq for AnyContext {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for AnyContext {}

impl fmt::Debug for AnyContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({})", self.info())
    }
}

/// A context as its backend sees it.
pub struct Context<H: Hal> {
    // Declared first, so that `any` is the last to hold it.
    driver: Arc<H::Context>,
    any: AnyContext,
}

impl<H: Hal> Context<H> {
    /// Puts a pool and tracking on top of a driver's context.
    pub fn new(driver: H::Context) -> Self {
        let (health, driver) = (Arc::clone(driver.health()), Arc::new(driver));
        let for_queues = Arc::clone(&driver);
        let shared = SharedContext {
            info: driver.info(),
            alias_order: Mutex::new(()),
            directory: Directory::default(),
            queue_set: Mutex::default(),
            gates: Gates::default(),
            profile: ContextProfile::new::<H>(driver.info()),
            pool: Pool::new(&*driver, Request::Device, MemoryKind::Device),
            pinned_pool: Pool::new(&*driver, Request::Pinned, MemoryKind::Pinned),
            health,
            create_queue: Box::new(move || {
                H::create_queue(Arc::clone(&for_queues), Priority::Normal.into())
                    .map(QueueDriver::erase)
            }),
            driver: Arc::clone(&driver) as _,
        };
        let any = AnyContext(Deferrable::new(Arc::new(shared)));
        Self { driver, any }
    }

    /// The driver's context.
    #[inline]
    pub fn driver(&self) -> &Arc<H::Context> {
        &self.driver
    }

    /// A new queue.
    pub fn queue(&self, priority: H::Priority) -> Result<Queue<H>> {
        Queue::new(self, |context| H::create_queue(context, priority))
    }

    /// Drops the handle, and returns what failed if it was the last thing to hold the context.
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.any.0.health).close(self)
    }
}

impl<H: Hal> Clone for Context<H> {
    fn clone(&self) -> Self {
        let (driver, any) = (Arc::clone(&self.driver), self.any.clone());
        Self { driver, any }
    }
}

impl<H: Hal> Deref for Context<H> {
    type Target = AnyContext;

    #[inline]
    fn deref(&self) -> &AnyContext {
        &self.any
    }
}

impl<H: Hal> fmt::Debug for Context<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}

/// Lets everyone who asks for a device's default context share one, without keeping it alive.
pub struct WeakContext<H: Hal>(Weak<SharedContext>, Weak<H::Context>);

impl<H: Hal> WeakContext<H> {
    /// The context in `slot` if it is still alive, or else a new one from `create`.
    pub fn share(
        slot: &Mutex<Self>,
        create: impl FnOnce() -> Result<Context<H>>,
    ) -> Result<Context<H>> {
        crate::process::enter()?;
        let mut slot = lock(slot);
        if let Some(shared) = slot.0.upgrade()
            && let Some(driver) = slot.1.upgrade()
        {
            let any = AnyContext(Deferrable::new(shared));
            return Ok(Context { driver, any });
        }
        create()
            .inspect(|new| *slot = Self(Arc::downgrade(&new.any.0), Arc::downgrade(&new.driver)))
    }
}

impl<H: Hal> Default for WeakContext<H> {
    fn default() -> Self {
        Self(Weak::new(), Weak::new())
    }
}

impl<H: Hal> fmt::Debug for WeakContext<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WeakContext")
    }
}
