//! A thin Level Zero client. Its calls assert success.

use std::ffi::{CString, c_void};
use std::ops::Deref;
use std::path::Path;
use std::ptr::{null, null_mut};

use offload_sim::{Builder, Simulator, ViolationKind};
use ze_sys::*;

pub type Status = ze_result_t;
pub type List = ze_command_list_handle_t;
pub type Event = ze_event_handle_t;
pub type Address = *mut c_void;

pub const SUCCESS: Status = Status::ZE_RESULT_SUCCESS;
pub const NOT_READY: Status = Status::ZE_RESULT_NOT_READY;
pub const FOREVER: u64 = u64::MAX;
pub const IN_ORDER: u32 = ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
pub const HOST_VISIBLE: u32 = ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0;
pub const TIMESTAMPS: u32 = ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0;
pub const HOST_SCOPE: u32 = ze_event_scope_flag_t::ZE_EVENT_SCOPE_FLAG_HOST.0;
pub const NO_EVENT: Event = null_mut();

/// Calls a function, and gives its status.
macro_rules! status {
    ($ze:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let function = $ze.api.$function.expect(stringify!($function));
        // SAFETY: the tests pass valid pointers, and the simulator checks every handle.
        #[allow(unused_unsafe)]
        unsafe { function($($argument),*) }
    }};
}

macro_rules! ok {
    ($ze:expr, $($call:tt)*) => {
        assert_eq!(status!($ze, $($call)*).name(), Some("ZE_RESULT_SUCCESS"))
    };
}

/// Calls a function whose last parameter is its result.
macro_rules! get {
    ($ze:expr, $function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        ok!($ze, $function($($argument,)* &mut result));
        result
    }};
}

/// Calls a function that takes a count and an array, once for each.
macro_rules! list {
    ($ze:expr, $function:ident($($argument:expr),*), $blank:expr) => {{
        let mut count = 0;
        ok!($ze, $function($($argument,)* &mut count, std::ptr::null_mut()));
        let mut items = vec![$blank; count as usize];
        ok!($ze, $function($($argument,)* &mut count, items.as_mut_ptr()));
        items
    }};
}

/// A struct with its `stype`, the given fields, and zeros.
macro_rules! typed {
    ($struct:ident, $stype:ident $(, $field:ident: $value:expr)* $(,)?) => {
        ze_sys::$struct {
            stype: ze_sys::ze_structure_type_t::$stype,
            $($field: $value,)*
            ..Default::default()
        }
    };
}

/// A context over the first driver.
pub struct Client {
    pub api: Api,
    pub driver: ze_driver_handle_t,
    pub devices: Vec<ze_device_handle_t>,
    pub context: ze_context_handle_t,
}

// SAFETY: its handles may be used from any thread.
unsafe impl Sync for Client {}

/// A client on its own simulator.
pub struct Ze {
    pub sim: Simulator,
    pub client: Client,
}

impl Deref for Ze {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A library that has not been started.
pub struct Library {
    pub api: Api,
}

pub fn open(path: &Path) -> Library {
    // SAFETY: the tests open only the simulator and the Level Zero loader.
    let api = unsafe { Api::open(path) }.unwrap();
    Library { api }
}

impl Ze {
    pub fn new() -> Self {
        Self::on(Builder::ze())
    }

    pub fn on(builder: Builder) -> Self {
        let sim = builder.build();
        let library = open(sim.path());
        ok!(library, zeInit(0));
        let driver = list!(library, zeDriverGet(), null_mut())[0];
        Self {
            sim,
            client: Client::new(library, driver),
        }
    }

    /// Asserts that the only violations are of these kinds, with these words in their messages.
    #[track_caller]
    pub fn assert_violations(&self, expected: &[(ViolationKind, &str)]) {
        let found = self.sim.ledger().violations;
        let fits = found.len() == expected.len()
            && found
                .iter()
                .zip(expected)
                .all(|(it, (kind, words))| it.kind == *kind && it.message.contains(words));
        assert!(fits, "expected {expected:?}, found {found:#?}");
    }
}

impl Client {
    pub fn new(library: Library, driver: ze_driver_handle_t) -> Self {
        let devices = list!(library, zeDeviceGet(driver), null_mut());
        let mut client = Self {
            api: library.api,
            driver,
            devices,
            context: null_mut(),
        };
        client.context = client.another_context();
        client
    }

