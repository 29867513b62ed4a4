//! The work, through cudarc with its safe defaults.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::{self, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, HostSlice, LaunchConfig,
    PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use offload_bench::Side;
use offload_kernels::saxpy;

use crate::contender::{
    ALLOCATED_BYTES, Contender, Direction, GRAPH_LAUNCHES, ITEMS, Memory, pageable,
};

const SHAPE: LaunchConfig = LaunchConfig {
    grid_dim: (1, 1, 1),
    block_dim: (ITEMS, 1, 1),
    shared_mem_bytes: 0,
};

pub struct WithCudarc {
    stream: Arc<CudaStream>,
    saxpy: CudaFunction,
}

impl WithCudarc {
    pub fn new(device: offload::cuda::Device) -> Result<Self> {
        // SAFETY: this opens the CUDA driver, and takes only the address of a function.
        let theirs =
            unsafe { sys::is_culib_present().then(|| sys::culib().get::<usize>("cuInit")) };
        let ours = device.driver().as_raw().cuInit.map(|init| init as usize);
        ensure!(
            theirs.transpose()?.map(|address| *address) == ours,
            "cudarc does not find offload's driver: name it libcuda.so, and put its folder in LD_LIBRARY_PATH"
        );
        let context = CudaContext::new(device.info().index)?;
        let module = context.load_module(Ptx::from_src(str::from_utf8(saxpy::PTX)?))?;
        Ok(Self {
            stream: context.new_stream()?,
            saxpy: module.load_function("saxpy")?,
        })
    }

    fn vector(&self) -> Result<CudaSlice<f32>> {
        Ok(self.stream.alloc_zeros(ITEMS as usize)?)
    }

    fn copy_with<'a>(
        &'a self,
        mut host: impl HostSlice<u8> + 'a,
        direction: Direction,
    ) -> Result<Side<'a>> {
        let mut buffer = self.stream.alloc_zeros(host.len())?;
        Ok(Side::each(move || {
            match direction {
                Direction::Upload => self.stream.memcpy_htod(&host, &mut buffer),
                Direction::Download => self.stream.memcpy_dtoh(&buffer, &mut host),
            }?;
            self.stream.synchronize()
        }))
    }
}

impl Contender for WithCudarc {
    fn launch(&self) -> Result<Side<'_>> {
        let (x, mut y) = (self.vector()?, self.vector()?);
        Ok(Side::each(move || {
            let mut launch = self.stream.launch_builder(&self.saxpy);
            // SAFETY: saxpy reads x[..ITEMS] and updates y[..ITEMS].
            unsafe {
                launch
                    .arg(&2f32)
                    .arg(&x)
                    .arg(&mut y)
                    .arg(&ITEMS)
                    .launch(SHAPE)
            }
            .map(drop)
        }))
    }

    fn replay(&self) -> Result<Side<'_>> {
        let vectors = [self.vector()?, self.vector()?];
        // A capture may not wait for the events with which cudarc tracks its slices.
        let [x, y] = vectors
            .each_ref()
            .map(|vector| vector.device_ptr(&self.stream).0);
        self.stream
            .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        for _ in 0..GRAPH_LAUNCHES {
            let mut launch = self.stream.launch_builder(&self.saxpy);
            // SAFETY: saxpy reads x[..ITEMS] and updates y[..ITEMS], which outlive the graph.
            unsafe { launch.arg(&2f32).arg(&x).arg(&y).arg(&ITEMS).launch(SHAPE) }?;
        }
        let graph = self
            .stream
            .end_capture(CUgraphInstantiate_flags(0))?
            .context("the capture is empty")?;
        Ok(Side::each(move || {
            let _alive = &vectors;
            graph.launch()
        }))
    }

    fn allocate(&self) -> Result<Side<'_>> {
        Ok(Side::each(|| {
            // SAFETY: the memory is never read.
            unsafe { self.stream.alloc::<u8>(ALLOCATED_BYTES) }.map(drop)
        }))
    }

    fn copy(&self, memory: Memory, direction: Direction, bytes: usize) -> Result<Side<'_>> {
        match memory {
            Memory::Pinned => {
                // SAFETY: only the device reads the memory.
                let host = unsafe { self.stream.context().alloc_pinned::<u8>(bytes) }?;
                self.copy_with(host, direction)
            }
            Memory::Pageable => self.copy_with(pageable(bytes), direction),
        }
    }

    fn wait(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }
}
