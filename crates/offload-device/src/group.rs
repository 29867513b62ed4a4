//! A group of items, and its phases.

use crate::item::subgroup_size;
use crate::{Item, PerItem, Pod, Shared, View};

/// The `X` by `Y` by `Z` items that run one part of a launch. It is a kernel's first parameter.
#[derive(Debug)]
pub struct Group<const X: usize, const Y: usize = 1, const Z: usize = 1> {
    pub(crate) index: usize,
    pub(crate) place: [usize; 3],
    pub(crate) grid: [usize; 3],
    /// The item whose panic is unwinding.
    #[cfg(not(offload_gpu))]
    pub(crate) panicked: Option<usize>,
    #[cfg(offload_gpu)]
    pub(crate) state: crate::gpu::ItemState,
}

impl<const X: usize, const Y: usize, const Z: usize> Group<X, Y, Z> {
    /// How many items it has.
    pub const ITEMS: usize = {
        let items = X * Y * Z;
        assert!(
            1 <= items && items <= 1024,
            "a group has from 1 to 1,024 items"
        );
        items
    };

    /// Its number in the launch, with x running fastest.
    #[inline(always)]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its x, y and z in the grid of groups.
    #[inline(always)]
    pub fn place(&self) -> [usize; 3] {
        self.place
    }

    /// How many groups the launch has in x, y and z.
    #[inline(always)]
    pub fn grid(&self) -> [usize; 3] {
        self.grid
    }

    /// How many items a subgroup has. That depends on the device, and is 8, 16, 32 or 64.
    #[inline(always)]
    pub fn subgroup_size(&self) -> usize {
        subgroup_size()
    }

    /// How many subgroups it has.
    #[inline(always)]
    pub fn subgroups(&self) -> usize {
        Self::ITEMS.div_ceil(subgroup_size())
    }

    /// Runs a phase: calls `body` once for each item that has a part of `view`, with that part.
    ///
    /// Later phases, and the code between them, see all that it wrote.
    #[inline(always)]
    pub fn each<V: View>(&mut self, view: V, body: impl Fn(Item, V::Part<'_>) + Sync) {
        view.check([X, Y, Z]);
        self.run_phase(view, body);
    }

    /// Runs a phase that gives each item a value of its own.
    #[inline(always)]
    pub fn map<T: Copy + 'static>(
        &mut self,
        body: impl Fn(Item) -> T + Sync,
    ) -> PerItem<T, X, Y, Z> {
        let mut values = PerItem::zeroed();
        self.each(
            &mut values,
            #[inline(always)]
            |item, value| _ = value.write(body(item)),
        );
        // SAFETY: each item has written its value, or has panicked and will run no more phases.
        unsafe { values.assume_init() }
    }

    /// Makes `N` elements of the group's fast memory, and sets each to `init` of its index.
    ///
    /// A kernel can have 48 KiB in all, and cannot make any inside a loop.
    #[inline(always)]
    pub fn shared<T: Pod, const N: usize>(
        &mut self,
        init: impl Fn(usize) -> T + Sync,
    ) -> Shared<T, N> {
        const {
            assert!(
                size_of::<[T; N]>() <= 48 << 10,
                "a kernel has at most 48 KiB of shared memory"
            )
        };
        Shared::new(self, init)
    }

    #[inline(always)]
    pub(crate) fn item(&self, index: usize, place: [usize; 3]) -> Item {
        Item {
            index,
            place,
            group_size: [X, Y, Z],
            group_index: self.index,
            group_place: self.place,
        }
    }

    /// Notes the item at `index` as the one that panicked, unless the result is forgotten. That costs nothing.
    #[cfg(not(offload_gpu))]
    #[inline(always)]
    pub(crate) fn blame(&mut self, index: usize) -> impl Drop {
        struct Blame<'a>(&'a mut Option<usize>, usize);

        impl Drop for Blame<'_> {
            fn drop(&mut self) {
                *self.0 = Some(self.1);
            }
        }

        Blame(&mut self.panicked, index)
    }

    #[cfg(not(offload_gpu))]
    #[inline(always)]
    fn run_phase<V: View>(&mut self, view: V, body: impl Fn(Item, V::Part<'_>)) {
        for z in 0..Z {
            for y in 0..Y {
                let first = (z * Y + y) * X;
                for x in view.row_start()..view.row_len(self.item(first, [0, y, z])).min(X) {
                    let item = self.item(first + x, [x, y, z]);
                    // SAFETY: the item is between its row's start and end, and gets its part once.
                    if let Some(part) = unsafe { view.part(item) } {
                        let blame = self.blame(item.index);
                        body(item, part);
                        core::mem::forget(blame);
                    }
                }
            }
        }
    }
}
