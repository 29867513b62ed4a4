//! A kernel's parameters: how a launch divides each buffer among its groups.

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::slice;

use crate::entry::{Arguments, ParameterLayout};
use crate::slice::{Atomically, Partition, Unchecked};
use crate::view::Sealed;
use crate::{Atomic, AtomicValue, GroupSlice, Item, Pod, View};

/// A parameter that stands for a buffer.
///
/// # Safety
///
/// Given the words that `plan` returned, and a group within its grid, `take` must stay within the
/// buffer. If the type is also [`Writable`], no two groups may get the same element, except atomically.
pub unsafe trait Buffer: Sized {
    /// The type of its elements.
    type Element: Pod;
    /// What a launch says about the buffer besides its length.
    type Shape;
    /// What the host's build and the GPUs' have to agree on.
    const LAYOUT: ParameterLayout;

    /// On the host: what a buffer of `len` elements means for the launch, or what is wrong with it.
    fn plan(len: usize, shape: Self::Shape) -> Result<Plan, &'static str>;

    /// On the device: one group's part.
    ///
    /// # Safety
    ///
    /// The next of `arguments` are a buffer, which outlives the result, and the words of its plan.
    unsafe fn take(arguments: &mut Arguments) -> Self;
}

/// A buffer that a kernel can take by `&`, and so only read.
pub trait Readable: Buffer {}

/// A buffer that a kernel can take by `&mut`.
pub trait Writable: Buffer {}

/// What a buffer means for a launch.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The groups that it is divided among, in as many dimensions as its layout has.
    pub groups: [usize; 3],
    /// What the device is told, as far as its layout has words.
    pub words: [usize; 3],
}

impl Plan {
    #[inline(always)]
    fn linear(groups: usize, word: usize) -> Self {
        Self {
            groups: [groups, 1, 1],
            words: [word, 0, 0],
        }
    }
}

/// A parameter that is passed by value.
///
/// # Safety
///
/// `plan` must give as many words as the layout has, and `take` must take those.
pub unsafe trait Value: Copy {
    /// What the host's build and the GPUs' have to agree on.
    const LAYOUT: ParameterLayout;

    /// On the host: its bytes, and the grid if it says what that is.
    fn plan(&self) -> (&[u8], Option<[usize; 3]>);

    /// On the device.
    ///
    /// # Safety
    ///
    /// The next of `arguments` are those bytes.
    unsafe fn take(arguments: &mut Arguments) -> Self;
}

// SAFETY: both sides round the size up to whole words, and any bytes are a valid `Pod`.
unsafe impl<T: Pod> Value for T {
    const LAYOUT: ParameterLayout =
        ParameterLayout::of::<T>(false, size_of::<T>().div_ceil(8), 0, [0; 3]);

    #[inline(always)]
    fn plan(&self) -> (&[u8], Option<[usize; 3]>) {
        (bytemuck::bytes_of(self), None)
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the caller's promise.
        unsafe { arguments.value() }
    }
}

/// A parameter that sets the number of groups in x, y and z, for a kernel whose buffers do not.
#[derive(Clone, Copy, Debug)]
pub struct Grid(pub [usize; 3]);

impl Grid {
    /// That many groups, in x.
    pub fn linear(groups: usize) -> Self {
        Self([groups, 1, 1])
    }
}

// SAFETY: it has no words.
unsafe impl Value for Grid {
    const LAYOUT: ParameterLayout = ParameterLayout::of::<()>(false, 0, 3, [0; 3]);

    #[inline(always)]
    fn plan(&self) -> (&[u8], Option<[usize; 3]>) {
        (&[], Some(self.0))
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        Self(arguments.grid)
    }
}

/// The shape of a buffer that holds a matrix or a volume, row by row: a width, or a width and a
/// height. The last dimension follows from the buffer's length.
#[derive(Clone, Copy, Debug)]
pub struct Extent(usize, Option<usize>);

impl From<usize> for Extent {
    fn from(width: usize) -> Self {
        Self(width, None)
    }
}

