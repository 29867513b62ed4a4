//! Running a group: its waves in turn, and their barriers.

use std::sync::atomic::Ordering::Relaxed;

use super::access::{Blame, Memory};
use super::program::{Condition, Op};
use super::taint::Taints;
use super::wave::{self, LANES, Wave};
use super::{CodeObject, Dispatch, Failure, Kernel};
use crate::fault::{Fault, FaultKind};
use crate::launch::{Launch, Region};
use crate::sanitizer::{Sanitizer, UNSET};

/// The most bytes that the hardware gives to a group, and to an item.
const MAX_GROUP_SEGMENT: u32 = 64 << 10;
const MAX_PRIVATE_SEGMENT: u32 = 128 << 10;
/// After this many instructions a wave lets the others run, since it may be waiting for one.
const TURN: u32 = 4096;

struct Group<'a> {
    kernel: &'a Kernel,
    memory: Memory<'a>,
    /// The instructions that its items may still execute.
    budget: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    Ended,
}

pub(super) fn run_all<'a>(
    kernel: &'a Kernel,
    dispatch: &Dispatch,
    launch: Launch<'a>,
) -> Result<(), Failure> {
    let Kernel {
        code,
        program,
        descriptor,
    } = kernel;
    let (name, grid, checks) = (launch.kernel, launch.grid, launch.checks);
    let refuse = |why| Fault::unsupported(name, why);
    let entry = program.find(descriptor.entry);
    let entry = entry.ok_or_else(|| refuse("its descriptor points to no instruction"))?;
    if dispatch.group_segment_size > MAX_GROUP_SEGMENT
        || dispatch.private_segment_size > MAX_PRIVATE_SEGMENT
    {
        let why = "a group has at most 64 KiB of shared memory, and an item 128 KiB of its own";
        return Err(refuse(why).into());
    }
    let shared = vec![UNSET; dispatch.group_segment_size as usize];
    let shared = Region::new("shared memory", 0, &shared);
    let memory = Memory {
        sanitizer: Sanitizer::new(launch, vec![shared.clone()], LANES as u32)?,
        dispatch: *dispatch,
        module: code.base..code.base.saturating_add(CodeObject::MAX_SIZE),
        has_dynamic_stack: descriptor.uses_dynamic_stack(),
        is_cdna3: code.is_cdna3(),
        address: 0,
    };
    let mut group = Group {
        kernel,
        memory,
        budget: 0,
    };
    let (items, private) = (grid.group_items(), dispatch.private_segment_size);
    let wave = |first| Wave::new(first, items, program.registers, private as usize);
    let mut waves: Vec<_> = (0..items).step_by(LANES).map(wave).collect();

    for id in grid.groups_in_order() {
        // A missing barrier may do harm in only one order, so groups alternate between the two.
        waves.reverse();
        for wave in &mut waves {
            descriptor.start(wave, dispatch, &grid, id, code.is_cdna3());
            wave.pc = entry;
        }
        for byte in shared.bytes() {
            byte.store(UNSET, Relaxed);
        }
        group.budget = checks.watchdog;
        group
            .run(id, &mut waves)
            .map_err(|(defect, site)| Failure {
                fault: (group.memory.sanitizer).report(&defect, site, |pc| program.locate(pc)),
                address: group.memory.address,
            })?;
    }
    Ok(())
}

