//! HSA's runtime is started once per user, and at zero every handle in the process dies.

use anyhow::Result;
use offload::ErrorKind::Unavailable;
use offload_sim::Mode;

use crate::rig::{Rig, assert_fails, run_saxpy};

const OUT_OF_RESOURCES: u32 = 0x1008;

fn no_call_follows_a_failed_start(rig: &Rig) -> Result<()> {
    rig.sim().fail("hsa_init", Mode::Once, OUT_OF_RESOURCES);
    for _ in 0..2 {
        assert_fails(rig.devices(), Unavailable, &["no AMD GPU", "/dev/kfd"]);
    }
    assert_eq!(rig.sim().calls().in_order(), ["hsa_init"]);
    Ok(())
}

fn either_of_two_users_can_leave_while_the_other_works(rig: &Rig) -> Result<()> {
    let sim = rig.sim();
    sim.add_hsa_user();
    for _ in 0..2 {
        let device = rig.device(0)?;
        run_saxpy(&device)?;
        device.close()?;
    }
    assert_eq!(sim.hsa_users(), 2);
    assert_eq!(sim.calls().count("hsa_shut_down"), 0);

    let queue = rig.queue()?;
    let values = queue.upload(&[1, 2])?;
    // SAFETY: that user was added above.
    unsafe { sim.remove_hsa_user() };
    assert_eq!(queue.download(values)?, [1, 2]);
    Ok(())
}

on_hsa!(
    no_call_follows_a_failed_start,
    either_of_two_users_can_leave_while_the_other_works,
);
