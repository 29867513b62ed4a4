//! A group's sixteen barriers.

use super::item::{Item, State};
use super::{Failure, Machine, WARP_SIZE};
use crate::fault::FaultKind;
use crate::ptx::program::{Barrier, Vote};
use crate::sanitizer::Among;

#[derive(Default)]
pub(super) struct Barriers {
    arrivals: [Arrivals; 16],
    exited: usize,
}

#[derive(Default)]
struct Arrivals {
    /// Each item, and whether it waits.
    items: Vec<(usize, bool)>,
    /// How many are due, if not the whole group.
    count: Option<usize>,
    missing_lanes: usize,
}

impl Barriers {
    /// `items[index]` has stopped at `barrier`. Adds the items that can go on to `ready`.
    pub fn arrive(
        &mut self,
        barrier: &Barrier,
        items: &mut [Item],
        index: usize,
        machine: &mut Machine,
        ready: &mut Vec<usize>,
    ) -> Result<(), Failure> {
        let (item, group_items) = (&items[index], items.len());
        let id = item.get(barrier.id, machine) as usize % self.arrivals.len();
        let arrivals = &mut self.arrivals[id];
        let count = barrier.count.map(|count| item.get(count, machine) as u32);
        arrivals.count = count.map(|count| count as usize);
        // A count is in whole warps, so the last item also stands for the lanes that are missing.
        if index + 1 == group_items {
            arrivals.missing_lanes = group_items.next_multiple_of(WARP_SIZE) - group_items;
        }
        if let Some(first) = arrivals.items.first().map(|&(first, _)| &items[first])
            && first.pc != item.pc
            && (barrier.aligned && count.is_none() && machine.memory.launch.checks.sanitize)
        {
            let mut defect = FaultKind::DivergentBarrier.because("is at another barrier than");
            defect.other = Some((machine.memory.order.group(), first.site()));
            return Err((defect, item.site()));
        }
        arrivals.items.push((index, barrier.waits));
        if !barrier.waits {
            items[index].resume();
            ready.push(index);
        }
        self.release_if_complete(id, items, machine, ready)
    }

    /// An item has exited. A GPU stops waiting for it, but portable code cannot rely on that.
    pub fn exit(
        &mut self,
        items: &mut [Item],
        machine: &mut Machine,
        ready: &mut Vec<usize>,
    ) -> Result<(), Failure> {
        if machine.memory.launch.checks.sanitize {
            return Ok(());
        }
        self.exited += 1;
        (0..self.arrivals.len())
            .try_for_each(|id| self.release_if_complete(id, items, machine, ready))
    }

    fn release_if_complete(
        &mut self,
        id: usize,
        items: &mut [Item],
        machine: &mut Machine,
        ready: &mut Vec<usize>,
    ) -> Result<(), Failure> {
        let Arrivals {
            items: arrived,
            count,
            missing_lanes,
        } = &mut self.arrivals[id];
        let due = count.map(|count| count.saturating_sub(*missing_lanes));
        if arrived.len() < due.unwrap_or(items.len() - self.exited).max(1) {
            return Ok(());
        }
        *missing_lanes = 0;
        let order = &mut machine.memory.order;
        let ordered = match count {
            None => order.barrier(),
            Some(_) => {
                order.partial_barrier(Among::Warps, arrived.iter().map(|&(index, _)| index as u32))
            }
        };
        ordered.map_err(|defect| (defect, items[arrived[0].0].site()))?;
        arrived.retain(|&(_, waits)| waits);
        let reduction = |item: &Item| match item.state {
            State::AtBarrier(barrier) => barrier.reduction,
            _ => None,
        };
        let is_true =
            |item: &Item| reduction(item).is_some_and(|(.., it)| item.get(it, machine) & 1 != 0);
        let (total, ayes) = (
            arrived.len(),
            arrived.iter().filter(|it| is_true(&items[it.0])).count(),
        );
        for (index, _) in arrived.drain(..) {
            let item = &mut items[index];
            match reduction(item) {
                Some((to, Vote::All, _)) => item.set(to, (ayes == total).into()),
                Some((to, Vote::Any, _)) => item.set(to, (ayes > 0).into()),
                Some((to, ..)) => item.set(to, ayes as u64),
                None => {}
            }
            item.resume();
            ready.push(index);
        }
        Ok(())
    }
}
