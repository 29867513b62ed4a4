//! Arguments and launches.

use std::ptr::{null, null_mut};

use offload_kernels::{conformance, saxpy};
use offload_sim::Builder;
use offload_sim::ViolationKind::*;
use ze_sys::*;

use crate::client::*;

fn with_kernel(name: &str) -> (Ze, ze_kernel_handle_t) {
    let ze = Ze::on(Builder::ze().register(conformance::IMAGE));
    let kernel = ze.kernel(ze.module(conformance::SPIRV), name);
    (ze, kernel)
}

#[test]
fn a_launch_keeps_the_arguments_that_it_was_appended_with() {
    let (ze, poke) = with_kernel("poke");
    let (list, targets) = (ze.immediate(0), [(); 2].map(|()| ze.host_memory(&[0; 4])));
    for (target, value) in targets.into_iter().zip([1_u32, 2]) {
        ze.set(poke, 0, target);
        ze.set(poke, 1, value);
        ze.launch(list, poke);
    }
    ze.finish(list);
    assert_eq!(targets.map(read::<u32>), [1, 2]);
    ze.assert_violations(&[]);
}

#[test]
fn kernels_with_no_order_between_them_give_wrong_data() {
    for (flags, expected) in [(IN_ORDER, 2), (0, 1)] {
        let (ze, poke) = with_kernel("poke");
        let (list, target) = (ze.immediate(flags), ze.host_memory(&[0; 4]));
        ze.set(poke, 0, target);
        for value in [1_u32, 2] {
            ze.set(poke, 1, value);
            ze.launch(list, poke);
        }
        ze.finish(list);
        assert_eq!(read::<u32>(target), expected);
    }
}

#[test]
fn a_local_argument_becomes_the_groups_shared_memory() {
    let (ze, reverse) = with_kernel("reverse");
    let (list, values) = (
        ze.immediate(0),
        ze.host_memory([1_u32, 2, 3].map(u32::to_ne_bytes).as_flattened()),
    );
    ze.set(reverse, 0, values);
    ze.set(reverse, 1, 3_u32);
    ze.set_local(reverse, 2, (64 << 10) + 1);
    assert_eq!(
        ze.try_launch(list, reverse),
        Status::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
    );
    ze.set_local(reverse, 2, 12);
    ze.launch(list, reverse);
    ze.finish(list);
    assert_eq!(read::<[u32; 3]>(values), [3, 2, 1]);
    ze.assert_violations(&[]);
}

#[test]
fn arguments_that_are_unset_or_of_the_wrong_size_are_violations() {
    let (ze, reverse) = with_kernel("reverse");
    let value = 0_u64;
    for (index, len, value) in [
        (1, 8, &raw const value),
        (1, 4, null()),
        (2, 8, &raw const value),
        (3, 8, &raw const value),
    ] {
        assert_ne!(
            status!(
                ze,
                zeKernelSetArgumentValue(reverse, index, len, value.cast())
            ),
            SUCCESS
        );
    }
    assert_ne!(ze.try_launch(ze.immediate(0), reverse), SUCCESS);
    let expected = [
        "has 4 bytes, not 8",
        "needs a value",
        "local memory",
        "no argument 3",
        "argument 0 of `reverse` is not set",
    ];
    ze.assert_violations(&expected.map(|words| (Misuse, words)));
}

#[test]
fn a_kernel_runs_only_on_a_compute_engine_of_its_own_device() {
    let (ze, empty) = with_kernel("empty");
    let sub_device = list!(ze, zeDeviceGetSubDevices(ze.devices[0]), null_mut())[0];
    ze.launch(ze.immediate_with(sub_device, queue_desc(0, 0)), empty);
    for (device, ordinal) in [(0, 1), (1, 0)] {
        assert_ne!(
            ze.try_launch(
                ze.immediate_with(ze.devices[device], queue_desc(ordinal, 0)),
                empty
            ),
            SUCCESS
        );
    }
    ze.assert_violations(&[(Misuse, "copy engine"), (Misuse, "another device")]);
}

#[test]
fn suggested_group_sizes_divide_the_grid_and_are_accepted() {
    let (ze, empty) = with_kernel("empty");
    let [mut x, mut y, mut z] = [0; 3];
    ok!(
        ze,
        zeKernelSuggestGroupSize(empty, 96, 1000, 7, &mut x, &mut y, &mut z)
    );
    assert_eq!([x, y, z], [96, 5, 1]);
    ok!(ze, zeKernelSetGroupSize(empty, x, y, z));
    for [x, y] in [[0, 1], [32, 32], [1 << 16, 1 << 16]] {
        assert_eq!(
            status!(ze, zeKernelSetGroupSize(empty, x, y, 1)),
            Status::ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        );
    }
}

