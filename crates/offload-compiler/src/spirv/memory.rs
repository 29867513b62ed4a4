//! Local variables, pointers, loads, stores and atomics.

use std::collections::HashSet;

use spirv::{Capability, Decoration, MemoryAccess, Op, Scope, StorageClass};

use super::module::{Id, push};
use super::{Kind, Scalar, Writer};
use crate::Result;
use crate::llvm::{Opcode, SHARED_SPACE, Type, TypeKind, Value, ValueKind};

pub const GENERIC: Kind = Kind::Pointer(StorageClass::Generic);

/// The one storage class of all that `pointer` may point into, or else the generic one.
pub fn class_of(pointer: Value) -> StorageClass {
    let (mut seen, mut open, mut found) = (HashSet::new(), vec![pointer], HashSet::new());
    while let Some(pointer) = open.pop() {
        match (pointer.operation(), pointer.kind()) {
            _ if !seen.insert(pointer) => {}
            (Some(Opcode::GEP | Opcode::ADDRSPACE_CAST | Opcode::FREEZE), _) => {
                open.push(pointer.operand(0))
            }
            (Some(Opcode::SELECT), _) => open.extend(pointer.operands().skip(1)),
            (Some(Opcode::PHI), _) => open.extend(pointer.operands()),
            (_, ValueKind::UNDEF | ValueKind::POISON) => {}
            (Some(Opcode::ALLOCA), _) => _ = found.insert(StorageClass::Function),
            (_, ValueKind::GLOBAL) if pointer.ty().address_space() == SHARED_SPACE => {
                _ = found.insert(StorageClass::Workgroup)
            }
            (_, ValueKind::GLOBAL | ValueKind::ARGUMENT) => {
                _ = found.insert(StorageClass::CrossWorkgroup)
            }
            _ => return StorageClass::Generic,
        }
    }
    found
        .iter()
        .copied()
        .find(|_| found.len() == 1)
        .unwrap_or(StorageClass::Generic)
}

/// The sizes of the accesses that move an integer of `bits`, in bits.
fn access_sizes(bits: u32) -> impl Iterator<Item = u32> {
    let bits = bits.next_multiple_of(8);
    let smaller = [32, 16, 8].into_iter().filter(move |size| bits & size != 0);
    (0..bits / 64).map(|_| 64).chain(smaller)
}

impl Writer {
    pub(super) fn generic(&mut self, pointer: Scalar) -> Scalar {
        if pointer.kind == GENERIC {
            pointer
        } else {
            self.op(Op::PtrCastToGeneric, GENERIC, &[pointer.id])
        }
    }

    pub(super) fn address(&mut self, pointer: Scalar) -> Scalar {
        self.op(Op::ConvertPtrToU, Kind::Int(64), &[pointer.id])
    }

    pub(super) fn pointer_at(&mut self, address: Scalar) -> Scalar {
        let address = self.resize(address, 64);
        self.op(Op::ConvertUToPtr, GENERIC, &[address.id])
    }

    /// The type of a variable that is large enough for a `ty`, and its size in bytes.
    pub(super) fn words_for(&mut self, ty: Type) -> (Id, u64) {
        let (word, count) = (
            self.module.int_type(32),
            self.layout.size_of(ty).div_ceil(4).max(1),
        );
        (self.module.array_type(word, count), 4 * count)
    }

    pub(super) fn local(&mut self, alloca: Value) -> Scalar {
        let ((ty, _), id, class) = (
            self.words_for(alloca.allocated_type()),
            self.module.id(),
            StorageClass::Function,
        );
        push(
            &mut self.locals,
            Op::Variable,
            &[self.module.pointer_type(class, ty), id, class as u32],
        );
        self.module
            .decorate(id, Decoration::Alignment, &[alloca.alignment().max(4)]);
        self.op(Op::Bitcast, Kind::Pointer(class), &[id])
    }

    fn offset(&mut self, pointer: Scalar, bytes: u64) -> Scalar {
        let offset = self.module.int(64, bytes);
        if bytes == 0 {
            pointer
        } else {
            self.op(Op::PtrAccessChain, pointer.kind, &[pointer.id, offset])
        }
    }

    pub(super) fn element_pointer(&mut self, gep: Value) -> Result<Scalar> {
        let (mut pointer, mut ty, mut fixed) = (self.scalar(gep.operand(0))?, gep.gep_type(), 0u64);
        for (position, index) in gep.operands().skip(1).enumerate() {
            if position > 0 && ty.kind() == TypeKind::STRUCT {
                let field = index.zero_extended() as u32;
                (fixed, ty) = (
                    fixed.wrapping_add(self.layout.offset_of(ty, field)),
                    ty.field(field),
                );
                continue;
            }
            ty = if position > 0 { ty.element() } else { ty };
            let index = self
                .scalar(index)
                .map(|index| self.sign_extend(index, 64))?;
            let bytes = self.with(Op::IMul, index, self.layout.size_of(ty).into());
            pointer = self.op(Op::PtrAccessChain, pointer.kind, &[pointer.id, bytes.id]);
        }
        Ok(self.offset(pointer, fixed))
    }

    /// `pointer`, as one to a `ty`.
    fn typed(&mut self, pointer: Scalar, ty: Id) -> Id {
        let Kind::Pointer(class) = pointer.kind else {
            return pointer.id;
        };
        let typed = self.module.pointer_type(class, ty);
        if typed == self.type_of(pointer.kind) {
            pointer.id
        } else {
            self.module.op(Op::Bitcast, typed, &[pointer.id])
        }
    }

