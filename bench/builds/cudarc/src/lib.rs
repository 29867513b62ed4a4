//! Depends on `cudarc` alone, so that a clean build of it can be timed.
