//! Recorded work.

use offload::{Argument, ErrorKind, Launch, Source, Target};
use offload_sim::kind;

use crate::rig::assert_fails;

on_every_device! {
    fn a_graph_runs_only_when_replayed_and_outlives_what_it_uses(rig) {
        let (context, queue) = rig.open();
        let saxpy = rig.saxpy(&context);
        let (mut x, mut y) = (queue.alloc(5000).unwrap(), queue.alloc_zeroed(5000).unwrap());
        let (mut triples, mut result) = (queue.alloc(7000).unwrap(), queue.alloc_zeroed(5000).unwrap());
        let mut recording = queue.record();
        recording.fill(&mut x, 1.5).unwrap();
        recording.fill(&mut triples, [1u8, 2, 3]).unwrap();
        // SAFETY: both buffers have 5000 elements.
        unsafe { recording.launch(&saxpy, Launch::linear(5000, 64), (2.0, &x, &mut y, 5000)) }.unwrap();
        recording.copy(&mut result, &y).unwrap();
        let graph = recording.finish().unwrap();
        assert_eq!(queue.download(&result).unwrap(), [0.0; 5000]);

        drop((x, y, saxpy));
        let _reuses_what_was_freed = [(); 2].map(|()| queue.upload(&[100f32; 5000]).unwrap());
        (0..3).for_each(|_| queue.replay(&graph).unwrap());
        drop(graph);
        assert_eq!(queue.download(&result).unwrap(), [9.0; 5000]);
        assert_eq!(queue.download(&triples).unwrap(), [[1, 2, 3]; 7000]);
    }

    fn a_replay_takes_part_in_the_ordering_of_queues(rig) {
        let (context, first) = rig.open();
        let second = A::queue(&context).unwrap();
        let (mut source, mut target) = (first.alloc(8).unwrap(), first.alloc(8).unwrap());
        let mut recording = first.record();
        recording.copy(&mut target, &source).unwrap();
        let graph = recording.finish().unwrap();
        for (value, writer, replayer) in [(1u32, &first, &second), (2, &second, &first)] {
            writer.fill(&mut source, value).unwrap();
            replayer.replay(&graph).unwrap();
            writer.fill(&mut source, 99).unwrap();
            assert_eq!(writer.download(&target).unwrap(), [value; 8]);
        }
        let elsewhere = A::queue(&rig.context_on(1)).unwrap();
        assert_fails(elsewhere.replay(&graph), ErrorKind::InvalidInput, &["the graph"]);
    }

    fn a_replay_must_borrow_the_host_buffers_that_the_host_still_holds(rig) {
        let (context, queue) = rig.open();
        let [mut input, mut output] = [(); 2].map(|()| A::any(&context).alloc_pinned::<u32>(4).unwrap());
        let mut recording = queue.record();
        recording.copy(&mut output, &input).unwrap();
        let graph = recording.finish().unwrap();
        input.write().unwrap().fill(6);

        let only_read = [Argument::input(input.view()), Argument::input(output.view())];
        assert_fails(queue.replay_with(&graph, only_read), ErrorKind::InvalidInput, &["writes", "in_out"]);
        assert_fails(queue.replay_with(&graph, [Argument::in_out(output.view_mut())]), ErrorKind::InvalidInput, &["reads"]);
        assert_eq!(output.read().unwrap(), [0; 4]);
        queue.replay_with(&graph, [Argument::input(input.view()), Argument::in_out(output.view_mut())]).unwrap();
        assert_eq!(output.read().unwrap(), [6; 4]);

        input.write().unwrap().fill(7);
        drop(input);
        queue.replay_with(&graph, [Argument::in_out(output.view_mut())]).unwrap();
        assert_eq!(output.read().unwrap(), [7; 4]);
    }

    fn a_graph_owes_nothing_to_the_queue_that_recorded_it(rig) {
        let (context, failed) = rig.open();
        let (healthy, saxpy) = (A::queue(&context).unwrap(), rig.saxpy(&context));
        let (mut x, mut y, mut triples) = (healthy.alloc(8).unwrap(), healthy.alloc(8).unwrap(), healthy.alloc(8).unwrap());
        failed.callback(|| panic!("unrelated")).unwrap();
        assert_fails(failed.synchronize(), ErrorKind::Panicked, &[]);
        let mut recording = failed.record();
        recording.fill(&mut x, 1.5).unwrap();
        recording.fill(&mut y, 0.0).unwrap();
        recording.fill(&mut triples, [1u8, 2, 3]).unwrap();
        // SAFETY: both buffers have 8 elements.
        unsafe { recording.launch(&saxpy, Launch::linear(8, 8), (2.0, &x, &mut y, 8)) }.unwrap();
        healthy.replay(&recording.finish().unwrap()).unwrap();
        assert_eq!(healthy.download(&y).unwrap(), [3.0; 8]);
        assert_eq!(healthy.download(&triples).unwrap(), [[1, 2, 3]; 8]);
    }

    fn recorded_fills_hold_little_memory_however_many_they_are(rig) {
        let (context, queue) = rig.open();
        let mut rows = Vec::from_iter((0..40).map(|row| queue.alloc::<[u8; 3]>(6000 >> (row % 3 * 5)).unwrap()));
        let pooled = || A::any(&context).pool_stats().unwrap().used_bytes;
        let pinned = || rig.simulator().map_or(0, |sim| sim.ledger().bytes(kind::PINNED_MEMORY));
        let mut recording = queue.record();
        recording.fill(&mut rows[0], [0; 3]).unwrap();
        let _has_what_any_graph_needs = recording.finish().unwrap();
        let (before, mut recording) = ((pooled(), pinned()), queue.record());
        let pattern = |row: u8| [row / 2, 200, 201];
        (0..).zip(&mut rows).for_each(|(row, target)| recording.fill(target, pattern(row)).unwrap());
        let graph = recording.finish().unwrap();
        assert_eq!(pooled(), before.0);
        assert!(pinned() <= before.1 + (64 << 10), "{} bytes, from {}", pinned(), before.1);
        queue.replay(&graph).unwrap();
        for (row, target) in (0..).zip(&rows) {
            assert_eq!(queue.download(target).unwrap(), vec![pattern(row); target.len()]);
        }
    }

    fn a_replay_finds_the_one_of_many_host_buffers_that_is_not_lent(rig) {
        let (context, queue) = rig.open();
        let mut outputs = Vec::from_iter((0..40).map(|_| A::any(&context).alloc_pinned::<u8>(4).unwrap()));
        let mut recording = queue.record();
        outputs.iter_mut().for_each(|output| recording.fill(output, 3).unwrap());
        let graph = recording.finish().unwrap();
        let lent = Vec::from_iter(outputs.iter_mut().map(|output| Argument::in_out(output.view_mut())));
        assert_fails(queue.replay_with(&graph, &lent[1..]), ErrorKind::InvalidInput, &["writes"]);
        queue.replay_with(&graph, lent).unwrap();
        assert!(outputs.iter().all(|output| output.read().unwrap() == [3; 4]));
    }

    fn an_empty_graph_replays_without_the_driver(rig) {
        let (_, queue) = rig.open();
        assert_eq!(rig.calls_during(|| queue.replay(&queue.record().finish().unwrap()).unwrap()), 0);
    }
}
