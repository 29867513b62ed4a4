//! Buffers, views of them, and where their memory comes from.

pub(crate) mod allocate;
pub(crate) mod buffer;
pub(crate) mod directory;
pub(crate) mod frozen;
pub(crate) mod import;
pub(crate) mod pool;
pub(crate) mod registered;
pub(crate) mod view;

/// The alignment of every allocation, in bytes.
pub const ALIGNMENT: usize = 256;
