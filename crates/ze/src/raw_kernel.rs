//! The driver's handles for a kernel, which hold its arguments while it is being launched.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::{Arc, Mutex};

use offload_core::backend::{Dispatch, Expected, KernelInfo, Shape, lock, try_lock};
use offload_image::{Param, ParamKind};
use ze_sys::{
    _ze_kernel_handle_t, ze_kernel_handle_t, ze_kernel_indirect_access_flag_t as Indirect,
    ze_kernel_properties_t,
};

use crate::build::{LARGE_BUFFERS_FLAG, RawModule};
use crate::command_list::RawCommandList;
use crate::handle::Handle;
use crate::raw_context::RawContext;
use crate::{Argument, Engine, Error, ErrorKind, Limits, Result};

/// How many threads can launch one kernel at once without waiting for each other.
const MAX_HANDLES: usize = 8;
/// Intel's driver rounds dynamic local memory up to a multiple of this before it checks the total.
const LOCAL_MEMORY_UNIT: u32 = 1024;
/// The most that the driver aligns a local parameter to: the size of the widest vector.
const LOCAL_ALIGNMENT: u128 = 128;

/// One of the driver's kernels. Only one thread at a time may set it up, which takes `&mut self`. It
/// goes only with its idle module.
struct RawKernel {
    handle: Handle<_ze_kernel_handle_t>,
    /// What the driver was last given, if that is known.
    group_size: Option<[u32; 3]>,
    /// The kinds of memory that it has been allowed to reach indirectly.
    indirect_access: u32,
    _module: Arc<RawModule>,
}

impl RawKernel {
    fn create(module: &Arc<RawModule>, name: &CStr) -> Result<Self> {
        let desc =
            tagged!(ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC { pKernelName: name.as_ptr() });
        let context = &module.handle.context;
        // SAFETY: the module is live, the name ends in a NUL, and the pointers are valid.
        let handle = unsafe {
            Handle::create(context, |raw| {
                call!(context, zeKernelCreate(module.handle.raw(), &desc, raw))
            })
        }?;
        Ok(Self {
            handle,
            group_size: None,
            indirect_access: 0,
            _module: Arc::clone(module),
        })
    }

    fn context(&self) -> &RawContext {
        &self.handle.context
    }

