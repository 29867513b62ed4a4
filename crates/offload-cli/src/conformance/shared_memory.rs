//! Memory that a group's items share, and the barriers between its uses.

use anyhow::Result;
use offload::Launch;
use offload_kernels::conformance::{CARRY, REDUCE, REVERSE};
use offload_kernels::matmul::{self, MATMUL, TILE};

use super::compare::same;
use super::rig::{GROUP, Rig, floats, several_waves, words};
use super::skip;

cases![
    reduction,
    dynamic,
    above_48_kib,
    values_cross_barriers,
    matrix_product
];

fn reduction(rig: &Rig) -> Result<()> {
    const N: u32 = 10_007;
    let (kernel, values) = (rig.kernel(REDUCE)?, floats(N as usize));
    let input = rig.queue.upload(&values)?;
    let largest = 1 << several_waves(&kernel).ilog2();
    for size in [2, GROUP, largest] {
        let expected: Vec<f32> = values
            .chunks(size as usize)
            .map(|it| it.iter().sum())
            .collect();
        let mut sums = rig.queue.alloc(expected.len())?;
        // SAFETY: there is a sum for each group, whose size is a power of two up to 256.
        unsafe {
            rig.queue
                .launch(&kernel, Launch::linear(N, size), (&input, &mut sums, N))
        }?;
        same(
            format!("groups of {size}"),
            &rig.queue.download(&sums)?,
            &expected,
        )?;
    }
    Ok(())
}

fn dynamic(rig: &Rig) -> Result<()> {
    [1, 4000, 100]
        .into_iter()
        .try_for_each(|length| reverse(rig, length))
}

/// CUDA allows this much only to a kernel that has asked.
fn above_48_kib(rig: &Rig) -> Result<()> {
    const USUAL: u32 = 48 << 10;
    let limit = rig.kernel(REVERSE)?.limits().shared_bytes;
    if limit < USUAL + 4 {
        return skip(format!("a group can have only {limit} bytes"));
    }
    reverse(rig, USUAL / 4 + 1)?;
    reverse(rig, limit / 4)
}

/// Has each of three groups reverse `length` words through its dynamic shared memory.
fn reverse(rig: &Rig, length: u32) -> Result<()> {
    let (kernel, mut values) = (rig.kernel(REVERSE)?, words(3 * length as usize));
    let (mut buffer, bytes) = (rig.queue.upload(&values)?, 4 * length as usize);
    let launch = Launch::groups([3], [several_waves(&kernel)]).shared_bytes(bytes);
    // SAFETY: each group has its own run of `length` words, and shared memory for as many.
    unsafe { rig.queue.launch(&kernel, launch, (&mut buffer, length)) }?;
    values
        .chunks_mut(length as usize)
        .for_each(<[u32]>::reverse);
    same(
        format!("{bytes} bytes"),
        &rig.queue.download(&buffer)?,
        &values,
    )
}

fn values_cross_barriers(rig: &Rig) -> Result<()> {
    let kernel = rig.kernel(CARRY)?;
    let size = kernel.limits().group_items.min(200);
    let values: Vec<_> = words(5 * size as usize)
        .iter()
        .map(|word| (word / 2).cast_signed())
        .collect();
    let mut buffer = rig.queue.upload(&values)?;
    // SAFETY: there is a value for each item.
    unsafe {
        rig.queue
            .launch(&kernel, Launch::groups([5], [size]), (&mut buffer,))
    }?;
    let expected: Vec<_> = values
        .chunks(size as usize)
        .flat_map(|run| {
            run.iter()
                .cycle()
                .skip(1)
                .zip(run)
                .map(|(next, own)| next - own)
        })
        .collect();
    same("the differences", &rig.queue.download(&buffer)?, &expected)
}

fn matrix_product(rig: &Rig) -> Result<()> {
    // SAFETY: the image is our own build output.
    let kernel = unsafe { rig.device.load(matmul::IMAGE) }?.kernel(MATMUL)?;
    let limit = kernel.limits().group_items;
    if limit < TILE * TILE {
        return skip(format!("a group can have only {limit} items"));
    }
    for (m, n, k) in [(1, 1, 1), (16, 32, 48), (45, 70, 53)] {
        let (a, b) = (floats(m * k), floats(k * n));
        let element = |at: usize| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum();
        let expected: Vec<f32> = (0..m * n).map(element).collect();

        let (a, b, mut c) = (
            rig.queue.upload(&a)?,
            rig.queue.upload(&b)?,
            rig.queue.alloc(m * n)?,
        );
        let args = (&a, &b, &mut c, m as u32, n as u32, k as u32);
        // SAFETY: the matrices have those sizes, and the groups are tiles.
        unsafe {
            rig.queue
                .launch(&kernel, Launch::covering([n, m], [TILE, TILE]), args)
        }?;
        same(
            format!("{m} x {k} times {k} x {n}"),
            &rig.queue.download(&c)?,
            &expected,
        )?;
    }
    Ok(())
}
