//! Running `llvm-objdump`.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use super::program::Program;

/// Names the tool, where it is not on the path.
const VARIABLE: &str = "OFFLOAD_SIM_OBJDUMP";
const MIN_VERSION: u32 = 22;
const NAMES: [&str; 5] = [
    "llvm-objdump-22",
    "llvm-objdump",
    "llvm-objdump-23",
    "llvm-objdump-24",
    "llvm-objdump-25",
];
const MAX_CACHED: usize = 16;

/// The latest code objects, since tests load the same ones again and again.
static CACHE: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());

type Entry = (Arc<[u8]>, Arc<Program>);

pub(super) fn program(code: &Arc<[u8]>) -> Result<Arc<Program>, String> {
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, program)) = cache.iter().find(|(cached, _)| cached == code) {
        return Ok(program.clone());
    }
    let tool = find()?;
    let listing = disassemble(&tool, code)
        .map_err(|why| format!("`{}` failed on its code object: {why}", tool.display()))?;
    let program = Arc::new(Program::parse(&listing)?);
    cache.truncate(MAX_CACHED - 1);
    cache.push_front((code.clone(), program.clone()));
    Ok(program)
}

/// What to install, if this machine has no disassembler.
pub fn missing_tool() -> Option<String> {
    find().err()
}

fn find() -> Result<OsString, String> {
    let chosen = std::env::var_os(VARIABLE).filter(|it| !it.is_empty());
    let (candidates, problem) = match chosen {
        Some(tool) => {
            let problem = format!("`{}` is not that", tool.display());
            (vec![tool], problem)
        }
        None => (NAMES.map(Into::into).into(), "none was found".into()),
    };
    let is_recent = |tool: &OsString| version(tool) >= Some(MIN_VERSION);
    candidates.into_iter().find(is_recent).ok_or(format!(
        "AMD code is decoded with llvm-objdump {MIN_VERSION} or later, and {problem}. Install it \
         (on Debian: `apt install llvm-22`), name it in {VARIABLE}, or register the kernel's CPU \
         build"
    ))
}

fn version(tool: &OsStr) -> Option<u32> {
    let output = Command::new(tool).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let (_, version) = text.split_once("LLVM version ")?;
    version.split('.').next()?.parse().ok()
}

fn disassemble(tool: &OsStr, code: &[u8]) -> io::Result<String> {
    // Writing to a pipe would raise SIGPIPE if the tool died.
    let mut file = tempfile::tempfile()?;
    file.write_all(code)?;
    file.rewind()?;
    let output = Command::new(tool)
        .args(["--disassemble", "--disassemble-zeroes", "--line-numbers"])
        .args(["--no-debuginfod", "-"])
        .stdin(Stdio::from(file))
        .output()?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        let message = message.lines().next().unwrap_or_default();
        return Err(io::Error::other(format!("{}: {message}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
