//! Parses a block's expressions, and works out how each varies from lane to lane.

use std::collections::{BTreeSet, HashMap};

use super::statements::Variable;
use super::text::Span;
use crate::interface::Interface;
use crate::rules::tokens::{Token, group_end, is_among, is_identifier};

/// Weakest first.
const BINARY: [&str; 10] = [
    "||",
    "&&",
    "|",
    "^",
    "&",
    "== !=",
    "< > <= >=",
    "<< >>",
    "+ -",
    "* / %",
];
pub(super) const COMPARISONS: &str = "== != < > <= >=";
pub(super) const ASSIGNMENTS: &str = "= += -= *= /= %= &= |= ^= <<= >>=";
const INTEGER_WORDS: &str = "const register char short int long signed unsigned size_t ptrdiff_t \
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t";
const FLOAT_TYPES: &str = "float double _Float16";
const OTHER_TYPE_WORDS: &str = "void _Bool __int128 __int128_t __uint128_t struct union restrict \
    __restrict __restrict__";
/// The parser skips the operands of these. A selection can yield a variable to assign to.
const QUERIES: &str = "sizeof _Alignof __alignof__ __builtin_offsetof";
const SELECTIONS: &str = "_Generic __builtin_choose_expr";
/// Every recursion over a block stays within this depth.
const MAX_DEPTH: usize = 64;

/// How a value differs among the lanes of a strip. All but the last are free of loads and effects.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Variation {
    /// It does not depend on the lane.
    Fixed,
    /// In a steady strip, it is the same in all lanes.
    Steady,
    /// It is the lane's number plus a steady value, except that an integer may wrap around. Wraps
    /// cannot cancel within a strip, so none lies between two lanes that differ by just their distance.
    Linear,
    Varying,
    Impure,
}
use Variation::{Fixed, Impure, Linear, Steady, Varying};

/// What a name that is declared outside the block stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Item,
    /// The item's index into a `PER_ITEM` array.
    Slot,
    Shared,
    Other,
}

#[derive(Debug)]
pub(super) struct Expression<'a> {
    /// As in C, or `()`, `[]`, `?:`, `call` or `cast`. A name or a number has none.
    pub operator: &'a str,
    pub operands: Vec<Expression<'a>>,
    pub span: Span,
    pub variation: Variation,
    pub role: Role,
    /// Whether it is known to be a float. A probe checks the type of what it takes for an integer.
    is_float: bool,
    depth: usize,
}

impl Expression<'_> {
    pub fn without_parentheses(&self) -> &Self {
        match self.operator {
            "()" => self.operands[0].without_parentheses(),
            _ => self,
        }
    }

    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.operands.iter().any(|operand| operand.any(test))
    }
}

/// What is known of the names that are declared outside a kernel's blocks.
pub(super) struct Names<'a> {
    interface: &'a Interface,
    /// Those that the kernel declares as floats, in any scope.
    floats: BTreeSet<&'a str>,
    /// Those that it declares only as pointers to `_Float16`.
    pub halves: BTreeSet<&'a str>,
    /// Whether the kernel seems to ask for an item's place in y.
    pub uses_y: bool,
}

