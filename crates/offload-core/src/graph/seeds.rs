//! The memory that a graph's fills copy from, where the driver may not take their patterns.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::step::{Extent, Step};
use crate::context::SharedContext;
use crate::queue::fill::SEED_BYTES;
use crate::tracking::resource::Resource;
use crate::{AnyContext, Result};

/// What a graph's seeds share, beyond one repeat of each pattern. Halving a seed adds one copy.
const BUDGET_BYTES: usize = 64 << 10;

/// Gives a seed to each fill that may need one, and returns the memory that they are in.
///
/// That is pinned memory, which the host can write with no queue. Equal patterns share a seed.
pub(super) fn supply(context: &Arc<SharedContext>, steps: &mut [Step]) -> Result<Option<Resource>> {
    let mut fills_by_pattern = BTreeMap::<&[u8], Vec<_>>::new();
    for step in steps {
        if let Step::Fill {
            target,
            pattern,
            seed,
        } = step
            && let target = target.span()
            && !context.driver.always_fills(target.address, pattern.len())
        {
            let fills = fills_by_pattern.entry(pattern).or_default();
            fills.push((target.len, seed));
        }
    }
    let Some(share) = BUDGET_BYTES.checked_div(fills_by_pattern.len()) else {
        return Ok(None);
    };
    let (mut bytes, mut places) = (Vec::new(), Vec::new());
    for (pattern, fills) in fills_by_pattern {
        let longest = fills.iter().map(|(len, _)| *len).max().unwrap_or(0);
        let repeats = (longest.min(share).min(SEED_BYTES) / pattern.len()).max(1);
        for (target_len, seed) in fills {
            places.push((seed, bytes.len(), target_len.min(repeats * pattern.len())));
        }
        bytes.extend(pattern.repeat(repeats));
    }
    let mut memory = AnyContext::from_shared(context).alloc_pinned(bytes.len())?;
    memory.write()?.copy_from_slice(&bytes);
    for (seed, start, len) in places {
        *seed = Some(Extent::of(memory.span().part(start, len)));
    }
    Ok(Some(memory.resource.clone()))
}
