//! How a launch's arguments reach a kernel, on any device.
//!
//! A kernel's image takes a pointer for each buffer, then one to its queue's panic report, then one to
//! a log if it prints, and then one block of 64-bit words by value. The block has a header, and then the
//! parameters' words in order. A prebuilt bundle outlives a release, so a change to any of this has to
//! change [`Layout::fingerprint`].

use crate::{Group, Pod};

/// The words that start the block: the launch's serial, the kernel's number, and the grid's size.
pub const HEADER_WORDS: usize = 5;
/// With 24 pointers besides, this is within the 2,048 bytes that Intel's GPUs take.
pub const MAX_WORDS: usize = 224;
const MAX_BUFFERS: usize = 22;

/// A function with `#[kernel]`.
///
/// # Safety
///
/// `run` must take the arguments that `LAYOUT` describes, and write only the buffers that it says.
pub unsafe trait Entry {
    /// Its first parameter.
    type Group: GroupType;
    /// Its other parameters.
    const LAYOUT: Layout;

    /// Calls it, or with `IS_V3` a copy that needs x86-64-v3.
    ///
    /// # Safety
    ///
    /// The arguments were planned for `LAYOUT`, and each of their groups runs once. What one of the
    /// buffers writes is reached by no other, and by nothing outside the launch.
    unsafe fn run<const IS_V3: bool>(group: &mut Self::Group, arguments: &mut Arguments);
}

/// A [`Group`] of any size.
///
/// # Safety
///
/// Only `Group` implements it.
pub unsafe trait GroupType {
    /// How many items it has.
    const ITEMS: usize;

    /// # Safety
    ///
    /// The result goes only to [`Entry::run`], with these arguments.
    unsafe fn new(arguments: &Arguments) -> Self;

    /// The item whose panic ended the kernel.
    #[cfg(not(offload_gpu))]
    fn panicked_item(&self) -> Option<usize>;

    #[cfg(offload_gpu)]
    #[allow(missing_docs, private_interfaces)]
    fn state(&self) -> &crate::gpu::ItemState;
}

// SAFETY: it is `Group`.
unsafe impl<const X: usize, const Y: usize, const Z: usize> GroupType for Group<X, Y, Z> {
    const ITEMS: usize = Self::ITEMS;

    #[inline(always)]
    unsafe fn new(
        &Arguments {
            index, place, grid, ..
        }: &Arguments,
    ) -> Self {
        Self {
            index,
            place,
            grid,
            #[cfg(not(offload_gpu))]
            panicked: None,
            #[cfg(offload_gpu)]
            state: Default::default(),
        }
    }

    #[cfg(not(offload_gpu))]
    fn panicked_item(&self) -> Option<usize> {
        self.panicked
    }

    #[cfg(offload_gpu)]
    #[inline(always)]
    #[allow(private_interfaces)]
    fn state(&self) -> &crate::gpu::ItemState {
        &self.state
    }
}

/// What the host's build and the GPUs' have to agree on about one parameter.
#[derive(Clone, Copy, Debug)]
pub struct ParameterLayout {
    is_buffer: bool,
    /// How many words of the block it has.
    pub words: usize,
    /// In how many dimensions it divides the launch, or zero if it does not.
    pub dimensions: usize,
    sizes: [usize; 5],
}

impl ParameterLayout {
    pub(crate) const fn of<T>(
        is_buffer: bool,
        words: usize,
        dimensions: usize,
        [x, y, z]: [usize; 3],
    ) -> Self {
        assert!(
            !is_buffer || size_of::<T>() > 0,
            "a buffer's elements cannot have no size"
        );
        // An empty buffer gets the panic report's address, which has an allocation's alignment.
        assert!(
            !is_buffer || align_of::<T>() <= 256,
            "a buffer's elements are aligned to at most 256 bytes"
        );
        Self {
            is_buffer,
            words,
            dimensions,
            sizes: [size_of::<T>(), align_of::<T>(), x, y, z],
        }
    }
}

/// The same for a whole kernel.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// How many buffers it takes.
    pub buffers: usize,
    /// A bit for each of those, which is set if the kernel may write it.
    pub written: u32,
    /// How many words its block has.
    pub words: usize,
    /// How many dimensions its grid has.
    pub dimensions: usize,
    /// A hash of all that, and of each parameter's size.
    pub fingerprint: u64,
}

