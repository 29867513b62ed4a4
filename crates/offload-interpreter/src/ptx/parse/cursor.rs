//! Tokens and literals.

use std::fmt::Display;

use crate::float::{Format, Rounding};
use crate::ptx::modifiers::Type;

/// The error is a message.
pub(super) type Result<T = ()> = std::result::Result<T, String>;

/// Walks over words, strings and single marks. A mnemonic with its modifiers is one word. At the
/// end, the token is empty.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    token: &'a str,
    /// Where `token` starts.
    pub position: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Literal {
    Integer(u64),
    Float(Format, u64),
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self {
            text,
            token: "",
            position: 0,
        };
        cursor.advance();
        cursor
    }

    pub fn peek(&self) -> &'a str {
        self.token
    }

    /// Returns the current token and moves to the next.
    pub fn advance(&mut self) -> &'a str {
        let mut rest = &self.text[self.position + self.token.len()..];
        loop {
            rest = rest.trim_start_matches(|it| it <= ' ');
            let end = match rest.as_bytes() {
                [b'/', b'/', ..] | [b'#', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => break,
            };
            rest = rest[1..].split_once(end).map_or("", |(_, after)| after);
        }
        self.position = self.text.len() - rest.len();
        std::mem::replace(&mut self.token, &rest[..token_len(rest)])
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.expected(format_args!("`{token}`"))),
        }
    }

    /// Moves past the current token, if `parse` accepts it.
    pub fn take<T>(&mut self, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        parse(self.token).inspect(|_| _ = self.advance())
    }

    pub fn take_name(&mut self) -> Option<&'a str> {
        let starts_name = |it: char| it.is_ascii_alphabetic() || "_$%".contains(it);
        self.take(|token| token.starts_with(starts_name).then_some(token))
    }

    pub fn name(&mut self) -> Result<&'a str> {
        self.take_name().ok_or_else(|| self.expected("a name"))
    }

    pub fn integer(&mut self) -> Result<u32> {
        let value = self.take(|token| integer(token)?.try_into().ok());
        value.ok_or_else(|| self.expected("an integer below 2^32"))
    }

    pub fn take_literal(&mut self) -> Option<Literal> {
        let negative = self.eat("-");
        Some(match self.take(Literal::parse)? {
            Literal::Integer(value) if negative => Literal::Integer(value.wrapping_neg()),
            Literal::Float(format, bits) if negative => {
                Literal::Float(format, bits ^ format.sign())
            }
            literal => literal,
        })
    }

    /// The `+ 4`, `+ -4` or `- 4` after an address, or zero.
    pub fn take_offset(&mut self) -> Option<u64> {
        if !self.eat("+") && self.token != "-" {
            return Some(0);
        }
        Some(self.take_literal()?.bits(Type::Signed(64)))
    }

    /// Stops at the first of `marks`.
    pub fn skip_until(&mut self, marks: &[&str]) -> Result {
        while !marks.contains(&self.token) {
            if self.token.is_empty() {
                return Err(self.expected(format_args!("`{}`", marks[0])));
            }
            self.advance();
        }
        Ok(())
    }

    /// Moves past a `{` and everything up to its `}`.
    pub fn skip_block(&mut self) -> Result {
        self.expect("{")?;
        let mut depth = 1_usize;
        while depth > 0 {
            self.skip_until(&["}", "{"])?;
            depth = if self.advance() == "{" {
                depth + 1
            } else {
                depth - 1
            };
        }
        Ok(())
    }

    pub fn expected(&self, what: impl Display) -> String {
        let found: String = self.token.chars().take(40).collect();
        self.error(format_args!("expected {what}, found `{found}`"))
    }

    pub fn error(&self, message: impl Display) -> String {
        let line = self.text[..self.position].matches('\n').count() + 1;
        format!("PTX line {line}: {message}")
    }
}

fn token_len(rest: &str) -> usize {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_$%".contains(&byte);
    let bytes = rest.as_bytes();
    match bytes {
        [b'"', ..] => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
        &[first, ..] if first == b'.' || is_word(first) => {
            let is_decimal = |end| first.is_ascii_digit() && !rest[..end].contains(['x', 'f', 'd']);
            let mut end = 1;
            loop {
                end += match bytes[end - 1..] {
                    [_, next, ..] if is_word(next) || next == b'.' && first != b'.' => 1,
                    [_, b':', b':', ..] => 2,
                    [b'e' | b'E', b'+' | b'-', ..] if end < 64 && is_decimal(end) => 1,
                    _ => return end,
                };
            }
        }
        _ => rest.chars().next().map_or(0, char::len_utf8),
    }
}

fn integer(token: &str) -> Option<u64> {
    let token = token.strip_suffix('U').unwrap_or(token);
    let (digits, radix) = match token.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&token[2..], 16),
        [b'0', b'b' | b'B', ..] => (&token[2..], 2),
        [b'0', ..] => (token, 8),
        _ => (token, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

impl Literal {
    fn parse(token: &str) -> Option<Self> {
        let exact = |format| {
            Some(Self::Float(
                format,
                u64::from_str_radix(&token[2..], 16).ok()?,
            ))
        };
        match token.as_bytes() {
            [b'0', b'f' | b'F', ..] => exact(Format::F32),
            [b'0', b'd' | b'D', ..] => exact(Format::F64),
            [b'0'..=b'9', ..] => integer(token).map(Self::Integer).or_else(|| {
                Some(Self::Float(
                    Format::F64,
                    token.parse::<f64>().ok()?.to_bits(),
                ))
            }),
            _ => None,
        }
    }

    /// What it is as an operand of type `ty`.
    pub fn bits(self, ty: Type) -> u64 {
        match (self, ty) {
            (Self::Float(from, bits), Type::Float(to)) if from != to => {
                to.encode(from.decode(bits), Rounding::NearestEven)
            }
            (Self::Integer(value), Type::PREDICATE) => (value != 0).into(),
            (Self::Integer(bits) | Self::Float(_, bits), _) => bits,
        }
    }
}
