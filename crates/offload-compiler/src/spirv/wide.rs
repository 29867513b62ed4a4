//! Integers of over 64 bits, which are held in a vector of two halves.

use spirv::{CLOp, Op};

use super::{Kind, Scalar, Writer};

const HALF: Kind = Kind::Int(64);

impl Writer {
    /// The low half, and then the high one.
    pub(super) fn halves(&mut self, value: Scalar) -> [Scalar; 2] {
        [0, 1].map(|index| self.op(Op::CompositeExtract, HALF, &[value.id, index]))
    }

    pub(super) fn join(&mut self, kind: Kind, [low, high]: [Scalar; 2]) -> Scalar {
        self.op(Op::CompositeConstruct, kind, &[low.id, high.id])
    }

    /// An operation on all 128 bits, or a comparison. The device library divides.
    pub(super) fn wide(&mut self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        use Op::*;
        let ([a0, a1], [b0, b1]) = (self.halves(a), self.halves(b));
        let halves = match op {
            IAdd | ISub => {
                let (low, high) = (self.binary(op, a0, b0), self.binary(op, a1, b1));
                let carry = self.binary(ULessThan, if op == IAdd { low } else { a0 }, b0);
                let carry = self.resize(carry, 64);
                [low, self.binary(op, high, carry)]
            }
            IMul => {
                let terms = [self.binary(IMul, a0, b1), self.binary(IMul, a1, b0)];
                let carry = self.builtin(CLOp::u_mul_hi, HALF, &[a0.id, b0.id]);
                let high =
                    (terms.into_iter()).fold(carry, |sum, term| self.binary(IAdd, sum, term));
                [self.binary(IMul, a0, b0), high]
            }
            ShiftLeftLogical => self.wide_shift([op; 2], ShiftRightLogical, [a1, a0], b0),
            ShiftRightLogical | ShiftRightArithmetic => {
                let [high, low] =
                    self.wide_shift([ShiftRightLogical, op], ShiftLeftLogical, [a0, a1], b0);
                [low, high]
            }
            // The high halves decide unless they are equal. The low ones have no sign.
            _ => {
                let unsigned = match op {
                    SLessThan => ULessThan,
                    SLessThanEqual => ULessThanEqual,
                    SGreaterThan => UGreaterThan,
                    SGreaterThanEqual => UGreaterThanEqual,
                    _ => op,
                };
                let (low, high) = (self.binary(unsigned, a0, b0), self.binary(op, a1, b1));
                let is_tie = self.binary(IEqual, a1, b1);
                return self.select(is_tie, low, high);
            }
        };
        self.join(a.kind, halves)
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

    /// `ctpop`, `ctlz` or `cttz`.
    pub(super) fn wide_count(&mut self, name: &str, value: Scalar) -> Option<Scalar> {
        let mut halves = self.regroup(&[value], [64, value.bits() - 64]);
        if name == "ctlz" {
            halves.reverse();
        }
        let [first, second] = [halves[0], halves[1]].map(|half| {
            let count = self.int_intrinsic(name, &[half], half.kind)?[0];
            Some(self.resize(count, 64))
        });
        let mut count = self.binary(Op::IAdd, first?, second?);
        if name != "ctpop" {
            count = self.select(halves[0], first?, count);
        }
        Some(self.resize(count, value.bits()))
    }

    /// The upper half of the product of two integers of 128 bits.
    pub(super) fn wide_mul_hi(&mut self, a: Scalar, b: Scalar, is_signed: bool) -> Scalar {
        let [[a0, a1], [b0, b1]] =
            [a, b].map(|it| self.halves(it).map(|half| self.resize(half, 128)));
        let mut multiply_add = |x, y, addend: Option<Scalar>| {
            let product = self.binary(Op::IMul, x, y);
            let sum = addend.map_or(product, |addend| self.binary(Op::IAdd, product, addend));
            (sum, self.halves(sum).map(|half| self.resize(half, 128)))
        };
        let (_, [_, carry]) = multiply_add(a0, b0, None);
        let (_, [middle, upper]) = multiply_add(a1, b0, Some(carry));
        let (_, [_, carry]) = multiply_add(a0, b1, Some(middle));
        let (high, _) = multiply_add(a1, b1, Some(upper));
        let mut high = self.binary(Op::IAdd, high, carry);
        // A negative factor has counted as 2^128 more than it is.
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| is_signed) {
            let sign = self.with(Op::ShiftRightArithmetic, factor, 127);
            let excess = self.binary(Op::BitwiseAnd, sign, other);
            high = self.binary(Op::ISub, high, excess);
        }
        high
    }
}
