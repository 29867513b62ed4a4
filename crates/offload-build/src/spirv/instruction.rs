//! Reads one instruction of LLVM's text form.

/// Words that only promise something to the optimiser.
const PROMISES: [&str; 11] = [
    "disjoint", "exact", "nneg", "noundef", "nsw", "nuw", "samesign", "signext", "zeroext", "tail",
    "notail",
];

#[derive(Debug, PartialEq)]
pub(super) struct Instruction<'a> {
    pub line: &'a str,
    /// Empty if it has none.
    pub result: &'a str,
    /// The opcode, types and operands, with no promises and no metadata.
    pub words: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let text = line.strip_prefix("  ")?;
        let assignment = text.split_once(" = ").filter(|_| text.starts_with('%'));
        let (result, text) = assignment.unwrap_or(("", text));
        Some(Self {
            line,
            result,
            words: words(text),
        })
    }
}

/// Splits at the spaces and commas that no brackets enclose.
pub(super) fn words(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let words = text.split(|letter| {
        match letter {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(letter, ' ' | ',')
    });
    words
        .take_while(|word| !word.starts_with(['!', '#']))
        .filter(|word| !word.is_empty() && !PROMISES.contains(word) && !word.starts_with("range("))
        .collect()
}

/// The words inside one pair of brackets.
pub(super) fn inside(word: &str) -> Vec<&str> {
    words(
        word.get(1..word.len().saturating_sub(1))
            .unwrap_or_default(),
    )
}

/// The width of an integer type.
pub(super) fn width(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok()
}

/// The widths of all integer types in a line.
pub(super) fn widths(line: &str) -> impl Iterator<Item = u32> {
    let unquoted = line.split('"').step_by(2);
    let words = unquoted.flat_map(|text| text.split([' ', ',', '(', ')', '[', ']', '<', '>']));
    words.filter_map(width)
}

pub(super) fn is_native(bits: u32) -> bool {
    matches!(bits, 1 | 8 | 16 | 32 | 64)
}

/// The name of one part of a value that was split. It follows from the value's name, so a `phi` can
/// use it before it is defined.
pub(super) fn part_name(part: &str, name: &str) -> String {
    name.replacen('%', &format!("%{part}."), 1)
}

/// The operands of a `phi`, with each value passed through `map`.
pub(super) fn map_incoming(
    incoming: &[&str],
    map: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let entries = incoming.iter().map(|entry| match inside(entry)[..] {
        [value, block] => Some(format!("[ {}, {block} ]", map(value)?)),
        _ => None,
    });
    Some(entries.collect::<Option<Vec<_>>>()?.join(", "))
}

/// The low `bits` of `value`, as LLVM writes a constant.
pub(super) fn signed(value: i128, bits: u32) -> i128 {
    let spare = 128_u32.saturating_sub(bits);
    value << spare >> spare
}
