//! The owner of a context's handle, through which every other handle is used and destroyed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use offload_core::backend::{Caller, Health, Purpose};
use ze_sys::ze_context_handle_t;
use ze_sys::ze_result_t as Status;

use crate::address_ranges::AddressRanges;
use crate::functions::Library;
use crate::{Device, Error, Result};

/// The longest that one of the driver's waits lasts, and so that a loss goes unseen by a waiter.
pub(crate) const LONG_WAIT_NANOSECONDS: u64 = 1_000_000_000;
/// Intel's driver spins while it waits, so a wait that should sleep asks for no more than this.
const SHORT_WAIT_NANOSECONDS: u64 = 20_000;
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How often a wait asks whether the device has hung, which short waits do not notice.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

/// # Invariants
///
/// `raw` is a live context of `device`'s driver. If it is `owned`, only this value destroys it.
#[derive(Debug)]
pub(crate) struct RawContext {
    pub raw: ze_context_handle_t,
    pub device: Device,
    pub health: Arc<Health>,
    /// Memory of 4 GiB or more, which 32-bit offsets do not span.
    pub large_memory: Arc<AddressRanges>,
    /// Registered memory that the device does not reach at the host's address.
    pub imported_memory: Arc<AddressRanges>,
    /// Memory from `zeMemAllocShared`.
    pub shared_memory: Arc<AddressRanges>,
    /// Whether a queue has ever waited for an event that the host signals.
    pub has_gates: AtomicBool,
    owned: AtomicBool,
    stuck: OnceLock<Error>,
}

// SAFETY: any number of threads may use a context at once.
unsafe impl Send for RawContext {}
// SAFETY: as above.
unsafe impl Sync for RawContext {}

impl RawContext {
    pub fn create(device: Device, health: Arc<Health>) -> Result<Self> {
        let (driver, library) = (device.driver.as_raw(), &device.driver.loader.0.library);
        // After a reset, the driver makes no context until it has been asked this.
        check_device(library, device)?;
        let (desc, mut raw) = (
            tagged!(ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC),
            ptr::null_mut(),
        );
        // SAFETY: the driver has started, and the pointers are valid.
        unsafe { call!(library, zeContextCreate(driver, &desc, &mut raw)) }?;
        // SAFETY: the context is new, so nobody else destroys it.
        unsafe {
            let context = Self::borrow(device, raw, health);
            context.adopt();
            Ok(context)
        }
    }

    /// # Safety
    ///
    /// `raw` is a context for `device`, which outlives the result.
    pub unsafe fn borrow(device: Device, raw: ze_context_handle_t, health: Arc<Health>) -> Self {
        Self {
            raw,
            device,
            health,
            large_memory: Arc::default(),
            imported_memory: Arc::default(),
            shared_memory: Arc::default(),
            has_gates: AtomicBool::new(false),
            owned: AtomicBool::new(false),
            stuck: OnceLock::new(),
        }
    }

    /// # Safety
    ///
    /// Nobody else destroys the context.
    pub unsafe fn adopt(&self) {
        self.owned.store(true, Ordering::Relaxed);
    }

    /// Leaves the context undestroyed when this is dropped.
    pub fn disown(&self) -> ze_context_handle_t {
        self.owned.store(false, Ordering::Relaxed);
        self.raw
    }

    /// Runs the destructor of one of the context's handles, unless that cannot succeed.
    pub fn destroy(&self, destructor: impl FnOnce() -> Result<()>) {
        if !self.health.is_lost() {
            self.health.note_cleanup(destructor());
        }
    }

    /// Blocks until `ends_within`, which waits for some nanoseconds, says yes or the context is lost.
    pub fn wait(&self, purpose: Purpose, ends_within: impl Fn(u64) -> Result<bool>) -> Result<()> {
        let nanoseconds = match purpose {
            Purpose::Tracking => LONG_WAIT_NANOSECONDS,
            Purpose::Fence => SHORT_WAIT_NANOSECONDS,
        };
        let (mut start, mut status_due) = (None, STATUS_INTERVAL);
        while !self
            .health
            .check()
            .and_then(|()| ends_within(nanoseconds))?
        {
            let elapsed = start.get_or_insert_with(Instant::now).elapsed();
            if elapsed >= status_due {
                status_due = elapsed + STATUS_INTERVAL;
                check_device(self, self.device)?;
            }
            if purpose == Purpose::Fence {
                thread::sleep((elapsed / 8).min(MAX_POLL_INTERVAL));
            }
        }
        Ok(())
    }

    /// Notes that a list may be waiting for the host, which cannot signal it.
    #[cold]
    pub fn note_stuck(&self, cause: Error) {
        self.stuck.get_or_init(|| cause);
    }

    /// Asks whether some work has ended. If not, and a list was stuck already, it may never end, so
    /// the context is lost. The device still has that list, so the context is never destroyed.
    pub fn unless_stuck(&self, has_ended: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let (stuck, ended) = (self.stuck.get(), has_ended()?);
        match stuck {
            Some(cause) if !ended => {
                self.disown();
                Err(self.health.lose(cause.clone()))
            }
            _ => Ok(ended),
        }
    }
}

/// Fails if the device has hung or is being reset.
fn check_device(caller: &impl Caller<Library = Library>, device: Device) -> Result<()> {
    // SAFETY: a device lives as long as its driver.
    unsafe {
        call!(
            caller,
            zeDeviceGetStatus(device.as_raw()),
            allow = [Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE]
        )
    }
    .map(drop)
}

impl Drop for RawContext {
    fn drop(&mut self) {
        if !*self.owned.get_mut() {
            return;
        }
        // Destroying the context is how the API recovers from a loss, so a loss is no reason to skip it.
        let was_lost = self.health.is_lost();
        // SAFETY: the context is ours, by the invariant, and each of its handles kept it alive.
        let destroyed = unsafe { call!(self, zeContextDestroy(self.raw)) };
        if !was_lost {
            self.health.note_cleanup(destroyed);
        }
    }
}

impl Caller for RawContext {
    type Library = Library;

    #[inline]
    fn library(&self) -> &Library {
        &self.device.driver.loader.0.library
    }

    fn on_loss(&self, cause: Error) -> Error {
        self.health.lose(cause)
    }
}
