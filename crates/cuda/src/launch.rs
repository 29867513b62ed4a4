//! Kernels, and launching them.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use cuda_sys::{
    CUDA_KERNEL_NODE_PARAMS_v1, CUfunction, CUfunction_attribute as Attribute, CUstream,
};
use offload_core::backend::{self, Dispatch, Expected, Record, RecordedKernel, Shape};
use offload_image::{Param, ParamKind};

use crate::commands::StreamCommands;
use crate::error::Caller;
use crate::module::RawModule;
use crate::raw_context::RawContext;
use crate::{Args, Launch, Limits, Result, Signature, Stream, Untyped};

/// A `CUfunction`, which has no destructor: it lives as long as its module.
pub(crate) struct RawFunction {
    raw: CUfunction,
    /// The dynamic shared memory that the driver is set to allow. It starts at 48 KiB or less.
    allowed_shared_bytes: AtomicU32,
    most_shared_bytes: u32,
}

// SAFETY: any thread may use a function, and the driver locks it itself.
unsafe impl Send for RawFunction {}
// SAFETY: as above.
unsafe impl Sync for RawFunction {}

impl RawFunction {
    fn find(
        module: &RawModule,
        name: &CStr,
        declared: Option<&[Param]>,
    ) -> Result<(Self, Expected, Limits)> {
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
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the function is live, and the pointer is valid.
            unsafe { call!(context, cuFuncGetAttribute(&mut value, attribute, raw)) }
                .map(|()| value.cast_unsigned())
        };

        let mut limits = context.device.info().limits;
        limits.group_items = attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let static_shared_bytes = attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        limits.shared_bytes = limits.shared_bytes.saturating_sub(static_shared_bytes);
        let allowed_shared_bytes =
            attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into();
        let function = Self {
            raw,
            allowed_shared_bytes,
            most_shared_bytes: limits.shared_bytes,
        };

        let can_ask = context.api().cuFuncGetParamInfo.is_some();
        let expected = match declared {
            Some(params)
                if !can_ask || params.iter().any(|param| param.kind != ParamKind::Unknown) =>
            {
                Expected::Image(params.to_vec())
            }
            _ if can_ask => Expected::Image(function.ask_for_params(context)?),
            _ => Expected::Unknown,
        };
        Ok((function, expected, limits))
    }

    /// Has the driver allow `bytes` of dynamic shared memory. `context` is current.
    #[inline]
    fn allow_shared(&self, context: &RawContext, bytes: u32) -> Result<()> {
        if bytes <= self.allowed_shared_bytes.load(Ordering::Acquire) {
            return Ok(());
        }
        // Going straight to the limit means that no thread can lower what another has raised.
        let (limit, attribute) = (
            self.most_shared_bytes,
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
    /// As [`Stream::launch`], and the stream is of the function's context.
    #[inline]
    unsafe fn dispatch(&self, commands: &mut StreamCommands, dispatch: Dispatch<'_>) -> Result<()> {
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

    /// Adds the launch to the graph that `commands` is building, or else dispatches it.
    ///
    /// # Safety
    ///
    /// As [`dispatch`](Self::dispatch), whenever the launch runs.
    unsafe fn record(&self, commands: &mut StreamCommands, dispatch: Dispatch<'_>) -> Result<()> {
        if commands.graph.is_none() {
            // SAFETY: by the contract.
            return unsafe { self.dispatch(commands, dispatch) };
        }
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
        (commands.graph.as_mut()).map_or(Ok(()), |graph| unsafe { graph.add_launch(&launch) })
    }

    fn ask_for_params(&self, context: &RawContext) -> Result<Vec<Param>> {
        let (mut params, mut offset, mut size) = (Vec::new(), 0, 0);
        // The driver has no count, and refuses the index after the last.
        // SAFETY: the function is live, and the pointers are valid.
        while unsafe {
            call!(context, cuFuncGetParamInfo(self.raw, params.len(), &mut offset, &mut size), or CUDA_ERROR_INVALID_VALUE)
        }? {
            params.push(Param::new(size, ParamKind::Unknown));
        }
        Ok(params)
    }
}

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
#[doc(alias = "Kernel")]
pub struct Function<S = Untyped> {
    pub(crate) function: Arc<RawFunction>,
    pub(crate) kernel: backend::Kernel<RawModule, S>,
}

backend::kernel_methods!(Function);

impl<S: Signature> Function<S> {
    pub(crate) fn find(
        module: &backend::Module<RawModule>,
        name: &str,
        declared: Option<&[Param]>,
    ) -> Result<Self> {
        let (function, kernel) = module.kernel(name, |module, name| {
            RawFunction::find(module, name, declared)
        })?;
        Ok(Self {
            function: Arc::new(function),
            kernel,
        })
    }

    /// The group size that keeps the device fullest, with `shared_bytes` of dynamic shared memory.
    pub fn suggested_group_size(&self, shared_bytes: usize) -> Result<u32> {
        let context = self.prepare_query(Launch::linear(1, 1).shared_bytes(shared_bytes))?;
        let (mut groups, mut size) = (0, 0);
        // SAFETY: the function is live, and the pointers are valid.
        unsafe {
            call!(
                context,
                cuOccupancyMaxPotentialBlockSize(
                    &mut groups,
                    &mut size,
                    self.as_raw(),
                    None,
                    shared_bytes,
                    0
                )
            )
        }?;
        Ok(size.cast_unsigned())
    }

    /// How many groups of that size, and with that much dynamic shared memory, one multiprocessor
    /// runs at once.
    pub fn max_active_groups(&self, group_size: u32, shared_bytes: usize) -> Result<u32> {
        let context =
            self.prepare_query(Launch::linear(1, group_size).shared_bytes(shared_bytes))?;
        let (mut groups, size) = (0, group_size.cast_signed());
        // SAFETY: the function is live, and the pointer is valid.
        unsafe {
            call!(
                context,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut groups,
                    self.as_raw(),
                    size,
                    shared_bytes
                )
            )
        }?;
        Ok(groups.cast_unsigned())
    }

    /// The driver's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> CUfunction {
        self.function.raw
    }

    pub(crate) fn prepare_query(&self, launch: Launch) -> Result<&RawContext> {
        let shape = self.kernel.check(launch)?;
        let context = &*self.kernel.owner().context;
        context.bind()?;
        self.function
            .allow_shared(context, shape.map_or(0, |shape| shape.shared_bytes))?;
        Ok(context)
    }
}

impl<S: Signature> Record<S> for Function<S> {
    fn to_recorded(&self) -> RecordedKernel<'_, S> {
        let function = Arc::clone(&self.function);
        // SAFETY: a CUDA context has no other commands. Whoever records a launch vouches for it, and
        // a graph keeps the module loaded and is queued only in its context.
        unsafe {
            self.kernel
                .recorded(move |stream, checked| function.record(stream, checked))
        }
    }
}

impl Stream {
    /// Queues a kernel. Its buffers and its module are kept alive until it is done.
    ///
    /// # Safety
    ///
    /// With this geometry and these arguments, the kernel must touch only those arguments and any
    /// [reached buffers](crate::Reaching), within their bounds, and its module's globals. It must
    /// not write an [`In`](crate::In) argument, nor have data races. If its parameters
    /// could not be checked at lookup, they must fit `S`.
    #[inline]
    pub unsafe fn launch<S: Signature>(
        &self,
        function: &Function<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel, and `launch` refuses one of another context.
        self.queue
            .launch(&function.kernel, launch, args, |stream, checked| unsafe {
                function.function.dispatch(stream, checked)
            })
    }
}
