//! The programs that `cargo test --workspace` builds.
//!
//! The suites run these. `cargo test -p` would give the dependencies other features for each package,
//! and so build the simulator again for each.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

fn messages(sh: &Shell) -> Result<&'static [Value]> {
    static MESSAGES: OnceLock<Vec<Value>> = OnceLock::new();
    if let Some(messages) = MESSAGES.get() {
        return Ok(messages);
    }
    let build = cmd!(
        sh,
        "cargo test --workspace --no-run --message-format json-render-diagnostics"
    );
    let messages = build
        .read()?
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    Ok(MESSAGES.get_or_init(|| messages))
}

/// The items of each message's list `key`.
fn all(sh: &Shell, key: &'static str) -> Result<impl Iterator<Item = &'static Value> + use<>> {
    Ok(messages(sh)?
        .iter()
        .filter_map(move |message| message[key].as_array())
        .flatten())
}

/// The executable of `package`'s target `name`, whose `kind` is `test`, `example` or `bin`, and the
/// package's folder.
fn find(
    sh: &Shell,
    package: &str,
    kind: &str,
    name: &str,
) -> Result<(&'static str, &'static Path)> {
    let found = messages(sh)?.iter().find_map(|message| {
        let (target, folder) = (
            &message["target"],
            Path::new(message["manifest_path"].as_str()?).parent()?,
        );
        let is_it =
            folder.ends_with(package) && target["name"] == name && target["kind"][0] == kind;
        (is_it && message["profile"]["test"] == (kind == "test"))
            .then_some((message["executable"].as_str()?, folder))
    });
    found.with_context(|| format!("cargo built no {kind} `{name}` of {package}"))
}

/// The `#[ignore]`d tests of one integration test. They start in their package, as under cargo.
pub fn ignored_tests<'a>(sh: &'a Shell, package: &str, name: &str) -> Result<Cmd<'a>> {
    let (program, folder) = find(sh, package, "test", name)?;
    Ok(cmd!(sh, "env --chdir {folder} {program} --ignored"))
}

pub fn example<'a>(sh: &'a Shell, package: &str, name: &str) -> Result<Cmd<'a>> {
    let (program, _) = find(sh, package, "example", name)?;
    Ok(cmd!(sh, "timeout 300 {program}"))
}

/// The `offload` command.
pub fn offload(sh: &Shell) -> Result<Cmd<'_>> {
    Ok(sh.cmd(find(sh, "offload-cli", "bin", "offload")?.0))
}

pub fn simulator(sh: &Shell) -> Result<PathBuf> {
    let mut files = all(sh, "filenames")?.filter_map(Value::as_str);
    Ok(files
        .find(|file| file.ends_with("liboffload_sim.so"))
        .context("cargo built no simulator")?
        .into())
}

/// The libraries with the CPU builds of our C kernels.
pub fn cpu_builds(sh: &Shell) -> Result<Vec<PathBuf>> {
    let is_library = |pair: &&Value| {
        pair[0]
            .as_str()
            .is_some_and(|name| name.ends_with("_HOST_LIBRARY"))
    };
    Ok(all(sh, "env")?
        .filter(is_library)
        .filter_map(|pair| pair[1].as_str().map(PathBuf::from))
        .collect())
}
