//! The crate on Intel's own loader and driver, which `cargo xtask test-drivers ze` sets up with two
//! GPUs that execute nothing. So these tests check what the driver accepts, and never a result.

use std::sync::mpsc;
use std::time::Duration;

use offload_kernels::{conformance, doubles, globals, saxpy};
use ze::{
    Context, Engine, Error, ErrorKind, InOut, Kernel, Launch, Loader, Module, ModuleDesc,
    Ownership, Priority, Result, Side, Signaller, Version,
};

const IMPORTER: &[u8] = include_bytes!("fixtures/importer.spv");
const EXPORTER: &[u8] = include_bytes!("fixtures/exporter.spv");
const CONSTANT: &[u8] = include_bytes!("fixtures/constant.spv");
const LOCALS: &[u8] = include_bytes!("fixtures/locals.spv");

/// Runs each listed function with a new context, which must have no cleanup error afterwards.
macro_rules! on_the_real_driver {
    ($($name:ident),* $(,)?) => {
        mod on_the_real_driver {$(
            #[test]
            #[ignore = "needs Intel's driver: run `cargo xtask test-drivers ze`"]
            fn $name() -> ze::Result<()> {
                let context = ze::Loader::system()?.device(0)?.create_context()?;
                super::$name(&context)?;
                assert_eq!(format!("{:?}", context.take_cleanup_errors()), "[]");
                Ok(())
            }
        )*}
    };
}

fn load(context: &Context, image: &[u8]) -> Result<Module> {
    // SAFETY: the images are our own.
    unsafe { context.load(image) }
}

fn link(context: &Context, images: &[&[u8]]) -> Result<Module> {
    let descs: Vec<_> = images.iter().map(|image| ModuleDesc::new(image)).collect();
    // SAFETY: the images are our own.
    unsafe { context.link(&descs) }
}

#[track_caller]
fn assert_build_error(error: Error, in_log: &str) {
    assert_eq!(error.kind(), ErrorKind::Build, "{error}");
    assert!(
        error.log().is_some_and(|log| log.contains(in_log)),
        "{error}"
    );
}

fn discovery_describes_both_devices(context: &Context) -> Result<()> {
    let driver = context.device().driver();
    assert_eq!(driver.version(), Version { major: 1, minor: 3 });
    assert!(driver.loader().failures().is_empty());
    assert_eq!(driver.loader().devices().len(), 2);
    for (index, device) in driver.devices().enumerate() {
        let info = device.info();
        assert_eq!(info.index, index);
        assert_eq!(&*info.vendor, "Intel");
        assert_eq!(&*info.architecture, "0xff20");
        assert!(info.name.starts_with("Intel") && info.driver_version.starts_with("1.3."));
        assert!(info.total_memory > 0 && info.compute_units > 0 && !info.supports_f64());
        assert!(info.limits.group_items >= 256 && info.limits.shared_bytes >= 32 << 10);
        assert_eq!(device.spirv_version(), Version { major: 1, minor: 2 });
    }
    Ok(())
}

fn the_info_agrees_with_what_the_driver_does(context: &Context) -> Result<()> {
    let info = context.info();
    let other = Loader::system()?.device(1)?.info();
    assert_ne!(info.uid, other.uid);
    assert_eq!((info.vendor_id, &*info.platform.version), (0x8086, "1.3"));
    assert!(info.arithmetic.f32.is_some_and(|single| single.fma) && info.arithmetic.f64.is_none());
    assert!(info.capabilities.register && info.capabilities.shared_allocation);
    context.alloc::<u8>(info.max_allocation as usize)?.close()?;
    assert_eq!(
        context
            .alloc::<u8>(info.max_allocation as usize + 1)
            .unwrap_err()
            .kind(),
        ErrorKind::TooLarge
    );
    Ok(())
}

