//! Properties that hold for every image, however it is damaged.

use offload_image::ErrorKind::Malformed;
use offload_image::{amdgpu, cuda, inspect, spirv};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::{assert_refused, folder, image};

fn names(extensions: &[&str]) -> Vec<String> {
    let entries = std::fs::read_dir(folder()).unwrap();
    let mut names: Vec<_> = entries
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| extensions.iter().any(|extension| name.ends_with(extension)));
    names.sort();
    assert!(names.len() >= extensions.len());
    names
}

#[test]
fn an_empty_or_foreign_file_is_refused() {
    assert_refused(inspect(b""), Malformed, &["empty"]);
    assert_refused(
        inspect(b"GIF89a"),
        Malformed,
        &["not a GPU image", "GIF89a"],
    );
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    assert_refused(
        cuda::select(&program, (8, 0)),
        Malformed,
        &["not a GPU image"],
    );
}

#[test]
fn every_truncation_of_a_binary_is_refused() {
    for name in names(&[
        ".cubin", ".fatbin", ".spv", ".intel", ".zebin", ".hsaco", ".bundle", ".ccob",
    ]) {
        let file = image(&name);
        // Intel's older format pads the file after its last section.
        let padding = if name == "group.intel" { 2 } else { 0 };
        for length in 0..file.len() - padding {
            assert!(inspect(&file[..length]).is_err(), "{name} cut to {length}");
        }
    }
}

/// The format has no count, so a cut between two records leaves a sound, shorter file.
#[test]
fn an_offload_binary_can_be_cut_only_between_records() {
    let file = image("llvm.offload");
    let survivors = (0..file.len()).filter_map(|length| inspect(&file[..length]).ok());
    assert_eq!(
        survivors.map(|images| images.len()).collect::<Vec<_>>(),
        [1, 2]
    );
}

/// PTX has no end mark either.
#[test]
fn truncated_ptx_never_shows_part_of_a_kernel() {
    for name in names(&[".ptx"]) {
        let file = image(&name);
        let whole = inspect(&file).unwrap().remove(0);
        let last_brace = file.iter().rposition(|&byte| byte == b'}').unwrap();
        assert!(inspect(&file[..last_brace]).is_err());
        for length in 0..file.len() {
            if let Ok(cut) = inspect(&file[..length]) {
                let bodies = file[..length]
                    .windows(2)
                    .filter(|pair| pair == b"\n}")
                    .count();
                assert!(cut[0].kernels.len() <= bodies, "{name} cut to {length}");
                assert!(
                    whole.kernels.starts_with(&cut[0].kernels),
                    "{name} cut to {length}"
                );
            }
        }
    }
}

/// Whatever is still selected after the damage must pass again as it is.
fn assert_refused_or_sound(file: &[u8]) {
    if let Ok(first) = cuda::select(file, (9, 0)) {
        assert_eq!(
            cuda::select(&first.bytes, (9, 0)).unwrap().description,
            first.description
        );
    }
    if let Ok(first) = spirv::select(file, (1, 4)) {
        assert_eq!(
            spirv::select(&first.bytes, (1, 4)).unwrap().description,
            first.description
        );
    }
    let isas = ["gfx90a:xnack-", "gfx942", "gfx1030", "gfx1100"];
    if let Ok(first) = amdgpu::select(file, &isas) {
        assert_eq!(
            amdgpu::select(&first.bytes, &isas).unwrap().kernels,
            first.kernels
        );
        for kernel in &first.kernels {
            assert!(
                kernel
                    .hidden
                    .iter()
                    .all(|arg| arg.offset + arg.size <= kernel.kernarg_size)
            );
        }
    }
}

#[test]
fn random_corruption_never_panics() {
    // Runs of 0x00 and 0xff make the sizes and offsets that overflow.
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff)];
    let edits = vec(
        (
            any::<Index>(),
            byte,
            prop_oneof![Just(1_usize), 1..=8_usize],
        ),
        1..4,
    );
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    for name in names(&[""]) {
        let file = image(&name);
        let result = TestRunner::new(config.clone()).run(&edits, |edits| {
            let mut file = file.clone();
            for (at, byte, run) in edits {
                let at = at.index(file.len());
                file[at..]
                    .iter_mut()
                    .take(run)
                    .for_each(|slot| *slot = byte);
            }
            assert_refused_or_sound(&file);
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}
