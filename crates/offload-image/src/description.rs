//! What an image holds, in terms that every format shares.

/// A kernel's entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name to look it up by.
    pub name: String,
    /// Its explicit parameters, or `None` where the format does not say.
    pub params: Option<Vec<Param>>,
}

/// One explicit parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its size in bytes.
    pub size: usize,
    /// Its offset in the argument block, where the format lays one out.
    pub offset: Option<usize>,
    /// What it is, as far as the format tells.
    pub kind: ParamKind,
}

impl Param {
    /// A parameter with no known offset.
    pub const fn new(size: usize, kind: ParamKind) -> Self {
        Self {
            size,
            offset: None,
            kind,
        }
    }
}

/// What a parameter is, as far as its image tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// Only the size is known.
    Unknown,
    /// Passed by value, and certainly not a pointer: a number or a struct.
    Value,
    /// An integer.
    Integer,
    /// A floating-point number.
    Float,
    /// A 64-bit integer or a pointer: PTX writes both as `.u64`.
    IntegerOrPointer,
    /// A pointer to global or constant memory.
    Pointer,
    /// A pointer to the group's shared memory, which the launch provides.
    SharedPointer,
}

/// A variable that lives as long as its module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// The name to look it up by.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
    /// Whether kernels can write it.
    pub writable: bool,
}
