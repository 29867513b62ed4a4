//! Which devices are peers, with every backend in one process.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

use offload::{Device, Result, cuda, hsa, ze};
use offload_sim::Builder;

#[test]
fn only_another_device_of_the_same_backend_can_be_a_peer() -> Result<()> {
    for possible in [true, false] {
        let [nvidia, amd, intel] = [Builder::cuda(), Builder::hsa(), Builder::ze().ze_drivers(1)]
            .map(|builder| builder.devices(2).peer_access(possible).build());
        let mut devices = vec![Device::named("cpu")?];
        // SAFETY: each library is that vendor's simulated driver.
        unsafe {
            devices.extend(
                cuda::Driver::open(nvidia.path())?
                    .devices()
                    .map(Device::from),
            );
            devices.extend(hsa::Runtime::open(amd.path())?.devices().map(Device::from));
            devices.extend(ze::Loader::open(intel.path())?.devices().map(Device::from));
        }
        assert_eq!(devices.len(), 7);
        for device in &devices {
            for peer in &devices {
                let are_siblings = device != peer && device.info().backend == peer.info().backend;
                assert_eq!(
                    device.can_access_peer(peer)?,
                    possible && are_siblings,
                    "{device}, {peer}"
                );
            }
        }
    }
    Ok(())
}
