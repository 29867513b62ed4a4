//! Builds the GPU images with clang.

use std::env;
use std::process::Command;

use offload_image::bundle::Entry;

use crate::error::{Error, Result};
use crate::exports::ENTRY_PREFIX;
use crate::interface::Interface;
use crate::source::Source;
use crate::toolchain::{AMD_LIBCLC, NVIDIA_LIBCLC, Toolchain};
use crate::{cargo, digest, entry_points, exports, nvptx, spirv};

/// One source's code for every GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuImages {
    /// All the images below, as one LLVM OffloadBinary.
    pub bundle: Vec<u8>,
    /// PTX 7.0 for `sm_60`, which NVIDIA's drivers compile for that GPU and all later ones.
    pub ptx: Vec<u8>,
    /// SPIR-V 1.2, for Intel.
    pub spirv: Vec<u8>,
    /// Each AMD GPU's name and its code object, of version 5, or 6 for a generic target.
    pub amd: Vec<(String, Vec<u8>)>,
    /// The [`Output::source_digest`](crate::Output::source_digest) of what they were built from.
    pub source_digest: String,
}

/// Whether the CPU's code, the PTX and the AMD code say which line each instruction comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SourceLines {
    Kept,
    Omitted,
}

impl SourceLines {
    /// They are kept if cargo builds with debug information.
    pub fn of_profile() -> Self {
        match env::var("DEBUG").as_deref() {
            Ok("true") if cargo::is_build_script() => Self::Kept,
            _ => Self::Omitted,
        }
    }

    pub fn then(self, flag: &str) -> Option<&str> {
        (self == Self::Kept).then_some(flag)
    }
}

#[derive(Clone, Copy, Debug)]
enum Target<'a> {
    Nvidia,
    Intel,
    Amd(&'a str),
}

impl<'a> Target<'a> {
    fn triple(self) -> &'static str {
        match self {
            Self::Nvidia => "nvptx64-nvidia-cuda",
            Self::Intel => "spirv64v1.2",
            Self::Amd(_) => "amdgcn-amd-amdhsa",
        }
    }

    fn arch(self) -> &'a str {
        match self {
            Self::Nvidia => "sm_60",
            Self::Intel => "",
            Self::Amd(gpu) => gpu,
        }
    }

    fn clang(self, toolchain: &Toolchain) -> Command {
        let mut clang = Command::new(&toolchain.clang);
        clang.arg(format!("--target={}", self.triple()));
        clang.args([
            "-O2",
            "-fno-crash-diagnostics",
            "-fno-ident",
            "--no-default-config",
        ]);
        match self {
            Self::Nvidia => {
                clang.arg(format!("-march={}", self.arch()));
                clang.args(["--cuda-feature=+ptx70", "-nogpulib"]);
            }
            Self::Intel => {}
            Self::Amd(gpu) => {
                clang.arg(format!("-mcpu={gpu}"));
                // Generic targets came with version 6, which older runtimes reject.
                let version = if gpu.contains("-generic") { 6 } else { 5 };
                clang.args([&format!("-mcode-object-version={version}"), "-nogpulib"]);
            }
        }
        clang
    }

    /// From C to optimised LLVM IR.
    fn front_end(self, toolchain: &Toolchain, source: &Source, lines: SourceLines) -> Command {
        let mut clang = self.clang(toolchain);
        clang.args([
            "-S",
            "-emit-llvm",
            "-ffreestanding",
            "-nostdlibinc",
            "-ffp-contract=on",
            "-fdiscard-value-names",
        ]);
        clang
            .args(["-fvisibility=hidden", "-I"])
            .arg(source.file("include/gpu"));
        let libclc = match self {
            Self::Nvidia => {
                // Whole line tables would mark the PTX as a build for a debugger.
                clang.args(lines.then("-gline-directives-only"));
                // Only then are the loops over a tile of sums unrolled, which puts it in registers.
                clang.arg("-O3");
                NVIDIA_LIBCLC
            }
            Self::Amd(_) => {
                clang.args(lines.then("-gline-tables-only"));
                // Pinned and shared buffers are both. Some atomic instructions do nothing there.
                clang.args(["-fatomic-fine-grained-memory", "-fatomic-remote-memory"]);
                // By default, a loop over shared memory is unrolled until the registers run out.
                clang.args(["-mllvm", "-amdgpu-unroll-threshold-local=300"]);
                AMD_LIBCLC
            }
            Self::Intel => {
                // Only with this vendor can a plain pointer point into every kind of memory. The
                // back end keeps the neutral triple, and so uses none of Intel's extensions.
                clang.arg(format!("--target={}-intel", self.triple()));
                clang.args(["-fno-vectorize", "-fno-slp-vectorize"]);
                // This target alone lacks the type, but has the same under another name.
                clang.args([
                    "-D__int128=_BitInt(128)",
                    "-D__int128_t=_BitInt(128)",
                    "-D__uint128_t=unsigned _BitInt(128)",
                ]);
                return clang;
            }
        };
        clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]);
        clang.arg(toolchain.libclc.join(libclc));
        clang
    }

    /// Mends the optimised IR for this target's back end.
    fn prepare(self, ir: &str, source: &Source) -> Result<String> {
        let ir = without_final_barriers(ir);
        match self {
            Self::Nvidia => return Ok(nvptx::tune(&without_approximations(&ir))),
            Self::Amd(_) => return Ok(without_approximations(&ir)),
            Self::Intel => {}
        }
        spirv::legalize(&ir).map_err(|line| {
            Error::new(format!(
                "cannot compile {} for Intel's GPUs, which have no integers of more than 64 bits or of odd widths. \
                 A local `__int128` can be added, multiplied, shifted and compared. For anything else, \
                 such as a division, an array or a conversion to `double`, use two `uint64_t`. LLVM needs:\n  {line}",
                source.path.display()
            ))
        })
    }

    /// From LLVM IR to the image.
    fn back_end(self, toolchain: &Toolchain) -> Command {
        let mut clang = self.clang(toolchain);
        clang.args(["-Xclang", "-disable-llvm-passes"]);
        clang.args(match self {
            Self::Nvidia => ["-S"].as_slice(),
            // That pass would bring back what `spirv::legalize` has removed.
            Self::Intel => &["-c", "-mllvm", "-disable-cgp"],
            // LLVM 22 drops the masks of a product of 24-bit numbers that it adds to a 64-bit one.
            // It also forgets which lanes have left a loop that shares its header with an inner one,
            // and only the pass `cgp` gives two loops one header.
            Self::Amd(_) => &[
                "-nostdlib",
                "-mllvm",
                "-amdgpu-codegenprepare-mul24=false",
                "-mllvm",
                "-disable-cgp",
            ],
        });
        clang
    }
}

