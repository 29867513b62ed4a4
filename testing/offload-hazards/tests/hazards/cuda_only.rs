//! What only CUDA can get wrong: the current context, resets, old drivers and binary images.

use anyhow::Result;
use offload::ErrorKind::{Build, DeviceLost, IncompatibleImage, SignatureMismatch, Unavailable};
use offload::{Image, In, InOut};
use offload_kernels::saxpy;
use offload_sim::{Mode, kind};

use crate::rig::{Rig, Saxpy, assert_fails, launch_saxpy, load, load_saxpy, run_saxpy};

const CUBIN: &[u8] =
    include_bytes!("../../../../crates/offload-image/tests/fixtures/images/kernels-sm_86.cubin");
const NEWER_CUBIN: &[u8] =
    include_bytes!("../../../../crates/offload-image/tests/fixtures/images/kernels-sm_120.cubin");
const FATBIN: &[u8] =
    include_bytes!("../../../../crates/offload-image/tests/fixtures/images/plain.fatbin");

/// Every call that gives back something within a context.
const FREES: [&str; 7] = [
    "cuMemFree",
    "cuMemFreeAsync",
    "cuMemFreeHost",
    "cuMemHostUnregister",
    "cuModuleUnload",
    "cuEventDestroy",
    "cuStreamDestroy",
];

/// One handle of each kind. If `busy`, work on them is still pending.
fn handles(rig: &Rig, busy: bool) -> Result<impl Sized + use<>> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let hosts = [
        device.alloc_pinned(8)?,
        device.alloc_shared(8)?,
        device.context()?.register(vec![0.0; 8])?,
    ];
    let pooled = queue.upload(&[0.0; 8])?;
    let mut ordered = queue.alloc_ordered(8)?;
    for x in &hosts {
        launch_saxpy(&queue, &saxpy, 1.0, x, &mut ordered)?;
    }
    let event = queue.event()?;
    if !busy {
        queue.synchronize()?;
    }
    Ok((hosts, pooled, ordered, event, saxpy, queue, device))
}

/// Drops every kind of handle after `disruption`, and returns how many frees were tried.
fn frees_after(rig: &Rig, busy: bool, disruption: impl FnOnce()) -> u64 {
    let handles = handles(rig, busy).unwrap();
    disruption();
    let before = rig.sim().calls();
    drop(handles);
    let calls = rig.sim().calls().since(&before);
    assert_eq!(calls.count("cuDevicePrimaryCtxRelease"), 1);
    assert_eq!(calls.count("cuDevicePrimaryCtxRetain"), 0);
    assert_eq!(calls.count("cuCtxCreate"), 0);
    FREES.iter().map(|free| calls.count(free)).sum()
}

fn once_a_destructor_has_seen_a_fault_no_more_frees_are_tried(rig: &Rig) -> Result<()> {
    for busy in [false, true] {
        let rig = &rig.fresh();
        assert!(frees_after(rig, busy, || rig.sim().lose_device(0)) <= 1);
    }
    Ok(())
}

fn once_a_wait_has_seen_a_fault_no_free_is_tried(rig: &Rig) -> Result<()> {
    let fault = || {
        rig.sim().lose_device(0);
        let device = rig.device(0).unwrap();
        let result = device.context().unwrap().memory_usage();
        assert_fails(result, DeviceLost, &["CUDA_ERROR_ILLEGAL_ADDRESS"]);
    };
    assert_eq!(frees_after(rig, true, fault), 0);
    Ok(())
}

fn after_a_foreign_reset_frees_are_skipped_and_our_retain_is_released(rig: &Rig) -> Result<()> {
    for (version, retained_again, busy) in [
        (13_000, false, false),
        (13_000, false, true),
        (13_000, true, false),
        (13_000, true, true),
        (11_040, false, true),
    ] {
        let rig = &rig.with(|builder| builder.driver_version(version));
        let reset = || {
            // SAFETY: nothing borrows host memory.
            unsafe { rig.sim().reset_primary_context(0) };
            if retained_again {
                rig.sim().retain_primary_context(0);
            }
        };
        assert_eq!(frees_after(rig, busy, reset), 0);
    }
    Ok(())
}

fn after_the_driver_has_shut_down_frees_are_skipped(rig: &Rig) -> Result<()> {
    assert_eq!(frees_after(rig, true, || rig.sim().shut_down_cuda()), 0);
    Ok(())
}

fn host_memory_is_not_handed_out_after_a_foreign_reset(rig: &Rig) -> Result<()> {
    let pinned = rig.device(0)?.alloc_pinned::<u8>(8)?;
    // SAFETY: nothing borrows host memory.
    unsafe { rig.sim().reset_primary_context(0) };
    rig.sim().retain_primary_context(0);
    assert_fails(pinned.read(), DeviceLost, &["reset"]);
    Ok(())
}

fn calls_and_drops_reach_their_own_context_whichever_is_current(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let bind_another = || rig.sim().bind_other_cuda_context(1);
    bind_another();
    let x = queue.upload(&[1.0])?;
    let mut y = queue.upload(&[1.0])?;
    bind_another();
    launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
    rig.sim().unbind_cuda_context();
    assert_eq!(queue.download(&y)?, [3.0]);

    drop(queue);
    let theirs = bind_another();
    drop((x, y, saxpy, device));
    assert_eq!(rig.sim().current_cuda_context(), theirs);
    Ok(())
}

fn a_destructor_is_tried_even_if_its_context_cannot_be_bound(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    device.context()?.set_pool_limit(0)?;
    let pinned = device.alloc_pinned::<u8>(8)?;
    rig.fail("cuCtxPushCurrent", Mode::Once);
    assert_eq!(
        pinned.close().unwrap_err().call(),
        Some("cuCtxPushCurrent_v2")
    );
    assert_eq!(rig.sim().ledger().count(kind::PINNED_MEMORY), 0);
    Ok(())
}

