use offload_image::ErrorKind::{Incompatible, Malformed, TooLarge, Unsupported};
use offload_image::ParamKind::{Pointer, SharedPointer, Value};
use offload_image::amdgpu::{self, HiddenKind, Support};
use offload_image::inspect;

use crate::fixture::{assert_refused, find, globals, image, pack, params, patched};

const MI200: [&str; 1] = ["amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"];

#[test]
fn reads_every_supported_version() {
    for (name, expected) in [
        ("gfx90a-v4.hsaco", "AMDGPU code object v4 for gfx90a"),
        (
            "gfx90a-xnack-off.hsaco",
            "AMDGPU code object v5 for gfx90a:xnack-",
        ),
        ("gfx1100-v6.hsaco", "AMDGPU code object v6 for gfx1100"),
    ] {
        let object = inspect(&image(name)).unwrap().remove(0);
        assert_eq!(object.to_string(), expected);
        assert_eq!(
            params(&object, "saxpy"),
            [
                (4, Some(0), Value),
                (8, Some(8), Pointer),
                (8, Some(16), Pointer),
                (4, Some(24), Value)
            ]
        );
        assert_eq!(
            globals(&object),
            [("counter", 4, true), ("table", 16, false)]
        );
    }
}

#[test]
fn reads_what_a_dispatch_needs() {
    let file = image("group.hsaco");
    let selected = amdgpu::select(&file, &["gfx1030"]).unwrap();
    assert_eq!(
        params(&selected.description, "stage")[1],
        (4, Some(8), SharedPointer)
    );
    let kernel = &selected.kernels[0];
    assert_eq!(kernel.symbol, "stage.kd");
    assert_eq!((kernel.kernarg_size, kernel.kernarg_align), (296, 16));
    assert_eq!(
        (kernel.group_segment_size, kernel.shared_pointer_align),
        (256, 16)
    );
    assert_eq!(
        (kernel.private_segment_size, kernel.uses_dynamic_stack),
        (12, false)
    );
    assert_eq!(
        (kernel.max_flat_workgroup_size, kernel.wavefront_size),
        (64, 32)
    );
    assert_eq!(kernel.required_workgroup_size, Some([64, 1, 1]));
    for (kind, offset, size) in [
        (HiddenKind::BlockCount(0), 40, 4),
        (HiddenKind::GroupSize(1), 54, 2),
        (HiddenKind::Remainder(2), 62, 2),
        (HiddenKind::GlobalOffset(0), 80, 8),
        (HiddenKind::GridDims, 104, 2),
        (HiddenKind::DynamicLdsSize, 160, 4),
    ] {
        let arg = kernel.hidden.iter().find(|arg| arg.kind == kind).unwrap();
        assert_eq!((arg.offset, arg.size), (offset, size), "{kind:?}");
    }
    let recursive = image("recursive.hsaco");
    assert!(amdgpu::select(&recursive, &["gfx942"]).unwrap().kernels[0].uses_dynamic_stack);
}

#[test]
fn a_set_mode_must_match_and_an_open_one_matches_either() {
    let file = pack(&["gfx90a-v4.hsaco", "gfx90a-xnack-off.hsaco"].map(image));
    let pick = |isa| amdgpu::select(&file, &[isa]).unwrap().description.target;
    assert_eq!(pick(MI200[0]), "gfx90a:xnack-");
    assert_eq!(pick("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack+"), "gfx90a");
    assert_refused(
        amdgpu::select(&image("gfx90a-xnack-off.hsaco"), &["gfx90a:xnack+"]),
        Incompatible,
        &["gfx90a:xnack-", "gfx90a:xnack+"],
    );
}

#[test]
fn another_processor_gets_an_error_that_names_both() {
    assert_refused(
        amdgpu::select(&image("group.hsaco"), &MI200),
        Incompatible,
        &["gfx1030", "gfx90a"],
    );
}

#[test]
fn generic_code_covers_its_family_but_comes_second() {
    let file = pack(&["gfx11-generic.hsaco", "gfx1100-v6.hsaco"].map(image));
    let pick = |isa| amdgpu::select(&file, &[isa]).map(|selected| selected.description.target);
    assert_eq!(pick("gfx1100").unwrap(), "gfx1100");
    assert_eq!(pick("gfx1151").unwrap(), "gfx11-generic");
    assert_eq!(
        pick("amdgcn-amd-amdhsa--gfx11-generic").unwrap(),
        "gfx11-generic"
    );
    assert_refused(pick("gfx1200"), Incompatible, &["gfx11-generic", "gfx1200"]);
}

#[test]
fn a_runtime_can_exclude_what_it_rejects() {
    let file = pack(&["gfx11-generic.hsaco", "gfx1100-v6.hsaco"].map(image));
    let specific = Support::default().generic_targets(false);
    assert_refused(
        amdgpu::select_with(&file, &["gfx1151"], specific),
        Incompatible,
        &["no generic"],
    );
    let old = Support::default().max_version(5);
    assert_refused(
        amdgpu::select_with(&file, &["gfx1100"], old),
        Incompatible,
        &["v6", "up to v5"],
    );
}

#[test]
fn an_unsupported_object_is_passed_over_only_in_a_bundle() {
    let version_3 = patched(image("gfx90a-v4.hsaco"), 8, &[1]);
    assert_refused(
        amdgpu::select(&version_3, &MI200),
        Unsupported,
        &["version 3"],
    );
    assert_refused(
        amdgpu::select(&pack(&[&version_3]), &MI200),
        Incompatible,
        &["version 3"],
    );
    let file = pack(&[version_3, image("gfx90a-v4.hsaco")]);
    assert_eq!(
        amdgpu::select(&file, &MI200).unwrap().description.version,
        Some((4, 0))
    );
}

#[test]
fn corrupt_metadata_is_refused() {
    let file = image("group.hsaco");
    let after = |text: &[u8]| find(&file, text) + text.len();
    for (at, patch, cause) in [
        (after(b".offset"), &[9][..], "overlap"),
        (after(b".kernarg_segment_size") + 1, &[0, 8], "overrun"),
        (
            after(b".kernarg_segment_align"),
            &[12],
            "kernarg_segment_align",
        ),
        (after(b".symbol") + 1, b"x", "no descriptor"),
        (after(b".wavefront_siz"), b"x", "missing"),
        (after(b"AMDGP"), b"X", "does not describe"),
    ] {
        assert_refused(
            inspect(&patched(file.clone(), at, patch)),
            Malformed,
            &[cause],
        );
    }
    let arrays_in_arrays = patched(file.clone(), after(b"AMDGPU\0\0"), &[0x91; 1000]);
    assert_refused(inspect(&arrays_in_arrays), TooLarge, &["32 levels"]);
}
