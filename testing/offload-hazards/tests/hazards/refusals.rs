//! Each call makes its own checks, even where it would have nothing to do.

use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use offload::cuda::{Copy2d, Ownership};
use offload::{AnyContext, AnyQueue, Buffer, ErrorKind, Fence, Graph, Launch, Result, Side, cpu};
use offload_kernels::globals;

use crate::api::{Api, Cuda};
use crate::rig::{Rig, assert_fails};
use crate::targets::CUDA;

type Answers = Vec<(&'static str, Result<()>)>;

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
        let (context, fence, [buffer, _]) = (self.context, self.fence, self.empty);
        let polled =
            pin!(fence.clone().into_future()).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(awaited) = polled else {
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

fn lose<A: Api>(rig: &Rig<A>, queue: &AnyQueue) {
    queue.fence().unwrap();
    rig.sim().lose_device(0);
    assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &[]);
}

on_every_device! {
    fn a_failed_queue_refuses_even_empty_work(rig) {
        let (context, queue) = rig.open();
        let (mut idle, saxpy) = (Idle::on(A::any(&context), &queue), rig.saxpy(&context));
        let (x, mut y) = (queue.alloc(0).unwrap(), queue.alloc(0).unwrap());
        queue.callback(|| panic!("on purpose")).unwrap();
        assert_fails(queue.synchronize(), ErrorKind::Panicked, &[]);

        // A recording is no work of its queue.
        let mut answers = idle.ask_queue(&queue);
        answers.retain(|(call, _)| *call != "queue.record().finish()");
        assert_all_fail(answers, ErrorKind::Panicked);
        assert_fails(A::launch(&queue, &saxpy, Launch::linear(0, 8), (1.0, &x, &mut y, 0)), ErrorKind::Panicked, &[]);
    }

    fn a_callback_is_refused_even_empty_work(rig) {
        let (context, queue) = rig.open();
        let (other, device) = (A::queue(&context).unwrap(), rig.devices().unwrap().remove(0));
        let (mut idle, (sender, answers)) = (Idle::on(A::any(&context), &other), mpsc::channel());
        let (mut host, _shared) = (A::any(&context).alloc_pinned::<u8>(0).unwrap(), A::context(&device).unwrap());
        let callback = move || {
            let mut answers = answers![A::context(&device), A::queue(&context), host.write(),];
            answers.extend(idle.ask_queue(&other));
            answers.extend(idle.ask_context());
            sender.send((answers, other)).unwrap();
        };
        queue.callback(callback).unwrap();
        queue.synchronize().unwrap();
        assert_all_fail(answers.recv().unwrap().0, ErrorKind::InCallback);
    }

    fn a_callback_cannot_poll_a_future_that_is_already_waiting(rig) {
        let (context, queue) = rig.open();
        let (stall, (sender, polled)) = (rig.stall(&queue), mpsc::channel());
        let mut future = Box::pin(queue.fence().unwrap().into_future());
        let mut poll = move || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll().is_pending());
        drop(stall);
        queue.callback(move || sender.send(poll()).unwrap()).unwrap();
        queue.synchronize().unwrap();
        let polled = polled.recv().unwrap().map_err(|error| error.kind());
        assert_eq!(polled, Poll::Ready(Err(ErrorKind::InCallback)));
        drop((queue, context));
        rig.settle();
    }

    fn recording_and_transfers_refuse_memory_of_another_context(rig) {
        let (_, queue) = rig.open();
        let other = A::create_context(&rig.devices().unwrap()[0]).unwrap();
        let (mut ours, mut theirs) = (queue.alloc::<u8>(4).unwrap(), A::any(&other).alloc::<u8>(4).unwrap());
        let mut recording = queue.record();
        let answers = answers![
            recording.copy(&mut theirs, &ours),
            recording.copy(&mut ours, &theirs),
            recording.fill(&mut theirs, 0),
            queue.copy_from_slice(&mut theirs, &[0; 4]),
            queue.prefetch(&theirs, Side::Host),
        ];
        assert_all_fail(answers, ErrorKind::InvalidInput);
    }

    fn ordered_memory_that_can_never_fit_is_refused_as_such(rig) {
        let (context, queue) = rig.open();
        let total = A::any(&context).info().total_memory as usize;
        assert_fails(queue.alloc_ordered::<u8>(total + 1), ErrorKind::TooLarge, &["never fit"]);
    }

    fn a_recorded_copy_must_fit_and_not_overlap(rig) {
        let (context, queue) = rig.open();
        let module = A::load(&context, globals::IMAGE).unwrap();
        let [mut table, alias] = [(); 2].map(|()| A::global::<u32>(&module, "table").unwrap());
        let mut recording = queue.record();
        assert_fails(recording.copy(&mut table, queue.alloc(3).unwrap()), ErrorKind::InvalidInput, &["4", "3"]);
        assert_fails(recording.copy(&mut table, &alias), ErrorKind::InvalidInput, &["overlaps"]);
    }
}

