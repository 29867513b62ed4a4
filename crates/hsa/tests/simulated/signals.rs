//! The user's own signals, and the signal behind a fence.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::time::Duration;
use std::{mem, ptr, thread};

use hsa::sys::{hsa_signal_t, hsa_status_t as Status};
use hsa::{Condition, ErrorKind, Ownership, Queue, Signal};
use offload_sim::Mode;

use crate::rig::{self, assert_fails, must_end};

const DESTROY: &str = "hsa_signal_destroy";
const A_WHILE: Duration = Duration::from_millis(30);

/// A signal of value one, which `queue` waits for.
fn gate(queue: &Queue) -> Signal {
    let signal = queue.context().signal(1).unwrap();
    queue.wait_for_signal(&signal).unwrap();
    signal
}

fn is_held_back(queue: &Queue) -> bool {
    !queue.fence().unwrap().wait_timeout(A_WHILE).unwrap()
}

#[test]
fn each_condition_holds_for_its_values_and_negative_ones_are_no_failure() {
    rig::run(rig::builder(), |_, queue| {
        let signal = queue.context().signal(-2).unwrap();
        let cases = [
            (Condition::Equal(-2), Condition::Equal(-1)),
            (Condition::NotEqual(0), Condition::NotEqual(-2)),
            (Condition::Less(-1), Condition::Less(-2)),
            (Condition::AtLeast(-2), Condition::AtLeast(-1)),
        ];
        for (holds, fails) in cases {
            assert_eq!(signal.wait_timeout(holds, Duration::MAX).unwrap(), Some(-2));
            assert_eq!(signal.wait_timeout(fails, Duration::ZERO).unwrap(), None);
        }
        thread::scope(|scope| {
            let waiter = scope.spawn(|| signal.wait(Condition::AtLeast(5)));
            assert_eq!(
                signal.wait_timeout(Condition::AtLeast(5), A_WHILE).unwrap(),
                None
            );
            signal.store(i64::MAX).unwrap();
            assert_eq!(waiter.join().unwrap().unwrap(), i64::MAX);
        });
        assert_eq!(signal.load().unwrap(), i64::MAX);
    });
}

#[test]
fn a_queue_waits_for_zero_and_each_completion_subtracts_one() {
    rig::run(rig::builder().hsa_queue_sizes(16, 16), |_, queue| {
        let (other, done) = (
            queue.context().queue().unwrap(),
            queue.context().signal(2).unwrap(),
        );
        for _ in 0..5 {
            let go = gate(queue);
            queue.complete_signal(&done).unwrap();
            other.complete_signal(&done).unwrap();
            assert_eq!(done.wait(Condition::Less(2)).unwrap(), 1);
            assert!(is_held_back(queue));
            go.store(0).unwrap();
            assert_eq!(done.wait(Condition::Less(1)).unwrap(), 0);
            done.store(2).unwrap();
        }
    });
}

#[test]
fn a_signal_that_the_host_sets_proves_nothing_about_the_work_before_its_completion() {
    rig::run(rig::builder(), |sim, queue| {
        let (context, source) = (queue.context(), queue.upload(&[7]).unwrap());
        let (mut target, done) = (context.alloc_pinned(1).unwrap(), context.signal(0).unwrap());
        sim.hold(0);
        queue.copy(&mut target, &source).unwrap();
        queue.complete_signal(&done).unwrap();
        done.wait(Condition::Equal(0)).unwrap();
        let was_idle = queue.is_idle().unwrap();
        sim.release(0);
        assert!(!was_idle);
        assert_eq!(target.read().unwrap(), [7]);
        assert_eq!(done.wait(Condition::Less(0)).unwrap(), -1);
    });
}

#[test]
fn a_dropped_signal_ends_its_waits_and_is_destroyed_after_them() {
    rig::run(rig::builder(), |sim, queue| {
        let signal = gate(queue);
        assert!(is_held_back(queue));
        signal.close().unwrap();
        assert_eq!(sim.calls().count(DESTROY), 0);
        assert!(queue.fence().unwrap().wait_timeout(A_WHILE * 1000).unwrap());
        assert_eq!(sim.calls().count(DESTROY), 1);
    });
}

