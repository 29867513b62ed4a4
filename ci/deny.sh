#!/usr/bin/env bash
# Checks our dependencies' licences, versions and sources against deny.toml.
set -euo pipefail
cd "$(dirname "$0")/.."

# The database of advisories is a git repository that a machine with only a package mirror cannot
# reach. Where it can, run `ci/deny.sh advisories`.
[ $# -gt 0 ] || set -- bans licenses sources

tool=$(${XTASK:-cargo xtask} fetch cargo-deny)
"$tool/bin/cargo-deny" --locked check --hide-inclusion-graph "$@"
