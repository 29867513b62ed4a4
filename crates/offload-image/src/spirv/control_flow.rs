//! Checks that every instruction stands where it may, and that functions and blocks are whole.

use std::collections::{HashMap, HashSet};

use super::module::{Instruction, Module};
use super::op;
use crate::error::{Result, ensure};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Before the first function.
    Declarations,
    BetweenFunctions,
    /// After `OpFunction`, before the first block.
    Signature,
    InBlock,
    /// After an extension's instruction, which may have ended its block.
    MaybeInBlock,
    BetweenBlocks,
}

pub(super) fn check(module: &Module<'_>) -> Result<()> {
    use Place::{BetweenBlocks, BetweenFunctions, Declarations, InBlock, MaybeInBlock, Signature};
    let mut place = Declarations;
    for instruction in &module.instructions {
        place = match (instruction.opcode, place) {
            (op::FIRST_VENDOR.., InBlock) => MaybeInBlock,
            (op::LINE | op::NO_LINE | op::EXT_INST | op::FIRST_VENDOR.., _) => place,
            (op::FUNCTION, Declarations | BetweenFunctions) => Signature,
            (op::FUNCTION_PARAMETER, Signature) => Signature,
            (op::LABEL, Signature | BetweenBlocks | MaybeInBlock) => InBlock,
            (op::BRANCH..=op::UNREACHABLE, InBlock | MaybeInBlock) => BetweenBlocks,
            (op::FUNCTION_END, Signature | BetweenBlocks | MaybeInBlock) => BetweenFunctions,
            (opcode, Declarations) if is_declaration(opcode) || is_either(opcode) => place,
            (op::FUNCTION..=op::FUNCTION_END | op::LABEL, _) => return misplaced(instruction),
            (opcode, InBlock | MaybeInBlock) if !is_declaration(opcode) => InBlock,
            _ => return misplaced(instruction),
        };
    }
    ensure!(
        matches!(place, Declarations | BetweenFunctions),
        Malformed,
        "truncated: the module ends inside a function"
    );
    Ok(())
}

/// Each `OpPhi` must have a value for exactly the blocks that branch to its own.
pub(super) fn check_phis(module: &Module<'_>) -> Result<()> {
    let mut predecessors = HashMap::<u32, HashSet<u32>>::new();
    for at in &module.instructions {
        let (targets, stride) = match (at.opcode, at.operands) {
            (op::BRANCH, target) => (target, 1),
            (op::BRANCH_CONDITIONAL, operands) => (&operands[1..3], 1),
            (op::SWITCH, [selector, cases @ ..]) => {
                let integer =
                    module.expect(at, module.definition(*selector)?.type_id, op::TYPE_INT)?;
                (cases, integer.operands[0].div_ceil(32) as usize + 1)
            }
            _ => continue,
        };
        for &target in targets.iter().step_by(stride) {
            predecessors.entry(target).or_default().insert(at.block);
        }
    }
    for phi in module.all(op::PHI) {
        let sources: HashSet<_> = phi.operands.iter().skip(1).step_by(2).copied().collect();
        phi.require(
            predecessors
                .get(&phi.block)
                .map_or(sources.is_empty(), |all| *all == sources),
            "its blocks are not those that branch to it",
        )?;
    }
    Ok(())
}

fn misplaced(instruction: &Instruction<'_>) -> Result<()> {
    Err(instruction.error("it cannot stand here"))
}

/// Debug names, modes, types, constants and decorations.
fn is_declaration(opcode: u32) -> bool {
    matches!(opcode, 2..=7 | 10 | 11 | 14..=52 | 71..=75 | 322 | 323 | 327 | 330..=332)
}

/// `OpNop`, `OpUndef` and `OpVariable` belong in blocks too.
fn is_either(opcode: u32) -> bool {
    matches!(opcode, 0 | 1 | op::VARIABLE)
}
