//! Depends on `cuda` alone, so that a clean build of it can be timed.
