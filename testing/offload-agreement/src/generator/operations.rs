//! What a generated statement can compute, as C text and as Rust.
//!
//! An operation takes `$a`, `$b` and `$c` of one type `$T`, and its result is converted to `$T`. It
//! is defined for all operands. `$B` is the unsigned type of the same width, `$W` that width, and
//! `$U` is `$B` or `u32`, whichever is wider. `$f` and `$l` end the names of math functions and of
//! builtins.

use fastrand::Rng;

use super::types::Type;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Integer(&'static Row<i128>),
    Float(&'static Row<f64>),
}

type Row<N> = (&'static str, fn(N, N, N, Type) -> N);

impl Operation {
    pub fn random(rng: &mut Rng, ty: Type) -> Self {
        fn choose<N>(rng: &mut Rng, tables: &[&'static [Row<N>]]) -> &'static Row<N> {
            let table = tables[rng.usize(..tables.len())];
            &table[rng.usize(..table.len())]
        }
        match ty {
            Type::Float(64) if rng.u8(..8) == 0 => Self::Float(choose(rng, &[DOUBLE_ONLY])),
            Type::Float(_) => Self::Float(choose(rng, &[FLOAT])),
            _ => Self::Integer(choose(rng, &[ARITHMETIC, COMPARISONS, OVERFLOW, BITS])),
        }
    }

    /// A comparison, for a branch.
    pub fn random_test(rng: &mut Rng, ty: Type) -> Self {
        match ty {
            Type::Float(_) => Self::Float(&FLOAT[rng.usize(..TESTS)]),
            _ => Self::Integer(&COMPARISONS[rng.usize(..TESTS)]),
        }
    }

    pub fn write(self, ty: Type, [a, b, c]: [String; 3]) -> String {
        let (Self::Integer(&(text, _)) | Self::Float(&(text, _))) = self;
        let bits = ty.bits();
        let names = [
            ("$MAX", format!("(($T){}u)", ty.max())),
            ("$MIN", format!("(($T){}u)", ty.min().unsigned_abs())),
            ("$T", ty.name()),
            ("$B", format!("u{bits}")),
            ("$U", format!("u{}", bits.max(32))),
            ("$W", bits.to_string()),
            ("$f", if bits == 32 { "f" } else { "" }.into()),
            ("$l", if bits == 64 { "ll" } else { "" }.into()),
            ("$a", a),
            ("$b", b),
            ("$c", c),
        ];
        let text = format!("($T)({text})");
        (names.iter()).fold(text, |text, (name, value)| text.replace(name, value))
    }

    /// A `double` holds enough of any of these results that rounding it again to `float` is right.
    pub fn evaluate(self, ty: Type, operands: [u64; 3]) -> u64 {
        match self {
            Self::Integer((_, function)) => {
                let [a, b, c] = operands.map(|value| ty.integer(value));
                ty.wrap(function(a, b, c, ty))
            }
            Self::Float((_, function)) => {
                let [a, b, c] = operands.map(|value| ty.float(value));
                ty.round(function(a, b, c, ty))
            }
        }
    }
}

/// How many of the first rows of [`COMPARISONS`] and [`FLOAT`] are plain comparisons.
const TESTS: usize = 6;

fn unsigned(a: i128, ty: Type) -> u64 {
    Type::Unsigned(ty.bits()).wrap(a)
}

fn count(b: i128, ty: Type) -> u32 {
    b as u32 % ty.bits()
}

fn overflows(exact: i128, ty: Type) -> i128 {
    (exact != saturate(exact, ty)).into()
}

fn saturate(exact: i128, ty: Type) -> i128 {
    exact.clamp(ty.min(), ty.max())
}

fn rotate_left(a: i128, count: u32, ty: Type) -> i128 {
    let a = i128::from(unsigned(a, ty));
    a << count | a >> (ty.bits() - count)
}

#[rustfmt::skip]
const ARITHMETIC: &[Row<i128>] = &[
    ("$a", |a, _, _, _| a),
    ("($U)$a + ($U)$b", |a, b, _, _| a + b),
    ("($U)$a - ($U)$b", |a, b, _, _| a - b),
    ("($U)$a * ($U)$b", |a, b, _, _| a.wrapping_mul(b)),
    ("($U)$a * ($U)$b + ($U)$c", |a, b, c, _| a.wrapping_mul(b).wrapping_add(c)),
    ("-($U)$a", |a, _, _, _| -a),
    ("$b == 0 || ($a == $MIN && $b == ($T)-1) ? $a : $a / $b", |a, b, _, _| a.checked_div(b).unwrap_or(a)),
    ("$b == 0 || ($a == $MIN && $b == ($T)-1) ? 0 : $a % $b", |a, b, _, _| a.checked_rem(b).unwrap_or(0)),
    ("$a / 10", |a, _, _, _| a / 10),
    ("$a % 7", |a, _, _, _| a % 7),
    ("$a / 8 + $b % 4", |a, b, _, _| a / 8 + b % 4),
    ("($a & $b) + (($a ^ $b) >> 1)", |a, b, _, _| (a + b) >> 1),
    ("(u64)(u32)$a * (u32)$b >> 32", |a, b, _, _| (i128::from(a as u32) * i128::from(b as u32)) >> 32),
    ("(i64)(i32)$a * (i32)$b >> 32", |a, b, _, _| (i128::from(a as i32) * i128::from(b as i32)) >> 32),
    // Loops that have a closed form, which needs more bits than the type has.
    ("({ $U s = 0; for ($B j = 0; j < ($B)$a >> ($W - 4); j++) s += j; s; })", |a, _, _, t| (0..unsigned(a, t) >> (t.bits() - 4)).sum::<u64>().into()),
    ("({ $T s = 0; for ($T j = 0; j < $a % 7; j++) s += j * j; s; })", |a, _, _, _| (0..a % 7).map(|j| j * j).sum()),
];

#[rustfmt::skip]
const COMPARISONS: &[Row<i128>] = &[
    ("$a < $b", |a, b, _, _| (a < b).into()),
    ("$a <= $b", |a, b, _, _| (a <= b).into()),
    ("$a > $b", |a, b, _, _| (a > b).into()),
    ("$a >= $b", |a, b, _, _| (a >= b).into()),
    ("($a & 3) == ($b & 3)", |a, b, _, _| (a & 3 == b & 3).into()),
    ("$a != $b", |a, b, _, _| (a != b).into()),
    ("!$a", |a, _, _, _| (a == 0).into()),
    ("$a < $b ? -1 : 0", |a, b, _, _| -i128::from(a < b)),
    ("($a > $b) - ($a < $b)", |a, b, _, _| (a - b).signum()),
    ("$a < $b && $b < $c", |a, b, c, _| (a < b && b < c).into()),
    ("($a < $b) != ($b < $c)", |a, b, c, _| ((a < b) != (b < c)).into()),
    ("($a < $b) > ($b < $c)", |a, b, c, _| (a < b && b >= c).into()),
    ("(bool)($a & 1) + (bool)($b & 1)", |a, b, _, _| (a & 1) + (b & 1)),
    ("$a & 1 ? $b : $c", |a, b, c, _| if a & 1 == 1 { b } else { c }),
    ("$a < $b ? $a : $b", |a, b, _, _| a.min(b)),
    ("$a > $b ? $a : $b", |a, b, _, _| a.max(b)),
    ("$a < 3 ? 3 : $a > 100 ? 100 : $a", |a, _, _, _| a.clamp(3, 100)),
    ("$a > 0 ? ($U)$a : -($U)$a", |a, _, _, _| a.abs()),
    ("$a > $b ? ($U)$a - ($U)$b : ($U)$b - ($U)$a", |a, b, _, _| (a - b).abs()),
    ("$a == 1 || $a == 9 || $a == 10 || $a == 32 || $a == 100", |a, _, _, _| [1, 9, 10, 32, 100].contains(&a).into()),
];

#[rustfmt::skip]
const OVERFLOW: &[Row<i128>] = &[
    ("({ $T r; __builtin_add_overflow($a, $b, &r); })", |a, b, _, t| overflows(a + b, t)),
    ("({ $T r; __builtin_sub_overflow($a, $b, &r); })", |a, b, _, t| overflows(a - b, t)),
    ("({ $T r; __builtin_mul_overflow($a, $b, &r); })", |a, b, _, t| overflows(a.saturating_mul(b), t)),
    ("({ $T r; __builtin_add_overflow($a, $b, &r) ? $c : r; })", |a, b, c, t| if overflows(a + b, t) == 1 { c } else { a + b }),
    ("({ $T r; __builtin_sub_overflow($a, $b, &r) ? $c : r; })", |a, b, c, t| if overflows(a - b, t) == 1 { c } else { a - b }),
    ("({ $T r; __builtin_mul_overflow($a, $b, &r) ? $c : r; })", |a, b, c, t| if overflows(a.saturating_mul(b), t) == 1 { c } else { a * b }),
    ("({ $T r; __builtin_add_overflow($a, (i32)$b, &r); })", |a, b, _, t| overflows(a + i128::from(b as i32), t)),
    ("({ $B s = ($B)$a + ($B)$b; ($U)s + (s < ($B)$a); })", |a, b, _, t| a + b + ((i128::from(unsigned(a, t)) + i128::from(unsigned(b, t))) >> t.bits())),
    ("($U)$a - ($U)$b - (($B)$a < ($B)$b)", |a, b, _, t| a - b - i128::from(unsigned(a, t) < unsigned(b, t))),
    ("($B)$b && ($B)$a > ($B)-1 / ($B)$b", |a, b, _, t| ((u128::from(unsigned(a, t)) * u128::from(unsigned(b, t))) >> t.bits() != 0).into()),
    ("(u64)(u32)$a * (u32)$b > UINT32_MAX", |a, b, _, _| (a as u32).checked_mul(b as u32).is_none().into()),
    ("({ i64 s = (i64)(i32)$a + (i32)$b; s != (i32)s; })", |a, b, _, _| (a as i32).checked_add(b as i32).is_none().into()),
    ("$b > 0 ? ($a > $MAX - $b ? $MAX : $a + $b) : $a < $MIN - $b ? $MIN : $a + $b", |a, b, _, t| saturate(a + b, t)),
    ("({ $T r; __builtin_sub_overflow($a, $b, &r) ? ($b > 0 ? $MIN : $MAX) : r; })", |a, b, _, t| saturate(a - b, t)),
    ("({ $B s = ($B)$a + ($B)$b; s < ($B)$a ? ($B)-1 : s; })", |a, b, _, t| saturate(i128::from(unsigned(a, t)) + i128::from(unsigned(b, t)), Type::Unsigned(t.bits()))),
    ("({ i32 s = (i16)$a + (i16)$b; s > 32767 ? 32767 : s < -32768 ? -32768 : s; })", |a, b, _, _| (a as i16).saturating_add(b as i16).into()),
    ("$a > $b ? ($U)$a - ($U)$b : 0", |a, b, _, _| (a - b).max(0)),
];

#[rustfmt::skip]
const BITS: &[Row<i128>] = &[
    ("$a & $b", |a, b, _, _| a & b),
    ("$a | $b", |a, b, _, _| a | b),
    ("$a ^ $b", |a, b, _, _| a ^ b),
    ("~$a", |a, _, _, _| !a),
    ("($a & $c) | ($b & ~$c)", |a, b, c, _| (a & c) | (b & !c)),
    ("($U)$a << ($b & ($W - 1))", |a, b, _, t| a << count(b, t)),
    ("$a >> ($b & ($W - 1))", |a, b, _, t| a >> count(b, t)),
    ("$a >> 3 & 7", |a, _, _, _| a >> 3 & 7),
    ("(i32)((u32)$a << 27) >> 27", |a, _, _, _| ((a as i32) << 27 >> 27).into()),
    ("($U)$a & -($U)$a", |a, _, _, _| a & -a),
    ("(($U)$a & (($U)$a - 1)) == 0", |a, _, _, t| ((a as u64) << (64 - t.bits().max(32))).count_ones().le(&1).into()),
    ("($U)$a << ($b & ($W - 1)) | ($B)$a >> (-($U)$b & ($W - 1))", |a, b, _, t| rotate_left(a, count(b, t), t)),
    ("($B)$a >> ($b & ($W - 1)) | ($U)$a << (-($U)$b & ($W - 1))", |a, b, _, t| rotate_left(a, count(-b, t), t)),
    ("($U)$a << 5 | ($B)$b >> ($W - 5)", |a, b, _, t| a << 5 | i128::from(unsigned(b, t) >> (t.bits() - 5))),
    ("__builtin_popcount$l(($B)$a)", |a, _, _, t| unsigned(a, t).count_ones().into()),
    ("__builtin_parity$l(($B)$a)", |a, _, _, t| (unsigned(a, t).count_ones() % 2).into()),
    ("$a ? __builtin_clz$l(($B)$a) - (8 * sizeof($U) - $W) : $W", |a, _, _, t| (unsigned(a, t).leading_zeros() - (64 - t.bits())).into()),
    ("$a ? __builtin_ctz$l(($B)$a) : $W", |a, _, _, t| a.trailing_zeros().min(t.bits()).into()),
    ("__builtin_bswap64(($B)$a) >> (64 - $W)", |a, _, _, t| (unsigned(a, t).swap_bytes() >> (64 - t.bits())).into()),
    ("(u16)$a >> 8 | (u16)((u16)$a << 8)", |a, _, _, _| (a as u16).swap_bytes().into()),
    ("($a & 1) << 3 | ($a & 2) << 1 | ($a & 4) >> 1 | ($a & 8) >> 3", |a, _, _, _| ((a as u8).reverse_bits() >> 4).into()),
    ("({ $T n = 0; for ($B x = $a & 0x5a; x; x &= x - 1) n++; n; })", |a, _, _, _| (a & 0x5a).count_ones().into()),
];

/// A product is tested before it is used, which keeps compilers from fusing it with an addition.
fn unfused(x: f64) -> f64 {
    if x.is_nan() { 1.0 } else { x }
}

#[rustfmt::skip]
const FLOAT: &[Row<f64>] = &[
    ("$a < $b", |a, b, _, _| (a < b).into()),
    ("$a >= $b", |a, b, _, _| (a >= b).into()),
    ("!($a > $b)", |a, b, _, _| 1.0 - f64::from(a > b)),
    ("$a == $b", |a, b, _, _| (a == b).into()),
    ("$a != $b", |a, b, _, _| (a != b).into()),
    ("$a < $b || $a > $b", |a, b, _, _| a.partial_cmp(&b).is_some_and(|order| order.is_ne()).into()),
    ("$a < $b ? -1 : 0", |a, b, _, _| if a < b { -1.0 } else { 0.0 }),
    ("($a > 0) - ($a < 0)", |a, _, _, _| f64::from(a > 0.0) - f64::from(a < 0.0)),
    ("$a < $b ? $a : $b", |a, b, _, _| if a < b { a } else { b }),
    ("$a > $b ? $a : $b", |a, b, _, _| if a > b { a } else { b }),
    ("$a < 0 ? -$a : $a", |a, _, _, _| if a < 0.0 { -a } else { a }),
    ("isnan($a) + 2 * isinf($b) + 4 * isfinite($c)", |a, b, c, _| f64::from(a.is_nan()) + 2.0 * f64::from(b.is_infinite()) + 4.0 * f64::from(c.is_finite())),
    ("$a", |a, _, _, _| a),
    ("-$a", |a, _, _, _| -a),
    ("$a + $b", |a, b, _, _| a + b),
    ("$a - $b", |a, b, _, _| a - b),
    ("({ $T p = $a * $b; isnan(p) ? 1 : p; })", |a, b, _, _| unfused(a * b)),
    ("fma$f($a, $b, $c)", |a, b, c, t| if t.bits() == 32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) }),
    ("fabs$f($a)", |a, _, _, _| a.abs()),
    ("floor$f($a)", |a, _, _, _| a.floor()),
    ("ceil$f($a)", |a, _, _, _| a.ceil()),
    ("trunc$f($a)", |a, _, _, _| a.trunc()),
    ("round$f($a)", |a, _, _, _| a.round()),
    ("rint$f($a)", |a, _, _, _| a.round_ties_even()),
    ("isnan($b) ? $a : copysign$f($a, $b)", |a, b, _, _| if b.is_nan() { a } else { a.copysign(b) }),
];

/// Intel's GPUs need not round these correctly in `float`.
#[rustfmt::skip]
const DOUBLE_ONLY: &[Row<f64>] = &[
    ("({ $T q = $a / $b; isnan(q) ? 1 : q; })", |a, b, _, _| unfused(a / b)),
    ("sqrt($a)", |a, _, _, _| a.sqrt()),
];
