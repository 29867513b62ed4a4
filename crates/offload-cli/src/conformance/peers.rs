//! Copies to and from the machine's other devices.

use anyhow::{Context, Result};
use offload::{Device, ErrorKind};

use super::compare::{refused, same};
use super::memory::Memory;
use super::rig::{Rig, floats, stall, words};
use super::{expect_healthy, skip};

cases![same_backend, other_backends];

const LEN: usize = 5003;

fn same_backend(rig: &Rig) -> Result<()> {
    let backend = rig.device.info().backend;
    let is_peer = |other: &Device| other.info().backend == backend && other != rig.device;
    with_peers(rig, is_peer, &format!("there is no other {backend} device"))
}

fn other_backends(rig: &Rig) -> Result<()> {
    let is_peer = |other: &Device| other.info().backend != rig.device.info().backend;
    with_peers(rig, is_peer, "no other backend has a device")
}

/// Takes one peer of each backend, which keeps the suite linear in the number of devices.
fn with_peers(rig: &Rig, is_peer: impl Fn(&Device) -> bool, otherwise: &str) -> Result<()> {
    let mut peers: Vec<_> = Device::all().into_iter().filter(is_peer).collect();
    peers.dedup_by_key(|peer| peer.info().backend);
    if peers.is_empty() {
        return skip(otherwise);
    }
    for peer in peers {
        let name = format!("with {peer}");
        exchange(rig, &peer)
            .and_then(|()| expect_healthy(peer.context()?))
            .and_then(|()| Ok(peer.close()?))
            .context(name)?;
    }
    Ok(())
}

fn exchange(rig: &Rig, peer: &Device) -> Result<()> {
    let (ours, theirs) = (&rig.queue, &peer.queue()?);
    let mut local = ours.alloc(LEN)?;
    for (kind, mut remote) in Memory::of_each_kind(theirs, peer, LEN)? {
        let values = floats(LEN);
        stall(theirs)?;
        theirs.copy_from_slice(&mut remote, &values)?;
        ours.copy(&mut local, &remote)?;
        same(
            format!("from its {kind:?} memory"),
            &ours.download(&local)?,
            &values,
        )?;

        let values = floats(LEN);
        ours.copy_from_slice(&mut local, &values)?;
        ours.copy(&mut remote, &local)?;
        same(
            format!("to its {kind:?} memory"),
            &remote.contents(theirs)?,
            &values,
        )?;
    }

    // More than goes through the host at once.
    let values = words((9 << 20) / 4 + 1);
    let (mut remote, mut large) = (theirs.upload(&values)?, ours.alloc(values.len())?);
    ours.copy(&mut large, &remote)?;
    same("a large copy", &ours.download(&large)?, &values)?;
    refused(
        "a fill of its memory",
        ours.fill(&mut remote, 0),
        ErrorKind::InvalidInput,
    )
}
