//! A module's top level. Initializers and bodies are read last, when every name is known.

mod body;
mod cursor;
mod declaration;
mod instruction;
mod operand;

use std::collections::{HashMap, HashSet};

use self::cursor::{Cursor, Result};
use self::declaration::{Declaration, Element};
use super::program::{DYNAMIC_SHARED, Function, Program, SharedVariable, Variable};

/// The room after each shared variable, so that an overrun does not land in the next.
const SHARED_GAP: u64 = 1 << 16;

/// What a name stands for.
#[derive(Clone, Copy)]
enum Symbol {
    Function(usize),
    Variable(usize),
    Shared(usize),
    DynamicShared,
    Slot(usize),
    /// A register of the block with this index.
    Register(usize),
    Label(u32),
    BranchTable(usize),
}

/// The names at the top level.
#[derive(Default)]
struct Symbols<'a> {
    /// Counts the joined modules, each of which starts with `.target`.
    unit: u32,
    private: HashMap<(u32, &'a str), Symbol>,
    visible: HashMap<&'a str, Symbol>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    Private,
    Extern,
    Weak,
    Visible,
}

enum Deferred<'a> {
    Initializer(usize, Declaration<'a>),
    Function(usize),
}

#[derive(Default)]
struct Parser<'a> {
    program: Program,
    symbols: Symbols<'a>,
    variable_names: HashSet<&'a str>,
    /// Each with its unit, and a cursor at its start.
    deferred: Vec<(Deferred<'a>, u32, Cursor<'a>)>,
}

pub(super) fn module(text: &str) -> Result<Program> {
    let (mut parser, mut cursor) = (Parser::default(), Cursor::new(text));
    while !cursor.peek().is_empty() {
        parser.statement(&mut cursor)?;
    }
    let Parser {
        mut program,
        mut symbols,
        deferred,
        ..
    } = parser;
    for (part, unit, mut cursor) in deferred {
        symbols.unit = unit;
        match part {
            Deferred::Initializer(index, declaration) => {
                declaration.initialize(&mut program.variables[index], &mut cursor, &symbols)?;
            }
            Deferred::Function(index) => body::parse(&mut program, index, &mut cursor, &symbols)?,
        }
    }
    Ok(program)
}

impl<'a> Parser<'a> {
    fn statement(&mut self, cursor: &mut Cursor<'a>) -> Result {
        let linkage = cursor.take(|token| match token {
            ".extern" => Some(Linkage::Extern),
            ".weak" | ".common" => Some(Linkage::Weak),
            ".visible" => Some(Linkage::Visible),
            _ => None,
        });
        let linkage = linkage.unwrap_or(Linkage::Private);
        let directive = cursor.take(|token| token.strip_prefix('.'));
        match directive.ok_or_else(|| cursor.expected("a directive"))? {
            "entry" => self.function(cursor, linkage, true)?,
            "func" => self.function(cursor, linkage, false)?,
            space @ ("global" | "const" | "shared") => {
                let element = Element::parse(cursor)?;
                loop {
                    self.variable(element.declare(cursor)?, space, linkage, cursor)?;
                    if !cursor.eat(",") {
                        break;
                    }
                }
            }
            "alias" => {
                let alias = cursor.name()?;
                cursor.expect(",")?;
                let symbol = self.symbols.get(cursor.name()?);
                let symbol = symbol.ok_or_else(|| cursor.error("the alias has no target"))?;
                self.symbols.define(alias, Linkage::Visible, symbol);
            }
            "file" => {
                let file = (self.symbols.unit, cursor.integer()?);
                let string = |token: &'a str| token.strip_prefix('"')?.strip_suffix('"');
                let parts: Vec<_> = std::iter::from_fn(|| cursor.take(string)).collect();
                self.program.files.insert(file, parts.join("/"));
            }
            "section" => {
                cursor.skip_until(&["{"])?;
                cursor.skip_block()?;
            }
            "target" => self.symbols.unit += 1,
            _ => {}
        }
        // The rest of a statement changes nothing here.
        while !cursor.peek().is_empty() && !cursor.peek().starts_with('.') {
            cursor.advance();
        }
        Ok(())
    }