fn empty_buffers_and_views_are_taken_as_arguments(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    let kernel = load(context, saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    let x = queue.alloc(0)?;
    let mut y = queue.alloc(1 << 18)?;
    // SAFETY: with a length of zero, the kernel touches nothing.
    unsafe {
        queue.launch(
            &kernel,
            Launch::linear(1, 1),
            (2.0, &x, y.slice_mut(1 << 18..)?, 0),
        )
    }?;
    queue.close()?;
    Ok(())
}

fn every_kernel_builds_and_is_found(context: &Context) -> Result<()> {
    let module = load(context, conformance::SPIRV)?;
    assert!(module.kernel_names().len() > 10);
    for name in module.kernel_names() {
        let kernel: Kernel = module.kernel(name)?;
        let size = kernel.suggested_group_size(0)?;
        assert!(
            (1..=kernel.limits().group_items).contains(&size),
            "{name}: {size}"
        );
        assert!(kernel.max_active_groups(size, 0)? > 0, "{name}");
    }
    let reduce = module.kernel(conformance::REDUCE)?;
    assert_eq!(
        reduce.limits().shared_bytes,
        context.info().limits.shared_bytes - 1024
    );
    let [x, y, z] = reduce.suggested_group_size_for([96, 10, 1])?;
    assert_eq!([96 % x, 10 % y, z], [0, 0, 1]);
    drop(reduce);
    module.close()?;
    Ok(())
}

fn the_log_of_a_failed_build_reaches_the_error(context: &Context) -> Result<()> {
    let error = load(context, doubles::SPIRV).unwrap_err();
    assert_eq!(error.call(), Some("zeModuleCreate"));
    assert_build_error(error, "ouble type is not supported");
    Ok(())
}

fn a_failed_build_is_an_error_whatever_the_loader_does_with_handles(
    context: &Context,
) -> Result<()> {
    assert_build_error(load(context, doubles::SPIRV).unwrap_err(), "");
    Ok(())
}

fn images_that_would_end_the_process_never_reach_the_compiler(context: &Context) -> Result<()> {
    let mut too_new = saxpy::SPIRV.to_vec();
    too_new[5] = 5;
    assert_eq!(
        load(context, &too_new).unwrap_err().kind(),
        ErrorKind::IncompatibleImage
    );
    for len in (0..saxpy::SPIRV.len()).step_by(4) {
        let error = load(context, &saxpy::SPIRV[..len]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidImage, "{len}: {error}");
    }
    Ok(())
}

fn an_import_needs_linking_and_is_named_in_the_log(context: &Context) -> Result<()> {
    let alone = load(context, IMPORTER)?;
    assert!(alone.log().contains("twice"), "{}", alone.log());
    assert_build_error(
        alone.kernel::<(InOut<u32>,)>("call_twice").unwrap_err(),
        "twice",
    );
    assert_build_error(
        link(context, &[IMPORTER, saxpy::SPIRV]).unwrap_err(),
        "twice",
    );

    let kernel: Kernel<(InOut<u32>,)> =
        link(context, &[IMPORTER, EXPORTER])?.kernel("call_twice")?;
    let queue = context.queue()?;
    // SAFETY: the kernel updates one element.
    unsafe { queue.launch(&kernel, Launch::linear(1, 1), (queue.upload(&[4])?,)) }?;
    queue.close()?;
    Ok(())
}

fn a_specialization_constant_ends_up_in_the_machine_code(context: &Context) -> Result<()> {
    let holds_marker = |desc: ModuleDesc<'_>| {
        // SAFETY: the image is our own.
        let binaries = unsafe { context.build(&desc) }?.native_binaries()?;
        Ok::<_, Error>(
            binaries[0]
                .windows(4)
                .any(|word| word == 0x1dea_5eed_u32.to_le_bytes()),
        )
    };
    assert!(!holds_marker(ModuleDesc::new(CONSTANT))?);
    assert!(holds_marker(
        ModuleDesc::new(CONSTANT).constant(7, 0x1dea_5eed_u32)
    )?);
    Ok(())
}

