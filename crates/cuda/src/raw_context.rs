//! The owner of a `CUcontext`, through which every other handle is used and destroyed.

use std::any::Any;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sys::{CUcontext, CUstreamCaptureMode};
use offload_core::backend::{
    self, Allocation, Caller, Commands, CompiledGraph, ContextDriver, Health, Request,
};

use crate::functions::Library;
use crate::graph::RawGraphExec;
use crate::hal::Cuda;
use crate::memory_pool::DefaultPool;
use crate::peer::Peers;
use crate::{Device, DeviceInfo, Error, ErrorKind, MemoryUsage, Ownership, Result, memory};

/// # Invariants
///
/// `raw` is a context on `device`, which this value has retained, owns or has been lent.
#[derive(Debug)]
pub(crate) struct RawContext {
    pub raw: CUcontext,
    pub device: Device,
    pub health: Arc<Health>,
    pub peers: Peers,
    pub default_pool: DefaultPool,
    origin: Origin,
}

#[derive(Debug)]
enum Origin {
    /// The primary context. Its ID, where the driver has those, changes when someone resets it.
    Retained { id: Option<u64> },
    /// A context from `cuCtxCreate`, or an imported one.
    Other { is_owned: AtomicBool },
}

// SAFETY: a context can be made current on any number of threads, and the driver locks it itself.
unsafe impl Send for RawContext {}
// SAFETY: as above.
unsafe impl Sync for RawContext {}

impl RawContext {
    pub fn retain_primary(device: Device) -> Result<backend::Context<Cuda>> {
        Self::set_up(|health| {
            let mut raw = ptr::null_mut();
            // SAFETY: the device is this driver's, and the pointer is valid.
            unsafe {
                call!(
                    device.driver.0.library,
                    cuDevicePrimaryCtxRetain(&mut raw, device.as_raw())
                )
            }?;
            let mut context = Self {
                raw,
                device,
                health,
                peers: Peers::default(),
                default_pool: DefaultPool::default(),
                origin: Origin::Retained { id: None },
            };
            if context.library().cuCtxGetId.is_some() {
                context.origin = Origin::Retained {
                    id: Some(context.id()?),
                };
            }
            Ok(context)
        })
    }

    pub fn create(device: Device) -> Result<backend::Context<Cuda>> {
        Self::set_up(|health| {
            let mut raw = ptr::null_mut();
            // SAFETY: the device is this driver's, and the pointer is valid.
            unsafe {
                call!(
                    device.driver.0.library,
                    cuCtxCreate_v2(&mut raw, 0, device.as_raw())
                )
            }?;
            let context = Self {
                raw,
                device,
                health,
                peers: Peers::default(),
                default_pool: DefaultPool::default(),
                origin: Origin::Other {
                    is_owned: true.into(),
                },
            };
            // Creating it pushed it onto this thread's stack.
            context.pop()?;
            Ok(context)
        })
    }

    /// # Safety
    ///
    /// As [`Device::import_context`].
    pub unsafe fn import(
        device: Device,
        raw: CUcontext,
        ownership: Ownership,
    ) -> backend::Context<Cuda> {
        let is_owned = AtomicBool::new(ownership == Ownership::Owned);
        backend::Context::new(Self {
            raw,
            device,
            health: Arc::default(),
            peers: Peers::default(),
            default_pool: DefaultPool::default(),
            origin: Origin::Other { is_owned },
        })
    }

    fn set_up(make: impl FnOnce(Arc<Health>) -> Result<Self>) -> Result<backend::Context<Cuda>> {
        let health = Arc::<Health>::default();
        let context = health.with_rollback(|| make(Arc::clone(&health)))?;
        Ok(backend::Context::new(context))
    }

    /// Leaves destroying the context to someone else. Returns whether that was up to us.
    pub fn disown(&self) -> bool {
        matches!(&self.origin, Origin::Other { is_owned } if is_owned.swap(false, Ordering::Relaxed))
    }

