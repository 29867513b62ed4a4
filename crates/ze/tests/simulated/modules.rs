//! Building, linking and exporting modules.

use offload_kernels::{conformance, doubles, globals, saxpy};
use offload_sim::{Builder, Mode, kind};
use ze::{ErrorKind, InOut, Kernel, Launch, ModuleDesc};

use crate::rig::{
    CONSTANT, EXPORTER, IMPORTER, UNKNOWN, assert_fails, build, calls_during, link, load, run,
    run_saxpy,
};

fn a_build_log_is_destroyed_once_and_its_text_is_kept(builder: Builder) {
    run(builder.ze_without_doubles(), |sim, queue| {
        let logs = || {
            (
                sim.calls().count("zeModuleBuildLogDestroy"),
                sim.ledger().count(kind::BUILD_LOG),
            )
        };
        sim.log_next_build("warning: 3 registers spilled");
        let module = load(queue.context(), saxpy::SPIRV)?;
        assert_eq!(module.log(), "warning: 3 registers spilled");
        assert_eq!(logs(), (1, 0));

        let result = load(queue.context(), doubles::SPIRV);
        let error = assert_fails(result, ErrorKind::Build, &["zeModuleCreate"]);
        assert_eq!(error.log(), Some("error: this device has no double type"));
        assert_eq!(logs(), (2, 0));
        Ok(())
    });
}

fn a_build_fails_if_its_log_says_so(builder: Builder) {
    run(builder, |sim, queue| {
        sim.log_next_build(
            "error: Double type is not supported.\nerror: backend compiler failed build.",
        );
        let result = load(queue.context(), saxpy::SPIRV);
        assert_fails(result, ErrorKind::Build, &["Double type"]);
        assert_eq!(sim.ledger().count(kind::MODULE), 0);
        Ok(())
    });
}

fn trouble_with_the_log_never_hides_a_failed_build(builder: Builder) {
    for call in ["zeModuleBuildLogGetString", "zeModuleBuildLogDestroy"] {
        run(builder.clone(), |sim, queue| {
            sim.fail_next_build("error: no");
            sim.fail(call, Mode::Once, UNKNOWN);
            let result = load(queue.context(), saxpy::SPIRV);
            let error = assert_fails(result, ErrorKind::Build, &[call]);
            assert_eq!(error.call(), Some("zeModuleCreate"));
            assert_eq!(sim.calls().count("zeModuleBuildLogDestroy"), 1);
            Ok(())
        });
    }
}

fn flags_and_constants_reach_the_compiler(builder: Builder) {
    run(builder, |sim, queue| {
        let desc = ModuleDesc::new(CONSTANT)
            .flags("-g")
            .flags("-ze-opt-disable");
        build(queue.context(), desc.constant(7, 1u32).constant(7, -2i32))?;
        let seen = sim.ze_last_build().unwrap();
        assert_eq!(
            &*seen.flags,
            "-ze-opt-greater-than-4GB-buffer-required -g -ze-opt-disable"
        );
        assert_eq!(&*seen.constants, &[(7, 0xffff_fffe)][..]);
        Ok(())
    });
}

fn a_wrong_description_is_refused_before_any_driver_call(builder: Builder) {
    run(builder, |sim, queue| {
        let context = queue.context();
        let desc = || ModuleDesc::new(CONSTANT);
        let mut too_new = CONSTANT.to_vec();
        too_new[5] = 6;
        let ((), calls) = calls_during(sim, || {
            let result = build(context, desc().constant(8, 1u32));
            assert_fails(result, ErrorKind::NotFound, &["constant 8", "[7]"]);
            let result = build(context, desc().constant(7, 1u8));
            assert_fails(result, ErrorKind::InvalidInput, &["4 bytes", "given 1"]);
            let result = build(context, desc().constant(7, [0u64; 2]));
            assert_fails(result, ErrorKind::InvalidInput, &["given 16"]);
            let result = build(context, desc().flags("-g\0"));
            assert_fails(result, ErrorKind::InvalidInput, &["NUL"]);
            let result = load(context, &too_new);
            assert_fails(result, ErrorKind::IncompatibleImage, &["1.6"]);
            assert_fails(link(context, &[]), ErrorKind::InvalidInput, &["no image"]);
            let result = link(context, &[EXPORTER, &IMPORTER[..40]]);
            assert_fails(result, ErrorKind::InvalidImage, &["image 1"]);
        });
        assert_eq!(calls, [""; 0]);
        Ok(())
    });
}

