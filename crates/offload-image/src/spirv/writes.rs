//! Finds out which kernels can write a module's variables, whether it exports them or not.

use std::collections::{BTreeMap, HashSet};

use super::module::{Instruction, Module};
use super::op;
use crate::error::Result;
use crate::pointer_flow::{PointerFlow, Writers};

/// The kernels' functions that may write one of `variables`, or `None` if any kernel may.
pub(super) fn writers(
    module: &Module<'_>,
    variables: &HashSet<u32>,
) -> Result<Option<HashSet<u32>>> {
    let mut writers = HashSet::new();
    if variables.is_empty() {
        return Ok(Some(writers));
    }
    let mut flows = BTreeMap::<u32, PointerFlow<u32>>::new();
    for at in &module.instructions {
        if at.function != 0 {
            note_instruction(flows.entry(at.function).or_default(), at)?;
        } else if at.type_id != 0 {
            // A constant or an initial value may hold an address.
            let escaped = &mut flows.entry(0).or_default().escaped;
            visit_ids(at, |id| escaped.push(id))?;
        }
    }
    let kernels: HashSet<_> = module
        .all(op::ENTRY_POINT)
        .map(|at| at.operands[1])
        .collect();
    let called: HashSet<_> = module
        .all(op::FUNCTION_CALL)
        .map(|at| at.operands[0])
        .collect();
    for (function, flow) in flows {
        match flow.writers(|id| variables.contains(&id)) {
            Writers::None => {}
            Writers::Callers if kernels.contains(&function) && !called.contains(&function) => {
                writers.insert(function);
            }
            Writers::Callers | Writers::Any => return Ok(None),
        }
    }
    Ok(Some(writers))
}

fn note_instruction(flow: &mut PointerFlow<u32>, at: &Instruction<'_>) -> Result<()> {
    let mut is_first = true;
    visit_ids(at, |id| {
        let is_address = std::mem::take(&mut is_first);
        match at.opcode {
            op::LOAD | op::ATOMIC_LOAD => {}
            op::STORE | op::ATOMIC_STORE..=op::ATOMIC_XOR if is_address => flow.written.push(id),
            op::ACCESS_CHAIN..=op::PTR_ACCESS_CHAIN
            | op::IN_BOUNDS_PTR_ACCESS_CHAIN
            | op::PTR_CAST_TO_GENERIC..=op::BITCAST
            | op::SELECT
            | op::PHI => flow.derived.push((id, at.id)),
            _ => flow.escaped.push(id),
        }
    })
}

/// Where the grammar does not say which words are IDs, all count.
fn visit_ids(at: &Instruction<'_>, mut visit: impl FnMut(u32)) -> Result<()> {
    let unknown = match at.opcode {
        op::EXT_INST => at.operands.get(2..),
        op::SPEC_CONSTANT_OP => at.operands.get(1..),
        op::FIRST_VENDOR.. => Some(at.operands),
        _ => None,
    };
    if let Some(words) = unknown {
        words.iter().copied().for_each(visit);
        return Ok(());
    }
    at.walk(at.shape, at.operands, |id| {
        visit(id);
        Ok(())
    })
}
