//! Copies and fills, and the races that can be seen in them.

use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use super::clock::Point;
use super::memory::{Memory, Place};
use super::timing::{Cost, Engine};
use super::{Code, Handle, Op, QueueId, Refused, State};
use crate::ledger::ViolationKind;

/// Unobserved transfers remembered for each allocation.
const ACCESSES_KEPT: usize = 32;

/// One end of a transfer.
#[derive(Debug)]
pub(crate) enum Span {
    /// Part of an allocation. The handle tells it from a later one at the same address.
    Allocated {
        handle: Handle,
        base: u64,
        offset: u64,
    },
    /// Host memory that the driver does not know. It is touched only when the transfer runs.
    Pageable(u64),
    /// Bytes that the driver took when the transfer was submitted.
    Staged(Vec<u8>),
}

#[derive(Debug)]
pub(super) struct Access {
    point: Point,
    range: Range<u64>,
    writes: bool,
}

#[derive(Debug)]
pub(crate) struct Transfer {
    target: Span,
    source: Source,
    len: u64,
    fault_code: Code,
}

#[derive(Debug)]
enum Source {
    Copy {
        span: Span,
        /// A sample of host memory that nothing may change before the copy runs.
        fingerprint: Option<u64>,
    },
    Pattern(Vec<u8>),
}

impl State {
    /// Resolves `len` bytes at `address`. A range that is freed, or leaves its allocation, is refused.
    pub fn span(&mut self, address: u64, len: u64) -> Result<Span, Refused> {
        let (kind, what) = match self.memory.find(address) {
            Some(it) if len <= it.base + it.len - address => {
                let offset = address - it.base;
                return Ok(Span::Allocated {
                    handle: it.handle,
                    base: it.base,
                    offset,
                });
            }
            Some(it) => (
                ViolationKind::OutOfBounds,
                format!("leave {} bytes of {}", it.len, it.kind),
            ),
            None if self.memory.was_freed(address) => (
                ViolationKind::UseAfterFree,
                "are in no live allocation".into(),
            ),
            None if address == 0 || Memory::is_device_address(address) => {
                (ViolationKind::InvalidHandle, "were never allocated".into())
            }
            None => return Ok(Span::Pageable(address)),
        };
        Err(self.violation(kind, format_args!("{len} bytes at {address:#x} {what}")))
    }

    /// Queues a copy. The device is lost with `fault_code` if an end is freed before it runs.
    ///
    /// # Safety
    ///
    /// Both spans must have been made for `len` bytes, and a pageable one must stay valid until the
    /// copy has run.
    pub unsafe fn submit_copy(
        &mut self,
        queue: QueueId,
        target: Span,
        source: Span,
        len: u64,
        fault_code: Code,
    ) -> Point {
        let fingerprint = self
            .must_stay_unchanged(&source)
            .then(|| self.host_pointer(&source));
        // SAFETY: the source is `len` readable bytes, by the contract.
        let fingerprint = fingerprint
            .flatten()
            .map(|data| unsafe { sample(data, len as usize) });
        let point = self.work.next_point(queue);
        self.note_access(point, &source, len, false);
        self.note_access(point, &target, len, true);
        let source = Source::Copy {
            span: source,
            fingerprint,
        };
        self.work.push(
            queue,
            Op::Transfer(Transfer {
                target,
                source,
                len,
                fault_code,
            }),
        )
    }

    /// Queues a fill of `len` bytes with a pattern that is not empty.
    ///
    /// # Safety
    ///
    /// As for [`submit_copy`](Self::submit_copy).
    pub unsafe fn submit_fill(
        &mut self,
        queue: QueueId,
        target: Span,
        pattern: &[u8],
        len: u64,
        fault_code: Code,
    ) -> Point {
        self.note_access(self.work.next_point(queue), &target, len, true);
        let source = Source::Pattern(pattern.to_vec());
        self.work.push(
            queue,
            Op::Transfer(Transfer {
                target,
                source,
                len,
                fault_code,
            }),
        )
    }

    /// Whether `span` is host memory that no work in flight could rightly write.
    fn must_stay_unchanged(&mut self, span: &Span) -> bool {
        let in_flight = |points: &[Point]| {
            points
                .iter()
                .rev()
                .any(|&point| self.work.is_in_flight(point))
        };
        if in_flight(&self.work.untracked_writers.0) || self.work.order_is_uncertain() {
            return false;
        }
        match *span {
            Span::Allocated { handle, base, .. } => {
                self.memory
                    .find(base)
                    .is_some_and(|it| it.place != Place::Device)
                    && self
                        .objects
                        .get(handle)
                        .is_some_and(|it| !in_flight(&it.uses.0))
            }
            Span::Pageable(_) => true,
            Span::Staged(_) => false,
        }
    }

