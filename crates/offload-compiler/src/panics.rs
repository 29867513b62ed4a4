//! Turns each panic into a return of its site's number, from the device library's nearest `catch`.

use crate::llvm::{FUNCTION, Opcode, Owner, Value, ValueKind, attribute_kind};
use crate::{Result, flatten, source};

/// A call of this stands for a site's number, until we know whether the site can be reached.
pub const SITE: &str = "__offload_site";
/// A report has 16 bits for the site.
const MAX_SITES: usize = 0xFFFF;

/// Whether `function` is one of those with which the standard library starts a panic, or ends the process.
fn is_panic(function: Value) -> bool {
    let name = function.demangled_name();
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    function
        .enum_attribute(FUNCTION, attribute_kind("noreturn"))
        .is_some()
        && starts(&["core::", "std::", "alloc::", "__rustc::", "llvm.trap"])
        && !starts(&["core::hint::", "core::ops::"])
}

/// Drops the bodies of those functions, and with them the code that formats and prints.
pub fn cut_off(owner: &Owner) {
    for function in owner.functions() {
        if !function.is_declaration() && is_panic(function) {
            owner.add_attributes(
                flatten::forget_body(owner, function),
                FUNCTION,
                &["noreturn"],
            );
        }
    }
}

pub fn is_catch(function: Value) -> bool {
    let first = function
        .first_block()
        .map(|block| block.instructions())
        .unwrap_or_default();
    first
        .into_iter()
        .any(|instruction| instruction.called_name() == "__offload_catch")
}

/// Rewrites the panics, which have been inlined into their `catch`. Returns a line for each site.
pub fn turn_into_returns(owner: &Owner) -> Result<Vec<String>> {
    let word = owner.context.int(32);
    let mark = owner.declare(SITE, word.returned_from(&[word]));
    owner.add_attributes(mark, FUNCTION, &["memory", "nounwind", "willreturn"]);
    let mut sites = Vec::new();
    for function in owner.functions() {
        let is_catch = is_catch(function);
        // Only calls are visited, because the instruction after one may be erased.
        let mut calls = function.instructions();
        calls.retain(|instruction| instruction.opcode() == Opcode::CALL);
        for call in calls {
            let is_leave = call.called_name() == "__offload_leave";
            if !is_leave && !call.called().is_some_and(is_panic) {
                continue;
            }
            // The device library's own code, outside a `catch`, never panics.
            if let Some(end) = call
                .next()
                .filter(|end| is_catch && end.opcode() == Opcode::UNREACHABLE)
            {
                let mut number = word.constant(0, false);
                if !is_leave {
                    let line = describe(owner, call);
                    let known = sites.iter().position(|site| *site == line);
                    let index = known.unwrap_or(sites.len());
                    sites.extend(known.is_none().then_some(line));
                    number = owner
                        .before(call)
                        .call(mark, &[word.constant(index as u64 + 1, false)]);
                }
                owner.before(call).ret(Some(number));
                call.erase();
                end.erase();
            } else if function.name().starts_with(flatten::MATH) {
                call.erase();
            }
        }
    }
    for call in owner.calls_of("__offload_catch") {
        let catch = call.block().parent();
        catch.remove_enum_attribute(FUNCTION, attribute_kind("noreturn"));
        let questions = owner
            .calls_of("__offload_in_phase")
            .into_iter()
            .filter(|it| it.block().parent() == catch);
        questions.for_each(|question| question.replace_with(call.operand(0)));
        call.erase();
    }
    match sites.len() {
        ..=MAX_SITES => Ok(sites),
        count => Err(format!(
            "can panic in {count} places, and the limit is {MAX_SITES}"
        )),
    }
}

/// The panic's place in the source, a tab, and its message without the values in it.
fn describe(owner: &Owner, call: Value) -> String {
    let arguments = call.arguments();
    let place = arguments.last().and_then(|last| location(*last));
    let name = call.called().map(Value::demangled_name).unwrap_or_default();
    let message = match arguments[..] {
        _ if name.ends_with("panic_bounds_check") => "index out of bounds".into(),
        _ if name.contains("slice") || name.contains("_index_") => {
            "a range or a length does not fit its slice".into()
        }
        _ if name.ends_with("option::unwrap_failed") => {
            "called `Option::unwrap()` on a `None` value".into()
        }
        _ if name.contains("assert_failed") => "an assertion about two values failed".into(),
        [text, len, ..] if literal(text, len).is_some() => literal(text, len).unwrap_or_default(),
        [arguments, _] if stored_literal(arguments).is_some() => {
            stored_literal(arguments).unwrap_or_default()
        }
        _ => match name.rsplit_once("::panic_const_") {
            Some((_, what)) => format!("arithmetic error ({})", what.replace('_', " ")),
            None => "explicit panic".into(),
        },
    };
    let place = place.unwrap_or_else(|| source::place(owner, call));
    [place, message]
        .map(|text| text.replace(char::is_control, " "))
        .join("\t")
}

/// Reads a `core::panic::Location`: a file name and its length, then the line and the column.
fn location(pointer: Value) -> Option<String> {
    let fields = initializer(pointer)?;
    let (name, numbers) = (
        constant_bytes(fields.aggregate_element(0)?)?,
        fields.aggregate_element(1)?.as_bytes()?,
    );
    let (len, numbers) = numbers.split_first_chunk::<8>()?;
    let (line, column) = numbers.split_first_chunk::<4>()?;
    let name = String::from_utf8_lossy(name.get(..u64::from_le_bytes(*len) as usize)?);
    Some(format!(
        "{name}:{}:{}",
        u32::from_le_bytes(*line),
        u32::from_le_bytes(column.try_into().ok()?)
    ))
}

/// Reads a constant `&str`, or a `fmt::Arguments` that is only one. That has a tag in its length.
fn literal(text: Value, len: Value) -> Option<String> {
    let tagged =
        || (len.operation() == Some(Opcode::INT_TO_PTR)).then(|| len.operand(0).as_int())?;
    let len = len.as_int().or_else(|| Some(tagged()? >> 1))?;
    String::from_utf8(constant_bytes(text)?.get(..len as usize)?.to_vec()).ok()
}

/// Older releases of Rust build that in a variable. All its fields are constants, and one is `&[&str; 1]`.
fn stored_literal(arguments: Value) -> Option<String> {
    let users = (arguments.operation() == Some(Opcode::ALLOCA)).then(|| arguments.users())?;
    let fields = users.iter().filter(|user| user.opcode() == Opcode::GEP);
    let users = fields.flat_map(|field| field.users()).chain(users.clone());
    let stores = users.filter(|user| user.opcode() == Opcode::STORE);
    let values = Vec::from_iter(stores.map(|store| store.operand(0)));
    let pieces = values.iter().find_map(|value| initializer(*value));
    let pieces = pieces.filter(|_| values.iter().all(|value| value.is_constant()))?;
    String::from_utf8(constant_bytes(pieces.aggregate_element(0)?)?).ok()
}

fn initializer(pointer: Value) -> Option<Value> {
    (pointer.kind() == ValueKind::GLOBAL).then(|| pointer.initializer())?
}

fn constant_bytes(pointer: Value) -> Option<Vec<u8>> {
    let value = initializer(pointer)?;
    value
        .as_bytes()
        .or_else(|| value.aggregate_element(0)?.as_bytes())
}
