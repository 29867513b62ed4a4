//! Raw bindings to Level Zero, loaded at run time.
