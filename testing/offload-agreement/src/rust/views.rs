//! The right results of `kernels/views.rs`.

use anyhow::{Context, Result};
use offload::kernel::{Grid, Instance, Vector, f16};
use offload::{Backend, Device};

use super::kernels::views::*;
use super::{Case, same, subgroup_size};

pub const CASES: &[Case] = &[
    ("views in one dimension", views::<100, 1, 1>),
    ("views in three dimensions", views::<7, 3, 5>),
    ("places", places),
    ("tiles of a matrix", |device| {
        tiles::<8, 4, 1>(device, [21, 9, 1])
    }),
    ("tiles of a volume", |device| {
        tiles::<4, 3, 2>(device, [9, 7, 5])
    }),
    ("large tiles", large_tiles),
    ("rows", rows),
    ("windows", windows),
    ("values", values),
    ("vectors", wide),
    ("gaps between variables", gaps),
];

/// The x, y and z of the element at `index`.
fn place_of(index: usize, [width, height, _]: [usize; 3]) -> [usize; 3] {
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}

fn index_of([x, y, z]: [usize; 3], [width, height, _]: [usize; 3]) -> usize {
    (z * height + y) * width + x
}

fn each_axis(value: impl FnMut(usize) -> usize) -> [usize; 3] {
    std::array::from_fn(value)
}

fn views<const X: usize, const Y: usize, const Z: usize>(device: &Device) -> Result<()>
where
    Divide<X, Y, Z>: Instance,
{
    let (queue, kernel) = (device.queue()?, Divide::<X, Y, Z>::load(device)?);
    let (items, lanes) = (X * Y * Z, subgroup_size(device)?);
    for (view, size, len) in
        (0..7).flat_map(|view| [(view, 7, 641), (view, 37, 337), (view, 3, 304)])
    {
        // Which item has element `i` of a chunk of `len`, and what it calls that.
        let owner = |i: usize, len: usize| match view {
            0 => (size..size + 90).contains(&i).then(|| (i - size, 0)),
            1 => Some((i / size, i % size)),
            2 => Some((i % items, i)),
            3 => (i * lanes < items).then_some((i * lanes, i)),
            4 => {
                let (first, column) = (i / size * lanes, i % size);
                (first < items).then(|| (first + column % lanes.min(items - first), column))
            }
            5 => (len - 1 - i < items).then_some((len - 1 - i, i)),
            _ if i < size => (size + 3 * i < len).then_some((i, 0)),
            _ => ((i - size).is_multiple_of(3) && (i - size) / 3 < size)
                .then_some(((i - size) / 3, 1)),
        };
        // The last element is not the kernel's.
        let mut expected = vec![1; len + 1];
        for (group, chunk) in expected[..len].chunks_mut(300).enumerate() {
            for i in 0..chunk.len() {
                if let Some((item, index)) = owner(i, chunk.len()) {
                    mark(&mut chunk[i], group * items + item, index);
                }
            }
        }
        let mut buffer = queue.upload(&vec![1; len + 1])?;
        kernel.launch(&queue, view, size, buffer.slice_mut(..len)?)?;
        same(&queue.download(&buffer)?, &expected)
            .with_context(|| format!("view {view} of {len}"))?;
    }
    Ok(())
}

fn places(device: &Device) -> Result<()> {
    let (queue, lanes) = (device.queue()?, subgroup_size(device)?);
    let (size, grid) = ([5, 3, 2], [2, 4, 3]);
    let expected = Vec::from_iter((0..24 * 30 - 7).map(|global| {
        let (group, item) = (global / 30, global % 30);
        let (place, own) = (place_of(group, grid), place_of(item, size));
        [
            [lanes, 30usize.div_ceil(lanes), group * 30],
            [group, item, global],
            [item / lanes, item % lanes, 3],
            place,
            grid,
            own,
            each_axis(|axis| place[axis] * size[axis] + own[axis]),
        ]
    }));
    let mut output = queue.alloc(expected.len())?;
    Places::load(device)?.launch(&queue, Grid(grid), &mut output)?;
    same(&queue.download(&output)?, &expected)
}

fn tiles<const W: usize, const H: usize, const D: usize>(
    device: &Device,
    extent @ [width, height, depth]: [usize; 3],
) -> Result<()>
where
    Tiles<W, H, D>: Instance,
{
    let (queue, size, len) = (device.queue()?, [W, H, D], width * height * depth);
    let input = queue.upload(&Vec::from_iter(0..len as u16))?;
    let (mut output, shape) = (queue.upload(&vec![[1; 7]; len])?, [width, height]);
    Tiles::<W, H, D>::load(device)?.launch(&queue, (&input, shape), (&mut output, shape))?;
    let expected = Vec::from_iter((0..len).map(|i| {
        let own @ [x, y, z] = place_of(i, extent);
        let mirrored = each_axis(|axis| own[axis] + size[axis] - 1 - 2 * (own[axis] % size[axis]));
        let value = match (0..3).all(|axis| mirrored[axis] < extent[axis]) {
            true => index_of(mirrored, extent),
            false => 9999,
        };
        [x, y, z, width, height, depth, 1 + value].map(|number| number as u16)
    }));
    same(&queue.download(&output)?, &expected)
}

