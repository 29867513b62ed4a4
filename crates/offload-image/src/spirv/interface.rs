//! Reads what a checked module offers: kernels, variables, constants and linkage.

use std::collections::HashMap;

use super::module::{Instruction, Module, string};
use super::{Capability, Details, SpecConstant, op, writes};
use crate::error::{Result, ensure};
use crate::reader::{self, Budget};
use crate::{Description, Format, Global, Kernel, Param, ParamKind};

const POINTER_SIZE: usize = 8;

const CAPABILITY_LINKAGE: Capability = Capability(5);

const STORAGE_UNIFORM_CONSTANT: u32 = 0;
const STORAGE_WORKGROUP: u32 = 4;
const STORAGE_CROSS_WORKGROUP: u32 = 5;
const STORAGE_FUNCTION: u32 = 7;

const DECORATION_SPEC_ID: u32 = 1;
const DECORATION_PACKED: u32 = 10;
pub(super) const DECORATION_BUILT_IN: u32 = 11;
const DECORATION_CONSTANT: u32 = 22;
pub(super) const DECORATION_PARAMETER: u32 = 38;
pub(super) const DECORATION_LINKAGE: u32 = 41;
const PARAMETER_BY_VALUE: u32 = 2;
const LINKAGE_IMPORT: u32 = 1;

#[derive(Clone, Copy, Default)]
struct Decorations<'a> {
    spec_id: Option<u32>,
    /// The name and the kind.
    linkage: Option<&'a [u32]>,
    is_packed: bool,
    is_built_in: bool,
    is_constant: bool,
    is_by_value: bool,
}

/// A type's place in memory, by OpenCL's rules.
#[derive(Clone, Copy)]
struct Layout {
    size: usize,
    align: usize,
}

impl Layout {
    fn scalar(size: usize) -> Self {
        Self {
            size,
            align: size.max(1),
        }
    }
}

struct Interface<'m, 'a> {
    module: &'m Module<'a>,
    decorations: HashMap<u32, Decorations<'a>>,
    /// Lacks the types that are opaque, or whose size depends on specialization.
    layouts: HashMap<u32, Layout>,
    budget: Budget,
}

pub(super) fn read(module: &Module<'_>, bytes: &[u8]) -> Result<(Description, Details)> {
    let mut interface = Interface {
        module,
        decorations: decorations(module)?,
        layouts: HashMap::new(),
        budget: Budget::for_file(bytes),
    };
    for pointer in module.all(op::TYPE_FORWARD_POINTER) {
        interface
            .layouts
            .insert(pointer.operands[0], Layout::scalar(POINTER_SIZE));
    }
    for instruction in &module.instructions {
        if let Some(layout) = interface.layout(instruction) {
            interface.layouts.insert(instruction.id, layout);
        }
    }

    let mut description = Description::opaque(Format::Spirv, "spirv64");
    description.version = Some(module.version);
    description.complete = true;
    let mut details = Details::default();
    for at in &module.instructions {
        match at.opcode {
            op::CAPABILITY => details.capabilities.push(Capability(at.operands[0])),
            op::EXTENSION => details.extensions.push(interface.name(at.operands)?),
            op::ENTRY_POINT => description.kernels.push(interface.kernel(at)?),
            op::SPEC_CONSTANT_TRUE..=op::SPEC_CONSTANT => {
                details.spec_constants.extend(interface.spec_constant(at)?);
            }
            op::FUNCTION | op::VARIABLE | op::UNTYPED_VARIABLE => {
                interface.linkage(at, &mut description, &mut details)?;
            }
            _ => {}
        }
    }
    let variables = module
        .all(op::VARIABLE)
        .chain(module.all(op::UNTYPED_VARIABLE));
    let mutable = variables.filter(|at| {
        let decorations = interface.decorations(at.id);
        at.operands[0] == STORAGE_CROSS_WORKGROUP
            && !decorations.is_constant
            && !decorations.is_built_in
    });
    let writers = writes::writers(module, &mutable.map(|at| at.id).collect())?;
    description.global_writers = writers.map(|writers| {
        let kernels = module.all(op::ENTRY_POINT).zip(&description.kernels);
        let writing = kernels.filter(|(entry, _)| writers.contains(&entry.operands[1]));
        writing.map(|(_, kernel)| kernel.name.clone()).collect()
    });
    ensure!(
        !description.kernels.is_empty()
            || !details.exports.is_empty()
            || is_empty_library(module, &details),
        Malformed,
        "truncated or empty: the module has no kernel and exports nothing"
    );
    Ok((description, details))
}

