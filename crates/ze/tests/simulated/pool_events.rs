//! The user's own event pools and events.

use std::time::Duration;
use std::{mem, thread};

use offload_expect::PATIENCE;
use offload_sim::{Builder, Mode, Trigger, kind};
use ze::{ErrorKind, Ownership, PoolEvent, Queue, Result, Signaller};

use crate::rig::{UNKNOWN, assert_fails, calls_during, fail_waits, run};

fn event(queue: &Queue, signaller: Signaller) -> Result<PoolEvent> {
    queue.context().event_pool(1)?.event(signaller)
}

fn the_host_holds_a_queue_back_again_after_each_reset(builder: Builder) {
    run(builder, |sim, queue| {
        let mut start = event(queue, Signaller::Host)?;
        let mut buffer = queue.alloc(1)?;
        for value in 0..3u8 {
            queue.wait_for_event(&start)?;
            queue.fill(&mut buffer, value)?;
            let filled = queue.fence()?;
            // Nobody has signalled it, so this has nothing to wait for.
            start.reset()?;
            sim.run_pending();
            assert!(!start.is_signalled()? && !filled.wait_timeout(Duration::from_millis(5))?);
            thread::scope(|scope| {
                scope.spawn(|| start.signal().unwrap());
                start.wait()
            })?;
            start.reset()?;
            assert_eq!(queue.download(&buffer)?, [value]);
        }
        start.close()
    });
}

fn one_queue_signals_what_another_and_the_host_wait_for(builder: Builder) {
    run(builder, |sim, queue| {
        let waiter = queue.context().queue()?;
        let mut done = event(queue, Signaller::Queue)?;
        for _ in 0..3 {
            let start = event(queue, Signaller::Host)?;
            assert!(!done.is_signalled()?);
            queue.wait_for_event(&start)?;
            queue.signal_event(&mut done)?;
            waiter.wait_for_event(&done)?;
            sim.run_pending();
            assert!(!done.is_signalled()? && !waiter.is_idle()?);
            start.signal()?;
            done.wait()?;
            assert!(done.is_signalled()?);
            done.reset()?;
        }
        Ok(())
    });
}

fn what_would_hang_or_lose_the_device_is_refused(builder: Builder) {
    run(builder, |sim, queue| {
        let context = queue.context();
        let (pool, stranger) = (
            context.event_pool(2)?,
            context.device().create_context()?.queue()?,
        );
        let mut by_host = pool.event(Signaller::Host)?;
        let mut by_queue = pool.event(Signaller::Queue)?;
        let refused = |result, why| drop(assert_fails(result, ErrorKind::InvalidInput, &[why]));
        let ((), calls) = calls_during(sim, || {
            refused(context.event_pool(0).map(drop), "at least one");
            refused(pool.event(Signaller::Host).map(drop), "full");
            refused(by_queue.signal(), "Signaller::Host");
            refused(queue.signal_event(&mut by_host), "Signaller::Queue");
            refused(by_queue.wait(), "signal_event");
            refused(queue.wait_for_event(&by_queue), "signal_event");
            refused(stranger.wait_for_event(&by_host), "another context");
            refused(stranger.signal_event(&mut by_queue), "another context");
        });
        assert_eq!(calls, [""; 0]);
        queue.signal_event(&mut by_queue)?;
        refused(queue.signal_event(&mut by_queue), "reset it first");
        Ok(())
    });
}

fn a_queue_keeps_a_dropped_event_and_its_pool_and_goes_on(builder: Builder) {
    run(builder, |sim, queue| {
        let pools = sim.ledger().count(kind::EVENT_POOL);
        queue.wait_for_event(&event(queue, Signaller::Host)?)?;
        queue.signal_event(&mut event(queue, Signaller::Queue)?)?;
        assert_eq!(sim.ledger().count(kind::EVENT_POOL), pools + 2);
        assert!(queue.fence()?.wait_timeout(PATIENCE)?);
        assert_eq!(sim.ledger().count(kind::EVENT_POOL), pools);

        let closed = event(queue, Signaller::Host)?;
        queue.wait_for_event(&closed)?;
        closed.close()?;
        assert_eq!(sim.ledger().count(kind::EVENT_POOL), pools);
        Ok(())
    });
}