    /// Makes the context current. Other libraries change that, so every call starts here.
    #[inline]
    pub fn bind(&self) -> Result<()> {
        self.health.check()?;
        // SAFETY: `raw` is a context, by the invariant.
        unsafe { call!(self, cuCtxSetCurrent(self.raw)) }
    }

    /// Runs a wait, even if the context cannot be made current. Skipping it would leak all that
    /// the work uses.
    ///
    /// A wait for the legacy stream `needs_current`: under another context it proves nothing.
    pub fn wait(&self, needs_current: bool, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        match self.bind() {
            Err(unbound) if unbound.call().is_some() && !self.health.is_lost() => {
                let is_proof = !needs_current || self.is_current().unwrap_or(false);
                match wait() {
                    Ok(()) if is_proof => Ok(()),
                    Err(cause) if self.health.is_lost() => Err(cause),
                    _ => Err(unbound),
                }
            }
            bound => bound.and_then(|()| wait()),
        }
    }

    fn is_current(&self) -> Result<bool> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is valid.
        unsafe { call!(self, cuCtxGetCurrent(&mut current)) }?;
        Ok(current == self.raw)
    }

    /// Runs the destructor of one of the context's handles, unless that cannot succeed.
    pub fn destroy(&self, mut destructor: impl FnMut() -> Result<()>) {
        self.while_pushed(&mut destructor);
    }

    /// Not generic, so that it is compiled once and not for each kind of handle.
    fn while_pushed(&self, destructor: &mut dyn FnMut() -> Result<()>) {
        self.attempt(|| self.check_not_reset());
        // SAFETY: `raw` is a context, by the invariant.
        let pushed = self.attempt(|| unsafe { call!(self, cuCtxPushCurrent_v2(self.raw)) });
        self.attempt(destructor);
        if pushed {
            self.note_unless_lost(|| self.pop());
        }
    }

    /// Like [`destroy`](Self::destroy), for a destructor that may wait for the device.
    ///
    /// While another library captures a stream, on any thread, such a call would fail and spoil the
    /// capture unless this thread's mode is relaxed. Nothing in their graph can depend on it.
    pub fn free(&self, mut destructor: impl FnMut() -> Result<()>) {
        self.while_relaxed(&mut destructor);
    }

    fn while_relaxed(&self, destructor: &mut dyn FnMut() -> Result<()>) {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is valid, and holds a mode.
        let mut swap_mode = || unsafe { call!(self, cuThreadExchangeStreamCaptureMode(&mut mode)) };
        let relaxed = self.attempt(&mut swap_mode);
        self.while_pushed(destructor);
        if relaxed {
            self.note_unless_lost(swap_mode);
        }
    }

    /// Runs one step of a cleanup, and returns whether it worked. The step is skipped once the
    /// context is lost, but not because an earlier step failed in another way.
    fn attempt(&self, step: impl FnOnce() -> Result<()>) -> bool {
        if self.health.is_lost() {
            return false;
        }
        let result = step();
        let succeeded = result.is_ok();
        self.health.note_cleanup(result);
        succeeded
    }

    /// Makes a call that is needed even in a lost context, where its failure is not reported.
    fn note_unless_lost(&self, call: impl FnOnce() -> Result<()>) {
        let was_lost = self.health.is_lost();
        let result = call();
        if !was_lost {
            self.health.note_cleanup(result);
        }
    }

    fn pop(&self) -> Result<()> {
        // SAFETY: the pointer is valid.
        unsafe { call!(self, cuCtxPopCurrent_v2(&mut ptr::null_mut())) }
    }

    fn id(&self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: `raw` is a context, by the invariant, and the pointer is valid.
        unsafe { call!(self, cuCtxGetId(self.raw, &mut id)) }?;
        Ok(id)
    }

    /// Loses the context if someone has reset it, which destroys every handle in it. Neither
    /// question creates or retains a context.
    fn check_not_reset(&self) -> Result<()> {
        let Origin::Retained { id } = self.origin else {
            return Ok(());
        };
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the device is this driver's, and the pointers are valid.
        unsafe {
            call!(
                self,
                cuDevicePrimaryCtxGetState(self.device.as_raw(), &mut flags, &mut active)
            )
        }?;
        if active != 0 && (id.is_none() || id == Some(self.id()?)) {
            return Ok(());
        }
        Err(self.health.lose(Error::new(
            ErrorKind::DeviceLost,
            "someone else has reset the primary context",
        )))
    }

    /// `driver`, if it is a context of the same CUDA driver.
    pub fn sibling<'a>(&self, driver: &'a dyn ContextDriver) -> Option<&'a Self> {
        (driver as &dyn Any)
            .downcast_ref::<Self>()
            .filter(|other| other.device.shares_driver_with(self.device))
    }
}

