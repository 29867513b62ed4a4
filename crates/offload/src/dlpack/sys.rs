//! The C types of DLPack 1.1, as `dlpack.h` lays them out.

use std::ffi::c_void;

use super::{DataType, Location};

/// The version of a [`DLManagedTensorVersioned`]. Another major version has another layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLPackVersion {
    /// Changes with the layout.
    pub major: u32,
    /// Changes when there are new types of device or element.
    pub minor: u32,
}

/// The version that is written, and the newest whose codes are known.
pub const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 1 };
/// The flag of a tensor that its consumer must not write.
pub const READ_ONLY: u64 = 1;

/// A strided array, which owns nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    /// Null if there are no elements.
    pub data: *mut c_void,
    /// Where `data` is.
    pub device: Location,
    /// The number of dimensions.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DataType,
    /// The size of each dimension.
    pub shape: *mut i64,
    /// The step along each dimension, in elements. Null means row-major with no gaps.
    pub strides: *mut i64,
    /// From `data` to the first element.
    pub byte_offset: u64,
}

/// A tensor on loan, as before version 1.0. Its Python capsule is named `dltensor`.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensor {
    /// The array.
    pub dl_tensor: DLTensor,
    /// The producer's own.
    pub manager_ctx: *mut c_void,
    /// Ends the loan, and frees this value.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A tensor on loan. Its Python capsule is named `dltensor_versioned`.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    /// Every version starts with this and the next two fields.
    pub version: DLPackVersion,
    /// The producer's own.
    pub manager_ctx: *mut c_void,
    /// Ends the loan, and frees this value.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// Such as [`READ_ONLY`].
    pub flags: u64,
    /// The array.
    pub dl_tensor: DLTensor,
}
