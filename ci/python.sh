#!/usr/bin/env bash
# Checks the Python scripts' formatting, lints and types.
set -euo pipefail
cd "$(dirname "$0")/.."

bin=$(${XTASK:-cargo xtask} fetch python)/bin
mapfile -t scripts < <(git ls-files '*.py' '*.pyi')
"$bin/ruff" format --no-cache --line-length=100 --check "${scripts[@]}"
"$bin/ruff" check --no-cache --line-length=100 "${scripts[@]}"
"$bin/mypy" --strict --cache-dir=target/mypy "${scripts[@]}"
