//! A warm loop never calls the driver's allocator, and the pool holds little more than it needs.

use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::time::Duration;

use anyhow::Result;
use offload::{Argument, Buffer, Device, Queue, Source, Target};
use offload_sim::kind;

use crate::failed_work::fail_later;
use crate::rig::{Rig, assert_fails, eventually, used_bytes};
use crate::wakers::poll;

const MIB: usize = 1 << 20;

/// How often the driver has allocated and freed. On the CPU only the pool can tell, in part.
fn allocator_calls(rig: &Rig, device: &Device) -> [u64; 2] {
    let Some(sim) = rig.simulator() else {
        let stats = device.context().unwrap().pool_stats().unwrap();
        return [stats.misses, 0];
    };
    let (calls, vendor) = (sim.calls(), rig.vendor());
    let count = |[device, pinned]: [&str; 2]| {
        calls.count(device)
            + if pinned == device {
                0
            } else {
                calls.count(pinned)
            }
    };
    [
        [vendor.allocate, vendor.allocate_pinned],
        [vendor.free, vendor.free_pinned],
    ]
    .map(count)
}

/// The device memory that the driver has given out, or on the CPU the pool's count of it.
fn held_bytes(rig: &Rig, device: &Device) -> usize {
    let stats = device.context().unwrap().pool_stats().unwrap();
    let counted = stats.used_bytes + stats.idle_bytes;
    let in_ledger = |sim: &offload_sim::Simulator| sim.ledger().bytes(kind::DEVICE_MEMORY) as usize;
    assert!(rig.simulator().is_none_or(|sim| in_ledger(sim) == counted));
    counted
}

/// A buffer that the queue is to write at both ends.
fn busy(queue: &Queue, bytes: usize) -> Buffer<u8> {
    let mut buffer = queue.alloc(bytes).unwrap();
    queue.fill(buffer.slice_mut(..8).unwrap(), 1).unwrap();
    queue
        .fill(buffer.slice_mut(bytes - 8..).unwrap(), 1)
        .unwrap();
    buffer
}

#[track_caller]
fn assert_warm_after(
    rig: &Rig,
    device: &Device,
    cold: usize,
    warm: usize,
    mut round: impl FnMut(),
) {
    (0..cold).for_each(|_| round());
    let before = allocator_calls(rig, device);
    (0..warm).for_each(|_| round());
    assert_eq!(allocator_calls(rig, device), before);
}

fn a_large_temporary_is_allocated_once(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    assert_warm_after(rig, &device, 1, 100, || {
        drop(busy(&queue, 300 * MIB));
        queue.synchronize().unwrap();
    });
    assert_eq!(device.context()?.pool_stats()?.misses, 1);
    Ok(())
}

fn a_loop_that_never_waits_reuses_its_busy_temporary(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stall = rig.stall(&queue);
    assert_warm_after(rig, &device, 1, 5, || drop(busy(&queue, 16 * MIB)));
    drop(stall);
    assert_warm_after(rig, &device, 0, 100, || drop(busy(&queue, 16 * MIB)));
    assert!(held_bytes(rig, &device) <= 18 * MIB);
    let hits = || device.context().unwrap().pool_stats().unwrap().hits;
    assert_eq!(hits(), 105);
    drop(queue);
    assert_eq!(hits(), 105);
    Ok(())
}

fn a_loop_whose_phases_need_different_sizes_gets_warm(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    assert_warm_after(rig, &device, 3, 3, || {
        for (count, bytes) in [(300, MIB), (1, 300 * MIB), (3, 90 * MIB), (50, 3000)] {
            drop(Vec::from_iter(
                (0..count).map(|_| device.alloc::<u8>(bytes).unwrap()),
            ));
        }
    });
    let held = held_bytes(rig, &device);
    assert!(held <= 375 * MIB + 65 * MIB, "{held}");
    Ok(())
}

