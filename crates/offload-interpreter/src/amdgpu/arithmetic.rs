//! What each instruction of the vector ALU computes, for one lane.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use super::division;
use super::value::{Class, F16, F32, I32, Type, U16, U32, U64};
use crate::float::{Format, Rounding};

/// One lane's operands. Integers are extended by their types, and floats are their bits.
#[derive(Clone, Copy)]
pub(super) struct Inputs {
    pub a: i128,
    pub b: i128,
    pub c: i128,
    /// The carry, or the condition.
    pub flag: bool,
    pub lane: usize,
    /// The last type in the mnemonic.
    pub ty: Type,
    /// The format of a result that is a float.
    pub format: Format,
    pub rounding: Rounding,
    pub ieee: bool,
    pub parameter: u32,
}

/// An integer result is exact, and wrapped or clamped later. The bit above a result is its flag.
pub(super) type Compute = fn(&Inputs) -> i128;

#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub compute: Compute,
    pub ty: Type,
    pub parameter: u32,
    pub sources: [Option<Type>; 3],
    /// None if it gives only a flag.
    pub result: Option<Type>,
    pub takes_flag: bool,
    pub gives_flag: bool,
    /// Whether the last source is the destination.
    pub accumulates: bool,
    /// Whether a 16-bit result leaves the register's other half as it is.
    pub keeps_half: bool,
    pub subnormals: Subnormals,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subnormals {
    ByMode,
    Flushed,
    Kept,
}

/// The relations for which a comparison holds are its parameter's bits, in this order.
const FLOAT_PREDICATES: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];
const INTEGER_PREDICATES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];

impl Definition {
    /// `name` is the mnemonic without `v_` and without the encoding's suffix.
    pub fn of(name: &str) -> Option<Self> {
        if let Some(byte) = name.strip_prefix("cvt_f32_ubyte") {
            let convert = |it: &Inputs| it.round(f64::from((it.a >> (8 * it.parameter)) as u8));
            return Some(Self {
                parameter: byte.parse().ok().filter(|&it| it < 4)?,
                ..Self::new(F32, &[U32], convert)
            });
        }
        let (stem, result, ty) = Type::split(name)?;
        let definition = match stem.split_once('_') {
            Some(("cmp" | "cmpx", predicate)) => comparison(predicate, ty),
            _ if stem.starts_with("cvt") => conversion(stem, result, ty),
            _ if ty.is_float() => float(stem, result, ty),
            _ => integer(stem, result, ty),
        }?;
        // These came with gfx9, or changed then. The older ones clear the other half.
        let is_ternary = definition.sources[2].is_some() && !stem.ends_with("legacy");
        Some(Self {
            ty,
            keeps_half: is_ternary || matches!(name, "add_i16" | "sub_i16"),
            ..definition
        })
    }

    fn new(result: Type, sources: &[Type], compute: Compute) -> Self {
        Self {
            compute,
            ty: sources[0],
            parameter: 0,
            sources: std::array::from_fn(|index| sources.get(index).copied()),
            result: Some(result),
            takes_flag: false,
            gives_flag: false,
            accumulates: false,
            keeps_half: false,
            subnormals: Subnormals::ByMode,
        }
    }

    fn flags(self, takes_flag: bool, gives_flag: bool) -> Self {
        Self {
            takes_flag,
            gives_flag,
            ..self
        }
    }

    fn with(self, subnormals: Subnormals) -> Self {
        Self { subnormals, ..self }
    }
}

fn comparison(predicate: &str, ty: Type) -> Option<Definition> {
    let position = |names: &[&str]| names.iter().position(|&name| name == predicate);
    let (definition, parameter) = match (predicate, ty.class) {
        ("class", Class::Float) => {
            let test = Definition::new(ty, &[ty, U32], |it| it.b >> class(it) & 1);
            (test.with(Subnormals::Kept), 0)
        }
        (_, Class::Float) => {
            let compare = |it: &Inputs| it.holds(it.x().partial_cmp(&it.y()));
            let definition = Definition::new(ty, &[ty, ty], compare);
            (definition, position(&FLOAT_PREDICATES)?)
        }
        _ => {
            let definition = Definition::new(ty, &[ty, ty], compare_integers);
            (definition, position(&INTEGER_PREDICATES)?)
        }
    };
    Some(Definition {
        result: None,
        parameter: parameter as u32,
        ..definition.flags(false, true)
    })
}

