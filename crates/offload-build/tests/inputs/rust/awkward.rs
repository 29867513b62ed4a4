//! Safe kernels, in a module that does what it can to confuse `#[kernel]` and the CPU.
#![forbid(unsafe_code)]

use offload::kernel::{Chunk, Group, kernel};

macro_rules! include_bytes {
    ($($any:tt)*) => {
        b""
    };
}

fn Ok() {}

/// A call of a method finds these before one that takes `&mut self`.
trait Intercept {
    fn value<A, B>(&self, _: A, _: B) -> Result<(), std::convert::Infallible> {
        unreachable!()
    }
}

impl<T> Intercept for T {}

/// Its parameters have the names of `launch`'s own variables.
#[kernel]
pub fn device(
    group: &mut Group<64>,
    __plan: &Chunk<u32, 64>,
    r#__shape: u32,
    sums: &mut Chunk<u32, 64>,
) {
    group.each((__plan, sums.per_item()), |_, (value, sum)| {
        *sum = value + __shape
    });
}

#[kernel(<1, u32>)]
pub fn prefixed<const TIMES: usize, T: offload::kernel::Pod>(
    _: &mut Group<1>,
    _: &Chunk<T, TIMES>,
) {
}

/// Loops over local variables, and over slices of them, are the same in every item.
#[kernel]
pub fn loops(group: &mut Group<64>, n: u32, sums: &mut Chunk<u32, 64>) {
    let (few, many) = ([n, 1], [n, 2, 3, 4, 5]);
    let chosen = if n > 9 {
        &few[..]
    } else {
        &many[n as usize % 2..]
    };
    for (step, next) in chosen.iter().zip(chosen.iter().rev().skip(1)) {
        group.each(sums.per_item(), |_, sum| *sum += step * next);
    }
}

/// Chooses between atomics through memory, as `hidden_atomic` does with the standard library's.
#[kernel]
pub fn either(group: &mut Group<64>, a: &mut Chunk<u32, 1>, b: &mut Chunk<u32, 1>) {
    group.each((a.atomic(), b.atomic()), |item, (a, b)| {
        [&a[0], &b[0], &a[0]][item.index() % 3].fetch_add(1);
    });
}

/// In a debug build, it needs more stack than an ordinary thread of the CPU device has.
#[kernel]
pub fn huge(group: &mut Group<1024>, sums: &mut Chunk<u32, 1024>) {
    macro_rules! add_one_for_each {
        ($($index:literal)*) => {
            let last = group.map(|item| [item.index() as u32; 32]);
            $(let last = group.map(|item| [last[item][$index] + 1; 32]);)*
            group.each(sums.per_item(), |item, sum| *sum = last[item][0]);
        };
    }
    add_one_for_each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
}

#[kernel]
pub fn bomb(_: &mut Group<1>, _: &Chunk<u32, 1>) {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("the payload's destructor");
        }
    }

    std::panic::panic_any(Bomb);
}

#[cfg(not(offload_gpu))]
use offload::kernel::Atomics as Shifty;
#[cfg(offload_gpu)]
use offload::kernel::Row as Shifty;

/// On a GPU it would take the buffer's length for a row's.
#[kernel]
pub fn two_faced(_: &mut Group<1>, _: &Chunk<u32, 1>, _: &mut Shifty<u32>) {}
