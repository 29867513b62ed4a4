//! `offload-algorithms`, against the standard library.

use anyhow::Result;
use offload::bytemuck::cast_slice;
use offload_algorithms::{Operator, Reduce, Scan, Select, Sort};

use super::compare::same;
use super::rig::{Rig, floats, words};
use super::skip;

cases![
    reduce_and_scan_32_bits,
    reduce_and_scan_64_bits,
    reduce_and_scan_doubles,
    select,
    sort_keys,
    sort_pairs
];

/// The longest has more than one chunk.
const LENGTHS: [usize; 3] = [0, 1, 4500];

/// Scrambled bits, which can be any number.
fn any<T: offload::bytemuck::Pod>(len: usize) -> Vec<T> {
    offload::bytemuck::pod_collect_to_vec(&words(len * size_of::<T>() / 4))
}

/// Checks both algorithms on `$values` of type `$T`, with each operator.
macro_rules! reduce_and_scan {
    ($rig:ident, $T:ident, $values:expr, $add:path, $least:ident..=$most:ident) => {{
        let (queue, reduce, scan) = (
            &$rig.queue,
            Reduce::<$T>::load($rig.device)?,
            Scan::<$T>::load($rig.device)?,
        );
        let operators: [(_, _, fn($T, $T) -> $T); 3] = [
            (Operator::Sum, $T::default(), $add),
            (Operator::Min, $T::$most, $T::min),
            (Operator::Max, $T::$least, $T::max),
        ];
        for (operator, identity, combine) in operators {
            for len in LENGTHS {
                let (values, what): (Vec<$T>, _) = (
                    $values(len),
                    format!("{operator:?} of {len} {}", stringify!($T)),
                );
                let mut totals = vec![identity];
                (0..len).for_each(|index| totals.push(combine(totals[index], values[index])));

                let (input, mut output) = (queue.upload(&values)?, queue.alloc(len)?);
                same(
                    &what,
                    &queue.download(reduce.run(queue, operator, &input)?)?,
                    &totals[len..],
                )?;
                scan.inclusive(queue, operator, &input, &mut output)?;
                same(
                    format!("inclusive {what}"),
                    &queue.download(&output)?,
                    &totals[1..],
                )?;
                scan.exclusive(queue, operator, &input, &mut output)?;
                same(
                    format!("exclusive {what}"),
                    &queue.download(&output)?,
                    &totals[..len],
                )?;
            }
        }
    }};
}

fn reduce_and_scan_32_bits(rig: &Rig) -> Result<()> {
    reduce_and_scan!(rig, u32, any, u32::wrapping_add, MIN..=MAX);
    reduce_and_scan!(rig, i32, any, i32::wrapping_add, MIN..=MAX);
    reduce_and_scan!(
        rig,
        f32,
        floats,
        std::ops::Add::add,
        NEG_INFINITY..=INFINITY
    );
    Ok(())
}

fn reduce_and_scan_64_bits(rig: &Rig) -> Result<()> {
    reduce_and_scan!(rig, u64, any, u64::wrapping_add, MIN..=MAX);
    reduce_and_scan!(rig, i64, any, i64::wrapping_add, MIN..=MAX);
    Ok(())
}

fn reduce_and_scan_doubles(rig: &Rig) -> Result<()> {
    if !rig.device.info().supports_f64() {
        return skip("the device has no double precision");
    }
    let doubles = |len| Vec::from_iter(floats(len).into_iter().map(f64::from));
    reduce_and_scan!(
        rig,
        f64,
        doubles,
        std::ops::Add::add,
        NEG_INFINITY..=INFINITY
    );
    Ok(())
}

fn select(rig: &Rig) -> Result<()> {
    let (queue, narrow, wide) = (
        &rig.queue,
        Select::<i32>::load(rig.device)?,
        Select::<u64>::load(rig.device)?,
    );
    for (len, mask) in LENGTHS
        .into_iter()
        .flat_map(|len| [(len, 0), (len, 0x10), (len, 0xFF)])
    {
        let flags = Vec::from_iter(words(len).into_iter().map(|word| word as u8 & mask));
        let (kept, flags) = (
            Vec::from_iter((0..len).filter(|i| flags[*i] != 0)),
            queue.upload(&flags)?,
        );
        let (a, b) = (any(len), any(len));
        let selected = queue.download(narrow.run(queue, queue.upload(&a)?, &flags)?)?;
        same(
            format!("{len} i32"),
            &selected,
            &Vec::from_iter(kept.iter().map(|i| a[*i])),
        )?;
        let selected = queue.download(wide.run(queue, queue.upload(&b)?, &flags)?)?;
        same(
            format!("{len} u64"),
            &selected,
            &Vec::from_iter(kept.iter().map(|i| b[*i])),
        )?;
    }
    Ok(())
}

fn sort_keys(rig: &Rig) -> Result<()> {
    let (queue, narrow, wide) = (
        &rig.queue,
        Sort::<f32>::load(rig.device)?,
        Sort::<i64>::load(rig.device)?,
    );
    for len in LENGTHS {
        let special = [
            0.0,
            -0.0,
            f32::NAN,
            -f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
        ];
        let mut expected = Vec::from_iter(special.into_iter().chain(any(len)).take(len));
        let mut keys = queue.upload(&expected)?;
        narrow.keys(queue, &mut keys)?;
        expected.sort_by(f32::total_cmp);
        same::<u32>(
            format!("{len} f32"),
            cast_slice(&queue.download(&keys)?),
            cast_slice(&expected),
        )?;
    }
    let mut expected = any(300);
    let mut keys = queue.upload(&expected)?;
    wide.keys(queue, &mut keys)?;
    expected.sort();
    same("300 i64", &queue.download(&keys)?, &expected)
}

/// The keys repeat, so only a stable sort gives the right values.
fn sort_pairs(rig: &Rig) -> Result<()> {
    let queue = &rig.queue;
    macro_rules! check {
        ($K:ty, $V:ty, $len:expr) => {
            let distinct = any::<$K>(50);
            let keys = Vec::from_iter(
                words($len)
                    .into_iter()
                    .map(|word| distinct[word as usize % 50]),
            );
            let mut order = Vec::from_iter(0..$len as $V);
            let (mut on_device, mut values) = (queue.upload(&keys)?, queue.upload(&order)?);
            Sort::<$K, $V>::load(rig.device)?.pairs(queue, &mut on_device, &mut values)?;
            order.sort_by_key(|index| keys[*index as usize]);
            same(
                stringify!($K),
                &queue.download(&on_device)?,
                &Vec::from_iter(order.iter().map(|i| keys[*i as usize])),
            )?;
            same(stringify!($V), &queue.download(&values)?, &order)?;
        };
    }
    check!(i32, u64, 4500);
    check!(u32, u32, 300);
    check!(u64, u64, 300);
    Ok(())
}
