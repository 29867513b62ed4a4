//! Runs tracking, retirement and wake-ups in every order of threads that loom finds: `ci/loom.sh`.

mod machine;

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};

use loom::future::block_on;
use loom::thread::{self, JoinHandle};

use self::machine::{Machine, Stream};
use super::lane::SPARE;
use crate::backend::{Point, Progress, Queue};
use crate::sync::lock;
use crate::{AnyQueue, Buffer, Error, ErrorKind, Result};

/// Unless `LOOM_MAX_PREEMPTIONS` says otherwise.
const PREEMPTIONS: usize = 2;

fn in_every_order(test: fn(&Arc<Machine>)) {
    // Spare lanes are the process's, but one run's atomics mean nothing to the next.
    static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = lock(&ALONE);
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(PREEMPTIONS);
    model.max_branches = 10_000;
    model.check(move || {
        lock(&SPARE).clear();
        let run = move || {
            let machine = Arc::default();
            test(&machine);
            assert_eq!(machine.violations(), [""; 0]);
        };
        spawn(run).join().unwrap();
    });
}

/// Loom's own stacks are too small for a debug build.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let builder = thread::Builder::new().stack_size(1 << 15);
    builder.spawn(work).unwrap()
}

fn being_written(queue: &AnyQueue) -> Buffer<u8> {
    queue.alloc_zeroed(1).unwrap()
}

#[test]
fn a_buffer_dropped_during_a_wait_for_its_work_is_freed() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let buffer = being_written(&queue);
        let dropper = spawn(|| drop(buffer));
        queue.synchronize().unwrap();
        dropper.join().unwrap();
        assert_eq!(machine.frees(), 1);
    });
}

#[test]
fn memory_that_is_reused_during_a_wait_for_its_work_is_ordered_after_that() {
    // The same block, and a part of it.
    let tests: [fn(&Arc<Machine>); 2] = [|it| reuse(it, 1024), |it| reuse(it, 256)];
    tests.into_iter().for_each(in_every_order);

    fn reuse(machine: &Arc<Machine>, bytes: usize) {
        let context = machine.context();
        context.set_pool_limit(1024).unwrap();
        let (own, other) = (Arc::new(machine.queue(&context)), machine.queue(&context));
        drop(own.alloc_zeroed::<u8>(1024).unwrap());
        let same = Arc::clone(&own);
        let waiter = spawn(move || same.synchronize());
        other.fill(own.alloc(bytes).unwrap(), 0u8).unwrap();
        waiter.join().unwrap().unwrap();
        drop((own, other));
        assert_eq!(context.pool_stats().unwrap().used_bytes, 0);
    }
}

#[test]
fn a_buffer_dropped_while_its_queue_closes_is_freed() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let buffer = being_written(&queue);
        let dropper = spawn(|| drop(buffer));
        drop(queue);
        dropper.join().unwrap();
        assert_eq!(machine.frees(), 1);
    });
}

#[test]
fn a_thread_that_waits_for_a_buffer_leaves_its_stream_alone_once_the_queue_is_closed() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let buffer = being_written(&queue);
        let waiter = spawn(|| buffer.close());
        queue.close().unwrap();
        machine.destroy_stream(0);
        waiter.join().unwrap().unwrap();
    });
}

#[test]
fn a_buffer_dropped_while_its_queue_fails_to_close_is_never_freed() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let buffer = being_written(&queue);
        machine.fail_waits();
        let dropper = spawn(|| drop(buffer));
        drop(queue);
        dropper.join().unwrap();
        assert_eq!(machine.frees(), 0);
    });
}

#[test]
fn a_buffer_that_two_threads_read_is_freed_by_the_last_queue_to_finish() {
    in_every_order(|machine| {
        let context = machine.context();
        let source = Arc::new(context.alloc::<u8>(1).unwrap());
        let [mut first, mut second] =
            [(); 2].map(|()| (machine.queue(&context), context.alloc(1).unwrap()));
        let shared = Arc::clone(&source);
        let reader = spawn(move || second.0.copy(&mut second.1, &*shared).map(|()| second));
        first.0.copy(&mut first.1, &*source).unwrap();
        let second = reader.join().unwrap().unwrap();

        drop(source);
        let waiter = spawn(|| second.0.synchronize().map(|()| second));
        first.0.synchronize().unwrap();
        let _second = waiter.join().unwrap().unwrap();
        assert_eq!(machine.frees(), 1);
    });
}

#[test]
fn what_a_callback_owns_is_freed_although_a_wait_overtook_its_adding() {
    in_every_order(|machine| {
        let context = machine.context();
        let (queue, buffer) = (
            Arc::new(machine.queue(&context)),
            context.alloc::<u8>(1).unwrap(),
        );
        let same = Arc::clone(&queue);
        let waiter = spawn(move || same.synchronize());
        queue.callback(|| drop(buffer)).unwrap();
        waiter.join().unwrap().unwrap();
        context.trim_pool().unwrap();
        assert_eq!(machine.frees(), 1);
    });
}

#[test]
fn a_queue_can_follow_one_that_is_closing() {
    in_every_order(|machine| {
        let context = machine.context();
        let (closing, follower) = (machine.queue(&context), machine.queue(&context));
        let mut buffer = being_written(&closing);
        let closer = spawn(|| drop(closing));
        follower.fill(&mut buffer, 1).unwrap();
        closer.join().unwrap();

        // This queue gets the closed one's lane, where all work must have been seen to end.
        let successor = machine.queue(&context);
        let mut other = being_written(&successor);
        follower.fill(&mut other, 1).unwrap();
        drop((buffer, other, follower, successor));
        assert_eq!(machine.frees(), 2);
    });
}

