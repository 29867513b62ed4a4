//! A loader's work on SPIR-V: specializing, laying out variables, and resolving symbols.
//!
//! `offload-image` has checked every module that comes here. It is no full validator, so nothing
//! here may rely on more than that each instruction has the operands of its grammar.

mod op;
mod relocate;
mod variables;

use std::collections::BTreeMap;

pub(crate) use self::relocate::Symbol;
pub(crate) use self::variables::{Data, Variable};

const HEADER_WORDS: usize = 5;
const LOCAL_SIZE: u32 = 17;

const SPEC_ID: u32 = 1;
const PACKED: u32 = 10;
const BUILT_IN: u32 = 11;
const CONSTANT: u32 = 22;
const LINKAGE: u32 = 41;
const LINKAGE_IMPORT: u32 = 1;

pub(crate) struct Module {
    header: [u32; HEADER_WORDS],
    instructions: Vec<Instruction>,
}

struct Instruction {
    opcode: u16,
    operands: Vec<u32>,
}

/// The operands of each decoration, by its target and its kind.
type Decorations = BTreeMap<(u32, u32), Vec<u32>>;

impl Module {
    pub fn parse(bytes: &[u8]) -> Self {
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let (&header, mut rest) = words.split_first_chunk().unwrap_or((&[0; 5], &[]));
        let instructions = std::iter::from_fn(|| {
            let len = *rest.first()? >> 16;
            let (&first, operands) = rest.split_off(..len as usize)?.split_first()?;
            Some(Instruction::new(first as u16, operands))
        });
        Self {
            header,
            instructions: instructions.collect(),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut words = self.header.to_vec();
        for Instruction { opcode, operands } in &self.instructions {
            words.push((operands.len() as u32 + 1) << 16 | u32::from(*opcode));
            words.extend(operands);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// The group size that the kernel `name` requires, if it names one.
    pub fn local_size(&self, name: &str) -> Option<[u32; 3]> {
        let mut entry_points = self.all(op::ENTRY_POINT);
        let function = entry_points.find(|it| split_string(&it[2..]).0 == name)?[1];
        self.all(op::EXECUTION_MODE).find_map(|it| match *it {
            [target, LOCAL_SIZE, x, y, z] if target == function => Some([x, y, z]),
            _ => None,
        })
    }

    /// Makes each value the default of the specialization constant with that ID.
    pub fn specialize(&mut self, values: &[(u32, u64)]) {
        let values = BTreeMap::from_iter(values.iter().copied());
        let decorations = self.decorations();
        for Instruction { opcode, operands } in &mut self.instructions {
            let (op::SPEC_CONSTANT_TRUE..=op::SPEC_CONSTANT, [_, id, literal @ ..]) =
                (*opcode, &mut **operands)
            else {
                continue;
            };
            let spec_id = decorations.get(&(*id, SPEC_ID));
            match spec_id.and_then(|it| values.get(it.first()?)) {
                None => {}
                Some(&value) if *opcode == op::SPEC_CONSTANT => {
                    (literal.iter_mut().zip(halves(value))).for_each(|(word, new)| *word = new);
                }
                Some(0) => *opcode = op::SPEC_CONSTANT_FALSE,
                Some(_) => *opcode = op::SPEC_CONSTANT_TRUE,
            }
        }
    }

    /// The operands of each instruction with that `opcode`.
    fn all(&self, opcode: u16) -> impl Iterator<Item = &[u32]> {
        let found = self.instructions.iter();
        found.filter_map(move |it| (it.opcode == opcode).then_some(&*it.operands))
    }

    fn decorations(&self) -> Decorations {
        let direct = self.all(op::DECORATE);
        let mut all = Decorations::from_iter(direct.map(|it| ((it[0], it[1]), it[2..].to_vec())));
        for group in self.all(op::GROUP_DECORATE) {
            for kind in [SPEC_ID, PACKED, BUILT_IN, CONSTANT, LINKAGE] {
                if let Some(operands) = all.get(&(group[0], kind)).cloned() {
                    all.extend(group[1..].iter().map(|&id| ((id, kind), operands.clone())));
                }
            }
        }
        all
    }
}

impl Instruction {
    fn new(opcode: u16, operands: &[u32]) -> Self {
        Self {
            opcode,
            operands: operands.to_vec(),
        }
    }
}

/// The words of a 64-bit literal.
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The string at the start of `words`, and the words after it.
fn split_string(words: &[u32]) -> (String, &[u32]) {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let text = Vec::from_iter(bytes.take_while(|&byte| byte != 0));
    let rest = words.get(text.len() / 4 + 1..).unwrap_or_default();
    (String::from_utf8_lossy(&text).into(), rest)
}
