use offload_image::ErrorKind::{Incompatible, Malformed};
use offload_image::{Format, cuda, inspect};

use crate::fixture::{
    assert_refused, globals, image, pack, params, patched, section_header, u64_at,
};

#[test]
fn a_cubin_agrees_with_the_ptx_that_it_came_from() {
    for (cubin, ptx, target) in [
        ("kernels-sm_80.cubin", "kernels.ptx", "sm_80"),
        ("kernels-sm_90a.cubin", "kernels.ptx", "sm_90a"),
        ("kernels-sm_120.cubin", "kernels.ptx", "sm_120"),
        ("library.cubin", "library.ptx", "sm_75"),
    ] {
        let cubin = inspect(&image(cubin)).unwrap().remove(0);
        let ptx = inspect(&image(ptx)).unwrap().remove(0);
        assert_eq!((cubin.format, &*cubin.target), (Format::Cubin, target));
        assert_eq!(globals(&cubin), globals(&ptx));
        assert_eq!(cubin.kernels.len(), ptx.kernels.len());
        for kernel in &ptx.kernels {
            let layout = |image| params(image, &kernel.name).into_iter().map(|p| (p.0, p.1));
            assert!(
                layout(&cubin).eq(layout(&ptx)),
                "{} on {target}",
                kernel.name
            );
        }
    }
}

#[test]
fn the_closest_cubin_wins_and_ptx_covers_the_rest() {
    let names = [
        "kernels.ptx",
        "kernels-sm_80.cubin",
        "kernels-sm_86.cubin",
        "kernels-sm_90a.cubin",
    ];
    let file = pack(&names.map(image));
    for (sm, expected) in [
        ((7, 5), "PTX 7.0 for sm_75"),
        ((8, 0), "cubin for sm_80"),
        ((8, 9), "cubin for sm_86"),
        ((9, 0), "cubin for sm_90a"),
        ((9, 1), "PTX 7.0 for sm_75"),
        ((12, 0), "PTX 7.0 for sm_75"),
    ] {
        assert_eq!(
            cuda::select(&file, sm).unwrap().description.to_string(),
            expected
        );
    }
    assert_eq!(
        *cuda::select(&file, (8, 6)).unwrap().bytes,
        image("kernels-sm_86.cubin")
    );
}

#[test]
fn a_fatbin_goes_to_the_driver_whole() {
    let file = image("plain.fatbin");
    for (sm, target) in [((9, 0), "sm_90a"), ((8, 6), "sm_75")] {
        let selected = cuda::select(&file, sm).unwrap();
        assert_eq!(*selected.bytes, file);
        let description = selected.description;
        assert_eq!(
            (description.format, &*description.target),
            (Format::Fatbin, target)
        );
        assert!(description.complete);
        assert_eq!(params(&description, "saxpy").len(), 4);
    }
    assert_refused(
        cuda::select(&file, (7, 0)),
        Incompatible,
        &["sm_90a", "sm_75", "sm_70"],
    );
}

#[test]
fn a_compressed_fatbin_tells_only_its_targets() {
    let file = image("compressed.fatbin");
    let listed: Vec<_> = inspect(&file)
        .unwrap()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(listed, ["cubin for sm_90a", "PTX 7.0 for sm_75"]);
    assert!(!cuda::select(&file, (9, 0)).unwrap().description.complete);
}

#[test]
fn nothing_may_point_outside_the_bytes() {
    let cubin = image("kernels-sm_80.cubin");
    let symbols = section_header(&cubin, 2);
    let first_symbol = u64_at(&cubin, symbols + 24) + 24;
    let relocation = u64_at(&cubin, section_header(&cubin, 9) + 24);
    for (offset, cause) in [
        (32, "segment table"),
        (40, "section table"),
        (u64_at(&cubin, 32) + 8, "a segment"),
        (symbols + 24, "a section"),
        (symbols + 32, "a section"),
        (symbols + 40, "no section"),
        (first_symbol, "name"),
        (first_symbol + 6, "no section"),
        (relocation, "patches"),
        (relocation + 12, "symbol"),
    ] {
        assert_refused(
            inspect(&patched(cubin.clone(), offset, &[0xf0, 0xf0])),
            Malformed,
            &[cause],
        );
    }
    let fatbin = image("compressed.fatbin");
    for (offset, cause) in [
        (8, "entries"),
        (20, "header"),
        (24, "image"),
        (32, "compressed"),
    ] {
        assert_refused(
            inspect(&patched(fatbin.clone(), offset, &[0xf0, 0xf0])),
            Malformed,
            &[cause],
        );
    }
}

#[test]
fn a_binary_at_an_odd_address_is_moved() {
    let cubin = image("kernels-sm_80.cubin");
    let shifted = [&[0], &cubin[..]].concat();
    let selected = cuda::select(&shifted[1..], (8, 0)).unwrap();
    assert_eq!(selected.bytes.as_ptr().addr() % 8, 0);
    assert_eq!(*selected.bytes, cubin);
}
