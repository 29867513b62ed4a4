//! Parses statements. Their order and their conditions do not matter to the rules.

use std::mem;

use super::expressions::Operand;
use super::parser::{Parsed, Parser};
use super::tokens::{is_among, is_identifier};

/// The counter of the loop that check.h makes of a block.
const BLOCK_COUNTER: &str = "offload_once";

impl<'a> Parser<'a> {
    /// Returns the value that the statement has as the last of a `({ ... })`.
    pub fn statement(&mut self) -> Parsed<'a, Operand<'a>> {
        self.skip_labels()?;
        let word = self.peek();
        if self.starts_type(word) {
            self.declaration()?;
        } else if word == "{" {
            return self.nested(|parser| parser.scoped(Self::compound));
        } else if is_among(
            word,
            "if while switch do for return goto break continue __label__",
        ) {
            self.nested(|parser| parser.scoped(Self::control))?;
        } else if word != "}" && !self.eat(";") {
            let value = self.expression()?;
            self.expect(";")?;
            return Ok(value);
        }
        Ok(Operand::number())
    }

    fn skip_labels(&mut self) -> Parsed<'a, ()> {
        loop {
            if self.eat("case") {
                self.unevaluated(Self::assignment)?;
                if self.eat("...") {
                    self.unevaluated(Self::assignment)?;
                }
                self.expect(":")?;
            } else if is_identifier(self.peek()) && self.ahead(1) == ":" {
                self.position += 2;
            } else {
                return Ok(());
            }
        }
    }

    fn compound(&mut self) -> Parsed<'a, Operand<'a>> {
        self.expect("{")?;
        let mut last = Operand::number();
        while !self.eat("}") {
            last = self.statement()?;
        }
        Ok(last)
    }

    fn control(&mut self) -> Parsed<'a, ()> {
        match self.next() {
            "if" => loop {
                self.condition()?;
                self.statement()?;
                if !self.eat("else") {
                    return Ok(());
                }
                if !self.eat("if") {
                    return self.statement().map(drop);
                }
            },
            "while" | "switch" => {
                self.condition()?;
                self.statement().map(drop)
            }
            "do" => {
                self.statement()?;
                self.expect("while")?;
                self.condition()?;
                self.expect(";")
            }
            "for" => {
                let in_block = self.in_block || self.ahead(2) == BLOCK_COUNTER;
                let outside = mem::replace(&mut self.in_block, in_block);
                self.expect("(")?;
                self.statement()?;
                self.statement()?;
                if self.peek() != ")" {
                    self.expression()?;
                }
                self.expect(")")?;
                self.statement()?;
                self.in_block = outside;
                Ok(())
            }
            "return" => {
                let (_, value) = self.statement()?.into_value();
                self.effects.returned.extend(value);
                Ok(())
            }
            _ => {
                while !is_among(self.next(), "; ") {}
                Ok(())
            }
        }
    }

    fn condition(&mut self) -> Parsed<'a, ()> {
        self.expect("(")?;
        self.expression()?;
        self.expect(")")
    }
}
