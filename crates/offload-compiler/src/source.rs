//! Says where an inlined instruction came from.

use std::iter;

use crate::llvm::{Metadata, Owner, Value};

/// What the build calls the folder of `offload-device`, whose frames would only be noise.
const DEVICE_LIBRARY: &str = "offload-device";

struct Frame {
    function: String,
    path: String,
    line: u32,
}

impl Frame {
    fn is_users(&self) -> bool {
        !self.path.starts_with(DEVICE_LIBRARY) && !self.path.contains("library/") && self.line > 0
    }
}

/// The calls that lead to `instruction`, outermost first.
fn frames(owner: &Owner, instruction: Value) -> Vec<Frame> {
    let locations = iter::successors(instruction.location(), |location| location.inlined_at());
    let mut frames = Vec::from_iter(locations.map(|location| Frame {
        function: function_name(owner, location.scope()).unwrap_or_default(),
        path: location.scope().path(),
        line: location.line(),
    }));
    frames.reverse();
    frames
}

/// A scope's second operand is its parent, and only a function's third is a name.
fn function_name(owner: &Owner, scope: Metadata) -> Option<String> {
    let mut operands = owner.context.metadata_value(scope).node();
    loop {
        if let Some(name) = operands
            .get(2)
            .and_then(|name| name.as_ref()?.as_metadata_string())
        {
            return Some(name.split('<').next().unwrap_or_default().to_owned());
        }
        operands = (*operands.get(1)?)?.node();
    }
}

/// Whether `instruction` was inlined from a file whose path has `part` in it.
pub fn is_from_file(owner: &Owner, instruction: Value, part: &str) -> bool {
    (frames(owner, instruction).iter()).any(|frame| frame.path.contains(part))
}

/// The name of the function in which `instruction` was written.
pub fn function(owner: &Owner, instruction: Value) -> String {
    let scope = instruction.location().map(Metadata::scope);
    (scope.and_then(|scope| function_name(owner, scope))).unwrap_or_default()
}

/// The innermost line of the user's own code that leads to `instruction`.
pub fn place(owner: &Owner, instruction: Value) -> String {
    let frame = frames(owner, instruction)
        .into_iter()
        .rfind(Frame::is_users);
    frame.map_or("an unknown place".into(), |frame| {
        format!("{}:{}", frame.path, frame.line)
    })
}

/// The error for `instruction`: `problem`, and then the calls up to the first that leaves the user's code.
pub fn refusal(owner: &Owner, instruction: Value, problem: &str) -> String {
    let frames = frames(owner, instruction);
    let last = frames
        .iter()
        .rposition(Frame::is_users)
        .map_or(0, |last| last + 1);
    // The first two are what `#[kernel]` wrote.
    let own = frames[..last]
        .iter()
        .filter(|frame| frame.is_users())
        .skip(2);
    let lines = own.map(|frame| {
        format!(
            "\n  in `{}`, at {}:{}",
            frame.function, frame.path, frame.line
        )
    });
    let next = frames
        .get(last)
        .map(|frame| format!("\n  in `{}`", frame.function));
    iter::once(problem.to_owned())
        .chain(lines)
        .chain(next)
        .collect()
}
