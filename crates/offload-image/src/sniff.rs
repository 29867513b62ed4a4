//! Tells formats apart by their first bytes.

use crate::Format;

pub(crate) const EM_CUDA: u16 = 190;
const EM_INTELGT: u16 = 205;
const EM_AMDGPU: u16 = 224;
/// The ELF types of Intel's two binary formats: OpenCL's container and zebin.
const ET_INTEL: [u16; 2] = [0xff04, 0xff12];

pub(crate) const OFFLOAD_BINARY_MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub(crate) const CLANG_BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(crate) const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
pub(crate) const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

pub(crate) fn is_bundle(bytes: &[u8]) -> bool {
    [
        OFFLOAD_BINARY_MAGIC,
        CLANG_BUNDLE_MAGIC,
        COMPRESSED_BUNDLE_MAGIC,
    ]
    .iter()
    .any(|magic| bytes.starts_with(magic))
}

/// The format that `bytes` claim to have.
pub(crate) fn format(bytes: &[u8]) -> Format {
    match bytes {
        [0x7f, b'E', b'L', b'F', ..] => elf_format(bytes),
        [0x50, 0xed, 0x55, 0xba, ..] => Format::Fatbin,
        [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..] => Format::Spirv,
        [b'B', b'C', 0xc0, 0xde, ..] => Format::LlvmBitcode,
        _ if is_ocloc_archive(bytes) => Format::IntelNative,
        _ if starts_like_ptx(bytes) => Format::Ptx,
        _ => Format::Other,
    }
}

fn elf_format(bytes: &[u8]) -> Format {
    let Some(&[k0, k1, m0, m1]) = bytes.get(16..20) else {
        return Format::Other;
    };
    match u16::from_le_bytes([m0, m1]) {
        EM_CUDA => Format::Cubin,
        EM_AMDGPU => Format::Amdgpu,
        EM_INTELGT => Format::IntelNative,
        _ if ET_INTEL.contains(&u16::from_le_bytes([k0, k1])) => Format::IntelNative,
        _ => Format::Other,
    }
}

/// Its first member is padding, or is named after a pointer size. A host library's is not.
pub(crate) fn is_ocloc_archive(bytes: &[u8]) -> bool {
    matches!(
        bytes.strip_prefix(ARCHIVE_MAGIC),
        Some([b'p', b'a', b'd', b'_', ..] | [b'6', b'4', b'.', ..] | [b'3', b'2', b'.', ..])
    )
}

/// PTX opens with a comment, a line marker or `.version`. Only printable ASCII is looked at, which
/// sees past a byte order mark and through UTF-16.
fn starts_like_ptx(bytes: &[u8]) -> bool {
    let mut text = bytes
        .iter()
        .take(1 << 16)
        .filter(|byte| byte.is_ascii_graphic());
    matches!(
        (text.next(), text.next()),
        (Some(b'/'), Some(b'/' | b'*'))
            | (Some(b'#'), Some(b'l' | b'0'..=b'9'))
            | (Some(b'.'), Some(b'v'))
    )
}
