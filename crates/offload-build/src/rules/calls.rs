//! Follows the calls from each kernel, replaces each by the writes that it makes, and refuses the
//! calls that a GPU cannot make.

use std::collections::{BTreeSet, HashMap};

use super::effects::{
    Addresses, Call, Effects, Storage, UNKNOWN, VariableId, Write, address_of, load,
};
use super::parser::{Parser, Unreadable};
use super::pointers::{ANYWHERE, PointsTo, Target, Targets};
use super::tokens::is_among;
use crate::signatures::KERNEL_PREFIX;

/// What functions.h declares for GPUs, without the `f` of the `float` versions.
const MATH: &str = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 \
    expm1 log log2 log10 log1p pow sqrt cbrt hypot erf erfc fabs floor ceil trunc round rint fmod \
    fmin fmax copysign fma";
/// Builtins that need a C library, or that grow the stack.
const REFUSED_BUILTINS: &str = "alloca alloca_with_align malloc calloc realloc free printf puts \
    putchar abort exit";

/// What a caller needs to know of a function.
#[derive(Debug, Default)]
pub(super) struct Summary<'a> {
    parameters: Vec<VariableId>,
    /// Where it writes outside its own variables, each with the pointers that it stores there.
    writes: BTreeSet<(Targets, Targets)>,
    returned: Targets,
    /// The first call in it or below it that breaks a rule.
    pub refusal: Option<String>,
    /// The functions of this file that it surely calls.
    pub callees: Vec<&'a str>,
}

/// A function whose callees are being summarised.
struct Frame<'a> {
    name: &'a str,
    effects: Effects<'a>,
    /// The callees still to visit, each with whether it is surely called.
    pending: Vec<(&'a str, bool)>,
    is_surely_called: bool,
}

pub(super) struct CallGraph<'a> {
    pub parser: Parser<'a>,
    pub summaries: HashMap<&'a str, Summary<'a>>,
    pub warnings: Vec<String>,
}

