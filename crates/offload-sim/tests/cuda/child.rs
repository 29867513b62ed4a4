//! Child processes. Each test runs itself again as the child.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::ptr::null_mut;

use offload_sim::{Builder, Mode, Simulator, kind};

use crate::client::*;

/// The child's client, or `None` in the parent.
fn as_child() -> Option<Client> {
    Simulator::inherited().map(|sim| Client::open(sim).started())
}

fn run_child(sim: &Simulator, variables: &[(&str, &str)]) -> Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "--nocapture",
        std::thread::current().name().unwrap(),
    ]);
    sim.configure(&mut command)
        .envs(variables.iter().copied())
        .output()
        .unwrap()
}

fn kernel_library() -> tempfile::TempPath {
    let library = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/kernels.c");
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", source, "-o"])
        .arg(&library)
        .status();
    assert!(status.unwrap().success());
    library
}

#[test]
fn a_child_gets_the_settings_faults_and_kernels_and_reports_at_exit() {
    if let Some(cu) = as_child() {
        assert_eq!(
            (
                get!(cu, cuDeviceGetCount()),
                status!(cu, cuMemAlloc_v2(&mut 0, 4))
            ),
            (3, 2)
        );
        let data = cu.upload(&[1]);
        cu.add(null_mut(), 20, data);
        return assert_eq!(cu.download(data), [521]);
    }
    let library = kernel_library();
    let builder = Builder::cuda().devices(3);
    // SAFETY: the library is this test's own.
    let registered = unsafe { builder.clone().register_library(&library) };
    for (builder, listed) in [(registered, ""), (builder, library.to_str().unwrap())] {
        let sim = builder.build();
        sim.fail("cuMemAlloc", Mode::Once, 2);
        let output = run_child(&sim, &[("OFFLOAD_SIM_KERNELS", listed)]);
        assert!(output.status.success(), "{output:?}");
        let report = sim.child_report().unwrap();
        assert_eq!(
            (
                report.ledger.bytes(kind::DEVICE_MEMORY),
                report.calls.count("cuLaunchKernel")
            ),
            (4, 1)
        );
        assert_eq!(sim.call_count(), 0);
    }
}

#[test]
fn a_mistyped_variable_ends_the_child_with_its_cause() {
    if let Some(cu) = as_child() {
        return assert_eq!(get!(cu, cuDeviceGetCount()), 1);
    }
    let sim = Simulator::cuda();
    assert!(
        run_child(&sim, &[("OFFLOAD_SIM", " seed 1 ;\r\n devices  1; ")])
            .status
            .success()
    );
    for (variable, cause) in [
        (
            ("OFFLOAD_SIM", "devices 1; fail 3 twice 2"),
            "`twice` is not `once`",
        ),
        (
            ("OFFLOAD_SIM", "fail cuMemAloc once 2"),
            "no function `cuMemAloc`",
        ),
        (
            ("OFFLOAD_SIM_KERNELS", "missing.so"),
            "cannot load kernels from missing.so",
        ),
    ] {
        let output = run_child(&sim, &[variable]);
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
        assert!(sim.child_report().is_err());
    }
}

#[test]
fn the_host_cannot_follow_a_device_pointer() {
    if let Some(cu) = as_child() {
        // SAFETY: none. The crash is what is tested.
        unsafe { (cu.upload(&[1]) as *const u32).read_volatile() };
        return;
    }
    assert_eq!(
        run_child(&Simulator::cuda(), &[]).status.signal(),
        Some(libc::SIGSEGV)
    );
}

#[test]
fn managed_memory_without_concurrent_access_closes_while_any_kernel_is_in_flight() {
    if let Some(cu) = as_child() {
        cu.sim.register(IMAGE);
        let managed = get!(cu, cuMemAllocManaged(4, 1));
        // SAFETY: the allocation holds a `u32`. The crash is what is tested.
        let value = || unsafe { (managed as *const u32).read_volatile() };
        let read = || println!("read {}", value());
        ok!(cu, cuMemsetD32_v2(managed, 1, 1));
        cu.add(null_mut(), 1, managed);
        ok!(cu, cuCtxSynchronize());
        read();
        cu.add(null_mut(), 1, cu.upload(&[0]));
        return read();
    }
    for (concurrent, signal, reads) in [(true, None, 2), (false, Some(libc::SIGSEGV), 1)] {
        let output = run_child(
            &Builder::cuda()
                .concurrent_managed_access(concurrent)
                .build(),
            &[],
        );
        assert_eq!(
            (
                output.status.signal(),
                String::from_utf8_lossy(&output.stdout)
                    .matches("read 2")
                    .count()
            ),
            (signal, reads)
        );
    }
}

#[test]
fn a_forked_child_is_refused_and_leaves_its_parent_alone() {
    let Some(cu) = as_child() else {
        let sim = Simulator::cuda();
        let output = run_child(&sim, &[]);
        assert!(output.status.success(), "{output:?}");
        return assert!(
            String::from_utf8_lossy(&output.stderr)
                .contains("cuCtxSynchronize was called in a forked child")
        );
    };
    let (synchronize, mut status) = (cu.api.cuCtxSynchronize.unwrap(), 0);
    // SAFETY: no other thread of this process is doing anything, and the fork only makes one call.
    unsafe {
        match libc::fork() {
            0 => libc::_exit((synchronize().0 == 0).into()),
            child => assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0)),
        }
    }
    ok!(cu, cuCtxSynchronize());
}
