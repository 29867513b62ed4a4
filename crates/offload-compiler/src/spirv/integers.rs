//! Integers of any width up to 128 bits, from SPIR-V's of 32 and 64.

use spirv::{CLOp, Op};

use super::module::Id;
use super::{Kind, Scalar, Writer};
use crate::Result;
use crate::llvm::Opcode;

pub const BOOL: Kind = Kind::Int(1);

impl Writer {
    /// A constant of the same type as `like`.
    pub(super) fn like(&mut self, like: Scalar, value: u64) -> Scalar {
        self.constant(like.kind, value)
    }

    /// Clears whatever an operation has left above the integer's own bits.
    fn masked(&mut self, value: Scalar) -> Scalar {
        if value.bits() == value.width() {
            return value;
        }
        let mask = self.like(value, u64::MAX);
        self.op(Op::BitwiseAnd, value.kind, &[value.id, mask.id])
    }

    /// The same signed number, with all the bits of the type that holds it.
    pub(super) fn signed(&mut self, value: Scalar) -> Scalar {
        let (full, spare) = (Kind::Int(value.width()), value.width() - value.bits());
        if spare == 0 {
            return value;
        }
        let spare = self.constant(full, spare.into());
        let raised = self.op(Op::ShiftLeftLogical, full, &[value.id, spare.id]);
        self.op(Op::ShiftRightArithmetic, full, &[raised.id, spare.id])
    }

    /// Truncates `value` or extends it with zeros.
    pub(super) fn resize(&mut self, value: Scalar, bits: u32) -> Scalar {
        let mut resized = Scalar {
            kind: Kind::Int(bits),
            ..value
        };
        if resized.width() != value.width() {
            resized = self.op(Op::UConvert, resized.kind, &[value.id]);
        }
        if bits < value.bits() {
            self.masked(resized)
        } else {
            resized
        }
    }

    pub(super) fn sign_extend(&mut self, value: Scalar, bits: u32) -> Scalar {
        let mut extended = self.signed(value);
        if bits > extended.bits() {
            extended = self.op(Op::SConvert, Kind::Int(64), &[extended.id]);
        }
        self.resize(extended, bits)
    }

    /// SPIR-V's own boolean for "not zero".
    pub(super) fn truth(&mut self, value: Scalar) -> Id {
        let (zero, ty) = (self.like(value, 0), self.module.bool_type());
        self.module.op(Op::INotEqual, ty, &[value.id, zero.id])
    }

    /// One if the test `op` holds, and else zero.
    pub(super) fn test(&mut self, op: Op, operands: &[Id]) -> Scalar {
        let ty = self.module.bool_type();
        let (holds, one, zero) = (
            self.module.op(op, ty, operands),
            self.constant(BOOL, 1),
            self.constant(BOOL, 0),
        );
        self.op(Op::Select, BOOL, &[holds, one.id, zero.id])
    }

