#!/usr/bin/env bash
# Runs every check, quickest first.
set -euo pipefail
cd "$(dirname "$0")/.."

for step in install lint deny api windows oldest-rust outside test sanitize loom vendor; do
  echo "== ci/$step.sh"
  bash "ci/$step.sh"
done
