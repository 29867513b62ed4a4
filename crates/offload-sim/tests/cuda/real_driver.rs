//! NVIDIA's driver with no GPU, and its stub, answer each probe as the simulator does.
//! `cargo xtask test-drivers cuda` runs this.

use std::collections::BTreeSet;
use std::io::{PipeWriter, Read, Write};

use cuda_sys::{Api, CUresult};
use offload_sim::{Builder, ViolationKind};

use crate::client::Client;
use crate::probes::{Outputs, PROBES, Probe};

/// Where ours is stricter on purpose: the probe, the status that ours gives it, and why.
#[rustfmt::skip]
const STRICTER: &[(&str, &str, &str)] = &[
    ("cuGetProcAddress_v2(cuMemAlloc, out, 2000, 0, out)", "0", "ours finds nothing, where NVIDIA's gives a form with 32-bit addresses"),
    ("cuGetProcAddress_v2(cuLaunchKernelEx, out, 11060, 0, out)", "0", "ours finds nothing before 11.8, which brought its clusters"),
    ("cuGetProcAddress_v2(cuInit, out, -1, 0, out)", "1", "no version is negative"),
    ("cuGetProcAddress_v2(cuInit, out, 13000, 3, out)", "1", "the two flags contradict each other"),
    ("cuFuncGetModule(out, 0)", "3", "a `cuInit` that failed has started nothing"),
    ("cuThreadExchangeStreamCaptureMode(&mut CUstreamCaptureMode(2))", "3", "a `cuInit` that failed has started nothing"),
];

/// A probe, with the argument that is made zero.
#[derive(Clone, Copy)]
struct Question(&'static Probe, Option<usize>);

impl Question {
    fn all() -> impl Iterator<Item = Self> {
        let each = PROBES.iter().flat_map(|probe| {
            let zeroed = (0..probe.arguments.len()).map(Some);
            [None]
                .into_iter()
                .chain(zeroed)
                .map(|zero| Self(probe, zero))
        });
        let mut seen = BTreeSet::new();
        each.filter(move |question| seen.insert(question.text()))
    }

    fn text(self) -> String {
        let Self(probe, zero) = self;
        let arguments = probe.arguments.iter().enumerate();
        let arguments = arguments.map(|(position, &text)| match text {
            _ if Some(position) == zero => "0",
            "none()" | "None" => "0",
            "o.out()" => "out",
            _ => text
                .trim_start_matches("c\"")
                .trim_end_matches("\".as_ptr()"),
        });
        let arguments = Vec::from_iter(arguments).join(", ");
        format!("{}({arguments})", probe.function)
    }

    /// The status, and what became of each output that the header then defines.
    fn ask(self, api: &Api) -> String {
        let Self(probe, zero) = self;
        let mut outputs = Outputs::new();
        // SAFETY: the simulator checks all that a probe gives it, and NVIDIA's libraries get only a
        // forked child to crash.
        let CUresult(status) = unsafe { (probe.call)(api, zero, &mut outputs) };
        // After other failures NVIDIA's driver leaves an output alone, clears it or, as with
        // `cuStreamCreate`, sets it to something that is not null.
        let is_defined = status == 0 || probe.function.starts_with("cuGet");
        let states = outputs.states().filter(|_| is_defined).map(String::from);
        Vec::from_iter([status.to_string()].into_iter().chain(states)).join(" ")
    }
}

fn fail_to_start(api: &Api, flags: &[u32]) {
    for &flags in flags {
        // SAFETY: `cuInit` has no preconditions.
        let status = unsafe { api.cuInit.unwrap()(flags) };
        assert_ne!(status.0, 0, "this machine has a GPU");
    }
}

/// Runs `work` in a child, and gives the lines that it wrote, then "crash" if it did so.
fn in_child(work: impl FnOnce(&mut PipeWriter)) -> Vec<String> {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    // SAFETY: the child has no use for another thread's locks, and never returns.
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        let work = std::panic::AssertUnwindSafe(|| work(&mut writer));
        // SAFETY: neither call has preconditions. A crash is an answer, and needs no core dump.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::_exit(std::panic::catch_unwind(work).is_err().into());
        }
    }
    drop(writer);
    let (mut text, mut status) = (String::new(), 0);
    reader.read_to_string(&mut text).unwrap();
    // SAFETY: the child is ours, and the pointer is valid.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    let crash = libc::WIFSIGNALED(status).then_some("crash");
    assert!(crash.is_some() || status == 0, "the child panicked");
    text.lines().chain(crash).map(Into::into).collect()
}

