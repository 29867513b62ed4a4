//! Runs a test again, in a process of its own.

use std::env;
use std::process::{self, Command};

/// Names the test whose child this process is.
const VARIABLE: &str = "OFFLOAD_HAZARDS_CHILD";
/// Where the child keeps its simulators, which it exits without removing.
const TEMPORARY_FOLDER: &str = "TMPDIR";

/// Runs `body` in a child of the test called `name`, where any panic aborts, and checks its exit code.
pub fn run(
    name: &str,
    expected_code: i32,
    prepare: impl FnOnce(&mut Command),
    body: impl FnOnce() -> i32,
) {
    if env::var_os(VARIABLE).is_some() {
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            process::abort();
        }));
        process::exit(body());
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", name, "--nocapture"]);
    prepare(
        command
            .env(VARIABLE, name)
            .env(TEMPORARY_FOLDER, folder.path()),
    );
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("running 1 test"), "{output:?}");
    print!("{stdout}");
    assert_eq!(
        output.status.code(),
        Some(expected_code),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
