//! Compares this crate's images, which cargo built with debug information, with those that
//! `gpu_images` builds from the same source.

use std::fs;
use std::process::Command;

use offload_agreement::IMAGES;
use offload_build::{Build, GpuImages};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/everyday.c");

fn without_lines() -> GpuImages {
    let folder = tempfile::tempdir().unwrap();
    let build = Build::new(SOURCE).out_dir(folder.path());
    let images = build.amd_gpus(["gfx90a"]).gpu_images().unwrap();
    let has = |text: &str| (images.bundle.windows(text.len())).any(|it| it == text.as_bytes());
    assert!(!has(".loc\t") && !has(".debug_") && !has("everyday.c"));
    assert!(!has(folder.path().to_str().unwrap()));
    images
}

/// The line that calls an atomic, which the header's functions carry out.
fn line_of_atomic() -> usize {
    let text = fs::read_to_string(SOURCE).unwrap();
    1 + text
        .lines()
        .position(|line| line.contains("ATOMIC_ADD"))
        .unwrap()
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn ptx_has_the_users_lines_and_the_same_instructions() {
    let with = offload_image::cuda::select(IMAGES[0].1.gpu(), (9, 0)).unwrap();
    let with = str::from_utf8(&with.bytes).unwrap();
    let without = String::from_utf8(without_lines().ptx).unwrap();
    assert!(with.contains(".version 7.0\n.target sm_60\n"));

    let instructions = |ptx: &str| -> Vec<String> {
        let lines = ptx.lines().filter_map(|line| line.split("//").next());
        let lines = lines.filter(|line| line.starts_with('\t')).map(str::trim);
        let lines = lines.filter(|line| line.ends_with(';'));
        lines.map(String::from).collect()
    };
    assert_eq!(instructions(with), instructions(&without));

    let directive = |text: &str, name: &str| -> Vec<String> {
        let line = text.lines().rfind(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().map(String::from).collect()
    };
    let before = |text| with.split_once(text).unwrap().0;
    let location = directive(before("atom.global.add.f32"), "\t.loc\t");
    let file = directive(before("everyday.c\""), "\t.file\t");
    assert_eq!(
        location[1..3],
        [file[1].clone(), line_of_atomic().to_string()]
    );
}

#[test]
#[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
fn amd_code_has_the_users_lines_and_the_same_instructions() {
    let disassemble = |code_object: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, code_object).unwrap();
        let mut objdump = Command::new("llvm-objdump-22");
        let output = objdump.arg("-dl").arg(file.path()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let isa = ["amdgcn-amd-amdhsa--gfx90a"];
    let with = offload_image::amdgpu::select(IMAGES[0].1.gpu(), &isa).unwrap();
    let (with, without) = (
        disassemble(&with.bytes),
        disassemble(&without_lines().amd[0].1),
    );

    let instructions = |listing: &str| -> Vec<String> {
        let lines = listing.lines().filter(|line| line.starts_with('\t'));
        lines
            .filter_map(|line| Some(line.split_once("//")?.0.into()))
            .collect()
    };
    assert_eq!(instructions(&with), instructions(&without));

    let (before, _) = with.split_once("global_atomic_cmpswap").unwrap();
    let location = before.lines().rfind(|line| line.starts_with("; ")).unwrap();
    assert_eq!(location, format!("; {SOURCE}:{}", line_of_atomic()));
}
