//! Safe, leak-free access to Level Zero.
