//! Lays out a launch's arguments, explicit and hidden, where the code object's metadata says.

use offload_core::backend::Shape;
use offload_image::amdgpu::{HiddenKind, KernelInfo};

use crate::kernarg_ring::MAX_BYTES;
use crate::locals::Locals;
use crate::{Argument, Error, ErrorKind, Result, packet};

/// Blocks start on a cache line, so the host never writes to one that the agent is reading.
const LEAST_ALIGNMENT: usize = 64;

/// A hidden argument that is not always zero. A number is an axis.
#[derive(Clone, Copy, Debug)]
enum Hidden {
    Groups(usize),
    GroupSize(usize),
    Dimensions,
    SharedBytes,
    Queue,
}

/// Where one kernel's arguments go.
#[derive(Debug)]
pub(crate) struct Layout {
    pub bytes: usize,
    pub alignment: usize,
    explicit_offsets: Box<[usize]>,
    hidden: Box<[(usize, Hidden)]>,
    /// `None` if no parameter points to shared memory.
    pub locals: Option<Locals>,
}

impl Layout {
    /// `bytes` and `alignment` are the runtime's, which can be more than the metadata's.
    pub fn new(
        kernel: &KernelInfo,
        bytes: u32,
        alignment: u32,
        locals: Option<Locals>,
    ) -> Result<Self> {
        let name = &kernel.name;
        // Even a kernel without arguments gets an address inside the ring.
        let bytes = kernel.kernarg_size.max(bytes as usize).max(1);
        let alignment = kernel.kernarg_align.max(alignment as usize);
        if bytes.max(alignment) > MAX_BYTES {
            let message = format!(
                "kernel `{name}` takes {bytes} bytes of arguments, aligned to {alignment}, but the \
                 limit for both is {MAX_BYTES}"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let mut hidden = Vec::new();
        for argument in &kernel.hidden {
            let supplied = supply(&argument.kind, kernel).map_err(|service| {
                let message = format!(
                    "kernel `{name}` may need {service}, which this library does not provide. If \
                     only other functions use that, move them to another code object"
                );
                Error::new(ErrorKind::Unsupported, message)
            })?;
            hidden.extend(supplied.map(|kind| (argument.offset, kind)));
        }
        let offsets = kernel.params.iter().filter_map(|param| param.offset);
        Ok(Self {
            bytes,
            alignment: alignment.max(LEAST_ALIGNMENT).next_power_of_two(),
            explicit_offsets: offsets.collect(),
            hidden: hidden.into(),
            locals,
        })
    }

    /// Fills a zeroed block of [`bytes`](Self::bytes). `arguments` match the kernel's parameters,
    /// and reading the image has shown that those lie within the block.
    #[inline]
    pub fn write(&self, block: &mut [u8], arguments: &[Argument<'_>], shape: &Shape, queue: u64) {
        let mut put = |offset: usize, bytes: &[u8]| {
            block[offset..][..bytes.len()].copy_from_slice(bytes);
        };
        for (&offset, argument) in self.explicit_offsets.iter().zip(arguments) {
            put(offset, argument.as_bytes());
        }
        for &(offset, hidden) in &self.hidden {
            match hidden {
                Hidden::Groups(axis) => put(offset, &shape.groups[axis].to_le_bytes()),
                Hidden::GroupSize(axis) => {
                    put(offset, &(shape.group_size[axis] as u16).to_le_bytes());
                }
                Hidden::Dimensions => put(offset, &packet::dimensions(shape).to_le_bytes()),
                Hidden::SharedBytes => put(offset, &shape.shared_bytes.to_le_bytes()),
                Hidden::Queue => put(offset, &queue.to_le_bytes()),
            }
        }
    }
}

/// What to write for a hidden argument: `None` for zero. The error names a service that we lack.
fn supply<'a>(kind: &'a HiddenKind, kernel: &KernelInfo) -> Result<Option<Hidden>, &'a str> {
    match *kind {
        HiddenKind::BlockCount(axis) => Ok(Some(Hidden::Groups(axis))),
        HiddenKind::GroupSize(axis) => Ok(Some(Hidden::GroupSize(axis))),
        HiddenKind::GridDims => Ok(Some(Hidden::Dimensions)),
        HiddenKind::DynamicLdsSize => Ok(Some(Hidden::SharedBytes)),
        HiddenKind::QueuePtr => Ok(Some(Hidden::Queue)),
        // Our grids are whole groups, and start at zero.
        HiddenKind::Remainder(_) | HiddenKind::GlobalOffset(_) | HiddenKind::Unused => Ok(None),
        // Null says that the launch is not cooperative. Older compilers list this for every kernel.
        HiddenKind::MultigridSyncArg => Ok(None),
        HiddenKind::HostcallBuffer
        | HiddenKind::Heap
        | HiddenKind::DefaultQueue
        | HiddenKind::CompletionAction
            if kernel.lists_unused_services =>
        {
            Ok(None)
        }
        HiddenKind::HostcallBuffer => Err("hostcall, for `printf`, `assert` or `malloc`"),
        HiddenKind::PrintfBuffer => Err("a buffer for `printf`"),
        HiddenKind::Heap => Err("a heap for `malloc`"),
        HiddenKind::DefaultQueue | HiddenKind::CompletionAction => Err("device-side enqueueing"),
        HiddenKind::PrivateBase | HiddenKind::SharedBase => {
            Err("the apertures of GPUs before gfx9")
        }
        HiddenKind::Other(ref name) => Err(name),
        _ => Err("a hidden argument of a new kind"),
    }
}
