//! `plant-faults`: shows that the tests can fail, by breaking the code in one place at a time.
//!
//! A copy of the tree is built once, with every fault behind a run-time switch. A run with no fault
//! notes which faults each test reaches. Then each fault gets those tests, until one catches it.

mod copy;
mod fault;
mod found;
mod named;
mod suite;
mod trial;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde::Deserialize;
use xshell::{Shell, cmd};

use self::fault::{Fault, Kind};
use self::suite::Suite;

const EXCUSES: &str = "xtask/faults/excused.toml";
/// How many of the tests that caught the faults before it are tried early on each fault.
const NEIGHBOURS: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// Try only the faults whose place or name contains one of these
    filters: Vec<String>,
    /// The commit to copy
    #[arg(long, default_value = "HEAD")]
    commit: String,
    /// Use only the tests whose name contains one of these
    #[arg(long, value_name = "TEXT")]
    tests: Vec<String>,
    /// Leave out the tests that were slow in an earlier run
    #[arg(long)]
    quick: bool,
    /// Try only the faults that no earlier run has caught
    #[arg(long)]
    uncaught: bool,
    /// Try the excused faults too, and fail if one is caught
    #[arg(long)]
    excused: bool,
    /// The processor time after which a fault counts as a survivor
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    budget: u64,
}

/// Why some faults need no test.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Excuse {
    reason: String,
    faults: Vec<String>,
}

#[derive(Default)]
struct Tally {
    caught: usize,
    excused: usize,
    survived: usize,
}

pub fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let (start, revision) = (Instant::now(), &options.commit);
    let folder = sh.create_dir("target/faults")?;
    let commit = cmd!(sh, "git rev-parse --short --verify {revision}").read()?;
    let faults = copy::plant(sh, &commit, &folder.join("tree"))?;
    let excuses = read_excuses(sh)?;
    let mut complaints = Vec::from_iter(
        (excuses.keys())
            .filter(|name| !faults.iter().any(|fault| fault.name == **name))
            .map(|name| format!("{EXCUSES} lists a fault that does not exist: {name}")),
    );
    let suite = Suite::prepare(&folder, options)?;

    // The test that last caught a fault is tried first. It still has to catch it again.
    let record = folder.join("caught.json");
    let mut catchers: BTreeMap<String, String> = match sh.path_exists(&record) {
        true => serde_json::from_str(&sh.read_file(&record)?)?,
        false => BTreeMap::new(),
    };
    let mut recent = Vec::<String>::new();
    let mut tallies = BTreeMap::<Kind, Tally>::new();
    for fault in &faults {
        let earlier = catchers.get(&fault.name).map(String::as_str);
        if !is_chosen(fault, options) || options.uncaught && earlier.is_some() {
            continue;
        }
        let (tally, excuse) = (
            tallies.entry(fault.kind).or_default(),
            excuses.get(&fault.name),
        );
        if excuse.is_some() && !options.excused {
            tally.excused += 1;
            continue;
        }
        let budget = Duration::from_secs(options.budget);
        // Faults that lie close together are often caught by one test.
        let neighbours = recent.iter().rev().take(NEIGHBOURS).map(String::as_str);
        let hints = Vec::from_iter(earlier.into_iter().chain(neighbours));
        match trial::run(&suite, fault, &hints, budget)? {
            trial::Verdict::Caught(test) => {
                println!("caught    {fault}, by {test}");
                tally.caught += 1;
                complaints
                    .extend(excuse.map(|why| format!("{fault} is caught, yet excused: {why}")));
                recent.retain(|other| *other != test);
                recent.extend(suite.is_quick(&test).then(|| test.clone()));
                catchers.insert(fault.name.clone(), test);
            }
            trial::Verdict::Survived { .. } if excuse.is_some() => tally.excused += 1,
            trial::Verdict::Survived { tried, reaching } => {
                println!("SURVIVED  {fault}, after {tried} of the {reaching} tests that reach it");
                tally.survived += 1;
                complaints.push(format!("no test catches {fault}"));
                catchers.remove(&fault.name);
            }
        }
        sh.write_file(&record, serde_json::to_string_pretty(&catchers)?)?;
    }

    println!("\nCommit {commit}, in {:.0?}:", start.elapsed());
    print_totals(&tallies);
    ensure!(!tallies.is_empty() || options.uncaught, "no fault matches");
    ensure!(complaints.is_empty(), "\n{}", complaints.join("\n"));
    Ok(())
}

fn is_chosen(fault: &Fault, options: &Options) -> bool {
    let (text, filters) = (fault.to_string(), &options.filters);
    filters.is_empty() || filters.iter().any(|filter| text.contains(filter))
}

/// The reason for each excused fault, by its name.
fn read_excuses(sh: &Shell) -> anyhow::Result<BTreeMap<String, String>> {
    let file: BTreeMap<String, Vec<Excuse>> = toml::from_str(&sh.read_file(EXCUSES)?)?;
    let mut reasons = BTreeMap::new();
    for Excuse { reason, faults } in file.into_values().flatten() {
        reasons.extend(faults.into_iter().map(|name| (name, reason.clone())));
    }
    Ok(reasons)
}

fn print_totals(tallies: &BTreeMap<Kind, Tally>) {
    let row = |title: &str, tally: &Tally| {
        let Tally {
            caught,
            excused,
            survived,
        } = tally;
        let planted = caught + excused + survived;
        println!("{title:<24}{planted:>9}{caught:>9}{excused:>9}{survived:>9}");
    };
    println!("{:<24}  planted   caught  excused survived", "");
    let mut total = Tally::default();
    for (kind, tally) in tallies {
        row(kind.title(), tally);
        total.caught += tally.caught;
        total.excused += tally.excused;
        total.survived += tally.survived;
    }
    row("all", &total);
}
