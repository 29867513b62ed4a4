//! The event pool, and timestamps.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use offload_sim::{Builder, Mode, kind};
use ze::sys::ZE_MAKE_VERSION;
use ze::{ErrorKind, Event, Queue, Result};

use crate::graphs::adder;
use crate::rig::{UNKNOWN, fail_waits, run};

/// The device's time for ten fills.
fn time_fills(queue: &Queue) -> Result<Duration> {
    let (mut buffer, start) = (queue.alloc(4)?, queue.event()?);
    (0..10).try_for_each(|value: u8| queue.fill(&mut buffer, value))?;
    let end = queue.event()?;
    assert_eq!(start.duration_since(&end)?, Duration::ZERO);
    end.duration_since(&start)
}

fn time_on(builder: Builder) -> Duration {
    let mut time = Duration::ZERO;
    run(builder, |_, queue| {
        time_fills(queue).map(|measured| time = measured)
    });
    time
}

fn the_pools_grow_and_then_reuse_what_they_have(builder: Builder) {
    run(builder, |sim, queue| {
        let record = || (0..1100).map(|_| queue.event()).collect::<Result<Vec<_>>>();
        let events = record()?;
        assert_eq!(
            events
                .iter()
                .map(Event::as_raw)
                .collect::<HashSet<_>>()
                .len(),
            1100
        );
        assert!(
            events[1099].duration_since(&events[0])? > events[1098].duration_since(&events[0])?
        );
        let ledger = sim.ledger();
        assert_eq!(ledger.count(kind::EVENT_POOL), 5);
        assert_eq!(ledger.count(kind::PINNED_MEMORY), 2);
        drop(events);

        let before = sim.calls();
        record()?;
        let calls = sim.calls().since(&before);
        let made =
            ["zeEventCreate", "zeEventPoolCreate", "zeMemAllocHost"].map(|name| calls.count(name));
        assert_eq!(made, [0; 3]);
        Ok(())
    });
}

fn an_event_is_reused_only_once_no_queue_waits_for_it(builder: Builder) {
    run(builder, |sim, queue| {
        let waiter = queue.context().queue()?;
        let (release, released) = std::sync::mpsc::channel::<()>();
        waiter.callback(move || _ = released.recv())?;
        let event = queue.event()?;
        let awaited = event.as_raw();
        waiter.wait_for(event.fence())?;
        // It is signalled and closed, but the other queue has yet to reach its wait.
        event.close()?;
        let is_reused = || {
            let events = (0..8).map(|_| queue.event()).collect::<Result<Vec<_>>>()?;
            queue
                .synchronize()
                .map(|()| events.iter().any(|event| event.as_raw() == awaited))
        };
        assert!(!is_reused()?);
        drop(release);
        waiter.synchronize()?;
        assert!(is_reused()?);
        assert_eq!(sim.ledger().violations, []);
        Ok(())
    });
}

fn waits_and_callbacks_do_not_pile_up_events(builder: Builder) {
    run(builder, |sim, queue| {
        let mut buffer = queue.alloc(1)?;
        for value in 0..100u8 {
            queue.fill(&mut buffer, value)?;
            queue.is_idle()?;
            queue.callback(|| ())?;
            queue.synchronize()?;
        }
        assert!(sim.ledger().count(kind::EVENT) < 8, "{}", sim.ledger());
        Ok(())
    });
}

fn callbacks_and_graphs_work_after_lists_have_signalled_every_idle_event(builder: Builder) {
    run(builder, |_, queue| {
        for _ in 0..3 {
            (0..8).map(|_| queue.event()).collect::<Result<Vec<_>>>()?;
            queue.synchronize()?;
            queue.callback(|| ())?;
            let (graph, sums) = adder(queue)?;
            queue.replay(&graph)?;
            assert_eq!(queue.download(&sums)?, [3.0; 4]);
        }
        Ok(())
    });
}

fn a_duration_of_several_turns_of_the_counter_is_right_or_refused(builder: Builder) {
    // The counter turns in 109 ms.
    run(
        builder.ze_real_time().ze_timestamp_bits(21, 32),
        |_, queue| {
            let pause = Duration::from_millis(250);
            let measure = |is_watched| {
                let began = Instant::now();
                let start = queue.event()?;
                if is_watched {
                    queue.synchronize()?;
                }
                thread::sleep(pause);
                let end = queue.event()?;
                queue.synchronize()?;
                let longest = began.elapsed();
                // How long afterwards it is read makes no difference.
                thread::sleep(pause);
                end.duration_since(&start)
                    .inspect(|time| assert!((pause..=longest).contains(time), "{time:?}"))
            };
            // A host that was kept from looking for a whole turn cannot tell either.
            assert!((0..20).any(|_| measure(true).is_ok()));
            assert_eq!(measure(false).unwrap_err().kind(), ErrorKind::Unsupported);
            Ok(())
        },
    );
}

