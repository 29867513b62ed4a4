//! Checks that all the items of a group agree on its group code.
//!
//! The types keep an item's own values out of group code. This catches the other ways in: the address
//! of a local variable, `unsafe` code, and a compiler that has copied a barrier into a branch.

use std::collections::HashSet;

use crate::cfg::Cfg;
use crate::llvm::{Block, Opcode, Owner, TypeKind, Value, ValueKind};
use crate::memory::{self, Access, Object};
use crate::{Result, source};

/// The device library calls this at each phase, with what its views are made of.
pub const MARK: &str = "__offload_uniform";

#[derive(Default)]
struct Divergence {
    /// The values that may differ between items.
    values: HashSet<Value>,
    /// The local variables whose contents may.
    locals: HashSet<Value>,
    /// The blocks that only some items may run, or that they may run different numbers of times.
    blocks: HashSet<usize>,
    /// The blocks where those items come together again, each with the blocks that they may come from.
    joins: Vec<(usize, HashSet<Block>)>,
    /// The local variables whose address is in memory or in an integer.
    escaped: Vec<Value>,
}

pub fn check(owner: &Owner, cfg: &Cfg) -> Result<()> {
    let divergence = Divergence::of(owner, cfg);
    for name in [
        MARK,
        "__offload_needs_barrier",
        "__offload_barrier",
        "__offload_shuffle",
        "__offload_ballot",
    ] {
        for call in owner.calls_of(name) {
            let is_skipped = (cfg.numbers.get(&call.block()))
                .is_some_and(|block| divergence.blocks.contains(block));
            let differs = name == MARK && divergence.values.contains(&call);
            let problem = match (is_skipped, differs) {
                (true, _) => "may run a phase in only some items of a group",
                (_, true) => "may give the items of a group different views",
                _ => continue,
            };
            let advice = "Code outside a phase must not depend on the address of a local variable, \
                          or on anything else that differs between items";
            return Err(source::refusal(
                owner,
                call,
                &format!("{problem}. {advice}"),
            ));
        }
    }
    Ok(())
}

/// The end of one variable can be the start of the next, and where the items' variables are interleaved,
/// in only some items. [`check`] lets pointers be compared for equality, so this puts a gap after each
/// variable that may be compared with another.
pub fn keep_locals_apart(owner: &Owner, kernel: Value) {
    let instructions = kernel.instructions();
    let comparisons = instructions.iter().filter(|it| {
        it.opcode() == Opcode::ICMP
            && it.operand(0).ty().kind() == TypeKind::POINTER
            && !it.operands().any(|side| side.kind() == ValueKind::NULL)
            && !have_one_base(it.operand(0), it.operand(1))
    });
    let compared = comparisons.flat_map(|it| it.operands().flat_map(memory::objects));
    let compared = HashSet::<_>::from_iter(compared);
    for old in instructions {
        if old.opcode() == Opcode::ALLOCA
            && (compared.contains(&Object::Local(old)) || compared.contains(&Object::Unknown))
        {
            let bytes = owner.module.data_layout().size_of(old.allocated_type());
            let padded = (owner.context.int(8)).array(bytes + u64::from(old.alignment()));
            let new = owner.before(old).alloca(padded, c"");
            new.set_alignment(old.alignment());
            old.replace_with(new);
        }
    }
}

