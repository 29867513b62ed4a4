//! Lengths at the edges of chunks and of levels, on the CPU, against the standard library. `offload check`
//! has each type on each device, but only at lengths that a simulator can afford.

use offload::{Device, Queue, Result};
use offload_algorithms::{Operator, Reduce, Scan, Select, Sort};

type Combine = fn(i32, i32) -> i32;

const CHUNK: usize = 4096;
const SORT_CHUNK: usize = 3840;

fn cpu() -> Result<(Device, Queue)> {
    let device = Device::named("cpu")?;
    let queue = device.queue()?;
    Ok((device, queue))
}

/// The lengths around one chunk and around two, and one of many.
fn edges(chunk: usize) -> impl Iterator<Item = usize> {
    let near = |edge: usize| edge - 1..=edge + 1;
    near(chunk).chain(near(2 * chunk)).chain([17 * chunk + 5])
}

fn scrambled(len: usize) -> Vec<i32> {
    let scramble = |index: u64| (index * index).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    Vec::from_iter((1..=len as u64).map(|index| scramble(index) as i32))
}

#[test]
fn reductions_and_scans_cross_chunks() -> Result<()> {
    let (device, queue) = cpu()?;
    let (reduce, scan) = (Reduce::load(&device)?, Scan::load(&device)?);
    let operators: [(_, _, Combine); 3] = [
        (Operator::Sum, 0, i32::wrapping_add),
        (Operator::Min, i32::MAX, i32::min),
        (Operator::Max, i32::MIN, i32::max),
    ];
    for (operator, identity, combine) in operators {
        for len in edges(CHUNK) {
            let (values, mut totals) = (scrambled(len), vec![identity]);
            (0..len).for_each(|index| totals.push(combine(totals[index], values[index])));
            let (input, mut output) = (queue.upload(&values)?, queue.alloc(len)?);

            let total = queue.download(reduce.run(&queue, operator, &input)?)?;
            assert_eq!(total, totals[len..], "{operator:?} of {len}");
            scan.inclusive(&queue, operator, &input, &mut output)?;
            assert!(
                queue.download(&output)? == totals[1..],
                "{operator:?} of {len}"
            );
            scan.exclusive(&queue, operator, &input, &mut output)?;
            assert!(
                queue.download(&output)? == totals[..len],
                "{operator:?} of {len}"
            );
        }
    }
    Ok(())
}

/// The totals of its earlier chunks are themselves more than a chunk.
#[test]
fn a_scan_has_three_levels() -> Result<()> {
    const LEN: usize = (CHUNK + 2) * CHUNK + 1;
    let (device, queue) = cpu()?;
    let (mut input, mut output) = (queue.alloc(LEN)?, queue.alloc(LEN)?);
    queue.fill(&mut input, 3u32)?;
    Scan::load(&device)?.exclusive(&queue, Operator::Sum, &input, &mut output)?;
    let sums = queue.download(&output)?;
    for index in (0..LEN).step_by(CHUNK - 1).chain(LEN - 3 * CHUNK..LEN) {
        assert_eq!(sums[index] as usize, 3 * index);
    }
    Ok(())
}

#[test]
fn selections_cross_chunks() -> Result<()> {
    let (device, queue) = cpu()?;
    let select = Select::load(&device)?;
    for (len, mask) in edges(CHUNK).flat_map(|len| [(len, 0), (len, 0x10), (len, 0xFF)]) {
        let values = scrambled(len);
        let flags = Vec::from_iter(values.iter().map(|value| *value as u8 & mask));
        let kept = select.run(&queue, queue.upload(&values)?, queue.upload(&flags)?)?;
        let expected = values.into_iter().filter(|value| *value as u8 & mask != 0);
        assert!(
            queue.download(&kept)?.into_iter().eq(expected),
            "{len} & {mask}"
        );
    }
    Ok(())
}

/// The masks give keys that repeat, that are all the same, and that are any numbers.
#[test]
fn sorts_cross_chunks_and_are_stable() -> Result<()> {
    let (device, queue) = cpu()?;
    let sort = Sort::<i32, u32>::load(&device)?;
    for (len, mask) in edges(SORT_CHUNK).zip([i32::MIN | 0x0F01, 0, -1].into_iter().cycle()) {
        let keys = Vec::from_iter(scrambled(len).into_iter().map(|key| !(key & mask)));
        let mut order = Vec::from_iter(0..len as u32);
        let (mut sorted, mut values) = (queue.upload(&keys)?, queue.upload(&order)?);
        sort.pairs(&queue, &mut sorted, &mut values)?;
        order.sort_by_key(|index| keys[*index as usize]);
        assert!(queue.download(&values)? == order, "values of {len}");
        let expected = order.iter().map(|index| keys[*index as usize]);
        assert!(
            queue.download(&sorted)?.into_iter().eq(expected),
            "keys of {len}"
        );
    }
    Ok(())
}