fn blocks_are_split_and_merged(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let whole = device.alloc::<u8>(65 * MIB)?.as_raw();
    assert_warm_after(rig, &device, 0, 1, || {
        let parts = [(); 16].map(|()| device.alloc::<u8>(4 * MIB).unwrap());
        let starts = parts.each_ref().map(Buffer::as_raw);
        assert!(starts.is_sorted_by(|a, b| a + 4 * MIB as u64 <= *b && b % 256 == 0));
        let found = device.context().unwrap().allocation_at(starts[5] + 9);
        let found = found.unwrap().map(|it| (it.base, it.bytes));
        assert_eq!(found, Some((starts[5], 4 * MIB)));
        drop(parts);
        assert_eq!(device.alloc::<u8>(65 * MIB).unwrap().as_raw(), whole);
    });
    Ok(())
}

/// Each trace makes 1,600 allocations of 1 to 32 MiB after 160 cold ones, with and without waits.
fn varying_sizes_seldom_miss_and_hold_little_more_than_their_peak(rig: &Rig) -> Result<()> {
    /// Given the round and two random sizes: the size to allocate, and how many buffers stay live.
    type Trace = fn(usize, usize, usize) -> (usize, usize);
    let traces: [(&str, Trace); 4] = [
        ("one size a round", |_, of_round, _| (of_round, 0)),
        ("any sizes", |_, _, any| (any, 0)),
        ("random lifetimes", |_, _, any| (any, 24)),
        ("growing", |round, _, _| (MIB + round * 31 * MIB / 220, 0)),
    ];
    for (name, trace) in traces {
        for waits in [false, true] {
            let rig = &rig.fresh();
            let (device, queue) = rig.open()?;
            let mut random = fastrand::Rng::with_seed(7);
            let (mut live, mut peak, mut cold) = (Vec::new(), 0, 0);
            for round in 0..220 {
                if round == 20 {
                    cold = allocator_calls(rig, &device)[0];
                }
                let (of_round, mut kept) = (random.usize(MIB..=32 * MIB), 0);
                for _ in 0..8 {
                    let bytes;
                    (bytes, kept) = trace(round, of_round, random.usize(MIB..=32 * MIB));
                    live.push(queue.alloc::<u8>(bytes)?);
                }
                for buffer in live.iter_mut().rev().take(8) {
                    queue.fill(buffer.slice_mut(..4)?, 0)?;
                }
                peak = peak.max(live.iter().map(Buffer::len).sum());
                if round % 4 == 3 {
                    let held = held_bytes(rig, &device);
                    let bound = peak / 4 * 5 + 96 * MIB;
                    assert!(held <= bound, "{name}, {waits}: {held} for {peak}");
                }
                random.shuffle(&mut live);
                live.truncate(kept);
                if waits {
                    queue.synchronize()?;
                }
            }
            let misses = allocator_calls(rig, &device)[0] - cold;
            assert!(misses < 16, "{name}, {waits}: {misses} misses");
        }
    }
    Ok(())
}

/// The simulators report any two fills or copies that overlap and are not ordered.
fn blocks_that_queues_split_and_merge_keep_their_contents(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let queues = [device.queue()?, device.queue()?];
    let mut random = fastrand::Rng::with_seed(1);
    let mut live = Vec::<(Buffer<u8>, u8)>::new();
    for tag in 0..=u8::MAX {
        let own = &queues[usize::from(random.u8(..4) == 0)];
        let [first, last] = [(); 2].map(|()| if random.u8(..5) > 0 { own } else { &queues[1] });
        let mut buffer = own.alloc(random.usize(MIB / 2..3 * MIB))?;
        first.fill(&mut buffer, tag)?;
        live.push((buffer, tag));
        if live.len() > 6 {
            let (buffer, tag) = live.swap_remove(random.usize(..live.len()));
            if random.u8(..8) == 0 {
                assert!(last.download(&buffer)? == vec![tag; buffer.len()]);
            }
        }
    }
    drop((live, queues));
    device.context()?.trim_pool()?;
    assert_eq!(held_bytes(rig, &device), 0);
    Ok(())
}

