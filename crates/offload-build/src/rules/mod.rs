//! Checks the rules whose breach would give the CPU and the GPUs different results.
//!
//! GCC and clang share no form of their syntax trees, so this reads the check build's preprocessed
//! source. It follows pointers through variables, structs and helper functions, and refuses a write
//! only if *every* place that it may reach is forbidden. So where it is unsure, the kernel builds.

mod calls;
mod declarations;
mod effects;
mod expressions;
mod parser;
mod pointers;
mod statements;
pub(crate) mod tokens;

use std::collections::{BTreeMap, BTreeSet};

use self::calls::CallGraph;
use self::effects::{Storage, Variable, Write};
use self::parser::{Parser, Symbol, Type};
use self::pointers::{PointsTo, Target};
use crate::cargo;
use crate::error::{Error, Result};
use crate::memory::{PER_ITEM_PREFIX, SHARED_PREFIX};
use crate::signatures::{KERNEL_PREFIX, VARIABLE_PREFIX};

/// What check.h points a `DYNAMIC_SHARED` to.
const DYNAMIC_SHARED: &str = "offload_dynamic_shared";

/// What the source tells, and its debug information does not.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// For each kernel, the C names of its own function and of all that it calls.
    pub functions: BTreeMap<String, BTreeSet<String>>,
    /// The names of all `PER_ITEM` variables, those in dead code among them.
    pub per_item_names: BTreeSet<String>,
    /// Likewise for `SHARED`.
    pub shared_names: BTreeSet<String>,
    /// The typedefs at file scope, and whether each is a struct, a union or an array.
    pub type_names: BTreeMap<String, bool>,
    /// The enumerators at file scope, and the variables there that are numbers.
    pub number_names: BTreeSet<String>,
}

pub(crate) fn check(preprocessed: &str) -> Result<Findings> {
    let tokens = tokens::split(preprocessed);
    let mut graph = CallGraph {
        parser: Parser::new(&tokens),
        summaries: Default::default(),
        warnings: Vec::new(),
    };
    let kernels: BTreeMap<_, _> = (graph.parser.definitions.keys())
        .filter_map(|&function| Some((function.strip_prefix(KERNEL_PREFIX)?, function)))
        .collect();
    let mut findings = Findings::default();
    for (kernel, function) in kernels {
        let writes = graph.visit(function);
        let variables = &graph.parser.variables;
        let pointers = PointsTo::solve(variables, &writes);
        let refusal = graph.summaries[function].refusal.clone();
        let is_refused = |write| refuse_write(kernel, write, &pointers, variables);
        if let Some(refusal) = refusal.or_else(|| writes.iter().find_map(is_refused)) {
            return Err(Error::new(refusal));
        }
        findings
            .functions
            .insert(kernel.into(), reached_from(&graph, function));
    }
    graph.warnings.iter().for_each(|text| cargo::warn(text));
    [findings.per_item_names, findings.shared_names] =
        [PER_ITEM_PREFIX, SHARED_PREFIX].map(|prefix| {
            let names = tokens
                .iter()
                .filter_map(|token| token.text.strip_prefix(prefix));
            names.map(String::from).collect()
        });
    for (&name, symbol) in &graph.parser.file_scope.symbols {
        match symbol {
            Symbol::Typedef(ty) => {
                let is_aggregate = matches!(ty, Type::Record(_) | Type::Array(_));
                findings.type_names.insert(name.into(), is_aggregate);
            }
            Symbol::Enumerator | Symbol::Variable(_, Type::Plain) => {
                findings.number_names.insert(name.into());
            }
            _ => {}
        }
    }
    Ok(findings)
}

fn reached_from(graph: &CallGraph<'_>, function: &str) -> BTreeSet<String> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![function]);
    while let Some(name) = pending.pop() {
        if let Some(summary) = graph.summaries.get(name)
            && reached.insert(name.into())
        {
            pending.extend(&summary.callees);
        }
    }
    reached
}

fn refuse_write(
    kernel: &str,
    write: &Write<'_>,
    pointers: &PointsTo<'_>,
    variables: &[Variable<'_>],
) -> Option<String> {
    let in_block = write.site.in_block;
    let describe = |target: Target| {
        let Variable { name, storage } = variables[target.variable];
        Some(match (in_block, storage, target.depth) {
            (true, Storage::Parameter, 0) => format!("the parameter `{name}`"),
            (true, Storage::Local, _) if name.is_empty() => "a compound literal".into(),
            (true, Storage::Local, _) => format!("the local variable `{name}`"),
            (false, Storage::Parameter, 1) => format!("the buffer `{name}`"),
            (false, Storage::Shared, _) => format!("the shared variable `{name}`"),
            (false, Storage::Global, _) if name == DYNAMIC_SHARED => "dynamic shared memory".into(),
            (false, Storage::Global, _) => {
                format!(
                    "the module variable `{}`",
                    name.strip_prefix(VARIABLE_PREFIX)?
                )
            }
            _ => return None,
        })
    };
    let targets = pointers.resolve(&write.to).into_iter().map(describe);
    let targets = targets.collect::<Option<Vec<_>>>()?;
    let (target, place) = (targets.first()?, write.site.place);
    let how = match write.through {
        Some(helper) if !helper.starts_with("offload_") => format!(" through `{helper}`"),
        _ => String::new(),
    };
    Some(match in_block {
        true => format!(
            "{place}: a block of kernel `{kernel}` writes to {target}{how}, which is declared \
             outside the block. Each item has a copy of it on a GPU, but all share one on the CPU. \
             Declare a variable in the block, or use PER_ITEM for a value that each item keeps, or \
             SHARED for one that the group keeps"
        ),
        false => format!(
            "{place}: kernel `{kernel}` writes to {target}{how} outside its blocks. That happens \
             once per item on a GPU, but once per group on the CPU. Put it in a ONE_ITEM or \
             EACH_ITEM block"
        ),
    })
}
