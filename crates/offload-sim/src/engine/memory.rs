//! The simulated address space.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::block::Block;
use super::clock::Point;
use super::transfer::Access;
use super::{Clock, Handle, Object, Op, QueueId, Refused, State};
use crate::ledger::ViolationKind;

/// No process can map these addresses, so the host cannot follow a device pointer. They are never
/// reused, so a stale one is always caught. The first is no number that a kernel is likely to get.
const DEVICE_SPACE: Range<u64> = 0x0085_D3C1_0000_0000..0x0100_0000_0000_0000;
/// Freed host allocations whose addresses stay taken, so that a late use is recognised.
const QUARANTINED: usize = 64;

/// Who can reach an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Devices only. It counts against its device's memory.
    Device,
    /// The host and devices.
    Host,
    /// Devices, and the host while no kernel is in flight on any device.
    HostWhileIdle,
}

/// The data of an allocation's [`Object`].
pub(super) struct Address(pub u64);

pub(crate) struct Allocation {
    /// Its entry in the ledger.
    pub handle: Handle,
    pub kind: &'static str,
    pub owner: Option<Handle>,
    pub device: Option<usize>,
    pub place: Place,
    pub base: u64,
    pub len: u64,
    pub block: Arc<Block>,
    /// The driver's own: allocation flags, or a bit for each device that was granted access.
    pub flags: u64,
    /// The command that allocates it, if it is ordered on a queue. Every use must follow that.
    pub born: Option<Point>,
    /// Whether a free is waiting on a queue.
    pub(super) doomed: bool,
    pub(super) accesses: VecDeque<Access>,
}

#[derive(Default)]
pub(crate) struct Memory {
    by_base: BTreeMap<u64, Allocation>,
    quarantine: VecDeque<(Range<u64>, Arc<Block>)>,
    device_space_used: u64,
    used: BTreeMap<usize, u64>,
    exclusive_closed: bool,
    has_exclusive: bool,
}

impl Memory {
    /// The live allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation> {
        self.find_with_end(address)
            .filter(|it| address < it.base + it.len)
    }

    /// As [`find`](Self::find), but the address just past an allocation belongs to it too.
    pub fn find_with_end(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.by_base.range(..=address).next_back()?;
        (address <= allocation.base + allocation.len && !allocation.doomed).then_some(allocation)
    }

    /// As [`find`](Self::find), even if a free of it is queued: earlier work may still use it.
    pub(super) fn allocation_at(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.by_base.range(..=address).next_back()?;
        (address < allocation.base + allocation.len).then_some(allocation)
    }

    /// The allocation that starts at `base`, even if a free of it is queued.
    pub fn at(&mut self, base: u64) -> Option<&mut Allocation> {
        self.by_base.get_mut(&base)
    }

    pub fn overlaps(&self, range: Range<u64>) -> bool {
        let last = self.by_base.range(..range.end).next_back();
        last.is_some_and(|(_, it)| it.base + it.len > range.start)
    }

    /// Whether `address`, which is in no live allocation, is known to have been in one.
    pub fn was_freed(&self, address: u64) -> bool {
        (DEVICE_SPACE.start..DEVICE_SPACE.start + self.device_space_used).contains(&address)
            || self
                .quarantine
                .iter()
                .any(|(range, _)| range.contains(&address))
    }

    pub fn is_device_address(address: u64) -> bool {
        DEVICE_SPACE.contains(&address)
    }

    /// Bytes in use on `device`.
    pub fn used(&self, device: usize) -> u64 {
        self.used.get(&device).copied().unwrap_or(0)
    }

    /// Addresses that nothing else will be given.
    pub fn take_device_addresses(&mut self, len: u64) -> u64 {
        const SPACING: u64 = 256 << 20;
        let base = DEVICE_SPACE.start + self.device_space_used;
        // The gap keeps a kernel that overruns one allocation out of the next.
        self.device_space_used += len.next_multiple_of(SPACING) + SPACING;
        base
    }

    pub(super) fn unmap(&mut self, base: u64) {
        let Some(allocation) = self.by_base.remove(&base) else {
            return;
        };
        if allocation.place == Place::Device {
            if let Some(used) = allocation
                .device
                .and_then(|device| self.used.get_mut(&device))
            {
                *used -= allocation.len;
            }
        } else if !allocation.block.is_borrowed() {
            // A kernel that is running on another thread may still hold the block.
            if Arc::strong_count(&allocation.block) == 1 {
                allocation.block.decommit();
            }
            if self.quarantine.len() == QUARANTINED {
                self.quarantine.pop_front();
            }
            self.quarantine
                .push_back((base..base + allocation.len, allocation.block));
        }
    }
}

/// What to allocate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// Its name in the ledger. Use the constants of [`crate::kind`] where one fits.
    pub kind: &'static str,
    pub owner: Option<Handle>,
    pub device: Option<usize>,
    pub place: Place,
    pub len: u64,
}

