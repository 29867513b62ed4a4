//! Ordinary Rust.

use std::cmp::Reverse;
use std::ops::{Add, Mul};
use std::{array, iter, mem};

use super::functions::{Function, Results};

fn hash(values: impl IntoIterator<Item = impl Into<u64>>) -> u64 {
    let step = |hash: u64, value: u64| (hash ^ value).wrapping_mul(0x100_0000_01b3);
    values.into_iter().map(Into::into).fold(1, step)
}

pub struct Traits;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Complex<T>(T, T);

impl<T: Copy + Add<Output = T> + Mul<Output = T>> Mul for Complex<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(
            self.0 * other.0 + self.1,
            self.0 * other.1 + self.1 * other.0,
        )
    }
}

trait Area {
    const SIDES: u64;

    fn area(&self) -> u64;

    fn score(&self) -> u64 {
        self.area() * Self::SIDES
    }
}

impl Area for u16 {
    const SIDES: u64 = 4;

    fn area(&self) -> u64 {
        u64::from(*self).pow(2)
    }
}

impl<T: Area, const N: usize> Area for [T; N] {
    const SIDES: u64 = N as u64;

    fn area(&self) -> u64 {
        self.iter().map(T::score).sum()
    }
}

struct AddsOnDrop<'a>(&'a mut u64, u64);

impl Drop for AddsOnDrop<'_> {
    fn drop(&mut self) {
        *self.0 = self.0.wrapping_add(self.1);
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Packed(u8, u64, u16, f32);

impl Function for Traits {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        fn compose<A, B, C>(f: impl Fn(A) -> B, g: impl Fn(B) -> C) -> impl Fn(A) -> C {
            move |x| g(f(x))
        }
        let z = Complex(i64::from(a as i16), i64::from(b as i8));
        results.exact((z * z * z).1);
        let z = Complex(f32::from(a as u8), 0.5);
        results.exact((z * z).0);
        results.exact(z > Complex(100.0, 0.0) || z == Complex::default());
        results.exact([[a as u16, b as u16], [c as u16, 7]].score());
        results.exact(compose(|x: u64| x ^ b, |x| x.count_ones() as u8)(a));

        let mut state = a;
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005) ^ c;
            state >> 33
        };
        results.exact(next() + 3 * next());
        for step in 0..b % 5 {
            let guard = AddsOnDrop(&mut state, step);
            if c >> step & 1 == 1 {
                mem::forget(guard);
            }
        }
        results.exact(state);

        let (mut left, mut right) = ((a, b as u8), (c, 9));
        let chosen = if a < b { &mut left } else { &mut right };
        let old = mem::replace(chosen, (1, 2));
        results.exact(hash([old.0, left.0, right.0, left.1.into()]));

        let mut packed = [Packed(1, a, b as u16, 0.5); 3];
        packed[c as usize % 3] = Packed(2, b, c as u16, 1.5);
        let Packed(w, x, y, z) = packed[a as usize % 3];
        results.exact(hash([w.into(), x, y.into(), z as u64]));
    }
}

pub struct Iterators;

impl Function for Iterators {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        let (bytes, others) = (a.to_le_bytes(), b.to_be_bytes());
        let some = &bytes[..c as usize % 9];
        results.exact(hash(some.iter().rev().zip(others).map(|(x, y)| x ^ y)));
        results.exact(hash(some.iter().chain(&others).copied().step_by(3)));
        results.exact(hash(some.windows(2).map(|two| two[0].abs_diff(two[1]))));
        results.exact(hash(some.chunks(3).map(|part| hash(part.iter().copied()))));
        results.exact(hash(some.iter().flat_map(|byte| 0..byte % 4)));
        results.exact(hash(some.iter().copied().cycle().skip(2).take(11)));
        results.exact(hash(some.split(|x| x % 4 == 0).map(|run| run.len() as u64)));
        results.exact(some.iter().position(|byte| *byte > 200));
        results.exact(some.iter().copied().min_by_key(|byte| Reverse(byte % 16)));
        results.exact(some.iter().try_fold(0u8, |sum, x| sum.checked_add(x / 4)));
        results.exact(some.contains(&others[7]));
        results.exact(some.starts_with(&others[..a as usize % 2]));
        let collatz = |n: &u64| (*n > 1).then(|| if n & 1 == 0 { n / 2 } else { 3 * n + 1 });
        results.exact(iter::successors(Some(a % 50), collatz).count());
        let mut pairs = (1..=b % 7).flat_map(|x| (x..=6).map(move |y| (x, y)));
        results.exact(pairs.find(|(x, y)| x * y == c % 20).map(|(x, y)| 8 * x + y));