fn build_flags_reach_the_compiler(context: &Context) -> Result<()> {
    let plain = ModuleDesc::new(saxpy::SPIRV);
    let size = |desc| {
        // SAFETY: the image is our own.
        unsafe { context.build(&desc) }?
            .native_binaries()
            .map(|all| all[0].len())
    };
    assert!(size(plain.clone().flags("-ze-opt-disable"))? > size(plain)?);
    Ok(())
}

fn a_required_group_size_is_enforced(context: &Context) -> Result<()> {
    let kernel: Kernel<(InOut<u32>,)> = load(context, CONSTANT)?.kernel("store_constant")?;
    assert_eq!(kernel.required_group_size(), Some([8, 2, 1]));
    let queue = context.queue()?;
    let mut value = context.alloc(1)?;
    // SAFETY: nothing executes.
    let mut launch =
        |size| unsafe { queue.launch(&kernel, Launch::groups([1, 1], size), (&mut value,)) };
    launch([8, 2])?;
    let error = launch([16, 1]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the group size is [16, 1, 1], but the kernel requires [8, 2, 1]"
    );
    Ok(())
}

fn a_native_binary_loads_on_the_other_device(context: &Context) -> Result<()> {
    let built = load(context, conformance::SPIRV)?;
    let binary = built.native_binaries()?.remove(0);
    let other = Loader::system()?.device(1)?.create_context()?;
    let module = load(&other, &binary)?;
    assert!(
        built
            .kernel_names()
            .iter()
            .all(|name| module.kernel_names().contains(name))
    );
    assert_eq!(module.kernel_names().len(), built.kernel_names().len());
    assert_eq!(
        module.kernel::<(u32,)>("add").unwrap_err().kind(),
        ErrorKind::SignatureMismatch
    );
    assert_eq!(
        module.global::<u8>("nothing").unwrap_err().kind(),
        ErrorKind::NotFound
    );

    let queue = other.queue()?;
    let reverse = module.kernel(conformance::REVERSE)?;
    // SAFETY: the one group reverses four values through 16 bytes.
    unsafe {
        queue.launch(
            &reverse,
            Launch::linear(1, 4).shared_bytes(16),
            (queue.upload(&[0; 4])?, 4),
        )
    }?;
    queue.close()?;
    assert_eq!(
        load(&other, &binary[..binary.len() / 2])
            .unwrap_err()
            .kind(),
        ErrorKind::InvalidImage
    );
    Ok(())
}

fn globals_are_found(context: &Context) -> Result<()> {
    let built = load(context, globals::SPIRV)?;
    for module in [load(context, &built.native_binaries()?[0])?, built] {
        assert_eq!(module.global::<u32>("counter")?.len(), 1);
        let mut table = module.global::<u32>("table")?;
        assert_eq!(table.len(), 4);
        context.queue()?.fill(&mut table, 1)?;
    }
    Ok(())
}