#[test]
fn a_dropped_signal_is_still_waited_for_while_a_completion_is_pending() {
    // One completion brings the first value to zero. It leaves the others above and below zero.
    for value in [1, 2, -1] {
        rig::run(rig::builder(), |_, waiter| {
            let context = waiter.context();
            let (completer, signal) = (context.queue().unwrap(), context.signal(value).unwrap());
            waiter.wait_for_signal(&signal).unwrap();
            let go = gate(&completer);
            completer.complete_signal(&signal).unwrap();
            drop(signal);
            assert!(is_held_back(waiter));
            go.store(0).unwrap();
            assert!(
                waiter
                    .fence()
                    .unwrap()
                    .wait_timeout(A_WHILE * 1000)
                    .unwrap()
            );
        });
    }
}

#[test]
fn a_callback_cannot_use_a_signal_but_ends_its_waits_by_dropping_it() {
    rig::run(rig::builder(), |_, queue| {
        let (signal, go) = (queue.context().signal(1).unwrap(), gate(queue));
        let (send, received) = mpsc::channel::<Signal>();
        let (report, outcomes) = mpsc::channel();
        let callback = move || {
            let signal = received.recv().unwrap();
            let wait = signal.wait(Condition::Less(1));
            report
                .send([signal.store(0), signal.load().map(drop), wait.map(drop)])
                .unwrap();
        };
        queue.callback(callback).unwrap();
        queue.wait_for_signal(&signal).unwrap();
        send.send(signal).unwrap();
        drop(go);
        assert!(queue.fence().unwrap().wait_timeout(A_WHILE * 1000).unwrap());
        for outcome in outcomes.recv().unwrap() {
            assert_fails(outcome, ErrorKind::InCallback, &[]);
        }
    });
}

#[test]
fn dropping_a_queue_ends_its_waits_and_closing_it_does_not() {
    rig::run(rig::builder(), |_, queue| {
        let [dropped, closed] = [(); 2].map(|()| queue.context().queue().unwrap());
        let signal = gate(&closed);
        dropped.wait_for_signal(&signal).unwrap();
        must_end(move || drop(dropped))();
        assert_eq!(signal.load().unwrap(), 1);

        let fence = closed.fence().unwrap();
        let closing = must_end(move || closed.close());
        assert!(!fence.wait_timeout(A_WHILE).unwrap());
        signal.store(0).unwrap();
        closing().unwrap();
    });
}

#[test]
fn dropping_a_queue_behind_another_s_wait_neither_blocks_nor_ends_that_wait() {
    rig::run(rig::builder(), |sim, queue| {
        let context = queue.context();
        let [first, second, third] = [(); 3].map(|()| context.queue().unwrap());
        let (mut x, mut y) = (context.alloc(1).unwrap(), context.alloc_pinned(1).unwrap());
        let mut written = context.alloc_pinned(1).unwrap();
        written.write().unwrap()[0] = 7u32;
        let go = gate(&first);
        first.copy(&mut x, &written).unwrap();
        second.copy(&mut y, &x).unwrap();
        third.wait_for(&second.fence().unwrap()).unwrap();
        must_end(move || drop((third, second)))();
        assert!(is_held_back(&first));
        context.queue().unwrap().close().unwrap();
        assert_eq!(sim.calls().count("hsa_queue_destroy"), 1);

        go.store(0).unwrap();
        assert_eq!(y.read().unwrap(), [7]);
        drop(first);
        assert_eq!(sim.calls().count("hsa_queue_destroy"), 4);
    });
}

#[test]
fn no_use_of_a_signal_makes_the_drop_of_a_queue_behind_its_wait_hang() {
    // Each makes the first queue wait for what only this thread can bring about.
    let cases: [fn(&Queue, &Queue, Signal) -> Signal; 3] = [
        |first, _, go| {
            first.wait_for_signal(&go).unwrap();
            let raw = go.into_raw();
            // SAFETY: the test keeps the result until the work is done.
            unsafe { first.context().import_signal(raw, Ownership::Owned) }.unwrap()
        },
        |first, _, go| {
            // SAFETY: the test keeps the owner until the work is done.
            let lent = unsafe { (first.context()).import_signal(go.as_raw(), Ownership::Borrowed) };
            first.wait_for_signal(&lent.unwrap()).unwrap();
            go
        },
        |first, second, go| {
            first.wait_for_signal(&go).unwrap();
            second.wait_for(&first.fence().unwrap()).unwrap();
            second.complete_signal(&go).unwrap();
            go
        },
    ];
    for make_wait in cases {
        rig::run(rig::builder(), |_, queue| {
            let [first, second] = [(); 2].map(|()| queue.context().queue().unwrap());
            let _go = make_wait(&first, &second, queue.context().signal(1).unwrap());
            second.wait_for(&first.fence().unwrap()).unwrap();
            must_end(move || drop(second))();
            assert!(is_held_back(&first));
            must_end(move || drop(first))();
        });
    }
}

