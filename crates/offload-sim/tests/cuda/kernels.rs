//! Modules, arguments and launches.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cuda_sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE, CU_LAUNCH_PARAM_END,
    CUfunction_attribute, CUjit_option,
};
use offload_core::host::Group;
use offload_core::{HostKernel, Image};
use offload_sim::{Builder, ViolationKind};

use crate::client::*;

#[test]
fn packed_arguments_are_decoded_at_the_images_offsets() {
    let cu = Client::new();
    let (add, data) = (cu.function(c"add"), cu.upload(&[1, 2, 3, 4]));
    let (mut offset, mut size) = (0, 0);
    ok!(cu, cuFuncGetParamInfo(add, 2, &mut offset, &mut size));
    assert_eq!((offset, size), (16, 4));
    assert_eq!(
        status!(cu, cuFuncGetParamInfo(add, 3, &mut offset, &mut size)),
        INVALID_VALUE
    );

    let block: [u64; 3] = [10, data + 4, 2];
    for (len, expected) in [(19usize, INVALID_VALUE), (20, 0)] {
        let mut extra = [
            CU_LAUNCH_PARAM_BUFFER_POINTER,
            arg(&block),
            CU_LAUNCH_PARAM_BUFFER_SIZE,
            arg(&len),
            CU_LAUNCH_PARAM_END,
        ];
        assert_eq!(
            status!(
                cu,
                cuLaunchKernel(
                    add,
                    2,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    null_mut(),
                    null_mut(),
                    extra.as_mut_ptr()
                )
            ),
            expected
        );
    }
    assert_eq!(cu.download(data), [1, 12, 13, 4]);
}

#[test]
fn every_group_sees_the_launchs_shape_which_must_fit_the_limits() {
    let cu = Client::new();
    let (shape, sums) = (cu.function(c"shape"), cu.upload(&[0; 7]));
    let launch = |[x, y, z]: [u32; 3], shared| {
        status!(
            cu,
            cuLaunchKernel(
                shape,
                2,
                3,
                4,
                x,
                y,
                z,
                shared,
                null_mut(),
                [arg(&sums)].as_mut_ptr(),
                null_mut()
            )
        )
    };
    for (block, shared) in [
        ([0, 1, 1], 0),
        ([1, 1, 65], 0),
        ([64, 32, 1], 0),
        ([1, 1, 1], 50_000),
    ] {
        assert_eq!(launch(block, shared), INVALID_VALUE);
    }
    ok!(
        cu,
        cuFuncSetAttribute(
            shape,
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            50_000
        )
    );
    assert_eq!(launch([5, 6, 7], 50_000), 0);
    assert_eq!(cu.download(sums), [12, 24, 36, 120, 144, 168, 1_200_000]);
}

#[test]
fn each_load_has_its_own_globals() {
    let cu = Client::new();
    let modules = [cu.module(), cu.module()];
    assert_eq!(
        cu.launch(
            get!(cu, cuModuleGetFunction(modules[0], c"count".as_ptr())),
            null_mut(),
            &[]
        ),
        0
    );
    let counters = modules.map(|module| {
        cu.download(get!(
            cu,
            cuModuleGetGlobal_v2(null_mut(), module, c"counter".as_ptr())
        ))
    });
    assert_eq!(counters, [[41], [40]]);
    assert_eq!(
        status!(
            cu,
            cuModuleGetGlobal_v2(&mut 0, &mut 0, modules[0], c"count".as_ptr())
        ),
        500
    );
    assert_eq!(
        status!(
            cu,
            cuModuleGetFunction(&mut null_mut(), modules[0], c"counter".as_ptr())
        ),
        500
    );
}

#[test]
fn a_cpu_build_must_have_the_images_parameters() {
    const MISMATCHED: &[HostKernel] = &[HostKernel::new("count", &|_: &Group, _: u32| {})];
    let cu = Client::new();
    cu.sim.register(Image::new(&[]).with_host(MISMATCHED));
    assert_eq!(cu.launch(cu.function(c"count"), null_mut(), &[]), 801);
    cu.assert_violations(&[ViolationKind::NoCpuBuild]);
}