fn another_queue_waits_for_the_work_that_reused_memory_still_has(rig: &Rig) -> Result<()> {
    // The same block, and parts of it.
    for bytes in [8 * MIB, 3 * MIB] {
        let rig = &rig.fresh();
        let (device, own) = rig.open()?;
        let (reader, writer) = (device.queue()?, device.queue()?);
        let mut seen = device.alloc::<u8>(8)?;
        let stall = rig.stall(&own);
        let address = busy(&own, 8 * MIB).as_raw();
        let mut reused = own.alloc::<u8>(bytes)?;
        assert_eq!(reused.as_raw(), address);
        reader.copy(&mut seen, reused.slice(..8)?)?;
        writer.fill(reused.slice_mut(..8)?, 2)?;
        let address = busy(&own, 8 * MIB).as_raw();
        let others = [device.alloc::<u8>(8 * MIB)?, reader.alloc(8 * MIB)?];
        assert!(others.iter().all(|other| other.as_raw() != address));
        drop(stall);
        assert_eq!(writer.download(reused.slice(..8)?)?, [2; 8]);
        assert_eq!(reader.download(&seen)?, [1; 8]);
    }
    Ok(())
}

fn pinned_memory_is_reused_and_still_starts_as_zeros(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    for bytes in [100, 3 * MIB] {
        assert_warm_after(rig, &device, 1, 3, || {
            let mut pinned = device.alloc_pinned::<u8>(bytes).unwrap();
            assert!(pinned.read().unwrap() == vec![0; bytes]);
            queue
                .fill(pinned.slice_mut(bytes - 8..).unwrap(), 7)
                .unwrap();
            pinned.write().unwrap()[0] = 7;
        });
    }
    let context = device.context()?;
    assert!(context.pool_stats()?.pinned_bytes >= 3 * MIB);
    drop(queue);
    context.trim_pool()?;
    assert_eq!(context.pool_stats()?.pinned_bytes, 0);
    Ok(())
}

fn asynchronous_downloads_share_their_pinned_memory(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let values = Vec::from_iter(0..1100u32);
    let (source, mut start) = (queue.upload(&values)?, 0);
    assert_warm_after(rig, &device, 1, 20, || {
        start += 1;
        let part = source.slice(start..start + 1000).unwrap();
        let mut download = queue.download_async(part).unwrap();
        queue.synchronize().unwrap();
        let arrived = poll(&mut download, Waker::noop()).map(Result::unwrap);
        assert_eq!(arrived, Poll::Ready(values[start..][..1000].to_vec()));
    });
    Ok(())
}

fn reused_pinned_memory_has_to_be_lent_to_a_graph_again(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let source = queue.upload(&[1u8; 8])?;
    let mut addresses = Vec::new();
    for _ in 0..2 {
        let mut pinned = device.alloc_pinned(8)?;
        addresses.push(pinned.as_raw());
        let mut recording = queue.record();
        recording.copy(&mut pinned, source.view())?;
        let graph = recording.finish()?;
        assert_fails(
            queue.replay(&graph),
            offload::ErrorKind::InvalidInput,
            &["lend"],
        );
        queue.replay_with(&graph, [Argument::in_out(pinned.view_mut())])?;
        drop(pinned);
        graph.close()?;
    }
    assert_eq!(addresses[0], addresses[1]);
    Ok(())
}

on_every_device!(
    a_large_temporary_is_allocated_once,
    a_loop_that_never_waits_reuses_its_busy_temporary,
    a_loop_whose_phases_need_different_sizes_gets_warm,
    blocks_are_split_and_merged,
    varying_sizes_seldom_miss_and_hold_little_more_than_their_peak,
    blocks_that_queues_split_and_merge_keep_their_contents,
    another_queue_waits_for_the_work_that_reused_memory_still_has,
    pinned_memory_is_reused_and_still_starts_as_zeros,
    asynchronous_downloads_share_their_pinned_memory,
    reused_pinned_memory_has_to_be_lent_to_a_graph_again,
);

