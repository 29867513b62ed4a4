//! What is compared with what, and the targets.

use anyhow::Result;
use offload_bench::Plan;

use crate::meter::{Figures, Meter};
use crate::rust_kernels::{Reduce, matmul::Matmul, saxpy::Saxpy, workloads::Gelu};
use crate::sass::{self, beside_nvrtc};
use crate::{algorithms, beside_c, cpu, cuda, gpt2, hsa, in_rust, process, workloads, ze};

pub struct Row {
    pub name: &'static str,
    pub peer: &'static str,
    pub driver: Driver,
    pub target: Target,
    pub unit: Unit,
    pub plan: Plan,
    /// Whether to count driver calls and heap allocations.
    pub counted: bool,
    pub measure: fn(&Meter) -> Result<Figures>,
    pub mean: Option<&'static Mean>,
}

/// The geometric mean of the ratios of some rows. It is printed after the last of them.
#[derive(PartialEq)]
pub struct Mean {
    pub name: &'static str,
    pub target: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    DoNothing,
    None,
    /// Nothing runs, and only the compilers' output counts.
    Compiler,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The most that our cost may be, over the peer's.
    Ratio(f64),
    /// The most that we may add to the peer's time.
    NanosecondsOnTop(f64),
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Instructions,
}

impl Row {
    /// Many short samples, so that most of them are not interrupted.
    const fn new(
        name: &'static str,
        peer: &'static str,
        target: Target,
        measure: fn(&Meter) -> Result<Figures>,
    ) -> Self {
        Self {
            name,
            peer,
            target,
            measure,
            driver: Driver::DoNothing,
            unit: Unit::Seconds,
            plan: Plan::new(2001, 50),
            counted: true,
            mean: None,
        }
    }

    const fn beside_opencl(
        name: &'static str,
        target: f64,
        measure: fn(&Meter) -> Result<Figures>,
    ) -> Self {
        Self {
            counted: false,
            ..Self::new(name, OPENCL, Ratio(target), measure).on_the_cpu()
        }
    }

    const fn beside_nvrtc(name: &'static str, measure: fn(&Meter) -> Result<Figures>) -> Self {
        Self {
            driver: Driver::Compiler,
            ..Self::new(name, "NVRTC", Ratio(1.3), measure)
                .of_processes(Unit::Instructions, Plan::new(1, 0))
        }
    }

    const fn part_of(self, mean: &'static Mean) -> Self {
        Self {
            mean: Some(mean),
            ..self
        }
    }

    const fn taking(self, plan: Plan) -> Self {
        Self { plan, ..self }
    }

    const fn on_the_cpu(self) -> Self {
        Self {
            driver: Driver::None,
            plan: Plan::new(41, 20_000),
            ..self
        }
    }

    const fn of_processes(self, unit: Unit, plan: Plan) -> Self {
        Self {
            driver: Driver::None,
            counted: false,
            unit,
            plan,
            ..self
        }
    }

    pub fn matches(&self, filter: &str) -> bool {
        let filter = filter.trim().to_lowercase();
        [self.name, self.peer]
            .iter()
            .any(|text| text.to_lowercase().contains(&filter))
    }
}

use Target::{NanosecondsOnTop, Ratio};

