//! Knows which work still uses which resource, without asking a driver.

#[cfg(all(test, loom))]
mod interleavings;
pub(crate) mod lane;
pub(crate) mod resource;
pub(crate) mod timeline;
pub(crate) mod usage;
pub(crate) mod waiters;
