//! What an interpreter is given.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;

/// One run of a kernel.
pub struct Launch<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// Its geometry.
    pub grid: Grid,
    /// The memory that its arguments point to. Where two overlap, the first counts.
    pub buffers: Vec<Region>,
    /// Finds all other memory.
    pub address_space: &'a mut dyn AddressSpace,
    /// What ends the run early.
    pub checks: Checks,
}

/// A launch's geometry.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The groups along x, y and z.
    pub groups: [u32; 3],
    /// The items of a group along x, y and z: at most 1024 in all.
    pub group_size: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
}

/// What ends a run early.
#[derive(Clone, Copy, Debug)]
pub struct Checks {
    /// Whether to look for races, unset shared memory and divergent barriers. Bounds and alignment
    /// are always checked.
    pub sanitize: bool,
    /// How many instructions one group may execute before it is taken to hang.
    pub watchdog: u64,
}

/// The device's view of memory.
pub trait AddressSpace {
    /// The memory at `address`, if the kernel may touch it.
    fn find(&mut self, address: u64) -> Option<Region>;
}

/// Bytes that another thread may be using too.
pub trait Storage: Send + Sync {
    /// All of them.
    fn bytes(&self) -> &[AtomicU8];
}

/// A range of addresses that a kernel may touch.
#[derive(Clone)]
pub struct Region {
    /// What a report calls it, such as `argument 2`.
    pub name: String,
    /// Its addresses on the device.
    pub addresses: Range<u64>,
    /// Whether the kernel may write it.
    pub writable: bool,
    /// Holds its bytes.
    pub storage: Arc<dyn Storage>,
    /// Where in `storage` they start.
    pub offset: usize,
}

impl Grid {
    pub(crate) fn group_items(&self) -> u32 {
        self.group_size.iter().product()
    }

    /// Every group, from last to first: a device promises no order, and code that assumes one
    /// assumes the other.
    pub fn groups_in_order(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [width, height, depth] = self.groups.map(|count| (0..count).rev());
        depth.flat_map(move |z| {
            let width = width.clone();
            (height.clone()).flat_map(move |y| width.clone().map(move |x| [x, y, z]))
        })
    }

    /// The place in its group of the item with this index, in which x varies fastest.
    pub(crate) fn item(&self, index: u32) -> [u32; 3] {
        let [width, height, _] = self.group_size;
        [
            index % width,
            index / width % height,
            index / width / height,
        ]
    }
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            sanitize: true,
            watchdog: 1_000_000_000,
        }
    }
}

impl Region {
    /// Writable memory of its own, with a copy of `bytes`.
    pub fn new(name: impl Into<String>, address: u64, bytes: &[u8]) -> Self {
        Self {
            name: name.into(),
            addresses: address..address + bytes.len() as u64,
            writable: true,
            storage: Arc::new(Vec::from_iter(bytes.iter().copied().map(AtomicU8::new))),
            offset: 0,
        }
    }

    /// Its bytes, or none if `storage` is too short.
    pub fn bytes(&self) -> &[AtomicU8] {
        let end = self.offset.saturating_add(self.len() as usize);
        (self.storage.bytes().get(self.offset..end)).unwrap_or_default()
    }

    pub(crate) fn len(&self) -> u64 {
        self.addresses.end.saturating_sub(self.addresses.start)
    }
}

impl Storage for Vec<AtomicU8> {
    fn bytes(&self) -> &[AtomicU8] {
        self
    }
}

impl AddressSpace for Vec<Region> {
    fn find(&mut self, address: u64) -> Option<Region> {
        let holds = |region: &&Region| region.addresses.contains(&address);
        self.iter().find(holds).cloned()
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Launch of `{}` over {:?}", self.kernel, self.grid)
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:#x?}", self.name, self.addresses)
    }
}
