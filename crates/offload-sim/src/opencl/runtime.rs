//! The OpenCL calls, as `CL/cl.h` declares them. Only the worker makes them.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::ptr::{null, null_mut};

use super::protocol::{Argument, Run};

type Raw = *mut c_void;
type Status = i32;
type Result<T = ()> = std::result::Result<T, String>;

const DEVICE_TYPE_CPU: u64 = 1 << 1;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
/// The default, 1.2, has no generic address space and no variables in global memory.
const OPTIONS: &CStr = c"-cl-std=CL3.0";

macro_rules! api {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            /// # Safety
            ///
            /// The library must be safe to load, and these names must be OpenCL's functions in it.
            unsafe fn open(path: &OsStr) -> std::result::Result<&'static Self, libloading::Error> {
                // SAFETY: by the contract. The library is never closed.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new(path)?));
                    Ok(Box::leak(Box::new(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                    })))
                }
            }
        }
    };
}

api! {
    clGetPlatformIDs(u32, *mut Raw, *mut u32) -> Status;
    clGetDeviceIDs(Raw, u64, u32, *mut Raw, *mut u32) -> Status;
    clCreateContext(Raw, u32, *const Raw, Raw, Raw, *mut Status) -> Raw;
    clCreateCommandQueueWithProperties(Raw, Raw, Raw, *mut Status) -> Raw;
    clCreateProgramWithIL(Raw, *const u8, usize, *mut Status) -> Raw;
    clBuildProgram(Raw, u32, *const Raw, *const c_char, Raw, Raw) -> Status;
    clCompileProgram(Raw, u32, *const Raw, *const c_char, u32, Raw, Raw, Raw, Raw) -> Status;
    clLinkProgram(Raw, u32, *const Raw, *const c_char, u32, *const Raw, Raw, Raw, *mut Status) -> Raw;
    clGetProgramBuildInfo(Raw, Raw, u32, usize, *mut u8, *mut usize) -> Status;
    clCreateKernel(Raw, *const c_char, *mut Status) -> Raw;
    clSetKernelArg(Raw, u32, usize, *const u8) -> Status;
    clSetKernelArgSVMPointer(Raw, u32, *const c_void) -> Status;
    clEnqueueNDRangeKernel(Raw, Raw, u32, *const usize, *const usize, *const usize, u32, Raw, Raw) -> Status;
    clFinish(Raw) -> Status;
    clReleaseKernel(Raw) -> Status;
    clReleaseProgram(Raw) -> Status;
    clReleaseCommandQueue(Raw) -> Status;
    clReleaseContext(Raw) -> Status;
}

/// One reference to an OpenCL object, or null.
pub(super) struct Object {
    raw: Raw,
    release: unsafe extern "C" fn(Raw) -> Status,
}

impl Drop for Object {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: the reference is ours, and `release` is the function for its type.
            unsafe { (self.release)(self.raw) };
        }
    }
}

/// Calls a function that returns a status.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        check(stringify!($function), ($api.$function)($($argument),*))
    };
}

/// Calls a function that returns an object, and whose last parameter is for its status.
macro_rules! create {
    ($api:expr, $function:ident($($argument:expr),*), $release:ident) => {{
        let mut status = 0;
        let raw = ($api.$function)($($argument,)* &mut status);
        let object = Object { raw, release: $api.$release };
        check(stringify!($function), status).map(|()| object)
    }};
}

fn check(function: &str, status: Status) -> Result {
    match status {
        0 => Ok(()),
        _ => Err(format!("{function} gave the error {status}")),
    }
}

const NULL: Raw = null_mut();

pub(super) struct Runtime {
    api: &'static Api,
    device: Raw,
    queue: Object,
    context: Object,
}

impl Runtime {
    /// Takes the first CPU device that the library offers.
    ///
    /// # Safety
    ///
    /// The library must be safe to load, and what it exports under OpenCL's names must be OpenCL.
    pub unsafe fn open(path: &OsStr) -> Result<Self> {
        // SAFETY: by the contract. Each array is as long as its count says.
        unsafe {
            let api = Api::open(path).map_err(|error| error.to_string())?;
            let mut count = 0;
            // A loader with no platform gives an error, and leaves the count at zero.
            (api.clGetPlatformIDs)(0, null_mut(), &mut count);
            let mut platforms = vec![NULL; count as usize];
            if count > 0 {
                call!(
                    api,
                    clGetPlatformIDs(count, platforms.as_mut_ptr(), null_mut())
                )?;
            }
            let mut device = NULL;
            let has_cpu = |platform| {
                (api.clGetDeviceIDs)(platform, DEVICE_TYPE_CPU, 1, &mut device, null_mut()) == 0
            };
            if !platforms.into_iter().any(has_cpu) {
                return Err("it offers no CPU device".into());
            }
            let context = create!(
                api,
                clCreateContext(NULL, 1, &device, NULL, NULL),
                clReleaseContext
            )?;
            let queue = create!(
                api,
                clCreateCommandQueueWithProperties(context.raw, device, NULL),
                clReleaseCommandQueue
            )?;
            Ok(Self {
                api,
                device,
                queue,
                context,
            })
        }
    }

