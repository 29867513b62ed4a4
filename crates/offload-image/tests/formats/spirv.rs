use offload_image::ErrorKind::{Incompatible, Malformed, Unsupported};
use offload_image::ParamKind::{Integer, Pointer, SharedPointer, Value};
use offload_image::spirv::{self, Capability};
use offload_image::{Format, inspect};

use crate::fixture::{assert_refused, find, globals, image, pack, params, patched};

/// Where the first instruction with `opcode` starts.
fn instruction(module: &[u8], opcode: u16) -> usize {
    let half = |at: usize| u16::from_le_bytes([module[at], module[at + 1]]);
    let mut at = 20;
    while half(at) != opcode {
        at += 4 * usize::from(half(at + 2));
    }
    at
}

#[test]
fn reads_what_clang_writes() {
    let file = image("kernels.spv");
    let spirv::Selected {
        description,
        details,
        bytes,
        ..
    } = spirv::select(&file, (1, 2)).unwrap();
    assert_eq!(*bytes, file);
    assert_eq!(description.to_string(), "SPIR-V 1.2 for spirv64");
    assert_eq!(
        params(&description, "mixed"),
        [
            (1, None, Integer),
            (24, None, Value),
            (2, None, Integer),
            (8, None, Integer),
            (8, None, Pointer)
        ]
    );
    assert_eq!(
        globals(&description),
        [("counter", 4, true), ("table", 16, false)]
    );
    assert!(details.capabilities.contains(&Capability::FLOAT64));
}

#[test]
fn reads_what_intels_compiler_writes() {
    let file = image("group.spv");
    let selected = spirv::select(&file, (1, 4)).unwrap();
    // A vector of three is padded to four, and a packed struct is not padded at all.
    assert_eq!(
        params(&selected.description, "stage"),
        [
            (8, None, Pointer),
            (8, None, SharedPointer),
            (16, None, Value),
            (5, None, Value)
        ]
    );
    assert!(!selected.details.capabilities.contains(&Capability::FLOAT64));
}

#[test]
fn reads_constants_linkage_and_decoration_groups() {
    let file = image("linked.spv");
    let spirv::Selected {
        description,
        details,
        ..
    } = spirv::select(&file, (1, 4)).unwrap();
    let constants: Vec<_> = details
        .spec_constants
        .iter()
        .map(|c| (c.id, c.size))
        .collect();
    assert_eq!(constants, [(3, 1), (7, 8)]);
    assert_eq!(details.imports, ["needed"]);
    assert_eq!(details.exports, ["offered"]);
    assert_eq!(params(&description, "apply"), [(16, None, Value)]);
}

#[test]
fn the_newest_version_that_fits_wins() {
    let file = pack(&["group.zebin", "kernels.spv", "linked.spv"].map(image));
    for (max, expected) in [
        ((1, 6), Some((1, 4))),
        ((1, 3), Some((1, 2))),
        ((1, 1), None),
    ] {
        assert_eq!(
            spirv::select(&file, max).unwrap().description.version,
            expected
        );
    }
    assert_refused(
        spirv::select(&image("linked.spv"), (1, 2)),
        Incompatible,
        &["1.4", "1.2"],
    );
}

#[test]
fn a_shader_is_called_one() {
    assert_refused(
        spirv::select(&image("shader.spv"), (1, 6)),
        Unsupported,
        &["Vulkan"],
    );
}

#[test]
fn corrupt_instructions_are_refused() {
    let module = image("kernels.spv");
    let word = |opcode, index: usize| instruction(&module, opcode) + 4 * index;
    let read = |at: usize| u32::from_le_bytes(module[at..at + 4].try_into().unwrap());
    let (float, pointer, label) = (read(word(22, 1)), read(word(32, 1)), read(word(248, 1)));
    for (at, value, cause) in [
        (12, 3, "bound"),
        (word(17, 0), 17, "claims 0 words"),
        (word(17, 1), 999, "unknown value"),
        (word(15, 2), float, "opcode 54"),
        (word(21, 1), float, "defined twice"),
        (word(21, 2), 33, "width"),
        (word(32, 3), pointer, "not declared"),
        (word(55, 1), pointer, "does not match"),
        (word(61, 3), 150_000, "never defined"),
        (word(61, 3), label, "not a value"),
        (word(61, 4), 0x40, "memory operands"),
        (word(61, 5), 3, "memory operands"),
        (word(71, 3), 99, "unknown value"),
        (word(71, 2), 22, "number of operands"),
        (word(59, 4), read(word(59, 2)), "own initializer"),
        (word(128, 0), 5 << 16 | 144, "only a shader"),
        (word(61, 3), read(word(67, 2)), "not computed yet"),
        (word(245, 4), label, "branch to it"),
        (word(128, 1), float, "wrong type"),
        (word(249, 1), float, "opcode 248"),
        (word(253, 0), 1 << 16, "cannot stand here"),
        (word(12, 4), 9999, "extended instruction"),
    ] {
        let corrupt = patched(module.clone(), at, &u32::to_le_bytes(value));
        assert_refused(inspect(&corrupt), Malformed, &[cause]);
    }
}

#[test]
fn native_binaries_pass_only_when_whole() {
    for name in ["group.intel", "group.zebin"] {
        let file = image(name);
        let description = spirv::validate_native(&file).unwrap();
        assert_eq!(
            (description.format, description.complete),
            (Format::IntelNative, false)
        );
        assert_refused(
            spirv::validate_native(&file[..file.len() / 2]),
            Malformed,
            &["truncated"],
        );
    }
    assert!(
        spirv::validate_native(&image("group.zebin"))
            .unwrap()
            .kernel("stage")
            .is_some()
    );
    assert_refused(
        spirv::validate_native(&image("group.hsaco")),
        Malformed,
        &["ELF header"],
    );
}

#[test]
fn oclocs_archive_goes_to_the_driver_whole() {
    let file = image("group.ar");
    let listed = inspect(&file).unwrap();
    assert_eq!(
        listed.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "Intel native binary for 12.0.0",
            "Intel native binary for 9.0.9"
        ]
    );
    let selected = spirv::select(&file, (1, 2)).unwrap();
    assert_eq!(selected.description.format, Format::IntelNative);
    assert_eq!(*selected.bytes, file);

    // An archive has no count, so it can be cut after its first binary, and nowhere else.
    let survivors = (0..file.len()).filter_map(|length| inspect(&file[..length]).ok());
    assert_eq!(survivors.map(|it| it.len()).collect::<Vec<_>>(), [1]);
    let binary = find(&file, b"\x7fELF");
    for (at, cause) in [(binary + 41, "64.12.0.0"), (binary - 12, "header")] {
        let corrupt = patched(file.clone(), at, &[0xf0]);
        assert_refused(spirv::select(&corrupt, (1, 2)), Malformed, &[cause]);
    }
    let library = patched(file, 8, b"main.o/");
    assert_refused(inspect(&library), Malformed, &["not a GPU image"]);
}
