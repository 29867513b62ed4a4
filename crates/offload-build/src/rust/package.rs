//! Has cargo compile the kernels' file alone, to one module of unoptimised bitcode.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use super::{RustKernels, variable, write};
use crate::cargo;
use crate::error::{Error, Result};

const PROFILE: &str = "gpu";
/// Where the kernels' module is in the package that we make.
pub const USERS_PATH: &str = "offload_gpu::users::";

pub struct Toolchain {
    pub sysroot: PathBuf,
    pub rust_lld: PathBuf,
}

impl Toolchain {
    pub fn find() -> Result<Self> {
        let sysroot = output(Command::new(variable("RUSTC")?).args(["--print", "sysroot"]))?;
        let sysroot = PathBuf::from(sysroot.trim_end());
        let rust_lld = sysroot
            .join("lib/rustlib")
            .join(variable("HOST")?)
            .join("bin/rust-lld");
        Ok(Self { sysroot, rust_lld })
    }
}

/// A package of our own making, whose one module is the kernels' file.
pub struct Package {
    folder: PathBuf,
    /// The user's package.
    root: PathBuf,
}

impl Package {
    pub fn write(folder: &Path, build: &RustKernels) -> Result<Self> {
        if variable("CARGO_CFG_TARGET_POINTER_WIDTH")? != "64"
            || variable("CARGO_CFG_TARGET_ENDIAN")? != "little"
        {
            return Err(Error::new(
                "Rust kernels need a 64-bit, little-endian host, as GPUs are",
            ));
        }
        let package = Self {
            folder: folder.into(),
            root: variable("CARGO_MANIFEST_DIR")?.into(),
        };
        let source = package.root.join(&build.source);
        fs::metadata(&source).map_err(Error::io("read", &source))?;
        // A module that is found by its name finds its own modules as it does in the user's crate.
        let module = package.root.join(build.module());
        let (parent, name) = (
            module.parent().unwrap_or(&module),
            module.file_stem().unwrap_or_default(),
        );
        let library = format!(
            "#![allow(warnings)]
extern crate self as offload;
pub use offload_device as kernel;
#[path = {parent:?}]
mod users {{ pub mod r#{name}; }}
use users::r#{name};
",
            name = name.display()
        );
        write(&folder.join("lib.rs"), library.as_bytes())?;
        write(
            &folder.join("Cargo.toml"),
            package.manifest(build)?.as_bytes(),
        )?;

        // With the user's lock file, each dependency has the version that the host's build has.
        let folders = folder.ancestors().skip(1).chain(package.root.ancestors());
        if let Some(lock) = folders
            .map(|folder| folder.join("Cargo.lock"))
            .find(|lock| lock.is_file())
        {
            fs::copy(&lock, folder.join("Cargo.lock")).map_err(Error::io("copy", &lock))?;
            cargo::watch(&lock);
        }
        Ok(package)
    }

    fn manifest(&self, build: &RustKernels) -> Result<String> {
        let [device, macros] = offload_device::internal::FOLDERS.map(Value::from);
        let overflow_checks = build.prebuilt.is_none() && variable("PROFILE")? == "debug";
        let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
        let features = Vec::from_iter(
            features
                .split(',')
                .filter(|name| !["", "default"].contains(name)),
        );
        let declared = String::from_iter(
            features
                .iter()
                .map(|name| format!("{} = []\n", json!(name))),
        );
        let (features, dependencies) = (json!(features), self.dependencies(build)?);
        let edition = self.metadata()?["edition"].take();
        Ok(format!(
            r#"[workspace]

[package]
name = "offload-gpu"
edition = {edition}

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[features]
default = {features}
{declared}
[dependencies]
offload-device.path = {device}
{dependencies}
[patch.crates-io]
offload-device.path = {device}
offload-macros.path = {macros}

[profile.{PROFILE}]
inherits = "release"
opt-level = 3
debug = "line-tables-only"
strip = false
debug-assertions = false
overflow-checks = {overflow_checks}
panic = "abort"
lto = "fat"
codegen-units = 1
package.libm.overflow-checks = false
package.offload-device.overflow-checks = false
"#
        ))
    }

    /// What cargo makes of the user's manifest, with whatever it inherits.
    fn metadata(&self) -> Result<Value> {
        let text = output(
            self.cargo("metadata")
                .args(["--no-deps", "--format-version=1"]),
        )?;
        let (mut all, name) = (
            serde_json::from_str(&text).unwrap_or(Value::Null),
            variable("CARGO_PKG_NAME")?,
        );
        let mut packages = all["packages"].as_array_mut().into_iter().flatten();
        let own = packages
            .find(|package| package["name"] == name)
            .map(Value::take);
        own.ok_or_else(|| Error::new(format!("`cargo metadata` does not list {name}")))
    }

    /// The same lines as the user's manifest has, with the features for GPUs.
    fn dependencies(&self, build: &RustKernels) -> Result<String> {
        let (metadata, mut lines) = (self.metadata()?, String::new());
        for (name, more_features) in &build.dependencies {
            let is_it = |entry: &&Value| {
                entry["kind"].is_null()
                    && entry["rename"].as_str().or(entry["name"].as_str()) == Some(name)
            };
            let entry = metadata["dependencies"]
                .as_array()
                .into_iter()
                .flatten()
                .find(is_it);
            let entry = entry.ok_or_else(|| {
                Error::new(format!(
                    "`{name}` is not among the package's `[dependencies]`"
                ))
            })?;
            let mut features = entry["features"].as_array().cloned().unwrap_or_default();
            features.extend(more_features.iter().map(|feature| json!(feature)));
            let mut keys = vec![
                ("package", entry["name"].clone()),
                ("version", entry["req"].clone()),
                ("features", features.into()),
                ("default-features", entry["uses_default_features"].clone()),
                ("path", entry["path"].clone()),
                ("registry-index", entry["registry"].clone()),
            ];
            if let Some(source) = entry["source"]
                .as_str()
                .and_then(|source| source.strip_prefix("git+"))
            {
                let (url, query) = source.split_once('?').unwrap_or((source, ""));
                keys.extend(
                    [("git", url)]
                        .into_iter()
                        .chain(query.split_once('='))
                        .map(|(key, value)| (key, json!(value))),
                );
            }
            // These values are the same in JSON and in TOML.
            for (key, value) in keys
                .into_iter()
                .filter(|(_, value)| !value.is_null() && value != "*")
            {
                lines += &format!("{name}.{key} = {value}\n");
            }
        }
        Ok(lines)
    }

    /// Starts in the user's package, so that cargo has that one's configuration.
    fn cargo(&self, command: &str) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .current_dir(&self.root)
            .args([command, "--quiet", "--offline"]);
        cargo
    }

    /// Returns the bitcode, and the files of the user's package that went into it.
    pub fn compile(&self) -> Result<(Vec<u8>, Vec<PathBuf>)> {
        let (target, bitcode) = (self.folder.join("target"), self.folder.join("kernels.bc"));
        // A panic names its file as the user would, and no image has a path of this machine.
        let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
        let flags = [
            "--cfg=offload_gpu".into(),
            "-Cno-prepopulate-passes".into(),
            remap(&env::home_dir().unwrap_or_default(), "~"),
            remap(&self.root, ""),
            remap(
                offload_device::internal::FOLDERS[0].as_ref(),
                "offload-device",
            ),
            remap(&self.folder, "offload-device"),
        ];
        let mut cargo = self.cargo("rustc");
        cargo
            .arg("--manifest-path")
            .arg(self.folder.join("Cargo.toml"));
        cargo.args(["--profile", PROFILE, "--target", &variable("TARGET")?, "--"]);
        cargo.args([
            "-Cpasses=globaldce",
            // The library that cargo also asks for then holds bitcode, so no machine code is made for it.
            "-Clinker-plugin-lto",
            &format!("--emit=llvm-bc={}", bitcode.display()),
        ]);
        cargo
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", &target);
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_INCREMENTAL", "0");
        // Under clippy, the user's own build of the file is the one to lint.
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
        output(&mut cargo)?;

        let list = target
            .join(variable("TARGET")?)
            .join(PROFILE)
            .join("liboffload_gpu.d");
        let list = fs::read_to_string(&list)
            .map_err(Error::io("read", &list))?
            .replace("\\ ", "\0");
        let files = list
            .split_whitespace()
            .skip(1)
            .map(|file| PathBuf::from(file.replace('\0', " ")));
        let files = Vec::from_iter(files.filter(|file| !file.starts_with(&self.folder)));
        files.iter().for_each(|file| cargo::watch(file));
        let own = files
            .iter()
            .filter_map(|file| Some(file.strip_prefix(&self.root).ok()?.to_owned()));
        Ok((
            fs::read(&bitcode).map_err(Error::io("read", &bitcode))?,
            own.collect(),
        ))
    }
}

fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .map_err(Error::io("run", command.get_program().as_ref()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(Error::new(format!(
            "the kernels do not compile:\n{}",
            String::from_utf8_lossy(&output.stderr)
        ))),
    }
}
