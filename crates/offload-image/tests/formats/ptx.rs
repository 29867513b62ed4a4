use std::borrow::Cow;

use offload_image::ErrorKind::{Incompatible, Malformed, Unsupported};
use offload_image::ParamKind::{Float, Integer, IntegerOrPointer, Pointer, Value};
use offload_image::{Description, cuda, inspect};

use crate::fixture::{assert_refused, globals, image, params};

const HEAD: &str = ".version 8.0\n.target sm_75\n.address_size 64\n";

fn describe(body: &str) -> Description {
    inspect(format!("{HEAD}{body}").as_bytes())
        .unwrap()
        .remove(0)
}

#[test]
fn reads_what_clang_writes() {
    let ptx = cuda::select(&image("kernels.ptx"), (7, 5))
        .unwrap()
        .description;
    assert_eq!(ptx.to_string(), "PTX 7.0 for sm_75");
    assert!(ptx.complete);
    assert_eq!(
        params(&ptx, "mixed"),
        [
            (1, Some(0), Integer),
            (24, Some(8), Value),
            (2, Some(32), Integer),
            (8, Some(40), IntegerOrPointer),
            (8, Some(48), Pointer),
        ]
    );
    assert_eq!(params(&ptx, "count"), []);
    assert_eq!(globals(&ptx), [("counter", 4, true), ("table", 16, false)]);
}

#[test]
fn reads_what_nvrtc_writes() {
    let ptx = inspect(&image("library.ptx")).unwrap().remove(0);
    assert_eq!(ptx.kernels.len(), 2, "device functions are not kernels");
    assert_eq!(
        params(&ptx, "report"),
        [
            (1, Some(0), Integer),
            (16, Some(16), Value),
            (8, Some(32), IntegerOrPointer)
        ]
    );
    assert_eq!(
        globals(&ptx),
        [
            ("$str", 11, true),
            ("hits", 12, true),
            ("scale", 16, false),
            ("total", 8, true)
        ]
    );
}

#[test]
fn reads_the_style_of_triton() {
    let ptx = inspect(include_bytes!("../fixtures/tile.txt"))
        .unwrap()
        .remove(0);
    assert_eq!(ptx.to_string(), "PTX 8.7 for sm_90a");
    assert_eq!(
        params(&ptx, "tile"),
        [
            (8, Some(0), Pointer),
            (128, None, Value),
            (4, None, Float),
            (8, None, Pointer)
        ]
    );
    assert_eq!(globals(&ptx), [("printfFormat_0", 4, true)]);
}

#[test]
fn reads_declarations_as_people_write_them() {
    let ptx = describe(
        ".global .u32 a, b[2][0x3] = {{1, 2, 3}, {4, 5, 6}};
         .const .v4 .f32 c[] = {{0.0, 0.0, 0.0, 0.0}, {1.0, 1.0, 1.0, 1.0}};
         .extern .global .u32 elsewhere;
         .global .texref texture;
         /* .entry hidden() { ret; } */
         .entry later(.param .u32 n);
         .entry bare { ret; }
         .entry later(.param .u32 n) .maxntid 64 .pragma \"nounroll\"; { ret; }
         .entry textured(.param .texref t) { ret; }",
    );
    assert_eq!(
        globals(&ptx),
        [("a", 4, true), ("b", 24, true), ("c", 32, false)]
    );
    let names: Vec<_> = ptx.kernels.iter().map(|kernel| &kernel.name).collect();
    assert_eq!(names, ["bare", "later", "textured"]);
    assert_eq!(ptx.kernels[2].params, None);
}

#[test]
fn takes_what_ptxas_takes() {
    for (text, is_taken) in crate::declarations::modules() {
        match inspect(text.as_bytes()) {
            Ok(images) => assert!(is_taken && images[0].kernel("k").is_some(), "{text}"),
            Err(error) => assert!(!is_taken, "{text}{error}"),
        }
    }
    inspect(format!("# 1 \"preprocessed.cu\"\n{HEAD}").as_bytes()).unwrap();
}

#[test]
fn a_prototype_without_a_semicolon_hides_no_variable() {
    let ptx = describe(".extern .func f()\n.global .u32 x;");
    assert_eq!(globals(&ptx), [("x", 4, true)]);
}

#[test]
fn what_a_later_version_adds_is_left_to_the_driver() {
    let head = ".version 9.3\n.target sm_90\n";
    let text = format!(
        "{head}.novel 1, \"x\"\n.global .u32 x; .novel {{ .entry hidden }} .novel(2);
         .entry k(.param .u64 p) .language \"ptx\" {{ ret; }}"
    );
    let ptx = inspect(text.as_bytes()).unwrap().remove(0);
    assert_eq!(params(&ptx, "k"), [(8, Some(0), IntegerOrPointer)]);
    assert_eq!(globals(&ptx), [("x", 4, true)]);
    assert!(ptx.complete && ptx.kernels.len() == 1);

    let text = format!("{head}.global .b256 y; .entry k(.param .b256 a) {{ ret; }}");
    let ptx = inspect(text.as_bytes()).unwrap().remove(0);
    assert!(!ptx.complete && ptx.kernels[0].params.is_none());
    let cut = format!("{head}.ent");
    assert_refused(inspect(cut.as_bytes()), Malformed, &["truncated"]);
}

