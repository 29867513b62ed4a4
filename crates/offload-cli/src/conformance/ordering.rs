//! Work that conflicts across queues and threads, and must still run in order.

use std::sync::mpsc;
use std::thread;

use anyhow::{Result, anyhow};
use offload::Queue;

use super::compare::same;
use super::rig::{Rig, floats, stall, sums};

cases![
    read_after_write,
    write_after_read,
    write_after_write,
    back_and_forth,
    explicit_fence,
    host_write_waits,
    dropped_while_in_use,
    many_threads_on_one_queue,
    a_queue_per_thread,
];

const LEN: usize = 4099;

fn read_after_write(rig: &Rig) -> Result<()> {
    let (writer, reader, values) = (&rig.queue, &rig.device.queue()?, floats(LEN));
    let (input, mut doubled) = (writer.upload(&values)?, writer.alloc_zeroed(LEN)?);
    stall(writer)?;
    rig.add(writer, &mut doubled, &input, &input)?;
    same(
        "the read",
        &reader.download(&doubled)?,
        &sums(&values, &values),
    )
}

fn write_after_read(rig: &Rig) -> Result<()> {
    let (reader, writer, values) = (&rig.queue, &rig.device.queue()?, floats(LEN));
    let (mut input, mut doubled) = (reader.upload(&values)?, reader.alloc(LEN)?);
    reader.synchronize()?;
    stall(reader)?;
    rig.add(reader, &mut doubled, &input, &input)?;
    writer.fill(&mut input, 0.5)?;
    same("the write", &writer.download(&input)?, &[0.5; LEN])?;
    same(
        "the read",
        &reader.download(&doubled)?,
        &sums(&values, &values),
    )
}

fn write_after_write(rig: &Rig) -> Result<()> {
    let (first, second) = (&rig.queue, &rig.device.queue()?);
    let mut buffer = first.alloc::<u32>(LEN)?;
    stall(first)?;
    first.fill(&mut buffer, 1)?;
    second.fill(&mut buffer, 2)?;
    second.synchronize()?;
    first.synchronize()?;
    same("the later write", &second.download(&buffer)?, &[2; LEN])
}

/// Three queues take turns to add to a running total.
fn back_and_forth(rig: &Rig) -> Result<()> {
    const TURNS: u8 = 60;
    let (queues, values) = (
        [&rig.queue, &rig.device.queue()?, &rig.device.queue()?],
        floats(LEN),
    );
    let step = rig.queue.upload(&values)?;
    let (mut total, mut next) = (rig.queue.alloc_zeroed(LEN)?, rig.queue.alloc(LEN)?);
    for queue in queues.iter().cycle().take(TURNS.into()) {
        rig.add(queue, &mut next, &total, &step)?;
        (total, next) = (next, total);
    }
    let expected: Vec<_> = values
        .iter()
        .map(|value| value * f32::from(TURNS))
        .collect();
    same("the total", &rig.queue.download(&total)?, &expected)
}

fn explicit_fence(rig: &Rig) -> Result<()> {
    let (first, second) = (&rig.queue, &rig.device.queue()?);
    let (early, calls) = mpsc::channel();
    let late = early.clone();
    stall(first)?;
    first.callback(move || _ = early.send("first"))?;
    second.wait_for(&first.fence()?)?;
    second.callback(move || _ = late.send("second"))?;
    second.synchronize()?;
    same(
        "the calls",
        &Vec::from_iter(calls.try_iter()),
        &["first", "second"],
    )
}

fn host_write_waits(rig: &Rig) -> Result<()> {
    let values = floats(LEN);
    let (mut pinned, mut buffer) = (rig.device.alloc_pinned(LEN)?, rig.queue.alloc(LEN)?);
    pinned.write()?.copy_from_slice(&values);
    stall(&rig.queue)?;
    rig.queue.copy(&mut buffer, &pinned)?;
    pinned.write()?.fill(0.5);
    same("the upload", &rig.queue.download(&buffer)?, &values)
}

fn dropped_while_in_use(rig: &Rig) -> Result<()> {
    let (slow, quick, values) = (&rig.queue, &rig.device.queue()?, floats(LEN));
    let (input, mut doubled) = (quick.upload(&values)?, slow.alloc(LEN)?);
    stall(slow)?;
    rig.add(slow, &mut doubled, &input, &input)?;
    drop(input);
    // If the pool had the block back already, this would get it.
    let mut successor = quick.alloc::<f32>(LEN)?;
    quick.fill(&mut successor, 0.5)?;
    quick.synchronize()?;
    same(
        "the kernel's result",
        &slow.download(&doubled)?,
        &sums(&values, &values),
    )
}

fn many_threads_on_one_queue(rig: &Rig) -> Result<()> {
    on_many_threads(rig, |work| work(&rig.queue))
}

fn a_queue_per_thread(rig: &Rig) -> Result<()> {
    on_many_threads(rig, |work| work(&rig.device.queue()?))
}

/// Has each thread add its own numbers to a buffer that they all read, on the queue it is given.
fn on_many_threads(
    rig: &Rig,
    with_queue: impl Fn(&dyn Fn(&Queue) -> Result<()>) -> Result<()> + Sync,
) -> Result<()> {
    let base = floats(LEN);
    let common = rig.queue.upload(&base)?;
    let rounds = |queue: &Queue| {
        (0..12).try_for_each(|round| {
            let values = floats(LEN);
            let mut sum = queue.alloc(LEN)?;
            rig.add(queue, &mut sum, &common, queue.upload(&values)?)?;
            same(
                format!("round {round}"),
                &queue.download(&sum)?,
                &sums(&base, &values),
            )
        })
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..8)
            .map(|_| scope.spawn(|| with_queue(&rounds)))
            .collect();
        let mut threads = threads.into_iter();
        threads.try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}
