//! The linker, cooperative and cluster launches, and 2-D copies, on the simulator.
#![cfg(target_os = "linux")]

mod rig;

use cuda::{Context, Copy2d, ErrorKind, Launch, Linked, Linker, Result, Stream};
use offload_expect::assert_fails;
use offload_kernels::{globals, saxpy};
use offload_sim::{Mode, kind};
use rig::{Saxpy, load_saxpy, machine, on};

const CALLER: &str = "
.version 7.0
.target sm_60
.address_size 64
.extern .func (.param .b32 result) twice (.param .b32 x);
.visible .entry caller() { ret; }
";
const CALLEE: &str = "
.version 7.0
.target sm_60
.address_size 64
.visible .func (.param .b32 result) twice(.param .b32 x) { ret; }
";

fn link(linker: Linker<'_>) -> Result<Linked> {
    // SAFETY: the simulator checks its inputs, and runs none of them.
    unsafe { linker.link() }
}

/// Has `launch` run saxpy on 64 elements, and returns the last.
fn run_saxpy(
    stream: &Stream,
    launch: impl FnOnce((f32, &cuda::Buffer<f32>, &mut cuda::Buffer<f32>, u32)) -> Result<()>,
) -> Result<f32> {
    let (x, mut y) = (stream.upload(&[1.0; 64])?, stream.upload(&[10.0; 64])?);
    launch((2.0, &x, &mut y, 64))?;
    drop(x);
    // Another stream has to order itself after the launch.
    Ok(stream.context().queue()?.download(y)?[63])
}

fn cooperative(stream: &Stream, saxpy: &Saxpy, launch: Launch) -> Result<f32> {
    // SAFETY: the kernel stays within its 64 elements.
    run_saxpy(stream, |args| unsafe {
        stream.launch_cooperative(saxpy, launch, args)
    })
}

fn clustered<const N: usize>(stream: &Stream, launch: Launch, cluster: [u32; N]) -> Result<f32> {
    let saxpy = load_saxpy(stream.context())?;
    // SAFETY: the kernel stays within its 64 elements.
    run_saxpy(stream, |args| unsafe {
        stream.launch_in_clusters(&saxpy, launch, cluster, args)
    })
}

#[test]
fn a_linked_image_loads_and_outlives_its_linker() {
    on(machine(), |sim, context, stream| {
        let saved_on_windows = format!("\u{feff}{}", CALLEE.replace('\n', "\r\n"));
        let linker = context.linker().image("saxpy", saxpy::PTX);
        sim.log_next_build("a warning");
        let linked = link(
            linker
                .image("caller", CALLER)
                .image("callee", &saved_on_windows),
        )
        .unwrap();
        assert_eq!(linked.log(), "a warning");
        assert_eq!(sim.ledger().count(kind::LINKER), 0);

        // SAFETY: these are our own kernels.
        let module = unsafe { context.load(linked) }.unwrap();
        assert_eq!(module.kernel_names(), ["saxpy", "caller"]);
        let saxpy = module.kernel(saxpy::SAXPY).unwrap();
        // SAFETY: the kernel stays within its 64 elements.
        let last = run_saxpy(stream, |args| unsafe {
            stream.launch(&saxpy, Launch::linear(64, 32), args)
        });
        assert_eq!(last.unwrap(), 12.0);
    });
}

#[test]
fn a_failed_link_carries_its_log() {
    on(machine(), |sim, context, _| {
        let undefined = link(context.linker().image("caller.ptx", CALLER));
        let error = assert_fails(undefined, ErrorKind::Build, &["cuLinkComplete"]);
        assert!(error.log().unwrap().contains("'twice'"), "{error}");

        let twice = link(context.linker().image("one", CALLEE).image("two", CALLEE));
        assert_fails(twice, ErrorKind::Build, &["'two'", "'twice'"]);

        sim.fail_next_build("line 5: no such instruction");
        let rejected = link(context.linker().image("callee.ptx", CALLEE));
        assert_fails(rejected, ErrorKind::Build, &["callee.ptx", "line 5"]);

        let unread = link(context.linker().library("libcudadevrt.a", b"!<arch>\n"));
        assert_fails(
            unread,
            ErrorKind::Unsupported,
            &["libcudadevrt.a", "cuLinkAddData"],
        );
    });
}

