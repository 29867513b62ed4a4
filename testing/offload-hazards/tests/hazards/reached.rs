//! Buffers that a kernel reaches through a pointer, and not as an argument.

use offload::host::Group;
use offload::{
    Argument, Buffer, ErrorKind, HostKernel, Image, In, Launch, Reaching, Source, Target,
};
use offload_sim::ViolationKind;

use crate::api::{Api, Cpu};
use crate::rig::{Rig, assert_fails};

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
fn assert_reached_buffers_are_ordered<A: Api>(rig: &Rig<A>, image: Image<'_>) {
    let (context, writer) = rig.open();
    let [launcher, reader] = [(); 2].map(|()| A::queue(&context).unwrap());
    let follow = rig.kernel::<Follow>(&context, image, "follow".into());
    let [mut source, mut target] = [(); 2].map(|()| writer.alloc_zeroed::<u32>(2).unwrap());
    let table = writer.upload(&[source.as_raw(), target.as_raw()]).unwrap();
    let one = Launch::linear(1, 1);
    writer.synchronize().unwrap();

    let stall = rig.stall(&writer);
    writer.fill(&mut source, 10).unwrap();
    let args = Reaching::new((&table, 0), reaching(&source, &mut target));
    A::launch(&launcher, &follow, one, args).unwrap();
    reader.fill(&mut source, 20).unwrap();
    drop(stall);
    assert_eq!(reader.download(&target).unwrap(), [11, 0]);

    let mut recording = launcher.record();
    let args = Reaching::new((&table, 1), reaching(&source, &mut target));
    // SAFETY: the table points to the two buffers, which have two elements.
    unsafe { recording.launch(&follow, one, args) }.unwrap();
    let graph = recording.finish().unwrap();
    writer.fill(&mut source, 30).unwrap();
    drop(source);
    writer.synchronize().unwrap();
    let _reuses_what_was_freed = launcher.upload(&[0u32; 2]).unwrap();
    launcher.replay(&graph).unwrap();
    assert_eq!(reader.download(&target).unwrap(), [11, 31]);
}

#[test]
fn a_host_kernel_follows_pointers_in_order() {
    const KERNELS: &[HostKernel] = &[HostKernel::new("follow", &follow_on_the_host)];
    Rig::<Cpu>::run(None, module_path!(), |rig| {
        assert_reached_buffers_are_ordered(&rig, Image::new(&[]).with_host(KERNELS));
    });
}

on_cuda! {
    fn a_kernel_in_ptx_follows_pointers_in_order(rig) {
        assert_reached_buffers_are_ordered(&rig, FOLLOW.into());
    }

    fn the_sanitizer_holds_a_kernel_to_what_its_launch_reaches(rig) {
        // The table, the source and the target are parts of one buffer.
        for (index, names_the_target, may_write, is_right) in [(1, true, true, true), (2, true, true, false), (1, false, true, false), (1, true, false, false)] {
            let sim = rig.builder().build();
            let context = A::context(&A::devices(sim.path()).unwrap()[0]).unwrap();
            let (queue, follow) = (A::queue(&context).unwrap(), rig.kernel::<Follow>(&context, FOLLOW.into(), "follow".into()));
            let mut all = queue.alloc::<u64>(6).unwrap();
            let base = all.as_raw();
            queue.copy_from_slice(&mut all, &[base + 16, base + 32, 5 << 32, 0, 0, 0]).unwrap();
            let (inputs, outputs) = all.split_at_mut(4).unwrap();
            let (mut target, _) = outputs.split_at(1).unwrap();
            let target = if may_write { Argument::in_out(target.view_mut()) } else { Argument::input(target.view()) };
            let reached = [Argument::input(inputs.view().slice(2..3).unwrap()), target];
            let args = Reaching::new((inputs.view().slice(..2).unwrap(), index), &reached[..1 + usize::from(names_the_target)]);
            A::launch(&queue, &follow, Launch::linear(1, 1), args).unwrap();
            if is_right {
                assert_eq!(queue.download(&all).unwrap()[4], 6 << 32);
            } else {
                assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &[]);
                assert!(sim.ledger().device_faults[0].contains("`follow`"));
            }
            assert!(sim.ledger().violations.iter().all(|it| !is_right && it.kind == ViolationKind::Kernel));
        }
    }
}

on_every_device! {
    fn a_launch_keeps_what_it_reaches_and_makes_the_host_wait(rig) {
        let (context, queue) = rig.open();
        let (any, saxpy) = (A::any(&context), rig.saxpy(&context));
        let (x, mut y) = (queue.upload(&[1.0]).unwrap(), queue.upload(&[1.0]).unwrap());
        let (dropped, read, mut pinned) = (any.alloc::<u8>(8).unwrap(), any.alloc_pinned::<u8>(8).unwrap(), any.alloc_pinned::<u8>(8).unwrap());
        let (used_bytes, stall) = (|| any.pool_stats().unwrap().used_bytes, rig.stall(&queue));
        let reached = [Argument::input(dropped.view()), Argument::input(read.view()), Argument::in_out(pinned.view_mut())];
        A::launch(&queue, &saxpy, Launch::linear(1, 1), Reaching::new((2.0, &x, &mut y, 1), reached)).unwrap();
        drop(dropped);
        assert_eq!(used_bytes(), 3 * 256);
        drop(stall);
        pinned.read().unwrap();
        assert_eq!(used_bytes(), 2 * 256);
        assert_eq!(queue.download(&y).unwrap(), [3.0]);
    }

    fn a_launch_cannot_reach_a_value_or_another_contexts_buffer(rig) {
        let (context, queue) = rig.open();
        let (saxpy, foreign) = (rig.saxpy(&context), A::any(&rig.context_on(rig.simulator().map_or(0, |_| 1))).alloc::<u8>(1).unwrap());
        let (x, mut y) = (queue.alloc(1).unwrap(), queue.alloc(1).unwrap());
        for (wrong, reason) in [(Argument::value(&1), "is a value"), (Argument::input(foreign.view()), "another context")] {
            let args = Reaching::new((2.0, &x, &mut y, 1), [Argument::input(x.view()), wrong]);
            assert_fails(A::launch(&queue, &saxpy, Launch::linear(1, 1), args), ErrorKind::InvalidInput, &["reached buffer 1", reason]);
        }
    }
}
