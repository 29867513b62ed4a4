//! The readers against the vendors' own tools, in both directions.

#[path = "../formats/declarations.rs"]
mod declarations;
mod khronos;
mod nvidia;