#[test]
fn properties_fill_chained_structs() {
    let (ze, reverse) = with_kernel("reverse");
    let mut limit = typed!(
        ze_kernel_max_group_size_properties_ext_t,
        ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES
    );
    let mut properties = typed!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, pNext: (&raw mut limit).cast());
    ok!(ze, zeKernelGetProperties(reverse, &mut properties));
    assert_eq!((properties.numKernelArgs, limit.maxGroupSize), (3, 512));
    assert_eq!(c_string(&list!(ze, zeKernelGetName(reverse), 1)), "reverse");
}

#[test]
fn another_thread_may_use_a_kernel_between_launches_but_not_during_one() {
    let (ze, poke) = with_kernel("poke");
    let (list, poke) = (Shared(ze.immediate(IN_ORDER)), Shared(poke));
    let launch_on_another_thread = || {
        let launch = || {
            ze.set(poke.get(), 1, 2_u32);
            ze.launch(list.get(), poke.get());
        };
        std::thread::scope(|scope| _ = scope.spawn(launch));
    };
    ze.set(poke.get(), 0, ze.device_memory(4));
    for (is_interrupted, expected) in [
        (false, &[][..]),
        (true, &[(Race, "another thread changed the kernel")]),
    ] {
        launch_on_another_thread();
        ze.set(poke.get(), 1, 1_u32);
        is_interrupted.then(launch_on_another_thread);
        ze.launch(list.get(), poke.get());
        ze.assert_violations(expected);
    }
}

#[test]
fn a_kernel_and_its_list_must_outlive_a_launch() {
    let (ze, empty) = with_kernel("empty");
    let list = ze.immediate(0);
    ze.launch(list, empty);
    ok!(ze, zeKernelDestroy(empty));
    ok!(ze, zeCommandListDestroy(list));
    ze.assert_violations(&[
        (FreedWhileInUse, "kernel"),
        (FreedWhileInUse, "command list"),
    ]);
}

#[test]
fn a_pointer_argument_must_be_in_an_allocation() {
    let (ze, poke) = with_kernel("poke");
    let (live, freed) = (ze.device_memory(4), ze.device_memory(4));
    ok!(ze, zeMemFree(ze.context, freed));
    ze.set(poke, 0, live.wrapping_byte_add(3));
    ok!(ze, zeKernelSetArgumentValue(poke, 0, 8, null()));
    ze.assert_violations(&[]);

    for address in [0, 64, live.addr() + 4, freed.addr()] {
        let value = (&raw const address).cast();
        let status = status!(ze, zeKernelSetArgumentValue(poke, 0, 8, value));
        assert_eq!(status, Status::ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
    let kinds = [Misuse, Misuse, Misuse, UseAfterFree];
    ze.assert_violations(&kinds.map(|kind| (kind, "is in no allocation")));
}

#[test]
fn a_pointer_to_another_contexts_memory_loses_the_device() {
    let (ze, poke) = with_kernel("poke");
    let (list, other) = (ze.immediate(0), ze.another_context());
    let theirs: Address = get!(ze, zeMemAllocHost(other, &host_desc(), 4, 0));
    ze.set(poke, 0, theirs);
    ze.set(poke, 1, 0_u32);
    ze.launch(list, poke);
    assert_eq!(
        status!(ze, zeCommandListHostSynchronize(list, FOREVER)),
        Status::ZE_RESULT_ERROR_DEVICE_LOST
    );
}

#[test]
fn a_launch_uses_every_module_that_its_own_was_linked_with() {
    let ze = Ze::on(Builder::ze().register(conformance::IMAGE));
    let mut modules = [conformance::SPIRV, saxpy::SPIRV].map(|image| ze.module(image));
    ok!(ze, zeModuleDynamicLink(2, modules.as_mut_ptr(), null_mut()));
    let (list, empty) = (ze.immediate(0), ze.kernel(modules[0], "empty"));
    ze.launch(list, empty);
    ok!(ze, zeModuleDestroy(modules[1]));
    assert_ne!(ze.try_launch(list, empty), SUCCESS);
    ze.assert_violations(&[(FreedWhileInUse, "module"), (UseAfterFree, "")]);
}
