#!/usr/bin/env bash
# Lints the crates that lie outside the workspace.
set -euo pipefail
cd "$(dirname "$0")/.."

# The vendor tier builds in this folder too.
export CARGO_TARGET_DIR="$PWD/target/outside"

for crate in bench fuzz examples/*; do
  # After a change to the library's dependencies, run `cargo fetch` in each folder.
  locked=$(git ls-files "$crate/Cargo.lock")
  cargo fmt --manifest-path "$crate/Cargo.toml" --check
  cargo clippy --manifest-path "$crate/Cargo.toml" ${locked:+--locked} --workspace --all-targets -- -D warnings
done
