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
/// A CUDA memory pool that the application created.
pub const MEMORY_POOL: &str = "memory pool";
/// A CUDA graph.
pub const GRAPH: &str = "graph";
/// An executable CUDA graph.
pub const EXECUTABLE_GRAPH: &str = "executable graph";
/// The state of a CUDA link.
pub const LINKER: &str = "linker";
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
/// A Level Zero event pool.
pub const EVENT_POOL: &str = "event pool";
/// A Level Zero command list, regular or immediate.
pub const COMMAND_LIST: &str = "command list";
/// A Level Zero command queue.
pub const COMMAND_QUEUE: &str = "command queue";
/// A Level Zero fence.
pub const FENCE: &str = "fence";
/// A Level Zero kernel.
pub const KERNEL: &str = "kernel";
/// The log of a Level Zero build or link.
pub const BUILD_LOG: &str = "build log";
