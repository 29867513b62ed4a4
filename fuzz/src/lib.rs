//! What must hold for any input, beyond not panicking.
//!
//! Whatever a `select` hands to a driver must itself pass, unchanged and with the same contents.

use offload_image::{amdgpu, cuda, spirv};

pub fn check_cuda(bytes: &[u8]) {
    for sm in [(7, 5), (9, 0), (12, 0)] {
        if let Ok(first) = cuda::select(bytes, sm) {
            let again = cuda::select(&first.bytes, sm).unwrap();
            assert_eq!(first.bytes, again.bytes);
            assert_eq!(first.description, again.description);
            if first.description.format == offload_image::Format::Ptx {
                let text = std::ffi::CStr::from_bytes_with_nul(&first.bytes).unwrap();
                assert!(text.to_bytes().is_ascii());
            }
            return;
        }
    }
}

pub fn check_spirv(bytes: &[u8]) {
    if let Ok(first) = spirv::select(bytes, (1, 4)) {
        let again = spirv::select(&first.bytes, (1, 4)).unwrap();
        assert_eq!(first.description, again.description);
        assert_eq!(first.details, again.details);
    }
}

pub fn check_amdgpu(bytes: &[u8]) {
    let isas = ["gfx90a:sramecc+:xnack-", "gfx942", "gfx1030", "gfx1100"];
    if let Ok(first) = amdgpu::select(bytes, &isas) {
        let again = amdgpu::select(&first.bytes, &isas).unwrap();
        assert_eq!(first.kernels, again.kernels);
        for kernel in &first.kernels {
            let explicit = kernel.params.iter().map(|p| p.offset.unwrap() + p.size);
            let hidden = kernel.hidden.iter().map(|arg| arg.offset + arg.size);
            assert!(explicit.chain(hidden).all(|end| end <= kernel.kernarg_size));
        }
    }
}

pub fn check_bundle(bytes: &[u8]) {
    let _ = offload_image::inspect(bytes);
    check_cuda(bytes);
    check_spirv(bytes);
    check_amdgpu(bytes);
}
