//! Global and shared memory, with every access checked.

mod order;
mod shadow;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub(crate) use self::order::Among;
use self::order::Order;
use self::shadow::{History, Shadow};
use crate::fault::{Defect, Fault, FaultKind, Result, Site};
use crate::launch::{Launch, Region};

/// What shared memory starts as, so that code which expects zeros gets wrong data.
pub(crate) const UNSET: u8 = 0xA5;
/// An address this close to a region is reported as an offset from it.
const NEARBY: u64 = 1 << 27;

/// Makes an update atomic against kernels on other threads.
static UPDATING: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Shared,
}

/// A load, store or update of 1 to 8 bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub site: Site,
    pub space: Space,
    pub address: u64,
    pub len: usize,
    /// Two atomic accesses never race.
    pub atomic: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    /// An atomic read that leaves no stamp.
    Probe,
}

/// One launch's memory.
pub(crate) struct Sanitizer<'a> {
    pub launch: Launch<'a>,
    pub order: Order,
    /// The launch's buffers, then the shared variables, then what the address space has found.
    regions: Vec<Watched>,
    buffer_count: usize,
    /// For each space, the index of each region that is not a buffer, by its first address.
    by_address: [BTreeMap<u64, usize>; 2],
}

struct Watched {
    space: Space,
    region: Region,
    /// None if it is read-only, which leaves nothing to race with.
    shadow: Option<Shadow>,
}

impl<'a> Sanitizer<'a> {
    /// `shared` has a group's shared variables. Each run of `lockstep` items, a power of two,
    /// executes as one and needs no barrier.
    pub fn new(mut launch: Launch<'a>, shared: Vec<Region>, lockstep: u32) -> Result<Self, Fault> {
        let mut sizes = launch.grid.group_size.into_iter();
        if !matches!(sizes.try_fold(1, u32::checked_mul), Some(1..=1024)) {
            let why = "a group has 1 to 1024 items";
            return Err(Fault::unsupported(launch.kernel, why));
        }
        let buffers = std::mem::take(&mut launch.buffers);
        let mut sanitizer = Self {
            launch,
            order: Order::new(lockstep),
            regions: Vec::new(),
            buffer_count: buffers.len(),
            by_address: Default::default(),
        };
        for buffer in buffers {
            sanitizer.watch(Space::Global, buffer);
        }
        for variable in shared {
            sanitizer.watch(Space::Shared, variable);
        }
        Ok(sanitizer)
    }

    pub fn start_group(&mut self, id: [u32; 3]) -> Result {
        self.order.start_group(id)
    }

    #[inline]
    pub fn load(&mut self, access: Access) -> Result<u64> {
        let kind = match access.atomic {
            true => Kind::AtomicRead,
            false => Kind::Read,
        };
        self.check(access, kind, true).map(read)
    }

    /// An atomic [`load`](Self::load) that later accesses are not checked against.
    pub fn probe(&mut self, access: Access) -> Result<u64> {
        self.check(access, Kind::Probe, true).map(read)
    }

    /// Loads with no check but that of the bounds.
    pub fn peek(&mut self, access: Access) -> Result<u64> {
        let index = self.find(access, Kind::Read.verb())?;
        let region = &self.regions[index].region;
        let start = (access.address - region.addresses.start) as usize;
        Ok(read(&region.bytes()[start..start + access.len]))
    }

    #[inline]
    pub fn store(&mut self, access: Access, value: u64) -> Result {
        let kind = match access.atomic {
            true => Kind::AtomicWrite,
            false => Kind::Write,
        };
        write(self.check(access, kind, false)?, value);
        Ok(())
    }

    /// Replaces a value atomically, and returns the old one.
    pub fn update(&mut self, access: Access, change: impl FnOnce(u64) -> u64) -> Result<u64> {
        let bytes = self.check(access, Kind::AtomicWrite, true)?;
        let _guard = (access.space == Space::Global)
            .then(|| UPDATING.lock().unwrap_or_else(PoisonError::into_inner));
        let old = read(bytes);
        write(bytes, change(old));
        Ok(old)
    }

    /// The caller knows its hardware's rule. Here `access` may be a whole vector.
    #[inline]
    pub fn check_alignment(&mut self, access: Access, alignment: usize) -> Result {
        if access.address & (alignment as u64 - 1) == 0 {
            return Ok(());
        }
        self.find(access, "accesses")?;
        let place = self.describe(access);
        let what = format!("accesses {place}, which is not aligned to {alignment} bytes");
        Err(FaultKind::Misaligned.because(what))
    }

    /// Completes a report. `locate` gives an instruction's place in the source, or in the image.
    pub fn report(&self, defect: &Defect, site: Site, locate: impl Fn(u32) -> String) -> Fault {
        let who = |[gx, gy, gz]: [u32; 3], site: Site| {
            let ([x, y, z], place) = (self.launch.grid.item(site.item), locate(site.pc));
            format!("item ({x}, {y}, {z}) of group ({gx}, {gy}, {gz}), at {place}")
        };
        let Defect { kind, what, other } = defect;
        let (kernel, item) = (self.launch.kernel, who(self.order.group(), site));
        let other = other.map_or_else(String::new, |(group, site)| {
            format!(" {}", who(group, site))
        });
        Fault {
            kind: *kind,
            message: format!("kernel `{kernel}`: {kind}: {item}, {what}{other}"),
        }
    }

