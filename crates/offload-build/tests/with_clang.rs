//! Builds GPU images, and gives them to the vendors' tools.
//!
//! `PTXAS`, `SPIRV_VAL` and `OCLOC` name those tools where they are not on the path.

mod scratch;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use offload_build::{Build, DEFAULT_AMD_GPUS, GpuImages};
use offload_image::{Format, ParamKind, inspect};
use scratch::Scratch;

/// The fixture's sources and offload's own, which together use all of the header.
fn all_images(scratch: &Scratch) -> Vec<GpuImages> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = [
        "tests/fixture/kernels",
        "tests/inputs",
        "../offload-kernels/kernels",
    ];
    let files = folders
        .iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let sources = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"));
    let images = sources.map(|source| {
        let build = Build::new(source)
            .out_dir(scratch.path("out"))
            .amd_gpus(["gfx90a", "gfx1201"]);
        let build = build.include(root.join("tests/fixture/kernels/include"));
        build
            .define("CORNERS", 3)
            .define("SEED", 1)
            .gpu_images()
            .unwrap()
    });
    images.collect()
}

#[track_caller]
fn assert_accepts(scratch: &Scratch, (variable, name): (&str, &str), args: &str, image: &[u8]) {
    scratch.write("image", image);
    let tool = env::var_os(variable).unwrap_or(name.into());
    let output = Command::new(&tool)
        .args(args.split(' '))
        .arg("image")
        .current_dir(scratch.path(""))
        .output()
        .unwrap_or_else(|error| panic!("cannot run {tool:?}: {error}"));
    assert!(output.status.success(), "{name}: {output:?}");
}

#[test]
#[ignore = "needs clang 22, lld, libclc, ptxas, spirv-val and ocloc"]
fn the_vendors_tools_accept_every_image() {
    let scratch = Scratch::new("");
    let all = all_images(&scratch);
    assert!(all.len() >= 9);
    for images in all {
        assert_accepts(
            &scratch,
            ("PTXAS", "ptxas"),
            "--gpu-name sm_75",
            &images.ptx,
        );
        assert_accepts(
            &scratch,
            ("SPIRV_VAL", "spirv-val"),
            "--target-env spv1.2",
            &images.spirv,
        );
        // Skylake has double precision.
        let args = "compile -spirv_input -device skl -file";
        assert_accepts(&scratch, ("OCLOC", "ocloc"), args, &images.spirv);

        let ptx = String::from_utf8(images.ptx).unwrap();
        assert!(
            ptx.contains(".version 7.0\n") && !ptx.contains(".extern .func"),
            "{ptx}"
        );
        for (_, code_object) in images.amd {
            assert_eq!(inspect(&code_object).unwrap()[0].version.unwrap().0, 5);
            assert!(
                !code_object
                    .windows(15)
                    .any(|bytes| bytes == b"hidden_hostcall")
            );
        }
    }
}