impl State {
    /// Allocates memory, or gives `None` if it does not fit. Device memory is aligned to 64 KiB and
    /// the rest to a page.
    pub fn allocate(&mut self, request: Request) -> Option<&mut Allocation> {
        let len = usize::try_from(request.len).ok()?;
        if request.place != Place::Device {
            // The host is given as much memory as all the devices have.
            if request.len
                > self
                    .config
                    .memory
                    .saturating_mul(self.config.devices as u64)
            {
                return None;
            }
            let exclusive = request.place == Place::HostWhileIdle;
            let block = Block::pages(len, exclusive)?;
            let base = block.host_address()?;
            if exclusive {
                self.memory.has_exclusive = true;
                self.guard_exclusive_memory();
                block.set_host_access(!self.memory.exclusive_closed);
            }
            return Some(self.map(request, base, block));
        }
        self.allocate_on_device(request, None)
    }

    /// Allocates device memory. `base` is from [`take_device_addresses`](Memory::take_device_addresses),
    /// and counts only if nothing is there yet.
    pub fn allocate_on_device(
        &mut self,
        request: Request,
        base: Option<u64>,
    ) -> Option<&mut Allocation> {
        let (device, len) = (request.device?, usize::try_from(request.len).ok()?);
        if request.len > self.config.memory.saturating_sub(self.memory.used(device)) {
            return None;
        }
        let block = Block::private(len)?;
        let base = base.filter(|&base| !self.memory.overlaps(base..base + request.len));
        let base = base.unwrap_or_else(|| self.memory.take_device_addresses(request.len));
        *self.memory.used.entry(device).or_default() += request.len;
        Some(self.map(request, base, block))
    }

    /// Makes the application's own memory reachable by devices.
    ///
    /// # Safety
    ///
    /// `data` must be valid for `request.len` bytes until it is freed here, and overlap no allocation.
    pub unsafe fn adopt(&mut self, request: Request, data: NonNull<u8>) -> &mut Allocation {
        // SAFETY: work runs only on live allocations, for which the caller vouches.
        let block = unsafe { Block::borrowed(data, request.len as usize) };
        self.map(request, data.as_ptr() as u64, block)
    }

    /// As [`adopt`](Self::adopt), but devices reach the memory at an address of their own.
    ///
    /// # Safety
    ///
    /// `data` must be valid for `request.len` bytes until it is freed here.
    pub unsafe fn adopt_elsewhere(
        &mut self,
        request: Request,
        data: NonNull<u8>,
    ) -> &mut Allocation {
        // SAFETY: work runs only on live allocations, for which the caller vouches.
        let block = unsafe { Block::borrowed(data, request.len as usize) };
        let base = self.memory.take_device_addresses(request.len);
        self.map(request, base, block)
    }

    fn map(&mut self, request: Request, base: u64, block: Block) -> &mut Allocation {
        let Request {
            kind,
            owner,
            device,
            place,
            len,
        } = request;
        let mut object = Object::new(kind, Address(base));
        (object.parent, object.device, object.bytes) = (owner, device, len);
        let allocation = Allocation {
            handle: self.create(object),
            kind,
            owner,
            device,
            place,
            base,
            len,
            block: Arc::new(block),
            flags: 0,
            born: None,
            doomed: false,
            accesses: VecDeque::new(),
        };
        self.memory.by_base.insert(base, allocation);
        self.memory.at(base).expect("just added")
    }

    /// Checks that a deallocator which takes `kinds` may be given `address`.
    pub fn allocation_to_free(
        &mut self,
        address: u64,
        kinds: &[&str],
    ) -> Result<&Allocation, Refused> {
        let (kind, what) = match self.memory.find(address) {
            Some(it) if it.base != address => (
                ViolationKind::InvalidHandle,
                format!("is inside {}, not its start", it.kind),
            ),
            Some(it) if kinds.contains(&it.kind) => {
                return self.memory.find(address).ok_or(Refused);
            }
            Some(it) => (ViolationKind::WrongDeallocator, format!("is {}", it.kind)),
            None if self.memory.was_freed(address) => {
                (ViolationKind::DoubleFree, "was freed".into())
            }
            None => (ViolationKind::InvalidHandle, "is not allocated".into()),
        };
        Err(self.violation(kind, format_args!("{address:#x} {what}")))
    }

    /// Frees an allocation now. Work that still uses it is a violation, and faults when it runs.
    pub fn free(&mut self, handle: Handle) {
        self.check_idle(handle, &Clock::default());
        self.reclaim(handle);
    }

    /// Frees the allocation at `base` once `queue` gets there. It leaves the ledger now.
    pub fn free_on(&mut self, queue: QueueId, base: u64) {
        let Some(allocation) = self.memory.at(base) else {
            return;
        };
        allocation.doomed = true;
        let handle = allocation.handle;
        self.check_idle(handle, &self.work.clock(queue));
        self.forget(handle);
        self.work.push(
            queue,
            Op::Effect(Box::new(move |state| state.memory.unmap(base))),
        );
    }

    /// The application tried to free `address`, and the driver failed it.
    pub fn free_failed(&mut self, address: u64) {
        if let Some(allocation) = self.memory.find(address) {
            self.destructor_failed(allocation.handle);
        }
    }

    /// Opens or closes [`Place::HostWhileIdle`] memory to match the work in flight.
    pub(super) fn guard_exclusive_memory(&mut self) {
        if !self.memory.has_exclusive {
            return;
        }
        let closed = self.work.excludes_host();
        if std::mem::replace(&mut self.memory.exclusive_closed, closed) != closed {
            let exclusive = self
                .memory
                .by_base
                .values()
                .filter(|it| it.place == Place::HostWhileIdle);
            exclusive.for_each(|allocation| allocation.block.set_host_access(!closed));
        }
    }
}
