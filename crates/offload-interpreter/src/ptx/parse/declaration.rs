//! Declarations of variables and parameters, and their initializers.

use super::cursor::{Cursor, Literal, Result};
use super::{Symbol, Symbols};
use crate::ptx::modifiers::Type;
use crate::ptx::program::{FUNCTIONS, Relocation, Variable};

/// What the directives before a name say.
#[derive(Clone, Copy)]
pub(super) struct Element {
    /// None for a type that no known instruction uses, such as a texture reference.
    pub ty: Option<Type>,
    /// More than one for a vector.
    pub lanes: usize,
    pub align: usize,
}

pub(super) struct Declaration<'a> {
    pub name: &'a str,
    pub element: Element,
    /// Zero for a dimension that is left open.
    dimensions: Vec<usize>,
}

impl Element {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let (mut ty, mut lanes, mut align, mut is_pointee) = (None, 1, 1, false);
        while let Some(directive) = cursor.take(|token| token.strip_prefix('.')) {
            match directive {
                "align" if is_pointee => _ = cursor.integer()?,
                "align" => align = cursor.integer()? as usize,
                "ptr" => is_pointee = true,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "attribute" => {
                    cursor.skip_until(&[")"])?;
                    while cursor.eat(")") {}
                }
                _ => ty = ty.or(Type::parse(directive)),
            }
        }
        let align = align.max(ty.map_or(1, Type::bytes) * lanes);
        Ok(Self { ty, lanes, align })
    }

    /// Reads one name, with its dimensions.
    pub fn declare<'a>(self, cursor: &mut Cursor<'a>) -> Result<Declaration<'a>> {
        let name = cursor.name()?;
        let mut dimensions = Vec::new();
        while cursor.eat("[") {
            let is_open = cursor.peek() == "]";
            dimensions.push(if is_open {
                0
            } else {
                cursor.integer()? as usize
            });
            cursor.expect("]")?;
        }
        dimensions.extend(Some(self.lanes).filter(|&lanes| lanes > 1));
        Ok(Declaration {
            name,
            element: self,
            dimensions,
        })
    }
}

impl Declaration<'_> {
    pub fn size(&self) -> usize {
        self.size_at(0)
    }

    /// The size of what braces hold that are inside `depth` others.
    fn size_at(&self, depth: usize) -> usize {
        let scalar = self.element.ty.map_or(8, Type::bytes);
        let dimensions = self.dimensions.iter().skip(depth);
        dimensions.fold(scalar, |size, &count| size.saturating_mul(count))
    }

    /// Reads what follows `=` into `variable`.
    pub fn initialize(
        &self,
        variable: &mut Variable,
        cursor: &mut Cursor,
        symbols: &Symbols,
    ) -> Result {
        /// More padding than this is no real program's.
        const MAX_ROW_BYTES: usize = 1 << 20;
        let Some(ty) = self.element.ty else {
            return Ok(());
        };
        let mut depth = 0;
        loop {
            while cursor.eat("{") {
                depth += 1;
            }
            if cursor.peek() != "}" {
                let value = element(variable, ty, cursor, symbols);
                let value = value.ok_or_else(|| cursor.expected("a number or an address"))?;
                variable.bytes.extend(&value.to_le_bytes()[..ty.bytes()]);
            }
            while depth > 0 && cursor.eat("}") {
                depth -= 1;
                if depth > 0 {
                    let row = self.size_at(depth).max(1);
                    let end = variable.bytes.len().next_multiple_of(row);
                    if end - variable.bytes.len() > MAX_ROW_BYTES {
                        return Err(cursor.error("a row lacks over 1 MiB of values"));
                    }
                    variable.bytes.resize(end, 0);
                }
            }
            if depth == 0 {
                variable.size = variable.size.max(variable.bytes.len());
                return Ok(());
            }
            cursor.expect(",")?;
        }
    }
}

/// One value: a number, `name + 4`, `generic(name) + 4`, or one byte of those, as `0xFF00(name)`.
fn element(
    variable: &mut Variable,
    ty: Type,
    cursor: &mut Cursor,
    symbols: &Symbols,
) -> Option<u64> {
    let mask = match cursor.take_literal() {
        Some(Literal::Integer(mask @ 1..)) if cursor.eat("(") => Some(mask),
        Some(literal) => return Some(literal.bits(ty)),
        None => None,
    };
    let is_generic = cursor.eat("generic") && cursor.eat("(");
    let symbol = cursor.take(|name| symbols.get(name))?;
    (!is_generic || cursor.eat(")")).then_some(())?;
    let addend = cursor.take_offset()?;
    (mask.is_none() || cursor.eat(")")).then_some(())?;
    let shift = mask.map_or(0, u64::trailing_zeros);
    match symbol {
        Symbol::Function(index) => Some((FUNCTIONS + index as u64) >> shift),
        Symbol::Variable(index) => {
            let start = variable.bytes.len();
            variable.relocations.push(Relocation {
                place: start..start + ty.bytes(),
                variable: index,
                addend,
                shift,
            });
            Some(0)
        }
        _ => None,
    }
}
