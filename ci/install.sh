#!/usr/bin/env bash
# Installs what the checks need on Debian 12, given Rust and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

need() {
  command -v "$1" >/dev/null || { echo "error: $1 was not found: $2" >&2; exit 1; }
}
need cargo "install Rust with rustup"
need micromamba "install micromamba, conda-forge's single-file package manager, and put it on PATH"

cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy

sudo=()
[ "$(id -u)" = 0 ] || sudo=(sudo)
# xtask also needs the package lists, to learn the mirror's address.
"${sudo[@]}" apt-get -qq update
"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends --no-upgrade \
  build-essential clang-22 clang-tools-22 debian-archive-keyring git intel-opencl-icd libclang-22-dev \
  libclc-22 libopenmpi-dev lld-22 llvm-22 openmpi-bin pkg-config python3-pip python3-venv spirv-tools unzip
