//! Makes every driver function that the crate calls fail, in every way, on the oldest driver and the
//! newest.
#![cfg(target_os = "linux")]

mod rig;

use std::collections::BTreeSet;
use std::env;
use std::process::Command;

use cuda::sys::CU_STREAM_LEGACY;
use cuda::{
    Argument, Context, ContextLimit, Copy2d, Driver, Function, Launch, Named, Ownership,
    RecordForeign, Result, Side, Target, Untyped,
};
use offload_kernels::{globals, saxpy};
use offload_sim::{Mode, Sweep, SweepReport};
use rig::{driver, load_saxpy, machine};

const CUBIN: &[u8] =
    include_bytes!("../../offload-image/tests/fixtures/images/kernels-sm_90a.cubin");

fn contexts_and_priorities(context: &Context) -> Result<()> {
    let peer = context.device().driver().device(1)?.create_context()?;
    context.enable_peer_access(&peer)?;
    let stream = context.queue_with_priority(*context.queue_priorities()?.start())?;
    let mut here = stream.alloc(2)?;
    stream.copy(&mut here, peer.queue()?.upload(&[1u8, 2])?)?;
    assert_eq!(stream.download(here)?, [1, 2]);
    peer.close()
}

fn parameters_of_a_cubin(context: &Context) -> Result<()> {
    // SAFETY: these are our own kernels.
    let module = unsafe { context.load(CUBIN) }?;
    let name = &module.kernel_names()[0];
    module.kernel(name).map(|_: Function<Untyped>| ())
}

fn linking(context: &Context) -> Result<()> {
    let linker = context.linker().image("saxpy", saxpy::PTX);
    // SAFETY: these are our own kernels.
    let module = unsafe { context.load(linker.image("globals", globals::PTX).link()?) }?;
    assert_eq!(module.kernel_names().len(), 3);
    Ok(())
}

fn groups_that_cooperate(context: &Context) -> Result<()> {
    let (stream, saxpy) = (context.queue()?, load_saxpy(context)?);
    let has_clusters = context.device().supports_clusters();
    assert!(saxpy.max_cooperative_groups(1, 0)? >= 2);
    assert!(!has_clusters || saxpy.max_cluster_size(1, 0)? >= 2);
    let (x, mut y) = (stream.upload(&[1.0; 2])?, stream.alloc_zeroed(2)?);
    let launch = Launch::linear(2, 1).shared_bytes(64 << 10);
    // SAFETY: both buffers have two elements.
    unsafe {
        stream.launch_cooperative(&saxpy, launch, (2.0, &x, &mut y, 2))?;
        match has_clusters {
            true => stream.launch_in_clusters(&saxpy, launch, [2], (3.0, x, &mut y, 2))?,
            false => stream.launch(&saxpy, launch, (3.0, x, &mut y, 2))?,
        }
    }
    assert_eq!(stream.download(y)?, [5.0; 2]);
    Ok(())
}

fn pitched_copies(context: &Context) -> Result<()> {
    let stream = context.queue()?;
    let (mut device, mut host) = (stream.alloc(4)?, context.alloc_pinned(2)?);
    let rows = |target_pitch, source_pitch| Copy2d {
        width: 1,
        height: 2,
        target_pitch,
        source_pitch,
    };
    stream.copy_2d(&mut device, stream.upload(&[1u8, 0, 2])?, rows(3, 2))?;
    stream.copy_2d(&mut host, device, rows(1, 3))?;
    assert_eq!(host.read()?, [1, 2]);
    Ok(())
}

fn each_kind_of_memory(context: &Context) -> Result<()> {
    let stream = context.queue()?;
    let (mut ordered, mut shared) = (stream.alloc_ordered(2)?, context.alloc_shared(2)?);
    let mut registered = context.register(vec![0u32; 2])?;
    stream.fill(&mut ordered, 0x0102_0304)?;
    stream.fill(ordered.slice_mut(1..)?, 0x0506_0506)?;
    stream.prefetch(&shared, Side::Device)?;
    stream.copy(&mut shared, ordered)?;
    stream.copy(&mut registered, shared)?;
    assert_eq!(registered.into_vec()?, [0x0102_0304, 0x0506_0506]);
    context.memory_usage().map(drop)
}

