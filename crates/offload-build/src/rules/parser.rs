//! Reads a C file's top level, and keeps the state of the parser.
//!
//! A compiler has accepted the file, so nothing is validated. The parser builds no tree: it notes
//! each function's [`Effects`] as it goes, and of types it knows only where the pointers are.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use super::effects::{Addresses, Effects, Site, Storage, Variable, VariableId, Write};
use super::tokens::{self, Place, Token};

/// Beyond this nesting of statements, declarators and expressions, a function is not read. It is
/// more than twice the 63 levels of parentheses that C guarantees, and fits a thread's stack.
const MAX_DEPTH: usize = 160;

/// Where the parser met something that it does not know.
#[derive(Debug)]
pub(super) struct Unreadable<'a>(pub Place<'a>);

pub(super) type Parsed<'a, T> = Result<T, Unreadable<'a>>;

#[derive(Clone, Debug)]
pub(super) enum Type {
    /// A number, a vector or `void`.
    Plain,
    Pointer(Rc<Type>),
    Array(Rc<Type>),
    /// A struct or a union, as an index into [`Parser::records`].
    Record(usize),
    /// With the type of its result.
    Function(Rc<Type>),
}

/// A field or a parameter, with its name if it has one.
pub(super) type Member<'a> = (Option<&'a str>, Type);

#[derive(Clone, Debug)]
pub(super) enum Symbol {
    Typedef(Type),
    Variable(VariableId, Type),
    Function(Type),
    Enumerator,
}

#[derive(Debug, Default)]
pub(super) struct Scope<'a> {
    pub symbols: HashMap<&'a str, Symbol>,
    pub tags: HashMap<&'a str, usize>,
}

/// A function whose body is read only if a kernel needs it.
#[derive(Clone, Debug)]
pub(super) struct Definition<'a> {
    pub parameters: Vec<Member<'a>>,
    /// The position of its opening brace.
    pub body: usize,
}

#[derive(Debug, Default)]
pub(super) struct Parser<'a> {
    tokens: &'a [Token<'a>],
    pub position: usize,
    depth: usize,
    pub file_scope: Scope<'a>,
    /// The scopes within a function, innermost last.
    pub scopes: Vec<Scope<'a>>,
    pub records: Vec<Vec<Member<'a>>>,
    pub variables: Vec<Variable<'a>>,
    pub definitions: HashMap<&'a str, Definition<'a>>,
    /// Those of the function that is being read.
    pub effects: Effects<'a>,
    pub in_block: bool,
}

impl<'a> Parser<'a> {
    /// Reads every declaration at file scope.
    pub fn new(tokens: &'a [Token<'a>]) -> Self {
        let mut parser = Self {
            tokens,
            ..Self::default()
        };
        parser.new_variable("", Storage::Global);
        while parser.position < tokens.len() {
            let start = parser.position;
            // System headers hold all kinds of extensions. A kernel that needs one is unreadable too.
            if parser.declaration().is_err() {
                parser.position = start;
                parser.skip_declaration();
            }
        }
        parser
    }

    fn skip_declaration(&mut self) {
        loop {
            match self.peek() {
                "{" => return self.skip_group(),
                "(" | "[" => self.skip_group(),
                ";" | "" => return self.position += 1,
                _ => self.position += 1,
            }
        }
    }

    /// Reads the body of a function.
    pub fn read(&mut self, definition: Definition<'a>) -> Parsed<'a, Effects<'a>> {
        (self.position, self.in_block) = (definition.body, false);
        self.effects = Effects::default();
        self.scoped(|parser| {
            for (name, ty) in definition.parameters {
                let name = name.unwrap_or_default();
                let id = parser.new_variable(name, Storage::Parameter);
                parser.define(name, Symbol::Variable(id, ty));
                parser.effects.parameters.push(id);
            }
            parser.statement()
        })?;
        Ok(mem::take(&mut self.effects))
    }

    /// The next token, or nothing at the end.
    pub fn peek(&self) -> &'a str {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> &'a str {
        let token = self.tokens.get(self.position + count);
        token.map_or("", |token| token.text)
    }

    pub fn next(&mut self) -> &'a str {
        let text = self.peek();
        self.position += 1;
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek() == text;
        self.position += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Parsed<'a, ()> {
        match self.eat(text) {
            true => Ok(()),
            false => Err(self.unreadable()),
        }
    }

    pub fn identifier(&mut self) -> Option<&'a str> {
        tokens::is_identifier(self.peek()).then(|| self.next())
    }

    /// Moves past the bracket that matches the next one.
    pub fn skip_group(&mut self) {
        self.position += tokens::group_end(self.tokens.get(self.position..).unwrap_or_default());
    }

    pub fn site(&self) -> Site<'a> {
        let token = self.tokens.get(self.position).or(self.tokens.last());
        Site {
            place: token.map(|token| token.place).unwrap_or_default(),
            in_block: self.in_block,
        }
    }

    pub fn unreadable(&self) -> Unreadable<'a> {
        Unreadable(self.site().place)
    }

    /// Every recursion of the parser passes through here.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        if self.depth == MAX_DEPTH {
            return Err(self.unreadable());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        self.scopes.push(Scope::default());
        let result = read(self);
        self.scopes.pop();
        result
    }

    /// Reads an operand that never runs, such as that of `sizeof`.
    pub fn unevaluated<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let effects = mem::take(&mut self.effects);
        let result = read(self);
        self.effects = effects;
        result
    }

    pub fn innermost_scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().unwrap_or(&mut self.file_scope)
    }

    pub fn visible_scopes(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.scopes.iter().rev().chain([&self.file_scope])
    }

    pub fn define(&mut self, name: &'a str, symbol: Symbol) {
        self.innermost_scope().symbols.insert(name, symbol);
    }

    pub fn look_up(&self, name: &str) -> Option<&Symbol> {
        self.visible_scopes()
            .find_map(|scope| scope.symbols.get(name))
    }

    pub fn new_variable(&mut self, name: &'a str, storage: Storage) -> VariableId {
        self.variables.push(Variable { name, storage });
        self.variables.len() - 1
    }

    /// The storage of a variable that is declared here.
    pub fn storage(&self) -> Storage {
        match (self.scopes.is_empty(), self.in_block) {
            (true, _) => Storage::Global,
            (false, true) => Storage::PerItem,
            (false, false) => Storage::Local,
        }
    }

    pub fn write(&mut self, site: Site<'a>, to: Addresses, value: Addresses) {
        self.effects.writes.push(Write {
            to,
            value,
            site,
            through: None,
        });
    }
}
