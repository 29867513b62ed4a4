//! The MPI example, with two ranks on this machine.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::outside::use_shared_target;
use crate::apt;

const MANIFEST: &str = "examples/mpi/Cargo.toml";

pub fn run(sh: &Shell) -> Result<()> {
    apt::install(
        sh,
        &[
            "libopenmpi-dev",
            "openmpi-bin",
            "libclang-22-dev",
            "pkg-config",
        ],
    )?;
    let (target, _guard) = use_shared_target(sh);
    cmd!(sh, "cargo build --manifest-path {MANIFEST}").run()?;

    let example = target.join("debug/offload-mpi-example");
    let on_loopback = "--host localhost:2 --mca pml ob1 --mca btl self,tcp \
                       --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
        .split_whitespace();
    let report = cmd!(
        sh,
        "mpirun -n 2 --timeout 120 --allow-run-as-root --oversubscribe {on_loopback...} {example}"
    )
    .env("OFFLOAD_DEVICE", "cpu")
    .read()?;
    eprintln!("{report}");
    ensure!(
        report.matches("every sum is 6").count() == 2,
        "both ranks should have reported"
    );
    Ok(())
}
