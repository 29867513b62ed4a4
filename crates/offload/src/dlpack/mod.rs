//! Exchanges arrays with numpy, PyTorch, CuPy, JAX and others through DLPack, with no copy.
//!
//! | Direction | Steps |
//! |---|---|
//! | Out | [`Queue::export_tensor`](crate::Queue::export_tensor), then [`Tensor::into_raw`] with the consumer's stream |
//! | In | Give the producer [`Queue::dlpack_stream`](crate::Queue::dlpack_stream). Then [`Tensor::from_raw`] and [`Queue::import_tensor`](crate::Queue::import_tensor). |
//!
//! ```
//! use offload::dlpack::Tensor;
//!
//! let queue = offload::Device::best()?.queue()?;
//! let tensor = queue.export_tensor(queue.upload(&[1.0f32; 6])?, &[2, 3])?;
//! // SAFETY: no stream is named, the pointer is taken back once, and nobody else has the memory.
//! let buffer = unsafe { queue.import_tensor::<f32>(Tensor::from_raw(tensor.into_raw(None)?)?)? };
//! assert_eq!(queue.download(&buffer)?, [1.0; 6]);
//! # Ok::<(), offload::Error>(())
//! ```

mod buffers;
mod raw;
pub mod sys;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use offload_core::bytemuck::Pod;

use self::buffers::Origin;
use crate::{Error, ErrorKind, Result};

/// The type of a tensor's elements: `DLDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DataType {
    /// 0 is signed, 1 unsigned and 2 IEEE floating point. `dlpack.h` lists the others.
    pub code: u8,
    /// The size of a lane.
    pub bits: u8,
    /// More than one for a vector.
    pub lanes: u16,
}

impl DataType {
    /// IEEE half precision.
    pub const F16: Self = Self::scalar(2, 16);
    /// `bfloat16`.
    pub const BF16: Self = Self::scalar(4, 16);
    /// A byte that is 0 or 1.
    pub const BOOL: Self = Self::scalar(6, 8);

    const fn scalar(code: u8, bits: u8) -> Self {
        let lanes = 1;
        Self { code, bits, lanes }
    }

    fn total_bits(self) -> u32 {
        u32::from(self.bits) * u32::from(self.lanes)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "int", "uint", "float", "handle", "bfloat", "complex", "bool",
        ];
        match names.get(usize::from(self.code)) {
            Some(name) => write!(f, "{name}{}", self.bits)?,
            None => write!(f, "type {} of {} bits", self.code, self.bits)?,
        }
        match self.lanes {
            1 => Ok(()),
            lanes => write!(f, "x{lanes}"),
        }
    }
}

/// A type that DLPack has a name for. For any other, [`reinterpret`](Tensor::reinterpret) the tensor
/// and [`cast`](crate::Buffer::cast) the buffer.
pub trait Element: Pod {
    /// That name. Its size must be that of `Self`.
    const DATA_TYPE: DataType;
}

macro_rules! elements {
    ($($code:literal: $($element:ty)*),*) => {$($(
        impl Element for $element {
            const DATA_TYPE: DataType = DataType::scalar($code, 8 * size_of::<Self>() as u8);
        }
    )*)*};
}
elements!(0: i8 i16 i32 i64, 1: u8 u16 u32 u64, 2: f32 f64);

/// Where a tensor's memory is: `DLDevice`, and what Python's `__dlpack_device__` returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Location {
    /// One of the constants here, or another of `dlpack.h`.
    pub device_type: i32,
    /// The device's index in its backend, or 0 for host and managed memory.
    pub device_id: i32,
}

impl Location {
    /// `kDLCPU`.
    pub const CPU: i32 = 1;
    /// `kDLCUDA`.
    pub const CUDA: i32 = 2;
    /// `kDLCUDAHost`: pinned memory.
    pub const CUDA_HOST: i32 = 3;
    /// `kDLROCM`.
    pub const ROCM: i32 = 10;
    /// `kDLROCMHost`: pinned memory.
    pub const ROCM_HOST: i32 = 11;
    /// `kDLCUDAManaged`.
    pub const CUDA_MANAGED: i32 = 13;
    /// `kDLOneAPI`: any of Level Zero's memory.
    pub const ONE_API: i32 = 14;
}

/// A share in an array that is on its way to or from another library.
///
/// The memory goes back, to our pool or to its producer's deleter, when the last clone, raw tensor
/// and imported buffer are gone and our work on it is done.
#[derive(Clone)]
pub struct Tensor {
    /// Of the first element.
    address: u64,
    location: Location,
    data_type: DataType,
    /// No size is negative or beyond an `i64`, and they multiply to `len`.
    shape: Vec<usize>,
    len: usize,
    strides: Vec<i64>,
    is_read_only: bool,
    /// Only if the memory is ours.
    origin: Option<Arc<Origin>>,
    owner: Arc<dyn Any + Send + Sync>,
}

impl Tensor {
    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each dimension, in elements.
    pub fn strides(&self) -> &[i64] {
        &self.strides
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Where the memory is.
    pub fn location(&self) -> Location {
        self.location
    }

    /// Whether its producer forbids writing it.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The same memory as elements of another type, such as [`DataType::F16`] for `u16`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` unless they are of the same size, which is a whole number of bytes.
    pub fn reinterpret(self, data_type: DataType) -> Result<Self> {
        let (old, bits) = (self.data_type, data_type.total_bits());
        if bits != old.total_bits() || !bits.is_multiple_of(8) {
            return Err(invalid(format!("{old} cannot be read as {data_type}")));
        }
        Ok(Self { data_type, ..self })
    }

    fn is_row_major(&self) -> bool {
        let dense = row_major(&self.shape);
        let mut steps = self.shape.iter().zip(&self.strides).zip(dense);
        self.len == 0 || steps.all(|((&size, &stride), dense)| size == 1 || stride == dense)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            data_type,
            shape,
            address,
            ..
        } = self;
        write!(f, "Tensor({data_type}, {shape:?} at {address:#x})")
    }
}

/// The number of elements, unless DLPack cannot state the shape or its strides.
fn len_of(shape: &[usize]) -> Option<usize> {
    i32::try_from(shape.len()).ok()?;
    let mut sizes = shape.iter().map(|&size| size.max(1));
    let extent = sizes.try_fold(1usize, usize::checked_mul)?;
    i64::try_from(extent).ok()?;
    Some(if shape.contains(&0) { 0 } else { extent })
}

/// `shape` has passed [`len_of`].
fn row_major(shape: &[usize]) -> Vec<i64> {
    let mut strides = vec![1; shape.len()];
    for dimension in (1..shape.len()).rev() {
        strides[dimension - 1] = strides[dimension] * shape[dimension].max(1) as i64;
    }
    strides
}

fn invalid(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
