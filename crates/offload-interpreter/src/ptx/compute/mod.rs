//! The instructions that only map values to values.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;

use super::modifiers::{Modifiers, Type};
use crate::float::Format;

/// From the source operands to the result, and to a second predicate or the carry.
pub(super) type Computation = Box<dyn Fn([u64; 4]) -> [u64; 2] + Send + Sync>;

/// What an instruction does.
pub(super) struct Semantics {
    pub function: Computation,
    /// The type of the sources, which gives a literal its format.
    pub source: Type,
    /// The carry is the fourth source.
    pub reads_carry: bool,
    /// The carry is the second result.
    pub writes_carry: bool,
}

/// The semantics of `opcode` with that many sources, if it is known.
pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers, sources: usize) -> Option<Semantics> {
    let (mut reads_carry, mut writes_carry) = (false, false);
    let first = modifiers.take_type()?;
    let source = match opcode {
        "cvt" | "set" => modifiers.take_type()?,
        _ => first,
    };
    let function = match opcode {
        "mov" => single(|[a, ..]| a),
        "selp" => single(|[a, b, p, _]| if p & 1 != 0 { a } else { b }),
        "cvt" => convert::decode(modifiers, first, source, sources)?,
        "setp" => compare::set_predicate(modifiers, source)?,
        "set" => compare::set(modifiers, first, source)?,
        "slct" => compare::select_by_sign(modifiers)?,
        _ if !source.is_integer() => float::decode(opcode, modifiers, source, sources)?,
        _ => {
            reads_carry = matches!(opcode, "addc" | "subc" | "madc");
            writes_carry = modifiers.take("cc");
            match reads_carry || writes_carry {
                true => integer::with_carry(opcode, modifiers, source)?,
                false => integer::decode(opcode, modifiers, source)
                    .or_else(|| bits::decode(opcode, modifiers, source))?,
            }
        }
    };
    Some(Semantics {
        function,
        source,
        reads_carry,
        writes_carry,
    })
}

/// How `atom`, `red` or `redux` combines the old value with its operands. The fourth source is 1
/// in global memory, where single precision flushes subnormals.
pub(super) fn reduction(modifiers: &mut Modifiers, ty: Type) -> Option<Computation> {
    const OPERATIONS: [&str; 10] = [
        "add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas",
    ];
    let value = move |bits| ty.value(bits);
    Some(match modifiers.take_any(&OPERATIONS)? {
        "exch" => single(|[_, b, ..]| b),
        "cas" => single(move |[old, b, c, _]| if value(old) == value(b) { c } else { old }),
        "inc" => single(move |[old, b, ..]| if value(old) < value(b) { old + 1 } else { 0 }),
        "dec" => single(
            move |[old, b, ..]| match (1..=value(b)).contains(&value(old)) {
                true => old - 1,
                false => b,
            },
        ),
        opcode if ty.is_integer() => integer::decode(opcode, modifiers, ty)
            .or_else(|| bits::decode(opcode, modifiers, ty))?,
        opcode => {
            modifiers.take("noftz");
            let with = |rules| float::decode(opcode, &mut Modifiers::of(rules).1, ty, 2);
            let (exact, flushing) = (with("")?, with(".ftz")?);
            Box::new(move |sources @ [.., is_global]| match (ty, is_global) {
                (Type::Float(Format::F32), 1) => flushing(sources),
                _ => exact(sources),
            })
        }
    })
}

/// A computation with one result.
pub(super) fn single(function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Computation {
    Box::new(move |sources| [function(sources), 0])
}
