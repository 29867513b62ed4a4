//! Each call makes its own checks, even where it would have nothing to do.

use std::sync::mpsc;
use std::task::{Poll, Waker};

use anyhow::Result;
use offload::ErrorKind::{self, DeviceLost, InCallback, InvalidInput, Panicked, TooLarge};
use offload::cuda::{Copy2d, Ownership};
use offload::{AnyContext, AnyQueue, Buffer, Fence, Graph, Side, cpu};
use offload_kernels::globals;

use crate::rig::{Rig, assert_fails, create_context, launch_saxpy, load, load_saxpy};
use crate::wakers::poll;

type Answers = Vec<(&'static str, offload::Result<()>)>;

/// Makes each call, and gives its text with its result.
macro_rules! answers {
    ($($call:expr,)*) => { vec![$((stringify!($call), $call.map(drop))),*] };
}

#[track_caller]
fn assert_all_fail(answers: Answers, kind: ErrorKind) {
    for (call, result) in answers {
        assert_eq!(result.map_err(|error| error.kind()), Err(kind), "{call}");
    }
}

/// What the calls below need. None of it has pending work.
struct Idle {
    context: AnyContext,
    empty: [Buffer<u8>; 2],
    graph: Graph,
    fence: Fence,
}

impl Idle {
    fn on(context: &AnyContext, queue: &AnyQueue) -> Self {
        drop(queue.alloc::<u8>(8).unwrap());
        let idle = Self {
            context: context.clone(),
            empty: [(); 2].map(|()| queue.alloc(0).unwrap()),
            graph: queue.record().finish().unwrap(),
            fence: queue.fence().unwrap(),
        };
        queue.synchronize().unwrap();
        idle
    }

    fn ask_queue(&mut self, queue: &AnyQueue) -> Answers {
        let [target, source] = &mut self.empty;
        answers![
            queue.alloc_ordered::<u8>(0),
            queue.fill(&mut *target, 0),
            queue.copy(&mut *target, &*source),
            queue.copy_from_slice(&mut *target, &[]),
            queue.copy_to_slice(&mut [], &*source),
            queue.prefetch(&*source, Side::Device),
            queue.record().finish(),
            queue.replay(&self.graph),
            queue.wait_for(&self.fence),
            queue.fence(),
            queue.callback(|| {}),
            queue.synchronize(),
            queue.is_idle(),
        ]
    }

    fn ask_context(self) -> Answers {
        let context = self.context;
        let fence = self.fence;
        let [buffer, _] = self.empty;
        let Poll::Ready(awaited) = poll(&mut fence.clone().into_future(), Waker::noop()) else {
            panic!("the fence was done")
        };
        answers![
            context.alloc::<u8>(8),
            context.alloc_pinned::<u8>(0),
            context.register(Vec::<u8>::new()).map_err(Into::into),
            context.allocation_at(0),
            context.memory_usage(),
            context.pool_stats(),
            context.trim_pool(),
            context.set_pool_limit(0),
            fence.is_done(),
            fence.wait(),
            awaited,
            buffer.close(),
            self.graph.close(),
        ]
    }
}

fn lose(rig: &Rig, queue: &AnyQueue) {
    queue.fence().unwrap();
    rig.sim().lose_device(0);
    assert_fails(queue.synchronize(), DeviceLost, &[]);
}

fn a_failed_queue_refuses_even_empty_work(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut idle = Idle::on(device.context()?, &queue);
    let saxpy = load_saxpy(&device)?;
    let x = queue.alloc(0)?;
    let mut y = queue.alloc(0)?;
    queue.callback(|| panic!("on purpose"))?;
    assert_fails(queue.synchronize(), Panicked, &[]);

    // A recording is no work of its queue.
    let mut answers = idle.ask_queue(&queue);
    answers.retain(|(call, _)| *call != "queue.record().finish()");
    assert_all_fail(answers, Panicked);
    assert_fails(launch_saxpy(&queue, &saxpy, 1.0, &x, &mut y), Panicked, &[]);
    Ok(())
}

fn a_callback_is_refused_even_empty_work(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let other = device.queue()?;
    let without_context = rig.devices()?.remove(0);
    let mut idle = Idle::on(device.context()?, &other);
    let (sender, answers) = mpsc::channel();
    let mut host = device.alloc_pinned::<u8>(0)?;
    // The default context exists, so asking for it would need no driver call.
    let with_context = rig.devices()?.remove(0);
    with_context.context()?;
    let callback = move || {
        let mut answers = answers![without_context.context(), device.queue(), host.write(),];
        answers.extend(idle.ask_queue(&other));
        answers.extend(idle.ask_context());
        sender.send((answers, other)).unwrap();
    };
    queue.callback(callback)?;
    queue.synchronize()?;
    assert_all_fail(answers.recv()?.0, InCallback);
    Ok(())
}

fn a_callback_cannot_poll_a_future_that_is_already_waiting(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stall = rig.stall(&queue);
    let (sender, polled) = mpsc::channel();
    let mut future = queue.fence()?.into_future();
    assert!(poll(&mut future, Waker::noop()).is_pending());
    drop(stall);
    queue.callback(move || sender.send(poll(&mut future, Waker::noop())).unwrap())?;
    queue.synchronize()?;
    let polled = polled.recv()?.map_err(|error| error.kind());
    assert_eq!(polled, Poll::Ready(Err(InCallback)));
    drop((queue, device));
    rig.wait_until_clean();
    Ok(())
}

fn recording_and_transfers_refuse_memory_of_another_context(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let other = create_context(&rig.devices()?[0])?;
    let mut ours = queue.alloc::<u8>(4)?;
    let mut theirs = other.alloc::<u8>(4)?;
    let mut recording = queue.record();
    let answers = answers![
        recording.copy(&mut theirs, &ours),
        recording.copy(&mut ours, &theirs),
        recording.fill(&mut theirs, 0),
        queue.copy_from_slice(&mut theirs, &[0; 4]),
        queue.prefetch(&theirs, Side::Host),
    ];
    assert_all_fail(answers, InvalidInput);
    Ok(())
}

fn ordered_memory_that_can_never_fit_is_refused_as_such(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let total = device.info().total_memory as usize;
    let result = queue.alloc_ordered::<u8>(total + 1);
    assert_fails(result, TooLarge, &["never fit"]);
    Ok(())
}

fn a_recorded_copy_must_fit_and_not_overlap(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let module = load(&device, globals::IMAGE)?;
    let mut table = module.global::<u32>("table")?;
    let alias = module.global::<u32>("table")?;
    let mut recording = queue.record();
    let result = recording.copy(&mut table, queue.alloc(3)?);
    assert_fails(result, InvalidInput, &["4", "3"]);
    let result = recording.copy(&mut table, &alias);
    assert_fails(result, InvalidInput, &["overlaps"]);
    Ok(())
}

on_every_device!(
    a_failed_queue_refuses_even_empty_work,
    a_callback_is_refused_even_empty_work,
    a_callback_cannot_poll_a_future_that_is_already_waiting,
    recording_and_transfers_refuse_memory_of_another_context,
    ordered_memory_that_can_never_fit_is_refused_as_such,
    a_recorded_copy_must_fit_and_not_overlap,
);

fn a_lost_context_refuses_even_empty_work(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut idle = Idle::on(device.context()?, &queue);
    lose(rig, &queue);
    assert_all_fail(idle.ask_queue(&queue), DeviceLost);
    assert_all_fail(idle.ask_context(), DeviceLost);
    Ok(())
}

fn a_working_queue_refuses_what_a_lost_context_had_finished(rig: &Rig) -> Result<()> {
    let lost = rig.queue()?;
    let buffer = lost.upload(&[1u8; 8])?;
    let fence = lost.fence()?;
    fence.wait()?;
    lose(rig, &lost);
    let queue = rig.device(1)?.queue()?;
    let ours = cpu::Device::host().create_context()?;
    let theirs = cpu::Device::host().create_context()?;
    let mut target = queue.alloc(8)?;
    let on_host = theirs.alloc_pinned(8)?;
    let before = rig.call_count();
    let answers = answers![
        queue.wait_for(&fence),
        queue.copy(&mut target, &buffer),
        ours.queue()?.copy(on_host, &buffer),
    ];
    assert_all_fail(answers, DeviceLost);
    assert_eq!(rig.call_count(), before);
    Ok(())
}

on_simulators!(
    a_lost_context_refuses_even_empty_work,
    a_working_queue_refuses_what_a_lost_context_had_finished,
);

fn nothing_is_staged_in_memory_that_a_foreign_reset_has_taken_away(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let mut buffer = queue.upload(&[1u8; 8])?;
    queue.synchronize()?;
    // SAFETY: nothing borrows host memory.
    unsafe { rig.sim().reset_primary_context(0) };
    rig.sim().retain_primary_context(0);
    let result = queue.copy_from_slice(&mut buffer, &[2; 8]);
    assert_fails(result, DeviceLost, &["reset"]);
    Ok(())
}

fn cudas_own_copies_and_imports_make_the_same_checks(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let stream = queue.as_cuda().unwrap();
    let context = stream.context();
    let source = stream.alloc::<u8>(1024)?;
    let mut ours = stream.alloc(1024)?;
    let theirs = rig.device(1)?.alloc(1024)?;
    let rows = Copy2d {
        width: 8,
        height: 2,
        target_pitch: 512,
        source_pitch: 512,
    };
    let result = stream.copy_2d(theirs, &source, rows);
    assert_fails(result, InvalidInput, &["the target"]);

    stream.callback(|| panic!("on purpose"))?;
    assert_fails(stream.synchronize(), Panicked, &[]);
    assert_fails(stream.copy_2d(&mut ours, &source, rows), Panicked, &[]);

    lose(rig, &*device.queue()?);
    // SAFETY: the memory is of this context, and outlives the buffer.
    let imported = unsafe { context.import_memory::<u8>(ours.as_raw(), 8, Ownership::Borrowed) };
    assert_fails(imported, DeviceLost, &[]);
    Ok(())
}

on_cuda!(
    nothing_is_staged_in_memory_that_a_foreign_reset_has_taken_away,
    cudas_own_copies_and_imports_make_the_same_checks,
);
