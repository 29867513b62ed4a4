//! Executing the instructions that use memory.
//!
//! Machine code has lost some of what the source said, and the sanitizer is told only what is sure:
//!
//! - A relaxed atomic load can look like any other, so no load races with an atomic update.
//! - So can an atomic store, so a store that changes nothing races with nothing.
//! - A release can be a mere `s_waitcnt`, so every atomic update is taken for one.
//! - The compiler widens loads, and hoists them out of conditions. So a read of what is unset,
//!   raced for, or just past a buffer's end counts only once its value is used: see
//!   [`taint`](super::taint).

use std::ops::Range;

use super::Dispatch;
use super::arithmetic::Inputs;
use super::descriptor::PRIVATE_RESOURCE;
use super::taint::Taints;
use super::transfer::{Action, Piece, Segment, Transfer};
use super::value::{F32, Place, Type};
use super::wave::{LANES, Wave, lanes};
use crate::fault::{Defect, FaultKind, Result, Site};
use crate::float::Format;
use crate::sanitizer::{Access, Sanitizer, Space};

pub(super) struct Memory<'a> {
    pub sanitizer: Sanitizer<'a>,
    pub dispatch: Dispatch,
    /// The addresses of the code object's own variables.
    pub module: Range<u64>,
    pub has_dynamic_stack: bool,
    pub is_cdna3: bool,
    /// The last address in global memory.
    pub address: u64,
}

/// A defect, and the access that has it.
pub(super) type Blame = (Box<Defect>, Site);

