//! Finds out whether the body of a PTX function can write the module's variables.
//!
//! PTX puts string literals, the math library's tables and the user's constants in `.global`, so a
//! variable's declaration does not tell.

use std::collections::HashSet;

use super::ptx_tokens::{Tokens, is_name};
use crate::error::Result;
use crate::pointer_flow::{PointerFlow, Writers};

/// Whether a compiler gives this name to a constant of its own. Those are passed to `printf`,
/// `assert` and the math library, which only read them.
pub(super) fn is_compilers_constant(name: &[u8]) -> bool {
    const NUMBERED: [&[u8]; 3] = [b"$str", b"_$_str", b"__unnamed_"];
    const RESERVED: [&[u8]; 4] = [
        b"__cudart_",
        b"__const_$_",
        b"__PRETTY_FUNCTION___$_",
        b"__func___$_",
    ];
    let is_number = |rest: &[u8]| {
        rest.iter()
            .all(|it| matches!(it, b'0'..=b'9' | b'$' | b'_'))
    };
    (NUMBERED.iter()).any(|start| name.strip_prefix(*start).is_some_and(is_number))
        || RESERVED.iter().any(|start| name.starts_with(start))
}

/// Moves past the body at the cursor. `variables` are those that have been declared before it.
pub(super) fn read_body<'a>(
    tokens: &mut Tokens<'a>,
    variables: &HashSet<&'a [u8]>,
) -> Result<Writers> {
    tokens.expect("{")?;
    let (mut flow, mut own_variables) = (PointerFlow::default(), HashSet::new());
    let (mut depth, mut statement) = (1_usize, Vec::new());
    while depth > 0 {
        let token = tokens.advance()?;
        match token {
            b"" => return Err(tokens.unexpected("`}`")),
            b"{" => depth += 1,
            b"}" => depth -= 1,
            _ => {}
        }
        if token != b";" && depth > 0 {
            statement.push(token);
            continue;
        }
        match without_prefixes(&statement) {
            [b".global", rest @ ..] => {
                own_variables.extend(names(rest));
                let initial = rest.splitn(2, |token| *token == b"=").nth(1);
                flow.escaped.extend(names(initial.unwrap_or_default()));
            }
            [opcode, rest @ ..] => note_instruction(&mut flow, opcode, rest),
            [] => {}
        }
        statement.clear();
    }
    Ok(flow.writers(|name| variables.contains(name) || own_variables.contains(name)))
}

fn names<'a>(tokens: &[&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
    tokens.iter().copied().filter(|token| is_name(token))
}

/// Leaves out braces, labels, a guard, and `.loc` directives, which end in no semicolon.
fn without_prefixes<'s, 'a>(mut statement: &'s [&'a [u8]]) -> &'s [&'a [u8]] {
    loop {
        statement = match statement {
            [
                b"{" | b"}" | b".loc" | b"inlined_at" | b"," | b"+",
                rest @ ..,
            ]
            | [[b'0'..=b'9', ..], rest @ ..]
            | [b"@", b"!", _, rest @ ..]
            | [b"@" | b"function_name", _, rest @ ..]
            | [_, b":", rest @ ..] => rest,
            _ => return statement,
        };
    }
}

fn note_instruction<'a>(flow: &mut PointerFlow<&'a [u8]>, opcode: &[u8], rest: &[&'a [u8]]) {
    let position = |mark: &[u8]| rest.iter().position(|token| *token == mark);
    match opcode {
        b"ld" | b"ldu" | b"prefetch" | b"setp" | b"isspacep" => {}
        b"st" | b"atom" | b"red" => {
            let (address, values) = rest.split_at(position(b"]").unwrap_or(0));
            flow.written.extend(names(address));
            flow.escaped.extend(names(values));
        }
        b"mov" | b"cvta" | b"cvt" | b"add" | b"sub" | b"mad" | b"and" | b"or" | b"selp"
            if position(b"{").is_none() =>
        {
            let (results, sources) = rest.split_at(position(b",").unwrap_or(0));
            match names(results).last() {
                Some(result) => (flow.derived).extend(names(sources).map(|it| (it, result))),
                None => flow.escaped.extend(names(rest)),
            }
        }
        // A declaration names registers without using them.
        b".reg" => {}
        _ => (flow.escaped).extend(names(rest)),
    }
}