    pub(super) fn select(&mut self, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar {
        let condition = self.truth(condition);
        self.op(Op::Select, yes.kind, &[condition, yes.id, no.id])
    }

    /// An operation of two integers, or a comparison of them.
    pub(super) fn binary(&mut self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        use Op::*;
        let is_signed = matches!(
            op,
            SDiv | SRem | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual
        );
        let x = if is_signed || op == ShiftRightArithmetic {
            self.signed(a)
        } else {
            a
        };
        let y = if is_signed { self.signed(b) } else { b };
        match op {
            BitwiseAnd | BitwiseOr | BitwiseXor | ShiftRightLogical | UDiv | UMod => {
                self.op(op, a.kind, &[x.id, y.id])
            }
            IAdd | ISub | IMul | SDiv | SRem | ShiftLeftLogical | ShiftRightArithmetic => {
                let result = self.op(op, a.kind, &[x.id, y.id]);
                self.masked(result)
            }
            _ => self.test(op, &[x.id, y.id]),
        }
    }

    /// The same, with a constant for the second.
    pub(super) fn with(&mut self, op: Op, a: Scalar, b: u64) -> Scalar {
        let b = self.like(a, b);
        self.binary(op, a, b)
    }

    pub(super) fn builtin(&mut self, function: CLOp, kind: Kind, operands: &[Id]) -> Scalar {
        let ty = self.type_of(kind);
        Scalar {
            id: self.module.builtin(function, ty, operands),
            kind,
        }
    }

    /// The bits of `pieces`, lowest first, cut into integers of those sizes. Zeros follow them.
    pub(super) fn regroup(
        &mut self,
        pieces: &[Scalar],
        sizes: impl IntoIterator<Item = u32>,
    ) -> Vec<Scalar> {
        let (mut all, mut start) = (Vec::new(), 0);
        for size in sizes {
            let (mut whole, mut position) = (None, 0);
            for &piece in pieces {
                if position < start + size && start < position + piece.bits() {
                    let mut part = piece;
                    if start > position {
                        part = self.with(Op::ShiftRightLogical, part, (start - position).into());
                    }
                    part = self.resize(part, size);
                    if position > start {
                        part = self.with(Op::ShiftLeftLogical, part, (position - start).into());
                    }
                    whole =
                        Some(whole.map_or(part, |lower| self.binary(Op::BitwiseOr, lower, part)));
                }
                position += piece.bits();
            }
            all.push(whole.unwrap_or_else(|| self.constant(Kind::Int(size), 0)));
            start += size;
        }
        all
    }

    /// An operation of two integers that each have a low half and a high one.
    pub(super) fn wide(
        &mut self,
        opcode: Opcode,
        [a0, a1]: [Scalar; 2],
        [b0, b1]: [Scalar; 2],
    ) -> Result<Vec<Scalar>> {
        let bits = a1.bits();
        let a1 = if opcode == Opcode::ASHR {
            self.sign_extend(a1, 64)
        } else {
            self.resize(a1, 64)
        };
        let b1 = self.resize(b1, 64);
        let mut each = |op| [self.binary(op, a0, b0), self.binary(op, a1, b1)];
        let [low, high] = match opcode {
            Opcode::AND => each(Op::BitwiseAnd),
            Opcode::OR => each(Op::BitwiseOr),
            Opcode::XOR => each(Op::BitwiseXor),
            Opcode::ADD | Opcode::SUB => {
                let op = if opcode == Opcode::ADD {
                    Op::IAdd
                } else {
                    Op::ISub
                };
                let [low, high] = each(op);
                let carry = self.binary(Op::ULessThan, if op == Op::IAdd { low } else { a0 }, b0);
                let carry = self.resize(carry, 64);
                [low, self.binary(op, high, carry)]
            }
            Opcode::MUL => {
                let terms = [self.binary(Op::IMul, a0, b1), self.binary(Op::IMul, a1, b0)];
                let carry = self.builtin(CLOp::u_mul_hi, a0.kind, &[a0.id, b0.id]);
                [
                    self.binary(Op::IMul, a0, b0),
                    terms
                        .into_iter()
                        .fold(carry, |sum, term| self.binary(Op::IAdd, sum, term)),
                ]
            }
            Opcode::SHL => self.wide_shift(
                [Op::ShiftLeftLogical; 2],
                Op::ShiftRightLogical,
                [a1, a0],
                b0,
            ),
            Opcode::LSHR | Opcode::ASHR => {
                let upper = if opcode == Opcode::ASHR {
                    Op::ShiftRightArithmetic
                } else {
                    Op::ShiftRightLogical
                };
                let [high, low] = self.wide_shift(
                    [Op::ShiftRightLogical, upper],
                    Op::ShiftLeftLogical,
                    [a0, a1],
                    b0,
                );
                [low, high]
            }
            _ => return Err("Intel's GPUs cannot divide integers of 128 bits".into()),
        };
        Ok(vec![low, self.resize(high, bits)])
    }

    /// Shifts the bits of `giver` into `taker`, each by its own operation. Returns the new giver and taker.
    fn wide_shift(
        &mut self,
        [of_taker, of_giver]: [Op; 2],
        back: Op,
        [taker, giver]: [Scalar; 2],
        by: Scalar,
    ) -> [Scalar; 2] {
        let (is_far, near) = (
            self.with(Op::BitwiseAnd, by, 64),
            self.with(Op::BitwiseAnd, by, 63),
        );
        // Two steps, because a shift by 64 is not defined.
        let (rest, halfway) = (
            self.with(Op::BitwiseXor, near, 63),
            self.with(back, giver, 1),
        );
        let (crossing, kept) = (
            self.binary(back, halfway, rest),
            self.binary(of_taker, taker, near),
        );
        let (joined, moved) = (
            self.binary(Op::BitwiseOr, kept, crossing),
            self.binary(of_giver, giver, near),
        );
        let emptied = if of_giver == Op::ShiftRightArithmetic {
            self.with(of_giver, giver, 63)
        } else {
            self.like(giver, 0)
        };
        [
            self.select(is_far, emptied, moved),
            self.select(is_far, moved, joined),
        ]
    }

    /// LLVM's integer intrinsic `name`, which has no suffix for its type.
    pub(super) fn int_intrinsic(
        &mut self,
        name: &str,
        arguments: &[Scalar],
        result: Kind,
    ) -> Option<Vec<Scalar>> {
        let (a, b) = (
            *arguments.first()?,
            *arguments.get(1).or(arguments.first())?,
        );
        let (bits, top) = (u64::from(a.bits()), 1 << (a.bits() - 1));
        let (less, greater) = if name.starts_with('s') {
            (Op::SLessThan, Op::SGreaterThan)
        } else {
            (Op::ULessThan, Op::UGreaterThan)
        };
        Some(vec![match name {
            "umin" | "smin" | "umax" | "smax" => {
                let is_first =
                    self.binary(if name.ends_with("min") { less } else { greater }, a, b);
                self.select(is_first, a, b)
            }
            "ucmp" | "scmp" => {
                let Kind::Int(size) = result else { return None };
                let [above, below] = [greater, less]
                    .map(|op| self.binary(op, a, b))
                    .map(|holds| self.resize(holds, size));
                self.binary(Op::ISub, above, below)
            }
            "abs" => {
                let (is_negative, zero) = (self.with(Op::BitwiseAnd, a, top), self.like(a, 0));
                let negated = self.binary(Op::ISub, zero, a);
                self.select(is_negative, negated, a)
            }
            "ctpop" => self.op(Op::BitCount, a.kind, &[a.id]),
            "ctlz" => {
                let zeros = self.builtin(CLOp::clz, Kind::Int(a.width()), &[a.id]);
                Scalar {
                    kind: a.kind,
                    ..self.with(Op::ISub, zeros, u64::from(a.width()) - bits)
                }
            }
            "cttz" => {
                let (zeros, all) = (self.builtin(CLOp::ctz, a.kind, &[a.id]), self.like(a, bits));
                self.select(a, zeros, all)
            }
            "bswap" | "bitreverse" => {
                let unit = if name == "bswap" { 8 } else { 1 };
                let mut pieces = self.regroup(&[a], (0..a.bits() / unit).map(|_| unit));
                pieces.reverse();
                return Some(self.regroup(&pieces, [a.bits()]));
            }
            "fshl" | "fshr" => {
                let (by, most) = (
                    self.with(Op::UMod, *arguments.get(2)?, bits),
                    self.like(a, bits - 1),
                );
                let rest = self.binary(Op::ISub, most, by);
                let (high, low) = match name {
                    "fshl" => ((a, by), (self.with(Op::ShiftRightLogical, b, 1), rest)),
                    _ => ((self.with(Op::ShiftLeftLogical, a, 1), rest), (b, by)),
                };
                let parts = (
                    self.binary(Op::ShiftLeftLogical, high.0, high.1),
                    self.binary(Op::ShiftRightLogical, low.0, low.1),
                );
                self.binary(Op::BitwiseOr, parts.0, parts.1)
            }
            "uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat" => {
                let [wrapped, overflows] = self.overflowing(&name[..4], a, b)?;
                let limit = match name {
                    "uadd.sat" => self.like(a, u64::MAX),
                    "usub.sat" => self.like(a, 0),
                    _ => {
                        let is_negative = self.with(Op::ShiftRightLogical, a, bits - 1);
                        self.with(Op::IAdd, is_negative, top - 1)
                    }
                };
                self.select(overflows, limit, wrapped)
            }
            _ => {
                return self
                    .overflowing(name.strip_suffix(".with.overflow")?, a, b)
                    .map(Vec::from);
            }
        }])
    }

    /// The wrapped result of `operation`, and whether it overflowed.
    fn overflowing(&mut self, operation: &str, a: Scalar, b: Scalar) -> Option<[Scalar; 2]> {
        let op = match operation.get(1..)? {
            "add" => Op::IAdd,
            "sub" => Op::ISub,
            "mul" => Op::IMul,
            _ => return None,
        };
        let wrapped = self.binary(op, a, b);
        let overflows = match operation {
            "uadd" => self.binary(Op::ULessThan, wrapped, a),
            "usub" => self.binary(Op::ULessThan, a, b),
            "sadd" | "ssub" => {
                // The result moves against the sign of `b` only if it has wrapped.
                let toward_minus = if op == Op::IAdd {
                    Op::SLessThan
                } else {
                    Op::SGreaterThan
                };
                let (should_fall, fell) = (
                    self.with(toward_minus, b, 0),
                    self.binary(Op::SLessThan, wrapped, a),
                );
                self.binary(Op::BitwiseXor, should_fall, fell)
            }
            _ => {
                let is_signed = operation == "smul";
                let full = |writer: &mut Self, it: Scalar| {
                    if is_signed {
                        writer.signed(it)
                    } else {
                        writer.resize(it, it.width())
                    }
                };
                let (a, b, kept) = (full(self, a), full(self, b), full(self, wrapped));
                let high = self.builtin(
                    if is_signed {
                        CLOp::s_mul_hi
                    } else {
                        CLOp::u_mul_hi
                    },
                    a.kind,
                    &[a.id, b.id],
                );
                let low = self.binary(Op::IMul, a, b);
                let fitting = if is_signed {
                    self.with(Op::ShiftRightArithmetic, low, (a.bits() - 1).into())
                } else {
                    self.like(a, 0)
                };
                let (above, within) = (
                    self.binary(Op::INotEqual, high, fitting),
                    self.binary(Op::INotEqual, low, kept),
                );
                self.binary(Op::BitwiseOr, above, within)
            }
        };
        Some([wrapped, overflows])
    }
}
