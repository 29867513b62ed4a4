//! Any drop order is right, and a destructor's failure goes to the right place.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use offload::{Launch, Releaser};
use offload_kernels::saxpy;
use offload_sim::Mode;

use crate::api::Api;
use crate::rig::{Rig, run_saxpy};

/// One handle of each kind, with a launch pending on them.
fn busy_handles<A: Api>(rig: &Rig<A>) -> Vec<Box<dyn Send>> {
    let (context, queue) = rig.open();
    let module = A::load(&context, saxpy::IMAGE).unwrap();
    let kernel = A::kernel(&module, saxpy::SAXPY).unwrap();
    let (x, mut y) = (
        A::any(&context).alloc_pinned(8).unwrap(),
        queue.alloc_ordered(8).unwrap(),
    );
    A::launch(&queue, &kernel, Launch::linear(8, 8), (1.0, &x, &mut y, 8)).unwrap();
    let event = A::event(&queue).unwrap();
    vec![
        Box::new(context),
        Box::new(queue),
        Box::new((module, kernel)),
        Box::new((x, y)),
        Box::new(event),
    ]
}

on_every_device! {
    fn handles_can_be_dropped_in_any_order_on_any_thread(rig) {
        for mut order in 0..120 {
            let mut handles = busy_handles(&rig);
            let elsewhere = order % 7 == 0;
            while let count @ 1.. = handles.len() {
                let handle = handles.remove(order % count);
                order /= count;
                if elsewhere {
                    thread::spawn(|| drop(handle)).join().unwrap();
                }
            }
            rig.simulator().inspect(|sim| assert_eq!(sim.ledger().live, []));
        }
    }
}

on_simulators! {
    fn unwinding_survives_destructors_that_fail(rig) {
        let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
            let _handles = busy_handles(&rig);
            rig.sim().fail(1, Mode::FromThenOn, rig.vendor().failure);
            panic::panic_any(42)
        }));
        assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&42));
    }

    fn a_failed_destructor_is_kept_on_the_context_and_harms_nothing_else(rig) {
        let (context, vendor) = (rig.context_on(0), rig.vendor());
        let module = A::load(&context, saxpy::IMAGE).unwrap();
        rig.sim().fail(vendor.unload, Mode::Once, vendor.failure);
        drop(module);
        run_saxpy::<A>(&context).unwrap();

        let errors = A::any(&context).take_cleanup_errors();
        let [error] = errors.as_slice() else { panic!("{errors:?}") };
        assert_eq!((error.call(), error.code()), (Some(vendor.unload), Some(vendor.failure.into())));
        assert!(A::any(&context).take_cleanup_errors().is_empty());
    }

    fn a_free_that_fails_during_a_wait_does_not_fail_the_wait(rig) {
        let (context, queue) = rig.open();
        queue.fill(A::any(&context).alloc_pinned(8).unwrap(), 1u8).unwrap();
        rig.sim().fail(rig.vendor().free_pinned, Mode::Once, rig.vendor().failure);
        queue.synchronize().unwrap();
        assert_eq!(A::any(&context).take_cleanup_errors().len(), 1);
    }

    fn close_returns_the_failure_directly(rig) {
        let (context, vendor) = (rig.context_on(0), rig.vendor());
        let (module, pinned) = (A::load(&context, saxpy::IMAGE).unwrap(), A::any(&context).alloc_pinned::<u8>(8).unwrap());
        rig.sim().fail(vendor.unload, Mode::Once, vendor.failure);
        assert_eq!(A::close_module(module).unwrap_err().call(), Some(vendor.unload));
        rig.sim().fail(vendor.free_pinned, Mode::Once, vendor.failure);
        assert_eq!(pinned.close().unwrap_err().call(), Some(vendor.free_pinned));
        assert!(A::any(&context).take_cleanup_errors().is_empty());
    }

    fn a_failed_free_says_whether_the_pool_or_the_driver_was_releasing(rig) {
        let (context, vendor) = (rig.context_on(0), rig.vendor());
        let any = A::any(&context);
        let with_failing_free = |bytes| {
            let buffer = any.alloc::<u8>(bytes).unwrap();
            rig.sim().fail(vendor.free, Mode::Once, vendor.failure);
            buffer
        };
        let direct = with_failing_free(300 << 20).close().unwrap_err();
        drop(with_failing_free(8));
        let trimmed = any.trim_pool().unwrap_err();
        drop(with_failing_free(8));
        let closed = A::close_context(context).unwrap_err();

        for (error, releaser, word) in [(direct, Releaser::Driver, "the driver"), (trimmed, Releaser::Pool, "the pool"), (closed, Releaser::Pool, "the pool")] {
            assert_eq!((error.call(), error.releaser()), (Some(vendor.free), Some(releaser)));
            assert!(error.to_string().starts_with(word), "{error}");
        }
    }

    fn the_list_of_cleanup_errors_is_bounded(rig) {
        let context = rig.context_on(0);
        let buffers: Vec<_> = (0..100).map(|_| A::any(&context).alloc_pinned::<u8>(8).unwrap()).collect();
        rig.sim().fail(rig.vendor().free_pinned, Mode::FromThenOn, rig.vendor().failure);
        drop(buffers);
        rig.sim().disarm();
        assert_eq!(A::any(&context).take_cleanup_errors().len(), 64);
    }

    fn a_code_newer_than_our_headers_keeps_its_number(rig) {
        let context = rig.context_on(0);
        rig.sim().fail(rig.vendor().allocate, Mode::Once, 123_456);
        let error = A::any(&context).alloc::<u8>(8).unwrap_err();
        assert_eq!((error.code(), error.code_name()), (Some(123_456), None));
        assert!(error.to_string().contains("123456"), "{error}");
    }

    fn a_vector_that_cannot_be_registered_is_given_back(rig) {
        let context = rig.context_on(0);
        rig.sim().fail(1, Mode::FromThenOn, rig.vendor().failure);
        let rejected = A::any(&context).register(vec![7u8; 100]).unwrap_err();
        rig.sim().disarm();
        assert_eq!(rejected.into_vec(), [7; 100]);
    }
}
