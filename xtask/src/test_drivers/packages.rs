//! Every way in which users get the crates: packaged, from git, installed, and one at a time.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::outside::{IN_C, IN_RUST, UserCrate, quoted, use_shared_target};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const GPU_BACKENDS: [&str; 3] = ["cuda", "hsa", "ze"];

pub fn run(sh: &Shell) -> Result<()> {
    each_builds_alone(sh)?;
    from_packages(sh)?;
    let _target = use_shared_target(sh);
    from_git(sh)?;
    installed(sh)
}

fn each_builds_alone(sh: &Shell) -> Result<()> {
    for feature in GPU_BACKENDS.into_iter().chain(["cpu"]) {
        cmd!(sh, "cargo clippy --quiet -p offload --no-default-features --features {feature} -- -D warnings").run()?;
    }
    for backend in GPU_BACKENDS {
        cmd!(sh, "cargo clippy --quiet -p {backend} -- -D warnings").run()?;
        let tree = cmd!(
            sh,
            "cargo tree -p {backend} --edges normal,build --prefix none"
        )
        .read()?;
        let is_anothers = |line: &&str| {
            let vendor = line.split([' ', '-']).next().unwrap_or_default();
            vendor != backend && GPU_BACKENDS.contains(&vendor)
        };
        let foreign: Vec<_> = tree.lines().filter(is_anothers).collect();
        ensure!(foreign.is_empty(), "{backend} depends on {foreign:?}");
    }
    Ok(())
}

fn from_packages(sh: &Shell) -> Result<()> {
    // Cargo would verify each package in a build of its own. One check below covers them all.
    let fresh = sh.create_temp_dir()?;
    let folder = fresh.path();
    cmd!(
        sh,
        "cargo package --workspace --allow-dirty --no-verify --target-dir {folder}
            --exclude xtask --exclude offload-expect --exclude offload-hazards --exclude offload-manual"
    )
    .run()?;

    let mut patches = String::from("\n[patch.crates-io]\n");
    let suffix = format!("-{VERSION}.crate");
    for archive in sh.read_dir(folder.join("package"))? {
        let file = archive.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = file.strip_suffix(&suffix) else {
            continue;
        };
        cmd!(sh, "tar -xf {archive} -C {folder}").quiet().run()?;
        patches += &format!(
            "{name} = {{ path = {} }}\n",
            quoted(&folder.join(format!("{name}-{VERSION}")))
        );
    }
    let _target = use_shared_target(sh);
    for program in [IN_C, IN_RUST] {
        let user = UserCrate::new(sh, "packaged", program, |_| {
            format!(r#"version = "{VERSION}""#)
        })?;
        sh.write_file(user.manifest(), sh.read_file(user.manifest())? + &patches)?;
        user.run_on_cpu(sh)?;
    }
    // The command depends on every other package but this one.
    for name in ["offload-cli", "nvrtc-sys"] {
        let root = folder.join(format!("{name}-{VERSION}"));
        let manifest = root.join("Cargo.toml");
        sh.write_file(&manifest, sh.read_file(&manifest)? + &patches)?;
        sh.copy_file("Cargo.lock", &root)?;
        cmd!(sh, "cargo check --quiet --manifest-path {manifest}").run()?;
    }
    Ok(())
}

/// This tests the last commit, not the working tree.
fn from_git(sh: &Shell) -> Result<()> {
    let url = quoted(format!("file://{}", sh.current_dir().display()).as_ref());
    let commit = cmd!(sh, "git rev-parse HEAD").read()?;
    UserCrate::new(sh, "packaged", IN_RUST, |_| {
        format!(r#"git = {url}, rev = "{commit}""#)
    })?
    .run_on_cpu(sh)
}

fn installed(sh: &Shell) -> Result<()> {
    let folder = sh.create_temp_dir()?;
    let root = folder.path();
    cmd!(
        sh,
        "cargo install --quiet --locked --debug --path crates/offload-cli --root {root}"
    )
    .env("CARGO_PROFILE_DEV_PANIC", "abort")
    .run()?;
    // With panics that abort, nothing can catch a failure to load and call it a reason.
    for library in ["/absent/driver.so", "./Cargo.toml", "libm.so.6"] {
        let variables =
            GPU_BACKENDS.map(|it| (format!("OFFLOAD_{}_LIBRARY", it.to_uppercase()), library));
        let info = cmd!(sh, "{root}/bin/offload info").envs(variables).read()?;
        let reasons = info.lines().filter(|line| line.contains(library)).count();
        ensure!(
            reasons == GPU_BACKENDS.len(),
            "{library} is not named in each reason:\n{info}"
        );
    }
    // It must find the simulators with no help from cargo.
    cmd!(sh, "{root}/bin/offload check --simulated --skip=algorithms")
        .env("OFFLOAD_DEVICE", "cuda")
        .env_remove("LD_LIBRARY_PATH")
        .ignore_stdout()
        .run()?;
    Ok(cmd!(sh, "{root}/bin/offload check")
        .env("OFFLOAD_DEVICE", "cpu")
        .ignore_stdout()
        .run()?)
}
