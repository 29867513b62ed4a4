//! Finds the buffer that an address belongs to.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::backend::Allocation;
use crate::sync::lock;
use crate::{AnyContext, MemoryKind, Result};

/// The buffer that an address points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationInfo {
    /// The address of its first byte.
    pub base: u64,
    /// Its size in bytes.
    pub bytes: usize,
    /// Where its memory came from.
    pub kind: MemoryKind,
}

/// A context's blocks by address. It changes only when a block is made or merged.
#[derive(Clone, Default)]
pub(crate) struct Directory(Arc<Mutex<BTreeMap<u64, Arc<Occupant>>>>);

/// The part of a block that a buffer has, which is empty while it has none.
struct Occupant {
    kind: MemoryKind,
    offset: AtomicUsize,
    bytes: AtomicUsize,
}

/// A block's entries in its directory: under the device's address and, if that differs, the host's.
pub(crate) struct Listing {
    directory: Directory,
    addresses: [u64; 2],
    occupant: Arc<Occupant>,
}

impl Directory {
    pub fn list(&self, kind: MemoryKind, allocation: &Allocation) -> Listing {
        let host = allocation
            .host
            .map_or(allocation.address, |host| host.addr().get() as u64);
        let addresses = [allocation.address, host];
        let occupant = Arc::new(Occupant {
            kind,
            offset: 0.into(),
            bytes: 0.into(),
        });
        lock(&self.0).extend(addresses.map(|address| (address, Arc::clone(&occupant))));
        Listing {
            directory: self.clone(),
            addresses,
            occupant,
        }
    }

    fn find(&self, address: u64) -> Option<AllocationInfo> {
        let directory = lock(&self.0);
        let (start, occupant) = directory.range(..=address).next_back()?;
        let base = start + occupant.offset.load(Ordering::Relaxed) as u64;
        let bytes = occupant.bytes.load(Ordering::Relaxed);
        (address.checked_sub(base)? < bytes as u64).then_some(AllocationInfo {
            base,
            bytes,
            kind: occupant.kind,
        })
    }
}

impl Listing {
    #[inline]
    pub fn occupy(&self, offset: usize, bytes: usize) {
        self.occupant.offset.store(offset, Ordering::Relaxed);
        self.occupant.bytes.store(bytes, Ordering::Relaxed);
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut directory = lock(&self.directory.0);
        for address in &self.addresses {
            directory.remove(address);
        }
    }
}

impl AnyContext {
    /// The live buffer that this context allocated or registered at `address`, if there is one. It
    /// takes a device's address or the host's, and makes no driver call.
    ///
    /// # Errors
    ///
    /// `DeviceLost`, `InCallback` or `Forked`, as for [any call](crate::Error).
    pub fn allocation_at(&self, address: u64) -> Result<Option<AllocationInfo>> {
        self.0.health.check()?;
        Ok(self.0.directory.find(address))
    }
}
