//! Safe, leak-free access to the CUDA driver API.
