//! Makes the copy of the tree that has the faults in it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use super::fault::{self, Fault};
use super::{found, named};

const CRATES: &[&str] = &["offload-core", "offload-cpu", "cuda", "hsa", "ze"];
const SWITCH: &str = include_str!("../../templates/planted.rs");

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Makes `tree` a copy of `commit` with every fault planted, and returns them.
pub fn plant(sh: &Shell, commit: &str, tree: &Path) -> anyhow::Result<Vec<Fault>> {
    let scratch = tempfile::tempdir()?;
    let (export, archive) = (scratch.path(), cmd!(sh, "git archive {commit}").output()?);
    cmd!(sh, "tar -x -C {export}")
        .stdin(archive.stdout)
        .quiet()
        .run()?;
    let mut files = read_tree(export)?;

    let mut faults = named::find(&export.join("crates"))?;
    let mut sources = Vec::from_iter(
        files
            .iter_mut()
            .filter_map(|(path, bytes)| Some((library_source(path)?, bytes))),
    );
    for (file, bytes) in &sources {
        faults.extend(found::find(file, str::from_utf8(bytes)?).context(file.to_string())?);
    }
    identify(&mut faults)?;

    for (file, bytes) in &mut sources {
        let own = faults.iter().filter(|fault| fault.file == *file);
        let mut source = fault::rewrite(str::from_utf8(bytes)?, own);
        if file.ends_with("/src/lib.rs") {
            source.insert_str(0, "#![allow(warnings)] ");
        }
        if *file == "offload-core/src/lib.rs" {
            source += "extern crate self as offload_core;\npub mod planted;\n";
        }
        **bytes = source.into();
    }
    files.insert("crates/offload-core/src/planted.rs".into(), SWITCH.into());
    write_tree(sh, tree, &files)?;
    Ok(faults)
}

/// The path from the `crates` folder, if this is a file that gets faults.
fn library_source(path: &Path) -> Option<&str> {
    let file = path.to_str()?.strip_prefix("crates/")?;
    let (krate, module) = file.split_once("/src/")?;
    let is_test = module.contains("interleavings");
    (CRATES.contains(&krate) && module.ends_with(".rs") && !is_test).then_some(file)
}

/// Numbers the faults, and tells apart those that have one name.
fn identify(faults: &mut [Fault]) -> anyhow::Result<()> {
    // With the core first, a change to a backend does not rebuild everything.
    faults.sort_by_key(|fault| {
        let is_backend = !fault.file.starts_with("offload-core/");
        (is_backend, fault.file.clone(), fault.bytes.start)
    });
    let mut counts = HashMap::<String, usize>::new();
    for (number, fault) in faults.iter_mut().enumerate() {
        fault.number = number.try_into()?;
        let count = counts.entry(fault.name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            fault.name += &format!(" #{count}");
        }
    }
    Ok(())
}

fn read_tree(root: &Path) -> anyhow::Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(root) {
        let path = entry?.into_path();
        if path.is_file() {
            files.insert(path.strip_prefix(root)?.into(), fs::read(&path)?);
        }
    }
    Ok(files)
}

/// Touches only the files that differ, so that cargo rebuilds no more than it must.
fn write_tree(sh: &Shell, root: &Path, files: &Files) -> anyhow::Result<()> {
    let old = read_tree(&sh.create_dir(root)?)?;
    for path in old.keys().filter(|path| !files.contains_key(*path)) {
        sh.remove_path(root.join(path))?;
    }
    for (path, bytes) in files {
        if old.get(path) != Some(bytes) {
            sh.write_file(root.join(path), bytes)?;
        }
    }
    Ok(())
}
