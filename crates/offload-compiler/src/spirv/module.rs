//! The words of a SPIR-V module with one kernel.

use std::collections::{BTreeSet, HashMap};

use spirv::{CLOp, Capability, Decoration, Op, StorageClass};

pub type Id = u32;

/// The first two IDs.
const OPENCL: Id = 1;
pub const KERNEL: Id = 2;

#[derive(Default)]
pub struct Module {
    ids: u32,
    capabilities: BTreeSet<u32>,
    /// The built-in variables that the kernel reads.
    pub interface: Vec<Id>,
    pub modes: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    /// Types and constants by their opcode and operands, because each may be declared only once.
    declared: HashMap<(Op, Vec<u32>), Id>,
    /// Where instructions go.
    pub code: Vec<u32>,
}

pub fn push(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    words_of(&bytes)
}

/// `bytes` is a whole number of words.
pub fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}

impl Module {
    pub fn id(&mut self) -> Id {
        self.ids += 1;
        KERNEL + self.ids
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability as u32);
    }

    pub fn requires(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, operands: &[u32]) {
        push(
            &mut self.decorations,
            Op::Decorate,
            &[&[target, decoration as u32], operands].concat(),
        );
    }

    /// Declares a type, or with `ty` a constant, unless the same has been.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let key = (op, ty.into_iter().chain(operands.iter().copied()).collect());
        if let Some(known) = self.declared.get(&key) {
            return *known;
        }
        let id = self.id();
        push(
            &mut self.declarations,
            op,
            &[ty.as_slice(), &[id], operands].concat(),
        );
        self.declared.insert(key, id);
        id
    }

    pub fn bool_type(&mut self) -> Id {
        self.declare(Op::TypeBool, None, &[])
    }

    pub fn int_type(&mut self, bits: u32) -> Id {
        if bits == 16 {
            self.require(Capability::Int16);
        }
        self.declare(Op::TypeInt, None, &[bits, 0])
    }

    pub fn float_type(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        self.declare(Op::TypeFloat, None, &[bits])
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        if class == StorageClass::Generic {
            self.require(Capability::GenericPointer);
        }
        self.declare(Op::TypePointer, None, &[class as u32, pointee])
    }

    pub fn array_type(&mut self, element: Id, len: u64) -> Id {
        let len = self.int(64, len);
        self.declare(Op::TypeArray, None, &[element, len])
    }

    /// A constant of a type of 32 or 64 bits.
    pub fn constant(&mut self, ty: Id, bits: u32, value: u64) -> Id {
        self.declare(
            Op::Constant,
            Some(ty),
            &[value as u32, (value >> 32) as u32][..bits as usize / 32],
        )
    }

    pub fn int(&mut self, bits: u32, value: u64) -> Id {
        let ty = self.int_type(bits);
        self.constant(ty, bits, value)
    }

    /// A variable outside the kernel.
    pub fn global(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer_type(class, ty), self.id());
        push(
            &mut self.declarations,
            Op::Variable,
            &[&[pointer, id, class as u32], initial.as_slice()].concat(),
        );
        id
    }

    /// An instruction with a result.
    pub fn op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        push(&mut self.code, op, &[&[ty, id], operands].concat());
        id
    }

    /// One of OpenCL's built-in functions.
    pub fn builtin(&mut self, function: CLOp, ty: Id, operands: &[Id]) -> Id {
        self.op(
            Op::ExtInst,
            ty,
            &[&[OPENCL, function as u32], operands].concat(),
        )
    }

    /// `function` is the kernel's whole definition.
    pub fn finish(mut self, name: &str, function: &[u32]) -> Vec<u8> {
        const VERSION_1_2: u32 = 0x0001_0200;
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION_1_2, 0, self.id(), 0];
        for capability in [
            Capability::Addresses,
            Capability::Kernel,
            Capability::Int8,
            Capability::Int64,
        ] {
            self.require(capability);
        }
        self.capabilities
            .iter()
            .for_each(|capability| push(&mut words, Op::Capability, &[*capability]));
        if self.requires(Capability::SubgroupShuffleINTEL) {
            push(&mut words, Op::Extension, &string("SPV_INTEL_subgroups"));
        }
        push(
            &mut words,
            Op::ExtInstImport,
            &[vec![OPENCL], string("OpenCL.std")].concat(),
        );
        let model = [
            spirv::AddressingModel::Physical64 as u32,
            spirv::MemoryModel::OpenCL as u32,
        ];
        push(&mut words, Op::MemoryModel, &model);
        let entry = [
            vec![spirv::ExecutionModel::Kernel as u32, KERNEL],
            string(name),
            self.interface,
        ]
        .concat();
        push(&mut words, Op::EntryPoint, &entry);
        words.extend(self.modes);
        push(
            &mut words,
            Op::Source,
            &[spirv::SourceLanguage::OpenCL_C as u32, 200_000],
        );
        let all = words
            .iter()
            .chain(&self.decorations)
            .chain(&self.declarations)
            .chain(function);
        all.flat_map(|word| word.to_le_bytes()).collect()
    }
}