#[test]
fn a_bad_input_is_named_and_never_reaches_the_driver() {
    on(machine(), |sim, context, _| {
        let (before, good) = (sim.call_count(), || context.linker().image("good", CALLEE));
        assert_fails(
            link(context.linker()),
            ErrorKind::InvalidInput,
            &["an input"],
        );
        assert_fails(
            link(good().image("a.ptx", "")),
            ErrorKind::InvalidImage,
            &["a.ptx"],
        );
        assert_fails(
            link(good().object("a.o", &[])),
            ErrorKind::InvalidImage,
            &["a.o", "empty"],
        );
        assert_fails(
            link(good().image("a\0b", CALLER)),
            ErrorKind::InvalidInput,
            &["NUL"],
        );
        let amd = link(good().image("a.hsaco", saxpy::HSACO_GFX90A));
        assert_fails(amd, ErrorKind::IncompatibleImage, &["a.hsaco"]);
        assert_eq!(sim.call_count(), before);
    });
}

#[test]
fn a_cooperative_launch_may_fill_the_device_and_no_more() {
    on(machine(), |_, context, stream| {
        assert!(context.device().supports_cooperative_launch());
        let saxpy = load_saxpy(context).unwrap();
        for (shared_bytes, expected) in [(0, 24), (64 << 10, 4)] {
            let most = saxpy.max_cooperative_groups(256, shared_bytes).unwrap();
            assert_eq!(most, expected);
            let launch = |groups| Launch::groups([groups], [256]).shared_bytes(shared_bytes);
            assert_eq!(cooperative(stream, &saxpy, launch(most)).unwrap(), 12.0);
            let too_many = cooperative(stream, &saxpy, launch(most + 1));
            assert_fails(too_many, ErrorKind::TooLarge, &["max_cooperative_groups"]);
        }
    });
}

#[test]
fn clusters_must_divide_the_grid_and_fit_the_device() {
    on(machine().compute_capability(9, 0), |_, context, stream| {
        assert!(context.device().supports_clusters());
        assert_eq!(
            load_saxpy(context).unwrap().max_cluster_size(4, 0).unwrap(),
            8
        );
        let launch = Launch::linear(64, 4);
        assert_eq!(clustered(stream, launch, [8]).unwrap(), 12.0);
        assert_eq!(clustered(stream, launch, [2, 1, 1]).unwrap(), 12.0);
        assert_fails(
            clustered(stream, launch, [3]),
            ErrorKind::InvalidInput,
            &["[16, 1, 1]", "[3, 1, 1]"],
        );
        assert_fails(
            clustered(stream, launch, [2, 2]),
            ErrorKind::InvalidInput,
            &["whole number"],
        );
        assert_fails(
            clustered(stream, launch, [2, 0]),
            ErrorKind::InvalidInput,
            &["empty"],
        );
        assert_fails(
            clustered(stream, launch, [16]),
            ErrorKind::Driver,
            &["INVALID_CLUSTER_SIZE"],
        );
    });
}

#[test]
fn without_clusters_only_they_fail_and_say_what_they_need() {
    let hopper = || machine().compute_capability(9, 0);
    for (machine, need) in [
        (machine(), "compute capability 9.0"),
        (hopper().driver_version(11040), "CUDA 11.8"),
        (
            hopper()
                .hide("cuLaunchKernelEx")
                .hide("cuOccupancyMaxPotentialClusterSize"),
            "CUDA 11.8",
        ),
    ] {
        on(machine, |_, context, stream| {
            assert!(!context.device().supports_clusters());
            let (saxpy, launch) = (load_saxpy(context).unwrap(), Launch::linear(64, 32));
            assert_fails(
                saxpy.max_cluster_size(32, 0),
                ErrorKind::Unsupported,
                &[need],
            );
            assert_fails(
                clustered(stream, launch, [2]),
                ErrorKind::Unsupported,
                &[need],
            );
            assert_eq!(cooperative(stream, &saxpy, launch).unwrap(), 12.0);
        });
    }
}

fn rectangle(width: usize, height: usize, target_pitch: usize, source_pitch: usize) -> Copy2d {
    Copy2d {
        width,
        height,
        target_pitch,
        source_pitch,
    }
}

/// Copies between two buffers that end with their last rows, and compares with the host's result.
fn check_copy(context: &Context, stream: &Stream, shape: Copy2d) {
    let len = |pitch| shape.height.saturating_sub(1) * pitch + shape.width;
    let values = Vec::from_iter(1..=len(shape.source_pitch) as u32);
    let mut expected = vec![0; len(shape.target_pitch)];
    for (y, x) in (0..shape.height).flat_map(|y| (0..shape.width).map(move |x| (y, x))) {
        expected[y * shape.target_pitch + x] = values[y * shape.source_pitch + x];
    }
    // Each step is on another stream, so all the order comes from tracking.
    let other = context.queue().unwrap();
    let source = other.upload(&values).unwrap();
    let mut on_device = other.alloc_zeroed(expected.len()).unwrap();
    let mut on_host = context.alloc_pinned(expected.len()).unwrap();
    stream.copy_2d(&mut on_device, &source, shape).unwrap();
    stream.copy_2d(&mut on_host, source, shape).unwrap();
    assert_eq!(other.download(on_device).unwrap(), expected, "{shape:?}");
    assert_eq!(on_host.read().unwrap(), expected, "{shape:?}");
}

