//! Following the values of bad reads, to report only those that a kernel uses.
//!
//! A compiler may turn `item == 0 ? total : 0` into a load by every item and a select, though
//! `total` is unset or being written. So such a load only taints its register. Taint spreads to
//! what is computed from it, and is dropped with a value that a select or a mask discards. It is
//! reported once it reaches an address, a stored value or a branch.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::access::Blame;
use super::arithmetic::Inputs;
use super::lanes::{self, LaneOp};
use super::program::{Condition, Op};
use super::scalar::{ScalarOp, Scc};
use super::transfer::{Action, Segment, Transfer};
use super::value::{Place, Source, Type, U32, U64};
use super::vector::VectorOp;
use super::wave::{self, LANES, Wave};
use crate::fault::Defect;

/// The tainted lanes of each vector register, and the tainted bits of each scalar one.
#[derive(Default)]
pub(super) struct Taints(BTreeMap<Place, Taint>);

#[derive(Clone, Default)]
struct Taint {
    mask: u64,
    /// One of the reads that it stems from.
    origin: Option<Rc<Blame>>,
}

type Outcome = Result<(), Blame>;

impl Taint {
    fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        let mask = change(self.mask);
        let origin = self.origin.filter(|_| mask != 0);
        Self { mask, origin }
    }

    fn within(self, mask: u64) -> Self {
        self.map(|own| own & mask)
    }

    /// Everything, if anything is tainted.
    fn spread(self) -> Self {
        self.map(|mask| if mask == 0 { 0 } else { u64::MAX })
    }

    fn or(self, other: Self) -> Self {
        Self {
            mask: self.mask | other.mask,
            origin: self.origin.or(other.origin),
        }
    }

    /// Each lane takes the taint of the one that it reads.
    fn shuffled(self, origin: impl Fn(usize) -> Option<usize>) -> Self {
        self.map(|mask| {
            let bit = |lane| origin(lane).map_or(0, |origin| (mask >> origin & 1) << lane);
            (0..LANES).map(bit).sum()
        })
    }

    fn report(self) -> Outcome {
        let Some((defect, site)) = self.origin.as_deref() else {
            return Ok(());
        };
        let what = defect.what.clone();
        Err((Box::new(Defect { what, ..**defect }), *site))
    }
}

impl Taints {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Taints what `lane` has just loaded.
    pub fn add(wave: &mut Wave, places: impl Iterator<Item = Place>, lane: usize, blame: Blame) {
        let origin = Some(Rc::new(blame));
        for place in places {
            let mask = match place {
                Place::Vector(_) => 1 << lane,
                _ => u32::MAX.into(),
            };
            let (old, origin) = (wave.taints.get(place), origin.clone());
            wave.taints.put(place, old.or(Taint { mask, origin }));
        }
    }

    /// Does to the taints what `op` is about to do to the registers.
    #[cold]
    pub fn follow(wave: &mut Wave, op: &Op) -> Outcome {
        let mut taints = std::mem::take(&mut wave.taints);
        match op {
            Op::Scalar(op) => taints.scalar(&op.indexed(wave), wave),
            Op::StartIndexing(op) => taints.scalar(op, wave),
            Op::Vector(op) if wave.scalars[wave::MODE] & wave::GPR_INDEXING == 0 => {
                taints.vector(op, wave);
            }
            Op::Vector(op) => op.indexed(wave).map_or((), |op| taints.vector(&op, wave)),
            Op::Lanes(op) => taints.lanes(*op, wave),
            Op::Transfer(transfer) => taints.transfer(transfer, wave)?,
            Op::Branch(Condition::Zero(first, ty) | Condition::NonZero(first, ty), _) => {
                let taint = taints.bits(Place::Scalar(*first), *ty);
                if wave.pair(*first) & ty.mask() & !taint.mask == 0 {
                    taint.report()?;
                }
            }
            Op::Jump { link, target } => {
                if let Some(target) = target {
                    taints.bits(target.place, U64).report()?;
                }
                if let Some(link) = *link {
                    taints.put_bits(link, U64, Taint::default());
                }
            }
            _ => {}
        }
        taints.bits(Place::Scalar(wave::EXEC), U64).report()?;
        wave.taints = taints;
        Ok(())
    }

    fn get(&self, place: Place) -> Taint {
        self.0.get(&place).cloned().unwrap_or_default()
    }

    fn put(&mut self, place: Place, taint: Taint) {
        match taint.mask {
            0 => self.0.remove(&place),
            _ => self.0.insert(place, taint),
        };
    }

    /// The tainted bits of a scalar operand.
    fn bits(&self, place: Place, ty: Type) -> Taint {
        let high = self.get(place.offset(1)).map(|mask| mask << 32);
        self.get(place).or(high).within(ty.mask())
    }

    fn put_bits(&mut self, first: usize, ty: Type, taint: Taint) {
        for index in 0..ty.registers() {
            let word = |mask: u64| (mask >> (32 * index)) as u32 as u64;
            self.put(Place::Scalar(first + index), taint.clone().map(word));
        }
    }

    /// The lanes in which an operand is tainted.
    fn in_lanes(&self, source: &Source) -> Taint {
        let registers = (0..source.ty.registers()).map(|it| self.get(source.place.offset(it)));
        let taint = registers.fold(Taint::default(), Taint::or);
        match source.place {
            Place::Vector(_) => taint,
            _ => taint.spread(),
        }
    }

