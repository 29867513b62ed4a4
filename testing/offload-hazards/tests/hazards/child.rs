//! Runs a test again, in a process of its own.

use std::env;
use std::process::{self, Command};

use anyhow::Result;

/// Names the test whose child this process is.
const VARIABLE: &str = "OFFLOAD_HAZARDS_CHILD";
/// Where the child keeps its simulators, which it exits without removing.
const TEMPORARY_FOLDER: &str = "TMPDIR";
/// The child's exit code if it passes. No panic, signal or driver ends a process with it.
pub const PASSED: i32 = 17;

/// Runs `body` in a child of the test called `name`, where any panic aborts. The child has to end
/// with the exit code that it chooses, so a crash at exit fails the test too.
pub fn run(
    name: &str,
    prepare: impl FnOnce(&mut Command),
    body: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if env::var_os(VARIABLE).is_some() {
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            process::abort();
        }));
        body()?;
        process::exit(PASSED);
    }
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(env::current_exe()?);
    command.args(["--exact", name, "--include-ignored", "--nocapture"]);
    prepare(
        command
            .env(VARIABLE, name)
            .env(TEMPORARY_FOLDER, folder.path()),
    );
    let output = command.output()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("running 1 test"), "{output:?}");
    print!("{stdout}");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(PASSED), "{stderr}");
    Ok(())
}
