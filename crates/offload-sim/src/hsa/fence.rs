//! Whether acquire and release fences have made one command's writes visible to the next.
//!
//! A kernel is taken to write all of each allocation that it is given, unless bounds were announced.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use crate::engine::{Handle, Point, State};
use crate::ledger::ViolationKind;

/// How much of a kernel's host memory is compared, to see whether the host has written it.
const BYTES_COMPARED: u64 = 4 << 10;
/// How many finished loans of one allocation are remembered.
const LOANS_KEPT: usize = 64;

/// A `hsa_fence_scope_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    None,
    Agent,
    System,
}

/// Some addresses of one allocation.
#[derive(Clone)]
pub(super) struct Extent {
    pub allocation: Handle,
    pub addresses: Range<u64>,
}

#[derive(Default)]
pub(super) struct Fences {
    /// Counts writes. A fence covers those up to its value at the time.
    writes: u64,
    /// For each allocation, its disjoint ranges by their starts.
    last_writes: BTreeMap<Handle, BTreeMap<u64, Write>>,
    loans: BTreeMap<Handle, Vec<Loan>>,
    gpus: BTreeMap<usize, Caches>,
}

#[derive(Clone, Copy)]
struct Write {
    end: u64,
    number: u64,
    /// The GPU whose kernel wrote. The host and the copy engines have no cache to write back.
    gpu: Option<usize>,
}

/// Host memory that a kernel was given.
struct Loan {
    addresses: Range<u64>,
    until: Point,
    /// What it held when the kernel ended.
    digest: Option<u64>,
}

/// The last write that a fence of each scope has covered.
#[derive(Default)]
struct Caches {
    acquired: [u64; 3],
    released: [u64; 3],
    last_write_to_host: u64,
}

impl Fences {
    pub fn acquire(&mut self, gpu: usize, scope: Scope) {
        self.gpus.entry(gpu).or_default().acquired[..=scope as usize].fill(self.writes);
    }

    pub fn release(&mut self, gpu: usize, scope: Scope) {
        self.gpus.entry(gpu).or_default().released[..=scope as usize].fill(self.writes);
    }

    pub fn copy_wrote(&mut self, extent: &Extent) {
        self.write(extent, None);
    }

    pub fn kernel_wrote(&mut self, extent: &Extent, gpu: usize, is_on_host: bool) {
        self.write(extent, Some(gpu));
        if is_on_host {
            self.gpus.entry(gpu).or_default().last_write_to_host = self.writes;
        }
    }

    fn write(&mut self, extent: &Extent, gpu: Option<usize>) {
        let Range { start, end } = extent.addresses;
        let older = self.writes_to(extent);
        let ranges = self.last_writes.entry(extent.allocation).or_default();
        for (from, write) in older {
            ranges.remove(&from);
            if from < start {
                ranges.insert(
                    from,
                    Write {
                        end: start,
                        ..write
                    },
                );
            }
            if write.end > end {
                ranges.insert(end, write);
            }
        }
        self.writes += 1;
        let number = self.writes;
        ranges.insert(start, Write { end, number, gpu });
    }

    fn writes_to(&self, extent: &Extent) -> Vec<(u64, Write)> {
        let ranges = self.last_writes.get(&extent.allocation).into_iter();
        (ranges.flat_map(|ranges| ranges.range(..extent.addresses.end).rev()))
            .take_while(|(_, write)| write.end > extent.addresses.start)
            .map(|(&start, &write)| (start, write))
            .collect()
    }

    pub fn hides_host_memory(&mut self, gpu: usize) -> bool {
        let caches = self.gpus.entry(gpu).or_default();
        caches.released[Scope::System as usize] < caches.last_write_to_host
    }

    pub fn forget(&mut self, allocation: Handle) {
        self.last_writes.remove(&allocation);
        self.loans.remove(&allocation);
    }

    /// The fence that a kernel on `gpu`, or else a copy, lacks to see the last writes.
    fn missing(&mut self, extent: &Extent, gpu: Option<usize>) -> Option<(&'static str, Scope)> {
        self.writes_to(extent).into_iter().find_map(|(_, write)| {
            let scope = if write.gpu == gpu {
                Scope::Agent
            } else {
                Scope::System
            };
            if write.gpu.is_some_and(|gpu| {
                self.gpus.entry(gpu).or_default().released[scope as usize] < write.number
            }) {
                return Some(("release", scope));
            }
            (self.gpus.entry(gpu?).or_default().acquired[scope as usize] < write.number)
                .then_some(("acquire", scope))
        })
    }
}

/// Enters a violation if a kernel on `gpu`, or else a copy, could see stale data in `extent`.
pub(super) fn check_visible(state: &mut State, extent: &Extent, gpu: Option<usize>) {
    if let Some((fence, scope)) = state.hsa().fences.missing(extent, gpu) {
        let user = if gpu.is_some() { "kernel" } else { "copy" };
        let what = format!(
            "a {user} may see stale data: no {fence} fence of {scope:?} scope follows the last write"
        );
        state.violation(ViolationKind::Race, what);
    }
}

/// Gives host memory to the kernel that ends at `until`.
///
/// The host's writes are not seen, so one is assumed, unless an earlier kernel still has the memory or
/// left it as it is now. That write does not make up for a release that the last kernel lacked.
pub(super) fn lend(state: &mut State, extent: &Extent, until: Point) {
    let addresses = extent.addresses.clone();
    let mut loans = (state.hsa().fences.loans.remove(&extent.allocation)).unwrap_or_default();
    let now = digest(state, extent);
    let is_untouched = loans.iter().any(|loan| {
        let overlaps = loan.addresses.start < addresses.end && addresses.start < loan.addresses.end;
        overlaps && state.work.is_in_flight(loan.until)
            || now.is_some() && (&loan.addresses, loan.digest) == (&addresses, now)
    });
    let is_full = loans.len() >= LOANS_KEPT;
    loans.retain(|loan| {
        let is_replaced = loan.addresses == addresses && loan.until.queue == until.queue;
        !is_replaced
            && (state.work.is_in_flight(loan.until) || !is_full && loan.addresses != addresses)
    });
    loans.push(Loan {
        addresses,
        until,
        digest: None,
    });
    let fences = &mut state.hsa().fences;
    fences.loans.insert(extent.allocation, loans);
    if !is_untouched && fences.missing(extent, None).is_none() {
        fences.write(extent, None);
    }
}

/// Notes what a kernel has left in host memory.
pub(super) fn take_back(state: &mut State, extent: &Extent) {
    let now = digest(state, extent);
    let loans = state.hsa().fences.loans.get_mut(&extent.allocation);
    (loans.into_iter().flatten())
        .filter(|loan| loan.addresses == extent.addresses)
        .for_each(|loan| loan.digest = now);
}

/// `None` for memory that is too large to compare.
fn digest(state: &State, Extent { addresses, .. }: &Extent) -> Option<u64> {
    let len = Some(addresses.end - addresses.start).filter(|&len| len <= BYTES_COMPARED)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&super::dispatch::read(
        state,
        addresses.start,
        len as usize,
    )?);
    Some(hasher.finish())
}
