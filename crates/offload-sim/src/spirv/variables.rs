//! A module's variables in global memory: their sizes and their first values.

use std::collections::BTreeMap;

use super::{CONSTANT, Decorations, Instruction, LINKAGE, LINKAGE_IMPORT, Module, PACKED};
use super::{op, split_string};

const UNIFORM_CONSTANT: u32 = 0;
const CROSS_WORKGROUP: u32 = 5;
const POINTER_SIZE: usize = 8;

#[derive(Clone)]
pub(crate) struct Variable {
    pub id: u32,
    /// The name that it is exported under. Otherwise a unique one, after that in the source.
    pub name: String,
    pub size: usize,
    pub writable: bool,
    initializer: Option<u32>,
}

/// A module's types and constants, and the variables that can be worked out from them.
#[derive(Default)]
pub(crate) struct Data<'a> {
    /// Without those whose first value only a compiler can tell, such as an address.
    pub variables: Vec<Variable>,
    scope: usize,
    types: BTreeMap<u32, Layout>,
    /// Each constant's type and value.
    constants: BTreeMap<u32, (u32, Value<'a>)>,
}

/// A type's place in memory, by OpenCL's rules.
struct Layout {
    size: usize,
    align: usize,
    shape: Shape,
}

enum Shape {
    Scalar,
    Pointer { pointee: u32 },
    Elements { stride: usize },
    Members { offsets: Vec<usize> },
}

