//! One kernel source on its way through the compilers.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, mem};

use fnv::FnvHasher;

use crate::error::{Error, Result};

/// The GPU code that the declarations embed. It is empty if none could be built.
pub(crate) const BUNDLE: &str = "bundle.bin";
/// Why [`BUNDLE`] is empty, or else nothing.
pub(crate) const MISSING_GPU_REASON: &str = "missing_gpu_reason.txt";

macro_rules! headers {
    ($($name:literal),*) => {
        [$((concat!("include/", $name), include_str!(concat!("../include/", $name)))),*]
    };
}
const HEADERS: [(&str, &str); 11] = headers!(
    "offload.h",
    "offload/atomics.h",
    "offload/check.h",
    "offload/float_math.h",
    "offload/functions.h",
    "offload/gpu.h",
    "offload/host.h",
    "offload/host_table.h",
    "offload/opencl_math.h",
    "offload/reductions.h",
    "gpu/math.h"
);

/// So that the source means the same to every compiler.
pub(crate) const LANGUAGE: [&str; 5] = [
    "-std=gnu11",
    "-fsigned-char",
    "-fno-math-errno",
    "-Werror=implicit-function-declaration",
    "-Werror=return-type",
];

/// What the user tells every preprocessor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub folders: Vec<PathBuf>,
    pub defines: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(crate) struct Source {
    /// Absolute, and fit to be written in an `#include`.
    pub path: PathBuf,
    /// Differs between any two sources that can meet in one program.
    pub prefix: String,
    /// The user's files that a compiler has read.
    pub inputs: BTreeSet<PathBuf>,
    /// Those that the latest compiler read, in its order.
    pub included: Vec<PathBuf>,
    /// Empty until the check build has run.
    pub digest: String,
    pub options: Options,
    name: String,
    work_dir: PathBuf,
}

impl Source {
    /// Makes a folder for the source's files in `out_dir`, and puts the header there.
    pub fn new(path: &Path, name: &str, out_dir: &Path, options: &Options) -> Result<Self> {
        let path = path::absolute(path).map_err(Error::io("find", path))?;
        fs::read(&path).map_err(Error::io("read", &path))?;
        if path
            .to_str()
            .is_none_or(|text| text.contains(['"', '\n', '\r']))
        {
            return Err(Error::new(format!(
                "{path:?} cannot be included from C: a path must be UTF-8, with no quote or line break"
            )));
        }
        // Cargo names the folder above `out_dir` after the package, its version and its features.
        let mut hasher = FnvHasher::default();
        let unit = out_dir
            .parent()
            .and_then(Path::file_name)
            .unwrap_or_default();
        let package = env::var_os("CARGO_PKG_NAME").unwrap_or_default();
        for part in [
            unit.as_encoded_bytes(),
            package.as_encoded_bytes(),
            name.as_bytes(),
        ] {
            hasher.write(part);
            hasher.write_u8(0);
        }
        let source = Self {
            inputs: BTreeSet::from([path.clone()]),
            path,
            prefix: format!("offload_{:016x}", hasher.finish()),
            name: name.into(),
            work_dir: out_dir.join(format!("{name}.offload")),
            included: Vec::new(),
            digest: String::new(),
            options: options.clone(),
        };
        for (name, text) in HEADERS {
            source.write(name, text)?;
        }
        Ok(source)
    }

    /// The linker's name for one of the CPU build's kernels, variables or helpers.
    pub fn symbol(&self, kind: &str, name: &str) -> String {
        format!("{}_{kind}_{name}", self.prefix)
    }

    /// The path of one of this source's working files.
    pub fn file(&self, name: &str) -> PathBuf {
        self.work_dir.join(name)
    }

    pub fn relative_to_out_dir(&self, name: &str) -> String {
        format!("{}.offload/{name}", self.name)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.file(name);
        fs::read(&path).map_err(Error::io("read", &path))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.file(name);
        let folder = path.parent().unwrap_or(&self.work_dir);
        fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        fs::write(&path, contents).map_err(Error::io("write", &path))?;
        Ok(path)
    }

    /// Compiles the C file `input` into the working file `output`, and notes what it includes.
    /// Returns the compiler's warnings.
    pub fn compile(
        &mut self,
        mut compiler: Command,
        input: &Path,
        output: &str,
        target: &str,
    ) -> Result<String> {
        compiler.args(LANGUAGE).arg("-I").arg(self.file("include"));
        for folder in &self.options.folders {
            compiler.arg("-I").arg(folder);
        }
        for (name, value) in &self.options.defines {
            compiler.arg(format!("-D{name}={value}"));
        }
        compiler
            .args(["-MMD", "-MT", "inputs", "-MF"])
            .arg(self.file("inputs.d"));
        compiler.args(["-x", "c"]).arg(input);
        let warnings = self.run(compiler, output, target)?;
        let rule = self.read("inputs.d")?;
        self.included = prerequisites(&String::from_utf8_lossy(&rule));
        self.included
            .retain(|path| !path.starts_with(&self.work_dir));
        self.inputs.extend(self.included.iter().cloned());
        Ok(warnings)
    }

    /// Runs a compiler or linker to make the working file `output`. Returns its warnings.
    pub fn run(&self, mut compiler: Command, output: &str, target: &str) -> Result<String> {
        let result = compiler.arg("-o").arg(self.file(output)).output();
        let result = result.map_err(Error::io("run", compiler.get_program().as_ref()))?;
        let messages = String::from_utf8_lossy(&result.stderr);
        if !result.status.success() {
            let (path, status) = (self.path.display(), result.status);
            return Err(Error::new(format!(
                "cannot compile {path} for {target} ({status}):\n{}",
                messages.trim_end()
            )));
        }
        Ok(messages.into_owned())
    }
}

/// The files in the one Makefile rule that `-MMD` writes.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(':').map_or("", |(_, list)| list);
    let (mut paths, mut path) = (Vec::new(), String::new());
    let mut chars = list.chars().chain([' ']).peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('\\', Some(' ' | '\t' | '#')) | ('$', Some('$')) => path.extend(chars.next()),
            ('\\', Some('\r' | '\n')) => {}
            (' ' | '\t' | '\r' | '\n', _) if path.is_empty() => {}
            (' ' | '\t' | '\r' | '\n', _) => paths.push(mem::take(&mut path).into()),
            _ => path.push(c),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn makefile_escapes_are_undone() {
        let rule = "inputs: /my\\ kernels/a.c \\\r\n /$$x/\\#1.h C:\\include\\b.h\n";
        let expected = ["/my kernels/a.c", "/$x/#1.h", "C:\\include\\b.h"];
        assert_eq!(prerequisites(rule), expected.map(PathBuf::from));
    }
}