    pub fn another_context(&self) -> ze_context_handle_t {
        get!(
            self,
            zeContextCreate(
                self.driver,
                &typed!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC)
            )
        )
    }

    pub fn immediate(&self, flags: u32) -> List {
        self.immediate_with(self.devices[0], queue_desc(0, flags))
    }

    pub fn immediate_with(
        &self,
        device: ze_device_handle_t,
        desc: ze_command_queue_desc_t,
    ) -> List {
        get!(
            self,
            zeCommandListCreateImmediate(self.context, device, &desc)
        )
    }

    pub fn regular(&self) -> List {
        let desc = typed!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
        get!(
            self,
            zeCommandListCreate(self.context, self.devices[0], &desc)
        )
    }

    pub fn queue(&self, ordinal: u32) -> ze_command_queue_handle_t {
        get!(
            self,
            zeCommandQueueCreate(self.context, self.devices[0], &queue_desc(ordinal, 0))
        )
    }

    pub fn fence(&self, queue: ze_command_queue_handle_t) -> ze_fence_handle_t {
        get!(
            self,
            zeFenceCreate(
                queue,
                &typed!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC)
            )
        )
    }

    pub fn pool(&self, flags: u32) -> ze_event_pool_handle_t {
        let desc =
            typed!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, flags: flags, count: 4);
        get!(self, zeEventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    pub fn event_in(&self, pool: ze_event_pool_handle_t, index: u32, scope: u32) -> Event {
        get!(self, zeEventCreate(pool, &event_desc(index, scope)))
    }

    pub fn event(&self) -> Event {
        self.event_in(self.pool(HOST_VISIBLE), 0, HOST_SCOPE)
    }

    pub fn device_memory(&self, len: usize) -> Address {
        get!(
            self,
            zeMemAllocDevice(self.context, &device_desc(), len, 0, self.devices[0])
        )
    }

    /// Host memory that holds `bytes`.
    pub fn host_memory(&self, bytes: &[u8]) -> Address {
        let address: Address = get!(
            self,
            zeMemAllocHost(self.context, &host_desc(), bytes.len(), 0)
        );
        // SAFETY: the allocation has that length.
        unsafe { address.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        address
    }

    pub fn fill(
        &self,
        list: List,
        target: Address,
        byte: u8,
        len: usize,
        signal: Event,
        waits: &[Event],
    ) {
        let (pattern, count, waits) = (
            (&raw const byte).cast(),
            waits.len() as u32,
            waits.as_ptr().cast_mut(),
        );
        ok!(
            self,
            zeCommandListAppendMemoryFill(list, target, pattern, 1, len, signal, count, waits)
        );
    }

    pub fn copy(
        &self,
        list: List,
        target: Address,
        source: Address,
        len: usize,
        signal: Event,
        waits: &[Event],
    ) {
        let (count, waits) = (waits.len() as u32, waits.as_ptr().cast_mut());
        ok!(
            self,
            zeCommandListAppendMemoryCopy(list, target, source, len, signal, count, waits)
        );
    }

    pub fn barrier(&self, list: List, signal: Event) {
        ok!(
            self,
            zeCommandListAppendBarrier(list, signal, 0, null_mut())
        );
    }

    pub fn finish(&self, list: List) {
        ok!(self, zeCommandListHostSynchronize(list, FOREVER));
    }

    /// The status, the module and the text of the log, which is destroyed.
    pub fn build(&self, desc: &ze_module_desc_t) -> (Status, ze_module_handle_t, String) {
        let (mut module, mut log) = (null_mut(), null_mut());
        let status = status!(
            self,
            zeModuleCreate(self.context, self.devices[0], desc, &mut module, &mut log)
        );
        (status, module, self.take_log(log))
    }

    pub fn take_log(&self, log: ze_module_build_log_handle_t) -> String {
        let text = list!(self, zeModuleBuildLogGetString(log), 1);
        ok!(self, zeModuleBuildLogDestroy(log));
        c_string(&text)
    }

    pub fn module(&self, spirv: &[u8]) -> ze_module_handle_t {
        get_module(self.build(&module_desc(spirv)))
    }

    pub fn try_kernel(
        &self,
        module: ze_module_handle_t,
        name: &str,
    ) -> (Status, ze_kernel_handle_t) {
        let (name, mut kernel) = (CString::new(name).unwrap(), null_mut());
        let desc =
            typed!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        (
            status!(self, zeKernelCreate(module, &desc, &mut kernel)),
            kernel,
        )
    }

    /// A kernel with groups of four items.
    pub fn kernel(&self, module: ze_module_handle_t, name: &str) -> ze_kernel_handle_t {
        let (status, kernel) = self.try_kernel(module, name);
        assert_eq!(status, SUCCESS);
        ok!(self, zeKernelSetGroupSize(kernel, 4, 1, 1));
        kernel
    }

    pub fn set<T>(&self, kernel: ze_kernel_handle_t, index: u32, value: T) {
        ok!(
            self,
            zeKernelSetArgumentValue(kernel, index, size_of::<T>(), (&raw const value).cast())
        );
    }

    pub fn set_local(&self, kernel: ze_kernel_handle_t, index: u32, len: usize) {
        ok!(self, zeKernelSetArgumentValue(kernel, index, len, null()));
    }

    /// Appends a launch of one group.
    pub fn try_launch(&self, list: List, kernel: ze_kernel_handle_t) -> Status {
        let groups = ze_group_count_t {
            groupCountX: 1,
            groupCountY: 1,
            groupCountZ: 1,
        };
        status!(
            self,
            zeCommandListAppendLaunchKernel(list, kernel, &groups, NO_EVENT, 0, null_mut())
        )
    }

    pub fn launch(&self, list: List, kernel: ze_kernel_handle_t) {
        assert_eq!(self.try_launch(list, kernel), SUCCESS);
    }
}

#[track_caller]
pub fn get_module(
    (status, module, log): (Status, ze_module_handle_t, String),
) -> ze_module_handle_t {
    assert_eq!(status, SUCCESS, "{log}");
    module
}

pub fn queue_desc(ordinal: u32, flags: u32) -> ze_command_queue_desc_t {
    typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ordinal: ordinal, flags: flags)
}

