//! The choices of one program, which its seed alone decides.

use std::ops::Range;

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.usize(..end)
    }

    pub fn word(&mut self) -> u32 {
        self.0.u32(..)
    }

    pub fn words(&mut self, len: usize) -> Vec<u32> {
        (0..len).map(|_| self.word()).collect()
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.fill(&mut bytes);
        bytes
    }

    /// The index of one of the `items` that `fit`.
    pub fn pick<T>(&mut self, items: &[T], fit: impl Fn(&T) -> bool) -> Option<usize> {
        let fitting: Vec<_> = (0..items.len()).filter(|at| fit(&items[*at])).collect();
        self.0.choice(fitting)
    }

    /// A buffer's number of words: often one of a few, so that the pool reuses blocks, and now and
    /// then more than a first or a full staging chunk.
    pub fn buffer_len(&mut self) -> usize {
        match self.below(300) {
            0 => 530_000,
            1..15 => 17_000 + self.below(1000),
            15..25 => 0,
            25..150 => 64,
            _ => self.below(200),
        }
    }

    /// At most `max`, and often all of it.
    pub fn len(&mut self, max: usize) -> usize {
        self.below(2 * max + 1).min(max)
    }

    /// Some `len` consecutive indices below `end`.
    pub fn range(&mut self, len: usize, end: usize) -> Range<usize> {
        let start = self.below(end - len + 1);
        start..start + len
    }
}
