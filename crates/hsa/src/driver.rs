//! Opens the runtime library and discovers its agents.

use std::ffi::OsStr;
use std::path::Path;
use std::{fmt, mem};

use hsa_sys::{Api, hsa_system_info_t as Attribute};
use offload_core::backend::{BoundsSink, Discover, Drivers, Health};
use offload_core::bytemuck::Pod;

use crate::caches::Epoch;
use crate::device::AgentRecord;
use crate::functions::Library;
use crate::{Agent, Error, ErrorKind, Result, Version, error, loss, query};

static RUNTIMES: Drivers<RuntimeRecord> = Drivers::empty();

impl Library {
    /// # Safety
    ///
    /// The runtime has started, and `T` is the attribute's type.
    unsafe fn attribute<T: Pod>(&self, attribute: Attribute) -> Result<T> {
        // SAFETY: the caller's promise.
        query::value(|value| unsafe { call!(self, hsa_system_get_info(attribute, value)) })
    }
}

/// Our share of the runtime's count of users. It is given back only if discovery fails.
struct Started<'a>(&'a Library, &'a Health);

impl Drop for Started<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes our own `hsa_init`, and none of our handles outlives it.
        self.1
            .note_cleanup(unsafe { call!(self.0, hsa_shut_down()) });
    }
}

/// What is true of the whole runtime.
#[derive(Clone, Copy)]
pub(crate) struct System {
    pub version: Version,
    /// The rate of timestamps, and the unit of timeouts. It is not zero.
    pub ticks_per_second: u64,
    pub newest_code_object_version: u32,
}

impl System {
    fn read(Started(library, _): &Started<'_>) -> Result<Self> {
        // SAFETY: the runtime has started, and every part of a version is a `uint16_t`.
        let version_part = |part| unsafe { library.attribute::<u16>(part) }.map(u32::from);
        let version = Version {
            major: version_part(Attribute::HSA_SYSTEM_INFO_VERSION_MAJOR)?,
            minor: version_part(Attribute::HSA_SYSTEM_INFO_VERSION_MINOR)?,
        };
        // SAFETY: the runtime has started, and this is a `uint64_t`.
        let frequency: u64 =
            unsafe { library.attribute(Attribute::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) }?;
        // No query names the loader's versions, but this attribute is older than version 6.
        let extensions = version_part(Attribute::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR);
        Ok(Self {
            version,
            ticks_per_second: frequency.max(1),
            newest_code_object_version: query::if_known(extensions)?.map_or(5, |_| 6),
        })
    }
}

/// What discovery found. It lives as long as the process, because the library is never closed.
pub(crate) struct RuntimeRecord {
    pub library: Library,
    pub bounds: BoundsSink,
    pub epoch: Epoch,
    pub system: System,
    agents: Box<[AgentRecord]>,
}

impl Discover for RuntimeRecord {
    const NAME: &str = "HSA";
    const VARIABLE: &str = "OFFLOAD_HSA_LIBRARY";
    const LIBRARIES: &[&str] = hsa_sys::LIBRARY_NAMES;
    const REMEDY: &str = "Install AMD's ROCm runtime, or give its path in OFFLOAD_HSA_LIBRARY";
    type Library = (Api, BoundsSink);

    unsafe fn open(path: &OsStr) -> Result<Self::Library, impl fmt::Display> {
        // SAFETY: the caller vouches for the library, and `Api` never closes it.
        unsafe { Api::open(path).map(|api| (api, BoundsSink::of(path))) }
    }

    fn start((api, bounds): Self::Library) -> Result<Self> {
        let (library, health) = (Library::new(api)?, Health::default());
        let (system, agents) = health.with_rollback(|| {
            error::initialise(&library)?;
            let started = Started(&library, &health);
            let system = System::read(&started)?;
            let agents = AgentRecord::read_all(&library, system.version)?;
            if agents.is_empty() {
                let message = "no AMD GPU was found; check `rocminfo` and ROCR_VISIBLE_DEVICES";
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            // The handler cannot be removed, so this comes last.
            loss::handle_faults(&library, &agents)?;
            mem::forget(started);
            Ok((system, agents))
        })?;
        Ok(Self {
            library,
            epoch: Epoch::default(),
            bounds,
            system,
            agents,
        })
    }
}

/// An HSA runtime that has started.
///
/// Each library is started once. A failure is remembered, and is the answer to every later attempt.
/// A runtime that did start is never shut down, so other users of HSA can come and go.
#[derive(Clone, Copy)]
pub struct Runtime(pub(crate) &'static RuntimeRecord);

impl Runtime {
    /// The names of all the runtime functions that this crate calls.
    #[doc(hidden)]
    pub const FUNCTIONS: &[&str] = Library::FUNCTIONS;

    /// The installed runtime, or the one whose path is in `OFFLOAD_HSA_LIBRARY`.
    ///
    /// The first use of a library calls `hsa_init`, `hsa_iterate_agents` and
    /// `hsa_amd_register_system_event_handler`.
    ///
    /// # Errors
    ///
    /// `Unavailable` if the library is missing or too old, or finds no GPU. Otherwise
    /// [any call's errors](Error).
    #[doc(alias = "hsa_init", alias = "hsa_amd_register_system_event_handler")]
    pub fn system() -> Result<Self> {
        RUNTIMES.system().map(Self)
    }

    /// The runtime library at `path`.
    ///
    /// # Errors
    ///
    /// As [`system`](Self::system).
    ///
    /// # Safety
    ///
    /// This runs the library's code. Whatever HSA functions it exports must behave as `hsa.h` and
    /// `hsa_ext_amd.h` say.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        unsafe { RUNTIMES.at(path.as_ref().as_os_str()) }.map(Self)
    }

    /// The version of HSA that the runtime implements.
    pub fn version(self) -> Version {
        self.0.system.version
    }

    /// All GPU agents.
    #[doc(alias = "hsa_iterate_agents")]
    pub fn devices(self) -> impl ExactSizeIterator<Item = Agent> + Clone {
        self.0.agents.iter().map(move |record| Agent {
            runtime: self,
            record,
        })
    }

    /// The GPU agent at `index`.
    ///
    /// # Errors
    ///
    /// `Unavailable` if there is none.
    pub fn device(self, index: usize) -> Result<Agent> {
        self.devices().nth(index).ok_or_else(|| {
            let count = self.0.agents.len();
            let message = format!("there is no HSA device {index}: the runtime has {count}");
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// The runtime's function table, for calls that this crate does not wrap.
    #[inline]
    pub fn as_raw(self) -> &'static Api {
        &self.0.library
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Runtime(HSA {})", self.version())
    }
}