impl<'a> CallGraph<'a> {
    /// Summarises `kernel` and all that it calls, and returns every write that it makes.
    pub fn visit(&mut self, kernel: &'a str) -> Vec<Write<'a>> {
        let mut stack = Vec::from_iter(self.enter(kernel, true));
        let mut writes = Vec::new();
        while let Some(mut frame) = stack.pop() {
            if let Some((callee, is_sure)) = frame.pending.pop() {
                stack.push(frame);
                if !self.summaries.contains_key(callee) {
                    stack.extend(self.enter(callee, is_sure));
                }
                continue;
            }
            let summary;
            (summary, writes) = self.summarise(frame, &stack);
            self.summaries.insert(summary.0, summary.1);
        }
        writes
    }

    /// Until its summary is done, and if its body is unreadable, a function does nothing that is known.
    fn enter(&mut self, name: &'a str, is_surely_called: bool) -> Option<Frame<'a>> {
        let definition = self.parser.definitions.get(name)?.clone();
        let returned = [ANYWHERE].into();
        self.summaries.insert(
            name,
            Summary {
                returned,
                ..Summary::default()
            },
        );
        let effects = match self.parser.read(definition) {
            Ok(effects) => effects,
            Err(Unreadable(place)) => {
                self.warnings.push(format!(
                    "{place}: the rules for kernels are not checked in this function, which nests \
                     too deeply or uses an unknown extension of C"
                ));
                return None;
            }
        };
        let callees = effects.calls.iter().flat_map(|call| {
            let is_sure = sure_callee(call).is_some();
            call.callees.iter().map(move |&callee| (callee, is_sure))
        });
        Some(Frame {
            name,
            pending: callees.collect(),
            effects,
            is_surely_called,
        })
    }

    fn summarise(
        &self,
        frame: Frame<'a>,
        callers: &[Frame<'a>],
    ) -> ((&'a str, Summary<'a>), Vec<Write<'a>>) {
        // The functions that surely lead here. To call one of them is recursion.
        let is_active = |name: &str| {
            for active in [&frame].into_iter().chain(callers.iter().rev()) {
                if active.name == name || !active.is_surely_called {
                    return active.name == name;
                }
            }
            false
        };
        let calls = &frame.effects.calls;
        // Our headers may call what only the CPU has, since they have other code for GPUs.
        let is_ours = frame.name.starts_with("offload_") && !frame.name.starts_with(KERNEL_PREFIX);
        let mut checked = calls.iter().filter(|_| !is_ours);
        let refusal = checked.find_map(|call| self.refusal(call, is_active));
        let callees = calls.iter().filter_map(sure_callee).collect();

        let Effects {
            parameters,
            mut writes,
            calls,
            returned,
        } = frame.effects;
        writes.extend(calls.iter().flat_map(|call| self.writes_of(call)));
        let variables = &self.parser.variables;
        let pointers = PointsTo::solve(variables, &writes);
        let outside = |addresses: &Addresses| -> Targets {
            let hide_own = |target: Target| match variables[target.variable].storage {
                Storage::Global => target,
                Storage::Parameter if target.depth > 0 => target,
                _ => ANYWHERE,
            };
            pointers
                .resolve(addresses)
                .into_iter()
                .map(hide_own)
                .collect()
        };
        let visible = writes
            .iter()
            .map(|write| (outside(&write.to), outside(&write.value)));
        let summary = Summary {
            parameters,
            writes: visible
                .filter(|(to, _)| to.iter().any(|&to| to != ANYWHERE))
                .collect(),
            returned: outside(&returned),
            refusal,
            callees,
        };
        ((frame.name, summary), writes)
    }

    fn refusal(&self, call: &Call<'a>, is_active: impl Fn(&str) -> bool) -> Option<String> {
        let place = call.site.place;
        if call.callees.is_empty() && !call.is_optional {
            return Some(format!(
                "{place}: a kernel cannot call through a function pointer. Call the function by its \
                 name, and choose among several with `switch` or a macro"
            ));
        }
        let name = sure_callee(call)?;
        match self.summaries.get(name) {
            Some(_) if is_active(name) => Some(format!(
                "{place}: this call of `{name}` is recursive, and a GPU cannot size its stack. \
                 Write a loop, with an array of fixed length as the stack"
            )),
            Some(summary) => summary.refusal.clone(),
            None if is_on_every_device(name) => None,
            None => Some(format!(
                "{place}: `{name}` is not defined in this source, and GPUs have no C library beyond \
                 the math in offload.h. Define the function here, or do without it"
            )),
        }
    }

    /// The call's writes in the caller's terms, and one that gives the call its result.
    fn writes_of(&self, call: &Call<'a>) -> Vec<Write<'a>> {
        let alternatives = call
            .callees
            .iter()
            .map(|name| match self.summaries.get(name) {
                Some(summary) => summary.applied_to(call),
                None => builtin_writes(name, call),
            });
        let alternatives: Vec<_> = alternatives.collect();
        let written: Vec<BTreeSet<_>> = (alternatives.iter())
            .map(|writes| writes.iter().map(|(to, _)| to).collect())
            .collect();
        let writes = alternatives.iter().flatten().map(|(to, value)| {
            let is_sure = !call.is_optional && written.iter().all(|each| each.contains(to));
            Write {
                to: if is_sure {
                    to.clone()
                } else {
                    to | &address_of(UNKNOWN)
                },
                value: value.clone(),
                site: call.site,
                through: call.callees.first().copied(),
            }
        });
        writes.collect()
    }
}

impl Summary<'_> {
    fn applied_to(&self, call: &Call<'_>) -> Vec<(Addresses, Addresses)> {
        let in_caller = |targets: &Targets| -> Addresses {
            let addresses = targets.iter().flat_map(|target| {
                let index = self.parameters.iter().position(|&id| id == target.variable);
                match index.map(|index| call.arguments.get(index)) {
                    Some(Some(argument)) => load(argument, target.depth - 1),
                    Some(None) => address_of(UNKNOWN),
                    None => address_of(target.variable),
                }
            });
            addresses.collect()
        };
        let writes = self.writes.iter();
        let writes = writes.map(|(to, value)| (in_caller(to), in_caller(value)));
        let result = (address_of(call.result), in_caller(&self.returned));
        writes.chain([result]).collect()
    }
}

fn sure_callee<'a>(call: &Call<'a>) -> Option<&'a str> {
    match call.callees[..] {
        [only] if !call.is_optional => Some(only),
        _ => None,
    }
}

/// Names that start with two underscores are the compiler's builtins, or come from the macros of
/// the host's `math.h`. One that a GPU lacks fails that GPU's build.
fn is_on_every_device(function: &str) -> bool {
    match function.strip_prefix("__builtin_") {
        Some(builtin) => !is_among(builtin, REFUSED_BUILTINS),
        None => {
            let is_math = |name| is_among(name, MATH);
            is_math(function)
                || function.strip_suffix('f').is_some_and(is_math)
                || function.starts_with("__")
                || function.starts_with("offload_")
        }
    }
}

fn builtin_writes(name: &str, call: &Call<'_>) -> Vec<(Addresses, Addresses)> {
    let argument = |index: usize| call.arguments.get(index).cloned().unwrap_or_default();
    let starts = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    let is_atomic = starts("__atomic_ __c11_atomic_ __scoped_atomic_ __sync_");
    let write = if name == "__builtin_assume_aligned" {
        return vec![(address_of(call.result), argument(0))];
    } else if starts("__builtin_memcpy __builtin_memmove") {
        Some((argument(0), load(&argument(1), 1)))
    } else if starts("__builtin_memset")
        || is_atomic && !name.contains("load") && !name.ends_with("lock_free")
    {
        Some((argument(0), Addresses::new()))
    } else if starts("__builtin_frexp __builtin_modf __builtin_nontemporal_store") {
        Some((argument(1), Addresses::new()))
    } else if starts("__builtin_") && name.ends_with("_overflow") {
        Some((argument(2), Addresses::new()))
    } else {
        None
    };
    let result = (address_of(call.result), address_of(UNKNOWN));
    write.into_iter().chain([result]).collect()
}
