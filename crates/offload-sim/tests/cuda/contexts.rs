//! Contexts, two devices, and other libraries in the process.

use std::ptr::null_mut;

use cuda_sys::CUpointer_attribute;
use offload_sim::{Builder, kind};

use crate::client::*;

#[test]
fn contexts_stack_per_thread() {
    let cu = Client::new();
    let primary = get!(cu, cuCtxGetCurrent());
    let own = get!(cu, cuCtxCreate_v2(0, 1));
    assert_eq!(
        (get!(cu, cuCtxGetDevice()), cu.sim.current_cuda_context()),
        (1, own as usize)
    );
    std::thread::scope(|scope| _ = scope.spawn(|| assert_eq!(cu.sim.current_cuda_context(), 0)));
    ok!(cu, cuCtxPushCurrent_v2(primary));
    assert_eq!(get!(cu, cuCtxPopCurrent_v2()), primary);
    ok!(cu, cuCtxDestroy_v2(own));
    assert_eq!(get!(cu, cuCtxGetCurrent()), primary);

    let other = cu.sim.bind_other_cuda_context(1);
    assert_eq!(get!(cu, cuCtxGetCurrent()) as usize, other);
    cu.sim.unbind_cuda_context();
    assert_eq!(status!(cu, cuCtxPopCurrent_v2(null_mut())), INVALID_CONTEXT);
    ok!(cu, cuDevicePrimaryCtxRelease_v2(0));
    cu.sim.assert_clean();
}

#[test]
fn a_reset_empties_the_primary_context_and_shows_in_its_id() {
    let cu = Client::new();
    let (context, mut before, mut after, mut active) = (get!(cu, cuCtxGetCurrent()), 0, 0, 1);
    ok!(cu, cuCtxGetId(context, &mut before));
    let data = cu.upload(&[1]);
    // SAFETY: nothing borrows host memory.
    unsafe { cu.sim.reset_primary_context(0) };
    ok!(cu, cuDevicePrimaryCtxGetState(0, &mut 0, &mut active));
    assert_eq!((active, status!(cu, cuMemFree_v2(data))), (0, 709));

    assert_eq!(cu.sim.retain_primary_context(0), context as usize);
    ok!(cu, cuCtxGetId(context, &mut after));
    assert_ne!(before, after);
    assert_eq!(
        cu.sim
            .ledger()
            .leaks()
            .map(|it| &*it.kind)
            .collect::<Vec<_>>(),
        [kind::PRIMARY_CONTEXT]
    );
    ok!(cu, cuDevicePrimaryCtxRelease_v2(0));
    cu.sim.assert_clean();
}

#[test]
fn after_a_shutdown_every_call_fails_and_nothing_is_a_leak() {
    let cu = Client::new();
    let data = cu.upload(&[1]);
    cu.sim.shut_down_cuda();
    assert_eq!(
        [
            status!(cu, cuMemFree_v2(data)),
            status!(cu, cuDevicePrimaryCtxRelease_v2(0))
        ],
        [4, 4]
    );
    cu.sim.assert_clean();
}

#[test]
fn kernels_need_peer_access_and_copies_do_not() {
    for possible in [false, true] {
        let cu = Client::with(Builder::cuda().peer_access(possible));
        let (first, there) = (get!(cu, cuCtxGetCurrent()), cu.upload(&[5]));
        let (second, here) = (cu.bind(1), cu.upload(&[0]));
        ok!(
            cu,
            cuMemcpyPeerAsync(here, second, there, first, 4, null_mut())
        );
        assert_eq!(cu.download(here), [5]);

        assert_eq!(get!(cu, cuDeviceCanAccessPeer(1, 0)), i32::from(possible));
        assert_eq!(
            status!(cu, cuCtxEnablePeerAccess(first, 0)),
            if possible { 0 } else { 217 }
        );
        cu.add(null_mut(), 1, there);
        assert_eq!(
            status!(cu, cuCtxSynchronize()),
            if possible { 0 } else { ILLEGAL_ADDRESS }
        );
        assert!(!cu.sim.is_lost(0));
    }
}

#[test]
fn each_device_has_its_own_limited_memory() {
    let cu = Client::with(Builder::cuda().memory(1000));
    let data = get!(cu, cuMemAlloc_v2(600));
    assert_eq!(get!(cu, cuMemGetInfo_v2(&mut 0)), 400);
    assert_eq!(
        [401, 0].map(|len| status!(cu, cuMemAlloc_v2(&mut 0, len))),
        [2, INVALID_VALUE]
    );
    ok!(cu, cuMemFree_v2(data));
    get!(cu, cuMemAlloc_v2(1000));
    cu.bind(1);
    let (data, mut device) = (get!(cu, cuMemAlloc_v2(1000)), 0);
    ok!(
        cu,
        cuPointerGetAttribute(
            (&raw mut device).cast(),
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            data + 999
        )
    );
    assert_eq!(device, 1);
}

#[test]
fn limits_belong_to_their_context() {
    let (cu, stack) = (Client::new(), cuda_sys::CUlimit::CU_LIMIT_STACK_SIZE);
    ok!(cu, cuCtxSetLimit(stack, 4096));
    assert_eq!(get!(cu, cuCtxGetLimit(stack)), 4096);
    cu.bind(1);
    assert_eq!(get!(cu, cuCtxGetLimit(stack)), 1024);
    let set = |limit| status!(cu, cuCtxSetLimit(cuda_sys::CUlimit(limit), 1));
    assert_eq!([set(3), set(99)], [215, INVALID_VALUE]);
}

#[test]
fn the_first_form_of_the_memory_query_writes_32_bits() {
    let cu = Client::with(Builder::cuda().memory(5 << 30));
    let (mut address, mut values) = (std::ptr::null_mut(), [7u32; 3]);
    ok!(
        cu,
        cuGetProcAddress(c"cuMemGetInfo".as_ptr(), &mut address, 2000, 0)
    );
    // SAFETY: this is the signature of that form, and both pointers are valid.
    let status = unsafe {
        let query: extern "C" fn(*mut u32, *mut u32) -> u32 = std::mem::transmute(address);
        query(&raw mut values[0], &raw mut values[1])
    };
    assert_eq!((status, values), (0, [u32::MAX, u32::MAX, 7]));
}
