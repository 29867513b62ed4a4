//! Finds the failures that keep work waiting, but that the runtime tells nobody of.
//!
//! - A failed copy only makes its own signal negative, but what follows it blocks an engine that
//!   all of the agent's contexts share.
//! - The runtime [may not report](crate::loss::Loss::may_go_unreported) a memory fault. The kernel
//!   driver stops the agent's queues all the same, new ones too, and that tells it from slow work.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::packet::Packet;
use crate::progress::{QueueList, QueueProgress};
use crate::raw_context::RawContext;
use crate::ring::Ring;
use crate::{Error, ErrorKind, Priority, Result};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// An agent has five seconds to run a packet. They are counted in polls, so that time for which the
/// process was suspended is left out.
const POLLS: u32 = 2500;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// One agent's watchdog. It has no thread: whoever finds work unfinished runs its check.
pub(crate) struct Watchdog {
    /// The queues of all its contexts.
    pub queues: Arc<QueueList>,
    last_check: Mutex<Instant>,
}

impl Watchdog {
    pub fn new() -> Self {
        Self {
            queues: Arc::default(),
            last_check: Mutex::new(Instant::now()),
        }
    }

    /// Loses the agent of `context` if a check is due, and finds it stuck.
    pub fn check_if_due(&self, context: &Arc<RawContext>) -> Result<()> {
        // Whatever another thread's check finds, this thread learns at its next poll.
        let Ok(mut last_check) = self.last_check.try_lock() else {
            return Ok(());
        };
        if last_check.elapsed() < CHECK_INTERVAL {
            return Ok(());
        }
        let outcome =
            (self.queues.check_for_failures()).and_then(|()| check_for_unreported_fault(context));
        *last_check = Instant::now();
        // A packet that could not be sent says nothing about the agent. The next check tries again.
        outcome.or_else(|_| context.health.check())
    }
}

/// Loses the agent if the runtime would be silent about a fault, and the agent runs no packets.
/// Also fails if no packet can be sent.
pub(crate) fn check_for_unreported_fault(context: &Arc<RawContext>) -> Result<()> {
    if !context.agent.record.loss.may_go_unreported() {
        return Ok(());
    }
    context.health.check()?;
    let sent = send_packet(context)?;
    let (_, progress) = &sent;
    for _ in 0..POLLS {
        if progress.retire()? == progress.queued() {
            return Ok(());
        }
        thread::sleep(POLL_INTERVAL);
    }
    let message = "it has stopped running packets, as it does after a memory fault. The runtime \
                   reports only a process's first, and none with HSA_ENABLE_INTERRUPT=0";
    Err(context.lose(Error::new(ErrorKind::DeviceLost, message)))
}

/// A new queue, whose one packet needs no compute unit and waits for nothing. Keep both until that
/// is done or the agent is lost.
fn send_packet(context: &Arc<RawContext>) -> Result<(Ring, Arc<QueueProgress>)> {
    let progress = QueueProgress::new(context)?;
    let mut ring = Ring::create(Arc::clone(context), Priority::Normal)?;
    let room = ring.reserve::<1>(&progress)?;
    // SAFETY: the packet names only the signal of `progress`, which the caller keeps.
    unsafe { room.push(Packet::barrier(None, progress.next_step())) };
    Ok((ring, progress))
}
