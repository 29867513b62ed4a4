//! The kernels of offload's examples and conformance suite.
