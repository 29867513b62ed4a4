//! The pools of stream-ordered memory. They count bytes, but never hand out an address twice, so a
//! use after a free is still caught. Their idle memory does not count against the device.

use std::collections::{BTreeMap, BTreeSet};

use cuda_sys::{
    CUdevice, CUmemAllocationType, CUmemLocationType, CUmemPool_attribute as Attribute,
    CUmemPoolProps, CUresult,
};

use super::device;
use super::entry::{Failure, INVALID_VALUE, Out, Result, require};
use crate::engine::{Handle, Object, State};
use crate::{ViolationKind, kind};

const NOT_SIMULATED: Failure = Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED);

exports! {
    11020 fn cuDeviceGetDefaultMemPool(out: Out<Handle>, device: CUdevice) =
        |call| device::index(call, device).and_then(|device| out.set(default_of(call, device)));
    11020 fn cuMemPoolCreate(out: Out<Handle>, properties: *const CUmemPoolProps) = |call| {
        // SAFETY: the API takes properties that are null or readable.
        create(call, &out, unsafe { properties.as_ref() }.ok_or(INVALID_VALUE)?)
    };
    11020 fn cuMemPoolDestroy(pool: Handle) = |call| destroy(call, pool), else |state| state.destructor_failed(pool);
    11020 fn cuMemPoolTrimTo(pool: Handle, keep: u64) = |call| resolve(call, pool).map(|pool| pool.trim_to(keep));
    11020 fn cuMemPoolGetAttribute(pool: Handle, which: Attribute, out: Out<u64>) =
        |call| out.set(*resolve(call, pool)?.attribute(which)?);
    11020 fn cuMemPoolSetAttribute(pool: Handle, which: Attribute, value: *const u64) = |call| {
        let pool = resolve(call, pool)?;
        pool.attribute(which)?;
        // SAFETY: the API takes null or a value of the attribute's type. Each that is simulated is a `u64`.
        pool.set_attribute(which, *unsafe { value.as_ref() }.ok_or(INVALID_VALUE)?)
    };
}

#[derive(Default)]
pub(super) struct Pool {
    pub device: usize,
    release_threshold: u64,
    used: u64,
    peak_used: u64,
    reserved: u64,
    peak_reserved: u64,
}

#[derive(Default)]
struct Pools {
    defaults: BTreeMap<usize, Handle>,
    created: BTreeSet<Handle>,
    /// The pool and the size of each allocation, until its free has run.
    allocations: BTreeMap<u64, (Handle, u64)>,
}

impl Pool {
    fn object(device: usize) -> Object {
        let pool = Self {
            device,
            ..Self::default()
        };
        Object::new(kind::MEMORY_POOL, pool).on(device)
    }

    fn trim_to(&mut self, keep: u64) {
        self.reserved = self.reserved.min(keep).max(self.used);
    }

    fn attribute(&mut self, which: Attribute) -> Result<&mut u64> {
        Ok(match which {
            Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => &mut self.release_threshold,
            Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT => &mut self.used,
            Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH => &mut self.peak_used,
            Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => &mut self.reserved,
            Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => &mut self.peak_reserved,
            // The policies for reuse.
            Attribute(1..=3) => return Err(NOT_SIMULATED),
            _ => return Err(INVALID_VALUE),
        })
    }

    fn set_attribute(&mut self, which: Attribute, value: u64) -> Result {
        match (which, value) {
            (Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, _) => self.release_threshold = value,
            (Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0) => self.peak_used = self.used,
            (Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0) => self.peak_reserved = self.reserved,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }
}

/// A pool belongs to its device, so it needs no current context.
pub(super) fn resolve(state: &mut State, pool: Handle) -> Result<&mut Pool> {
    state.object(pool).map_err(|_| INVALID_VALUE)
}

pub(super) fn default_of(state: &mut State, device: usize) -> Handle {
    if let Some(&pool) = state.driver::<Pools>().defaults.get(&device) {
        return pool;
    }
    let pool = state.create(Pool::object(device).internal());
    state.driver::<Pools>().defaults.insert(device, pool);
    pool
}

fn create(state: &mut State, out: &Out<Handle>, properties: &CUmemPoolProps) -> Result {
    out.check()?;
    require(properties.allocType == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED)?;
    require(properties.win32SecurityAttributes.is_null() && properties.reserved == [0; 54])?;
    if properties.location.type_ != CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE
        || (
            properties.handleTypes.0,
            properties.maxSize,
            properties.usage,
        ) != (0, 0, 0)
    {
        return Err(NOT_SIMULATED);
    }
    let device = device::index(state, properties.location.id).map_err(|_| INVALID_VALUE)?;
    let pool = state.create(Pool::object(device));
    state.driver::<Pools>().created.insert(pool);
    out.set(pool)
}

/// The header lets a pool be destroyed before its allocations, which stay valid.
fn destroy(state: &mut State, pool: Handle) -> Result {
    (state.object_to_destroy::<Pool>(pool)).map_err(|_| INVALID_VALUE)?;
    if !state.driver::<Pools>().created.remove(&pool) {
        let what = "a device's default pool cannot be destroyed";
        state.violation(ViolationKind::WrongDeallocator, what);
        return Err(INVALID_VALUE);
    }
    state.destroy(pool);
    Ok(())
}

pub(super) fn count_allocation(state: &mut State, pool: Handle, base: u64, len: u64) -> Result {
    state
        .driver::<Pools>()
        .allocations
        .insert(base, (pool, len));
    let pool = resolve(state, pool)?;
    pool.used += len;
    pool.reserved = pool.reserved.max(pool.used);
    pool.peak_used = pool.peak_used.max(pool.used);
    pool.peak_reserved = pool.peak_reserved.max(pool.reserved);
    Ok(())
}

pub(super) fn count_free(state: &mut State, base: u64) {
    if let Some((pool, len)) = state.driver::<Pools>().allocations.remove(&base)
        && let Some(pool) = state.objects.data::<Pool>(pool)
    {
        pool.used -= len;
    }
}

/// What a wait for a stream, an event or a context does to every pool.
pub(super) fn release_over_threshold(state: &mut State) {
    let Pools {
        defaults, created, ..
    } = state.driver();
    for pool in Vec::from_iter(defaults.values().chain(&*created).copied()) {
        if let Some(pool) = state.objects.data::<Pool>(pool) {
            pool.trim_to(pool.release_threshold);
        }
    }
}
