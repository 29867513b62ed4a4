//! When a prebuilt bundle counts as stale, with only a C compiler.

mod scratch;

use std::fs;
use std::path::Path;

use offload_build::Build;
use offload_image::bundle::{self, Entry};
use scratch::Scratch;

const KERNEL: &str = "KERNEL(k) {}";

fn digest(build: Build) -> String {
    build.compile().unwrap().source_digest
}

/// `includes` may name `size.h`, which lies beside the source, or `far.h`, which does not.
fn digest_with(includes: &str, header: &str) -> String {
    let (scratch, far) = (
        Scratch::new(&format!("{includes}\n{KERNEL}")),
        Scratch::new(""),
    );
    scratch.write("size.h", header);
    far.write("far.h", header);
    digest(scratch.build_without_clang().include(far.path("")))
}

#[test]
fn the_digest_follows_every_include_but_not_location_or_line_endings() {
    for includes in [
        "#include \"size.h\"",
        "#include \"size.h\"\n # include <far.h>",
        "#include <far.h>",
        "#ifdef __NVPTX__\n#include \"size.h\"\n#endif",
        "#define HEADER <far.h>\n#include HEADER",
    ] {
        let original = digest_with(includes, "#define SIZE 1\n");
        assert_eq!(
            digest_with(includes, "\u{feff}#define SIZE 1\r\n"),
            original,
            "{includes}"
        );
        assert_ne!(
            digest_with(includes, "#define SIZE 2\n"),
            original,
            "{includes}"
        );
    }
}

#[test]
fn the_digest_follows_the_defines_in_any_order() {
    let scratch = Scratch::new(KERNEL);
    let build = || scratch.build_without_clang();
    let original = digest(build().define("M", 1).define("N", 2));
    assert_eq!(digest(build().define("N", 2).define("M", 1)), original);
    assert_ne!(digest(build().define("M", 2).define("N", 1)), original);
}

/// Users commit bundles. If a change to offload changed this value, all of theirs would be stale.
#[test]
fn the_digest_of_a_source_never_changes() {
    let scratch = Scratch::new(KERNEL);
    assert_eq!(
        digest(scratch.build_without_clang().define("N", 1)),
        "9020f45b8209fd48"
    );
}

#[test]
fn a_bundle_of_another_source_fails_the_build() {
    let scratch = Scratch::new(KERNEL);
    let entry = Entry {
        triple: "nvptx64-nvidia-cuda",
        arch: "sm_60",
        bytes: b".version 7.0\n.target sm_60\n.entry k() { ret; }",
    };
    let bundle = bundle::write_with_digest(&[entry], &digest(scratch.build_without_clang()));
    let build = scratch
        .build()
        .prebuilt(scratch.write("k.bundle", bundle.unwrap()));
    build.compile().unwrap();

    scratch.write("kernel.c", "#include <offload.h>\nKERNEL(k, int added) {}");
    let error = build.compile().unwrap_err().to_string();
    assert!(
        error.contains("k.bundle is stale") && error.contains("gpu_images"),
        "{error}"
    );
}

#[test]
fn a_bundle_from_0_11_still_builds_and_loads() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let old = root.join("tests/inputs/saxpy-0.11.bundle");
    let scratch = Scratch::new("");
    let source = fs::read(root.join("../offload-kernels/kernels/saxpy.c"));
    scratch.write("kernel.c", source.unwrap());
    scratch.build().prebuilt(&old).compile().unwrap();

    let embedded = fs::read(scratch.path("out dir/kernel.offload/bundle.bin")).unwrap();
    assert_eq!(embedded, fs::read(old).unwrap());
    let images = offload_image::inspect(&embedded).unwrap();
    assert_eq!(images.len(), 12);
    assert!(images.iter().all(|image| image.kernel("saxpy").is_some()));
}
