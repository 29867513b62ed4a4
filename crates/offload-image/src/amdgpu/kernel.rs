//! What the host must know to dispatch a kernel.

use crate::{Param, Resources};

/// A kernel's argument layout and resource needs.
///
/// Its arguments do not overlap, and all lie within `kernarg_size`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Its name in the source.
    pub name: String,
    /// The symbol of its descriptor, which ends in `.kd`.
    pub symbol: String,
    /// Who launches it.
    pub role: Role,
    /// The explicit arguments. Each has an offset.
    pub params: Vec<Param>,
    /// The arguments that the runtime supplies.
    pub hidden: Vec<HiddenArg>,
    /// Whether `hidden` has hostcall, the heap and device-side enqueueing only as a precaution. The
    /// compiler lists them all at `-O0` and for a call through a pointer. They count as unused if
    /// the code object has none of the device library's functions for them.
    pub lists_unused_services: bool,
    /// The size of the argument block.
    pub kernarg_size: usize,
    /// The alignment of the argument block, a power of two. The runtime may ask for more.
    pub kernarg_align: usize,
    /// The bytes of static shared memory in each group.
    pub group_segment_size: u32,
    /// The largest alignment that a [`SharedPointer`](crate::ParamKind::SharedPointer) argument
    /// needs, or 1.
    pub shared_pointer_align: u32,
    /// The bytes of private memory for each item, without any dynamic stack.
    pub private_segment_size: u32,
    /// Whether it needs a stack whose size the compiler could not bound.
    pub uses_dynamic_stack: bool,
    /// The most items in a group.
    pub max_flat_workgroup_size: u32,
    /// The only group size that it runs with, if it has one.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// The items in a wavefront.
    pub wavefront_size: u32,
    /// Only the counts of registers are set.
    pub(super) registers: Resources,
}

/// Who launches a kernel: the metadata's `.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The application.
    Normal,
    /// The runtime, after loading. It constructs global variables.
    Init,
    /// The runtime, before unloading. It destroys global variables.
    Fini,
}

/// An argument that the runtime supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HiddenArg {
    /// What it holds.
    pub kind: HiddenKind,
    /// Its offset in the argument block.
    pub offset: usize,
    /// Its size, which is the one that its kind documents.
    pub size: usize,
}

/// What a hidden argument holds. A number is an axis: 0, 1 or 2 for x, y or z.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HiddenKind {
    /// The number of full groups, as a `u32`.
    BlockCount(usize),
    /// The items in a full group, as a `u16`.
    GroupSize(usize),
    /// The items in the partial group at the end, or 0, as a `u16`.
    Remainder(usize),
    /// The index of the first item, as a `u64`.
    GlobalOffset(usize),
    /// The number of dimensions, as a `u16`.
    GridDims,
    /// The bytes of dynamic shared memory, as a `u32`.
    DynamicLdsSize,
    /// The high 32 bits of the private aperture's base.
    PrivateBase,
    /// The high 32 bits of the shared aperture's base.
    SharedBase,
    /// The address of the queue.
    QueuePtr,
    /// The address of a buffer for `printf`.
    PrintfBuffer,
    /// The address of a buffer for calls to the host.
    HostcallBuffer,
    /// The address of the heap behind device-side `malloc`.
    Heap,
    /// The address of OpenCL's default device-side queue.
    DefaultQueue,
    /// The address of the completion action for device-side enqueueing.
    CompletionAction,
    /// The address of the state for synchronizing a whole grid, or several.
    MultigridSyncArg,
    /// Padding of any size.
    Unused,
    /// A kind that is newer than this library, by its name in the metadata.
    Other(String),
}

impl HiddenKind {
    pub(super) fn parse(name: &str) -> Self {
        let (stem, axis) = match name.rsplit_once('_') {
            Some((stem, "x")) => (stem, Some(0)),
            Some((stem, "y")) => (stem, Some(1)),
            Some((stem, "z")) => (stem, Some(2)),
            _ => (name, None),
        };
        match (stem, axis) {
            ("hidden_block_count", Some(axis)) => Self::BlockCount(axis),
            ("hidden_group_size", Some(axis)) => Self::GroupSize(axis),
            ("hidden_remainder", Some(axis)) => Self::Remainder(axis),
            ("hidden_global_offset", Some(axis)) => Self::GlobalOffset(axis),
            ("hidden_grid_dims", None) => Self::GridDims,
            ("hidden_dynamic_lds_size", None) => Self::DynamicLdsSize,
            ("hidden_private_base", None) => Self::PrivateBase,
            ("hidden_shared_base", None) => Self::SharedBase,
            ("hidden_queue_ptr", None) => Self::QueuePtr,
            ("hidden_printf_buffer", None) => Self::PrintfBuffer,
            ("hidden_hostcall_buffer", None) => Self::HostcallBuffer,
            ("hidden_heap_v1", None) => Self::Heap,
            ("hidden_default_queue", None) => Self::DefaultQueue,
            ("hidden_completion_action", None) => Self::CompletionAction,
            ("hidden_multigrid_sync_arg", None) => Self::MultigridSyncArg,
            ("hidden_none", None) => Self::Unused,
            _ => Self::Other(name.to_owned()),
        }
    }

    pub(super) fn size(&self) -> Option<usize> {
        match self {
            Self::GroupSize(_) | Self::Remainder(_) | Self::GridDims => Some(2),
            Self::BlockCount(_) | Self::DynamicLdsSize | Self::PrivateBase | Self::SharedBase => {
                Some(4)
            }
            Self::Unused | Self::Other(_) => None,
            _ => Some(8),
        }
    }
}
