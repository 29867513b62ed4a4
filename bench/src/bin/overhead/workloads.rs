//! Everyday work on the CPU device, beside the faster of two OpenCL runtimes.
//!
//! Each function here describes one [`Workload`]. A row runs it with a kernel in C or in Rust.

use anyhow::{Result, ensure};
use offload::{Buffer, Device, In, InOut, Kernel, Launch, Queue, Signature};
use offload_bench::Side;

use crate::meter::{Figures, Meter};
use crate::opencl;

pub mod c {
    include!(concat!(env!("OUT_DIR"), "/workloads.rs"));
}

const N: usize = 1 << 24;
const GROUP: usize = 256;
const TILE: usize = 16;
/// What the output holds before the kernel runs.
const UNTOUCHED: f32 = -1.0;

/// A kernel's inputs, its launch and its right output.
pub struct Workload<const INPUTS: usize> {
    /// The kernel's name in `workloads.c` and `workloads.cl`.
    name: &'static str,
    inputs: [Vec<f32>; INPUTS],
    expected: Vec<f32>,
    /// The length of a vector, or the side of a matrix.
    pub n: usize,
    pub groups: [u32; 2],
    pub group_size: [u32; 2],
}

impl<const INPUTS: usize> Workload<INPUTS> {
    /// Checks and times `launch`, which takes the inputs and the output.
    pub fn beside_opencl(
        &self,
        meter: &Meter,
        launch: impl Fn(&Queue, [&Buffer<f32>; INPUTS], &mut Buffer<f32>) -> offload::Result<()>,
    ) -> Result<Figures> {
        let queue = Device::named("cpu")?.queue()?;
        let blank = vec![UNTOUCHED; self.expected.len()];
        let inputs = self.inputs.iter().map(|input| queue.upload(input));
        let inputs = inputs.collect::<offload::Result<Vec<_>>>()?;
        let inputs = std::array::from_fn(|index| &inputs[index]);
        let mut output = queue.upload(&blank)?;
        launch(&queue, inputs, &mut output)?;
        self.check("offload", &queue.download(&output)?)?;

        let call = opencl::Call {
            kernel: self.name,
            buffers: &Vec::from_iter(self.inputs.iter().chain([&blank]).map(Vec::as_slice)),
            n: Some(self.n as u32),
            groups: self.groups,
            group_size: self.group_size,
        };
        // SAFETY: each description below has the buffers and the shape that its kernel needs.
        let runtimes = unsafe { call.on_each_runtime() }?;
        for peer in &runtimes {
            peer.run(1)?;
            self.check(peer.runtime, &peer.download_last_buffer()?)?;
        }
        let ours = || launch(&queue, inputs, &mut output).and_then(|()| queue.synchronize());
        meter.compare(Side::each(ours), opencl::faster(&runtimes)?)
    }

    /// A result may differ by a few roundings, but never by a term of a sum.
    fn check(&self, who: &str, output: &[f32]) -> Result<()> {
        for (index, (&found, &expected)) in output.iter().zip(&self.expected).enumerate() {
            let tolerance = (1e-6 * expected.abs().max(1.0)).min(0.5);
            ensure!(
                (found - expected).abs() <= tolerance,
                "{who} got {found} for {expected} at {index}"
            );
        }
        Ok(())
    }

    fn launch(&self) -> Launch {
        Launch::groups(self.groups, self.group_size)
    }
}

impl Workload<1> {
    /// Runs the kernel of this name in `workloads.c`.
    pub fn in_c(&self, meter: &Meter) -> Result<Figures> {
        let kernel = load::<(In<f32>, InOut<f32>, u32)>(self.name)?;
        self.beside_opencl(meter, |queue, [a], out| {
            // SAFETY: the description has the buffers and the shape that its kernel needs.
            unsafe { queue.launch(&kernel, self.launch(), (a, out, self.n as u32)) }
        })
    }
}

impl Workload<2> {
    /// Runs the kernel of this name in `workloads.c`.
    pub fn in_c(&self, meter: &Meter) -> Result<Figures> {
        let kernel = load::<(In<f32>, In<f32>, InOut<f32>, u32)>(self.name)?;
        self.beside_opencl(meter, |queue, [a, b], out| {
            // SAFETY: the description has the buffers and the shape that its kernel needs.
            unsafe { queue.launch(&kernel, self.launch(), (a, b, out, self.n as u32)) }
        })
    }
}

fn load<P: Signature>(name: &str) -> Result<Kernel<P>> {
    // SAFETY: the image is our own build output.
    Ok(unsafe { Device::named("cpu")?.load(c::IMAGE) }?.kernel(name)?)
}