#[test]
#[ignore = "needs spirv-val and ocloc"]
fn the_committed_spirv_needs_no_optional_feature() {
    use offload_kernels::{conformance, globals, histogram, matmul, saxpy};
    let scratch = Scratch::new("");
    for spirv in [
        conformance::SPIRV,
        globals::SPIRV,
        histogram::SPIRV,
        matmul::SPIRV,
        saxpy::SPIRV,
    ] {
        assert_accepts(
            &scratch,
            ("SPIRV_VAL", "spirv-val"),
            "--target-env opencl2.2",
            spirv,
        );
        // Tiger Lake has no double precision.
        let args = "compile -spirv_input -device tgllp -file";
        assert_accepts(&scratch, ("OCLOC", "ocloc"), args, spirv);
    }
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn the_bundle_holds_the_kernels_and_variables_for_every_target() {
    let scratch = Scratch::new(
        "MODULE_VARIABLE(int, unused[3]);
         KERNEL(exp, uint8_t a, int *p) { DYNAMIC_SHARED(int, s); ONE_ITEM { *p = s[a]; } }",
    );
    let images = inspect(&scratch.build().gpu_images().unwrap().bundle).unwrap();
    let targets: Vec<_> = images.iter().map(|image| image.target.as_str()).collect();
    assert_eq!(targets, [&["sm_60", "spirv64"], DEFAULT_AMD_GPUS].concat());
    for image in images {
        let ([kernel], [variable]) = (&image.kernels[..], &image.globals[..]) else {
            panic!("{image:?}");
        };
        assert_eq!(
            (&*kernel.name, &*variable.name, variable.size),
            ("exp", "unused", 12)
        );
        let params = kernel.params.as_ref().unwrap();
        assert_eq!([params[0].size, params[1].size], [1, 8]);
        let rest: Vec<_> = params[2..].iter().map(|param| param.kind).collect();
        let shared = (image.format == Format::Spirv).then_some(ParamKind::SharedPointer);
        assert_eq!(rest, shared.as_slice());
    }
}

#[test]
#[ignore = "needs clang 22 and libclc"]
fn only_the_blocks_that_need_a_barrier_have_one() {
    for (body, barriers) in [
        ("EACH_ITEM (i) { if (i.x < 9) p[i.x] = 1; }", 0),
        (
            "SHARED(int, s); ONE_ITEM { s = *p; } EACH_ITEM (i) { p[i.x] = s; }",
            1,
        ),
        (
            "EACH_ITEM_NO_BARRIER (i) { p[i.x] = 1; } ONE_ITEM { p[999] = 1; }",
            0,
        ),
        (
            "while (*(volatile int *)p) EACH_ITEM (i) { p[1 + i.x] = 1; }",
            1,
        ),
    ] {
        let scratch = Scratch::new(&format!("KERNEL(k, int *p) {{ {body} }}"));
        let images = scratch.build().amd_gpus(["gfx90a"]).gpu_images().unwrap();
        let count =
            |image: &[u8], code: &[u8]| image.windows(code.len()).filter(|&w| w == code).count();
        // The first words of OpControlBarrier and of s_barrier.
        let (spirv, amd) = (0x0004_00e0_u32.to_le_bytes(), 0xbf8a_0000_u32.to_le_bytes());
        let found = [
            count(&images.ptx, b"bar.sync"),
            count(&images.spirv, &spirv),
            count(&images.amd[0].1, &amd),
        ];
        assert_eq!(found, [barriers; 3], "{body}");
    }
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn declarations_are_the_same_with_and_without_clang() {
    let scratch = Scratch::new("struct s { char c; double d; }; KERNEL(k, struct s a, int *p) {}");
    let with = scratch
        .build()
        .amd_gpus(["gfx90a"])
        .strict(true)
        .compile()
        .unwrap();
    let text = fs::read_to_string(&with.declarations).unwrap();
    let without = scratch.build_without_clang().compile().unwrap();
    assert!(with.missing_gpu_reason.is_none() && without.missing_gpu_reason.is_some());
    assert_eq!(text, fs::read_to_string(without.declarations).unwrap());
    assert_eq!(with.source_digest, without.source_digest);
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn what_fails_only_on_gpus_fails_the_build() {
    for (text, reason) in [
        (
            "#ifdef __AMDGPU__\n#error no\n#endif\nKERNEL(k) {}",
            "kernel.c:3",
        ),
        (
            "int __absent(void); KERNEL(k, int *p) { ONE_ITEM { *p = __absent(); } }",
            "absent",
        ),
        (
            "KERNEL(k, int *p) { ONE_ITEM { volatile int a[40000]; a[*p] = 1; } }",
            "exceeds limit (131056)",
        ),
        (
            "struct s {\n#ifdef __SPIRV__\nint extra;\n#endif\nint i; }; KERNEL(k, struct s a) {}",
            "`s` must have one natural layout on every device",
        ),
    ] {
        let error = Scratch::new(text)
            .build()
            .amd_gpus(["gfx90a"])
            .compile()
            .unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
    let error = Scratch::new("KERNEL(k) {}")
        .build()
        .amd_gpus(["gfx1"])
        .compile()
        .unwrap_err();
    assert!(error.to_string().contains("gfx1"), "{error}");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs objdump"]
fn a_guarded_block_is_vectorised_for_the_cpu() {
    let scratch = Scratch::new(
        "KERNEL(k, float a, const float *x, float *y, uint32_t n) {
           EACH_ITEM (item) { if (item.global.x < n) y[item.global.x] += a * x[item.global.x]; }
         }",
    );
    let output = scratch
        .build_without_clang()
        .host_library(true)
        .compile()
        .unwrap();
    let library = output.host_library.unwrap();
    let listing = Command::new("objdump")
        .arg("-d")
        .arg(library)
        .output()
        .unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    for register in ["%ymm", "%zmm"] {
        let is_wide_fma = |line: &str| line.contains("vfmadd") && line.contains(register);
        assert!(
            listing.lines().any(is_wide_fma),
            "no {register} in {listing}"
        );
    }
}
