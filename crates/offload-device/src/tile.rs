//! A group's rectangle of a matrix, or its box of a volume.

use core::marker::PhantomData;

use crate::buffers::{Buffer, Plan, Readable, Writable};
use crate::entry::{Arguments, ParameterLayout};
use crate::view::{Sealed, require_uniform};
use crate::{Extent, Item, Pod, View};

/// A group's `W` by `H` elements of a matrix, or `W` by `H` by `D` of a volume. Tiles at the edges can
/// be smaller. Pass the buffer with its [`Extent`], as `(&mut matrix, width)`.
///
/// The launch has a group for each tile.
// Invariants: `origin` is within `extent`, and the elements from there are this group's, or are only
// read by all.
#[derive(Debug)]
pub struct Tile<T, const W: usize, const H: usize, const D: usize = 1> {
    buffer: *mut T,
    extent: [usize; 3],
    origin: [usize; 3],
}

// SAFETY: the elements are written only through a `&mut Tile`.
unsafe impl<T: Sync, const W: usize, const H: usize, const D: usize> Sync for Tile<T, W, H, D> {}

impl<T: Pod, const W: usize, const H: usize, const D: usize> Tile<T, W, H, D> {
    /// The width, the height and the depth of the whole buffer.
    #[inline(always)]
    pub fn extent(&self) -> [usize; 3] {
        self.extent
    }

    /// The x, y and z of its first element in the whole buffer.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 3] {
        self.origin
    }

    /// Its element at that x, y and z, if it has one.
    #[inline(always)]
    pub fn get(&self, place: [usize; 3]) -> Option<T> {
        // SAFETY: a phase that writes the element needs a `&mut`, and has a barrier on both sides.
        self.element(place).map(|element| unsafe { *element })
    }

    /// Gives each item the element at its own x, y and z.
    ///
    /// The phase panics if the tile's type is larger than the group in any dimension.
    #[inline(always)]
    pub fn per_item(&mut self) -> impl for<'p> View<Part<'p> = &'p mut T> {
        OneEach(self)
    }

    /// Covers the tile with copies of the group, and gives each item its element in each copy.
    #[inline(always)]
    pub fn strided(&mut self) -> impl for<'p> View<Part<'p> = TilePart<'p, T, W, H, D>> {
        InTurn(self)
    }

    /// How many elements it has in x.
    #[inline(always)]
    fn width(&self) -> usize {
        W.min(self.extent[0].wrapping_sub(self.origin[0]))
    }

    #[inline(always)]
    fn has(&self, place: [usize; 3]) -> bool {
        let along = |axis: usize| match [W, H, D][axis] {
            1 => place[axis] == 0,
            full => {
                place[axis] < full
                    && self.origin[axis].saturating_add(place[axis]) < self.extent[axis]
            }
        };
        along(0) && along(1) && along(2)
    }

    #[inline(always)]
    fn element(&self, place: [usize; 3]) -> Option<*mut T> {
        // SAFETY: the place has been checked.
        self.has(place).then(|| unsafe { self.at(place) })
    }

    /// # Safety
    ///
    /// The tile [`has`](Self::has) the place.
    #[inline(always)]
    unsafe fn at(&self, [x, y, z]: [usize; 3]) -> *mut T {
        let ([width, height, _], [left, top, front]) = (self.extent, self.origin);
        let row = front
            .wrapping_add(z)
            .wrapping_mul(height)
            .wrapping_add(top)
            .wrapping_add(y);
        // SAFETY: the place is within the extent, by the invariant.
        unsafe {
            self.buffer
                .add(row.wrapping_mul(width).wrapping_add(left).wrapping_add(x))
        }
    }

    #[inline(always)]
    fn require_uniform(&self) {
        require_uniform(self.buffer, self.extent[0]);
    }
}

