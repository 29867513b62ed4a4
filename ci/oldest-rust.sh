#!/usr/bin/env bash
# Checks all code with the oldest Rust that we support, and runs the README's first example with it.
set -euo pipefail
cd "$(dirname "$0")/.."

rust=$(${XTASK:-cargo xtask} fetch oldest-rust)
export RUSTC="$rust/bin/rustc" CARGO_TARGET_DIR=target/oldest-rust

# A check only compiles the generated kernels, so a few of them will do.
export AGREEMENT_SEEDS=0..1 AGREEMENT_AMD_GPUS=gfx90a

"$rust/bin/cargo" check --locked --keep-going --workspace --all-targets --all-features
OFFLOAD_DEVICE=cpu "$rust/bin/cargo" run --locked --example saxpy
