#!/bin/sh
# Usage: fuzz/run.sh SECONDS [TARGET...]
# Seeds each target's corpus with the test images of its format, then fuzzes it for SECONDS.
# Needs a nightly toolchain and cargo-fuzz. Stops at the first failure.
set -eu
cd "$(dirname "$0")"
seconds=${1:?usage: run.sh SECONDS [TARGET...]}
shift
images=../crates/offload-image/tests/fixtures/images

for target in ${*:-$(cargo +nightly fuzz list)}; do
  case $target in
    ptx | cubin | fatbin) seeds="$images/*.$target" ;;
    spirv) seeds="$images/*.spv" ;;
    intel_native) seeds="$images/*.intel $images/*.zebin $images/*.ar" ;;
    amdgpu) seeds="$images/*.hsaco" ;;
    offload_binary) seeds="$images/*.offload" ;;
    clang_bundle) seeds="$images/*.bundle" ;;
    compressed_bundle) seeds="$images/*.ccob" ;;
    *) echo "no such target: $target" >&2 && exit 2 ;;
  esac
  mkdir -p "corpus/$target"
  cp $seeds "corpus/$target"
  # The readers have no unsafe code, so overflow checks find more than a sanitizer would.
  cargo +nightly fuzz run --sanitizer none --debug-assertions "$target" -- \
    -max_total_time="$seconds" -timeout=5
done
