//! Lets a queue of the compute engine run its large uploads and downloads on the copy engine.
//!
//! Such a queue has two immediate lists, of which one is *current*: it has the newest command, and
//! has waited for the other's. Markers and waits go to whichever that is. So a queue that only copies
//! stays off the compute engine, where a wait for a copy would hold up other queues' kernels.

use std::collections::VecDeque;
use std::mem;

use offload_core::backend::Place;

use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::engine::HardwareQueue;
use crate::event_cache::{CachedEvent, Role};
use crate::{Engine, MemoryKind, Priority, Result};

/// Below this, a copy takes about as long as the two barriers with which a queue changes engines.
const LEAST_BYTES: usize = 256 << 10;

/// The user's waits tell which handovers are over. Only a queue that nobody waits for asks the driver.
const MAX_UNASKED_HANDOVERS: usize = 32;

/// Which list a command needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// The one that the queue was made with.
    Home,
    CopyEngine,
    Current,
}

impl Route {
    /// The compute engine is the faster one within the device, and shared memory may be there.
    pub fn of_copy(to: Place<'_>, from: Place<'_>, bytes: usize) -> Self {
        let is_on_host = |kind| matches!(kind, MemoryKind::Pinned | MemoryKind::Registered);
        let crosses = |host: Place<'_>, device: Place<'_>| {
            is_on_host(host.kind) && device.kind.is_on_device()
        };
        match crosses(to, from) || crosses(from, to) {
            true if bytes >= LEAST_BYTES => Self::CopyEngine,
            true => Self::Current,
            false => Self::Home,
        }
    }
}

/// What a queue needs once it has used the copy engine. It is dropped only when the queue is idle.
#[derive(Debug)]
pub(crate) struct SecondList {
    /// The list that is not current. Its count is that of its own last command.
    pub parked: RawCommandList,
    /// The event of each change of lists that the device may not have passed, oldest first. It comes with
    /// the number of the command that waits for it.
    handovers: VecDeque<(u64, CachedEvent)>,
    _hardware: HardwareQueue,
}

impl SecondList {
    pub fn create(parts: &ContextParts, priority: Priority) -> Result<Self> {
        let hardware = (parts.context.device.record.engines).least_used(Engine::Copy, priority);
        Ok(Self {
            parked: RawCommandList::immediate(&parts.context, &hardware)?,
            handovers: VecDeque::new(),
            _hardware: hardware,
        })
    }

    /// Leaks what the device may still use. The first `ended` of the queue's commands are done.
    pub fn abandon(self, ended: u64) {
        mem::forget(self.handovers);
        if self.parked.appended > ended {
            mem::forget(self.parked);
        }
    }

    /// Makes the parked list the current one. `ended` is as above. A failure queues at most a barrier.
    pub fn swap(
        &mut self,
        current: &mut RawCommandList,
        ended: u64,
        parts: &ContextParts,
    ) -> Result<()> {
        let over = self.handovers.partition_point(|(wait, _)| *wait <= ended);
        self.handovers.drain(..over);
        if ended < current.appended {
            // An event is signalled only after the wait for the one before it.
            while self.handovers.len() > MAX_UNASKED_HANDOVERS
                && let Some((_, next)) = self.handovers.get(1)
                && next.is_signalled()?
            {
                self.handovers.pop_front();
            }
            let event = parts.events.take(Role::Marker)?;
            // SAFETY: the event is of this context, and is kept until both lists have passed it.
            let followed = unsafe {
                current.signal(&event)?;
                self.parked.wait_for(&event)
            };
            self.handovers.push_back((current.appended + 1, event));
            followed?;
            self.parked.appended = current.appended + 1;
        } else {
            self.handovers.clear();
            self.parked.appended = current.appended;
        }
        mem::swap(current, &mut self.parked);
        Ok(())
    }
}
