//! A context: the owner of a device's memory, its pool and its queues.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use crate::backend::{ContextDriver, Deferrable, Health};
use crate::memory::directory::Directory;
use crate::memory::pool::{Pool, PoolStats};
use crate::sync::{HotLock, Mutex, lock};
use crate::tracking::roster::Roster;
use crate::tracking::timeline::Timeline;
use crate::{DeviceInfo, Error, Result, cleanup};

/// What a context's handles, buffers and queues all keep alive.
pub(crate) struct SharedContext {
    pub health: Arc<Health>,
    pub info: &'static DeviceInfo,
    /// Held from checking an aliased resource's past uses to recording the new one.
    pub alias_order: HotLock<()>,
    pub directory: Directory,
    pub roster: Mutex<Roster>,
    // Declared before the driver, so that idle blocks go before the context does.
    pub pool: Pool,
    pub driver: Arc<dyn ContextDriver>,
}

impl SharedContext {
    /// Lists a queue on which this context's memory may be parked.
    pub fn adopt(&self, queue: &Arc<Timeline>) {
        lock(&self.roster).add(queue);
    }

    pub fn queues(&self) -> Vec<Arc<Timeline>> {
        lock(&self.roster).all()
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

    /// What the pool of device memory holds.
    pub fn pool_stats(&self) -> Result<PoolStats> {
        self.0.health.check()?;
        Ok(self.0.pool.stats())
    }

    /// Gives the pool's idle blocks back to the driver.
    pub fn trim_pool(&self) -> Result<()> {
        self.0.health.check()?;
        self.0.queues().iter().for_each(|queue| queue.reap());
        cleanup::merge(self.0.pool.trim())
    }

    /// Lets the pool keep at most `bytes` of idle blocks. Zero turns the pool off.
    pub fn set_pool_limit(&self, bytes: usize) -> Result<()> {
        self.0.health.check()?;
        cleanup::merge(self.0.pool.set_limit(bytes))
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
///
/// # Invariants
///
/// The driver behind `any` is a `D`.
pub struct Context<D> {
    any: AnyContext,
    driver: PhantomData<Arc<D>>,
}

impl<D: ContextDriver> Context<D> {
    /// Puts a pool and tracking on top of a driver's context.
    pub fn new(driver: Arc<D>) -> Self {
        let health = Arc::clone(driver.health());
        Self::from_any(AnyContext(Deferrable::new(Arc::new(SharedContext {
            info: driver.info(),
            alias_order: HotLock::new(()),
            directory: Directory::default(),
            roster: Mutex::default(),
            pool: Pool::new(Arc::clone(&health)),
            health,
            driver,
        }))))
    }

    /// The caller upholds the invariant.
    fn from_any(any: AnyContext) -> Self {
        Self {
            any,
            driver: PhantomData,
        }
    }

    /// The driver's context.
    #[inline]
    pub fn driver(&self) -> &D {
        // SAFETY: the driver is a `D`, by the invariant, and `self` keeps it alive.
        unsafe { &*Arc::as_ptr(&self.any.0.driver).cast::<D>() }
    }

    /// The driver's context, for a child to keep alive.
    pub fn share_driver(&self) -> Arc<D> {
        let driver = Arc::into_raw(Arc::clone(&self.any.0.driver));
        // SAFETY: the pointer comes from an `Arc` that was made as an `Arc<D>`, by the invariant.
        unsafe { Arc::from_raw(driver.cast::<D>()) }
    }

    /// A reference that does not keep the context alive.
    fn downgrade(&self) -> WeakContext<D> {
        WeakContext(Arc::downgrade(&self.any.0), PhantomData)
    }

    /// Drops the handle, and returns what failed if it was the last thing to hold the context.
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.any.0.health).close(self)
    }
}

impl<D> Clone for Context<D> {
    fn clone(&self) -> Self {
        Self {
            any: self.any.clone(),
            driver: PhantomData,
        }
    }
}

impl<D> Deref for Context<D> {
    type Target = AnyContext;

    #[inline]
    fn deref(&self) -> &AnyContext {
        &self.any
    }
}

impl<D> fmt::Debug for Context<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}

/// Lets everyone who asks for a device's default context share one, without keeping it alive.
pub struct WeakContext<D>(Weak<SharedContext>, PhantomData<Arc<D>>);

impl<D: ContextDriver> WeakContext<D> {
    /// The context in `slot` if it is still alive, or else a new one from `create`.
    pub fn share(
        slot: &Mutex<Self>,
        create: impl FnOnce() -> Result<Context<D>>,
    ) -> Result<Context<D>> {
        crate::process::enter()?;
        let mut slot = lock(slot);
        match slot.0.upgrade() {
            Some(shared) => Ok(Context::from_any(AnyContext(Deferrable::new(shared)))),
            None => create().inspect(|context| *slot = context.downgrade()),
        }
    }
}

impl<D> Default for WeakContext<D> {
    fn default() -> Self {
        Self(Weak::new(), PhantomData)
    }
}

impl<D> fmt::Debug for WeakContext<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WeakContext")
    }
}
