use std::fs;

use offload_sim::Builder;
use serde_json::Value;

use crate::machine::{
    Driver, LIBRARY_VARIABLES, assert_left_nothing, device_names, items, offload, on_each_driver,
    run,
};

on_each_driver![
    gpus_come_before_the_cpu,
    a_driver_with_no_device_is_unavailable
];

fn reason<'a>(report: &'a Value, backend: &str) -> Option<&'a str> {
    let entry = items(&report["unavailable"])
        .iter()
        .find(|it| it["backend"] == backend)?;
    Some(entry["reason"].as_str().unwrap())
}

fn gpus_come_before_the_cpu(driver: &Driver) {
    let Driver {
        backend, builder, ..
    } = *driver;
    let simulator = builder().memory(3 << 30).build();
    let report = run(simulator.configure(&mut offload(&["info", "--json"])), 0).json();
    assert_eq!(device_names(&report), driver.device_names(), "{report}");
    assert_left_nothing(&simulator);
    assert_eq!(report["devices"][1]["total_memory_bytes"], 3u64 << 30);
    assert_eq!(reason(&report, backend), None);

    let text = run(simulator.configure(&mut offload(&["info"])), 0).stdout;
    let name = report["devices"][1]["name"].as_str().unwrap();
    assert!(
        text.contains(&format!("\n{backend}:1 ({name})\n")),
        "{text}"
    );
    assert!(text.contains("\n  total memory      3 GiB\n"), "{text}");
}

fn a_driver_with_no_device_is_unavailable(driver: &Driver) {
    let Driver {
        backend, builder, ..
    } = *driver;
    let simulator = builder().devices(0).build();
    let report = run(simulator.configure(&mut offload(&["info", "--json"])), 0).json();
    assert_eq!(device_names(&report), ["cpu:0"]);
    let reason = reason(&report, backend).unwrap();
    assert!(
        ["no device", "no AMD GPU", "no driver found a GPU"]
            .iter()
            .any(|it| reason.contains(it)),
        "{reason}"
    );
}

#[test]
fn the_cpu_is_described_in_full() {
    let report = run(&mut offload(&["info", "--json"]), 0).json();
    assert_eq!(device_names(&report), ["cpu:0"]);
    let cpu = &report["devices"][0];
    for text in ["name", "vendor", "architecture", "driver_version"] {
        assert_ne!(cpu[text].as_str().unwrap(), "", "{text}");
    }
    for number in [
        "/total_memory_bytes",
        "/compute_units",
        "/limits/group_items",
        "/limits/groups/2",
    ] {
        assert_ne!(
            cpu.pointer(number).unwrap().as_u64().unwrap(),
            0,
            "{number}"
        );
    }
    assert_eq!(cpu["supports_f64"], true);
    assert_eq!(cpu["details"]["operating_system"], "linux");
}

#[test]
fn a_library_that_is_no_driver_is_named_with_its_variable() {
    let folder = tempfile::tempdir().unwrap();
    let garbage = folder.path().join("not a driver.so");
    fs::write(&garbage, "garbage\n".repeat(100)).unwrap();
    let other_library = offload_kernels::saxpy::HOST_LIBRARY;
    for path in [
        "/absent/driver.so",
        garbage.to_str().unwrap(),
        other_library,
    ] {
        let variables = LIBRARY_VARIABLES.map(|(_, variable)| (variable, path));
        let report = run(offload(&["info", "--json"]).envs(variables), 0).json();
        let text = run(offload(&["info"]).envs(variables), 0).stdout;
        assert_eq!(device_names(&report), ["cpu:0"]);
        for (backend, variable) in LIBRARY_VARIABLES {
            let reason = reason(&report, backend).unwrap();
            assert!(
                reason.contains(path) && reason.contains(variable),
                "{reason}"
            );
            assert!(
                text.contains(&format!("{backend} is unavailable\n  {reason}\n")),
                "{text}"
            );
        }
    }
}

#[test]
fn a_stub_is_called_a_stub() {
    let simulator = Builder::cuda().stub().build();
    let report = run(simulator.configure(&mut offload(&["info", "--json"])), 0).json();
    assert!(
        reason(&report, "cuda").unwrap().contains("stub"),
        "{report}"
    );
}

#[test]
fn an_unusable_offload_device_does_not_stop_the_listing() {
    let report = run(
        offload(&["info", "--json"]).env("OFFLOAD_DEVICE", "cuda:7"),
        0,
    )
    .json();
    assert_eq!(device_names(&report), ["cpu:0"]);
}
