//! The right results of the kernels in `kernels/everyday.c`.

use anyhow::{Result, ensure};
use fastrand::Rng;
use offload::Device;

use crate::Report;
use crate::generator::types::Type;
use crate::runner::Runner;

const ITEMS: usize = 512;

pub(crate) fn check(device: &Device, report: &mut Report) -> Result<()> {
    let runner = Runner::new(device, crate::kernels::everyday::IMAGE)?;
    let (kernels, cases) = (runner.kernel_count(), CASES.len());
    ensure!(kernels == cases, "{kernels} kernels have {cases} results");
    let mut rng = Rng::with_seed(0);
    let mut word = || match rng.u8(..8) {
        0 => Type::Float(32).random_value(&mut rng),
        1..4 => Type::random_integer(&mut rng).random_value(&mut rng),
        _ => Type::Unsigned(64).random_value(&mut rng),
    };
    let inputs: Vec<_> = (0..ITEMS).map(|_| [word(), word(), word()]).collect();
    for (name, function) in CASES {
        let expected: Vec<_> = inputs
            .iter()
            .map(|&[a, b, c]| [function(a, b, c)])
            .collect();
        report.record(name, runner.expect(name, &inputs, &expected));
    }
    Ok(())
}

fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn flags<const N: usize>(flags: [bool; N]) -> u64 {
    (0..N).map(|i| u64::from(flags[i]) << i).sum()
}