    #[inline]
    fn check(&mut self, access: Access, kind: Kind, reads: bool) -> Result<&[AtomicU8]> {
        let index = self.find(access, kind.verb())?;
        if reads && kind.is_atomic() {
            self.order.acquire();
        }
        let Watched { region, shadow, .. } = &mut self.regions[index];
        let start = (access.address - region.addresses.start) as usize;
        let bytes = start..start + access.len;
        if kind.writes() && !region.writable {
            return Err(self.refuse(FaultKind::ReadOnly, access, kind, ""));
        }
        if shadow.is_some() && access.space == Space::Global {
            self.order.remember_group();
        }
        let visit =
            |shadow: &mut Shadow| shadow.visit(bytes.clone(), kind, access.site, &self.order);
        match shadow.as_mut().map(visit) {
            Some(History::Race(earlier, stamp)) => {
                let how = if earlier.writes() { "write" } else { "read" };
                let why = format!(", and nothing orders that after a {how} by");
                let mut defect = self.refuse(FaultKind::Race, access, kind, &why);
                defect.other = Some((self.order.group_of(stamp), stamp.site()));
                Err(defect)
            }
            Some(History::Unset) if reads && access.space == Space::Shared => {
                let why = ", which no item has set yet: set it first, and pass a barrier";
                Err(self.refuse(FaultKind::UnsetShared, access, kind, why))
            }
            _ => Ok(&self.regions[index].region.bytes()[bytes]),
        }
    }

    #[cold]
    fn refuse(&self, fault: FaultKind, access: Access, kind: Kind, why: &str) -> Box<Defect> {
        fault.because(format!("{} {}{why}", kind.verb(), self.describe(access)))
    }

    /// The index of the region that holds all of `access`.
    #[inline]
    fn find(&mut self, access: Access, verb: &str) -> Result<usize> {
        let holds = |watched: &Watched| watched.holds(access);
        if access.space == Space::Global
            && let Some(index) = self.regions[..self.buffer_count].iter().position(holds)
        {
            return Ok(index);
        }
        let mut below = self.by_address[access.space as usize].range(..=access.address);
        match below.next_back() {
            Some((_, &index)) if holds(&self.regions[index]) => Ok(index),
            _ => self.discover(access, verb),
        }
    }

    #[cold]
    fn discover(&mut self, access: Access, verb: &str) -> Result<usize> {
        if access.space == Space::Global {
            // The second look finds what an access has just run off, to name it.
            for address in [
                access.address,
                access.address.wrapping_sub(access.len as u64),
            ] {
                if let Some(region) = self.launch.address_space.find(address) {
                    let index = self.watch(Space::Global, region);
                    if self.regions[index].holds(access) {
                        return Ok(index);
                    }
                }
            }
        }
        let what = format!("{verb} {}", self.describe(access));
        Err(match self.nearest(access) {
            Some(region) => {
                FaultKind::OutOfBounds.because(format!("{what}, which has {} bytes", region.len()))
            }
            None => FaultKind::IllegalAddress.because(what),
        })
    }

    fn watch(&mut self, space: Space, mut region: Region) -> usize {
        region.addresses.end = region.addresses.start + region.bytes().len() as u64;
        let index = self.regions.len();
        if index >= self.buffer_count {
            self.by_address[space as usize].insert(region.addresses.start, index);
        }
        let shadowed = region.writable && self.launch.checks.sanitize;
        self.regions.push(Watched {
            space,
            shadow: shadowed.then(|| Shadow::new(space, region.len())),
            region,
        });
        index
    }

    fn nearest(&self, access: Access) -> Option<&Region> {
        let distance = |region: &&Region| {
            let before = region.addresses.start.saturating_sub(access.address);
            // An overrun is likelier than an underrun of the next region.
            let after = (access.address.saturating_add(1)).saturating_sub(region.addresses.end);
            (before.saturating_mul(2)).max(after)
        };
        let in_space = self.regions.iter().filter(|it| it.space == access.space);
        let nearest = in_space.map(|it| &it.region).min_by_key(distance);
        nearest.filter(|region| access.space == Space::Shared || distance(region) < NEARBY)
    }

    fn describe(&self, access: Access) -> String {
        let Access { address, len, .. } = access;
        let bytes = if len == 1 { "byte" } else { "bytes" };
        match self.nearest(access) {
            Some(Region {
                name, addresses, ..
            }) => {
                let offset = address.wrapping_sub(addresses.start) as i64;
                format!("{len} {bytes} at offset {offset} of {name}")
            }
            None => format!("{len} {bytes} at {address:#x}"),
        }
    }
}

impl Watched {
    #[inline]
    fn holds(&self, access: Access) -> bool {
        let addresses = &self.region.addresses;
        addresses.contains(&access.address) && access.len as u64 <= addresses.end - access.address
    }
}

impl Kind {
    const ALL: [Self; 4] = [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite];

    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite | Self::Probe)
    }

    fn conflicts_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_atomic() && other.is_atomic())
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::AtomicRead | Self::Probe => "reads",
            Self::Write => "writes",
            Self::AtomicWrite => "updates",
        }
    }
}

#[inline]
fn read(bytes: &[AtomicU8]) -> u64 {
    let prepend = |value, byte: &AtomicU8| value << 8 | u64::from(byte.load(Relaxed));
    bytes.iter().rev().fold(0, prepend)
}

#[inline]
fn write(bytes: &[AtomicU8], value: u64) {
    for (byte, part) in bytes.iter().zip(value.to_le_bytes()) {
        byte.store(part, Relaxed);
    }
}