    fn put_lanes(&mut self, register: usize, lanes: u64, taint: Taint) {
        let place = Place::Vector(register);
        self.put(
            place,
            taint.within(lanes).or(self.get(place).within(!lanes)),
        );
    }

    fn scalar(&mut self, op: &ScalarOp, wave: &Wave) {
        let [a, b] = op.sources.map(|it| self.bits(it.place, it.ty));
        let (masks, inputs) = ([a.mask, b.mask], op.inputs(wave));
        let mut others = Taint::default();
        if op.reads_scc {
            others = self.get(Place::Scalar(wave::SCC));
        }
        if let Some((first, ty)) = op.destination.filter(|_| op.reads_destination) {
            others = others.or(self.bits(Place::Scalar(first), ty));
        }
        let (is_exact, result) = (op.is_bitwise && others.mask == 0, op.compute(&inputs));
        // A bit is tainted if it changes when tainted bits are flipped.
        let flipped = |[a, b]: [u64; 2]| {
            let (a, b) = (inputs.a ^ i128::from(a), inputs.b ^ i128::from(b));
            (op.compute(&Inputs { a, b, ..inputs }) ^ result) as u64
        };
        let taint = match a.or(b).or(others) {
            taint if is_exact => {
                taint.map(|_| flipped([masks[0], 0]) | flipped([0, masks[1]]) | flipped(masks))
            }
            taint => taint.spread(),
        };
        if !matches!(op.scc, Scc::Unchanged) {
            let mask = op.destination.map_or(1, |(_, ty)| ty.mask());
            let is_decided = is_exact && result as u64 & mask & !taint.mask != 0;
            let scc = taint.clone().within(mask).spread();
            self.put_bits(wave::SCC, U32, scc.within((!is_decided).into()));
        }
        match op.destination {
            Some((first, _)) if op.saves_exec => {
                self.put_bits(first, U64, Taint::default());
                self.put_bits(wave::EXEC, U64, taint);
            }
            Some((first, ty)) => self.put_bits(first, ty, taint),
            None => {}
        }
    }

    fn vector(&mut self, op: &VectorOp, wave: &Wave) {
        let flags = (op.flags_in).map(|first| (wave.pair(first), Place::Scalar(first)));
        let is_select = op.definition.sources[2].is_none() && op.flags_out.is_none();
        let from_flags = flags.map_or_else(Taint::default, |(_, place)| self.bits(place, U64));
        let of_part = |sources: &[Source; 3]| {
            let [mut a, mut b, c] = sources.each_ref().map(|it| self.in_lanes(it));
            if let Some(dpp) = &op.dpp {
                a = a.shuffled(|lane| dpp.origin(lane, wave));
            }
            if let Some((flags, _)) = flags.filter(|_| is_select) {
                (a, b) = (a.within(!flags), b.within(flags));
            }
            a.or(b).or(c).or(from_flags.clone())
        };
        let parts: Vec<_> = op.parts.iter().map(|it| of_part(&it.sources)).collect();
        let all = parts.iter().cloned().fold(Taint::default(), Taint::or);
        let (first, count) = op.destination.unwrap_or_default();
        for index in 0..count {
            let taint = match parts.len() == count {
                true => parts[index].clone(),
                false => all.clone(),
            };
            self.put_lanes(first + index, wave.exec(), taint);
        }
        let exec = op.writes_exec.then_some(wave::EXEC);
        for first in op.flags_out.into_iter().chain(exec) {
            self.put_bits(first, U64, all.clone().within(wave.exec()));
        }
    }

    fn lanes(&mut self, op: LaneOp, wave: &Wave) {
        match op {
            LaneOp::Read { to, from, lane } => {
                let taint = self.get(Place::Vector(from));
                let lane = lanes::chosen(lane, wave);
                self.put_bits(to, U32, taint.within(1 << lane).spread());
            }
            LaneOp::Write { to, from, lane } => {
                let lane = lanes::chosen(Some(lane), wave);
                self.put_lanes(to, 1 << lane, self.in_lanes(&from));
            }
            LaneOp::Swap([a, b]) => {
                let [of_a, of_b] = [a, b].map(|it| self.get(Place::Vector(it)));
                self.put_lanes(a, wave.exec(), of_b);
                self.put_lanes(b, wave.exec(), of_a);
            }
            LaneOp::Shuffle {
                to,
                from,
                pattern,
                offset,
            } => {
                let origins = pattern.origins(offset, wave);
                let taint = self.get(Place::Vector(from)).shuffled(|lane| origins[lane]);
                self.put_lanes(to, wave.exec(), taint);
            }
        }
    }

    fn transfer(&mut self, transfer: &Transfer, wave: &Wave) -> Outcome {
        let used = |source| self.in_lanes(source).within(wave.exec()).report();
        transfer.terms.iter().try_for_each(used)?;
        let mut values = transfer.pieces.iter().map(|it| &it.value);
        let results = match &transfer.action {
            Action::Load => values.copied().collect(),
            Action::Store => return values.try_for_each(used),
            Action::Update { expected, old, .. } => {
                values.chain([expected]).try_for_each(used)?;
                let ty = transfer.pieces[0].value.ty;
                Vec::from_iter(old.map(|first| Source::at(Place::Vector(first), ty)))
            }
        };
        let written = match transfer.segment {
            Segment::Scalar => u64::MAX,
            _ => wave.exec(),
        };
        for Source { place, ty, .. } in results {
            for place in (0..ty.registers()).map(|index| place.offset(index)) {
                self.put(place, self.get(place).within(!written));
            }
        }
        Ok(())
    }
}
