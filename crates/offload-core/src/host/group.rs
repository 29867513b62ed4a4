//! What a host kernel knows about the group that it is running.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use crate::backend::Shape;

/// A host kernel written in C.
///
/// `args[i]` points to the bytes of argument `i`, aligned to 16. For a pointer parameter, those are
/// two `u64`: the address, and how many bytes may be accessed from there.
pub type Entry = unsafe extern "C" fn(group: *const RawGroup, args: *const *const c_void);

/// One work-group, as C sees it. Later releases may add fields at the end.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawGroup {
    /// This group's position in the grid.
    pub id: [u32; 3],
    /// Groups in the grid.
    pub count: [u32; 3],
    /// Items in a group.
    pub size: [u32; 3],
    /// The size of `shared`.
    pub shared_bytes: u32,
    /// Dynamic shared memory: initialised, aligned to 64, and this call's alone.
    pub shared: *mut c_void,
    /// The module's copy of each global, in the order in which the image lists them.
    pub globals: *const *mut c_void,
    /// `#[non_exhaustive]` would make every `extern` block that names this type warn.
    room_to_grow: [u8; 0],
}

impl RawGroup {
    /// The group at `id` in a launch of this shape.
    #[doc(hidden)]
    #[inline]
    pub fn new(
        id: [u32; 3],
        shape: &Shape,
        shared: *mut c_void,
        globals: *const *mut c_void,
    ) -> Self {
        Self {
            id,
            count: shape.groups,
            size: shape.group_size,
            shared_bytes: shape.shared_bytes,
            shared,
            globals,
            room_to_grow: [],
        }
    }
}

/// One work-group of a launch.
// Invariants: the fields are as [`RawGroup`] describes them, and the grid's item count fits in a `u64`.
#[derive(Debug)]
#[repr(transparent)]
pub struct Group(pub(super) RawGroup);

impl Group {
    /// This group's position in the grid.
    #[inline]
    pub fn id(&self) -> [u32; 3] {
        self.0.id
    }

    /// Groups in the grid, per dimension.
    #[inline]
    pub fn count(&self) -> [u32; 3] {
        self.0.count
    }

    /// Items in a group, per dimension.
    #[inline]
    pub fn size(&self) -> [u32; 3] {
        self.0.size
    }

    /// The indices of this group's items that are below `end`.
    ///
    /// In a one-dimensional launch these are the items' global indices. In general, groups are
    /// numbered with x running fastest, and each has as many consecutive indices as it has items.
    #[inline]
    pub fn items_below(&self, end: usize) -> Range<usize> {
        let [[x, y, z], [columns, rows, _], size] =
            [self.0.id, self.0.count, self.0.size].map(|v| v.map(u64::from));
        let items = size[0] * size[1] * size[2];
        let first = ((z * rows + y) * columns + x) * items;
        let clamp = |index: u64| index.min(end as u64) as usize;
        clamp(first)..clamp(first + items)
    }

    /// The launch's dynamic shared memory, which this group has to itself. It is aligned to 64
    /// bytes, and its contents are unspecified.
    #[inline]
    pub fn shared(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.0.shared.cast(), self.0.shared_bytes as usize)
    }

    /// The address of the module's global number `index`, which is aligned to 64 bytes.
    ///
    /// # Safety
    ///
    /// The image must list more than `index` globals.
    #[inline]
    pub unsafe fn global<T>(&self, index: usize) -> *mut T {
        // SAFETY: the table has an entry per global, by the invariant.
        unsafe { self.0.globals.add(index).read().cast() }
    }
}