pub(super) fn compare_integers(it: &Inputs) -> i128 {
    it.holds(Some(it.a.cmp(&it.b)))
}

/// The bit of `v_cmp_class`'s mask that stands for the first operand.
fn class(it: &Inputs) -> u32 {
    let (format, bits) = (it.ty.format(), it.a as u64);
    let magnitude = bits & !format.sign();
    let rank = match magnitude {
        _ if format.is_nan(bits) => return u32::from(bits & format.quiet() != 0),
        0 => 0,
        _ if magnitude & format.infinity() == 0 => 1,
        _ if magnitude < format.infinity() => 2,
        _ => 3,
    };
    if magnitude == bits {
        6 + rank
    } else {
        5 - rank
    }
}

fn conversion(stem: &str, to: Type, from: Type) -> Option<Definition> {
    let unary = |compute| Definition::new(to, &[from], compute);
    let pair = |compute| Definition::new(U32, &[from, from], compute);
    let to_integer = |compute| Definition {
        parameter: to.bits,
        ..unary(compute)
    };
    Some(match (stem, to.class, from.class) {
        ("cvt", Class::Float, Class::Float) => unary(|it| it.round(it.x())),
        ("cvt", Class::Float, _) => unary(|it| it.format.encode_integer(it.a, it.rounding).into()),
        ("cvt", Class::Signed, Class::Float) => {
            to_integer(|it| Type::signed(it.parameter).saturate(it.x() as i128))
        }
        ("cvt", Class::Unsigned, Class::Float) => {
            to_integer(|it| Type::unsigned(it.parameter).saturate(it.x() as i128))
        }
        ("cvt_flr", ..) => unary(|it| I32.saturate(it.x().floor() as i128)),
        ("cvt_rpi", ..) => unary(|it| I32.saturate((it.x() + 0.5).floor() as i128)),
        ("cvt_pk", _, Class::Signed | Class::Unsigned) => pair(|it| {
            let half = Type { bits: 16, ..it.ty };
            pack(half.saturate(it.a), half.saturate(it.b))
        }),
        ("cvt_pkrtz", ..) => pair(|it| {
            let half = |value| Format::F16.encode(value, Rounding::TowardZero).into();
            pack(half(it.x()), half(it.y()))
        }),
        _ => return None,
    })
}

