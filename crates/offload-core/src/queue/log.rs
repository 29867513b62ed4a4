//! Brings what a kernel has printed to the host, with no wait of its own.

use crate::profile::Work;
use crate::tracking::usage::Access;
use crate::{AnyContext, AnyQueue, Buffer, Result};

/// The device's memory in which one launch prints.
#[derive(Debug)]
pub struct Log {
    /// Its first word is set to zero before the launch.
    pub words: Buffer<u64>,
    /// Gets a copy of the words once the launch is seen to have ended, also if it has panicked.
    pub print: fn(&[u64]),
}

impl AnyQueue {
    /// Queues printing `log`.
    #[doc(hidden)]
    pub fn print_log(&self, log: &Log) -> Result<()> {
        if log.words.is_empty() {
            return Ok(());
        }
        let copy =
            AnyContext::from_shared(self.shared_context()).alloc_pinned::<u64>(log.words.len())?;
        let (target, source) = (copy.span().as_bytes(), log.words.span().as_bytes());
        self.check_owns(source.resource, "the log")?;
        let uses = [
            (source.resource, Access::Read),
            (target.resource, Access::Write),
        ];
        // SAFETY: recording the uses keeps both buffers alive, and others off them, until the copy is done.
        self.submit_as(
            || Work::copy_of(target, source),
            uses,
            |queue, point| unsafe {
                queue.copy(target.place(), source.place(), target.len)?;
                point
                    .lane
                    .watch
                    .add_log(point.serial, target.resource, log.words.len(), log.print);
                Ok(())
            },
        )
    }
}