/// The answers of the library in `variable`. This process never calls it, so each child starts afresh.
fn nvidias_answers(variable: &str, starts: &[u32]) -> Vec<String> {
    let path = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    // SAFETY: the variable names one of NVIDIA's libraries.
    let api = unsafe { Api::open(path) }.unwrap();
    let (questions, mut answers) = (Vec::from_iter(Question::all()), Vec::new());
    while answers.len() < questions.len() {
        answers.extend(in_child(|pipe| {
            fail_to_start(&api, starts);
            for question in &questions[answers.len()..] {
                writeln!(pipe, "{}", question.ask(&api)).unwrap();
            }
        }));
    }
    answers
}

fn our_answers(machine: &Builder, starts: &[u32]) -> Vec<String> {
    let Client { sim, api } = Client::open(machine.build());
    fail_to_start(&api, starts);
    let answers = Question::all().map(|question| {
        let earlier = sim.ledger().violations.len();
        let answer = question.ask(&api);
        match &sim.ledger().violations[earlier..] {
            [] => answer,
            [only] if only.kind == ViolationKind::Crash => "crash".into(),
            others => format!("{others:?}"),
        }
    });
    answers.collect()
}

#[test]
fn every_function_of_the_simulator_has_a_probe() {
    let missing = Vec::from_iter(Client::open(Builder::cuda().build()).api.missing());
    let exported = Api::SYMBOLS.iter().filter(|name| !missing.contains(name));
    let probed = BTreeSet::from_iter(PROBES.iter().map(|probe| &probe.function));
    assert_eq!(BTreeSet::from_iter(exported), probed);
}

#[test]
#[ignore = "needs NVIDIA's driver and its stub, and no GPU"]
fn the_same_probes_get_the_same_answers_except_where_ours_is_stricter() {
    let (empty, stub) = (Builder::cuda().devices(0), Builder::cuda().stub());
    let rounds: [(_, _, &[u32]); 3] = [
        ("REAL_LIBCUDA", &empty, &[]),
        ("REAL_LIBCUDA", &empty, &[1, 0]),
        ("STUB_LIBCUDA", &stub, &[0]),
    ];
    let (mut unexplained, mut explained) = (String::new(), Vec::new());
    for (variable, machine, starts) in rounds {
        let answers = nvidias_answers(variable, starts).into_iter();
        let answers = Question::all().zip(answers.zip(our_answers(machine, starts)));
        for (question, (theirs, ours)) in answers.filter(|(_, (theirs, ours))| theirs != ours) {
            let (probe, status) = (Question(question.0, None).text(), ours.split(' ').next());
            match STRICTER
                .iter()
                .find(|it| it.0 == probe && Some(it.1) == status)
            {
                Some(listed) => explained.push(listed),
                None => {
                    let call = question.text();
                    unexplained += &format!(
                        "{variable} after cuInit with {starts:?}: {call} gives `{theirs}`, and ours `{ours}`\n"
                    );
                }
            }
        }
    }
    assert!(unexplained.is_empty(), "\n{unexplained}");
    let gone = Vec::from_iter(STRICTER.iter().filter(|listed| !explained.contains(listed)));
    assert!(gone.is_empty(), "these no longer differ: {gone:#?}");
    println!(
        "{} probes in each of {} states; {} answers differ, for {} listed reasons",
        Question::all().count(),
        rounds.len(),
        explained.len(),
        STRICTER.len()
    );
}
