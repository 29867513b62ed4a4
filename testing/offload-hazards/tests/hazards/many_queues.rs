//! Ordering and reclaiming hold with more queues than a buffer lists or an allocation polls.

use std::sync::mpsc;

use anyhow::Result;
use offload::ErrorKind::Panicked;
use offload::{Device, Queue};

use crate::rig::{Rig, assert_fails, launch_saxpy, load_saxpy, used_bytes};

const QUEUES: usize = 40;

fn queues(device: &Device) -> Vec<Queue> {
    (0..QUEUES).map(|_| device.queue().unwrap()).collect()
}

fn many_queues_take_turns_to_write_and_all_read_in_between(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let queues = queues(&device);
    let saxpy = load_saxpy(&device)?;
    let one = first.upload(&[1.0])?;
    let mut total = first.upload(&[0.0])?;
    let mut copies = Vec::from_iter((0..2 * QUEUES).map(|_| first.alloc(1).unwrap()));
    for round in copies.chunks_mut(QUEUES) {
        for queue in &queues {
            launch_saxpy(queue, &saxpy, 1.0, &one, &mut total)?;
        }
        for (queue, copy) in queues.iter().zip(round) {
            queue.copy(copy, &total)?;
        }
    }
    drop((total, one, saxpy));
    let _reuses_what_was_freed = [(); 2].map(|()| first.upload(&[-1f32]).unwrap());
    for (index, copy) in copies.iter().enumerate() {
        assert_eq!(
            first.download(copy)?,
            [((index / QUEUES + 1) * QUEUES) as f32]
        );
    }
    Ok(())
}

fn a_failed_write_by_the_last_of_many_queues_is_remembered_until_the_memory_is_reused(
    rig: &Rig,
) -> Result<()> {
    let (device, first) = rig.open()?;
    let queues = queues(&device);
    let mut buffer = first.alloc::<u8>(1)?;
    for queue in &queues {
        queue.fill(&mut buffer, 1)?;
    }
    let last = &queues[QUEUES - 1];
    let (fail, told_to_fail) = mpsc::channel::<()>();
    last.callback(move || panic!("{:?}", told_to_fail.recv()))?;
    last.fill(&mut buffer, 2)?;
    let overwriter = &queues[QUEUES - 2];
    overwriter.fill(&mut buffer, 3)?;
    drop(fail);
    _ = overwriter.synchronize();
    assert_fails(first.download(&buffer), Panicked, &["RecvError"]);

    let address = buffer.as_raw();
    drop((queues, buffer));
    let reused = first.upload(&[4u8])?;
    assert_eq!(reused.as_raw(), address);
    assert_eq!(first.download(&reused)?, vec![4]);
    Ok(())
}

on_every_device!(
    many_queues_take_turns_to_write_and_all_read_in_between,
    a_failed_write_by_the_last_of_many_queues_is_remembered_until_the_memory_is_reused,
);

fn a_write_waits_for_few_queues_however_many_wrote_before(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let mut buffer = device.alloc::<u8>(1)?;
    let batches = [(); 3].map(|()| queues(&device));
    let [_, second, third] = batches.each_ref().map(|queues| {
        let waits = || rig.sim().calls().count("cuStreamWaitEvent");
        let before = waits();
        for queue in queues {
            queue.fill(&mut buffer, 1).unwrap();
        }
        waits() - before
    });
    assert!(
        0 < third && third <= second,
        "{second} waits, and then {third}"
    );
    Ok(())
}

fn an_allocation_polls_few_queues_and_each_in_its_turn(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let queues = queues(&device);
    let buffers = Vec::from_iter(queues.iter().map(|_| device.alloc::<u8>(1).unwrap()));
    for (queue, buffer) in queues.iter().zip(buffers) {
        queue.fill(buffer, 0)?;
    }
    rig.sim().run_pending();
    let deferred_after_an_allocation = || {
        drop(device.alloc_shared::<u8>(1).unwrap());
        used_bytes(&device) / 256
    };
    assert_eq!([(); 3].map(|()| deferred_after_an_allocation()), [24, 8, 0]);
    Ok(())
}

fn an_allocation_waits_for_an_overfull_queue_out_of_turn(rig: &Rig) -> Result<()> {
    const MIB: usize = 1 << 20;
    let rig = &rig.with(|builder| builder.memory(24 * MIB as u64));
    let device = rig.device(0)?;
    let queues = queues(&device);
    for queue in &queues {
        queue.fill(device.alloc::<u8>(4 * MIB)?.slice_mut(..8)?, 0)?;
        drop(device.alloc_shared::<u8>(1)?);
        assert_eq!(used_bytes(&device), 0);
    }
    Ok(())
}

on_cuda!(
    a_write_waits_for_few_queues_however_many_wrote_before,
    an_allocation_polls_few_queues_and_each_in_its_turn,
    an_allocation_waits_for_an_overfull_queue_out_of_turn,
);
