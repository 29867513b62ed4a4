//! A user's package with one file of Rust kernels, whose build script is this very program.
//!
//! All tests take turns in one folder, so that the kernels' dependencies are compiled once.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use offload_build::RustKernels;
use serde_json::Value;

/// The files that the build script compiles, with commas between them.
const SOURCES: &str = "TEST_SOURCES";
pub const PREBUILT: &str = "TEST_PREBUILT";
pub const AMD_GPU: &str = "TEST_AMD_GPU";

/// What the program printed to its standard error, if it failed.
pub type Outcome = Result<(), String>;

pub struct Package {
    root: PathBuf,
    host: String,
    _turn: MutexGuard<'static, ()>,
}

impl Package {
    pub fn new(kernels: &str) -> Self {
        if let Ok(sources) = env::var(SOURCES) {
            act_as_build_script(&sources);
        }
        static TURN: Mutex<()> = Mutex::new(());
        let package = Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
            root: Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust kernels"),
            host: ask_rustc("host-tuple"),
        };
        for stale in ["sysroot", "out/gpu/images"] {
            _ = fs::remove_dir_all(package.path(stale));
        }
        let manifest = "[workspace]\n[package]\nname = 'user'\nedition = '2024'\n";
        package.write("Cargo.toml", manifest);
        package.write("src/lib.rs", "");
        package.write("src/kernels.rs", kernels);
        package.copy_toolchain();
        package
    }

    /// Makes a sysroot with rustc's own LLVM, and a linker that notes what it links.
    fn copy_toolchain(&self) {
        let real = PathBuf::from(ask_rustc("sysroot"));
        let linker = format!("lib/rustlib/{}/bin/rust-lld", self.host);
        let (log, real_linker) = (self.path("sysroot/linked"), real.join(&linker));
        self.write_script(
            &format!("sysroot/{linker}"),
            &format!("echo \"$@\" >> {log:?}; exec {real_linker:?} \"$@\""),
        );
        let (sysroot, rustc) = (self.path("sysroot"), real.join("bin/rustc"));
        self.write_script(
            "rustc",
            &format!(
                "[ \"$*\" = '--print sysroot' ] && exec echo {sysroot:?}; exec {rustc:?} \"$@\""
            ),
        );
        let files = fs::read_dir(real.join("lib")).unwrap().flatten();
        let llvm = (files.filter(|file| file.file_name().to_string_lossy().starts_with("libLLVM")))
            .max_by_key(|file| file.metadata().unwrap().len());
        symlink(llvm.unwrap().path(), self.llvm()).unwrap();
    }

    pub fn llvm(&self) -> PathBuf {
        self.path("sysroot/lib/libLLVM.so")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn write_script(&self, name: &str, line: &str) {
        self.write(name, format!("#!/bin/sh\n{line}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The kernels that have been linked for an AMD GPU since the last call.
    pub fn take_linked(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("sysroot/linked")).unwrap_or_default();
        self.write("sysroot/linked", "");
        let name = |line: &str| Some(line.rsplit_once('/')?.1.split_once('-')?.0.to_owned());
        let mut names = Vec::from_iter(log.lines().filter_map(name));
        names.sort();
        names
    }

    pub fn build(&self) -> Outcome {
        self.build_with("src/kernels.rs", &[])
    }

    /// Runs the build script as cargo would. Panics if that ends in any way but by returning.
    pub fn build_with(&self, sources: &str, settings: &[(&str, &str)]) -> Outcome {
        let output = Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "--test-threads=1"])
            .current_dir(&self.root)
            .env(SOURCES, sources)
            .env("OUT_DIR", self.path("out"))
            .env("RUSTC", self.path("rustc"))
            .env("CARGO_MANIFEST_DIR", &self.root)
            .envs([
                ("HOST", &*self.host),
                ("TARGET", &self.host),
                ("PROFILE", "debug"),
                ("NUM_JOBS", "2"),
                ("CARGO_PKG_NAME", "user"),
                ("CARGO_CFG_TARGET_POINTER_WIDTH", "64"),
                ("CARGO_CFG_TARGET_ENDIAN", "little"),
                ("OFFLOAD_UPDATE_PREBUILT", "0"),
            ])
            .envs(settings.iter().copied())
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.code() {
            Some(0) => Ok(()),
            Some(RETURNED_ERROR) => Err(message),
            _ => panic!(
                "the build script crashed, with {}: {message}",
                output.status
            ),
        }
    }

    /// Compiles a program that has the kernels and forbids `unsafe`, and runs it.
    pub fn run(&self, main: &str) -> Outcome {
        let start = "#![forbid(unsafe_code)]\nmod kernels;\n";
        self.write("src/main.rs", [start, main].concat());
        let (offload, program) = (offload_library(), self.path("program"));
        succeed(
            Command::new("rustc")
                .args(["--edition=2024", "-Awarnings", "-o"])
                .args([&program, &self.path("src/main.rs")])
                .arg(format!("--extern=offload={}", offload.display()))
                .arg(format!(
                    "-Ldependency={}",
                    offload.parent().unwrap().display()
                ))
                .env("OUT_DIR", self.path("out")),
        )?;
        succeed(&mut Command::new(program))
    }
}

const RETURNED_ERROR: i32 = 23;

fn act_as_build_script(sources: &str) -> ! {
    for source in sources.split(',') {
        let gpu = env::var(AMD_GPU).unwrap_or("gfx942".into());
        let mut build = RustKernels::new(source).amd_gpus([gpu]);
        if let Ok(path) = env::var(PREBUILT) {
            build = build.prebuilt(path);
        }
        if let Err(error) = build.compile() {
            eprintln!("{error}");
            process::exit(RETURNED_ERROR);
        }
    }
    process::exit(0)
}

/// The `offload` that these tests were built with.
fn offload_library() -> PathBuf {
    let build = "build --offline -p offload-build --test rust_kernels --message-format=json";
    let output = Command::new(env!("CARGO")).args(build.split(' ')).output();
    let messages = String::from_utf8(output.unwrap().stdout).unwrap();
    let mut messages =
        (messages.lines()).filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let artifact = messages
        .find(|it| it["reason"] == "compiler-artifact" && it["target"]["name"] == "offload");
    artifact.unwrap()["filenames"][0].as_str().unwrap().into()
}

fn ask_rustc(what: &str) -> String {
    let output = Command::new("rustc").args(["--print", what]).output();
    let answer = String::from_utf8(output.unwrap().stdout).unwrap();
    answer.trim_end().into()
}

fn succeed(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}
