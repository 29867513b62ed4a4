//! The failure tests that every backend must pass, written once.
