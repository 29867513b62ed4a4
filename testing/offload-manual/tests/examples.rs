//! Runs the examples as users do: on the CPU, and on each simulator.
//!
//! Cargo does not always build examples along with a test. So this program holds their code, and
//! turns into one of them when it is started under that name.

// The simulators exist only there.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[path = "examples/runs.rs"]
mod runs;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
use runs::main;

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn main() {}
