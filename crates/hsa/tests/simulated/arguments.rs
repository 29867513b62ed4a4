//! Packets and argument blocks, read back byte for byte. The offsets here are those of LLVM's AMDGPU
//! usage document, and do not come from the metadata reader that the simulator shares with us.

use hsa::{ErrorKind, In, Kernel, Launch, Queue};
use offload_kernels::conformance;

use crate::rig::{self, VERSION_4, VERSION_5, VERSION_6, assert_fails};

/// Where the hidden arguments begin, after one pointer.
const HIDDEN: usize = 8;

fn fixture(queue: &Queue, image: &[u8], name: &str) -> Kernel<(In<u64>,)> {
    rig::find(queue.context(), image, name).unwrap()
}

fn launch(queue: &Queue, kernel: &Kernel<(In<u64>,)>, launch: Launch) -> hsa::Result<()> {
    let buffer = queue.alloc(1)?;
    // SAFETY: the CPU builds of these kernels do nothing.
    unsafe { queue.launch(kernel, launch, (&buffer,)) }
}

#[test]
fn versions_5_and_6_get_the_geometry_and_the_queue() {
    rig::run(rig::builder(), |_, queue| {
        for image in [VERSION_5, VERSION_6] {
            let geometry = fixture(queue, image, "geometry");
            launch(queue, &geometry, Launch::groups([7, 5, 3], [8, 4, 2])).unwrap();
            let (packet, block) = rig::newest_dispatch(queue, HIDDEN + 256);

            let mut expected = [0; 256];
            expected[..12].copy_from_slice(&[7, 0, 0, 0, 5, 0, 0, 0, 3, 0, 0, 0]);
            expected[12..18].copy_from_slice(&[8, 0, 4, 0, 2, 0]);
            expected[64] = 3;
            expected[200..208].copy_from_slice(&queue.as_raw().addr().to_le_bytes());
            assert_eq!(block[HIDDEN..], expected);
            assert_eq!(
                [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z],
                [56, 20, 6]
            );
            assert_eq!(
                [
                    packet.workgroup_size_x,
                    packet.workgroup_size_y,
                    packet.workgroup_size_z
                ],
                [8, 4, 2]
            );
            queue.synchronize().unwrap();
        }
    });
}

#[test]
fn version_4_gets_zero_offsets_even_in_a_used_block() {
    rig::run(rig::builder(), |_, queue| {
        let wide =
            rig::find::<(hsa::InOut<u32>, u32, [u32; 1000])>(queue.context(), VERSION_4, "wide")
                .unwrap();
        let mut out = queue.alloc(1).unwrap();
        for _ in 0..200 {
            // SAFETY: the kernel writes out[0].
            unsafe { queue.launch(&wide, Launch::linear(1, 1), (&mut out, 0, [u32::MAX; 1000])) }
                .unwrap();
        }
        let geometry = fixture(queue, VERSION_4, "geometry");
        launch(queue, &geometry, Launch::groups([7, 5], [8, 4])).unwrap();
        let (packet, block) = rig::newest_dispatch(queue, HIDDEN + 56);
        assert_eq!(block[HIDDEN..], [0; 56]);
        assert_eq!(
            [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z],
            [56, 20, 1]
        );
        queue.synchronize().unwrap();
    });
}

#[test]
fn a_grid_has_the_fewest_dimensions_that_hold_it() {
    rig::run(rig::builder(), |_, queue| {
        let geometry = fixture(queue, VERSION_5, "geometry");
        for (groups, size, dimensions) in [
            ([1, 1, 1], [1, 1, 1], 1),
            ([9, 1, 1], [2, 1, 1], 1),
            ([1, 2, 1], [1, 1, 1], 2),
            ([1, 1, 1], [1, 2, 1], 2),
            ([1, 1, 2], [1, 1, 1], 3),
            ([1, 1, 1], [1, 1, 2], 3),
        ] {
            launch(queue, &geometry, Launch::groups(groups, size)).unwrap();
            assert_eq!(
                rig::newest_dispatch(queue, HIDDEN + 65).1[HIDDEN + 64],
                dimensions
            );
        }
        queue.synchronize().unwrap();
    });
}

#[test]
fn a_grid_of_more_than_32_bits_of_items_is_refused() {
    rig::run(rig::builder(), |_, queue| {
        let result = launch(
            queue,
            &fixture(queue, VERSION_5, "geometry"),
            Launch::groups([1 << 24], [256]),
        );
        assert_fails(
            result,
            ErrorKind::InvalidInput,
            &["4294967296", "4294967295"],
        );
        assert_eq!(rig::write_index(queue), 0);
    });
}

