//! The work that each contender does.

use std::fmt;

use anyhow::Result;
use offload_bench::Side;

/// Each launch is `saxpy` on one group of this many items, so that the device is soon done.
pub const ITEMS: u32 = 256;
pub const GRAPH_LAUNCHES: usize = 100;
pub const ALLOCATED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Work {
    Launch,
    Replay,
    Allocate,
    /// Each copy is waited for.
    Copy {
        memory: Memory,
        direction: Direction,
        bytes: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Memory {
    Pinned,
    Pageable,
}

#[derive(Clone, Copy, Debug)]
pub enum Direction {
    Upload,
    Download,
}

impl Work {
    pub fn copied_bytes(self) -> Option<usize> {
        match self {
            Self::Copy { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Launch => write!(f, "Launch"),
            Self::Replay => write!(f, "Replay {GRAPH_LAUNCHES} launches"),
            Self::Allocate => write!(f, "Allocate and free {} MiB", ALLOCATED_BYTES >> 20),
            Self::Copy {
                memory,
                direction,
                bytes,
            } => {
                let (size, unit) = if bytes < 1 << 20 {
                    (bytes >> 10, "KiB")
                } else {
                    (bytes >> 20, "MiB")
                };
                write!(
                    f,
                    "{direction:?} {size} {unit}, {}",
                    format!("{memory:?}").to_lowercase()
                )
            }
        }
    }
}

/// A way to use the device's primary context, with a stream of its own.
pub trait Contender {
    fn launch(&self) -> Result<Side<'_>>;
    fn replay(&self) -> Result<Side<'_>>;
    fn allocate(&self) -> Result<Side<'_>>;
    fn copy(&self, memory: Memory, direction: Direction, bytes: usize) -> Result<Side<'_>>;
    fn wait(&self) -> Result<()>;

    fn prepare(&self, work: Work) -> Result<Side<'_>> {
        let mut side = match work {
            Work::Launch => self.launch(),
            Work::Replay => self.replay(),
            Work::Allocate => self.allocate(),
            Work::Copy {
                memory,
                direction,
                bytes,
            } => self.copy(memory, direction, bytes),
        }?;
        // The time includes whatever the device still has to do.
        Ok(Side::batch(move |runs| {
            side.sample(runs).and_then(|_| self.wait())
        }))
    }
}

/// Host memory whose pages have all been touched.
pub fn pageable(bytes: usize) -> Vec<u8> {
    vec![1; bytes]
}