type Case = (&'static str, fn(u64, u64, u64) -> u64);

const CASES: &[Case] = &[
    ("fnv1a", |a, b, _| {
        let bytes = a.to_le_bytes().into_iter().take((b % 9) as usize);
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        })
    }),
    ("repeated_key", |a, b, c| {
        let key = a.to_le_bytes().into_iter().take(1 + b as usize % 8);
        let bytes = key.cycle().take(1 + c as usize % 16);
        bytes.fold(1, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        })
    }),
    ("murmur3", |a, b, _| {
        let hash = [a as u32, (a >> 32) as u32]
            .into_iter()
            .fold(b as u32, |hash, word| {
                let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15);
                let hash = (hash ^ word.wrapping_mul(0x1b87_3593)).rotate_left(13);
                hash.wrapping_mul(5).wrapping_add(0xe654_6b64)
            });
        let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        (hash ^ hash >> 13).into()
    }),
    ("crc32", |a, _, _| {
        let remainder = (0..64).fold(a ^ 0xffff_ffff, |rest, _| {
            rest >> 1 ^ ((rest & 1) * 0xedb8_8320)
        });
        remainder ^ 0xffff_ffff
    }),
    ("adler32", |a, b, c| {
        let (mut low, mut high) = (b % 65521, c % 65521);
        for byte in a.to_le_bytes() {
            low += u64::from(byte);
            high += low;
        }
        ((high % 65521) << 16) | (low % 65521)
    }),
    ("pcg32", |a, _, _| {
        (((a >> 18 ^ a) >> 27) as u32)
            .rotate_right((a >> 59) as u32)
            .into()
    }),
    ("multiply_high", |a, b, _| {
        ((u128::from(a) * u128::from(b)) >> 64) as u64
    }),
    ("multiply_128", |a, b, c| {
        let unsigned = u128::from(a) * u128::from(b);
        let signed = i128::from(a as i64) * i128::from(c as i64);
        unsigned as u64 ^ (unsigned >> 64) as u64 ^ (signed >> 64) as u64
    }),
    ("count_ones", |a, _, _| a.count_ones().into()),
    ("reverse_bits", |a, b, _| {
        pair((a as u32).reverse_bits(), (b as u8).reverse_bits().into())
    }),
    ("swap_bytes", |a, b, c| {
        a.swap_bytes() ^ u64::from((b as u32).swap_bytes()) ^ u64::from((c as u16).swap_bytes())
    }),
    ("reverse_fields", |a, b, c| {
        (a.reverse_bits() >> 60) + 17 * (b.reverse_bits() >> 54) + 3 * (c.swap_bytes() >> 16)
    }),
    ("trailing_zeros", |a, b, _| {
        pair(
            (a as u32).trailing_zeros() % 32,
            (b.trailing_zeros() + 1) % 65,
        )
    }),
    ("bit_length", |a, b, _| {
        pair(64 - a.leading_zeros(), 64 - b.leading_zeros())
    }),
    ("interleave", |a, b, _| {
        (0..32).map(|i| ([a, b][i % 2] >> (i / 2) & 1) << i).sum()
    }),
    ("bit_fields", |a, b, _| {
        let wide = (a >> 6).wrapping_add(b) % (1 << 34);
        let flag = ((a as i64) << 59 >> 59) < (a as i64 >> 40);
        a >> 40 << 40 | wide << 6 | u64::from(flag) << 5 | a & 31
    }),
    ("pixels", |a, b, c| {
        let [from, to, read] = [a, b, c].map(|word| (word >> 32 & 3) as usize);
        let index = if read == to { from } else { read };
        let [red, green, blue] = [a, b, c].map(|word| word.to_le_bytes()[index]);
        u32::from_le_bytes([red, green, blue, 0]).into()
    }),
    ("parse_decimal", |a, _, _| {
        let letters =
            (0..16).map(|i| char::from(b"0123456789012 x9"[(a >> (4 * i) & 15) as usize]));
        let digits: String = letters.take_while(char::is_ascii_digit).collect();
        format!("0{digits}").parse::<i32>().unwrap_or(-1) as u64
    }),
    ("format_decimal", |a, b, _| {
        let text = a.to_string();
        let digit = text.bytes().rev().nth((b % 20) as usize);
        pair(text.len() as u32, digit.unwrap_or(0).into())
    }),
    ("hex_digit", |a, _, _| {
        char::from(a as u8 & 127).to_digit(16).unwrap_or(255).into()
    }),
    ("is_separator", |a, _, _| {
        b" \t\n,".contains(&(a as u8 & 63)).into()
    }),
    ("count_words", |a, _, _| {
        let (mut words, mut is_quoted, mut was_in_word) = (0, false, false);
        for letter in (0..16).map(|i| b"ab \t,\"c\n"[(a >> (3 * i) & 7) as usize]) {
            is_quoted ^= letter == b'"';
            let is_in_word = is_quoted || !b" \t\n,".contains(&letter);
            words += u64::from(is_in_word && !was_in_word);
            was_in_word = is_in_word;
        }
        words
    }),
    ("encode_utf8", |a, b, _| {
        let (code, mut bytes) = ((a as u32 & 0xfffff) >> (b % 16), [0; 4]);
        match char::from_u32(code) {
            Some(letter) => _ = letter.encode_utf8(&mut bytes),
            // A surrogate, which Rust will not encode.
            None => {
                bytes = [
                    0xed,
                    0x80 | (code >> 6 & 63) as u8,
                    0x80 | (code & 63) as u8,
                    0,
                ]
            }
        }
        u32::from_le_bytes(bytes).into()
    }),
    ("days_in_month", |a, b, _| {
        let year = b % 3000;
        let is_leap = year % if year % 100 == 0 { 400 } else { 4 } == 0;
        [
            31,
            28 + u64::from(is_leap),
            31,
            30,
            31,
            30,
            31,
            31,
            30,
            31,
            30,
            31,
        ][(a % 12) as usize]
    }),
    ("sorting_network", |a, _, _| {
        let mut values = [0, 16, 32, 48].map(|shift| (a >> shift) as i16);
        values.sort();
        (0..4)
            .map(|i| u64::from(values[i] as u16) << (16 * i))
            .sum()
    }),
    ("insertion_sort", |a, _, _| {
        u64::from_le_bytes(sorted_bytes(a))
    }),
    ("shift_array", |a, b, c| {
        let mut bytes = [a, b, c].map(u64::to_le_bytes).concat();
        bytes.copy_within(..(a % 24) as usize, 1);
        bytes[..(b % 8) as usize].fill(c as u8);
        u64::from_le_bytes(std::array::from_fn(|i| bytes[(c % 17) as usize + i]))
    }),
    ("binary_search", |a, _, _| {
        [-70000, -5, 0, 1, 17, 256, 65536, 1 << 30].partition_point(|&bound| bound < a as i32)
            as u64
    }),
    ("three_way", |a, b, c| {
        pair(a.cmp(&b) as u32, (a as i32).cmp(&(c as i32)) as u32)
    }),
    ("keywords", |a, _, _| {
        let letters: [&[u8]; 4] = [b"iewf", b"flho", b"\0sir", b"\0e\0e"];
        let text = (0..4).map(|i| letters[i][(a >> (2 * i) & 3) as usize]);
        let text: Vec<_> = text.take_while(|&letter| letter != 0).collect();
        let words = ["if", "else", "while", "for"];
        let found = words.iter().position(|word| word.as_bytes() == text);
        found.map_or(u64::MAX, |index| index as u64)
    }),
    ("name_length", |a, _, _| {
        let name = ["north", "up", "east", "sideways", ""][(a % 5) as usize];
        pair(name.len() as u32, name.bytes().next().unwrap_or(0).into())
    }),
    ("struct_by_value", |a, b, c| {
        let values = if c & 4 == 0 { [a, b, c] } else { [1, 5, 9] };
        let values = &values.map(|value| value & 0xffff_ffff)[..(c % 4) as usize];
        let sum = b.wrapping_add(values.iter().sum());
        (sum ^ values.iter().max().unwrap_or(&0)) << 1 | u64::from(values.is_sorted())
    }),
    ("linked_list", |a, _, _| u64::from_be_bytes(sorted_bytes(a))),
    ("distinct_digits", |a, b, _| {
        let count = |digit| (0..16).filter(|i| a >> (4 * i) & 15 == digit).count() as u32;
        pair(
            (0..16).map(|digit| count(digit).min(1)).sum(),
            count(b & 15),
        )
    }),
    ("vectors", |a, b, _| {
        let lane = |shift: u32| ((a >> shift) as i16).min((b >> shift) as i16) >> 1;
        (0..4)
            .map(|i| u64::from(lane(16 * i) as u16) << (16 * i))
            .sum()
    }),
    ("any_lane", |a, b, _| {
        (0..4).any(|i| (a ^ b) >> (16 * i) & 3 == 0).into()
    }),
    ("saturate_bytes", |a, b, _| {
        pair(
            (a as u8).saturating_add(b as u8).into(),
            (a as i8).saturating_sub(b as i8) as u32,
        )
    }),
    ("saturate_words", |a, b, _| {
        pair(
            (a as i32).saturating_add(b as i32) as u32,
            (a as u32).saturating_sub(b as u32),
        )
    }),
    ("saturate_product", |a, b, _| {
        (a as i64).saturating_mul(b as i64) as u64
    }),
    ("saturate_float", |a, b, _| {
        pair(
            f32::from_bits(a as u32) as i32 as u32,
            ((b as i32 as f32 / 4.0) as u8).into(),
        )
    }),
    ("carry", |a, b, _| u64::from(a as u32) + u64::from(b as u32)),
    ("borrow", |a, b, _| {
        let (difference, borrow) = (a as u32).overflowing_sub(b as u32);
        pair(borrow.into(), difference)
    }),
    ("wide_product_overflows", shifted_product_overflows),
    ("quotient_overflows", shifted_product_overflows),
    ("short_product_overflows", |a, _, _| {
        (a as u16).overflowing_mul(7).1.into()
    }),
    ("signed_overflows", |a, b, _| {
        flags([
            (a as i32).overflowing_add(b as i32).1,
            (a as i32).overflowing_sub(b as i32).1,
            (a as i32).overflowing_mul(b as i32).1,
            (a as i64).overflowing_add(b as i64).1,
            (a as i64).overflowing_sub(b as i64).1,
            a.overflowing_mul(b).1,
            a.overflowing_add_signed(b as i64).1,
        ])
    }),
    ("triangular_sum", |a, _, _| (0..a >> 58).sum()),
    ("multiply_24", |a, b, c| {
        c.wrapping_add((a & 0xff_ffff) * (b & 0xff_ffff))
    }),
    ("multiply_24_signed", |a, b, c| {
        c.wrapping_add_signed(((a as i64) << 40 >> 40) * ((b as i64) << 40 >> 40))
    }),
    ("greatest_divisor", |a, b, _| {
        let (mut x, mut y) = (a as u32, b as u32);
        while y != 0 {
            (x, y) = (y, x % y);
        }
        x.into()
    }),
    ("modular_power", |a, b, c| {
        let modulus = u64::from(c as u32 | 1);
        (0..b & 15).fold(1 % modulus, |result, _| result * (a % modulus) % modulus)
    }),
    ("through_an_integer", |a, b, _| {
        let x = f32::from(a as i8) / 256.0 - (b & 1) as f32;
        (x as i32 as f32).to_bits().into()
    }),
    ("mask_to_float", |a, b, c| {
        let mask: f32 = if a < b { -1.0 } else { 0.0 };
        pair(mask.to_bits(), f32::from(a < c).to_bits())
    }),
    ("math_edges", |_, _, _| {
        u32::from_le_bytes([1, 0, 1, 0]).into()
    }),
    ("math_of_constants", |_, _, _| pair((-1f32).to_bits(), 2)),
    ("atomic_sum", |a, b, _| {
        let (old, added) = (a as u32 & 0x81ff_ffff, b as u32 & 0x9fff_ffff);
        pair(old, (f32::from_bits(old) + f32::from_bits(added)).to_bits())
    }),
];

fn shifted_product_overflows(a: u64, b: u64, _: u64) -> u64 {
    (a as u32 >> (b & 31)).overflowing_mul(b as u32).1.into()
}

fn sorted_bytes(word: u64) -> [u8; 8] {
    let mut bytes = word.to_le_bytes();
    bytes.sort();
    bytes
}