#[test]
fn a_wild_pointer_is_a_sticky_fault_after_which_nothing_runs() {
    unsafe extern "C" fn never(_: *mut c_void) {
        std::process::abort();
    }
    let cu = Client::new();
    let stream = cu.stream();
    cu.add(stream, 1, 0xDEAD_0000);
    ok!(cu, cuLaunchHostFunc(stream, Some(never), null_mut()));
    assert_eq!(status!(cu, cuStreamSynchronize(stream)), ILLEGAL_ADDRESS);
    cu.sim.run_pending();
    assert_eq!(status!(cu, cuMemAlloc_v2(&mut 0, 4)), ILLEGAL_ADDRESS);
    assert!(cu.sim.ledger().device_faults[0].contains("0xdead0000, its argument 1"));
    cu.sim.assert_clean();
}

#[test]
fn a_write_past_the_end_faults() {
    for (index, expected) in [(1u32, 0), (2, ILLEGAL_ADDRESS)] {
        let cu = Client::new();
        assert_eq!(
            cu.launch(
                cu.function(c"poke"),
                null_mut(),
                &[arg(&cu.upload(&[0, 0])), arg(&index)]
            ),
            0
        );
        assert_eq!(status!(cu, cuCtxSynchronize()), expected);
    }
}

#[test]
fn a_panicking_kernel_is_a_launch_failure() {
    let cu = Client::new();
    let too_many = 2u32;
    assert_eq!(
        cu.launch(
            cu.function(c"add"),
            null_mut(),
            &[arg(&1u8), arg(&cu.upload(&[0])), arg(&too_many)]
        ),
        0
    );
    assert_eq!(status!(cu, cuCtxSynchronize()), 719);
}

fn load_with_log(cu: &Client, image: &CStr) -> (u32, String) {
    let mut log = [0u8; 200];
    let mut options = [
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
    ];
    let mut values = [log.len() as *mut c_void, log.as_mut_ptr().cast()];
    let status = status!(
        cu,
        cuModuleLoadDataEx(
            &mut null_mut(),
            image.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr()
        )
    );
    (
        status,
        String::from_utf8(log[..values[0] as usize].into()).unwrap(),
    )
}

#[test]
fn a_failed_build_gives_its_log() {
    let cu = Client::with(Builder::cuda().driver_version(11040));
    cu.sim.fail_next_build("line 1; error\nline 2");
    assert_eq!(
        load_with_log(&cu, PTX),
        (218, "line 1; error\nline 2\n".into())
    );
    assert_eq!(load_with_log(&cu, PTX), (0, String::new()));
    assert_eq!(load_with_log(&cu, c"garbage").0, 200);
    let (status, log) = load_with_log(&cu, c".version 8.0\n.target sm_75\n.entry k() { ret; }");
    assert_eq!(
        (status, &*log),
        (222, "PTX 8.0 is newer than this driver's 7.4")
    );
}

#[test]
fn occupancy_follows_threads_and_shared_memory() {
    let cu = Client::new();
    let count = cu.function(c"count");
    let blocks = |threads, shared| {
        get!(
            cu,
            cuOccupancyMaxActiveBlocksPerMultiprocessor(count, threads, shared)
        )
    };
    assert_eq!(
        [
            blocks(32, 0),
            blocks(256, 0),
            blocks(256, 40_000),
            blocks(2048, 0)
        ],
        [16, 6, 2, 0]
    );
    let mut block = 0;
    assert_eq!(
        (
            get!(
                cu,
                cuOccupancyMaxPotentialBlockSize(&mut block, count, None, 0, 0)
            ),
            block
        ),
        (8, 768)
    );
}

#[test]
fn a_global_is_looked_up_for_its_address_or_its_size() {
    let cu = Client::new();
    let (module, name, mut size) = (cu.module(), c"counter".as_ptr(), 0);
    let find = |size| status!(cu, cuModuleGetGlobal_v2(null_mut(), size, module, name));
    assert_eq!([find(&raw mut size), find(null_mut())], [0, INVALID_VALUE]);
    assert_eq!(size, 4);
}