fn integer(stem: &str, result: Type, ty: Type) -> Option<Definition> {
    let unary = |compute| Definition::new(result, &[ty], compute);
    let binary = |compute| Definition::new(result, &[ty, ty], compute);
    let ternary = |compute| Definition::new(result, &[ty, ty, result], compute);
    let count = Type::unsigned(ty.bits.min(32));
    let shift = |compute| Definition::new(result, &[count, ty], compute);
    let on_elements = |compute| Definition::new(result, &[U32, U32, result], compute);
    Some(match stem {
        "mov" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" => unary(|it| it.a),
        "cndmask" => binary(|it| if it.flag { it.b } else { it.a }).flags(true, false),

        "add" => binary(|it| it.a + it.b),
        "sub" => binary(|it| it.a - it.b),
        "subrev" => binary(|it| it.b - it.a),
        "add_co" => binary(|it| it.a + it.b).flags(false, true),
        "sub_co" => binary(|it| it.a - it.b).flags(false, true),
        "subrev_co" => binary(|it| it.b - it.a).flags(false, true),
        "addc_co" => binary(|it| it.a + it.b + i128::from(it.flag)).flags(true, true),
        "subb_co" => binary(|it| it.a - it.b - i128::from(it.flag)).flags(true, true),
        "subbrev_co" => binary(|it| it.b - it.a - i128::from(it.flag)).flags(true, true),
        "add3" => ternary(|it| it.a + it.b + it.c),
        "mul" | "mul_lo" if ty.bits < 64 => binary(|it| it.a * it.b),
        "mul_hi" if ty.bits < 64 => binary(|it| (it.a * it.b) >> 32),
        "mad" | "mad_legacy" if ty.bits < 64 => {
            ternary(|it| it.a * it.b + it.c).flags(false, result.bits == 64)
        }
        "dot2" | "dot4" | "dot8" | "dot2c" | "dot4c" | "dot8c" if ty.bits < 32 => Definition {
            accumulates: stem.ends_with('c'),
            ..on_elements(|it| it.c + it.elements().map(|(a, b)| a * b).sum::<i128>())
        },
        "sad" => Definition::new(U32, &[U32; 3], |it| {
            it.c + it.elements().map(|(a, b)| (a - b).abs()).sum::<i128>()
        }),

        "min" => binary(|it| it.a.min(it.b)),
        "max" => binary(|it| it.a.max(it.b)),
        "min3" => ternary(|it| it.a.min(it.b).min(it.c)),
        "max3" => ternary(|it| it.a.max(it.b).max(it.c)),
        "med3" => ternary(|it| it.c.clamp(it.a.min(it.b), it.a.max(it.b))),

        "not" => unary(|it| !it.a),
        "and" => binary(|it| it.a & it.b),
        "or" => binary(|it| it.a | it.b),
        "xor" => binary(|it| it.a ^ it.b),
        "xnor" => binary(|it| !(it.a ^ it.b)),
        "or3" => ternary(|it| it.a | it.b | it.c),
        "and_or" => ternary(|it| it.a & it.b | it.c),
        "xad" => ternary(|it| (it.a ^ it.b) + it.c),

        "lshlrev" => shift(|it| it.b << it.count(it.a)),
        "lshrrev" | "ashrrev" => shift(|it| it.b >> it.count(it.a)),
        "lshl_add" if ty == U64 => Definition::new(U64, &[U64, U32, U64], |it| match it.b & 7 {
            count @ ..=4 => (it.a << count) + it.c,
            _ => it.a + it.c,
        }),
        "lshl_add" => ternary(|it| (it.a << it.count(it.b)) + it.c),
        "lshl_or" => ternary(|it| it.a << it.count(it.b) | it.c),
        "add_lshl" => ternary(|it| (it.a + it.b) << it.count(it.c)),
        "alignbit" => ternary(|it| (it.a << 32 | it.b) >> it.count(it.c)),
        "alignbyte" => ternary(|it| (it.a << 32 | it.b) >> (8 * (it.c & 3))),

        "bfe" => ternary(|it| bit_field(it, it.count(it.b), it.count(it.c))),
        "bfi" => ternary(|it| it.a & it.b | !it.a & it.c),
        "bfm" => binary(bit_mask),
        "bfrev" => unary(reverse_bits),
        "ffbh" => unary(leading_bits),
        "ffbl" => unary(lowest_one),
        "bcnt" => binary(|it| i128::from(it.a.count_ones()) + it.b),
        "mbcnt_lo" => binary(|it| it.ones_below_lane(it.a) + it.b),
        "mbcnt_hi" => binary(|it| it.ones_below_lane(it.a << 32) + it.b),
        "sat_pk" => Definition::new(U32, &[U32], |it| {
            let byte = |half: i128| Type::unsigned(8).saturate((half as i16).into());
            byte(it.a >> 16) << 8 | byte(it.a)
        }),
        "perm" => ternary(permute_bytes),
        _ => return None,
    })
}

