//! Installs Debian packages on this machine.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// Installs those of `packages` that are missing, through `sudo` unless we are root.
pub fn install(sh: &Shell, packages: &[impl AsRef<str>]) -> Result<()> {
    let packages = packages.iter().map(AsRef::as_ref);
    let missing: Vec<&str> = packages.filter(|name| !is_installed(sh, name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(", ");
    eprintln!("installing {names}");
    apt_get(sh, &["update"])
        .and_then(|()| {
            apt_get(
                sh,
                &[&["install", "--no-install-recommends"], &missing[..]].concat(),
            )
        })
        .with_context(|| format!("cannot install Debian's {names}"))
}

fn apt_get(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let is_root = cmd!(sh, "id -u").read()? == "0";
    let launcher = if is_root { "env" } else { "sudo" };
    let command = cmd!(
        sh,
        "{launcher} DEBIAN_FRONTEND=noninteractive apt-get -qq -oDPkg::Lock::Timeout=300 {arguments...}"
    );
    Ok(command.quiet().ignore_stdout().run()?)
}

fn is_installed(sh: &Shell, package: &str) -> bool {
    let format = "${db:Status-Status}\n";
    cmd!(sh, "dpkg-query --show --showformat {format} {package}")
        .ignore_stderr()
        .read()
        .is_ok_and(|states| states.lines().any(|state| state == "installed"))
}
