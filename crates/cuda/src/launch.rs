//! Kernels, and launching them.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use cuda_sys::CUresult;
use cuda_sys::{
    CUDA_KERNEL_NODE_PARAMS_v1, CUfunction, CUfunction_attribute as Attribute, CUstream,
};
use offload_core::backend::{self, Caller, Dispatch, Expected, KernelInfo, Shape};
use offload_image::{Param, ParamKind};

use crate::commands::StreamCommands;
use crate::graph::GraphWork;
use crate::hal::Cuda;
use crate::module::RawModule;
use crate::raw_context::RawContext;
use crate::{Result, Signature, Untyped};

/// A `CUfunction`, which has no destructor: it lives as long as its module.
pub(crate) struct RawFunction {
    raw: CUfunction,
    /// The dynamic shared memory that the driver is set to allow. It starts at 48 KiB or less.
    allowed_shared_bytes: AtomicU32,
    max_shared_bytes: u32,
}

// SAFETY: any thread may use a function, and the driver locks it itself.
unsafe impl Send for RawFunction {}
// SAFETY: as above.
unsafe impl Sync for RawFunction {}

impl RawFunction {
    pub fn find(module: &RawModule, name: &CStr) -> Result<(Self, KernelInfo)> {
        let context = &*module.context;
        context.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the module is live, the name ends in a NUL, and the pointer is valid.
        unsafe {
            call!(
                context,
                cuModuleGetFunction(&mut raw, module.raw, name.as_ptr())
            )
        }?;
        // SAFETY: the function is as live as its module.
        let attribute = |attribute| unsafe { read_attribute(context, raw, attribute) };

        let mut limits = context.device.info().limits;
        limits.group_items = attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let static_shared_bytes = attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        limits.shared_bytes = limits.shared_bytes.saturating_sub(static_shared_bytes);
        let allowed_shared_bytes =
            attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into();
        let function = Self {
            raw,
            allowed_shared_bytes,
            max_shared_bytes: limits.shared_bytes,
        };

        let declared = module.declared.get(&*name.to_string_lossy());
        let can_ask = context.library().cuFuncGetParamInfo.is_some();
        let expected = match declared.and_then(|kernel| kernel.params.as_deref()) {
            Some(params)
                if !can_ask || params.iter().any(|param| param.kind != ParamKind::Unknown) =>
            {
                Expected::Image(params.to_vec())
            }
            _ if can_ask => Expected::Image(function.ask_for_params(context)?),
            _ => Expected::Unknown,
        };
        Ok((
            function,
            KernelInfo {
                expected,
                limits,
                required_group_size: declared.and_then(|kernel| kernel.required_group_size),
            },
        ))
    }

    /// Has the driver allow `bytes` of dynamic shared memory. `context` is current.
    #[inline]
    fn allow_shared(&self, context: &RawContext, bytes: u32) -> Result<()> {
        if bytes <= self.allowed_shared_bytes.load(Ordering::Acquire) {
            return Ok(());
        }
        // Going straight to the limit means that no thread can lower what another has raised.
        let (limit, attribute) = (
            self.max_shared_bytes,
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        );
        // SAFETY: the function is live.
        unsafe {
            call!(
                context,
                cuFuncSetAttribute(self.raw, attribute, limit as c_int)
            )
        }?;
        self.allowed_shared_bytes.store(limit, Ordering::Release);
        Ok(())
    }

