//! Recorded work.

use anyhow::Result;
use offload::ErrorKind::{InvalidInput, NotFound, Panicked};
use offload::kernel::Submit;
use offload::{Argument, Buffer, Launch, Named, Source, Target};
use offload_sim::kind;

use crate::rig::{Rig, assert_fails, load_saxpy, used_bytes};

fn a_graph_runs_only_when_replayed_and_outlives_what_it_uses(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let mut x = queue.alloc(5000)?;
    let mut y = queue.alloc_zeroed(5000)?;
    let mut triples = queue.alloc(7000)?;
    let mut result = queue.alloc_zeroed(5000)?;
    let mut recording = queue.record();
    recording.fill(&mut x, 1.5)?;
    recording.fill(&mut triples, [1u8, 2, 3])?;
    // SAFETY: both buffers have 5000 elements.
    unsafe { recording.launch(&saxpy, Launch::linear(5000, 64), (2.0, &x, &mut y, 5000)) }?;
    recording.copy(&mut result, &y)?;
    let graph = recording.finish()?;
    assert_eq!(queue.download(&result)?, [0.0; 5000]);

    drop((x, y, saxpy));
    let _reuses_what_was_freed = [(); 2].map(|()| queue.upload(&[100f32; 5000]).unwrap());
    (0..3).for_each(|_| queue.replay(&graph).unwrap());
    drop(graph);
    assert_eq!(queue.download(&result)?, [9.0; 5000]);
    assert_eq!(queue.download(&triples)?, [[1, 2, 3]; 7000]);
    Ok(())
}

fn a_replay_takes_part_in_the_ordering_of_queues(rig: &Rig) -> Result<()> {
    let (device, first) = rig.open()?;
    let second = device.queue()?;
    let mut source = first.alloc(8)?;
    let mut target = first.alloc(8)?;
    let mut recording = first.record();
    recording.copy(&mut target, &source)?;
    let graph = recording.finish()?;
    for (value, writer, replayer) in [(1u32, &first, &second), (2, &second, &first)] {
        writer.fill(&mut source, value)?;
        replayer.replay(&graph)?;
        writer.fill(&mut source, 99)?;
        assert_eq!(writer.download(&target)?, [value; 8]);
    }
    let elsewhere = rig.device(1)?.queue()?;
    assert_fails(elsewhere.replay(&graph), InvalidInput, &["the graph"]);
    Ok(())
}

fn a_replay_must_borrow_the_host_buffers_that_the_host_still_holds(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut input = device.alloc_pinned::<u32>(4)?;
    let mut output = device.alloc_pinned::<u32>(4)?;
    let mut recording = queue.record();
    recording.copy(&mut output, &input)?;
    let graph = recording.finish()?;
    input.write()?.fill(6);

    let only_read = [
        Argument::input(input.view()),
        Argument::input(output.view()),
    ];
    let result = queue.replay_with(&graph, only_read);
    assert_fails(result, InvalidInput, &["writes", "in_out"]);
    let result = queue.replay_with(&graph, [Argument::in_out(output.view_mut())]);
    assert_fails(result, InvalidInput, &["reads"]);
    assert_eq!(output.read()?, [0; 4]);
    let both = [
        Argument::input(input.view()),
        Argument::in_out(output.view_mut()),
    ];
    queue.replay_with(&graph, both)?;
    assert_eq!(output.read()?, [6; 4]);

    input.write()?.fill(7);
    drop(input);
    queue.replay_with(&graph, [Argument::in_out(output.view_mut())])?;
    assert_eq!(output.read()?, [7; 4]);
    Ok(())
}

fn a_graph_owes_nothing_to_the_queue_that_recorded_it(rig: &Rig) -> Result<()> {
    let (device, failed) = rig.open()?;
    let healthy = device.queue()?;
    let saxpy = load_saxpy(&device)?;
    let mut x = healthy.alloc(8)?;
    let mut y = healthy.alloc(8)?;
    let mut triples = healthy.alloc(8)?;
    failed.callback(|| panic!("unrelated"))?;
    assert_fails(failed.synchronize(), Panicked, &[]);
    let mut recording = failed.record();
    recording.fill(&mut x, 1.5)?;
    recording.fill(&mut y, 0.0)?;
    recording.fill(&mut triples, [1u8, 2, 3])?;
    // SAFETY: both buffers have 8 elements.
    unsafe { recording.launch(&saxpy, Launch::linear(8, 8), (2.0, &x, &mut y, 8)) }?;
    healthy.replay(&recording.finish()?)?;
    assert_eq!(healthy.download(&y)?, [3.0; 8]);
    assert_eq!(healthy.download(&triples)?, [[1, 2, 3]; 8]);
    Ok(())
}