#[test]
fn a_newer_runtimes_65535_counts_groups_and_not_items() {
    let builder = rig::builder().hsa_grid_dim([i32::MAX as u32, 65535, 65535]);
    rig::run(builder, |_, queue| {
        let geometry = fixture(queue, VERSION_5, "geometry");
        let result = launch(queue, &geometry, Launch::groups([1, 65536], [1, 1]));
        assert_fails(result, ErrorKind::InvalidInput, &["group count in y"]);
        launch(queue, &geometry, Launch::groups([1, 512], [1, 256])).unwrap();
        assert_eq!(rig::newest_dispatch(queue, 0).0.grid_size_y, 1 << 17);
        queue.synchronize().unwrap();
    });
}

#[test]
fn the_group_segment_is_static_plus_dynamic() {
    rig::run(rig::builder(), |_, queue| {
        let (context, image) = (queue.context(), conformance::HSACO_GFX90A);
        let reduce = rig::find(context, image, conformance::REDUCE).unwrap();
        let reverse = rig::find(context, image, conformance::REVERSE).unwrap();
        let (x, mut sums) = (queue.upload(&[1.0]).unwrap(), queue.alloc(1).unwrap());
        let mut values = queue.upload(&[1, 2, 3]).unwrap();
        let launch = Launch::linear(1, 1).shared_bytes(300);

        // SAFETY: the kernel reads x[0] and writes sums[0].
        unsafe { queue.launch(&reduce, launch, (&x, &mut sums, 1)) }.unwrap();
        assert_eq!(
            rig::newest_dispatch(queue, 0).0.group_segment_size,
            1024 + 300
        );
        assert_eq!(reduce.limits().shared_bytes, (64 << 10) - 1024);

        // SAFETY: the kernel reverses values[..3], through 12 bytes of shared memory.
        unsafe { queue.launch(&reverse, launch, (&mut values, 3)) }.unwrap();
        assert_eq!(
            rig::newest_dispatch(queue, 16 + 124).1[16 + 120..],
            300u32.to_le_bytes()
        );
        assert_eq!(queue.download(&values).unwrap(), [3, 2, 1]);
    });
}

#[test]
fn an_unbounded_stack_gets_a_size_that_can_be_changed() {
    rig::run(rig::builder(), |_, queue| {
        let private_bytes = |kernel: &Kernel<_>| {
            launch(queue, kernel, Launch::linear(1, 1)).unwrap();
            rig::newest_dispatch(queue, 0).0.private_segment_size
        };
        let [bounded, unbounded] =
            ["geometry", "grow_stack"].map(|name| fixture(queue, VERSION_5, name));
        let by_default = private_bytes(&unbounded);
        for kernel in [&bounded, &unbounded] {
            kernel.set_stack_bytes(5000).unwrap();
        }
        assert_eq!(private_bytes(&unbounded) - by_default, 5000 - 1024);
        assert_eq!(private_bytes(&bounded), 0);
        for bytes in [0, 1 << 20] {
            assert_fails(
                bounded.set_stack_bytes(bytes),
                ErrorKind::InvalidInput,
                &["131056"],
            );
        }
        queue.synchronize().unwrap();
    });
}

#[test]
fn a_graph_keeps_the_stack_that_its_launch_was_vouched_for_with() {
    rig::run(rig::builder(), |_, queue| {
        let kernel = fixture(queue, VERSION_5, "grow_stack");
        launch(queue, &kernel, Launch::linear(1, 1)).unwrap();
        let private_bytes = || rig::newest_dispatch(queue, 0).0.private_segment_size;
        let vouched_for = private_bytes();
        let (mut out, mut recording) = (queue.alloc(1).unwrap(), queue.record());
        // SAFETY: the simulator's build of the kernel does nothing.
        unsafe { recording.launch(&kernel, Launch::linear(1, 1), (&mut out,)) }.unwrap();
        let graph = recording.finish().unwrap();
        kernel.set_stack_bytes(1).unwrap();
        queue.replay(&graph).unwrap();
        assert_eq!(private_bytes(), vouched_for);
    });
}

#[test]
fn a_grid_of_more_items_than_the_isa_allows_in_all_is_refused() {
    rig::run(rig::builder().hsa_grid_items(1000), |_, queue| {
        let geometry = fixture(queue, VERSION_5, "geometry");
        let result = launch(queue, &geometry, Launch::groups([1, 11, 13], [7, 1, 1]));
        assert_fails(result, ErrorKind::InvalidInput, &["1001", "1000"]);
        assert_eq!(rig::write_index(queue), 0);
        launch(queue, &geometry, Launch::groups([5, 5, 5], [2, 2, 2])).unwrap();
    });
}

