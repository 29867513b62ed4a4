//! Finds the numbers that a source names: its macros, enumerators and `const` variables.
//!
//! The C compiler evaluates them. It gets a function for each name that may be a number, and those
//! that it refuses are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};

use crate::error::{Error, Result};
use crate::interface::{Constant, Number, NumberKind};
use crate::rules::tokens;
use crate::source::Source;

const OBJECT: &str = "constants.o";
/// The file that the compiler's messages name. Each candidate has one line of it.
const LINES: &str = "offload_constants";

/// The names that the user's files and defines give to what may be a number.
///
/// `preprocessed` has kept its `#define` lines. `declared` are the enumerators and variables at its
/// file scope.
pub(crate) fn candidates(
    source: &Source,
    preprocessed: &str,
    declared: &BTreeSet<String>,
) -> Vec<String> {
    let is_users = |file: &str| source.included.iter().any(|path| path == Path::new(file));
    let (mut macros, mut is_in_users_file) = (BTreeMap::new(), false);
    for line in preprocessed.lines() {
        if let Some(place) = tokens::line_marker(line) {
            is_in_users_file = is_users(&place.file());
        } else if let Some(name) = line.strip_prefix("#undef ") {
            macros.remove(name.trim());
        } else if let Some((name, body)) = line
            .strip_prefix("#define ")
            .and_then(|rest| rest.split_once(' '))
            && (is_in_users_file || source.options.defines.contains_key(name))
        {
            macros.insert(name, body);
        }
    }
    macros.retain(|name, body| !name.contains('(') && may_be_a_number(body));
    let (mut seen, all_tokens) = (BTreeSet::new(), tokens::split_all(preprocessed));
    let declared = all_tokens.iter().filter(|token| {
        declared.contains(token.text) && seen.insert(token.text) && is_users(&token.place.file())
    });
    let names: BTreeSet<_> = declared
        .map(|token| token.text)
        .chain(macros.into_keys())
        .collect();
    let is_fit = |name: &&str| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !name.to_lowercase().starts_with("offload_")
    };
    names.into_iter().filter(is_fit).map(String::from).collect()
}

/// A list or an unclosed bracket could make the compiler misread more than its own line.
fn may_be_a_number(body: &str) -> bool {
    let (tokens, mut depth) = (tokens::split_all(body), 0);
    let stays_within = tokens.iter().all(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth >= i32::from(token.text == ",") && !tokens::is_among(token.text, "; { }")
    });
    stays_within && depth == 0 && !tokens.is_empty()
}

/// `enumerators` gives each the type of its enum, as a parameter has it. C itself says `int`.
pub(crate) fn evaluate(
    source: &mut Source,
    compiler: impl Fn() -> Command,
    mut names: Vec<String>,
    enumerators: &BTreeMap<String, Number>,
) -> Result<Vec<Constant>> {
    while !names.is_empty() {
        let mut text = format!(
            "#include \"{}\"\n#line 1 \"{LINES}\"\n",
            source.path.display()
        );
        for (index, name) in names.iter().enumerate() {
            text += &format!("OFFLOAD_DESCRIBE_CONSTANT({index}, ({name}))\n");
        }
        let (input, mut command) = (source.write("constants.c", text)?, compiler());
        command.args(["-c", "-w"]);
        let Err(error) = source.compile(command, &input, OBJECT, "the CPU") else {
            let object = source.read(OBJECT)?;
            let constants = names.into_iter().enumerate().map(|(index, name)| {
                let words = description(&object, index)
                    .ok_or_else(|| Error::new(format!("cannot read the value of `{name}`")))?;
                Ok(constant(words, enumerators.get(&name).copied(), name))
            });
            return constants.filter_map(Result::transpose).collect();
        };
        let (messages, count, mut line) = (error.to_string(), names.len(), 0);
        names.retain(|_| {
            line += 1;
            !messages.contains(&format!("{LINES}:{line}:"))
        });
        if names.len() == count {
            return Err(error);
        }
    }
    Ok(Vec::new())
}

/// The fields that check.h lays out.
fn description(object: &[u8], index: usize) -> Option<[u64; 4]> {
    let file = object::File::parse(object).ok()?;
    let symbol = file.symbol_by_name(&format!("offload_constant_{index}"))?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let bytes = section.data_range(symbol.address(), 32).ok()??;
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_le_bytes(*word));
    words.collect::<Vec<_>>().try_into().ok()
}

fn constant(
    [kind, size, integer, real]: [u64; 4],
    of_enum: Option<Number>,
    name: String,
) -> Option<Constant> {
    let kind = match u8::try_from(kind).ok()? {
        b'b' => {
            return Some(Constant {
                name,
                ty: "bool".into(),
                value: (integer != 0).to_string(),
            });
        }
        b'i' if size <= 8 => NumberKind::Signed,
        b'u' if size <= 8 => NumberKind::Unsigned,
        b'f' => NumberKind::Float,
        _ => return None,
    };
    let number = of_enum.unwrap_or(Number { kind, size });
    let (ty, real) = (number.to_string(), f64::from_bits(real));
    let value = match number.kind {
        NumberKind::Signed => integer.cast_signed().to_string(),
        NumberKind::Unsigned => integer.to_string(),
        NumberKind::Float if real.is_nan() => format!("{ty}::NAN"),
        NumberKind::Float if real.is_infinite() => {
            format!("{}{ty}::INFINITY", if real < 0.0 { "-" } else { "" })
        }
        NumberKind::Float if size == 4 => format!("{:?}", real as f32),
        NumberKind::Float => format!("{real:?}"),
    };
    Some(Constant { name, ty, value })
}
