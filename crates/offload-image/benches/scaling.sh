#!/bin/sh
# Builds every format with 100 and with 1,000 kernels, and times reading each.
# Needs clang 22 with its tools, and ptxas and fatbinary on the path.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
clang="clang-22 -O2 -ffreestanding"

for count in 100 1000; do
  out=$work/$count
  for i in $(seq $count); do
    echo "__attribute__((device_kernel, visibility(\"protected\"))) void k$i(float a, __attribute__((opencl_global)) float *y, long n) {
      y[n] = a * y[n + $i] + y[n * $i] / $i; }"
  done >"$work/source.c"
  $clang --target=nvptx64-nvidia-cuda -march=sm_75 --cuda-feature=+ptx70 -nogpulib -S "$work/source.c" -o "$out.ptx"
  $clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -nostdlib "$work/source.c" -o "$out.hsaco"
  $clang --target=spirv64v1.2 -c "$work/source.c" -o "$out.spv"
  ptxas -arch sm_75 "$out.ptx" -o "$out.cubin"
  fatbinary --create="$out.fatbin" --compress=false --image3=kind=elf,sm=75,file="$out.cubin"
  llvm-offload-binary-22 -o "$out.offload" --image=file="$out.ptx",triple=nvptx64 \
    --image=file="$out.hsaco",triple=amdgcn --image=file="$out.spv",triple=spirv64
  clang-offload-bundler-22 --type=o --compress --input=/dev/null --input="$out.hsaco" --output="$out.ccob" \
    --targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a
done
cargo bench --bench scaling -- "$work"/100.* "$work"/1000.*
