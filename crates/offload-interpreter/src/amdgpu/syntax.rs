//! One instruction, as LLVM prints it.

use super::wave;

/// Such as `v_add_f32_e64 v0, -v1, 0.5 clamp`. Decoding takes it apart, and must leave nothing.
pub(super) struct Statement<'a> {
    pub mnemonic: &'a str,
    /// The first word of its encoding.
    pub encoding: u32,
    /// One more than the highest vector register among the operands taken so far.
    pub registers: usize,
    words: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub term: Term,
    /// How many registers it names.
    pub count: usize,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Term {
    Scalar(usize),
    Vector(usize),
    /// Written in decimal, or negative: sign-extended to the operand's size.
    Integer(i64),
    /// An inline constant, in the operand's own format.
    Float(f64),
    /// A word that follows the instruction.
    Literal(u32),
    Off,
}

impl<'a> Statement<'a> {
    pub fn new(text: &'a str, encoding: u32) -> Self {
        let mut depth = 0;
        let is_separator = |character| {
            depth += i32::from(matches!(character, '(' | '['));
            depth -= i32::from(matches!(character, ')' | ']'));
            depth == 0 && matches!(character, ' ' | ',')
        };
        let mut words = text.split(is_separator).filter(|word| !word.is_empty());
        Self {
            mnemonic: words.next().unwrap_or_default(),
            encoding,
            registers: 0,
            words: words.collect(),
        }
    }

    /// The 16-bit field of the SOPK and SOPP formats.
    pub fn immediate(&self) -> i16 {
        self.encoding as i16
    }

    pub fn operand(&mut self) -> Option<Operand> {
        let operand = Operand::parse(self.words.first()?)?;
        self.words.remove(0);
        if let Term::Vector(first) = operand.term {
            self.registers = self.registers.max(first + operand.count);
        }
        Some(operand)
    }

    /// Drops an operand that is read from the encoding instead.
    pub fn skip(&mut self) -> Option<()> {
        (!self.words.is_empty()).then(|| _ = self.words.remove(0))
    }

    /// Drops everything.
    pub fn ignore_rest(&mut self) {
        self.words.clear();
    }

    pub fn is_consumed(&self) -> bool {
        self.words.is_empty()
    }

    pub fn flag(&mut self, name: &str) -> bool {
        let index = self.words.iter().position(|&word| word == name);
        index.map(|index| self.words.remove(index)).is_some()
    }

    /// The value in `name:value`.
    pub fn modifier(&mut self, name: &str) -> Option<&'a str> {
        let value = |word: &'a str| word.strip_prefix(name)?.strip_prefix(':');
        let index = self.words.iter().position(|word| value(word).is_some())?;
        value(self.words.remove(index))
    }

    /// The value in `name:value`, or `default` if there is no such modifier.
    pub fn number(&mut self, name: &str, default: i64) -> Option<i64> {
        self.modifier(name).map_or(Some(default), integer)
    }

    /// The list in `name:[0,1,0]`, filled up with `default`.
    pub fn list(&mut self, name: &str, default: u32) -> Option<[u32; 4]> {
        let mut list = [default; 4];
        if let Some(text) = self.modifier(name) {
            let entries = text.strip_prefix('[')?.strip_suffix(']')?.split(',');
            for (entry, text) in list.iter_mut().zip(entries) {
                *entry = text.parse().ok().filter(|&it| it < 4)?;
            }
        }
        Some(list)
    }
}

impl Operand {
    pub fn new(term: Term, count: usize) -> Self {
        Self {
            term,
            count,
            neg: false,
            abs: false,
            sext: false,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let within = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        let negated = (text.strip_prefix('-')).filter(|it| !it.starts_with(char::is_numeric));
        if let Some(inner) = within("neg(", ')').or(negated) {
            return Self::parse(inner).map(|it| Self { neg: true, ..it });
        }
        if let Some(inner) = within("|", '|') {
            return Self::parse(inner).map(|it| Self { abs: true, ..it });
        }
        if let Some(inner) = within("sext(", ')') {
            return Self::parse(inner).map(|it| Self { sext: true, ..it });
        }
        if let Some(inner) = within("lit(", ')') {
            return Self::parse(inner);
        }
        if let Some((index, count)) = named_register(text) {
            return Some(Self::new(Term::Scalar(index), count));
        }
        let term = match (text.split_at_checked(1)?, integer(text)) {
            _ if text == "off" => Term::Off,
            (("s", rest), _) => return registers(rest, wave::SGPRS, Term::Scalar),
            (("v", rest), _) => return registers(rest, wave::VGPRS, Term::Vector),
            (("a", rest), _) => {
                return registers(rest, wave::VGPRS, |it| Term::Vector(wave::VGPRS + it));
            }
            (_, Some(value)) if text.starts_with("0x") => Term::Literal(value.try_into().ok()?),
            (_, Some(value)) => Term::Integer(value),
            // LLVM rounds 1 / 2π to the operand's precision.
            _ if text.starts_with("0.159") => Term::Float(f64::from_bits(0x3FC4_5F30_6DC9_C882)),
            _ => Term::Float(text.parse().ok().filter(|it: &f64| it.is_finite())?),
        };
        Some(Self::new(term, 0))
    }

    /// The first of its scalar registers, if it has `count`.
    pub fn scalar(self, count: usize) -> Option<usize> {
        match self.term {
            Term::Scalar(index) if self.count == count => Some(index),
            _ => None,
        }
    }

    /// The first of its vector registers, if it has `count`.
    pub fn vector(self, count: usize) -> Option<usize> {
        match self.term {
            Term::Vector(index) if self.count == count => Some(index),
            _ => None,
        }
    }
}

fn named_register(name: &str) -> Option<(usize, usize)> {
    let pair = |name| match name {
        "vcc" => Some(wave::VCC),
        "exec" => Some(wave::EXEC),
        "flat_scratch" => Some(wave::FLAT_SCRATCH),
        "src_shared_base" => Some(wave::SHARED_BASE),
        "src_private_base" => Some(wave::PRIVATE_BASE),
        _ => None,
    };
    match name.rsplit_once('_') {
        _ if name == "m0" => Some((wave::M0, 1)),
        Some(("src", "scc")) => Some((wave::SCC, 1)),
        Some((name, "lo")) => Some((pair(name)?, 1)),
        Some((name, "hi")) => Some((pair(name)? + 1, 1)),
        _ => Some((pair(name)?, 2)),
    }
}

/// `text` is `4` or `[4:7]`.
fn registers(text: &str, limit: usize, term: fn(usize) -> Term) -> Option<Operand> {
    let (first, last) = match text.strip_prefix('[') {
        Some(range) => range.strip_suffix(']')?.split_once(':')?,
        None => (text, text),
    };
    let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last && last < limit).then(|| Operand::new(term(first), last - first + 1))
}

fn integer(text: &str) -> Option<i64> {
    match text.split_once("0x") {
        Some(("", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("-", digits)) => i64::from_str_radix(digits, 16).ok()?.checked_neg(),
        _ => text.parse().ok(),
    }
}
