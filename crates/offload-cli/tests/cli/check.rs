use std::fs;
use std::path::Path;

use offload_build::Build;
use offload_sim::{Builder, Mode, Simulator, Trigger};
use serde_json::Value;

use crate::machine::{
    Driver, Run, assert_left_nothing, device_names, items, offload, on_each_driver, run,
    with_kernels,
};

on_each_driver![every_device_passes];

/// Runs the topics whose kernels have CPU builds that a simulator can take.
fn check(simulator: &Simulator, device: &str, code: i32) -> Run {
    let mut command = offload(&["check", "--json", "--skip=rust,algorithms"]);
    run(
        simulator
            .configure(&mut command)
            .env("OFFLOAD_DEVICE", device),
        code,
    )
}

fn cuda() -> Builder {
    with_kernels(Builder::cuda())
}

/// The name and the reason of each case with that status.
fn cases<'a>(device: &'a Value, status: &str) -> Vec<(&'a str, &'a str)> {
    let cases = items(&device["cases"])
        .iter()
        .filter(|case| case["status"] == status);
    cases
        .map(|it| {
            (
                it["name"].as_str().unwrap(),
                it["reason"].as_str().unwrap_or(""),
            )
        })
        .collect()
}

fn names<'a>(device: &'a Value, status: &str) -> Vec<&'a str> {
    cases(device, status)
        .into_iter()
        .map(|(name, _)| name)
        .collect()
}

fn every_device_passes(driver: &Driver) {
    let Driver {
        backend, builder, ..
    } = *driver;
    let simulator = with_kernels(builder()).build();
    let report = check(&simulator, "", 0).json();
    assert_left_nothing(&simulator);
    assert_eq!(report["passed"], true);
    assert_eq!(device_names(&report), driver.device_names());
    for gpu in &items(&report["devices"])[..driver.gpus] {
        // A driver may lack these, and nothing else.
        let optional = [
            "memory/registered",
            "memory/usage",
            "shared_memory/above_48_kib",
        ];
        let skipped = names(gpu, "skipped");
        assert!(
            skipped
                .iter()
                .all(|name| backend != "cuda" && optional.contains(name)),
            "{skipped:?}"
        );
    }
}

#[test]
fn cuda_passes_without_peer_access_or_concurrent_managed_memory() {
    let simulator = cuda()
        .peer_access(false)
        .concurrent_managed_access(false)
        .build();
    let report = check(&simulator, " CUDA:1 ", 0).json();
    assert_left_nothing(&simulator);
    assert_eq!(device_names(&report), ["cuda:1"]);
    assert_eq!(cases(&report["devices"][0], "skipped"), []);
}

#[test]
fn a_device_without_doubles_skips_them() {
    let simulator = with_kernels(Builder::ze().ze_without_doubles()).build();
    let report = check(&simulator, "ze", 0).json();
    let skip = (
        "math/double_precision",
        "the device has no double precision",
    );
    assert!(
        cases(&report["devices"][0], "skipped").contains(&skip),
        "{report}"
    );
}

#[test]
fn the_cpu_passes_and_says_what_it_skipped() {
    let report = run(
        offload(&["check", "--json"]).env("OFFLOAD_DEVICE", "Cpu"),
        0,
    )
    .json();
    let cpu = &report["devices"][0];
    assert_eq!(
        names(cpu, "skipped"),
        ["peers/same_backend", "peers/other_backends"]
    );
    assert!(
        items(&cpu["cases"])
            .iter()
            .all(|case| case["seconds"].is_f64()),
        "{cpu}"
    );

    let text = run(offload(&["check"]).env("OFFLOAD_DEVICE", "  "), 0).stdout;
    assert!(
        text.contains(" skipped: there is no other cpu device\n"),
        "{text}"
    );
    assert!(text.contains("not checked: cuda, hsa, ze."), "{text}");
    let row = text
        .lines()
        .skip_while(|line| !line.starts_with("passed"))
        .nth(1)
        .unwrap();
    let passed = names(cpu, "passed").len().to_string();
    assert_eq!(
        Vec::from_iter(row.split_whitespace().take(3)),
        [&passed, "0", "2"]
    );
}

#[test]
fn a_named_device_that_is_unusable_is_an_error() {
    let simulator = Simulator::cuda();
    for (name, cause) in [
        ("cuda:2", "there is no device cuda:2"),
        ("cpu:1", "there is no device cpu:1"),
        ("hsa", "/absent/driver.so"),
        ("gpu", "cpu, cuda, hsa or ze"),
        ("cuda:-1", "optional index"),
    ] {
        let run = check(&simulator, name, 1);
        run.assert_error(&["OFFLOAD_DEVICE", cause]);
        assert_eq!(run.stdout, "");
    }
}

