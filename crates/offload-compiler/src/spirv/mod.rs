//! Writes a kernel's optimised IR as SPIR-V, for which rustc's LLVM has no back end.
//!
//! Intel's compilers take few of LLVM's types, so every value becomes a list of [`Scalar`]s: one for
//! each field or element. A pointer always points to bytes, and is cast at each access.

mod calls;
mod instructions;
mod integers;
mod memory;
mod module;
mod tables;
mod wide;

use std::collections::HashMap;

use spirv::{Capability, Decoration, ExecutionMode, FunctionParameterAttribute, Op, StorageClass};

use self::module::{Id, KERNEL, Module, push};
use crate::Result;
use crate::cfg::Cfg;
use crate::kernel::Kernel;
use crate::llvm::{Block, DataLayout, Opcode, Owner, Type, TypeKind, Value, ValueKind};

/// Every GPU of Intel's has subgroups of this size.
pub const SUBGROUP_SIZE: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// It has up to 128 bits, and is held in 32, 64 or 128 with zeros above it. So is a `bool`.
    Int(u32),
    Float(u32),
    Pointer(StorageClass),
}

#[derive(Clone, Copy, Debug)]
struct Scalar {
    id: Id,
    kind: Kind,
}

impl Scalar {
    fn bits(self) -> u32 {
        match self.kind {
            Kind::Int(bits) | Kind::Float(bits) => bits,
            Kind::Pointer(_) => 64,
        }
    }

    /// The size of the type that holds it.
    fn width(self) -> u32 {
        self.bits().next_power_of_two().max(32)
    }

    fn is_wide(self) -> bool {
        self.bits() > 64
    }
}

struct Writer {
    module: Module,
    layout: DataLayout,
    values: HashMap<Value, Vec<Scalar>>,
    /// The module's variables. One has no ID while its contents are being written.
    variables: HashMap<Value, Option<Id>>,
    /// The declarations of the kernel's variables.
    locals: Vec<u32>,
    builtins: HashMap<u32, Id>,
}

/// Has the kernel copy, fill and add floats atomically with loops of its own, and leaves it with no vectors or switches.
pub fn prepare(owner: &Owner) -> Result<()> {
    owner.link(include_str!("../spirv.ll"))?;
    for call in owner.functions().into_iter().flat_map(Value::instructions) {
        if call.opcode() == Opcode::ATOMIC_RMW && call.ty().kind() != TypeKind::INTEGER {
            let suffix = if call.ty().kind() == TypeKind::FLOAT {
                "f"
            } else {
                ""
            };
            let function = owner
                .function(&format!("__offload_retry_add{suffix}"))
                .ok_or("it has no atomic sum")?;
            let (builder, generic) = (owner.before(call), owner.context.pointer(0));
            let place = builder.cast(Opcode::ADDRSPACE_CAST, call.operand(0), generic, c"");
            call.replace_with(builder.call(function, &[place, call.operand(1)]));
            continue;
        }
        let name = call.called_name();
        let name = name
            .strip_prefix("llvm.")
            .and_then(|name| name.split('.').next())
            .unwrap_or_default();
        if let Some(function) = owner.function(&format!("__offload_loop_{name}")) {
            let (builder, mut arguments) = (owner.before(call), call.arguments());
            let (generic, size) = (owner.context.pointer(0), owner.context.int(64));
            for pointer in arguments
                .iter_mut()
                .filter(|value| value.ty().kind() == TypeKind::POINTER)
            {
                *pointer = builder.cast(Opcode::ADDRSPACE_CAST, *pointer, generic, c"");
            }
            arguments[2] = builder.cast(Opcode::ZEXT, arguments[2], size, c"");
            builder.call(function, &arguments[..3]);
            call.erase();
        }
    }
    owner.run("always-inline,function(scalarizer<load-store>,lower-switch,adce)")
}

