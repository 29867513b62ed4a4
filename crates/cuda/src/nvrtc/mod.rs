//! Compiles CUDA C++ at run time, with NVIDIA's NVRTC library. This needs no GPU and no driver.
//!
//! ```no_run
//! use cuda::nvrtc::Compiler;
//! use cuda::{Driver, Function, InOut};
//!
//! # fn main() -> cuda::Result<()> {
//! const SOURCE: &str = "
//!     template <typename T> __global__ void scale(T *values, T factor) {
//!         values[threadIdx.x] *= factor;
//!     }";
//!
//! let device = Driver::system()?.device(0)?;
//! let program = Compiler::system()?.program("scale.cu", SOURCE);
//! let compiled = program.name_expression("scale<float>").compile_for(device)?;
//!
//! // SAFETY: this is our own kernel.
//! let module = unsafe { device.context()?.load(&compiled)? };
//! let scale: Function<(InOut<f32>, f32)> = module.kernel(compiled.lowered_name("scale<float>")?)?;
//! # Ok(()) }
//! ```

mod compiler;
mod program;
mod raw_program;

pub use compiler::Compiler;
pub use nvrtc_sys as sys;
pub use program::{Compiled, Program};