impl<'a> Names<'a> {
    /// For the kernel whose name is at `position`, unless it defines types of its own.
    pub fn of(file: &[Token<'a>], position: usize, interface: &'a Interface) -> Option<Self> {
        let header = position + group_end(&file[position..]);
        let is_definition = file.get(header)?.text == "{";
        let end = is_definition.then(|| header + group_end(&file[header..]))?;
        let kernel = &file[position..end];
        let pairs = kernel.windows(2).map(|pair| (pair[0].text, pair[1].text));
        let floats = pairs.filter(|(ty, _)| is_among(ty, FLOAT_TYPES));
        // The header's own loops ask only for the group's size.
        let is_y = |words: &[Token<'_>]| {
            words[0].text != "size" && [words[1].text, words[2].text] == [".", "y"]
        };
        let has_types = kernel.iter().any(|token| token.text == "typedef");
        (!has_types).then(|| Self {
            interface,
            floats: floats.map(|(_, name)| name).collect(),
            uses_y: kernel.windows(3).any(is_y),
            halves: super::halves::pointers(&file[..position], kernel, interface),
        })
    }

    /// Whether a word of a type may make it a struct, a union or an array.
    pub fn is_aggregate(&self, word: &str) -> bool {
        is_among(word, "struct union") || self.interface.type_names.get(word) == Some(&true)
    }
}

pub(super) struct Parser<'a, 'b> {
    pub tokens: &'a [Token<'a>],
    pub position: usize,
    pub item: &'a str,
    pub names: &'b Names<'a>,
    pub depth: usize,
    /// The variables that the block declares, and those of them that are in scope.
    pub variables: Vec<Variable<'a>>,
    pub scope: Vec<usize>,
    /// The variable that each token names.
    pub uses: HashMap<usize, usize>,
    /// How many places may change each variable. A first pass counts them for the second.
    pub changes: HashMap<usize, usize>,
    pub known_changes: HashMap<usize, usize>,
    /// Whether some variable of the block may have to live in memory.
    pub has_addressed_variable: bool,
}

