//! Buffers that a kernel reaches through a pointer, and not as an argument.

use anyhow::Result;
use offload::ErrorKind::{DeviceLost, InvalidInput};
use offload::host::Group;
use offload::{Argument, Buffer, HostKernel, Image, In, Launch, Reaching, Source, Target};
use offload_sim::ViolationKind;

use crate::rig::{Rig, assert_fails, load, load_saxpy, used_bytes};

/// With `table` = `[source, target]`, sets `target[index] = source[index] + 1`.
const FOLLOW: &str = "
.version 7.0
.target sm_52
.address_size 64
.entry follow(.param .u64 table, .param .u32 index) {
    .reg .u64 %table, %source, %target, %offset;
    .reg .u32 %index, %value;
    ld.param.u64 %table, [table];
    ld.param.u32 %index, [index];
    ld.global.u64 %source, [%table];
    ld.global.u64 %target, [%table+8];
    mul.wide.u32 %offset, %index, 4;
    add.u64 %source, %source, %offset;
    add.u64 %target, %target, %offset;
    ld.global.u32 %value, [%source];
    add.u32 %value, %value, 1;
    st.global.u32 [%target], %value;
    ret;
}";

type Follow = (In<u64>, u32);

fn follow_on_the_host(_: &Group, table: &[u64], index: u32) {
    let [source, target] = [table[0], table[1]]
        .map(|address| std::ptr::with_exposed_provenance_mut::<u32>(address as usize));
    // SAFETY: the launch names both buffers, and the index is within them.
    unsafe { *target.add(index as usize) = *source.add(index as usize) + 1 };
}

fn reaching<'a>(source: &'a Buffer<u32>, target: &'a mut Buffer<u32>) -> [Argument<'a>; 2] {
    [
        Argument::input(source.view()),
        Argument::in_out(target.view_mut()),
    ]
}

/// Three queues write, follow and read with no order but what naming the buffers gives.
fn assert_reached_buffers_are_ordered(rig: &Rig, image: Image<'_>) -> Result<()> {
    let (device, writer) = rig.open()?;
    let launcher = device.queue()?;
    let reader = device.queue()?;
    let follow = load(&device, image)?.kernel::<Follow>("follow")?;
    let mut source = writer.alloc_zeroed::<u32>(2)?;
    let mut target = writer.alloc_zeroed::<u32>(2)?;
    let table = writer.upload(&[source.as_raw(), target.as_raw()])?;
    let one = Launch::linear(1, 1);
    writer.synchronize()?;

    let stall = rig.stall(&writer);
    writer.fill(&mut source, 10)?;
    let args = Reaching::new((&table, 0), reaching(&source, &mut target));
    // SAFETY: the table points to the two buffers, which have two elements.
    unsafe { launcher.launch(&follow, one, args) }?;
    reader.fill(&mut source, 20)?;
    drop(stall);
    assert_eq!(reader.download(&target)?, [11, 0]);

    let mut recording = launcher.record();
    let args = Reaching::new((&table, 1), reaching(&source, &mut target));
    // SAFETY: as above.
    unsafe { recording.launch(&follow, one, args) }?;
    let graph = recording.finish()?;
    writer.fill(&mut source, 30)?;
    drop(source);
    writer.synchronize()?;
    let _reuses_what_was_freed = launcher.upload(&[0u32; 2])?;
    launcher.replay(&graph)?;
    assert_eq!(reader.download(&target)?, [11, 31]);
    Ok(())
}

fn a_host_kernel_follows_pointers_in_order(rig: &Rig) -> Result<()> {
    const KERNELS: &[HostKernel] = &[HostKernel::new("follow", &follow_on_the_host)];
    assert_reached_buffers_are_ordered(rig, Image::new(&[]).with_host(KERNELS))
}

on_cpu!(a_host_kernel_follows_pointers_in_order);

fn a_kernel_in_ptx_follows_pointers_in_order(rig: &Rig) -> Result<()> {
    assert_reached_buffers_are_ordered(rig, FOLLOW.into())
}

