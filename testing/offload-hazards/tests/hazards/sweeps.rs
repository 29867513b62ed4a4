//! Fails each driver call of whole scenarios in turn.
//!
//! A run must end with no panic, no hang and a clean ledger. Every result that a scenario gets
//! despite the faults must be right.

use offload::{Backend, Device, ErrorKind, Launch, Result, Side};
use offload_kernels::{conformance, globals};
use offload_rust_kernels::conformance::Gather;
use offload_sim::{Mode, Simulator, Sweep};

use crate::rig::{Rig, create_context, load, run_saxpy};
use crate::rust_kernels::{gather, queue_log};
use crate::targets::{CUDA, HSA, ZE};

/// The first device has its context already.
type Scenario = fn(&[Device]) -> Result<()>;

fn through_discovery(rig: &Rig) -> anyhow::Result<()> {
    let list_devices = rig.vendor().devices;
    rig.in_child(|| {
        let sweep = Sweep::new(rig.builder()).second_failures(1);
        let report = sweep.run(move |sim| {
            let devices = list_devices(sim.path())?;
            assert!(devices.iter().all(|device| !device.name().is_empty()));
            Result::<()>::Ok(())
        });
        println!("{report}");
        Ok(())
    })
}

fn sweep(rig: &Rig, scenario: Scenario) -> anyhow::Result<()> {
    let vendor = rig.vendor();
    // Discovery has a sweep of its own, and would be most of each of these.
    let discover: fn(&Simulator) = match vendor.backend {
        Backend::Cuda => |sim| drop((CUDA.devices)(sim.path())),
        Backend::Hsa => |sim| drop((HSA.devices)(sim.path())),
        _ => |sim| drop((ZE.devices)(sim.path())),
    };
    let open = |sim: &Simulator| {
        let devices = (vendor.devices)(sim.path())?;
        devices[0].context()?;
        Result::<_>::Ok(devices)
    };
    // Each run loads a library for good, and one process has room for only some thousands.
    rig.in_child(|| {
        let sweep = Sweep::new(rig.builder()).after(discover);
        let failures = sweep.clone().second_failures(1);
        let report = failures.run(move |sim| scenario(&open(sim)?));
        let recovery = sweep.modes(&[Mode::Once]).second_failures(0);
        recovery.run(move |sim| {
            let devices = open(sim)?;
            scenario(&devices).inspect_err(|_| {
                run_saxpy(&devices[0]).expect("after a passing failure the context still works");
            })
        });
        assert!(report.runs >= report.points, "{report}");
        for name in &report.called {
            let is_listed = vendor.functions.contains(&name.as_str());
            assert!(is_listed, "the backend never checks that {name} exists");
        }
        println!("{report}");
        Ok(())
    })
}

fn through_saxpy(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| run_saxpy(&devices[0]))
}

fn through_every_kind_of_memory(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| {
        let device = &devices[0];
        let context = device.context()?;
        let queue = device.queue()?;
        let mut pinned = device.alloc_pinned(6)?;
        let mut shared = device.alloc_shared(6)?;
        let mut registered = context.register(vec![0; 6])?;
        let mut ordered = queue.alloc_ordered(6)?;
        queue.fill(&mut ordered, 0x0102_0304u32)?;
        queue.fill_bytes(ordered.slice_mut(..3)?, &[5, 6, 7])?;
        queue.fill_bytes(ordered.slice_mut(..2)?, &[8, 9])?;
        queue.fill(ordered.slice_mut(..1)?, 0)?;
        queue.copy(&mut pinned, ordered)?;
        queue.prefetch(&shared, Side::Device)?;
        queue.copy(&mut shared, &pinned)?;
        queue.copy(&mut registered, shared)?;
        let words = registered.into_vec()?;
        assert_eq!(words[..3], [0, 0x0908_0908, 0x0706_0507]);
        assert_eq!(words[3..], [0x0102_0304; 3]);
        context.memory_usage().map(drop)
    })
}