fn an_event_that_a_callback_drops_lets_its_own_queue_go_on(builder: Builder) {
    run(builder, |_, queue| {
        let (send, receive) = std::sync::mpsc::channel::<PoolEvent>();
        queue.callback(move || {
            let event = receive.recv().unwrap();
            assert_fails(event.signal(), ErrorKind::InCallback, &[]);
        })?;
        let start = event(queue, Signaller::Host)?;
        queue.wait_for_event(&start)?;
        send.send(start).unwrap();
        queue.synchronize()
    });
}

fn dropping_a_queue_does_not_wait_for_the_host_but_closing_it_does(builder: Builder) {
    let sim = builder.build();
    let scenario = || {
        let context = crate::rig::open(&sim)?.device(0)?.context()?;
        let mut start = context.event_pool(1)?.event(Signaller::Host)?;
        let waiting = |start: &PoolEvent| {
            let queue = context.queue()?;
            queue.wait_for_event(start).map(|()| queue)
        };
        drop(waiting(&start)?);
        assert!(start.is_signalled()?);
        start.reset()?;

        // A queue that has passed the event has no say in its next use.
        let passed = waiting(&start)?;
        start.signal()?;
        start.reset()?;
        let closing = waiting(&start)?;
        drop(passed);
        thread::scope(|scope| {
            let closer = scope.spawn(|| closing.close());
            sim.wait_until_blocked(1);
            assert!(!start.is_signalled()?);
            start.signal().and_then(|()| closer.join().unwrap())
        })?;
        start.reset()?;

        let last = waiting(&start)?;
        mem::forget(start);
        drop(last);
        Ok::<_, ze::Error>(context.take_cleanup_errors().len())
    };
    assert_eq!(scenario().unwrap(), 0);
    let ledger = sim.ledger();
    assert_eq!(
        (ledger.count(kind::COMMAND_LIST), &*ledger.violations),
        (0, &[][..])
    );
}

fn dropping_a_queue_behind_another_s_wait_neither_blocks_nor_signals(builder: Builder) {
    run(builder, |sim, queue| {
        let (context, lists) = (queue.context(), sim.ledger().count(kind::COMMAND_LIST));
        let (first, second, third) = (context.queue()?, context.queue()?, context.queue()?);
        let (mut x, mut y) = (context.alloc(1)?, context.alloc_pinned(1)?);
        let (start, mut done) = (
            event(queue, Signaller::Host)?,
            event(queue, Signaller::Queue)?,
        );
        first.wait_for_event(&start)?;
        first.fill(&mut x, 7u8)?;
        first.signal_event(&mut done)?;
        second.copy(&mut y, &x)?;
        third.wait_for_event(&done)?;
        let dropper = thread::spawn(move || drop((second, third)));
        offload_expect::eventually(|| dropper.is_finished());
        assert!(!start.is_signalled()?);

        start.signal()?;
        assert_eq!(y.read()?, [7]);
        drop(first);
        assert_eq!(sim.ledger().count(kind::COMMAND_LIST), lists);
        Ok(())
    });
}

fn an_event_that_was_handed_over_hangs_no_queue_s_drop(builder: Builder) {
    run(builder, |_, queue| {
        let context = queue.context();
        let (first, second, pool) = (context.queue()?, context.queue()?, context.event_pool(1)?);
        let start = pool.event(Signaller::Host)?;
        first.wait_for_event(&start)?;
        second.wait_for(&first.fence()?)?;
        let raw = start.into_raw();
        assert!(!first.fence()?.wait_timeout(Duration::from_millis(5))?);
        let dropper = thread::spawn(move || drop((second, first)));
        offload_expect::eventually(|| dropper.is_finished());
        // SAFETY: the pool outlives the event, which the queues have passed.
        unsafe { context.import_event(raw, Signaller::Host, Ownership::Owned) }?.close()
    });
}