    fn properties(&self) -> Result<ze_kernel_properties_t> {
        let mut properties = tagged!(ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        // SAFETY: the kernel is live, and the pointer is valid.
        unsafe {
            call!(
                self.context(),
                zeKernelGetProperties(self.handle.raw(), &mut properties)
            )
        }?;
        Ok(properties)
    }

    #[inline(always)]
    fn set_group_size(&mut self, size @ [x, y, z]: [u32; 3]) -> Result<()> {
        // Arrays would be compared in memory, which stalls on the stores that have just been made.
        if !matches!(self.group_size, Some([a, b, c]) if a == x && b == y && c == z) {
            self.group_size = None;
            // SAFETY: the kernel is live, and ours to set up.
            unsafe {
                call!(
                    self.context(),
                    zeKernelSetGroupSize(self.handle.raw(), x, y, z)
                )
            }?;
            self.group_size = Some(size);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `arguments` fit the first parameters.
    #[inline(always)]
    unsafe fn set_arguments(&mut self, arguments: &[Argument<'_>]) -> Result<()> {
        let (context, raw) = (self.context(), self.handle.raw());
        for (index, argument) in (0..).zip(arguments) {
            let bytes = argument.as_bytes();
            let (size, value) = match (argument.local_size(), argument.memory_size()) {
                (Some(bytes), _) => (local_size(bytes), ptr::null()),
                // Intel's driver refuses an address that is in no allocation, as that of an empty
                // buffer or view can be. It takes a null pointer only in this form.
                (_, Some(0)) => (bytes.len(), ptr::null()),
                _ => (bytes.len(), bytes.as_ptr().cast()),
            };
            // SAFETY: the kernel is live and ours to set up, and the driver copies the value at once.
            unsafe { call!(context, zeKernelSetArgumentValue(raw, index, size, value)) }?;
        }
        Ok(())
    }

    /// Has each launch make all memory of these kinds resident, and not only its arguments. Intel's
    /// driver never takes that back.
    #[inline(always)]
    fn allow_indirect_access(&mut self, kinds: u32) -> Result<()> {
        let flags = self.indirect_access | kinds;
        if flags != self.indirect_access {
            // SAFETY: the kernel is live, and ours to set up.
            unsafe {
                call!(
                    self.context(),
                    zeKernelSetIndirectAccess(self.handle.raw(), flags)
                )
            }?;
            self.indirect_access = flags;
        }
        Ok(())
    }

    fn set_local_memory(&mut self, index: u32, bytes: usize) -> Result<()> {
        let bytes = local_size(bytes);
        // SAFETY: the kernel is live, and ours to set up. With no value, nothing is read.
        unsafe {
            call!(
                self.context(),
                zeKernelSetArgumentValue(self.handle.raw(), index, bytes, ptr::null())
            )
        }
    }
}

/// Each parameter has to be set, and a size of zero is not valid.
#[inline(always)]
fn local_size(bytes: usize) -> usize {
    bytes.max(1)
}

#[derive(Default)]
#[repr(align(128))] // Threads on different handles should share no cache line.
struct Slot(Mutex<Option<RawKernel>>);

/// A kernel's handles. Each is locked from its first argument until its launch is appended.
///
/// There is one at first. A list that finds its handle in use moves on to the next for good, so
/// threads that launch the same kernel soon have one each.
pub(crate) struct KernelHandles {
    slots: [Slot; MAX_HANDLES],
    pub first: ze_kernel_handle_t,
    limits: Limits,
    required_group_size: Option<[u32; 3]>,
    /// How many parameters the driver counts.
    parameters: u32,
    /// What the image says of them.
    declared: Option<Vec<Param>>,
    /// Whether it shows that none points to local memory.
    has_no_locals: bool,
    name: CString,
    pub module: Arc<RawModule>,
}

// SAFETY: `first` is only handed out. The rest is `Send` and `Sync`.
unsafe impl Send for KernelHandles {}
// SAFETY: as above.
unsafe impl Sync for KernelHandles {}

impl KernelHandles {
    pub fn create(module: &Arc<RawModule>, name: &CStr) -> Result<Self> {
        let kernel = RawKernel::create(module, name)?;
        let properties = kernel.properties()?;
        let mut limits = module.context().device.info().limits;
        let room = limits.shared_bytes.saturating_sub(properties.localMemSize);
        limits.shared_bytes = room - room % LOCAL_MEMORY_UNIT;
        let max_items = properties
            .maxNumSubgroups
            .saturating_mul(properties.maxSubgroupSize);
        if max_items > 0 {
            limits.group_items = limits.group_items.min(max_items);
        }
        let required = [
            properties.requiredGroupSizeX,
            properties.requiredGroupSizeY,
            properties.requiredGroupSizeZ,
        ];

        let declared = module.description.kernel(&name.to_string_lossy());
        let declared = declared.and_then(|kernel| kernel.params.clone());
        let parameters = declared
            .as_ref()
            .map_or(properties.numKernelArgs, |params| params.len() as u32);

        let (first, slots) = (kernel.handle.raw(), <[Slot; MAX_HANDLES]>::default());
        *lock(&slots[0].0) = Some(kernel);
        Ok(Self {
            slots,
            first,
            limits,
            required_group_size: (required != [0; 3]).then_some(required),
            parameters,
            has_no_locals: declared.as_ref().is_some_and(|params| {
                params.iter().all(|param| {
                    !matches!(param.kind, ParamKind::SharedPointer | ParamKind::Unknown)
                })
            }),
            declared,
            name: name.to_owned(),
            module: Arc::clone(module),
        })
    }

    pub fn info(&self) -> KernelInfo {
        let count = Expected::Count(self.parameters as usize);
        KernelInfo {
            expected: self.declared.clone().map_or(count, Expected::WithLocal),
            limits: self.limits,
            required_group_size: self.required_group_size,
        }
    }

    /// The parameter that is left for local memory after `given` arguments, if any is.
    #[inline]
    fn local_parameter(&self, given: usize, wants_local_memory: bool) -> Result<Option<u32>> {
        match (self.parameters as usize).checked_sub(given) {
            Some(0) => Ok(None),
            Some(1) if wants_local_memory || self.declared.is_some() => Ok(Some(given as u32)),
            _ => Err(Expected::miscounted(
                &self.name.to_string_lossy(),
                self.parameters as usize,
                given,
            )),
        }
    }

    /// Refuses local parameters that do not fit together. `last` is the size of one that was left out.
    #[inline]
    fn check_local_memory(&self, arguments: &[Argument<'_>], last: Option<usize>) -> Result<()> {
        let sizes = arguments.iter().filter_map(Argument::local_size);
        let total = sizes.chain(last).fold(0u128, |end, bytes| {
            end.next_multiple_of(LOCAL_ALIGNMENT) + bytes.max(1) as u128
        });
        let limit = self.limits.shared_bytes;
        if total <= limit.into() {
            return Ok(());
        }
        let message = format!(
            "with its `Local` arguments, a group needs {total} bytes of shared memory, over the \
             limit of {limit}"
        );
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// Refuses memory that the driver would accept, and the kernel would then address wrongly.
    #[inline]
    fn check_memory(&self, index: usize, argument: &Argument<'_>) -> Result<()> {
        let Some(address) = address_of(argument) else {
            return Ok(());
        };
        let context = self.module.context();
        let problem = if !context.device.driver.record.translates_imports
            && context.imported_memory.contains(address)
        {
            "is registered memory, which this driver can only copy and fill: \
             allocate pinned memory instead"
                .into()
        } else if !self.module.takes_large_buffers && context.large_memory.contains(address) {
            format!(
                "is in a buffer of 4 GiB or more, and the native binary does not show that \
                 it was built with {LARGE_BUFFERS_FLAG}: load SPIR-V instead"
            )
        } else {
            return Ok(());
        };
        let message = format!(
            "argument {index} of `{}` {problem}",
            self.name.to_string_lossy()
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The flags that make `reached` resident.
    #[inline]
    fn indirect_access_for(&self, reached: &[Argument<'_>]) -> Result<u32> {
        let (context, mut flags) = (self.module.context(), 0);
        for address in reached.iter().filter_map(address_of) {
            let is_shared = context.shared_memory.contains(address);
            // With the flag for shared memory, each launch would take all of it from the host, also
            // what another thread is writing.
            if is_shared && context.device.info().capabilities.migration
                || context.imported_memory.contains(address)
            {
                let kind = if is_shared { "shared" } else { "registered" };
                let message = format!(
                    "a kernel on this device cannot follow a pointer to {kind} memory: allocate \
                     pinned memory instead"
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            flags |= if is_shared {
                Indirect::ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0
            } else {
                Indirect::ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0
                    | Indirect::ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0
            };
        }
        Ok(flags)
    }

    /// Locks the handle at `preferred`, or else the next, and changes `preferred` to match.
    #[inline(always)]
    fn with_handle<R>(
        &self,
        preferred: &mut usize,
        work: impl FnOnce(&mut RawKernel) -> Result<R>,
    ) -> Result<R> {
        let mut slot = try_lock(&self.slots[*preferred].0).unwrap_or_else(|| {
            *preferred = (*preferred + 1) % MAX_HANDLES;
            lock(&self.slots[*preferred].0)
        });
        work(match &mut *slot {
            Some(kernel) => kernel,
            empty => empty.insert(RawKernel::create(&self.module, &self.name)?),
        })
    }

    /// # Safety
    ///
    /// As [`Hal::dispatch`](offload_core::backend::Hal::dispatch).
    #[inline(always)]
    pub unsafe fn dispatch(&self, list: &mut RawCommandList, launch: Dispatch<'_>) -> Result<()> {
        let Dispatch {
            shape, arguments, ..
        } = launch;
        let context = &*list.context;
        let is_plain = self.has_no_locals
            && list.group.engine == Engine::Compute
            && arguments.len() == self.parameters as usize
            && launch.reached.is_empty()
            && context.imported_memory.is_empty()
            && (self.module.takes_large_buffers || context.large_memory.is_empty());
        let (local, reached_kinds) = match is_plain {
            true => (None, 0),
            false => self.check(list, launch)?,
        };
        let (mut preferred, bounds) = (list.preferred_handle, context.device.driver.record.bounds);
        self.with_handle(
            &mut preferred,
            #[inline(always)]
            |kernel| {
                kernel.set_group_size(shape.group_size)?;
                kernel.allow_indirect_access(reached_kinds)?;
                // SAFETY: the arguments were checked, or else the caller vouches for them.
                unsafe { kernel.set_arguments(arguments) }?;
                if let Some(index) = local {
                    kernel.set_local_memory(index, shape.shared_bytes as usize)?;
                }
                bounds.announce(arguments, launch.reached);
                // SAFETY: the kernel is set up and locked, and the caller vouches for the rest.
                unsafe { list.launch(kernel.handle.raw(), shape.groups) }
            },
        )?;
        list.preferred_handle = preferred;
        Ok(())
    }

    /// Gives the parameter that is left for local memory, and the flags for indirect access.
    #[inline(never)]
    fn check(&self, list: &RawCommandList, launch: Dispatch<'_>) -> Result<(Option<u32>, u32)> {
        let Dispatch {
            shape, arguments, ..
        } = launch;
        if list.group.engine != Engine::Compute {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the copy engine runs no kernels",
            ));
        }
        for (index, argument) in arguments.iter().enumerate() {
            self.check_memory(index, argument)?;
        }
        let local = self.local_parameter(arguments.len(), shape.shared_bytes > 0)?;
        self.check_local_memory(arguments, local.map(|_| shape.shared_bytes as usize))?;
        Ok((local, self.indirect_access_for(launch.reached)?))
    }

    /// The driver's choice of a group size that divides `items`, none of which is zero.
    pub fn suggest_group_size(
        &self,
        items @ [x, y, z]: [u32; 3],
        shared_bytes: u32,
    ) -> Result<[u32; 3]> {
        if let Some(required) = self.required_group_size {
            return Ok(required);
        }
        self.with_handle(&mut 0, |kernel| {
            self.set_up_query(kernel, shared_bytes)?;
            let mut size = [0; 3];
            let [width, height, depth] = &mut size;
            // SAFETY: the kernel is live and locked, and the pointers are valid.
            unsafe {
                call!(
                    kernel.context(),
                    zeKernelSuggestGroupSize(kernel.handle.raw(), x, y, z, width, height, depth)
                )
            }?;
            Ok(fitting_group_size(size, items, &self.limits))
        })
    }

    /// The driver's answers depend on the local memory that the handle was last given.
    fn set_up_query(&self, kernel: &mut RawKernel, shared_bytes: u32) -> Result<()> {
        let params = (0..).zip(self.declared.iter().flatten());
        let locals = params.filter(|(_, param)| param.kind == ParamKind::SharedPointer);
        // They share the bytes. Each must have some, and what is left over goes to the last.
        let mut others = locals.clone().count().saturating_sub(1);
        let unit = LOCAL_ALIGNMENT as usize;
        let rest = (shared_bytes as usize).saturating_sub(others * unit);
        for (index, _) in locals {
            kernel.set_local_memory(index, if others == 0 { rest } else { unit })?;
            others = others.saturating_sub(1);
        }
        Ok(())
    }

    /// How many groups of `shape` the whole device runs at once.
    pub fn resident_groups(&self, shape: Shape) -> Result<u32> {
        self.with_handle(&mut 0, |kernel| {
            kernel.set_group_size(self.required_group_size.unwrap_or(shape.group_size))?;
            self.set_up_query(kernel, shape.shared_bytes)?;
            let mut groups = 0;
            // SAFETY: the kernel is live and locked, and the pointer is valid.
            unsafe {
                call!(
                    kernel.context(),
                    zeKernelSuggestMaxCooperativeGroupCount(kernel.handle.raw(), &mut groups)
                )
            }?;
            Ok(groups)
        })
    }
}

/// Where an argument's memory starts, if it has any.
#[inline]
fn address_of(argument: &Argument<'_>) -> Option<u64> {
    argument.memory_size().filter(|bytes| *bytes > 0)?;
    argument.as_bytes().try_into().ok().map(u64::from_ne_bytes)
}

/// The largest group size up to `suggested` that divides `items` and is within `limits`.
///
/// Intel's driver multiplies in 32 bits, and so can take a huge grid for one that fits in a group.
fn fitting_group_size(suggested: [u32; 3], items: [u32; 3], limits: &Limits) -> [u32; 3] {
    let mut room = limits.group_items;
    [0, 1, 2].map(|axis| {
        let most = suggested[axis].min(limits.group_size[axis]).min(room);
        let size = (1..=most).rfind(|size| items[axis].is_multiple_of(*size));
        let size = size.unwrap_or(1);
        room /= size;
        size
    })
}
