//! The rows that count the instructions of a kernel's machine code for `sm_90`.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use cuda::nvrtc::Compiler;
use object::{Object, ObjectSection};
use offload::kernel::Instance;
use offload_bench::Summary;

use crate::meter::{Figure, Figures, Meter};
use crate::process::run;

const GPU: &str = "sm_90";

/// Compares `K` with the kernel `peer_name`. Fails if `K` spills, or has any other local memory.
pub fn beside_nvrtc<K: Instance>(meter: &Meter, peer_name: &str) -> Result<Figures> {
    let [ptx, cubin] = ["ptx", "cubin"].map(|kind| meter.native.join(K::NAME).with_extension(kind));
    let text = offload_image::cuda::select(K::BUNDLE, (9, 0))?.bytes;
    fs::write(&ptx, text.strip_suffix(b"\0").unwrap_or(&text))?;
    run(Command::new(env::var_os("PTXAS").context("no PTXAS")?)
        .args(["--warn-on-spills", "--warn-on-local-memory-usage"])
        .args(["--warning-as-error", "--gpu-name", GPU, "--output-file"])
        .args([&cubin, &ptx]))?;

    let source = include_str!("../../../native/kernels.cu");
    let peer = Compiler::system()?.program("kernels.cu", source);
    let peer = peer.compile(GPU)?;
    Ok([
        count(&fs::read(cubin)?, K::NAME)?,
        count(peer.cubin().context("NVRTC made no cubin")?, peer_name)?,
    ])
}

/// An instruction has 16 bytes. The `NOP`s that pad the section are left out.
fn count(cubin: &[u8], kernel: &str) -> Result<Figure> {
    const NOP: [u8; 2] = [0x18, 0x79];
    let file = object::File::parse(cubin)?;
    let text = file.section_by_name(&format!(".text.{kernel}"));
    let mut instructions = text.context("no code")?.data()?.chunks(16);
    let last = instructions.rposition(|instruction| !instruction.starts_with(&NOP));
    Ok(Figure {
        cost: Summary {
            median: (last.context("no instruction")? + 1) as f64,
            spread: 0.0,
        },
        counts: None,
    })
}
