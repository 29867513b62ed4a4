//! One item's registers and calls, and the loop that executes its instructions.

use super::taint::Taints;
use super::{Machine, WARP_SIZE};
use crate::fault::{FaultKind, Result, Site};
use crate::ptx::program::{
    Barrier, Collective, FUNCTIONS, Function, MAX_STACK_BYTES, Op, Operand, Register, Slot, Special,
};
use crate::sanitizer::UNSET;

/// What a register holds before it is written, and a shuffle gets from an absent lane.
pub(super) const UNDEFINED: u64 = u64::from_ne_bytes([UNSET; 8]);
/// Frames are aligned for any variable that a compiler puts in one.
const FRAME_ALIGNMENT: usize = 64;
/// Of all the calls of all the items of a group.
const MAX_REGISTERS: usize = 1 << 25;

pub(super) struct Item<'a> {
    pub index: u32,
    id: [u32; 3],
    /// The instruction that it is executing, or that it stopped at.
    pub pc: u32,
    pub state: State<'a>,
    registers: Vec<u64>,
    pub stack: Vec<u8>,
    pub frame: Frame<'a>,
    pub callers: Vec<Frame<'a>>,
    pub taints: Taints,
}

#[derive(Clone, Copy)]
pub(super) enum State<'a> {
    Running,
    AtBarrier(&'a Barrier),
    /// With the mask of the lanes that it waits for, if the instruction gives one.
    AtCollective(&'a Collective, Option<u32>),
    Exited,
}

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    first_register: usize,
    pub stack_start: usize,
    /// The call that made it.
    call: u32,
    /// Where the caller wants the results.
    results: &'a [Slot],
}

impl<'a> Item<'a> {
    pub fn new(kernel: &'a Function, index: u32, id: [u32; 3]) -> Self {
        let frame = Frame {
            function: kernel,
            first_register: 0,
            stack_start: 0,
            call: 0,
            results: &[],
        };
        Self {
            index,
            id,
            pc: 0,
            state: State::Exited,
            registers: Vec::new(),
            stack: Vec::new(),
            frame,
            callers: Vec::new(),
            taints: Taints::new(),
        }
    }

    /// Goes to the start of the kernel, whose frame holds `arguments`.
    pub fn restart(&mut self, arguments: &[u8]) {
        self.frame = self.callers.first().copied().unwrap_or(self.frame);
        self.callers.clear();
        self.taints.clear();
        self.registers.clear();
        (self.registers).resize(self.frame.function.registers, UNDEFINED);
        arguments.clone_into(&mut self.stack);
        (self.pc, self.state) = (self.frame.function.entry.unwrap_or(0), State::Running);
    }

    pub fn site(&self) -> Site {
        Site {
            item: self.index,
            pc: self.pc,
        }
    }

    /// Goes on after the barrier or collective that it stopped at.
    pub fn resume(&mut self) {
        (self.pc, self.state) = (self.pc + 1, State::Running);
    }

    /// Runs until it must wait, exits, or gives the others a turn.
    ///
    /// It does the last after each volatile or atomic access, so that a loop can wait for another
    /// item, and so that a warp which relies on volatile memory stays in step.
    pub fn run(&mut self, machine: &mut Machine<'a, '_>) -> Result {
        let (code, watchdog) = (&machine.program.code, machine.memory.launch.checks.watchdog);
        loop {
            machine.steps += 1;
            if machine.steps > watchdog {
                let what = format!("is still running after its group's {watchdog} instructions");
                return Err(FaultKind::Hang.because(what));
            }
            let instruction = &code[self.pc as usize];
            if !self.taints.is_empty() {
                self.follow_taints(instruction, machine)?;
            }
            if (instruction.guard).is_some_and(|guard| self.get(guard, machine) & 1 == 0) {
                self.pc += 1;
                continue;
            }
            let mut yields = false;
            match &instruction.op {
                Op::Compute {
                    to, from, function, ..
                } => {
                    let get = |index: usize| self.get(from[index], machine);
                    let [first, second] = function([get(0), get(1), get(2), get(3)]);
                    self.set(to[0], first);
                    self.set(to[1], second);
                }
                Op::Unpack { to, from, bits } => {
                    let whole = self.get(*from, machine);
                    for (index, &part) in (0..).zip(to) {
                        self.set(part, whole >> (index * bits));
                    }
                }
                Op::Load { to, place, is_used } => {
                    self.load(machine, to, place, *is_used)?;
                    yields = place.is_strong;
                }
                Op::Store { from, place } => {
                    self.store(machine, from, place)?;
                    yields = place.is_strong;
                }
                Op::Atomic {
                    to,
                    from,
                    place,
                    function,
                } => {
                    let [b, c] = from.map(|operand| self.get(operand, machine));
                    let old = self.update(machine, place, |old, is_global| {
                        function([old, b, c, is_global.into()])[0]
                    })?;
                    self.set(*to, old);
                    yields = true;
                }
                Op::Fence => machine.memory.order.release()?,
                Op::Yield => yields = true,
                Op::Branch(target) => {
                    self.pc = *target;
                    continue;
                }
                Op::BranchTable(index, targets) => {
                    let target = targets.get(self.get(*index, machine) as u32 as usize);
                    self.pc =
                        *target.ok_or_else(|| FaultKind::Trap.because("leaves a jump table"))?;
                    continue;
                }
                Op::Call {
                    callee,
                    arguments,
                    results,
                } => {
                    self.call(machine, *callee, arguments, results)?;
                    continue;
                }
                Op::Return if !self.callers.is_empty() => self.return_to_caller(),
                Op::Return | Op::Exit => return self.stop(State::Exited),
                Op::Barrier(barrier) => return self.stop(State::AtBarrier(barrier)),
                Op::Warp(collective) => {
                    let members = collective.members.map(|it| self.get(it, machine) as u32);
                    return self.stop(State::AtCollective(collective, members));
                }
                Op::Trap => return Err(FaultKind::Trap.because("stops the kernel")),
                Op::Unsupported => {
                    let what = "reaches an instruction that the simulator does not know";
                    return Err(FaultKind::Unsupported.because(what));
                }
            }
            self.pc += 1;
            if yields {
                return Ok(());
            }
        }
    }

