//! Devices, their sub-devices and their timer.

use ze_sys::*;

use super::pointers::{Capacity, Out, Properties, Room};
use super::settings::settings;
use super::status::{NULL_HANDLE, Result, UNKNOWN, UNSUPPORTED_FEATURE, lost, require, violation};
use super::{driver, has};
use crate::ViolationKind;
use crate::engine::{Handle, State};

pub(super) const MAX_SUB_DEVICES: u64 = 15;
/// Not a whole number of nanoseconds per tick, so that the old unit of `timerResolution` is inexact.
pub(super) const TIMER_HERTZ: u64 = 19_200_000;
pub(super) const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

/// The root's index is in bits 8 and up of a handle, and the sub-device's, plus one, in bits 4 to 7.
const FIRST_HANDLE: Handle = 0x0053_0000_0000_0000;

exports! {
    0 fn zeDeviceGet(driver: Handle, capacity: Capacity<u32>, out: Room<Handle>) = |call| {
        let driver = driver::resolve(call, driver)?;
        let devices: Vec<_> = driver::devices(call, driver).map(|index| Device::root(index).handle()).collect();
        out.fill(&capacity, &devices)
    };
    0 fn zeDeviceGetSubDevices(device: Handle, capacity: Capacity<u32>, out: Room<Handle>) = |call| {
        let device = resolve(call, device)?;
        let count = if device.sub.is_some() { 0 } else { settings(call).sub_devices };
        let subs: Vec<_> = (0..count).map(|sub| Device { sub: Some(sub), ..device }.handle()).collect();
        out.fill(&capacity, &subs)
    };
    7 fn zeDeviceGetRootDevice(device: Handle, out: Out<Handle>) = |call| {
        let device = resolve(call, device)?;
        out.set(device.sub.map_or(0, |_| Device::root(device.index).handle()))
    };
    0 fn zeDeviceGetStatus(device: Handle) = |call| {
        let device = resolve(call, device)?;
        // Intel's API 1.3 driver has the function, but does not implement it.
        require(has(call, 4), UNSUPPORTED_FEATURE)?;
        device.alive(call)
    };
    0 fn zeDeviceCanAccessPeer(device: Handle, peer: Handle, out: Out<ze_bool_t>) =
        |call| out.set(are_peers(call, device, peer)?.into());
    0 fn zeDeviceGetP2PProperties(device: Handle, peer: Handle, out: Properties<ze_device_p2p_properties_t>) = |call| {
        let access = ze_device_p2p_property_flag_t::ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS.0;
        let flags = if are_peers(call, device, peer)? { access } else { 0 };
        out.set(ze_device_p2p_properties_t { flags, ..Default::default() })
    };
    1 fn zeDeviceGetGlobalTimestamps(device: Handle, on_host: Out<u64>, on_device: Out<u64>) = |call| {
        resolve(call, device)?.alive(call)?;
        on_host.set(call.work.now)?;
        on_device.set(global_timestamp(call))
    };
}

/// A device or a sub-device. Sub-devices share their root's memory, and are lost with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Device {
    pub index: usize,
    pub sub: Option<usize>,
}

impl Device {
    pub fn root(index: usize) -> Self {
        Self { index, sub: None }
    }

    pub fn handle(self) -> Handle {
        FIRST_HANDLE + (self.index << 8 | self.sub.map_or(0, |sub| sub + 1) << 4) as Handle
    }

    /// Whether `other` is this device or one of its sub-devices.
    pub fn contains(self, other: Self) -> bool {
        self == other || self == Self::root(other.index)
    }

    pub fn alive(self, state: &State) -> Result {
        state
            .lost(self.index)
            .map_or(Ok(()), |code| Err(lost(code)))
    }

    pub fn can_access(self, state: &mut State, other: usize) -> bool {
        self.index == other
            || state.config.peer_access
                && driver::of_device(state, self.index) == driver::of_device(state, other)
    }
}

pub(super) fn resolve(state: &mut State, handle: Handle) -> Result<Device> {
    let offset = handle.wrapping_sub(FIRST_HANDLE) as usize;
    let device = Device {
        index: offset >> 8,
        sub: (offset >> 4 & 0xf).checked_sub(1),
    };
    let exists = device.index < state.config.devices
        && device
            .sub
            .is_none_or(|sub| sub < settings(state).sub_devices)
        && device.handle() == handle;
    if !exists {
        return Err(violation(
            ViolationKind::InvalidHandle,
            NULL_HANDLE,
            format_args!("{handle:#x} is not a device"),
        ));
    }
    let driver = driver::of_device(state, device.index);
    let is_last = device.index + 1 == driver::devices(state, driver).end;
    require(
        !(is_last && settings(state).failing_driver == Some(driver)),
        UNKNOWN,
    )?;
    Ok(device)
}

fn are_peers(state: &mut State, device: Handle, peer: Handle) -> Result<bool> {
    let (device, peer) = (resolve(state, device)?, resolve(state, peer)?);
    Ok(device.can_access(state, peer.index))
}

pub(super) fn global_timestamp(state: &mut State) -> u64 {
    ticks(state) & u64::MAX >> (64 - settings(state).global_timestamp_bits)
}

pub(super) fn kernel_timestamp(state: &mut State) -> u64 {
    ticks(state) & u64::MAX >> (64 - settings(state).kernel_timestamp_bits)
}

fn ticks(state: &mut State) -> u64 {
    let nanoseconds = match settings(state).real_time_since {
        Some(start) => start.elapsed().as_nanos(),
        None => state.work.now.into(),
    };
    let elapsed = nanoseconds * u128::from(TIMER_HERTZ) / u128::from(NANOSECONDS_PER_SECOND);
    settings(state).timestamp_start.wrapping_add(elapsed as u64)
}
