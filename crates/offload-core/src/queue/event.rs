//! A marker that also notes the time.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::{Deferrable, Hal, Marker};
use crate::error::invalid;
use crate::{Fence, Result};

/// A marker that notes when its queue passed it.
pub trait Timestamp: Marker {
    /// The time from `earlier` to this marker, or zero if this one came first. Both are done, and
    /// of one context.
    fn since(&self, earlier: &Self) -> Result<Duration>;
}

/// A recorded [`Timestamp`].
#[derive(Debug)]
pub struct Event<H: Hal> {
    pub(super) fence: Fence,
    pub(super) marker: Deferrable<Arc<H::Event>>,
}

impl<H: Hal> Event<H> {
    /// The event as a fence.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// The driver's event.
    pub fn marker(&self) -> &H::Event {
        &self.marker
    }

    /// Waits for both events, and returns the time between them.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        if !Arc::ptr_eq(&self.fence.health, &earlier.fence.health) {
            return Err(invalid!("the events belong to different contexts"));
        }
        earlier.fence.wait()?;
        self.fence.wait()?;
        self.marker.since(&earlier.marker)
    }

    /// Waits for the event, drops it, and returns what failed.
    pub fn close(self) -> Result<()> {
        self.fence.wait()?;
        self.fence.health.close(self.marker)
    }
}
