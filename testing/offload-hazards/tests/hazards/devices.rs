//! More than one device, and more than one context.

use std::thread;

use anyhow::Result;
use offload::ErrorKind::InvalidInput;
use offload::cpu;

use crate::rig::{Rig, assert_fails, create_context, launch_saxpy, load_saxpy, run_saxpy};
use crate::targets::EVERY_VENDOR;

fn resources_of_another_context_are_refused(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let other = create_context(&device)?;
    let other_queue = other.queue()?;
    let ours = queue.alloc::<f32>(1)?;
    let mut theirs = other_queue.alloc::<f32>(1)?;
    let launch = |kernel, y: &mut _| launch_saxpy(&queue, &kernel, 1.0, &ours, y);

    let result = launch(load_saxpy(&device)?, &mut theirs);
    assert_fails(result, InvalidInput, &["argument 2", "another context"]);
    let result = launch(load_saxpy(&other)?, &mut queue.alloc(1)?);
    assert_fails(result, InvalidInput, &["the kernel"]);
    let result = queue.fill(&mut theirs, 0.0);
    assert_fails(result, InvalidInput, &["another context"]);
    assert_fails(queue.download(&theirs), InvalidInput, &["another context"]);
    let events = [&queue, &other_queue].map(|queue| queue.event().unwrap());
    let result = events[1].duration_since(&events[0]);
    assert_fails(result, InvalidInput, &["different contexts"]);
    Ok(())
}

on_every_device!(resources_of_another_context_are_refused);

fn two_devices_can_be_used_and_dropped_in_turn_from_fresh_threads(rig: &Rig) -> Result<()> {
    let devices = [rig.device(0)?, rig.device(1)?];
    for device in devices.iter().chain(&devices) {
        thread::scope(|scope| scope.spawn(|| run_saxpy(device)).join()).unwrap()?;
        run_saxpy(device)?;
    }
    for device in devices {
        thread::spawn(|| device.close()).join().unwrap()?;
    }
    Ok(())
}

fn copies_between_devices_are_ordered_on_both_sides(rig: &Rig) -> Result<()> {
    for peer_access in [true, false] {
        let rig = &rig.with(|builder| builder.peer_access(peer_access));
        let (device, here) = rig.open()?;
        let there = rig.device(1)?.queue()?;
        let host = cpu::Device::host().context()?.queue()?;
        for other in [&*there, &*host] {
            for copier in [&*here, other] {
                let mut ours = here.alloc(1000)?;
                let mut theirs = other.alloc(1000)?;
                let mut pinned = device.alloc_pinned(1000)?;
                here.fill(&mut ours, 1u32)?;
                copier.copy(&mut theirs, &ours)?;
                here.fill(&mut ours, 2)?;
                copier.copy(&mut pinned, &theirs)?;
                other.fill(&mut theirs, 3)?;
                copier.copy(&mut ours, &theirs)?;
                drop(theirs);
                assert_eq!(pinned.read()?, [1; 1000]);
                assert_eq!(here.download(&ours)?, [3; 1000]);
            }
        }
    }
    Ok(())
}

fn copies_between_vendors_are_ordered_on_both_sides(rig: &Rig) -> Result<()> {
    let here = rig.queue()?;
    for vendor in EVERY_VENDOR {
        let sim = (vendor.builder)().build();
        let there = (vendor.devices)(sim.path())?[0].queue()?;
        for copier in [&*here, &*there] {
            let mut ours = here.alloc(1000)?;
            let mut theirs = there.alloc(1000)?;
            here.fill(&mut ours, 1u32)?;
            copier.copy(&mut theirs, &ours)?;
            here.fill(&mut ours, 2)?;
            there.fill(theirs.slice_mut(500..)?, 3)?;
            copier.copy(&mut ours, theirs)?;
            assert_eq!(here.download(&ours)?, [[1; 500], [3; 500]].concat());
        }
        here.synchronize()?;
        drop(there);
        sim.assert_clean();
    }
    Ok(())
}

on_simulators!(
    two_devices_can_be_used_and_dropped_in_turn_from_fresh_threads,
    copies_between_devices_are_ordered_on_both_sides,
    copies_between_vendors_are_ordered_on_both_sides,
);