fn through_kernels_and_globals(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| {
        let device = &devices[0];
        let queue = device.queue()?;
        let module = load(device, globals::IMAGE)?;
        let update = module.kernel(globals::UPDATE_GLOBALS)?;
        // SAFETY: the kernel touches only its globals.
        unsafe { queue.launch(&update, Launch::linear(4, 4), (1,)) }?;
        assert_eq!(queue.download(module.global::<u32>("counter")?)?, [11]);

        let reverse = load(device, conformance::IMAGE)?.kernel(conformance::REVERSE)?;
        let size = reverse.suggested_group_size(0)?;
        assert!(size > 0 && reverse.max_active_groups(size, 0)? > 0);
        let mut values = queue.upload(&[1, 2, 3])?;
        let launch = Launch::linear(1, 2).shared_bytes(reverse.limits().shared_bytes as usize);
        // SAFETY: the buffer and the shared memory hold three elements.
        unsafe { queue.launch(&reverse, launch, (&mut values, 3)) }?;
        assert_eq!(queue.download(values)?, [3, 2, 1]);
        Ok(())
    })
}

fn through_events_callbacks_and_two_queues(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| {
        let device = &devices[0];
        let first = device.queue()?;
        let second = device.queue()?;
        let start = first.event()?;
        let source = first.upload(&[4u8; 4])?;
        let mut target = second.alloc(4)?;
        first.callback(|| ())?;
        second.copy(&mut target, source)?;
        second.is_idle()?;
        let end = second.event()?;
        end.fence().is_done()?;
        end.duration_since(&start)?;
        assert_eq!(first.download(target)?, [4; 4]);
        second.close()
    })
}

fn through_copies_between_devices(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| {
        let device = &devices[0];
        let here = device.queue()?;
        let there = create_context(&devices[1])?.queue()?;
        let mut theirs = there.alloc(4)?;
        let mut pinned = device.alloc_pinned(4)?;
        there.copy(&mut theirs, here.upload(&[4u8; 4])?)?;
        there.copy(&mut pinned, theirs)?;
        assert_eq!(pinned.read()?, [4; 4]);
        Ok(())
    })
}

fn through_a_graph(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| {
        let device = &devices[0];
        let queue = device.queue()?;
        let poke = load(device, conformance::IMAGE)?.kernel(conformance::POKE)?;
        let mut scratch = queue.alloc(2)?;
        let mut result = queue.alloc(2)?;
        let mut recording = queue.record();
        recording.fill(&mut scratch, 1)?;
        // SAFETY: the kernel writes one element.
        unsafe { recording.launch(&poke, Launch::linear(1, 1), (&mut scratch, 2)) }?;
        recording.copy(&mut result, scratch)?;
        queue.replay(&recording.finish()?)?;
        assert_eq!(queue.download(result)?, [2, 1]);
        Ok(())
    })
}

fn through_a_rust_kernel_that_panics(rig: &Rig) -> anyhow::Result<()> {
    sweep(rig, |devices| {
        let (queue, kernel) = (devices[0].queue()?, Gather::load(&devices[0])?);
        let mut recording = queue.record();
        gather(&kernel, &queue, &mut recording, 1)?;
        queue.replay(&recording.finish()?)?;
        queue_log(&queue, |words| assert_eq!(words, [5, 6]))?;
        let output = gather(&kernel, &queue, &queue, 2)?;
        let error = queue
            .download(output)
            .expect_err("no fault hides the panic");
        match error.kind() {
            ErrorKind::Panicked => Ok(()),
            _ => Err(error),
        }
    })
}

run_on!(
    #[ignore = "slow: ci/test.sh runs it"]
    through_a_rust_kernel_that_panics,
    cuda: Some(&CUDA), hsa: Some(&HSA)
);

on_simulators!(
    through_saxpy,
    #[ignore = "slow: ci/test.sh runs it"]
    through_discovery,
    #[ignore = "slow: ci/test.sh runs it"]
    through_every_kind_of_memory,
    #[ignore = "slow: ci/test.sh runs it"]
    through_kernels_and_globals,
    #[ignore = "slow: ci/test.sh runs it"]
    through_events_callbacks_and_two_queues,
    #[ignore = "slow: ci/test.sh runs it"]
    through_copies_between_devices,
    #[ignore = "slow: ci/test.sh runs it"]
    through_a_graph,
);
