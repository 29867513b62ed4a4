//! The machines that the binary runs on, and what a run gives.

use std::process::Command;

use offload_kernels::{conformance, doubles, globals, histogram, matmul};
use offload_sim::{Builder, Simulator};
use serde_json::Value;

pub const LIBRARY_VARIABLES: [(&str, &str); 3] = [
    ("cuda", "OFFLOAD_CUDA_LIBRARY"),
    ("hsa", "OFFLOAD_HSA_LIBRARY"),
    ("ze", "OFFLOAD_ZE_LIBRARY"),
];

/// A simulated driver.
pub struct Driver {
    pub backend: &'static str,
    pub builder: fn() -> Builder,
    pub gpus: usize,
}

impl Driver {
    /// What [`device_names`] should give on a machine with this driver.
    pub fn device_names(&self) -> Vec<String> {
        let gpus = (0..self.gpus).map(|index| format!("{}:{index}", self.backend));
        gpus.chain(["cpu:0".into()]).collect()
    }
}

/// Makes a test of each function for each simulated driver.
macro_rules! on_each_driver {
    ($($test:ident),* $(,)?) => {
        on_each_driver!(@ cuda, "cuda", 2, Builder::cuda(), $($test)*);
        on_each_driver!(@ cuda_11_4, "cuda", 2, Builder::cuda().driver_version(11040), $($test)*);
        on_each_driver!(@ hsa, "hsa", 2, Builder::hsa(), $($test)*);
        on_each_driver!(@ ze, "ze", 3, Builder::ze(), $($test)*);
        on_each_driver!(@ ze_old, "ze", 3, Builder::ze_old(), $($test)*);
    };
    (@ $name:ident, $backend:literal, $gpus:literal, $builder:expr, $($test:ident)*) => {
        mod $name {
            use offload_sim::Builder;

            $(#[test]
            fn $test() {
                super::$test(&crate::machine::Driver { backend: $backend, builder: || $builder, gpus: $gpus });
            })*
        }
    };
}
pub(crate) use on_each_driver;

pub fn with_kernels(builder: Builder) -> Builder {
    let libraries = [
        conformance::HOST_LIBRARY,
        doubles::HOST_LIBRARY,
        globals::HOST_LIBRARY,
        histogram::HOST_LIBRARY,
        matmul::HOST_LIBRARY,
    ];
    // SAFETY: the libraries are our own build output.
    libraries.iter().fold(builder, |builder, path| unsafe {
        builder.register_library(path)
    })
}

/// The binary, on a machine with only a CPU, whatever this one has.
pub fn offload(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_offload"));
    command.args(arguments).env_remove("OFFLOAD_DEVICE");
    command.envs(LIBRARY_VARIABLES.map(|(_, variable)| (variable, "/absent/driver.so")));
    command
}

#[derive(Debug)]
pub struct Run {
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command`, which must exit with `code`.
#[track_caller]
pub fn run(command: &mut Command, code: i32) -> Run {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    assert_eq!(stderr.is_empty(), code == 0, "{stderr}");
    Run { stdout, stderr }
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Standard error must be one message, which holds all of `parts`.
    #[track_caller]
    pub fn assert_error(&self, parts: &[&str]) {
        let is_one_message = self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1;
        assert!(is_one_message, "{}", self.stderr);
        for part in parts {
            assert!(
                self.stderr.contains(part),
                "{part:?} is not in {}",
                self.stderr
            );
        }
    }
}

#[track_caller]
pub fn assert_left_nothing(simulator: &Simulator) {
    let ledger = simulator.child_report().unwrap().ledger;
    let is_empty = ledger.live.is_empty() && ledger.violations.is_empty();
    assert!(is_empty && ledger.device_faults.is_empty(), "{ledger}");
}

#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// Each of a report's devices, as `cuda:0`.
pub fn device_names(report: &Value) -> Vec<String> {
    let name = |it: &Value| format!("{}:{}", it["backend"].as_str().unwrap(), it["index"]);
    items(&report["devices"]).iter().map(name).collect()
}
