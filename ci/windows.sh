#!/usr/bin/env bash
# Type-checks the library crates for Windows.
set -euo pipefail
cd "$(dirname "$0")/.."

sysroot=$(cargo xtask fetch windows-std)
CARGO_ENCODED_RUSTFLAGS="--sysroot=$sysroot" cargo check --locked --target x86_64-pc-windows-msvc \
  -p cuda-sys -p ze-sys -p hsa-sys -p offload-core -p offload-image -p offload-cpu -p cuda -p offload
