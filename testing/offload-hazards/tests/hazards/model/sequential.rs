//! What work means, if each piece is done before the next is given.

use std::ops::Range;

use offload::bytemuck;

/// Some of one allocation.
#[derive(Clone, Debug)]
pub struct Part {
    pub memory: usize,
    pub range: Range<usize>,
}

/// Copies and fills count bytes, and kernels count words.
#[derive(Clone, Debug)]
pub enum Work {
    Copy {
        to: Part,
        from: Part,
    },
    Fill {
        to: Part,
        pattern: Vec<u8>,
    },
    Mix {
        y: Part,
        x: Part,
        factor: u32,
    },
    UpdateGlobals {
        table: usize,
        items: u32,
        amount: u32,
    },
}

impl Work {
    pub fn uses(&self, memory: usize) -> bool {
        match self {
            Self::Copy { to, .. } | Self::Fill { to, .. } if to.range.is_empty() => false,
            Self::Mix { y, .. } if y.range.is_empty() => false,
            Self::Copy { to, from } | Self::Mix { y: to, x: from, .. } => {
                to.memory == memory || from.memory == memory
            }
            Self::Fill { to, .. } => to.memory == memory,
            Self::UpdateGlobals { table, .. } => *table == memory,
        }
    }
}

/// Unlike a sum, this shows the order of launches.
pub fn mix(y: u32, x: u32, factor: u32) -> u32 {
    y.rotate_left(5) ^ x.wrapping_mul(factor | 1)
}

/// The words of every allocation so far. None is ever freed or reused.
#[derive(Default)]
pub struct Sequential(Vec<Vec<u32>>);

impl Sequential {
    pub fn allocate(&mut self, words: Vec<u32>) -> usize {
        self.0.push(words);
        self.0.len() - 1
    }

    pub fn bytes(&mut self, memory: usize) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0[memory])
    }

    pub fn run(&mut self, work: Work) {
        match work {
            Work::Copy { to, from } => {
                let bytes = self.bytes(from.memory)[from.range].to_vec();
                self.bytes(to.memory)[to.range].copy_from_slice(&bytes);
            }
            Work::Fill { to, pattern } => {
                let repeats = pattern.repeat(to.range.len() / pattern.len());
                self.bytes(to.memory)[to.range].copy_from_slice(&repeats);
            }
            Work::Mix { y, x, factor } => {
                let x = self.0[x.memory][x.range].to_vec();
                for (y, x) in self.0[y.memory][y.range].iter_mut().zip(x) {
                    *y = mix(*y, x, factor);
                }
            }
            Work::UpdateGlobals {
                table,
                items,
                amount,
            } => {
                for item in 0..items as usize {
                    let entry = &mut self.0[table][item % 4];
                    *entry = entry.wrapping_add(amount);
                }
            }
        }
    }

    #[track_caller]
    pub fn check(&mut self, part: Part, actual: &[u8]) {
        let expected = &self.bytes(part.memory)[part.range.clone()];
        assert_eq!(actual.len(), expected.len());
        if actual != expected {
            let at = (actual.iter().zip(expected))
                .position(|(a, b)| a != b)
                .unwrap();
            panic!(
                "byte {at} of {part:?} is {:#x}, not {:#x}",
                actual[at], expected[at]
            );
        }
    }
}
