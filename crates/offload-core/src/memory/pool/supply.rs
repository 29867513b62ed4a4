//! Finds a block for a request, in the cheapest place that has one.

use std::sync::Arc;

use super::{Pool, Size};
use crate::context::SharedContext;
use crate::tracking::resource::{Block, Resource};
use crate::tracking::timeline::Timeline;
use crate::{Error, ErrorKind, MemoryKind, Result};

/// How many of a queue's newest deferred drops a request looks at: before the cache, and before it
/// polls. So its cost does not grow with their number, until it is about to call the driver.
const NEWEST: usize = 8;
const RECENT: usize = 256;

/// A block, and whether it is known to hold zeros.
pub(crate) type Supplied = (Arc<Block>, bool);

fn is_for_lack_of_room(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::TooLarge)
}

impl Pool {
    /// A block that `queue` has just dropped, and can use again in its own order.
    #[inline]
    pub fn take_busy(
        &self,
        context: &Arc<SharedContext>,
        size: Size,
        queue: &Timeline,
    ) -> Option<Resource> {
        queue
            .may_have_reusable()
            .then(|| self.take_busy_among(NEWEST, context, size, queue))?
    }

    fn take_busy_among(
        &self,
        newest: usize,
        context: &Arc<SharedContext>,
        size: Size,
        queue: &Timeline,
    ) -> Option<Resource> {
        (queue.reusable(context, newest)).take(|block| self.is_exactly(size, block))
    }

    /// A block for `bytes`, which the cache does not have. `queue` is the one that asks, if any.
    #[cold]
    pub fn supply(
        &self,
        context: &Arc<SharedContext>,
        bytes: usize,
        queue: Option<&Timeline>,
    ) -> Result<Supplied> {
        let Some(size) = self.size_for(bytes) else {
            let empty = Block::without_memory(self.kind, Box::new(()));
            return Ok((Arc::new(empty), true));
        };
        if self.kind == MemoryKind::Device {
            context.check_fits(bytes)?;
        }
        let reuse = |newest| {
            let whole = queue.and_then(|queue| self.take_busy_among(newest, context, size, queue));
            let busy = || queue.map(|queue| queue.reusable(context, newest));
            (whole.map(Resource::into_block))
                .or_else(|| self.take(size))
                .or_else(|| self.carve(context, size, busy()))
                .map(|block| (block, false))
        };
        if let Some(reused) = reuse(RECENT) {
            return Ok(reused);
        }
        context.reclaim();
        context.health.check()?;
        if let Some(reused) = reuse(usize::MAX) {
            return Ok(reused);
        }

        let from_driver = |bytes| Arc::clone(&context.driver).allocate(self.request, bytes);
        let unpooled = || {
            Ok((
                Arc::new(context.new_block(self.kind, bytes, &from_driver)?),
                true,
            ))
        };
        if size.bytes > self.idle_limit() {
            return unpooled();
        }
        let dropped_bytes = queue.map_or(0, |queue| {
            let busy = queue.reusable(context, usize::MAX);
            busy.blocks().map(|(_, block)| block.bytes).sum()
        });
        // Segments that the queue has outgrown can be freed only once it has finished with them.
        if !self.count_demand(size, dropped_bytes)
            && let Some(queue) =
                queue.filter(|_| dropped_bytes > 0 && !context.gates.may_wait_for_user())
        {
            queue.release_deferred_memory();
            context.health.check()?;
            if let Some(reused) = reuse(usize::MAX) {
                return Ok(reused);
            }
        }

        let grow = |bytes| {
            let allocation = SharedContext::prepare(self.kind, bytes, from_driver(bytes)?);
            Ok((self.add(context, allocation, bytes, size), true))
        };
        // Neither room to spare nor rounding up must be what makes a request fail.
        let roomy = self.make_room(size, context.info.total_memory);
        if roomy > size.bytes {
            match context.health.with_rollback(|| grow(roomy)) {
                Err(error) if is_for_lack_of_room(&error) => {}
                grown => return grown,
            }
        }
        match context.retry_when_full(bytes, || self.last_resort(context, size, &grow)) {
            Err(error) if is_for_lack_of_room(&error) && bytes < size.bytes => unpooled(),
            grown => grown,
        }
    }

    /// When memory is full, any idle range will do. Waiting for the queues may have made one.
    fn last_resort(
        &self,
        context: &Arc<SharedContext>,
        size: Size,
        grow: &dyn Fn(usize) -> Result<Supplied>,
    ) -> Result<Supplied> {
        grow(size.bytes).or_else(|error| {
            let is_full = error.kind() == ErrorKind::OutOfMemory;
            let idle = is_full
                .then(|| self.carve_anywhere(context, size))
                .flatten();
            idle.map(|block| (block, false)).ok_or(error)
        })
    }
}
