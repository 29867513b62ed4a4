//! An instruction's operands, as written and as resolved.

use super::Symbol;
use super::body::Scopes;
use super::cursor::{Cursor, Literal};
use crate::ptx::modifiers::Type;
use crate::ptx::program::{DYNAMIC_SHARED, FUNCTIONS, Operand, Register, SINK, Slot, Special};

/// An operand as it is written.
pub(super) enum Written<'a> {
    Term(Term<'a>),
    /// `a|b`
    Both(Term<'a>, Term<'a>),
    /// `{a, b}` or `(a, b)`
    List(Vec<Term<'a>>),
    /// `[a + 4]`, or the same without brackets.
    Address(Term<'a>, u64),
}

#[derive(Clone, Copy)]
pub(super) enum Term<'a> {
    Name(&'a str),
    Not(&'a str),
    Literal(Literal),
}

impl<'a> Term<'a> {
    pub fn parse(cursor: &mut Cursor<'a>) -> Option<Self> {
        if cursor.eat("!") {
            return cursor.take_name().map(Self::Not);
        }
        let name = cursor.take_name().map(Self::Name);
        name.or_else(|| cursor.take_literal().map(Self::Literal))
    }
}

impl<'a> Written<'a> {
    /// Reads all operands, up to the `;`.
    pub fn parse_all(cursor: &mut Cursor<'a>) -> Option<Vec<Self>> {
        separated(cursor, ";", Self::parse)
    }

    fn parse(cursor: &mut Cursor<'a>) -> Option<Self> {
        for (open, close) in [("{", "}"), ("(", ")")] {
            if cursor.eat(open) {
                return separated(cursor, close, Term::parse).map(Self::List);
            }
        }
        let has_brackets = cursor.eat("[");
        let (term, offset) = (Term::parse(cursor)?, cursor.take_offset()?);
        if has_brackets || offset != 0 {
            return (!has_brackets || cursor.eat("]")).then_some(Self::Address(term, offset));
        }
        Some(match cursor.eat("|") {
            true => Self::Both(term, Term::parse(cursor)?),
            false => Self::Term(term),
        })
    }

    /// The elements of a vector, or a scalar alone.
    pub fn terms(&self) -> Option<&[Term<'a>]> {
        match self {
            Self::Term(term) => Some(std::slice::from_ref(term)),
            Self::List(terms) => Some(terms),
            _ => None,
        }
    }

    pub fn term(&self) -> Option<Term<'a>> {
        match self.terms()? {
            &[term] => Some(term),
            _ => None,
        }
    }
}

fn separated<'a, T>(
    cursor: &mut Cursor<'a>,
    end: &str,
    parse: impl Fn(&mut Cursor<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    let mut all = Vec::new();
    while !cursor.eat(end) {
        (all.is_empty() || cursor.eat(",")).then_some(())?;
        all.push(parse(cursor)?);
    }
    Some(all)
}

impl<'a> Scopes<'a, '_> {
    pub fn source(&mut self, term: Term<'a>, ty: Type) -> Option<Operand> {
        let name = match term {
            Term::Literal(literal) => return Some(Operand::Constant(literal.bits(ty))),
            Term::Name(name) | Term::Not(name) => name,
        };
        let Some(symbol) = self.symbol(name) else {
            return special(name);
        };
        Some(match (symbol, term) {
            (Symbol::Register(block), Term::Not(_)) => {
                Operand::Not(self.register(block, name, true))
            }
            (Symbol::Register(block), _) => Operand::Register(self.register(block, name, true)),
            (Symbol::Function(index), _) => {
                self.function.callees.push(index);
                Operand::Constant(FUNCTIONS + index as u64)
            }
            (Symbol::Variable(index), _) => Operand::Variable(index as u32),
            (Symbol::DynamicShared, _) => Operand::Constant(DYNAMIC_SHARED),
            (Symbol::Shared(index), _) => {
                self.function.shared.push(index);
                Operand::Constant(self.program.shared[index].addresses.start)
            }
            (Symbol::Slot(index), _) => Operand::Frame(self.function.slots[index].1.start as u32),
            (Symbol::Label(_) | Symbol::BranchTable(_), _) => return None,
        })
    }

    /// Up to `N` scalar sources. Those that are missing are zero.
    pub fn sources<const N: usize>(
        &mut self,
        all: &[Written<'a>],
        ty: Type,
    ) -> Option<[Operand; N]> {
        let mut operands = [Operand::Constant(0); N];
        for (index, written) in all.iter().enumerate() {
            *operands.get_mut(index)? = self.source(written.term()?, ty)?;
        }
        Some(operands)
    }

    pub fn destination(&mut self, term: Term<'a>) -> Option<Register> {
        match (term, self.named(term)) {
            (Term::Name("_"), _) => Some(SINK),
            (Term::Name(name), Some(Symbol::Register(block))) => {
                Some(self.register(block, name, false))
            }
            _ => None,
        }
    }

    /// `d`, or `d|p`.
    pub fn destinations(&mut self, written: &Written<'a>) -> Option<[Register; 2]> {
        Some(match *written {
            Written::Both(first, second) => [self.destination(first)?, self.destination(second)?],
            _ => [self.destination(written.term()?)?, SINK],
        })
    }

    pub fn vector_destination(&mut self, written: &Written<'a>) -> Option<Vec<Register>> {
        let terms = written.terms()?.iter();
        terms.map(|&term| self.destination(term)).collect()
    }

    pub fn target(&self, term: Term<'a>) -> Option<u32> {
        match self.named(term)? {
            Symbol::Label(pc) => Some(pc),
            _ => None,
        }
    }

    pub fn targets(&self, term: Term<'a>) -> Option<Vec<u32>> {
        let Symbol::BranchTable(index) = self.named(term)? else {
            return None;
        };
        let labels = self.branch_tables[index].iter();
        labels.map(|label| self.target(Term::Name(label))).collect()
    }

    /// The `.param` variables that a call passes or receives.
    pub fn slots(&self, terms: &[Term<'a>]) -> Option<Vec<Slot>> {
        let slot = |&term| match self.named(term)? {
            Symbol::Slot(index) => Some(self.function.slots[index].1.clone()),
            _ => None,
        };
        terms.iter().map(slot).collect()
    }

    pub fn named(&self, term: Term<'a>) -> Option<Symbol> {
        match term {
            Term::Name(name) => self.symbol(name),
            _ => None,
        }
    }
}

fn special(name: &str) -> Option<Operand> {
    let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
    let axis = ["x", "y", "z"].iter().position(|&it| it == axis)? as u8;
    Some(Operand::Special(match name {
        "WARP_SZ" => return Some(Operand::Constant(32)),
        "%tid" => Special::Item(axis),
        "%ntid" => Special::GroupSize(axis),
        "%ctaid" => Special::Group(axis),
        "%nctaid" => Special::Groups(axis),
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => Special::LaneMask([true, false, false]),
        "%lanemask_le" => Special::LaneMask([true, true, false]),
        "%lanemask_eq" => Special::LaneMask([false, true, false]),
        "%lanemask_ge" => Special::LaneMask([false, true, true]),
        "%lanemask_gt" => Special::LaneMask([false, false, true]),
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        "%clock" | "%clock64" | "%globaltimer" => Special::Clock,
        _ => return None,
    }))
}
