//! Reduce, scan, select and sort on any of offload's devices, written only in safe kernels.
//!
//! They take integers and floats of 32 and 64 bits, and any length from zero up. Load each once for a
//! device, and then use it on any of that device's queues. Only [`Select`] waits for the device.
//!
//! ```
//! use offload_algorithms::{Operator, Scan, Sort};
//!
//! let device = offload::Device::best()?;
//! let queue = device.queue()?;
//! let (mut keys, mut sums) = (queue.upload(&[3, -1, 2])?, queue.alloc(3)?);
//!
//! Sort::<i32>::load(&device)?.keys(&queue, &mut keys)?;
//! Scan::load(&device)?.inclusive(&queue, Operator::Sum, &keys, &mut sums)?;
//! assert_eq!(queue.download(&sums)?, [-1, 1, 4]);
//! # Ok::<(), offload::Error>(())
//! ```
#![forbid(unsafe_code)]

mod kernels;
mod reduce;
mod scan;
mod select;
mod sort;

pub use kernels::{Number, Operator};
pub use reduce::Reduce;
pub use scan::Scan;
pub use select::Select;
pub use sort::Sort;

use offload::{Error, ErrorKind, Result};

/// Fails unless two buffers, each with its name, are equally long.
fn check_lengths((first, a): (&str, usize), (second, b): (&str, usize)) -> Result<()> {
    let error = || {
        Error::new(
            ErrorKind::InvalidInput,
            format!("`{first}` has {a} elements, but `{second}` has {b}"),
        )
    };
    (a == b).then_some(()).ok_or_else(error)
}
