//! Fetches pinned vendor packages through each registry's own client, and unpacks them.
//!
//! The clients' configuration decides which mirror is used. Every package is the x86-64 Linux one.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

use crate::{apt, workspace_root};

/// Holds the pin that a folder was unpacked from. It is written last, so it also marks completion.
const STAMP: &str = ".pin";

/// A file of pins, and the git-ignored folder that they are unpacked into.
pub struct Packages {
    pins: &'static str,
    cache: &'static str,
}

/// The headers that the bindings are generated from.
pub const HEADERS: Packages = Packages {
    pins: "headers/packages.toml",
    cache: "headers/vendor",
};

/// The drivers and tools that the tests run.
pub const TOOLS: Packages = Packages {
    pins: "xtask/packages.toml",
    cache: "target/packages",
};

#[derive(Debug, Deserialize)]
struct Pin {
    name: String,
    version: String,
    sha256: String,
    /// Debian packages that must be installed for it to run.
    #[serde(default)]
    needs: Vec<String>,
    #[serde(flatten)]
    registry: Registry,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "registry", rename_all = "kebab-case")]
enum Registry {
    Pypi,
    CondaForge {
        build: String,
        /// Also installs what the package needs at run time, at the versions that the solver picks.
        #[serde(default)]
        dependencies: bool,
    },
    Debian {
        suite: String,
    },
}

impl Packages {
    /// Returns the folder that holds the package pinned as `key`, fetching it if need be.
    pub fn fetch(&self, sh: &Shell, key: &str) -> Result<PathBuf> {
        let pins = sh.read_file(workspace_root().join(self.pins))?;
        let pins: BTreeMap<String, Pin> = toml::from_str(&pins).context(self.pins)?;
        let pin = pins
            .get(key)
            .with_context(|| format!("{} has no `{key}`, only {:?}", self.pins, pins.keys()))?;
        apt::install(sh, &pin.needs)?;

        let folder = workspace_root().join(self.cache).join(key);
        // A conda package has its folder's path written into it, so a moved one is stale.
        let stamp = format!("{pin:?} in {}\n", folder.display());
        if fs::read_to_string(folder.join(STAMP)).is_ok_and(|found| found == stamp) {
            return Ok(folder);
        }

        eprintln!("fetching {} {}", pin.name, pin.version);
        sh.remove_path(&folder)?;
        sh.create_dir(workspace_root().join(self.cache))?;
        pin.unpack(sh, &folder)
            .with_context(|| format!("cannot fetch {} {}", pin.name, pin.version))?;
        sh.write_file(folder.join(STAMP), stamp)?;
        Ok(folder)
    }
}

impl Pin {
    fn unpack(&self, sh: &Shell, folder: &Path) -> Result<()> {
        match &self.registry {
            Registry::Pypi => self.unpack_wheel(sh, folder),
            Registry::CondaForge {
                build,
                dependencies,
            } => self.unpack_conda(sh, build, *dependencies, folder),
            Registry::Debian { suite } => self.unpack_deb(sh, suite, folder),
        }
    }

    fn unpack_wheel(&self, sh: &Shell, folder: &Path) -> Result<()> {
        require("python3", "install Python 3 with pip")?;
        require("unzip", "install unzip")?;
        let Self { name, version, .. } = self;
        let download = tempfile::tempdir()?;
        let download = download.path();
        cmd!(
            sh,
            "python3 -m pip download --quiet --disable-pip-version-check --no-deps
             --only-binary :all: --platform manylinux2014_x86_64 --dest {download} {name}=={version}"
        )
        .quiet()
        .run()?;
        let wheel = self.verified_download(sh, download)?;
        Ok(cmd!(sh, "unzip -q {wheel} -d {folder}").quiet().run()?)
    }

