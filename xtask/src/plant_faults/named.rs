//! The faults that are listed in `xtask/faults/named.toml`.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, bail};
use serde::Deserialize;

use super::fault::{Change, Fault, Kind};

const LIST: &str = "xtask/faults/named.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Substitution {
    file: String,
    after: Option<String>,
    find: String,
    with: String,
}

/// Finds each listed fault's code in the folder `crates`.
pub fn find(crates: &Path) -> anyhow::Result<Vec<Fault>> {
    let list = fs::read_to_string(crate::workspace_root().join(LIST))?;
    let list: BTreeMap<String, Substitution> = toml::from_str(&list)?;
    let place = |(name, substitution): (String, Substitution)| {
        let problem = || format!("{LIST}: \"{name}\" no longer fits {}", substitution.file);
        let source = fs::read_to_string(crates.join(&substitution.file)).with_context(problem)?;
        let bytes = substitution.locate(&source).with_context(problem)?;
        Ok(Fault {
            number: 0,
            name,
            kind: Kind::Named,
            file: substitution.file,
            line: source[..=bytes.start].lines().count(),
            bytes,
            change: Change::Replace(substitution.with),
        })
    };
    list.into_iter().map(place).collect()
}

impl Substitution {
    fn locate(&self, source: &str) -> anyhow::Result<Range<usize>> {
        let Some(after) = &self.after else {
            return only_match(source, &self.find);
        };
        let anchor = only_match(source, after)?;
        (matches(source, &self.find).into_iter())
            .find(|bytes| bytes.start >= anchor.end)
            .with_context(|| format!("there is no `{}` after `{after}`", self.find))
    }
}

fn only_match(source: &str, code: &str) -> anyhow::Result<Range<usize>> {
    match &*matches(source, code) {
        [only] => Ok(only.clone()),
        all => bail!("`{code}` occurs {} times", all.len()),
    }
}

/// Where `code` is in `source`, whatever the white space in either.
fn matches(source: &str, code: &str) -> Vec<Range<usize>> {
    let solid = |text: &str| -> (Vec<usize>, Vec<u8>) {
        let bytes = text.bytes().enumerate();
        bytes
            .filter(|(_, byte)| !byte.is_ascii_whitespace())
            .unzip()
    };
    let ((positions, source), (_, code)) = (solid(source), solid(code));
    (0..source.len())
        .filter(|start| source[*start..].starts_with(&code))
        .map(|start| positions[start]..positions[start + code.len() - 1] + 1)
        .collect()
}

#[test]
fn every_named_fault_still_fits_the_code() {
    let faults = find(&crate::workspace_root().join("crates")).unwrap();
    assert!(!faults.is_empty());
}
