//! Any drop order is right, and a destructor's failure goes to the right place.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use anyhow::Result;
use offload::Releaser;
use offload_kernels::saxpy;
use offload_sim::Mode;

use crate::rig::{Rig, launch_saxpy, load, run_saxpy};

/// One handle of each kind, with a launch pending on them.
fn busy_handles(rig: &Rig) -> Vec<Box<dyn Send>> {
    let (device, queue) = rig.open().unwrap();
    let module = load(&device, saxpy::IMAGE).unwrap();
    let kernel = module.kernel(saxpy::SAXPY).unwrap();
    let x = device.alloc_pinned(8).unwrap();
    let mut y = queue.alloc_ordered(8).unwrap();
    launch_saxpy(&queue, &kernel, 1.0, &x, &mut y).unwrap();
    let event = queue.event().unwrap();
    vec![
        Box::new(device),
        Box::new(queue),
        Box::new((module, kernel)),
        Box::new((x, y)),
        Box::new(event),
    ]
}

fn handles_can_be_dropped_in_any_order_on_any_thread(rig: &Rig) -> Result<()> {
    for mut order in 0..120 {
        let mut handles = busy_handles(rig);
        let elsewhere = order % 7 == 0;
        while let count @ 1.. = handles.len() {
            let handle = handles.remove(order % count);
            order /= count;
            if elsewhere {
                thread::spawn(|| drop(handle)).join().unwrap();
            }
        }
        rig.simulator()
            .inspect(|sim| assert_eq!(sim.ledger().live, []));
    }
    Ok(())
}

on_every_device!(handles_can_be_dropped_in_any_order_on_any_thread);

fn unwinding_survives_destructors_that_fail(rig: &Rig) -> Result<()> {
    let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
        let _handles = busy_handles(rig);
        rig.fail(1, Mode::FromThenOn);
        panic::panic_any(42)
    }));
    assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&42));
    Ok(())
}

fn a_failed_destructor_is_kept_on_the_context_and_harms_nothing_else(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let vendor = rig.vendor();
    let module = load(&device, saxpy::IMAGE)?;
    rig.fail(vendor.unload, Mode::Once);
    drop(module);
    run_saxpy(&device)?;

    let errors = device.context()?.take_cleanup_errors();
    let [error] = errors.as_slice() else {
        panic!("{errors:?}")
    };
    assert_eq!(error.call(), Some(vendor.unload));
    assert_eq!(error.code(), Some(vendor.failure.into()));
    assert!(device.context()?.take_cleanup_errors().is_empty());
    Ok(())
}

fn a_free_that_fails_during_a_wait_does_not_fail_the_wait(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    device.context()?.set_pool_limit(0)?;
    queue.fill(device.alloc_pinned(8)?, 1u8)?;
    rig.fail(rig.vendor().free_pinned, Mode::Once);
    queue.synchronize()?;
    assert_eq!(device.context()?.take_cleanup_errors().len(), 1);
    Ok(())
}

fn close_returns_the_failure_directly(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let vendor = rig.vendor();
    let module = load(&device, saxpy::IMAGE)?;
    device.context()?.set_pool_limit(0)?;
    let pinned = device.alloc_pinned::<u8>(8)?;
    rig.fail(vendor.unload, Mode::Once);
    assert_eq!(module.close().unwrap_err().call(), Some(vendor.unload));
    rig.fail(vendor.free_pinned, Mode::Once);
    assert_eq!(pinned.close().unwrap_err().call(), Some(vendor.free_pinned));
    assert!(device.context()?.take_cleanup_errors().is_empty());
    Ok(())
}

fn a_failed_free_says_whether_the_pool_or_the_driver_was_releasing(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let vendor = rig.vendor();
    let context = device.context()?;
    let with_failing_free = |bytes| {
        let buffer = device.alloc::<u8>(bytes).unwrap();
        rig.fail(vendor.free, Mode::Once);
        buffer
    };
    context.set_pool_limit(1 << 20)?;
    let direct = with_failing_free(2 << 20).close().unwrap_err();
    drop(with_failing_free(8));
    let trimmed = context.trim_pool().unwrap_err();
    drop(with_failing_free(8));
    let closed = device.close().unwrap_err();

    for (error, releaser, word) in [
        (direct, Releaser::Driver, "the driver"),
        (trimmed, Releaser::Pool, "the pool"),
        (closed, Releaser::Pool, "the pool"),
    ] {
        assert_eq!(error.call(), Some(vendor.free));
        assert_eq!(error.releaser(), Some(releaser));
        assert!(error.to_string().starts_with(word), "{error}");
    }
    Ok(())
}

fn the_list_of_cleanup_errors_is_bounded(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    device.context()?.set_pool_limit(0)?;
    let buffers: Vec<_> = (0..100)
        .map(|_| device.alloc_pinned::<u8>(8).unwrap())
        .collect();
    rig.fail(rig.vendor().free_pinned, Mode::FromThenOn);
    drop(buffers);
    rig.sim().disarm();
    assert_eq!(device.context()?.take_cleanup_errors().len(), 64);
    Ok(())
}

fn a_code_newer_than_our_headers_keeps_its_number(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    rig.sim().fail(rig.vendor().allocate, Mode::Once, 123_456);
    let error = device.alloc::<u8>(8).unwrap_err();
    assert_eq!((error.code(), error.code_name()), (Some(123_456), None));
    assert!(error.to_string().contains("123456"), "{error}");
    Ok(())
}

fn a_vector_that_cannot_be_registered_is_given_back(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    rig.fail(1, Mode::FromThenOn);
    let rejected = device.context()?.register(vec![7u8; 100]).unwrap_err();
    rig.sim().disarm();
    assert_eq!(rejected.into_vec(), [7; 100]);
    Ok(())
}

on_simulators!(
    unwinding_survives_destructors_that_fail,
    a_failed_destructor_is_kept_on_the_context_and_harms_nothing_else,
    a_free_that_fails_during_a_wait_does_not_fail_the_wait,
    close_returns_the_failure_directly,
    a_failed_free_says_whether_the_pool_or_the_driver_was_releasing,
    the_list_of_cleanup_errors_is_bounded,
    a_code_newer_than_our_headers_keeps_its_number,
    a_vector_that_cannot_be_registered_is_given_back,
);
