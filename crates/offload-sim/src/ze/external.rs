//! Intel's extension for the application's own memory, as its `zex_driver.h` describes it.

use std::ptr::NonNull;

use ze_sys::*;

use super::driver;
use super::status::{INVALID_ARGUMENT, require};
use crate::engine::Handle;
use crate::engine::memory::{Allocation, Memory, Place, Request};
use crate::kind::REGISTERED_MEMORY;

// An import belongs to the driver, so every context can use it.
exports! {
    0 fn zexDriverImportExternalPointer(driver: Handle, data: *mut u8, len: u64) = |call| {
        let driver = driver::resolve(call, driver)?;
        let (start, data) = (data as u64, NonNull::new(data).ok_or(INVALID_ARGUMENT)?);
        let end = start.checked_add(len).ok_or(INVALID_ARGUMENT)?;
        require(len > 0 && !Memory::is_device_address(start), INVALID_ARGUMENT)?;
        require(call.memory.find(start).is_none(), ze_result_t::ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE)?;
        require(!call.memory.overlaps(start..end), ze_result_t::ZE_RESULT_ERROR_OVERLAPPING_REGIONS)?;
        let device = driver::devices(call, driver).next();
        let request = Request { kind: REGISTERED_MEMORY, owner: None, device, place: Place::Host, len };
        // SAFETY: the API takes memory that is valid until it is released, and it overlaps nothing.
        unsafe { call.adopt(request, data) };
        Ok(())
    };
    0 fn zexDriverReleaseImportedPointer(driver: Handle, address: u64) = |call| {
        driver::resolve(call, driver)?;
        let &Allocation { handle, .. } = call.allocation_to_free(address, &[REGISTERED_MEMORY])?;
        call.free(handle);
        Ok(())
    }, else |state| state.free_failed(address);
}
