//! The ways in which the host learns that work is done.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use offload::{ErrorKind, Fence};

use super::compare::{refused, same};
use super::rig::{Rig, STALL, stall, words};

cases![
    waited_for,
    polled,
    awaited,
    awaited_download,
    timed,
    idle_queue,
    timed_events,
    callbacks_in_order,
    calls_inside_callbacks
];

/// Longer than any healthy device takes.
const PATIENCE: Duration = Duration::from_secs(10);

/// Checks that `wait` returns only after the work before a fence, and that the work was done.
fn covers_earlier_work(rig: &Rig, wait: impl FnOnce(Fence) -> Result<()>) -> Result<()> {
    let (values, ran) = (words(1000), Arc::new(AtomicBool::new(false)));
    let buffer = rig.queue.upload(&values)?;
    stall(&rig.queue)?;
    let flag = Arc::clone(&ran);
    rig.queue
        .callback(move || flag.store(true, Ordering::Release))?;
    let fence = rig.queue.fence()?;
    wait(fence.clone())?;
    ensure!(
        ran.load(Ordering::Acquire),
        "the wait ended before the work did"
    );
    ensure!(fence.is_done()?, "the fence is not done after the wait");
    same("the work", &rig.queue.download(&buffer)?, &values)
}

fn poll_until(done: impl Fn() -> offload::Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !done()? {
        ensure!(
            start.elapsed() < PATIENCE,
            "still not done after {PATIENCE:?}"
        );
        thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}

fn waited_for(rig: &Rig) -> Result<()> {
    covers_earlier_work(rig, |fence| Ok(fence.wait()?))
}

fn polled(rig: &Rig) -> Result<()> {
    covers_earlier_work(rig, |fence| poll_until(|| fence.is_done()))
}

fn awaited(rig: &Rig) -> Result<()> {
    covers_earlier_work(rig, |fence| Ok(pollster::block_on(fence)?))
}

fn awaited_download(rig: &Rig) -> Result<()> {
    let values = words(1000);
    let mut buffer = rig.queue.upload(&values)?;
    stall(&rig.queue)?;
    let download = rig.queue.download_async(&buffer)?;
    rig.queue.fill(&mut buffer, 0)?;
    same("the download", &pollster::block_on(download)?, &values)
}

fn timed(rig: &Rig) -> Result<()> {
    // The queue cannot go on until `gate` is dropped.
    let (gate, closed) = mpsc::channel::<()>();
    rig.queue
        .callback(move || _ = closed.recv_timeout(PATIENCE))?;
    let (held, start) = (rig.queue.fence()?, Instant::now());
    ensure!(
        !held.wait_timeout(STALL)?,
        "a fence was done while its queue was held up"
    );
    ensure!(
        start.elapsed() >= STALL,
        "a wait for {STALL:?} gave up early"
    );
    ensure!(
        !rig.queue.is_idle()?,
        "a queue was idle while it was held up"
    );
    drop(gate);

    covers_earlier_work(rig, |fence| {
        ensure!(
            fence.wait_timeout(PATIENCE)?,
            "still not done after {PATIENCE:?}"
        );
        Ok(())
    })
}

fn idle_queue(rig: &Rig) -> Result<()> {
    ensure!(rig.queue.is_idle()?, "a new queue is not idle");
    covers_earlier_work(rig, |_| poll_until(|| rig.queue.is_idle()))?;
    covers_earlier_work(rig, |_| Ok(rig.queue.synchronize()?))
}

fn timed_events(rig: &Rig) -> Result<()> {
    const COPIES: u32 = 16;
    const BYTES: usize = 8 << 20;
    /// No memory is that fast. With the host's clock as the upper bound, it shows up a wrong unit.
    const LEAST_PER_COPY: Duration = Duration::from_micros(1);

    let (source, mut target) = (
        rig.queue.alloc_zeroed::<u8>(BYTES)?,
        rig.queue.alloc(BYTES)?,
    );
    let clock = Instant::now();
    stall(&rig.queue)?;
    let start = rig.queue.event()?;
    (0..COPIES).try_for_each(|_| rig.queue.copy(&mut target, &source))?;
    let end = rig.queue.event()?;
    let (on_device, on_host) = (end.duration_since(&start)?, clock.elapsed());
    ensure!(
        (LEAST_PER_COPY * COPIES..=on_host).contains(&on_device),
        "{COPIES} copies of {BYTES} bytes took {on_device:?}, within {on_host:?} on the host"
    );
    let backwards = start.duration_since(&end)?;
    ensure!(
        backwards.is_zero(),
        "the first event is {backwards:?} after the second"
    );
    Ok(start.close().and(end.close())?)
}

fn callbacks_in_order(rig: &Rig) -> Result<()> {
    let (sender, calls) = mpsc::channel();
    let mut buffer = rig.queue.alloc::<u32>(1000)?;
    for number in 0..50 {
        let sender = sender.clone();
        rig.queue.fill(&mut buffer, number)?;
        rig.queue.callback(move || _ = sender.send(number))?;
    }
    same("the last fill", &rig.queue.download(&buffer)?, &[49; 1000])?;
    same(
        "the calls",
        &Vec::from_iter(calls.try_iter()),
        &Vec::from_iter(0..50),
    )
}

/// Drivers forbid calls from a callback, so ours are refused and the drops are put off.
fn calls_inside_callbacks(rig: &Rig) -> Result<()> {
    let (sender, result) = mpsc::channel();
    let (device, pinned) = (rig.device.clone(), rig.device.alloc_pinned::<u32>(1000)?);
    rig.queue.callback(move || {
        drop(pinned);
        _ = sender.send(device.alloc::<u32>(1).map(drop));
    })?;
    rig.queue.synchronize()?;
    refused("an allocation", result.try_recv()?, ErrorKind::InCallback)
}
