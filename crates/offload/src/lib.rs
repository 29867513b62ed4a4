//! One API for running work on NVIDIA, AMD and Intel GPUs and on the CPU.
