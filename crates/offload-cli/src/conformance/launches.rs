//! Grids of every shape, and what each item learns of its place.

use std::array;

use anyhow::{Result, ensure};
use offload::{ErrorKind, Launch};
use offload_kernels::conformance::{ADD, CALL_HELPER, COORDINATES, EMPTY, ONE_ITEM, Place};

use super::compare::{refused, same};
use super::rig::{GROUP, Rig, floats, sums, words};
use super::skip;

cases![
    one_dimension,
    two_dimensions,
    three_dimensions,
    largest_group,
    many_groups,
    partial_last_group,
    empty_grid,
    function_call,
    over_the_limits,
    occupancy,
];

fn one_dimension(rig: &Rig) -> Result<()> {
    coordinates(rig, [1], [1])?;
    coordinates(rig, [7], [33])
}

fn two_dimensions(rig: &Rig) -> Result<()> {
    coordinates(rig, [3, 5], [8, 4])?;
    coordinates(rig, [1, 2], [1, 7])
}

fn three_dimensions(rig: &Rig) -> Result<()> {
    coordinates(rig, [2, 3, 4], [5, 3, 2])?;
    coordinates(rig, [1, 1, 3], [1, 1, 4])
}

fn largest_group(rig: &Rig) -> Result<()> {
    let limits = *rig.kernel(COORDINATES)?.limits();
    coordinates(rig, [3], [limits.group_items.min(limits.group_size[0])])
}

fn coordinates<const N: usize>(rig: &Rig, groups: [u32; N], size: [u32; N]) -> Result<()> {
    let padded = |axes: [u32; N]| array::from_fn(|axis| axes.get(axis).copied().unwrap_or(1));
    let (group_count, group_size): ([u32; 3], [u32; 3]) = (padded(groups), padded(size));
    let [width, height, depth] = array::from_fn(|axis| group_count[axis] * group_size[axis]);
    let place = |index| {
        let global = [
            index % width,
            index / width % height,
            index / width / height,
        ];
        Place {
            item: array::from_fn(|axis| global[axis] % group_size[axis]),
            group: array::from_fn(|axis| global[axis] / group_size[axis]),
            group_size,
            group_count,
        }
    };
    let expected: Vec<_> = (0..width * height * depth).map(place).collect();

    let (kernel, mut places) = (
        rig.kernel(COORDINATES)?,
        rig.queue.alloc_zeroed(expected.len())?,
    );
    // SAFETY: there is a place for each item of the grid.
    unsafe {
        rig.queue
            .launch(&kernel, Launch::groups(groups, size), (&mut places,))
    }?;
    same(
        format!("{groups:?} groups of {size:?}"),
        &rig.queue.download(&places)?,
        &expected,
    )
}

/// More groups than 16 bits count.
fn many_groups(rig: &Rig) -> Result<()> {
    const GROUPS: u32 = 70_001;
    let kernel = rig.kernel(ONE_ITEM)?;
    let limit = kernel.limits().groups[0];
    if limit < GROUPS {
        return skip(format!("the device takes only {limit} groups"));
    }
    let mut visits = rig.queue.alloc_zeroed(GROUPS as usize)?;
    // SAFETY: there is a counter for each group.
    unsafe {
        rig.queue
            .launch(&kernel, Launch::groups([GROUPS, 1], [2, 2]), (&mut visits,))
    }?;
    same(
        "the visits",
        &rig.queue.download(&visits)?,
        &vec![1; GROUPS as usize],
    )
}

fn partial_last_group(rig: &Rig) -> Result<()> {
    for len in [1, 63, 64, 65, 1000] {
        let (values, mut expected) = (floats(len), floats(len + GROUP as usize));
        let (input, mut output) = (rig.queue.upload(&values)?, rig.queue.upload(&expected)?);
        rig.add(&rig.queue, &mut output, &input, &input)?;
        expected[..len].copy_from_slice(&sums(&values, &values));
        same(
            format!("{len} items"),
            &rig.queue.download(&output)?,
            &expected,
        )?;
    }
    Ok(())
}

fn empty_grid(rig: &Rig) -> Result<()> {
    let (kernel, mut visits) = (rig.kernel(ONE_ITEM)?, rig.queue.alloc_zeroed(2)?);
    for groups in [[0, 1, 1], [2, 0, 1], [2, 1, 0], [1, 1, 1]] {
        // SAFETY: there is a counter for each group.
        unsafe {
            rig.queue.launch(
                &kernel,
                Launch::groups(groups, [GROUP, 1, 1]),
                (&mut visits,),
            )
        }?;
    }
    same("the visits", &rig.queue.download(&visits)?, &[1, 0])
}

fn function_call(rig: &Rig) -> Result<()> {
    fn gcd(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    const OTHER: u32 = 720_720;
    let (kernel, values) = (rig.kernel(CALL_HELPER)?, words(500));
    let mut buffer = rig.queue.upload(&values)?;
    // SAFETY: the kernel updates the 500 values, one per item.
    unsafe {
        rig.queue.launch(
            &kernel,
            Launch::linear(500, GROUP),
            (&mut buffer, OTHER, 500),
        )
    }?;
    let expected: Vec<_> = values.iter().map(|&value| gcd(value, OTHER)).collect();
    same("the divisors", &rig.queue.download(&buffer)?, &expected)
}

fn over_the_limits(rig: &Rig) -> Result<()> {
    let kernel = rig.kernel(EMPTY)?;
    let limits = kernel.limits();
    // SAFETY: the kernel does nothing.
    let launch = |launch| unsafe { rig.queue.launch(&kernel, launch, ()) };
    for (what, shape) in [
        (
            "too large a group",
            Launch::linear(1, limits.group_items + 1),
        ),
        ("a group of no items", Launch::linear(1, 0)),
        (
            "too many groups",
            Launch::groups([1, u64::from(limits.groups[1]) + 1], [1, 1]),
        ),
        (
            "too much shared memory",
            Launch::linear(1, 1).shared_bytes(limits.shared_bytes as usize + 1),
        ),
    ] {
        refused(what, launch(shape), ErrorKind::InvalidInput)?;
    }
    Ok(launch(Launch::linear(1, 1))?)
}

fn occupancy(rig: &Rig) -> Result<()> {
    let kernel = rig.kernel(ADD)?;
    let (size, limits) = (kernel.suggested_group_size(0)?, kernel.limits());
    ensure!(
        (1..=limits.group_items).contains(&size),
        "groups of {size} are outside {limits:?}"
    );
    let plain = kernel.max_active_groups(size, 0)?;
    let hungry = kernel.max_active_groups(size, limits.shared_bytes as usize)?;
    ensure!(
        (1..=plain).contains(&hungry),
        "a compute unit runs {plain} groups of {size}, and {hungry} with all its shared memory"
    );

    let values = floats(5000);
    let (input, mut output) = (rig.queue.upload(&values)?, rig.queue.alloc(5000)?);
    // SAFETY: `add` touches the 5000 elements of each, one per item.
    unsafe {
        rig.queue.launch(
            &kernel,
            Launch::linear(5000, size),
            (&input, &input, &mut output, 5000),
        )
    }?;
    same(
        "with the suggested size",
        &rig.queue.download(&output)?,
        &sums(&values, &values),
    )
}