fn large_tiles(device: &Device) -> Result<()> {
    let (queue, extent, tile, items) = (device.queue()?, [23, 11, 4], [10, 5, 3], [4, 2, 2]);
    let mut expected = vec![1; 23 * 11 * 4];
    let mut output = queue.upload(&expected)?;
    LargeTiles::load(device)?.launch(&queue, (&mut output, [23, 11]))?;
    for (i, element) in expected.iter_mut().enumerate() {
        let place = place_of(i, extent);
        let group = index_of(each_axis(|axis| place[axis] / tile[axis]), [3, 3, 2]);
        let item = each_axis(|axis| place[axis] % tile[axis] % items[axis]);
        let step = each_axis(|axis| place[axis] % tile[axis] / items[axis]);
        mark(
            element,
            16 * group + index_of(item, items),
            index_of(step, [4, 4, 3]),
        );
    }
    same(&queue.download(&output)?, &expected)
}

fn bytes(len: usize) -> Vec<u8> {
    Vec::from_iter((0..len).map(|i| (i * i / 3 + 201) as u8))
}

fn rows(device: &Device) -> Result<()> {
    let (queue, kernel) = (device.queue()?, Rows::load(device)?);
    for (width, extra) in [(1, 9), (37, 0), (37, 99), (150, 41)] {
        let (input, extra, mut expected) = (bytes(3 * width), bytes(extra), Vec::new());
        for (index, row) in input.chunks(width).enumerate() {
            let mut reversed = Vec::from_iter(row.iter().rev().copied());
            reversed.resize(150, 0);
            for ((a, b), block) in row.iter().zip(&extra).zip(reversed.chunks_mut(3)) {
                block[2] ^= a & b;
            }
            let start = (index * width) as u8;
            expected.extend((0..width).map(|i| [reversed[i], reversed[149 - i], start]));
        }
        let (input, mut output) = (queue.upload(&input)?, queue.alloc(expected.len())?);
        kernel.launch(
            &queue,
            queue.upload(&extra)?,
            (&input, width),
            (&mut output, width),
        )?;
        same(&queue.download(&output)?, &expected).with_context(|| format!("rows of {width}"))?;
    }
    Ok(())
}

fn values(device: &Device) -> Result<()> {
    let queue = device.queue()?;
    let mut output = queue.alloc(14)?;
    Values::load(device)?.launch(
        &queue,
        201,
        -0.1,
        Grid([7, 1, 2]),
        [-1, 2, -3],
        0xabcd << 56,
        f16::from_f32(1000.0),
        Vector([10.0, 11.0, 12.0, 13.0]),
        std::array::from_fn(|i| 3 * i as u32),
        &mut output,
    )?;
    let tenth = (-0.1f64).to_bits();
    let expected = [
        [201, tenth, -3i64 as u64, 0xabc, 1000, 11, 3 * 246],
        [201, tenth, -1i64 as u64, 0xabc, 1000, 10, 3 * 233],
    ];
    same(&queue.download(&output)?, expected.as_flattened())
}

fn wide(device: &Device) -> Result<()> {
    let (queue, kernel, bytes) = (device.queue()?, Wide::load(device)?, bytes(1500));
    let floats =
        Vec::from_iter((0..70).map(|i| Vector([0.0, 0.25, 0.5, 0.75].map(|x| x + i as f32))));
    let (all, input) = (queue.upload(&bytes)?, queue.upload(&floats)?);
    for range in [0..1500, 3..1491, 17..20, 5..5] {
        let mut output = queue.alloc(floats.len())?;
        kernel.launch(&queue, all.slice(range.clone())?, &input, &mut output)?;
        let total = bytes[range].iter().map(|byte| f32::from(*byte)).sum();
        let expected = floats
            .iter()
            .map(|&Vector([a, b, _, d])| Vector([d, b, total, a]));
        same(&queue.download(&output)?, &Vec::from_iter(expected))?;
    }
    Ok(())
}

/// Otherwise the items of a GPU could disagree. The CPU runs group code once.
fn gaps(device: &Device) -> Result<()> {
    if device.info().backend == Backend::Cpu {
        return Ok(());
    }
    let queue = device.queue()?;
    let mut answers = queue.alloc(64)?;
    EndsMeet::load(device)?.launch(&queue, 1, &mut answers)?;
    same(&queue.download(&answers)?, &[0; 64])
}

fn windows(device: &Device) -> Result<()> {
    let (queue, kernel) = (device.queue()?, Windows::load(device)?);
    let mut output = queue.alloc(29 * 14)?;
    let shifts = [
        [0, 0],
        [-1, 2],
        [3, -5],
        [-20, -9],
        [isize::MAX, 0],
        [isize::MIN, 0],
        [0, isize::MIN],
    ];
    for (shift, [width, height]) in shifts
        .into_iter()
        .zip([[25, 13]; 7])
        .chain([([0, 0], [usize::MAX, 0])])
    {
        let input = Vec::from_iter((100..).take(width * height));
        kernel.launch(
            &queue,
            shift,
            (queue.upload(&input)?, width),
            (&mut output, 29),
        )?;
        let at = |x: usize, y: usize| (x < width && y < height).then(|| input[y * width + x]);
        let expected = (0..29 * 14_usize).map(|i| {
            let found = at(
                (i % 29).wrapping_add_signed(shift[0]),
                (i / 29).wrapping_add_signed(shift[1]),
            );
            [
                found.unwrap_or(7),
                found.unwrap_or(0),
                at(0, i / 29).unwrap_or(0),
            ]
        });
        same(&queue.download(&output)?, &Vec::from_iter(expected))
            .with_context(|| format!("shifted by {shift:?}"))?;
    }
    Ok(())
}
