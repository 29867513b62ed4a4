//! A Python extension that works on numpy's arrays in place, and gives it arrays of its own.
//!
//! ```sh
//! cargo build && cp target/debug/libarrays.so _arrays.so && python3 -m unittest
//! ```
//!
//! This file has the work, `module.rs` the functions that Python sees, and `capsule.rs` DLPack's rules
//! for Python. With PyO3 the last two would be shorter.

mod capsule;
mod cpython;
mod module;

use std::sync::LazyLock;

use offload::dlpack::Tensor;
use offload::{Device, Error, ErrorKind, In, InOut, Kernel, Launch, Queue, Result};
use offload_kernels::saxpy;

struct Engine {
    queue: Queue,
    saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)>,
}

/// numpy has only host memory. With CuPy or PyTorch, this could be any device.
fn engine() -> Result<&'static Engine> {
    static ENGINE: LazyLock<Result<Engine>> = LazyLock::new(|| {
        let device = Device::named("cpu")?;
        // SAFETY: the image is our own build output.
        let saxpy = unsafe { device.load(saxpy::IMAGE) }?.kernel(saxpy::SAXPY)?;
        let queue = device.queue()?;
        Ok(Engine { queue, saxpy })
    });
    ENGINE.as_ref().map_err(Error::clone)
}

impl Engine {
    /// A new matrix. Nothing waits for the fill until a consumer asks for the tensor.
    fn full(&self, rows: usize, columns: usize, value: f32) -> Result<Tensor> {
        let mut buffer = self.queue.alloc(rows.saturating_mul(columns))?;
        self.queue.fill(&mut buffer, value)?;
        self.queue.export_tensor(buffer, &[rows, columns])
    }

    /// `y += a * x`, where `y` is.
    ///
    /// # Safety
    ///
    /// The producers were given this queue's stream, and nothing else uses the tensors meanwhile.
    unsafe fn saxpy(&self, a: f32, x: Tensor, y: Tensor) -> Result<()> {
        let refuse = |reason| Error::new(ErrorKind::InvalidInput, reason);
        if x.shape() != y.shape() {
            return Err(refuse("the shapes differ"));
        }
        // SAFETY: the caller's promise. Before any work is queued, the two are seen not to overlap.
        let x = unsafe { self.queue.import_read_only_tensor::<f32>(x) }?;
        // SAFETY: as above.
        let mut y = unsafe { self.queue.import_tensor::<f32>(y) }?;
        let n = u32::try_from(y.len()).map_err(|_| refuse("there are too many elements"))?;
        if x.as_raw().abs_diff(y.as_raw()) < 4 * u64::from(n) {
            return Err(refuse("x and y overlap"));
        }
        // SAFETY: saxpy reads `n` elements of x, and updates as many of y.
        unsafe {
            self.queue
                .launch(&self.saxpy, Launch::linear(n, 256), (a, &x, &mut y, n))
        }?;
        self.queue.synchronize()
    }
}
