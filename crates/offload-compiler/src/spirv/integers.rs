//! Integers of any width up to 128 bits, from SPIR-V's of 32 and 64.

use spirv::{CLOp, Op};

use super::module::Id;
use super::{Kind, Scalar, Writer};

pub const BOOL: Kind = Kind::Int(1);

impl Writer {
    /// A constant of the same type as `like`.
    pub(super) fn like(&mut self, like: Scalar, value: u128) -> Scalar {
        self.constant(like.kind, value)
    }

    /// Clears whatever an operation has left above the integer's own bits.
    fn masked(&mut self, value: Scalar) -> Scalar {
        if value.bits() == value.width() {
            return value;
        }
        let mask = self.like(value, u128::MAX);
        self.op(Op::BitwiseAnd, value.kind, &[value.id, mask.id])
    }

    /// The same signed number, with all the bits of the type that holds it.
    pub(super) fn signed(&mut self, value: Scalar) -> Scalar {
        let (full, spare) = (Kind::Int(value.width()), value.width() - value.bits());
        if spare == 0 {
            return value;
        }
        let whole = Scalar {
            kind: full,
            ..value
        };
        let raised = self.with(Op::ShiftLeftLogical, whole, spare.into());
        self.with(Op::ShiftRightArithmetic, raised, spare.into())
    }

    /// Truncates `value` or extends it with zeros.
    pub(super) fn resize(&mut self, value: Scalar, bits: u32) -> Scalar {
        let mut resized = Scalar {
            kind: Kind::Int(bits),
            ..value
        };
        if resized.is_wide() != value.is_wide() {
            return self.regroup(&[value], [bits])[0];
        } else if resized.width() != value.width() {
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
        if bits > 32 && extended.bits() == 32 {
            extended = self.op(Op::SConvert, Kind::Int(64), &[extended.id]);
        }
        if bits > 64 && extended.bits() == 64 {
            let sign = self.with(Op::ShiftRightArithmetic, extended, 63);
            extended = self.join(Kind::Int(128), [extended, sign]);
        }
        self.resize(extended, bits)
    }

    /// SPIR-V's own boolean for "not zero".
    pub(super) fn truth(&mut self, mut value: Scalar) -> Id {
        if value.is_wide() {
            let [low, high] = self.halves(value);
            value = self.binary(Op::BitwiseOr, low, high);
        }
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
        if yes.is_wide() {
            let ([a0, a1], [b0, b1]) = (self.halves(yes), self.halves(no));
            let halves = [
                self.select(condition, a0, b0),
                self.select(condition, a1, b1),
            ];
            return self.join(yes.kind, halves);
        }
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
        let can_spill = matches!(
            op,
            IAdd | ISub | IMul | SDiv | SRem | ShiftLeftLogical | ShiftRightArithmetic
        );
        let result = match op {
            BitwiseAnd | BitwiseOr | BitwiseXor => self.op(op, a.kind, &[x.id, y.id]),
            _ if a.is_wide() => self.wide(op, x, y),
            _ if can_spill || matches!(op, ShiftRightLogical | UDiv | UMod) => {
                self.op(op, a.kind, &[x.id, y.id])
            }
            _ => self.test(op, &[x.id, y.id]),
        };
        match can_spill {
            true => self.masked(Scalar {
                kind: a.kind,
                ..result
            }),
            false => result,
        }
    }

    /// The same, with a constant for the second.
    pub(super) fn with(&mut self, op: Op, a: Scalar, b: u128) -> Scalar {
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
        let mut narrow = Vec::new();
        for &piece in pieces {
            if piece.is_wide() {
                let [low, high] = self.halves(piece);
                narrow.extend([low, self.resize(high, piece.bits() - 64)]);
            } else {
                narrow.push(piece);
            }
        }
        let mut end = 0;
        Vec::from_iter(sizes.into_iter().map(|size| {
            let start = end;
            end += size;
            if size <= 64 {
                return self.cut(&narrow, start, size);
            }
            let (low, high) = (
                self.cut(&narrow, start, 64),
                self.cut(&narrow, start + 64, size - 64),
            );
            let high = self.resize(high, 64);
            self.join(Kind::Int(size), [low, high])
        }))
    }

    /// `size` of those bits from `start` on. Neither they nor any piece has over 64.
    fn cut(&mut self, pieces: &[Scalar], start: u32, size: u32) -> Scalar {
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
                whole = Some(whole.map_or(part, |lower| self.binary(Op::BitwiseOr, lower, part)));
            }
            position += piece.bits();
        }
        whole.unwrap_or_else(|| self.constant(Kind::Int(size), 0))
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
        let (bits, top) = (u128::from(a.bits()), 1 << (a.bits() - 1));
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
            "ctpop" | "ctlz" | "cttz" if a.is_wide() => self.wide_count(name, a)?,
            "ctpop" => self.op(Op::BitCount, a.kind, &[a.id]),
            "ctlz" => {
                let zeros = self.builtin(CLOp::clz, Kind::Int(a.width()), &[a.id]);
                Scalar {
                    kind: a.kind,
                    ..self.with(Op::ISub, zeros, u128::from(a.width()) - bits)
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
                // Only an odd size needs a division, which a wide integer does not have.
                let by = match bits.is_power_of_two() {
                    true => self.with(Op::BitwiseAnd, *arguments.get(2)?, bits - 1),
                    false if a.is_wide() => return None,
                    false => self.with(Op::UMod, *arguments.get(2)?, bits),
                };
                let most = self.like(a, bits - 1);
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
                    "uadd.sat" => self.like(a, u128::MAX),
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
                let high = match is_signed {
                    _ if a.is_wide() => self.wide_mul_hi(a, b, is_signed),
                    true => self.builtin(CLOp::s_mul_hi, a.kind, &[a.id, b.id]),
                    false => self.builtin(CLOp::u_mul_hi, a.kind, &[a.id, b.id]),
                };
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
