//! A function's parameters, blocks and labels.

use std::collections::HashMap;

use super::cursor::{Cursor, Result};
use super::declaration::{Declaration, Element};
use super::{Symbol, Symbols, add_shared, instruction};
use crate::fault::Site;
use crate::ptx::program::{
    CARRY, Function, Instruction, MAX_STACK_BYTES, Op, Origin, Program, Register, SINK, Slot,
    SourceLine,
};

/// The room around a local array, so that an overrun does not land in another slot.
const LOCAL_GAP: usize = 64;
const MAX_BLOCK_DEPTH: usize = 256;

/// The names of one function.
pub(super) struct Scopes<'a, 'p> {
    pub program: &'p mut Program,
    pub function: Function,
    symbols: &'p Symbols<'a>,
    /// The block in which names are looked up. Block 0 is the whole function.
    block: usize,
    parents: Vec<Option<usize>>,
    names: HashMap<(usize, &'a str), Symbol>,
    /// The prefix of each declaration such as `%r<8>`.
    numbered: HashMap<(usize, &'a str), u32>,
    /// A register gets its index when it is first used.
    registers: HashMap<(usize, &'a str), Register>,
    is_read: Vec<bool>,
    pub branch_tables: Vec<Vec<&'a str>>,
}

/// Reads the function at `cursor` into `program.functions[index]`.
pub(super) fn parse<'a>(
    program: &mut Program,
    index: usize,
    cursor: &mut Cursor<'a>,
    symbols: &Symbols<'a>,
) -> Result {
    let entry = program.code.len();
    let mut scopes = Scopes {
        function: std::mem::take(&mut program.functions[index]),
        program,
        symbols,
        block: 0,
        parents: vec![None],
        names: HashMap::new(),
        numbered: HashMap::new(),
        registers: HashMap::new(),
        is_read: vec![false; CARRY as usize + 1],
        branch_tables: Vec::new(),
    };
    scopes.function.results = scopes.parameters(cursor)?;
    cursor.name()?;
    scopes.function.params = scopes.parameters(cursor)?;
    attributes(&mut scopes.function, cursor)?;
    for (block, mut start) in scopes.statements(cursor)? {
        scopes.block = block;
        let instruction = instruction::decode(&mut start, &mut scopes);
        scopes.program.code.push(instruction);
    }
    let Scopes {
        mut function,
        is_read,
        ..
    } = scopes;
    program.code.push(Instruction {
        guard: None,
        op: Op::Return,
    });
    if program.code.len() >= Site::MAX_PC as usize {
        return Err(cursor.error("there are over four million instructions"));
    }
    discard_unused_elements(&mut program.code[entry..], &is_read);
    (function.entry, function.registers) = (Some(entry as u32), is_read.len());
    if !function.is_kernel {
        program.shared_by_functions.extend(&function.shared);
    }
    program.functions[index] = function;
    Ok(())
}

/// Reads up to a function's `{`, or to the `;` of its declaration.
pub(super) fn attributes(function: &mut Function, cursor: &mut Cursor) -> Result {
    loop {
        cursor.skip_until(&["{", ";", ".pragma", ".maxntid", ".reqntid"])?;
        if cursor.eat(".maxntid") {
            function.max_group_size = Some(dimensions(cursor)?);
        } else if cursor.eat(".reqntid") {
            function.group_size = Some(dimensions(cursor)?);
        } else if cursor.eat(".pragma") {
            cursor.skip_until(&[";"])?;
            cursor.advance();
        } else {
            return Ok(());
        }
    }
}

fn dimensions(cursor: &mut Cursor) -> Result<[u32; 3]> {
    let mut size = [cursor.integer()?, 1, 1];
    for later in &mut size[1..] {
        if cursor.eat(",") {
            *later = cursor.integer()?;
        }
    }
    Ok(size)
}

/// Compilers widen a load to a vector, over memory that the source never reads.
fn discard_unused_elements(code: &mut [Instruction], is_read: &[bool]) {
    for instruction in code {
        if let Op::Load { to, is_used, .. } = &mut instruction.op {
            *is_used = to.iter().any(|&it| is_read[it as usize]);
            let unused = to
                .iter_mut()
                .filter(|it| *is_used && !is_read[**it as usize]);
            unused.for_each(|register| *register = SINK);
        }
    }
}

impl<'a> Scopes<'a, '_> {
    /// What `name` stands for in the current block.
    pub fn symbol(&self, name: &'a str) -> Option<Symbol> {
        let prefix = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let in_block = |block| {
            let splits = (prefix.len()..name.len()).rev().take(10);
            let is_numbered = splits.map(|at| name.split_at(at)).any(|(prefix, number)| {
                let count = self.numbered.get(&(block, prefix));
                count.is_some_and(|&count| number.parse().is_ok_and(|it: u32| it < count))
            });
            let named = || self.names.get(&(block, name)).copied();
            is_numbered
                .then_some(Symbol::Register(block))
                .or_else(named)
        };
        let mut blocks = std::iter::successors(Some(self.block), |&block| self.parents[block]);
        blocks.find_map(in_block).or_else(|| self.symbols.get(name))
    }

    pub fn register(&mut self, block: usize, name: &'a str, reads: bool) -> Register {
        let register = *self.registers.entry((block, name)).or_insert_with(|| {
            self.is_read.push(false);
            self.is_read.len() as Register - 1
        });
        self.is_read[register as usize] |= reads;
        register
    }

    fn parameters(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        if cursor.eat("(") {
            while !cursor.eat(")") {
                cursor.expect(".param")?;
                let declaration = Element::parse(cursor)?.declare(cursor)?;
                slots.push(self.add_slot(&declaration, 0, cursor)?);
                cursor.eat(",");
            }
        }
        Ok(slots)
    }

    /// Reads the declarations and labels of a body. Gives each instruction's block and start.
    fn statements(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<(usize, Cursor<'a>)>> {
        cursor.expect("{")?;
        let (mut instructions, mut source, mut depth) = (Vec::new(), [None; 2], 0);
        loop {
            let start = cursor.clone();
            match cursor.advance() {
                "{" if depth == MAX_BLOCK_DEPTH => {
                    return Err(cursor.error("blocks nest too deeply"));
                }
                "{" => {
                    self.parents.push(Some(self.block));
                    (self.block, depth) = (self.parents.len() - 1, depth + 1);
                }
                "}" => match self.parents[self.block] {
                    Some(parent) => (self.block, depth) = (parent, depth - 1),
                    None => {
                        let text = start.position..start.position + 1;
                        self.program.origins.push(Origin { text, source });
                        return Ok(instructions);
                    }
                },
                ";" => {}
                ".loc" => source = self.location(cursor)?,
                space @ (".reg" | ".local" | ".param" | ".shared") => {
                    self.declare(space, cursor)?
                }
                directive if directive.starts_with('.') => cursor.skip_until(&[";"])?,
                label if cursor.eat(":") => self.label(label, cursor)?,
                _ => {
                    cursor.skip_until(&[";"])?;
                    let text = start.position..cursor.position;
                    self.program.origins.push(Origin { text, source });
                    instructions.push((self.block, start));
                }
            }
        }
    }

    /// `FILE LINE COLUMN [, function_name LABEL [+ N], inlined_at FILE LINE COLUMN]`
    fn location(&self, cursor: &mut Cursor) -> Result<[Option<SourceLine>; 2]> {
        let line = |cursor: &mut Cursor| -> Result<_> {
            let (file, line) = ((self.symbols.unit, cursor.integer()?), cursor.integer()?);
            cursor.integer()?;
            Ok((line > 0).then_some(SourceLine { file, line }))
        };
        let own = line(cursor)?;
        if !cursor.eat(",") {
            return Ok([own, None]);
        }
        cursor.skip_until(&["inlined_at"])?;
        cursor.advance();
        Ok([own, line(cursor)?])
    }

    fn label(&mut self, name: &'a str, cursor: &mut Cursor<'a>) -> Result {
        let mut symbol = Symbol::Label(self.program.origins.len() as u32);
        if cursor.eat(".branchtargets") {
            let mut targets = vec![cursor.name()?];
            while cursor.eat(",") {
                targets.push(cursor.name()?);
            }
            symbol = Symbol::BranchTable(self.branch_tables.len());
            self.branch_tables.push(targets);
        }
        self.names.insert((self.block, name), symbol);
        Ok(())
    }

    fn declare(&mut self, space: &str, cursor: &mut Cursor<'a>) -> Result {
        let element = Element::parse(cursor)?;
        loop {
            let declaration = element.declare(cursor)?;
            let key = (self.block, declaration.name);
            match space {
                ".reg" if cursor.eat("<") => {
                    self.numbered.insert(key, cursor.integer()?);
                    cursor.expect(">")?;
                }
                // Such a register stays undeclared, so an instruction that uses it is unknown.
                ".reg" if element.lanes > 1 => {}
                ".reg" => _ = self.names.insert(key, Symbol::Register(self.block)),
                ".shared" => {
                    let symbol = add_shared(self.program, &declaration, cursor)?;
                    self.names.insert(key, symbol);
                }
                ".local" => _ = self.add_slot(&declaration, LOCAL_GAP, cursor)?,
                _ => _ = self.add_slot(&declaration, 0, cursor)?,
            }
            if !cursor.eat(",") {
                return cursor.expect(";");
            }
        }
    }

    fn add_slot(
        &mut self,
        declaration: &Declaration<'a>,
        gap: usize,
        cursor: &Cursor,
    ) -> Result<Slot> {
        let Declaration { name, element, .. } = *declaration;
        let start = (self.function.frame_bytes() + gap).next_multiple_of(element.align);
        let slot = start..start.saturating_add(declaration.size());
        if slot.end > MAX_STACK_BYTES {
            return Err(cursor.error("a function has over 512 KiB of local memory"));
        }
        let slots = &mut self.function.slots;
        self.names
            .insert((self.block, name), Symbol::Slot(slots.len()));
        slots.push((name.into(), slot.clone()));
        if gap > 0 {
            slots.push((String::new(), slot.end + gap..slot.end + gap));
        }
        Ok(slot)
    }
}
