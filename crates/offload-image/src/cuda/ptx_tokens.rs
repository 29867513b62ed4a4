//! Splits normalized PTX into tokens.

use std::fmt::Display;

use crate::Error;
use crate::error::{Result, error, quote};

/// A cursor over words, strings and single marks. At the end, the token is empty.
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    /// Where `current` ends.
    position: usize,
    current: &'a [u8],
    /// Where the token before `current` ends.
    previous_end: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

pub(super) fn is_name(token: &[u8]) -> bool {
    (token.first()).is_some_and(|first| is_word(*first) && !first.is_ascii_digit())
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Result<Self> {
        let mut tokens = Self {
            text,
            position: 0,
            current: &[],
            previous_end: 0,
        };
        tokens.advance()?;
        Ok(tokens)
    }

    pub fn peek(&self) -> &'a [u8] {
        self.current
    }

    /// Returns the current token and moves to the next.
    pub fn advance(&mut self) -> Result<&'a [u8]> {
        self.previous_end = self.position;
        loop {
            let rest = &self.text[self.position..];
            let until = |from: usize, end: fn(u8) -> bool| {
                let found = rest[from..].iter().position(|&byte| end(byte));
                found.map_or(rest.len(), |at| from + at)
            };
            let (length, is_token) = match rest {
                [] => (0, true),
                // 0x1a is the end-of-file mark of some Windows tools.
                [b' ' | b'\t' | b'\n' | 0x0c | 0x1a, ..] => (1, false),
                // `#` starts a line marker from the preprocessor, and `@@` a line of old DWARF.
                [b'/', b'/', ..] | [b'#', ..] | [b'@', b'@', ..] => {
                    (until(1, |byte| byte == b'\n'), false)
                }
                [b'/', b'*', body @ ..] => match body.windows(2).position(|end| end == b"*/") {
                    Some(at) => (at + 4, false),
                    None => return Err(self.error_here("truncated: a comment is never closed")),
                },
                [b'"', ..] => match until(1, |byte| byte == b'"') {
                    at if at < rest.len() => (at + 1, true),
                    _ => return Err(self.error_here("truncated: a string is never closed")),
                },
                [b'0'..=b'9', ..] => (until(1, |byte| !is_word(byte) && byte != b'.'), true),
                &[first, ..] if first == b'.' || is_word(first) => {
                    (until(1, |byte| !is_word(byte)), true)
                }
                &[first, ..] if first.is_ascii_punctuation() && first != b'`' => (1, true),
                [b'`', ..] => {
                    let message = "only comments and file names may have characters beyond ASCII, or backticks";
                    return Err(self.error_here(message));
                }
                [control, ..] => {
                    let message = format!("control character {control:#04x} is not allowed");
                    return Err(self.error_here(message));
                }
            };
            self.position += length;
            if is_token {
                return Ok(std::mem::replace(&mut self.current, &rest[..length]));
            }
        }
    }

    /// Whether `matches` holds for a token before the end of one variable's declaration. The cursor stays.
    pub fn any_in_declarator(&self, matches: impl Fn(&[u8]) -> bool) -> Result<bool> {
        let (mut ahead, mut depth) = (Self { ..*self }, 0_isize);
        loop {
            match ahead.advance()? {
                b"" | b";" => return Ok(false),
                b"," if depth <= 0 => return Ok(false),
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth -= 1,
                token if matches(token) => return Ok(true),
                _ => {}
            }
        }
    }

    /// Moves past the current token if it is `token`.
    pub fn eat(&mut self, token: &str) -> Result<bool> {
        let found = self.current == token.as_bytes();
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token)? {
            return Ok(());
        }
        Err(self.unexpected(format_args!("`{token}`")))
    }

    /// Moves past the current token, from which `parse` must get `what`.
    pub fn parse<T>(&mut self, what: &str, parse: impl Fn(&'a [u8]) -> Option<T>) -> Result<T> {
        let value = parse(self.current).ok_or_else(|| self.unexpected(what))?;
        self.advance()?;
        Ok(value)
    }

    pub fn name(&mut self) -> Result<String> {
        self.parse("a name", |token| {
            is_name(token).then(|| String::from_utf8_lossy(token).into_owned())
        })
    }

    pub fn integer(&mut self) -> Result<usize> {
        self.parse("an integer", |token| {
            let (digits, radix) = match token.strip_suffix(b"U").unwrap_or(token) {
                b"WARP_SZ" => return Some(32),
                [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
                [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
                digits @ [b'0', ..] => (digits, 8),
                digits => (digits, 10),
            };
            usize::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
        })
    }

    /// Moves past the `open` at the cursor, and everything up to its matching `close`.
    pub fn skip_group(&mut self, open: &str, close: &str) -> Result<()> {
        self.expect(open)?;
        let mut depth = 1_usize;
        while depth > 0 {
            match self.advance()? {
                [] => return Err(self.unexpected(format_args!("`{close}`"))),
                token if token == open.as_bytes() => depth += 1,
                token if token == close.as_bytes() => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn unexpected(&self, expected: impl Display) -> Error {
        match self.current {
            [] => self.error_here(format_args!("truncated: the text ends before {expected}")),
            found => self.error_here(format_args!("expected {expected}, found {}", quote(found))),
        }
    }

    /// An error in what has just been read.
    pub fn error(&self, message: impl Display) -> Error {
        self.error_at(self.previous_end, message)
    }

    fn error_here(&self, message: impl Display) -> Error {
        self.error_at(self.position, message)
    }

    fn error_at(&self, position: usize, message: impl Display) -> Error {
        let breaks = self.text[..position].iter().filter(|&&byte| byte == b'\n');
        error!(Malformed, "line {}: {message}", breaks.count() + 1)
    }
}
