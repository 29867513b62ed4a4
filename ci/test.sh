#!/usr/bin/env bash
# Runs the tests that need only Rust and a C compiler.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo test --locked --workspace
