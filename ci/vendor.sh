#!/usr/bin/env bash
# Checks our code against the vendors' own headers, drivers and tools.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo xtask regen-bindings --check
cargo xtask regen-grammar --check
cargo xtask test-drivers --except=packages,mpi,numpy
# After the suites, which install the kernel compiler.
cargo xtask regen-kernels --check
