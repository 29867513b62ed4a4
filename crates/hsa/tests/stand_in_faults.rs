//! Faults that the stand-in for the kernel driver raises, and that AMD's own runtime reports to us,
//! or does not. Left to itself, it would abort or wait for ever.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use hsa::{Error, ErrorKind, Launch, Queue, Result, Runtime};
use offload_kernels::conformance;

/// The stand-in faults on groups of these heights.
const MEMORY_FAULT: u32 = 13;
const ILLEGAL_INSTRUCTION: u32 = 17;
const HANG: u32 = 19;

/// A fault is for good, so the current test runs again in a process of its own, with `variables`.
fn in_child(variables: &[(&str, &str)], test: impl FnOnce()) {
    const IS_CHILD: &str = "HSA_TEST_IS_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let mut child = Command::new("timeout");
    child.arg("60").arg(env::current_exe().unwrap());
    child.args(["--ignored", "--exact", thread::current().name().unwrap()]);
    let child = child.env(IS_CHILD, "1").envs(variables.iter().copied());
    let output = child.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{output:?}"
    );
}

fn queue_on(device: usize) -> Queue {
    let agent = Runtime::system().unwrap().device(device).unwrap();
    agent.context().unwrap().queue().unwrap()
}

/// Has `queue` fault in half a second, so that the work that follows is queued behind the fault.
fn doom(queue: &Queue, group_height: u32) {
    // SAFETY: the image is our own.
    let executable = unsafe { queue.context().load(conformance::HSACO_GFX90A) }.unwrap();
    let empty = executable.kernel(conformance::EMPTY).unwrap();
    let pause = || thread::sleep(Duration::from_millis(500));
    queue.callback(pause).unwrap();
    // SAFETY: the kernel does nothing.
    unsafe { queue.launch(&empty, Launch::groups([1, 1], [1, group_height]), ()) }.unwrap();
}

/// Checks that `outcome` is the loss of the queue's agent, and that it mentions `part`.
#[track_caller]
fn assert_lost<T>(queue: &Queue, outcome: Result<T>, part: &str) -> Error {
    let error = outcome.map(drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceLost);
    assert!(error.to_string().contains(part), "{error}");
    for later in [
        queue.upload(&[1u8]).unwrap_err(),
        queue.synchronize().unwrap_err(),
        queue.context().device().create_context().unwrap_err(),
    ] {
        assert_eq!(later.to_string(), error.to_string());
    }
    error
}

/// Queues more copies behind a fault than the runtime's own queue holds.
fn copy_behind(queue: &Queue, group_height: u32, from_host: bool) -> Result<()> {
    let mut target = queue.alloc::<u8>(1)?;
    let (on_host, on_device) = (queue.context().alloc_pinned(1)?, queue.alloc(1)?);
    doom(queue, group_height);
    (0..100).try_for_each(|_| match from_host {
        true => queue.copy(&mut target, &on_host),
        false => queue.copy(&mut target, &on_device),
    })?;
    queue.synchronize()
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_memory_fault_loses_the_device() {
    in_child(&[], || {
        let queue = queue_on(0);
        let outcome = copy_behind(&queue, MEMORY_FAULT, false);
        assert_lost(&queue, outcome, "0xbad000, which is not mapped");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_queue_error_loses_the_device() {
    in_child(&[], || {
        let queue = queue_on(1);
        let error = assert_lost(&queue, copy_behind(&queue, ILLEGAL_INSTRUCTION, false), "");
        assert_eq!(
            error.code_name(),
            Some("HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION")
        );
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn without_copy_engines_a_fault_ends_a_long_run_of_uploads() {
    in_child(&[("HSA_ENABLE_SDMA", "0")], || {
        let queue = queue_on(0);
        assert_lost(&queue, copy_behind(&queue, MEMORY_FAULT, true), "0xbad000");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_load_does_not_wait_for_a_copy_that_is_behind_a_fault() {
    in_child(&[], || {
        let queue = queue_on(0);
        let (mut target, source) = (queue.alloc::<u8>(1).unwrap(), queue.alloc(1).unwrap());
        doom(&queue, MEMORY_FAULT);
        queue.copy(&mut target, &source).unwrap();
        // SAFETY: the image is our own.
        unsafe { queue.context().load(conformance::HSACO_GFX90A) }.unwrap();
        assert_lost(&queue, queue.synchronize(), "0xbad000");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_second_memory_fault_loses_its_device_though_the_runtime_is_silent() {
    in_child(&[], || {
        let [first, second] = [0, 1].map(queue_on);
        doom(&first, MEMORY_FAULT);
        assert_lost(&first, first.synchronize(), "0xbad000");

        // This is long enough for the other GPU to be asked whether it still runs.
        second
            .callback(|| thread::sleep(Duration::from_millis(1200)))
            .unwrap();
        second.synchronize().unwrap();
        doom(&second, MEMORY_FAULT);
        assert_lost(&second, second.synchronize(), "stopped running");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn without_interrupts_a_memory_fault_loses_the_device_though_the_runtime_is_silent() {
    in_child(&[("HSA_ENABLE_INTERRUPT", "0")], || {
        let queue = queue_on(0);
        doom(&queue, MEMORY_FAULT);
        assert_lost(&queue, queue.synchronize(), "stopped running");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_load_after_a_fault_that_went_unreported_loses_the_device() {
    in_child(&[("HSA_ENABLE_INTERRUPT", "0")], || {
        let queue = queue_on(0);
        doom(&queue, MEMORY_FAULT);
        // Nothing tells us when the fault has come.
        thread::sleep(Duration::from_secs(3));
        // SAFETY: the image is our own.
        let outcome = unsafe { queue.context().load(conformance::HSACO_GFX90A) };
        assert_lost(&queue, outcome, "stopped running");
    });
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_reset_of_one_gpu_loses_both() {
    in_child(&[], || {
        let [hung, other] = [0, 1].map(queue_on);
        doom(&hung, HANG);
        assert_lost(&hung, hung.synchronize(), "reset");
        let outcome = other.event().and_then(|event| event.fence().wait());
        assert_lost(&other, outcome, "reset");
    });
}
