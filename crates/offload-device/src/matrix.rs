//! A whole matrix to read, and the rectangles of it that lie over a group.

use crate::buffers::{Buffer, Plan, Readable};
use crate::entry::{Arguments, ParameterLayout};
use crate::view::Sealed;
use crate::{Extent, Item, Pod, View};

/// All of a matrix, which every group reads. Pass the buffer with its width, as `(&matrix, width)`.
// Invariants: there are `width * height` elements, which nothing writes.
#[derive(Debug)]
pub struct Matrix<T> {
    elements: *const T,
    width: usize,
    height: usize,
}

// SAFETY: it only reads.
unsafe impl<T: Sync> Sync for Matrix<T> {}

impl<T: Pod> Matrix<T> {
    /// How many columns it has.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many rows it has.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    /// Its row `y`, or an empty slice if it has none.
    #[inline(always)]
    pub fn row(&self, y: usize) -> &[T] {
        if y >= self.height {
            return &[];
        }
        // SAFETY: the invariant.
        unsafe { core::slice::from_raw_parts(self.elements.add(y * self.width), self.width) }
    }

    /// Lays the group over the matrix, with its first item on the element in column `left` and row `top`.
    #[inline(always)]
    pub fn window(&self, [left, top]: [usize; 2]) -> Window<'_, T> {
        Window {
            matrix: self,
            left,
            top,
        }
    }
}

// SAFETY: every group gets the buffer's own width and height.
unsafe impl<T: Pod> Buffer for Matrix<T> {
    type Element = T;
    type Shape = Extent;
    const LAYOUT: ParameterLayout = ParameterLayout::of::<T>(true, 2, 0, [0; 3]);

    #[inline(always)]
    fn plan(len: usize, extent: Extent) -> Result<Plan, &'static str> {
        let [width, height, depth] = extent.of(len)?;
        Ok(Plan {
            groups: [0; 3],
            words: [width, height * depth, 0],
        })
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                elements: arguments.buffer(),
                width: arguments.word(),
                height: arguments.word(),
            }
        }
    }
}

impl<T: Pod> Readable for Matrix<T> {}

/// A view that gives each item a copy of the matrix's element beneath it. An item that lies outside the
/// matrix has none, and so skips the phase.
// A corner above or to the left of the matrix has wrapped around.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a, T> {
    matrix: &'a Matrix<T>,
    left: usize,
    top: usize,
}

impl<T: Pod> Window<'_, T> {
    /// Moves it to the right and down. It can stick out on any side.
    #[inline(always)]
    pub fn shifted(self, [right, down]: [isize; 2]) -> Self {
        let (left, top) = (
            self.left.wrapping_add_signed(right),
            self.top.wrapping_add_signed(down),
        );
        Self { left, top, ..self }
    }

    /// Gives `padding` to the items outside the matrix, which then run the phase too.
    #[inline(always)]
    pub fn or(self, padding: T) -> impl for<'p> View<Part<'p> = T> {
        Padded(self, padding)
    }

    #[inline(always)]
    fn has(&self, [x, y, _]: [usize; 3]) -> bool {
        (self.left.wrapping_add(x) < self.matrix.width)
            & (self.top.wrapping_add(y) < self.matrix.height)
    }

    /// # Safety
    ///
    /// The window [`has`](Self::has) the place.
    #[inline(always)]
    unsafe fn at(&self, [x, y, _]: [usize; 3]) -> T {
        let row = self.top.wrapping_add(y).wrapping_mul(self.matrix.width);
        // SAFETY: the column and the row are within the matrix.
        unsafe {
            *self
                .matrix
                .elements
                .add(row.wrapping_add(self.left).wrapping_add(x))
        }
    }
}

impl<T> Sealed for Window<'_, T> {}

impl<T: Pod> View for Window<'_, T> {
    type Part<'p> = T;

    #[inline(always)]
    fn row_start(&self) -> usize {
        (self.left as isize).min(0).unsigned_abs()
    }

    #[inline(always)]
    fn row_len(&self, first: Item) -> usize {
        // A matrix with a row is no wider than an allocation, so its width is an `isize`.
        let to_edge = (self.matrix.width as isize).saturating_sub(self.left as isize);
        let has_row = self.top.wrapping_add(first.place[1]) < self.matrix.height;
        if has_row { to_edge.max(0) as usize } else { 0 }
    }

    #[inline(always)]
    fn covers(&self, item: Item) -> bool {
        self.has(item.place)
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: the view covers the item.
        Some(unsafe { self.at(item.place) })
    }
}

struct Padded<'a, T>(Window<'a, T>, T);

impl<T> Sealed for Padded<'_, T> {}

impl<T: Pod> View for Padded<'_, T> {
    type Part<'p> = T;

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        let (Self(window, padding), [x, y, _]) = (self, item.group_size);
        // This is the same for every item, so the CPU gets a loop with no test for whole windows.
        let is_whole = !cfg!(offload_gpu) && window.has([0; 3]) & window.has([x - 1, y - 1, 0]);
        Some(match is_whole || window.has(item.place) {
            // SAFETY: a window that has two opposite corners has all that is between.
            true => unsafe { window.at(item.place) },
            false => *padding,
        })
    }
}