impl Divergence {
    fn of(owner: &Owner, cfg: &Cfg) -> Self {
        let numbered = cfg.blocks.iter().enumerate();
        let instructions = numbered.flat_map(|(number, block)| {
            block.instructions().into_iter().map(move |it| (number, it))
        });
        let instructions =
            Vec::from_iter(instructions.map(|(block, it)| (block, it, memory::accesses(it))));
        let (mut found, post_dominators) = (Self::default(), cfg.post_dominators());
        for (_, instruction, _) in &instructions {
            let leaks = [
                Opcode::STORE,
                Opcode::PTR_TO_INT,
                Opcode::INSERT_VALUE,
                Opcode::INSERT_ELEMENT,
            ];
            if leaks.contains(&instruction.opcode()) {
                let values =
                    instruction
                        .operands()
                        .take(if instruction.opcode() == Opcode::STORE {
                            1
                        } else {
                            2
                        });
                let pointers = values.filter(|value| value.ty().kind() == TypeKind::POINTER);
                let locals = found.locals_in(&Vec::from_iter(pointers.flat_map(memory::objects)));
                found.escaped.extend(
                    locals
                        .into_iter()
                        .filter(|local| !found.escaped.contains(local))
                        .collect::<Vec<_>>(),
                );
            }
        }

        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (block, instruction, accesses) in &instructions {
                if found.values.contains(instruction)
                    || !found.diverges(owner, *block, *instruction, accesses)
                {
                    continue;
                }
                found.values.insert(*instruction);
                has_changed = true;
                for written in accesses.iter().filter(|access| access.is_write) {
                    found.locals.extend(found.locals_in(&written.objects));
                }
                if *instruction == cfg.blocks[*block].terminator()
                    && cfg.successors[*block].len() > 1
                {
                    let region = cfg.between(*block, post_dominators[*block]);
                    let from = region.iter().chain([block]).map(|it| cfg.blocks[*it]);
                    let join = post_dominators[*block].map(|join| (join, from.collect()));
                    found.joins.extend(join);
                    found.blocks.extend(region);
                }
            }
        }
        found
    }

    fn diverges(
        &self,
        owner: &Owner,
        block: usize,
        instruction: Value,
        accesses: &[Access],
    ) -> bool {
        let is_address = |value: Value| {
            matches!(
                value.operation(),
                Some(Opcode::PTR_TO_INT | Opcode::PTR_TO_ADDR)
            ) && !self
                .locals_in(&memory::objects(value.operand(0)))
                .is_empty()
        };
        let [first, second] = [0, 1].map(|index| move || instruction.operand(index));
        // The distance between two places in one variable is the same everywhere, and so is their order.
        let are_not_local = |a: Value, b: Value| {
            (self.locals_in(&[memory::objects(a), memory::objects(b)].concat())).is_empty()
        };
        let is_within_one = |a: Value, b: Value| are_not_local(a, b) || have_one_base(a, b);
        let is_distance = instruction.opcode() == Opcode::SUB
            && is_address(first())
            && is_address(second())
            && is_within_one(first().operand(0), second().operand(0));
        let reads_own = |access: &Access| {
            !access.is_write
                && self
                    .locals_in(&access.objects)
                    .iter()
                    .any(|local| self.locals.contains(local))
        };
        // Arithmetic gives the same whoever does it, and LLVM reuses a phase's in later group code.
        let is_arithmetic = accesses.is_empty()
            && match instruction.opcode() {
                Opcode::CALL => instruction.called_name().starts_with("llvm."),
                opcode => ![Opcode::PHI, Opcode::ALLOCA].contains(&opcode),
            };
        self.blocks.contains(&block) && !is_arithmetic
            || (instruction.operands()).any(|operand| {
                self.values.contains(&operand) || !is_distance && is_address(operand)
            })
            || accesses.iter().any(reads_own)
            || match instruction.opcode() {
                // Group code's own branches can end in the same block, and all items take those alike.
                Opcode::PHI => {
                    (self.joins.iter().filter(|(join, _)| *join == block)).any(|(_, from)| {
                        let mut values = (0..instruction.operand_count())
                            .filter(|index| from.contains(&instruction.incoming_block(*index)))
                            .map(|index| instruction.operand(index));
                        values
                            .next()
                            .is_some_and(|one| values.any(|other| other != one))
                    })
                }
                Opcode::ATOMIC_RMW | Opcode::CMPXCHG => true,
                Opcode::LOAD => {
                    instruction.is_volatile() && accesses[0].objects != [Object::StopFlag]
                }
                Opcode::ICMP if first().ty().kind() == TypeKind::POINTER => {
                    const NOT_EQUAL: u32 = 33;
                    let is_order = instruction.int_predicate() > NOT_EQUAL;
                    !are_not_local(first(), second())
                        && (is_order && !have_one_base(first(), second())
                            || instruction.operands().any(|it| is_made_up(owner, it)))
                }
                // Whoever loads it again cannot tell.
                Opcode::STORE if first().ty().kind() == TypeKind::POINTER => {
                    is_made_up(owner, first())
                }
                _ => matches!(
                    &*instruction.called_name(),
                    "__offload_item" | "__offload_shuffle" | "__offload_ballot"
                ),
            }
    }

    /// The local variables that a pointer into `objects` may point into.
    fn locals_in(&self, objects: &[Object]) -> Vec<Value> {
        let locals = objects.iter().flat_map(|object| match object {
            Object::Local(local) => std::slice::from_ref(local),
            Object::Unknown => &self.escaped,
            _ => &[],
        });
        locals.copied().collect()
    }
}

/// What `pointer` is made of, by offsets and choices, back to `stop`. Each comes with whether it is made
/// of no other pointer.
fn origins(pointer: Value, stop: Option<Value>) -> Vec<(Value, bool)> {
    let (mut seen, mut open, mut found) = (HashSet::new(), vec![pointer], Vec::new());
    while let Some(pointer) = open.pop() {
        if Some(pointer) != stop && seen.insert(pointer) {
            let sources = memory::sources(pointer);
            found.push((pointer, sources.is_empty()));
            open.extend(sources);
        }
    }
    found
}

/// Whether both are offsets from one pointer, whichever variable that is of.
fn have_one_base(a: Value, b: Value) -> bool {
    let is_from =
        |pointer, base| (origins(pointer, Some(base)).iter()).all(|(_, is_root)| !is_root);
    (origins(a, None).into_iter()).any(|(base, _)| is_from(a, base) && is_from(b, base))
}

/// Whether `pointer` may be a guess at an address, which could equal a variable's in only some items.
fn is_made_up(owner: &Owner, pointer: Value) -> bool {
    /// The dangling pointer of an empty slice is its alignment.
    const DANGLING: u64 = 256;
    (origins(pointer, None).into_iter()).any(|(origin, _)| match origin.operation() {
        Some(Opcode::INT_TO_PTR) => origin.operand(0).as_int().is_none_or(|it| it > DANGLING),
        Some(Opcode::GEP) if !origin.is_constant() => {
            source::function(owner, origin).starts_with("wrapping_")
        }
        _ => false,
    })
}
