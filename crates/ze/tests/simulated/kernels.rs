//! Launching: what it costs, and sharing a kernel between threads.

use std::thread;

use offload_kernels::{conformance, saxpy};
use offload_sim::{Builder, kind};
use ze::{ErrorKind, InOut, Kernel, Launch, Result};

use crate::rig::{CONSTANT, assert_fails, calls_during, load, run, with_kernels};

const SET_ARGUMENT: &str = "zeKernelSetArgumentValue";
const LAUNCH: &str = "zeCommandListAppendLaunchKernel";

#[test]
fn a_steady_launch_sets_its_arguments_and_appends_and_on_an_old_driver_adds_a_barrier() {
    for (builder, ending) in [
        (Builder::ze(), &[LAUNCH][..]),
        (Builder::ze_old(), &["zeCommandListAppendBarrier", LAUNCH]),
    ] {
        run(with_kernels(builder), |sim, queue| {
            let reverse =
                load(queue.context(), conformance::SPIRV)?.kernel(conformance::REVERSE)?;
            let mut values = queue.upload(&[1, 2, 3])?;
            let mut calls_with = |group_size| {
                let launch = Launch::linear(1, group_size).shared_bytes(12);
                // SAFETY: the one group reverses three values through 12 bytes.
                let (launched, calls) = calls_during(sim, || unsafe {
                    queue.launch(&reverse, launch, (&mut values, 3))
                });
                launched.map(|()| calls)
            };
            calls_with(2)?;
            // Two arguments, and the size of the local memory.
            let steady = [&[SET_ARGUMENT; 3], ending].concat();
            assert_eq!(calls_with(2)?, steady);
            assert_eq!(
                calls_with(4)?,
                [&["zeKernelSetGroupSize"], &*steady].concat()
            );
            assert_eq!(queue.download(&values)?, [3, 2, 1]);
            Ok(())
        });
    }
}

fn threads_share_a_kernel_on_their_own_queues_and_on_one(builder: Builder) {
    run(builder, |_, shared| {
        let kernel = load(shared.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
        let work = |thread: u32| {
            let own = shared.context().queue()?;
            let queue = if thread < 3 { &own } else { shared };
            let x = queue.upload(&[1.0; 8])?;
            let mut y = queue.alloc_zeroed(8)?;
            for round in 0..200 {
                let launch = Launch::linear(8, thread + 1);
                // SAFETY: both buffers have 8 elements.
                unsafe { queue.launch(&kernel, launch, (thread as f32, &x, &mut y, 8)) }?;
                if round % 16 == 0 {
                    queue.is_idle()?;
                }
            }
            assert_eq!(queue.download(&y)?, [200.0 * thread as f32; 8]);
            Result::Ok(())
        };
        thread::scope(|scope| {
            let threads = [1, 2, 3, 4].map(|thread| scope.spawn(move || work(thread)));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })
    });
}

fn an_empty_buffer_or_view_is_an_argument_like_any_other(builder: Builder) {
    run(builder, |_, queue| {
        let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
        let x = queue.alloc(0)?;
        let mut y = queue.upload(&[1.0; 4])?;
        // SAFETY: with a length of zero, the kernel touches nothing.
        unsafe {
            queue.launch(
                &kernel,
                Launch::linear(1, 1),
                (2.0, &x, y.slice_mut(4..)?, 0),
            )
        }?;
        assert_eq!(queue.download(&y)?, [1.0; 4]);
        Ok(())
    });
}

fn repeated_lookups_share_one_handle(builder: Builder) {
    run(builder, |sim, queue| {
        let module = load(queue.context(), saxpy::SPIRV)?;
        (0..10).try_for_each(|_| module.kernel(saxpy::SAXPY).map(drop))?;
        assert_eq!(sim.calls().count("zeKernelCreate"), 1);
        module.close()?;
        assert_eq!(sim.ledger().count(kind::KERNEL), 0);
        Ok(())
    });
}

fn a_required_group_size_is_reported_suggested_and_enforced(builder: Builder) {
    run(builder, |_, queue| {
        let kernel: Kernel<(InOut<u32>,)> =
            load(queue.context(), CONSTANT)?.kernel("store_constant")?;
        assert_eq!(kernel.required_group_size(), Some([8, 2, 1]));
        assert_eq!(kernel.suggested_group_size(0)?, 16);
        // SAFETY: the launch is refused.
        let launched = unsafe { queue.launch(&kernel, Launch::linear(1, 16), (queue.alloc(1)?,)) };
        assert_fails(launched, ErrorKind::InvalidInput, &["requires [8, 2, 1]"]);
        Ok(())
    });
}

fn a_suggested_group_size_divides_the_grid(builder: Builder) {
    run(builder, |_, queue| {
        let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
        assert_eq!(kernel.suggested_group_size_for([6, 10, 1])?, [6, 10, 1]);
        assert_eq!(kernel.suggested_group_size(0)?, kernel.limits().group_items);
        let result = kernel.suggested_group_size_for([6, 0, 1]);
        assert_fails(result, ErrorKind::InvalidInput, &["empty"]);
        Ok(())
    });
}

in_both_versions!(
    threads_share_a_kernel_on_their_own_queues_and_on_one,
    an_empty_buffer_or_view_is_an_argument_like_any_other,
    repeated_lookups_share_one_handle,
    a_required_group_size_is_reported_suggested_and_enforced,
    a_suggested_group_size_divides_the_grid,
);
