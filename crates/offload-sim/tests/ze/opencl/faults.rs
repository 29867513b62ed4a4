//! Wrong kernels, which must end in a report and not in a crash.

use std::ptr::null_mut;

use offload_core::backend::{Bounds, BoundsFn};
use offload_sim::{Builder, ViolationKind};

use super::{assemble, kernel};
use crate::client::*;

const LOST: Status = Status::ZE_RESULT_ERROR_DEVICE_LOST;

/// Its `k` runs `code`, in which `%place` is `&base[index]`.
fn at_index(base: &str, index: i32, code: &str) -> Vec<u8> {
    assemble(
        r#"OpEntryPoint Kernel %k "k" %single
           OpDecorate %single LinkageAttributes "single" Export"#,
        &format!(
            "%index = OpConstant %u32 {}
             %single = OpVariable %Ptr CrossWorkgroup %zero
             {}",
            index as u32,
            kernel(&format!(
                "%place = OpPtrAccessChain %Ptr {base} %index\n {code}"
            ))
        ),
    )
}

const STORE: &str = "OpStore %place %one";
const LOAD: &str = "%value = OpLoad %u32 %place\n OpStore %out %value";

#[track_caller]
fn assert_report(ze: &Ze, words: &str) {
    let ledger = ze.sim.ledger();
    let [report] = &*ledger.device_faults else {
        panic!("{ledger}")
    };
    assert!(report.contains("`k`") && report.contains(words), "{report}");
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn an_access_out_of_bounds_names_the_memory_and_the_offset() {
    for (base, index, code, words) in [
        (
            "%out",
            3,
            STORE,
            "writes offset 12 of the allocation of argument 0, which has 12 bytes",
        ),
        ("%out", -1, STORE, "writes offset -4 of the allocation"),
        ("%out", 64, LOAD, "uses offset 256 of the allocation"),
        (
            "%out",
            i32::MAX,
            STORE,
            "uses offset 8589934588 of the allocation",
        ),
        (
            "%single",
            1,
            STORE,
            "writes offset 4 of the variable `single`",
        ),
    ] {
        let ze = Ze::new();
        let module = ze.module(&at_index(base, index, code));
        assert_eq!(ze.try_k(module, ze.device_memory(12)), LOST);
        assert_report(&ze, words);
        ze.assert_violations(&[(ViolationKind::Kernel, "out of bounds")]);
    }
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn announced_bounds_are_kept_to() {
    for (len, writable, words) in [
        (8, true, "argument 0, which has 8 bytes"),
        (12, false, "read-only"),
    ] {
        let ze = Ze::new();
        let (module, memory) = (ze.module(&at_index("%out", 2, STORE)), ze.device_memory(64));
        // SAFETY: the simulator is never closed, and exports this function.
        let announce: BoundsFn = unsafe {
            let library = libloading::Library::new(ze.sim.path()).unwrap();
            *library.get(b"offload_sim_bounds").unwrap()
        };
        announce(Some(&Bounds {
            address: memory as u64,
            len,
            argument: 0,
            writable,
        }));
        assert_eq!(ze.try_k(module, memory), LOST);
        assert_report(&ze, words);
    }
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn a_crash_loses_one_device_and_the_other_keeps_its_variables() {
    let ze = Ze::new();
    let count = "%old = OpAtomicIAdd %u32 %place %one %zero %one\n OpStore %out %old";
    let counter = ze.module(&at_index("%single", 0, count));
    assert_eq!(ze.result(counter), 0);

    let (spirv, mut wild) = (at_index("%out", 0, STORE), null_mut());
    ok!(
        ze,
        zeModuleCreate(
            ze.context,
            ze.devices[1],
            &module_desc(&spirv),
            &mut wild,
            null_mut()
        )
    );
    let (kernel, list) = (
        ze.kernel(wild, "k"),
        ze.immediate_with(ze.devices[1], queue_desc(0, 0)),
    );
    ok!(ze, zeKernelSetArgumentValue(kernel, 0, 8, null_mut()));
    ze.launch(list, kernel);
    assert_eq!(
        status!(ze, zeCommandListHostSynchronize(list, FOREVER)),
        LOST
    );
    assert_report(&ze, "illegal address");

    assert_eq!(ze.result(counter), 1);
    ze.assert_violations(&[]);
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn an_endless_loop_meets_the_watchdog() {
    let spin = "OpBranch %loop
                %loop = OpLabel
                %value = OpLoad %u32 %place Volatile
                %done = OpIEqual %bool %value %one
                OpBranchConditional %done %end %loop
                %end = OpLabel";
    let ze = Ze::on(Builder::ze().watchdog(1));
    let module = ze.module(&at_index("%out", 0, spin));
    assert_eq!(ze.try_k(module, ze.host_memory(&[0; 4])), LOST);
    assert_report(&ze, "has not ended after 1000 ms");
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn code_that_the_compiler_refuses_gives_its_log() {
    let spirv = assemble(
        r#"OpEntryPoint Kernel %k "k"
           OpDecorate %absent LinkageAttributes "__spirv_Absent" Import"#,
        &("%Absent = OpTypeFunction %u32
           %absent = OpFunction %u32 None %Absent
           OpFunctionEnd\n"
            .to_owned()
            + &kernel("%value = OpFunctionCall %u32 %absent\n OpStore %out %value")),
    );
    let ze = Ze::new();
    assert_eq!(ze.try_k(ze.module(&spirv), ze.device_memory(4)), LOST);
    ze.assert_violations(&[(ViolationKind::NoCpuBuild, "Absent")]);
}

/// Whether this thread has started a process that it has not waited for.
fn has_child() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WNOTHREAD;
    // SAFETY: all zeros are valid information, and `WNOWAIT` leaves the child as it is.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL and spirv-as: run `cargo xtask test-drivers ze`"]
fn the_worker_lives_from_the_first_launch_until_nothing_needs_it() {
    let (ze, spirv) = (Ze::new(), at_index("%out", 0, STORE));
    let modules = [ze.module(&spirv), ze.module(&spirv)];
    assert!(!has_child());
    assert_eq!(modules.map(|module| ze.result(module)), [1, 1]);
    for module in modules {
        assert!(has_child());
        assert_eq!(ze.result(module), 1);
        ok!(ze, zeModuleDestroy(module));
    }
    assert!(!has_child());

    // Handles may outlive the simulator, but a leaked one must not keep a process.
    let (leaked, out) = (ze.module(&spirv), ze.host_memory(&[0; 4]));
    assert_eq!(ze.result(leaked), 1);
    let Ze { sim, client } = ze;
    drop(sim);
    assert!(!has_child());
    assert_eq!((client.try_k(leaked, out), read::<u32>(out)), (SUCCESS, 1));
}