impl From<[usize; 2]> for Extent {
    fn from([width, height]: [usize; 2]) -> Self {
        Self(width, Some(height))
    }
}

impl Extent {
    /// The width, the height and the depth of `len` elements.
    #[inline]
    pub(crate) fn of(self, len: usize) -> Result<[usize; 3], &'static str> {
        let divide = |len: usize, by: usize, problem| match len.checked_div(by) {
            Some(count) if count * by == len => Ok(count),
            None if len == 0 => Ok(0),
            _ => Err(problem),
        };
        let rows = divide(len, self.0, "is not a whole number of rows")?;
        match self.1 {
            None => Ok([self.0, rows, 1]),
            Some(height) => Ok([
                self.0,
                height,
                divide(rows, height, "is not a whole number of layers")?,
            ]),
        }
    }
}

/// Declares a parameter whose groups each get consecutive elements.
macro_rules! consecutive {
    ($(#[$doc:meta])* $Name:ident<T $(, const $N:ident)?>) => {
        $(#[$doc])*
        // Invariants: the elements are this group's, or are only read by all.
        #[derive(Debug)]
        pub struct $Name<T $(, const $N: usize)?> {
            elements: *mut GroupSlice<T>,
            start: usize,
        }

        // SAFETY: as for `GroupSlice`.
        unsafe impl<T: Sync $(, const $N: usize)?> Sync for $Name<T $(, $N)?> {}

        impl<T $(, const $N: usize)?> $Name<T $(, $N)?> {
            /// The index of its first element in the whole buffer.
            #[inline(always)]
            pub fn start(&self) -> usize {
                self.start
            }

            /// # Safety
            ///
            /// The next of `arguments` is a buffer that has those elements.
            #[inline(always)]
            unsafe fn at(arguments: &mut Arguments, start: usize, len: usize) -> Self {
                // SAFETY: the caller's promise.
                let first = unsafe { arguments.buffer::<T>().add(start) };
                Self { elements: GroupSlice::from_raw(first, len), start }
            }
        }

        impl<T $(, const $N: usize)?> Deref for $Name<T $(, $N)?> {
            type Target = GroupSlice<T>;

            #[inline(always)]
            fn deref(&self) -> &GroupSlice<T> {
                // SAFETY: the invariant.
                unsafe { &*self.elements }
            }
        }

        impl<T $(, const $N: usize)?> DerefMut for $Name<T $(, $N)?> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut GroupSlice<T> {
                // SAFETY: the invariant. A kernel gets a `&mut` only to a buffer that it may write.
                unsafe { &mut *self.elements }
            }
        }

        impl<T: Pod $(, const $N: usize)?> Readable for $Name<T $(, $N)?> {}
        impl<T: Pod $(, const $N: usize)?> Writable for $Name<T $(, $N)?> {}
        impl<T $(, const $N: usize)?> Sealed for &$Name<T $(, $N)?> {}

        impl<T: Pod $(, const $N: usize)?> View for &$Name<T $(, $N)?> {
            type Part<'p> = T;

            #[inline(always)]
            fn row_len(&self, first: Item) -> usize {
                (&self[..]).row_len(first)
            }

            #[inline(always)]
            unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
                // SAFETY: the contract is the same.
                unsafe { (&self[..]).part(item) }
            }
        }
    };
}

consecutive! {
    /// A group's `N` consecutive elements of a buffer. The last group can have fewer.
    ///
    /// The launch has a group for each chunk. It is used as a [`GroupSlice`].
    Chunk<T, const N>
}

// SAFETY: group `i` of `len.div_ceil(N)` gets the elements from `i * N`, up to `N` and up to `len`.
unsafe impl<T: Pod, const N: usize> Buffer for Chunk<T, N> {
    type Element = T;
    type Shape = ();
    const LAYOUT: ParameterLayout = {
        assert!(N > 0, "a chunk cannot be empty");
        ParameterLayout::of::<T>(true, 1, 1, [N, 0, 0])
    };