fn a_timestamp_that_has_to_be_leaked_takes_only_its_own_block_with_it(builder: Builder) {
    run(builder, |sim, queue| {
        (0..1100)
            .map(|_| queue.event())
            .collect::<Result<Vec<_>>>()?;
        queue.synchronize()?;
        assert_eq!(sim.ledger().count(kind::PINNED_MEMORY), 2);
        queue.event()?;
        fail_waits(sim, queue);
        Ok(())
    });
}

fn a_queue_that_failed_to_wait_for_an_event_does_not_leak_it(builder: Builder) {
    run(builder, |sim, queue| {
        let waiter = queue.context().queue()?;
        let fence = queue.fence()?;
        waiter.alloc_zeroed::<u8>(1)?;
        sim.fail("zeCommandListAppendBarrier", Mode::Once, UNKNOWN);
        assert!(waiter.wait_for(&fence).is_err());
        fail_waits(sim, queue);
        drop(waiter);
        sim.disarm();
        Ok(())
    });
}

fn a_duration_is_right_where_the_counter_wraps(builder: Builder) {
    let plain = time_on(builder.clone());
    assert!(plain > Duration::ZERO);
    for bits in [32, 36, 64] {
        // The first timestamp comes before the wrap, and the second after it.
        let start = (u64::MAX >> (64 - bits)) - 200;
        assert_eq!(
            time_on(
                builder
                    .clone()
                    .ze_timestamp_bits(bits, 32)
                    .ze_timestamp_start(start)
            ),
            plain
        );
    }
}

fn events_of_two_queues_are_timed_in_either_order(builder: Builder) {
    run(
        builder
            .ze_timestamp_bits(32, 32)
            .ze_timestamp_start(u64::from(u32::MAX) - 50),
        |_, queue| {
            let other = queue.context().queue()?;
            let first = queue.event()?;
            other.wait_for(first.fence())?;
            other.alloc_zeroed::<u8>(1)?;
            let second = other.event()?;
            assert!((1..1000).contains(&second.duration_since(&first)?.as_micros()));
            assert_eq!(first.duration_since(&second)?, Duration::ZERO);
            Ok(())
        },
    );
}

in_both_versions!(
    the_pools_grow_and_then_reuse_what_they_have,
    an_event_is_reused_only_once_no_queue_waits_for_it,
    waits_and_callbacks_do_not_pile_up_events,
    callbacks_and_graphs_work_after_lists_have_signalled_every_idle_event,
    a_duration_of_several_turns_of_the_counter_is_right_or_refused,
    a_timestamp_that_has_to_be_leaked_takes_only_its_own_block_with_it,
    a_queue_that_failed_to_wait_for_an_event_does_not_leak_it,
    a_duration_is_right_where_the_counter_wraps,
    events_of_two_queues_are_timed_in_either_order,
);

#[test]
fn no_wait_for_a_list_overlaps_another_threads_use_of_it() {
    run(Builder::ze(), |sim, queue| {
        let mut buffer = queue.alloc(4)?;
        sim.hold(0);
        queue.fill(&mut buffer, 1u8)?;
        thread::scope(|scope| {
            let waiters = [(); 2].map(|()| scope.spawn(|| queue.synchronize()));
            // Two threads can be in the driver at once only if one waits for an event.
            sim.wait_until_blocked(2);
            let waits_for_events = sim.calls().count("zeEventHostSynchronize");
            let filled = queue.fill(&mut buffer, 2);
            sim.release(0);
            assert_ne!(waits_for_events, 0);
            waiters
                .into_iter()
                .try_for_each(|waiter| waiter.join().unwrap())?;
            filled
        })?;
        assert_eq!(queue.download(&buffer)?, [2; 4]);

        // From now on it waits for an event, but can do without.
        queue.fill(&mut buffer, 3)?;
        queue.synchronize()?;
        queue.fill(&mut buffer, 4)?;
        for function in ["zeEventCreate", "zeEventHostReset"] {
            sim.fail(function, Mode::FromThenOn, UNKNOWN);
        }
        queue.synchronize()?;
        Ok(())
    });
}

#[test]
fn both_units_of_the_timers_resolution_give_the_same_time() {
    let [by_period, by_rate] =
        [1, 2].map(|minor| time_on(Builder::ze().driver_version(ZE_MAKE_VERSION(1, minor))));
    // The period of 52.083 ns is given as 52.
    let ratio = by_period.div_duration_f64(by_rate);
    assert!(
        (0.998..0.999).contains(&ratio),
        "{by_period:?} and {by_rate:?}"
    );
}
