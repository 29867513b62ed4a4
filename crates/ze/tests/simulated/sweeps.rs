//! Fails each driver call of each scenario in turn, until every function that the crate calls has failed.

use std::collections::BTreeSet;

use offload_kernels::{globals, saxpy};
use offload_sim::{Builder, Mode, Sweep, SweepReport};
use ze::{
    Context, Engine, InOut, Kernel, Launch, Loader, ModuleDesc, Priority, Queue, Result, Side,
    Signaller,
};

use crate::graphs::adder;
use crate::rig::{CONSTANT, EXPORTER, IMPORTER, build, link, load, open, run_saxpy, with_kernels};
use crate::{command_queues, copy_engine};

type Scenario = fn(&Queue) -> Result<()>;

const SCENARIOS: [Scenario; 10] = [
    |queue| copy_engine::add_through_the_host(queue, 2),
    every_kind_of_memory,
    linking,
    constants_and_native_binaries,
    the_copy_engine,
    callbacks_and_events,
    replays_on_two_queues,
    build_logs_and_peers,
    pool_events,
    a_command_queue,
];

fn every_kind_of_memory(queue: &Queue) -> Result<()> {
    let context = queue.context();
    let (mut shared, mut registered) = (context.alloc_shared(2)?, context.register(vec![0; 2])?);
    queue.prefetch(&shared, Side::Device)?;
    queue.copy(&mut shared, queue.upload(&[1u8, 2])?)?;
    queue.copy(&mut registered, shared)?;
    assert_eq!(registered.into_vec()?, [1, 2]);
    Ok(())
}

fn linking(queue: &Queue) -> Result<()> {
    // The kernel needs nothing of the second image.
    let module = link(queue.context(), &[IMPORTER, globals::SPIRV, EXPORTER])?;
    let kernel: Kernel<(InOut<u32>,)> = module.kernel("call_twice")?;
    let mut value = module.global("counter")?;
    // SAFETY: the kernel updates one element.
    unsafe { queue.launch(&kernel, Launch::linear(1, 1), (&mut value,)) }?;
    assert_eq!(queue.download(value)?, [14]);
    Ok(())
}

fn constants_and_native_binaries(queue: &Queue) -> Result<()> {
    let context = queue.context();
    build(context, ModuleDesc::new(CONSTANT).constant(7, 1u32))?.close()?;
    let reloaded = |image| load(context, &load(context, image)?.native_binaries()?[0]);
    assert_eq!(reloaded(globals::SPIRV)?.global::<u32>("table")?.len(), 4);
    run_saxpy(queue, &reloaded(saxpy::SPIRV)?)
}

fn the_copy_engine(queue: &Queue) -> Result<()> {
    let copier = queue.context().queue_on(Engine::Copy, Priority::High)?;
    let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    assert!(kernel.max_active_groups(6, 0)? > 0);
    let (x, mut y) = (copier.upload(&[1.0; 6])?, copier.alloc_zeroed(6)?);
    let launch = Launch::covering([6, 1, 1], kernel.suggested_group_size_for([6, 1, 1])?);
    let args = ze::Reaching::new((2.0, &x, &mut y, 6), [ze::Argument::input(x.slice(..)?)]);
    // SAFETY: both buffers have 6 elements.
    unsafe { queue.launch(&kernel, launch, args) }?;
    assert_eq!(copier.download(y)?, [2.0; 6]);
    copier.close()
}

fn callbacks_and_events(queue: &Queue) -> Result<()> {
    let (start, mut buffer) = (queue.event()?, queue.alloc(2)?);
    for value in [1u8, 2] {
        queue.fill(&mut buffer, value)?;
        queue.callback(|| ())?;
    }
    queue.is_idle()?;
    queue.event()?.duration_since(&start)?;
    assert_eq!(queue.download(buffer)?, [2; 2]);
    Ok(())
}

fn replays_on_two_queues(queue: &Queue) -> Result<()> {
    let (other, (graph, sums)) = (queue.context().queue()?, adder(queue)?);
    queue.replay(&graph)?;
    queue.replay(&graph)?;
    queue.synchronize()?;
    other.replay(&graph)?;
    graph.close()?;
    assert_eq!(queue.download(sums)?, [9.0; 4]);
    Ok(())
}

