//! `hardware-kit`: writes a folder that tests a GPU on a machine with no Rust.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::bench;

const KIT: &str = "hardware-kit";
const ARCHIVE: &str = "hardware-kit.tar.gz";
const SCRIPT: &str = "xtask/src/hardware_kit/run.sh";
const EXAMPLES: [&str; 4] = ["saxpy", "histogram", "matmul", "illegal_address"];
/// Of the archive, which is what gets copied.
const MAX_BYTES: u64 = 50 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// Then run the kit's script on the CUDA simulator
    #[arg(long)]
    simulate: bool,
}

/// The parts of cargo's build messages that name the kit's files.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    target: Target,
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Target {
    name: String,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    let files = build(sh)?;
    let kit = Path::new(KIT);
    sh.remove_path(kit)?;
    sh.create_dir(kit.join("bin"))?;
    sh.create_dir(kit.join("simulator"))?;
    sh.copy_file(SCRIPT, kit)?;

    for (built, place) in files {
        let place = kit.join(place);
        cmd!(sh, "strip -o {place} {built}").quiet().run()?;
    }
    cmd!(sh, "tar -czf {ARCHIVE} {KIT}").run()?;
    let bytes = sh.current_dir().join(ARCHIVE).metadata()?.len();
    ensure!(
        bytes < MAX_BYTES,
        "the kit has {bytes} bytes, and the limit is {MAX_BYTES}"
    );
    let mebibytes = bytes as f64 / f64::from(1 << 20);
    println!(
        "wrote {ARCHIVE} ({mebibytes:.1} MiB): unpack it on the GPU's machine, and start run.sh"
    );

    if options.simulate {
        cmd!(sh, "bash {kit}/run.sh --simulate").run()?;
    }
    Ok(())
}

/// Builds the programs and the simulator. Returns each file, with its place in the kit.
fn build(sh: &Shell) -> Result<Vec<(PathBuf, PathBuf)>> {
    let examples = EXAMPLES.map(|name| format!("--example={name}"));
    let messages = cmd!(
        sh,
        "cargo build --release --message-format=json-render-diagnostics
            -p offload-cli -p offload-agreement -p offload -p offload-sim -p cuda
            --features=cuda/nvrtc,offload-agreement/rust
            --lib --bin=offload --bin=agreement --test=ptx {examples...}"
    )
    .read()?;

    let mut files = Vec::new();
    for line in messages.lines() {
        let message: Message = serde_json::from_str(line)?;
        if let Some(program) = message.executable {
            files.push((program, Path::new("bin").join(message.target.name)));
        }
        let libraries = message.filenames.into_iter();
        let simulator = libraries.filter(|path| path.ends_with("liboffload_sim.so"));
        files.extend(simulator.map(|path| (path, "simulator/libcuda.so".into())));
    }
    files.push((
        bench::build_program(sh, "hardware")?,
        "bin/benchmark".into(),
    ));
    let gpt2 = bench::build_gpt2(sh, "--example=tiny")?;
    files.push((gpt2.join("examples/tiny"), "bin/gpt2-tiny".into()));
    Ok(files)
}