impl Memory<'_> {
    pub fn execute(&mut self, transfer: &Transfer, wave: &mut Wave) -> Result<(), Blame> {
        let address = |wave: &Wave, lane| {
            let terms = transfer.terms.iter().map(|it| it.read(wave, lane) as u64);
            terms.fold(0, u64::wrapping_add)
        };
        let first_lane = wave.first_lane();
        let active = match transfer.segment {
            Segment::Scalar => 1 << first_lane,
            Segment::Buffer(first) if wave.scalars[first..first + 4] != PRIVATE_RESOURCE => {
                let what = "uses a buffer resource other than that of private memory";
                return Err((FaultKind::Unsupported.because(what), wave.site(first_lane)));
            }
            _ => wave.exec(),
        };
        let first_address = address(wave, first_lane);
        let is_uniform = lanes(active).all(|lane| address(wave, lane) == first_address);
        let may_release = match transfer.action {
            Action::Load => false,
            Action::Store => transfer.is_coherent,
            Action::Update { .. } => true,
        };
        if may_release {
            let released = self.sanitizer.order.release();
            released.map_err(|defect| (defect, wave.site(first_lane)))?;
        }
        for lane in lanes(active) {
            let (segment, address) = self.resolve(transfer.segment, address(wave, lane));
            let each = |piece| match segment {
                Segment::Private => self.in_private(transfer, piece, address, wave, lane),
                _ => {
                    let access = self.access(segment, piece, address, wave.site(lane));
                    self.in_checked(transfer, piece, access, is_uniform, wave, lane)
                }
            };
            let outcome = transfer.pieces.iter().try_for_each(each);
            outcome.map_err(|defect| (defect, wave.site(lane)))?;
        }
        Ok(())
    }

    #[inline]
    fn resolve(&self, segment: Segment, address: u64) -> (Segment, u64) {
        let aperture = (address >> 32) as u32;
        match segment {
            Segment::Flat if aperture == self.dispatch.shared_aperture => {
                (Segment::Shared, address)
            }
            Segment::Flat if aperture == self.dispatch.private_aperture => {
                (Segment::Private, address)
            }
            Segment::Buffer(_) => (Segment::Private, address),
            _ => (segment, address),
        }
    }

    #[inline]
    fn access(&mut self, segment: Segment, piece: &Piece, address: u64, site: Site) -> Access {
        let address = address.wrapping_add(piece.offset);
        let (space, address) = match segment {
            Segment::Shared => (Space::Shared, (address as u32).into()),
            _ => {
                self.address = address;
                (Space::Global, address)
            }
        };
        Access {
            site,
            space,
            address,
            len: piece.value.ty.bits as usize / 8,
            atomic: true,
        }
    }

    #[inline]
    fn in_checked(
        &mut self,
        transfer: &Transfer,
        piece: &Piece,
        access: Access,
        is_uniform: bool,
        wave: &mut Wave,
        lane: usize,
    ) -> Result {
        let Piece { value, .. } = piece;
        match transfer.action {
            Action::Load => {
                if transfer.segment == Segment::Scalar && wave.exec() != 0 {
                    // The hardware drops the low bits.
                    self.sanitizer.check_alignment(access, 4)?;
                }
                let is_variable =
                    access.space == Space::Shared || self.module.contains(&access.address);
                let loaded = match transfer.is_coherent && !self.is_cdna3 {
                    // It is atomic, and on gfx90a the store that it pairs with looks plain.
                    true => self.sanitizer.peek(access),
                    // It may have been hoisted, and then must not make a later store a race.
                    false if is_uniform && is_variable => self.sanitizer.probe(access),
                    false => self.sanitizer.load(access),
                };
                let bits = match loaded {
                    Ok(bits) => bits,
                    Err(defect) => self.excuse(defect, transfer, piece, access, wave, lane)?,
                };
                set(wave, value.place, value.ty, lane, bits);
            }
            Action::Store => {
                let (atomic, bits) = (transfer.is_coherent, value.bits(wave, lane));
                if let Err(defect) = self.sanitizer.store(Access { atomic, ..access }, bits)
                    && (defect.kind != FaultKind::Race
                        || self.sanitizer.peek(access)? != bits & value.ty.mask())
                {
                    return Err(defect);
                }
            }
            Action::Update {
                compute,
                expected,
                old,
            } => {
                self.sanitizer.check_alignment(access, access.len)?;
                // gfx90a's L2 cache adds with no subnormals. Chapter 9 of gfx942's guide says the
                // same, but the instruction's own page and LLVM's list of features do not.
                let flushes = value.ty == F32 && access.space == Space::Global && !self.is_cdna3;
                let flush = |bits| {
                    if flushes {
                        Format::F32.flush(bits)
                    } else {
                        bits
                    }
                };
                let inputs = Inputs {
                    b: value.ty.extend(flush(value.bits(wave, lane))),
                    c: expected.read(wave, lane),
                    ..Inputs::new(value.ty)
                };
                let bits = self.sanitizer.update(access, |old| {
                    let a = value.ty.extend(flush(old));
                    flush(compute(&Inputs { a, ..inputs }) as u64)
                })?;
                if let Some(first) = old {
                    set(wave, Place::Vector(first), value.ty, lane, bits);
                }
            }
        }
        Ok(())
    }

    /// Gives a value for a load that failed, if the source need not have asked for it.
    #[cold]
    fn excuse(
        &mut self,
        defect: Box<Defect>,
        transfer: &Transfer,
        piece: &Piece,
        access: Access,
        wave: &mut Wave,
        lane: usize,
    ) -> Result<u64> {
        let is_scalar = transfer.segment == Segment::Scalar;
        let byte = |offset| Access {
            address: access.address.wrapping_add(offset),
            len: 1,
            ..access
        };
        let (mut bits, mut unusable) = (0, 0);
        for offset in 0..access.len as u64 {
            match self.sanitizer.peek(byte(offset)) {
                Ok(value) => bits |= value << (8 * offset),
                Err(_) => unusable |= 1 << (offset / 4),
            }
        }
        match defect.kind {
            FaultKind::Race | FaultKind::UnsetShared => unusable = 3,
            FaultKind::OutOfBounds if is_scalar && wave.exec() == 0 => unusable = 0,
            // A narrower value is loaded as the word that it is in.
            FaultKind::OutOfBounds if is_scalar && self.sanitizer.peek(byte(0)).is_ok() => {
                unusable = 0;
            }
            // Three words are loaded as four, if that stays in their aligned block.
            FaultKind::OutOfBounds if transfer.is_aligned_tail(piece, access.address) => {}
            _ => return Err(defect),
        }
        let count = piece.value.ty.registers();
        let registers = (0..count).filter(|index| unusable >> index & 1 == 1);
        let places = registers.map(|index| piece.value.place.offset(index));
        Taints::add(wave, places, lane, (defect, access.site));
        Ok(bits)
    }

    fn in_private(
        &mut self,
        transfer: &Transfer,
        &Piece { offset, value }: &Piece,
        address: u64,
        wave: &mut Wave,
        lane: usize,
    ) -> Result {
        let (start, len) = (address.wrapping_add(offset) as u32, value.ty.bits / 8);
        let size = wave.private.len() / LANES;
        if u64::from(start) + u64::from(len) > size as u64 {
            let (kind, advice) = match self.has_dynamic_stack && start as i32 >= 0 {
                true => (FaultKind::Trap, ": its stack may be too small"),
                false => (FaultKind::OutOfBounds, ""),
            };
            return Err(kind.because(format!(
                "accesses {len} bytes at offset {} of its private memory, which has {size} bytes{advice}",
                start as i32
            )));
        }
        let start = lane * size + start as usize;
        let (range, mut bytes) = (start..start + len as usize, [0; 8]);
        match transfer.action {
            Action::Load => {
                bytes[..range.len()].copy_from_slice(&wave.private[range]);
                set(wave, value.place, value.ty, lane, u64::from_le_bytes(bytes));
            }
            Action::Store => {
                bytes = value.bits(wave, lane).to_le_bytes();
                wave.private[range].copy_from_slice(&bytes[..len as usize]);
            }
            Action::Update { .. } => {
                return Err(FaultKind::Unsupported.because("updates private memory atomically"));
            }
        }
        Ok(())
    }
}

impl Transfer {
    /// Whether `piece`, at `address`, is not the first of a load that is aligned to its size.
    fn is_aligned_tail(&self, piece: &Piece, address: u64) -> bool {
        let bytes = |piece: &Piece| u64::from(piece.value.ty.bits / 8);
        let size: u64 = self.pieces.iter().map(bytes).sum();
        let within = piece.offset.wrapping_sub(self.pieces[0].offset);
        (1..size).contains(&within) && address.wrapping_sub(within).is_multiple_of(size)
    }
}

#[inline]
fn set(wave: &mut Wave, place: Place, ty: Type, lane: usize, bits: u64) {
    let value = ty.extend(bits);
    for index in 0..ty.registers() {
        let word = (value >> (32 * index)) as u32;
        match place.offset(index) {
            Place::Scalar(register) => wave.scalars[register] = word,
            Place::Vector(register) => wave.vectors[register][lane] = word,
            Place::Constant(_) => {}
        }
    }
}
