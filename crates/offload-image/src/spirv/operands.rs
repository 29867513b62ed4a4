//! Checks that each operand names the right sort of thing.
//!
//! Types are compared by their class alone. Compilers emit small mismatches, such as between
//! pointee types, that drivers accept.

use std::collections::{HashMap, HashSet};

use super::module::{Instruction, Module, string};
use super::{annotations, grammar, op};
use crate::error::{Result, error, quote};

const STORAGE_PRIVATE: u32 = 6;
const LAST_CORE_STORAGE_CLASS: u32 = 12;

/// What a type is, or what a vector's elements are.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Bool,
    Integer,
    Float,
    Pointer,
    /// An extension's type, such as a cooperative matrix. The extension says where it may stand.
    Vendor,
    Other,
}

impl Class {
    fn suits(self, other: Self) -> bool {
        self == other || self == Self::Vendor || other == Self::Vendor
    }
}

struct Checker<'m, 'a> {
    module: &'m Module<'a>,
    /// For each imported instruction set, whether it is `OpenCL.std`.
    sets: HashMap<u32, bool>,
    forward_pointers: HashSet<u32>,
    has_extensions: bool,
}

pub(super) fn check(module: &Module<'_>) -> Result<()> {
    let mut checker = Checker {
        module,
        sets: HashMap::new(),
        forward_pointers: module
            .all(op::TYPE_FORWARD_POINTER)
            .map(|at| at.operands[0])
            .collect(),
        has_extensions: module.all(op::EXTENSION).next().is_some(),
    };
    for import in module.all(op::EXT_INST_IMPORT) {
        let (name, _) = string(import.operands).unwrap_or_default();
        let is_opencl = match &name[..] {
            b"OpenCL.std" => true,
            b"OpenCL.DebugInfo.100" | b"SPIRV.debug" | b"DebugInfo" => false,
            name if name.starts_with(b"NonSemantic.") => false,
            _ => {
                return Err(error!(
                    Unsupported,
                    "unknown instruction set {}",
                    quote(name)
                ));
            }
        };
        checker.sets.insert(import.id, is_opencl);
    }
    for instruction in &module.instructions {
        instruction.require(
            !is_for_shaders(instruction.opcode),
            "only a shader may use it",
        )?;
        checker.references(instruction)?;
        annotations::check(module, instruction)?;
        checker.declaration(instruction)?;
        checker.flow(instruction)?;
        checker.computation(instruction)?;
    }
    Ok(())
}

/// Matrices, implicit levels of detail, derivatives, primitives and the like. `spirv-val` lets a
/// kernel declare that it uses matrices, and Intel's compiler then ends the process.
fn is_for_shaders(opcode: u32) -> bool {
    matches!(opcode, 24 | 29 | 68 | 84 | 87 | 89..=94 | 96 | 97 | 116 | 143..=147 | 207..=221 | 252)
}

/// A mask, then one word for each of its bits that takes an argument.
fn check_memory_access(at: &Instruction<'_>, access: &[u32]) -> Result<()> {
    const ALIGNED: u32 = 0x2;
    const WITH_ARGUMENT: u32 = ALIGNED | 0x8 | 0x10 | 0x1_0000 | 0x2_0000;
    const KNOWN: u32 = WITH_ARGUMENT | 0x1 | 0x4 | 0x20;
    let [mask, arguments @ ..] = access else {
        return Ok(());
    };
    at.require(
        mask & !KNOWN == 0
            && arguments.len() == (mask & WITH_ARGUMENT).count_ones() as usize
            && (mask & ALIGNED == 0 || arguments[0].is_power_of_two()),
        "its memory operands are invalid",
    )
}

