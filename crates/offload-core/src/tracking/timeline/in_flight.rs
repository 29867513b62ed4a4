//! What a queue keeps alive for its pending work.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::backend::{Callback, Marker, Owner};
use crate::tracking::resource::Resource;

/// What is kept for the work that has been added.
#[derive(Default)]
pub(in crate::tracking) struct InFlight {
    /// The address of the queue's `Health`, which stands for its context.
    pub context: usize,
    /// Markers that are not known to be done, oldest first.
    pub markers: VecDeque<(u64, Arc<dyn Marker>)>,
    /// What must live until the work with its serial has ended, oldest first.
    pub held: VecDeque<(u64, Held)>,
    pub held_bytes: usize,
    pub added_since_poll: usize,
    /// Set once the queue is dropped or lost. It learns nothing more from then on.
    pub closed: bool,
    pub frees_in_order: bool,
}

/// Something that pending work needs.
pub(crate) enum Held {
    Resource(Resource),
    Marker(Arc<dyn Marker>),
    Callback(Arc<Callback>),
    /// A user's handle that the work waits for or signals.
    Handle(Owner),
}

impl Held {
    #[inline]
    fn bytes(&self) -> usize {
        match self {
            Self::Resource(resource) => resource.block().bytes,
            Self::Marker(_) | Self::Callback(_) | Self::Handle(_) => 0,
        }
    }

    /// Whether dropping it is sure to free no memory and unload no module.
    pub(super) fn is_released_quietly(&self) -> bool {
        match self {
            Self::Resource(resource) => resource.only_returns_to_pool(),
            Self::Callback(callback) => !callback.has_put_off_drops(),
            Self::Marker(_) | Self::Handle(_) => true,
        }
    }

    /// Lets go as far as is safe when the work may still be running. In a lost context, a
    /// handle's owner frees nothing.
    pub fn abandon(self, is_lost: bool) {
        match self {
            Self::Resource(resource) => resource.abandon(),
            Self::Marker(marker) if marker.may_drop_while_pending() => {}
            Self::Marker(marker) => mem::forget(marker),
            Self::Callback(callback) => callback.abandon(),
            Self::Handle(_) if is_lost => {}
            Self::Handle(owner) => mem::forget(owner),
        }
    }
}

impl InFlight {
    #[inline(always)]
    pub(super) fn hold(&mut self, serial: u64, held: Held) {
        self.held_bytes += held.bytes();
        self.added_since_poll += 1;
        if self.held.back().is_none_or(|(newest, _)| *newest <= serial) {
            return self.held.push_back((serial, held));
        }
        let position = self.held.partition_point(|(other, _)| *other <= serial);
        self.held.insert(position, (serial, held));
    }

    /// Takes one thing that was needed only up to `serial`.
    #[inline]
    pub(super) fn pop_until(
        &mut self,
        serial: u64,
        may_release: impl Fn(&Held) -> bool,
    ) -> Option<Held> {
        if let Some(marker) = self.pop_marker_until(serial) {
            return Some(Held::Marker(marker));
        }
        (self.held.front()).filter(|(at, held)| *at <= serial && may_release(held))?;
        let (_, held) = self.held.pop_front()?;
        self.held_bytes -= held.bytes();
        Some(held)
    }

    #[inline]
    pub(super) fn pop_marker_until(&mut self, serial: u64) -> Option<Arc<dyn Marker>> {
        self.markers.front().filter(|(at, _)| *at <= serial)?;
        self.markers.pop_front().map(|(_, marker)| marker)
    }

    #[inline]
    pub(super) fn add_marker(&mut self, serial: u64, marker: Arc<dyn Marker>) {
        self.markers.push_back((serial, marker));
        self.added_since_poll += 1;
    }

    /// The earliest marker that is done only when the work at `serial` is.
    #[inline]
    pub(super) fn marker_after(&self, serial: u64) -> Option<(u64, Arc<dyn Marker>)> {
        let newest = self.markers.back()?;
        if newest.0 == serial {
            return Some(newest.clone());
        }
        self.markers
            .get(self.markers.partition_point(|(at, _)| *at < serial))
            .cloned()
    }
}
