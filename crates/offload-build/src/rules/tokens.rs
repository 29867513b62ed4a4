//! Splits preprocessed C into tokens, and drops those that say nothing about what code does.

use std::fmt;

/// Words that the rules do not depend on.
const IGNORED: &str = "const __const __const__ volatile __volatile __volatile__ restrict \
    __restrict __restrict__ inline __inline __inline__ static extern register auto _Noreturn \
    __thread _Thread_local __extension__ _Nullable _Nonnull _Null_unspecified";
/// Likewise, with the parentheses that follow them.
const IGNORED_WITH_OPERAND: &str =
    "__attribute__ __attribute __declspec _Alignas _Static_assert asm __asm __asm__";
/// Longest first.
const OPERATORS: &str = "... <<= >>= -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^=";
const DIGRAPHS: [(&str, &str); 4] = [("<:", "["), (":>", "]"), ("<%", "{"), ("%>", "}")];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub place: Place<'a>,
    /// Where it starts in the text.
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place<'a> {
    /// As a line marker spells it, with escapes.
    file: &'a str,
    line: u32,
}

impl Place<'_> {
    /// The line that tells a compiler that what follows is from here.
    pub fn marker(&self) -> String {
        format!("\n# {} \"{}\"\n", self.line, self.file)
    }

    pub fn file(&self) -> String {
        let mut bytes = Vec::new();
        let mut rest = self.file;
        while let Some((before, after)) = rest.split_once('\\') {
            bytes.extend(before.bytes());
            let octal = after.get(..3).and_then(|n| u8::from_str_radix(n, 8).ok());
            bytes.extend(octal.or(after.bytes().next()));
            rest = after.get(octal.map_or(1, |_| 3)..).unwrap_or_default();
        }
        bytes.extend(rest.bytes());
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file(), self.line)
    }
}

/// Whether `word` is in a list of words with spaces in between.
pub(crate) fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| is_in_word(c) && !c.is_ascii_digit()) && !text.ends_with(['"', '\''])
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii() || matches!(c, '_' | '$' | '\\')
}

pub(crate) fn split(text: &str) -> Vec<Token<'_>> {
    without_ignored(&split_all(text))
}

pub(crate) fn split_all(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut place) = (Vec::new(), Place::default());
    for line in text.lines() {
        let mut rest = line.trim_start();
        if let Some(marker) = line_marker(rest) {
            place = marker;
            continue;
        }
        while !rest.is_empty() && !rest.starts_with('#') {
            let offset = rest.as_ptr().addr() - text.as_ptr().addr();
            let (text, length) = first_token(rest);
            tokens.push(Token {
                text,
                place,
                offset,
            });
            rest = rest[length..].trim_start();
        }
        place.line += 1;
    }
    tokens
}

/// Reads `# 12 "file" flags`.
pub(crate) fn line_marker(line: &str) -> Option<Place<'_>> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some(Place {
        file: rest.rsplit_once('"')?.0,
        line: number.parse().ok()?,
    })
}

/// The token with which `text` starts, and its length there.
fn first_token(text: &str) -> (&str, usize) {
    let is_number =
        (text.strip_prefix('.').unwrap_or(text)).starts_with(|c: char| c.is_ascii_digit());
    let is_in_number = |index: usize, c| {
        c == '.' || matches!(c, '+' | '-') && text[..index].ends_with(['e', 'E', 'p', 'P'])
    };
    let mut chars = text.char_indices();
    let word = chars.find(|&(index, c)| !(is_in_word(c) || is_number && is_in_number(index, c)));
    let word = word.map_or(text.len(), |(index, _)| index);
    let length = match text.as_bytes().get(word) {
        Some(&quote @ (b'"' | b'\'')) if is_among(&text[..word], " L u U u8") => {
            let mut is_escaped = false;
            let end = text.bytes().skip(word + 1).position(|byte| {
                let ends = byte == quote && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                ends
            });
            end.map_or(text.len(), |end| word + end + 2)
        }
        _ if word > 0 => word,
        _ => {
            if let Some((_, meaning)) = DIGRAPHS.iter().find(|(pair, _)| text.starts_with(pair)) {
                return (meaning, 2);
            }
            let operator = OPERATORS.split(' ').find(|op| text.starts_with(op));
            operator.map_or(1, str::len)
        }
    };
    (&text[..length], length)
}

fn without_ignored<'a>(mut rest: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut kept = Vec::new();
    while let [token, after @ ..] = rest {
        let next = after.first().map_or("", |next| next.text);
        rest = if is_among(token.text, IGNORED_WITH_OPERAND) || (token.text, next) == ("[", "[") {
            &rest[group_end(rest)..]
        } else {
            let is_qualifier = token.text == "_Atomic" && next != "(";
            kept.extend((!is_qualifier && !is_among(token.text, IGNORED)).then_some(token));
            after
        };
    }
    kept
}

/// How many tokens lead up to and through the first group in brackets of any kind.
pub(crate) fn group_end(tokens: &[Token<'_>]) -> usize {
    let mut depth = 0;
    let last = tokens.iter().position(|token| {
        let step = match token.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => return false,
        };
        depth += step;
        depth <= 0
    });
    last.map_or(tokens.len(), |last| last + 1)
}
