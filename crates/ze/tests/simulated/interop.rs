//! Sharing handles with code that calls the driver itself.

use std::sync::mpsc;
use std::{ptr, thread};

use offload_expect::PATIENCE;
use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, kind};
use ze::sys::{
    ze_command_list_handle_t, ze_command_queue_desc_t, ze_context_desc_t,
    ze_device_mem_alloc_desc_t, ze_event_handle_t, ze_result_t, ze_structure_type_t,
};
use ze::{Argument, Engine, ErrorKind, ModuleDesc, Ownership, Priority, Signaller, Target};

use crate::rig::{UNKNOWN, assert_fails, fail_waits, open, run, run_saxpy};
use crate::{command_queues, graphs};

/// Makes a raw call, which must succeed.
macro_rules! raw {
    ($device:expr, $function:ident($($argument:expr),*)) => {
        assert_eq!($device.driver().loader().as_raw().$function.unwrap()($($argument),*), ze_result_t::ZE_RESULT_SUCCESS)
    };
}

macro_rules! desc {
    ($name:ident: $stype:ident) => {
        &$name {
            stype: ze_structure_type_t::$stype,
            ..Default::default()
        }
    };
}

fn imported_handles_are_destroyed_only_if_owned(builder: Builder) {
    for (ownership, left) in [(Ownership::Owned, 0), (Ownership::Borrowed, 1)] {
        let sim = builder.build();
        let device = open(&sim).unwrap().device(0).unwrap();
        let mut context = ptr::null_mut();
        let mut list = ptr::null_mut();
        let mut start = ptr::null_mut();
        let driver = device.driver().as_raw();
        let owner = device.as_raw();
        let none = ptr::null_mut();
        // SAFETY: the pointers are valid, and each handle comes from a call before. The fill is
        // on the list, so it is ordered with the buffer's own work.
        let (queue, buffer) = unsafe {
            raw!(
                device,
                zeContextCreate(
                    driver,
                    desc!(ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC),
                    &mut context
                )
            );
            let queue = desc!(ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
            raw!(
                device,
                zeCommandListCreateImmediate(context, owner, queue, &mut list)
            );
            let memory = desc!(ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
            raw!(
                device,
                zeMemAllocDevice(context, memory, 4, 0, owner, &mut start)
            );
            raw!(
                device,
                zeCommandListAppendMemoryFill(
                    list,
                    start,
                    [9u8].as_ptr().cast(),
                    1,
                    4,
                    none,
                    0,
                    ptr::null_mut()
                )
            );

            sim.fail("zeMemAllocHost", Mode::Once, UNKNOWN);
            let result = device.import_context(context, ownership);
            assert_fails(result, ErrorKind::Driver, &["zeMemAllocHost"]);
            let context = device.import_context(context, ownership).unwrap();
            (
                context.import_queue(list, Engine::Compute, ownership),
                context.import_memory::<u8>(start, 4, ownership),
            )
        };
        assert_eq!(queue.unwrap().download(buffer.unwrap()).unwrap(), [9; 4]);
        let ledger = sim.ledger();
        assert_eq!(
            [kind::CONTEXT, kind::COMMAND_LIST, kind::DEVICE_MEMORY].map(|kind| ledger.count(kind)),
            [left; 3]
        );
        assert_eq!(ledger.live.len(), 3 * left);
        assert_eq!(&*ledger.violations, &[][..]);
    }
}

fn an_imported_list_with_work_outlives_a_failed_wait(builder: Builder) {
    for also in ["zeEventCreate", "zeCommandListAppendBarrier"] {
        run(builder.clone(), |sim, queue| {
            let context = queue.context();
            let mut list = ptr::null_mut();
            let device = context.device();
            // SAFETY: the pointers are valid, and the list is new.
            let imported = unsafe {
                let desc = desc!(ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
                raw!(
                    device,
                    zeCommandListCreateImmediate(
                        context.as_raw(),
                        device.as_raw(),
                        desc,
                        &mut list
                    )
                );
                raw!(
                    device,
                    zeCommandListAppendBarrier(list, ptr::null_mut(), 0, ptr::null_mut())
                );
                context.import_queue(list, Engine::Compute, Ownership::Owned)?
            };
            fail_waits(sim, queue);
            sim.fail(also, Mode::FromThenOn, UNKNOWN);
            drop(imported);
            sim.disarm();
            Ok(())
        });
    }
}

fn foreign_work_is_ordered_like_a_launch(builder: Builder) {
    run(builder, |_, queue| {
        let device = queue.context().device();
        let mut buffer = queue.upload(&[1u8; 4])?;
        let start = ptr::with_exposed_provenance_mut(buffer.as_raw() as usize);
        // SAFETY: the work writes the first two bytes of the buffer, on the given list.
        unsafe {
            queue.foreign([Argument::in_out(buffer.view_mut())], |list| {
                let pattern = [2u8].as_ptr().cast();
                raw!(
                    device,
                    zeCommandListAppendMemoryFill(
                        list,
                        start,
                        pattern,
                        1,
                        2,
                        ptr::null_mut(),
                        0,
                        ptr::null_mut()
                    )
                );
            })
        }?;
        queue.fill(buffer.slice_mut(..1)?, 3)?;
        assert_eq!(queue.context().queue()?.download(&buffer)?, [3, 2, 1, 1]);
        Ok(())
    });
}

in_both_versions!(
    imported_handles_are_destroyed_only_if_owned,
    an_imported_list_with_work_outlives_a_failed_wait,
    foreign_work_is_ordered_like_a_launch,
);

fn a_poll_does_not_wait_for_a_thread_that_is_adding_work(builder: Builder) {
    run(builder, |_, queue| {
        let _pending = queue.alloc_zeroed::<u8>(64)?;
        let (polled, has_polled) = mpsc::channel();
        thread::scope(|scope| {
            let poll_elsewhere = |_| {
                scope.spawn(move || polled.send(queue.is_idle()));
                has_polled.recv_timeout(PATIENCE)
            };
            // SAFETY: the closure queues nothing.
            assert!(!unsafe { queue.foreign([], poll_elsewhere) }?.unwrap()?);
            Ok(())
        })
    });
}

fn each_owner_gives_up_its_handle_and_takes_it_back(builder: Builder) {
    let sim = builder.build();
    let scenario = || {
        let device = open(&sim)?.device(0)?;
        let (owned, engine) = (Ownership::Owned, Engine::Compute);
        let raw_context = device.create_context()?.into_raw();
        // SAFETY: each handle is live, of this context, and was given up just before.
        unsafe {
            let context = device.import_context(raw_context, owned)?;
            let queue = context.import_queue(context.queue()?.into_raw()?, engine, owned)?;

            sim.log_next_build("a warning");
            let (module, log) = context.build_with_log(&ModuleDesc::new(saxpy::SPIRV));
            let log = context.import_build_log(log.unwrap().into_raw(), owned);
            assert_eq!(log.text()?, "a warning");
            let raw_module = module?.into_raw()[0];
            sim.fail("zeModuleGetKernelNames", Mode::Once, UNKNOWN);
            assert!(context.import_module(raw_module, owned).is_err());
            run_saxpy(
                &queue,
                &context.import_module(raw_module, Ownership::Borrowed)?,
            )?;
            context.import_module(raw_module, owned)?;

            let pool = context.import_event_pool(context.event_pool(2)?.into_raw(), 1..2, owned);
            let raw_event = pool.event(Signaller::Host)?.into_raw();
            assert_fails(
                pool.event(Signaller::Host),
                ErrorKind::InvalidInput,
                &["full"],
            );
            let event = context.import_event(raw_event, Signaller::Host, owned)?;
            queue.wait_for_event(&event)?;
            event.close()?;

            let raw_queue = context
                .command_queue(engine, 1, Priority::Normal)?
                .into_raw()?;
            let executor = context.import_command_queue(raw_queue, engine, 1, owned)?;
            let (mut list, sums) = command_queues::adder(&executor)?;
            executor.execute(&mut list, [])?;
            assert_eq!(executor.as_raw(), raw_queue);
            queue.download(&sums)
        }
    };
    assert_eq!(scenario().unwrap(), [3.0; 4]);
    assert_eq!(sim.calls().count("zeCommandQueueCreate"), 1);
    sim.assert_clean();
}

fn a_fence_and_a_graph_lend_their_handles(builder: Builder) {
    run(builder, |sim, queue| {
        let (context, (graph, _)) = (queue.context(), graphs::adder(queue)?);
        let list = graph.as_raw::<ze_command_list_handle_t>();
        assert!(list.is_some_and(|list| !list.is_null() && list != queue.as_raw()));
        assert_eq!(graph.as_raw::<ze_event_handle_t>(), None);

        sim.hold(0);
        let (fence, unlent) = (queue.fence()?, queue.fence()?);
        assert_fails(fence.as_raw::<u64>(), ErrorKind::InvalidInput, &["u64"]);
        let raw = fence.as_raw::<ze_event_handle_t>()?.unwrap();
        // SAFETY: `fence` keeps the event, and nobody resets it.
        let event = unsafe { context.import_event(raw, Signaller::Queue, Ownership::Borrowed) }?;
        let was_signalled = event.is_signalled();
        sim.release(0);
        queue.synchronize()?;
        // The event is not reused while the fence lives.
        assert!((0..4).all(|_| queue.event().unwrap().as_raw() != raw));
        assert!(!was_signalled? && event.is_signalled()?);
        assert_eq!(unlent.as_raw::<ze_event_handle_t>()?, None);
        Ok(())
    });
}

in_both_versions!(
    a_poll_does_not_wait_for_a_thread_that_is_adding_work,
    each_owner_gives_up_its_handle_and_takes_it_back,
    a_fence_and_a_graph_lend_their_handles,
);