pub fn write(owner: &Owner, function: Value, kernel: &Kernel) -> Result<Vec<u8>> {
    let (module, layout) = (Module::default(), owner.module.data_layout());
    let mut writer = Writer {
        module,
        layout,
        values: HashMap::new(),
        variables: HashMap::new(),
        locals: Vec::new(),
        builtins: HashMap::new(),
    };
    let mut words = writer.parameters(function)?;
    words.extend(writer.body(&Cfg::new(function))?);
    push(&mut words, Op::FunctionEnd, &[]);

    let module = &mut writer.module;
    push(
        &mut module.modes,
        Op::ExecutionMode,
        &[
            KERNEL,
            ExecutionMode::LocalSize as u32,
            kernel.items as u32,
            1,
            1,
        ],
    );
    // Rust never fuses a product with a sum by itself.
    push(
        &mut module.modes,
        Op::ExecutionMode,
        &[KERNEL, ExecutionMode::ContractionOff as u32],
    );
    if module.requires(Capability::SubgroupShuffleINTEL) || module.requires(Capability::Groups) {
        module.require(Capability::SubgroupDispatch);
        push(
            &mut module.modes,
            Op::ExecutionMode,
            &[KERNEL, ExecutionMode::SubgroupSize as u32, SUBGROUP_SIZE],
        );
    }
    Ok(writer.module.finish(&kernel.name, &words))
}

impl Writer {
    /// Starts the function. Its last parameter is the block of words, which is read at once.
    fn parameters(&mut self, function: Value) -> Result<Vec<u32>> {
        let (last, buffer) = (
            function.parameter_count() - 1,
            Kind::Pointer(StorageClass::CrossWorkgroup),
        );
        let (block, word) = (function.parameter(last), self.module.int_type(64));
        let array = self.module.array_type(word, block.ty().array_len());
        let by_value = self.module.declare(Op::TypeStruct, None, &[array]);
        let mut types = vec![self.type_of(buffer); last as usize];
        types.push(self.module.pointer_type(StorageClass::Function, by_value));
        let void = self.module.declare(Op::TypeVoid, None, &[]);
        let signature =
            self.module
                .declare(Op::TypeFunction, None, &[&[void], &types[..]].concat());
        push(
            &mut self.module.code,
            Op::Function,
            &[void, KERNEL, 0, signature],
        );
        let ids = Vec::from_iter(
            types
                .into_iter()
                .map(|ty| self.module.op(Op::FunctionParameter, ty, &[])),
        );
        let header = std::mem::take(&mut self.module.code);

        for index in 0..last {
            self.values.insert(
                function.parameter(index),
                vec![Scalar {
                    id: ids[index as usize],
                    kind: buffer,
                }],
            );
        }
        self.module.decorate(
            ids[last as usize],
            Decoration::FuncParamAttr,
            &[FunctionParameterAttribute::ByVal as u32],
        );
        let start = self.op(
            Op::Bitcast,
            Kind::Pointer(StorageClass::Function),
            &[ids[last as usize]],
        );
        let words = self.load(start, block.ty(), 8, false)?;
        self.values.insert(block, words);
        Ok(header)
    }

