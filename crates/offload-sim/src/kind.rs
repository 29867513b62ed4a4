//! The names under which the [`Ledger`](crate::Ledger) lists resources.

/// Memory that only devices can reach.
pub const DEVICE_MEMORY: &str = "device memory";
/// Device memory that is allocated and freed in a queue's order.
pub const STREAM_ORDERED_MEMORY: &str = "stream-ordered memory";
/// Page-locked host memory from the driver.
pub const PINNED_MEMORY: &str = "pinned memory";
/// Memory that moves between the host and devices. CUDA calls it managed.
pub const SHARED_MEMORY: &str = "shared memory";
/// The application's own memory, page-locked.
pub const REGISTERED_MEMORY: &str = "registered memory";
/// A context that the application created.
pub const CONTEXT: &str = "context";
/// One retain of a CUDA primary context.
pub const PRIMARY_CONTEXT: &str = "primary context";
/// A CUDA stream.
pub const STREAM: &str = "stream";
/// An event.
pub const EVENT: &str = "event";
/// A loaded module.
pub const MODULE: &str = "module";
/// Host memory from an HSA pool for kernel arguments.
pub const KERNARG_MEMORY: &str = "kernarg memory";
/// An HSA queue.
pub const QUEUE: &str = "queue";
/// An HSA signal.
pub const SIGNAL: &str = "signal";
/// An HSA code object reader.
pub const CODE_OBJECT_READER: &str = "code object reader";
/// An HSA executable.
pub const EXECUTABLE: &str = "executable";
