//! A small HSA client.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use hsa_sys::*;
use offload_kernels::{conformance, globals, saxpy};
use offload_sim::{Builder, Simulator, ViolationKind};

pub use hsa_sys::{hsa_signal_condition_t as Condition, hsa_status_t as Status};

/// Calls the runtime.
macro_rules! call {
    ($client:expr, $function:ident($($argument:expr),*)) => {{
        let function = $client.api.$function.expect(stringify!($function));
        // SAFETY: each test passes valid host memory. The simulator checks handles and device addresses.
        unsafe { function($($argument),*) }
    }};
}

/// Calls the runtime, which must succeed.
macro_rules! ok {
    ($client:expr, $function:ident($($argument:expr),*)) => {{
        let status = call!($client, $function($($argument),*));
        assert_eq!(status.name(), Some("HSA_STATUS_SUCCESS"), "{}\n{}", stringify!($function), $client.sim.ledger())
    }};
}

/// Calls a function whose last parameter is its result.
macro_rules! get {
    ($client:expr, $function:ident($($argument:expr),*) as $type:ty) => {{
        let mut result = std::mem::MaybeUninit::<$type>::zeroed();
        ok!($client, $function($($argument,)* result.as_mut_ptr().cast()));
        // SAFETY: the call succeeded.
        unsafe { result.assume_init() }
    }};
}

pub const SUCCESS: Status = Status::HSA_STATUS_SUCCESS;
pub const NO_SIGNAL: hsa_signal_t = hsa_signal_t { handle: 0 };
pub const ACTIVE: hsa_wait_state_t = hsa_wait_state_t::HSA_WAIT_STATE_ACTIVE;
const KERNARG: u32 = 1;
const COARSE: u32 = 4;

pub struct Client {
    pub sim: Simulator,
    pub api: Api,
    pub cpu: hsa_agent_t,
    pub gpus: Vec<hsa_agent_t>,
    /// What the queues' error callbacks have been told.
    pub queue_errors: Box<Mutex<Vec<Status>>>,
}

/// An `iterate` callback that fills a `Vec<T>`.
pub unsafe extern "C" fn collect<T>(item: T, list: *mut c_void) -> Status {
    // SAFETY: the caller passes a `Vec<T>`.
    unsafe { &mut *list.cast::<Vec<T>>() }.push(item);
    SUCCESS
}

pub fn builder() -> Builder {
    Builder::hsa()
        .register(saxpy::IMAGE)
        .register(conformance::IMAGE)
        .register(globals::IMAGE)
}

impl Client {
    /// Opens the library, and does not call it.
    pub fn open(builder: Builder) -> Self {
        let sim = builder.build();
        // SAFETY: the library is an HSA runtime.
        let api = unsafe { Api::open(sim.path()) }.unwrap();
        Self {
            sim,
            api,
            cpu: Default::default(),
            gpus: Vec::new(),
            queue_errors: Box::default(),
        }
    }

    pub fn start(builder: Builder) -> Self {
        let mut client = Self::open(builder);
        ok!(client, hsa_init());
        let mut agents = Vec::<hsa_agent_t>::new();
        ok!(
            client,
            hsa_iterate_agents(Some(collect), (&raw mut agents).cast())
        );
        (client.cpu, client.gpus) = (agents.remove(0), agents);
        client
    }

    pub fn new() -> Self {
        Self::start(builder())
    }

    /// The agent's first pool that has `flag`.
    pub fn pool(&self, agent: hsa_agent_t, flag: u32) -> hsa_amd_memory_pool_t {
        let mut pools = Vec::<hsa_amd_memory_pool_t>::new();
        ok!(
            self,
            hsa_amd_agent_iterate_memory_pools(agent, Some(collect), (&raw mut pools).cast())
        );
        let flags = hsa_amd_memory_pool_info_t::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS;
        pools
            .into_iter()
            .find(|&pool| get!(self, hsa_amd_memory_pool_get_info(pool, flags) as u32) & flag != 0)
            .unwrap()
    }

    pub fn allocate(&self, agent: hsa_agent_t, size: usize) -> *mut c_void {
        get!(
            self,
            hsa_amd_memory_pool_allocate(self.pool(agent, COARSE), size, 0) as *mut c_void
        )
    }

    pub fn allow(&self, memory: *mut c_void, agents: &[hsa_agent_t]) {
        ok!(
            self,
            hsa_amd_agents_allow_access(agents.len() as u32, agents.as_ptr(), null(), memory)
        );
    }

    /// A page for arguments, which every GPU can reach.
    pub fn kernarg(&self) -> *mut c_void {
        let memory = get!(
            self,
            hsa_amd_memory_pool_allocate(self.pool(self.cpu, KERNARG), 4096, 0) as *mut c_void
        );
        self.allow(memory, &self.gpus);
        memory
    }

    /// The values in the first GPU's memory.
    pub fn on_gpu<T: Copy>(&self, values: &[T]) -> *mut c_void {
        self.holding(self.gpus[0], values)
    }

    /// The values in host memory that every GPU can reach.
    pub fn on_host<T: Copy>(&self, values: &[T]) -> *mut c_void {
        let memory = self.holding(self.cpu, values);
        self.allow(memory, &self.gpus);
        memory
    }

    fn holding<T: Copy>(&self, agent: hsa_agent_t, values: &[T]) -> *mut c_void {
        let memory = self.allocate(agent, size_of_val(values));
        ok!(
            self,
            hsa_memory_copy(memory, values.as_ptr().cast(), size_of_val(values))
        );
        memory
    }

