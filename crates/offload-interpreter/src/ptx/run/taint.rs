//! Follows the values of bad reads of shared memory, to report one only if it is used.
//!
//! Compilers move such a read out of its condition, and then discard the value with `selp` or `and`.

use std::collections::HashMap;
use std::rc::Rc;

use super::Machine;
use super::item::Item;
use crate::fault::{Defect, Result};
use crate::ptx::program::{Instruction, Op, Operand, Register};

/// What was wrong with a read, and where that is.
type Taint = Rc<(Defect, u32)>;

/// The tainted registers of an item, by their depth of call and their index.
pub(super) type Taints = HashMap<(usize, Register), Taint>;

impl Item<'_> {
    /// `register` gets its value from the instruction at `pc`, which has `defect`.
    pub fn taint(&mut self, register: Register, defect: Defect) {
        let taint = Rc::new((defect, self.pc));
        self.taints.insert((self.callers.len(), register), taint);
    }

    /// Moves taints as `instruction` is about to move values. Any other use of one is its report.
    #[cold]
    pub fn follow_taints(&mut self, instruction: &Instruction, machine: &Machine) -> Result {
        self.refuse_taints(instruction.guard)?;
        if (instruction.guard).is_some_and(|guard| self.get(guard, machine) & 1 == 0) {
            return Ok(());
        }
        match &instruction.op {
            Op::Compute {
                to,
                from,
                function,
                selects,
            } => {
                // A bitwise choice ignores a source if neither all zeros nor all ones change it.
                let result_with = |filler| {
                    function(
                        from.map(|it| self.taint_of(it).map_or(self.get(it, machine), |_| filler)),
                    )[0]
                };
                let is_ignored =
                    selects.is_some_and(|ty| ty.truncate(result_with(0) ^ result_with(!0)) == 0);
                let taint = from.iter().find_map(|&it| self.taint_of(it));
                self.set_taints(to, taint.filter(|_| !is_ignored));
            }
            Op::Unpack { to, from, .. } => self.set_taints(to, self.taint_of(*from)),
            Op::Load { to, place, .. } => {
                self.refuse_taints([place.base])?;
                self.set_taints(to, None);
            }
            Op::Store { from, place } => {
                self.refuse_taints(from.iter().copied().chain([place.base]))?
            }
            Op::Atomic {
                to, from, place, ..
            } => {
                self.refuse_taints([from[0], from[1], place.base])?;
                self.set_taints(&[*to], None);
            }
            Op::BranchTable(operand, _)
            | Op::Call {
                callee: operand, ..
            } => self.refuse_taints([*operand])?,
            Op::Barrier(barrier) => {
                if let Some((to, _, predicate)) = barrier.reduction {
                    self.refuse_taints([predicate])?;
                    self.set_taints(&[to], None);
                }
            }
            Op::Warp(collective) => {
                self.refuse_taints(collective.from)?;
                self.set_taints(&collective.to, None);
            }
            Op::Return => self
                .taints
                .retain(|&(depth, _), _| depth < self.callers.len()),
            Op::Fence | Op::Yield | Op::Branch(_) | Op::Exit | Op::Trap | Op::Unsupported => {}
        }
        Ok(())
    }

    fn taint_of(&self, operand: Operand) -> Option<Taint> {
        let (Operand::Register(register) | Operand::Not(register)) = operand else {
            return None;
        };
        self.taints.get(&(self.callers.len(), register)).cloned()
    }

    fn set_taints(&mut self, registers: &[Register], taint: Option<Taint>) {
        for key in registers.iter().map(|&it| (self.callers.len(), it)) {
            match &taint {
                Some(taint) => self.taints.insert(key, taint.clone()),
                None => self.taints.remove(&key),
            };
        }
    }

    fn refuse_taints(&mut self, operands: impl IntoIterator<Item = Operand>) -> Result {
        let Some(taint) = operands.into_iter().find_map(|it| self.taint_of(it)) else {
            return Ok(());
        };
        self.pc = taint.1;
        Err(Box::new(taint.0.clone()))
    }
}