    /// Readies a launch on a stream of the function's context. Gives that context, the stream, and
    /// the array of argument pointers.
    #[inline]
    pub fn prepare<'a>(
        &self,
        commands: &'a mut StreamCommands,
        dispatch: Dispatch<'_>,
    ) -> Result<(&'a RawContext, CUstream, *mut *mut c_void)> {
        let pointers = &mut commands.argument_pointers;
        pointers.clear();
        pointers.extend(
            dispatch
                .arguments
                .iter()
                .map(|argument| argument.as_bytes().as_ptr()),
        );
        let params = if pointers.is_empty() {
            ptr::null_mut()
        } else {
            pointers.as_mut_ptr().cast()
        };
        let (context, stream) = commands.bind()?;
        self.allow_shared(context, dispatch.shape.shared_bytes)?;
        context
            .device
            .driver
            .0
            .bounds
            .announce(dispatch.arguments, dispatch.reached);
        Ok((context, stream, params))
    }

    /// # Safety
    ///
    /// As [`Hal::dispatch`](backend::Hal::dispatch).
    #[inline]
    pub unsafe fn launch(
        &self,
        commands: &mut StreamCommands,
        dispatch: Dispatch<'_>,
    ) -> Result<()> {
        let Shape {
            groups: [gx, gy, gz],
            group_size: [x, y, z],
            shared_bytes,
        } = dispatch.shape;
        let (context, stream, params) = self.prepare(commands, dispatch)?;
        let (function, extra) = (self.raw, ptr::null_mut());
        // SAFETY: there is a pointer to a value of the right size for each parameter, and the driver
        // copies them before it returns. The caller vouches for what the kernel does.
        unsafe {
            call!(
                context,
                cuLaunchKernel(
                    function,
                    gx,
                    gy,
                    gz,
                    x,
                    y,
                    z,
                    shared_bytes,
                    stream,
                    params,
                    extra
                )
            )
        }
    }

    /// Adds the launch to the graph that `commands` is building, or updates its node.
    ///
    /// # Safety
    ///
    /// As [`launch`](Self::launch), whenever the graph runs.
    #[inline(never)]
    pub unsafe fn add_to_graph(
        &self,
        commands: &mut StreamCommands,
        dispatch: Dispatch<'_>,
    ) -> Result<()> {
        let shape = dispatch.shape;
        let launch = CUDA_KERNEL_NODE_PARAMS_v1 {
            func: self.raw,
            gridDimX: shape.groups[0],
            gridDimY: shape.groups[1],
            gridDimZ: shape.groups[2],
            blockDimX: shape.group_size[0],
            blockDimY: shape.group_size[1],
            blockDimZ: shape.group_size[2],
            sharedMemBytes: shape.shared_bytes,
            kernelParams: self.prepare(commands, dispatch)?.2,
            extra: ptr::null_mut(),
        };
        // SAFETY: there is a pointer to a value of the right size for each parameter, and `prepare`
        // made the context current. The caller vouches for what the kernel does.
        unsafe {
            match &mut commands.graph {
                Some(GraphWork::Build(graph)) => graph.add_launch(&launch),
                Some(GraphWork::Update(graph, node)) => call!(
                    commands.stream.context,
                    cuGraphExecKernelNodeSetParams(*graph, *node, &launch)
                ),
                None => Ok(()),
            }
        }
    }

    fn ask_for_params(&self, context: &RawContext) -> Result<Vec<Param>> {
        let (mut params, mut offset, mut size) = (Vec::new(), 0, 0);
        // The driver has no count, and refuses the index after the last.
        // SAFETY: the function is live, and the pointers are valid.
        while unsafe {
            call!(
                context,
                cuFuncGetParamInfo(self.raw, params.len(), &mut offset, &mut size),
                allow = [CUresult::CUDA_ERROR_INVALID_VALUE]
            )
        }? {
            params.push(Param::new(size, ParamKind::Unknown));
        }
        Ok(params)
    }

    /// Readies a question about groups with that much dynamic shared memory.
    pub fn prepare_query(&self, context: &RawContext, shared_bytes: u32) -> Result<()> {
        context.bind()?;
        self.allow_shared(context, shared_bytes)
    }

    pub fn suggested_group_size(&self, context: &RawContext, shared_bytes: u32) -> Result<u32> {
        self.prepare_query(context, shared_bytes)?;
        let (raw, bytes, mut groups, mut size) = (self.raw, shared_bytes as usize, 0, 0);
        // SAFETY: the function is live, and the pointers are valid.
        unsafe {
            call!(
                context,
                cuOccupancyMaxPotentialBlockSize(&mut groups, &mut size, raw, None, bytes, 0)
            )
        }?;
        Ok(size.cast_unsigned())
    }

    pub fn max_active_groups(&self, context: &RawContext, shape: Shape) -> Result<u32> {
        self.prepare_query(context, shape.shared_bytes)?;
        let (size, bytes) = (
            shape.group_size[0].cast_signed(),
            shape.shared_bytes as usize,
        );
        let mut groups = 0;
        // SAFETY: the function is live, and the pointer is valid.
        unsafe {
            call!(
                context,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut groups, self.raw, size, bytes)
            )
        }?;
        Ok(groups.cast_unsigned())
    }
}

/// # Safety
///
/// `function` is a live function of `context`, which is current.
pub(crate) unsafe fn read_attribute(
    context: &RawContext,
    function: CUfunction,
    attribute: Attribute,
) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the caller vouches for the function, and the pointer is valid.
    unsafe { call!(context, cuFuncGetAttribute(&mut value, attribute, function)) }?;
    Ok(value.cast_unsigned())
}

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
#[doc(alias = "Kernel")]
pub struct Function<S = Untyped>(pub(crate) backend::Kernel<Cuda, S>);

backend::kernel_methods!(Function {
    /// Calls `cuOccupancyMaxPotentialBlockSize`.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    fn suggested_group_size;
    /// Calls `cuOccupancyMaxActiveBlocksPerMultiprocessor`.
    #[doc(alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor")]
    fn max_active_groups;
});

impl<S: Signature> Function<S> {
    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUfunction {
        self.0.raw().raw
    }
}