#[test]
fn dropping_a_queue_waits_for_its_work_once_no_signal_holds_a_queue_back() {
    rig::run(rig::builder(), |sim, waiter| {
        let busy = waiter.context().queue().unwrap();
        sim.hold(0);
        let (zeroed, abandoned) = (gate(waiter), gate(waiter));
        zeroed.store(0).unwrap();
        drop(abandoned);
        busy.fence().unwrap();
        let (dropped, has_dropped) = mpsc::channel();
        let dropping = must_end(move || {
            drop(busy);
            dropped.send(())
        });
        let was_early = has_dropped.recv_timeout(A_WHILE).is_ok();
        sim.release(0);
        dropping().unwrap();
        assert!(!was_early);
        assert_eq!(sim.calls().count("hsa_queue_destroy"), 1);
    });
}

#[test]
fn a_completion_behind_a_wait_does_not_keep_a_dropped_signal_from_ending_it() {
    for stored in [None, Some(2)] {
        rig::run(rig::builder(), |_, queue| {
            let signal = gate(queue);
            stored.inspect(|value| signal.store(*value).unwrap());
            queue.complete_signal(&signal).unwrap();
            drop(signal);
            assert!(queue.fence().unwrap().wait_timeout(A_WHILE * 300).unwrap());
        });
    }
}

#[test]
fn a_forgotten_signal_does_not_hang_the_drop_of_its_queue() {
    let sim = rig::builder().build();
    let queue = rig::queue_on(&sim, 0);
    let signal = gate(&queue);
    let fence = queue.fence().unwrap();
    mem::forget(signal);
    must_end(move || drop(queue))();
    assert!(fence.is_done().unwrap());
}

#[test]
fn a_forked_child_leaves_signals_alone() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn dup2(from: i32, to: i32) -> i32;
        fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
        safe fn _exit(status: i32) -> !;
    }
    rig::run(rig::builder(), |_, queue| {
        let (signal, (from_child, mut to_parent)) = (gate(queue), io::pipe().unwrap());
        // SAFETY: the child takes no lock that another thread uses, and ends without unwinding.
        let child = unsafe { fork() };
        if child == 0 {
            // The simulator complains there about any call from a child.
            // SAFETY: both descriptors are open.
            unsafe { dup2(to_parent.as_raw_fd(), io::stderr().as_raw_fd()) };
            let (waited, loaded) = (signal.wait(Condition::Less(1)).err(), signal.load().err());
            let errors = [waited, loaded, signal.store(0).err(), signal.close().err()];
            let kinds = errors.iter().flatten().map(|error| error.kind());
            _exit(
                write!(to_parent, "{:?}", Vec::from_iter(kinds))
                    .is_err()
                    .into(),
            );
        }
        drop(to_parent);
        let output = io::read_to_string(from_child).unwrap();
        // SAFETY: the status is optional.
        unsafe { waitpid(child, ptr::null_mut(), 0) };
        assert_eq!(output, "[Forked, Forked, Forked, Forked]");
    });
}

#[test]
fn a_loss_ends_every_wait_and_the_abandoned_queue_destroys_nothing() {
    rig::run(rig::builder(), |sim, queue| {
        let (_go, done) = (gate(queue), queue.context().signal(1).unwrap());
        queue.complete_signal(&done).unwrap();
        let waiting = must_end(move || (done.wait(Condition::Less(1)), done.load(), done.close()));
        sim.lose_device(0);
        let (waited, loaded, closed) = waiting();
        for outcome in [
            waited.map(drop),
            loaded.map(drop),
            closed,
            queue.synchronize(),
        ] {
            assert_fails(outcome, ErrorKind::DeviceLost, &[]);
        }
        assert_eq!(sim.calls().count(DESTROY), 0);
    });
}

