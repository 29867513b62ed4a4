//! How long the panic report and the log of a Rust kernel live, and whom a panic fails.
//!
//! Level Zero's simulator runs SPIR-V only with a vendor's library, so it is left out.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use offload::ErrorKind::{DeviceLost, Panicked};
use offload::kernel::Submit;
use offload::{Buffer, Queue};
use offload_core::backend::Log;
use offload_rust_kernels::conformance::Gather;

use crate::rig::{Rig, assert_fails};

/// Queues a kernel that gives two ones if `index` is one, and panics if it is two.
pub fn gather(
    kernel: &Gather,
    queue: &Queue,
    on: impl Submit,
    index: u32,
) -> offload::Result<Buffer<u32>> {
    let (table, mut output) = (queue.upload(&[1, index])?, queue.alloc(2)?);
    kernel.launch(on, &table, &table, &mut output)?;
    Ok(output)
}

pub fn queue_log(queue: &Queue, print: fn(&[u64])) -> offload::Result<()> {
    let words = queue.upload(&[5, 6])?;
    queue.print_log(&Log { words, print })
}

fn a_kernels_panic_fails_only_the_work_that_follows_from_it(rig: &Rig) -> anyhow::Result<()> {
    let (device, first) = rig.open()?;
    let kernel = Gather::load(&device)?;
    let [second, third, other] = [device.queue()?, device.queue()?, device.queue()?];
    let (mut copy, mut copy_of_copy) = (second.alloc(2)?, third.alloc(2)?);
    let stall = rig.stall(&first);
    let good = gather(&kernel, &other, &first, 1)?;
    let bad = gather(&kernel, &other, &first, 2)?;
    second.copy(&mut copy, bad)?;
    third.copy(&mut copy_of_copy, copy)?;
    drop(stall);

    assert_fails(
        third.synchronize(),
        Panicked,
        &["`gather`", "item 1 of group 0"],
    );
    assert_fails(first.synchronize(), Panicked, &["index out of bounds"]);
    assert_eq!(other.download(good)?, [1; 2]);
    assert_eq!(other.download(gather(&kernel, &other, &other, 1)?)?, [1; 2]);
    Ok(())
}

fn a_panic_is_reported_after_its_graph_and_queue_are_dropped(rig: &Rig) -> anyhow::Result<()> {
    let (device, other) = rig.open()?;
    let kernel = Gather::load(&device)?;
    let queue = device.queue()?;
    let mut recording = queue.record();
    let output = gather(&kernel, &queue, &mut recording, 2)?;
    let graph = recording.finish()?;
    let stall = rig.stall(&queue);
    queue.replay(&graph)?;
    drop((graph, stall, queue));
    assert_fails(other.download(output), Panicked, &["`gather`"]);
    Ok(())
}

fn a_lost_device_leaves_no_report_or_log_behind(rig: &Rig) -> anyhow::Result<()> {
    static PRINTED: AtomicU64 = AtomicU64::new(0);
    let (device, queue) = rig.open()?;
    let kernel = Gather::load(&device)?;
    let mut recording = queue.record();
    gather(&kernel, &queue, &mut recording, 2)?;
    let graph = recording.finish()?;
    let stall = rig.stall(&queue);
    let output = gather(&kernel, &queue, &queue, 2)?;
    queue.replay(&graph)?;
    queue_log(&queue, |_| _ = PRINTED.fetch_add(1, Relaxed))?;
    rig.sim().lose_device(0);
    drop((stall, graph));
    assert_fails(queue.download(output), DeviceLost, &[]);
    drop(queue);
    assert_eq!(PRINTED.load(Relaxed), 0, "the log was never copied");
    Ok(())
}

run_on!(a_kernels_panic_fails_only_the_work_that_follows_from_it,
    cuda: Some(&CUDA), cpu: None);
run_on!(a_panic_is_reported_after_its_graph_and_queue_are_dropped,
    cuda: Some(&CUDA), cpu: None);
run_on!(a_lost_device_leaves_no_report_or_log_behind, cuda: Some(&CUDA));

/// `ci/test.sh` runs these.
mod with_objdump {
    use super::*;

    run_on!(
        #[ignore = "needs llvm-objdump"]
        a_kernels_panic_fails_only_the_work_that_follows_from_it,
        hsa: Some(&HSA)
    );

    run_on!(
        #[ignore = "needs llvm-objdump"]
        a_panic_is_reported_after_its_graph_and_queue_are_dropped,
        hsa: Some(&HSA)
    );

    run_on!(
        #[ignore = "needs llvm-objdump"]
        a_lost_device_leaves_no_report_or_log_behind,
        hsa: Some(&HSA)
    );
}
