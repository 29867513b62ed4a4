//! Lays out a launch's arguments, explicit and hidden, where the code object's metadata says.

use offload_core::backend::Shape;
use offload_image::amdgpu::{HiddenKind, KernelInfo};

use crate::kernarg_ring::MAX_BYTES;
use crate::locals::Locals;
use crate::{Argument, Error, ErrorKind, Result, packet};

/// Blocks start on a cache line, so the host never writes to one that the agent is reading.
const LEAST_ALIGNMENT: usize = 64;

/// From version 5 on, the hidden arguments start with the grid: its groups, their size, the
/// remainders, the offsets and the dimensions.
const GRID_BYTES: usize = 66;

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
    /// Where the grid is, if it has the usual layout. Its parts are then not in `hidden`.
    grid_offset: Option<usize>,
    hidden: Box<[(usize, Hidden)]>,
    /// Whether it has a hidden argument outside that grid. Most kernels have none.
    has_other_hidden: bool,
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
        let first = kernel.hidden.first().map(|argument| argument.offset);
        let grid_offset = first.filter(|&start| {
            let mut parts = (kernel.hidden.iter())
                .filter_map(|it| Some(it.offset == start + offset_in_grid(&it.kind)?));
            parts.next() == Some(true) && parts.all(|fits| fits) && start + GRID_BYTES <= bytes
        });
        let (mut hidden, mut has_other_hidden) = (Vec::new(), false);
        for argument in &kernel.hidden {
            let supplied = supply(&argument.kind, kernel).map_err(|service| {
                let message = format!(
                    "kernel `{name}` may need {service}, which this library does not provide. If \
                     only other functions use that, move them to another code object"
                );
                Error::new(ErrorKind::Unsupported, message)
            })?;
            if grid_offset.is_none() || offset_in_grid(&argument.kind).is_none() {
                has_other_hidden = true;
                hidden.extend(supplied.map(|kind| (argument.offset, kind)));
            }
        }
        let offsets = kernel.params.iter().filter_map(|param| param.offset);
        Ok(Self {
            bytes,
            alignment: alignment.max(LEAST_ALIGNMENT).next_power_of_two(),
            explicit_offsets: offsets.collect(),
            grid_offset,
            hidden: hidden.into(),
            has_other_hidden,
            locals,
        })
    }

    /// Writes each argument to a block of [`bytes`](Self::bytes). `arguments` match the kernel's
    /// parameters, and reading the image has shown that those lie within the block.
    #[inline(always)]
    pub fn write(&self, block: &mut [u8], arguments: &[Argument<'_>], shape: &Shape, queue: u64) {
        if self.has_other_hidden {
            block.fill(0);
        }
        // This comes before the rest, in case another argument is in one of its gaps.
        if let Some(offset) = self.grid_offset {
            let grid = &mut block[offset..][..GRID_BYTES];
            for axis in 0..3 {
                put(grid, 4 * axis, &shape.groups[axis].to_le_bytes());
                let size = shape.group_size[axis] as u16;
                put(grid, 12 + 2 * axis, &size.to_le_bytes());
            }
            grid[18..64].fill(0);
            put(grid, 64, &packet::dimensions(shape).to_le_bytes());
        }
        for (argument, &offset) in arguments.iter().zip(&*self.explicit_offsets) {
            // The usual sizes are spared a call of `memcpy`.
            match argument.as_bytes() {
                bytes if bytes.len() == 8 => put_word::<8>(block, offset, bytes),
                bytes if bytes.len() == 4 => put_word::<4>(block, offset, bytes),
                bytes => put(block, offset, bytes),
            }
        }
        if self.has_other_hidden {
            self.write_hidden(block, *shape, queue);
        }
    }

    fn write_hidden(&self, block: &mut [u8], shape: Shape, queue: u64) {
        for &(offset, hidden) in &self.hidden {
            match hidden {
                Hidden::Groups(axis) => put(block, offset, &shape.groups[axis].to_le_bytes()),
                Hidden::GroupSize(axis) => {
                    put(
                        block,
                        offset,
                        &(shape.group_size[axis] as u16).to_le_bytes(),
                    );
                }
                Hidden::Dimensions => put(block, offset, &packet::dimensions(&shape).to_le_bytes()),
                Hidden::SharedBytes => put(block, offset, &shape.shared_bytes.to_le_bytes()),
                Hidden::Queue => put(block, offset, &queue.to_le_bytes()),
            }
        }
    }
}

#[inline(always)]
fn put(block: &mut [u8], offset: usize, bytes: &[u8]) {
    block[offset..][..bytes.len()].copy_from_slice(bytes);
}

#[inline(always)]
fn put_word<const N: usize>(block: &mut [u8], offset: usize, bytes: &[u8]) {
    if let (Some(place), Some(word)) = (block[offset..].first_chunk_mut::<N>(), bytes.first_chunk())
    {
        *place = *word;
    }
}

fn offset_in_grid(kind: &HiddenKind) -> Option<usize> {
    match *kind {
        HiddenKind::BlockCount(axis) => Some(4 * axis),
        HiddenKind::GroupSize(axis) => Some(12 + 2 * axis),
        HiddenKind::Remainder(axis) => Some(18 + 2 * axis),
        HiddenKind::GlobalOffset(axis) => Some(40 + 8 * axis),
        HiddenKind::GridDims => Some(64),
        _ => None,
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
