//! Fails each call in turn, on the paths that only HSA has.

use hsa::{Launch, Priority, Result, Runtime};
use offload_kernels::conformance;
use offload_sim::{Simulator, Sweep};

use crate::rig;

fn scenario(sim: &Simulator) -> Result<()> {
    let runtime = rig::start(sim)?;
    let queue = runtime
        .device(0)?
        .context()?
        .queue_with_priority(Priority::High)?;
    let add_one = rig::find(
        queue.context(),
        conformance::HSACO_GFX90A,
        conformance::ONE_ITEM,
    )?;
    let mut total = queue.context().register(vec![0])?;
    let start = queue.event()?;
    for _ in 0..5 {
        // SAFETY: the one group updates total[0].
        unsafe { queue.launch(&add_one, Launch::linear(1, 1), (&mut total,)) }?;
    }
    let mut theirs = runtime.device(1)?.context()?.alloc(1)?;
    queue.copy(&mut theirs, &total)?;
    queue.copy(&mut total, theirs)?;
    queue.event()?.duration_since(&start)?;
    assert_eq!(total.into_vec()?, [5]);
    Ok(())
}

#[test]
fn through_priorities_a_full_ring_locked_memory_and_grants() {
    let report = Sweep::new(rig::builder().hsa_queue_sizes(4, 4))
        .second_failures(1)
        .after(|sim| drop(rig::start(sim)))
        .run(scenario);
    for function in [
        "hsa_amd_queue_set_priority",
        "hsa_amd_agents_allow_access",
        "hsa_amd_memory_lock",
    ] {
        assert!(report.failed.contains(function), "{report}");
    }
    assert!(
        report
            .called
            .iter()
            .all(|name| Runtime::FUNCTIONS.contains(&name.as_str())),
        "{report}"
    );
}
