//! Launches: checking the shape, and decoding both forms of argument list.

use std::ffi::{c_uint, c_void};
use std::ops::Range;
use std::sync::Arc;

use cuda_sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE, CU_LAUNCH_PARAM_END,
    CUDA_KERNEL_NODE_PARAMS_v1, CUlaunchAttributeID as Id, CUlaunchConfig, CUresult,
};
use offload_interpreter::{FaultKind, Grid};

use super::device::{MAX_BLOCK, MAX_CLUSTER, MAX_GRID, MULTIPROCESSORS, has_clusters};
use super::entry::{Failure, INVALID_VALUE, Result, require};
use super::function::{self, Function};
use super::graph::Node;
use super::stream::{self, Stream};
use super::{ILLEGAL_ADDRESS, context, module};
use crate::engine::bounds::Bounds;
use crate::engine::globals::GLOBAL;
use crate::engine::kernels::array;
use crate::engine::launch::Launch;
use crate::engine::memory::{Allocation, Place};
use crate::engine::{Call, Code, Handle};
use crate::kind::STREAM_ORDERED_MEMORY;

exports! {
    4000 fn cuLaunchKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared: c_uint, stream: Handle, params: *const *mut c_void, extra: *const *mut c_void,
    ) = |call| {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared, ..Shape::default() };
        // SAFETY: the API takes arguments that fit the kernel, in one list or the other.
        unsafe { launch(call, function, shape, stream, params, extra) }
    };
    9000 fn cuLaunchCooperativeKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared: c_uint, stream: Handle, params: *const *mut c_void,
    ) = |call| {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let shape = Shape { grid, block, shared, cooperative: true, cluster: None };
        // SAFETY: the API takes arguments that fit the kernel.
        unsafe { launch(call, function, shape, stream, params, std::ptr::null()) }
    };
    // `cudaTypedefs.h` dates it 11.6, but the clusters that it is needed for came with 11.8.
    11080 fn cuLaunchKernelEx(
        config: *const CUlaunchConfig, function: Handle, params: *const *mut c_void, extra: *const *mut c_void,
    ) [require(!config.is_null())] = |call| {
        // SAFETY: the API takes a whole configuration, and arguments that fit the kernel.
        unsafe {
            let config = config.as_ref().ok_or(INVALID_VALUE)?;
            launch(call, function, Shape::of(config)?, config.hStream as Handle, params, extra)
        }
    };
}

#[derive(Clone, Copy, Default)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    cooperative: bool,
    cluster: Option<[u32; 3]>,
}

impl Shape {
    /// # Safety
    ///
    /// `config` must point to as many attributes as it says, each with the value that its ID names.
    unsafe fn of(config: &CUlaunchConfig) -> Result<Self> {
        require(config.numAttrs == 0 || !config.attrs.is_null())?;
        let mut shape = Self {
            grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
            block: [config.blockDimX, config.blockDimY, config.blockDimZ],
            shared: config.sharedMemBytes,
            ..Self::default()
        };
        // SAFETY: by the contract.
        unsafe {
            for attribute in array(config.attrs, config.numAttrs as usize) {
                match attribute.id {
                    Id::CU_LAUNCH_ATTRIBUTE_IGNORE | Id::CU_LAUNCH_ATTRIBUTE_PRIORITY => {}
                    Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                        shape.cooperative = attribute.value.cooperative != 0;
                    }
                    Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                        let size = attribute.value.clusterDim;
                        shape.cluster = Some([size.x, size.y, size.z]);
                    }
                    _ => return Err(Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED)),
                }
            }
        }
        Ok(shape)
    }

    /// Checks that the blocks which must run at the same time can. The shape fits `function`.
    fn check_residency(&self, function: &Function, has_clusters: bool) -> Result {
        let count = |size: [u32; 3]| size.map(u128::from).iter().product::<u128>();
        let threads = count(self.block) as u32;
        let resident =
            function.blocks_per_multiprocessor(threads, self.shared as usize) * MULTIPROCESSORS;
        if self.cooperative && count(self.grid) > resident.into() {
            return Err(Failure(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE));
        }
        let is_valid = |cluster: [u32; 3]| {
            has_clusters
                && count(cluster) <= resident.min(MAX_CLUSTER).into()
                && (0..3).all(|axis| self.grid[axis].is_multiple_of(cluster[axis]))
        };
        if !self.cluster.is_none_or(is_valid) {
            return Err(Failure(CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE));
        }
        Ok(())
    }

    fn fits(&self, function: &Function) -> bool {
        (0..3).all(|axis| {
            (1..=MAX_GRID[axis]).contains(&self.grid[axis])
                && (1..=MAX_BLOCK[axis]).contains(&self.block[axis])
        }) && self.block.iter().product::<u32>() <= function.max_threads()
            && function
                .resources
                .group_size
                .is_none_or(|required| required == self.block)
            && self.shared <= function.max_dynamic_shared
    }
}

/// # Safety
///
/// As for [`arguments`].
unsafe fn launch(
    call: &mut Call,
    function: Handle,
    shape: Shape,
    stream: Handle,
    params: *const *mut c_void,
    extra: *const *mut c_void,
) -> Result {
    let stream = stream::resolve(call, stream)?;
    // SAFETY: by the contract.
    let node = unsafe { prepare(call, function, shape, params, extra) }?;
    stream.submit_or_capture(call, node)
}

