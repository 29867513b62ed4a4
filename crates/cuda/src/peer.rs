//! Peer access, without which a copy between two GPUs goes through the host.

use std::sync::{Arc, Mutex, Weak};

use cuda_sys::CUresult;
use offload_core::backend::{Health, lock};

use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, Result};

/// The contexts to which one context has already tried to open access.
#[derive(Debug, Default)]
pub(crate) struct Peers(Mutex<Vec<Weak<Health>>>);

impl RawContext {
    /// Lets this context, which is current, reach the memory of `peer`.
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        peer.health.check()?;
        if !self.device.can_access_peer(peer.device)? {
            let (own, other) = (self.device.info(), peer.device.info());
            let message = format!("{own} has no peer access to {other}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: `peer` is a live context of the same driver, or the check above would have failed.
        unsafe {
            call!(
                self,
                cuCtxEnablePeerAccess(peer.raw, 0),
                allow = [CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED]
            )
        }
        .map(drop)
    }

    /// Enables peer access before the first copy to or from `peer`. The copy works without it, so
    /// only the loss of this context is an error. The devices may have no link, or too many peers.
    pub fn prepare_peer_copy(&self, peer: &Self) -> Result<()> {
        let (mut tried, identity) = (lock(&self.peers.0), Arc::downgrade(&peer.health));
        if peer.device == self.device || tried.iter().any(|it| it.ptr_eq(&identity)) {
            return Ok(());
        }
        tried.retain(|it| it.strong_count() > 0);
        tried.push(identity);
        self.enable_peer_access(peer)
            .or_else(|_| self.health.check())
    }
}
