//! Crates outside the checkout, made as a user would make them: from the manual's code blocks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, PushEnv, Shell, TempDir, cmd};

/// Where the manual expects the checkout to be.
const CHECKOUT_IN_THE_MANUAL: &str = "../offload";

/// Makes all crates outside the workspace share one build folder, and gives its path.
pub fn use_shared_target(sh: &Shell) -> (PathBuf, PushEnv<'_>) {
    let target = sh.current_dir().join("target/outside");
    let guard = sh.push_env("CARGO_TARGET_DIR", &target);
    (target, guard)
}

/// A page of the manual that has a whole program, and the file of that program's kernel.
#[derive(Clone, Copy)]
pub struct Program(&'static str, &'static str);

pub const IN_C: Program = Program("docs/kernels.md", "kernels/scale.c");
pub const IN_RUST: Program = Program("README.md", "src/kernels.rs");

/// One of the manual's programs, in a folder with a space in its name.
pub struct UserCrate {
    root: PathBuf,
    _folder: TempDir,
}

impl UserCrate {
    /// `locate` turns the manual's dependency on a crate in the checkout into another. Suites can run side
    /// by side in one build folder, so each has a `name` of its own.
    pub fn new(
        sh: &Shell,
        name: &str,
        Program(page, kernel): Program,
        locate: impl Fn(&str) -> String,
    ) -> Result<Self> {
        let manual = sh.read_file(page)?;
        let block_after = |words: &str| {
            let (_, rest) = manual.split_once(words)?;
            let (_, code) = rest.split_once("```")?.1.split_once('\n')?;
            Some(code.split_once("```")?.0)
        };
        let block = |file: &str| {
            block_after(&format!("`{file}`:\n"))
                .with_context(|| format!("the manual has no {file}"))
        };

        let folder = sh.create_temp_dir()?;
        let root = folder.path().join("my crate");
        for file in [kernel, "build.rs", "src/main.rs"] {
            sh.write_file(root.join(file), block(file)?)?;
        }
        let mut dependencies = block_after("In `Cargo.toml`")
            .context("the manual has no Cargo.toml")?
            .to_owned();
        for name in ["offload", "offload-build"] {
            let written = format!(r#"path = "{CHECKOUT_IN_THE_MANUAL}/crates/{name}""#);
            dependencies = dependencies.replace(&written, &locate(name));
        }
        let package = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n");
        sh.write_file(
            root.join("Cargo.toml"),
            format!("{package}\n{dependencies}"),
        )?;
        // The same versions as the workspace, so that a new release of a dependency cannot fail this.
        sh.copy_file("Cargo.lock", &root)?;
        Ok(Self {
            root,
            _folder: folder,
        })
    }

    pub fn manifest(&self) -> PathBuf {
        self.root.join("Cargo.toml")
    }

    /// A cargo command on this crate.
    pub fn cargo<'a>(&self, sh: &'a Shell, command: &str) -> Cmd<'a> {
        let manifest = self.manifest();
        cmd!(sh, "cargo {command} --quiet --manifest-path {manifest}")
    }

    /// Builds the program and runs it on the CPU. It checks its own result.
    pub fn run_on_cpu(&self, sh: &Shell) -> Result<()> {
        Ok(self.cargo(sh, "run").env("OFFLOAD_DEVICE", "cpu").run()?)
    }
}

/// `path` as a TOML string.
pub fn quoted(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}
