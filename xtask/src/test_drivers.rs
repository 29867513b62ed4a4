//! `test-drivers`: runs tests on the vendors' real libraries and tools. None needs a GPU.

mod cuda;
mod gpt2;
mod hsa;
mod images;
mod kernels;
mod mpi;
mod numpy;
mod outside;
mod packages;
mod workspace;
mod ze;

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub struct Options {
    /// The suites to run [default: all]
    #[arg(value_name = "SUITE", ignore_case = true)]
    suites: Vec<Suite>,
    /// Suites to leave out
    #[arg(long, value_name = "SUITES", value_delimiter = ',', ignore_case = true)]
    except: Vec<Suite>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Suite {
    /// NVIDIA's driver, its stub and ptxas
    Cuda,
    /// Intel's Level Zero loader and driver
    Ze,
    /// AMD's ROCr
    Hsa,
    /// The examples and the conformance suite, from their GPU images on the simulators
    Images,
    /// The kernel compiler, LLVM's tools, and a user's own kernel
    Kernels,
    /// The crates as packages, from git, installed and one at a time
    Packages,
    /// The MPI example, with two ranks
    Mpi,
    /// The GPT-2 example, against numpy and on the simulators
    Gpt2,
    /// The Python example, which exchanges arrays with numpy
    Numpy,
}

impl Suite {
    fn run(self, sh: &Shell) -> Result<()> {
        match self {
            Self::Cuda => cuda::run(sh),
            Self::Ze => ze::run(sh),
            Self::Hsa => hsa::run(sh),
            Self::Images => images::run(sh),
            Self::Kernels => kernels::run(sh),
            Self::Packages => packages::run(sh),
            Self::Mpi => mpi::run(sh),
            Self::Gpt2 => gpt2::run(sh),
            Self::Numpy => numpy::run(sh),
        }
    }
}

/// Runs each suite, also after one has failed.
pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    let suites = match options.suites.as_slice() {
        [] => Suite::value_variants(),
        named => named,
    };
    let mut failures = String::new();
    for suite in suites.iter().filter(|it| !options.except.contains(it)) {
        let name = format!("{suite:?}").to_lowercase();
        match suite.run(sh) {
            Ok(()) => eprintln!("suite {name} passed"),
            Err(error) => failures += &format!("\n  {name}: {error:#}"),
        }
    }
    ensure!(failures.is_empty(), "these suites failed:{failures}");
    Ok(())
}

/// Runs the `#[ignore]`d tests of one integration test, and fails if it has none.
/// `package` can end in a slash and a feature.
fn run_ignored_tests(sh: &Shell, package: &str, test: &str, paths: &[(&str, &Path)]) -> Result<()> {
    let cargo_test = || match package.split_once('/') {
        Some((package, feature)) => Ok(cmd!(
            sh,
            "cargo test -p {package} --features={feature} --test {test} -- --ignored"
        )),
        None => workspace::ignored_tests(sh, package, test),
    };
    let listing = cargo_test()?.arg("--list").read()?;
    ensure!(
        listing.lines().any(|line| line.ends_with(": test")),
        "{package}'s test `{test}` has no ignored test to run"
    );
    Ok(cargo_test()?.envs(paths.iter().copied()).run()?)
}
