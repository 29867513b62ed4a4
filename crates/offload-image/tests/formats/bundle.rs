use offload_image::ErrorKind::{Incompatible, Malformed, TooLarge};
use offload_image::bundle::{self, Entry};
use offload_image::{Format, amdgpu, cuda, inspect, limits, spirv};

use crate::fixture::{assert_refused, image, pack, patched};

fn listed(file: &[u8]) -> Vec<String> {
    inspect(file)
        .unwrap()
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn each_backend_finds_its_image_in_llvms_offload_binary() {
    let file = image("llvm.offload");
    assert_eq!(
        *cuda::select(&file, (8, 0)).unwrap().bytes,
        [image("kernels.ptx"), vec![0]].concat()
    );
    assert_eq!(
        *spirv::select(&file, (1, 2)).unwrap().bytes,
        image("kernels.spv")
    );
    assert_eq!(
        *amdgpu::select(&file, &["gfx90a"]).unwrap().bytes,
        image("gfx90a-v4.hsaco")
    );
}

#[test]
fn clang_bundles_read_the_same_compressed_or_not() {
    // Version 1 is version 2 without the total size.
    let version_2 = image("hip-v2.ccob");
    let version_1 = [b"CCOB\x01\0\x01\0", &version_2[12..]].concat();
    for file in [
        image("hip.bundle"),
        version_1,
        version_2,
        image("hip-v3.ccob"),
    ] {
        assert_eq!(
            listed(&file),
            [
                "AMDGPU code object v5 for gfx90a:xnack-",
                "AMDGPU code object v6 for gfx11-generic"
            ]
        );
        let selected = amdgpu::select(&file, &["gfx1101"]).unwrap();
        assert_eq!(*selected.bytes, image("gfx11-generic.hsaco"));
    }
}

#[test]
fn bundles_may_be_joined_with_padding() {
    let file = [
        image("hip-v3.ccob"),
        vec![0; 4093],
        image("hip.bundle"),
        image("llvm.offload"),
    ];
    assert_eq!(listed(&file.concat()).len(), 7);
}

#[test]
fn with_no_match_the_error_lists_the_file_and_the_device() {
    assert_refused(
        cuda::select(&image("llvm.offload"), (6, 1)),
        Incompatible,
        &[
            "PTX 7.0 for sm_75",
            "SPIR-V 1.2",
            "v4 for gfx90a",
            "takes PTX for sm_61",
        ],
    );
    assert_refused(
        spirv::select(&image("kernels.ptx"), (1, 4)),
        Incompatible,
        &["PTX", "SPIR-V"],
    );
}

#[test]
fn bitcode_is_listed_by_its_label_and_never_chosen() {
    let entry = Entry {
        triple: "nvptx64-nvidia-cuda",
        arch: "sm_80",
        bytes: b"BC\xc0\xde",
    };
    let file = bundle::write(&[entry]).unwrap();
    assert_eq!(inspect(&file).unwrap()[0].format, Format::LlvmBitcode);
    assert_refused(
        cuda::select(&file, (8, 0)),
        Incompatible,
        &["LLVM bitcode for sm_80"],
    );
    assert_refused(
        bundle::write(&[Entry {
            arch: "sm\0",
            ..entry
        }]),
        Malformed,
        &["NUL"],
    );
}

#[test]
fn a_source_digest_travels_with_each_image() {
    let ptx = image("kernels.ptx");
    let entries = [Entry {
        triple: "nvptx64-nvidia-cuda",
        arch: "sm_75",
        bytes: &ptx,
    }; 2];
    let file = bundle::write_with_digest(&entries, "0123").unwrap();
    assert_eq!(bundle::source_digests(&file).unwrap(), [b"0123"; 2]);
    assert_eq!(listed(&file), ["PTX 7.0 for sm_75"; 2]);
    assert_refused(bundle::source_digests(&file[..100]), Malformed, &["record"]);
    for name in ["llvm.offload", "hip.bundle", "kernels.ptx"] {
        assert!(bundle::source_digests(&image(name)).unwrap().is_empty());
    }
}

#[test]
fn a_malformed_image_spoils_its_bundle() {
    let file = pack(&[
        &image("kernels.ptx")[..],
        &image("kernels-sm_80.cubin")[..1000],
    ]);
    assert_refused(
        cuda::select(&file, (8, 0)),
        Malformed,
        &["bundled cubin", "truncated"],
    );
}

#[test]
fn a_wrong_checksum_is_refused() {
    assert_refused(
        inspect(&patched(image("hip-v3.ccob"), 24, &[0; 8])),
        Malformed,
        &["checksum"],
    );
}

#[test]
fn nesting_is_read_up_to_its_limit() {
    let file = (0..limits::BUNDLE_DEPTH).fold(image("kernels.ptx"), |inner, _| pack(&[inner]));
    assert_eq!(listed(&file), ["PTX 7.0 for sm_75"]);
    assert_refused(inspect(&pack(&[file])), TooLarge, &["nest"]);
}

#[test]
fn images_are_counted_up_to_their_limit() {
    let one = pack(&[b"data"]);
    assert_eq!(
        inspect(&one.repeat(limits::IMAGES)).unwrap().len(),
        limits::IMAGES
    );
    assert_refused(
        inspect(&one.repeat(limits::IMAGES + 1)),
        TooLarge,
        &["65536 images"],
    );
}

#[test]
fn sizes_past_their_limits_are_refused_unread() {
    let claim = (limits::DECOMPRESSED_SIZE as u64 + 1).to_le_bytes();
    assert_refused(
        inspect(&patched(image("hip-v3.ccob"), 16, &claim)),
        TooLarge,
        &["expands"],
    );
    // Zeroed pages take no memory until they are touched.
    assert_refused(
        inspect(&vec![0; limits::FILE_SIZE + 1]),
        TooLarge,
        &["limit"],
    );
}

#[test]
fn tables_that_reuse_the_same_bytes_are_refused() {
    let mut clang = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    clang.extend(
        [2_u64, 80, 8, 0, 80, 8, 0, 1]
            .into_iter()
            .flat_map(u64::to_le_bytes),
    );
    assert_refused(inspect(&clang), Malformed, &["overlap"]);

    // A thousand string pairs, all naming one long string that follows them.
    let (pairs_at, string_at) = (pack(&[b""]).len(), pack(&[b""]).len() + 16_000);
    let image = [
        (string_at as u64).to_le_bytes().repeat(2000),
        vec![b'x'; 10_000],
        vec![0],
    ];
    let table = [pairs_at as u64, 1000].map(u64::to_le_bytes).concat();
    assert_refused(
        inspect(&patched(pack(&[image.concat()]), 40, &table)),
        TooLarge,
        &["same data"],
    );
}

/// An OffloadBinary of version 2, laid out as LLVM writes it: the header, the entries, their
/// strings with a length for each value, and the images with no padding between them.
fn version_2(images: &[(&str, &[u8])]) -> Vec<u8> {
    let wide = |numbers: &[usize]| {
        Vec::from_iter(numbers.iter().flat_map(|&it| (it as u64).to_le_bytes()))
    };
    let pairs_at = 32 + 40 * images.len();
    let tail_at = pairs_at + 24 * images.len();
    let (mut entries, mut pairs, mut tail) = (Vec::new(), Vec::new(), b"arch\0".to_vec());
    for (arch, bytes) in images {
        let at = tail_at + tail.len();
        entries.extend(wide(&[
            0,
            pairs_at + pairs.len(),
            1,
            at + arch.len(),
            bytes.len(),
        ]));
        pairs.extend(wide(&[tail_at, at, arch.len()]));
        tail.extend([arch.as_bytes(), bytes].concat());
    }
    let header = wide(&[tail_at + tail.len(), 32, images.len()]);
    [
        b"\x10\xff\x10\xad\x02\0\0\0".to_vec(),
        header,
        entries,
        pairs,
        tail,
    ]
    .concat()
}

#[test]
fn a_record_of_version_2_holds_several_images() {
    let (ptx, cubin) = (image("kernels.ptx"), image("kernels-sm_80.cubin"));
    let file = version_2(&[
        ("", &ptx),
        ("only metadata", b""),
        ("", &cubin),
        ("host", b"x86"),
    ]);
    let expected = [
        "PTX 7.0 for sm_75",
        "cubin for sm_80",
        "other data for host",
    ];
    assert_eq!(listed(&file), expected);
    assert_eq!(*cuda::select(&file, (8, 0)).unwrap().bytes, cubin);
    assert_eq!(listed(&[&file[..], &pack(&[&ptx])].concat()).len(), 4);

    assert!((0..file.len()).all(|length| inspect(&file[..length]).is_err()));
    let size_of_first = 32 + 32;
    for (offset, number, kind, cause) in [
        (24, 0, Malformed, "no entries"),
        (24, 1 << 20, TooLarge, "limit"),
        (size_of_first, ptx.len() + cubin.len(), Malformed, "overlap"),
    ] {
        let corrupt = patched(file.clone(), offset, &(number as u64).to_le_bytes());
        assert_refused(inspect(&corrupt), kind, &[cause]);
    }
}
