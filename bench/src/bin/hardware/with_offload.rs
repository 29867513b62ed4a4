//! The work, through offload.

use anyhow::Result;
use offload::{Buffer, Device, In, InOut, Kernel, Launch, Queue};
use offload_bench::Side;
use offload_kernels::saxpy;

use crate::contender::{
    ALLOCATED_BYTES, Contender, Direction, GRAPH_LAUNCHES, ITEMS, Memory, pageable,
};

pub struct WithOffload {
    device: Device,
    queue: Queue,
    saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)>,
}

impl WithOffload {
    pub fn new(device: &Device) -> Result<Self> {
        // SAFETY: the image is our own build output.
        let saxpy = unsafe { device.load(saxpy::IMAGE) }?.kernel(saxpy::SAXPY)?;
        Ok(Self {
            device: device.clone(),
            queue: device.queue()?,
            saxpy,
        })
    }

    fn vector(&self) -> Result<Buffer<f32>> {
        Ok(self.queue.alloc_zeroed(ITEMS as usize)?)
    }
}

impl Contender for WithOffload {
    fn launch(&self) -> Result<Side<'_>> {
        let (x, mut y) = (self.vector()?, self.vector()?);
        // SAFETY: saxpy reads x[..ITEMS] and updates y[..ITEMS].
        Ok(Side::each(move || unsafe {
            self.queue.launch(
                &self.saxpy,
                Launch::linear(ITEMS, ITEMS),
                (2.0, &x, &mut y, ITEMS),
            )
        }))
    }

    fn replay(&self) -> Result<Side<'_>> {
        let (x, mut y, mut recording) = (self.vector()?, self.vector()?, self.queue.record());
        for _ in 0..GRAPH_LAUNCHES {
            // SAFETY: saxpy reads x[..ITEMS] and updates y[..ITEMS].
            unsafe {
                recording.launch(
                    &self.saxpy,
                    Launch::linear(ITEMS, ITEMS),
                    (2.0, &x, &mut y, ITEMS),
                )
            }?;
        }
        let graph = recording.finish()?;
        Ok(Side::each(move || self.queue.replay(&graph)))
    }

    fn allocate(&self) -> Result<Side<'_>> {
        Ok(Side::each(|| {
            self.queue.alloc::<u8>(ALLOCATED_BYTES).map(drop)
        }))
    }

    fn copy(&self, memory: Memory, direction: Direction, bytes: usize) -> Result<Side<'_>> {
        let (queue, mut buffer) = (&self.queue, self.queue.alloc_zeroed::<u8>(bytes)?);
        Ok(match memory {
            Memory::Pinned => {
                let mut host = self.device.alloc_pinned(bytes)?;
                Side::each(move || {
                    match direction {
                        Direction::Upload => queue.copy(&mut buffer, &host),
                        Direction::Download => queue.copy(&mut host, &buffer),
                    }?;
                    queue.synchronize()
                })
            }
            Memory::Pageable => {
                let mut host = pageable(bytes);
                Side::each(move || match direction {
                    Direction::Upload => queue
                        .copy_from_slice(&mut buffer, &host)
                        .and_then(|()| queue.synchronize()),
                    Direction::Download => queue.copy_to_slice(&mut host, &buffer),
                })
            }
        })
    }

    fn wait(&self) -> Result<()> {
        Ok(self.queue.synchronize()?)
    }
}
