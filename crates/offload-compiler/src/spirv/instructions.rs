//! LLVM's instructions, other than calls and those that end a block.

use spirv::Op;

use super::integers::BOOL;
use super::{Kind, Scalar, Writer};
use crate::Result;
use crate::llvm::{Opcode, Type, TypeKind, Value};

const INTEGER_OPERATIONS: [(Opcode, Op); 13] = [
    (Opcode::ADD, Op::IAdd),
    (Opcode::SUB, Op::ISub),
    (Opcode::MUL, Op::IMul),
    (Opcode::UDIV, Op::UDiv),
    (Opcode::SDIV, Op::SDiv),
    (Opcode::UREM, Op::UMod),
    (Opcode::SREM, Op::SRem),
    (Opcode::SHL, Op::ShiftLeftLogical),
    (Opcode::LSHR, Op::ShiftRightLogical),
    (Opcode::ASHR, Op::ShiftRightArithmetic),
    (Opcode::AND, Op::BitwiseAnd),
    (Opcode::OR, Op::BitwiseOr),
    (Opcode::XOR, Op::BitwiseXor),
];

const FLOAT_OPERATIONS: [(Opcode, Op); 7] = [
    (Opcode::FADD, Op::FAdd),
    (Opcode::FSUB, Op::FSub),
    (Opcode::FMUL, Op::FMul),
    (Opcode::FDIV, Op::FDiv),
    (Opcode::FNEG, Op::FNegate),
    (Opcode::FP_EXT, Op::FConvert),
    (Opcode::FP_TRUNC, Op::FConvert),
];

/// In the order of `LLVMIntPredicate`, which starts at 32.
#[rustfmt::skip]
const INTEGER_TESTS: [Op; 10] = [
    Op::IEqual, Op::INotEqual,
    Op::UGreaterThan, Op::UGreaterThanEqual, Op::ULessThan, Op::ULessThanEqual,
    Op::SGreaterThan, Op::SGreaterThanEqual, Op::SLessThan, Op::SLessThanEqual,
];

/// In the order of `LLVMRealPredicate`, which starts with one that never holds.
#[rustfmt::skip]
const FLOAT_TESTS: [Op; 14] = [
    Op::FOrdEqual, Op::FOrdGreaterThan, Op::FOrdGreaterThanEqual, Op::FOrdLessThan,
    Op::FOrdLessThanEqual, Op::FOrdNotEqual, Op::Ordered, Op::Unordered,
    Op::FUnordEqual, Op::FUnordGreaterThan, Op::FUnordGreaterThanEqual, Op::FUnordLessThan,
    Op::FUnordLessThanEqual, Op::FUnordNotEqual,
];

fn find(table: &[(Opcode, Op)], opcode: Opcode) -> Option<Op> {
    table
        .iter()
        .find(|(known, _)| *known == opcode)
        .map(|(_, op)| *op)
}