    fn body(&mut self, cfg: &Cfg) -> Result<Vec<u32>> {
        let labels: HashMap<Block, Id> = cfg
            .blocks
            .iter()
            .map(|block| (*block, self.module.id()))
            .collect();
        let phis = |block: Block| {
            block
                .instructions()
                .into_iter()
                .take_while(|it| it.opcode() == Opcode::PHI)
        };
        // For each result of a phi, each value and the label that it comes from.
        let mut incoming = HashMap::<Id, Vec<u32>>::new();
        for phi in cfg.blocks.iter().copied().flat_map(phis) {
            let results = self
                .kinds_of(phi)?
                .into_iter()
                .map(|kind| Scalar {
                    id: self.module.id(),
                    kind,
                })
                .collect();
            self.values.insert(phi, results);
        }

        let mut bodies = Vec::new();
        for block in &cfg.blocks {
            let end = block.terminator();
            for instruction in block
                .instructions()
                .into_iter()
                .filter(|it| it.opcode() != Opcode::PHI && *it != end)
            {
                let results = self.instruction(instruction);
                let results = results
                    .map_err(|problem| format!("{problem}, in `{}`", instruction.text().trim()))?;
                self.values.insert(instruction, results);
            }
            let mut next = Vec::from_iter(block.successors());
            next.dedup();
            for phi in next.iter().copied().flat_map(phis) {
                let index =
                    (0..phi.operand_count()).find(|index| phi.incoming_block(*index) == *block);
                let results = self.values[&phi].clone();
                let values = self.value_as(
                    phi.operand(index.unwrap_or(0)),
                    &Vec::from_iter(results.iter().map(|it| it.kind)),
                )?;
                for (result, value) in results.into_iter().zip(values) {
                    incoming
                        .entry(result.id)
                        .or_default()
                        .extend([value.id, labels[block]]);
                }
            }
            match next[..] {
                [] => push(&mut self.module.code, Op::Return, &[]),
                [only] => push(&mut self.module.code, Op::Branch, &[labels[&only]]),
                [yes, no, ..] => {
                    let condition = self
                        .scalar(end.operand(0))
                        .map(|condition| self.truth(condition))?;
                    push(
                        &mut self.module.code,
                        Op::BranchConditional,
                        &[condition, labels[&yes], labels[&no]],
                    );
                }
            }
            bodies.push(std::mem::take(&mut self.module.code));
        }

        let mut words = Vec::new();
        for (block, body) in cfg.blocks.iter().zip(bodies) {
            push(&mut words, Op::Label, &[labels[block]]);
            words.append(&mut self.locals);
            for result in Vec::from_iter(phis(*block).flat_map(|phi| self.values[&phi].clone())) {
                push(
                    &mut words,
                    Op::Phi,
                    &[
                        &[self.type_of(result.kind), result.id],
                        &incoming[&result.id][..],
                    ]
                    .concat(),
                );
            }
            words.extend(body);
        }
        Ok(words)
    }

    fn type_of(&mut self, kind: Kind) -> Id {
        match kind {
            Kind::Int(65..) => {
                let half = self.module.int_type(64);
                self.module.declare(Op::TypeVector, None, &[half, 2])
            }
            Kind::Int(bits) => self.module.int_type(bits.next_multiple_of(32)),
            Kind::Float(bits) => self.module.float_type(bits),
            Kind::Pointer(class) => {
                let byte = self.module.int_type(8);
                self.module.pointer_type(class, byte)
            }
        }
    }

    fn op(&mut self, op: Op, kind: Kind, operands: &[u32]) -> Scalar {
        let ty = self.type_of(kind);
        Scalar {
            id: self.module.op(op, ty, operands),
            kind,
        }
    }

    /// The scalars of a type, each with its offset in memory.
    fn fields(&self, ty: Type) -> Result<Vec<(Kind, u64)>> {
        let nested = |parts: Vec<(Type, u64)>| {
            let mut all = Vec::new();
            for (part, start) in parts {
                all.extend(
                    self.fields(part)?
                        .into_iter()
                        .map(|(kind, offset)| (kind, start + offset)),
                );
            }
            Ok(all)
        };
        let repeated = |count: u64| {
            nested(
                (0..count)
                    .map(|index| (ty.element(), index * self.layout.size_of(ty.element())))
                    .collect(),
            )
        };
        match ty.kind() {
            TypeKind::VOID => Ok(Vec::new()),
            TypeKind::INTEGER if ty.bits() <= 128 => Ok(vec![(Kind::Int(ty.bits()), 0)]),
            TypeKind::FLOAT => Ok(vec![(Kind::Float(32), 0)]),
            TypeKind::DOUBLE => Ok(vec![(Kind::Float(64), 0)]),
            TypeKind::POINTER => Ok(vec![(Kind::Pointer(StorageClass::Generic), 0)]),
            TypeKind::ARRAY => repeated(ty.array_len()),
            TypeKind::VECTOR => repeated(ty.vector_len().into()),
            TypeKind::STRUCT => nested(
                (0..ty.field_count())
                    .map(|index| (ty.field(index), self.layout.offset_of(ty, index)))
                    .collect(),
            ),
            _ => Err("it has a type that Intel's GPUs lack".into()),
        }
    }

