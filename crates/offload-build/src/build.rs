//! The options of a build, and the order of its steps.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, Result};
use crate::gpu::{self, GpuImages, SourceLines};
use crate::host::HostCompiler;
use crate::interface::Interface;
use crate::source::{BUNDLE, MISSING_GPU_REASON, Options, Source};
use crate::toolchain::Toolchain;
use crate::{cargo, declarations, digest};

/// The AMD GPUs that get a code object unless [`Build::amd_gpus`] says otherwise: Instinct MI100 to
/// MI350, and the common Radeons and Ryzen GPUs of Vega and RDNA 2 to 4. The generic targets cover
/// the rest of their families, on runtimes that load them. The list may change in any release.
#[rustfmt::skip]
pub const DEFAULT_AMD_GPUS: &[&str] = &[
    "gfx908", "gfx90a", "gfx90c", "gfx942", "gfx950",
    "gfx1030", "gfx1031", "gfx1032", "gfx1035", "gfx1036",
    "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151",
    "gfx1200", "gfx1201",
    "gfx9-generic", "gfx10-3-generic", "gfx11-generic",
];

/// How to build one C file of kernels.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    source: PathBuf,
    name: Option<String>,
    out_dir: Option<PathBuf>,
    options: Options,
    amd_gpus: Vec<String>,
    clang: Option<PathBuf>,
    prebuilt: Option<PathBuf>,
    crate_path: String,
    strict: bool,
    host_library: bool,
}

/// What [`Build::compile`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The Rust file to `include!`.
    pub declarations: PathBuf,
    /// The shared library that [`Build::host_library`] asks for.
    pub host_library: Option<PathBuf>,
    /// Why there is no GPU code, if there is none.
    pub missing_gpu_reason: Option<String>,
    /// A hash of the source, the files that it includes and the defines. A bundle holds it too.
    pub source_digest: String,
}

