//! Shuffles, votes and the other instructions that a warp's lanes execute together.

use std::mem::discriminant;

use super::item::{Item, State, UNDEFINED};
use super::{Failure, Machine, WARP_SIZE};
use crate::fault::FaultKind;
use crate::ptx::program::{Exchange, Shuffle, Vote};
use crate::sanitizer::Among;

/// Each lane's source operands.
type Sources = [[u64; 3]; WARP_SIZE];

/// Executes each collective that all its lanes have reached, and adds those to `ready`.
pub(super) fn exchange(
    lanes: &mut [Item],
    machine: &mut Machine,
    ready: &mut Vec<usize>,
) -> Result<(), Failure> {
    let live = mask_of(lanes, |item| !matches!(item.state, State::Exited));
    let mut unvisited = mask_of(lanes, |item| {
        matches!(item.state, State::AtCollective(_, Some(_)))
    });
    while let Some(lane) = each_lane(unvisited).next() {
        let State::AtCollective(collective, Some(members)) = lanes[lane].state else {
            break;
        };
        let arrived = mask_of(lanes, |item| match item.state {
            State::AtCollective(other, mask) => {
                mask == Some(members)
                    && discriminant(&other.exchange) == discriminant(&collective.exchange)
            }
            _ => false,
        });
        if let Some(stranger) = each_lane(arrived & !members).next() {
            let what = format!("is not in its own member mask, {members:#010x}");
            return Err((
                FaultKind::DivergentBarrier.because(what),
                lanes[stranger].site(),
            ));
        }
        if arrived == members & live {
            execute(lanes, arrived, machine, ready)?;
        }
        unvisited &= !arrived;
    }
    // With no mask, lanes meet once no other can catch up. The earliest place goes first, so that
    // branches join again.
    let has_no_mask = |item: &Item| matches!(item.state, State::AtCollective(_, None));
    if let Some(pc) = lanes
        .iter()
        .filter(|it| has_no_mask(it))
        .map(|it| it.pc)
        .min()
        && mask_of(lanes, |item| matches!(item.state, State::Running)) == 0
    {
        let arrived = mask_of(lanes, |item| has_no_mask(item) && item.pc == pc);
        execute(lanes, arrived, machine, ready)?;
    }
    Ok(())
}

fn execute(
    lanes: &mut [Item],
    members: u32,
    machine: &mut Machine,
    ready: &mut Vec<usize>,
) -> Result<(), Failure> {
    let mut sources = [[UNDEFINED; 3]; WARP_SIZE];
    let mut orders_memory = false;
    for lane in each_lane(members) {
        if let State::AtCollective(collective, _) = lanes[lane].state {
            sources[lane] = collective
                .from
                .map(|operand| lanes[lane].get(operand, machine));
            orders_memory |= matches!(collective.exchange, Exchange::Barrier);
        }
    }
    if orders_memory {
        let items = each_lane(members).map(|lane| lanes[lane].index);
        (machine.memory.order.partial_barrier(Among::Lanes, items))
            .map_err(|defect| (defect, lanes[0].site()))?;
    }
    for lane in each_lane(members) {
        let item = &mut lanes[lane];
        if let State::AtCollective(collective, _) = item.state {
            let [first, second] = results(&collective.exchange, &sources, members, lane);
            item.set(collective.to[0], first);
            item.set(collective.to[1], second);
        }
        item.resume();
        ready.push(item.index as usize);
    }
    Ok(())
}

fn results(exchange: &Exchange, sources: &Sources, members: u32, lane: usize) -> [u64; 2] {
    let those_where = |test: &dyn Fn(u64) -> bool| -> u32 {
        let chosen = each_lane(members).filter(|&other| test(sources[other][0]));
        chosen.map(|other| 1 << other).sum()
    };
    let [own, ..] = sources[lane];
    match exchange {
        Exchange::Barrier => [0; 2],
        Exchange::Shuffle(mode) => {
            let source = shuffle_source(*mode, lane as i32, sources[lane]);
            [sources[source.unwrap_or(lane)][0], source.is_some().into()]
        }
        Exchange::Vote(vote) => {
            let ayes = those_where(&|predicate| predicate & 1 != 0);
            let result = match vote {
                Vote::All => (ayes == members).into(),
                Vote::Any => (ayes != 0).into(),
                Vote::Uniform => (ayes == members || ayes == 0).into(),
                Vote::Ballot => ayes,
                Vote::Count => ayes.count_ones(),
            };
            [result.into(), 0]
        }
        Exchange::MatchAny(ty) => [
            those_where(&|other| ty.truncate(other ^ own) == 0).into(),
            0,
        ],
        Exchange::MatchAll(ty) => match those_where(&|other| ty.truncate(other ^ own) != 0) {
            0 => [members.into(), 1],
            _ => [0; 2],
        },
        Exchange::Reduce(function) => {
            let values = each_lane(members).map(|other| sources[other][0]);
            [
                values
                    .reduce(|a, b| function([a, b, 0, 0])[0])
                    .unwrap_or(own),
                0,
            ]
        }
    }
}

/// The lane that a shuffle reads, unless that is outside `lane`'s segment.
fn shuffle_source(mode: Shuffle, lane: i32, [_, operand, bounds]: [u64; 3]) -> Option<usize> {
    let [operand, clamp, segment] = [operand, bounds, bounds >> 8].map(|it| it as i32 & 31);
    let limit = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => return (lane - operand >= limit).then(|| (lane - operand) as usize),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    (source <= limit).then_some(source as usize)
}

fn mask_of(lanes: &[Item], test: impl Fn(&Item) -> bool) -> u32 {
    let bits = lanes
        .iter()
        .enumerate()
        .map(|(lane, item)| u32::from(test(item)) << lane);
    bits.sum()
}

fn each_lane(mask: u32) -> impl Iterator<Item = usize> {
    (0..WARP_SIZE).filter(move |lane| mask >> lane & 1 != 0)
}
