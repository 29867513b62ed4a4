//! Cuts the format string of a `println!` into the pieces that a GPU writes to its log.

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

use crate::generate::{INTERNAL, select};
use crate::{Error, tokens};

const SPEC: &str = "a kernel's `println!` takes `{name:#08.3x}` or any part of that, \
                    with one of `?`, `x`, `X`, `b` and `e` last";

pub fn expand(input: TokenStream) -> Result<TokenStream, Error> {
    let mut rest = input.clone().into_iter();
    let first = rest.next();
    let span = first.as_ref().map_or(Span::call_site(), TokenTree::span);
    let literal = first.map_or("\"\"".into(), |first| first.to_string());
    let format = literal
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let mut format = format.ok_or(Error(span, "the format has to be a plain string literal"))?;

    let (mut names, mut calls, mut words) = (Vec::new(), String::new(), String::from("0"));
    let mut positional = 0;
    loop {
        let (text, placeholder) = split(&mut format);
        let text = format!(
            "\"{text}{}\"",
            if placeholder.is_none() { "\\n" } else { "" }
        );
        let len = format!("{INTERNAL}::Line::words_for({text})");
        calls +=
            &format!("line.push(const {{ {INTERNAL}::Line::encode::<{{ {len} }}>({text}) }});");
        words += &format!("+ {len}");
        let Some(placeholder) = placeholder else {
            break;
        };
        let (name, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let value = match name.parse::<u8>() {
            Ok(index) => format!("values.{index}"),
            Err(_) if name.is_empty() => {
                positional += 1;
                format!("values.{}", positional - 1)
            }
            Err(_) => {
                names.push(name);
                format!("captured.{}", names.len() - 1)
            }
        };
        calls += &format!(
            "line.value({value}, {});",
            parse_spec(spec).ok_or(Error(span, SPEC))?
        );
        words += "+ 2";
    }

    // With the literal's span, a name means what it does at the call, also inside another macro.
    let mut captured = Vec::from_iter(tokens(&String::from_iter(
        names.iter().map(|name| format!("&{name},")),
    )));
    captured.iter_mut().for_each(|token| token.set_span(span));
    let mut gpu = tokens(&format!("{INTERNAL}::print_line!"));
    let mut arguments = tokens(&format!(
        "const {{ {words} }}, |line, captured, values| {{ {calls} }},"
    ));
    arguments.extend([
        parenthesized(captured.into_iter().collect()),
        parenthesized(rest.skip(1).collect()),
    ]);
    gpu.extend([parenthesized(arguments)]);

    let mut host = tokens(&format!("{INTERNAL}::print_line"));
    let arguments = tokens("::core::format_args!")
        .into_iter()
        .chain([parenthesized(if input.is_empty() {
            tokens("\"\"")
        } else {
            input
        })]);
    host.extend([parenthesized(arguments.collect())]);
    Ok(TokenTree::from(Group::new(Delimiter::Brace, select(host, gpu))).into())
}

fn parenthesized(inside: TokenStream) -> TokenTree {
    Group::new(Delimiter::Parenthesis, inside).into()
}

/// Takes the text up to the next placeholder, with its escapes as they are written, and that placeholder.
fn split<'a>(format: &mut &'a str) -> (String, Option<&'a str>) {
    let mut text = String::new();
    while let Some(first) = format.chars().next() {
        let (kept, taken) = match format.as_bytes() {
            [b'{', b'{', ..] | [b'}', b'}', ..] => (1, 2),
            [b'{', ..] => {
                let (placeholder, rest) = format[1..].split_once('}').unwrap_or_default();
                *format = rest;
                return (text, Some(placeholder));
            }
            [b'\\', b'\\', ..] => (2, 2),
            [b'\\', b'u', ..] => format.find('}').map_or((1, 1), |end| (end + 1, end + 1)),
            _ => (first.len_utf8(), first.len_utf8()),
        };
        text += &format[..kept];
        *format = &format[taken..];
    }
    (text, None)
}

/// The expression of the device library's `Spec`.
fn parse_spec(spec: &str) -> Option<String> {
    let (is_alternate, spec) = spec
        .strip_prefix('#')
        .map_or((false, spec), |rest| (true, rest));
    let (sizes, style) = spec.split_at(spec.find(['?', 'x', 'X', 'b', 'e']).unwrap_or(spec.len()));
    let (width, precision) = sizes.split_once('.').unwrap_or((sizes, ""));
    let number = |digits: &str| {
        digits
            .parse::<u8>()
            .ok()
            .filter(|_| !digits.starts_with('+'))
    };
    let (is_zero_padded, width) = (width.starts_with('0'), number(&format!("0{width}"))?);
    let precision = if precision.is_empty() {
        None
    } else {
        Some(number(precision)?)
    };
    let style = match style.as_bytes() {
        [] => b' ',
        [style] => *style,
        _ => return None,
    };
    Some(format!(
        "{INTERNAL}::Spec {{ style: {style}, is_alternate: {is_alternate}, is_zero_padded: {is_zero_padded}, \
         width: {width}, precision: {precision:?} }}"
    ))
}