/// Has the simulator run an edited copy of one of our kernel sources.
fn with_edited(builder: Builder, folder: &Path, name: &str, edits: &[(&str, &str)]) -> Builder {
    let originals = Path::new(env!("CARGO_MANIFEST_DIR")).join("../offload-kernels");
    let mut source = fs::read_to_string(originals.join(format!("kernels/{name}.c"))).unwrap();
    for (right, wrong) in edits {
        assert!(source.contains(right), "{name}.c has no {right:?}");
        source = source.replace(right, wrong);
    }
    let path = folder.join(format!("{name}.c"));
    fs::write(&path, source).unwrap();
    // Only the CPU build is wanted. Unlike the bundle, loose PTX does not say that it is stale.
    let build = Build::new(path).prebuilt(originals.join(format!("images/{name}.ptx")));
    let library = build
        .out_dir(folder)
        .host_library(true)
        .compile()
        .unwrap()
        .host_library;
    // SAFETY: the library is our own build output, and the edits touch no further memory.
    unsafe { builder.register_library(library.unwrap()) }
}

#[test]
fn each_slightly_wrong_kernel_fails_its_own_cases() {
    let folder = tempfile::tempdir().unwrap();
    let mut builder = cuda();
    let conformance = [
        ("{id.x, id.y, id.z}", "{id.x, id.y, 0}"),
        (
            "sums[GROUP.id.x] = tile[0]",
            "sums[GROUP.id.x] = tile[0] + (GROUP.id.x == 39)",
        ),
        ("copy[i] = run[i]", "copy[i] = i == 12288 ? 0 : run[i]"),
        ("ATOMIC_XOR", "ATOMIC_OR"),
        (
            "ATOMIC_MAX(&results[2], value)",
            "ATOMIC_MIN(&results[2], value)",
        ),
        ("fields[7] = mixed.tail", "fields[7] = (uint8_t)mixed.tail"),
        ("values[3] = d", "values[3] = (int32_t)d"),
        ("(item.x + 1) % GROUP.size.x", "(item.x + 2) % GROUP.size.x"),
        ("&visits[GROUP.id.x]", "&visits[(uint16_t)GROUP.id.x]"),
        ("cosf(value)", "cosf(value) * 1.00001f"),
        ("while (b)", "while (b > 1)"),
        ("*target = value;", "*target = value | 1;"),
    ];
    for (name, edits) in [
        ("conformance", &conformance[..]),
        ("doubles", &[("exp(value)", "(float)exp(value)")]),
        ("globals", &[("index % 4", "index % 2")]),
        (
            "histogram",
            &[(
                "+= counts[value]",
                "= (uint32_t)(totals[value] + counts[value])",
            )],
        ),
        ("matmul", &[("b_row < k &&", "b_row < k && b_row != 52 &&")]),
    ] {
        builder = with_edited(builder, folder.path(), name, edits);
    }
    let simulator = builder.build();
    let run = check(&simulator, "cuda", 1);
    assert_left_nothing(&simulator);

    let report = run.json();
    assert_eq!(report["passed"], false);
    assert_eq!(
        names(&report["devices"][0], "failed"),
        [
            "launches/three_dimensions",
            "launches/many_groups",
            "launches/function_call",
            "arguments/scalars",
            "arguments/structs",
            "arguments/copied_at_launch",
            "shared_memory/reduction",
            "shared_memory/above_48_kib",
            "shared_memory/values_cross_barriers",
            "shared_memory/matrix_product",
            "atomics/integers",
            "atomics/floats",
            "atomics/byte_histogram",
            "math/single_precision",
            "math/double_precision",
            "globals/written_by_kernels",
            "globals/one_copy_per_load",
        ]
    );
    run.assert_error(&[
        "17 cases failed",
        "launches/three_dimensions failed on cuda:0",
        "element",
    ]);
}

const CUDA_ERROR_INVALID_VALUE: u32 = 1;
const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
const CUDA_ERROR_ILLEGAL_ADDRESS: u32 = 700;

#[test]
fn a_failed_destructor_fails_the_case_that_dropped_it() {
    let simulator = cuda().build();
    simulator.fail("cuMemHostUnregister", Mode::Once, CUDA_ERROR_INVALID_VALUE);
    let run = check(&simulator, "cuda", 1);
    run.assert_error(&[
        "error: memory/device failed on cuda:0",
        "cleanup",
        "cuMemHostUnregister",
    ]);
}

#[test]
fn a_lost_device_fails_once_and_skips_the_rest() {
    let simulator = cuda().build();
    let launch = Trigger::nth_of("cuLaunchKernel", 3);
    simulator.fail(launch, Mode::LoseDevices, CUDA_ERROR_ILLEGAL_ADDRESS);
    let run = check(&simulator, "cuda", 1);
    run.assert_error(&["error: memory/pinned failed", "CUDA_ERROR_ILLEGAL_ADDRESS"]);
    let report = run.json();
    let device = &report["devices"][0];
    assert_eq!(names(device, "passed"), ["memory/device", "memory/ordered"]);
    assert_eq!(
        cases(device, "skipped").last(),
        Some(&("context/closes", "the device was lost"))
    );
}

#[test]
fn a_device_with_no_context_fails() {
    let simulator = cuda().build();
    simulator.fail(
        "cuDevicePrimaryCtxRetain",
        Mode::FromThenOn,
        CUDA_ERROR_OUT_OF_MEMORY,
    );
    check(&simulator, "cuda", 1).assert_error(&["cuda:0", "cuDevicePrimaryCtxRetain"]);
}
