//! Tells a simulated driver the exact bounds of a launch's buffers.
//!
//! A driver sees only allocations, which the pool has rounded up and a view may be a small part of.
//! With these bounds the simulator's sanitizer finds an overrun to the byte.

use std::ffi::OsStr;

use crate::Argument;

/// The memory behind one argument of a launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bounds {
    /// Its first address on the device.
    pub address: u64,
    /// Its size in bytes.
    pub len: u64,
    /// The argument's index, or [`REACHED`](Self::REACHED).
    pub argument: u32,
    /// Whether the kernel may write it.
    pub writable: bool,
}

impl Bounds {
    /// Stands for the index of memory that the kernel reaches other than through an argument.
    pub const REACHED: u32 = u32::MAX;
}

/// `offload_sim_bounds`: adds to the bounds of this thread's next launch. Null forgets them all.
pub type BoundsFn = extern "C" fn(Option<&Bounds>);

/// A simulator's [`BoundsFn`], or nothing for a real driver.
#[derive(Clone, Copy, Debug)]
pub struct BoundsSink(Option<BoundsFn>);

impl BoundsSink {
    /// Looks in the driver library at `path`.
    ///
    /// # Safety
    ///
    /// The library is open and is never closed. If it exports `offload_sim_bounds`, that is a
    /// [`BoundsFn`].
    pub unsafe fn of(path: &OsStr) -> Self {
        // SAFETY: opening the library again runs no code, and its function outlives this handle.
        Self(unsafe {
            let library = libloading::Library::new(path).ok();
            library.and_then(|library| Some(*library.get(b"offload_sim_bounds\0").ok()?))
        })
    }

    /// Whether the driver is a simulator.
    pub fn is_simulator(self) -> bool {
        self.0.is_some()
    }

    /// Call it just before the driver is given a launch with these.
    #[inline]
    pub fn announce(self, arguments: &[Argument<'_>], reached: &[Argument<'_>]) {
        if let Some(sink) = self.0 {
            announce_to(sink, arguments, reached);
        }
    }
}

#[cold]
fn announce_to(sink: BoundsFn, arguments: &[Argument<'_>], reached: &[Argument<'_>]) {
    sink(None);
    let reached = reached.iter().map(|memory| (Bounds::REACHED, memory));
    for (index, argument) in (0..).zip(arguments).chain(reached) {
        if let (Some(len), Ok(address)) = (argument.memory_size(), argument.as_bytes().try_into()) {
            sink(Some(&Bounds {
                address: u64::from_ne_bytes(address),
                len: len as u64,
                argument: index,
                writable: argument.parameter_type().is_written(),
            }));
        }
    }
}