    fn stop(&mut self, state: State<'a>) -> Result {
        self.state = state;
        Ok(())
    }

    #[inline(always)]
    pub fn get(&self, operand: Operand, machine: &Machine) -> u64 {
        match operand {
            Operand::Register(index) => self.registers[self.frame.first_register + index as usize],
            Operand::Constant(value) => value,
            _ => self.get_other(operand, machine),
        }
    }

    fn get_other(&self, operand: Operand, machine: &Machine) -> u64 {
        let (grid, lane) = (&machine.memory.launch.grid, self.index % WARP_SIZE as u32);
        let special = match operand {
            Operand::Special(special) => special,
            Operand::Not(index) => return !self.get(Operand::Register(index), machine),
            Operand::Variable(index) => return machine.variables[index as usize],
            Operand::Frame(offset) => return (self.frame.stack_start + offset as usize) as u64,
            Operand::Register(_) | Operand::Constant(_) => return self.get(operand, machine),
        };
        u64::from(match special {
            Special::Item(axis) => self.id[usize::from(axis)],
            Special::GroupSize(axis) => grid.group_size[usize::from(axis)],
            Special::Group(axis) => machine.memory.order.group()[usize::from(axis)],
            Special::Groups(axis) => grid.groups[usize::from(axis)],
            Special::Lane => lane,
            Special::Warp => self.index / WARP_SIZE as u32,
            Special::LaneMask(wanted) => {
                let parts = [(1 << lane) - 1, 1 << lane, !1 << lane]
                    .into_iter()
                    .zip(wanted);
                parts
                    .map(|(mask, wanted): (u32, _)| mask * u32::from(wanted))
                    .sum()
            }
            Special::DynamicSharedBytes => grid.shared_bytes,
            Special::Clock => return machine.steps,
        })
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, value: u64) {
        self.registers[self.frame.first_register + register as usize] = value;
    }

    fn call(
        &mut self,
        machine: &mut Machine<'a, '_>,
        callee: Operand,
        arguments: &[Slot],
        results: &'a [Slot],
    ) -> Result {
        let address = self.get(callee, machine);
        let function = (machine.program.functions).get(address.wrapping_sub(FUNCTIONS) as usize);
        let function = function.ok_or_else(|| {
            FaultKind::IllegalAddress.because(format!("calls {address:#x}, which is no function"))
        })?;
        let Some(entry) = function.entry else {
            return Err(match &*function.name {
                "__assertfail" => {
                    FaultKind::Trap.because(self.failed_assertion(machine, arguments))
                }
                name => FaultKind::Unsupported.because(format!(
                    "calls `{name}`, which the simulator does not supply"
                )),
            });
        };
        let frame = Frame {
            function,
            first_register: self.registers.len(),
            stack_start: (self.stack.len() + 1).next_multiple_of(FRAME_ALIGNMENT),
            call: self.pc,
            results,
        };
        let stack_end = frame.stack_start + function.frame_bytes();
        let register_end = frame.first_register + function.registers;
        let items = machine.memory.launch.grid.group_items() as usize;
        if stack_end > MAX_STACK_BYTES || register_end * items.max(WARP_SIZE) > MAX_REGISTERS {
            return Err(FaultKind::Trap.because("overflows its stack"));
        }
        self.stack.resize(stack_end, UNSET);
        self.registers.resize(register_end, UNDEFINED);
        self.pass((self.frame, arguments), (frame, &function.params));
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.pc = entry;
        Ok(())
    }

    fn return_to_caller(&mut self) {
        if let Some(caller) = self.callers.pop() {
            let callee = std::mem::replace(&mut self.frame, caller);
            self.pass((callee, &callee.function.results), (caller, callee.results));
            (self.stack).truncate(caller.stack_start + caller.function.frame_bytes());
            self.registers.truncate(callee.first_register);
            self.pc = callee.call;
        }
    }

    /// Copies values from one frame to another.
    fn pass(&mut self, (from, values): (Frame, &[Slot]), (to, places): (Frame, &[Slot])) {
        for (value, place) in values.iter().zip(places) {
            let start = from.stack_start + value.start;
            let bytes = start..start + value.len().min(place.len());
            self.stack.copy_within(bytes, to.stack_start + place.start);
        }
    }
}
