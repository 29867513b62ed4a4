//! Runs the [probes](crate::probes) on Intel's driver and on the simulator, and compares the answers.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use offload_kernels::saxpy;
use offload_sim::Builder;

use crate::client::*;
use crate::probes::{self, Bench, Difference, Probe};

/// Set in a child process, to the first probe that it runs.
const FIRST_PROBE: &str = "OFFLOAD_FIRST_PROBE";
const TEST: &str = "real_driver::the_simulator_answers_as_intels_driver_does";
const ANSWER: &str = "answer: ";

#[test]
#[ignore = "needs Intel's driver: run `cargo xtask test-drivers ze`"]
fn the_simulator_answers_as_intels_driver_does() {
    let probes = probes::all();
    if let Ok(first) = env::var(FIRST_PROBE) {
        return answer_for_intel(&probes[first.parse().unwrap()..]);
    }
    let mut wrong = String::new();
    for (probe, theirs) in probes.iter().zip(intels_answers(probes.len())) {
        let ours = simulators_answer(probe);
        let is_right = match probe.difference {
            None => ours == theirs,
            // To be stricter is to refuse what the driver does not.
            Some(Difference {
                real, simulated, ..
            }) => {
                (&*theirs, &*ours) == (real, simulated)
                    && matches!(real, "SUCCESS" | "CRASH")
                    && ours != "SUCCESS"
            }
        };
        if !is_right {
            let (call, listed) = (
                probe.call,
                probe.difference.map_or("the same", |it| it.reason),
            );
            wrong += &format!("{call}\n  Intel {theirs}, ours {ours}; listed: {listed}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    let differences = probes.iter().filter_map(|probe| probe.difference).count();
    let functions = BTreeSet::from_iter(probes.iter().map(|probe| probe.function)).len();
    println!(
        "{} probes of {functions} functions; stricter in {differences}",
        probes.len()
    );
}

fn short_name(status: Status) -> String {
    let name = status.name().expect("the code is one of the API's");
    name.replace("ZE_RESULT_", "").replace("ERROR_", "")
}

fn simulators_answer(probe: &Probe) -> String {
    let sim = Builder::ze_old_under_new_loader()
        .register(saxpy::IMAGE)
        .build();
    short_name((probe.run)(&Bench::new(sim.path())))
}

/// Some probes end the process, so children run them, and each takes over where the last one died.
fn intels_answers(count: usize) -> Vec<String> {
    let (mut answers, folder) = (Vec::new(), tempfile::tempdir().unwrap());
    while answers.len() < count {
        let output = Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "--exact", TEST])
            .env(FIRST_PROBE, answers.len().to_string())
            .env("ZE_ENABLE_VALIDATION_LAYER", "1")
            .env("ZE_ENABLE_PARAMETER_VALIDATION", "1")
            .current_dir(&folder)
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        let has_started = text.contains("started") && !text.contains("panicked");
        assert!(has_started, "after {} probes: {text}", answers.len());
        let lines = text.lines().filter_map(|line| line.split_once(ANSWER));
        answers.extend(lines.map(|(_, answer)| answer.to_owned()));
        if answers.len() < count {
            answers.push("CRASH".into());
        }
    }
    answers
}

fn answer_for_intel(probes: &[Probe]) {
    let loader = env::var_os("REAL_ZE_LOADER").expect("REAL_ZE_LOADER names the loader");
    let bench = Bench::new(loader.as_ref());
    // Compiling is most of a child's time, so the first leaves its machine code to the others.
    match fs::read("saxpy.bin") {
        Ok(binary) => bench.use_native_binary(&binary),
        Err(_) => fs::write(
            "saxpy.bin",
            list!(bench, zeModuleGetNativeBinary(bench.saxpy()), 0),
        )
        .unwrap(),
    }
    eprintln!("started");
    for probe in probes {
        eprintln!("{ANSWER}{}", short_name((probe.run)(&bench)));
    }
}