impl<'a> Parser<'a, '_> {
    pub fn ahead(&self, count: usize) -> &'a str {
        let token = self.tokens.get(self.position + count);
        token.map_or("", |token| token.text)
    }

    pub fn next(&mut self) -> &'a str {
        self.position += 1;
        self.tokens
            .get(self.position - 1)
            .map_or("", |token| token.text)
    }

    pub fn eat(&mut self, words: &str) -> Option<&'a str> {
        is_among(self.ahead(0), words).then(|| self.next())
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = (self.depth < MAX_DEPTH).then(|| read(self))?;
        self.depth -= 1;
        result
    }

    pub fn is_type(&self, word: &str) -> bool {
        let lists = [INTEGER_WORDS, FLOAT_TYPES, OTHER_TYPE_WORDS];
        lists.iter().any(|words| is_among(word, words))
            || self.names.interface.type_names.contains_key(word)
    }

    /// The variation of a value once it is converted to the type in `span`.
    pub fn converted(&self, variation: Variation, span: &Span) -> Variation {
        let words = &self.tokens[span.clone()];
        let is_integer = words.iter().all(|word| is_among(word.text, INTEGER_WORDS));
        if variation == Linear && !is_integer {
            Varying
        } else {
            variation
        }
    }

    /// Moves past a group in brackets, and notes the variables in it.
    pub fn skip_group(&mut self, may_change: bool) {
        let end = self.position + group_end(self.tokens.get(self.position..).unwrap_or_default());
        for position in self.position..end {
            if !is_among(self.tokens[position.saturating_sub(1)].text, ". ->")
                && self.resolve(position).is_some()
                && may_change
            {
                self.note_change(position, true);
            }
        }
        self.position = end;
    }

    fn resolve(&mut self, position: usize) -> Option<&Variable<'a>> {
        let name = self.tokens[position].text;
        let id = *(self.scope.iter()).rfind(|&&id| self.variables[id].name == name)?;
        self.uses.insert(position, id);
        Some(&self.variables[id])
    }

    fn note_change(&mut self, position: usize, is_addressed: bool) {
        if let Some(&id) = self.uses.get(&position) {
            *self.changes.entry(id).or_default() += 1;
            self.has_addressed_variable |= is_addressed;
        }
    }

    pub fn expression(&mut self) -> Option<Expression<'a>> {
        let mut left = self.assignment()?;
        while self.eat(",").is_some() {
            let (start, right) = (left.span.start, self.assignment()?);
            left = self.node(start, ",", vec![left, right])?;
        }
        Some(left)
    }

    pub fn assignment(&mut self) -> Option<Expression<'a>> {
        let (start, left) = (self.position, self.binary(0)?);
        if self.eat("?").is_some() {
            let middle = self.nested(Self::expression)?;
            self.eat(":")?;
            let right = self.nested(Self::assignment)?;
            self.node(start, "?:", vec![left, middle, right])
        } else if let Some(operator) = self.eat(ASSIGNMENTS) {
            let right = self.nested(Self::assignment)?;
            self.node(start, operator, vec![left, right])
        } else {
            Some(left)
        }
    }

    fn binary(&mut self, weakest: usize) -> Option<Expression<'a>> {
        let (start, mut left) = (self.position, self.nested(Self::unary)?);
        while let Some(level) = BINARY
            .iter()
            .position(|level| is_among(self.ahead(0), level))
            && level >= weakest
        {
            let (operator, right) = (self.next(), self.binary(level + 1)?);
            left = self.node(start, operator, vec![left, right])?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expression<'a>> {
        let start = self.position;
        if let Some(operator) = self.eat("++ -- & * + - ~ !") {
            let operand = self.nested(Self::unary)?;
            return self.node(start, operator, vec![operand]);
        }
        // `MODULE` has the only `__typeof__` that a block may hold.
        if self.ahead(0) == "(" && (self.is_type(self.ahead(1)) || self.ahead(1) == "__typeof__") {
            self.skip_group(false);
            if self.ahead(0) != "{" {
                let operand = self.nested(Self::unary)?;
                return self.node(start, "cast", vec![operand]);
            }
        }
        let mut value = self.primary(start)?;
        while let Some(operator) = self.eat("[ ( . -> ++ --") {
            let mut operands = vec![value];
            let operator = match operator {
                "[" => {
                    operands.push(self.expression()?);
                    self.eat("]").map(|_| "[]")?
                }
                "(" => {
                    while self.eat(")").is_none() {
                        operands.push(self.assignment()?);
                        self.eat(",");
                    }
                    "call"
                }
                "." | "->" => is_identifier(self.next()).then_some(operator)?,
                _ => operator,
            };
            value = self.node(start, operator, operands)?;
        }
        Some(value)
    }

    fn primary(&mut self, start: usize) -> Option<Expression<'a>> {
        let word = self.ahead(0);
        if word == "{" {
            // A compound literal.
            self.has_addressed_variable = true;
            self.skip_group(true);
        } else if self.eat("(").is_some() {
            let inner = self.expression()?;
            self.eat(")")?;
            return self.node(start, "()", vec![inner]);
        } else if self.eat(QUERIES).or_else(|| self.eat(SELECTIONS)).is_some() {
            (self.ahead(0) == "(").then_some(())?;
            self.skip_group(is_among(word, SELECTIONS));
        } else if word.ends_with('\'')
            || word.contains(char::is_alphanumeric) && !word.ends_with('"')
        {
            self.position += 1;
            return self.atom(start);
        } else {
            return None;
        }
        self.node(start, "opaque", Vec::new())
    }

    fn atom(&mut self, position: usize) -> Option<Expression<'a>> {
        let (word, names) = (self.tokens[position].text, self.names);
        let role = match word {
            "offload_slot" => Role::Slot,
            _ if word == self.item => Role::Item,
            _ if names.interface.shared_names.contains(word) => Role::Shared,
            _ => Role::Other,
        };
        let (variation, role) = match self.resolve(position) {
            Some(variable) => (variable.variation, Role::Other),
            None if role == Role::Other => (Fixed, role),
            None => (Impure, role),
        };
        let is_float = match is_identifier(word) {
            true => names.floats.contains(word),
            false => {
                word.contains(['.', 'p']) || word.contains(['e', 'E']) && !word.contains(['x', 'X'])
            }
        };
        Some(Expression {
            variation,
            role,
            is_float,
            ..self.node(position, "", Vec::new())?
        })
    }

    fn node(
        &mut self,
        start: usize,
        operator: &'a str,
        operands: Vec<Expression<'a>>,
    ) -> Option<Expression<'a>> {
        let span = start..self.position;
        if let Some(first) = operands.first().map(Expression::without_parentheses)
            && first.operator.is_empty()
        {
            let variable = self.uses.get(&first.span.start);
            let is_pointer = variable.is_some_and(|&id| self.variables[id].is_pointer);
            // A struct may hold an array, which is written through its address.
            let is_addressed = (operator, operands.len()) == ("&", 1)
                || operator == "."
                || operator == "[]" && !is_pointer;
            if is_addressed || is_among(operator, ASSIGNMENTS) || is_among(operator, "++ --") {
                self.note_change(first.span.start, is_addressed);
            }
        }
        let is_float = match operator {
            "cast" => self.tokens[start..operands[0].span.start]
                .iter()
                .any(|word| is_among(word.text, FLOAT_TYPES)),
            _ => !is_among(operator, COMPARISONS) && operands.iter().any(|it| it.is_float),
        };
        let depth = 1 + operands.iter().map(|it| it.depth).max().unwrap_or(0);
        (depth < MAX_DEPTH).then(|| Expression {
            variation: self.variation(operator, &operands, &span),
            operator,
            operands,
            span,
            role: Role::Other,
            is_float,
            depth,
        })
    }

    fn variation(&self, operator: &str, operands: &[Expression<'a>], span: &Span) -> Variation {
        let words = self.tokens[span.clone()].iter().map(|token| token.text);
        match operator {
            "." if self.tokens[span.start].text == self.item && span.len() <= 5 => {
                return match Vec::from_iter(words)[2..] {
                    ["x" | "index"] | ["global", ".", "x"] => Linear,
                    ["y" | "z"] | ["global", ".", "y" | "z"] => Fixed,
                    _ => Impure,
                };
            }
            "->" if words.eq(["offload_self", "->", "geometry"]) => return Fixed,
            "" | "opaque" | "[]" | "call" | "->" | "++" | "--" | "," => return Impure,
            "&" | "*" if operands.len() == 1 => return Impure,
            _ if is_among(operator, ASSIGNMENTS) => return Impure,
            _ => {}
        }
        let variations = Vec::from_iter(operands.iter().map(|operand| operand.variation));
        let most = variations
            .iter()
            .fold(Fixed, |a, &b| if b > a { b } else { a });
        if most != Linear {
            return most;
        }
        let literal = |operand: &Expression<'_>| {
            let word = self.tokens[operand.without_parentheses().span.start].text;
            let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
            let radix = if digits.starts_with('0') { 8 } else { 10 };
            let (digits, radix) = digits
                .strip_prefix("0x")
                .map_or((digits, radix), |hex| (hex, 16));
            let is_literal = operand.without_parentheses().operator.is_empty();
            u64::from_str_radix(digits, radix)
                .ok()
                .filter(|_| is_literal)
        };
        let number = operands.get(1).and_then(literal);
        // A small divisor would cut a strip into runs that are too short.
        let makes_runs = number.is_none_or(|number| number % super::MIN_LANES == 0);
        match (operator, &variations[..]) {
            ("cast", _) => self.converted(Linear, &(span.start + 1..operands[0].span.start - 1)),
            _ if operands.iter().any(|operand| operand.is_float) => Varying,
            ("()", _) | ("+" | "-", [Linear, Fixed | Steady]) | ("+", [Fixed | Steady, Linear]) => {
                Linear
            }
            ("%", [Linear, Fixed | Steady]) if makes_runs => Linear,
            ("/", [Linear, Fixed | Steady]) if makes_runs => Steady,
            (">>", [Linear, Fixed | Steady]) if number.is_none_or(|bits| bits >= 3) => Steady,
            ("&", [Linear, Fixed]) if number.is_some_and(is_wide_mask) => Linear,
            (_, [Linear, Fixed | Steady] | [Fixed | Steady, Linear])
                if is_among(operator, COMPARISONS) =>
            {
                Steady
            }
            _ => Varying,
        }
    }
}

fn is_wide_mask(mask: u64) -> bool {
    let size = mask.wrapping_add(1);
    size.is_power_of_two() && size >= super::MIN_LANES
}