fn recorded_fills_hold_little_memory_however_many_they_are(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut rows =
        Vec::from_iter((0..40).map(|row| queue.alloc::<[u8; 3]>(6000 >> (row % 3 * 5)).unwrap()));

    let pinned = || {
        rig.simulator()
            .map_or(0, |sim| sim.ledger().bytes(kind::PINNED_MEMORY))
    };
    let mut recording = queue.record();
    recording.fill(&mut rows[0], [0; 3])?;
    let _has_what_any_graph_needs = recording.finish()?;
    let pooled_before = used_bytes(&device);
    let pinned_before = pinned();
    let mut recording = queue.record();
    let pattern = |row: u8| [row / 2, 200, 201];
    for (row, target) in (0..).zip(&mut rows) {
        recording.fill(target, pattern(row))?;
    }
    let graph = recording.finish()?;
    assert_eq!(used_bytes(&device), pooled_before);
    let growth = pinned().saturating_sub(pinned_before);
    assert!(growth <= 64 << 10, "{growth} more pinned bytes");
    queue.replay(&graph)?;
    for (row, target) in (0..).zip(&rows) {
        assert_eq!(queue.download(target)?, vec![pattern(row); target.len()]);
    }
    Ok(())
}

fn a_replay_finds_the_one_of_many_host_buffers_that_is_not_lent(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut outputs = Vec::from_iter((0..40).map(|_| device.alloc_pinned::<u8>(4).unwrap()));
    let mut recording = queue.record();
    for output in &mut outputs {
        recording.fill(output, 3)?;
    }
    let graph = recording.finish()?;
    let views = outputs.iter_mut().map(|output| output.view_mut());
    let lent = Vec::from_iter(views.map(Argument::in_out));
    let result = queue.replay_with(&graph, &lent[1..]);
    assert_fails(result, InvalidInput, &["writes"]);
    queue.replay_with(&graph, lent)?;
    for output in &outputs {
        assert_eq!(output.read()?, [3; 4]);
    }
    Ok(())
}

fn an_empty_graph_replays_without_the_driver(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let before = rig.call_count();
    queue.replay(&queue.record().finish()?)?;
    assert_eq!(rig.call_count(), before);
    Ok(())
}

fn each_replay_keeps_the_scalars_that_it_was_queued_with(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let (mut ones, mut total) = (queue.alloc(4)?, queue.alloc_zeroed(4)?);
    let (mut result, launch) = (queue.alloc(4)?, Launch::linear(4, 4));
    let mut recording = queue.record();
    recording.fill(&mut ones, 1.0)?;
    // SAFETY: the buffers have four elements, and `n` is never set to more.
    unsafe {
        recording.launch(&saxpy, launch, (1000.0, &ones, &mut total, 4))?;
        for _ in 0..2 {
            let (a, n) = (Named::new("a", 1.0), Named::new("n", 4));
            recording.launch(&saxpy, launch, (a, &ones, &mut total, n))?;
        }
    }
    recording.copy(&mut result, &total)?;
    let mut graph = recording.finish()?;

    let stall = rig.stall(&queue);
    queue.replay(&graph)?;
    graph.set("a", 10f32)?;
    queue.replay(&graph)?;
    graph.set("a", 100f32)?;
    graph.set("n", 2u32)?;
    assert_fails(graph.set("n", 1i32), InvalidInput, &["`n`", "u32", "i32"]);
    assert_fails(graph.set("m", 1u32), NotFound, &["`m`", r#"["a", "n"]"#]);
    queue.replay(&graph)?;
    queue.replay(&graph)?;
    drop(stall);
    assert_eq!(queue.download(&result)?, [4422.0, 4422.0, 4022.0, 4022.0]);
    Ok(())
}

fn one_function_gives_the_same_work_to_a_queue_and_to_a_recording(rig: &Rig) -> Result<()> {
    fn step(
        mut on: impl Submit,
        saxpy: &offload::Kernel<(f32, offload::In<f32>, offload::InOut<f32>, u32)>,
        [x, y]: &mut [Buffer<f32>; 2],
    ) -> offload::Result<()> {
        on.fill(&mut *x, 1.0)?;
        let args = (Named::new("a", 2.0), &*y, &mut *x, 1);
        // SAFETY: both buffers have one element.
        unsafe { on.launch(saxpy, Launch::linear(1, 1), args) }?;
        on.copy(y, &*x)
    }
    let (device, queue) = rig.open()?;
    let (saxpy, mut buffers) = (
        load_saxpy(&device)?,
        [queue.alloc(1)?, queue.upload(&[1.0])?],
    );
    let mut recording = queue.record();
    step(&mut recording, &saxpy, &mut buffers)?;
    step(&queue, &saxpy, &mut buffers)?;
    assert_eq!(queue.download(&buffers[1])?, [3.0]);
    queue.replay(&recording.finish()?)?;
    assert_eq!(queue.download(&buffers[1])?, [7.0]);
    Ok(())
}

on_every_device!(
    each_replay_keeps_the_scalars_that_it_was_queued_with,
    one_function_gives_the_same_work_to_a_queue_and_to_a_recording,
    a_graph_runs_only_when_replayed_and_outlives_what_it_uses,
    a_replay_takes_part_in_the_ordering_of_queues,
    a_replay_must_borrow_the_host_buffers_that_the_host_still_holds,
    a_graph_owes_nothing_to_the_queue_that_recorded_it,
    recorded_fills_hold_little_memory_however_many_they_are,
    a_replay_finds_the_one_of_many_host_buffers_that_is_not_lent,
    an_empty_graph_replays_without_the_driver,
);
