//! The kernels of `native/workloads.cl`, on an OpenCL runtime for the CPU.

use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::{env, ptr};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use offload_bench::{Plan, Side};

type Handle = *mut c_void;
const NULL: Handle = ptr::null_mut();
const DEVICE_TYPE_CPU: u64 = 1 << 1;
const MEM_COPY_HOST_PTR: u64 = 1 << 5;

/// Each runtime's name, and the variable with the path of a loader that finds it alone.
const RUNTIMES: [(&str, &str); 2] = [("Intel's OpenCL", "INTEL_OPENCL"), ("PoCL", "POCL")];

/// Calls a function that returns a status, or with `make`, one that returns a handle and takes a
/// pointer to its status last. Each argument is followed by its type in `CL/cl.h`.
macro_rules! cl {
    ($library:expr, make $name:ident($($value:expr => $type:ty),*)) => {{
        let function = $library.get::<unsafe extern "C" fn($($type,)* *mut i32) -> Handle>(stringify!($name))?;
        let mut status = 0;
        let handle = function($($value,)* &mut status);
        ensure!(status == 0, "{} returned {status}", stringify!($name));
        handle
    }};
    ($library:expr, $name:ident($($value:expr => $type:ty),*)) => {{
        let function = $library.get::<unsafe extern "C" fn($($type),*) -> i32>(stringify!($name))?;
        let status = function($($value),*);
        ensure!(status == 0, "{} returned {status}", stringify!($name));
    }};
}

/// A launch of a kernel whose parameters are some buffers of floats, and then `n` if there is one.
pub struct Call<'a> {
    pub kernel: &'a str,
    pub buffers: &'a [&'a [f32]],
    pub n: Option<u32>,
    pub groups: [u32; 2],
    pub group_size: [u32; 2],
}

/// A [`Call`] with its arguments set. Nothing is released: each row has a process of its own.
pub struct Prepared {
    pub runtime: &'static str,
    library: ManuallyDrop<Library>,
    queue: Handle,
    kernel: Handle,
    last_buffer: (Handle, usize),
    items: [usize; 2],
    group_size: [usize; 2],
}

impl Call<'_> {
    /// # Safety
    ///
    /// The kernel takes these arguments, and stays within the buffers.
    pub unsafe fn on_each_runtime(&self) -> Result<[Prepared; 2]> {
        let [intel, pocl] = RUNTIMES.map(|(runtime, variable)| {
            // SAFETY: the caller's promise.
            unsafe { self.prepare(runtime, variable) }.context(runtime)
        });
        Ok([intel?, pocl?])
    }

    unsafe fn prepare(&self, runtime: &'static str, variable: &str) -> Result<Prepared> {
        let path = env::var_os(variable).with_context(|| format!("{variable} is not set"))?;
        let source = CString::new(include_str!("../../../native/workloads.cl"))?;
        let name = CString::new(self.kernel)?;
        let (mut platform, mut device) = (NULL, NULL);
        // SAFETY: the signatures are those of `CL/cl.h`, and each pointer outlives its call.
        unsafe {
            let cl = ManuallyDrop::new(Library::new(path)?);
            cl!(cl, clGetPlatformIDs(1 => u32, &mut platform => *mut Handle, NULL => Handle));
            cl!(cl, clGetDeviceIDs(platform => Handle, DEVICE_TYPE_CPU => u64, 1 => u32, &mut device => *mut Handle, NULL => Handle));
            let context = cl!(cl, make clCreateContext(NULL => Handle, 1 => u32, &device => *const Handle, NULL => Handle, NULL => Handle));
            let queue = cl!(cl, make clCreateCommandQueueWithProperties(context => Handle, device => Handle, NULL => Handle));
            let program = cl!(cl, make clCreateProgramWithSource(context => Handle, 1 => u32, &source.as_ptr() => *const _, NULL => Handle));
            cl!(cl, clBuildProgram(program => Handle, 1 => u32, &device => *const Handle, NULL => Handle, NULL => Handle, NULL => Handle));
            let kernel = cl!(cl, make clCreateKernel(program => Handle, name.as_ptr() => *const _));
            let mut last_buffer = (NULL, 0);
            for (index, values) in (0..).zip(self.buffers) {
                let buffer = cl!(cl, make clCreateBuffer(context => Handle, MEM_COPY_HOST_PTR => u64, size_of_val(*values) => usize, values.as_ptr() => *const f32));
                cl!(cl, clSetKernelArg(kernel => Handle, index => u32, size_of::<Handle>() => usize, &buffer => *const Handle));
                last_buffer = (buffer, values.len());
            }
            if let Some(n) = &self.n {
                cl!(cl, clSetKernelArg(kernel => Handle, self.buffers.len() as u32 => u32, size_of::<u32>() => usize, n => *const u32));
            }
            Ok(Prepared {
                runtime,
                library: cl,
                queue,
                kernel,
                last_buffer,
                items: [0, 1].map(|axis| (self.groups[axis] * self.group_size[axis]) as usize),
                group_size: self.group_size.map(|items| items as usize),
            })
        }
    }
}

impl Prepared {
    /// Launches the kernel and waits for it, `runs` times.
    pub fn run(&self, runs: u64) -> Result<()> {
        type Sizes = *const [usize; 2];
        #[rustfmt::skip]
        type Enqueue = unsafe extern "C" fn(Handle, Handle, u32, Sizes, Sizes, Sizes, u32, Handle, Handle) -> i32;
        let (queue, kernel, items, size) = (self.queue, self.kernel, &self.items, &self.group_size);
        // SAFETY: the signatures are those of `CL/cl.h`, and the launch is sound by the promise that
        // `on_each_runtime` was given.
        unsafe {
            let enqueue = self.library.get::<Enqueue>("clEnqueueNDRangeKernel")?;
            let finish = self
                .library
                .get::<unsafe extern "C" fn(Handle) -> i32>("clFinish")?;
            for _ in 0..runs {
                let status = enqueue(queue, kernel, 2, ptr::null(), items, size, 0, NULL, NULL);
                ensure!(status == 0 && finish(queue) == 0, "a launch failed");
            }
        }
        Ok(())
    }

    pub fn download_last_buffer(&self) -> Result<Vec<f32>> {
        let (buffer, len) = self.last_buffer;
        let mut values = vec![0.0; len];
        // SAFETY: the read blocks, and fills exactly `values`.
        unsafe {
            cl!(self.library, clEnqueueReadBuffer(self.queue => Handle, buffer => Handle, 1 => u32, 0 => usize, size_of_val(&*values) => usize, values.as_mut_ptr() => *mut f32, 0 => u32, NULL => Handle, NULL => Handle));
        }
        Ok(values)
    }
}

/// Times both runtimes, and returns the one that is faster.
pub fn faster(runtimes: &[Prepared; 2]) -> Result<Side<'_>> {
    let side = |index: usize| Side::batch(move |runs| runtimes[index].run(runs));
    let times = Plan::new(7, 5_000).interleave(&mut [side(0), side(1)])?;
    for (prepared, time) in runtimes.iter().zip(times) {
        eprintln!("  {}: {}", prepared.runtime, time.as_time());
    }
    Ok(side(usize::from(times[1].median < times[0].median)))
}