on_simulators! {
    fn a_lost_context_refuses_even_empty_work(rig) {
        let (context, queue) = rig.open();
        let mut idle = Idle::on(A::any(&context), &queue);
        lose(&rig, &queue);
        assert_all_fail(idle.ask_queue(&queue), ErrorKind::DeviceLost);
        assert_all_fail(idle.ask_context(), ErrorKind::DeviceLost);
    }

    fn a_working_queue_refuses_what_a_lost_context_had_finished(rig) {
        let (_, lost) = rig.open();
        let (buffer, fence) = (lost.upload(&[1u8; 8]).unwrap(), lost.fence().unwrap());
        fence.wait().unwrap();
        lose(&rig, &lost);
        let queue = A::queue(&rig.context_on(1)).unwrap();
        let [ours, theirs] = [(); 2].map(|()| cpu::Device::host().create_context().unwrap());
        let (mut target, on_host) = (queue.alloc(8).unwrap(), theirs.alloc_pinned(8).unwrap());
        let calls = rig.calls_during(|| {
            let answers = answers![
                queue.wait_for(&fence),
                queue.copy(&mut target, &buffer),
                ours.queue().unwrap().copy(on_host, &buffer),
            ];
            assert_all_fail(answers, ErrorKind::DeviceLost);
        });
        assert_eq!(calls, 0);
    }
}

on_cuda! {
    fn nothing_is_staged_in_memory_that_a_foreign_reset_has_taken_away(rig) {
        let (_, queue) = rig.open();
        let mut buffer = queue.upload(&[1u8; 8]).unwrap();
        queue.synchronize().unwrap();
        // SAFETY: nothing borrows host memory.
        unsafe { rig.sim().reset_primary_context(0) };
        rig.sim().retain_primary_context(0);
        assert_fails(queue.copy_from_slice(&mut buffer, &[2; 8]), ErrorKind::DeviceLost, &["reset"]);
    }
}

#[test]
fn cudas_own_copies_and_imports_make_the_same_checks() {
    Rig::<Cuda>::run(Some(&CUDA), module_path!(), |rig| {
        let (context, stream) = rig.open();
        let (source, mut ours) = (
            stream.alloc::<u8>(1024).unwrap(),
            stream.alloc(1024).unwrap(),
        );
        let theirs = rig.context_on(1).alloc(1024).unwrap();
        let rows = Copy2d {
            width: 8,
            height: 2,
            target_pitch: 512,
            source_pitch: 512,
        };
        assert_fails(
            stream.copy_2d(theirs, &source, rows),
            ErrorKind::InvalidInput,
            &["the target"],
        );

        stream.callback(|| panic!("on purpose")).unwrap();
        assert_fails(stream.synchronize(), ErrorKind::Panicked, &[]);
        assert_fails(
            stream.copy_2d(&mut ours, &source, rows),
            ErrorKind::Panicked,
            &[],
        );

        lose(&rig, &Cuda::queue(&context).unwrap());
        // SAFETY: the memory is of this context, and outlives the buffer.
        let imported =
            unsafe { context.import_memory::<u8>(ours.as_raw(), 8, Ownership::Borrowed) };
        assert_fails(imported, ErrorKind::DeviceLost, &[]);
    });
}
