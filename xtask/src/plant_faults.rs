//! `plant-faults`: makes the mistakes that cargo-mutants cannot express, and checks that tests fail.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::workspace_root;

const LIST: &str = "xtask/faults.toml";
/// Marks a fault in the source, so that one left behind by an interrupted run is found.
const MARK: &str = "/* planted fault */";
/// Tests that run for longer have hung, which counts as a catch.
const TIME_LIMIT: &str = "10m";

#[derive(clap::Args)]
pub struct Options {
    /// Try only the faults whose name contains one of these
    filters: Vec<String>,
    /// Arguments for `cargo test`, which choose the tests
    #[arg(last = true, default_values = ["--workspace", "--tests"])]
    tests: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fault {
    file: String,
    find: String,
    with: String,
}

impl Fault {
    /// Returns `source` with the fault in it.
    fn plant(&self, source: &str) -> Result<String> {
        ensure!(!source.contains(MARK), "an earlier run left a {MARK}");
        // rustfmt may break the line anywhere.
        let letters = self.find.chars().filter(|letter| !letter.is_whitespace());
        let letters = Vec::from_iter(letters.map(|letter| regex::escape(&letter.to_string())));
        let pattern = Regex::new(&letters.join("[ \r\n]*"))?;
        let count = pattern.find_iter(source).count();
        ensure!(count == 1, "`{}` occurs {count} times", self.find);
        let planted = format!("{MARK} {}", self.with);
        Ok(pattern.replace(source, regex::NoExpand(&planted)).into())
    }
}

fn read_list() -> Result<BTreeMap<String, Fault>> {
    toml::from_str(&fs::read_to_string(workspace_root().join(LIST))?).context(LIST)
}

pub fn run(sh: &Shell, Options { filters, tests }: &Options) -> Result<()> {
    let mut faults = read_list()?;
    faults.retain(|name, _| filters.is_empty() || filters.iter().any(|text| name.contains(text)));
    ensure!(!faults.is_empty(), "no fault matches {filters:?}");
    ensure!(tests_pass(sh, tests)?, "the tests fail with no fault");

    let mut missed = Vec::new();
    for (name, fault) in &faults {
        let path = format!("crates/{}", fault.file);
        let source = sh.read_file(&path)?;
        sh.write_file(&path, fault.plant(&source).context(path.clone())?)?;
        let passed = tests_pass(sh, tests);
        sh.write_file(&path, source)?;
        if passed.with_context(|| format!("cannot try \"{name}\""))? {
            missed.push(name);
        } else {
            println!("caught  {name}");
        }
    }
    ensure!(missed.is_empty(), "no test catches {missed:#?}");
    Ok(())
}

/// Code that does not compile is an error, and no catch.
fn tests_pass(sh: &Shell, tests: &[String]) -> Result<bool> {
    let build = cmd!(sh, "cargo test --quiet --no-run {tests...}").ignore_status();
    let build = build.output()?;
    let messages = String::from_utf8_lossy(&build.stderr);
    ensure!(build.status.success(), "{messages}");
    let run = cmd!(sh, "timeout {TIME_LIMIT} cargo test {tests...}").ignore_status();
    Ok(run.output()?.status.success())
}

#[test]
fn every_fault_still_fits_the_code() -> Result<()> {
    let mut misfits = Vec::new();
    for (name, fault) in read_list()? {
        let source = fs::read_to_string(workspace_root().join("crates").join(&fault.file));
        if let Err(error) = source.map_err(Into::into).and_then(|it| fault.plant(&it)) {
            misfits.push(format!("\"{name}\" in {}: {error}", fault.file));
        }
    }
    ensure!(misfits.is_empty(), "mend {LIST}:\n{}", misfits.join("\n"));
    Ok(())
}
