use offload_image::ErrorKind::{Incompatible, Malformed, TooLarge};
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
fn a_compressed_fatbin_reads_as_a_plain_one() {
    let plain = image("plain.fatbin");
    let described = |file, sm| cuda::select(file, sm).unwrap().description;
    let ptx = |file| cuda::select(file, (9, 0)).unwrap().ptx((7, 5)).unwrap();
    assert!(ptx(&plain).unwrap().contains(".entry saxpy"));
    let files = ["compressed.fatbin", "lz4.fatbin"].map(image);
    for file in &files {
        assert_eq!(inspect(file).unwrap()[..2], inspect(&plain).unwrap());
        for sm in [(7, 5), (9, 0)] {
            assert_eq!(described(file, sm), described(&plain, sm));
        }
        assert_eq!(ptx(file), ptx(&plain));
    }
}

#[test]
fn images_that_are_compressed_as_one_are_read_one_by_one() {
    let file = image("concat.fatbin");
    let names = ["kernels.ptx", "kernels-sm_90a.cubin", "kernels-sm_80.cubin"];
    let alone = names.map(|name| inspect(&image(name)).unwrap().remove(0));
    assert_eq!(inspect(&file).unwrap(), alone);
    let selected = cuda::select(&file, (8, 6)).unwrap();
    assert_eq!(selected.description.to_string(), "fatbin for sm_80");
    assert_eq!(selected.description.kernels, alone[2].kernels);

    // The group follows the PTX. Its table starts with a count and a size.
    let group = 16 + usize::from(file[20]) + u64_at(&file, 24);
    let first_member = group + 64 + 8;
    for (offset, cause) in [(4, "its image"), (8, "overlap")] {
        let corrupt = patched(file.clone(), first_member + offset, &[0xf0, 0xf0]);
        assert_refused(inspect(&corrupt), Malformed, &[cause]);
    }
}

/// As `ptxas` 12.1 writes them.
#[test]
fn a_cubins_relocations_may_name_the_wrong_symbol_table() {
    let cubin = image("kernels-sm_80.cubin");
    let link = section_header(&cubin, 9) + 40;
    let mislinked = patched(cubin.clone(), link, &[5]);
    assert_eq!(inspect(&mislinked).unwrap(), inspect(&cubin).unwrap());
}

/// In the header of a fatbin's first entry.
const EXPANDED_SIZE: usize = 16 + 56;

#[test]
fn a_compressed_entry_must_expand_to_its_size() {
    for file in ["compressed.fatbin", "lz4.fatbin"].map(image) {
        let size = u64_at(&file, EXPANDED_SIZE) as u64;
        for (size, kind, cause) in [
            (size - 1, Malformed, "corrupt"),
            (size + 1, Malformed, "corrupt"),
            (1 << 30, Malformed, "too short"),
            (1 << 40, TooLarge, "limit"),
        ] {
            let file = patched(file.clone(), EXPANDED_SIZE, &size.to_le_bytes());
            assert_refused(inspect(&file), kind, &["entry 0", cause]);
            assert_refused(cuda::select(&file, (9, 0)), kind, &["entry 0", cause]);
        }
    }
}

#[test]
fn loading_expands_only_the_entry_for_the_device() {
    let file = patched(image("lz4.fatbin"), EXPANDED_SIZE, &[0xff, 0]);
    assert_refused(inspect(&file), Malformed, &["entry 0"]);
    assert!(cuda::select(&file, (7, 5)).unwrap().description.complete);
}

#[test]
fn a_fatbins_ptx_goes_alone_if_other_ptx_in_it_is_too_new() {
    let file = image("lz4.fatbin");
    for (sm, driver, expected) in [
        ((8, 6), (13, 0), "fatbin 9.0 for sm_80"),
        ((8, 6), (12, 9), "PTX 7.0 for sm_75"),
        ((9, 0), (12, 9), "fatbin for sm_90a"),
    ] {
        let selected = cuda::select_for_driver(&file, sm, driver).unwrap();
        assert_eq!(selected.description.to_string(), expected);
        let again = cuda::select(&selected.bytes, sm).unwrap();
        assert_eq!(again.description, selected.description);
    }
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

#[test]
fn a_group_size_is_required_unless_launches_give_a_placeholder() {
    let sizes = |image: &[u8]| {
        let image = inspect(image).unwrap().remove(0);
        ["required", "bounded", "clustered"].map(|it| image.kernel(it).unwrap().required_group_size)
    };
    let mut cubin = include_bytes!("../fixtures/images/group_sizes.cubin").to_vec();
    let expected = [Some([8, 2, 1]), None, None];
    assert_eq!(
        sizes(include_bytes!("../fixtures/group_sizes.txt")),
        expected
    );
    assert_eq!(sizes(&cubin), expected);

    while let Some(at) = cubin.windows(8).position(|word| word == b"FILE_LAU") {
        cubin[at] = b'T';
    }
    assert_eq!(sizes(&cubin), [None; 3]);
}
