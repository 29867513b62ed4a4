//! More than one device, and more than one context.

use std::thread;

use offload::{ErrorKind, Launch, cpu};

use crate::rig::{assert_fails, run_saxpy};
use crate::targets::EVERY_DRIVER;

on_every_device! {
    fn resources_of_another_context_are_refused(rig) {
        let (context, queue) = rig.open();
        let other = A::create_context(&rig.devices().unwrap()[0]).unwrap();
        let other_queue = A::queue(&other).unwrap();
        let (ours, mut theirs) = (queue.alloc::<f32>(1).unwrap(), other_queue.alloc::<f32>(1).unwrap());
        let launch = |kernel, y: &mut _| A::launch(&queue, &kernel, Launch::linear(1, 1), (1.0, &ours, y, 1));

        assert_fails(launch(rig.saxpy(&context), &mut theirs), ErrorKind::InvalidInput, &["argument 2", "another context"]);
        assert_fails(launch(rig.saxpy(&other), &mut queue.alloc(1).unwrap()), ErrorKind::InvalidInput, &["the kernel"]);
        assert_fails(queue.fill(&mut theirs, 0.0), ErrorKind::InvalidInput, &["another context"]);
        assert_fails(queue.download(&theirs), ErrorKind::InvalidInput, &["another context"]);
        let events = [&queue, &other_queue].map(|queue| A::event(queue).unwrap());
        assert_fails(A::duration(&events[0], &events[1]), ErrorKind::InvalidInput, &["different contexts"]);
    }
}

on_simulators! {
    fn two_devices_can_be_used_and_dropped_in_turn_from_fresh_threads(rig) {
        let contexts = [rig.context_on(0), rig.context_on(1)];
        for context in contexts.iter().chain(&contexts) {
            thread::scope(|scope| scope.spawn(|| run_saxpy::<A>(context)).join()).unwrap().unwrap();
            run_saxpy::<A>(context).unwrap();
        }
        for context in contexts {
            thread::spawn(|| A::close_context(context)).join().unwrap().unwrap();
        }
    }

    fn copies_between_devices_are_ordered_on_both_sides(rig) {
        for peer_access in [true, false] {
            rig.with(|builder| builder.peer_access(peer_access), |rig| {
                let (context, here) = rig.open();
                let (there, host) = (A::queue(&rig.context_on(1)).unwrap(), cpu::Device::host().context().unwrap().queue().unwrap());
                for other in [&*there, &*host] {
                    for copier in [&*here, other] {
                        let (mut ours, mut theirs) = (here.alloc(1000).unwrap(), other.alloc(1000).unwrap());
                        let mut pinned = A::any(&context).alloc_pinned(1000).unwrap();
                        here.fill(&mut ours, 1u32).unwrap();
                        copier.copy(&mut theirs, &ours).unwrap();
                        here.fill(&mut ours, 2).unwrap();
                        copier.copy(&mut pinned, &theirs).unwrap();
                        other.fill(&mut theirs, 3).unwrap();
                        copier.copy(&mut ours, &theirs).unwrap();
                        drop(theirs);
                        assert_eq!(pinned.read().unwrap(), [1; 1000]);
                        assert_eq!(here.download(&ours).unwrap(), [3; 1000]);
                    }
                }
            });
        }
    }

    fn copies_between_vendors_are_ordered_on_both_sides(rig) {
        let (_context, here) = rig.open();
        for (vendor, devices) in EVERY_DRIVER {
            let sim = (vendor.builder)().build();
            let there = devices(&sim).unwrap()[0].queue().unwrap();
            for copier in [&*here, &*there] {
                let (mut ours, mut theirs) = (here.alloc(1000).unwrap(), there.alloc(1000).unwrap());
                here.fill(&mut ours, 1u32).unwrap();
                copier.copy(&mut theirs, &ours).unwrap();
                here.fill(&mut ours, 2).unwrap();
                there.fill(theirs.slice_mut(500..).unwrap(), 3).unwrap();
                copier.copy(&mut ours, theirs).unwrap();
                assert_eq!(here.download(&ours).unwrap(), [[1; 500], [3; 500]].concat());
            }
            here.synchronize().unwrap();
            drop(there);
            sim.assert_clean();
        }
    }
}