// SAFETY: the plan has a group for each tile that starts within the extent, and tiles do not overlap.
unsafe impl<T: Pod, const W: usize, const H: usize, const D: usize> Buffer for Tile<T, W, H, D> {
    type Element = T;
    type Shape = Extent;
    const LAYOUT: ParameterLayout = {
        assert!(W > 0 && H > 0 && D > 0, "a tile cannot be empty");
        ParameterLayout::of::<T>(true, 3, 3, [W, H, D])
    };

    #[inline(always)]
    fn plan(len: usize, extent: Extent) -> Result<Plan, &'static str> {
        let words @ [width, height, depth] = extent.of(len)?;
        Ok(Plan {
            groups: [width.div_ceil(W), height.div_ceil(H), depth.div_ceil(D)],
            words,
        })
    }

    #[inline(always)]
    unsafe fn take(arguments: &mut Arguments) -> Self {
        let [x, y, z] = arguments.place;
        let origin = [x.wrapping_mul(W), y.wrapping_mul(H), z.wrapping_mul(D)];
        // SAFETY: the caller's promise.
        unsafe {
            let extent = [arguments.word(), arguments.word(), arguments.word()];
            Self {
                buffer: arguments.buffer(),
                extent,
                origin,
            }
        }
    }
}

impl<T: Pod, const W: usize, const H: usize, const D: usize> Readable for Tile<T, W, H, D> {}
impl<T: Pod, const W: usize, const H: usize, const D: usize> Writable for Tile<T, W, H, D> {}

struct OneEach<'a, Tile>(&'a mut Tile);

impl<Tile> Sealed for OneEach<'_, Tile> {}

impl<T: Pod, const W: usize, const H: usize, const D: usize> View
    for OneEach<'_, Tile<T, W, H, D>>
{
    type Part<'p> = &'p mut T;
    const WRITES_GROUP_MEMORY: bool = true;

    #[inline(always)]
    #[track_caller]
    fn check(&self, [x, y, z]: [usize; 3]) {
        self.0.require_uniform();
        assert!(
            W <= x && H <= y && D <= z,
            "the tile is larger than the group"
        );
    }

    #[inline(always)]
    fn row_len(&self, first: Item) -> usize {
        if self.covers(first) {
            self.0.width().wrapping_sub(first.place[0])
        } else {
            0
        }
    }

    #[inline(always)]
    fn covers(&self, item: Item) -> bool {
        self.0.has(item.place)
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: the tile has the place, which is this item's alone.
        Some(unsafe { &mut *self.0.at(item.place) })
    }
}

struct InTurn<'a, Tile>(&'a mut Tile);

impl<Tile> Sealed for InTurn<'_, Tile> {}

impl<T: Pod, const W: usize, const H: usize, const D: usize> View for InTurn<'_, Tile<T, W, H, D>> {
    type Part<'p> = TilePart<'p, T, W, H, D>;
    const WRITES_GROUP_MEMORY: bool = true;

    #[inline(always)]
    fn check(&self, _: [usize; 3]) {
        self.0.require_uniform();
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        Some(TilePart {
            tile: Tile { ..*self.0 },
            item,
            borrow: PhantomData,
        })
    }
}

/// One item's elements of a tile, from [`Tile::strided`].
#[derive(Debug)]
pub struct TilePart<'p, T, const W: usize, const H: usize, const D: usize> {
    tile: Tile<T, W, H, D>,
    item: Item,
    borrow: PhantomData<&'p mut T>,
}

impl<T: Pod, const W: usize, const H: usize, const D: usize> TilePart<'_, T, W, H, D> {
    /// Its element in the copy of the group at `step`, if the tile has that. In each dimension, the
    /// element's place in the tile is the step times the group's size, plus the item's place.
    #[inline(always)]
    pub fn get_mut(&mut self, step: [usize; 3]) -> Option<&mut T> {
        let along = |axis: usize| {
            let first = step[axis].checked_mul(self.item.group_size[axis])?;
            first.checked_add(self.item.place[axis])
        };
        let element = self.tile.element([along(0)?, along(1)?, along(2)?])?;
        // SAFETY: each coordinate is the item's own modulo the group's size, so no other item has it.
        Some(unsafe { &mut *element })
    }
}
