//! How many items a kernel runs on, and how they are grouped.

use std::array;

use crate::error::invalid;
use crate::{Error, Limits, Result};

/// The geometry of a launch: a grid of groups, each of the same number of items.
///
/// Counts can be of any integer type. They are checked when the kernel is launched.
///
/// ```
/// # use offload_core::Launch;
/// assert_eq!(Launch::linear(1000, 256), Launch::groups([4], [256]));
/// let image = Launch::covering([1920, 1080], [16, 16]).shared_bytes(4096);
/// assert_eq!(image, Launch::groups([120, 68], [16, 16]).shared_bytes(4096));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    groups: [u64; 3],
    group_size: [u32; 3],
    shared_bytes: usize,
}

/// Stands for a count that was negative or needed more than 64 bits.
const NOT_A_COUNT: u64 = u64::MAX;

/// A [`Launch`] that is within its kernel's limits, and not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Groups in the grid, per dimension.
    pub groups: [u32; 3],
    /// Items in a group, per dimension.
    pub group_size: [u32; 3],
    /// Bytes of dynamic shared memory per group.
    pub shared_bytes: u32,
}

impl Launch {
    /// Enough groups of `group_size` to cover `items`. The last group can have items to spare, so
    /// the kernel has to check its index.
    #[inline]
    pub fn linear(items: impl TryInto<u64>, group_size: u32) -> Self {
        Self::covering([items], [group_size])
    }

    /// Like [`linear`](Self::linear), in one to three dimensions.
    #[inline]
    pub fn covering<const N: usize>(items: [impl TryInto<u64>; N], group_size: [u32; N]) -> Self {
        let mut launch = Self::groups(items, group_size);
        for (count, size) in launch.groups.iter_mut().zip(group_size) {
            if *count != NOT_A_COUNT {
                *count = count.div_ceil(size.max(1).into());
            }
        }
        launch
    }

    /// Exactly `groups` groups of `group_size`, in one to three dimensions.
    #[inline]
    pub fn groups<const N: usize>(groups: [impl TryInto<u64>; N], group_size: [u32; N]) -> Self {
        const { assert!(1 <= N && N <= 3, "a launch has one to three dimensions") };
        let groups = groups.map(|count| count.try_into().unwrap_or(NOT_A_COUNT));
        Self {
            groups: array::from_fn(|axis| groups.get(axis).copied().unwrap_or(1)),
            group_size: array::from_fn(|axis| group_size.get(axis).copied().unwrap_or(1)),
            shared_bytes: 0,
        }
    }

    /// Gives each group `bytes` of dynamic shared memory.
    #[inline]
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self {
            shared_bytes: bytes,
            ..self
        }
    }

    /// The shape to dispatch, or `None` if the grid is empty.
    #[inline(always)]
    pub(crate) fn check(&self, limits: &Limits) -> Result<Option<Shape>> {
        let mut group_items = 1u128;
        let mut grid_items = Some(1u64);
        for axis in 0..3 {
            let (groups, size) = (self.groups[axis], self.group_size[axis]);
            if size == 0 || size > limits.group_size[axis] {
                return Err(out_of_range(
                    "the group size",
                    axis,
                    size.into(),
                    1,
                    limits.group_size[axis].into(),
                ));
            }
            if groups > limits.groups[axis].into() {
                return Err(out_of_range(
                    "the group count",
                    axis,
                    groups,
                    0,
                    limits.groups[axis].into(),
                ));
            }
            let items = groups * u64::from(size);
            if items > limits.grid_size[axis] {
                return Err(out_of_range(
                    "the item count",
                    axis,
                    items,
                    0,
                    limits.grid_size[axis],
                ));
            }
            group_items *= u128::from(size);
            grid_items = grid_items.and_then(|product| product.checked_mul(items));
        }
        if group_items > limits.group_items.into() {
            return Err(invalid!(
                "a group of {group_items} items is over the limit of {}",
                limits.group_items
            ));
        }
        if self.shared_bytes > limits.shared_bytes as usize {
            let (bytes, limit) = (self.shared_bytes, limits.shared_bytes);
            return Err(invalid!(
                "{bytes} bytes of dynamic shared memory are over the limit of {limit}"
            ));
        }
        match grid_items {
            Some(0) => Ok(None),
            Some(_) => Ok(Some(Shape {
                groups: self.groups.map(|count| count as u32),
                group_size: self.group_size,
                shared_bytes: self.shared_bytes as u32,
            })),
            None => Err(invalid!(
                "the number of items in {:?} groups of {:?} overflows",
                self.groups,
                self.group_size
            )),
        }
    }
}

#[cold]
fn out_of_range(what: &str, axis: usize, value: u64, least: u64, limit: u64) -> Error {
    let axis = ["x", "y", "z"][axis];
    match value {
        NOT_A_COUNT => invalid!("{what} in {axis} is negative or overflows; the limit is {limit}"),
        _ => invalid!(
            "{what} in {axis} is {value}, but must be from {least} to the limit of {limit}"
        ),
    }
}