fn a_failed_undo_is_reported_after_the_failure_that_caused_it(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    rig.fail("cuMemHostGetDevicePointer", Mode::Once);
    rig.fail("cuMemHostUnregister", Mode::Once);
    let error = offload::Error::from(device.context()?.register(vec![0u8; 8]).unwrap_err());
    assert_eq!(error.call(), Some("cuMemHostGetDevicePointer_v2"));
    let undo = Vec::from_iter(error.undo_failures().iter().map(offload::Error::call));
    assert_eq!(undo, [Some("cuMemHostUnregister")]);
    Ok(())
}

fn the_oldest_supported_driver_works_and_an_older_one_says_what_is_needed(rig: &Rig) -> Result<()> {
    let oldest = rig.with(|builder| builder.driver_version(11_040));
    run_saxpy(&oldest.device(0)?)?;
    let too_old = rig.with(|builder| builder.driver_version(11_010));
    assert_fails(too_old.devices(), Unavailable, &["11.4"]);
    Ok(())
}

fn binaries_are_checked_by_the_driver_where_it_can_and_by_the_image_elsewhere(
    rig: &Rig,
) -> Result<()> {
    for (version, image) in [(13_000, CUBIN), (11_040, CUBIN), (13_000, FATBIN)] {
        let rig = &rig.with(|builder| builder.driver_version(version));
        let (device, queue) = rig.open()?;
        // Included bytes have no alignment.
        let shifted = [&[0], image].concat();
        let module = load(&device, Image::new(&shifted[1..]))?;
        let wrong = module.kernel::<(f32, In<f32>, InOut<f32>, u64)>("saxpy");
        assert_fails(wrong, SignatureMismatch, &["parameter 3"]);
        if image == CUBIN {
            assert_eq!(
                rig.sim().calls().count("cuFuncGetParamInfo") > 0,
                version == 13_000
            );
        }
        let saxpy = module.kernel::<Saxpy>("saxpy")?;
        let x = queue.upload(&[1.0])?;
        let mut y = queue.upload(&[1.0])?;
        launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
        assert_eq!(queue.download(&y)?, [3.0]);
    }
    let result = load(&rig.device(0)?, Image::new(NEWER_CUBIN));
    assert_fails(result, IncompatibleImage, &["sm_120", "sm_86"]);
    Ok(())
}

fn typed_ptx_tells_integers_from_floats(rig: &Rig) -> Result<()> {
    let ptx = "
        .version 7.0
        .target sm_52
        .address_size 64
        .entry typed(.param .f32 a, .param .u32 b) { ret; }";
    let module = load(&rig.device(0)?, ptx)?;
    module.kernel::<(f32, i32)>("typed")?;
    let swapped = module.kernel::<(u32, f32)>("typed");
    assert_fails(
        swapped,
        SignatureMismatch,
        &["takes (4-byte float, 4-byte integer)", "given (u32, f32)"],
    );
    Ok(())
}

fn a_failed_build_carries_its_log(rig: &Rig) -> Result<()> {
    rig.sim().fail_next_build("line 3: no such register");
    let result = load(&rig.device(0)?, saxpy::IMAGE);
    let error = assert_fails(result, Build, &["no such register"]);
    assert_eq!(error.log(), Some("line 3: no such register"));
    assert_eq!(error.code_name(), Some("CUDA_ERROR_INVALID_PTX"));
    Ok(())
}

fn shared_memory_is_safe_to_touch_without_concurrent_managed_access(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.concurrent_managed_access(false));
    let (device, queue) = rig.open()?;
    let mut shared = device.alloc_shared::<u8>(8)?;
    let saxpy = load_saxpy(&device)?;
    let x = queue.alloc(1)?;
    let mut y = queue.alloc(1)?;
    launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
    shared.write()?.fill(1);
    assert_eq!(queue.download(&shared)?, [1; 8]);
    Ok(())
}

fn a_successful_build_keeps_its_log_and_streams_take_priorities(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    rig.sim().log_next_build("used 8 registers");
    assert_eq!(load(&device, saxpy::PTX)?.log(), "used 8 registers");

    let context = device.as_cuda().unwrap().context()?;
    let urgent = *context.queue_priorities()?.start();
    let stream = context.queue_with_priority(urgent)?;
    let mut priority = 0;
    let get_priority = context.device().driver().as_raw().cuStreamGetPriority;
    // SAFETY: the stream is live, its context is current, and the pointer is valid.
    let status = unsafe { get_priority.unwrap()(stream.as_raw(), &mut priority) };
    assert_eq!((status.0, priority), (0, -5));
    Ok(())
}

on_cuda!(
    once_a_destructor_has_seen_a_fault_no_more_frees_are_tried,
    once_a_wait_has_seen_a_fault_no_free_is_tried,
    after_a_foreign_reset_frees_are_skipped_and_our_retain_is_released,
    after_the_driver_has_shut_down_frees_are_skipped,
    host_memory_is_not_handed_out_after_a_foreign_reset,
    calls_and_drops_reach_their_own_context_whichever_is_current,
    a_destructor_is_tried_even_if_its_context_cannot_be_bound,
    a_failed_undo_is_reported_after_the_failure_that_caused_it,
    the_oldest_supported_driver_works_and_an_older_one_says_what_is_needed,
    binaries_are_checked_by_the_driver_where_it_can_and_by_the_image_elsewhere,
    typed_ptx_tells_integers_from_floats,
    a_failed_build_carries_its_log,
    shared_memory_is_safe_to_touch_without_concurrent_managed_access,
    a_successful_build_keeps_its_log_and_streams_take_priorities,
);
