//! Splits a module into instructions, and checks each against the grammar.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Display;

use super::{grammar, op};
use crate::Error;
use crate::error::{Result, ensure, error};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
/// The specification's universal limit on IDs.
const MAX_BOUND: u32 = 4_194_303;

const ADDRESSING_PHYSICAL32: u32 = 1;
const ADDRESSING_PHYSICAL64: u32 = 2;
const MEMORY_MODEL_OPENCL: u32 = 2;
const EXECUTION_MODEL_KERNEL: u32 = 6;

pub(super) fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = bytes.as_chunks();
    ensure!(
        rest.is_empty() && words.len() > HEADER_WORDS,
        Malformed,
        "truncated: {} bytes are not a header followed by whole words",
        bytes.len()
    );
    Ok(words.iter().copied().map(u32::from_le_bytes).collect())
}

/// An instruction that has every operand which the grammar requires.
#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub opcode: u32,
    /// Its position in the module, in words.
    pub position: usize,
    /// The type of its result, or 0.
    pub type_id: u32,
    /// Its result, or 0.
    pub id: u32,
    /// The result of the `OpFunction` whose body it is in, or 0.
    pub function: u32,
    /// The result of the `OpLabel` whose block it is in, or 0.
    pub block: u32,
    /// What follows the result.
    pub operands: &'a [u32],
    /// The grammar's letters for `operands`.
    pub shape: &'static str,
}

impl Instruction<'_> {
    pub fn is_type(&self) -> bool {
        // Among the later opcodes, types are nearly all that have a result with no type of its own.
        matches!(self.opcode, op::TYPE_VOID..=op::TYPE_PIPE)
            || self.opcode > op::NO_LINE && self.type_id == 0
    }

    pub fn error(&self, message: impl Display) -> Error {
        let (opcode, offset) = (self.opcode, self.position * 4);
        error!(Malformed, "opcode {opcode} at offset {offset}: {message}")
    }

    pub fn require(&self, condition: bool, otherwise: &str) -> Result<()> {
        if condition {
            Ok(())
        } else {
            Err(self.error(otherwise))
        }
    }

    /// Matches `words` against `shape`, and passes each ID among them to `visit`.
    pub fn walk(
        &self,
        shape: &str,
        mut words: &[u32],
        mut visit: impl FnMut(u32) -> Result<()>,
    ) -> Result<()> {
        let mut is_optional = false;
        for letter in shape.bytes() {
            let count = match letter {
                b'?' => {
                    is_optional = true;
                    continue;
                }
                b'I' | b'L' => words.len(),
                _ if words.is_empty() => return self.require(is_optional, "too few operands"),
                b's' => string(words).map_or(usize::MAX, |(_, rest)| words.len() - rest.len()),
                _ => 1,
            };
            let operand = words.split_off(..count);
            let operand = operand.ok_or_else(|| self.error("a string has no end"))?;
            if letter.eq_ignore_ascii_case(&b'i') {
                operand.iter().copied().try_for_each(&mut visit)?;
            }
        }
        self.require(words.is_empty(), "too many operands")
    }
}

/// The string at the start of `words`, and the words after it.
pub(super) fn string(words: &[u32]) -> Option<(Vec<u8>, &[u32])> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    let rest = words.get(text.len() / 4 + 1..)?;
    Some((text, rest))
}

pub(super) struct Module<'a> {
    pub version: (u32, u32),
    /// Every ID is below this.
    pub bound: u32,
    pub instructions: Vec<Instruction<'a>>,
    /// The index of the instruction that defines each ID.
    definitions: HashMap<u32, usize>,
}

impl<'a> Module<'a> {
    pub fn parse(words: &'a [u32]) -> Result<Self> {
        let Some((&[magic, version, _generator, bound, schema], mut rest)) =
            words.split_first_chunk::<HEADER_WORDS>()
        else {
            return Err(error!(Malformed, "truncated: the header is incomplete"));
        };
        ensure!(magic == MAGIC, Unsupported, "the module is big-endian");
        let [low, minor, major, high] = version.to_le_bytes();
        ensure!(
            (high, low, schema) == (0, 0, 0) && major > 0,
            Malformed,
            "the header is corrupt"
        );
        ensure!(
            bound <= MAX_BOUND,
            TooLarge,
            "it has {bound} IDs, and the limit is {MAX_BOUND}"
        );

        let mut module = Self {
            version: (major.into(), minor.into()),
            bound,
            instructions: Vec::new(),
            definitions: HashMap::new(),
        };
        let (mut function, mut block) = (0, 0);
        while let Some(&first) = rest.first() {
            let position = words.len() - rest.len();
            let mut instruction = split_off_instruction(&mut rest, first, position)?;
            (instruction.function, instruction.block) = (function, block);
            match instruction.opcode {
                op::FUNCTION => function = instruction.id,
                op::LABEL => block = instruction.id,
                op::FUNCTION_END => (function, block) = (0, 0),
                _ => check_environment(&instruction)?,
            }
            module.push(instruction)?;
        }
        ensure!(
            module.all(op::MEMORY_MODEL).count() == 1,
            Malformed,
            "truncated or corrupt: a module needs exactly one OpMemoryModel"
        );
        module.infer_results()?;
        Ok(module)
    }

