//! A kernel's attributes, parameters and occupancy.

use std::ffi::{CString, c_char, c_int, c_uint};
use std::ops::Range;
use std::sync::Arc;

use cuda_sys::{CUfunction_attribute as Attribute, CUlaunchConfig, CUoccupancyB2DSize, CUresult};
use offload_interpreter::ptx::Resources;

use super::device::{
    self, MAX_BLOCKS_PER_MULTIPROCESSOR, MAX_CLUSTER, MAX_THREADS_PER_BLOCK,
    MAX_THREADS_PER_MULTIPROCESSOR, MULTIPROCESSORS, SHARED_PER_BLOCK, SHARED_PER_BLOCK_OPT_IN,
    SHARED_PER_MULTIPROCESSOR, SHARED_RESERVED_PER_BLOCK, WARP,
};
use super::entry::{Failure, INVALID_VALUE, Out, Result, require};
use super::module;
use crate::engine::{Call, Handle, State};

exports! {
    2020 fn cuFuncGetAttribute(out: Out<c_int>, which: Attribute, function: Handle) [require(function != 0)] = |call| {
        let compute_capability = device::compute_capability(call);
        out.set(resolve(call, function)?.attribute(which, compute_capability)?)
    };
    9000 fn cuFuncSetAttribute(function: Handle, which: Attribute, value: c_int) =
        |call| resolve(call, function)?.set_attribute(which, value);
    3000 fn cuFuncSetCacheConfig(function: Handle, config: c_uint) =
        |call| resolve(call, function).and_then(|_| require(config <= 3));
    11000 fn cuFuncGetModule(out: Out<Handle>, function: Handle) = |call| out.set(resolve(call, function)?.module);
    12030 fn cuFuncGetName(out: Out<*const c_char>, function: Handle) [require(function != 0)] =
        |call| out.set(resolve(call, function)?.signature.name.as_ptr());
    12040 fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>)
        [require(function != 0)] = |call| {
        let param = resolve(call, function)?.signature.params()?.get(index).ok_or(INVALID_VALUE)?;
        offset.set(param.start)?;
        size.set_if_wanted(param.len());
        Ok(())
    };

    6050 fn cuOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<c_int>, function: Handle, block: c_int, shared: usize) =
        |call| active_blocks(call, &out, function, block, shared);
    7000 fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        out: Out<c_int>, function: Handle, block: c_int, shared: usize, flags: c_uint,
    ) = |call| require(flags <= 1).and_then(|()| active_blocks(call, &out, function, block, shared));
    6050 fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<c_int>, block: Out<c_int>, function: Handle, shared_for: CUoccupancyB2DSize, shared: usize, limit: c_int,
    ) = |call| best_block(call, [&grid, &block], function, shared_for, shared, limit);
    7000 fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<c_int>, block: Out<c_int>, function: Handle, shared_for: CUoccupancyB2DSize, shared: usize, limit: c_int,
        flags: c_uint,
    ) = |call| require(flags <= 1).and_then(|()| best_block(call, [&grid, &block], function, shared_for, shared, limit));
    11080 fn cuOccupancyMaxPotentialClusterSize(out: Out<c_int>, function: Handle, config: *const CUlaunchConfig)
        [require(function != 0)] = |call| {
        let has_clusters = device::has_clusters(call);
        let function = resolve(call, function)?;
        // SAFETY: the API takes a configuration that is null or readable.
        let config = unsafe { config.as_ref() }.ok_or(INVALID_VALUE)?;
        let threads = config.blockDimX.saturating_mul(config.blockDimY).saturating_mul(config.blockDimZ);
        require(threads > 0)?;
        let resident = function.blocks_per_multiprocessor(threads, config.sharedMemBytes as usize) * MULTIPROCESSORS;
        out.set(if has_clusters { resident.min(MAX_CLUSTER) as c_int } else { 0 })
    };
}

#[derive(Clone)]
pub(super) struct Function {
    pub module: Handle,
    pub signature: Arc<Signature>,
    pub resources: Resources,
    pub max_dynamic_shared: u32,
    carveout: c_int,
}

pub(super) struct Signature {
    pub name: CString,
    params: Option<Vec<Range<usize>>>,
}

impl Signature {
    /// Each parameter's place in the argument block.
    pub fn params(&self) -> Result<&[Range<usize>]> {
        self.params
            .as_deref()
            .ok_or(Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED))
    }
}

