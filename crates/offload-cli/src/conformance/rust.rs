//! Kernels in safe Rust.

use std::{array, panic};

use anyhow::{Result, ensure};
use offload::ErrorKind;
use offload_rust_kernels::conformance::{Gather, Subgroups};
use offload_rust_kernels::histogram::CountBytes;
use offload_rust_kernels::matmul::Matmul;
use offload_rust_kernels::saxpy::Saxpy;

use super::compare::{refused, same};
use super::rig::{Rig, bytes, floats, words};

cases![
    chunks,
    tiles,
    shared_atomics,
    subgroups,
    graph,
    a_panic_is_an_error
];

const PANICKING_FILE: &str = "kernels/conformance.rs";

/// Keeps the CPU from printing the panic that one case causes on purpose.
pub fn silence_expected_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info
            .location()
            .is_some_and(|place| place.file().ends_with(PANICKING_FILE))
        {
            usual(info);
        }
    }));
}

fn chunks(rig: &Rig) -> Result<()> {
    let (queue, saxpy) = (&rig.queue, Saxpy::load(rig.device)?);
    for len in [0, 1, 256, 1000] {
        let (x, y) = (floats(len), floats(len + 1));
        let mut output = queue.upload(&y)?;
        saxpy.launch(queue, 3.0, queue.upload(&x)?, output.slice_mut(..len)?)?;
        let expected = Vec::from_iter((0..=len).map(|i| y[i] + 3.0 * x.get(i).unwrap_or(&0.0)));
        same(
            format_args!("saxpy of {len}"),
            &queue.download(&output)?,
            &expected,
        )?;
    }
    let unequal = saxpy.launch(queue, 3.0, queue.alloc(256)?, queue.alloc(257)?);
    refused(
        "buffers of one and two chunks",
        unequal,
        ErrorKind::InvalidInput,
    )
}

fn tiles(rig: &Rig) -> Result<()> {
    let (queue, [m, n, k]) = (&rig.queue, [19, 35, 21]);
    let (a, b, mut c) = (floats(m * k), floats(k * n), queue.alloc(m * n)?);
    Matmul::load(rig.device)?.launch(
        queue,
        (queue.upload(&a)?, k),
        (queue.upload(&b)?, n),
        (&mut c, n),
    )?;
    let element = |i: usize| {
        (0..k)
            .map(|j| a[i / n * k + j] * b[j * n + i % n])
            .sum::<f32>()
    };
    same(
        "the product",
        &queue.download(&c)?,
        &Vec::from_iter((0..m * n).map(element)),
    )
}

fn shared_atomics(rig: &Rig) -> Result<()> {
    let (queue, values, mut expected) = (&rig.queue, bytes(70_003), [0; 256]);
    values
        .iter()
        .for_each(|value| expected[usize::from(*value)] += 1);
    let mut counts = queue.alloc_zeroed(256)?;
    CountBytes::load(rig.device)?.launch(queue, queue.upload(&values)?, &mut counts)?;
    same("the counts", &queue.download(&counts)?, &expected)
}

fn subgroups(rig: &Rig) -> Result<()> {
    let (queue, values) = (&rig.queue, words(512));
    let mut output = queue.alloc(values.len())?;
    Subgroups::load(rig.device)?.launch(queue, queue.upload(&values)?, &mut output)?;
    let output = queue.download(&output)?;
    let size = output[0][0] as usize;
    ensure!(
        [8, 16, 32, 64].contains(&size),
        "a subgroup has {size} items"
    );
    let expected = values.chunks(size).flat_map(|own| {
        let odd = own
            .iter()
            .rev()
            .fold(0, |bits, value| bits << 1 | u64::from(value % 2));
        let sum = |lane| own[..=lane].iter().copied().fold(0, u32::wrapping_add);
        (0..size).map(move |lane| {
            [
                size as u64,
                odd,
                own[(lane + 1) % size].into(),
                sum(lane).into(),
            ]
        })
    });
    same("each lane's results", &output, &Vec::from_iter(expected))
}

fn graph(rig: &Rig) -> Result<()> {
    let (queue, x) = (&rig.queue, floats(300));
    let (mut recording, mut y) = (queue.record(), queue.alloc_zeroed(x.len())?);
    Saxpy::load(rig.device)?.launch(&mut recording, 2.0, queue.upload(&x)?, &mut y)?;
    let mut graph = recording.finish()?;
    (0..3).try_for_each(|_| queue.replay(&graph))?;
    for a in [1f32, 4.0] {
        graph.set("a", a)?;
        queue.replay(&graph)?;
    }
    same(
        "three replays, and two with other scalars",
        &queue.download(&y)?,
        &Vec::from_iter(x.iter().map(|x| 11.0 * x)),
    )
}

fn a_panic_is_an_error(rig: &Rig) -> Result<()> {
    if cfg!(panic = "abort") && rig.device.info().backend == offload::Backend::Cpu {
        return super::skip("in this build, a panic on the CPU ends the program");
    }
    let (gather, table) = (Gather::load(rig.device)?, words(512));
    let run = |indices: [u32; 512]| {
        let queue = rig.device.queue()?;
        let mut output = queue.alloc(512)?;
        gather.launch(
            &queue,
            queue.upload(&table)?,
            queue.upload(&indices)?,
            &mut output,
        )?;
        let output = queue.download(&output);
        queue.close().and(output)
    };
    let error = run(array::from_fn(|i| if i == 300 { 512 } else { 0 })).err();
    let message = error
        .filter(|error| error.kind() == ErrorKind::Panicked)
        .map(|error| error.to_string());
    let parts = ["index out of bounds", PANICKING_FILE, "item 44 of group 1"];
    let is_right = |message: &String| parts.iter().all(|part| message.contains(part));
    ensure!(
        message.as_ref().is_some_and(is_right),
        "the panic gave {message:?}"
    );

    let expected: [u32; 512] = array::from_fn(|i| table[i ^ 1]);
    same(
        "a launch after the panic",
        &run(array::from_fn(|i| i as u32))?,
        &expected,
    )
}
