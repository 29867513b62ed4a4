//! Raw bindings to AMD's HSA runtime, loaded at run time.
