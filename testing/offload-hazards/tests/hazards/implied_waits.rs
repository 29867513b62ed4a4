//! Calls that wait for work which they were not given.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use offload::cpu;

use crate::rig::{Rig, used_bytes};

const MOMENT: Duration = Duration::from_millis(20);

fn a_callback_waits_for_the_work_before_it(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let stall = rig.stall(&queue);
    let (sender, ran) = mpsc::channel();
    queue.fill(queue.alloc(8)?, 0u8)?;
    queue.callback(move || _ = sender.send(()))?;
    assert!(ran.recv_timeout(MOMENT).is_err());
    drop(stall);
    queue.synchronize()?;
    assert_eq!(ran.try_recv(), Ok(()));
    Ok(())
}

on_every_device!(a_callback_waits_for_the_work_before_it);

fn closing_a_buffer_waits_for_its_work(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut buffer = queue.alloc(8)?;
    queue.fill(&mut buffer, 0u8)?;
    buffer.close()?;
    assert_eq!(used_bytes(&device), 0);
    Ok(())
}

fn a_duration_waits_for_both_of_its_events(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let queues = [first, device.queue()?];
    let buffers = queues.each_ref().map(|queue| queue.alloc::<u8>(8).unwrap());
    for (queue, buffer) in queues.iter().zip(buffers) {
        queue.fill(buffer, 0)?;
    }
    let [earlier, later] = queues.each_ref().map(|queue| queue.event().unwrap());
    later.duration_since(&earlier)?;
    assert_eq!(used_bytes(&device), 0);
    Ok(())
}

fn a_copy_between_buffers_of_another_device_follows_the_queues_earlier_work(
    rig: &Rig,
) -> Result<()> {
    let queue = rig.queue()?;
    let host = cpu::Device::host().context()?;
    let target = host.alloc_pinned::<u8>(8)?;
    let source = host.alloc_pinned::<u8>(8)?;
    let ran = Arc::new(AtomicBool::new(false));
    let witness = Arc::clone(&ran);
    queue.fill(queue.alloc(8)?, 0u8)?;
    queue.callback(move || witness.store(true, Ordering::Relaxed))?;
    queue.copy(target, &source)?;
    assert!(ran.load(Ordering::Relaxed));
    Ok(())
}

on_simulators!(
    closing_a_buffer_waits_for_its_work,
    a_duration_waits_for_both_of_its_events,
    a_copy_between_buffers_of_another_device_follows_the_queues_earlier_work,
);

fn a_free_in_the_order_of_a_dropped_queue_is_waited_for(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let ordered = queue.alloc_ordered::<u8>(8)?;
    drop((queue, ordered));
    let calls = rig.sim().calls();
    let calls = calls.in_order();
    let mut from_the_free = calls.iter().skip_while(|call| *call != "cuMemFreeAsync");
    assert!(from_the_free.any(|call| call == "cuStreamSynchronize"));
    Ok(())
}

fn another_device_copies_a_buffer_directly_only_while_no_graph_can_write_it(
    rig: &Rig,
) -> Result<()> {
    let queue = rig.queue()?;
    let other = rig.device(1)?.queue()?;
    let mut recorded = queue.alloc::<u8>(8)?;
    let mut target = other.alloc(8)?;
    let mut direct_copies_after = |source: &offload::Buffer<u8>| {
        other.copy(&mut target, source).unwrap();
        other.synchronize().unwrap();
        rig.sim().calls().count("cuMemcpyPeerAsync")
    };
    let mut recording = queue.record();
    recording.copy(&mut recorded, queue.alloc(8)?)?;
    assert_eq!(direct_copies_after(&recorded), 0);
    drop((recording, recorded));
    assert_eq!(direct_copies_after(&queue.alloc(8)?), 1);
    Ok(())
}

on_cuda!(
    a_free_in_the_order_of_a_dropped_queue_is_waited_for,
    another_device_copies_a_buffer_directly_only_while_no_graph_can_write_it,
);

fn dropping_a_queue_waits_for_the_thread_that_runs_its_callbacks(rig: &Rig) -> Result<()> {
    struct Lingering(mpsc::Sender<()>);

    impl Drop for Lingering {
        fn drop(&mut self) {
            thread::sleep(MOMENT);
            _ = self.0.send(());
        }
    }

    thread_local!(static LOCAL: OnceCell<Lingering> = const { OnceCell::new() });
    let queue = rig.queue()?;
    let (sender, ended) = mpsc::channel();
    let linger = move || LOCAL.with(|local| drop(local.set(Lingering(sender))));
    queue.callback(linger)?;
    drop(queue);
    assert_eq!(ended.try_recv(), Ok(()));
    Ok(())
}

// On CUDA, that thread is the driver's.
run_on!(dropping_a_queue_waits_for_the_thread_that_runs_its_callbacks, hsa: Some(&HSA), ze: Some(&ZE),
    old_ze: Some(&OLD_ZE), cpu: None);

fn closing_an_event_waits_for_it(rig: &Rig) -> Result<()> {
    let (device, stream) = rig.open()?;
    stream.fill(stream.alloc(8)?, 0u8)?;
    stream.event()?.close()?;
    assert_eq!(used_bytes(&device), 0);
    Ok(())
}

on_cuda!(closing_an_event_waits_for_it);
