//! Starting up, and the drivers.

use std::ffi::{c_char, c_void};
use std::ops::Range;

use ze_sys::*;

use super::pointers::{Capacity, In, Out, Properties, Room, c_name, c_text};
use super::properties::MAX_STATEFUL_BYTES;
use super::settings::settings;
use super::status::{
    INVALID_ARGUMENT, INVALID_ENUMERATION, NULL_HANDLE, Result, UNINITIALIZED, known, require,
    rule, violation,
};
use super::{external, has, version};
use crate::ViolationKind;
use crate::engine::{Handle, State};

const FIRST_HANDLE: Handle = 0x0052_0000_0000_0000;
const HANDLE_STEP: Handle = 16;
const ZEL_HANDLE_DRIVER: u32 = 0;

/// Each extension, and the minor version from which the driver has it.
const EXTENSIONS: [(&[u8], u32); 4] = [
    (ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, 1),
    (ZE_MODULE_PROGRAM_EXP_NAME, 1),
    (ZE_PCI_PROPERTIES_EXT_NAME, 3),
    (ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME, 5),
];

exports! {
    0 fn zeInit(flags: u32) = |call| {
        known("flags", flags, 3)?;
        require(flags != ze_init_flag_t::ZE_INIT_FLAG_VPU_ONLY.0 && count(call) > 0, UNINITIALIZED)?;
        call.driver::<Startup>().initialized = true;
        Ok(())
    };
    10 fn zeInitDrivers(capacity: Capacity<u32>, out: Room<Handle>, desc: In<ze_init_driver_type_desc_t>) = |call| {
        let flags = desc.descriptor()?.flags;
        rule(flags != 0, INVALID_ENUMERATION, "no type of driver is asked for")?;
        let wants_gpus = flags & ze_init_driver_type_flag_t::ZE_INIT_DRIVER_TYPE_FLAG_GPU.0 != 0;
        require(wants_gpus && count(call) > 0, UNINITIALIZED)?;
        call.driver::<Startup>().initialized = true;
        out.fill(&capacity, &list(call, Listing::InitDrivers))
    };
    0 fn zeDriverGet(capacity: Capacity<u32>, out: Room<Handle>) =
        |call| out.fill(&capacity, &list(call, Listing::DriverGet));
    0 fn zeDriverGetApiVersion(driver: Handle, out: Out<u32>) =
        |call| resolve(call, driver).and_then(|_| out.set(version(call)));
    0 fn zeDriverGetProperties(driver: Handle, out: Properties<ze_driver_properties_t>) = |call| {
        let uuid = ze_driver_uuid_t { id: [resolve(call, driver)? as u8 + 1; 16] };
        // Intel's drivers put 1.3 above their build number. These are releases 26.14 and 22.43.
        let build = if has(call, 4) { 37833 } else { 24595 };
        out.set(ze_driver_properties_t { uuid, driverVersion: 0x0103_0000 + build, ..Default::default() })
    };
    0 fn zeDriverGetIpcProperties(driver: Handle, out: Properties<ze_driver_ipc_properties_t>) =
        |call| resolve(call, driver).and_then(|_| out.set(Default::default()));
    0 fn zeDriverGetExtensionProperties(
        driver: Handle, capacity: Capacity<u32>, out: Room<ze_driver_extension_properties_t>,
    ) = |call| {
        resolve(call, driver)?;
        let extensions: Vec<_> = (EXTENSIONS.iter().filter(|&&(_, since)| has(call, since)))
            // So a small device also shows what happens without it.
            .filter(|(name, _)| *name != ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME || call.config.memory > MAX_STATEFUL_BYTES)
            .map(|(name, _)| ze_driver_extension_properties_t { name: c_name(name), version: ZE_MAKE_VERSION(1, 0) })
            .collect();
        out.fill(&capacity, &extensions)
    };
    // The loader's own function, from `ze_loader.h`. No handle is wrapped here.
    0 fn zelLoaderTranslateHandle(kind: u32, handle: Handle, out: Out<Handle>) = |call| {
        if kind == ZEL_HANDLE_DRIVER {
            resolve(call, handle)?;
        }
        out.set(handle)
    };
    // This finds a vendor's own functions.
    1 fn zeDriverGetExtensionFunctionAddress(driver: Handle, name: *const c_char, out: Out<*mut c_void>) = |call| {
        resolve(call, driver)?;
        // SAFETY: the API takes a C string.
        let name = unsafe { c_text(name) }?;
        out.check()?;
        let found = external::SYMBOLS.iter().find(|it| it.name == name && !call.config.hidden.contains(&name));
        out.set((found.ok_or(INVALID_ARGUMENT)?.address)())
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Listing {
    InitDrivers,
    DriverGet,
}

#[derive(Default)]
pub(super) struct Startup {
    initialized: bool,
    listed_by: Option<Listing>,
    /// The loader lists a driver in both ways, whichever its own caller uses.
    pub beneath_loader: bool,
}

pub(super) fn is_initialized(state: &mut State) -> bool {
    state.driver::<Startup>().initialized
}

fn count(state: &mut State) -> usize {
    if state.config.stub {
        return 0;
    }
    state.config.devices.min(settings(state).drivers)
}

fn list(state: &mut State, way: Listing) -> Vec<Handle> {
    let startup = state.driver::<Startup>();
    if *startup.listed_by.get_or_insert(way) != way && !startup.beneath_loader {
        state.violation(
            ViolationKind::Misuse,
            "using both zeInitDrivers and zeDriverGet is undefined",
        );
    }
    (0..count(state)).map(handle).collect()
}

fn handle(driver: usize) -> Handle {
    FIRST_HANDLE + driver as Handle * HANDLE_STEP
}

/// A driver's index.
pub(super) fn resolve(state: &mut State, given: Handle) -> Result<usize> {
    let driver = (0..count(state)).find(|&driver| handle(driver) == given);
    driver.ok_or_else(|| {
        violation(
            ViolationKind::InvalidHandle,
            NULL_HANDLE,
            format_args!("{given:#x} is not a driver"),
        )
    })
}

/// The indices of a driver's devices.
pub(super) fn devices(state: &mut State, driver: usize) -> Range<usize> {
    let (drivers, devices) = (count(state), state.config.devices);
    (driver * devices).div_ceil(drivers)..((driver + 1) * devices).div_ceil(drivers)
}

/// The driver of a device that exists.
pub(super) fn of_device(state: &mut State, device: usize) -> usize {
    device * count(state) / state.config.devices
}
