//! What the common operations cost, in driver calls and heap allocations.

use std::hint::black_box;

use anyhow::Result;
use offload::{Argument, Launch, Source, Target, Untyped};
use offload_kernels::conformance;

use crate::allocations;
use crate::rig::{Rig, load};

const ROUNDS: u64 = 50;

#[derive(Debug)]
struct Cost {
    driver_calls: u64,
    heap_allocations: u64,
}

fn cost_of_rounds(rig: &Rig, mut round: impl FnMut()) -> Cost {
    let calls_before = rig.call_count();
    let heap_allocations = allocations::during(|| (0..ROUNDS).for_each(|_| round()));
    Cost {
        driver_calls: rig.call_count() - calls_before,
        heap_allocations,
    }
}

/// The control: a counter that is stuck at zero would let the other tests pass.
fn heap_allocations_and_driver_calls_are_counted(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let boxed = cost_of_rounds(rig, || drop(black_box(Box::new(1))));
    assert_eq!((boxed.driver_calls, boxed.heap_allocations), (0, ROUNDS));
    let zeroed = cost_of_rounds(rig, || drop(black_box(vec![0u8; 8])));
    assert_eq!(zeroed.heap_allocations, ROUNDS);

    // Shared memory is never pooled, so the driver allocates and frees each buffer.
    let shared = cost_of_rounds(rig, || drop(device.alloc_shared::<u8>(8).unwrap()));
    assert!(shared.heap_allocations >= ROUNDS, "{shared:?}");
    if rig.vendor.is_some() {
        assert!(shared.driver_calls >= 2 * ROUNDS, "{shared:?}");
    }
    Ok(())
}

fn a_steady_launch_makes_few_driver_calls_and_no_heap_allocation(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let module = load(&device, conformance::IMAGE)?;
    let typed = module.kernel(conformance::ADD)?;
    let untyped = module.kernel::<Untyped>("add")?;
    // Written on another queue that nobody waits for: only the first launches may pay for that.
    let other = device.queue()?;
    let a = other.upload(&[1.0; 8])?;
    let b = queue.upload(&[2.0; 8])?;
    let mut sum = queue.alloc(8)?;
    let launch = Launch::linear(8, 8);
    let mut launch_twice = || {
        // SAFETY: all three buffers have 8 elements.
        unsafe { queue.launch(&typed, launch, (&a, &b, &mut sum, 8)) }.unwrap();
        let arguments = [
            Argument::input(a.view()),
            Argument::input(b.view()),
            Argument::in_out(sum.view_mut()),
            Argument::value(&8u32),
        ];
        // SAFETY: as above.
        unsafe { queue.launch(&untyped, launch, arguments) }.unwrap();
    };
    // This grows the queue's own lists as far as the measured rounds can need.
    let stall = rig.stall(&queue);
    (0..ROUNDS).for_each(|_| launch_twice());
    drop(stall);
    queue.synchronize()?;
    // HSA asks for room once in 256 packets. With the first launches' markers, that is due now.
    (0..ROUNDS / 2).for_each(|_| launch_twice());
    queue.synchronize()?;

    let cost = cost_of_rounds(rig, launch_twice);
    assert_eq!(cost.heap_allocations, 0);
    if let Some(vendor) = rig.vendor {
        let launches = 2 * ROUNDS;
        let allowed = launches..=launches * (vendor.launch_calls)(4);
        assert!(allowed.contains(&cost.driver_calls), "{cost:?}");
    }
    assert_eq!(queue.download(&sum)?, [3.0; 8]);
    Ok(())
}

fn a_pooled_allocation_and_free_reach_neither_the_driver_nor_the_heap(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let churn =
        || drop([64, 4000, 1 << 20, 5 << 20].map(|bytes| queue.alloc::<u8>(bytes).unwrap()));
    churn();
    let cost = cost_of_rounds(rig, churn);
    assert_eq!((cost.driver_calls, cost.heap_allocations), (0, 0));
    Ok(())
}

on_every_device!(
    heap_allocations_and_driver_calls_are_counted,
    a_steady_launch_makes_few_driver_calls_and_no_heap_allocation,
    a_pooled_allocation_and_free_reach_neither_the_driver_nor_the_heap,
);
