//! The number of threads is set once in a process, so each case runs in one of its own.

use std::collections::HashSet;
use std::process::Command;
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use offload_cpu::host::Group;
use offload_cpu::{Device, ErrorKind, HostKernel, Image, Kernel, Launch, set_threads};

static SEEN: LazyLock<Mutex<HashSet<ThreadId>>> = LazyLock::new(Mutex::default);
static ARRIVED: Condvar = Condvar::new();

/// Waits for all the threads that should come, and then gives any other one time to come too.
fn note_thread(_: &Group) {
    let expected = Device::host().info().compute_units as usize;
    let mut seen = SEEN.lock().unwrap();
    seen.insert(thread::current().id());
    ARRIVED.notify_all();
    drop(ARRIVED.wait_timeout_while(seen, Duration::from_secs(1), |seen| seen.len() < expected));
    thread::sleep(Duration::from_millis(1));
}

fn threads_of_a_launch() -> usize {
    let context = Device::host().context().unwrap();
    let kernels = [HostKernel::new("note_thread", &note_thread)];
    let module = context.load(Image::new(&[]).with_host(&kernels)).unwrap();
    let (queue, kernel): (_, Kernel<()>) = (
        context.queue().unwrap(),
        module.kernel("note_thread").unwrap(),
    );
    // SAFETY: the kernel is safe Rust, and takes no buffer.
    unsafe { queue.launch(&kernel, Launch::linear(40, 1), ()) }.unwrap();
    queue.synchronize().unwrap();
    SEEN.lock().unwrap().len()
}

/// Runs `body` in a process that has this value of the variable.
fn with_variable(test: &str, value: &str, body: fn()) {
    if std::env::var_os("IS_CHILD").is_some() {
        return body();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", test])
        .envs([("IS_CHILD", "1"), ("OFFLOAD_CPU_THREADS", value)]);
    let output = child.output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("1 passed"),
        "{output:?}"
    );
}

#[test]
fn the_variable_sets_them() {
    with_variable("the_variable_sets_them", " 1 ", || {
        assert_eq!(threads_of_a_launch(), 1);
        assert_eq!(set_threads(2).unwrap_err().kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn the_function_overrides_the_variable() {
    with_variable("the_function_overrides_the_variable", "1", || {
        assert_eq!(set_threads(0).unwrap_err().kind(), ErrorKind::InvalidInput);
        set_threads(5).unwrap();
        assert_eq!(threads_of_a_launch(), 5);
        set_threads(5).unwrap();
    });
}

#[test]
fn a_bad_value_is_an_error() {
    for value in ["0", "two", "100000"] {
        with_variable("a_bad_value_is_an_error", value, || {
            let error = Device::host().context().unwrap_err();
            assert!(error.to_string().contains("OFFLOAD_CPU_THREADS"), "{error}");
        });
    }
}
