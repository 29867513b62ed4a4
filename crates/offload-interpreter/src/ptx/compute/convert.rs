//! `cvt`.

use super::float::Rules;
use super::{Computation, single};
use crate::float::Format;
use crate::ptx::modifiers::{Modifiers, Type};

pub(super) fn decode(
    modifiers: &mut Modifiers,
    to: Type,
    from: Type,
    sources: usize,
) -> Option<Computation> {
    Some(match (to, from) {
        (Type::Pair(to), Type::Float(from)) if sources == 2 => {
            let half = between_floats(modifiers, to, from);
            single(move |[high, low, ..]| half(high) << 16 | half(low))
        }
        (Type::Pair(_), _) | (_, Type::Pair(_)) => return None,
        (Type::Float(to), Type::Float(from)) => {
            let convert = between_floats(modifiers, to, from);
            single(move |[a, ..]| convert(a))
        }
        (Type::Float(to), _) => {
            let (rounding, rules) = (modifiers.take_rounding("")?, Rules::take(modifiers, to));
            single(move |[a, ..]| rules.write(to.encode_integer(from.value(a), rounding)))
        }
        (_, Type::Float(from)) => {
            let (rounding, rules) = (modifiers.take_rounding("i")?, Rules::take(modifiers, from));
            let for_nan = match (from, to.bits()) {
                (Format::F64, bits) | (_, bits @ 64) => to.value(1 << (bits - 1)) as u64,
                _ => 0,
            };
            single(move |[a, ..]| match rules.read(a) {
                value if value.is_nan() => for_nan,
                value => to.saturate(rounding.to_integer(value) as i128),
            })
        }
        _ if modifiers.take("sat") => single(move |[a, ..]| to.saturate(from.value(a))),
        _ => single(move |[a, ..]| to.value(from.value(a) as u64) as u64),
    })
}

fn between_floats(
    modifiers: &mut Modifiers,
    to: Format,
    from: Format,
) -> impl Fn(u64) -> u64 + use<> {
    let to_integer = modifiers.take_rounding("i");
    let rounding = modifiers.take_rounding("").unwrap_or_default();
    let stays_finite = modifiers.take("satfinite");
    let rules = Rules::take(modifiers, to);
    // Here `.ftz` applies to single precision only.
    let [input, output] = [from, to].map(|format| Rules {
        format,
        flushes: rules.flushes && format == Format::F32,
        ..rules
    });
    move |bits| {
        let value = input.read(bits);
        let value = to_integer.map_or(value, |rounding| rounding.to_integer(value));
        let bits = to.encode(value, rounding);
        let overflowed = stays_finite && bits & !to.sign() == to.infinity();
        output.write(bits - u64::from(overflowed))
    }
}
