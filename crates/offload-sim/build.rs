//! Cargo sets `OUT_DIR` only for a crate with a build script. It leads to the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
