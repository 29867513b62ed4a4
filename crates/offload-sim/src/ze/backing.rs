//! Device memory that takes up room only from its first use, as on Arc B580.

use std::collections::BTreeSet;

use super::settings::settings;
use super::status::{OUT_OF_DEVICE_MEMORY, Result, require};
use crate::engine::State;
use crate::engine::memory::{Allocation, Place, Request};

/// The start of each allocation that has no room yet. Device addresses are never reused.
#[derive(Default)]
struct Unbacked(BTreeSet<u64>);

/// Allocates. With late backing, device memory always fits.
pub(super) fn allocate(state: &mut State, request: Request) -> Option<&mut Allocation> {
    if request.place != Place::Device || !settings(state).late_backing {
        return state.allocate(request);
    }
    let capacity = std::mem::replace(&mut state.config.memory, u64::MAX);
    let base = state.allocate(request).map(|allocation| allocation.base);
    state.config.memory = capacity;
    state.driver::<Unbacked>().0.extend(base);
    state.memory.at(base?)
}

/// Finds room for the allocation at `address`, if it has none yet.
pub(super) fn back(state: &mut State, address: u64) -> Result {
    let Some(&Allocation {
        base,
        device: Some(device),
        ..
    }) = state.memory.find(address)
    else {
        return Ok(());
    };
    if !state.driver::<Unbacked>().0.contains(&base) {
        return Ok(());
    }
    let mut unbacked = std::mem::take(&mut state.driver::<Unbacked>().0);
    unbacked.retain(|&start| state.memory.find(start).is_some());
    let others = unbacked.iter().filter(|&&start| start != base);
    let promised: u64 = others
        .filter_map(|&start| state.memory.find(start))
        .filter(|other| other.device == Some(device))
        .map(|other| other.len)
        .sum();
    let fits = state.memory.used(device) - promised <= state.config.memory;
    if fits {
        unbacked.remove(&base);
    }
    state.driver::<Unbacked>().0 = unbacked;
    require(fits, OUT_OF_DEVICE_MEMORY)
}