    /// Gives the program that SPIR-V `modules` make together.
    pub fn build(&self, modules: &[Vec<u8>]) -> Result<Object> {
        let (api, context, device) = (self.api, self.context.raw, &raw const self.device);
        let options = OPTIONS.as_ptr();
        let mut parts = Vec::new();
        // SAFETY: the objects are alive, and each array is as long as its count says.
        unsafe {
            for spirv in modules {
                let part = create!(
                    api,
                    clCreateProgramWithIL(context, spirv.as_ptr(), spirv.len()),
                    clReleaseProgram
                )?;
                if modules.len() == 1 {
                    let built = call!(
                        api,
                        clBuildProgram(part.raw, 1, device, options, NULL, NULL)
                    );
                    return self.with_log(part, built);
                }
                let compiled = call!(
                    api,
                    clCompileProgram(part.raw, 1, device, options, 0, NULL, NULL, NULL, NULL)
                );
                parts.push(self.with_log(part, compiled)?);
            }
            let inputs = Vec::from_iter(parts.iter().map(|part| part.raw));
            let (count, inputs, mut status) = (inputs.len() as u32, inputs.as_ptr(), 0);
            // A link that fails may still give a program, for its log.
            let raw = (api.clLinkProgram)(
                context,
                1,
                device,
                null(),
                count,
                inputs,
                NULL,
                NULL,
                &mut status,
            );
            let release = api.clReleaseProgram;
            self.with_log(Object { raw, release }, check("clLinkProgram", status))
        }
    }

    fn with_log(&self, program: Object, outcome: Result) -> Result<Object> {
        let Err(error) = outcome else {
            return Ok(program);
        };
        let (query, mut len) = (self.api.clGetProgramBuildInfo, 0);
        // SAFETY: the program is alive or null, which is refused. `log` has `len` bytes.
        let log = unsafe {
            query(
                program.raw,
                self.device,
                PROGRAM_BUILD_LOG,
                0,
                null_mut(),
                &mut len,
            );
            let mut log = vec![0; len];
            query(
                program.raw,
                self.device,
                PROGRAM_BUILD_LOG,
                len,
                log.as_mut_ptr(),
                null_mut(),
            );
            log
        };
        let log = String::from_utf8_lossy(&log);
        Err(format!("{error}:\n{}", log.trim_end_matches(['\0', '\n'])))
    }

    /// Runs a kernel of `program` to its end.
    ///
    /// # Safety
    ///
    /// The kernel runs natively, and can do anything to this process.
    pub unsafe fn run(&self, program: &Object, run: &Run) -> Result {
        let (api, queue) = (self.api, self.queue.raw);
        let name = CString::new(&*run.kernel).map_err(|error| error.to_string())?;
        let local = run.group_size.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * run.groups[axis] as usize);
        // SAFETY: the objects are alive, each value has its length, and each size has three axes.
        unsafe {
            let kernel = create!(
                api,
                clCreateKernel(program.raw, name.as_ptr()),
                clReleaseKernel
            )?;
            for (index, argument) in (0..).zip(&run.arguments) {
                match *argument {
                    Argument::Value(ref bytes) => call!(
                        api,
                        clSetKernelArg(kernel.raw, index, bytes.len(), bytes.as_ptr())
                    ),
                    // The device takes any address of this process.
                    Argument::Pointer(address) => call!(
                        api,
                        clSetKernelArgSVMPointer(kernel.raw, index, address as _)
                    ),
                    // OpenCL refuses a size of zero, which Level Zero takes.
                    Argument::Local(len) => call!(
                        api,
                        clSetKernelArg(kernel.raw, index, len.max(1) as usize, null())
                    ),
                }?;
            }
            let (global, local) = (global.as_ptr(), local.as_ptr());
            call!(
                api,
                clEnqueueNDRangeKernel(queue, kernel.raw, 3, null(), global, local, 0, NULL, NULL)
            )?;
            call!(api, clFinish(queue))
        }
    }
}
