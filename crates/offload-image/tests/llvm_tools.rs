//! LLVM's tools read our bundles, and we read theirs.

use std::fs;
use std::path::Path;
use std::process::Command;

use offload_image::bundle::{self, Entry};
use offload_image::{amdgpu, inspect};

const IMAGES: [Entry<'_>; 3] = [
    Entry {
        triple: "nvptx64-nvidia-cuda",
        arch: "sm_75",
        bytes: include_bytes!("fixtures/images/kernels.ptx"),
    },
    Entry {
        triple: "spirv64-unknown-unknown",
        arch: "",
        bytes: include_bytes!("fixtures/images/kernels.spv"),
    },
    Entry {
        triple: "amdgcn-amd-amdhsa",
        arch: "gfx1030",
        bytes: include_bytes!("fixtures/images/group.hsaco"),
    },
];

fn run(folder: &Path, program: &str, args: &[&str]) {
    let output = Command::new(program)
        .args(args)
        .current_dir(folder)
        .output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn image_option(file: &str, entry: &Entry<'_>) -> String {
    match entry.arch {
        "" => format!("--image=file={file},triple={}", entry.triple),
        arch => format!("--image=file={file},triple={},arch={arch}", entry.triple),
    }
}

#[test]
#[ignore = "needs llvm-offload-binary-22"]
fn llvm_extracts_each_image_from_our_offload_binary() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("ours"), bundle::write(&IMAGES).unwrap()).unwrap();
    for entry in &IMAGES {
        run(
            folder,
            "llvm-offload-binary-22",
            &["ours", &image_option(entry.triple, entry)],
        );
        assert_eq!(fs::read(folder.join(entry.triple)).unwrap(), entry.bytes);
    }
}

#[test]
#[ignore = "needs llvm-offload-binary-22"]
fn we_read_llvms_offload_binary() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let options = IMAGES.map(|entry| {
        fs::write(folder.join(entry.triple), entry.bytes).unwrap();
        image_option(entry.triple, &entry)
    });
    run(
        folder,
        "llvm-offload-binary-22",
        &["-o", "theirs", &options[0], &options[1], &options[2]],
    );
    let alone = IMAGES.map(|entry| inspect(entry.bytes).unwrap().remove(0));
    assert_eq!(
        inspect(&fs::read(folder.join("theirs")).unwrap()).unwrap(),
        alone
    );
}

#[test]
#[ignore = "needs clang-offload-bundler-22"]
fn we_read_clangs_bundles() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let object = IMAGES[2].bytes;
    fs::write(folder.join("host"), b"").unwrap();
    fs::write(folder.join("device"), object).unwrap();
    for (option, magic) in [
        ("--bundle-align=1", "__CLANG"),
        ("--bundle-align=4096", "__CLANG"),
        ("--compress", "CCOB"),
    ] {
        let targets = "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx1030";
        let args = [
            "--type=o",
            targets,
            "--input=host",
            "--input=device",
            "--output=theirs",
            option,
        ];
        run(folder, "clang-offload-bundler-22", &args);
        let file = fs::read(folder.join("theirs")).unwrap();
        assert!(file.starts_with(magic.as_bytes()));
        assert_eq!(amdgpu::select(&file, &["gfx1030"]).unwrap().bytes, object);
    }
}
