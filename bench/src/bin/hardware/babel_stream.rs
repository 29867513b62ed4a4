//! BabelStream's five kernels in C, beside the driver's own copy within the device.

use anyhow::{Result, ensure};
use offload::{Buffer, Device, Launch};
use offload_bench::{Plan, Side};

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/workloads.rs"));
}

/// BabelStream's own length, which no cache holds.
const ELEMENTS: u64 = 1 << 25;
/// Enough for an interpreter.
const SIMULATED_ELEMENTS: u64 = 1 << 12;
const GROUP: u32 = 256;

type Launcher<'a> = &'a dyn Fn(&mut Buffer<f32>) -> offload::Result<()>;

/// Prints each kernel's bandwidth. No buffer has more than `largest` bytes.
pub fn run(device: &Device, largest: u64, is_hardware: bool) -> Result<()> {
    let (elements, plan) = match is_hardware {
        true => (ELEMENTS, Plan::new(21, 5_000)),
        false => (SIMULATED_ELEMENTS, Plan::new(1, 0)),
    };
    let n = (elements.min(largest / 4) as u32)
        .next_multiple_of(GROUP)
        .max(GROUP);
    let queue = device.queue()?;
    // SAFETY: the image is our own build output.
    let module = unsafe { device.load(kernels::IMAGE) }?;
    let [copy, mul] = [kernels::COPY, kernels::MUL].map(|name| module.kernel(name));
    let [add, triad, dot] =
        [kernels::ADD, kernels::TRIAD, kernels::DOT_PRODUCT].map(|name| module.kernel(name));
    let (copy, mul, add, triad, dot) = (copy?, mul?, add?, triad?, dot?);
    let [a, b] = [2.0, 5.0].map(|value| queue.upload(&vec![value; n as usize]));
    let (a, b, mut out) = (a?, b?, queue.alloc(n as usize)?);

    let each = Launch::linear(n, GROUP);
    let groups = (4 * device.info().compute_units).clamp(1, n / GROUP);
    let striding = Launch::groups([groups], [GROUP]);
    // Each has the arrays that it moves, and the mean of its output.
    // SAFETY: each kernel stays within the first `n` elements of its buffers.
    let works: [(&str, u32, f64, Launcher<'_>); 6] = unsafe {
        [
            ("The driver's copy", 2, 2.0, &|out| queue.copy(out, &a)),
            ("Copy", 2, 2.0, &|out| {
                queue.launch(&copy, each, (&a, out, n))
            }),
            ("Mul", 2, 0.8, &|out| queue.launch(&mul, each, (&a, out, n))),
            ("Add", 3, 7.0, &|out| {
                queue.launch(&add, each, (&a, &b, out, n))
            }),
            ("Triad", 3, 4.0, &|out| {
                queue.launch(&triad, each, (&a, &b, out, n))
            }),
            ("Dot", 2, 10.0, &|out| {
                queue.launch(&dot, striding, (&a, &b, out, n))
            }),
        ]
    };
    println!();
    offload_bench::print_header(&[&format!("BabelStream, {n} floats"), "Bandwidth"]);
    for (name, arrays, expected, launch) in works {
        queue.fill(&mut out, 0.0)?;
        launch(&mut out)?;
        let total: f64 = queue.download(&out)?.into_iter().map(f64::from).sum();
        let mean = total / f64::from(n);
        ensure!(
            (mean - expected).abs() < 1e-6 || device.name().starts_with("Do-nothing"),
            "{name} gave {mean} on average, and not {expected}"
        );
        let side = Side::batch(|runs| {
            (0..runs).try_for_each(|_| launch(&mut out))?;
            Ok(queue.synchronize()?)
        });
        let [time] = plan.interleave(&mut [side])?;
        let bytes = f64::from(n) * f64::from(4 * arrays);
        println!(
            "| {name} | {} |",
            time.show(bytes / time.median / 1e9, "GB/s")
        );
    }
    Ok(())
}
