//! Gives a group's items their turns.

use super::barrier::Barriers;
use super::item::{Item, State};
use super::{Failure, Machine, WARP_SIZE, warp};
use crate::Grid;
use crate::fault::FaultKind;
use crate::ptx::program::Function;

pub(super) struct Group<'a> {
    items: Vec<Item<'a>>,
}

impl<'a> Group<'a> {
    pub fn new(kernel: &'a Function, grid: Grid) -> Self {
        let items = (0..grid.group_items()).map(|index| Item::new(kernel, index, grid.item(index)));
        Self {
            items: items.collect(),
        }
    }

    /// Runs the group `id` to its end. `frame` is the kernel's, with its arguments.
    pub fn run(
        &mut self,
        machine: &mut Machine<'a, '_>,
        id: [u32; 3],
        frame: &[u8],
    ) -> Result<(), Failure> {
        let items = &mut self.items[..];
        items.iter_mut().for_each(|item| item.restart(frame));
        (machine.memory.start_group(id)).map_err(|defect| (defect, items[0].site()))?;
        let mut barriers = Barriers::default();
        let (mut ready, mut next) = (Vec::from_iter(0..items.len()), Vec::new());
        // A bit for each warp in which a lane is at a collective.
        let mut waiting_warps = 0_u32;
        while !ready.is_empty() {
            let mut changed_warps = 0_u32;
            for index in ready.drain(..) {
                let item = &mut items[index];
                item.run(machine).map_err(|defect| (defect, item.site()))?;
                let warp = 1 << (index / WARP_SIZE);
                match item.state {
                    State::Running => {
                        next.push(index);
                        continue;
                    }
                    State::AtBarrier(barrier) => {
                        barriers.arrive(barrier, items, index, machine, &mut next)?
                    }
                    State::AtCollective(..) => waiting_warps |= warp,
                    State::Exited => barriers.exit(items, machine, &mut next)?,
                }
                changed_warps |= warp;
            }
            for (number, lanes) in items.chunks_mut(WARP_SIZE).enumerate() {
                if (changed_warps & waiting_warps) >> number & 1 != 0 {
                    warp::exchange(lanes, machine, &mut next)?;
                    let waits = lanes
                        .iter()
                        .any(|it| matches!(it.state, State::AtCollective(..)));
                    waiting_warps &= !(u32::from(!waits) << number);
                }
            }
            std::mem::swap(&mut ready, &mut next);
        }
        deadlock(items, id).map_or(Ok(()), Err)
    }
}

/// Reports an item that still waits when nothing can run, and one that it waits for.
fn deadlock(items: &[Item], group: [u32; 3]) -> Option<Failure> {
    let at_collective = items
        .iter()
        .find(|it| matches!(it.state, State::AtCollective(..)));
    let stuck = at_collective.or(items.iter().find(|it| !matches!(it.state, State::Exited)))?;
    let is_awaited = |item: &&Item| match stuck.state {
        State::AtCollective(_, Some(members)) => {
            let lane = item.index ^ (stuck.index & !(WARP_SIZE as u32 - 1));
            members.unbounded_shr(lane) & 1 != 0 && !matches!(item.state, State::Exited)
        }
        _ => true,
    };
    let absent = items.iter().filter(is_awaited).find(|it| it.pc != stuck.pc);
    let mut defect = FaultKind::DivergentBarrier.because(match absent {
        Some(_) => "waits for ever for",
        None => "waits for ever: the items here disagree on who takes part",
    });
    defect.other = absent.map(|item| (group, item.site()));
    Some((defect, stuck.site()))
}
