//! What `kernels/atomics.rs` must leave, in whatever order its items run.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use offload::Device;
use offload::kernel::Instance;

use super::kernels::atomics::{CELLS, ITEMS, Number, Update};
use super::{Case, same};

macro_rules! integers {
    ($T:ident) => {
        (concat!("atomics of ", stringify!($T)), |device| {
            let bits = |[and, or, xor]: [$T; 3], value: $T| {
                [
                    and & (value | !0xf0),
                    or | value & (1 << (value & 30)),
                    xor ^ value,
                ]
            };
            check(device, |rng| rng.$T(..) | 0x50, bits)
        })
    };
}

/// These multiples of `$unit` have exact sums.
macro_rules! floats {
    ($T:ident, $what:literal, $unit:expr) => {
        (concat!("atomics of ", $what, stringify!($T)), |device| {
            check(
                device,
                |rng| $T::from(rng.i16(-999..999) | 1) * $unit,
                |cells, _| cells,
            )
        })
    };
}

pub const CASES: &[Case] = &[
    integers!(u32),
    integers!(i32),
    integers!(u64),
    integers!(i64),
    floats!(f32, "", 0.25),
    floats!(f64, "", 0.25),
    floats!(f32, "subnormal ", f32::from_bits(1)),
    floats!(f64, "subnormal ", f64::from_bits(1)),
];

type Bits<T> = fn([T; 3], T) -> [T; 3];

fn check<T: Number + PartialOrd + Debug>(
    device: &Device,
    random: fn(&mut Rng) -> T,
    bits: Bits<T>,
) -> Result<()>
where
    Update<T>: Instance,
{
    let (queue, mut rng) = (device.queue()?, Rng::with_seed(0));
    let values = Vec::from_iter((0..2 * ITEMS - 9).map(|_| random(&mut rng)));
    let start = [(); CELLS].map(|()| random(&mut rng));
    let (mut global, mut replaced) = (queue.upload(&start)?, queue.alloc(values.len())?);
    let twice = [start; 2].concat();
    let (mut chunks, mut shared) = (queue.upload(&twice)?, queue.upload(&twice)?);
    let input = queue.upload(&values)?;
    Update::<T>::load(device)?.launch(
        &queue,
        &input,
        &mut global,
        &mut chunks,
        &mut shared,
        &mut replaced,
    )?;

    let replaced = queue.download(&replaced)?;
    let memories = [
        ("a buffer", global, values.len()),
        ("a chunk", chunks, ITEMS),
        ("shared memory", shared, ITEMS),
    ];
    for (index, (name, cells, items)) in memories.into_iter().enumerate() {
        let replaced = Vec::from_iter(replaced.iter().map(|all| all[index]));
        let parts = values.chunks(items).zip(replaced.chunks(items));
        for (cells, (values, replaced)) in queue.download(&cells)?.chunks(CELLS).zip(parts) {
            check_cells(start, cells, values, replaced, bits).context(name)?;
        }
    }
    Ok(())
}

fn check_cells<T: Number + PartialOrd + Debug>(
    start: [T; CELLS],
    found: &[T],
    values: &[T],
    replaced: &[[T; 2]],
    bits: Bits<T>,
) -> Result<()> {
    let expected = values.iter().fold(start, |cells, &value| {
        let [sum, _, min, max, exchanged, _, and, or, xor] = cells;
        let [and, or, xor] = bits([and, or, xor], value);
        let min = if value < min { value } else { min };
        let max = if value > max { value } else { max };
        let (sum, exchanged) = (sum.plus(value), exchanged.plus(value));
        [sum, found[1], min, max, exchanged, found[5], and, or, xor]
    });
    same(found, &expected)?;
    ensure!(values.contains(&found[5]), "no item stored {:?}", found[5]);

    // Each value that a cell has had was replaced once, or is its last.
    for (cell, name) in ["fetch_add", "swap"].into_iter().enumerate() {
        let olds = replaced.iter().map(|both| both[cell]);
        let news = (olds.clone().zip(values)).map(|(old, &value)| [old.plus(value), value][cell]);
        let mut lists = [
            Vec::from_iter(olds.chain([found[cell]])),
            Vec::from_iter(news.chain([start[cell]])),
        ];
        for list in &mut lists {
            list.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        }
        same(&lists[0], &lists[1]).with_context(|| format!("what `{name}` returned"))?;
    }
    Ok(())
}
