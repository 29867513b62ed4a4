//! Makes every runtime function that the crate calls fail, and loses the GPUs at those that cannot.

use std::collections::BTreeSet;
use std::thread;

use hsa::sys::{
    Api, hsa_queue_t, hsa_signal_condition_t, hsa_signal_t, hsa_status_t as Status,
    hsa_wait_state_t,
};
use hsa::{Condition, Context, ErrorKind, Launch, Ownership, PoolKind, Priority, Result, Runtime};
use offload_kernels::{conformance, globals, saxpy};
use offload_sim::{Builder, Mode, Simulator, Sweep, SweepReport};

use crate::{interop, pools, rig};

type Scenario = fn(&Context) -> Result<()>;

/// This compiles only if each function is declared with that return type.
macro_rules! without_status {
    ($($function:ident($($parameter:ty),*) -> $output:ty;)*) => {
        const WITHOUT_STATUS: &[&str] = &[$(stringify!($function)),*];
        $(const _: fn(&Api) -> Option<unsafe extern "C" fn($($parameter),*) -> $output> =
            |api| api.$function;)*
    };
}

without_status! {
    hsa_queue_load_read_index_scacquire(*const hsa_queue_t) -> u64;
    hsa_queue_store_write_index_relaxed(*const hsa_queue_t, u64) -> ();
    hsa_signal_add_screlease(hsa_signal_t, i64) -> ();
    hsa_signal_load_scacquire(hsa_signal_t) -> i64;
    hsa_signal_silent_store_relaxed(hsa_signal_t, i64) -> ();
    hsa_signal_store_screlease(hsa_signal_t, i64) -> ();
    hsa_signal_wait_scacquire(hsa_signal_t, hsa_signal_condition_t, i64, u64, hsa_wait_state_t) -> i64;
}

fn priorities_a_full_ring_and_locked_memory(context: &Context) -> Result<()> {
    let queue = context.queue_with_priority(Priority::High)?;
    let add_one = rig::find(context, conformance::HSACO_GFX90A, conformance::ONE_ITEM)?;
    let (mut total, mut copy) = (context.register(vec![0])?, queue.alloc(1)?);
    for _ in 0..5 {
        // SAFETY: the one group updates total[0].
        unsafe { queue.launch(&add_one, Launch::linear(1, 1), (&mut total,)) }?;
    }
    queue.copy(&mut copy, &total)?;
    queue.synchronize()?;
    assert_eq!(queue.download(copy)?, [5]);
    assert_eq!(total.into_vec()?, [5]);
    Ok(())
}

fn globals_events_and_callbacks(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    // SAFETY: a simulator runs no code from the image.
    let executable = unsafe { context.load(globals::HSACO_GFX90A) }?;
    let (mut counter, start) = (executable.global::<u32>("counter")?, queue.event()?);
    queue.callback(|| ())?;
    queue.fill(&mut counter, 7)?;
    queue.event()?.duration_since(&start)?;
    assert_eq!(queue.download(counter)?, [7]);
    context.memory_usage().map(drop)
}

fn peers_imports_and_foreign_work(context: &Context) -> Result<()> {
    let (queue, peer) = (
        context.queue()?,
        context.device().runtime().device(1)?.context()?,
    );
    let Some(start) = interop::try_their_allocate(peer.device(), 4) else {
        return Ok(());
    };
    // SAFETY: the allocation holds one element, and is handed over.
    let mut imported = unsafe { peer.import_memory(start, 1, Ownership::Owned) }?;
    let (mut theirs, mut ours) = (peer.alloc(1)?, queue.alloc(1)?);
    interop::their_copy(&queue, &mut ours, &queue.upload(&[3])?)?;
    queue.copy(&mut imported, &ours)?;
    queue.copy(&mut theirs, imported)?;
    queue.copy(&mut ours, theirs)?;
    assert_eq!(queue.download(ours)?, [3]);
    Ok(())
}

fn signals_readers_and_pools(context: &Context) -> Result<()> {
    let (agent, go, done) = (context.device(), context.signal(1)?, context.signal(1)?);
    let first = context.code_object_reader(saxpy::HSACO_GFX90A)?;
    let second = context.code_object_reader(globals::HSACO_GFX90A)?;
    // SAFETY: a simulator runs no code from the images.
    let counter = unsafe { context.load_readers(&[&first, &second]) }?.global::<u32>("counter")?;
    let mut device = context.alloc_in(
        pools::of_kind(agent.memory_pools(), PoolKind::FineGrained),
        1,
    )?;
    let mut host = context.alloc_pinned_in(agent.host_memory_pools()[2], 1)?;
    // Declared last, so that a failure drops it while it waits for a signal that is still alive.
    let queue = context.queue()?;
    queue.wait_for_signal(&go)?;
    queue.copy(&mut device, &counter)?;
    // The ring holds no more than this.
    go.store(0)?;
    queue.copy(&mut host, &device)?;
    queue.complete_signal(&done)?;
    done.wait(Condition::Less(1))?;
    assert_eq!((done.load()?, host.read()?), (0, &[7][..]));
    Ok(())
}

