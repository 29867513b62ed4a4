//! Keeps a driver's resource alive until its handles are gone and the device is done with it.

use std::any::Any;
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, Weak};

use super::lane::Point;
use super::timeline::Timeline;
use super::usage::{Access, Usage};
use crate::backend::hal::assume_type;
use crate::backend::{Allocation, Owner, Place};
use crate::context::SharedContext;
use crate::memory::directory::Listing;
use crate::memory::pool::Origin;
use crate::user_code::trace;
use crate::{MemoryKind, Result, graph, process};

/// A piece of memory, or a module together with its globals.
pub(crate) struct Block {
    pub usage: Usage,
    pub kind: MemoryKind,
    pub address: u64,
    pub host: Option<NonNull<u8>>,
    pub bytes: usize,
    pub release: Release,
    aliased: AtomicBool,
    disowned: AtomicBool,
    // Declared before the owner, so that it goes before the driver can reuse the address.
    pub listing: Option<Listing>,
    pub owner: Owner,
}

// SAFETY: `host` is only an address here. Every other field is `Send` and `Sync`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

/// How a block goes back.
pub(crate) enum Release {
    /// Its owner is dropped, once it is idle.
    Direct,
    /// It returns to the pool, once it is idle.
    Pool(Origin),
    /// Its owner frees it in the order of this queue, so only other queues are waited for.
    InOrderOf(Weak<Timeline>),
}

impl Block {
    pub fn new(kind: MemoryKind, bytes: usize, allocation: Allocation) -> Self {
        let Allocation {
            address,
            host,
            owner,
            ..
        } = allocation;
        let (usage, release) = (Usage::default(), Release::Direct);
        Self {
            usage,
            kind,
            address,
            host,
            bytes,
            release,
            aliased: false.into(),
            disowned: false.into(),
            listing: None,
            owner,
        }
    }

    /// Whether work can use it without borrowing its buffer, as graphs and a module's kernels do.
    /// The borrow checker then does not order submissions, so the context's lock has to.
    #[inline]
    pub fn is_aliased(&self) -> bool {
        self.aliased.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn set_aliased(&self, aliased: bool) {
        self.aliased.store(aliased, Ordering::Relaxed);
    }

    /// Whether its first handle has been dropped, so that the host can hold no slice of it.
    pub fn is_disowned(&self) -> bool {
        self.disowned.load(Ordering::Acquire)
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes as u64
    }

    /// Forgets all of its last owner but the work that is pending.
    #[inline]
    fn reset(&self) {
        self.usage.clear();
        self.set_aliased(false);
        self.disowned.store(false, Ordering::Relaxed);
    }

    /// Notes which part of the block a buffer has.
    #[inline]
    pub fn occupy(&self, offset: usize, bytes: usize) {
        if let Some(listing) = &self.listing {
            listing.occupy(offset, bytes);
        }
    }

    /// A block that has no address: an empty buffer, or a module.
    pub fn without_memory(kind: MemoryKind, owner: Owner) -> Self {
        Self::new(
            kind,
            0,
            Allocation {
                address: 0,
                host: None,
                zeroed: true,
                owner,
            },
        )
    }
}

/// A handle to a block. The last one to drop retires the block.
pub(crate) struct Resource(ManuallyDrop<Parts>);

struct Parts {
    block: Arc<Block>,
    context: Arc<SharedContext>,
    /// Whether this is the handle that the block was made with, and not a clone.
    is_first: bool,
}

impl Clone for Resource {
    fn clone(&self) -> Self {
        let (block, context) = (Arc::clone(&self.0.block), Arc::clone(&self.0.context));
        Self(ManuallyDrop::new(Parts {
            block,
            context,
            is_first: false,
        }))
    }
}

/// A resource, and what a piece of work does to it.
pub(crate) type Use<'a> = (&'a Resource, Access);

impl Resource {
    #[inline]
    pub fn new(context: &Arc<SharedContext>, block: Arc<Block>) -> Self {
        Self(ManuallyDrop::new(Parts {
            block,
            context: Arc::clone(context),
            is_first: true,
        }))
    }

    #[inline]
    pub fn block(&self) -> &Block {
        &self.0.block
    }

    /// # Safety
    ///
    /// The block's owner is an `M`.
    #[inline]
    pub unsafe fn owner<M: Any>(&self) -> &M {
        // SAFETY: the caller's promise.
        unsafe { assume_type(NonNull::from(&*self.block().owner as &dyn Any)).as_ref() }
    }

    /// The block, unless another handle shares it.
    pub fn block_mut(&mut self) -> Option<&mut Block> {
        Arc::get_mut(&mut self.0.block)
    }

    #[inline]
    pub fn context(&self) -> &Arc<SharedContext> {
        &self.0.context
    }