/// # Safety
///
/// As for [`arguments`].
pub(super) unsafe fn node(call: &mut Call, launch: &CUDA_KERNEL_NODE_PARAMS_v1) -> Result<Node> {
    let shape = Shape {
        grid: [launch.gridDimX, launch.gridDimY, launch.gridDimZ],
        block: [launch.blockDimX, launch.blockDimY, launch.blockDimZ],
        shared: launch.sharedMemBytes,
        ..Shape::default()
    };
    // SAFETY: by the contract.
    let node = unsafe {
        prepare(
            call,
            launch.func as Handle,
            shape,
            launch.kernelParams,
            launch.extra,
        )
    }?;
    Ok(Arc::new(node))
}

/// Checks a launch and copies its arguments. The result puts it on a stream.
///
/// # Safety
///
/// As for [`arguments`].
unsafe fn prepare(
    call: &mut Call,
    function: Handle,
    shape: Shape,
    params: *const *mut c_void,
    extra: *const *mut c_void,
) -> Result<impl Fn(&mut Call, Stream) -> Result + Send + Sync + use<>> {
    let function = function::resolve(call, function)?.clone();
    require(shape.fits(&function))?;
    shape.check_residency(&function, has_clusters(call))?;
    // SAFETY: by the contract.
    let args = unsafe { arguments(function.signature.params()?, params, extra) }?;
    let args: Vec<_> = args.into_iter().map(<[u8]>::to_vec).collect();
    let bounds = call.take_bounds();
    Ok(move |call: &mut Call, stream| submit(call, stream, &function, shape, &args, &bounds))
}

fn submit(
    call: &mut Call,
    stream: Stream,
    function: &Function,
    shape: Shape,
    args: &[Vec<u8>],
    bounds: &[Bounds],
) -> Result {
    let code = call.object::<module::Module>(function.module)?.code.clone();
    let (context, peers) = (
        stream.context,
        context::active(call, stream.context.handle)?.peers.clone(),
    );
    let can_reach = move |memory: &Allocation| match (memory.place, memory.kind) {
        // Peer access does not extend to a pool's memory. A global's owner is its module.
        (_, STREAM_ORDERED_MEMORY | GLOBAL) => memory.device == Some(context.device),
        (Place::Device, _) => memory
            .owner
            .is_some_and(|owner| owner == context.handle || peers.contains(&owner)),
        _ => true,
    };
    let launch = Launch {
        name: function.signature.name.to_str().unwrap_or_default(),
        module: function.module,
        grid: Grid {
            groups: shape.grid,
            group_size: shape.block,
            shared_bytes: shape.shared,
        },
        args: &args.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        bounds,
        can_reach: Arc::new(can_reach),
        image: &|| code.runner(args),
        status_of,
    };
    stream.submit(call, |state, queue| {
        let submitted = state.submit_launch(queue, &launch, &code.globals);
        submitted
            .map(drop)
            .map_err(|_| Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED))
    })
}

fn status_of(fault: FaultKind) -> Code {
    let status = match fault {
        FaultKind::IllegalAddress | FaultKind::OutOfBounds => return ILLEGAL_ADDRESS,
        FaultKind::Misaligned => CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
        FaultKind::Hang => CUresult::CUDA_ERROR_LAUNCH_TIMEOUT,
        _ => CUresult::CUDA_ERROR_LAUNCH_FAILED,
    };
    status.0 as Code
}

/// Each argument's bytes, from a pointer per parameter or from one packed block.
///
/// # Safety
///
/// `params` must be null or hold a pointer for each parameter. `extra` must be null or a list that
/// ends with `CU_LAUNCH_PARAM_END`. What they point to must outlive the result.
unsafe fn arguments<'a>(
    layout: &[Range<usize>],
    params: *const *mut c_void,
    mut extra: *const *mut c_void,
) -> Result<Vec<&'a [u8]>> {
    require(params.is_null() || extra.is_null())?;
    // SAFETY: by the contract.
    unsafe {
        if !params.is_null() {
            let each = layout.iter().zip(array(params, layout.len()));
            return each
                .map(|(place, &at)| require(!at.is_null()).map(|()| array(at.cast(), place.len())))
                .collect();
        }
        let (mut block, mut len) = (std::ptr::null_mut(), 0);
        while !extra.is_null() && *extra != CU_LAUNCH_PARAM_END {
            match (*extra, *extra.add(1)) {
                (key, value) if key == CU_LAUNCH_PARAM_BUFFER_POINTER => block = value,
                (key, value) if key == CU_LAUNCH_PARAM_BUFFER_SIZE && !value.is_null() => {
                    len = *value.cast()
                }
                _ => return Err(INVALID_VALUE),
            }
            extra = extra.add(2);
        }
        require(len == 0 || !block.is_null())?;
        let block: &[u8] = array(block.cast(), len);
        layout
            .iter()
            .map(|place| block.get(place.clone()).ok_or(INVALID_VALUE))
            .collect()
    }
}
