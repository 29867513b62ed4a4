//! Kernels that must give the same answers on every device, and those answers.
//!
//! Only the random Rust kernels take their answers from a CPU build, so the CPU is tested like any other
//! device. The feature `rust` adds the kernels in Rust.
//!
//! The `agreement` program runs them all on one device, and needs no other file. These variables
//! take effect when the crate is built, which for GPUs needs clang:
//!
//! - `AGREEMENT_SEEDS`: the generated kernels, `0..100` in a release build and else `0..8`. Every
//!   fourth seed also makes one in Rust.
//! - `AGREEMENT_AMD_GPUS`: the AMD GPUs, `gfx90a,gfx942` by default.

mod everyday;
mod generated;
#[allow(dead_code, reason = "only build.rs writes the programs as C")]
mod generator;
mod groups;
mod math;
mod runner;
#[cfg(feature = "rust")]
pub mod rust;

use offload::{Device, Image};

pub use generated::SEEDS;
pub use math::Accuracy;

mod kernels {
    pub mod everyday {
        include!(concat!(env!("OUT_DIR"), "/everyday.rs"));
    }
    pub mod generated {
        include!(concat!(env!("OUT_DIR"), "/generated.rs"));
    }
    pub mod groups {
        include!(concat!(env!("OUT_DIR"), "/groups.rs"));
    }
    pub mod math {
        include!(concat!(env!("OUT_DIR"), "/math.rs"));
    }
}

/// All the kernels, by the name of their source.
pub const IMAGES: [(&str, Image<'static>); 4] = [
    ("everyday", kernels::everyday::IMAGE),
    ("generated", kernels::generated::IMAGE),
    ("groups", kernels::groups::IMAGE),
    ("math", kernels::math::IMAGE),
];

/// What [`check`] found.
#[derive(Debug, Default)]
pub struct Report {
    /// How many kernels gave the right answers.
    pub passed: usize,
    /// A message for each kernel that did not, and for each image that could not be tested.
    pub failures: Vec<String>,
    /// Each math function's worst error.
    pub accuracies: Vec<Accuracy>,
}

impl Report {
    /// Counts a pass, or keeps a failure's message.
    pub fn record(&mut self, name: &str, outcome: anyhow::Result<()>) {
        match outcome {
            Ok(()) => self.passed += 1,
            Err(error) => self.failures.push(format!("{name}: {error:#}")),
        }
    }
}

/// Runs every kernel on `device`. Each math function gets its special values and `samples` others.
pub fn check(device: &Device, samples: usize) -> Report {
    let mut report = Report::default();
    let outcomes = [
        everyday::check(device, &mut report),
        generated::check(device, &mut report),
        groups::check(device, &mut report),
        math::check(device, samples, &mut report),
    ];
    for ((name, _), outcome) in IMAGES.into_iter().zip(outcomes) {
        if outcome.is_err() {
            report.record(name, outcome);
        }
    }
    report
}