impl Group<'_> {
    fn run(&mut self, id: [u32; 3], waves: &mut [Wave]) -> Result<(), Blame> {
        let started = self.memory.sanitizer.start_group(id);
        started.map_err(|defect| (defect, waves[0].site(0)))?;
        let mut states = vec![State::Running; waves.len()];
        loop {
            for (wave, state) in waves.iter_mut().zip(&mut states) {
                if *state == State::Running {
                    *state = self.take_turn(wave)?;
                }
            }
            if states.contains(&State::Running) {
                continue;
            }
            if !states.contains(&State::AtBarrier) {
                return Ok(());
            }
            if self.memory.sanitizer.launch.checks.sanitize {
                check_convergence(id, waves, &states)?;
            }
            let passed = self.memory.sanitizer.order.barrier();
            passed.map_err(|defect| (defect, waves[0].site(0)))?;
            for (wave, state) in waves.iter_mut().zip(&mut states) {
                if *state == State::AtBarrier {
                    (wave.pc, *state) = (wave.pc + 1, State::Running);
                }
            }
        }
    }

    fn take_turn(&mut self, wave: &mut Wave) -> Result<State, Blame> {
        let Kernel { program, code, .. } = self.kernel;
        let blame = |wave: &Wave, kind: FaultKind, what: &str| {
            (kind.because(what), wave.site(wave.first_lane()))
        };
        let find = |wave: &Wave, offset| {
            let what = "jumps to an address that has no instruction";
            (program.find(offset)).ok_or_else(|| blame(wave, FaultKind::IllegalAddress, what))
        };
        for _ in 0..TURN {
            let Some(instruction) = program.instructions.get(wave.pc) else {
                return Err(blame(wave, FaultKind::IllegalAddress, "runs on"));
            };
            let cost = u64::from(wave.exec().count_ones().max(1));
            let Some(budget) = self.budget.checked_sub(cost) else {
                let limit = self.memory.sanitizer.launch.checks.watchdog;
                let what = format!("is still running after its group's {limit} instructions");
                return Err(blame(wave, FaultKind::Hang, &what));
            };
            self.budget = budget;
            if !wave.taints.is_empty() {
                Taints::follow(wave, &instruction.op)?;
            }
            let mut next = wave.pc + 1;
            match &instruction.op {
                Op::Scalar(op) => op.indexed(wave).execute(wave),
                Op::StartIndexing(op) => {
                    op.execute(wave);
                    wave.scalars[wave::MODE] |= wave::GPR_INDEXING;
                }
                Op::Vector(op) if wave.scalars[wave::MODE] & wave::GPR_INDEXING == 0 => {
                    op.execute(wave);
                }
                Op::Vector(op) => op.indexed(wave).map_or((), |op| op.execute(wave)),
                Op::Lanes(op) => op.execute(wave),
                Op::Transfer(transfer) => self.memory.execute(transfer, wave)?,
                &Op::Branch(condition, target) => {
                    let is_taken = match condition {
                        Condition::Always => true,
                        Condition::Zero(first, ty) => wave.pair(first) & ty.mask() == 0,
                        Condition::NonZero(first, ty) => wave.pair(first) & ty.mask() != 0,
                    };
                    if is_taken {
                        next = find(wave, target)?;
                    }
                }
                Op::Jump { link, target } => {
                    if let Some(target) = target {
                        next = find(wave, target.bits(wave, 0).wrapping_sub(code.base))?;
                    }
                    if let Some(link) = *link {
                        wave.set_pair(link, code.base.wrapping_add(instruction.end));
                    }
                }
                // On gfx90a a release is no more than this, and only its acquire gives it away.
                Op::Wait if program.has_acquire => {
                    let released = self.memory.sanitizer.order.release();
                    released.map_err(|defect| (defect, wave.site(0)))?;
                }
                Op::Nothing | Op::Wait | Op::Acquire => {}
                Op::Barrier => return Ok(State::AtBarrier),
                Op::End => return Ok(State::Ended),
                Op::Trap => return Err(blame(wave, FaultKind::Trap, "traps")),
                Op::Unknown => {
                    let what = format!("executes `{}`, which is not simulated", instruction.text);
                    return Err(blame(wave, FaultKind::Unsupported, &what));
                }
            }
            wave.pc = next;
        }
        Ok(State::Running)
    }
}

/// The hardware lets waves pass any barrier once each has reached one or ended. That is right only
/// if all items are at the same.
fn check_convergence(group: [u32; 3], waves: &[Wave], states: &[State]) -> Result<(), Blame> {
    let arrived = |(wave, state): (&Wave, &State)| match state {
        State::AtBarrier => wave.exec() & wave.items,
        _ => 0,
    };
    let all = || waves.iter().zip(states);
    let Some((first, _)) = all().find(|&it| arrived(it) != 0) else {
        return Ok(());
    };
    for (wave, state) in all() {
        let absent = match wave.pc == first.pc {
            true => wave.items & !arrived((wave, state)),
            false => wave.items,
        };
        if absent != 0 {
            let what = match state {
                State::Ended => "waits at a barrier, which was never reached by",
                _ if wave.pc == first.pc => "waits at a barrier, which is skipped by",
                _ => "waits at a barrier, and another one holds",
            };
            let mut defect = FaultKind::DivergentBarrier.because(what);
            defect.other = Some((group, wave.site(absent.trailing_zeros() as usize)));
            return Err((defect, first.site(first.first_lane())));
        }
    }
    Ok(())
}
