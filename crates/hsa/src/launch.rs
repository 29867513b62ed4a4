//! Kernels, and launching them.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_sys::{hsa_executable_symbol_info_t as Attribute, hsa_executable_symbol_t};
use offload_core::backend::{self, Commands, Dispatch, Expected, Shape};
use offload_image::amdgpu::{KernelInfo, Role};

use crate::arguments::Layout;
use crate::commands::QueueCommands;
use crate::hal::Hsa;
use crate::locals::Locals;
use crate::module::RawExecutable;
use crate::occupancy::Demand;
use crate::packet::Code;
use crate::raw_context::RawContext;
use crate::{Argument, Error, ErrorKind, Priority, Result, Signature, Untyped};

/// The stack of a kernel that recurses or calls through pointers, until it is given another size.
const DEFAULT_STACK_BYTES: u32 = 1 << 10;
/// The most private memory that every GPU can give an item: 8191 KiB for a wavefront of 64.
const MAX_PRIVATE_BYTES: u32 = (8191 << 10) / 64;

/// A kernel's symbol, which has no destructor: it lives as long as its executable.
#[derive(Debug)]
pub(crate) struct RawKernel {
    raw: hsa_executable_symbol_t,
    /// Without the dynamic stack.
    code: Code,
    layout: Layout,
    /// `None` if the compiler could bound the stack.
    stack_bytes: Option<AtomicU32>,
    pub max_group_items: u32,
    wavefront_size: u32,
    max_grid_items: u64,
}

impl RawKernel {
    pub fn find(executable: &RawExecutable, name: &CStr) -> Result<(Self, backend::KernelInfo)> {
        let missing = || Error::new(ErrorKind::NotFound, format!("{name:?} has no metadata"));
        let declared = executable.declared.get(&*name.to_string_lossy());
        Self::new(executable, declared.ok_or_else(missing)?)
    }

