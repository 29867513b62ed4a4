#!/usr/bin/env bash
# Runs offload-core's tracking, retirement and wake-ups in every order of threads that loom finds.
set -euo pipefail
cd "$(dirname "$0")/.."

RUSTFLAGS="--cfg loom" cargo test --locked --target-dir target/loom -p offload-core --lib interleavings
