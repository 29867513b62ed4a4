//! The rows that count the instructions, registers and local memory of a kernel's machine code.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use cuda::nvrtc::Compiler;
use object::{Object, ObjectSection};
use offload::kernel::Instance;
use offload_bench::Summary;

use crate::meter::{Figure, Figures, Meter, Resources};
use crate::process::run;
use crate::workloads;

const GPU: &str = "sm_90";
const AMD_GPU: &str = "gfx942";

/// Compares `K` with the kernel `peer_name` of `kernels.cu`.
pub fn beside_nvrtc<K: Instance>(meter: &Meter, peer_name: &str) -> Result<Figures> {
    let source = include_str!("../../../native/kernels.cu");
    compare(meter, (K::BUNDLE, K::NAME), (source, peer_name))
}

/// Compares the kernels of this name in `workloads.c` and in `workloads.cu`.
pub fn in_c(meter: &Meter, name: &str) -> Result<Figures> {
    let source = include_str!("../../../native/workloads.cu");
    compare(meter, (workloads::c::IMAGE.gpu(), name), (source, name))
}

/// Compares `K` with the kernel of its name in `workloads.cu`.
pub fn in_rust<K: Instance>(meter: &Meter) -> Result<Figures> {
    let source = include_str!("../../../native/workloads.cu");
    compare(meter, (K::BUNDLE, K::NAME), (source, K::NAME))
}

fn compare(
    meter: &Meter,
    (bundle, name): (&[u8], &str),
    (source, peer_name): (&str, &str),
) -> Result<Figures> {
    let ptx = offload_image::cuda::select(bundle, (9, 0))?.bytes;
    let amd = offload_image::amdgpu::select(bundle, &[AMD_GPU])?;
    let index = amd
        .description
        .kernels
        .iter()
        .position(|kernel| kernel.name == name);
    let amd_bytes = amd.kernels[index.context("no AMD kernel")?].private_segment_size;

    let peer = Compiler::system()?
        .program("peer.cu", source)
        .compile("compute_90")?;
    Ok([
        assemble(meter, &ptx, name, Some(amd_bytes))?,
        assemble(meter, peer.ptx().as_bytes(), peer_name, None)?,
    ])
}

fn assemble(
    meter: &Meter,
    text: &[u8],
    name: &str,
    amd_local_bytes: Option<u32>,
) -> Result<Figure> {
    let [ptx, cubin] = ["ptx", "cubin"].map(|kind| meter.native.join(name).with_extension(kind));
    fs::write(&ptx, text.strip_suffix(b"\0").unwrap_or(text))?;
    let report = run(Command::new(env::var_os("PTXAS").context("no PTXAS")?)
        .args([
            "--verbose",
            "--entry",
            name,
            "--gpu-name",
            GPU,
            "--output-file",
        ])
        .args([&cubin, &ptx]))?;
    let report = String::from_utf8(report.stderr)?;
    let number_before = |words: &str| -> Result<u32> {
        let (before, _) = report.split_once(words).context("ptxas did not say")?;
        Ok(before.rsplit(' ').next().unwrap_or_default().parse()?)
    };
    let median = count(&fs::read(cubin)?, name)? as f64;
    Ok(Figure {
        cost: Summary {
            median,
            spread: 0.0,
        },
        counts: None,
        resources: Some(Resources {
            registers: number_before(" registers")?,
            local_bytes: number_before(" bytes stack frame")?,
            amd_local_bytes,
        }),
    })
}

/// An instruction has 16 bytes. The `NOP`s that pad the section are left out.
fn count(cubin: &[u8], kernel: &str) -> Result<usize> {
    const NOP: [u8; 2] = [0x18, 0x79];
    let file = object::File::parse(cubin)?;
    let text = file.section_by_name(&format!(".text.{kernel}"));
    let mut instructions = text.context("no code")?.data()?.chunks(16);
    let last = instructions.rposition(|instruction| !instruction.starts_with(&NOP));
    Ok(last.context("no instruction")? + 1)
}