    fn variable(
        &mut self,
        declaration: Declaration<'a>,
        space: &str,
        linkage: Linkage,
        cursor: &mut Cursor<'a>,
    ) -> Result {
        let (name, size) = (declaration.name, declaration.size());
        let symbol = match (space, linkage) {
            ("shared", Linkage::Extern) => Symbol::DynamicShared,
            ("shared", _) => add_shared(&mut self.program, &declaration, cursor)?,
            (_, Linkage::Extern) => return Ok(()),
            _ => {
                let index = self.program.variables.len();
                self.program.variables.push(Variable {
                    name: match self.variable_names.insert(name) {
                        true => name.into(),
                        false => format!("{name}#{index}"),
                    },
                    size,
                    bytes: Vec::new(),
                    relocations: Vec::new(),
                });
                if cursor.eat("=") {
                    self.defer(Deferred::Initializer(index, declaration), cursor.clone());
                    match cursor.peek() {
                        "{" => cursor.skip_block()?,
                        _ => cursor.skip_until(&[";", ","])?,
                    }
                }
                Symbol::Variable(index)
            }
        };
        self.symbols.define(name, linkage, symbol);
        Ok(())
    }

    fn function(&mut self, cursor: &mut Cursor<'a>, linkage: Linkage, is_kernel: bool) -> Result {
        let start = cursor.clone();
        if cursor.eat("(") {
            cursor.skip_until(&[")"])?;
            cursor.advance();
        }
        let (name, index) = (cursor.name()?, self.program.functions.len());
        body::attributes(&mut Function::default(), cursor)?;
        let has_body = cursor.peek() == "{";
        self.program.functions.push(Function {
            name: name.into(),
            is_kernel,
            ..Function::default()
        });
        if !has_body {
            // It keeps the name, for a report, only if nothing defines it.
            let known = self.symbols.visible.entry(name);
            known.or_insert(Symbol::Function(index));
            return Ok(());
        }
        self.defer(Deferred::Function(index), start);
        let linkage = match linkage {
            Linkage::Weak => Linkage::Visible,
            other => other,
        };
        self.symbols.define(name, linkage, Symbol::Function(index));
        if is_kernel {
            self.program.kernels.insert(name.into(), index);
        }
        cursor.skip_block()
    }

    fn defer(&mut self, part: Deferred<'a>, start: Cursor<'a>) {
        self.deferred.push((part, self.symbols.unit, start));
    }
}

fn add_shared(program: &mut Program, declaration: &Declaration, cursor: &Cursor) -> Result<Symbol> {
    let (last, size) = (program.shared.last(), declaration.size() as u64);
    let taken = last.map_or(2 * DYNAMIC_SHARED, |last| last.addresses.end);
    let start = (taken + SHARED_GAP).next_multiple_of(SHARED_GAP);
    if size > DYNAMIC_SHARED || start + size > u32::MAX.into() {
        return Err(cursor.error("there is too much shared memory"));
    }
    program.shared.push(SharedVariable {
        name: declaration.name.into(),
        addresses: start..start + size,
    });
    Ok(Symbol::Shared(program.shared.len() - 1))
}

impl<'a> Symbols<'a> {
    fn define(&mut self, name: &'a str, linkage: Linkage, symbol: Symbol) {
        match linkage {
            Linkage::Private | Linkage::Extern => {
                _ = self.private.insert((self.unit, name), symbol)
            }
            Linkage::Weak => _ = self.visible.entry(name).or_insert(symbol),
            Linkage::Visible => _ = self.visible.insert(name, symbol),
        }
    }

    fn get(&self, name: &str) -> Option<Symbol> {
        let private = self.private.get(&(self.unit, name));
        private.or_else(|| self.visible.get(name)).copied()
    }
}
