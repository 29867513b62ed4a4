//! What the handles of one context share. HSA itself has no contexts.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use offload_core::backend::{self, Allocation, Caller, ContextDriver, Health, Request};

use crate::functions::Library;
use crate::hal::Hsa;
use crate::info::{self, AgentQuery};
use crate::memory::{self, Grants};
use crate::progress::QueueList;
use crate::raw_signal::SignalPool;
use crate::transfer::{SharedTransfers, Transfers};
use crate::{Agent, DeviceInfo, Error, ErrorKind, MemoryUsage, Result, query};

#[derive(Debug)]
pub(crate) struct RawContext {
    pub agent: Agent,
    pub health: Arc<Health>,
    pub signals: SignalPool,
    pub grants: Grants,
    pub queues: QueueList,
    pub transfers: SharedTransfers,
}

impl RawContext {
    pub fn create(agent: Agent) -> Result<backend::Context<Hsa>> {
        Ok(backend::Context::new(Self {
            agent,
            health: agent.record.loss.register_context()?,
            signals: SignalPool::default(),
            grants: Grants::default(),
            queues: QueueList::default(),
            transfers: SharedTransfers::default(),
        }))
    }

    /// Runs the destructor of one of the context's handles, and returns whether the handle is gone.
    ///
    /// Nothing is destroyed once the agent is lost, which does not prove that it has stopped.
    pub fn destroy(&self, destructor: impl FnOnce() -> Result<()>) -> bool {
        if self.health.is_lost() {
            return false;
        }
        let result = destructor();
        let destroyed = result.is_ok();
        self.health.note_cleanup(result);
        destroyed
    }

    /// Has the next kernel on every queue see what others than its agent have written so far.
    #[inline]
    pub fn note_outside_writes(&self) {
        self.agent.runtime.0.epoch.advance();
    }

    /// Loses the agent, and returns the first cause.
    #[cold]
    pub fn lose(&self, cause: Error) -> Error {
        self.agent.record.loss.report(cause.clone());
        self.health.lose(cause)
    }

    /// Fails if work that is unfinished never will be, though the runtime has reported nothing.
    #[cold]
    pub fn check_for_failures(self: &Arc<Self>) -> Result<()> {
        self.queues.check_for_failures()?;
        self.agent.record.watchdog.check_if_due(self)
    }

    /// `driver`, if it is an HSA context too.
    pub fn downcast(driver: &dyn ContextDriver) -> Option<&Self> {
        (driver as &dyn Any).downcast_ref()
    }
}

impl Drop for RawContext {
    fn drop(&mut self) {
        std::mem::take(&mut self.signals).destroy(self);
    }
}

impl Caller for RawContext {
    type Library = Library;

    #[inline]
    fn library(&self) -> &Library {
        &self.agent.runtime.0.library
    }

    fn on_loss(&self, cause: Error) -> Error {
        self.lose(cause)
    }
}

// SAFETY: each allocation's owner frees it only when dropped, and discovery keeps only pools that
// align well enough. A copy grants its agent access to a peer's memory first. Owners go through
// `destroy`, which frees nothing once the context is lost.
unsafe impl ContextDriver for RawContext {
    fn health(&self) -> &Arc<Health> {
        &self.health
    }

    fn info(&self) -> &'static DeviceInfo {
        self.agent.info()
    }

    fn allocate(self: Arc<Self>, request: Request, bytes: usize) -> Result<Allocation> {
        let record = self.agent.record;
        match request {
            Request::Device => memory::device(self, record.device_pool, bytes),
            // Migrating pages takes XNACK, which most GPUs lack or have turned off.
            Request::Pinned | Request::Shared => {
                memory::pinned(self, record.host.pinned_pool, bytes)
            }
        }
    }

    unsafe fn register(self: Arc<Self>, host: NonNull<u8>, bytes: usize) -> Result<Allocation> {
        // SAFETY: the caller keeps the memory valid until it is unlocked.
        unsafe { memory::locked(self, host, bytes) }
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        let (library, agent) = (self.library(), self.agent.as_raw());
        let free = AgentQuery { library, agent }.get(info::FREE_BYTES);
        let free = match query::if_known(free) {
            Ok(Some(free)) => free,
            Ok(None) => {
                let message = "telling how much memory is free needs a runtime and a kernel driver \
                               that are both newer than ROCm 5.2";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Err(fatal) if fatal.kind() == ErrorKind::DeviceLost => return Err(self.lose(fatal)),
            Err(error) => return Err(error),
        };
        let mut usage = MemoryUsage::default();
        usage.total = self.info().total_memory;
        usage.free = free.min(usage.total);
        Ok(usage)
    }

    fn always_fills(&self, _: u64, len: usize) -> bool {
        self.agent.record.transfer_image.is_some() && Transfers::takes_pattern(len)
    }

    fn reaches(&self, other: &dyn ContextDriver) -> bool {
        Self::downcast(other)
            .is_some_and(|other| other.agent == self.agent || self.agent.reaches(other.agent))
    }

    fn note_import(&self, _: u64, _: usize, owner: backend::Owner) -> backend::Owner {
        self.note_outside_writes();
        owner
    }

    fn is_simulated(&self) -> bool {
        self.agent.runtime.0.bounds.is_simulator()
    }

    fn frees_nothing_once_lost(&self) -> bool {
        true
    }
}
