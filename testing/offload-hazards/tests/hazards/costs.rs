//! What the common operations cost, in driver calls and heap allocations.

use offload::{Argument, Launch, Source, Target, Untyped};
use offload_kernels::conformance;

use crate::allocations;

const ROUNDS: u64 = 50;

on_every_device! {
    fn a_steady_launch_makes_few_driver_calls_and_no_heap_allocation(rig) {
        let (context, queue) = rig.open();
        let module = A::load(&context, conformance::IMAGE).unwrap();
        let (typed, untyped) = (A::kernel(&module, conformance::ADD).unwrap(), A::kernel::<Untyped>(&module, "add".into()).unwrap());
        // Written on another queue that nobody waits for: only the first launch may pay for that.
        let other = A::queue(&context).unwrap();
        let (a, b, mut sum) = (other.upload(&[1.0; 8]).unwrap(), queue.upload(&[2.0; 8]).unwrap(), queue.alloc(8).unwrap());
        let mut launch_twice = || {
            A::launch(&queue, &typed, Launch::linear(8, 8), (&a, &b, &mut sum, 8)).unwrap();
            let arguments = [Argument::input(a.view()), Argument::input(b.view()), Argument::in_out(sum.view_mut()), Argument::value(&8u32)];
            A::launch(&queue, &untyped, Launch::linear(8, 8), arguments).unwrap();
        };
        let stall = rig.stall(&queue);
        (0..ROUNDS).for_each(|_| launch_twice());
        drop(stall);
        queue.synchronize().unwrap();

        let mut heap = 0;
        let calls = rig.calls_during(|| heap = allocations::during(|| (0..ROUNDS).for_each(|_| launch_twice())));
        assert_eq!(heap, 0);
        assert!(calls == 0 || calls <= 2 * ROUNDS * (rig.vendor().launch_calls)(4), "{calls} calls");
        assert_eq!(queue.download(&sum).unwrap(), [3.0; 8]);
    }

    fn a_pooled_allocation_and_free_reach_neither_the_driver_nor_the_heap(rig) {
        let (_, queue) = rig.open();
        let churn = || drop([64, 4000, 1 << 20].map(|bytes| queue.alloc::<u8>(bytes).unwrap()));
        churn();
        let mut heap = 0;
        let calls = rig.calls_during(|| heap = allocations::during(|| (0..ROUNDS).for_each(|_| churn())));
        assert_eq!((calls, heap), (0, 0));
    }
}
