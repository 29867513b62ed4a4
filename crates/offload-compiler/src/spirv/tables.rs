//! The module's variables: shared memory, and constant tables.

use spirv::{Decoration, Op, StorageClass};

use super::memory::{GENERIC, class_of};
use super::module::{Id, words_of};
use super::{Kind, Scalar, Writer};
use crate::Result;
use crate::llvm::{DataLayout, Opcode, TypeKind, Value, ValueKind};

/// An instruction has at most 65,535 words, and a table's first value is one.
const MAX_TABLE_BYTES: u64 = 4 * 65_000;
/// A table with references is a struct, which has at most 16,383 members.
const MAX_BYTES_WITH_REFERENCES: u64 = 4 * 16_000;

/// The bits of a constant number.
pub fn bits_of(number: Value) -> Result<u128> {
    let (ty, context) = (number.ty(), number.ty().context());
    match ty.kind() {
        TypeKind::FLOAT => bits_of(number.constant_bitcast(context.int(32))),
        TypeKind::DOUBLE => bits_of(number.constant_bitcast(context.int(64))),
        TypeKind::INTEGER if ty.bits() <= 64 => Ok(number.zero_extended().into()),
        // The C interface gives a wider one only as text: its type, and then its signed value.
        _ => {
            let value = number
                .text()
                .rsplit(' ')
                .next()
                .and_then(|digits| digits.parse::<i128>().ok());
            Ok(value
                .ok_or("it has a constant that Intel's GPUs lack")?
                .cast_unsigned())
        }
    }
}

/// A table's contents.
struct Contents {
    bytes: Vec<u8>,
    /// For each reference to another table: where it is, that table, and the offset into it.
    references: Vec<(usize, Value, u64)>,
}

impl Contents {
    fn write(&mut self, value: Value, layout: DataLayout, start: usize) -> Result<()> {
        let ty = value.ty();
        match (value.kind(), ty.kind()) {
            (ValueKind::UNDEF | ValueKind::POISON | ValueKind::ZERO | ValueKind::NULL, _) => {}
            (_, TypeKind::ARRAY | TypeKind::VECTOR | TypeKind::STRUCT) => {
                for (index, part) in
                    (0..).map_while(|index| Some((index, value.aggregate_element(index)?)))
                {
                    let offset = match ty.kind() {
                        TypeKind::STRUCT => layout.offset_of(ty, index),
                        _ => u64::from(index) * layout.size_of(part.ty()),
                    };
                    self.write(part, layout, start + offset as usize)?;
                }
            }
            (ValueKind::INT | ValueKind::FP, _) => {
                let len = layout.size_of(ty) as usize;
                self.bytes[start..][..len].copy_from_slice(&bits_of(value)?.to_le_bytes()[..len]);
            }
            _ if value.operation() == Some(Opcode::INT_TO_PTR) => {
                self.write(value.operand(0), layout, start)?
            }
            _ => {
                let target = target_of(value, layout).filter(|_| start.is_multiple_of(8));
                let (table, offset) =
                    target.ok_or("a table holds an address that SPIR-V's cannot")?;
                self.references.push((start, table, offset));
            }
        }
        Ok(())
    }
}

/// The table that a constant points into, and the offset there.
fn target_of(pointer: Value, layout: DataLayout) -> Option<(Value, u64)> {
    match pointer.operation() {
        Some(Opcode::ADDRSPACE_CAST) => target_of(pointer.operand(0), layout),
        Some(Opcode::GEP) if pointer.operand_count() == 2 => {
            let (table, offset) = target_of(pointer.operand(0), layout)?;
            let more = pointer
                .operand(1)
                .as_int()?
                .wrapping_mul(layout.size_of(pointer.gep_type()));
            Some((table, offset.wrapping_add(more)))
        }
        _ => (pointer.kind() == ValueKind::GLOBAL).then_some((pointer, 0)),
    }
}

impl Writer {
    pub(super) fn global(&mut self, global: Value) -> Result<Scalar> {
        let variable = self.variable(global)?;
        Ok(self.op(Op::Bitcast, Kind::Pointer(class_of(global)), &[variable]))
    }

    fn variable(&mut self, global: Value) -> Result<Id> {
        if let Some(known) = self.variables.get(&global) {
            return known
                .ok_or("a table refers to itself, which SPIR-V's cannot: store indices".into());
        }
        self.variables.insert(global, None);
        let (class, (words, size)) = (class_of(global), self.words_for(global.value_type()));
        let (ty, initial) = match global
            .initializer()
            .filter(|_| class != StorageClass::Workgroup)
        {
            Some(value) => self
                .table(value, words, size)
                .map(|(ty, id)| (ty, Some(id)))?,
            None => (words, None),
        };
        let id = self.module.global(class, ty, initial);
        self.module
            .decorate(id, Decoration::Alignment, &[global.alignment().max(8)]);
        if initial.is_some() {
            self.module.decorate(id, Decoration::Constant, &[]);
        }
        self.variables.insert(global, Some(id));
        Ok(id)
    }

    /// The type and the value of a table of `size` bytes. Without references, the type is `array`.
    fn table(&mut self, value: Value, array: Id, size: u64) -> Result<(Id, Id)> {
        let within = |limit| match size <= limit {
            true => Ok(()),
            false => Err(format!(
                "a table has {size} bytes, and the limit is {limit}: pass a buffer"
            )),
        };
        within(MAX_TABLE_BYTES)?;
        let mut contents = Contents {
            bytes: vec![0; size as usize],
            references: Vec::new(),
        };
        contents.write(value, self.layout, 0)?;
        let words = words_of(&contents.bytes).into_iter();
        let mut members = Vec::from_iter(words.map(|word| self.module.int(32, word.into())));
        if contents.references.is_empty() {
            return Ok((
                array,
                self.module
                    .declare(Op::ConstantComposite, Some(array), &members),
            ));
        }

        within(MAX_BYTES_WITH_REFERENCES)?;
        let mut types = vec![self.module.int_type(32); members.len()];
        let [global, generic] =
            [Kind::Pointer(StorageClass::CrossWorkgroup), GENERIC].map(|kind| self.type_of(kind));
        for (start, table, offset) in contents.references.into_iter().rev() {
            let (table, offset) = (self.variable(table)?, self.module.int(64, offset));
            let mut fold = |op: Op, ty, operands: &[Id]| {
                self.module.declare(
                    Op::SpecConstantOp,
                    Some(ty),
                    &[&[op as u32], operands].concat(),
                )
            };
            let first = fold(Op::Bitcast, global, &[table]);
            let own = fold(Op::PtrAccessChain, global, &[first, offset]);
            let words = start / 4..start / 4 + 2;
            members.splice(words.clone(), [fold(Op::PtrCastToGeneric, generic, &[own])]);
            types.splice(words, [generic]);
        }
        let ty = self.module.declare(Op::TypeStruct, None, &types);
        Ok((
            ty,
            self.module
                .declare(Op::SpecConstantComposite, Some(ty), &members),
        ))
    }
}