fn every_kind_of_memory_is_copied_filled_and_passed(context: &Context) -> Result<()> {
    let kernel = load(context, saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    let queue = context.queue()?;
    let copier = context.queue_on(Engine::Copy, Priority::High)?;
    let mut device = queue.upload(&[1.0; 300])?;
    let hosts = [
        context.alloc_pinned(300)?,
        context.alloc_shared(300)?,
        context.register(vec![0.0; 300])?,
    ];
    for mut host in hosts {
        assert_eq!(host.as_raw(), host.read()?.as_ptr() as u64);
        queue.prefetch(&host, Side::Device)?;
        copier.copy(&mut host, &device)?;
        // SAFETY: both buffers have 300 elements.
        unsafe {
            queue.launch(
                &kernel,
                Launch::linear(300, 64),
                (2.0, &host, &mut device, 300),
            )
        }?;
        for len in [1, 2, 3, 4, 16, 25] {
            let pattern = Vec::from_iter(1..=len);
            queue.fill_bytes(&mut host, &pattern)?;
            copier.fill_bytes(&mut device, &pattern)?;
        }
        host.write()?.fill(3.0);
        host.close()?;
    }
    assert_eq!(queue.download(&device)?.len(), 300);
    queue.close().and(copier.close())?;
    Ok(())
}

fn no_amount_of_local_memory_ends_the_process(context: &Context) -> Result<()> {
    let built = load(context, LOCALS)?;
    for module in [load(context, &built.native_binaries()?[0])?, built] {
        let kernel: Kernel<(InOut<u32>,)> = module.kernel("use_both")?;
        let most = kernel.limits().shared_bytes as usize;
        assert!((63 << 10..64 << 10).contains(&most), "{most}");
        for bytes in [0, 1, most - 1, most] {
            assert!(kernel.max_active_groups(16, bytes)? > 0);
            assert!(kernel.suggested_group_size(bytes)? > 0);
        }
        // SAFETY: nothing executes.
        unsafe {
            context.queue()?.launch(
                &kernel,
                Launch::linear(1, 1).shared_bytes(most),
                (context.alloc(1)?,),
            )
        }?;
    }
    Ok(())
}

fn several_local_parameters_are_taken_up_to_the_limit(context: &Context) -> Result<()> {
    use ze::Local;
    let module = load(context, include_bytes!("fixtures/several_locals.spv"))?;
    let kernel = module.kernel::<(Local<u8>, InOut<u32>, Local<u8>, u32, Local<u8>)>("digits")?;
    let queue = context.queue()?;
    let mut out = context.alloc(1)?;
    let rest = kernel.limits().shared_bytes as usize - 256;
    let mut launch = |last| {
        let arguments = (
            Local::new(5),
            &mut out,
            Local::new(127),
            0,
            Local::new(last),
        );
        // SAFETY: nothing executes.
        unsafe { queue.launch(&kernel, Launch::linear(1, 1), arguments) }
    };
    launch(rest)?;
    assert_eq!(
        launch(rest + 1).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert!(kernel.max_active_groups(16, 0)? > kernel.max_active_groups(16, rest)?);
    Ok(())
}

fn a_suggested_group_size_does_not_depend_on_earlier_calls(context: &Context) -> Result<()> {
    let kernel = load(context, conformance::SPIRV)?.kernel(conformance::REVERSE)?;
    let grids = [[1 << 20, 1, 1], [1920, 1080, 1], [96, 10, 1], [64, 64, 64]];
    let suggest = || grids.map(|grid| kernel.suggested_group_size_for(grid).unwrap());
    let first = suggest();
    kernel.max_active_groups(1, 60 << 10)?;
    assert_eq!(suggest(), first);
    Ok(())
}

fn any_grid_gets_a_group_size_that_divides_it(context: &Context) -> Result<()> {
    let kernel = load(context, conformance::SPIRV)?.kernel(conformance::REDUCE)?;
    let sides = [1, 3, 1 << 16, 65_537, 1 << 31, u32::MAX];
    for items in sides
        .iter()
        .flat_map(|&x| sides.iter().flat_map(move |&y| sides.map(|z| [x, y, z])))
    {
        let size = kernel.suggested_group_size_for(items)?;
        assert!(
            (0..3).all(|axis| items[axis].checked_rem(size[axis]) == Some(0)),
            "{items:?}: {size:?}"
        );
        assert!(
            size.iter().product::<u32>() <= kernel.limits().group_items,
            "{items:?}: {size:?}"
        );
    }
    for size in 1..=kernel.limits().group_items {
        assert!(kernel.max_active_groups(size, 0)? > 0, "{size}");
    }
    Ok(())
}

fn host_memory_that_can_never_fit_is_refused(context: &Context) -> Result<()> {
    for len in [1 << 40, 1 << 47, 1 << 62, isize::MAX as usize] {
        for refused in [context.alloc_pinned::<u8>(len), context.alloc_shared(len)] {
            let error = refused.unwrap_err();
            assert!(
                matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::OutOfMemory),
                "{len}: {error}"
            );
        }
    }
    Ok(())
}

fn odd_ranges_of_every_kind_of_memory_are_taken(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    let module = load(context, globals::SPIRV)?;
    let kernel = load(context, saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    // Small vectors share a page.
    let neighbours = [(); 4].map(|()| context.register(vec![0u8; 37]));
    let hosts = neighbours.into_iter().collect::<Result<Vec<_>, _>>()?;
    let device = context.alloc(37)?;
    for mut host in hosts
        .into_iter()
        .chain([context.alloc_pinned(37)?, context.alloc_shared(37)?])
    {
        for (start, len, pattern) in [
            (1, 1, 1),
            (3, 34, 1),
            (36, 1, 1),
            (2, 34, 2),
            (1, 36, 4),
            (4, 32, 16),
        ] {
            queue.fill_bytes(
                host.slice_mut(start..start + len)?,
                &Vec::from_iter(1..=pattern),
            )?;
            queue.copy(
                host.slice_mut(start..start + len)?,
                device.slice(37 - len..)?,
            )?;
        }
        host.close()?;
    }
    let table = module.global::<f32>("table")?;
    let mut registered = context.register(vec![0.0; 9])?;
    // SAFETY: both views have one element.
    unsafe {
        queue.launch(
            &kernel,
            Launch::linear(1, 1),
            (2.0, table.slice(3..)?, registered.slice_mut(8..)?, 1),
        )
    }?;
    queue.close()?;
    Ok(())
}

fn a_native_binary_shows_no_function_as_a_kernel_or_a_global(context: &Context) -> Result<()> {
    let reloaded = |image| load(context, &load(context, image)?.native_binaries()?[0]);
    let library = reloaded(EXPORTER)?;
    assert_eq!(library.kernel_names(), [""; 0]);
    assert_eq!(
        library.global::<u8>("twice").unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(
        library.kernel::<()>("twice").unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(reloaded(globals::SPIRV)?.kernel_names().len(), 2);
    Ok(())
}

fn more_events_than_one_pool_holds_are_recorded(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    let events: Vec<_> = (0..300).map(|_| queue.event()).collect::<Result<_>>()?;
    assert_eq!(events[0].duration_since(&events[299])?, Duration::ZERO);
    events.into_iter().try_for_each(ze::Event::close)?;
    queue.fence()?.wait()?;
    Ok(())
}

fn a_callback_runs(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    let (sender, ran) = mpsc::channel();
    queue.callback(move || sender.send(()).unwrap())?;
    ran.recv().unwrap();
    queue.close()?;
    Ok(())
}

fn a_graph_is_recorded_and_replayed(context: &Context) -> Result<()> {
    let queue = context.queue()?;
    let kernel = load(context, saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
    let mut x = queue.alloc(64)?;
    let mut y = queue.alloc(64)?;
    let mut recording = queue.record();
    recording.fill(&mut x, 1.5)?;
    recording.copy(&mut y, &x)?;
    // SAFETY: both buffers have 64 elements.
    unsafe { recording.launch(&kernel, Launch::linear(64, 64), (2.0, &x, &mut y, 64)) }?;
    let graph = recording.finish()?;
    (0..3).try_for_each(|_| queue.replay(&graph).and_then(|()| queue.synchronize()))?;
    graph.close()?;
    queue.close()?;
    Ok(())
}

fn a_context_closes_after_its_children(context: &Context) -> Result<()> {
    let closing = context.device().create_context()?;
    let queue = closing.queue()?;
    queue.upload(&[0u8; 100])?.close()?;
    queue.event()?.close()?;
    queue.close()?;
    closing.close()?;
    Ok(())
}

fn the_log_can_be_held_whether_a_build_works_or_not(context: &Context) -> Result<()> {
    for (image, works, in_log) in [(IMPORTER, true, "twice"), (doubles::SPIRV, false, "ouble")] {
        // SAFETY: the images are our own.
        let (module, log) = unsafe { context.build_with_log(&ModuleDesc::new(image)) };
        assert_eq!(module.map(drop).is_ok(), works);
        // SAFETY: the log has just been given up.
        let log = unsafe { context.import_build_log(log.unwrap().into_raw(), Ownership::Owned) };
        assert!(log.text()?.contains(in_log));
        log.close()?;
    }
    Ok(())
}

/// Without hardware every event reads as signalled, so only the simulator checks their states.
fn pool_events_are_signalled_awaited_and_reset(context: &Context) -> Result<()> {
    let (queue, pool) = (context.queue()?, context.event_pool(2)?);
    let (mut start, mut done) = (pool.event(Signaller::Host)?, pool.event(Signaller::Queue)?);
    for _ in 0..2 {
        queue.wait_for_event(&start)?;
        queue.signal_event(&mut done)?;
        start.signal()?;
        done.wait()?;
        start.reset().and(done.reset())?;
    }
    start.close().and(done.close()).and(pool.close())
}

fn each_engine_executes_a_command_list(context: &Context) -> Result<()> {
    for engine in [Engine::Compute, Engine::Copy] {
        let index = context.device().hardware_queues(engine) - 1;
        let queue = context.command_queue(engine, index, Priority::Low)?;
        let (mut x, mut y) = (queue.alloc(64)?, queue.alloc(64)?);
        let mut commands = queue.record();
        commands.fill(&mut x, 1.5f32)?;
        commands.copy(&mut y, &x)?;
        let mut list = queue.command_list(commands)?;
        let first = queue.execute(&mut list, [])?;
        queue.execute(&mut list, [])?.close()?;
        assert!(first.is_done()?);
        first.close().and(list.close()).and(queue.close())?;
    }
    Ok(())
}

fn a_module_is_given_up_and_imported(context: &Context) -> Result<()> {
    let raw = load(context, saxpy::SPIRV)?.into_raw()[0];
    // SAFETY: the module has just been given up.
    let module = unsafe { context.import_module(raw, Ownership::Owned) }?;
    assert_eq!(module.kernel(saxpy::SAXPY)?.name(), "saxpy");
    module.close()
}

on_the_real_driver!(
    discovery_describes_both_devices,
    the_info_agrees_with_what_the_driver_does,
    empty_buffers_and_views_are_taken_as_arguments,
    every_kernel_builds_and_is_found,
    the_log_of_a_failed_build_reaches_the_error,
    a_failed_build_is_an_error_whatever_the_loader_does_with_handles,
    images_that_would_end_the_process_never_reach_the_compiler,
    an_import_needs_linking_and_is_named_in_the_log,
    a_specialization_constant_ends_up_in_the_machine_code,
    build_flags_reach_the_compiler,
    a_required_group_size_is_enforced,
    a_native_binary_loads_on_the_other_device,
    globals_are_found,
    every_kind_of_memory_is_copied_filled_and_passed,
    no_amount_of_local_memory_ends_the_process,
    several_local_parameters_are_taken_up_to_the_limit,
    a_suggested_group_size_does_not_depend_on_earlier_calls,
    any_grid_gets_a_group_size_that_divides_it,
    host_memory_that_can_never_fit_is_refused,
    odd_ranges_of_every_kind_of_memory_are_taken,
    a_native_binary_shows_no_function_as_a_kernel_or_a_global,
    more_events_than_one_pool_holds_are_recorded,
    a_callback_runs,
    a_graph_is_recorded_and_replayed,
    a_context_closes_after_its_children,
    the_log_can_be_held_whether_a_build_works_or_not,
    pool_events_are_signalled_awaited_and_reset,
    each_engine_executes_a_command_list,
    a_module_is_given_up_and_imported,
);