fn each_kind_of_work(context: &Context) -> Result<()> {
    let (first, second) = (context.queue()?, context.queue()?);
    // SAFETY: these are our own kernels.
    let module = unsafe { context.load(globals::PTX) }?;
    let update = module.kernel(globals::UPDATE_GLOBALS)?;
    let mut recording = first.record();
    let launch = Launch::linear(1, update.suggested_group_size(0)?.min(4));
    // SAFETY: the kernel touches only its globals.
    unsafe { recording.launch(&update, launch, (Named::new("amount", 7),)) }?;
    let (counter, start) = (module.global::<u32>("counter")?, first.event()?);
    let mut words = first.alloc::<u32>(2)?;
    let (mut filled, copied) = words.split_at_mut(1)?;
    recording.fill(&mut filled, 5)?;
    recording.copy(copied, &filled)?;
    // SAFETY: there is no work.
    unsafe { recording.foreign([], drop) }?;
    let mut graph = recording.finish()?;
    graph.set("amount", 1u32)?;
    // SAFETY: as above.
    unsafe { first.launch(&update, launch, (0,)) }?;
    first.replay(&graph)?;
    drop(graph);
    first.callback(|| ())?;
    first.is_idle()?;
    let end = first.event()?;
    second.wait_for(end.fence())?;
    end.fence().is_done()?;
    end.duration_since(&start)?;
    // The poll may have seen `end` done, and then no event has been waited for yet.
    second.fence()?.wait()?;
    assert_eq!(second.download(counter)?, [11]);
    Ok(())
}

fn memory_pools(context: &Context) -> Result<()> {
    let (stream, pool) = (context.queue()?, context.create_memory_pool()?);
    context.default_memory_pool()?.trim_to(0)?;
    pool.set_release_threshold(1 << 20)?;
    let mut values = stream.alloc_from(&pool, 2)?;
    stream.fill(&mut values, 7u8)?;
    assert_eq!(pool.usage()?.used_bytes, 2);
    pool.close()?;
    context.synchronize()?;
    assert_eq!(stream.download(values)?, [7; 2]);
    Ok(())
}

fn limits_and_attributes(context: &Context) -> Result<()> {
    assert_eq!(context.raise_limit(ContextLimit::StackSize, 4096)?, 4096);
    let saxpy = load_saxpy(context)?;
    saxpy.set_shared_memory_carveout(Some(50))?;
    assert_eq!(saxpy.attributes()?.shared_memory_carveout, Some(50));
    Ok(())
}

fn imported_handles(context: &Context) -> Result<()> {
    // SAFETY: the context outlasts its borrower, and so does its legacy stream. The foreign work is
    // none.
    unsafe {
        let device = context.device();
        let lent = device.import_context(context.as_raw(), Ownership::Borrowed)?;
        let legacy = lent.import_queue(CU_STREAM_LEGACY, Ownership::Borrowed)?;
        let mut values = legacy.alloc_ordered(2)?;
        legacy.fill(&mut values, 7u8)?;
        legacy.foreign([Argument::in_out(values.view_mut())], |_| ())?;
        assert_eq!(legacy.download(values)?, [7; 2]);
    }
    Ok(())
}

fn run_saxpy(context: &Context) -> Result<Vec<f32>> {
    let (stream, saxpy) = (context.queue()?, load_saxpy(context)?);
    let (x, mut y) = (stream.upload(&[1.0, 2.0])?, stream.upload(&[10.0, 20.0])?);
    // SAFETY: both buffers have two elements.
    unsafe { stream.launch(&saxpy, Launch::linear(2, 2), (2.0, x, &mut y, 2)) }?;
    stream.download(y)
}

type Scenario = fn(&Context) -> Result<()>;

/// Each with the number of devices that it needs.
const SCENARIOS: [(Scenario, usize); 10] = [
    (contexts_and_priorities, 2),
    (parameters_of_a_cubin, 1),
    (linking, 1),
    (groups_that_cooperate, 1),
    (pitched_copies, 1),
    (each_kind_of_memory, 1),
    (each_kind_of_work, 1),
    (memory_pools, 1),
    (limits_and_attributes, 1),
    (imported_handles, 1),
];