/// Tells a module that offers nothing from one that is cut before it names its kernels and exports.
/// Types come after those, and a cut before them leaves many IDs undefined.
fn is_empty_library(module: &Module<'_>, details: &Details) -> bool {
    /// A variable, its type and its pointer's type. A function needs more.
    const FEWEST_IDS_OF_AN_EXPORT: usize = 3;
    let mut results = module.instructions.iter().filter(|at| at.id != 0);
    let undefined = (1..module.bound).len() - results.clone().count();
    details.capabilities.contains(&CAPABILITY_LINKAGE)
        && (undefined < FEWEST_IDS_OF_AN_EXPORT || results.any(Instruction::is_type))
}

fn decorations<'a>(module: &Module<'a>) -> Result<HashMap<u32, Decorations<'a>>> {
    let mut all = HashMap::<u32, Decorations<'a>>::new();
    for at in module.all(op::DECORATE) {
        let target = all.entry(at.operands[0]).or_default();
        match (at.operands[1], &at.operands[2..]) {
            (DECORATION_SPEC_ID, &[id]) => target.spec_id = Some(id),
            (DECORATION_PACKED, []) => target.is_packed = true,
            (DECORATION_BUILT_IN, [_]) => target.is_built_in = true,
            (DECORATION_CONSTANT, []) => target.is_constant = true,
            (DECORATION_PARAMETER, &[kind]) => target.is_by_value |= kind == PARAMETER_BY_VALUE,
            (DECORATION_LINKAGE, linkage) if matches!(string(linkage), Some((_, [0..=2]))) => {
                target.linkage = Some(linkage);
            }
            (
                DECORATION_SPEC_ID | DECORATION_PACKED | DECORATION_BUILT_IN | DECORATION_CONSTANT
                | DECORATION_PARAMETER | DECORATION_LINKAGE,
                _,
            ) => return Err(at.error("the decoration has the wrong operands")),
            _ => {}
        }
    }
    for at in module.all(op::GROUP_DECORATE) {
        let group = all.get(&at.operands[0]).copied().unwrap_or_default();
        for &id in &at.operands[1..] {
            let target = all.entry(id).or_default();
            target.spec_id = target.spec_id.or(group.spec_id);
            target.linkage = target.linkage.or(group.linkage);
            target.is_packed |= group.is_packed;
            target.is_built_in |= group.is_built_in;
            target.is_constant |= group.is_constant;
            target.is_by_value |= group.is_by_value;
        }
    }
    Ok(all)
}