    fn kinds(&self, ty: Type) -> Result<Vec<Kind>> {
        Ok(self.fields(ty)?.into_iter().map(|(kind, _)| kind).collect())
    }

    /// Like `kinds`, but a pointer gets the storage class of all that it may point into.
    fn kinds_of(&self, value: Value) -> Result<Vec<Kind>> {
        match value.ty().kind() {
            TypeKind::POINTER => Ok(vec![Kind::Pointer(memory::class_of(value))]),
            _ => self.kinds(value.ty()),
        }
    }

    fn value(&mut self, value: Value) -> Result<Vec<Scalar>> {
        if let Some(known) = self.values.get(&value) {
            return Ok(known.clone());
        }
        let kinds = self.kinds(value.ty())?;
        match (value.kind(), &kinds[..]) {
            (ValueKind::UNDEF | ValueKind::POISON | ValueKind::ZERO | ValueKind::NULL, _) => {
                Ok(kinds
                    .into_iter()
                    .map(|kind| self.constant(kind, 0))
                    .collect())
            }
            (ValueKind::GLOBAL, _) => Ok(vec![self.global(value)?]),
            (ValueKind::CONSTANT_EXPR, _) => self.instruction(value),
            (ValueKind::INT | ValueKind::FP, &[kind]) => {
                Ok(vec![self.constant(kind, tables::bits_of(value)?)])
            }
            _ => {
                let parts = (0..).map_while(|index| value.aggregate_element(index));
                let parts = parts.map(|part| self.value_as(part, &self.kinds(part.ty())?));
                Ok(parts.collect::<Result<Vec<_>>>()?.concat())
            }
        }
    }

    fn scalar(&mut self, value: Value) -> Result<Scalar> {
        match self.value(value)?[..] {
            [only] => Ok(only),
            _ => Err("SPIR-V cannot do this with several values at once".into()),
        }
    }

    /// `value`, with its pointers in those storage classes.
    fn value_as(&mut self, value: Value, kinds: &[Kind]) -> Result<Vec<Scalar>> {
        if matches!(value.kind(), ValueKind::UNDEF | ValueKind::POISON) {
            return Ok(kinds.iter().map(|kind| self.constant(*kind, 0)).collect());
        }
        let scalars = self.value(value)?.into_iter().zip(kinds);
        Ok(scalars
            .map(|(scalar, &kind)| match scalar.kind {
                same if same == kind => scalar,
                // It is made from an undefined pointer, which has no class.
                Kind::Pointer(StorageClass::Generic) => {
                    self.op(Op::GenericCastToPtr, kind, &[scalar.id])
                }
                _ => self.generic(scalar),
            })
            .collect())
    }

    /// A number with those bits, or a null pointer.
    fn constant(&mut self, kind: Kind, bits: u128) -> Scalar {
        let (ty, shape) = (self.type_of(kind), Scalar { id: 0, kind });
        let bits = bits & u128::MAX >> (128 - shape.bits());
        let id = match kind {
            Kind::Int(65..) => {
                let halves = [bits, bits >> 64].map(|half| self.module.int(64, half as u64));
                self.module
                    .declare(Op::ConstantComposite, Some(ty), &halves)
            }
            Kind::Int(_) | Kind::Float(_) => self.module.constant(ty, shape.width(), bits as u64),
            Kind::Pointer(_) => self.module.declare(Op::ConstantNull, Some(ty), &[]),
        };
        Scalar { id, kind }
    }
}
