#!/usr/bin/env bash
# Runs every check, in two lanes. Each has build folders of its own, and uses the core that the other
# often leaves idle.
set -euo pipefail
cd "$(dirname "$0")/.."

# Nothing is built twice here, so the records for that would only cost time.
export CARGO_INCREMENTAL=0

run() {
  for step; do
    echo "== ci/$step.sh"
    local start=$SECONDS
    bash "ci/$step.sh"
    echo "== ci/$step.sh took $((SECONDS - start)) s"
  done
}

run install
# `cargo xtask` in the second lane would wait for each build in the first.
cargo build --locked --package xtask
export XTASK=target/xtask
cp target/debug/xtask "$XTASK"
"$XTASK" fetch python

log=$(mktemp)
run deny python api windows oldest-rust outside packages sanitize loom >"$log" 2>&1 &
trap 'wait; cat "$log"; rm "$log"' EXIT
run lint test vendor
wait $!