    fn new(
        executable: &RawExecutable,
        declared: &KernelInfo,
    ) -> Result<(Self, backend::KernelInfo)> {
        let name = CString::new(declared.symbol.as_str())
            .map_err(|cause| Error::new(ErrorKind::InvalidImage, cause))?;
        let symbol = executable.symbol(&name)?;
        // SAFETY: each of these sizes is a `uint32_t`.
        let size = |attribute| unsafe { symbol.get::<u32>(attribute) };
        let code = Code {
            // SAFETY: this is a `uint64_t`.
            kernel_object: unsafe {
                symbol.get(Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
            }?,
            static_shared_bytes: size(
                Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
            )?,
            private_bytes: size(Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)?,
        };
        let mut limits = executable.context.agent.info().limits;
        let locals = Locals::new(declared, code.static_shared_bytes, limits.shared_bytes);
        let needed = locals
            .as_ref()
            .map_or(code.static_shared_bytes, Locals::start);
        let layout = Layout::new(
            declared,
            size(Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE)?,
            size(Attribute::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT)?,
            locals,
        )?;

        limits.group_items = limits.group_items.min(declared.max_flat_workgroup_size);
        let available = limits.shared_bytes;
        limits.shared_bytes = available.checked_sub(needed).ok_or_else(|| {
            let name = &declared.name;
            let message = format!(
                "kernel `{name}` has {needed} bytes of shared memory, over the limit of {available}"
            );
            Error::new(ErrorKind::TooLarge, message)
        })?;

        let kernel = Self {
            raw: symbol.raw,
            code,
            layout,
            stack_bytes: (declared.uses_dynamic_stack).then(|| DEFAULT_STACK_BYTES.into()),
            max_group_items: limits.group_items,
            wavefront_size: declared.wavefront_size,
            max_grid_items: executable.context.agent.record.max_grid_items,
        };
        let info = backend::KernelInfo {
            expected: Expected::WithLocal(declared.params.clone()),
            limits,
            required_group_size: declared.required_workgroup_size,
        };
        Ok((kernel, info))
    }

    /// What a group takes of a compute unit, with that much dynamic shared memory.
    pub fn demand(&self, shared_bytes: u32) -> Demand {
        Demand {
            wavefront_size: self.wavefront_size,
            shared_bytes: self.code.static_shared_bytes + shared_bytes,
        }
    }

    /// The kernels in `role`, which is that of constructors or of destructors.
    pub fn find_all(executable: &RawExecutable, role: Role) -> Result<Vec<Self>> {
        let find = |declared: &KernelInfo| {
            if !declared.params.is_empty() {
                let name = &declared.name;
                let message = format!("`{name}` runs at load or unload, but has parameters");
                return Err(Error::new(ErrorKind::InvalidImage, message));
            }
            Self::new(executable, declared).map(|(kernel, ..)| kernel)
        };
        executable
            .kernels()
            .filter(|kernel| kernel.role == role)
            .map(find)
            .collect()
    }

    /// Runs the kernel as one item on a queue of its own, and waits for it.
    ///
    /// # Safety
    ///
    /// The kernel is loaded in `context`, has no parameters, and is sound to run now.
    pub unsafe fn run_alone(&self, context: &Arc<RawContext>) -> Result<()> {
        let mut queue = QueueCommands::create(Arc::clone(context), Priority::Normal, None)?;
        let shape = Shape {
            groups: [1; 3],
            group_size: [1; 3],
            shared_bytes: 0,
        };
        // SAFETY: the caller vouches for the kernel. The wait ends only when it is done or the agent
        // is lost, and then nothing is unloaded.
        unsafe { self.dispatch_own(&mut queue.commands, shape, &[]) }?;
        queue.commands.flush();
        queue.progress.wait_idle()
    }

    /// Queues a launch that the core has not checked, and does not track.
    ///
    /// # Safety
    ///
    /// The kernel is sound to run like this on `queue`, and stays loaded until it has.
    pub unsafe fn dispatch_own(
        &self,
        queue: &mut QueueCommands,
        shape: Shape,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let code = Code {
            private_bytes: self.private_bytes(),
            ..self.code
        };
        // SAFETY: the caller's promise.
        unsafe { queue.dispatch(code, &self.layout, shape, arguments, &[]) }
    }

    /// The private memory of each item, with the stack that it has now.
    #[inline]
    pub fn private_bytes(&self) -> u32 {
        let stack = self.stack_bytes.as_ref();
        let stack_bytes = stack.map_or(0, |bytes| bytes.load(Ordering::Relaxed));
        self.code.private_bytes.saturating_add(stack_bytes)
    }

    /// # Safety
    ///
    /// As [`Hal::dispatch`](backend::Hal::dispatch), with `private_bytes` for each item.
    #[inline(always)]
    pub unsafe fn dispatch(
        &self,
        private_bytes: u32,
        commands: &mut QueueCommands,
        launch: Dispatch<'_>,
    ) -> Result<()> {
        // A shape's items are known to fit in 64 bits.
        let volume = |[x, y, z]: [u32; 3]| u64::from(x) * u64::from(y) * u64::from(z);
        let items = volume(launch.shape.groups) * volume(launch.shape.group_size);
        if items > self.max_grid_items {
            return Err(too_many_items(items, self.max_grid_items));
        }
        let code = Code {
            private_bytes,
            ..self.code
        };
        // SAFETY: the caller vouches for what the kernel does, and tracking keeps it loaded.
        unsafe {
            commands.dispatch(
                code,
                &self.layout,
                launch.shape,
                launch.arguments,
                launch.reached,
            )
        }
    }
}

#[cold]
fn too_many_items(items: u64, limit: u64) -> Error {
    let message = format!("a grid of {items} items is over the limit of {limit}");
    Error::new(ErrorKind::InvalidInput, message)
}

/// A kernel whose parameters fit `S`, from [`Executable::kernel`](crate::Executable::kernel).
pub struct Kernel<S = Untyped>(pub(crate) backend::Kernel<Hsa, S>);

backend::kernel_methods!(Kernel {
    /// It is worked out from the agent's wavefront slots and shared memory, with no runtime call.
    fn suggested_group_size;
    /// It counts wavefront slots and shared memory. A kernel with many registers may get fewer.
    fn max_active_groups;
});

impl<S: Signature> Kernel<S> {
    /// Gives each item of later launches `bytes` of stack, in place of 1024. A launch that has been
    /// recorded keeps the stack that it had then.
    ///
    /// This matters only where the compiler could not bound the stack: with recursion, or calls
    /// through pointers. In a code object of version 4 the compiler's own guess stands.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for zero, or for more than a GPU can give an item, which is about 128 KiB.
    pub fn set_stack_bytes(&self, bytes: u32) -> Result<()> {
        let limit = MAX_PRIVATE_BYTES.saturating_sub(self.0.raw().code.private_bytes);
        if !(1..=limit).contains(&bytes) {
            let message = format!("the stack has {bytes} bytes, but must have from 1 to {limit}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if let Some(stack_bytes) = &self.0.raw().stack_bytes {
            stack_bytes.store(bytes, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The runtime's handle, which is valid while this value lives.
    pub fn as_raw(&self) -> hsa_executable_symbol_t {
        self.0.raw().raw
    }
}
