//! What a probe is, and the handles that it starts with.

use std::cell::Cell;
use std::ffi::{OsStr, c_void};
use std::ptr::{null, null_mut};

use hsa::sys::*;
use offload_kernels::globals;

/// Some calls, made in a new process or on a new simulator.
pub struct Probe {
    pub calls: &'static str,
    pub functions: &'static [&'static str],
    pub starts_runtime: bool,
    /// Gives the outcome of each call.
    pub make_calls: unsafe fn(&Session) -> Vec<String>,
    pub difference: Option<Difference>,
}

/// Where the simulator is stricter on purpose.
pub struct Difference {
    pub real: &'static str,
    pub ours: &'static str,
    pub reason: &'static str,
}

/// Each probe is its calls, then `=> ROCr's outcome, ours, the reason` if they differ, and then `;`.
macro_rules! probes {
    (|$session:ident| $(started: $started:literal {$(
        $($function:ident $arguments:tt),+ $(=> $real:expr, $ours:expr, $reason:expr)?;
    )*})*) => {
        &[$($(Probe {
            calls: stringify!($($function $arguments),+),
            functions: &[$(stringify!($function)),+],
            starts_runtime: $started,
            // SAFETY: whoever runs a probe is ready for whatever its calls do.
            make_calls: |$session| unsafe {
                vec![$($session.describe(($session.api.$function.unwrap()) $arguments)),+]
            },
            difference: probes!(@difference $($real, $ours, $reason)?),
        },)*)*]
    };
    (@difference) => { None };
    (@difference $real:expr, $ours:expr, $reason:expr) => {
        Some(Difference { real: $real, ours: $ours, reason: $reason })
    };
}

/// Calls a function whose last parameter is its output, and gives that.
macro_rules! get {
    ($api:expr, $function:ident($($argument:expr),*)) => {{
        let mut output = std::mem::zeroed();
        assert_eq!($api.$function.unwrap()($($argument,)* &mut output), SUCCESS);
        output
    }};
}

/// Calls a function that visits handles, and gives them.
macro_rules! list {
    ($api:expr, $function:ident($($argument:expr),*) -> $handle:ty) => {{
        let mut handles = Vec::<$handle>::new();
        let data = (&raw mut handles).cast();
        assert_eq!($api.$function.unwrap()($($argument,)* Some(push), data), SUCCESS);
        handles
    }};
}

unsafe extern "C" fn push<T>(handle: T, handles: *mut c_void) -> hsa_status_t {
    // SAFETY: `list!` passes a vector of this type.
    unsafe { &mut *handles.cast::<Vec<T>>() }.push(handle);
    SUCCESS
}

const SUCCESS: hsa_status_t = hsa_status_t::HSA_STATUS_SUCCESS;
const UNWRITTEN: u8 = 0xAA;
/// The size of each of a session's blocks of memory.
pub const BYTES: usize = 4096;
pub const IMAGE: &[u8] = globals::HSACO_GFX90A;

#[repr(align(4096))]
struct Page(Cell<[u8; BYTES]>);

/// A runtime, and one handle of each kind. They are all zero unless it has started.
pub struct Session {
    pub api: Api,
    pub handles: Handles,
    output: Box<Page>,
    zeros: Box<Page>,
}

pub struct Handles {
    pub cpu: hsa_agent_t,
    pub gpu: hsa_agent_t,
    pub peer: hsa_agent_t,
    pub isa: hsa_isa_t,
    pub host_pool: hsa_amd_memory_pool_t,
    pub device_pool: hsa_amd_memory_pool_t,
    pub group_pool: hsa_amd_memory_pool_t,
    pub pinned: *mut c_void,
    pub device: *mut c_void,
    pub other_device: *mut c_void,
    /// Its value is 1.
    pub signal: hsa_signal_t,
    pub queue: *mut hsa_queue_t,
    pub reader: hsa_code_object_reader_t,
    /// Of a code object for another GPU, of one cut short, and of text.
    pub foreign_reader: hsa_code_object_reader_t,
    pub truncated_reader: hsa_code_object_reader_t,
    pub text_reader: hsa_code_object_reader_t,
    pub empty: hsa_executable_t,
    /// Loaded from `reader`.
    pub frozen: hsa_executable_t,
    pub kernel: hsa_executable_symbol_t,
    pub variable: hsa_executable_symbol_t,
}

impl Session {
    /// # Safety
    ///
    /// `library` is an HSA runtime.
    pub unsafe fn open(library: impl AsRef<OsStr>, starts_runtime: bool) -> Self {
        // SAFETY: the caller's promise, and zero is a value of every handle.
        unsafe {
            let api = Api::open(library).unwrap();
            Self {
                handles: if starts_runtime {
                    Handles::create(&api)
                } else {
                    std::mem::zeroed()
                },
                api,
                output: Box::new(Page([UNWRITTEN; BYTES].into())),
                zeros: Box::new(Page([0; BYTES].into())),
            }
        }
    }