impl Drop for RawContext {
    fn drop(&mut self) {
        if self.default_pool.is_used() {
            self.free(|| self.trim_default_pool());
        }
        // A fault or a reset leaves our hold on the context in place, so this is never skipped.
        self.note_unless_lost(|| match self.origin {
            // SAFETY: this releases our own retain, by the invariant.
            Origin::Retained { .. } => unsafe {
                call!(self, cuDevicePrimaryCtxRelease_v2(self.device.as_raw()))
            },
            // SAFETY: the context is ours, by the invariant, and each of its handles kept it alive.
            _ if self.disown() => unsafe { call!(self, cuCtxDestroy_v2(self.raw)) },
            _ => Ok(()),
        });
    }
}

impl Caller for RawContext {
    type Library = Library;

    #[inline]
    fn library(&self) -> &Library {
        &self.device.driver.0.library
    }

    fn on_loss(&self, cause: Error) -> Error {
        self.health.lose(cause)
    }
}

// SAFETY: each allocation's owner frees it only when dropped, and the driver aligns all of them to
// at least 256 bytes. `cuMemcpyPeerAsync` copies between any two contexts of one driver. Owners go
// through `free`, which frees nothing once the context is lost.
unsafe impl ContextDriver for RawContext {
    fn health(&self) -> &Arc<Health> {
        &self.health
    }

    fn info(&self) -> &'static DeviceInfo {
        self.device.info()
    }

    fn allocate(self: Arc<Self>, request: Request, bytes: usize) -> Result<Allocation> {
        self.bind()?;
        match request {
            Request::Device => memory::device(self, bytes),
            // Without concurrent access, any running kernel, even another library's, makes the
            // host fault on managed memory. Pinned memory does the same job safely.
            Request::Shared if self.device.info().capabilities.migration => {
                memory::managed(self, bytes)
            }
            Request::Shared | Request::Pinned => memory::pinned(self, bytes),
        }
    }

    unsafe fn register(self: Arc<Self>, host: NonNull<u8>, bytes: usize) -> Result<Allocation> {
        self.bind()?;
        // SAFETY: the caller keeps the memory valid until it is unregistered.
        unsafe { memory::registered(self, host, bytes) }
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are valid.
        unsafe { call!(self, cuMemGetInfo_v2(&mut free, &mut total)) }?;
        let mut usage = MemoryUsage::default();
        (usage.free, usage.total) = (free as u64, total as u64);
        Ok(usage)
    }

    fn compile(
        self: Arc<Self>,
        record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Option<Box<dyn CompiledGraph>>> {
        Ok(Some(Box::new(RawGraphExec::compile(&self, record)?)))
    }

    fn reaches(&self, other: &dyn ContextDriver) -> bool {
        self.sibling(other).is_some()
    }

    fn always_fills(&self, address: u64, len: usize) -> bool {
        matches!(len, 1 | 2 | 4) && address.is_multiple_of(len as u64)
    }

    fn is_simulated(&self) -> bool {
        self.device.driver.0.bounds.is_simulator()
    }

    fn trim(&self) -> Result<()> {
        self.trim_default_pool()
    }

    fn check_host_memory(&self) -> Result<()> {
        self.check_not_reset()
    }

    fn frees_nothing_once_lost(&self) -> bool {
        true
    }
}
