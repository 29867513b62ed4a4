//! Builds kernels that are written in Rust.

#[cfg(feature = "compiler")]
mod images;
#[cfg(feature = "compiler")]
mod package;
mod prebuilt;

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, Result};
use crate::{DEFAULT_AMD_GPUS, cargo};

/// The folder in `OUT_DIR` from which `#[kernel]` includes each kernel's files.
const KERNELS_FOLDER: &str = "offload-kernels";

/// How to build one Rust file of `#[kernel]` functions for the GPUs, from `build.rs`.
///
/// ```no_run
/// offload_build::RustKernels::new("src/kernels.rs").compile()?;
/// # Ok::<(), offload_build::Error>(())
/// ```
///
/// The file is also an ordinary module of the crate, which is how the CPU gets its kernels. It can have
/// modules of its own, and can use `std`, `offload::kernel` and each [`dependency`](Self::dependency).
#[derive(Clone, Debug)]
#[must_use]
pub struct RustKernels {
    source: PathBuf,
    /// Each dependency's name, and the features that only the GPUs' build gives it.
    dependencies: Vec<(String, Vec<String>)>,
    amd_gpus: Vec<String>,
    prebuilt: Option<PathBuf>,
}

/// One kernel's files.
struct Compiled {
    key: String,
    bundle: Vec<u8>,
    notes: String,
}

impl RustKernels {
    /// A build of the file at `source`. A relative path starts at the package.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        let amd_gpus = DEFAULT_AMD_GPUS.iter().map(|gpu| (*gpu).into()).collect();
        Self {
            source: source.into(),
            dependencies: Vec::new(),
            amd_gpus,
            prebuilt: None,
        }
    }

    /// Lets the kernels use one of the package's dependencies. `features` are added for the GPUs, to
    /// keep the host's instructions out: `.dependency("glam", ["scalar-math"])`.
    pub fn dependency<'a>(
        mut self,
        name: &str,
        features: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.dependencies
            .push((name.into(), features.into_iter().map(Into::into).collect()));
        self
    }

    /// Builds for these AMD GPUs, in place of [`DEFAULT_AMD_GPUS`].
    pub fn amd_gpus(mut self, gpus: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.amd_gpus = gpus.into_iter().map(Into::into).collect();
        self
    }

    /// Takes the kernels from a committed bundle, so that the crate's users compile none. The build
    /// fails if the source has changed since. With `OFFLOAD_UPDATE_PREBUILT=1` it rewrites the bundle.
    pub fn prebuilt(mut self, path: impl Into<PathBuf>) -> Self {
        self.prebuilt = Some(path.into());
        self
    }

    /// Builds the kernels, and returns the path of a bundle that has them all.
    ///
    /// # Errors
    ///
    /// If the source does not compile, or if a kernel does what a GPU cannot. The message then has the
    /// calls that lead there. Also if rustc has no LLVM library, or if a prebuilt bundle is stale.
    pub fn compile(&self) -> Result<PathBuf> {
        cargo::finish(self.write_kernels())
    }

    fn write_kernels(&self) -> Result<PathBuf> {
        let out_dir = PathBuf::from(variable("OUT_DIR")?);
        let name = self
            .module()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let path = out_dir.join(format!("{name}.bundle"));
        if !cargo::claim(&path) {
            return Err(Error::new(format!(
                "two builds would write {}: rename a source",
                path.display()
            )));
        }
        let should_update =
            cargo::setting("OFFLOAD_UPDATE_PREBUILT").is_some_and(|value| value != "0");
        let (whole, kernels) = match &self.prebuilt {
            Some(prebuilt) if !should_update => prebuilt::read(prebuilt, self)?,
            _ => {
                let (kernels, files) = self.build(&out_dir.join("gpu"))?;
                let whole = prebuilt::pack(&kernels, &files, self)?;
                self.prebuilt
                    .iter()
                    .try_for_each(|prebuilt| write(prebuilt, &whole))?;
                (whole, kernels)
            }
        };
        let folder = out_dir.join(KERNELS_FOLDER);
        if cargo::claim(&folder) {
            // Each edit gives a kernel a new key, so the files of earlier builds would pile up.
            _ = fs::remove_dir_all(&folder);
        }
        for Compiled { key, bundle, notes } in kernels {
            // A key covers the function's own text, but not the constants and the functions that it names.
            let images = folder.join(format!("{key}.bundle"));
            if !cargo::claim(&images) {
                let name = key.split('-').next().unwrap_or_default();
                return Err(Error::new(format!(
                    "two builds have a kernel `{name}` with the same text: rename one"
                )));
            }
            write(&images, &bundle)?;
            write(&folder.join(format!("{key}.txt")), notes.as_bytes())?;
        }
        write(&path, &whole).map(|()| path)
    }

    /// The source, or its folder if it is a `mod.rs`.
    fn module(&self) -> &Path {
        self.source
            .parent()
            .filter(|_| self.source.ends_with("mod.rs"))
            .unwrap_or(&self.source)
    }

    #[cfg(not(feature = "compiler"))]
    fn build(&self, _: &Path) -> Result<(Vec<Compiled>, Vec<PathBuf>)> {
        let message = format!(
            "compiling {} needs the feature `offload-build/compiler`",
            self.source.display()
        );
        Err(Error::new(message))
    }
}

/// One of the variables that cargo sets for a build script.
fn variable(name: &str) -> Result<String> {
    env::var(name).map_err(|cause| {
        Error::new(format!(
            "`RustKernels` works only in a build script: {name}: {cause}"
        ))
    })
}

/// Leaves a file that is already so alone, so that nothing is rebuilt for it.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, bytes))
        .map_err(Error::io("write", path))
}