fn build_logs_and_peers(queue: &Queue) -> Result<()> {
    let (context, device) = (queue.context(), queue.context().device());
    // The context is on a sub-device, which reaches its root's memory.
    assert!(device.can_access_peer(device.driver().loader().device(0)?)?);
    // SAFETY: the simulator runs no code from an image.
    let (module, log) = unsafe { context.build_with_log(&ModuleDesc::new(CONSTANT)) };
    module?;
    let log = log.unwrap();
    assert_eq!(log.text()?, "");
    log.close()
}

fn pool_events(queue: &Queue) -> Result<()> {
    let pool = queue.context().event_pool(2)?;
    let (mut start, mut done) = (pool.event(Signaller::Host)?, pool.event(Signaller::Queue)?);
    // This queue is dropped before the events, whatever fails.
    let waiter = queue.context().queue()?;
    queue.wait_for_event(&start)?;
    queue.signal_event(&mut done)?;
    waiter.wait_for_event(&start)?;
    waiter.wait_for_event(&done)?;
    start.signal()?;
    done.wait()?;
    start.reset()?;
    queue.wait_for_event(&start)?;
    start.close().and(done.close()).and(pool.close())
}

fn a_command_queue(queue: &Queue) -> Result<()> {
    let executor = (queue.context()).command_queue(Engine::Compute, 1, Priority::Low)?;
    let (mut list, sums) = command_queues::adder(&executor)?;
    let first = executor.execute(&mut list, [])?;
    executor.execute(&mut list, [])?.close()?;
    assert!(first.is_done()?);
    list.close().and(executor.close())?;
    assert_eq!(queue.download(sums)?, [6.0; 4]);
    Ok(())
}

fn saxpy_in(context: &Context) -> Result<()> {
    run_saxpy(&context.queue()?, &load(context, saxpy::SPIRV)?)
}

/// Fails each call in every way. Then fails each once more, and runs saxpy in the same context.
fn sweep(builder: &Builder, scenario: Scenario) -> [SweepReport; 2] {
    let context = |sim: &_| {
        open(sim)?
            .device(0)?
            .sub_devices()
            .last()
            .unwrap()
            .context()
    };
    let sweep = Sweep::new(builder.clone()).after(|sim| drop(open(sim)));
    let every_way = sweep.clone().second_failures(1);
    let once = sweep.modes(&[Mode::Once]).second_failures(0);
    [
        every_way.run(move |sim| scenario(&context(sim)?.queue()?)),
        once.run(move |sim| {
            let context = context(sim)?;
            let outcome = context.queue().and_then(|queue| scenario(&queue));
            if !sim.calls().made_to_fail().is_empty() {
                saxpy_in(&context).expect("the context works after a passing failure");
            }
            outcome
        }),
    ]
}

/// `unused` are the functions that only the other version's driver needs.
fn assert_every_function_fails(builder: Builder, unused: &[&str]) {
    let builder = with_kernels(builder).devices(1).ze_sub_devices(1);
    let discovery = Sweep::new(builder.clone()).second_failures(1);
    let discovery = discovery.run(|sim| open(sim).map(drop));
    let (mut points, mut runs) = (discovery.points, discovery.runs);
    let (mut called, mut failed) = (discovery.called, discovery.failed);
    for scenario in SCENARIOS {
        let [every_way, once] = sweep(&builder, scenario);
        points += every_way.points;
        runs += every_way.runs + once.runs;
        called.extend(every_way.called.into_iter().chain(once.called));
        failed.extend(every_way.failed);
    }
    let (count, listed) = (failed.len(), Loader::FUNCTIONS.len());
    println!("{points} failure points in {runs} runs; {count} of {listed} functions failed");

    let expected = Loader::FUNCTIONS
        .iter()
        .filter(|name| !unused.contains(name));
    let expected = BTreeSet::from_iter(expected.map(|&name| name.to_owned()));
    for seen in [called, failed] {
        assert_eq!(
            Vec::from_iter(expected.symmetric_difference(&seen)),
            [""; 0]
        );
    }
}

#[test]
#[ignore = "slow: ci/test.sh runs it"]
fn every_function_is_made_to_fail_at_api_1_3() {
    let unused = ["zeInitDrivers", "zeCommandListHostSynchronize"];
    assert_every_function_fails(Builder::ze_old(), &unused);
}

#[test]
#[ignore = "slow: ci/test.sh runs it"]
fn every_function_is_made_to_fail_at_api_1_12() {
    assert_every_function_fails(Builder::ze(), &["zeInit", "zeDriverGet"]);
}
