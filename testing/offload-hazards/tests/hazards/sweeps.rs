//! Fails each driver call of whole scenarios in turn.
//!
//! A run must end with no panic, no hang and a clean ledger. Every result that a scenario gets
//! despite the faults must be right.

use offload::{Launch, Result, Side};
use offload_kernels::{conformance, globals};
use offload_sim::{Mode, Simulator, Sweep};

use crate::api::Api;
use crate::rig::{Rig, run_saxpy};

type Scenario<A> = fn(&<A as Api>::Context, &[<A as Api>::Device]) -> Result<()>;

/// Each run loads a library for good, and one process has room for only some thousands.
fn isolated<A: Api>(rig: Rig<A>, sweep: impl FnOnce(&Rig<A>)) {
    rig.in_child(0, |rig| {
        sweep(&rig);
        0
    });
}

fn discovery<A: Api>(rig: &Rig<A>) {
    let report = Sweep::new(rig.builder()).second_failures(1).run(|sim| {
        let devices = A::devices(sim.path())?;
        assert!(
            devices
                .iter()
                .all(|device| !A::info(device).name.is_empty())
        );
        Result::<()>::Ok(())
    });
    println!("{report}");
}

fn sweep<A: Api>(rig: &Rig<A>, scenario: Scenario<A>) {
    // Discovery has a sweep of its own, and would be most of each of these.
    let discover = |sim: &Simulator| drop(A::devices(sim.path()));
    let report = Sweep::new(rig.builder())
        .second_failures(1)
        .after(discover)
        .run(move |sim| {
            let devices = A::devices(sim.path())?;
            scenario(&A::context(&devices[0])?, &devices)
        });
    let recovery = Sweep::new(rig.builder())
        .modes(&[Mode::Once])
        .second_failures(0)
        .after(discover);
    recovery.run(move |sim| {
        let devices = A::devices(sim.path())?;
        let context = A::context(&devices[0])?;
        scenario(&context, &devices).inspect_err(|_| {
            run_saxpy::<A>(&context).expect("after a passing failure the context still works");
        })
    });
    assert!(report.runs >= report.points, "{report}");
    let unlisted: Vec<_> = report
        .called
        .iter()
        .filter(|name| !A::FUNCTIONS.contains(&name.as_str()))
        .collect();
    assert!(
        unlisted.is_empty(),
        "the backend calls {unlisted:?} without checking that they exist"
    );
    println!("{report}");
}

fn memory<A: Api>(context: &A::Context, _: &[A::Device]) -> Result<()> {
    let (any, queue) = (A::any(context), A::queue(context)?);
    let (mut pinned, mut shared) = (any.alloc_pinned(6)?, any.alloc_shared(6)?);
    let (mut registered, mut ordered) = (any.register(vec![0; 6])?, queue.alloc_ordered(6)?);
    queue.fill(&mut ordered, 0x0102_0304u32)?;
    queue.fill_bytes(ordered.slice_mut(..3)?, &[5, 6, 7])?;
    queue.fill_bytes(ordered.slice_mut(..2)?, &[8, 9])?;
    queue.fill(ordered.slice_mut(..1)?, 0)?;
    queue.copy(&mut pinned, ordered)?;
    queue.prefetch(&shared, Side::Device)?;
    queue.copy(&mut shared, &pinned)?;
    queue.copy(&mut registered, shared)?;
    assert_eq!(
        registered.into_vec()?,
        [
            0,
            0x0908_0908,
            0x0706_0507,
            0x0102_0304,
            0x0102_0304,
            0x0102_0304
        ]
    );
    any.memory_usage().map(drop)
}

fn kernels<A: Api>(context: &A::Context, _: &[A::Device]) -> Result<()> {
    let queue = A::queue(context)?;
    let module = A::load(context, globals::IMAGE)?;
    A::launch(
        &queue,
        &A::kernel(&module, globals::UPDATE_GLOBALS)?,
        Launch::linear(4, 4),
        (1,),
    )?;
    assert_eq!(queue.download(A::global::<u32>(&module, "counter")?)?, [11]);

    let reverse = A::kernel(&A::load(context, conformance::IMAGE)?, conformance::REVERSE)?;
    let (size, active) = A::occupancy(&reverse)?;
    assert!(size > 0 && active > 0);
    let mut values = queue.upload(&[1, 2, 3])?;
    let launch = Launch::linear(1, 2).shared_bytes(A::limits(&reverse).shared_bytes as usize);
    A::launch(&queue, &reverse, launch, (&mut values, 3))?;
    assert_eq!(queue.download(values)?, [3, 2, 1]);
    Ok(())
}

fn queues<A: Api>(context: &A::Context, _: &[A::Device]) -> Result<()> {
    let (first, second) = (A::queue(context)?, A::queue(context)?);
    let start = A::event(&first)?;
    let (source, mut target) = (first.upload(&[4u8; 4])?, second.alloc(4)?);
    first.callback(|| ())?;
    second.copy(&mut target, source)?;
    second.is_idle()?;
    let end = A::event(&second)?;
    A::fence(&end).is_done()?;
    A::duration(&start, &end)?;
    assert_eq!(first.download(target)?, [4; 4]);
    A::close_queue(second)
}

fn two_devices<A: Api>(context: &A::Context, devices: &[A::Device]) -> Result<()> {
    let (here, there) = (
        A::queue(context)?,
        A::queue(&A::create_context(&devices[1])?)?,
    );
    let (mut theirs, mut pinned) = (there.alloc(4)?, A::any(context).alloc_pinned(4)?);
    there.copy(&mut theirs, here.upload(&[4u8; 4])?)?;
    there.copy(&mut pinned, theirs)?;
    assert_eq!(pinned.read()?, [4; 4]);
    Ok(())
}

fn graph<A: Api>(context: &A::Context, _: &[A::Device]) -> Result<()> {
    let queue = A::queue(context)?;
    let poke = A::kernel(&A::load(context, conformance::IMAGE)?, conformance::POKE)?;
    let (mut scratch, mut result) = (queue.alloc(2)?, queue.alloc(2)?);
    let mut recording = queue.record();
    recording.fill(&mut scratch, 1)?;
    // SAFETY: the kernel writes one element.
    unsafe { recording.launch(&poke, Launch::linear(1, 1), (&mut scratch, 2)) }?;
    recording.copy(&mut result, scratch)?;
    queue.replay(&recording.finish()?)?;
    assert_eq!(queue.download(result)?, [2, 1]);
    Ok(())
}

on_simulators! {
    fn through_saxpy(rig) {
        isolated(rig, |rig| sweep(rig, |context, _| run_saxpy::<A>(context)));
    }
}

once_per_simulator! {
    fn through_discovery(rig) {
        isolated(rig, discovery);
    }

    fn through_every_kind_of_memory(rig) {
        isolated(rig, |rig| sweep(rig, memory::<A>));
    }

    fn through_kernels_and_globals(rig) {
        isolated(rig, |rig| sweep(rig, kernels::<A>));
    }

    fn through_events_callbacks_and_two_queues(rig) {
        isolated(rig, |rig| sweep(rig, queues::<A>));
    }

    fn through_copies_between_devices(rig) {
        isolated(rig, |rig| sweep(rig, two_devices::<A>));
    }

    fn through_a_graph(rig) {
        isolated(rig, |rig| sweep(rig, graph::<A>));
    }
}