    #[track_caller]
    pub fn assert_holds<T: Copy + Default + PartialEq + std::fmt::Debug, const N: usize>(
        &self,
        memory: *mut c_void,
        expected: [T; N],
    ) {
        let mut values = [T::default(); N];
        ok!(
            self,
            hsa_memory_copy(values.as_mut_ptr().cast(), memory, size_of_val(&values))
        );
        assert_eq!(values, expected);
    }

    pub fn signal(&self, value: i64) -> hsa_signal_t {
        get!(self, hsa_signal_create(value, 0, null()) as hsa_signal_t)
    }

    /// One wait for a value below 1, of at most 10 ms.
    pub fn wait_once(&self, signal: hsa_signal_t) -> i64 {
        call!(
            self,
            hsa_signal_wait_scacquire(
                signal,
                Condition::HSA_SIGNAL_CONDITION_LT,
                1,
                10_000_000,
                ACTIVE
            )
        )
    }

    /// The signal's value once it is below 1, or after many waits.
    pub fn wait(&self, signal: hsa_signal_t) -> i64 {
        (0..20)
            .map(|_| self.wait_once(signal))
            .find(|&value| value < 1)
            .unwrap_or_else(|| self.wait_once(signal))
    }

    /// Starts a copy by the first GPU.
    pub fn copy(
        &self,
        target: *mut c_void,
        source: *mut c_void,
        size: usize,
        after: &[hsa_signal_t],
    ) -> hsa_signal_t {
        let (gpu, done) = (self.gpus[0], self.signal(1));
        ok!(
            self,
            hsa_amd_memory_async_copy(
                target,
                gpu,
                source,
                gpu,
                size,
                after.len() as u32,
                after.first().map_or(null(), std::ptr::from_ref),
                done
            )
        );
        done
    }

    /// A queue of 64 packets on the first GPU.
    pub fn queue(&self) -> *mut hsa_queue_t {
        self.queue_on(self.gpus[0])
    }

    pub fn queue_on(&self, gpu: hsa_agent_t) -> *mut hsa_queue_t {
        unsafe extern "C" fn note(status: Status, _: *mut hsa_queue_t, errors: *mut c_void) {
            // SAFETY: it is the client's list, which outlives every call.
            unsafe { &*errors.cast::<Mutex<Vec<Status>>>() }
                .lock()
                .unwrap()
                .push(status);
        }
        let errors = (&raw const *self.queue_errors).cast_mut().cast();
        get!(
            self,
            hsa_queue_create(gpu, 64, 0, Some(note), errors, u32::MAX, u32::MAX)
                as *mut hsa_queue_t
        )
    }

    /// Accepts system events, and lists their type, agent and, for a memory fault, address.
    pub fn handle_events(&self) -> &'static Mutex<Vec<(u32, u64, u64)>> {
        unsafe extern "C" fn note(event: *const hsa_amd_event_t, events: *mut c_void) -> Status {
            // SAFETY: the event is valid, each kind starts with the agent, and the list is static.
            unsafe {
                let (kind, fault) = (
                    (*event).event_type.0,
                    &(*event).__bindgen_anon_1.memory_fault,
                );
                let address = if kind == 0 { fault.virtual_address } else { 0 };
                (*events.cast::<Mutex<Vec<(u32, u64, u64)>>>())
                    .lock()
                    .unwrap()
                    .push((kind, fault.agent.handle, address));
            }
            SUCCESS
        }
        let events: &'static Mutex<_> = Box::leak(Box::default());
        ok!(
            self,
            hsa_amd_register_system_event_handler(
                Some(note),
                (&raw const *events).cast_mut().cast()
            )
        );
        events
    }

    pub fn reader(&self, bytes: &[u8]) -> hsa_code_object_reader_t {
        get!(
            self,
            hsa_code_object_reader_create_from_memory(bytes.as_ptr().cast(), bytes.len())
                as hsa_code_object_reader_t
        )
    }

    /// A new executable, and how loading `reader` into it for the first GPU went.
    pub fn try_load(&self, reader: hsa_code_object_reader_t) -> (hsa_executable_t, Status) {
        let (profile, rounding) = (hsa_profile_t::HSA_PROFILE_FULL, Default::default());
        let executable = get!(
            self,
            hsa_executable_create_alt(profile, rounding, null()) as hsa_executable_t
        );
        (
            executable,
            call!(
                self,
                hsa_executable_load_agent_code_object(
                    executable,
                    self.gpus[0],
                    reader,
                    null(),
                    null_mut()
                )
            ),
        )
    }

    pub fn load(&self, bytes: &'static [u8]) -> hsa_executable_t {
        let (executable, status) = self.try_load(self.reader(bytes));
        assert_eq!(status, SUCCESS);
        ok!(self, hsa_executable_freeze(executable, null()));
        executable
    }

    pub fn symbol(&self, executable: hsa_executable_t, name: &str) -> hsa_executable_symbol_t {
        let name = std::ffi::CString::new(name).unwrap();
        get!(
            self,
            hsa_executable_get_symbol_by_name(executable, name.as_ptr(), &self.gpus[0])
                as hsa_executable_symbol_t
        )
    }

    #[track_caller]
    pub fn assert_no_violation(&self) {
        let ledger = self.sim.ledger();
        assert!(ledger.violations.is_empty(), "{ledger}");
    }

    /// Checks the first violation.
    #[track_caller]
    pub fn assert_violation(&self, kind: ViolationKind, text: &str) {
        let ledger = self.sim.ledger();
        let first = ledger.violations.first();
        assert!(
            first.is_some_and(|it| it.kind == kind && it.message.contains(text)),
            "no {kind:?} with `{text}`:\n{ledger}"
        );
    }
}
