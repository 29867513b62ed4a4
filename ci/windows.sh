#!/usr/bin/env bash
# Type-checks the library crates for Windows.
set -euo pipefail
cd "$(dirname "$0")/.."

sysroot=$(${XTASK:-cargo xtask} fetch windows-std)
CARGO_ENCODED_RUSTFLAGS="--sysroot=$sysroot" cargo check --locked --target-dir target/windows --target x86_64-pc-windows-msvc \
  --features cuda/nvrtc -p offload -p cuda -p hsa -p ze -p offload-cpu -p offload-core -p offload-image
