//! A kernel source in a folder of its own, whose path needs quoting everywhere.

use std::fs;
use std::path::PathBuf;

use offload_build::Build;
use tempfile::TempDir;

pub struct Scratch(TempDir);

impl Scratch {
    /// `text` starts at line 2 of `kernel.c`, after the header's `#include`.
    pub fn new(text: &str) -> Self {
        let scratch = Self(TempDir::with_prefix("my kernels $HOME #1 'ü' ").unwrap());
        scratch.write("kernel.c", format!("#include <offload.h>\n{text}\n"));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn build(&self) -> Build {
        Build::new(self.path("kernel.c")).out_dir(self.path("out dir"))
    }

    pub fn build_without_clang(&self) -> Build {
        self.build().clang(self.path("no-such-clang"))
    }
}
