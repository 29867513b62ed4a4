//! Comparisons.

use std::cmp::Ordering;

use super::float::Rules;
use super::{Computation, single};
use crate::float::{Format, Rounding};
use crate::ptx::modifiers::{Modifiers, Type};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// `setp`. Its second result is for the opposite outcome or, with pairs, for the high halves.
pub(super) fn set_predicate(modifiers: &mut Modifiers, ty: Type) -> Option<Computation> {
    let (holds, combine) = (comparison(modifiers, ty)?, combination(modifiers));
    Some(Box::new(move |[a, b, c, _]| {
        let first = holds(a, b);
        let second = match ty {
            Type::Pair(_) => holds(a >> 16, b >> 16),
            _ => !first,
        };
        [first, second].map(|outcome| u64::from(combine >> (2 * (c & 1) + u64::from(outcome)) & 1))
    }))
}

/// `set`, which gives all ones, or 1.0, for true.
pub(super) fn set(modifiers: &mut Modifiers, to: Type, from: Type) -> Option<Computation> {
    let predicates = set_predicate(modifiers, from)?;
    let truth = match to {
        Type::Float(format) | Type::Pair(format) => format.encode(1.0, Rounding::Up),
        _ => u64::MAX,
    };
    Some(single(move |sources| match (predicates(sources), from) {
        ([low, high], Type::Pair(_)) => (truth & 0xFFFF) * (high << 16 | low),
        ([outcome, _], _) => truth * outcome,
    }))
}

/// `slct`.
pub(super) fn select_by_sign(modifiers: &mut Modifiers) -> Option<Computation> {
    let ty = modifiers.take_type()?;
    let rules = Rules::take(modifiers, Format::F32);
    Some(single(move |[a, b, c, _]| match ty.is_integer() {
        true if ty.value(c) >= 0 => a,
        false if rules.read(c) >= 0.0 => a,
        _ => b,
    }))
}

fn comparison(modifiers: &mut Modifiers, ty: Type) -> Option<impl Fn(u64, u64) -> bool + use<>> {
    let accepted = modifiers.take_with(outcomes)?;
    let rules = match ty {
        Type::Float(format) | Type::Pair(format) => Some(Rules::take(modifiers, format)),
        _ => None,
    };
    Some(move |a, b| {
        let ordering = match rules {
            Some(rules) => rules.read(a).partial_cmp(&rules.read(b)),
            None => Some(ty.value(a).cmp(&ty.value(b))),
        };
        let outcome = match ordering {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        accepted & outcome != 0
    })
}

/// The outcomes for which a comparison is true.
fn outcomes(name: &str) -> Option<u8> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => UNORDERED | outcomes(&name[..2])?,
        _ => return None,
    })
}

/// A truth table, indexed by twice the third source plus the comparison's outcome.
fn combination(modifiers: &mut Modifiers) -> u8 {
    match modifiers.take_any(&["and", "or", "xor"]) {
        Some("and") => 0b1000,
        Some("or") => 0b1110,
        Some(_) => 0b0110,
        None => 0b1010,
    }
}