#[test]
fn a_closing_queue_waits_for_all_of_a_marker_that_a_follower_adds() {
    in_every_order(|machine| {
        let context = machine.context();
        let (closing, follower) = (machine.queue(&context), machine.queue(&context));
        let mut buffer = being_written(&closing);
        let closer = spawn(|| drop(closing));
        follower.fill(&mut buffer, 1).unwrap();
        follower.synchronize().unwrap();
        closer.join().unwrap();
        assert!(machine.is_idle());
    });
}

#[test]
fn a_marker_taken_from_a_queue_that_is_closing_orders_the_write() {
    in_every_order(|machine| {
        let context = machine.context();
        let (staying, closing) = (machine.queue(&context), machine.queue(&context));
        let mut buffer = being_written(&staying);
        // This crosses queues, and so is marked.
        closing.fill(&mut buffer, 1).unwrap();
        let closer = spawn(|| drop(closing));
        staying.fill(&mut buffer, 2).unwrap();
        buffer.close().unwrap();
        assert_eq!(machine.writes_done(), 3);
        closer.join().unwrap();
        assert_eq!(machine.frees(), 1);
    });
}

#[test]
fn a_fence_never_asks_the_queue_that_took_over_its_lane() {
    in_every_order(|machine| {
        let (queue, doomed) = (machine.queue(&machine.context()), machine.context());
        let fence = queue.fence().unwrap();
        let waiter = spawn(move || fence.wait());
        drop(queue);
        let _successor = machine.queue(&doomed);
        let cause = Error::new(ErrorKind::DeviceLost, "another device's fault");
        doomed.0.health.lose(cause);
        waiter.join().unwrap().unwrap();
    });
}

#[test]
fn work_that_meets_a_loss_on_an_idle_queue_is_refused_with_its_cause() {
    in_every_order(|machine| {
        let context = machine.context();
        let (queue, mut buffer) = (Arc::new(machine.queue(&context)), context.alloc(1).unwrap());
        let same = Arc::clone(&queue);
        let witness = spawn(move || {
            context
                .0
                .health
                .lose(Error::new(ErrorKind::DeviceLost, "a fault"));
            same.synchronize().unwrap_err();
        });
        if let Err(refusal) = queue.fill(&mut buffer, 1u8) {
            assert_eq!(refusal.kind(), ErrorKind::DeviceLost, "{refusal}");
        }
        witness.join().unwrap();
    });
}

#[test]
fn a_wait_that_another_thread_finished_still_shows_the_results() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let (_buffer, fence) = (being_written(&queue), queue.fence().unwrap());
        let (same, machine) = (fence.clone(), Arc::clone(machine));
        let other = spawn(move || same.wait().map(|()| machine.writes_done()));
        fence.wait().unwrap();
        assert_eq!(other.join().unwrap().unwrap(), 1);
    });
}

#[test]
fn two_threads_that_replay_one_graph_are_ordered() {
    in_every_order(|machine| {
        let context = machine.context();
        let (first, second) = (machine.queue(&context), machine.queue(&context));
        let [target, source] = [(); 2].map(|()| context.alloc::<u8>(1).unwrap());
        let mut recording = first.record();
        recording.copy(target, source).unwrap();
        let graph = Arc::new(recording.finish().unwrap());
        let shared = Arc::clone(&graph);
        let other = spawn(move || second.replay(&shared).map(|()| second));
        first.replay(&graph).unwrap();
        other.join().unwrap().unwrap();
    });
}

#[test]
fn a_task_is_woken_although_the_thread_that_served_the_last_is_leaving() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let _first = being_written(&queue);
        let mut cancelled = queue.fence().unwrap().into_future();
        let mut task = Context::from_waker(Waker::noop());
        _ = pin!(&mut cancelled).poll(&mut task);
        drop(cancelled);
        let _second = being_written(&queue);
        block_on(queue.fence().unwrap().into_future()).unwrap();
    });
}

#[test]
fn a_task_is_not_kept_waiting_by_one_that_awaits_later_work() {
    in_every_order(|machine| {
        let queue = machine.queue(&machine.context());
        let (_buffer, early) = (being_written(&queue), queue.fence().unwrap());
        queue.foreign(&[], Stream::add_gate).unwrap();
        let mut late = pin!(queue.fence().unwrap().into_future());
        let mut task = Context::from_waker(Waker::noop());
        assert!(late.as_mut().poll(&mut task).is_pending());

        let same = early.clone();
        let other = spawn(move || same.wait());
        block_on(early.into_future()).unwrap();
        machine.open_gate();
        other.join().unwrap().unwrap();
    });
}

#[test]
fn a_failure_that_a_driver_reports_as_it_shuts_down_spares_the_next_queue() {
    #[derive(Debug, Default)]
    struct Straggler(OnceLock<Point>);

    // SAFETY: its queue is given no work.
    unsafe impl Progress for Straggler {
        fn is_idle(&self) -> Result<bool> {
            Ok(true)
        }

        fn wait_idle(&self) -> Result<()> {
            Ok(())
        }
    }

    impl Drop for Straggler {
        fn drop(&mut self) {
            let cause = Error::new(ErrorKind::Driver, "the last queue's failure");
            self.0.get().unwrap().fail(cause);
        }
    }

    in_every_order(|machine| {
        let (context, straggler) = (machine.context(), Arc::new(Straggler::default()));
        let mut driver = machine.stream();
        driver.progress = straggler.clone();
        let queue = Queue::new(&context, |_| Ok(driver)).unwrap();
        straggler.0.set(queue.fence().unwrap().point).unwrap();
        let closer = spawn(|| drop((straggler, queue)));
        machine.queue(&context).fence().unwrap();
        closer.join().unwrap();
        machine.queue(&context).fence().unwrap();
    });
}