    /// Room for an output.
    pub fn out<T>(&self) -> *mut T {
        self.output.0.as_ptr().cast()
    }

    /// A page of zeros that the runtime knows nothing of.
    pub fn unknown<T>(&self) -> *mut T {
        self.zeros.0.as_ptr().cast()
    }

    /// Room for the output of `hsa_amd_pointer_info`, which says that it has `size` bytes.
    pub fn info(&self, size: usize) -> *mut hsa_amd_pointer_info_t {
        let mut page = self.output.0.get();
        page[..4].copy_from_slice(&(size as u32).to_ne_bytes());
        self.output.0.set(page);
        self.out()
    }

    /// What a call returned, and how far into [`out`](Self::out) it wrote.
    pub fn describe(&self, returned: impl Returned) -> String {
        let output = self.output.0.replace([UNWRITTEN; BYTES]);
        match output.iter().rposition(|&byte| byte != UNWRITTEN) {
            Some(last) => format!("{} with {} bytes", returned.text(), last + 1),
            None => returned.text(),
        }
    }
}

impl std::ops::Deref for Session {
    type Target = Handles;

    fn deref(&self) -> &Handles {
        &self.handles
    }
}

impl Handles {
    /// # Safety
    ///
    /// `api` is that of an HSA runtime.
    unsafe fn create(api: &Api) -> Self {
        // SAFETY: the handles are live, the images are static, and the pointers are valid.
        unsafe {
            assert_eq!(api.hsa_init.unwrap()(), SUCCESS);
            let [cpu, gpu, peer] = list!(api, hsa_iterate_agents() -> hsa_agent_t)[..] else {
                panic!("there should be a CPU and two GPUs");
            };
            let pools = |agent| list!(api, hsa_amd_agent_iterate_memory_pools(agent) -> hsa_amd_memory_pool_t);
            let (host_pool, gpu_pools) = (pools(cpu)[0], pools(gpu));
            let allocate = |pool| get!(api, hsa_amd_memory_pool_allocate(pool, BYTES, 0));
            let read = |image: &'static [u8]| {
                get!(
                    api,
                    hsa_code_object_reader_create_from_memory(image.as_ptr().cast(), image.len())
                )
            };
            let profile = hsa_profile_t::HSA_PROFILE_BASE;
            let rounding = hsa_default_float_rounding_mode_t::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
            let create = || get!(api, hsa_executable_create_alt(profile, rounding, null()));
            let (reader, frozen) = (read(IMAGE), create());
            let _: hsa_loaded_code_object_t = get!(
                api,
                hsa_executable_load_agent_code_object(frozen, gpu, reader, null())
            );
            assert_eq!(api.hsa_executable_freeze.unwrap()(frozen, null()), SUCCESS);
            let symbol = |name: &std::ffi::CStr| {
                get!(
                    api,
                    hsa_executable_get_symbol_by_name(frozen, name.as_ptr(), &gpu)
                )
            };

            // The low byte of the ELF header's flags names the processor.
            const FLAGS: usize = 48;
            const GFX908: u8 = 0x30;
            let foreign = IMAGE.to_vec().leak();
            foreign[FLAGS] = GFX908;
            // Zeros follow the half that is kept, so that what a loader reads past it is always the same.
            let truncated = IMAGE.to_vec().leak();
            truncated[IMAGE.len() / 2..].fill(0);
            Self {
                cpu,
                gpu,
                peer,
                isa: list!(api, hsa_agent_iterate_isas(gpu) -> hsa_isa_t)[0],
                host_pool,
                device_pool: gpu_pools[0],
                group_pool: gpu_pools[gpu_pools.len() - 1],
                pinned: allocate(host_pool),
                device: allocate(gpu_pools[0]),
                other_device: allocate(gpu_pools[0]),
                signal: get!(api, hsa_signal_create(1, 0, null())),
                queue: get!(
                    api,
                    hsa_queue_create(gpu, 64, 1, None, null_mut(), u32::MAX, u32::MAX)
                ),
                reader,
                foreign_reader: read(foreign),
                truncated_reader: read(&truncated[..IMAGE.len() / 2]),
                text_reader: read(&[b'x'; 256]),
                empty: create(),
                frozen,
                kernel: symbol(c"update_globals.kd"),
                variable: symbol(c"counter"),
            }
        }
    }
}

/// What a function of the runtime returns.
pub trait Returned {
    fn text(self) -> String;
}

impl Returned for hsa_status_t {
    fn text(self) -> String {
        let name = self.name().unwrap();
        let short = name.strip_prefix("HSA_STATUS_ERROR_");
        short.or(name.strip_prefix("HSA_STATUS_")).unwrap().into()
    }
}

impl Returned for () {
    fn text(self) -> String {
        "nothing".into()
    }
}

impl Returned for i64 {
    fn text(self) -> String {
        self.to_string()
    }
}

impl Returned for u64 {
    fn text(self) -> String {
        self.to_string()
    }
}
