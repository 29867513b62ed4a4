//! Checks capabilities, execution modes and decorations, whose operands depend on their kind.

use super::interface::{DECORATION_BUILT_IN, DECORATION_LINKAGE, DECORATION_PARAMETER};
use super::module::{Instruction, Module};
use super::op;
use crate::error::Result;

const LAST_CORE_BUILT_IN: u32 = 43;
const LAST_CORE_CAPABILITY: u32 = 71;
const LAST_CORE_DECORATION: u32 = 47;
const LAST_CORE_EXECUTION_MODE: u32 = 39;
const LAST_CORE_PARAMETER_ATTRIBUTE: u32 = 7;

pub(super) fn check(module: &Module<'_>, at: &Instruction<'_>) -> Result<()> {
    match (at.opcode, at.operands) {
        (op::CAPABILITY, &[capability]) => check_enumerant(at, capability, LAST_CORE_CAPABILITY),
        (op::EXECUTION_MODE, &[function, mode, ref operands @ ..]) => {
            module.expect(at, function, op::FUNCTION)?;
            execution_mode(at, mode, operands)
        }
        (op::DECORATE, &[_, kind, ref operands @ ..]) => decoration(at, kind, operands),
        (op::MEMBER_DECORATE, &[target, _member, kind, ref operands @ ..]) => {
            module.expect(at, target, op::TYPE_STRUCT)?;
            decoration(at, kind, operands)
        }
        (op::GROUP_DECORATE | op::GROUP_MEMBER_DECORATE, &[group, ref targets @ ..]) => {
            module.expect(at, group, op::DECORATION_GROUP)?;
            at.require(
                at.opcode == op::GROUP_DECORATE || targets.len() % 2 == 0,
                "a struct has no member's number",
            )
        }
        _ => Ok(()),
    }
}

pub(super) fn check_enumerant(at: &Instruction<'_>, value: u32, last_core: u32) -> Result<()> {
    let is_vendor = (op::FIRST_VENDOR..=0xffff).contains(&value);
    at.require(
        value <= last_core || is_vendor,
        "an operand has an unknown value",
    )
}

fn execution_mode(at: &Instruction<'_>, mode: u32, operands: &[u32]) -> Result<()> {
    check_enumerant(at, mode, LAST_CORE_EXECUTION_MODE)?;
    let count = match mode {
        op::FIRST_VENDOR.. => return Ok(()),
        // A group's size, or a hint of it.
        17 | 18 | 38 | 39 => 3,
        0 | 26 | 30 | 35..=37 => 1,
        _ => 0,
    };
    at.require(
        operands.len() == count,
        "the mode has the wrong number of operands",
    )
}

fn decoration(at: &Instruction<'_>, kind: u32, operands: &[u32]) -> Result<()> {
    check_enumerant(at, kind, LAST_CORE_DECORATION)?;
    match (kind, operands) {
        (DECORATION_BUILT_IN, &[built_in]) => check_enumerant(at, built_in, LAST_CORE_BUILT_IN),
        (DECORATION_PARAMETER, &[attribute]) => {
            check_enumerant(at, attribute, LAST_CORE_PARAMETER_ATTRIBUTE)
        }
        (DECORATION_LINKAGE | op::FIRST_VENDOR.., _) => Ok(()),
        _ => {
            let takes_one = matches!(kind, 1 | 6 | 7 | 11 | 27 | 29..=40 | 43..=47);
            at.require(
                operands.len() == usize::from(takes_one),
                "the decoration has the wrong number of operands",
            )
        }
    }
}
