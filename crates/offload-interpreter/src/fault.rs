//! Why a kernel did not finish.

use std::fmt;

/// The report of a kernel that did not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The whole report: the kernel, the item, the place in the source and the cause.
    pub message: String,
}

/// What a kernel did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It used an address that is far from all its memory.
    IllegalAddress,
    /// It left a buffer or a variable.
    OutOfBounds,
    /// It wrote memory that it may only read.
    ReadOnly,
    /// An address is not a multiple of the access's size.
    Misaligned,
    /// It read shared memory before any item wrote it.
    UnsetShared,
    /// Two items used the same memory with no order between them, and one wrote it.
    Race,
    /// Not all items reached a barrier.
    DivergentBarrier,
    /// It trapped, failed an assertion or used up its stack.
    Trap,
    /// A group ran past [`Checks::watchdog`](crate::Checks::watchdog).
    Hang,
    /// The interpreter cannot run it, which is no fault of the kernel.
    Unsupported,
}

/// A fault whose place is not yet filled in.
#[derive(Clone, Debug)]
pub(crate) struct Defect {
    pub kind: FaultKind,
    /// What the item does, such as `reads 4 bytes at offset 8 of argument 1`.
    pub what: String,
    /// The other item of a race or a divergent barrier. The report ends with it.
    pub other: Option<([u32; 3], Site)>,
}

/// An item, by its index in its group, at one of the interpreter's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub item: u32,
    /// Below [`Site::MAX_PC`].
    pub pc: u32,
}

impl Site {
    pub const MAX_PC: u32 = 1 << 22;
}

/// Boxed, since it is the error of every instruction.
pub(crate) type Result<T = (), E = Box<Defect>> = std::result::Result<T, E>;

impl FaultKind {
    #[cold]
    pub(crate) fn because(self, what: impl fmt::Display) -> Box<Defect> {
        Box::new(Defect {
            kind: self,
            what: what.to_string(),
            other: None,
        })
    }
}

impl Fault {
    /// `kernel` cannot run at all.
    pub fn unsupported(kernel: &str, why: impl fmt::Display) -> Self {
        Self {
            kind: FaultKind::Unsupported,
            message: format!("kernel `{kernel}` cannot be simulated: {why}"),
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::IllegalAddress => "illegal address",
            Self::OutOfBounds => "out of bounds",
            Self::ReadOnly => "write to read-only memory",
            Self::Misaligned => "misaligned address",
            Self::UnsetShared => "unset shared memory",
            Self::Race => "data race",
            Self::DivergentBarrier => "divergent barrier",
            Self::Trap => "trap",
            Self::Hang => "hang",
            Self::Unsupported => "unsupported code",
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}