impl Writer {
    /// Writes an instruction or a constant expression, and returns its result.
    pub(super) fn instruction(&mut self, it: Value) -> Result<Vec<Scalar>> {
        let unknown = || String::from("SPIR-V cannot say this");
        let (opcode, kinds) = (it.operation().ok_or_else(unknown)?, self.kinds(it.ty())?);
        let sizes = kinds.iter().map(|&kind| Scalar { id: 0, kind }.bits());
        if let Some(op) = find(&INTEGER_OPERATIONS, opcode) {
            let (a, b) = (self.scalar(it.operand(0))?, self.scalar(it.operand(1))?);
            if a.is_wide() && matches!(op, Op::UDiv | Op::SDiv | Op::UMod | Op::SRem) {
                return Err(unknown());
            }
            return Ok(vec![self.binary(op, a, b)]);
        }
        if let Some(op) = find(&FLOAT_OPERATIONS, opcode) {
            let operands = it
                .operands()
                .map(|operand| Ok(self.scalar(operand)?.id))
                .collect::<Result<Vec<_>>>()?;
            return Ok(vec![self.op(op, kinds[0], &operands)]);
        }
        Ok(match opcode {
            Opcode::CALL => self.call(it, &kinds)?,
            Opcode::ALLOCA => vec![self.local(it)],
            Opcode::GEP => vec![self.element_pointer(it)?],
            Opcode::LOAD => {
                let start = self.scalar(it.operand(0))?;
                self.load(start, it.ty(), it.alignment(), it.is_volatile())?
            }
            Opcode::STORE => self.store(it).map(|()| Vec::new())?,
            Opcode::ATOMIC_RMW | Opcode::CMPXCHG => self.atomic(it)?,
            Opcode::FREEZE | Opcode::ADDRSPACE_CAST => self.value(it.operand(0))?,
            Opcode::SELECT => {
                let (condition, kinds) = (self.scalar(it.operand(0))?, self.kinds_of(it)?);
                let pairs = self
                    .value_as(it.operand(1), &kinds)?
                    .into_iter()
                    .zip(self.value_as(it.operand(2), &kinds)?);
                pairs
                    .map(|(yes, no)| self.select(condition, yes, no))
                    .collect()
            }
            Opcode::ICMP => vec![self.compare(it)?],
            Opcode::FCMP => {
                let operands = [
                    self.scalar(it.operand(0))?.id,
                    self.scalar(it.operand(1))?.id,
                ];
                match FLOAT_TESTS.get((it.float_predicate() as usize).wrapping_sub(1)) {
                    Some(op) => vec![self.test(*op, &operands)],
                    None => vec![self.constant(BOOL, it.float_predicate().into())],
                }
            }
            Opcode::TRUNC | Opcode::ZEXT => self
                .value(it.operand(0))
                .map(|value| self.regroup(&value, sizes))?,
            Opcode::SEXT => vec![
                self.scalar(it.operand(0))
                    .map(|int| self.sign_extend(int, it.ty().bits()))?,
            ],
            Opcode::BITCAST => {
                let pieces = Vec::from_iter(
                    self.value(it.operand(0))?
                        .into_iter()
                        .map(|it| self.reinterpret(it, Kind::Int(it.bits()))),
                );
                self.regroup(&pieces, sizes)
                    .into_iter()
                    .zip(&kinds)
                    .map(|(bits, kind)| self.reinterpret(bits, *kind))
                    .collect()
            }
            Opcode::PTR_TO_INT | Opcode::PTR_TO_ADDR => {
                let pointer = self
                    .scalar(it.operand(0))
                    .map(|pointer| self.generic(pointer))?;
                let address = self.address(pointer);
                self.regroup(&[address], sizes)
            }
            Opcode::INT_TO_PTR => vec![
                self.scalar(it.operand(0))
                    .map(|address| self.pointer_at(address))?,
            ],
            // The device library converts wide integers.
            Opcode::UI_TO_FP | Opcode::SI_TO_FP if it.operand(0).ty().bits() > 64 => {
                return Err(unknown());
            }
            Opcode::UI_TO_FP => vec![
                self.scalar(it.operand(0))
                    .map(|int| self.op(Op::ConvertUToF, kinds[0], &[int.id]))?,
            ],
            Opcode::SI_TO_FP => {
                let int = self.scalar(it.operand(0)).map(|int| self.signed(int))?;
                vec![self.op(Op::ConvertSToF, kinds[0], &[int.id])]
            }
            Opcode::FP_TO_UI | Opcode::FP_TO_SI if it.ty().bits() <= 64 => {
                let float = self.scalar(it.operand(0))?;
                vec![self.truncate_float(float, it.ty().bits(), opcode == Opcode::FP_TO_SI)]
            }
            Opcode::EXTRACT_VALUE | Opcode::EXTRACT_ELEMENT => {
                let (whole, start) = (self.value(it.operand(0))?, self.position(it, 1)?);
                whole
                    .get(start..start + kinds.len())
                    .ok_or_else(unknown)?
                    .to_vec()
            }
            Opcode::INSERT_VALUE | Opcode::INSERT_ELEMENT => {
                let (mut whole, start) = (self.value(it.operand(0))?, self.position(it, 2)?);
                let part = self.value_as(it.operand(1), &self.kinds(it.operand(1).ty())?)?;
                whole
                    .get_mut(start..start + part.len())
                    .ok_or_else(unknown)?
                    .copy_from_slice(&part);
                whole
            }
            _ => return Err(unknown()),
        })
    }

    pub(super) fn reinterpret(&mut self, value: Scalar, kind: Kind) -> Scalar {
        if value.kind == kind {
            value
        } else {
            self.op(Op::Bitcast, kind, &[value.id])
        }
    }

    pub(super) fn truncate_float(&mut self, float: Scalar, bits: u32, is_signed: bool) -> Scalar {
        let op = if is_signed {
            Op::ConvertFToS
        } else {
            Op::ConvertFToU
        };
        let full = self.op(op, Kind::Int(bits.next_multiple_of(32)), &[float.id]);
        self.resize(full, bits)
    }

    /// How many scalars of an aggregate or a vector come before the part that `access` names.
    fn position(&self, access: Value, index_operand: u32) -> Result<usize> {
        let mut ty: Type = access.operand(0).ty();
        let path = match ty.kind() {
            TypeKind::VECTOR => vec![
                access
                    .operand(index_operand)
                    .as_int()
                    .ok_or("a vector has a variable index")? as u32,
            ],
            _ => access.indices(),
        };
        let mut position = 0;
        for index in path {
            let part = |index| {
                if ty.kind() == TypeKind::STRUCT {
                    ty.field(index)
                } else {
                    ty.element()
                }
            };
            for earlier in 0..index {
                position += self.kinds(part(earlier))?.len();
            }
            ty = part(index);
        }
        Ok(position)
    }

    fn compare(&mut self, icmp: Value) -> Result<Scalar> {
        let mut both @ [a, b] = [self.scalar(icmp.operand(0))?, self.scalar(icmp.operand(1))?];
        if let Kind::Pointer(_) = a.kind {
            if a.kind != b.kind {
                both = both.map(|pointer| self.generic(pointer));
            }
            both = both.map(|pointer| self.address(pointer));
        }
        let test = INTEGER_TESTS[icmp.int_predicate() as usize - 32];
        Ok(self.binary(test, both[0], both[1]))
    }
}
