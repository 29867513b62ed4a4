//! Faults that the stand-in for the kernel driver raises, and that AMD's own runtime reports to us.
//! Left to itself, it would abort. Each test loses one of the two GPUs for good.

use std::thread;
use std::time::Duration;

use hsa::{Error, ErrorKind, Launch, Runtime};
use offload_kernels::conformance;

/// The stand-in faults on groups of these heights.
const MEMORY_FAULT: u32 = 13;
const ILLEGAL_INSTRUCTION: u32 = 17;

fn fault(device: usize, group_height: u32) -> Error {
    let agent = Runtime::system().unwrap().device(device).unwrap();
    let context = agent.context().unwrap();
    let queue = context.queue().unwrap();
    // SAFETY: the image is our own.
    let executable = unsafe { context.load(conformance::HSACO_GFX90A) }.unwrap();
    let empty = executable.kernel(conformance::EMPTY).unwrap();
    let buffer = queue.upload(&[1u8]).unwrap();
    let mut target = queue.alloc(1).unwrap();
    // Puts the fault off until the copies below would have filled the runtime's own queue.
    let pause = || thread::sleep(Duration::from_millis(500));
    queue.callback(pause).unwrap();
    // SAFETY: the kernel does nothing.
    unsafe { queue.launch(&empty, Launch::groups([1, 1], [1, group_height]), ()) }.unwrap();

    let copies = (0..100).try_for_each(|_| queue.copy(&mut target, &buffer));
    let error = copies.and_then(|()| queue.synchronize()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceLost);
    for later in [
        queue.download(&buffer).unwrap_err(),
        queue.synchronize().unwrap_err(),
        agent.create_context().unwrap_err(),
    ] {
        assert_eq!(later.to_string(), error.to_string());
    }
    error
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_memory_fault_loses_the_device() {
    let error = fault(0, MEMORY_FAULT);
    assert!(
        error.to_string().contains("0xbad000, which is not mapped"),
        "{error}"
    );
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn a_queue_error_loses_the_device() {
    let error = fault(1, ILLEGAL_INSTRUCTION);
    assert_eq!(
        error.code_name(),
        Some("HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION")
    );
}
