//! What differs between the vendors' headers.

pub struct Vendor {
    /// Names the pin in `headers/packages.toml`, and the crate `KEY-sys`.
    pub key: &'static str,
    /// The vendor's main header, by which its include folder is recognised.
    pub header: &'static str,
    /// Our header in `headers/` that includes it.
    pub wrapper: &'static str,
    pub supports_windows: bool,
    /// The enum that functions return.
    pub status: &'static str,
    /// Constants of unnamed enums that start with one of these are further status codes.
    pub status_prefixes: &'static [&'static str],
    /// Whether the enum of this name holds bits.
    pub is_flags: fn(&str) -> bool,
    /// Whether the type of this name is left out.
    pub is_omitted: fn(&str) -> bool,
    pub extra: Extra,
}

/// What is taken from a second wrapper header.
pub enum Extra {
    None,
    /// These functions join the table.
    Functions {
        wrapper: &'static str,
        symbols: &'static [&'static str],
    },
    /// The types that the main header lacks go to their own file.
    Types {
        wrapper: &'static str,
        file: &'static str,
    },
}

pub const VENDORS: &[Vendor] = &[CUDA, NVRTC, ZE, HSA];

const CUDA: Vendor = Vendor {
    key: "cuda",
    header: "cuda.h",
    wrapper: "cuda_wrapper.h",
    supports_windows: true,
    status: "CUresult",
    status_prefixes: &[],
    is_flags: |name| {
        name.to_lowercase().ends_with("flags")
            || matches!(
                name,
                "CUatomicOperationCapability"
                    | "CUflushGPUDirectRDMAWritesOptions"
                    | "CUmemAllocationHandleType"
                    | "CUmemDecompressAlgorithm"
            )
    },
    is_omitted: |_| false,
    // The versions that were current in some release from 11.4 on. Still older ones stay out, so
    // that nobody calls `cuMemAlloc`, with its 32-bit pointers, in place of `cuMemAlloc_v2`.
    extra: Extra::Functions {
        wrapper: "cuda_older_wrapper.h",
        symbols: &[
            "cuCtxCreate_v2",
            "cuCtxCreate_v3",
            "cuDeviceGetUuid",
            "cuEventElapsedTime",
            "cuGetProcAddress",
            "cuGraphAddDependencies",
            "cuGraphAddKernelNode",
            "cuGraphAddNode",
            "cuGraphExecKernelNodeSetParams",
            "cuGraphExecUpdate",
            "cuGraphGetEdges",
            "cuGraphInstantiate_v2",
            "cuGraphKernelNodeGetParams",
            "cuGraphKernelNodeSetParams",
            "cuGraphNodeGetDependencies",
            "cuGraphNodeGetDependentNodes",
            "cuGraphRemoveDependencies",
            "cuMemAdvise",
            "cuMemPrefetchAsync",
            "cuMemcpy3DBatchAsync",
            "cuMemcpyBatchAsync",
            "cuStreamBatchMemOp",
            "cuStreamGetCaptureInfo",
            "cuStreamGetCaptureInfo_v2",
            "cuStreamUpdateCaptureDependencies",
            "cuStreamWaitValue32",
            "cuStreamWaitValue64",
            "cuStreamWriteValue32",
            "cuStreamWriteValue64",
        ],
    },
};

const NVRTC: Vendor = Vendor {
    key: "nvrtc",
    header: "nvrtc.h",
    wrapper: "nvrtc_wrapper.h",
    supports_windows: true,
    status: "nvrtcResult",
    status_prefixes: &[],
    is_flags: |_| false,
    is_omitted: |_| false,
    extra: Extra::None,
};

const ZE: Vendor = Vendor {
    key: "ze",
    header: "ze_api.h",
    wrapper: "ze_wrapper.h",
    supports_windows: true,
    status: "ze_result_t",
    status_prefixes: &[],
    is_flags: |name| name.ends_with("_flag_t"),
    // The tracing layer's types, which are more than half of the header. `_cb_params_t` belongs to
    // ray tracing.
    is_omitted: |name| {
        (name.ends_with("_params_t") && !name.ends_with("_cb_params_t"))
            || name.ends_with("_callbacks_t")
            || name.ends_with("Cb_t")
    },
    extra: Extra::Types {
        wrapper: "ze_ddi_wrapper.h",
        file: "src/generated/ddi.rs",
    },
};

const HSA: Vendor = Vendor {
    key: "hsa",
    header: "hsa.h",
    wrapper: "hsa_wrapper.h",
    supports_windows: false,
    status: "hsa_status_t",
    status_prefixes: &["HSA_STATUS_", "HSA_EXT_STATUS_"],
    is_flags: |name| {
        ["_flag_t", "_flags_t", "_feature_t"]
            .iter()
            .any(|end| name.ends_with(end))
            || matches!(
                name,
                "hsa_amd_memory_fault_reason_t"
                    | "hsa_amd_sdma_engine_id_t"
                    | "hsa_amd_signal_attribute_t"
                    | "hsa_exception_policy_t"
                    | "hsa_ext_image_capability_t"
            )
    },
    is_omitted: |_| false,
    extra: Extra::None,
};