/// Small whole numbers, so that sums of them are exact in any order.
fn numbers(len: usize, period: usize) -> Vec<f32> {
    Vec::from_iter((0..len).map(|index| (index % period) as f32))
}

/// One item for each element of the first input, in groups of 256.
fn linear<const INPUTS: usize>(
    name: &'static str,
    inputs: [Vec<f32>; INPUTS],
    expected: impl FnOnce(&[Vec<f32>; INPUTS]) -> Vec<f32>,
) -> Workload<INPUTS> {
    let n = inputs[0].len();
    Workload {
        name,
        expected: expected(&inputs),
        inputs,
        n,
        groups: [n.div_ceil(GROUP) as u32, 1],
        group_size: [GROUP as u32, 1],
    }
}

fn elementwise<const INPUTS: usize>(
    name: &'static str,
    function: impl Fn([f32; INPUTS]) -> f32,
) -> Workload<INPUTS> {
    let inputs = std::array::from_fn(|index| numbers(N, [251, 241][index]));
    linear(name, inputs, |inputs| {
        Vec::from_iter((0..N).map(|i| function(inputs.each_ref().map(|input| input[i]))))
    })
}

/// One item for each element of an `n` by `n` matrix, in groups of 16 by 16.
fn square<const INPUTS: usize>(
    name: &'static str,
    n: usize,
    element: impl Fn(&[Vec<f32>; INPUTS], usize, usize) -> f32,
) -> Workload<INPUTS> {
    let inputs = std::array::from_fn(|index| numbers(n * n, [7, 11][index]));
    Workload {
        name,
        expected: Vec::from_iter((0..n * n).map(|i| element(&inputs, i / n, i % n))),
        inputs,
        n,
        groups: [n.div_ceil(TILE) as u32; 2],
        group_size: [TILE as u32; 2],
    }
}

pub fn copy() -> Workload<1> {
    elementwise("copy", |[a]| a)
}

pub fn mul() -> Workload<1> {
    elementwise("mul", |[a]| 0.4 * a)
}

pub fn add() -> Workload<2> {
    elementwise("add", |[a, b]| a + b)
}

pub fn triad() -> Workload<2> {
    elementwise("triad", |[a, b]| a + 0.4 * b)
}

/// 256 groups stride over the inputs, and each writes one sum.
pub fn dot_product() -> Workload<2> {
    const GROUPS: usize = 256;
    let work = linear("dot_product", [numbers(N, 7), numbers(N, 11)], |[a, b]| {
        let mut sums = vec![0.0; GROUPS];
        (0..N).for_each(|i| sums[i / GROUP % GROUPS] += a[i] * b[i]);
        sums
    });
    Workload {
        groups: [GROUPS as u32, 1],
        ..work
    }
}

/// Each group writes the sum of its part.
pub fn reduce() -> Workload<1> {
    linear("reduce", [numbers(N, 251)], |[a]| {
        Vec::from_iter(a.chunks(GROUP).map(|part| part.iter().sum::<f32>()))
    })
}

/// Each group writes the running sums of its part.
pub fn scan() -> Workload<1> {
    linear("scan", [numbers(N / 4, 251)], |[a]| {
        let mut sums = a.clone();
        for part in sums.chunks_mut(GROUP) {
            (1..part.len()).for_each(|i| part[i] += part[i - 1]);
        }
        sums
    })
}

/// The border of the output stays as it is.
pub fn stencil() -> Workload<1> {
    const SIDE: usize = 4096;
    square("stencil", SIDE, |[a], row, column| {
        let (i, inside) = (row * SIDE + column, 1..SIDE - 1);
        match inside.contains(&row) && inside.contains(&column) {
            true => 0.2 * (a[i] + a[i - 1] + a[i + 1] + a[i - SIDE] + a[i + SIDE]),
            false => UNTOUCHED,
        }
    })
}

pub fn matmul() -> Workload<2> {
    const SIDE: usize = 512;
    square("matmul", SIDE, |[a, b], row, column| {
        let terms = (0..SIDE).map(|i| a[row * SIDE + i] * b[i * SIDE + column]);
        terms.sum()
    })
}

/// Of numbers from -4 to 4, in no order that a branch predictor could learn.
pub fn gelu() -> Workload<1> {
    let scattered = |index: u32| {
        let bits = index.wrapping_mul(0x9e37_79b9);
        (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b) as i32 as f32 / (1 << 29) as f32
    };
    let input = Vec::from_iter((0..N as u32 / 4).map(scattered));
    linear("gelu", [input], |[a]| {
        let gelu = |x: f64| 0.5 * x * (1.0 + (0.7978846 * (x + 0.044715 * x * x * x)).tanh());
        Vec::from_iter(a.iter().map(|&x| gelu(x.into()) as f32))
    })
}
