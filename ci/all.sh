#!/usr/bin/env bash
# Runs every check.
set -euo pipefail
cd "$(dirname "$0")/.."

run() {
  for step; do
    echo "== ci/$step.sh"
    bash "ci/$step.sh"
  done
}

run install deny api windows loom

# These have build folders of their own, and use the core that the others often leave idle.
log=$(mktemp)
run oldest-rust outside sanitize >"$log" 2>&1 &
trap 'wait; cat "$log"; rm "$log"' EXIT
run lint test vendor
wait $!
