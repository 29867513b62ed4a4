use std::fs::{self, File};
use std::io::{self, Write};

use offload_kernels::{globals, saxpy};
use serde_json::{Value, json};

use crate::machine::{Run, items, offload, run};

fn inspect(bytes: &[u8], flags: &[&str], code: i32) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my kernel.bin");
    fs::write(&path, bytes).unwrap();
    run(offload(&["inspect"]).arg(path).args(flags), code)
}

#[track_caller]
fn assert_is_saxpy(image: &Value) {
    let [kernel] = items(&image["kernels"]) else {
        panic!("{image}")
    };
    let sizes: Vec<_> = items(&kernel["params"])
        .iter()
        .map(|param| &param["size"])
        .collect();
    assert_eq!(
        json!([kernel["name"], sizes]),
        json!(["saxpy", [4, 8, 8, 4]]),
        "{image}"
    );
}

#[test]
fn each_format_shows_its_target_and_explicit_parameters() {
    for (bytes, format, target) in [
        (saxpy::PTX, "ptx", "sm_"),
        (saxpy::SPIRV, "spirv", "spirv64"),
        (saxpy::HSACO_GFX90A, "amdgpu", "gfx90a"),
    ] {
        let report = inspect(bytes, &["--json"], 0).json();
        let [image] = items(&report["images"]) else {
            panic!("{report}")
        };
        assert_eq!(image["format"], format);
        assert!(
            image["target"].as_str().unwrap().starts_with(target),
            "{image}"
        );
        assert_is_saxpy(image);
    }
}

#[test]
fn a_bundle_shows_each_image() {
    let report = inspect(saxpy::IMAGE.gpu(), &["--json"], 0).json();
    let images = items(&report["images"]);
    images.iter().for_each(assert_is_saxpy);
    for format in ["ptx", "spirv", "amdgpu"] {
        assert!(
            images.iter().any(|image| image["format"] == format),
            "{report}"
        );
    }
}

#[test]
fn text_shows_kernels_and_globals() {
    let text = inspect(saxpy::SPIRV, &[], 0).stdout;
    assert!(
        text.ends_with("spirv64\n  kernel saxpy(float32, pointer, pointer, int32)\n"),
        "{text}"
    );
    let text = inspect(globals::PTX, &[], 0).stdout;
    assert!(text.contains("  global table: 16 bytes\n"), "{text}");
}

#[test]
fn an_image_that_cannot_be_listed_says_so() {
    let native = include_bytes!("../../../offload-image/tests/fixtures/images/group.intel");
    assert_eq!(
        inspect(native, &["--json"], 0).json()["images"][0]["complete"],
        false
    );
    assert!(inspect(native, &[], 0).stdout.contains("cannot be listed"));
}

#[test]
fn ptx_as_an_editor_saves_it_gives_the_same_result() {
    let saved = format!(
        "\u{feff}{}",
        str::from_utf8(saxpy::PTX).unwrap().replace('\n', "\r\n")
    );
    assert_eq!(
        inspect(saved.as_bytes(), &["--json"], 0).json(),
        inspect(saxpy::PTX, &["--json"], 0).json()
    );
}

#[test]
fn a_pipe_is_read() {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(saxpy::SPIRV).unwrap();
    drop(writer);
    let report = run(
        offload(&["inspect", "--json", "/dev/stdin"]).stdin(reader),
        0,
    )
    .json();
    assert_is_saxpy(&report["images"][0]);
}

#[test]
fn bad_contents_give_one_message_and_no_output() {
    let half = |bytes: &'static [u8]| &bytes[..bytes.len() / 2];
    for (bytes, cause) in [
        (&b""[..], "empty"),
        (b"hello\n", "not a GPU image"),
        (half(saxpy::HSACO_GFX90A), "AMDGPU"),
        (half(saxpy::SPIRV), "SPIR-V"),
    ] {
        let run = inspect(bytes, &["--json"], 1);
        run.assert_error(&["my kernel.bin", cause]);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn what_is_no_image_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let huge = folder.path().join("huge");
    File::create(&huge).unwrap().set_len(100 << 30).unwrap();
    for (path, cause) in [
        ("/absent", "No such file"),
        (folder.path().to_str().unwrap(), "Is a directory"),
        ("/dev/zero", "it is a device"),
        (
            huge.to_str().unwrap(),
            "it has 107374182400 bytes, and the limit is",
        ),
    ] {
        run(&mut offload(&["inspect", path]), 1).assert_error(&[path, cause]);
    }
}

fn fixture(name: &str) -> Vec<u8> {
    let folder = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../offload-image/tests/fixtures/images"
    );
    fs::read(format!("{folder}/{name}")).unwrap()
}

/// The figures are those of `ptxas -v`, `llvm-readelf --notes` and the zebin's own YAML.
#[test]
fn machine_code_shows_registers_spills_and_shared_memory() {
    for (name, line) in [
        (
            "kernels-sm_80.cubin",
            "registers 12, stack bytes 0, shared bytes 0",
        ),
        (
            "resources-sm_80.cubin",
            "registers 10, stack bytes 4000, shared bytes 512",
        ),
        (
            "resources-sm_90.cubin",
            "registers 10, stack bytes 4000, shared bytes 512",
        ),
        (
            "group.hsaco",
            "registers 6, scalar registers 15, spilled registers 0, stack bytes 12, shared bytes 256",
        ),
        ("group.zebin", "registers 128, shared bytes 256"),
    ] {
        let text = inspect(&fixture(name), &[], 0).stdout;
        assert!(text.contains(&format!(")\n    {line}\n")), "{text}");
    }
    let report = inspect(&fixture("group.zebin"), &["--json"], 0).json();
    let resources = &report["images"][0]["kernels"][0]["resources"];
    assert_eq!(
        json!([resources["registers"], resources["stack_bytes"]]),
        json!([128, null])
    );
}

#[test]
fn a_bundle_is_extracted_under_plain_names_and_replaces_no_file() {
    use offload_image::bundle::{self, Entry, RUST_KERNEL, RUST_SOURCES};
    let entries = [
        (RUST_SOURCES, "0123 4567", &b"src/kernels.rs\n"[..]),
        (RUST_KERNEL, "Scale<f32>", b"89ab\n"),
        ("spirv64", "../a/b", saxpy::SPIRV),
        ("amdgcn-amd-amdhsa", "gfx90a", saxpy::HSACO_GFX90A),
    ];
    let file = bundle::write(&entries.map(|(triple, arch, bytes)| Entry {
        triple,
        arch,
        bytes,
    }));
    let (file, scratch) = (file.unwrap(), tempfile::tempdir().unwrap());
    let folder = scratch.path().join("images");
    let flags = ["--extract", folder.to_str().unwrap()];
    let text = inspect(&file, &flags, 0).stdout;
    let start = "list of Rust source files\nlayout and panic sites for Scale<f32>\nSPIR-V";
    assert!(text.starts_with(start), "{text}");
    let names = [
        "0.txt",
        "1-Scale_f32_.txt",
        "2-Scale_f32_-___a_b.spv",
        "3-Scale_f32_-gfx90a.hsaco",
    ];
    for (name, (_, _, bytes)) in names.iter().zip(entries) {
        assert_eq!(fs::read(folder.join(name)).unwrap(), bytes);
    }

    fs::remove_file(folder.join(names[0])).unwrap();
    fs::write(folder.join(names[1]), "mine").unwrap();
    inspect(&file, &flags, 1).assert_error(&["cannot write", names[1]]);
    assert_eq!(fs::read(folder.join(names[1])).unwrap(), b"mine");
    assert!(!folder.join(names[0]).exists());
}
