//! The API's pointer parameters.
//!
//! Each type has the ABI of the pointer or integer inside it, and only C callers make one. So each
//! is null or valid, as the API describes it, for the length of the call.

use std::ffi::{CStr, c_char, c_void};

use ze_sys::*;

use super::status::{INVALID_ARGUMENT, INVALID_SIZE, NULL_POINTER, Result, rule};
use crate::engine::kernels::array;

pub(super) fn not_null<T>(pointer: *const T) -> Result {
    rule(
        !pointer.is_null(),
        NULL_POINTER,
        "a required pointer is null",
    )
}

/// # Safety
///
/// `text` must be null or a C string.
pub(super) unsafe fn c_text(text: *const c_char) -> Result<String> {
    not_null(text)?;
    // SAFETY: by the contract.
    Ok(unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned())
}

/// `text` as a name in a properties struct.
pub(super) fn c_name(text: impl AsRef<[u8]>) -> [c_char; 256] {
    std::array::from_fn(|index| text.as_ref().get(index).map_or(0, |&byte| byte as c_char))
}

/// A struct that starts with `stype` and `pNext`.
pub(super) trait Typed: Copy {
    /// The values that its `stype` may have.
    const TYPES: &[ze_structure_type_t];
}

macro_rules! typed {
    ($($struct:ident: $($stype:ident)|+,)*) => {
        $(impl Typed for $struct {
            const TYPES: &[ze_structure_type_t] = &[$(ze_structure_type_t::$stype),+];
        })*
    };
}

typed! {
    ze_command_list_desc_t: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
    ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
    ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
    ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC,
    ze_device_cache_properties_t: ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES,
    ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES,
    ze_device_external_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES,
    ze_device_image_properties_t: ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES,
    ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
    ze_device_memory_access_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES,
    ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES,
    ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES,
    ze_device_p2p_properties_t: ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES,
    ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES | ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
    ze_driver_ipc_properties_t: ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES,
    ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
    ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC,
    ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
    ze_fence_desc_t: ZE_STRUCTURE_TYPE_FENCE_DESC,
    ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
    ze_init_driver_type_desc_t: ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC,
    ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC,
    ze_kernel_max_group_size_properties_ext_t: ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
    ze_kernel_preferred_group_size_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
    ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
    ze_memory_allocation_properties_t: ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
    ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC,
    ze_module_program_exp_desc_t: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
    ze_module_properties_t: ZE_STRUCTURE_TYPE_MODULE_PROPERTIES,
    ze_pci_ext_properties_t: ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES,
    ze_relaxed_allocation_limits_exp_desc_t: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
}

/// The start of a struct, whose `stype` must fit it.
///
/// # Safety
///
/// `pointer` must be null, or its `stype` and `pNext` must be readable.
unsafe fn header<T: Typed>(pointer: *const T) -> Result<ze_base_desc_t> {
    not_null(pointer)?;
    // SAFETY: by the contract.
    let header = unsafe { pointer.cast::<ze_base_desc_t>().read() };
    let (stype, name) = (
        header.stype,
        std::any::type_name::<T>()
            .rsplit(':')
            .next()
            .unwrap_or_default(),
    );
    rule(
        T::TYPES.contains(&stype),
        INVALID_ARGUMENT,
        format_args!("{:#x} is not the `stype` of a {name}", stype.0),
    )?;
    Ok(header)
}

/// The `E` in a chain of structs, if there is one.
///
/// # Safety
///
/// `next`, and each `pNext` that it leads to, must be null or point to an `stype` and a `pNext`.
pub(super) unsafe fn chained<E: Typed>(mut next: *const c_void) -> Option<*const E> {
    loop {
        // SAFETY: by the contract.
        let link = unsafe { next.cast::<ze_base_desc_t>().as_ref() }?;
        if E::TYPES.contains(&link.stype) {
            return Some(next.cast());
        }
        next = link.pNext;
    }
}

/// An input parameter.
#[repr(transparent)]
pub(super) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn get(&self) -> Result<T> {
        not_null(self.0)?;
        // SAFETY: an input parameter that is not null is readable.
        Ok(unsafe { self.0.read() })
    }
}

impl<T: Typed> In<T> {
    pub fn descriptor(&self) -> Result<T> {
        // SAFETY: an input parameter is null or readable.
        unsafe { header(self.0) }?;
        self.get()
    }
}

