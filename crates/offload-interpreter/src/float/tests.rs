//! Every format and rounding mode, against the port of LLVM's `APFloat`.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, StatusAnd};

use super::{Format, Rounding};

const MODES: [(Rounding, Round); 4] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::TowardZero, Round::TowardZero),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::Up, Round::TowardPositive),
];

/// Values of few set bits, with exponents at the ends of the range and near 1.
fn values(format: Format) -> Vec<u64> {
    let unit = 1 << format.fraction_bits();
    let (last, one) = (format.infinity() / unit, format.infinity() / unit / 2);
    let below_last_place = one - u64::from(format.fraction_bits()) - 1;
    let exponents = [
        0,
        1,
        one / 2,
        below_last_place,
        one,
        one + 1,
        last - 1,
        last,
    ];
    let fractions = [0, 1, unit / 2, unit / 3, unit - 1];
    let magnitudes = exponents
        .iter()
        .flat_map(|it| fractions.map(|fraction| it * unit + fraction));
    magnitudes.flat_map(|it| [it, it | format.sign()]).collect()
}

fn check<F: Float + FloatConvert<Quad>>(format: Format)
where
    Double: FloatConvert<F>,
{
    let values = values(format);
    let both = |bits: &u64| (format.decode(*bits), F::from_bits((*bits).into()));
    for (ours, theirs) in MODES {
        let same = |what: &str, of: &[f64], found: u64, expected: StatusAnd<F>| {
            let is_right = match expected.value {
                nan if nan.is_nan() => format.is_nan(found),
                number => number.to_bits() == found.into(),
            };
            assert!(
                is_right,
                "{format:?} {ours:?}: {what} of {of:?} is not {found:#x}"
            );
        };
        for (index, (a, x)) in values.iter().map(both).enumerate() {
            for (b, y) in values.iter().map(both) {
                same("sum", &[a, b], format.add(a, b, ours), x.add_r(y, theirs));
                same(
                    "product",
                    &[a, b],
                    format.mul(a, b, ours),
                    x.mul_r(y, theirs),
                );
                same(
                    "quotient",
                    &[a, b],
                    format.div(a, b, ours),
                    x.div_r(y, theirs),
                );
                for (c, z) in values.iter().skip(index % 7).step_by(7).map(both) {
                    same(
                        "fma",
                        &[a, b, c],
                        format.fma(a, b, c, ours),
                        x.mul_add_r(y, z, theirs),
                    );
                }
                let double = Double::from_bits((a / b).to_bits().into());
                let narrowed = double.convert_r(theirs, &mut false);
                same("conversion", &[a / b], format.encode(a / b, ours), narrowed);
            }
            let integer = a.to_bits() as i64 >> (index % 64);
            let converted = format.encode_integer(integer.into(), ours);
            same(
                "integer",
                &[a],
                converted,
                F::from_i128_r(integer.into(), theirs),
            );
        }
    }
    // `APFloat` has no square root, but a square is exact in quadruple precision.
    let wide = |bits: u64| -> Quad { F::from_bits(bits.into()).convert(&mut false).value };
    for &bits in values.iter().filter(|&&bits| bits < format.infinity()) {
        let [down, up] =
            [Rounding::Down, Rounding::Up].map(|it| format.sqrt(format.decode(bits), it));
        let [low, high] = [down, up].map(|root| (wide(root) * wide(root)).value);
        assert!(
            low <= wide(bits) && wide(bits) <= high,
            "{format:?}: root of {bits:#x}"
        );
        assert_eq!(up - down, u64::from(low != wide(bits)));
    }
}

#[test]
fn every_result_is_rounded_correctly() {
    check::<Half>(Format::F16);
    check::<BFloat>(Format::Bf16);
    check::<Single>(Format::F32);
    check::<Double>(Format::F64);
}