pub fn event_desc(index: u32, scope: u32) -> ze_event_desc_t {
    typed!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC, index: index, signal: scope)
}

pub fn device_desc() -> ze_device_mem_alloc_desc_t {
    typed!(
        ze_device_mem_alloc_desc_t,
        ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC
    )
}

pub fn host_desc() -> ze_host_mem_alloc_desc_t {
    typed!(
        ze_host_mem_alloc_desc_t,
        ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC
    )
}

pub fn module_desc(input: &[u8]) -> ze_module_desc_t {
    typed!(ze_module_desc_t, ZE_STRUCTURE_TYPE_MODULE_DESC, inputSize: input.len(), pInputModule: input.as_ptr())
}

pub fn gpu_drivers() -> ze_init_driver_type_desc_t {
    typed!(ze_init_driver_type_desc_t, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC, flags: 1)
}

pub fn c_string(text: &[std::ffi::c_char]) -> String {
    let bytes: Vec<_> = text.iter().map(|letter| letter.to_ne_bytes()[0]).collect();
    std::ffi::CStr::from_bytes_until_nul(&bytes)
        .unwrap()
        .to_str()
        .unwrap()
        .into()
}

/// What host or shared memory holds now.
pub fn read<T: Copy>(address: Address) -> T {
    // SAFETY: the tests read only within their own live allocations.
    unsafe { address.cast::<T>().read_volatile() }
}

/// Carries a handle to another thread.
#[derive(Clone, Copy)]
pub struct Shared<T>(pub T);

// SAFETY: a handle is only a number.
unsafe impl<T> Sync for Shared<T> {}

impl<T: Copy> Shared<T> {
    pub fn get(&self) -> T {
        self.0
    }
}