    /// Finds the results of the instructions that have no grammar here. Intel's compilers write
    /// some that Khronos does not list. A result is the first operand or follows a type, and is
    /// the only operand that nothing else defines.
    fn infer_results(&mut self) -> Result<()> {
        let has_extensions = self.all(op::EXTENSION).next().is_some();
        for index in 0..self.instructions.len() {
            let at = self.instructions[index];
            if shape(at.opcode).is_some() {
                continue;
            }
            let (opcode, offset) = (at.opcode, at.position * 4);
            ensure!(
                opcode >= op::FIRST_VENDOR && has_extensions,
                Unsupported,
                "unknown opcode {opcode} at offset {offset}"
            );
            let is_new = |id| (1..self.bound).contains(&id) && !self.definitions.contains_key(&id);
            let is_type = |id| {
                let definition = self.definitions.get(&id);
                definition.is_some_and(|&index| self.instructions[index].is_type())
            };
            let (type_id, id, operands) = match *at.operands {
                [id, ref rest @ ..] if is_new(id) => (0, id, rest),
                [type_id, id, ref rest @ ..] if is_type(type_id) && is_new(id) => {
                    (type_id, id, rest)
                }
                _ => continue,
            };
            self.instructions[index] = Instruction {
                type_id,
                id,
                operands,
                ..at
            };
            self.definitions.insert(id, index);
        }
        Ok(())
    }

    fn push(&mut self, instruction: Instruction<'a>) -> Result<()> {
        if instruction.id != 0 {
            instruction.require(
                instruction.id < self.bound,
                "its result is beyond the ID bound",
            )?;
            match self.definitions.entry(instruction.id) {
                Entry::Vacant(entry) => entry.insert(self.instructions.len()),
                Entry::Occupied(_) => return Err(instruction.error("its result is defined twice")),
            };
        }
        self.instructions.push(instruction);
        Ok(())
    }

    pub fn all(&self, opcode: u32) -> impl Iterator<Item = &Instruction<'a>> {
        self.instructions
            .iter()
            .filter(move |instruction| instruction.opcode == opcode)
    }

    pub fn definition(&self, id: u32) -> Result<&Instruction<'a>> {
        let index = self.definitions.get(&id).ok_or_else(|| {
            error!(
                Malformed,
                "truncated or corrupt: %{id} is used but never defined"
            )
        })?;
        Ok(&self.instructions[*index])
    }

    /// The definition of `id`, which `user` needs to be an `opcode`.
    pub fn expect(&self, user: &Instruction<'_>, id: u32, opcode: u32) -> Result<&Instruction<'a>> {
        let definition = self.definition(id)?;
        if definition.opcode != opcode {
            return Err(user.error(format_args!("%{id} must come from opcode {opcode}")));
        }
        Ok(definition)
    }

    /// What stands between a function and its first block, and whether it has one.
    pub fn signature(&self, function: &Instruction<'_>) -> (&[Instruction<'a>], bool) {
        let rest = &self.instructions[self.definitions[&function.id] + 1..];
        let end = rest
            .iter()
            .position(|at| matches!(at.opcode, op::LABEL | op::FUNCTION_END));
        end.map_or((rest, false), |end| {
            (&rest[..end], rest[end].opcode == op::LABEL)
        })
    }
}

fn shape(opcode: u32) -> Option<&'static str> {
    // The grammar gives these a result, and compilers write none.
    let is_disputed = matches!(opcode, op::READ_PIPE_BLOCKING | op::WRITE_PIPE_BLOCKING);
    grammar::core(opcode).filter(|_| !is_disputed)
}

fn split_off_instruction<'a>(
    rest: &mut &'a [u32],
    first: u32,
    position: usize,
) -> Result<Instruction<'a>> {
    let (count, opcode, offset) = ((first >> 16) as usize, first & 0xffff, position * 4);
    let Some([_, operands @ ..]) = rest.split_off(..count) else {
        return Err(error!(
            Malformed,
            "truncated or corrupt: the instruction at offset {offset} claims {count} words"
        ));
    };
    let shape = shape(opcode).unwrap_or("L");
    let mut instruction = Instruction {
        opcode,
        position,
        type_id: 0,
        id: 0,
        function: 0,
        block: 0,
        operands,
        shape,
    };
    instruction.walk(shape, operands, |_| Ok(()))?;
    let mut take = |letter| {
        let Some(shape) = instruction.shape.strip_prefix(letter) else {
            return Ok(0);
        };
        instruction.shape = shape;
        let id = instruction
            .operands
            .split_off_first()
            .filter(|&&id| id != 0);
        id.copied()
            .ok_or_else(|| instruction.error("0 is not an ID"))
    };
    (instruction.type_id, instruction.id) = (take('T')?, take('R')?);
    Ok(instruction)
}

fn check_environment(instruction: &Instruction<'_>) -> Result<()> {
    let is_kernel = match (instruction.opcode, instruction.operands) {
        (op::MEMORY_MODEL, &[ADDRESSING_PHYSICAL32, MEMORY_MODEL_OPENCL]) => {
            return Err(error!(
                Unsupported,
                "it has 32-bit pointers: build it for spirv64"
            ));
        }
        (op::MEMORY_MODEL, models) => models == [ADDRESSING_PHYSICAL64, MEMORY_MODEL_OPENCL],
        (op::ENTRY_POINT, &[model, ..]) => model == EXECUTION_MODEL_KERNEL,
        _ => true,
    };
    ensure!(
        is_kernel,
        Unsupported,
        "this is a Vulkan or OpenGL shader, and only OpenCL-style kernels can be loaded (the \
         Kernel execution model with Physical64 addressing, as clang builds for spirv64)"
    );
    Ok(())
}
