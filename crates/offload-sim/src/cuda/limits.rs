//! A context's resource limits. CPU builds have no use for them, so they are only remembered.

use cuda_sys::{CUlimit as Limit, CUresult};

use super::context;
use super::entry::{Failure, INVALID_VALUE, Out, Result};
use crate::engine::State;

exports! {
    3010 fn cuCtxGetLimit(out: Out<usize>, which: Limit) = |call| out.set(*limit(call, which)?);
    3010 fn cuCtxSetLimit(which: Limit, bytes: usize) = |call| limit(call, which).map(|limit| *limit = bytes);
}

fn limit(state: &mut State, which: Limit) -> Result<&mut usize> {
    let context = context::current(state)?.handle;
    let default = match which {
        Limit::CU_LIMIT_STACK_SIZE => 1 << 10,
        Limit::CU_LIMIT_PRINTF_FIFO_SIZE => 1 << 20,
        Limit::CU_LIMIT_MALLOC_HEAP_SIZE => 8 << 20,
        Limit(other) if other < Limit::CU_LIMIT_MAX.0 => {
            return Err(Failure(CUresult::CUDA_ERROR_UNSUPPORTED_LIMIT));
        }
        _ => return Err(INVALID_VALUE),
    };
    let limits = &mut context::active(state, context)?.limits;
    Ok(limits.entry(which.0).or_insert(default))
}
