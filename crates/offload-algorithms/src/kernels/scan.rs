//! The kernels of reductions and scans.

use offload::kernel::{Chunk, kernel};

use super::{BLOCK, CHUNK, Group, ITEMS, Number, Operator, block};

/// Calls `$body` with the operator's identity and its function. Each operator gets a copy, so that no
/// loop asks which it is.
macro_rules! with_operator {
    ($code:expr, $body:ident($($argument:expr),*)) => {
        match Operator::from_code($code) {
            Operator::Sum => $body($($argument,)* T::identity(Operator::Sum), |a, b| a.combine(b, Operator::Sum)),
            Operator::Min => $body($($argument,)* T::identity(Operator::Min), |a, b| a.combine(b, Operator::Min)),
            Operator::Max => $body($($argument,)* T::identity(Operator::Max), |a, b| a.combine(b, Operator::Max)),
        }
    };
}

/// Combines each chunk into one value.
#[kernel(<u32>, <i32>, <f32>, <u64>, <i64>, <f64>)]
pub fn reduce_chunks<T: Number>(
    group: &mut Group,
    operator: u32,
    input: &Chunk<T, CHUNK>,
    totals: &mut Chunk<T, 1>,
) {
    let total = with_operator!(operator, reduce(group, input));
    group.each(totals.per_item(), |_, slot| *slot = total);
}

#[inline(always)]
fn reduce<T: Number>(
    group: &mut Group,
    input: &[T],
    identity: T,
    combine: impl Fn(T, T) -> T + Sync,
) -> T {
    let mut totals = group.map(|_| identity);
    for row in input.chunks(ITEMS) {
        group.each((&mut totals, row), |_, (total, value)| {
            *total = combine(*total, value)
        });
    }
    group.reduce(&totals, combine)
}

/// Scans each chunk. `ends` has the combination of all the input up to the end of each earlier chunk.
#[kernel(<u32>, <i32>, <f32>, <u64>, <i64>, <f64>)]
pub fn scan_chunks<T: Number>(
    group: &mut Group,
    [operator, is_inclusive]: [u32; 2],
    input: &Chunk<T, CHUNK>,
    ends: &[T],
    output: &mut Chunk<T, CHUNK>,
) {
    let start = ends.get(group.index().wrapping_sub(1)).copied();
    with_operator!(
        operator,
        scan(group, is_inclusive != 0, input, start, output)
    );
}

#[inline(always)]
fn scan<T: Number>(
    group: &mut Group,
    is_inclusive: bool,
    input: &[T],
    start: Option<T>,
    output: &mut Chunk<T, CHUNK>,
    identity: T,
    combine: impl Fn(T, T) -> T + Sync,
) {
    let totals = group.map(|item| block(input, item).iter().copied().fold(identity, &combine));
    let (starts, _) = group.scan(&totals, start.unwrap_or(identity), &combine);
    group.each(output.blocks(BLOCK), |item, output| {
        let mut before = starts[item];
        for (output, value) in output.iter_mut().zip(block(input, item)) {
            let after = combine(before, *value);
            *output = if is_inclusive { after } else { before };
            before = after;
        }
    });
}
