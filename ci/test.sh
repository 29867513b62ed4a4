#!/usr/bin/env bash
# Runs the tests that need only Rust and a C compiler.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo test --locked --workspace
# The slow fault sweeps, and Rust kernels on AMD's code. Every other ignored test needs a vendor's tool: see vendor.sh.
cargo test --locked --workspace --test hazards -- --ignored
cargo test --locked --workspace --test sweep --test simulated -- --ignored every_function_is_made_to_fail

# Each test that the guarantees cite must exist. Any name of four words or more is taken for a test's.
tests=$(cargo test --locked --quiet --workspace --tests -- --list)
cited=$(grep -oE '`[a-z0-9]+(_[a-z0-9]+){3,}`' docs/guarantees.md | tr -d '`')
for name in $cited; do
  if ! grep -qE "(^|::)$name(::.*)?: test$" <<<"$tests"; then
    echo "docs/guarantees.md cites $name, but there is no such test" >&2
    exit 1
  fi
done