fn float(stem: &str, result: Type, ty: Type) -> Option<Definition> {
    let unary = |compute| Definition::new(result, &[ty], compute);
    let binary = |compute| Definition::new(result, &[ty, ty], compute);
    let ternary = |compute| Definition::new(result, &[ty, ty, ty], compute);
    let approximate = |compute| match ty {
        F32 => unary(compute).with(Subnormals::Flushed),
        _ => unary(compute),
    };
    let definition = match stem {
        "add" => binary(|it| it.format.add(it.x(), it.y(), it.rounding).into()),
        "sub" => binary(|it| it.format.add(it.x(), -it.y(), it.rounding).into()),
        "subrev" => binary(|it| it.format.add(it.y(), -it.x(), it.rounding).into()),
        "mul" => binary(|it| it.format.mul(it.x(), it.y(), it.rounding).into()),
        "fma" | "fma_legacy" | "fmac" | "fmaak" | "fmamk" => {
            ternary(|it| it.format.fma(it.x(), it.y(), it.z(), it.rounding).into())
        }
        "fma_mix" | "fma_mixlo" | "fma_mixhi" => ternary(mixed_fma),
        "mad" | "mac" | "madak" | "madmk" => ternary(|it| {
            let product = it.format.flush(it.format.mul(it.x(), it.y(), it.rounding));
            let product = it.format.decode(product);
            it.format.add(product, it.z(), it.rounding).into()
        })
        .with(Subnormals::Flushed),
        "ldexp" => {
            let power = Type::signed(ty.bits.min(32));
            let scale = |it: &Inputs| it.format.scale(it.x(), it.b as i32, it.rounding).into();
            Definition::new(result, &[ty, power], scale)
        }

        "min" => binary(|it| it.min(it.a, it.b)),
        "max" => binary(|it| it.max(it.a, it.b)),
        "min3" => ternary(|it| it.min(it.min(it.a, it.b), it.c)),
        "max3" => ternary(|it| it.max(it.max(it.a, it.b), it.c)),
        "med3" => ternary(median),

        "trunc" => unary(|it| it.round(it.x().trunc())),
        "ceil" => unary(|it| it.round(it.x().ceil())),
        "floor" => unary(|it| it.round(it.x().floor())),
        "rndne" => unary(|it| it.round(it.x().round_ties_even())),
        "fract" => unary(|it| {
            let fraction = it.format.add(it.x(), -it.x().floor(), it.rounding);
            i128::from(fraction) - i128::from(it.format.decode(fraction) == 1.0)
        }),
        "frexp_mant" => unary(|it| {
            it.format
                .scale(it.x(), -exponent(it.x()), it.rounding)
                .into()
        }),
        "frexp_exp" => unary(|it| exponent(it.x()).into()),

        "rcp" | "rcp_iflag" => approximate(|it| it.round(it.x().recip())),
        "sqrt" => approximate(|it| it.round(it.x().sqrt())),
        "rsq" => approximate(|it| it.round(it.x().sqrt().recip())),
        "exp" => approximate(|it| it.round(it.x().exp2())),
        "log" => approximate(|it| it.round(it.x().log2())),
        "sin" => unary(|it| it.round(sine_of_turns(it.x()))),
        "cos" => unary(|it| it.round(sine_of_turns(0.25 - (it.x() % 1.0).abs()))),

        "div_scale" => ternary(division::scale).flags(false, true),
        "div_fmas" => ternary(division::fmas).flags(true, false),
        "div_fixup" => ternary(division::fixup),
        "pack" if ty == F16 => binary(|it| pack(it.a, it.b)),
        "dot2" | "dot2c" if ty == F16 => Definition::new(result, &[U32, U32, result], |it| {
            let half = |bits: i128| Format::F16.decode(Format::F16.flush(bits as u64));
            let products = it.elements().map(|(a, b)| half(a) * half(b));
            it.round(products.fold(Format::F32.decode(it.c as u64), |sum, it| sum + it))
        })
        .with(Subnormals::Flushed),
        _ => return None,
    };
    Some(Definition {
        accumulates: matches!(stem, "fmac" | "mac" | "dot2c"),
        ..definition
    })
}

impl Inputs {
    pub fn new(ty: Type) -> Self {
        Self {
            a: 0,
            b: 0,
            c: 0,
            flag: false,
            lane: 0,
            ty,
            format: ty.format(),
            rounding: Rounding::NearestEven,
            ieee: true,
            parameter: 0,
        }
    }

    #[inline]
    pub fn x(&self) -> f64 {
        self.ty.format().decode(self.a as u64)
    }

    #[inline]
    pub fn y(&self) -> f64 {
        self.ty.format().decode(self.b as u64)
    }

    #[inline]
    pub fn z(&self) -> f64 {
        self.ty.format().decode(self.c as u64)
    }

    #[inline]
    pub fn round(&self, value: f64) -> i128 {
        self.format.encode(value, self.rounding).into()
    }

    /// The bits of `operand` that count a shift.
    #[inline]
    pub fn count(&self, operand: i128) -> u32 {
        operand as u32 & (self.ty.bits - 1)
    }

    #[inline]
    fn holds(&self, relation: Option<Ordering>) -> i128 {
        let bit = relation.map_or(3, |it| it as i32 + 1);
        (self.parameter >> bit & 1).into()
    }

    fn ones_below_lane(&self, mask: i128) -> i128 {
        (mask & ((1 << self.lane) - 1)).count_ones().into()
    }