impl Build {
    /// A build of the C file at `source`. In a build script, a relative path starts at the package.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self {
            source: source.into(),
            name: None,
            out_dir: None,
            options: Options::default(),
            amd_gpus: DEFAULT_AMD_GPUS.iter().map(|&gpu| gpu.into()).collect(),
            clang: None,
            prebuilt: None,
            crate_path: "::offload".into(),
            strict: false,
            host_library: false,
        }
    }

    /// Writes the declarations to `NAME.rs`. The default is the source's name without its extension.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Adds a folder in which `#include` looks.
    pub fn include(mut self, folder: impl AsRef<Path>) -> Self {
        self.options.folders.push(folder.as_ref().into());
        self
    }

    /// Defines a macro.
    pub fn define(mut self, name: &str, value: impl ToString) -> Self {
        self.options.defines.insert(name.into(), value.to_string());
        self
    }

    /// Builds for these AMD GPUs in place of [`DEFAULT_AMD_GPUS`]. With none, lld is not needed.
    pub fn amd_gpus(mut self, gpus: impl IntoIterator<Item: Into<String>>) -> Self {
        self.amd_gpus = gpus.into_iter().map(Into::into).collect();
        self
    }

    /// Uses this clang. The default is `OFFLOAD_CLANG`, or else the first suitable one on the path.
    pub fn clang(mut self, path: impl Into<PathBuf>) -> Self {
        self.clang = Some(path.into());
        self
    }

    /// Whether to fail when there is no suitable clang. The default is to warn, and to build for the
    /// CPU only.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Embeds this bundle, saved from [`Build::gpu_images`], and never runs clang.
    ///
    /// The build fails if the bundle was made from another source or with other defines.
    pub fn prebuilt(mut self, bundle: impl Into<PathBuf>) -> Self {
        self.prebuilt = Some(bundle.into());
        self
    }

    /// Sets the path by which the declarations reach `offload`. The default is `::offload`.
    ///
    /// `::cuda`, `::hsa` and `::ze` serve too, with their `bundle` feature. They load `IMAGE.gpu()`.
    pub fn crate_path(mut self, path: impl Into<String>) -> Self {
        self.crate_path = path.into();
        self
    }

    /// Whether to link the CPU build as a shared library too, which `offload-sim` can run.
    pub fn host_library(mut self, wanted: bool) -> Self {
        self.host_library = wanted;
        self
    }

    /// Sets the folder for all output. The default is cargo's `OUT_DIR`.
    pub fn out_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(folder.into());
        self
    }

    /// Builds the kernels for every device, writes their Rust declarations, and tells cargo what to
    /// link and when to run the build script again.
    ///
    /// # Errors
    ///
    /// If the source does not compile, breaks a rule of the language or exceeds a GPU's limit, or if a
    /// prebuilt bundle is stale. The message has the compiler's output, or says what to write.
    pub fn compile(&self) -> Result<Output> {
        cargo::finish(self.build_all())
    }

    fn build_all(&self) -> Result<Output> {
        let (mut source, declarations) = self.start()?;
        if !cargo::claim(&declarations) {
            let path = declarations.display();
            return Err(Error::new(format!(
                "two builds would write {path}: give one a `Build::name`"
            )));
        }
        let host = HostCompiler::find(&source)?;
        let mut interface = host.check(&mut source)?;
        host.compile(&mut source, &mut interface)?;
        let text = declarations::write(&source, &interface, &self.crate_path)?;
        let host_library = self
            .host_library
            .then(|| host.link_library(&source, &interface));
        let host_library = host_library.transpose()?;

        let (bundle, missing_gpu_reason) = self.bundle(&mut source, &interface)?;
        source.write(BUNDLE, bundle)?;
        source.write(
            MISSING_GPU_REASON,
            missing_gpu_reason.as_deref().unwrap_or_default(),
        )?;
        fs::write(&declarations, text).map_err(Error::io("write", &declarations))?;

        source
            .inputs
            .iter()
            .chain(&self.prebuilt)
            .for_each(|path| cargo::watch(path));
        Ok(Output {
            declarations,
            host_library,
            missing_gpu_reason,
            source_digest: source.digest,
        })
    }

    /// Builds only the GPU code, to be stored or inspected.
    ///
    /// # Errors
    ///
    /// As [`compile`](Self::compile), and if there is no suitable clang.
    pub fn gpu_images(&self) -> Result<GpuImages> {
        cargo::finish(self.build_for_gpus())
    }

    fn build_for_gpus(&self) -> Result<GpuImages> {
        let (mut source, _) = self.start()?;
        let interface = HostCompiler::find(&source)?.check(&mut source)?;
        let toolchain = self
            .toolchain()
            .map_err(|problem| self.cannot_build_for_gpus(&problem))?;
        let images = gpu::compile(
            &toolchain,
            &mut source,
            &interface,
            &self.amd_gpus,
            SourceLines::Omitted,
        )?;
        source.inputs.iter().for_each(|path| cargo::watch(path));
        Ok(images)
    }

    /// Returns the source and the path for its declarations.
    fn start(&self) -> Result<(Source, PathBuf)> {
        let out_dir = self
            .out_dir
            .clone()
            .or_else(|| env::var_os("OUT_DIR").map(PathBuf::from));
        let out_dir = out_dir.ok_or(Error::new("outside a build script, set `Build::out_dir`"))?;
        let out_dir = path::absolute(&out_dir).map_err(Error::io("find", &out_dir))?;
        let stem = self
            .source
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let name = self.name.as_deref().unwrap_or(&stem);
        if name.is_empty() || name.contains(['/', '\\']) {
            return Err(Error::new(format!(
                "the build's name, {name:?}, is not a file name"
            )));
        }
        let source = Source::new(&self.source, name, &out_dir, &self.options)?;
        Ok((source, out_dir.join(format!("{name}.rs"))))
    }

    /// The GPU code, or nothing and the reason.
    fn bundle(
        &self,
        source: &mut Source,
        interface: &Interface,
    ) -> Result<(Vec<u8>, Option<String>)> {
        if let Some(path) = &self.prebuilt {
            return Ok((digest::read_prebuilt(source, path)?, None));
        }
        match self.toolchain() {
            Ok(toolchain) => Ok((
                gpu::compile(
                    &toolchain,
                    source,
                    interface,
                    &self.amd_gpus,
                    SourceLines::of_profile(),
                )?
                .bundle,
                None,
            )),
            Err(problem) if self.strict => Err(self.cannot_build_for_gpus(&problem)),
            Err(problem) => {
                let file = self.source.file_name().unwrap_or_default().display();
                let reason = format!("{file} was built for the CPU only, because {problem}");
                cargo::warn(&reason);
                Ok((Vec::new(), Some(reason)))
            }
        }
    }

    fn toolchain(&self) -> Result<Toolchain, String> {
        Toolchain::find(self.clang.as_deref(), !self.amd_gpus.is_empty())
    }

    fn cannot_build_for_gpus(&self, problem: &str) -> Error {
        Error::new(format!(
            "cannot build {} for GPUs: {problem}",
            self.source.display()
        ))
    }
}