    /// The pointer for an access at `offset`, and the operands that describe that.
    fn access(
        &mut self,
        start: Scalar,
        offset: u64,
        ty: Id,
        alignment: u32,
        is_volatile: bool,
    ) -> (Id, [u32; 2]) {
        let flags = MemoryAccess::ALIGNED
            | if is_volatile {
                MemoryAccess::VOLATILE
            } else {
                MemoryAccess::NONE
            };
        let pointer = self.offset(start, offset);
        (
            self.typed(pointer, ty),
            [
                flags.bits(),
                1 << (u64::from(alignment) | offset).trailing_zeros(),
            ],
        )
    }

    pub(super) fn load(
        &mut self,
        start: Scalar,
        ty: Type,
        alignment: u32,
        is_volatile: bool,
    ) -> Result<Vec<Scalar>> {
        let fields = self.fields(ty)?.into_iter().map(|(kind, mut offset)| {
            let mut read = |writer: &mut Self, ty: Id, bits: u32| {
                let (pointer, [flags, alignment]) =
                    writer.access(start, offset, ty, alignment, is_volatile);
                offset += u64::from(bits / 8);
                writer.module.op(Op::Load, ty, &[pointer, flags, alignment])
            };
            let (bits, ty) = (Scalar { id: 0, kind }.bits(), self.type_of(kind));
            if let Kind::Float(_) = kind {
                return Scalar {
                    id: read(self, ty, bits),
                    kind,
                };
            }
            let pieces = Vec::from_iter(access_sizes(bits).map(|size| {
                let (ty, kind) = (self.module.int_type(size), Kind::Int(size));
                let id = read(self, ty, size);
                if size < 32 {
                    self.op(Op::UConvert, kind, &[id])
                } else {
                    Scalar { id, kind }
                }
            }));
            let number = self.regroup(&pieces, [bits])[0];
            if kind == GENERIC {
                self.pointer_at(number)
            } else {
                number
            }
        });
        Ok(fields.collect())
    }

    pub(super) fn store(&mut self, store: Value) -> Result<()> {
        let (value, start) = (store.operand(0), self.scalar(store.operand(1))?);
        let scalars = self.value_as(value, &self.kinds(value.ty())?)?;
        for (scalar, (kind, mut offset)) in scalars.into_iter().zip(self.fields(value.ty())?) {
            let number = if kind == GENERIC {
                self.address(scalar)
            } else {
                scalar
            };
            let pieces = if let Kind::Float(_) = kind {
                vec![number]
            } else {
                self.regroup(&[number], access_sizes(number.bits()))
            };
            for piece in pieces {
                let (mut ty, mut id) = (self.type_of(piece.kind), piece.id);
                if piece.bits() < 32 {
                    ty = self.module.int_type(piece.bits());
                    id = self.module.op(Op::UConvert, ty, &[id]);
                }
                let (pointer, [flags, alignment]) =
                    self.access(start, offset, ty, store.alignment(), store.is_volatile());
                push(
                    &mut self.module.code,
                    Op::Store,
                    &[pointer, id, flags, alignment],
                );
                offset += u64::from(piece.bits() / 8);
            }
        }
        Ok(())
    }

    /// Sets a word of the host's memory, unless it is set. Not all of Intel's GPUs have atomics there.
    pub(super) fn publish(&mut self, word: Scalar, value: Scalar) {
        let ty = self.module.int_type(64);
        let (pointer, [flags, alignment]) = self.access(word, 0, ty, 8, true);
        let old = self.op(Op::Load, value.kind, &[pointer, flags, alignment]);
        let new = self.select(old, old, value);
        push(
            &mut self.module.code,
            Op::Store,
            &[pointer, new.id, flags, alignment],
        );
    }

    pub(super) fn atomic(&mut self, instruction: Value) -> Result<Vec<Scalar>> {
        let (place, value) = (
            self.scalar(instruction.operand(0))?,
            self.scalar(instruction.operand(1))?,
        );
        if value.bits() == 64 {
            self.module.require(Capability::Int64Atomics);
        }
        let scope = if place.kind == Kind::Pointer(StorageClass::Workgroup) {
            Scope::Workgroup
        } else {
            Scope::Device
        };
        let (scope, relaxed, ty) = (
            self.module.int(32, scope as u64),
            self.module.int(32, 0),
            self.type_of(value.kind),
        );
        let pointer = self.typed(place, ty);
        if instruction.opcode() == Opcode::CMPXCHG {
            let new = self.scalar(instruction.operand(2))?;
            let old = self.op(
                Op::AtomicCompareExchange,
                value.kind,
                &[pointer, scope, relaxed, relaxed, new.id, value.id],
            );
            return Ok(vec![old, self.binary(Op::IEqual, old, value)]);
        }
        // In the order of `LLVMAtomicRMWBinOp`.
        let op = match instruction.atomic_operation() {
            0 => Op::AtomicExchange,
            1 => Op::AtomicIAdd,
            2 => Op::AtomicISub,
            3 => Op::AtomicAnd,
            5 => Op::AtomicOr,
            6 => Op::AtomicXor,
            7 => Op::AtomicSMax,
            8 => Op::AtomicSMin,
            9 => Op::AtomicUMax,
            10 => Op::AtomicUMin,
            _ => return Err("Intel's GPUs lack this atomic".into()),
        };
        Ok(vec![self.op(
            op,
            value.kind,
            &[pointer, scope, relaxed, value.id],
        )])
    }
}
