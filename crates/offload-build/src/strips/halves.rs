//! Has GCC load and store `_Float16` through functions that it can vectorise, as it cannot its own
//! conversions.

use std::collections::BTreeSet;

use super::expressions::{ASSIGNMENTS, Expression, Variation};
use super::statements::{Block, Kind, Statement};
use super::text::Text;
use crate::interface::Interface;
use crate::rules::tokens::{Token, is_among};

const HALF: &str = "_Float16";
const QUALIFIERS: &str = "const restrict __restrict __restrict__";

/// The names that `kernel` declares as pointers to `_Float16`, and as nothing else.
pub(super) fn pointers<'a>(
    before: &[Token<'a>],
    kernel: &[Token<'a>],
    interface: &Interface,
) -> BTreeSet<&'a str> {
    let aliases = before
        .windows(3)
        .filter(|words| [words[0].text, words[1].text] == ["typedef", HALF]);
    let types = Vec::from_iter(aliases.map(|words| words[2].text).chain([HALF]));
    let words = kernel.iter().map(|token| token.text);
    let words = Vec::from_iter(words.filter(|word| !is_among(word, QUALIFIERS)));
    let (mut halves, mut others) = (BTreeSet::new(), BTreeSet::new());
    for words in words.windows(4) {
        let is_type = interface.type_names.contains_key(words[0])
            || is_among(
                words[0],
                "_Float16 float double char short int long unsigned",
            );
        match *words {
            [ty, "*", name, "," | ")" | "="] if types.contains(&ty) => drop(halves.insert(name)),
            [_, "*", name, _] | [_, name, ..] if is_type => drop(others.insert(name)),
            _ => {}
        }
    }
    &halves - &others
}

/// Converts the block's contiguous accesses. Returns whether it has any.
pub(super) fn convert(text: &mut Text<'_>, block: &Block<'_>) -> bool {
    let mut converter = Converter {
        text,
        names: &block.names.halves,
        has_converted: false,
    };
    converter.statement(&block.body);
    converter.has_converted
}

struct Converter<'t, 'a> {
    text: &'t mut Text<'a>,
    names: &'t BTreeSet<&'t str>,
    has_converted: bool,
}

impl Converter<'_, '_> {
    fn statement(&mut self, statement: &Statement<'_>) {
        match &statement.kind {
            Kind::Expression(value)
                if value.operator == "=" && self.is_access(&value.operands[0]) =>
            {
                self.store(value)
            }
            _ => statement
                .expression()
                .into_iter()
                .for_each(|value| self.read(value)),
        }
        statement
            .children()
            .iter()
            .for_each(|child| self.statement(child));
    }

    fn is_access(&self, value: &Expression<'_>) -> bool {
        matches!((value.operator, &value.operands[..]), ("[]", [array, index])
            if array.span.len() == 1
                && self.names.contains(self.text.tokens[array.span.start].text)
                && index.variation == Variation::Linear)
    }

    /// The selection does not compile if the element is no `_Float16` after all.
    fn wrap(&mut self, access: &Expression<'_>, function: &str, end: &str) {
        let array = self.text.tokens[access.span.start].text;
        let start = format!("{function}(_Generic(*{array}, {HALF}: &");
        self.text.wrap(&access.span, &start, end);
        self.has_converted = true;
    }

    fn read(&mut self, value: &Expression<'_>) {
        if self.is_access(value) {
            return self.wrap(value, "offload_load_half", "))");
        }
        let is_on_a_place = is_among(value.operator, ASSIGNMENTS)
            || is_among(value.operator, "++ --")
            || (value.operator, value.operands.len()) == ("&", 1);
        let operands = value.operands.iter().skip(is_on_a_place.into());
        operands.for_each(|operand| self.read(operand));
    }

    /// Turns `place = value` into a call. That leaves it to C to round anything but a `float`.
    fn store(&mut self, assignment: &Expression<'_>) {
        let (place, mut value) = (&assignment.operands[0], &assignment.operands[1]);
        if value.operator == "cast" && self.text.words(&value.span).take(3).eq(["(", HALF, ")"]) {
            self.text
                .replace(value.span.start..value.span.start + 3, String::new());
            value = &value.operands[0];
        }
        if self.is_access(value) {
            return;
        }
        self.read(value);
        self.text.replace(
            place.span.end..place.span.end + 1,
            "), ({ __auto_type offload_value = ".into(),
        );
        self.wrap(place, "offload_store_half", "");
        let rounded = "; _Generic(offload_value, float: offload_narrow, default: offload_bits_of_half)(offload_value); }))";
        self.text.wrap(&assignment.span, "", rounded);
    }
}
