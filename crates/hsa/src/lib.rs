//! Safe, leak-free access to AMD's HSA runtime.