impl<'a> Checker<'_, 'a> {
    /// Every ID exists, and none reaches into another function.
    fn references(&self, at: &Instruction<'_>) -> Result<()> {
        if at.type_id != 0 {
            self.earlier_type(at, at.type_id)?;
        }
        at.walk(at.shape, at.operands, |id| {
            let definition = self.module.definition(id)?;
            at.require(
                at.function == 0 || [0, at.function].contains(&definition.function),
                "an operand belongs to another function",
            )
        })
    }

    /// A type may use only earlier ones, so none can contain itself.
    fn earlier_type(&self, at: &Instruction<'_>, id: u32) -> Result<&Instruction<'a>> {
        let definition = self.module.definition(id)?;
        let is_declared = definition.position < at.position || self.forward_pointers.contains(&id);
        at.require(
            definition.is_type() && is_declared,
            "it uses a type that is not declared",
        )?;
        Ok(definition)
    }

    fn class_of_type(&self, id: u32) -> Result<Class> {
        let mut definition = self.module.definition(id)?;
        if definition.opcode == op::TYPE_VECTOR {
            definition = self.module.definition(definition.operands[0])?;
        }
        Ok(match definition.opcode {
            op::TYPE_BOOL => Class::Bool,
            op::TYPE_INT => Class::Integer,
            op::TYPE_FLOAT => Class::Float,
            op::TYPE_POINTER | op::TYPE_UNTYPED_POINTER => Class::Pointer,
            op::FIRST_VENDOR.. => Class::Vendor,
            _ => Class::Other,
        })
    }

    /// The class of `id`, which must be a value that exists before `at` runs.
    fn class_of_value(&self, at: &Instruction<'_>, id: u32) -> Result<Class> {
        let value = self.module.definition(id)?;
        at.require(
            value.type_id != 0 && value.opcode != op::FUNCTION,
            "an operand is not a value",
        )?;
        // Not every compiler sorts its blocks, so order is checked only within one.
        let is_late = at.block != 0 && value.block == at.block && value.position >= at.position;
        at.require(
            !is_late || at.opcode == op::PHI,
            "an operand is not computed yet",
        )?;
        self.class_of_type(value.type_id)
    }

    fn values(&self, at: &Instruction<'_>, ids: &[u32], class: Class) -> Result<()> {
        ids.iter().try_for_each(|&id| {
            at.require(
                self.class_of_value(at, id)?.suits(class),
                "an operand has the wrong type",
            )
        })
    }

    /// The type of the part of `composite` that `indices` lead to.
    fn part(&self, at: &Instruction<'_>, composite: u32, indices: &[u32]) -> Result<u32> {
        self.class_of_value(at, composite)?;
        let whole = self.module.definition(composite)?.type_id;
        indices.iter().try_fold(whole, |outer, &index| {
            let outer = self.module.definition(outer)?;
            let part = match (outer.opcode, outer.operands) {
                (op::TYPE_VECTOR, &[element, length]) => (index < length).then_some(element),
                (op::TYPE_STRUCT, members) => members.get(index as usize).copied(),
                (op::TYPE_ARRAY | op::FIRST_VENDOR.., &[element, ..]) => Some(element),
                _ => None,
            };
            part.ok_or_else(|| at.error("the value has no such part"))
        })
    }

    fn declaration(&self, at: &Instruction<'_>) -> Result<()> {
        let module = self.module;
        match (at.opcode, at.operands) {
            (op::TYPE_FLOAT, [_, _encoding]) if !self.has_extensions => {
                Err(at.error("only an extension has such numbers"))
            }
            (op::TYPE_INT | op::TYPE_FLOAT, &[width, ..]) => at.require(
                matches!(width, 8 | 16 | 32 | 64) || self.has_extensions && width > 0,
                "no number has that width",
            ),
            (op::TYPE_VECTOR, &[element, length]) => at.require(
                self.earlier_type(at, element)?.opcode != op::TYPE_VECTOR
                    && self.class_of_type(element)? != Class::Other
                    && (matches!(length, 2..=4 | 8 | 16) || self.has_extensions && length > 0),
                "no vector has that length or element",
            ),
            (op::TYPE_ARRAY, &[element, length]) => {
                self.earlier_type(at, element)?;
                self.values(at, &[length], Class::Integer)
            }
            (op::TYPE_STRUCT | op::TYPE_FUNCTION, members) => members
                .iter()
                .try_for_each(|&member| self.earlier_type(at, member).map(drop)),
            (op::TYPE_POINTER, &[storage, pointee]) => {
                self.earlier_type(at, pointee)?;
                annotations::check_enumerant(at, storage, LAST_CORE_STORAGE_CLASS)
            }
            (op::TYPE_FORWARD_POINTER, &[pointer, _]) => at.require(
                self.class_of_type(pointer)? == Class::Pointer,
                "it does not name a pointer type",
            ),
            (op::CONSTANT | op::SPEC_CONSTANT, value) => {
                let number = module.definition(at.type_id)?;
                at.require(
                    matches!(number.opcode, op::TYPE_INT | op::TYPE_FLOAT)
                        && value.len() == number.operands[0].div_ceil(32) as usize,
                    "the constant does not match its type",
                )
            }
            (op::CONSTANT_COMPOSITE, parts) => parts.iter().try_for_each(|&part| {
                let definition = module.definition(part)?;
                let is_constant = definition.position < at.position && definition.type_id != 0;
                let is_variable = matches!(definition.opcode, op::VARIABLE | op::UNTYPED_VARIABLE);
                at.require(
                    is_constant || is_variable,
                    "a part is not an earlier constant",
                )
            }),
            (op::VARIABLE, [storage, initializer @ ..]) => {
                let pointer = module.definition(at.type_id)?;
                // The translator from LLVM has no type for a pointer to a private global.
                let is_private = *storage == STORAGE_PRIVATE;
                at.require(
                    matches!(pointer.opcode, op::TYPE_POINTER | op::TYPE_UNTYPED_POINTER)
                        && (pointer.operands[0] == *storage || is_private),
                    "the variable's type is not a pointer to its storage class",
                )?;
                at.require(initializer != [at.id], "it is its own initializer")?;
                initializer
                    .iter()
                    .try_for_each(|&id| self.class_of_value(at, id).map(drop))
            }
            _ => Ok(()),
        }
    }

    fn flow(&self, at: &Instruction<'_>) -> Result<()> {
        let module = self.module;
        let label = |id| {
            let function = module.expect(at, id, op::LABEL)?.function;
            at.require(
                function == at.function,
                "it names a block of another function",
            )
        };
        match (at.opcode, at.operands) {
            (op::FUNCTION, &[_, signature]) => {
                let types = module.expect(at, signature, op::TYPE_FUNCTION)?.operands;
                let params = module.signature(at).0.iter();
                let params = params
                    .filter(|at| at.opcode == op::FUNCTION_PARAMETER)
                    .map(|at| at.type_id);
                at.require(
                    [at.type_id]
                        .into_iter()
                        .chain(params)
                        .eq(types.iter().copied()),
                    "the function does not match its type",
                )
            }
            (op::FUNCTION_CALL, [callee, arguments @ ..]) => {
                let signature = module.expect(at, *callee, op::FUNCTION)?.operands[1];
                let params = &module.expect(at, signature, op::TYPE_FUNCTION)?.operands[1..];
                at.require(
                    params.len() == arguments.len(),
                    "the wrong number of arguments",
                )?;
                params
                    .iter()
                    .zip(arguments)
                    .try_for_each(|(&param, &argument)| {
                        self.values(at, &[argument], self.class_of_type(param)?)
                    })
            }
            (op::PHI, sources) => sources.chunks(2).try_for_each(|source| match *source {
                [value, block] => {
                    self.values(at, &[value], self.class_of_type(at.type_id)?)?;
                    label(block)
                }
                _ => Err(at.error("a value has no block")),
            }),
            (op::BRANCH | op::SELECTION_MERGE, &[target, ..]) => label(target),
            (op::LOOP_MERGE, &[merge, next, ..]) => label(merge).and(label(next)),
            (op::BRANCH_CONDITIONAL, &[condition, then, otherwise, ..]) => {
                self.values(at, &[condition], Class::Bool)?;
                label(then).and(label(otherwise))
            }
            (op::SWITCH, &[selector, default, ref cases @ ..]) => {
                let integer =
                    module.expect(at, module.definition(selector)?.type_id, op::TYPE_INT)?;
                let value_words = integer.operands[0].div_ceil(32) as usize;
                label(default)?;
                cases
                    .chunks(value_words + 1)
                    .try_for_each(|case| match case.get(value_words) {
                        Some(&target) => label(target),
                        None => Err(at.error("a case has no block")),
                    })
            }
            _ => Ok(()),
        }
    }

    fn computation(&self, at: &Instruction<'_>) -> Result<()> {
        use Class::{Bool, Float, Integer, Pointer};
        let any_value = |id| self.class_of_value(at, id).map(drop);
        let (result, operands) = match (at.opcode, at.operands) {
            (op::EXT_INST, &[set, number, ref arguments @ ..]) => {
                return match (self.sets.get(&set), grammar::opencl(number)) {
                    (Some(false), _) => Ok(()),
                    (Some(true), Some(shape)) => at.walk(shape, arguments, any_value),
                    _ => Err(at.error("an unknown extended instruction")),
                };
            }
            (op::COMPOSITE_EXTRACT, &[composite, ref indices @ ..]) => {
                let part = self.part(at, composite, indices)?;
                let is_right = self
                    .class_of_type(part)?
                    .suits(self.class_of_type(at.type_id)?);
                return at.require(is_right, "its result has the wrong type");
            }
            (op::COMPOSITE_INSERT, &[value, composite, ref indices @ ..]) => {
                let part = self.part(at, composite, indices)?;
                return self.values(at, &[value], self.class_of_type(part)?);
            }
            (op::LOAD, &[pointer, ref access @ ..]) => {
                check_memory_access(at, access)?;
                return self.values(at, &[pointer], Pointer);
            }
            (op::STORE, &[pointer, value, ref access @ ..]) => {
                check_memory_access(at, access)?;
                return self.values(at, &[pointer], Pointer).and(any_value(value));
            }
            (
                op::ACCESS_CHAIN
                | op::IN_BOUNDS_ACCESS_CHAIN
                | op::PTR_ACCESS_CHAIN
                | op::IN_BOUNDS_PTR_ACCESS_CHAIN,
                &[base, ref indices @ ..],
            ) => {
                at.require(
                    self.class_of_type(at.type_id)? == Pointer,
                    "it gives no pointer",
                )?;
                return self
                    .values(at, &[base], Pointer)
                    .and(self.values(at, indices, Integer));
            }
            // Conversions.
            (109 | 110, _) => (Integer, Float),
            (111 | 112, _) => (Float, Integer),
            (113 | 114, _) => (Integer, Integer),
            (115, _) => (Float, Float),
            (117, _) => (Integer, Pointer),
            (120, _) => (Pointer, Integer),
            (121 | 122, _) => (Pointer, Pointer),
            // LLVM multiplies and shifts booleans as integers, and Intel's compiler takes that.
            (132 | 194..=196, _) if self.class_of_type(at.type_id)? == Bool => (Bool, Bool),
            // Arithmetic and bit operations.
            (126 | 128 | 130 | 132 | 134 | 135 | 137..=139 | 194..=200, _) => (Integer, Integer),
            (127 | 129 | 131 | 133 | 136 | 140 | 141, _) => (Float, Float),
            // Logic and comparisons.
            (164..=168, _) => (Bool, Bool),
            (172..=179, _) => (Bool, Integer),
            (156..=163 | 180..=191, _) => (Bool, Float),
            // Other memory, composite, image, conversion, atomic and group instructions.
            (60..=70 | 77..=242 | 254 | 259..=288, _) => {
                return at.walk(at.shape, at.operands, any_value);
            }
            _ => return Ok(()),
        };
        at.require(
            self.class_of_type(at.type_id)?.suits(result),
            "its result has the wrong type",
        )?;
        self.values(at, at.operands, operands)
    }
}
