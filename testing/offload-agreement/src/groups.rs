//! The right results of the kernels in `kernels/groups.c`.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use fastrand::Rng;
use offload::bytemuck::Pod;
use offload::{Device, ErrorKind, In, InOut, KernelName, Launch, Module, Queue};

use crate::Report;
use crate::kernels::groups as kernels;

/// Sizes on both sides of each hardware width, and in several dimensions.
const SIZES: [[u32; 3]; 9] = [
    [1, 1, 1],
    [5, 1, 1],
    [17, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [64, 1, 1],
    [95, 1, 1],
    [7, 3, 5],
    [16, 16, 1],
];
const GROUPS: u32 = 3;

type Reduce<T> = KernelName<'static, (In<T>, InOut<[T; 6]>, u32)>;

pub(crate) fn check(device: &Device, report: &mut Report) -> Result<()> {
    // SAFETY: the image is this crate's own build output.
    let module = &unsafe { device.load(kernels::IMAGE) }?;
    let queue = &device.queue()?;
    macro_rules! integers {
        ($($kernel:ident $type:ident),*) => {$(
            let operators = [$type::wrapping_add, $type::min, $type::max];
            let outcome = reduce(module, queue, kernels::$kernel, operators, |rng, _| rng.$type(..));
            report.record(stringify!($kernel), outcome);
        )*};
    }
    macro_rules! floats {
        ($($kernel:ident $type:ident),*) => {$(
            let operators: [fn($type, $type) -> $type; 3] = [
                |a, b| a + b,
                |a, b| if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() { a } else { b },
                |a, b| if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_gt() { a } else { b },
            ];
            // A sum of the first group's values depends on its order.
            let value = |rng: &mut Rng, group| match group {
                0 => (rng.$type() - 0.5) * (1 << rng.u8(..20)) as $type,
                1 => [$type::NAN, rng.$type(), -rng.$type()][rng.usize(..3)],
                _ => [0.0, -0.0][rng.usize(..2)],
            };
            report.record(stringify!($kernel), reduce(module, queue, kernels::$kernel, operators, value));
        )*};
    }
    integers!(REDUCE_INT32_T i32, REDUCE_UINT32_T u32, REDUCE_INT64_T i64, REDUCE_UINT64_T u64);
    floats!(REDUCE_FLOAT f32, REDUCE_DOUBLE f64);
    for (name, size) in [
        (kernels::ROW, [40, 1, 1]),
        (kernels::TILE, [16, 8, 1]),
        (kernels::BOX, [5, 3, 7]),
    ] {
        let outcome = require_size(module, queue, name, size);
        report.record(&format!("groups of {size:?}"), outcome);
    }
    Ok(())
}

fn reduce<T: Pod + Debug>(
    module: &Module,
    queue: &Queue,
    name: Reduce<T>,
    operators: [fn(T, T) -> T; 3],
    value: fn(&mut Rng, usize) -> T,
) -> Result<()> {
    let kernel = module.kernel(name)?;
    ensure!(kernel.required_group_size().is_none());
    let limits = kernel.limits();
    let largest = [limits.group_items.min(limits.group_size[0]), 1, 1];
    let mut rng = Rng::with_seed(0);
    for size in SIZES.into_iter().chain([largest]) {
        let items = size.iter().product::<u32>() as usize;
        let values = (0..GROUPS as usize * items).map(|i| value(&mut rng, i / items));
        let values: Vec<T> = values.collect();
        let (input, mut output) = (queue.upload(&values)?, queue.alloc(values.len())?);
        let launch = Launch::groups([GROUPS, 1, 1], size);
        // SAFETY: each item reads its value and writes its results.
        unsafe { queue.launch(&kernel, launch, (&input, &mut output, 2)) }?;

        let expected = (values.chunks(items)).flat_map(|group| results(group, operators));
        for (i, (found, expected)) in queue.download(&output)?.iter().zip(expected).enumerate() {
            // As text, all NaNs are equal and the two zeros are not.
            let (found, expected) = (format!("{found:?}"), format!("{expected:?}"));
            ensure!(
                found == expected,
                "in groups of {size:?}, item {i} has {found}, not {expected}"
            );
        }
    }
    Ok(())
}

/// What each item of a group stores.
fn results<T: Copy>(group: &[T], operators: [fn(T, T) -> T; 3]) -> Vec<[T; 6]> {
    let of_subgroups = operators.map(|operator| {
        let totals = group.chunks(32).map(|lanes| tree(lanes, 1, operator));
        totals.collect::<Vec<_>>()
    });
    let of_group = [0, 1, 2].map(|i| of_subgroups[i].iter().copied().reduce(operators[i]));
    let [sum, least, greatest] = of_group.map(|total| total.expect("a group has an item"));
    let of_item = |item: usize| {
        let [a, b, c] = of_subgroups.each_ref().map(|totals| totals[item / 32]);
        [a, b, c, sum, least, greatest]
    };
    (0..group.len()).map(of_item).collect()
}

/// Combines every `step`th lane: the even ones among them, and then the odd ones.
fn tree<T: Copy>(lanes: &[T], step: usize, operator: fn(T, T) -> T) -> T {
    if lanes.len() <= step {
        return lanes[0];
    }
    let [even, odd] = [lanes, &lanes[step..]].map(|lanes| tree(lanes, 2 * step, operator));
    operator(even, odd)
}

fn require_size(
    module: &Module,
    queue: &Queue,
    name: KernelName<'_, (InOut<[u32; 2]>,)>,
    size @ [x, y, z]: [u32; 3],
) -> Result<()> {
    let kernel = module.kernel(name)?;
    let reported = kernel.required_group_size();
    ensure!(reported == Some(size), "it requires {reported:?}");
    let items = x * y * z;
    let mut output = queue.alloc(2 * items as usize)?;
    // SAFETY: each item writes its own element, and no group has more items than there are elements.
    let mut launch =
        |size| unsafe { queue.launch(&kernel, Launch::groups([1; 3], size), (&mut output,)) };
    for other in [[x - 1, y, z], [y, x, z], [x, y, 2 * z]] {
        let outcome = launch(other).map_err(|error| error.kind());
        ensure!(
            outcome == Err(ErrorKind::InvalidInput),
            "groups of {other:?} gave {outcome:?}"
        );
    }
    launch(size)?;
    let found = queue.download(output.slice(..items as usize)?)?;
    let expected = (0..items).map(|index| [index, (0..items).sum()]);
    ensure!(found.iter().copied().eq(expected), "it stored {found:?}");
    Ok(())
}
