#!/usr/bin/env bash
# Compares the public API with that of the last release. It needs the repository's history.
set -euo pipefail
cd "$(dirname "$0")/.."

${XTASK:-cargo xtask} check-api
