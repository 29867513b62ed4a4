//! Knows which work still uses which resource, without asking a driver.

mod frontier;
pub(crate) mod gates;
#[cfg(all(test, loom))]
mod interleavings;
pub(crate) mod lane;
mod overflow;
pub(crate) mod panics;
pub(crate) mod queue_set;
pub(crate) mod resource;
pub(crate) mod timeline;
pub(crate) mod usage;
pub(crate) mod waiters;
