//! The methods of each integer type, and code from which LLVM makes integers of other widths.

use std::marker::PhantomData;

use super::functions::{Function, Results};

/// `T`, and the signed type of its size.
pub struct Integers<T>(PhantomData<T>);

macro_rules! integers {
    ($($Unsigned:ty, $Signed:ty);*) => {$(
        impl Function for Integers<$Unsigned> {
            fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
                let wide = |high: u64, low: u64| (u128::from(high) << 64 | u128::from(low)) >> (c & 64);
                let (x, y) = (wide(b, a) as $Unsigned, wide(c, b) as $Unsigned);
                let by = (c >> 8) as u32;
                integers!(@both results, x, y, by);
                results.exact(x.count_ones());
                results.exact(x.leading_zeros());
                results.exact(x.trailing_zeros());
                results.exact(x.leading_ones());
                results.exact(x.swap_bytes());
                results.exact(x.reverse_bits());
                results.exact(x.rotate_left(by));
                results.exact(x.rotate_right(by));
                results.exact(x.rotate_left(3));
                results.exact(x.wrapping_shl(by));
                results.exact(x << 5 | y >> (<$Unsigned>::BITS - 5));
                results.exact(x & !y ^ (x | y >> 1));
                results.exact(x.is_power_of_two());
                results.exact(x.checked_next_power_of_two());
                results.exact(x.checked_ilog2());
                results.exact(x.checked_add_signed(y as $Signed));

                let (x, y) = (x as $Signed, y as $Signed);
                integers!(@both results, x, y, by);
                results.exact(x.wrapping_abs());
                results.exact(x.signum());
                results.exact(x.checked_neg());
                results.exact(x.checked_rem_euclid(y));
            }
        }
    )*};
    (@both $results:ident, $x:ident, $y:ident, $by:ident) => {
        $results.exact($x.overflowing_add($y));
        $results.exact($x.overflowing_sub($y));
        $results.exact($x.overflowing_mul($y));
        $results.exact($x.checked_mul($y >> ($by % 8)));
        $results.exact($x.saturating_add($y));
        $results.exact($x.saturating_sub($y));
        $results.exact($x.saturating_mul($y));
        $results.exact($x.checked_div($y));
        $results.exact($x.checked_rem($y));
        $results.exact($x / 7);
        $results.exact($x.wrapping_shr($by));
        $results.exact($x.checked_shr($by % 256));
        $results.exact($x.wrapping_pow($by % 8));
        $results.exact($x.min($y));
        $results.exact($x.max($y));
        $results.exact($x.clamp(3, 100));
        $results.exact($x.cmp(&$y) as i8);
        $results.exact($x.abs_diff($y));
        $results.exact($x.midpoint($y));
        $results.exact($x as f32);
        $results.exact($x as f64);
    };
}
integers!(u8, i8; u16, i16; u32, i32; u64, i64; u128, i128);

pub struct Fields;

impl Function for Fields {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        let bytes = a.to_le_bytes();
        let ([x, y, z, ..], [.., last]) = (bytes, b.to_le_bytes());
        results.exact(u32::from_be_bytes([0, x, y, z]));
        results.exact(i32::from_le_bytes([last, x, y, z]) >> 8);
        results.exact(bytes[..3] == b.to_le_bytes()[..3]);
        results.exact(bytes[1..] < b.to_le_bytes()[1..]);
        results.exact((a.reverse_bits() >> 60) + 17 * (b.reverse_bits() >> 54));
        results.exact(c.swap_bytes() >> 16);
        results.exact((a as i64) << 59 >> 59 < a as i64 >> 40);
        results.exact(c.wrapping_add((a & 0xff_ffff) * (b & 0xff_ffff)));
        results.exact(c.wrapping_add_signed(((a as i64) << 40 >> 40) * ((b as i64) << 40 >> 40)));
        // A sum in closed form needs one more bit than its terms have.
        results.exact((0..a >> 56).fold(0, u64::wrapping_add));
        results.exact((0..a as u32 >> 26).fold(0u32, |sum, i| sum.wrapping_add(i.wrapping_mul(i))));
        results.exact((0..b >> 58).fold(0u64, |sum, i| sum.wrapping_add(i.wrapping_pow(3))));
        // These can overflow as far as rustc knows.
        results.exact(u128::from(a) * u128::from(b) + u128::from(c));
        results.exact((i128::from(a as i64) * i128::from(b as i64)) >> 64);
        results.exact((u128::from(a) * u128::from(b) % u128::from(c | 1)) as u64);
        results.exact(a.isqrt());
        results.exact((b as u32).checked_ilog10());
        results.exact(a.div_ceil(b | 1));
        results.exact(a as i8 as u64 ^ b as u16 as i64 as u64 ^ c as i32 as u64);
        results.exact(char::from_u32(a as u32 & 0x1f_ffff));
        results.exact(char::from(x).to_digit(16));
        results.exact(-i32::from(a < b) as f32);
    }
}
