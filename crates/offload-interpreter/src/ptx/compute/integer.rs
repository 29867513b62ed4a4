//! Integer arithmetic.

use super::{Computation, single};
use crate::ptx::modifiers::{Modifiers, Type};

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers, ty: Type) -> Option<Computation> {
    let value = move |bits| ty.value(bits);
    Some(match opcode {
        "add" if modifiers.take("sat") => {
            single(move |[a, b, ..]| ty.saturate(value(a) + value(b)))
        }
        "sub" if modifiers.take("sat") => {
            single(move |[a, b, ..]| ty.saturate(value(a) - value(b)))
        }
        "add" => single(|[a, b, ..]| a.wrapping_add(b)),
        "sub" => single(|[a, b, ..]| a.wrapping_sub(b)),
        // A missing third source is zero.
        "mul" | "mad" if modifiers.take("lo") => {
            single(|[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c))
        }
        "mul" | "mad" | "mul24" | "mad24" => {
            let product = product(opcode, modifiers, ty)?;
            match modifiers.take("sat") {
                true => single(move |[a, b, c, _]| ty.saturate(value(product(a, b)) + value(c))),
                false => single(move |[a, b, c, _]| product(a, b).wrapping_add(c)),
            }
        }
        // PTX leaves division by zero to the machine, which gives all ones.
        "div" => single(move |[a, b, ..]| value(a).checked_div(value(b)).unwrap_or(-1) as u64),
        "rem" => single(move |[a, b, ..]| value(a).checked_rem(value(b)).unwrap_or(-1) as u64),
        "abs" => single(move |[a, ..]| value(a).unsigned_abs() as u64),
        "neg" => single(|[a, ..]| a.wrapping_neg()),
        "min" | "max" => {
            let pick = if opcode == "min" {
                i128::min
            } else {
                i128::max
            };
            let floor = if modifiers.take("relu") { 0 } else { i128::MIN };
            single(move |[a, b, ..]| pick(value(a), value(b)).max(floor) as u64)
        }
        "sad" => single(move |[a, b, c, _]| c.wrapping_add(value(a).abs_diff(value(b)) as u64)),
        "dp4a" => dot_product(ty, modifiers.take_type()?, 4, 0),
        "dp2a" => {
            let skipped = if modifiers.take_any(&["lo", "hi"])? == "hi" {
                16
            } else {
                0
            };
            dot_product(ty, modifiers.take_type()?, 2, skipped)
        }
        _ => return None,
    })
}

/// The instructions that chain into wider arithmetic.
pub(super) fn with_carry(opcode: &str, modifiers: &mut Modifiers, ty: Type) -> Option<Computation> {
    let wide = move |bits| i128::from(ty.truncate(bits));
    let split = move |sum: i128| [sum as u64, (sum >> ty.bits()) as u64 & 1];
    Some(match opcode {
        "add" | "addc" => {
            Box::new(move |[a, b, _, carry]| split(wide(a) + wide(b) + i128::from(carry & 1)))
        }
        // The flag is set when there is no borrow. PTX's manual says the opposite, but NVIDIA's own
        // 128-bit division mixes these with `addc`, and so shows it.
        "sub" => Box::new(move |[a, b, ..]| split(wide(a) + wide(!b) + 1)),
        "subc" => {
            Box::new(move |[a, b, _, carry]| split(wide(a) + wide(!b) + i128::from(carry & 1)))
        }
        "mad" | "madc" => {
            let product = product(opcode, modifiers, ty)?;
            Box::new(move |[a, b, c, carry]| {
                split(wide(product(a, b)) + wide(c) + i128::from(carry & 1))
            })
        }
        _ => return None,
    })
}

/// The part of a product that the modifiers ask for.
fn product(
    opcode: &str,
    modifiers: &mut Modifiers,
    ty: Type,
) -> Option<impl Fn(u64, u64) -> u64 + use<>> {
    let (factor, high) = match opcode.ends_with("24") {
        true => (resized(ty, 24), 16),
        false => (ty, ty.bits()),
    };
    let shift = match modifiers.take_any(&["lo", "hi", "wide"])? {
        "hi" => high,
        _ => 0,
    };
    Some(move |a, b| (factor.value(a).wrapping_mul(factor.value(b)) >> shift) as u64)
}

/// Multiplies the `count` parts of the first source with bytes of the second, and adds the third.
fn dot_product(first: Type, second: Type, count: u32, skipped_bits: u32) -> Computation {
    let bits = 32 / count;
    let (first, second) = (resized(first, bits), resized(second, 8));
    single(move |[a, b, c, _]| {
        let term = |at| first.value(a >> (at * bits)) * second.value(b >> (at * 8 + skipped_bits));
        c.wrapping_add((0..count).map(term).sum::<i128>() as u64)
    })
}

pub(super) fn resized(ty: Type, bits: u32) -> Type {
    match ty {
        Type::Signed(_) => Type::Signed(bits),
        _ => Type::Unsigned(bits),
    }
}
