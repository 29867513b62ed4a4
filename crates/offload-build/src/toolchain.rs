//! Finds clang and what it needs to build for GPUs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cargo;

/// The first whose `gpuintrin.h` covers SPIR-V.
const MIN_VERSION: u32 = 22;
const NAMES: [&str; 5] = ["clang-22", "clang", "clang-23", "clang-24", "clang-25"];

pub(crate) const NVIDIA_LIBCLC: &str = "nvptx64--.bc";
pub(crate) const AMD_LIBCLC: &str = "amdgcn-amd-amdhsa.bc";

#[derive(Debug)]
pub(crate) struct Toolchain {
    pub clang: PathBuf,
    /// The folder with libclc's bitcode.
    pub libclc: PathBuf,
}

impl Toolchain {
    /// The error says what is missing and what to install.
    pub fn find(clang: Option<&Path>, needs_linker: bool) -> Result<Self, String> {
        let chosen = cargo::setting("OFFLOAD_CLANG").map(PathBuf::from);
        let libclc = cargo::setting("OFFLOAD_LIBCLC").map(PathBuf::from);
        let candidates = match clang.or(chosen.as_deref()) {
            Some(clang) => vec![clang],
            None => NAMES.iter().map(Path::new).collect(),
        };
        let mut problems = Vec::new();
        for clang in &candidates {
            match Self::examine(clang, libclc.as_deref(), needs_linker) {
                Ok(Some(toolchain)) => return Ok(toolchain),
                Ok(None) => {}
                Err(problem) => problems.push(format!("`{}` {problem}", clang.display())),
            }
        }
        let problem = match (problems.is_empty(), candidates.as_slice()) {
            (false, _) => problems.join(", and "),
            (true, [only]) => format!("`{}` does not run as clang", only.display()),
            (true, _) => "clang was not found".into(),
        };
        Err(format!(
            "{problem}. Install clang {MIN_VERSION} or later with lld and libclc (on Debian: \
             `apt install clang-22 lld-22 libclc-22`) or set OFFLOAD_CLANG, then `cargo clean -p` \
             the crate and build again"
        ))
    }

    /// `None` if there is no clang of that name.
    fn examine(
        clang: &Path,
        libclc: Option<&Path>,
        needs_linker: bool,
    ) -> Result<Option<Self>, String> {
        let ask = |flag: &str| {
            let output = Command::new(clang).arg(flag).output().ok()?;
            output
                .status
                .success()
                .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        let (Some(resources), Some(version)) = (ask("-print-resource-dir"), ask("-dumpversion"))
        else {
            return Ok(None);
        };
        let major = version
            .split('.')
            .next()
            .and_then(|major| major.parse().ok());
        if major < Some(MIN_VERSION) {
            return Err(format!("is version {version}"));
        }
        let targets = ask("-print-targets").unwrap_or_default();
        if let Some(name) = ["nvptx64", "amdgcn", "spirv64"]
            .iter()
            .find(|t| !targets.contains(*t))
        {
            return Err(format!("was built without the {name} target"));
        }
        let has_linker =
            || ask("-print-prog-name=ld.lld").is_some_and(|lld| Path::new(&lld).is_file());
        if needs_linker && !has_linker() {
            return Err("finds no lld".into());
        }
        let folders = match libclc {
            Some(folder) => vec![folder.to_owned()],
            None => libclc_folders(Path::new(&resources)),
        };
        let is_complete = |folder: &PathBuf| {
            [NVIDIA_LIBCLC, AMD_LIBCLC]
                .iter()
                .all(|name| folder.join(name).is_file())
        };
        let libclc = folders.into_iter().find(is_complete).ok_or(format!(
            "has no libclc (OFFLOAD_LIBCLC names the folder with {NVIDIA_LIBCLC} and {AMD_LIBCLC})"
        ))?;
        Ok(Some(Self {
            clang: clang.into(),
            libclc,
        }))
    }
}

/// Where LLVM's own build and the distributions put libclc.
fn libclc_folders(resources: &Path) -> Vec<PathBuf> {
    let within = ["lib/libclc", "share/clc", "lib/clc", "lib64/clc"];
    resources
        .ancestors()
        .flat_map(|prefix| within.map(|folder| prefix.join(folder)))
        .collect()
}