#[test]
fn a_failed_copy_ends_the_wait_for_a_signal_behind_it() {
    rig::run(rig::builder(), |sim, queue| {
        let done = queue.context().signal(1).unwrap();
        let source = queue.context().alloc_pinned::<u8>(1).unwrap();
        let mut target = queue.alloc(1).unwrap();
        sim.fail_next_hsa_copy();
        queue.copy(&mut target, &source).unwrap();
        queue.complete_signal(&done).unwrap();
        let waited = must_end(move || done.wait(Condition::Less(1)))();
        assert_fails(waited, ErrorKind::DeviceLost, &["-1"]);
    });
}

#[test]
fn a_signal_of_another_context_is_refused() {
    rig::run(rig::builder(), |_, queue| {
        let other = queue.context().device().create_context().unwrap();
        let signal = other.signal(1).unwrap();
        for outcome in [
            queue.wait_for_signal(&signal),
            queue.complete_signal(&signal),
        ] {
            assert_fails(outcome, ErrorKind::InvalidInput, &["another context"]);
        }
    });
}

#[test]
fn a_signal_goes_out_and_comes_back_and_only_its_owner_destroys_it() {
    rig::run(rig::builder(), |sim, queue| {
        let (context, raw) = (queue.context(), gate(queue).into_raw());
        assert!(is_held_back(queue));
        // SAFETY: the signal is live until the last import is closed, and a null one is refused.
        let import = |raw, ownership| unsafe { context.import_signal(raw, ownership) };
        assert_fails(
            import(hsa_signal_t::default(), Ownership::Owned),
            ErrorKind::InvalidInput,
            &["null"],
        );
        sim.fail("hsa_signal_create", Mode::Once, Status::HSA_STATUS_ERROR.0);
        assert_fails(import(raw, Ownership::Owned), ErrorKind::Driver, &[]);
        import(raw, Ownership::Borrowed).unwrap().store(0).unwrap();
        queue.synchronize().unwrap();
        assert_eq!(sim.calls().count(DESTROY), 0);

        let owner = import(raw, Ownership::Owned).unwrap();
        assert_eq!(owner.as_raw(), raw);
        sim.fail(DESTROY, Mode::Once, Status::HSA_STATUS_ERROR.0);
        assert_fails(owner.close(), ErrorKind::Driver, &[DESTROY]);
    });
}

#[test]
fn a_borrowed_signal_is_still_waited_for_once_its_wrapper_is_dropped() {
    rig::run(rig::builder(), |_, queue| {
        let (context, owner) = (queue.context(), queue.context().signal(1).unwrap());
        // SAFETY: the owner outlives the wait.
        let borrowed = unsafe { context.import_signal(owner.as_raw(), Ownership::Borrowed) };
        queue.wait_for_signal(&borrowed.unwrap()).unwrap();
        assert!(is_held_back(queue));
        owner.store(0).unwrap();
        queue.synchronize().unwrap();
    });
}

#[test]
fn a_fence_lends_a_signal_that_is_not_reused_while_the_fence_lives() {
    rig::run(rig::builder(), |_, queue| {
        let go = gate(queue);
        let (fence, unasked) = (queue.fence().unwrap(), queue.fence().unwrap());
        assert_fails(fence.as_raw::<u64>(), ErrorKind::InvalidInput, &["u64"]);
        let raw = fence.as_raw::<hsa_signal_t>().unwrap().unwrap();
        // SAFETY: the fence outlives the import, which only reads.
        let lent = unsafe { queue.context().import_signal(raw, Ownership::Borrowed) }.unwrap();
        assert_eq!(lent.load().unwrap(), 1);
        go.store(0).unwrap();
        queue.synchronize().unwrap();
        assert_eq!(unasked.as_raw::<hsa_signal_t>().unwrap(), None);

        let _go = gate(queue);
        let _later = [(); 4].map(|()| queue.fence().unwrap());
        assert_eq!(lent.load().unwrap(), 0);
    });
}
