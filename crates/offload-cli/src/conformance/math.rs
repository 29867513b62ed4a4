//! The math library, in both precisions.

use anyhow::Result;
use offload::Launch;
use offload_kernels::conformance::FLOAT_MATH;
use offload_kernels::doubles::{self, DOUBLE_MATH};

use super::compare::alike;
use super::rig::{GROUP, Rig, words};
use super::skip;

cases![single_precision, double_precision];

const N: u32 = 1000;
const EXPONENT: f64 = 1.5;

/// What the kernels compute, in their order, with the relative error allowed in units of epsilon.
/// These are OpenCL's bounds, and one more for the host's own rounding.
const FUNCTIONS: [(&str, Function, f64); 8] = [
    ("sqrt", f64::sqrt, 4.0),
    ("exp", f64::exp, 4.0),
    ("log", f64::ln, 4.0),
    ("sin", f64::sin, 5.0),
    ("cos", f64::cos, 5.0),
    ("tanh", f64::tanh, 6.0),
    ("pow", |x| x.powf(EXPONENT), 17.0),
    ("floor", f64::floor, 0.0),
];

type Function = fn(f64) -> f64;

fn single_precision(rig: &Rig) -> Result<()> {
    let x: Vec<_> = inputs().map(|x| x as f32).collect();
    let (kernel, input) = (rig.kernel(FLOAT_MATH)?, rig.queue.upload(&x)?);
    let mut results = rig.queue.alloc_zeroed(x.len())?;
    // SAFETY: there is an input and a row of results for each of the N items.
    unsafe {
        rig.queue
            .launch(&kernel, Launch::linear(N, GROUP), (&input, &mut results, N))
    }?;
    compare(&x, &rig.queue.download(&results)?, f32::EPSILON.into())
}

fn double_precision(rig: &Rig) -> Result<()> {
    if !rig.device.info().supports_f64() {
        return skip("the device has no double precision");
    }
    // SAFETY: the image is our own build output.
    let kernel = unsafe { rig.device.load(doubles::IMAGE) }?.kernel(DOUBLE_MATH)?;
    let x: Vec<_> = inputs().collect();
    let (input, mut results) = (rig.queue.upload(&x)?, rig.queue.alloc_zeroed(x.len())?);
    // SAFETY: there is an input and a row of results for each of the N items.
    unsafe {
        rig.queue.launch(
            &kernel,
            Launch::linear(N, GROUP),
            (&input, EXPONENT, &mut results, N),
        )
    }?;
    compare(&x, &rig.queue.download(&results)?, f64::EPSILON)
}

/// Numbers from 0.01 to 10.01.
fn inputs() -> impl Iterator<Item = f64> {
    let scale = |word| 0.01 + 10.0 * f64::from(word) / f64::from(u32::MAX);
    words(N as usize).into_iter().map(scale)
}

fn compare<T: Copy + Into<f64>>(x: &[T], results: &[[T; 8]], epsilon: f64) -> Result<()> {
    for (column, (name, function, bound)) in FUNCTIONS.into_iter().enumerate() {
        let actual: Vec<f64> = results.iter().map(|row| row[column].into()).collect();
        let expected: Vec<_> = x.iter().map(|&x| function(x.into())).collect();
        alike(name, &actual, &expected, |actual, expected| {
            (actual - expected).abs() <= bound * epsilon * expected.abs()
        })?;
    }
    Ok(())
}