    #[inline]
    pub fn place(&self, address: u64) -> Place<'_> {
        Place {
            address,
            kind: self.block().kind,
            context: &*self.context().driver,
        }
    }

    /// Blocks until the host may do `access`. Fails if the work that last wrote the block did.
    pub fn wait(&self, access: Access) -> Result<()> {
        self.context().health.check()?;
        let usage = &self.block().usage;
        for conflict in usage.conflicts(access) {
            if let Some(timeline) = conflict.pending_on()? {
                if timeline.newest().serial > conflict.serial {
                    usage.note_crossing();
                }
                timeline.wait(conflict.serial)?;
            }
        }
        usage.check_writes()
    }

    /// Waits until the block is idle, drops the handle, and returns what failed.
    pub fn close(self) -> Result<()> {
        let health = Arc::clone(&self.context().health);
        health.check()?;
        (self.block().usage.conflicts(Access::Write)).try_for_each(Point::wait_for_end)?;
        health.close(self)
    }

    /// Lets go of a block that the device may never finish with.
    pub fn abandon(self) {
        ManuallyDrop::into_inner(self.into_parts()).abandon();
    }

    /// Makes the last handle of a block the first of its next owner.
    #[inline]
    pub fn renew(mut self) -> Self {
        self.0.block.reset();
        self.0.is_first = true;
        self
    }

    /// Takes the block from its last handle, busy or not.
    pub fn into_block(self) -> Arc<Block> {
        ManuallyDrop::into_inner(self.into_parts()).block
    }

    /// Whether dropping this last handle would do no more than put its block in a pool.
    pub fn only_returns_to_pool(&self) -> bool {
        let Parts { block, context, .. } = &*self.0;
        matches!(block.release, Release::Pool(_))
            && block.usage.is_idle()
            && !context.pool.has_limit()
            && Arc::strong_count(context) > 1
    }

    #[inline]
    fn into_parts(self) -> ManuallyDrop<Parts> {
        // SAFETY: the field is read once, out of a value that is never dropped.
        unsafe { ptr::read(&ManuallyDrop::new(self).0) }
    }
}

impl Drop for Resource {
    #[inline]
    fn drop(&mut self) {
        let is_free =
            process::may_call_driver() && self.0.is_last() && self.0.block.usage.is_idle();
        // Each branch takes the parts itself, so that the first keeps them in registers.
        if is_free {
            // SAFETY: the field is taken once, and `self` is not used again.
            let last = unsafe { ManuallyDrop::take(&mut self.0) };
            last.block.occupy(0, 0);
            last.free();
        } else {
            // SAFETY: as above.
            unsafe { ManuallyDrop::take(&mut self.0) }.drop_slow();
        }
    }
}

impl Parts {
    /// Blocks have no weak references, so a count of one cannot rise behind our back.
    #[inline]
    fn is_last(&self) -> bool {
        let is_last = Arc::strong_count(&self.block) == 1;
        fence(Ordering::Acquire);
        is_last
    }

    /// Drops a handle whose block cannot be freed at once.
    #[inline(never)]
    fn drop_slow(self) {
        if !process::may_call_driver() {
            process::postpone_drop(Resource(ManuallyDrop::new(self)));
        } else if let Some(last) = self.into_last().and_then(Self::try_defer) {
            last.retire();
        }
    }

    /// Gives up a shared handle, or returns the last one. Of racing handles exactly one is last.
    #[inline]
    fn into_last(self) -> Option<Self> {
        if self.is_first {
            self.block.occupy(0, 0);
        }
        if self.is_last() {
            return Some(self);
        }
        if self.is_first {
            self.block.disowned.store(true, Ordering::Release);
        }
        Some(Self {
            block: Arc::new(Arc::into_inner(self.block)?),
            ..self
        })
    }

    /// The short way to retire a temporary. Returns the handle if it needs the long one.
    #[inline(always)]
    fn try_defer(self) -> Option<Self> {
        let is_pooled = matches!(self.block.release, Release::Pool(_));
        let Some(last_use) = self.block.usage.sole_use().filter(|_| is_pooled) else {
            return Some(self);
        };
        let refused = last_use.try_defer_drop(Resource(ManuallyDrop::new(self)))?;
        Some(ManuallyDrop::into_inner(refused.into_parts()))
    }

    /// Frees the block, or hands it to one queue that still uses it. That queue drops it again
    /// later, so a block moves from queue to queue until the last has finished.
    #[inline(never)]
    fn retire(self) {
        let frees_in_order_of = |timeline: &Arc<Timeline>| match &self.block.release {
            Release::InOrderOf(own) => own.as_ptr() == Arc::as_ptr(timeline),
            _ => false,
        };
        let busy = self.block.usage.conflicts(Access::Write).find_map(|point| {
            match point.pending_on().transpose()? {
                Ok(timeline) if frees_in_order_of(&timeline) => None,
                pending => Some((point.serial, pending)),
            }
        });
        match busy {
            None => self.free(),
            Some((serial, Ok(timeline))) => {
                if !Arc::ptr_eq(&timeline.health, &self.context.health) {
                    self.context.adopt(&timeline);
                }
                timeline.defer_drop(serial, Resource(ManuallyDrop::new(self)));
            }
            Some((_, Err(_))) => self.abandon(),
        }
    }

    #[inline(always)]
    fn free(self) {
        if let Release::Pool(origin) = self.block.release {
            self.block.reset();
            self.context
                .pool_of(self.block.kind)
                .put(origin, self.block);
        }
    }

    fn abandon(mut self) {
        if !(self.context.health.is_lost() && self.context.driver.frees_nothing_once_lost()) {
            let bytes = self.block.bytes;
            trace(&|| tracing::warn!(bytes, "leaking what the device may still be using"));
            if !Arc::get_mut(&mut self.block).is_some_and(|block| graph::abandon(&mut block.owner))
            {
                mem::forget(self.block);
            }
        }
    }
}