impl Layout {
    /// Each parameter comes with whether it is a `&mut`.
    pub const fn new<G: GroupType>(mut parameters: &[(ParameterLayout, bool)]) -> Self {
        let mut all = Self {
            buffers: 0,
            written: 0,
            words: HEADER_WORDS,
            dimensions: 0,
            fingerprint: G::ITEMS as u64,
        };
        while let [(one, is_written), rest @ ..] = parameters {
            all.written |= (*is_written as u32) << all.buffers;
            all.buffers += one.is_buffer as usize;
            assert!(
                all.buffers <= MAX_BUFFERS,
                "a kernel takes at most 22 buffers"
            );
            all.words += one.words;
            all.dimensions |= one.dimensions;
            let [a, b, c, d, e] = one.sizes;
            // Only its dimensions tell a `Row` from a whole buffer.
            let (dimensions, written) = (one.dimensions, all.written as usize);
            let mut numbers: &[usize] =
                &[a, b, c, d, e, dimensions, all.words, all.buffers, written];
            while let [number, later @ ..] = numbers {
                all.fingerprint = (all.fingerprint ^ *number as u64).wrapping_mul(0x100_0000_01B3);
                numbers = later;
            }
            parameters = rest;
        }
        assert!(
            all.words <= MAX_WORDS,
            "a kernel takes at most 1,752 bytes of values and lengths"
        );
        assert!(
            all.dimensions > 0,
            "a kernel needs a `Chunk`, a `Row`, a `Tile` or a `Grid`, to say how many groups it has"
        );
        all
    }
}

/// One group's cursor over the arguments of its launch.
#[derive(Debug)]
pub struct Arguments {
    next_buffer: *const *const u8,
    next_word: *const u64,
    pub(crate) index: usize,
    pub(crate) place: [usize; 3],
    pub(crate) grid: [usize; 3],
}

impl Arguments {
    /// # Safety
    ///
    /// `pointers` has a pointer to each argument of a launch of `K`, and `place` is one of its groups.
    #[inline(always)]
    pub unsafe fn new<K: Entry>(pointers: *const *const u8, [x, y, z]: [u32; 3]) -> Self {
        // SAFETY: the block follows the buffers and the report, and starts with its header.
        let (header, next_word) = unsafe {
            let block = pointers.add(K::LAYOUT.buffers + 1).read().cast::<u64>();
            (
                block.cast::<[u64; HEADER_WORDS]>().read(),
                block.add(HEADER_WORDS),
            )
        };
        let ([_, _, columns, rows, layers], is_linear) = (header, K::LAYOUT.dimensions == 1);
        let (place, grid) = match is_linear {
            true => ([x as usize, 0, 0], [columns as usize, 1, 1]),
            false => (
                [x as usize, y as usize, z as usize],
                [columns as usize, rows as usize, layers as usize],
            ),
        };
        let row = place[2].wrapping_mul(grid[1]).wrapping_add(place[1]);
        let index = row.wrapping_mul(grid[0]).wrapping_add(place[0]);
        Self {
            next_buffer: pointers,
            next_word,
            index,
            place,
            grid,
        }
    }

    /// The group's number in the launch.
    pub fn group_index(&self) -> usize {
        self.index
    }

    /// # Safety
    ///
    /// There is another buffer.
    #[inline(always)]
    pub(crate) unsafe fn buffer<T>(&mut self) -> *mut T {
        // SAFETY: the caller's promise. The argument starts with the buffer's address.
        unsafe {
            let address = self.next_buffer.read().cast::<*mut T>().read();
            self.next_buffer = self.next_buffer.add(1);
            address
        }
    }

    /// # Safety
    ///
    /// The next words hold a `T`.
    #[inline(always)]
    pub(crate) unsafe fn value<T: Pod>(&mut self) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            let value = self.next_word.cast::<T>().read_unaligned();
            self.next_word = self.next_word.add(size_of::<T>().div_ceil(8));
            value
        }
    }

    /// # Safety
    ///
    /// There is another word.
    #[inline(always)]
    pub(crate) unsafe fn word(&mut self) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.value::<u64>() as usize }
    }
}

/// Keeps what `#[kernel]` generates for the host, or with `offload_gpu` what it does for the GPUs.
#[cfg(not(offload_gpu))]
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (host { $($host:tt)* } gpu $gpu:tt) => { $($host)* };
}

#[cfg(offload_gpu)]
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (host $host:tt gpu { $($gpu:tt)* }) => { $($gpu)* };
}

pub use __select as select;
