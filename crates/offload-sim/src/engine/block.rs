//! The host memory behind a simulated allocation.

use std::alloc::Layout;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicU8;

use offload_interpreter::Storage;

/// What fresh memory holds, so that code which expects zeros gets wrong data.
const FRESH: u8 = 0xA5;
/// Past this many bytes fresh memory stays untouched, so a huge allocation costs nothing.
const FRESH_PREFIX: usize = 1 << 20;
/// Follows device memory, to catch a kernel that writes a little too far.
const RED_ZONE: [u8; 256] = [0xDB; 256];

/// `len` bytes that the simulator can reach at [`data`](Self::data).
#[derive(Debug)]
pub(crate) struct Block {
    data: NonNull<u8>,
    len: usize,
    source: Source,
}

#[derive(Debug)]
enum Source {
    /// `calloc` gave this pointer. It leaves large blocks untouched, which an aligned
    /// `alloc_zeroed` does not.
    Heap(*mut u8),
    /// The application sees the pages at `view`: `data`, or a second mapping of it.
    Mapped {
        view: *mut u8,
    },
    Borrowed,
}

// SAFETY: a block is plain memory with no tie to a thread. The order of accesses is the
// application's to get right, as on a real device.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Memory whose address the application never learns.
    pub fn private(len: usize) -> Option<Self> {
        const ALIGN: usize = 256;
        let size = Layout::array::<u8>(len.checked_add(ALIGN + RED_ZONE.len())?)
            .ok()?
            .size();
        // SAFETY: `calloc` has no preconditions.
        let start = NonNull::new(unsafe { libc::calloc(size, 1) })?.cast::<u8>();
        // SAFETY: the allocation has room for the padding, `len` bytes and the red zone.
        let data = unsafe {
            let data = start.add(start.align_offset(ALIGN));
            data.write_bytes(FRESH, len.min(FRESH_PREFIX));
            data.add(len).cast().write(RED_ZONE);
            data
        };
        Some(Self {
            data,
            len,
            source: Source::Heap(start.as_ptr()),
        })
    }

    /// Whole pages for the application. With `guardable`, its view of them can be closed while the
    /// simulator's stays open.
    pub fn pages(len: usize, guardable: bool) -> Option<Self> {
        let sharing = if guardable {
            libc::MAP_SHARED
        } else {
            libc::MAP_PRIVATE
        };
        let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let data = mapped(unsafe {
            libc::mmap(
                null_mut(),
                len,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            )
        })?;
        let mut block = Self {
            data,
            len,
            source: Source::Mapped {
                view: data.as_ptr(),
            },
        };
        if guardable {
            // SAFETY: an old size of zero asks for a second mapping of the same shared pages.
            let view = unsafe { libc::mremap(data.as_ptr().cast(), 0, len, libc::MREMAP_MAYMOVE) };
            block.source = Source::Mapped {
                view: mapped(view)?.as_ptr(),
            };
        }
        // SAFETY: the mapping is `len` writable bytes.
        unsafe { data.write_bytes(FRESH, len.min(FRESH_PREFIX)) };
        Some(block)
    }

    /// The application's own memory.
    ///
    /// # Safety
    ///
    /// `data` must be valid for `len` bytes whenever work that uses the block runs.
    pub unsafe fn borrowed(data: NonNull<u8>, len: usize) -> Self {
        Self {
            data,
            len,
            source: Source::Borrowed,
        }
    }

    pub fn data(&self) -> *mut u8 {
        self.data.as_ptr()
    }

    /// Where the application sees the block, if it does.
    pub fn host_address(&self) -> Option<u64> {
        match self.source {
            Source::Heap(_) => None,
            Source::Mapped { view } => Some(view as u64),
            Source::Borrowed => Some(self.data() as u64),
        }
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.source, Source::Borrowed)
    }

    /// Opens or closes the application's view. Touching a closed view raises `SIGSEGV`.
    pub fn set_host_access(&self, open: bool) {
        if let Source::Mapped { view } = self.source {
            let access = if open {
                libc::PROT_READ | libc::PROT_WRITE
            } else {
                libc::PROT_NONE
            };
            // SAFETY: the pages are this block's own.
            unsafe { libc::mprotect(view.cast(), self.len, access) };
        }
    }

    /// Gives the pages back to the system and closes them, but keeps their addresses taken.
    pub fn decommit(&self) {
        self.set_host_access(false);
        if let Source::Mapped { view } = self.source {
            let advice = if view == self.data() {
                libc::MADV_DONTNEED
            } else {
                libc::MADV_REMOVE
            };
            // SAFETY: the pages are this block's own.
            unsafe { libc::madvise(self.data().cast(), self.len, advice) };
        }
    }

    pub fn was_overrun(&self) -> bool {
        matches!(self.source, Source::Heap(_))
            // SAFETY: `private` put the red zone there.
            && unsafe { self.data.add(self.len).cast::<[u8; 256]>().read() } != RED_ZONE
    }
}

impl Storage for Block {
    fn bytes(&self) -> &[AtomicU8] {
        // SAFETY: the block keeps its own `len` bytes alive, and the caller of `borrowed` vouches
        // for others while work runs on them. Atomics may be shared with whoever else uses them.
        unsafe { std::slice::from_raw_parts(self.data().cast(), self.len) }
    }
}

fn mapped(address: *mut libc::c_void) -> Option<NonNull<u8>> {
    NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED)
}

impl Drop for Block {
    fn drop(&mut self) {
        match self.source {
            // SAFETY: the pointer came from `calloc`, and only this block frees it.
            Source::Heap(start) => unsafe { libc::free(start.cast()) },
            // SAFETY: both mappings are this block's own.
            Source::Mapped { view } => unsafe {
                libc::munmap(self.data().cast(), self.len);
                if view != self.data() {
                    libc::munmap(view.cast(), self.len);
                }
            },
            Source::Borrowed => {}
        }
    }
}
