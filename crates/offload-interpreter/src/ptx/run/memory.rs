//! An item's loads, stores and atomics.

use super::Machine;
use super::item::Item;
use crate::fault::{FaultKind, Result};
use crate::ptx::program::{
    LOCAL_WINDOW, Operand, Place, Register, SHARED_WINDOW, SINK, Slot, StateSpace,
};
use crate::sanitizer::{Access, Space};

/// Where the first element of an access is.
#[derive(Clone, Copy)]
enum Location {
    /// At this offset in the item's stack.
    Stack(usize),
    Memory(Access),
}

impl Item<'_> {
    /// With `may_be_speculative`, a bad read of shared memory only taints its register.
    pub fn load(
        &mut self,
        machine: &mut Machine,
        to: &[Register],
        place: &Place,
        may_be_speculative: bool,
    ) -> Result {
        let (first, len) = (
            self.locate(machine, place, to.len())?,
            place.element.bytes(),
        );
        let (mut bad_reads, mut any_is_set) = (Vec::new(), false);
        for (index, &register) in to.iter().enumerate().filter(|(_, it)| **it != SINK) {
            let bits = match first.advanced(index * len) {
                Location::Stack(start) => self.read_stack(start, len),
                Location::Memory(access) => match machine.memory.load(access) {
                    Ok(bits) => {
                        any_is_set = true;
                        bits
                    }
                    Err(defect)
                        if may_be_speculative
                            && access.space == Space::Shared
                            && !access.atomic =>
                    {
                        bad_reads.push((register, *defect));
                        machine.memory.peek(access)?
                    }
                    Err(defect) => return Err(defect),
                },
            };
            self.set(register, place.element.value(bits) as u64);
        }
        // The unset part of a vector may be a struct's padding.
        bad_reads.retain(|(_, it)| !(any_is_set && it.kind == FaultKind::UnsetShared));
        for (register, defect) in bad_reads {
            self.taint(register, defect);
        }
        Ok(())
    }

    pub fn store(&mut self, machine: &mut Machine, from: &[Operand], place: &Place) -> Result {
        let (first, len) = (
            self.locate(machine, place, from.len())?,
            place.element.bytes(),
        );
        for (index, &operand) in from.iter().enumerate() {
            let bits = self.get(operand, machine);
            match first.advanced(index * len) {
                Location::Stack(start) => {
                    self.stack[start..][..len].copy_from_slice(&bits.to_le_bytes()[..len]);
                }
                Location::Memory(access) => machine.memory.store(access, bits)?,
            }
        }
        Ok(())
    }

    /// `change` gets the old value, and whether it is in global memory.
    pub fn update(
        &self,
        machine: &mut Machine,
        place: &Place,
        change: impl FnOnce(u64, bool) -> u64,
    ) -> Result<u64> {
        match self.locate(machine, place, 1)? {
            Location::Stack(_) => {
                Err(FaultKind::IllegalAddress.because("uses an atomic on local memory"))
            }
            Location::Memory(access) => machine
                .memory
                .update(access, |old| change(old, access.space == Space::Global)),
        }
    }

    /// What the call `__assertfail(condition, file, line, ...)` says.
    pub fn failed_assertion(&self, machine: &mut Machine, arguments: &[Slot]) -> String {
        const MAX_TEXT_BYTES: u64 = 512;
        let argument = |index: usize| {
            let slot = arguments.get(index).cloned().unwrap_or_default();
            self.read_stack(self.frame.stack_start + slot.start, slot.len().min(8))
        };
        let mut text = |start: u64| {
            let bytes = (0..MAX_TEXT_BYTES).map_while(|offset| {
                let byte = machine.memory.load(Access {
                    site: self.site(),
                    space: Space::Global,
                    address: start.wrapping_add(offset),
                    len: 1,
                    atomic: false,
                });
                byte.ok().filter(|&byte| byte != 0).map(|byte| byte as u8)
            });
            String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
        };
        let (condition, file, line) = (text(argument(0)), text(argument(1)), argument(2));
        format!("fails the assertion `{condition}` of {file}:{line}")
    }

    /// Resolves the address of that many elements, and checks its alignment.
    #[inline]
    fn locate(&self, machine: &mut Machine, place: &Place, elements: usize) -> Result<Location> {
        if place.releases {
            machine.memory.order.release()?;
        }
        let address = self.get(place.base, machine).wrapping_add(place.offset);
        let (len, short) = (place.element.bytes(), address & u64::from(u32::MAX));
        let (space, address) = match (place.space, address - short) {
            (StateSpace::Local, _) | (StateSpace::Generic, LOCAL_WINDOW) => {
                return self.locate_on_stack(short as usize, len * elements);
            }
            (StateSpace::Shared, _) | (StateSpace::Generic, SHARED_WINDOW) => {
                (Space::Shared, short)
            }
            _ => (Space::Global, address),
        };
        let whole = Access {
            site: self.site(),
            space,
            address,
            len: len * elements,
            atomic: place.is_strong,
        };
        machine.memory.check_alignment(whole, whole.len)?;
        Ok(Location::Memory(Access { len, ..whole }))
    }

    fn locate_on_stack(&self, address: usize, len: usize) -> Result<Location> {
        let mut frames = [&self.frame].into_iter().chain(self.callers.iter().rev());
        let frame = frames
            .find(|it| it.stack_start <= address)
            .unwrap_or(&self.frame);
        let (slots, start) = (&frame.function.slots, address - frame.stack_start);
        let before = &slots[..slots.partition_point(|(_, slot)| slot.start <= start)];
        let is_inside = before
            .last()
            .is_some_and(|(_, slot)| start + len <= slot.end);
        if is_inside && address.is_multiple_of(len) {
            return Ok(Location::Stack(address));
        }
        let distance = |slot: &Slot| {
            slot.start
                .saturating_sub(start)
                .max(start.saturating_sub(slot.end))
        };
        let named = slots.iter().filter(|(name, _)| !name.is_empty());
        let Some((name, slot)) = named.min_by_key(|(_, slot)| distance(slot)) else {
            return Err(FaultKind::OutOfBounds.because("accesses local memory, and has none"));
        };
        let offset = (start as i32).wrapping_sub(slot.start as i32);
        let what =
            format!("accesses {len} bytes at offset {offset} of the local variable `{name}`");
        Err(match is_inside {
            true => FaultKind::Misaligned
                .because(format!("{what}, which is not aligned to {len} bytes")),
            false => {
                FaultKind::OutOfBounds.because(format!("{what}, which has {} bytes", slot.len()))
            }
        })
    }

    #[inline]
    fn read_stack(&self, start: usize, len: usize) -> u64 {
        let bytes = self.stack[start..][..len].iter().rev();
        bytes.fold(0, |value, &byte| value << 8 | u64::from(byte))
    }
}

impl Location {
    #[inline]
    fn advanced(self, bytes: usize) -> Self {
        match self {
            Self::Stack(start) => Self::Stack(start + bytes),
            Self::Memory(access) => Self::Memory(Access {
                address: access.address.wrapping_add(bytes as u64),
                ..access
            }),
        }
    }
}