/// A function of the current context.
pub(super) fn resolve(state: &mut State, function: Handle) -> Result<&mut Function> {
    super::context::current(state)?;
    let module = state.object::<Function>(function)?.module;
    module::resolve(state, module)?;
    Ok(state.object(function)?)
}

impl Function {
    pub fn new(module: Handle, kernel: &offload_image::Kernel, resources: Resources) -> Self {
        let place =
            |param: &offload_image::Param| param.offset.map(|offset| offset..offset + param.size);
        let params = kernel
            .params
            .as_ref()
            .and_then(|params| params.iter().map(place).collect());
        let signature = Arc::new(Signature {
            name: CString::new(&*kernel.name).unwrap_or_default(),
            params,
        });
        Self {
            module,
            signature,
            resources,
            max_dynamic_shared: SHARED_PER_BLOCK.saturating_sub(resources.shared_bytes),
            carveout: -1,
        }
    }

    fn attribute(&self, which: Attribute, (major, minor): (u32, u32)) -> Result<c_int> {
        Ok(match which {
            Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.max_threads() as c_int,
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.resources.shared_bytes as c_int,
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.max_dynamic_shared as c_int
            }
            Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => self.carveout,
            Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS => 32,
            Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION
            | Attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION => (major * 10 + minor) as c_int,
            // Nothing is compiled, so constant and local sizes are not known.
            Attribute(other) if other < Attribute::CU_FUNC_ATTRIBUTE_MAX.0 => 0,
            _ => return Err(INVALID_VALUE),
        })
    }

    fn set_attribute(&mut self, which: Attribute, value: c_int) -> Result {
        match which {
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let max = SHARED_PER_BLOCK_OPT_IN.saturating_sub(self.resources.shared_bytes);
                require((0..=max as c_int).contains(&value))?;
                self.max_dynamic_shared = value as u32;
            }
            Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                require((-1..=100).contains(&value))?;
                self.carveout = value;
            }
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }

    pub fn max_threads(&self) -> u32 {
        (self.resources.max_items).map_or(MAX_THREADS_PER_BLOCK, |it| it.min(MAX_THREADS_PER_BLOCK))
    }

    pub fn blocks_per_multiprocessor(&self, threads: u32, shared: usize) -> u32 {
        if threads > self.max_threads() || shared > self.max_dynamic_shared as usize {
            return 0;
        }
        let by_threads = MAX_THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(WARP);
        let by_shared = SHARED_PER_MULTIPROCESSOR
            / (shared as u32 + self.resources.shared_bytes + SHARED_RESERVED_PER_BLOCK);
        by_threads.min(by_shared).min(MAX_BLOCKS_PER_MULTIPROCESSOR)
    }
}

fn active_blocks(
    state: &mut State,
    out: &Out<c_int>,
    function: Handle,
    block: c_int,
    shared: usize,
) -> Result {
    let function = resolve(state, function)?;
    require(block > 0)?;
    out.set(function.blocks_per_multiprocessor(block as u32, shared) as c_int)
}

/// The largest block that keeps the most threads resident.
fn best_block(
    call: &mut Call,
    [grid, block]: [&Out<c_int>; 2],
    function: Handle,
    shared_for: CUoccupancyB2DSize,
    shared: usize,
    limit: c_int,
) -> Result {
    let function = resolve(call, function)?.clone();
    let limit = match u32::try_from(limit).map_err(|_| INVALID_VALUE)? {
        0 => MAX_THREADS_PER_BLOCK,
        limit => limit.min(MAX_THREADS_PER_BLOCK),
    };
    let best = call.unlocked(|| {
        let sizes = (1..=limit.div_ceil(WARP)).map(|warps| (warps * WARP).min(limit));
        let resident = sizes.map(|threads| {
            // SAFETY: the application gave this function for exactly this use.
            let shared =
                shared_for.map_or(shared, |shared_for| unsafe { shared_for(threads as c_int) });
            (threads, function.blocks_per_multiprocessor(threads, shared))
        });
        resident
            .filter(|&(_, blocks)| blocks > 0)
            .max_by_key(|&(threads, blocks)| threads * blocks)
    });
    let (threads, blocks) = best.unwrap_or((0, 0));
    grid.set((blocks * MULTIPROCESSORS) as c_int)?;
    block.set(threads as c_int)
}