fn run_saxpy(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    let saxpy = rig::find(context, saxpy::HSACO_GFX90A, saxpy::SAXPY)?;
    let (x, mut y) = (queue.upload(&[1.0, 2.0])?, queue.upload(&[10.0, 20.0])?);
    // SAFETY: both buffers have two elements.
    unsafe { queue.launch(&saxpy, Launch::linear(2, 2), (2.0, &x, &mut y, 2)) }?;
    assert_eq!(queue.download(y)?, [12.0, 24.0]);
    Ok(())
}

fn machine() -> Builder {
    (rig::builder()
        .hsa_queue_sizes(4, 4)
        .register(globals::IMAGE))
    .register(saxpy::IMAGE)
}

fn context_on(sim: &Simulator) -> Result<Context> {
    rig::start(sim)?.device(0)?.context()
}

/// Sweeps in every mode. After failures that lose nothing, the same context has to run saxpy.
fn sweep(scenario: Scenario) -> [SweepReport; 2] {
    let recovering_after = |failed_functions: usize| {
        move |sim: &Simulator| {
            let context = context_on(sim)?;
            let outcome = scenario(&context);
            if sim.calls().made_to_fail().len() >= failed_functions && !sim.is_lost(0) {
                sim.disarm();
                run_saxpy(&context).expect("the context should still work");
            }
            outcome
        }
    };
    let sweep = Sweep::new(machine()).after(|sim| drop(rig::start(sim)));
    let first = sweep.clone().modes(&[Mode::Once, Mode::FromThenOn]);
    // Second failures are spread over the calls after the first, so those must not be saxpy's.
    let second = sweep.modes(&[Mode::Once, Mode::LoseDevices]);
    [
        first.second_failures(0).run(recovering_after(1)),
        second.second_failures(1).run(recovering_after(2)),
    ]
}

#[test]
fn every_function_that_has_a_status_is_made_to_fail() {
    let scenarios: [Scenario; 4] = [
        priorities_a_full_ring_and_locked_memory,
        globals_events_and_callbacks,
        peers_imports_and_foreign_work,
        signals_readers_and_pools,
    ];
    let sweeps = scenarios.map(|scenario| thread::spawn(move || sweep(scenario)));
    let discovery = Sweep::new(machine()).second_failures(1);
    let mut total = discovery.run(|sim| rig::start(sim).map(drop));
    for reports in sweeps.map(|sweep| sweep.join().unwrap()) {
        total.points += reports[0].points;
        for report in reports {
            total.runs += report.runs;
            total.called.extend(report.called);
            total.failed.extend(report.failed);
        }
    }
    println!("{total}");

    let listed = BTreeSet::from_iter(Runtime::FUNCTIONS.iter().map(|&name| name.to_owned()));
    assert_eq!(total.called, listed);
    let never_failed = Vec::from_iter(listed.difference(&total.failed));
    assert_eq!(never_failed, WITHOUT_STATUS);
}

#[test]
fn the_gpus_are_lost_at_every_function_that_has_no_status() {
    for &function in WITHOUT_STATUS {
        let sim = machine().build();
        sim.fail(
            function,
            Mode::LoseDevices,
            Status::HSA_STATUS_ERROR_MEMORY_FAULT.0,
        );
        let context = context_on(&sim).unwrap();
        let outcome = signals_readers_and_pools(&context)
            .and_then(|()| priorities_a_full_ring_and_locked_memory(&context));
        drop(context);
        assert_eq!(
            outcome.map_err(|error| error.kind()),
            Err(ErrorKind::DeviceLost),
            "{function}"
        );
        sim.assert_clean();
    }
}

#[test]
fn a_failed_call_does_not_lose_a_gpu_that_is_asked_whether_it_still_runs() {
    let after_a_memory_fault = |sim: &Simulator| {
        let other = rig::start(sim)
            .unwrap()
            .device(1)
            .unwrap()
            .context()
            .unwrap();
        sim.lose_device(1);
        rig::eventually(|| other.memory_usage().is_err() || other.is_lost());
    };
    let sweep = Sweep::new(machine())
        .modes(&[Mode::Once, Mode::FromThenOn])
        .second_failures(0);
    let report = sweep.after(after_a_memory_fault).run(|sim| {
        let context = context_on(sim)?;
        let outcome = rig::find(&context, saxpy::HSACO_GFX90A, saxpy::SAXPY).map(drop);
        assert!(!context.is_lost());
        outcome
    });
    assert!(report.failed.contains("hsa_queue_create"), "{report}");
}