    /// The elements that the first two operands are packed from.
    fn elements(&self) -> impl Iterator<Item = (i128, i128)> {
        let element = |word: i128, shift| self.ty.extend((word >> shift) as u64);
        let shifts = (0..32).step_by(self.ty.bits as usize);
        shifts.map(move |shift| (element(self.a, shift), element(self.b, shift)))
    }

    pub fn min(&self, a: i128, b: i128) -> i128 {
        self.extreme(a as u64, b as u64, Ordering::Less).into()
    }

    pub fn max(&self, a: i128, b: i128) -> i128 {
        self.extreme(a as u64, b as u64, Ordering::Greater).into()
    }

    fn extreme(&self, a: u64, b: u64, wanted: Ordering) -> u64 {
        let format = self.format;
        let signals = |bits: &u64| self.ieee && format.is_nan(*bits) && bits & format.quiet() == 0;
        match [a, b].into_iter().find(signals) {
            Some(nan) => nan | format.quiet(),
            None if format.is_nan(a) => b,
            None if format.is_nan(b) => a,
            None if format.decode(a).total_cmp(&format.decode(b)) == wanted => a,
            None => b,
        }
    }
}

/// The parameter has a bit for each operand that is `f16`.
fn mixed_fma(it: &Inputs) -> i128 {
    let [a, b, c] = [(0, it.a), (1, it.b), (2, it.c)].map(|(index, bits)| {
        let is_half = it.parameter >> index & 1 == 1;
        if is_half { F16 } else { F32 }.format().decode(bits as u64)
    });
    it.round(Format::F32.decode(Format::F32.fma(a, b, c, it.rounding)))
}

fn median(it: &Inputs) -> i128 {
    let (low, high) = (it.min(it.a, it.b), it.max(it.a, it.b));
    match it.x().is_nan() || it.y().is_nan() || it.z().is_nan() {
        true => it.min(low, it.c),
        false => it.max(low, it.min(high, it.c)),
    }
}

/// The exponent that C's `frexp` gives.
fn exponent(value: f64) -> i32 {
    let (field, bits) = (value.to_bits() >> 52 & 0x7FF, value.abs().to_bits());
    match field {
        _ if value == 0.0 || !value.is_finite() => 0,
        0 => bits.ilog2() as i32 - 1073,
        _ => field as i32 - 1022,
    }
}

fn sine_of_turns(turns: f64) -> f64 {
    // Within a quarter turn of zero, the zeros are exact.
    let near = turns - turns.round_ties_even();
    match near.abs() {
        _ if turns == 0.0 => turns,
        ..=0.25 => (near * TAU).sin(),
        _ => ((0.5f64.copysign(near) - near) * TAU).sin(),
    }
}

pub(super) fn pack(low: i128, high: i128) -> i128 {
    U16.extend(high as u64) << 16 | U16.extend(low as u64)
}

pub(super) fn bit_field(it: &Inputs, offset: u32, width: u32) -> i128 {
    match width.min(it.ty.bits) {
        0 => 0,
        bits => Type { bits, ..it.ty }.extend((it.a >> offset) as u64),
    }
}

pub(super) fn bit_mask(it: &Inputs) -> i128 {
    ((1 << it.count(it.a)) - 1) << it.count(it.b)
}

pub(super) fn reverse_bits(it: &Inputs) -> i128 {
    ((it.a as u64).reverse_bits() >> (64 - it.ty.bits)).into()
}

/// How many bits at the top are zeros, or copies of the sign. It is -1 if all are.
pub(super) fn leading_bits(it: &Inputs) -> i128 {
    let highest = it.a.max(!it.a).checked_ilog2();
    highest.map_or(-1, |bit| (it.ty.bits - 1 - bit).into())
}

pub(super) fn lowest_one(it: &Inputs) -> i128 {
    match it.a {
        0 => -1,
        bits => bits.trailing_zeros().into(),
    }
}

fn permute_bytes(it: &Inputs) -> i128 {
    let bytes = ((it.a << 32 | it.b) as u64).to_le_bytes();
    let select = |selector: u8| match usize::from(selector) {
        index @ ..8 => bytes[index],
        index @ 8..12 => (bytes[2 * (index - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xFF,
    };
    u32::from_le_bytes((it.c as u32).to_le_bytes().map(select)).into()
}
