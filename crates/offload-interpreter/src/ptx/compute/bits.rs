//! Logic, shifts and bit fields.

use super::integer::resized;
use super::{Computation, single};
use crate::ptx::modifiers::{Modifiers, Type};

const NOT_FOUND: u64 = u32::MAX as u64;

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers, ty: Type) -> Option<Computation> {
    let width = ty.bits();
    Some(match opcode {
        "and" => single(|[a, b, ..]| a & b),
        "or" => single(|[a, b, ..]| a | b),
        "xor" => single(|[a, b, ..]| a ^ b),
        "not" => single(|[a, ..]| !a),
        "cnot" => single(move |[a, ..]| (ty.truncate(a) == 0).into()),
        "lop3" => single(|[a, b, c, table]| {
            let literal = |row: u32, bit: u32, x: u64| if row & bit != 0 { x } else { !x };
            let rows = (0..8).filter(|row| table >> row & 1 != 0);
            rows.map(|row| literal(row, 4, a) & literal(row, 2, b) & literal(row, 1, c))
                .fold(0, |any, term| any | term)
        }),
        "shl" => single(|[a, b, ..]| a.unbounded_shl(b as u32)),
        "shr" => single(move |[a, b, ..]| (ty.value(a) >> (b as u32).min(64)) as u64),
        "shf" => {
            let is_left = modifiers.take_any(&["l", "r"])? == "l";
            let amount = limited(modifiers)?;
            single(move |[low, high, c, _]| match is_left {
                true => join(low, high) << amount(c) >> 32,
                false => join(low, high) >> amount(c),
            })
        }
        "popc" => single(move |[a, ..]| ty.truncate(a).count_ones().into()),
        "clz" => single(move |[a, ..]| (ty.truncate(a).leading_zeros() + width - 64).into()),
        "brev" => single(move |[a, ..]| a.reverse_bits() >> (64 - width)),
        "bfind" => {
            let as_shift = modifiers.take("shiftamt");
            single(
                move |[a, ..]| match ty.value(a).max(!ty.value(a)).checked_ilog2() {
                    None => NOT_FOUND,
                    Some(place) if as_shift => (width - 1 - place).into(),
                    Some(place) => place.into(),
                },
            )
        }
        "fns" => single(|[mask, base, offset, _]| {
            let (base, offset) = (base as u32, offset as i32);
            let is_set = |place: &u32| *place < 32 && mask >> place & 1 != 0;
            let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
            let found = match offset {
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(skipped),
                _ => (0..=base.min(31)).rev().filter(is_set).nth(skipped),
            };
            found.map_or(NOT_FOUND, u64::from)
        }),
        "bfe" => single(move |[a, start, len, _]| {
            let field = (ty.value(a) >> (start as u8).min(64)) as u64;
            extend(ty, field, (len as u8).min(64).into())
        }),
        "bfi" => single(|[field, b, start, len]| {
            let start = u32::from(start as u8);
            let mask = ones((len as u8).into()).unbounded_shl(start);
            b & !mask | field.unbounded_shl(start) & mask
        }),
        "szext" => {
            let len = limited(modifiers)?;
            single(move |[a, b, ..]| extend(ty, a, len(b)))
        }
        "bmsk" => {
            let amount = limited(modifiers)?;
            single(move |[start, len, ..]| ones(amount(len)) << amount(start))
        }
        "prmt" => {
            let mode = modifiers.take_with(selectors);
            single(move |[a, b, c, _]| {
                let selector = mode.map_or(c, |selectors| selectors[c as usize & 3].into());
                let byte = |at: u64| {
                    let nibble = selector >> (4 * at);
                    let byte = (join(a, b) >> (8 * (nibble & 7))) as i8;
                    // The fourth bit asks for the byte's sign.
                    (if nibble & 8 != 0 { byte >> 7 } else { byte }) as u8
                };
                u32::from_le_bytes([0, 1, 2, 3].map(byte)).into()
            })
        }
        _ => return None,
    })
}

/// The general selectors that a mode of `prmt` stands for.
fn selectors(mode: &str) -> Option<[u16; 4]> {
    Some(match mode {
        "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
        "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
        "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
        "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
        "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
        "rc16" => [0x1010, 0x3232, 0x1010, 0x3232],
        _ => return None,
    })
}

/// How `.clamp` or `.wrap` brings a count of bits into range.
fn limited(modifiers: &mut Modifiers) -> Option<fn(u64) -> u32> {
    Some(match modifiers.take_any(&["clamp", "wrap"])? {
        "clamp" => |count| (count as u32).min(32),
        _ => |count| count as u32 % 32,
    })
}

/// The low `len` bits of `field`, extended as `ty` is.
fn extend(ty: Type, field: u64, len: u32) -> u64 {
    match len {
        0 => 0,
        _ => resized(ty, len).value(field) as u64,
    }
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | low & 0xFFFF_FFFF
}
