//! Faults in a process that has HIP loaded too. That is true of the whole process, so this is apart.
#![cfg(target_os = "linux")]

use std::time::Duration;
use std::{fs, process, thread};

use hsa::{ErrorKind, Runtime};
use offload_expect::{assert_fails, eventually};
use offload_sim::{Builder, ViolationKind};

#[derive(PartialEq)]
enum OurWork {
    Pending,
    JustDone,
    LongDone,
}

/// Has GPU 0 fault, and returns whether the runtime would abort the process.
fn aborts(work: OurWork) -> bool {
    let sim = Builder::hsa().build();
    // SAFETY: the library is a simulator.
    let runtime = unsafe { Runtime::open(sim.path()) }.unwrap();
    let context = runtime.device(0).unwrap().context().unwrap();
    let queue = context.queue().unwrap();
    let pending = queue.upload(&[1u8]).unwrap();
    if work != OurWork::Pending {
        queue.synchronize().unwrap();
    }
    if work == OurWork::LongDone {
        thread::sleep(Duration::from_millis(1100));
    }
    sim.lose_device(0);
    eventually(|| context.queue().is_err());
    assert_fails(context.queue(), ErrorKind::DeviceLost, &[]);
    // The verdict is recorded once the handlers have returned, which shutting down waits for.
    drop((pending, queue, context));
    // SAFETY: nothing uses this runtime again.
    unsafe { sim.remove_hsa_user() };
    let violations = sim.ledger().violations;
    violations
        .iter()
        .any(|it| it.kind == ViolationKind::Crash && it.message.contains("no system event handler"))
}

#[test]
fn a_fault_is_passed_on_only_if_hip_is_loaded_and_we_are_idle() {
    assert!(!aborts(OurWork::LongDone));

    // Any library will do, under that name.
    let name = format!("libamdhip64.so.{}", process::id());
    let hip = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::copy(Builder::hsa().build().path(), &hip).unwrap();
    // SAFETY: it is a simulator, and nothing in it is called.
    let _hip = unsafe { hsa::sys::Api::open(hip.as_os_str()) }.unwrap();
    fs::remove_file(hip).unwrap();

    assert!(!aborts(OurWork::Pending));
    assert!(!aborts(OurWork::JustDone));
    assert!(aborts(OurWork::LongDone));
}