/// Fails each call once, from then on, with the loss of the devices, and followed by a second
/// failure. Then fails each once more, and checks that the same context still computes.
fn sweep(version: u32, (scenario, devices): (Scenario, usize)) -> [SweepReport; 2] {
    let machine = machine().compute_capability(9, 0).driver_version(version);
    let sweep = Sweep::new(machine.devices(devices).register(globals::IMAGE))
        .after(|sim| drop(driver(sim)));
    let failures = sweep.clone().second_failures(1);
    let recovery = sweep.modes(&[Mode::Once]).second_failures(0);
    [
        failures.run(move |sim| scenario(&driver(sim)?.device(0)?.context()?)),
        recovery.run(move |sim| {
            let context = driver(sim)?.device(0)?.context()?;
            let outcome = scenario(&context);
            // A failure in a destructor counts too, though the scenario succeeds.
            if !sim.calls().made_to_fail().is_empty() {
                assert_eq!(run_saxpy(&context).unwrap(), [12.0, 24.0]);
            }
            outcome
        }),
    ]
}

/// Sweeps one scenario, or discovery after the last. Prints the points, the runs and the functions.
fn sweep_part(version: u32, part: usize) {
    let [failures, recovery] = match SCENARIOS.get(part) {
        Some(&scenario) => sweep(version, scenario),
        None => {
            let sweep = Sweep::new(machine().devices(1).driver_version(version));
            let discovery = sweep.second_failures(1).run(|sim| driver(sim).map(drop));
            [discovery, SweepReport::default()]
        }
    };
    let (points, runs) = (failures.points, failures.runs + recovery.runs);
    let failed = Vec::from_iter(failures.failed).join(" ");
    println!("swept: {points} {runs} {failed}");
}

/// Checks that all the functions that the crate calls, but for the `newer` ones, are made to fail.
///
/// Each run loads a library for good, and each slows the loader down, so `test` runs itself again
/// for each part.
fn sweep_all(test: &str, version: u32, newer: &[&str]) {
    if let Ok(part) = env::var("SWEEP_PART") {
        return sweep_part(version, part.parse().unwrap());
    }
    let (mut points, mut runs, mut failed) = (0, 0, BTreeSet::new());
    for part in 0..=SCENARIOS.len() {
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", "--include-ignored", "--nocapture", test])
            .env("SWEEP_PART", part.to_string())
            .output()
            .unwrap();
        let [stdout, stderr] = [&child.stdout, &child.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(child.status.success(), "part {part}: {stderr}");
        let (_, report) = stdout.split_once("swept: ").unwrap();
        let mut words = report.lines().next().unwrap().split(' ');
        for total in [&mut points, &mut runs] {
            *total += words.next().unwrap().parse::<u64>().unwrap();
        }
        failed.extend(words.map(String::from));
    }
    let functions = failed.len();
    println!("driver {version}: {points} failure points, {runs} runs, {functions} functions");

    let mut expected = BTreeSet::from_iter(Driver::FUNCTIONS.iter().map(|&name| name.to_owned()));
    assert!(newer.iter().all(|&name| expected.remove(name)));
    assert_eq!(
        Vec::from_iter(expected.symmetric_difference(&failed)),
        [""; 0]
    );
}

#[test]
#[ignore = "slow: ci/test.sh runs it"]
fn every_function_is_made_to_fail_on_cuda_13() {
    sweep_all("every_function_is_made_to_fail_on_cuda_13", 13_000, &[]);
}

#[test]
#[ignore = "slow: ci/test.sh runs it"]
fn every_function_is_made_to_fail_on_cuda_11_4() {
    let newer = [
        "cuLaunchKernelEx",
        "cuOccupancyMaxPotentialClusterSize",
        "cuCtxGetId",
        "cuFuncGetParamInfo",
    ];
    sweep_all(
        "every_function_is_made_to_fail_on_cuda_11_4",
        11_040,
        &newer,
    );
}
