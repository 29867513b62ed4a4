//! Knows which work still uses which resource, without asking a driver.

pub(crate) mod lane;
pub(crate) mod resource;
pub(crate) mod timeline;
pub(crate) mod usage;
pub(crate) mod waiters;