#[test]
fn a_2d_copy_moves_its_rectangle_and_nothing_else() {
    on(machine(), |_, context, stream| {
        for (width, height) in [(3, 4), (1, 2), (3, 1), (0, 4), (3, 0)] {
            for (to, from) in [(3, 3), (3, 5), (7, 3), (5, 5), (128, 256)] {
                check_copy(context, stream, rectangle(width, height, to, from));
            }
        }
    });
}

#[test]
fn the_devices_pitch_takes_one_call_and_another_still_works() {
    on(machine(), |sim, context, stream| {
        let device = context.device();
        assert_eq!(device.pitch::<u32>(100).unwrap(), 128);
        assert_eq!(device.pitch::<[u8; 3]>(100).unwrap(), 512);
        assert_eq!(device.pitch::<[u32; 3]>(129).unwrap(), 256);
        assert_eq!(device.pitch::<[u8; 1024]>(3).unwrap(), 3);
        assert_fails(
            device.pitch::<u8>(usize::MAX),
            ErrorKind::TooLarge,
            &["overflows"],
        );

        let (source, mut target) = (
            stream.alloc_zeroed::<u32>(512).unwrap(),
            stream.alloc(512).unwrap(),
        );
        for (pitch, row_copies) in [(128, 0), (101, 4)] {
            let before = sim.calls();
            stream
                .copy_2d(&mut target, &source, rectangle(100, 4, pitch, pitch))
                .unwrap();
            let calls = sim.calls().since(&before);
            assert_eq!(
                (calls.count("cuMemcpy2DAsync"), calls.count("cuMemcpyAsync")),
                (1, row_copies)
            );
        }
        sim.fail("cuMemcpy2DAsync", Mode::Once, 999);
        let failed = stream.copy_2d(&mut target, &source, rectangle(100, 4, 128, 128));
        assert_fails(failed, ErrorKind::Driver, &["cuMemcpy2DAsync"]);
    });
}

#[test]
fn a_2d_copy_works_between_parts_of_one_buffer() {
    on(machine(), |_, _, stream| {
        let mut buffer = stream.upload(&[1u8, 2, 0, 0, 0, 0, 0]).unwrap();
        let (source, target) = buffer.split_at_mut(2).unwrap();
        stream
            .copy_2d(target, source, rectangle(1, 2, 4, 1))
            .unwrap();
        assert_eq!(stream.download(buffer).unwrap(), [1, 2, 1, 0, 0, 0, 2]);
    });
}

#[test]
fn a_2d_copy_that_does_not_fit_is_refused_before_the_driver() {
    on(machine(), |sim, context, stream| {
        let (source, mut target) = (stream.alloc::<u32>(10).unwrap(), stream.alloc(12).unwrap());
        let elsewhere = context
            .device()
            .create_context()
            .unwrap()
            .alloc(12)
            .unwrap();
        // SAFETY: these are our own kernels.
        let module = unsafe { context.load(globals::PTX) }.unwrap();
        let [mut table, same_table] = [(); 2].map(|()| module.global::<u32>("table").unwrap());

        let before = sim.call_count();
        for (shape, words) in [
            (rectangle(3, 2, 2, 3), "target's pitch of 2"),
            (rectangle(3, 2, 3, 2), "source's pitch of 2"),
            (rectangle(3, 2, 10, 3), "13 elements, but the target has 12"),
            (rectangle(3, 2, 3, 8), "11 elements, but the source has 10"),
            (
                rectangle(1, usize::MAX, usize::MAX, usize::MAX),
                "the target has 12",
            ),
        ] {
            assert_fails(
                stream.copy_2d(&mut target, &source, shape),
                ErrorKind::InvalidInput,
                &[words],
            );
        }
        for shape in [rectangle(1, 2, 2, 2), rectangle(1, 2, 1, 1)] {
            assert_fails(
                stream.copy_2d(&mut target, &elsewhere, shape),
                ErrorKind::InvalidInput,
                &["the source", "another context"],
            );
            let shifted = same_table.slice(1..).unwrap();
            assert_fails(
                stream.copy_2d(&mut table, shifted, shape),
                ErrorKind::InvalidInput,
                &["overlaps"],
            );
        }
        assert_eq!(sim.call_count(), before);
    });
}