enum Value<'a> {
    /// Words, lowest first. Zeros follow them.
    Literal(&'a [u32]),
    Composite(&'a [u32]),
}

impl Layout {
    fn aligned_to_size(size: usize, shape: Shape) -> Self {
        let align = size.max(1);
        Self { size, align, shape }
    }
}

impl<'a> Data<'a> {
    /// `scope` keeps the names of unexported variables apart from another module's.
    pub fn of(module: &'a Module, scope: usize) -> Self {
        let decorations = module.decorations();
        let names = BTreeMap::from_iter(module.all(op::NAME).map(|it| (it[0], &it[1..])));
        let mut data = Self {
            scope,
            ..Self::default()
        };
        for at in &module.instructions {
            if let Some(layout) = data.layout(at, &decorations) {
                data.types.insert(at.operands[0], layout);
            } else if let Some(value) = data.constant(at) {
                (data.constants).insert(at.operands[1], (at.operands[0], value));
            } else if let Some(variable) = data.variable(at, &decorations, &names) {
                data.variables.push(variable);
            }
        }
        data
    }

    /// What `variable` starts with, short of trailing zeros.
    pub fn initial_value(&self, variable: &Variable) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut pending = Vec::from_iter(variable.initializer.map(|id| (0, id)));
        while let Some((offset, id)) = pending.pop() {
            let (type_id, value) = &self.constants[&id];
            let Layout { size, shape, .. } = &self.types[type_id];
            if *size == 0 || size.saturating_add(offset) > variable.size {
                continue;
            }
            match (value, shape) {
                (Value::Literal([]), _) => {}
                (Value::Literal(words), _) => {
                    bytes.resize(bytes.len().max(offset + size), 0);
                    let value = words.iter().flat_map(|word| word.to_le_bytes());
                    let target = bytes[offset..][..*size].iter_mut();
                    target.zip(value).for_each(|(byte, value)| *byte = value);
                }
                (Value::Composite(parts), &Shape::Elements { stride }) => {
                    let offsets = (offset..offset + size).step_by(stride);
                    pending.extend(offsets.zip(parts.iter().copied()));
                }
                (Value::Composite(parts), Shape::Members { offsets }) => {
                    let offsets = offsets.iter().map(|member| offset + member);
                    pending.extend(offsets.zip(parts.iter().copied()));
                }
                (Value::Composite(_), _) => {}
            }
        }
        bytes
    }

    fn layout(&self, at: &Instruction, decorations: &Decorations) -> Option<Layout> {
        Some(match (at.opcode, &*at.operands) {
            (op::TYPE_BOOL, _) => Layout::aligned_to_size(1, Shape::Scalar),
            (op::TYPE_INT | op::TYPE_FLOAT, &[_, width, ..]) => {
                let size = width.div_ceil(8).next_power_of_two();
                Layout::aligned_to_size(size as usize, Shape::Scalar)
            }
            (op::TYPE_FORWARD_POINTER, _) => Layout::aligned_to_size(POINTER_SIZE, Shape::Scalar),
            (op::TYPE_POINTER, &[_, _, pointee]) => {
                Layout::aligned_to_size(POINTER_SIZE, Shape::Pointer { pointee })
            }
            (op::TYPE_VECTOR, &[_, element, length]) => {
                let stride = self.types.get(&element)?.size;
                let size = stride.checked_mul(length.checked_next_power_of_two()? as usize)?;
                Layout::aligned_to_size(size, Shape::Elements { stride })
            }
            (op::TYPE_ARRAY, &[_, element, length]) => {
                let length = match self.constants.get(&length)?.1 {
                    Value::Literal(&[low]) => low as usize,
                    Value::Literal(&[low, high]) => (high as usize) << 32 | low as usize,
                    _ => return None,
                };
                let element = self.types.get(&element)?;
                let stride = element.size;
                Layout {
                    size: stride.checked_mul(length)?,
                    align: element.align,
                    shape: Shape::Elements { stride },
                }
            }
            (op::TYPE_STRUCT, &[id, ref members @ ..]) => {
                let is_packed = decorations.contains_key(&(id, PACKED));
                let (mut offsets, mut end, mut align) = (Vec::new(), 0_usize, 1);
                for member in members {
                    let member = self.types.get(member)?;
                    let member_align = if is_packed { 1 } else { member.align };
                    let offset = end.checked_next_multiple_of(member_align)?;
                    offsets.push(offset);
                    end = offset.checked_add(member.size)?;
                    align = align.max(member_align);
                }
                Layout {
                    size: end.checked_next_multiple_of(align)?,
                    align,
                    shape: Shape::Members { offsets },
                }
            }
            _ => return None,
        })
    }

    fn constant(&self, at: &'a Instruction) -> Option<Value<'a>> {
        let [type_id, _, rest @ ..] = &*at.operands else {
            return None;
        };
        let value = match at.opcode {
            op::CONSTANT_TRUE | op::SPEC_CONSTANT_TRUE => Value::Literal(&[1]),
            op::CONSTANT_FALSE | op::SPEC_CONSTANT_FALSE | op::CONSTANT_NULL | op::UNDEF => {
                Value::Literal(&[])
            }
            op::CONSTANT | op::SPEC_CONSTANT => Value::Literal(rest),
            op::CONSTANT_COMPOSITE | op::SPEC_CONSTANT_COMPOSITE
                if rest.iter().all(|part| self.constants.contains_key(part)) =>
            {
                Value::Composite(rest)
            }
            _ => return None,
        };
        self.types.contains_key(type_id).then_some(value)
    }

    fn variable(
        &self,
        at: &Instruction,
        decorations: &Decorations,
        names: &BTreeMap<u32, &[u32]>,
    ) -> Option<Variable> {
        let (
            op::VARIABLE,
            &[
                type_id,
                id,
                storage @ (UNIFORM_CONSTANT | CROSS_WORKGROUP),
                ..,
            ],
        ) = (at.opcode, &*at.operands)
        else {
            return None;
        };
        let Shape::Pointer { pointee } = self.types.get(&type_id)?.shape else {
            return None;
        };
        let initializer = at.operands.get(3).copied();
        if initializer.is_some_and(|it| !self.constants.contains_key(&it)) {
            return None;
        }
        let name = match decorations.get(&(id, LINKAGE)).map(|it| split_string(it)) {
            Some((_, [LINKAGE_IMPORT])) => return None,
            Some((exported, _)) => exported,
            None => {
                let (in_source, _) = split_string(names.get(&id).copied().unwrap_or_default());
                format!("{in_source}%{}.{id}", self.scope)
            }
        };
        Some(Variable {
            id,
            name,
            size: self.types.get(&pointee)?.size,
            writable: storage == CROSS_WORKGROUP && !decorations.contains_key(&(id, CONSTANT)),
            initializer,
        })
    }
}