    fn note_access(&mut self, point: Point, span: &Span, len: u64, writes: bool) {
        let &Span::Allocated {
            handle,
            base,
            offset,
        } = span
        else {
            if writes {
                self.work.note_untracked_writer(point);
            }
            return;
        };
        self.note_memory_use(handle, base, point);
        let Some(allocation) = self.memory.at(base) else {
            return;
        };
        let (range, work) = (offset..offset + len, &self.work);
        allocation
            .accesses
            .retain(|earlier| work.is_in_flight(earlier.point));
        let races = allocation.accesses.iter().any(|earlier| {
            (writes || earlier.writes)
                && earlier.range.start < range.end
                && range.start < earlier.range.end
                && !work.is_ordered_before(earlier.point, point.queue)
        });
        if allocation.accesses.len() == ACCESSES_KEPT {
            allocation.accesses.pop_front();
        }
        allocation.accesses.push_back(Access {
            point,
            range,
            writes,
        });
        if races && !work.order_is_uncertain() {
            let what = format!(
                "{len} bytes at {:#x} are also used by another queue, with no order between them",
                base + offset
            );
            self.violation(ViolationKind::Race, what);
        }
    }

    /// Notes that the command at `point` uses the allocation at `base`.
    pub(super) fn note_memory_use(&mut self, handle: Handle, base: u64, point: Point) {
        self.mark_used(handle, point);
        let born = self.memory.at(base).and_then(|allocation| allocation.born);
        if born.is_some_and(|born| !self.work.is_ordered_before(born, point.queue)) {
            let what = format!("{base:#x} is used with no order after its allocation");
            self.violation(ViolationKind::Race, what);
        }
    }

    /// Where the simulator reaches `span`, unless it has been freed.
    pub fn host_pointer(&mut self, span: &Span) -> Option<*mut u8> {
        match span {
            &Span::Allocated {
                handle,
                base,
                offset,
            } => {
                let allocation = self.memory.at(base).filter(|it| it.handle == handle)?;
                Some(allocation.block.data().wrapping_add(offset as usize))
            }
            &Span::Pageable(address) => Some(address as *mut u8),
            Span::Staged(bytes) => Some(bytes.as_ptr().cast_mut()),
        }
    }
}

impl Transfer {
    pub(super) fn cost(&self) -> Cost {
        let engine = match self.source {
            Source::Copy { .. } => Engine::Copy,
            Source::Pattern(_) => Engine::Compute,
        };
        Cost::of_transfer(engine, self.len)
    }

    pub(super) fn run(self, state: &mut State, device: usize) {
        if self.try_run(state).is_none() {
            state.device_fault(
                device,
                self.fault_code,
                "a transfer reached freed memory".into(),
            );
        }
    }

    fn try_run(&self, state: &mut State) -> Option<()> {
        let (target, len) = (state.host_pointer(&self.target)?, self.len as usize);
        match &self.source {
            Source::Copy { span, fingerprint } => {
                let source = state.host_pointer(span)?;
                // SAFETY: each end is `len` bytes of a live allocation or, by the contract of
                // `submit_copy`, of the application's memory.
                if fingerprint.is_some_and(|then| then != unsafe { sample(source, len) }) {
                    let what = "the source of a copy changed while the copy was pending";
                    state.violation(ViolationKind::Race, what);
                }
                // SAFETY: as above.
                unsafe { target.copy_from(source, len) };
            }
            // SAFETY: the target is `len` bytes, as above. Each round doubles the filled prefix.
            Source::Pattern(pattern) => unsafe {
                let mut filled = pattern.len().min(len);
                target.copy_from(pattern.as_ptr(), filled);
                while 0 < filled && filled < len {
                    let more = filled.min(len - filled);
                    target.add(filled).copy_from(target, more);
                    filled += more;
                }
            },
        }
        Some(())
    }
}

/// Hashes all of a short range, and evenly spread pieces of a long one.
///
/// # Safety
///
/// `data` must be readable for `len` bytes.
unsafe fn sample(data: *const u8, len: usize) -> u64 {
    const PIECES: usize = 16;
    const PIECE: usize = 64;
    let mut hasher = DefaultHasher::new();
    let starts = (0..len)
        .step_by((len / PIECES).max(PIECE))
        .chain([len.saturating_sub(PIECE)]);
    for start in starts {
        // SAFETY: the piece ends at or before `len`.
        hasher
            .write(unsafe { std::slice::from_raw_parts(data.add(start), PIECE.min(len - start)) });
    }
    hasher.finish()
}
