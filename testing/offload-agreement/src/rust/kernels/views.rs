//! Each view and each kind of parameter. Most store who wrote an element, and which they took it for.

use offload::kernel::*;

/// Adds to an element, so that a second write would show.
pub fn mark(element: &mut u64, item: usize, index: usize) {
    *element += (1 + item as u64) << 32 | (index as u64) << 8;
}

/// Its last subgroup is not whole on any device.
#[kernel(<100, 1, 1>, <7, 3, 5>)]
pub fn divide<const X: usize, const Y: usize, const Z: usize>(
    group: &mut Group<X, Y, Z>,
    view: u8,
    size: usize,
    chunk: &mut Chunk<u64, 300>,
) {
    match view {
        0 => group.each(chunk.part_mut(size..size + 90).per_item(), |item, own| {
            mark(own, item.global(), 0)
        }),
        1 => group.each(chunk.blocks(size), |item, block| {
            (block.iter_mut().enumerate()).for_each(|(i, own)| mark(own, item.global(), i))
        }),
        2 => group.each(chunk.strided(), |item, share| {
            share.for_each(|(i, own)| mark(own, item.global(), i))
        }),
        3 => group.each(chunk.per_subgroup(), |item, own| {
            mark(own, item.global(), item.subgroup())
        }),
        4 => group.each(chunk.subgroup_rows(size), |item, share| {
            share.for_each(|(i, own)| mark(own, item.global(), i))
        }),
        5 => group.each(chunk.raw(), |item, all| {
            if let Some(i) = all.len().checked_sub(1 + item.index()) {
                // SAFETY: the index is below the length, and is this item's alone.
                mark(unsafe { all.cast().add(i).as_mut() }, item.global(), i);
            }
        }),
        _ => {
            let (front, back) = chunk.split_at_mut(size);
            group.each((front.per_item(), back.blocks(3)), |item, (own, block)| {
                mark(own, item.global(), 0);
                mark(&mut block[0], item.global(), 1);
            });
        }
    }
}

/// What each item is told about itself.
#[kernel]
pub fn places(group: &mut Group<5, 3, 2>, grid: Grid, output: &mut Chunk<[[usize; 3]; 7], 30>) {
    let (place, groups) = (group.place(), group.grid());
    let (index, start) = (group.index(), output.start());
    let sizes = [group.subgroup_size(), group.subgroups(), start];
    group.each(output.per_item(), |item, own| {
        let numbers = [index, item.index(), item.global()];
        let lanes = [item.subgroup(), item.lane(), grid.0[2]];
        *own = [
            sizes,
            numbers,
            lanes,
            place,
            groups,
            item.place(),
            item.global_place(),
        ];
    });
}

/// Mirrors each tile, and adds the places of the tile and of the item.
#[kernel(<8, 4, 1>, <4, 3, 2>)]
pub fn tiles<const W: usize, const H: usize, const D: usize>(
    group: &mut Group<W, H, D>,
    input: &Tile<u16, W, H, D>,
    output: &mut Tile<[u16; 7], W, H, D>,
) {
    let ([left, top, front], [width, height, depth]) = (output.origin(), input.extent());
    group.each(output.per_item(), |item, own| {
        let [x, y, z] = item.place();
        let mirrored = input.get([W - 1 - x, H - 1 - y, D - 1 - z]);
        let numbers = [left + x, top + y, front + z, width, height, depth];
        own[..6].copy_from_slice(&numbers.map(|number| number as u16));
        own[6] += mirrored.unwrap_or(9999);
    });
}

/// A tile that is not a whole number of groups.
#[kernel]
pub fn large_tiles(group: &mut Group<4, 2, 2>, output: &mut Tile<u64, 10, 5, 3>) {
    group.each(output.strided(), |item, mut part| {
        for step in 0..4 * 4 * 3 {
            if let Some(own) = part.get_mut([step % 4, step / 4 % 4, step / 16]) {
                mark(own, item.global(), step);
            }
        }
    });
}

/// Reverses each row through shared memory, and adds to it what the items read as views.
#[kernel]
pub fn rows(group: &mut Group<64>, extra: &[u8], input: &Row<u8>, output: &mut Row<[u8; 3]>) {
    let mut reversed = group.shared::<u8, 150>(|i| input.iter().rev().nth(i).map_or(0, |x| *x));
    group.each((input, extra, reversed.blocks(3)), |_, (a, b, block)| {
        block[2] ^= a & b;
    });
    let start = input.start() as u8;
    group.each(output.strided(), |_, share| {
        share.for_each(|(i, own)| *own = [reversed[i], reversed[149 - i], start]);
    });
}

/// Values of each size and alignment, and a grid that no buffer gives.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn values(
    group: &mut Group<1>,
    a: u8,
    b: f64,
    _: Grid,
    c: [i16; 3],
    d: u128,
    e: f16,
    f: Vector<f32, 4>,
    table: [u32; 300],
    output: &mut Atomics<u64>,
) {
    let index = group.index();
    let all = [
        a.into(),
        b.to_bits(),
        c[index % 3] as u64,
        (d >> 60) as u64,
        e.to_f32() as u64,
        f[index % 4] as u64,
        table[index * 41 % 300].into(),
    ];
    group.each(output.atomic(), |_, output| {
        output[index].store(all[index % 7]);
    });
}

/// Sums the bytes wherever they start, and swaps the ends of each vector.
#[kernel]
pub fn wide(
    group: &mut Group<64>,
    bytes: &[u8],
    floats: &Chunk<Vector<f32, 4>, 64>,
    output: &mut Chunk<Vector<f32, 4>, 64>,
) {
    let (head, middle, tail) = vectors::<u8, 16>(bytes);
    let sum = |bytes: &[u8]| bytes.iter().map(|byte| u32::from(*byte)).sum::<u32>();
    let own = group.map(|item| {
        item.share_of(middle.len())
            .map(|i| sum(&{ middle[i] }.0))
            .sum()
    });
    let total = group.reduce(&own, u32::wrapping_add) + sum(head) + sum(tail);
    group.each(
        (floats, output.per_item()),
        |_, (Vector([a, b, _, d]), own)| {
            *own = Vector([d, b, total as f32, a]);
        },
    );
}

/// Whether either of two variables ends where the other starts.
#[kernel]
pub fn ends_meet(group: &mut Group<64>, pick: usize, answers: &mut Chunk<u32, 64>) {
    let (a, b) = ([pick; 4], [pick + 1; 4]);
    let (a, b) = (a.as_ptr_range(), b.as_ptr_range());
    let ends = [a.start, a.end, b.start, b.end];
    let meet = |end: usize| ends[end % 4] == ends[(end + 1) % 4];
    let answer = u32::from(meet(pick) || meet(pick + 2));
    group.each(answers.per_item(), |_, own| *own = answer);
}

/// What each item finds in a shifted window with padding, in one without, and at the start of its row.
#[kernel]
pub fn windows(
    group: &mut Group<8, 4>,
    shift: [isize; 2],
    input: &Matrix<u32>,
    output: &mut Tile<[u32; 3], 8, 4>,
) {
    let [left, top, _] = output.origin();
    let window = input.window([left, top]).shifted(shift);
    group.each((window.or(7), output.per_item()), |item, (found, own)| {
        let row = input.row(item.global_place()[1]);
        *own = [found, 0, row.first().map_or(0, |first| *first)];
    });
    group.each((window, output.per_item()), |_, (found, own)| {
        own[1] = found
    });
}