    fn unpack_conda(
        &self,
        sh: &Shell,
        build: &str,
        dependencies: bool,
        folder: &Path,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Record {
            sha256: String,
        }

        require(
            "micromamba",
            "install micromamba, conda-forge's single-file package manager, and put it on PATH",
        )?;
        let Self { name, version, .. } = self;
        let no_deps = (!dependencies).then_some("--no-deps");
        cmd!(
            sh,
            "micromamba create --quiet --yes --prefix {folder} --platform linux-64
             --override-channels --channel conda-forge {no_deps...} {name}={version}={build}"
        )
        .quiet()
        .ignore_stdout()
        .run()?;
        // micromamba has checked the archive against the digest in this record.
        let record = folder.join(format!("conda-meta/{name}-{version}-{build}.json"));
        let record: Record = serde_json::from_str(&sh.read_file(record)?)?;
        self.check_digest(&record.sha256)
    }

    /// Uses a private sources list and state folder, which reach any suite and need no root.
    fn unpack_deb(&self, sh: &Shell, suite: &str, folder: &Path) -> Result<()> {
        require(
            "apt-get",
            "this package comes from Debian, so use a Debian machine",
        )?;
        let Self { name, version, .. } = self;
        let state = tempfile::tempdir()?;
        let state = state.path();
        let keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
        let mirror = debian_mirror(sh)?;
        sh.write_file(
            state.join("sources.list"),
            format!("deb [arch=amd64 target=Packages signed-by={keyring}] {mirror} {suite} main\n"),
        )?;
        sh.create_dir(state.join("lists/partial"))?;
        let options = &[
            format!("-oDir::Etc::SourceList={}/sources.list", state.display()),
            "-oDir::Etc::SourceParts=-".to_owned(),
            format!("-oDir::State::Lists={}/lists", state.display()),
            format!("-oDir::Cache={}", state.display()),
        ];
        let download = sh.create_dir(state.join("download"))?;
        let _in_download = sh.push_dir(&download);
        cmd!(sh, "apt-get -qq {options...} update --error-on=any")
            .quiet()
            .run()?;
        cmd!(
            sh,
            "apt-get -qq {options...} download {name}:amd64={version}"
        )
        .quiet()
        .run()?;
        let deb = self.verified_download(sh, &download)?;
        Ok(cmd!(sh, "dpkg-deb --extract {deb} {folder}")
            .quiet()
            .run()?)
    }

    /// Returns the one file in `download`, if it is the pinned one.
    fn verified_download(&self, sh: &Shell, download: &Path) -> Result<PathBuf> {
        let files = sh.read_dir(download)?;
        let [file] = files.as_slice() else {
            bail!("expected one downloaded file, found {files:?}");
        };
        self.check_digest(&format!("{:x}", Sha256::digest(fs::read(file)?)))?;
        Ok(file.clone())
    }

    fn check_digest(&self, found: &str) -> Result<()> {
        ensure!(
            found.eq_ignore_ascii_case(&self.sha256),
            "its SHA-256 is {found}, but the pin says {}",
            self.sha256
        );
        Ok(())
    }
}

/// The address at which this machine's apt reaches Debian's main archive.
fn debian_mirror(sh: &Shell) -> Result<String> {
    let format = "$(REPO_URI)";
    let mirrors = cmd!(sh, "apt-get indextargets --format {format} 'Label: Debian'").read()?;
    let mirror = mirrors.lines().next();
    Ok(mirror
        .context("apt knows no Debian mirror: run `apt-get update` on a Debian machine")?
        .to_owned())
}

/// Fails with `advice` if `program` is not on `PATH`.
fn require(program: &str, advice: &str) -> Result<()> {
    match Command::new(program).arg("--help").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` was not found: {advice}")
        }
        outcome => outcome
            .map(drop)
            .with_context(|| format!("cannot run `{program}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_accepted_only_with_the_pinned_digest() -> Result<()> {
        let pin: Pin = toml::from_str(
            r#"registry = "pypi"
               name = "letters"
               version = "1"
               sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad""#,
        )?;
        let (sh, download) = (Shell::new()?, tempfile::tempdir()?);
        let file = download.path().join("letters.whl");

        fs::write(&file, "abc")?;
        assert_eq!(pin.verified_download(&sh, download.path())?, file);

        fs::write(&file, "abd")?;
        let error = pin.verified_download(&sh, download.path()).unwrap_err();
        assert!(
            error.to_string().contains("but the pin says ba7816bf"),
            "{error}"
        );
        Ok(())
    }
}
