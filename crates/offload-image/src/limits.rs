//! The largest input that the readers take.
//!
//! Anything beyond these is refused with [`ErrorKind::TooLarge`](crate::ErrorKind::TooLarge).
//! Below them, time and memory are linear in the size of the file once decompressed. A later release
//! may raise them.

/// The size of a file in bytes: 2 GiB.
pub const FILE_SIZE: usize = 2 << 30;

/// The bytes that all the compressed bundles and fatbin entries in one file may expand to: 2 GiB.
pub const DECOMPRESSED_SIZE: usize = 2 << 30;

/// How many bundles may enclose an image. Compression counts as one.
pub const BUNDLE_DEPTH: usize = 4;

/// The number of images in one file.
pub const IMAGES: usize = 65_536;

/// How deeply the metadata of an AMDGPU code object may nest.
pub const METADATA_DEPTH: usize = 32;
