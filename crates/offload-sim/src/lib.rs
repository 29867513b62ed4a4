//! Simulated GPU drivers for testing code that uses offload.
