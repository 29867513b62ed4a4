//! Makes every driver function that the crate calls fail.
//!
//! What only CUDA has is swept in every mode. `offload-hazards` does that for what all backends share,
//! so here one short tour of it fails each call once, which completes the count.
#![cfg(target_os = "linux")]

mod rig;

use std::collections::BTreeSet;
use std::thread;

use cuda::{Context, Copy2d, Driver, Function, Launch, Result, Side, Untyped};
use offload_kernels::{globals, saxpy};
use offload_sim::{Mode, Sweep};
use rig::{driver, load_saxpy, machine};

const CUBIN: &[u8] =
    include_bytes!("../../offload-image/tests/fixtures/images/kernels-sm_90a.cubin");

fn contexts_and_priorities(context: &Context) -> Result<()> {
    let peer = context.device().driver().device(1)?.create_context()?;
    context.enable_peer_access(&peer)?;
    let stream = context.stream_with_priority(*context.stream_priorities()?.start())?;
    let mut here = stream.alloc(2)?;
    stream.copy(&mut here, peer.stream()?.upload(&[1u8, 2])?)?;
    assert_eq!(stream.download(here)?, [1, 2]);
    peer.close()
}

fn parameters_of_a_cubin(context: &Context) -> Result<()> {
    // SAFETY: these are our own kernels.
    let module = unsafe { context.load(CUBIN) }?;
    let name = &module.kernel_names()[0];
    module.function(name).map(|_: Function<Untyped>| ())
}

fn linking(context: &Context) -> Result<()> {
    let linker = context.linker().image("saxpy", saxpy::PTX);
    // SAFETY: these are our own kernels.
    let module = unsafe { context.load(linker.image("globals", globals::PTX).link()?) }?;
    assert_eq!(module.kernel_names().len(), 3);
    Ok(())
}

fn groups_that_cooperate(context: &Context) -> Result<()> {
    let (stream, saxpy) = (context.stream()?, load_saxpy(context)?);
    assert!(saxpy.max_cooperative_groups(1, 0)? >= 2 && saxpy.max_cluster_size(1, 0)? >= 2);
    let (x, mut y) = (stream.upload(&[1.0; 2])?, stream.alloc_zeroed(2)?);
    let launch = Launch::linear(2, 1).shared_bytes(64 << 10);
    // SAFETY: both buffers have two elements.
    unsafe {
        stream.launch_cooperative(&saxpy, launch, (2.0, &x, &mut y, 2))?;
        stream.launch_in_clusters(&saxpy, launch, [2], (3.0, x, &mut y, 2))?;
    }
    assert_eq!(stream.download(y)?, [5.0; 2]);
    Ok(())
}

fn pitched_copies(context: &Context) -> Result<()> {
    let stream = context.stream()?;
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

fn tour_of_memory(context: &Context) -> Result<()> {
    let stream = context.stream()?;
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

fn tour_of_work(context: &Context) -> Result<()> {
    let (first, second) = (context.stream()?, context.stream()?);
    // SAFETY: these are our own kernels.
    let module = unsafe { context.load(globals::PTX) }?;
    let update = module.function(globals::UPDATE_GLOBALS)?;
    let mut recording = first.record();
    let launch = Launch::linear(1, update.suggested_group_size(0)?.min(4));
    // SAFETY: the kernel touches only its globals.
    unsafe { recording.launch(&update, launch, (1,)) }?;
    let (counter, start) = (module.global::<u32>("counter")?, first.event()?);
    first.replay(&recording.finish()?)?;
    first.callback(|| ())?;
    first.is_idle()?;
    let end = first.event()?;
    second.wait_for(end.fence())?;
    end.fence().is_done()?;
    end.duration_since(&start)?;
    assert_eq!(second.download(counter)?, [11]);
    Ok(())
}

/// The functions that were made to fail.
fn sweep(
    scenario: fn(&Context) -> Result<()>,
    modes: &[Mode],
    second_failures: u64,
) -> BTreeSet<String> {
    let machine = machine().compute_capability(9, 0).register(globals::IMAGE);
    let report = Sweep::new(machine)
        .modes(modes)
        .second_failures(second_failures)
        .after(|sim| drop(driver(sim)))
        .run(move |sim| scenario(&driver(sim)?.device(0)?.context()?));
    println!("{report}");
    report.failed
}

#[test]
fn every_function_that_the_crate_calls_is_made_to_fail() {
    const EVERY_MODE: &[Mode] = &[Mode::Once, Mode::FromThenOn, Mode::LoseDevices];
    let cuda_only = [
        contexts_and_priorities,
        parameters_of_a_cubin,
        linking,
        groups_that_cooperate,
        pitched_copies,
    ];
    let cuda_only = cuda_only.map(|scenario| thread::spawn(move || sweep(scenario, EVERY_MODE, 1)));
    let discovery = Sweep::new(machine().devices(1))
        .modes(&[Mode::Once])
        .second_failures(0);

    let mut failed = discovery.run(|sim| driver(sim).map(drop)).failed;
    for tour in [tour_of_memory, tour_of_work] {
        failed.extend(sweep(tour, &[Mode::Once], 0));
    }
    failed.extend(
        cuda_only
            .into_iter()
            .flat_map(|sweep| sweep.join().unwrap()),
    );
    let listed = BTreeSet::from_iter(Driver::FUNCTIONS.iter().map(|&name| name.to_owned()));
    assert_eq!(
        Vec::from_iter(listed.symmetric_difference(&failed)),
        [""; 0]
    );
}