pub(crate) fn compile(
    toolchain: &Toolchain,
    source: &mut Source,
    interface: &Interface,
    amd_gpus: &[String],
    lines: SourceLines,
) -> Result<GpuImages> {
    let input = source.write("gpu.c", entry_points::for_gpus(source, interface))?;
    let mut build = |target: Target| {
        let name = format!("{} {}", target.triple(), target.arch());
        let name = name.trim_end();
        source.compile(
            target.front_end(toolchain, source, lines),
            &input,
            "gpu.ll",
            name,
        )?;
        let ir = target.prepare(&String::from_utf8_lossy(&source.read("gpu.ll")?), source)?;
        let ir = with_group_sizes(ir, interface);
        let mut back_end = target.back_end(toolchain);
        back_end.arg(source.write("gpu.ll", exports::rename(&ir, interface))?);
        source.run(back_end, "gpu.out", name)?;
        source.read("gpu.out")
    };
    let ptx = build(Target::Nvidia)?;
    let spirv = build(Target::Intel)?;
    let amd = amd_gpus
        .iter()
        .map(|gpu| Ok((gpu.clone(), build(Target::Amd(gpu))?)));
    let amd = amd.collect::<Result<Vec<_>>>()?;
    let amd_images = amd.iter().map(|(gpu, bytes)| (Target::Amd(gpu), bytes));
    let images = [(Target::Nvidia, &ptx), (Target::Intel, &spirv)]
        .into_iter()
        .chain(amd_images);
    let entries = images.map(|(target, bytes)| Entry {
        triple: target.triple(),
        arch: target.arch(),
        bytes,
    });
    let bundle = digest::bundle(source, &entries.collect::<Vec<_>>())?;
    Ok(GpuImages {
        bundle,
        ptx,
        spirv,
        amd,
        source_digest: source.digest.clone(),
    })
}

/// Removes each barrier that a kernel returns straight after. The end of a kernel orders everything
/// anyway, but LLVM keeps such a barrier, and the header cannot tell which block is the last.
fn without_final_barriers(ir: &str) -> String {
    const BARRIER_PARTS: [&str; 4] = [
        "@llvm.nvvm.barrier.cta.sync.aligned.all(",
        "@llvm.amdgcn.s.barrier(",
        "  fence syncscope(\"workgroup",
        "__spirv_ControlBarrieriii(",
    ];
    let is_barrier = |line: &str| BARRIER_PARTS.iter().any(|part| line.contains(part));
    let is_marker = |line: &str| line.contains("@llvm.lifetime.end.");
    let mut lines: Vec<&str> = Vec::new();
    for line in ir.lines() {
        if line.starts_with("  ret void") {
            while lines
                .pop_if(|last| is_barrier(last) || is_marker(last))
                .is_some()
            {}
        }
        lines.push(line);
    }
    lines.join("\n")
}

/// Marks each entry point that requires a group size, which clang does only for OpenCL C. NVIDIA's
/// back end reads the attribute, and the other two read the metadata.
fn with_group_sizes(mut ir: String, interface: &Interface) -> String {
    for kernel in &interface.kernels {
        let Some([x, y, z]) = kernel.group_size else {
            continue;
        };
        let name = format!("@{ENTRY_PREFIX}{}(", kernel.name);
        let mark = |line: &str| match line.starts_with("define ") && line.contains(&name) {
            true => {
                let size = format!("!reqd_work_group_size !{{i32 {x}, i32 {y}, i32 {z}}}");
                let line = line.replacen(" #", &format!(r#" "nvvm.reqntid"="{x},{y},{z}" #"#), 1);
                format!("{}{size} {{\n", line.trim_end_matches('{'))
            }
            false => format!("{line}\n"),
        };
        ir = ir.lines().map(mark).collect();
    }
    ir
}

/// Makes libclc divide and take roots exactly. Its errors then do not depend on the GPU.
fn without_approximations(ir: &str) -> String {
    let lines = ir.lines().map(|line| {
        let line = line.replace(" = fdiv arcp afn ", " = fdiv ");
        match line.split_once(", !fpmath !") {
            Some((before, after)) => before.to_owned() + after.trim_start_matches(char::is_numeric),
            None => line,
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}