fn linked_images_act_as_one_module_which_a_launch_keeps_whole(builder: Builder) {
    run(builder, |sim, queue| {
        let module = link(queue.context(), &[EXPORTER, globals::SPIRV, IMPORTER])?;
        assert_eq!(
            module.kernel_names(),
            ["read_globals", "update_globals", "call_twice"]
        );
        assert_eq!(queue.download(module.global::<u32>("counter")?)?, [7]);
        assert_eq!(module.native_binaries()?.len(), 3);

        let kernel: Kernel<(InOut<u32>,)> = module.kernel("call_twice")?;
        let mut value = queue.upload(&[21])?;
        // SAFETY: the kernel updates one element.
        unsafe { queue.launch(&kernel, Launch::linear(1, 1), (&mut value,)) }?;
        drop((module, kernel));
        assert_eq!(sim.ledger().count(kind::MODULE), 3);
        assert_eq!(queue.download(&value)?, [42]);
        assert_eq!(sim.ledger().count(kind::MODULE), 0);
        Ok(())
    });
}

fn an_unresolved_import_is_named_at_linking_or_at_lookup(builder: Builder) {
    run(builder, |sim, queue| {
        let context = queue.context();
        let result = link(context, &[IMPORTER, saxpy::SPIRV]);
        assert_fails(result, ErrorKind::Build, &["zeModuleDynamicLink", "twice"]);
        assert_eq!(sim.ledger().count(kind::MODULE), 0);
        let lookup = load(context, IMPORTER)?.kernel::<(InOut<u32>,)>("call_twice");
        assert_fails(lookup, ErrorKind::Build, &["MODULE_UNLINKED", "`twice`"]);
        Ok(())
    });
}

fn a_native_binary_runs_as_its_source_does(builder: Builder) {
    run(builder, |_, queue| {
        let context = queue.context();
        let reloaded = |image| load(context, &load(context, image)?.native_binaries()?[0]);
        run_saxpy(queue, &reloaded(saxpy::SPIRV)?)?;

        let module = reloaded(globals::SPIRV)?;
        assert_eq!(
            queue.download(module.global::<u32>("table")?)?,
            [10, 20, 30, 40]
        );
        let result = module.global::<u32>("tabel");
        assert_fails(result, ErrorKind::NotFound, &["tabel"]);
        let result = module.kernel::<()>("other");
        assert_fails(result, ErrorKind::NotFound, &["read_globals"]);

        let module = reloaded(conformance::SPIRV)?;
        assert_fails(
            module.kernel::<(u32,)>("add"),
            ErrorKind::SignatureMismatch,
            &["4 parameters", "given 1"],
        );
        let reverse = module.kernel(conformance::REVERSE)?;
        let mut values = queue.upload(&[1, 2, 3])?;
        // SAFETY: the one group reverses three values through 12 bytes, or is refused.
        let mut launch = |bytes| unsafe {
            queue.launch(
                &reverse,
                Launch::linear(1, 2).shared_bytes(bytes),
                (&mut values, 3),
            )
        };
        assert_fails(
            launch(0),
            ErrorKind::SignatureMismatch,
            &["3 parameters", "given 2"],
        );
        launch(12)?;
        assert_eq!(queue.download(&values)?, [3, 2, 1]);
        Ok(())
    });
}

fn the_user_can_hold_the_log_of_a_build_that_worked_or_failed(builder: Builder) {
    run(builder.ze_without_doubles(), |sim, queue| {
        // SAFETY: the simulator runs no code from an image.
        let build = |image| unsafe { queue.context().build_with_log(&ModuleDesc::new(image)) };
        sim.log_next_build("warning: 3 registers spilled");
        let (module, warnings) = build(saxpy::SPIRV);
        module?.close()?;
        let (failed, errors) = build(doubles::SPIRV);
        assert_fails(failed, ErrorKind::Build, &["no double type"]);
        assert!(build(b"no image").1.is_none());

        let (warnings, errors) = (warnings.unwrap(), errors.unwrap());
        assert_eq!(warnings.text()?, "warning: 3 registers spilled");
        assert_eq!(errors.text()?, "error: this device has no double type");
        sim.fail("zeModuleBuildLogDestroy", Mode::Once, UNKNOWN);
        assert_fails(
            errors.close(),
            ErrorKind::Driver,
            &["zeModuleBuildLogDestroy"],
        );

        let descs = [IMPORTER, saxpy::SPIRV].map(ModuleDesc::new);
        // SAFETY: as above.
        let (linked, logs) = unsafe { queue.context().link_with_logs(&descs) };
        assert!(linked.is_err() && logs.len() == 3 && logs[2].text()?.contains("twice"));
        Ok(())
    });
}

in_both_versions!(
    a_build_log_is_destroyed_once_and_its_text_is_kept,
    a_build_fails_if_its_log_says_so,
    trouble_with_the_log_never_hides_a_failed_build,
    flags_and_constants_reach_the_compiler,
    a_wrong_description_is_refused_before_any_driver_call,
    linked_images_act_as_one_module_which_a_launch_keeps_whole,
    an_unresolved_import_is_named_at_linking_or_at_lookup,
    a_native_binary_runs_as_its_source_does,
    the_user_can_hold_the_log_of_a_build_that_worked_or_failed,
);