#[test]
fn an_executable_has_a_rounding_mode_that_the_header_allows() {
    use hsa::sys::{hsa_default_float_rounding_mode_t as Rounding, hsa_executable_info_t as Info};
    rig::run(rig::builder(), |_, queue| {
        let api = queue.context().device().runtime().as_raw();
        let attribute = Info::HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE;
        let mut mode = Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        // SAFETY: the image is our own, and the attribute is a rounding mode.
        let _ = unsafe {
            let executable = queue.context().load(VERSION_5).unwrap();
            api.hsa_executable_get_info.unwrap()(
                executable.as_raw(),
                attribute,
                (&raw mut mode).cast(),
            )
        };
        assert_eq!(mode, Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
    });
}

#[test]
fn a_kernels_descriptor_is_no_global_that_safe_code_could_overwrite() {
    rig::run(rig::builder(), |_, queue| {
        // SAFETY: the image is our own.
        let executable = unsafe { queue.context().load(VERSION_5) }.unwrap();
        assert_fails(
            executable.global::<u8>("geometry.kd"),
            ErrorKind::NotFound,
            &[],
        );
    });
}

#[test]
fn a_required_group_size_is_suggested_and_enforced() {
    rig::run(rig::builder(), |_, queue| {
        let kernel = fixture(queue, VERSION_5, "fixed_group");
        let free = fixture(queue, VERSION_5, "geometry");
        assert_eq!(kernel.required_group_size(), Some([16, 4, 1]));
        assert_eq!(free.required_group_size(), None);
        assert_eq!(kernel.suggested_group_size(0).unwrap(), 64);
        let result = launch(queue, &kernel, Launch::linear(64, 64));
        assert_fails(
            result,
            ErrorKind::InvalidInput,
            &["[16, 4, 1]", "[64, 1, 1]"],
        );
        launch(queue, &kernel, Launch::groups([2, 2], [16, 4])).unwrap();
        queue.synchronize().unwrap();
    });
}

#[test]
fn a_kernel_that_needs_hostcall_is_refused_at_lookup() {
    rig::run(rig::builder(), |_, queue| {
        for image in [VERSION_4, VERSION_5, VERSION_6] {
            let result: hsa::Result<Kernel> = rig::find(queue.context(), image, "call_host");
            assert_fails(result, ErrorKind::Unsupported, &["`call_host`", "hostcall"]);
        }
    });
}

#[test]
fn code_for_another_gpu_is_refused_with_both_targets() {
    rig::run(rig::builder().hsa_isas(&["gfx1100"]), |sim, queue| {
        let before = sim.calls();
        let result: hsa::Result<Kernel> = rig::find(queue.context(), VERSION_5, "geometry");
        assert_fails(result, ErrorKind::IncompatibleImage, &["gfx90a", "gfx1100"]);
        assert_eq!(
            sim.calls()
                .since(&before)
                .count("hsa_code_object_reader_create_from_memory"),
            0
        );
    });
}

#[test]
fn each_gpu_finds_its_own_code_in_a_bundle() {
    for target in [
        "gfx90a:sramecc-:xnack+",
        "gfx942:sramecc+:xnack-",
        "gfx908:sramecc+:xnack-",
        "gfx90c:xnack-",
        "gfx1030",
        "gfx1031",
        "gfx1032",
        "gfx1035",
        "gfx1036",
        "gfx1100",
        "gfx1103",
        "gfx1150",
    ] {
        rig::run(rig::builder().hsa_isas(&[target]), |_, queue| {
            let poke =
                rig::find(queue.context(), conformance::IMAGE.gpu(), conformance::POKE).unwrap();
            let mut value = queue.alloc(1).unwrap();
            // SAFETY: the kernel writes one element.
            unsafe { queue.launch(&poke, Launch::linear(1, 1), (&mut value, 9)) }.unwrap();
            assert_eq!(queue.download(&value).unwrap(), [9]);
        });
    }
}

#[test]
fn a_kernel_with_only_the_grid_gets_zero_offsets_even_in_a_used_block() {
    rig::run(rig::builder(), |_, queue| {
        let context = queue.context();
        let wide = rig::find::<(hsa::InOut<u32>, u32, [u32; 1000])>(context, VERSION_4, "wide");
        let add = rig::find(context, conformance::HSACO_GFX90A, conformance::ADD).unwrap();
        let (wide, mut out) = (wide.unwrap(), queue.alloc(1).unwrap());
        let (x, mut sum) = (queue.upload(&[1.0]).unwrap(), queue.alloc(1).unwrap());
        let one = Launch::linear(1, 1);
        // SAFETY: each kernel touches the first element of its buffers.
        unsafe {
            for _ in 0..200 {
                queue
                    .launch(&wide, one, (&mut out, 0, [u32::MAX; 1000]))
                    .unwrap();
            }
            queue.launch(&add, one, (&x, &x, &mut sum, 1)).unwrap();
        }
        let (_, block) = rig::newest_dispatch(queue, 32 + 64);
        assert_eq!(block[32 + 18..], [0; 46]);
        assert_eq!(queue.download(&sum).unwrap(), [2.0]);
    });
}