fn a_poll_frees_nothing(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = device.context()?;
    let frees = || allocator_calls(rig, &device)[1];
    let poll_until_idle = || {
        let (fence, before) = (queue.fence().unwrap(), frees());
        eventually(|| {
            rig.sim().run_pending();
            fence.is_done().unwrap() && queue.is_idle().unwrap()
        });
        assert_eq!(frees(), before);
    };
    drop(busy(&queue, 300 * MIB));
    poll_until_idle();
    assert_eq!(used_bytes(&device), 0);

    let (pooled, shared) = (busy(&queue, MIB), device.alloc_shared::<u8>(8)?);
    let owned = device.alloc_shared::<u8>(8)?;
    context.set_pool_limit(0)?;
    let unpooled = busy(&queue, MIB);
    let drops: [Box<dyn FnOnce()>; 4] = [
        Box::new(|| queue.fill(pooled, 0).unwrap()),
        Box::new(|| queue.fill(unpooled, 0).unwrap()),
        Box::new(|| queue.fill(shared, 0).unwrap()),
        Box::new(|| queue.callback(|| drop(owned)).unwrap()),
    ];
    for drop_while_busy in drops {
        drop_while_busy();
        poll_until_idle();
        let before = frees();
        queue.synchronize()?;
        assert_eq!(frees(), before + 1);
    }
    Ok(())
}

fn a_full_device_finds_room_between_live_buffers(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.memory(24 * MIB as u64));
    let device = rig.device(0)?;
    drop(device.alloc::<u8>(23 * MIB)?);
    let _large = device.alloc::<u8>(2 * MIB)?;
    assert!(held_bytes(rig, &device) > 23 * MIB);
    device.alloc::<u8>(MIB)?;
    Ok(())
}

on_simulators!(
    a_poll_frees_nothing,
    a_full_device_finds_room_between_live_buffers
);

fn the_failure_of_its_last_owner_does_not_spoil_reused_memory(rig: &Rig) -> Result<()> {
    let (device, failing) = rig.open()?;
    let other = device.queue()?;
    let fail = fail_later(&failing);
    let address = busy(&failing, 64).as_raw();
    let mut reused = failing.alloc(64)?;
    assert_eq!(reused.as_raw(), address);
    other.fill(&mut reused, 2u8)?;
    drop(fail);
    assert_eq!(other.download(&reused)?, [2; 64]);
    Ok(())
}

on_every_device!(the_failure_of_its_last_owner_does_not_spoil_reused_memory);

fn a_small_buffer_is_never_cut_from_memory_of_four_gibibytes(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.memory(16 << 30));
    let device = rig.device(0)?;
    let huge = device.alloc::<u8>(5 << 30)?.as_raw();
    let _most = device.alloc::<u8>(4 << 30)?;
    let address = device.alloc::<u8>(1 << 30)?.as_raw();
    assert!(!(huge..huge + (5 << 30)).contains(&address));
    Ok(())
}

run_on!(a_small_buffer_is_never_cut_from_memory_of_four_gibibytes, ze: Some(&ZE));

fn growing_does_not_wait_for_a_callback(rig: &Rig) -> Result<()> {
    let (_, queue) = rig.open()?;
    let (open, gate) = mpsc::channel();
    let (tell, was_opened) = mpsc::channel();
    queue.callback(move || _ = tell.send(gate.recv_timeout(Duration::from_secs(20)).is_ok()))?;
    drop(busy(&queue, 200 * MIB));
    let _larger = queue.alloc::<u8>(300 * MIB)?;
    _ = open.send(());
    queue.synchronize()?;
    assert!(was_opened.recv()?);
    Ok(())
}

on_every_device!(growing_does_not_wait_for_a_callback);
