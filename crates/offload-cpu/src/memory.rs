//! Host memory, standing in for every kind.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use offload_core::backend::{ALIGNMENT, Allocation};

use crate::{Error, ErrorKind, Result};

/// Zeroed memory, aligned to [`ALIGNMENT`].
///
/// # Invariants
///
/// `base` came from the global allocator with `layout`, and only this value frees it.
#[derive(Debug)]
pub(crate) struct HostMemory {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: this only owns the memory. Whoever uses it synchronises that.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn zeroed(bytes: usize) -> Result<Self> {
        // Aligning by hand lets the allocator hand out untouched zero pages instead of writing them.
        let layout = Layout::array::<u8>(bytes.saturating_add(ALIGNMENT));
        let layout = layout
            .map_err(|_| Error::new(ErrorKind::TooLarge, format!("{bytes} bytes can never fit")))?;
        // SAFETY: the layout's size is not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let base =
            base.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "the host is out of memory"))?;
        #[cfg(all(target_os = "linux", not(miri)))]
        ask_for_huge_pages(base, layout.size());
        Ok(Self { base, layout })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the allocation has `ALIGNMENT` bytes to spare.
        unsafe {
            self.base
                .add(self.base.addr().get().wrapping_neg() % ALIGNMENT)
        }
    }

    /// The address by which queued work knows the memory.
    pub fn address(&self) -> u64 {
        self.start().as_ptr().expose_provenance() as u64
    }

    pub fn into_allocation(self) -> Allocation {
        Allocation {
            address: self.address(),
            host: Some(self.start()),
            zeroed: true,
            owner: Box::new(self),
        }
    }
}

/// With huge pages, a kernel that streams through a large buffer seldom misses the TLB.
#[cfg(all(target_os = "linux", not(miri)))]
fn ask_for_huge_pages(start: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().get().wrapping_neg() % HUGE_PAGE;
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        let start = start.as_ptr().wrapping_add(skipped).cast();
        // SAFETY: this advice changes no byte. If it is refused, the pages merely stay small.
        unsafe { libc::madvise(start, whole, libc::MADV_HUGEPAGE) };
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is ours and has this layout, by the invariant.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) };
    }
}
