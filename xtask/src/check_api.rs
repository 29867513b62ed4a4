//! `check-api`: fails if a program that builds with the last release might not build any more.
//!
//! Each release's API is a set of lines, such as `pub fn Buffer<T>::len(&self) -> usize`. A line that
//! has gone is a break, and has to be listed in `xtask/api.toml`. Version numbers play no part.

mod listing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use self::listing::Listing;

const RECORD: &str = "xtask/api.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    release: String,
    crates: Vec<String>,
    #[serde(default)]
    change: Vec<Change>,
}

/// Lines that have gone on purpose.
#[derive(Deserialize)]
struct Change {
    lines: Vec<String>,
    #[serde(flatten)]
    effect: Effect,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Effect {
    /// Words of the change's upgrade step in the changelog.
    Upgrade(String),
    /// Why every program still builds.
    Compatible(String),
}

pub fn run(sh: &Shell) -> Result<()> {
    let record: Record = toml::from_str(&sh.read_file(RECORD)?).context(RECORD)?;
    let folder = sh.create_dir("target/api")?;
    let release = unpack(sh, &record.release, folder.join(&record.release))?;
    // Two checkouts cannot share a build folder: cargo would take one's crates for the other's.
    let old = listing::read(sh, &release, &release.join("target"), &record.crates)?;
    let new = listing::read(sh, &sh.current_dir(), &folder.join("now"), &record.crates)?;
    ensure!(
        (old.iter()).any(|(path, line)| path == "cuda::Buffer" && line.contains("::len(")),
        "the listing lacks what is re-exported from offload-core"
    );

    let complaints = compare(&old, &new, &record.change, &sh.read_file("CHANGELOG.md")?);
    ensure!(
        complaints.is_empty(),
        "the API differs from the last release's. Undo each change, or list it in {RECORD}:\n{}",
        complaints.join("\n")
    );
    println!("checked {} lines of the last release's API", old.len());
    Ok(())
}

fn unpack(sh: &Shell, commit: &str, folder: PathBuf) -> Result<PathBuf> {
    let archive = cmd!(sh, "git archive {commit}").output().with_context(|| {
        format!("this checkout lacks the last release, {commit}: run `git fetch --unshallow`")
    })?;
    sh.create_dir(&folder)?;
    let extract = cmd!(sh, "tar -x -C {folder}").stdin(archive.stdout);
    extract.quiet().run()?;
    Ok(folder)
}

fn compare(old: &Listing, new: &Listing, changes: &[Change], changelog: &str) -> Vec<String> {
    // An item of offload-core goes from five crates at once, and is reported once.
    let mut gone = BTreeMap::<&str, Vec<&str>>::new();
    for (path, line) in old.difference(new) {
        gone.entry(line).or_default().push(path);
    }

    let steps = upgrade_steps(changelog);
    let mut complaints = Vec::new();
    for Change { lines, effect } in changes {
        match effect {
            Effect::Upgrade(words) if words.is_empty() || !steps.contains(words) => complaints
                .push(format!(
                    "CHANGELOG.md has no \"{words}\" under Unreleased, Upgrading"
                )),
            Effect::Compatible(reason) if reason.is_empty() => {
                complaints.push(format!("no reason is given for {lines:?}"));
            }
            _ => {}
        }
        let kept = lines.iter().filter(|line| gone.remove(&***line).is_none());
        complaints.extend(kept.map(|line| format!("listed, but has not gone: {line}")));
    }
    let describe =
        |(line, paths): (_, Vec<_>)| format!("gone from {}:\n  {line}", paths.join(", "));
    complaints.extend(gone.into_iter().map(describe));
    complaints
}

/// The upgrade steps of the coming release, on one line.
fn upgrade_steps(changelog: &str) -> String {
    let section = |text, heading: &str, title| {
        let found = str::split(text, heading).find(|section: &&str| section.starts_with(title));
        found.unwrap_or_default()
    };
    let unreleased = section(changelog, "\n## ", "Unreleased");
    let steps = section(unreleased, "\n### ", "Upgrading");
    Vec::from_iter(steps.split_whitespace()).join(" ")
}

#[test]
fn a_break_passes_only_with_an_upgrade_step_in_the_coming_release() {
    let changelog = "# Changelog\n## Unreleased\n### Upgrading\n- Call\n  `size`.\n### Added\n- `size`, new\n\
                     ## 0.11.0\n### Upgrading\n- Call `len`.";
    let api = |line: &str| Listing::from([("offload::Buffer".to_owned(), line.to_owned())]);
    let passes = |new: &str, step: Option<&str>| {
        let change = step.map(|words| Change {
            lines: vec!["fn len".to_owned()],
            effect: Effect::Upgrade(words.to_owned()),
        });
        compare(&api("fn len"), &api(new), change.as_slice(), changelog).is_empty()
    };
    assert!(passes("fn len", None));
    assert!(passes("fn size", Some("Call `size`.")));
    for step in [None, Some(""), Some("`size`, new"), Some("Call `len`.")] {
        assert!(!passes("fn size", step), "{step:?}");
    }
    assert!(!passes("fn len", Some("Call `size`.")), "a stale entry");
}