fn the_sanitizer_holds_a_kernel_to_what_its_launch_reaches(rig: &Rig) -> Result<()> {
    // The table, the source and the target are parts of one buffer.
    for (index, names_the_target, may_write, is_right) in [
        (1, true, true, true),
        (2, true, true, false),
        (1, false, true, false),
        (1, true, false, false),
    ] {
        let sim = rig.builder().build();
        let device = (rig.vendor().devices)(sim.path())?.remove(0);
        let queue = device.queue()?;
        let follow = load(&device, FOLLOW)?.kernel::<Follow>("follow")?;
        let mut all = queue.alloc::<u64>(6)?;
        let base = all.as_raw();
        queue.copy_from_slice(&mut all, &[base + 16, base + 32, 5 << 32, 0, 0, 0])?;
        let (inputs, outputs) = all.split_at_mut(4)?;
        let (mut target, _) = outputs.split_at(1)?;
        let target = if may_write {
            Argument::in_out(target.view_mut())
        } else {
            Argument::input(target.view())
        };
        let reached = [Argument::input(inputs.view().slice(2..3)?), target];
        let args = Reaching::new(
            (inputs.view().slice(..2)?, index),
            &reached[..1 + usize::from(names_the_target)],
        );
        // SAFETY: the simulator stops a kernel that touches what its launch does not name.
        unsafe { queue.launch(&follow, Launch::linear(1, 1), args) }?;
        if is_right {
            assert_eq!(queue.download(&all)?[4], 6 << 32);
        } else {
            assert_fails(queue.synchronize(), DeviceLost, &[]);
            assert!(sim.ledger().device_faults[0].contains("`follow`"));
        }
        for violation in sim.ledger().violations {
            assert!(!is_right && violation.kind == ViolationKind::Kernel);
        }
    }
    Ok(())
}

on_cuda!(
    a_kernel_in_ptx_follows_pointers_in_order,
    the_sanitizer_holds_a_kernel_to_what_its_launch_reaches,
);

fn a_launch_keeps_what_it_reaches_and_makes_the_host_wait(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let x = queue.upload(&[1.0])?;
    let mut y = queue.upload(&[1.0])?;
    let dropped = device.alloc::<u8>(8)?;
    let read = device.alloc_pinned::<u8>(8)?;
    let mut pinned = device.alloc_pinned::<u8>(8)?;

    let stall = rig.stall(&queue);
    let reached = [
        Argument::input(dropped.view()),
        Argument::input(read.view()),
        Argument::in_out(pinned.view_mut()),
    ];
    let args = Reaching::new((2.0, &x, &mut y, 1), reached);
    // SAFETY: both arguments have one element.
    unsafe { queue.launch(&saxpy, Launch::linear(1, 1), args) }?;
    drop(dropped);
    assert_eq!(used_bytes(&device), 3 * 256);
    drop(stall);
    pinned.read()?;
    assert_eq!(used_bytes(&device), 2 * 256);
    assert_eq!(queue.download(&y)?, [3.0]);
    Ok(())
}

fn a_launch_cannot_reach_a_value_or_another_contexts_buffer(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let foreign = rig.device(1)?.alloc::<u8>(1)?;
    let x = queue.alloc(1)?;
    let mut y = queue.alloc(1)?;
    for (wrong, reason) in [
        (Argument::value(&1), "is a value"),
        (Argument::input(foreign.view()), "another context"),
    ] {
        let args = Reaching::new((2.0, &x, &mut y, 1), [Argument::input(x.view()), wrong]);
        // SAFETY: this is refused.
        let launched = unsafe { queue.launch(&saxpy, Launch::linear(1, 1), args) };
        assert_fails(launched, InvalidInput, &["reached buffer 1", reason]);
    }
    Ok(())
}

on_every_device!(
    a_launch_keeps_what_it_reaches_and_makes_the_host_wait,
    a_launch_cannot_reach_a_value_or_another_contexts_buffer,
);
