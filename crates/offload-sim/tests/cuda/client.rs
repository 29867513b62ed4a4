//! A small CUDA client, and the kernels that it runs.

use std::ffi::{CStr, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use cuda_sys::{Api, CUcontext, CUevent, CUfunction, CUmodule, CUresult, CUstream};
use offload_core::host::{Group, Items};
use offload_core::{HostGlobal, HostKernel, Image};
use offload_sim::{Builder, Simulator, ViolationKind};

/// Calls the driver, and gives the status as a number.
macro_rules! status {
    ($client:expr, $function:ident($($argument:expr),*)) => {{
        let function = $client.api.$function.expect(stringify!($function));
        // SAFETY: each test passes valid host memory. The simulator checks handles and device addresses.
        unsafe { function($($argument),*) }.0
    }};
}

/// Calls the driver, which must succeed.
macro_rules! ok {
    ($client:expr, $function:ident($($argument:expr),*)) => {
        assert_eq!(status!($client, $function($($argument),*)), 0, "{}\n{}", stringify!($function), $client.sim.ledger())
    };
}

/// Calls a function whose first parameter is its result.
macro_rules! get {
    ($client:expr, $function:ident($($argument:expr),*)) => {{
        let mut result = std::mem::MaybeUninit::uninit();
        ok!($client, $function(result.as_mut_ptr() $(, $argument)*));
        // SAFETY: the call succeeded.
        unsafe { result.assume_init() }
    }};
}

pub const INVALID_VALUE: u32 = CUresult::CUDA_ERROR_INVALID_VALUE.0;
pub const INVALID_CONTEXT: u32 = CUresult::CUDA_ERROR_INVALID_CONTEXT.0;
pub const INVALID_HANDLE: u32 = CUresult::CUDA_ERROR_INVALID_HANDLE.0;
pub const NOT_READY: u32 = CUresult::CUDA_ERROR_NOT_READY.0;
pub const ILLEGAL_ADDRESS: u32 = CUresult::CUDA_ERROR_ILLEGAL_ADDRESS.0;

pub const PTX: &CStr = c"
.version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 counter = 40;
.visible .entry add(.param .u8 amount, .param .u64 data, .param .u32 n) { ret; }
.visible .entry count() { ret; }
.visible .entry shape(.param .u64 sums) { ret; }
.visible .entry poke(.param .u64 data, .param .u32 index) { ret; }
.visible .entry gpu_only() { ret; }
";

fn add(group: &Group, amount: u8, mut data: Items<u32>, n: u32) {
    let own = group.items_below(n as usize).len();
    data[..own]
        .iter_mut()
        .for_each(|value| *value += u32::from(amount));
}

fn count(group: &Group) {
    // SAFETY: the image has one global, a `u32`, and the simulator runs one group at a time.
    unsafe { *group.global::<u32>(0) += 1 };
}

fn shape(group: &Group, sums: &[AtomicU32]) {
    let values = [group.id(), group.size(), [group.shared().len() as u32; 3]];
    sums.iter()
        .zip(values.as_flattened())
        .for_each(|(sum, &value)| _ = sum.fetch_add(value, Ordering::Relaxed));
}

fn poke(_: &Group, data: *mut [u32], index: u32) {
    // SAFETY: tests go no further past the end than the simulator's red zone.
    unsafe { data.cast::<u32>().add(index as usize).write(7) };
}

pub const IMAGE: Image = Image::new(PTX.to_bytes())
    .with_host(&[
        HostKernel::new("add", &add),
        HostKernel::new("count", &count),
        HostKernel::new("shape", &shape),
        HostKernel::new("poke", &poke),
    ])
    .with_host_globals(&[HostGlobal::new("counter", &40u32.to_ne_bytes())]);

pub struct Client {
    pub sim: Simulator,
    pub api: Api,
}

impl Client {
    pub fn open(sim: Simulator) -> Self {
        // SAFETY: the library is the simulator.
        let api = unsafe { Api::open(sim.path()) }.unwrap();
        Self { sim, api }
    }

    /// A started driver, with device 0's primary context current.
    pub fn with(builder: Builder) -> Self {
        Self::open(builder.register(IMAGE).build()).started()
    }

    pub fn new() -> Self {
        Self::with(Builder::cuda())
    }

    pub fn started(self) -> Self {
        ok!(self, cuInit(0));
        self.bind(0);
        self
    }

    /// Retains a device's primary context and makes it current.
    pub fn bind(&self, device: i32) -> CUcontext {
        let context = get!(self, cuDevicePrimaryCtxRetain(device));
        ok!(self, cuCtxSetCurrent(context));
        context
    }

    pub fn stream(&self) -> CUstream {
        get!(self, cuStreamCreate(1))
    }

    /// A new event, recorded on `stream`.
    pub fn record(&self, stream: CUstream) -> CUevent {
        let event = get!(self, cuEventCreate(0));
        ok!(self, cuEventRecord(event, stream));
        event
    }

    pub fn module(&self) -> CUmodule {
        get!(self, cuModuleLoadData(PTX.as_ptr().cast()))
    }

    pub fn function(&self, name: &CStr) -> CUfunction {
        get!(self, cuModuleGetFunction(self.module(), name.as_ptr()))
    }

    /// Device memory that holds `values`, with nothing pending.
    pub fn upload(&self, values: &[u32]) -> u64 {
        let memory = get!(self, cuMemAlloc_v2(size_of_val(values)));
        ok!(
            self,
            cuMemcpyHtoD_v2(memory, values.as_ptr().cast(), size_of_val(values))
        );
        ok!(self, cuStreamSynchronize(null_mut()));
        memory
    }

    /// Reads on the legacy stream, which does not wait for the streams of [`stream`](Self::stream).
    pub fn download<const N: usize>(&self, memory: u64) -> [u32; N] {
        let mut values = [0; N];
        ok!(
            self,
            cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), memory, N * 4)
        );
        values
    }

    /// Launches one group of 32 items.
    pub fn launch(&self, function: CUfunction, stream: CUstream, args: &[*mut c_void]) -> u32 {
        let args = args.as_ptr().cast_mut();
        status!(
            self,
            cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, args, null_mut())
        )
    }

    /// Queues `add` on one element.
    pub fn add(&self, stream: CUstream, amount: u8, data: u64) {
        assert_eq!(
            self.launch(
                self.function(c"add"),
                stream,
                &[arg(&amount), arg(&data), arg(&1u32)]
            ),
            0
        );
    }

    #[track_caller]
    pub fn assert_violations(&self, expected: &[ViolationKind]) {
        let ledger = self.sim.ledger();
        let kinds: Vec<_> = ledger
            .violations
            .iter()
            .map(|violation| violation.kind)
            .collect();
        assert_eq!(kinds, expected, "\n{ledger}");
    }
}

pub fn arg<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

/// The message that `run` panics with.
pub fn panic_message<T>(run: impl FnOnce() -> T) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
        .err()
        .expect("a panic");
    *panic.downcast().unwrap()
}
