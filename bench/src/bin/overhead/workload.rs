//! Our side of the rows that launch kernels.

use std::hint::black_box;

use anyhow::Result;
use offload::{Buffer, Device, In, InOut, Kernel, Launch, Queue};
use offload_bench::Side;

use crate::kernels;

pub const ITEMS: u32 = 1024;
pub const GROUP_SIZE: u32 = 256;

pub type AddKernel = Kernel<(In<f32>, In<f32>, InOut<f32>, u32)>;

pub fn load_add(device: &Device) -> Result<AddKernel> {
    // SAFETY: the image is our own build output.
    Ok(unsafe { device.load(kernels::IMAGE) }?.kernel(kernels::ADD)?)
}

/// A queue, and three buffers to launch `add` with.
pub struct Adder {
    pub queue: Queue,
    pub a: Buffer<f32>,
    pub b: Buffer<f32>,
    pub sum: Buffer<f32>,
}

impl Adder {
    pub fn new(device: &Device) -> Result<Self> {
        let buffer = || device.alloc(ITEMS as usize);
        Ok(Self {
            queue: device.queue()?,
            a: buffer()?,
            b: buffer()?,
            sum: buffer()?,
        })
    }

    /// The addresses of the three buffers.
    pub fn addresses(&self) -> [u64; 3] {
        [&self.a, &self.b, &self.sum].map(Buffer::as_raw)
    }

    #[inline]
    pub fn launch(&mut self, add: &AddKernel) -> offload::Result<()> {
        self.launch_on(None, add)
    }

    /// Launches on `queue` in place of the adder's own.
    #[inline]
    pub fn launch_on(&mut self, queue: Option<&Queue>, add: &AddKernel) -> offload::Result<()> {
        let queue = queue.unwrap_or(&self.queue);
        // A size that is known only at run time keeps the compiler from folding our checks away.
        let n = black_box(ITEMS);
        let arguments = (&self.a, &self.b, &mut self.sum, n);
        // SAFETY: `add` touches the first `n` elements of each buffer, and writes only `sum`.
        unsafe { queue.launch(add, Launch::linear(n, GROUP_SIZE), arguments) }
    }
}

pub fn launch_and_wait(device: &Device) -> Result<Side<'static>> {
    let queue = device.queue()?;
    // SAFETY: the image is our own build output.
    let empty = unsafe { device.load(kernels::IMAGE) }?.kernel(kernels::EMPTY)?;
    Ok(Side::each(move || {
        // SAFETY: the kernel does nothing.
        unsafe { queue.launch(&empty, Launch::linear(black_box(1), 1), ()) }?;
        queue.synchronize()
    }))
}
