//! Compiling kernels, and launching them as a runtime would.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use offload_image::amdgpu::{self, HiddenKind, KernelInfo};
use offload_interpreter::amdgpu::{CodeObject, Dispatch, Kernel};
use offload_interpreter::{Checks, Fault, FaultKind, Grid, Launch, Region};

pub const GPUS: [&str; 2] = ["gfx90a", "gfx942"];
pub const BASE: u64 = 0x5000_0000_0000;
const KERNARG: u64 = 0x4000_0000;
const STACK_BYTES: u32 = 2048;

const PRELUDE: &str = r#"
#include <stdint.h>
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define BARRIER (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), \
  __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#line 1 "kernel.c"
"#;

pub struct Module {
    pub code: Arc<CodeObject>,
    kernels: Vec<KernelInfo>,
}

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Words(&'a [u32]),
    Bytes(&'a [u8]),
    Number(u64),
}

/// A launch, which a test may change before it runs.
pub struct Job {
    kernel: Kernel,
    info: KernelInfo,
    pub grid: Grid,
    /// The geometry that the hidden arguments give.
    pub hidden: Grid,
    pub checks: Checks,
}

/// Runs clang on `source`, in `folder`.
#[track_caller]
pub fn clang(folder: &Path, source: &str, flags: &[&str]) {
    std::fs::write(folder.join("kernel.c"), source).unwrap();
    let clang = std::env::var_os("OFFLOAD_CLANG").unwrap_or("clang-22".into());
    let output = (Command::new(clang).current_dir(folder))
        .args(["-O2", "-ffp-contract=off", "kernel.c", "-o", "output"])
        .args(flags)
        .output()
        .expect("clang");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{message}");
}

#[track_caller]
pub fn code_object(gpu: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    let (folder, cpu) = (tempfile::tempdir().unwrap(), format!("-mcpu={gpu}"));
    let target = ["--target=amdgcn-amd-amdhsa", &cpu, "-nogpulib"];
    let freestanding = ["-nostdlib", "-ffreestanding", "-fvisibility=hidden"];
    let flags = [&target, &freestanding, flags].concat();
    clang(folder.path(), &format!("{PRELUDE}{source}"), &flags);
    std::fs::read(folder.path().join("output")).unwrap()
}

impl Module {
    #[track_caller]
    pub fn compile(gpu: &str, source: &str, flags: &[&str]) -> Self {
        Self::load(gpu, &code_object(gpu, source, flags))
    }

    /// `image` may be a bundle.
    #[track_caller]
    pub fn load(gpu: &str, image: &[u8]) -> Self {
        let selected = amdgpu::select(image, &[gpu]).unwrap();
        Self {
            code: Arc::new(CodeObject::load(selected.bytes.into(), BASE).unwrap()),
            kernels: selected.kernels,
        }
    }

    #[track_caller]
    pub fn job(&self, name: &str, groups: u32, items: u32) -> Job {
        let info = self.kernels.iter().find(|it| it.name == name).expect(name);
        let grid = Grid {
            groups: [groups, 1, 1],
            group_size: [items, 1, 1],
            shared_bytes: 0,
        };
        Job {
            kernel: Kernel::new(&self.code, &info.symbol).unwrap(),
            info: info.clone(),
            grid,
            hidden: grid,
            checks: Checks::default(),
        }
    }
}

impl Job {
    /// Gives the whole words of the last buffer, as the kernel left them.
    pub fn run(&self, args: &[Arg]) -> Result<Vec<u32>, Fault> {
        let mut kernarg = vec![0; self.info.kernarg_size];
        let mut write = |offset: usize, size: usize, value: u64| {
            kernarg[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        };
        let mut buffers = Vec::new();
        for (index, (param, arg)) in self.info.params.iter().zip(args).enumerate() {
            let address = (index as u64 + 1) << 40;
            let mut buffer = |bytes: &[u8]| {
                buffers.push(Region::new(format!("argument {index}"), address, bytes));
                address
            };
            let value = match *arg {
                Arg::Words(words) => buffer(&Vec::from_iter(
                    words.iter().flat_map(|it| it.to_le_bytes()),
                )),
                Arg::Bytes(bytes) => buffer(bytes),
                Arg::Number(value) => value,
            };
            write(param.offset.unwrap(), param.size, value);
        }
        for hidden in &self.info.hidden {
            let value = match hidden.kind {
                HiddenKind::BlockCount(axis) => self.hidden.groups[axis],
                HiddenKind::GroupSize(axis) => self.hidden.group_size[axis],
                _ => continue,
            };
            write(hidden.offset, hidden.size, value.into());
        }
        let dispatch = Dispatch {
            kernarg: KERNARG,
            group_segment_size: self.info.group_segment_size + self.grid.shared_bytes,
            private_segment_size: self.info.private_segment_size
                + STACK_BYTES * u32::from(self.info.uses_dynamic_stack),
            shared_aperture: 0x1_0000,
            private_aperture: 0x2_0000,
            ..Dispatch::default()
        };
        let last = buffers.last().cloned();
        let launch = Launch {
            kernel: &self.info.name,
            grid: self.grid,
            buffers,
            address_space: &mut vec![Region::new("the argument block", KERNARG, &kernarg)],
            checks: self.checks,
        };
        (self.kernel.run(&dispatch, launch)).map_err(|failure| failure.fault)?;
        let words = last.iter().flat_map(|it| it.bytes().chunks_exact(4));
        let word = |bytes: &[AtomicU8]| {
            u32::from_le_bytes(std::array::from_fn(|index| bytes[index].load(Relaxed)))
        };
        Ok(words.map(word).collect())
    }

    /// The run must end in a report of that kind, which has all of `parts`.
    #[track_caller]
    pub fn assert_fails(&self, args: &[Arg], kind: FaultKind, parts: &[&str]) {
        let Err(fault) = self.run(args) else {
            panic!("`{}` did not fail with {kind:?}", self.info.name);
        };
        let has_parts = parts.iter().all(|part| fault.message.contains(part));
        assert!(
            fault.kind == kind && has_parts,
            "not {kind:?} with {parts:?}: {fault}"
        );
    }
}