    #[inline(always)]
    fn plan(len: usize, (): ()) -> Result<Plan, &'static str> {
        Ok(Plan::linear(len.div_ceil(N), len))
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the group is within the plan, so its chunk starts below the length.
        unsafe {
            let (len, start) = (arguments.word(), arguments.index.unchecked_mul(N));
            let own = if N == 1 {
                1
            } else {
                N.min(len.unchecked_sub(start))
            };
            Self::at(arguments, start, own)
        }
    }
}

consecutive! {
    /// A group's row of a matrix. Pass the buffer with its width, as `(&matrix, width)`.
    ///
    /// The launch has a group for each row. It is used as a [`GroupSlice`].
    Row<T>
}

// SAFETY: group `i` gets the `width` elements from `i * width`, and there are only whole rows.
unsafe impl<T: Pod> Buffer for Row<T> {
    type Element = T;
    type Shape = Extent;
    const LAYOUT: ParameterLayout = ParameterLayout::of::<T>(true, 1, 1, [0; 3]);

    #[inline(always)]
    fn plan(len: usize, extent: Extent) -> Result<Plan, &'static str> {
        let [width, height, depth] = extent.of(len)?;
        Ok(Plan::linear(height * depth, width))
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the group is within the plan, so its row is within the buffer.
        unsafe {
            let width = arguments.word();
            Self::at(arguments, arguments.index.unchecked_mul(width), width)
        }
    }
}

/// Stands for a `&[T]` parameter: all of a buffer, which every group reads.
#[derive(Debug)]
pub struct Whole<T>(*mut T, usize);

impl<T> Deref for Whole<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the launch has borrowed the buffer, and nothing writes it.
        unsafe { slice::from_raw_parts(self.0, self.1) }
    }
}

// SAFETY: every group gets the buffer's own length.
unsafe impl<T: Pod> Buffer for Whole<T> {
    type Element = T;
    type Shape = ();
    const LAYOUT: ParameterLayout = ParameterLayout::of::<T>(true, 1, 0, [0; 3]);

    #[inline(always)]
    fn plan(len: usize, (): ()) -> Result<Plan, &'static str> {
        Ok(Plan::linear(0, len))
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the caller's promise. A launch gives an empty buffer an aligned address too.
        unsafe { Self(arguments.buffer(), arguments.word()) }
    }
}

impl<T: Pod> Readable for Whole<T> {}

/// All of a buffer, which any item of any group can write: for counters, sums, and scattering to
/// any index.
#[derive(Debug)]
pub struct Atomics<T>(Whole<T>);

impl<T: Pod> Atomics<T> {
    /// How many elements it has.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.1
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Gives every item all the elements, as atomics.
    #[inline(always)]
    pub fn atomic(&mut self) -> impl for<'p> View<Part<'p> = &'p [Atomic<T>]>
    where
        T: AtomicValue,
    {
        // SAFETY: safe code in any group reaches the buffer only through this view.
        unsafe { Partition::new(self.0.0, self.len(), Atomically::<false>) }
    }

    /// Gives every item all the elements, as a raw pointer. It is `unsafe` to use, and no item of any
    /// group may touch an element that another writes.
    #[inline(always)]
    pub fn raw(&mut self) -> impl for<'p> View<Part<'p> = NonNull<[T]>> {
        // SAFETY: a raw pointer touches nothing.
        unsafe { Partition::new(self.0.0, self.len(), Unchecked) }
    }
}

// SAFETY: every group gets the buffer's own length, and uses it atomically.
unsafe impl<T: Pod> Buffer for Atomics<T> {
    type Element = T;
    type Shape = ();
    const LAYOUT: ParameterLayout = Whole::<T>::LAYOUT;

    #[inline(always)]
    fn plan(len: usize, (): ()) -> Result<Plan, &'static str> {
        Whole::<T>::plan(len, ())
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the contract is the same.
        Self(unsafe { Whole::take(arguments) })
    }
}

impl<T: Pod> Writable for Atomics<T> {}