/// An output parameter.
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Fails if the caller passed null. For use before anything is created.
    pub fn check(&self) -> Result {
        not_null(self.0)
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) -> Result {
        self.check()?;
        self.set_if_wanted(value);
        Ok(())
    }

    pub fn set_if_wanted(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: an output parameter that is not null is writable.
            unsafe { self.0.write(value) };
        }
    }
}

/// A struct for the driver to fill in, all but its `stype` and `pNext`.
#[repr(transparent)]
pub(super) struct Properties<T>(*mut T);

impl<T: Typed> Properties<T> {
    pub fn stype(&self) -> Result<ze_structure_type_t> {
        // SAFETY: the pointer is null, or the caller has set the struct's start.
        Ok(unsafe { header(self.0) }?.stype)
    }

    pub fn set(&self, value: T) -> Result {
        // SAFETY: as in `stype`, and the whole struct is writable.
        unsafe {
            let header = header(self.0)?;
            self.0.write(value);
            self.0.cast::<ze_base_desc_t>().write(header);
        }
        Ok(())
    }

    /// Fills in the `E` that the caller chained to this struct, if there is one.
    pub fn set_extension<E: Typed>(&self, value: E) -> Result {
        // SAFETY: as in `stype`, and the rest of the chain is set too.
        let found = unsafe { chained::<E>(header(self.0)?.pNext) };
        found.map_or(Ok(()), |it| Properties(it.cast_mut()).set(value))
    }
}

/// The length of the [`Array`] beside it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Count(u32);

/// An input array.
#[repr(transparent)]
pub(super) struct Array<T>(*const T);

impl<T: Copy> Array<T> {
    pub fn is_given(&self) -> bool {
        !self.0.is_null()
    }

    /// As [`get`](Self::get), for an array that is not optional.
    pub fn required(&self, count: Count) -> Result<Vec<T>> {
        not_null(self.0)?;
        self.get(count)
    }

    pub fn get(&self, Count(count): Count) -> Result<Vec<T>> {
        rule(
            count == 0 || self.is_given(),
            INVALID_SIZE,
            format_args!("an array of {count} is null"),
        )?;
        // SAFETY: the count is the array's length.
        Ok(unsafe { array(self.0, count as usize) }.to_vec())
    }
}

/// The capacity of the [`Room`] beside it. A caller who passes zero, or no room, is told how much
/// there is.
#[repr(transparent)]
pub(super) struct Capacity<N>(*mut N);

/// An output array.
#[repr(transparent)]
pub(super) struct Room<T>(*mut T);

impl<T: Copy> Room<T> {
    /// Writes as many of `items` as fit, and says how many those were.
    pub fn fill<N: Length>(&self, capacity: &Capacity<N>, items: &[T]) -> Result {
        let count = self.negotiate(capacity, items.len())?;
        if count > 0 {
            // SAFETY: `negotiate` gives no more than the room holds.
            unsafe { self.0.copy_from(items.as_ptr(), count) };
        }
        Ok(())
    }

    fn negotiate<N: Length>(&self, capacity: &Capacity<N>, available: usize) -> Result<usize> {
        not_null(capacity.0)?;
        // SAFETY: a capacity is writable, and is set whenever room is given.
        unsafe {
            let room = if self.0.is_null() {
                0
            } else {
                capacity.0.read().try_into().unwrap_or(0)
            };
            let count = available.min(room);
            capacity
                .0
                .write(N::try_from(if room == 0 { available } else { count }).unwrap_or_default());
            Ok(count)
        }
    }
}

impl<T: Typed> Room<T> {
    /// As [`fill`](Self::fill), where the caller has set each element's `stype`.
    pub fn fill_properties(&self, capacity: &Capacity<u32>, items: &[T]) -> Result {
        let mut given = items[..self.negotiate(capacity, items.len())?]
            .iter()
            .enumerate();
        given.try_for_each(|(index, &item)| Properties(self.0.wrapping_add(index)).set(item))
    }
}

/// `uint32_t` or `size_t`.
pub(super) trait Length: TryFrom<usize> + TryInto<usize> + Default {}
impl Length for u32 {}
impl Length for usize {}

/// # Safety
///
/// `data` must be null or `len` readable bytes.
pub(super) unsafe fn bytes(data: *const c_void, len: usize) -> Result<Vec<u8>> {
    not_null(data)?;
    // SAFETY: by the contract.
    Ok(unsafe { array(data.cast::<u8>(), len) }.to_vec())
}