impl<'a> Interface<'_, 'a> {
    fn decorations(&self, id: u32) -> Decorations<'a> {
        self.decorations.get(&id).copied().unwrap_or_default()
    }

    fn name(&self, words: &[u32]) -> Result<String> {
        let (name, _) = string(words).unwrap_or_default();
        self.budget.spend(name.len())?;
        reader::name(&name)
    }

    fn size_of(&self, type_id: u32) -> Option<usize> {
        self.layouts.get(&type_id).map(|layout| layout.size)
    }

    fn layout(&self, at: &Instruction<'_>) -> Option<Layout> {
        Some(match (at.opcode, at.operands) {
            (op::TYPE_BOOL, _) => Layout::scalar(1),
            (op::TYPE_INT | op::TYPE_FLOAT, &[width, ..]) => {
                Layout::scalar(width.div_ceil(8).next_power_of_two() as usize)
            }
            (op::TYPE_POINTER | op::TYPE_UNTYPED_POINTER, _) => Layout::scalar(POINTER_SIZE),
            (op::TYPE_VECTOR, &[element, length]) => {
                let length = length.checked_next_power_of_two()? as usize;
                Layout::scalar(self.size_of(element)?.checked_mul(length)?)
            }
            (op::TYPE_ARRAY, &[element, length]) => {
                let length = self.module.expect(at, length, op::CONSTANT).ok()?;
                let length = match *length.operands {
                    [low] => low.into(),
                    [low, high] => u64::from(high) << 32 | u64::from(low),
                    _ => return None,
                };
                let element = self.layouts.get(&element)?;
                Layout {
                    size: element.size.checked_mul(length.try_into().ok()?)?,
                    align: element.align,
                }
            }
            (op::TYPE_STRUCT, members) => {
                let is_packed = self.decorations(at.id).is_packed;
                let (mut end, mut align) = (0_usize, 1);
                for member in members {
                    let member = self.layouts.get(member)?;
                    let member_align = if is_packed { 1 } else { member.align };
                    end = end
                        .checked_next_multiple_of(member_align)?
                        .checked_add(member.size)?;
                    align = align.max(member_align);
                }
                let size = end.checked_next_multiple_of(align)?;
                Layout { size, align }
            }
            _ => return None,
        })
    }

    fn kernel(&self, entry: &Instruction<'_>) -> Result<Kernel> {
        let function = self.module.expect(entry, entry.operands[1], op::FUNCTION)?;
        self.module
            .expect(function, function.type_id, op::TYPE_VOID)?;
        let (parameters, has_body) = self.module.signature(function);
        entry.require(has_body, "the kernel has no body")?;
        // Any number of entry points may share one function.
        self.budget.spend(parameters.len() * 4)?;
        let parameters = parameters
            .iter()
            .filter(|at| at.opcode == op::FUNCTION_PARAMETER);
        Ok(Kernel {
            name: self.name(&entry.operands[2..])?,
            params: parameters.map(|parameter| self.param(parameter)).collect(),
            required_group_size: None,
            resources: Default::default(),
        })
    }

    /// `None` for an opaque type, such as an image.
    fn param(&self, parameter: &Instruction<'_>) -> Option<Param> {
        let definition = self.module.definition(parameter.type_id).ok()?;
        let kind = match (definition.opcode, definition.operands) {
            (op::TYPE_POINTER, &[STORAGE_FUNCTION, pointee])
                if self.decorations(parameter.id).is_by_value =>
            {
                return Some(Param::new(self.size_of(pointee)?, ParamKind::Value));
            }
            (op::TYPE_POINTER | op::TYPE_UNTYPED_POINTER, &[storage, ..]) => match storage {
                STORAGE_FUNCTION => return None,
                STORAGE_WORKGROUP => ParamKind::SharedPointer,
                _ => ParamKind::Pointer,
            },
            (op::TYPE_INT, _) => ParamKind::Integer,
            (op::TYPE_FLOAT, _) => ParamKind::Float,
            _ => ParamKind::Value,
        };
        Some(Param::new(self.size_of(parameter.type_id)?, kind))
    }

    fn spec_constant(&self, at: &Instruction<'_>) -> Result<Option<SpecConstant>> {
        if at.opcode != op::SPEC_CONSTANT {
            self.module.expect(at, at.type_id, op::TYPE_BOOL)?;
        }
        let found = self
            .decorations(at.id)
            .spec_id
            .zip(self.size_of(at.type_id));
        Ok(found.map(|(id, size)| SpecConstant { id, size }))
    }

    fn linkage(
        &self,
        at: &Instruction<'_>,
        description: &mut Description,
        details: &mut Details,
    ) -> Result<()> {
        let decorations = self.decorations(at.id);
        let Some(linkage) = decorations.linkage.filter(|_| !decorations.is_built_in) else {
            return Ok(());
        };
        let name = self.name(linkage)?;
        if linkage.last() == Some(&LINKAGE_IMPORT) {
            details.imports.push(name);
            return Ok(());
        }
        let storage = at.operands[0];
        if at.opcode != op::FUNCTION
            && matches!(storage, STORAGE_UNIFORM_CONSTANT | STORAGE_CROSS_WORKGROUP)
        {
            let pointee = match at.opcode {
                op::VARIABLE => self.module.definition(at.type_id)?.operands.get(1),
                _ => at.operands.get(1),
            };
            match pointee.and_then(|&pointee| self.size_of(pointee)) {
                Some(size) => description.globals.push(Global {
                    name: name.clone(),
                    size,
                    writable: storage == STORAGE_CROSS_WORKGROUP && !decorations.is_constant,
                }),
                None => description.complete = false,
            }
        }
        details.exports.push(name);
        Ok(())
    }
}
