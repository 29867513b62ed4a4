//! The examples' tests, and the machines that they run on.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{env, fs, thread};

use libtest_mimic::{Arguments, Trial};
use offload::kernel::internal::Entry;
use offload_build::Build;
use offload_rust_kernels::{matmul::Matmul, saxpy::Saxpy};
use offload_sim::{Builder, Excuse, Mode, Simulator};

#[path = "../../../../crates/offload/examples/histogram.rs"]
mod histogram_example;
#[path = "../../../../crates/offload/examples/illegal_address.rs"]
mod illegal_address_example;
#[path = "../../../../crates/offload/examples/matmul.rs"]
mod matmul_example;
#[path = "../../../../crates/offload/examples/saxpy.rs"]
mod saxpy_example;

const ANY_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

type Named<T> = (&'static str, T);

/// These need no tool. `cargo xtask test-drivers images` runs the examples on the other simulators.
const MACHINES: &[Named<fn() -> Machine>] = &[("cpu", Machine::cpu), ("cuda", Machine::cuda)];

macro_rules! named {
    ($($function:ident),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}

const ON_EACH_MACHINE: &[Named<fn(&Machine)>] = named![
    saxpy_is_right_at_every_length,
    histogram_counts_files_and_pipes,
    matmul_is_right_for_partial_tiles,
];

const ONCE: &[Named<fn()>] = named![
    saxpy_needs_no_argument,
    a_gpu_that_has_no_code_is_passed_over_unless_it_is_named,
    offload_device_is_read_as_users_type_it,
    an_unusable_device_is_an_error_and_never_the_cpu,
    wrong_usage_exits_with_2,
    saxpy_refuses_more_than_the_device_holds,
    histogram_says_why_it_cannot_read,
    a_closed_pipe_makes_no_example_panic,
    a_wrong_element_is_a_failure,
    a_driver_failure_is_reported_and_leaks_nothing,
    a_program_outlives_an_illegal_address,
];

pub fn main() -> ExitCode {
    match env::args().next().as_deref() {
        Some("histogram") => return histogram_example::main(),
        Some("illegal_address") => return illegal_address_example::main(),
        Some("matmul") => return matmul_example::main(),
        Some("saxpy") => return saxpy_example::main(),
        _ => {}
    }
    let mut trials = Vec::from_iter(ONCE.iter().map(|&(name, test)| trial(name.into(), test)));
    for &(prefix, machine) in MACHINES {
        for &(name, test) in ON_EACH_MACHINE {
            trials.push(trial(format!("{prefix}::{name}"), move || test(&machine())));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// A CPU, and perhaps a simulated driver. The real machine's GPUs are hidden.
struct Machine {
    best: &'static str,
    simulator: Option<Simulator>,
}

/// Runs `command`, which must exit with `code`. Returns its output, or its error if it is to fail.
#[track_caller]
fn run(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
    let (message, silent) = if code == 0 {
        (stdout, stderr)
    } else {
        (stderr, stdout)
    };
    assert_eq!(silent, "");
    message
}

#[track_caller]
fn assert_fails(command: &mut Command, parts: &[&str]) {
    let message = run(command, 1);
    assert!(
        message.starts_with("error: ") && message.lines().count() == 1,
        "{message}"
    );
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{parts:?} are not all in {message}"
    );
}

impl Machine {
    fn new(best: &'static str, builder: Option<Builder>) -> Self {
        let simulator = builder.map(|builder| builder.build());
        Self { best, simulator }
    }

    fn cpu() -> Self {
        Self::new("cpu", None)
    }

    fn cuda() -> Self {
        Self::new("cuda", Some(Builder::cuda()))
    }

    fn example(&self, name: &str) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg0(name).env_remove("OFFLOAD_DEVICE");
        for backend in ["CUDA", "HSA", "ZE"] {
            command.env(format!("OFFLOAD_{backend}_LIBRARY"), "/absent/driver.so");
        }
        if let Some(simulator) = &self.simulator {
            simulator.configure(&mut command);
        }
        command
    }

    /// Returns the output of a run that must succeed, and leave nothing in the driver.
    #[track_caller]
    fn succeed(&self, command: &mut Command) -> String {
        let output = run(command, 0);
        if let Some(simulator) = &self.simulator {
            let ledger = simulator.child_report().unwrap().ledger;
            assert!(
                ledger.live.is_empty() && ledger.violations.is_empty(),
                "{ledger}"
            );
        }
        output
    }
}

fn saxpy_is_right_at_every_length(machine: &Machine) {
    for n in ["0", "1", "1023", "1024", "1025", "100003"] {
        let output = machine.succeed(machine.example("saxpy").arg(n));
        assert!(
            output.starts_with(&format!("{}:0 (", machine.best)),
            "{output}"
        );
        assert!(
            output.contains(&format!(" {n} elements are right")),
            "{output}"
        );
        assert!(
            output.ends_with(" GB/s\n") && !output.contains("NaN"),
            "{output}"
        );
    }
}

fn histogram_counts_files_and_pipes(machine: &Machine) {
    const CHUNK: usize = 4 << 20;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("some bytes");
    let every_value: Vec<u8> = (0..=255).collect();
    // Each file is a list of patterns, with how often each repeats.
    let files: [&[(&[u8], usize)]; 4] = [
        &[],
        &[(b"abracadabra\r\n", 1)],
        &[(&every_value, CHUNK / 256)],
        &[
            (b"one", CHUNK / 3),
            (b"\0two\xff", CHUNK / 5),
            (b"3", CHUNK),
            (&every_value, 999),
        ],
    ];
    for runs in files {
        let (mut bytes, mut counts) = (Vec::new(), BTreeMap::<u8, usize>::new());
        for &(pattern, repeats) in runs {
            bytes.append(&mut pattern.repeat(repeats));
            pattern
                .iter()
                .for_each(|&value| *counts.entry(value).or_default() += repeats);
        }
        let expected: String = counts
            .iter()
            .map(|(value, n)| format!("{value} {n}\n"))
            .collect();

        fs::write(&path, &bytes).unwrap();
        assert_eq!(
            machine.succeed(machine.example("histogram").arg(&path)),
            expected
        );

        // Where the bytes come from is nothing to a device, and the interpreter is slow.
        if machine.simulator.is_some() {
            continue;
        }
        let (reader, mut writer) = io::pipe().unwrap();
        let feeder = thread::spawn(move || writer.write_all(&bytes));
        let piped = machine.succeed(machine.example("histogram").arg("/dev/stdin").stdin(reader));
        assert_eq!(piped, expected);
        feeder.join().unwrap().unwrap();
    }
}

fn matmul_is_right_for_partial_tiles(machine: &Machine) {
    for [m, n, k] in [["1", "1", "1"], ["32", "16", "48"], ["67", "131", "45"]] {
        let output = machine.succeed(machine.example("matmul").args([m, n, k]));
        assert!(
            output.starts_with(&format!("{}:0 (", machine.best)),
            "{output}"
        );
        assert!(
            output.contains(&format!("{m} x {k} times {k} x {n} is right")),
            "{output}"
        );
    }
}

fn saxpy_needs_no_argument() {
    let output = run(&mut Machine::cpu().example("saxpy"), 0);
    assert!(
        output.contains("all 16777216 elements are right"),
        "{output}"
    );
}

fn a_gpu_that_has_no_code_is_passed_over_unless_it_is_named() {
    let with = |isas: &[&str]| Machine::new("hsa", Some(Builder::hsa().hsa_isas(isas)));
    for (isas, chosen) in [
        (&["gfx803"][..], "cpu:0"),
        (&["gfx803", "gfx1103"], "hsa:1"),
    ] {
        let output = run(with(isas).example("saxpy").arg("0"), 0);
        assert!(output.starts_with(chosen), "{isas:?} gave {output}");
    }
    let machine = with(&["gfx803"]);
    let mut named = machine.example("saxpy");
    assert_fails(named.env("OFFLOAD_DEVICE", "hsa"), &["gfx803"]);
}

fn offload_device_is_read_as_users_type_it() {
    let machine = Machine::cuda();
    for (typed, chosen) in [
        ("", "cuda:0"),
        (" \t", "cuda:0"),
        ("CUDA", "cuda:0"),
        (" Cuda:1 ", "cuda:1"),
        ("cpu\r", "cpu:0"),
        ("CPU:0", "cpu:0"),
    ] {
        let output = run(
            machine
                .example("saxpy")
                .arg("9")
                .env("OFFLOAD_DEVICE", typed),
            0,
        );
        assert!(output.starts_with(chosen), "{typed:?} gave {output}");
    }
}

fn an_unusable_device_is_an_error_and_never_the_cpu() {
    let machine = Machine::cpu();
    for (name, argument) in [("saxpy", "9"), ("histogram", ANY_FILE), ("matmul", "9")] {
        let on = |device| {
            let mut command = machine.example(name);
            command.arg(argument).env("OFFLOAD_DEVICE", device);
            command
        };
        assert_fails(&mut on("cuda"), &["OFFLOAD_DEVICE", "/absent/driver.so"]);
        assert_fails(
            on("cuda").env("OFFLOAD_CUDA_LIBRARY", ANY_FILE),
            &["OFFLOAD_CUDA_LIBRARY", ANY_FILE],
        );
        assert_fails(&mut on("cpu:1"), &["there is no device cpu:1"]);
        assert_fails(&mut on("vulkan"), &["cpu, cuda, hsa or ze"]);
    }
}

fn wrong_usage_exits_with_2() {
    let wrong: [(&str, &[&str]); 11] = [
        ("saxpy", &["many"]),
        ("saxpy", &["-1"]),
        ("saxpy", &["1.5"]),
        ("saxpy", &["4294967296"]),
        ("saxpy", &["1", "2"]),
        ("histogram", &[]),
        ("histogram", &["a", "b"]),
        ("histogram", &["--help"]),
        ("matmul", &["0"]),
        ("matmul", &["1", "4097"]),
        ("matmul", &["1", "2", "3", "4"]),
    ];
    for (name, arguments) in wrong {
        let message = run(Machine::cpu().example(name).args(arguments), 2);
        assert!(message.starts_with(&format!("usage: {name}")), "{message}");
    }
}

fn saxpy_refuses_more_than_the_device_holds() {
    assert_fails(
        Machine::cuda().example("saxpy").arg("4294967295"),
        &["need 51539607540 bytes"],
    );
}

fn histogram_says_why_it_cannot_read() {
    for (path, cause) in [("/absent file", "No such file"), ("/", "Is a directory")] {
        assert_fails(
            Machine::cpu().example("histogram").arg(path),
            &[path, cause],
        );
    }
}

fn a_closed_pipe_makes_no_example_panic() {
    let (machine, closed) = (Machine::cpu(), || io::pipe().unwrap().1);
    run(
        machine.example("histogram").arg(ANY_FILE).stdout(closed()),
        0,
    );
    for name in ["saxpy", "matmul"] {
        assert_fails(
            machine.example(name).arg("9").stdout(closed()),
            &["Broken pipe"],
        );
    }
}

/// The simulator runs kernels that do nothing, in place of those of the same names and parameters.
fn a_wrong_element_is_a_failure() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("idle.c");
    let source = format!(
        "#include <offload.h>
        typedef struct {{ uint64_t words[{}]; }} S;
        typedef struct {{ uint64_t words[{}]; }} M;
        KERNEL(saxpy, float *x, float *y, uint64_t *report, S block) {{}}
        KERNEL(matmul, float *a, float *b, float *c, uint64_t *report, M block) {{}}",
        Saxpy::LAYOUT.words,
        Matmul::LAYOUT.words
    );
    fs::write(&path, source).unwrap();
    let build = Build::new(path).amd_gpus(["gfx90a"]).out_dir(folder.path());
    let library = build.host_library(true).compile().unwrap().host_library;
    // SAFETY: the library is our own build output.
    let builder = unsafe { Builder::cuda().register_library(library.unwrap()) };
    let machine = Machine::new("cuda", Some(builder));
    for (name, blamed) in [("saxpy", "y[0] is"), ("matmul", "c[0][0] is")] {
        assert_fails(machine.example(name).arg("40"), &[blamed, "cuda:0"]);
    }
}

fn a_driver_failure_is_reported_and_leaks_nothing() {
    const CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: u32 = 701;
    let machine = Machine::cuda();
    let simulator = machine.simulator.as_ref().unwrap();
    simulator.fail(
        "cuLaunchKernel",
        Mode::FromThenOn,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    );
    for (name, argument) in [("saxpy", "9"), ("histogram", ANY_FILE), ("matmul", "9")] {
        assert_fails(machine.example(name).arg(argument), &["cuLaunchKernel"]);
        simulator.child_report().unwrap().ledger.assert_clean();
    }
}

fn a_program_outlives_an_illegal_address() {
    let machine = Machine::cuda();
    let output = machine.example("illegal_address").output().unwrap();
    assert_eq!(output.status.code(), Some(42), "{output:?}");
    let ledger = machine.simulator.unwrap().child_report().unwrap().ledger;
    ledger.assert_clean();
    assert_eq!(ledger.device_faults.len(), 1, "{ledger}");
    assert!(
        ledger
            .live
            .iter()
            .all(|it| it.excuse == Some(Excuse::DeviceLost)),
        "{ledger}"
    );

    assert_fails(
        &mut Machine::cpu().example("illegal_address"),
        &["needs a CUDA device"],
    );
}
