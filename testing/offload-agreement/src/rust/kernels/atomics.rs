//! Each atomic operation, on a buffer, on a group's chunk and on shared memory.

use offload::kernel::*;

pub const ITEMS: usize = 128;
/// How many cells all the items contend for: one for each operation.
pub const CELLS: usize = 9;

pub trait Number: AtomicValue + PartialEq {
    fn plus(self, other: Self) -> Self;

    /// Applies `and`, `or` and `xor` to a cell each, if the type has them.
    fn update_bits<const GROUP: bool>(self, _cells: &[Atomic<Self, GROUP>]) {}
}

macro_rules! numbers {
    ($($Integer:ty),*; $($Float:ty),*) => {
        $(impl Number for $Integer {
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn update_bits<const GROUP: bool>(self, cells: &[Atomic<Self, GROUP>]) {
                cells[0].fetch_and(self | !0xf0);
                cells[1].fetch_or(self & (1 << (self & 30)));
                cells[2].fetch_xor(self);
            }
        })*
        $(impl Number for $Float {
            fn plus(self, other: Self) -> Self {
                self + other
            }
        })*
    };
}
numbers!(u32, i32, u64, i64; f32, f64);

/// Returns what the sum and the swap replaced.
fn contend<T: Number, const GROUP: bool>(cells: &[Atomic<T, GROUP>], value: T) -> [T; 2] {
    cells[2].fetch_min(value);
    cells[3].fetch_max(value);
    let mut old = cells[4].load();
    while let Err(newer) = cells[4].compare_exchange(old, old.plus(value)) {
        old = newer;
    }
    cells[5].store(value);
    value.update_bits(&cells[6..CELLS]);
    [cells[0].fetch_add(value), cells[1].swap(value)]
}

/// Shared memory starts as `copy` does, and is left there.
#[kernel(<u32>, <i32>, <u64>, <i64>, <f32>, <f64>)]
pub fn update<T: Number>(
    group: &mut Group<ITEMS>,
    values: &Chunk<T, ITEMS>,
    global: &mut Atomics<T>,
    chunk: &mut Chunk<T, CELLS>,
    copy: &mut Chunk<T, CELLS>,
    replaced: &mut Chunk<[[T; 2]; 3], ITEMS>,
) {
    let mut shared = group.shared::<T, CELLS>(|i| copy[i]);
    let cells = (global.atomic(), chunk.atomic(), shared.atomic());
    group.each(
        (values, cells, replaced.per_item()),
        |_, (value, (a, b, c), replaced)| {
            *replaced = [contend(a, value), contend(b, value), contend(c, value)];
        },
    );
    group.each((&shared[..], copy.per_item()), |_, (from, to)| *to = from);
}
