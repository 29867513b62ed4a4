//! Fails each driver call of what only this crate offers.

use offload_kernels::{globals, saxpy};
use offload_sim::{Builder, Sweep};
use ze::{Engine, InOut, Kernel, Launch, Loader, ModuleDesc, Priority, Queue, Result};

use crate::graphs::adder;
use crate::rig::{CONSTANT, EXPORTER, IMPORTER, build, link, load, open, run_saxpy};

fn sweep(builder: Builder, must_fail: &[&str], scenario: fn(&Queue) -> Result<()>) {
    let sweep = Sweep::new(builder)
        .second_failures(1)
        .after(|sim| drop(open(sim)));
    let report = sweep.run(move |sim| {
        let root = open(sim)?.device(0)?;
        scenario(&root.sub_devices().last().unwrap().context()?.queue()?)
    });
    for function in must_fail {
        assert!(
            report.failed.contains(*function),
            "{function} was never made to fail"
        );
    }
    let mut called = report.called.iter();
    let unlisted = called.find(|name| !Loader::FUNCTIONS.contains(&name.as_str()));
    assert_eq!(unlisted, None);
}

in_both_versions! {
    fn through_linking(builder) {
        sweep(builder, &["zeModuleDynamicLink", "zeModuleBuildLogDestroy"], |queue| {
            let kernel: Kernel<(InOut<u32>,)> = link(queue.context(), &[IMPORTER, EXPORTER])?.kernel("call_twice")?;
            let mut value = queue.upload(&[21])?;
            // SAFETY: the kernel updates one element.
            unsafe { queue.launch(&kernel, Launch::linear(1, 1), (&mut value,)) }?;
            assert_eq!(queue.download(value)?, [42]);
            Ok(())
        });
    }

    fn through_constants_and_native_binaries(builder) {
        sweep(builder, &["zeModuleGetNativeBinary", "zeModuleGetKernelNames"], |queue| {
            let context = queue.context();
            build(context, ModuleDesc::new(CONSTANT).constant(7, 1u32))?.close()?;
            let reloaded = |image| load(context, &load(context, image)?.native_binaries()?[0]);
            assert_eq!(reloaded(globals::SPIRV)?.global::<u32>("table")?.len(), 4);
            run_saxpy(queue, &reloaded(saxpy::SPIRV)?)
        });
    }

    fn through_the_copy_engine(builder) {
        sweep(builder, &["zeCommandListAppendMemoryFill", "zeKernelSuggestGroupSize"], |queue| {
            let copier = queue.context().queue_on(Engine::Copy, Priority::High)?;
            let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
            let (x, mut y) = (copier.upload(&[1.0; 6])?, copier.alloc_zeroed(6)?);
            let launch = Launch::covering([6, 1, 1], kernel.suggested_group_size_for([6, 1, 1])?);
            // SAFETY: both buffers have 6 elements.
            unsafe { queue.launch(&kernel, launch, (2.0, &x, &mut y, 6)) }?;
            assert_eq!(copier.download(y)?, [2.0; 6]);
            copier.close()
        });
    }

    fn through_replays_on_two_queues(builder) {
        sweep(builder, &["zeCommandQueueExecuteCommandLists", "zeFenceHostSynchronize"], |queue| {
            let (other, (graph, sums)) = (queue.context().queue()?, adder(queue)?);
            queue.replay(&graph)?;
            queue.replay(&graph)?;
            queue.synchronize()?;
            other.replay(&graph)?;
            graph.close()?;
            assert_eq!(queue.download(sums)?, [9.0; 4]);
            Ok(())
        });
    }
}
