//! Kernels that run on the host.
//!
//! A host kernel is called once per work-group and loops over that group's items itself. Groups run
//! at the same time on all cores, so the type of each pointer parameter says how they share it:
//!
//! | Rust parameter | In the signature | What the group gets |
//! |---|---|---|
//! | `T: Pod` | `T` | The value. |
//! | `&[T]` | `In<T>` | The whole buffer, to read. |
//! | [`Items<T>`] | `InOut<T>` | The elements at its own items' indices, to write. |
//! | `&[AtomicU32]` and the like | `InOut<u32>` | The whole buffer, shared with the other groups. |
//! | `*mut [T]` | `InOut<T>` | The whole buffer. Avoiding races is up to the kernel. |
//!
//! ```
//! # use offload_core::{HostKernel, host::{Group, Items}};
//! fn scale(group: &Group, factor: f32, x: &[f32], mut y: Items<f32>) {
//!     for (y, x) in y.iter_mut().zip(&x[group.items_below(x.len())]) {
//!         *y = factor * x;
//!     }
//! }
//! const SCALE: HostKernel = HostKernel::new("scale", &scale);
//! ```

mod function;
mod group;
mod image;

pub use function::{HostFn, HostParam, Items};
pub use group::{Entry, Group, RawGroup};
pub use image::{HostGlobal, HostKernel, Image};