fn an_imported_event_that_its_maker_signals_can_be_reset(builder: Builder) {
    run(builder, |_, queue| {
        let (context, maker) = (queue.context(), event(queue, Signaller::Host)?);
        // SAFETY: the maker outlives the import, and does not reset the event.
        let mut lent =
            unsafe { context.import_event(maker.as_raw(), Signaller::Host, Ownership::Borrowed) }?;
        queue.wait_for_event(&lent)?;
        maker.signal()?;
        lent.reset()?;
        assert!(!lent.is_signalled()?);
        Ok(())
    });
}

fn closing_a_queue_is_not_put_off_even_if_a_wait_fails(builder: Builder) {
    run(builder, |sim, queue| {
        let (context, start) = (queue.context(), event(queue, Signaller::Host)?);
        let (closed, handed_over) = (context.queue()?, context.queue()?);
        queue.wait_for_event(&start)?;
        closed.fence()?;
        handed_over.synchronize()?;
        let lists = sim.ledger().count(kind::COMMAND_LIST);
        let api = context.device().driver().loader().as_raw();
        let wait = match api.zeCommandListHostSynchronize {
            Some(_) => "zeCommandListHostSynchronize",
            None => "zeEventHostSynchronize",
        };
        sim.hold(0);
        sim.fail(wait, Mode::Once, UNKNOWN);
        thread::scope(|scope| {
            let closer = scope.spawn(|| closed.close());
            offload_expect::eventually(|| closer.is_finished() || sim.blocked_threads() > 0);
            sim.release(0);
            assert_fails(closer.join().unwrap(), ErrorKind::Driver, &[wait]);
        });
        assert_eq!(sim.ledger().count(kind::COMMAND_LIST), lists - 1);

        sim.fail(Trigger::nth_of(wait, 2), Mode::Once, UNKNOWN);
        let raw = handed_over.into_raw()?;
        sim.disarm();
        // SAFETY: the list is ours now, and idle. The ledger notes any later use of it.
        assert_eq!(unsafe { api.zeCommandListDestroy.unwrap()(raw) }.0, 0);
        Ok(())
    });
}

fn an_abandoned_queue_leaks_only_the_events_that_it_was_given(builder: Builder) {
    run(builder, |sim, queue| {
        let pools = sim.ledger().count(kind::EVENT_POOL);
        let abandoned = queue.context().queue()?;
        abandoned.signal_event(&mut event(queue, Signaller::Queue)?)?;
        sim.fail("zeCommandListAppendBarrier", Mode::Once, UNKNOWN);
        assert!(
            abandoned
                .wait_for_event(&event(queue, Signaller::Host)?)
                .is_err()
        );
        fail_waits(sim, queue);
        drop(abandoned);
        sim.disarm();
        assert_eq!(sim.ledger().count(kind::EVENT_POOL), pools + 1);
        Ok(())
    });
}

fn a_signalled_event_is_no_proof_that_a_buffer_is_idle(builder: Builder) {
    run(builder, |sim, queue| {
        let start = event(queue, Signaller::Host)?;
        queue.context().set_pool_limit(0)?;
        sim.hold(0);
        let buffer = queue.alloc_zeroed::<u8>(1)?;
        queue.wait_for_event(&start)?;
        start.signal()?;
        start.wait()?;
        drop(buffer);
        assert!(!queue.is_idle()?);
        assert_eq!(sim.ledger().count(kind::DEVICE_MEMORY), 1);
        sim.release(0);
        Ok(())
    });
}

in_both_versions!(
    the_host_holds_a_queue_back_again_after_each_reset,
    one_queue_signals_what_another_and_the_host_wait_for,
    what_would_hang_or_lose_the_device_is_refused,
    a_queue_keeps_a_dropped_event_and_its_pool_and_goes_on,
    an_event_that_a_callback_drops_lets_its_own_queue_go_on,
    dropping_a_queue_does_not_wait_for_the_host_but_closing_it_does,
    dropping_a_queue_behind_another_s_wait_neither_blocks_nor_signals,
    an_event_that_was_handed_over_hangs_no_queue_s_drop,
    an_imported_event_that_its_maker_signals_can_be_reset,
    closing_a_queue_is_not_put_off_even_if_a_wait_fails,
    an_abandoned_queue_leaks_only_the_events_that_it_was_given,
    a_signalled_event_is_no_proof_that_a_buffer_is_idle,
);