#[test]
fn parameters_inside_the_body_are_not_known() {
    let text = b".version 1.3 .target sm_13 .entry k { .param .u32 n; exit; }";
    assert_eq!(inspect(text).unwrap()[0].kernels[0].params, None);
}

#[test]
fn the_offset_of_a_tensor_map_depends_on_the_device() {
    let text = ".version 7.0 .target sm_60 .entry k(.param .u32 n, .param .align 128 .b8 map[128]) { ret; }";
    for (sm, offset) in [((6, 1), 128), ((8, 6), 32), ((9, 0), 112), ((12, 0), 128)] {
        let ptx = cuda::select(text.as_bytes(), sm).unwrap().description;
        assert_eq!(params(&ptx, "k")[1], (128, Some(offset), Value));
    }
}

#[test]
fn every_way_of_saving_gives_the_driver_the_same_bytes() {
    let clean = String::from_utf8(image("kernels.ptx")).unwrap();
    let expected = cuda::select(clean.as_bytes(), (7, 5)).unwrap();
    assert_eq!(*expected.bytes, *format!("{clean}\0").as_bytes());
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let saved: [Vec<u8>; 8] = [
        format!("{clean}\0").into(),
        format!("{clean}\0\0\0\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace(' ', "\u{a0}").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("{marked}\0").into(),
        marked.into(),
    ];
    for (index, bytes) in saved.iter().enumerate() {
        let selected = cuda::select(bytes, (7, 5)).unwrap();
        assert_eq!(selected.bytes, expected.bytes, "variant {index}");
        assert_eq!(
            selected.description, expected.description,
            "variant {index}"
        );
    }
}

#[test]
fn comments_and_file_names_reach_the_driver_as_ascii() {
    let utf8 = format!("// Größe ≤ 4\n{HEAD}.file 1 \"größe.cu\"\n.entry k() {{ ret; }}");
    let latin1 = [b"// Gr\xf6\xdfe\n", HEAD.as_bytes(), b".entry k() { ret; }"].concat();
    for bytes in [utf8.as_bytes(), &latin1] {
        let selected = cuda::select(bytes, (7, 5)).unwrap();
        assert!(selected.bytes.is_ascii());
        assert_eq!(selected.description.kernels[0].name, "k");
    }
}

#[test]
fn text_that_is_ready_is_not_copied() {
    let text = format!("{HEAD}\0");
    assert!(matches!(
        cuda::select(text.as_bytes(), (7, 5)).unwrap().bytes,
        Cow::Borrowed(_)
    ));
}

#[test]
fn broken_text_is_refused_with_its_line() {
    for (body, words) in [
        (".entry k() {\n ret;", ["line 5", "truncated"]),
        (".entry k(.param .u32", ["line 4", "truncated"]),
        ("/* open", ["line 4", "comment"]),
        (
            ".global .u32 x\n.entry k() { ret; }",
            ["line 5", "`.entry`"],
        ),
        (".entry k(.param .u33 n) { ret; }", ["line 4", "`.u33`"]),
        (".entry größe() { ret; }", ["line 4", "character"]),
        (
            ".global .u64 x[0xffffffffffffffff];",
            ["line 4", "overflows"],
        ),
        (".bogus\n\n.entry k() { ret; }", ["line 4", "`.bogus`"]),
        ("\x1b[31m", ["line 4", "0x1b"]),
        ("hello", ["line 4", "`hello`"]),
        ("\0.entry k() { ret; }", ["PTX", "NUL"]),
    ] {
        assert_refused(
            inspect(format!("{HEAD}{body}").as_bytes()),
            Malformed,
            &words,
        );
    }
    assert_refused(inspect(b"// C\nint main() {}"), Malformed, &["`.version`"]);
    assert_refused(
        inspect(b".version 7.0 .target sm_75 .address_size 32"),
        Unsupported,
        &["32-bit"],
    );
}

#[test]
fn a_target_suffix_narrows_the_devices() {
    for (target, takers, others) in [
        ("sm_80", &[(8, 0), (8, 9), (12, 0)][..], &[(7, 5)][..]),
        ("sm_90a", &[(9, 0)], &[(8, 9), (10, 0)]),
        ("sm_100f", &[(10, 0), (10, 3)], &[(9, 0), (12, 0)]),
    ] {
        let text = format!(".version 9.0\n.target {target}\n");
        for &sm in takers {
            assert_eq!(
                cuda::select(text.as_bytes(), sm)
                    .unwrap()
                    .description
                    .target,
                target
            );
        }
        for &sm in others {
            let device = format!("sm_{}{}", sm.0, sm.1);
            assert_refused(
                cuda::select(text.as_bytes(), sm),
                Incompatible,
                &[target, &device],
            );
        }
    }
}