const OPENCL: &str = "the faster OpenCL";
const IN_C: Mean = Mean {
    name: "Geometric mean of those six in C",
    target: 0.9,
};
const IN_RUST: Mean = Mean {
    name: "Geometric mean of those six in Rust",
    target: 0.9,
};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    Row::new("Launch with 3 buffers and a scalar", "cudarc", Ratio(0.35), cuda::launch),
    Row::new("Safe launch of that kernel in Rust", "cudarc", Ratio(0.35), cuda::safe_launch),
    Row::new("Safe launch of that kernel in Rust", "offload, unsafe", Ratio(1.0), cuda::safe_launch_beside_unsafe),
    Row::new("Launches that alternate between two queues and write one buffer", "cudarc", Ratio(1.0), cuda::alternating_launches),
    Row::new("Allocate and free 64 B", "cudarc", Ratio(0.75), cuda::allocate),
    Row::new("Allocate a temporary, launch on it, drop it", "cudarc", Ratio(0.6), cuda::temporary),
    Row::new("Queue a 64 B upload from pinned memory", "cudarc", Ratio(0.75), cuda::upload),
    Row::new("Upload a 64-byte slice", "cudarc", Ratio(1.25), cuda::upload_slice),
    Row::new("Empty launch and wait", "liboffload", Ratio(0.6), cuda::launch_and_wait),
    Row::new("Allocate and free 64 B", "liboffload", Ratio(0.4), cuda::allocate_beside_liboffload),
    Row::new("Device name query", "liboffload", Ratio(0.1), cuda::query_name),
    Row::new("Level Zero launch", "the same calls through ze-sys", NanosecondsOnTop(50.0), ze::launch),
    Row::new("HSA launch", "the same calls through hsa-sys", NanosecondsOnTop(50.0), hsa::launch),
    Row::new("Replay a graph of 100 launches", "the same calls through cuda-sys", NanosecondsOnTop(50.0), cuda::replay),
    Row::new("Replay a graph of 100 launches", "offload, one by one", Ratio(0.05), cuda::replay_beside_launches),
    Row::new("Launch from two threads on two queues", "offload, one thread", Ratio(0.6), cuda::two_threads)
        .taking(Plan::new(41, 10_000)),
    Row::new("Launch with 100,000 live buffers", "offload, with 100", Ratio(1.1), cuda::launch_in_a_crowd),
    Row::new("Allocate and free with 100,000 live buffers", "offload, with 100", Ratio(1.1), cuda::allocate_in_a_crowd),
    Row::new("Empty launch and wait on the CPU device", OPENCL, Ratio(0.25), cpu::launch_and_wait).on_the_cpu(),
    Row::new("saxpy of 16 M floats on the CPU device", "a rayon loop", Ratio(1.1), cpu::saxpy_beside_rayon).on_the_cpu(),
    Row::beside_opencl("Copy of 16 M floats in C", 1.1, |meter| workloads::copy().in_c(meter)),
    Row::beside_opencl("Mul of 16 M floats in C", 1.1, |meter| workloads::mul().in_c(meter)),
    Row::beside_opencl("Add of 16 M floats in C", 1.1, |meter| workloads::add().in_c(meter)),
    Row::beside_opencl("Reduction of 16 M floats in C", 0.5, |meter| workloads::reduce().in_c(meter)),
    Row::beside_opencl("Triad of 16 M floats in C", 1.1, |meter| workloads::triad().in_c(meter)).part_of(&IN_C),
    Row::beside_opencl("Grid-stride dot product of 16 M floats in C", 1.25, |meter| workloads::dot_product().in_c(meter)).part_of(&IN_C),
    Row::beside_opencl("Scan of 4 M floats in shared memory in C", 0.5, |meter| workloads::scan().in_c(meter)).part_of(&IN_C),
    Row::beside_opencl("Five-point stencil on 4096 by 4096 in C", 1.0, |meter| workloads::stencil().in_c(meter)).part_of(&IN_C),
    Row::beside_opencl("Tiled product of 512 by 512 matrices in C", 1.0, |meter| workloads::matmul().in_c(meter)).part_of(&IN_C),
    Row::beside_opencl("GELU of 4 M floats in C", 1.0, |meter| workloads::gelu().in_c(meter)).part_of(&IN_C),
    Row::beside_opencl("Copy of 16 M floats in Rust", 1.1, in_rust::copy),
    Row::beside_opencl("Mul of 16 M floats in Rust", 1.1, in_rust::mul),
    Row::beside_opencl("Add of 16 M floats in Rust", 1.1, in_rust::add),
    Row::beside_opencl("Reduction of 16 M floats in Rust", 0.5, in_rust::reduce),
    Row::beside_opencl("Triad of 16 M floats in Rust", 1.1, in_rust::triad).part_of(&IN_RUST),
    Row::beside_opencl("Grid-stride dot product of 16 M floats in Rust", 1.25, in_rust::dot_product).part_of(&IN_RUST),
    Row::beside_opencl("Scan of 4 M floats in shared memory in Rust", 0.5, in_rust::scan).part_of(&IN_RUST),
    Row::beside_opencl("Five-point stencil on 4096 by 4096 in Rust", 1.0, in_rust::stencil).part_of(&IN_RUST),
    Row::beside_opencl("Tiled product of 512 by 512 matrices in Rust", 1.0, in_rust::matmul).part_of(&IN_RUST),
    Row::beside_opencl("GELU of 4 M floats in Rust", 1.0, in_rust::gelu).part_of(&IN_RUST),
    Row::new("saxpy of 16 M floats in Rust", "the kernel in C", Ratio(1.1), beside_c::saxpy).on_the_cpu(),
    Row::new("Reduction of 16 M floats in Rust", "the kernel in C", Ratio(1.1), beside_c::reduce).on_the_cpu(),
    Row::new("Product of 512 by 512 matrices in Rust", "the kernel in C", Ratio(1.1), beside_c::matmul).on_the_cpu(),
    Row::new("`Reduce` of 16 M integers", "rayon", Ratio(1.0), algorithms::reduce).on_the_cpu(),
    Row::new("`Scan` of 16 M integers", "rayon", Ratio(1.0), algorithms::scan).on_the_cpu(),
    Row::new("`Select` of half of 16 M integers", "rayon", Ratio(1.0), algorithms::select).on_the_cpu(),
    Row::new("`Sort` of 16 M keys", "rayon", Ratio(1.0), algorithms::sort_keys).on_the_cpu().taking(Plan::new(7, 0)),
    Row::new("`Sort` of 16 M pairs", "rayon", Ratio(1.0), algorithms::sort_pairs).on_the_cpu().taking(Plan::new(7, 0)),
    Row::beside_nvrtc("Triad in C", |meter| sass::in_c(meter, "triad")),
    Row::beside_nvrtc("Five-point stencil in C", |meter| sass::in_c(meter, "stencil")),
    Row::beside_nvrtc("Tiled product in C", |meter| sass::in_c(meter, "matmul")),
    Row::beside_nvrtc("Product with 8 by 8 sums per item in C", |meter| sass::in_c(meter, "gemm8")),
    Row::beside_nvrtc("GELU in C", |meter| sass::in_c(meter, "gelu")),
    Row::beside_nvrtc("Softplus in C", |meter| sass::in_c(meter, "softplus")),
    Row::beside_nvrtc("Copy of 16-byte structs in C", |meter| sass::in_c(meter, "copy_quads")),
    Row::beside_nvrtc("saxpy in Rust", |meter| beside_nvrtc::<Saxpy>(meter, "saxpy")),
    Row::beside_nvrtc("Reduction in Rust", |meter| beside_nvrtc::<Reduce>(meter, "reduce")),
    Row::beside_nvrtc("GELU in Rust", sass::in_rust::<Gelu>),
    Row::beside_nvrtc("Matrix product in Rust", |meter| beside_nvrtc::<Matmul>(meter, "matmul")),
    Row::new("A token of distilgpt2 on the CPU", "numpy", Ratio(0.66), gpt2::beside_numpy)
        .of_processes(Unit::Seconds, Plan::new(5, 0)),
    Row::new("A token of distilgpt2 on the CPU", "llama.cpp", Ratio(1.0), gpt2::beside_llama_cpp)
        .of_processes(Unit::Seconds, Plan::new(5, 0)),
    Row::new("Whole process that lists devices, time", "liboffload", Ratio(0.2), process::listing_time)
        .of_processes(Unit::Seconds, Plan::new(41, 1)),
    Row::new("Whole process that lists devices, memory", "liboffload", Ratio(0.2), process::listing_memory)
        .of_processes(Unit::Bytes, Plan::new(11, 0)),
    Row::new("Clean release build of cuda alone, CPU time", "cudarc, driver only", Ratio(1.5), process::clean_build)
        .of_processes(Unit::Seconds, Plan::new(3, 0)),
];
