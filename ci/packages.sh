#!/usr/bin/env bash
# Runs the suites of the vendor tier that need none of the workspace's test programs.
set -euo pipefail
cd "$(dirname "$0")/.."

${XTASK:-cargo xtask} test-drivers packages mpi numpy
