//! Compiles each kernel for each target, unless the last build has.

use std::hash::{Hash, Hasher};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use fnv::FnvHasher;
use offload_compiler::{Kernel, Program, Target};
use offload_image::bundle::{self, Entry};

use super::package::{Package, Toolchain, USERS_PATH};
use super::{Compiled, RustKernels, write};
use crate::error::{Error, Result};

impl RustKernels {
    /// Returns the kernels, and the package's files that they were built from.
    pub(super) fn build(&self, work: &Path) -> Result<(Vec<Compiled>, Vec<PathBuf>)> {
        let toolchain = Toolchain::find()?;
        offload_compiler::load(&toolchain.sysroot).map_err(Error::new)?;
        let (bitcode, files) = Package::write(work, self)?.compile()?;
        let program = Program::new(&bitcode).map_err(Error::new)?;
        let kernels = in_parallel(&program.entries, |entry| Ok(program.kernel(entry)))?;
        let refusals = Vec::from_iter(kernels.iter().filter_map(|it| it.as_ref().err().cloned()));
        if !refusals.is_empty() {
            return Err(Error::new(refusals.join("\n\n").replace(USERS_PATH, "")));
        }

        let amd = self.amd_gpus.iter().map(|gpu| Target::Amdgpu(gpu));
        let targets = Vec::from_iter([Target::Ptx, Target::Spirv].into_iter().chain(amd));
        let compiler = env::current_exe()
            .and_then(fs::metadata)
            .and_then(|script| script.modified())
            .ok();
        let mut compiled = Vec::new();
        for (entry, kernel) in program.entries.iter().zip(kernels.into_iter().flatten()) {
            let key = &entry.key;
            // A kernel whose code is the same, for the same targets and the same compiler, is kept.
            let mut hasher = FnvHasher::default();
            (kernel.code(), &targets, compiler).hash(&mut hasher);
            let (cached, hash) = (
                work.join("images")
                    .join(self.module().file_stem().unwrap_or_default())
                    .join(kernel.name()),
                hasher.finish().to_le_bytes(),
            );
            let bundle = match fs::read(&cached)
                .ok()
                .as_deref()
                .and_then(|file| file.strip_suffix(&hash))
            {
                Some(bundle) => bundle.to_vec(),
                None => {
                    let bundle = images(&kernel, &targets, &toolchain, &work.join(key))?;
                    write(&cached, &[&bundle[..], &hash].concat())?;
                    bundle
                }
            };
            compiled.push(Compiled {
                key: key.clone(),
                bundle,
                notes: kernel.notes,
            });
        }
        Ok((compiled, files))
    }
}

fn images(
    kernel: &Kernel,
    targets: &[Target<'_>],
    toolchain: &Toolchain,
    scratch: &Path,
) -> Result<Vec<u8>> {
    let images = in_parallel(targets, |target| {
        target
            .compile(kernel, &toolchain.rust_lld, scratch)
            .map_err(Error::new)
    })?;
    let entries = targets.iter().zip(&images).map(|(target, bytes)| {
        let (triple, arch) = target.label();
        Entry {
            triple,
            arch,
            bytes,
        }
    });
    bundle::write(&Vec::from_iter(entries)).map_err(|cause| Error::new(cause.to_string()))
}

/// Maps `inputs` on as many threads as cargo allows. The error is that of the first input that fails.
fn in_parallel<T: Sync, R: Send>(
    inputs: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    /// LLVM's passes recurse.
    const STACK_BYTES: usize = 64 << 20;
    let threads = env::var("NUM_JOBS")
        .ok()
        .and_then(|jobs| jobs.parse().ok())
        .map_or(1, NonZero::get);
    let mut outputs = Vec::from_iter(
        inputs
            .iter()
            .map(|_| Err(Error::new("no thread could be started"))),
    );
    let pending = Mutex::new(inputs.iter().zip(&mut outputs));
    thread::scope(|scope| {
        for _ in 0..threads {
            _ = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, || {
                    while let Some((input, output)) =
                        pending.lock().ok().and_then(|mut pending| pending.next())
                    {
                        *output = work(input);
                    }
                });
        }
    });
    outputs.into_iter().collect()
}
