//! Rounds a request up to the size of a block.

use crate::memory::ALIGNMENT;

/// Requests up to this size are *small*: they have size classes, and segments of their own.
pub(super) const LARGEST_SMALL: usize = 1 << 20;
/// Classes per doubling of the size. Eight waste at most an eighth of a block.
const STEPS: usize = 8;
pub(super) const CLASSES: usize = class_of(LARGEST_SMALL) + 1;

/// One of the sizes that the pool hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub bytes: usize,
    /// Only a small size has one.
    pub(super) class: Option<u8>,
}

impl Size {
    /// The smallest that holds `bytes`, which is at most `isize::MAX`, and if that is not small,
    /// `red_zone` more. Zero has none.
    #[inline]
    pub(super) fn of(bytes: usize, red_zone: usize) -> Option<Self> {
        match bytes {
            0 => None,
            1..=LARGEST_SMALL => Some(Self {
                bytes: (((bytes - 1) >> step_log2(bytes)) + 1) << step_log2(bytes),
                class: Some(class_of(bytes) as u8),
            }),
            _ => Some(Self {
                bytes: bytes.next_multiple_of(ALIGNMENT) + red_zone,
                class: None,
            }),
        }
    }
}

/// The distance between classes near `bytes`, as a power of two.
#[inline]
const fn step_log2(bytes: usize) -> u32 {
    (((bytes - 1) / STEPS) | ALIGNMENT).ilog2()
}

#[inline]
const fn class_of(bytes: usize) -> usize {
    let step = step_log2(bytes);
    (step - ALIGNMENT.ilog2()) as usize * STEPS + ((bytes - 1) >> step)
}

#[test]
fn classes_are_dense_aligned_and_waste_at_most_an_eighth() {
    let mut smallest = 1;
    for class in 0..CLASSES {
        let size = Size::of(smallest, 0).unwrap();
        assert_eq!(size.class.map(usize::from), Some(class));
        assert_eq!(Size::of(size.bytes, 0), Some(size));
        assert_eq!(size.bytes % ALIGNMENT, 0);
        assert!(
            size.bytes - smallest <= ALIGNMENT.max(smallest / 8),
            "{size:?}"
        );
        smallest = size.bytes + 1;
    }
    let large = Size::of(smallest, 0).unwrap();
    assert_eq!(
        (large.bytes, large.class),
        (LARGEST_SMALL + ALIGNMENT, None)
    );
    assert_eq!(Size::of(0, 0), None);
}
