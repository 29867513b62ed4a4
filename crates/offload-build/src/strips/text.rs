//! Prints parts of a block, with some of its expressions replaced or wrapped.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::rules::tokens::Token;

/// A range of a block's tokens.
pub(super) type Span = Range<usize>;

#[derive(Clone)]
pub(super) struct Text<'a> {
    source: &'a str,
    pub tokens: &'a [Token<'a>],
    /// By its first token and its end, the new text of a span.
    replacements: BTreeMap<(usize, usize), String>,
    /// Likewise, what stands before and after a span.
    wraps: BTreeMap<(usize, usize), (String, String)>,
}

impl<'a> Text<'a> {
    pub fn new(source: &'a str, tokens: &'a [Token<'a>]) -> Self {
        Self {
            source,
            tokens,
            replacements: BTreeMap::new(),
            wraps: BTreeMap::new(),
        }
    }

    pub fn replace(&mut self, span: Span, new: String) {
        self.replacements.insert((span.start, span.end), new);
    }

    pub fn wrap(&mut self, span: &Span, before: &str, after: &str) {
        self.wraps
            .insert((span.start, span.end), (before.into(), after.into()));
    }

    /// The code in `span`, which keeps its line numbers and its pragmas.
    pub fn of(&self, span: &Span) -> String {
        self.within(span, span.end)
    }

    /// A wrap that starts with `span` is left out if it reaches beyond `wrap_limit`.
    fn within(&self, span: &Span, mut wrap_limit: usize) -> String {
        let (mut text, mut position, mut is_in_line) = (String::new(), span.start, false);
        while position < span.end {
            let (token, from) = (&self.tokens[position], (position, 0));
            if !is_in_line {
                text += &token.place.marker();
            }
            let wrap = self.wraps.range(from..=(position, wrap_limit)).next_back();
            let replacement = self
                .replacements
                .range(from..=(position, span.end))
                .next_back();
            is_in_line = wrap.is_none() && replacement.is_none();
            if let Some((&(_, end), (before, after))) = wrap {
                text.extend(
                    [before, &self.within(&(position..end), end - 1), after].map(String::as_str),
                );
                position = end;
            } else if let Some((&(_, end), new)) = replacement {
                text += new;
                position = end;
            } else {
                position += 1;
                let next = self.tokens[..span.end].get(position);
                text += next.map_or(token.text, |next| &self.source[token.offset..next.offset]);
            }
            wrap_limit = span.end;
        }
        text
    }

    pub fn words(&self, span: &Span) -> impl DoubleEndedIterator<Item = &'a str> + Clone + use<'a> {
        self.tokens[span.clone()].iter().map(|token| token.text)
    }
}