        let text = "12 × 3 = 36, naïve 🦀";
        let rest = text.get(a as usize % 24..).unwrap_or("none");
        results.exact(hash(rest.chars().filter(|letter| !letter.is_ascii_digit())));
        results.exact(rest.get(..2).and_then(|digits| digits.parse::<u8>().ok()));
        results.exact(rest.find(','));
    }
}

pub struct Enums;

#[derive(Clone, Copy, PartialEq)]
enum Instruction {
    Push(i32),
    Add,
    Scale { by: f32, is_rounded: bool },
    Wide(u64, Option<char>),
    Skip(std::num::NonZeroU8),
}

impl Instruction {
    fn decode(byte: u8, word: u64) -> Result<Self, u8> {
        Ok(match byte % 16 {
            0..4 => Self::Push(word as i32 >> byte.min(31)),
            4 | 9 => Self::Add,
            5 | 6 => Self::Scale {
                by: f32::from(byte) * 0.25,
                is_rounded: word & 1 == 1,
            },
            7 | 8 | 10..13 => Self::Wide(word, char::from_u32(word as u32 >> 11)),
            _ => Self::Skip((byte / 64).try_into().map_err(|_| byte)?),
        })
    }
}

fn interpret(program: &[Instruction]) -> Option<i32> {
    let (mut stack, mut depth, mut next) = ([1i32; 4], 2, 0);
    while let Some(instruction) = program.get(next) {
        next += 1;
        match (*instruction, &mut stack[..depth]) {
            (Instruction::Push(value), _) => {
                *stack.get_mut(depth)? = value;
                depth += 1;
            }
            (Instruction::Add, [.., sum, top]) => {
                *sum = sum.checked_add(*top)?;
                depth -= 1;
            }
            (Instruction::Scale { by, is_rounded }, [.., top]) => {
                let scaled = *top as f32 * by;
                *top = if is_rounded { scaled.round() } else { scaled } as i32;
            }
            (Instruction::Wide(_, Some(letter @ '\0'..'\u{8000}')), [first, ..]) => {
                *first ^= letter as i32
            }
            (Instruction::Wide(word, _), [.., top]) => *top ^= (word >> 40) as i32,
            (Instruction::Skip(count), _) => next += usize::from(count.get()),
            _ => break,
        }
    }
    stack[..depth].iter().copied().reduce(i32::wrapping_sub)
}

impl Function for Enums {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        let decoded = a.to_le_bytes().map(|byte| Instruction::decode(byte, b));
        let program = decoded.map(|instruction| instruction.unwrap_or(Instruction::Add));
        results.exact(interpret(&program));
        results.exact(decoded[c as usize % 8].err());
        results.exact(program[b as usize % 8] == program[c as usize % 8]);
    }
}

pub struct Tables;

