//! The work, as a C program would do it: one context that stays current, and no tracking.

use std::ffi::c_void;
use std::ptr;

use anyhow::Result;
use offload::cuda::sys::{Api, CUdeviceptr, CUfunction, CUstream, CUstreamCaptureMode};
use offload::cuda::{Device, Module, Stream};
use offload_bench::{Side, call};
use offload_kernels::saxpy;
use scopeguard::{ScopeGuard, guard};

use crate::contender::{
    ALLOCATED_BYTES, Contender, Direction, GRAPH_LAUNCHES, ITEMS, Memory, pageable,
};

/// # Invariants
///
/// The handles are live, and their context is current on the thread, which no contender changes.
pub struct Raw {
    api: &'static Api,
    stream: CUstream,
    saxpy: CUfunction,
    _owners: (Stream, Module),
}

impl Raw {
    pub fn new(device: Device) -> Result<Self> {
        let context = device.context()?;
        // SAFETY: the image is our own build output.
        let (stream, module) = (context.queue()?, unsafe { context.load(saxpy::PTX) }?);
        let saxpy = module.kernel(saxpy::SAXPY)?.as_raw();
        Ok(Self {
            api: device.driver().as_raw(),
            stream: stream.as_raw(),
            saxpy,
            _owners: (stream, module),
        })
    }

    /// Zeroed device memory. It is freed once the stream is idle.
    fn memory(&self, bytes: usize) -> Result<ScopeGuard<CUdeviceptr, impl FnOnce(CUdeviceptr)>> {
        let mut address = 0;
        // SAFETY: the pointer is valid, and the guard frees the memory once, after its last use.
        unsafe {
            call!(self.api, cuMemAlloc_v2(&mut address, bytes))?;
            let memory = guard(address, |address| {
                report(
                    self.wait()
                        .and_then(|()| call!(self.api, cuMemFree_v2(address))),
                )
            });
            call!(self.api, cuMemsetD8Async(address, 0, bytes, self.stream))?;
            Ok(memory)
        }
    }

    /// Something that queues one launch on each call.
    fn launcher(&self) -> Result<impl Fn() -> Result<()>> {
        let bytes = ITEMS as usize * size_of::<f32>();
        let (x, y) = (self.memory(bytes)?, self.memory(bytes)?);
        Ok(move || {
            let mut arguments = [
                pointer(&2f32),
                pointer::<u64>(&x),
                pointer::<u64>(&y),
                pointer(&ITEMS),
            ];
            // SAFETY: saxpy reads x[..ITEMS] and updates y[..ITEMS].
            unsafe {
                call!(
                    self.api,
                    cuLaunchKernel(
                        self.saxpy,
                        1,
                        1,
                        1,
                        ITEMS,
                        1,
                        1,
                        0,
                        self.stream,
                        arguments.as_mut_ptr(),
                        ptr::null_mut()
                    )
                )
            }
        })
    }

    /// # Safety
    ///
    /// `host` is valid for `bytes`, and so is `device`.
    unsafe fn copy_and_wait(
        &self,
        direction: Direction,
        host: *mut c_void,
        device: CUdeviceptr,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise. The copy has ended when this returns.
        unsafe {
            match direction {
                Direction::Upload => call!(
                    self.api,
                    cuMemcpyHtoDAsync_v2(device, host, bytes, self.stream)
                ),
                Direction::Download => call!(
                    self.api,
                    cuMemcpyDtoHAsync_v2(host, device, bytes, self.stream)
                ),
            }
        }?;
        self.wait()
    }
}

impl Contender for Raw {
    fn launch(&self) -> Result<Side<'_>> {
        self.launcher().map(Side::each)
    }

    fn replay(&self) -> Result<Side<'_>> {
        let (launch, mode) = (
            self.launcher()?,
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
        );
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the pointers are valid, each graph is destroyed once, and `launch` keeps the
        // memory that they name.
        unsafe {
            call!(self.api, cuStreamBeginCapture_v2(self.stream, mode))?;
            (0..GRAPH_LAUNCHES).try_for_each(|_| launch())?;
            call!(self.api, cuStreamEndCapture(self.stream, &mut graph))?;
            let graph = guard(graph, |graph| {
                report(call!(self.api, cuGraphDestroy(graph)))
            });
            call!(
                self.api,
                cuGraphInstantiateWithFlags(&mut executable, *graph, 0)
            )?;
            let executable = guard(executable, |graph| {
                report(call!(self.api, cuGraphExecDestroy(graph)))
            });
            Ok(Side::each(move || {
                let _alive = &launch;
                call!(self.api, cuGraphLaunch(*executable, self.stream))
            }))
        }
    }

    /// From the driver's own pool, which is its fastest way.
    fn allocate(&self) -> Result<Side<'_>> {
        // SAFETY: the pointer is valid, and the memory is freed once.
        Ok(Side::each(|| unsafe {
            let mut address = 0;
            call!(
                self.api,
                cuMemAllocAsync(&mut address, ALLOCATED_BYTES, self.stream)
            )?;
            call!(self.api, cuMemFreeAsync(address, self.stream))
        }))
    }

    fn copy(&self, memory: Memory, direction: Direction, bytes: usize) -> Result<Side<'_>> {
        let device = self.memory(bytes)?;
        // SAFETY: both ends have `bytes`, and live as long as the side does.
        unsafe {
            Ok(match memory {
                Memory::Pinned => {
                    let mut host = ptr::null_mut();
                    call!(self.api, cuMemHostAlloc(&mut host, bytes, 0))?;
                    let host = guard(host, |host| report(call!(self.api, cuMemFreeHost(host))));
                    Side::each(move || self.copy_and_wait(direction, *host, *device, bytes))
                }
                Memory::Pageable => {
                    let mut host = pageable(bytes);
                    Side::each(move || {
                        self.copy_and_wait(direction, host.as_mut_ptr().cast(), *device, bytes)
                    })
                }
            })
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream is live, by the invariant.
        unsafe { call!(self.api, cuStreamSynchronize(self.stream)) }
    }
}

fn pointer<T>(argument: &T) -> *mut c_void {
    ptr::from_ref(argument).cast_mut().cast()
}

fn report(cleanup: Result<()>) {
    if let Err(error) = cleanup {
        eprintln!("warning: {error}");
    }
}
