//! Builds the copy's tests, and runs one at a time in a process of its own.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use xshell::{Shell, cmd};

use super::Options;
use super::fault::Fault;

const PACKAGES: &[&str] = &[
    "-poffload-core",
    "-poffload-cpu",
    "-pcuda",
    "-phsa",
    "-pze",
    "-poffload-hazards",
    "-poffload-cli",
];
/// How long a test may take with no fault.
const PATIENCE: Duration = Duration::from_secs(600);
/// The most processor time that a quick test takes.
const QUICK: Duration = Duration::from_millis(300);

#[derive(Serialize, Deserialize)]
pub struct Test {
    /// Its package and target, and then its path in that.
    pub name: String,
    executable: PathBuf,
    /// The size and age of the executable, when the rest was measured.
    build: String,
    package: PathBuf,
    /// The numbers of the faults whose code it runs.
    pub reaches: BTreeSet<u16>,
    /// Processor time, which does not depend on what else the machine does.
    pub cost: Duration,
    pub duration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Failed,
    TimedOut,
}

pub struct Suite {
    pub tests: Vec<Test>,
    folder: PathBuf,
}

impl Suite {
    /// Builds the tree in `folder`, and runs each test that `options` admits with no fault. What an
    /// earlier run found still holds if the test was not rebuilt.
    pub fn prepare(folder: &Path, options: &Options) -> anyhow::Result<Self> {
        let sh = Shell::new()?;
        sh.change_dir(folder.join("tree"));
        sh.set_var("CARGO_TARGET_DIR", folder.join("build"));
        sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
        let mut listed = list(
            &sh,
            &[PACKAGES, &["--tests", "--features=cuda/nvrtc"]].concat(),
            "",
        )?;
        sh.set_var("RUSTFLAGS", "--cfg loom");
        listed.extend(list(&sh, &["-poffload-core", "--lib"], "interleavings")?);

        let record = folder.join("survey.json");
        let earlier = sh.read_file(&record).unwrap_or_default();
        let mut known: Vec<Test> = serde_json::from_str(&earlier).unwrap_or_default();
        let filters = &options.tests;
        listed.retain(|test| filters.is_empty() || filters.iter().any(|it| test.name.contains(it)));
        for slow in known.iter().filter(|old| options.quick && old.cost > QUICK) {
            listed.retain(|test| test.name != slow.name);
        }
        let mut suite = Self {
            tests: Vec::new(),
            folder: folder.into(),
        };
        println!("running {} tests with no fault", listed.len());
        for test in listed {
            let same = known
                .iter()
                .position(|old| old.name == test.name && old.build == test.build);
            let surveyed = match same {
                Some(index) => Ok(known.swap_remove(index)),
                None => suite.survey(test),
            };
            // Such a test proves nothing. Leaving it out can only add survivors.
            let surveyed = surveyed.inspect_err(|error| println!("left out: {error:#}"));
            suite.tests.extend(surveyed);
        }
        known.retain(|old| !suite.tests.iter().any(|test| test.name == old.name));
        sh.write_file(
            record,
            serde_json::to_vec(&Vec::from_iter(known.iter().chain(&suite.tests)))?,
        )?;
        Ok(suite)
    }

    pub fn is_quick(&self, name: &str) -> bool {
        (self.tests.iter()).any(|test| test.name == name && test.cost <= QUICK)
    }

    fn survey(&self, mut test: Test) -> anyhow::Result<Test> {
        let reached = self.folder.join("reached");
        fs::write(&reached, [])?;
        let (start, cost_before) = (Instant::now(), cost_of_children());
        let outcome = self.execute(&test, ("PLANTED_REACHED", reached.as_ref()), PATIENCE)?;
        ensure!(
            outcome == Outcome::Passed,
            "{} fails with no fault",
            test.name
        );
        (test.duration, test.cost) = (start.elapsed(), cost_of_children() - cost_before);
        let numbers = fs::read(reached)?;
        test.reaches = numbers
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u16::from_le_bytes)
            .collect();
        Ok(test)
    }

    pub fn run(
        &self,
        test: &Test,
        fault: Option<&Fault>,
        limit: Duration,
    ) -> anyhow::Result<Outcome> {
        let number = fault
            .map(|fault| fault.number.to_string())
            .unwrap_or_default();
        self.execute(test, ("PLANTED_FAULT", number.as_ref()), limit)
    }

    fn execute(
        &self,
        test: &Test,
        (variable, value): (&str, &OsStr),
        limit: Duration,
    ) -> anyhow::Result<Outcome> {
        // A test that is killed leaves its files and its children behind.
        let (scratch, start) = (tempfile::tempdir()?, Instant::now());
        let path = test.name.rsplit(' ').next().unwrap_or_default();
        let mut child = Command::new("nice")
            .args(["-n2", "timeout", "-sKILL", &limit.as_secs_f64().to_string()])
            .arg(&test.executable)
            .args(["--exact", path])
            .current_dir(&test.package)
            .env(variable, value)
            .env("TMPDIR", scratch.path())
            .env("RUST_BACKTRACE", "0")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start `nice`")?;
        let status = child.wait()?;
        // SAFETY: `killpg` has no preconditions.
        unsafe { libc::killpg(child.id().cast_signed(), libc::SIGKILL) };
        Ok(match status.success() {
            true => Outcome::Passed,
            false if start.elapsed() >= limit => Outcome::TimedOut,
            false => Outcome::Failed,
        })
    }
}

/// Builds some targets, and lists those of their tests that match `filter`.
fn list(sh: &Shell, targets: &[&str], filter: &str) -> anyhow::Result<Vec<Test>> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(sh, "cargo test --quiet --no-run {format} {targets...}").read()?;
    let mut tests = Vec::new();
    for line in messages.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        let (Some(executable), Some(manifest), Some(target), Some(true)) = (
            message["executable"].as_str(),
            message["manifest_path"].as_str(),
            message["target"]["name"].as_str(),
            message["profile"]["test"].as_bool(),
        ) else {
            continue;
        };
        let package = Path::new(manifest)
            .parent()
            .context("a manifest has no folder")?;
        let krate = package.file_name().unwrap_or_default().display();
        let file = fs::metadata(executable)?;
        let build = format!("{} {:?}", file.len(), file.modified()?);
        let listing = cmd!(sh, "{executable} --list {filter}").read()?;
        let paths = listing
            .lines()
            .filter_map(|line| line.strip_suffix(": test"));
        tests.extend(paths.map(|path| Test {
            name: format!("{krate}/{target} {path}"),
            executable: executable.into(),
            build: build.clone(),
            package: package.into(),
            reaches: BTreeSet::new(),
            cost: Duration::ZERO,
            duration: Duration::ZERO,
        }));
    }
    Ok(tests)
}

/// The processor time of all children that have ended.
fn cost_of_children() -> Duration {
    // SAFETY: all zeros are a valid `rusage`, and the pointer is valid.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let span = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    span(usage.ru_utime) + span(usage.ru_stime)
}
