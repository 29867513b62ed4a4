//! Which image of a file a driver is given.
#![cfg(target_os = "linux")]

mod rig;

use cuda::{ErrorKind, In, InOut, Launch};
use offload_expect::assert_fails;
use offload_image::bundle::{self, Entry};
use offload_sim::Builder;

/// LZ4 entries: a cubin for sm_90a, PTX 7.0 for sm_75 and PTX 9.0 for sm_80.
const LZ4_FATBIN: &[u8] = include_bytes!("../../offload-image/tests/fixtures/images/lz4.fatbin");
/// The first two of those, with zstd.
const ZSTD_FATBIN: &[u8] =
    include_bytes!("../../offload-image/tests/fixtures/images/compressed.fatbin");

fn ptx(version: &str, target: &str) -> String {
    format!(".version {version}\n.target {target}\n.entry for_{target}() {{ ret; }}\n")
}

#[test]
fn ptx_that_is_too_new_for_the_driver_gives_way() {
    let texts = [ptx("8.8", "sm_80"), ptx("7.0", "sm_75")];
    let entries = texts.each_ref().map(|text| Entry {
        triple: "nvptx64-nvidia-cuda",
        arch: "",
        bytes: text.as_bytes(),
    });
    let file = bundle::write(&entries).unwrap();
    for (driver, kernel) in [(12080, "for_sm_75"), (12090, "for_sm_80")] {
        rig::on(Builder::cuda().driver_version(driver), |_, context, _| {
            context.device().check_image(&file).unwrap();
            // SAFETY: these are our own kernels.
            let module = unsafe { context.load(&file) }.unwrap();
            module.kernel::<()>(kernel).unwrap();
        });
    }
}

#[test]
fn check_image_and_load_agree_on_every_driver_and_name_both_versions() {
    for (driver, cuda, newest, next) in [
        (11040, "CUDA 11.4", "7.4", "7.5"),
        (12050, "CUDA 12.5", "8.5", "8.6"),
        (12060, "CUDA 12.6", "8.5", "8.6"),
        (12080, "CUDA 12.8", "8.7", "8.8"),
        (13000, "CUDA 13.0", "9.0", "9.1"),
    ] {
        rig::on(Builder::cuda().driver_version(driver), |_, context, _| {
            let (fits, too_new) = (ptx(newest, "sm_75"), ptx(next, "sm_75"));
            // SAFETY: these are our own kernels.
            let load = |text| unsafe { context.load(text) }.map(drop);
            context.device().check_image(&fits).unwrap();
            load(&fits).unwrap();
            for result in [context.device().check_image(&too_new), load(&too_new)] {
                assert_fails(result, ErrorKind::IncompatibleImage, &[cuda, newest, next]);
            }
        });
    }
}

#[test]
fn a_driver_that_is_newer_than_we_know_decides_for_itself() {
    rig::on(Builder::cuda().driver_version(14000), |_, context, _| {
        // SAFETY: this is our own kernel.
        let loaded = unsafe { context.load(ptx("10.1", "sm_75")) };
        let words = ["the driver (CUDA 14.0) cannot load PTX 10.1"];
        assert_fails(loaded, ErrorKind::IncompatibleImage, &words);
    });
}

/// Before CUDA 12.4 the driver tells nothing about parameters.
#[test]
fn a_compressed_fatbin_is_checked_and_runs() {
    for (file, driver) in [
        (LZ4_FATBIN, 11040),
        (LZ4_FATBIN, 13000),
        (ZSTD_FATBIN, 13000),
    ] {
        rig::on(
            Builder::cuda().driver_version(driver),
            |_, context, stream| {
                // SAFETY: these are our own kernels.
                let module = unsafe { context.load(file) }.unwrap();
                let wrong = module.kernel::<(f64, In<f32>, InOut<f32>, u32)>("saxpy");
                assert_fails(wrong, ErrorKind::SignatureMismatch, &["parameter 0"]);
                let saxpy: rig::Saxpy = module.kernel("saxpy").unwrap();
                let x = stream.upload(&[1.0; 4]).unwrap();
                let mut y = stream.upload(&[10.0; 4]).unwrap();
                // SAFETY: the kernel's one item stays within the 4 elements.
                unsafe { stream.launch(&saxpy, Launch::linear(1, 1), (2.0, &x, &mut y, 4)) }
                    .unwrap();
                assert_eq!(stream.download(y).unwrap(), [12.0; 4]);
            },
        );
    }
}
