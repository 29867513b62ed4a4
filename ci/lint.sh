#!/usr/bin/env bash
# Checks formatting, clippy's lints and the documentation.
set -euo pipefail
cd "$(dirname "$0")/.."

# A check only compiles the generated kernels, so a few of them will do.
export AGREEMENT_SEEDS=0..1 AGREEMENT_AMD_GPUS=gfx90a

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
# These two have no users, and documenting them would compile all their kernels again.
RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --all-features --no-deps --lib \
  --exclude offload-agreement --exclude offload-build-fixture