const CRC: [u32; 256] = {
    let (mut table, mut step) = ([0; 256], 0);
    while step < 256 * 8 {
        let rest = if step % 8 == 0 {
            step as u32 / 8
        } else {
            table[step / 8]
        };
        table[step / 8] = rest >> 1 ^ ((rest & 1) * 0xedb8_8320);
        step += 1;
    }
    table
};
static PLANETS: [(u8, f64, i16); 3] = [(1, 0.39, -173), (3, 1.0, 15), (8, 30.1, -200)];
static NAMES: [&str; 5] = ["north", "up", "east", "sideways", ""];
static ROWS: [Option<&[&u32]>; 3] = [Some(&[&CRC[7], &5]), None, Some(&[&9])];

impl Function for Tables {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        let step = |crc: u32, byte| CRC[usize::from(crc as u8 ^ byte)] ^ crc >> 8;
        results.exact(a.to_le_bytes().into_iter().fold(!0, step));
        let (number, distance, temperature) = PLANETS[b as usize % 3];
        results.exact(f64::from(number) * distance + f64::from(temperature));
        results.exact([3u128 << 90, 7, u128::MAX][c as usize % 3]);
        results.exact(match a % 13 {
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            0 => -1,
            _ => 31,
        });
        results.exact(match b % 6 {
            0 => 0.5f32,
            1 => -3.25,
            2 => 1e-40,
            3 => f32::INFINITY,
            4 => 7.0,
            _ => -0.0,
        });
        results.exact(match c >> 3 {
            0 => a,
            1 | 100 | 0x1_0000_0000 => b,
            2..=31 => a ^ b,
            0x1fff_ffff_ffff_ffff => !a,
            _ => 5,
        });
        let name = match c % 6 {
            0 => "zero",
            1 => "one",
            2 => "two",
            3 => "three",
            4 => "up",
            _ => "many",
        };
        results.exact(hash(name.bytes()));
        results.exact(hash(NAMES[a as usize % 5].bytes()));
        results.exact(NAMES.iter().position(|known| *known == name));
        let row = ROWS[b as usize % 3];
        results.exact(row.and_then(|row| Some(**row.get(c as usize % 2)?)));
        results.exact([-70000, -5, 0, 17, 256, 1 << 30].partition_point(|x| *x < a as i32));
    }
}

pub struct Arrays;

impl Function for Arrays {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        let mut counts = [0u16; 16];
        (0..16).for_each(|digit| counts[(a >> (4 * digit)) as usize % 16] += 1);
        results.exact(counts[b as usize % 16]);

        let mut bytes: [u8; 24] = array::from_fn(|i| ([a, b, c][i / 8] >> (i % 8 * 8)) as u8);
        bytes.copy_within(..a as usize % 23, 2);
        bytes.copy_within(3 + b as usize % 20.., 1);
        bytes[..c as usize % 8].fill(b as u8);
        bytes[b as usize % 24..].reverse();
        bytes.swap(a as usize % 24, c as usize % 24);
        results.exact(hash(bytes));
        let word = bytes[c as usize % 16..].first_chunk();
        results.exact(word.copied().map(u64::from_be_bytes));

        let mut matrix = [[0i32; 5]; 40];
        matrix[a as usize % 40] = array::from_fn(|i| (b >> i) as i32);
        matrix[b as usize % 40][c as usize % 5] ^= 77;
        let copy = matrix;
        matrix[a as usize % 40][0] = 1;
        results.exact(copy[a as usize % 40][c as usize % 5] ^ matrix[b as usize % 40][0]);

        let mut sorted = counts;
        for end in 1..sorted.len() {
            let place = sorted[..end].partition_point(|x| *x <= sorted[end]);
            sorted[place..=end].rotate_right(1);
        }
        results.exact(hash(sorted));

        // One pointer, into a local variable or into a table.
        let mut own = [a as u32, b as u32, 3];
        own[c as usize % 3] ^= 1;
        let slices: [&[u32]; 3] = [&own, &CRC[9..14], &[]];
        results.exact(hash(slices[a as usize % 3].iter().copied()));
        results.exact(if b & 1 == 0 { &own[..] } else { &CRC[..] }[c as usize % 3]);
    }
}
