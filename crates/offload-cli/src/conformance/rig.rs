//! What a case works with.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use offload::{Device, Kernel, KernelName, Launch, Module, Queue, Signature, Source, Target};
use offload_kernels::conformance::{ADD, IMAGE};

use super::Case;

/// A group size that every device takes.
pub const GROUP: u32 = 64;

/// A group size at which a missing barrier shows. On AMD a [`GROUP`] is one wave, which needs none.
pub fn several_waves<S: Signature>(kernel: &Kernel<S>) -> u32 {
    kernel.limits().group_items.min(256)
}

/// How long [`stall`] holds a queue up.
pub const STALL: Duration = Duration::from_millis(20);

/// A device, a queue that no other case has used, and the conformance kernels.
pub struct Rig<'a> {
    pub device: &'a Device,
    pub queue: Queue,
    module: &'a OnceLock<offload::Result<Module>>,
}

impl<'a> Rig<'a> {
    /// Runs `case`, and waits for whatever it left on the queue.
    pub fn with(
        device: &'a Device,
        module: &'a OnceLock<offload::Result<Module>>,
        case: Case,
    ) -> Result<()> {
        let rig = Self {
            device,
            queue: device.queue()?,
            module,
        };
        case(&rig)?;
        Ok(rig.queue.close()?)
    }

    pub fn module(&self) -> Result<&'a Module> {
        // SAFETY: the image is our own build output.
        let module = self
            .module
            .get_or_init(|| unsafe { self.device.load(IMAGE) });
        Ok(module.as_ref().map_err(Clone::clone)?)
    }

    pub fn kernel<S: Signature>(&self, name: KernelName<'_, S>) -> Result<Kernel<S>> {
        Ok(self.module()?.kernel(name)?)
    }

    /// Queues `sum = a + b` on `queue`.
    pub fn add(
        &self,
        queue: &Queue,
        mut sum: impl Target<f32>,
        a: impl Source<f32>,
        b: impl Source<f32>,
    ) -> Result<()> {
        let len = sum.view_mut().len().min(a.view().len()).min(b.view().len());
        let (kernel, n) = (self.kernel(ADD)?, u32::try_from(len)?);
        // SAFETY: `add` touches the first `n` elements of each, one per item.
        Ok(unsafe { queue.launch(&kernel, Launch::linear(n, GROUP), (a, b, sum, n)) }?)
    }
}

/// Delays what follows on `queue`, so that anything that fails to wait for it gets ahead.
pub fn stall(queue: &Queue) -> Result<()> {
    Ok(queue.callback(|| thread::sleep(STALL))?)
}

/// Scrambled numbers. Each call gives others, so that stale memory never holds the right answer.
pub fn words(len: usize) -> Vec<u32> {
    static CALLS: AtomicU32 = AtomicU32::new(1);
    let mut state = CALLS
        .fetch_add(1, Ordering::Relaxed)
        .wrapping_mul(0x9e37_79b9)
        | 1;
    let xorshift = |_| {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        state
    };
    (0..len).map(xorshift).collect()
}

pub fn bytes(len: usize) -> Vec<u8> {
    offload::bytemuck::cast_slice(&words(len.div_ceil(4)))[..len].to_vec()
}

/// Whole numbers from -128 to 127, whose sums and products are exact however a device rounds.
pub fn floats(len: usize) -> Vec<f32> {
    bytes(len)
        .into_iter()
        .map(|byte| byte.cast_signed().into())
        .collect()
}

/// What [`Rig::add`] gives.
pub fn sums(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}
