//! Makes up a program step by step, and runs each step on the devices and on the model.

use std::any::Any;
use std::mem;
use std::rc::Rc;

use offload::ErrorKind::InvalidInput;
use offload::{
    Argument, Buffer, Device, Fence, Graph, HostBuffer, Kernel, Module, Queue, Side, Source,
    Target, View, ViewMut, bytemuck,
};
use offload_kernels::globals;

use super::random::Random;
use super::sequential::{Part, Sequential, Work};
use super::work::{MIX_IMAGE, Mix};
use crate::rig::{Rig, assert_fails, load};

/// Few enough that work often meets on one buffer.
const MAX_BUFFERS: usize = 9;
const MAX_QUEUES: usize = 5;

pub enum AnyBuffer {
    Device(Buffer<u32>),
    Host(HostBuffer<u32>),
}

impl Source<u32> for AnyBuffer {
    fn view(&self) -> View<'_, u32> {
        match self {
            Self::Device(buffer) => buffer.view(),
            Self::Host(buffer) => buffer.view(),
        }
    }
}

impl Target<u32> for AnyBuffer {
    fn view_mut(&mut self) -> ViewMut<'_, u32> {
        match self {
            Self::Device(buffer) => buffer.view_mut(),
            Self::Host(buffer) => buffer.view_mut(),
        }
    }
}

/// A buffer, and its number in the model.
pub struct Slot {
    pub buffer: AnyBuffer,
    pub device: usize,
    pub memory: usize,
}

/// A device, and what the program has loaded on it.
pub struct DeviceState {
    pub device: Device,
    globals: Module,
    pub mix: Kernel<Mix>,
    pub update_globals: Kernel<(u32,)>,
    /// The model's number for the global `table`.
    pub table: usize,
}

/// Handles whose destructors do not run while the program does, which is all that the library can
/// tell of `mem::forget`. Dropping them afterwards shows that nothing else was left behind.
#[derive(Default)]
pub struct Forgotten {
    buffers: Vec<Slot>,
    others: Vec<Box<dyn Any>>,
    /// These keep no handle of the driver's.
    fences: Vec<Fence>,
}

impl Forgotten {
    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty() && self.others.is_empty()
    }
}

pub struct Program {
    pub random: Random,
    pub devices: [DeviceState; 2],
    pub slots: Vec<Slot>,
    queues: Vec<(usize, Rc<Queue>)>,
    graphs: Vec<(usize, Graph, Vec<Work>)>,
    fences: Vec<Fence>,
    forgotten: Forgotten,
    model: Sequential,
}

impl Program {
    pub fn new(rig: &Rig, seed: u64) -> Self {
        let mut model = Sequential::default();
        let devices = [0, 1].map(|index| {
            let device = rig.device(index).unwrap();
            let globals = load(&device, globals::IMAGE).unwrap();
            DeviceState {
                mix: load(&device, MIX_IMAGE).unwrap().kernel("saxpy").unwrap(),
                update_globals: globals.kernel(globals::UPDATE_GLOBALS).unwrap(),
                table: model.allocate(vec![10, 20, 30, 40]),
                globals,
                device,
            }
        });
        let queue = |device: usize| (device, Rc::new(devices[device].device.queue().unwrap()));
        Self {
            random: Random::new(seed),
            queues: [0, 0, 1].map(queue).into(),
            devices,
            slots: Vec::new(),
            graphs: Vec::new(),
            fences: Vec::new(),
            forgotten: Forgotten::default(),
            model,
        }
    }

    /// Takes one step and describes it, unless there was nothing to take it with.
    pub fn step(&mut self) -> Option<String> {
        let index = self.random.below(self.queues.len());
        let (device, queue) = self.queues[index].clone();
        let step = match self.random.below(100) {
            0..16 if self.slots.len() < MAX_BUFFERS => self.allocate(device, &queue),
            0..19 => self.release_buffer()?,
            19..59 => {
                let work = self.add_work((device, &queue), None)?;
                self.model.run(work.clone());
                format!("{work:?}")
            }
            59..64 => self.record(device, &queue),
            64..74 => self.replay(device, &queue)?,
            74..76 => self.release_graph()?,
            76..82 => self.write(device, &queue)?,
            82..87 => self.read(device, &queue)?,
            87..96 => self.wait(device, &queue)?,
            96..98 if self.queues.len() < MAX_QUEUES => {
                let device = self.random.below(2);
                let queue = self.devices[device].device.queue().unwrap();
                self.queues.push((device, Rc::new(queue)));
                format!("make a queue on device {device}")
            }
            _ if self.queues.len() > 2 => {
                self.queues.remove(index);
                format!("{} the queue", self.drop_or_forget(queue))
            }
            _ => return None,
        };
        Some(format!("queue {index} of device {device}: {step}"))
    }

    /// Compares every buffer that is left, and drops all that was not forgotten.
    pub fn finish(mut self) -> Forgotten {
        let queues = (self.devices.each_ref()).map(|state| state.device.queue().unwrap());
        for slot in self.slots.iter().chain(&self.forgotten.buffers) {
            let bytes = queues[slot.device].download(slot.buffer.view().into_bytes());
            let memory = slot.memory;
            let range = 0..4 * slot.buffer.view().len();
            self.model.check(Part { memory, range }, &bytes.unwrap());
        }
        let contexts = self
            .devices
            .each_ref()
            .map(|state| state.device.context().unwrap().clone());
        let forgotten = mem::take(&mut self.forgotten);
        drop((self, queues));
        for context in contexts {
            let failures = context.take_cleanup_errors();
            assert!(failures.is_empty(), "{failures:?}");
            let used_bytes = context.pool_stats().unwrap().used_bytes;
            assert!(
                used_bytes == 0 || !forgotten.is_empty(),
                "{used_bytes} bytes are lost"
            );
        }
        forgotten
    }

    fn allocate(&mut self, device: usize, queue: &Queue) -> String {
        let DeviceState { globals, table, .. } = &self.devices[device];
        let context = self.devices[device].device.context().unwrap();
        let len = self.random.buffer_len();
        let kind = self.random.below(9);
        let mut words = self.random.words(len);
        let uploaded = |mut buffer| {
            queue.copy_from_slice(&mut buffer, &words).unwrap();
            AnyBuffer::Device(buffer)
        };
        let buffer = match kind {
            0 | 1 => AnyBuffer::Device(queue.upload(&words).unwrap()),
            2 => uploaded(queue.alloc_ordered(len).unwrap()),
            3 => uploaded(context.alloc_aligned(len, 4096).unwrap()),
            4 => AnyBuffer::Host(context.register(words.clone()).unwrap()),
            5 => AnyBuffer::Device(globals.global("table").unwrap()),
            6 => AnyBuffer::Device(queue.alloc_zeroed(len).unwrap()),
            7 => AnyBuffer::Host(context.alloc_pinned(len).unwrap()),
            _ => AnyBuffer::Host(context.alloc_shared(len).unwrap()),
        };
        if kind > 5 {
            words.fill(0);
        }
        let memory = if kind == 5 {
            *table
        } else {
            self.model.allocate(words)
        };
        let step = match &buffer {
            AnyBuffer::Device(buffer) => format!("memory {memory} is {buffer:?}"),
            AnyBuffer::Host(buffer) => format!("memory {memory} is {buffer:?}"),
        };
        self.slots.push(Slot {
            buffer,
            device,
            memory,
        });
        step
    }

    fn release_buffer(&mut self) -> Option<String> {
        let slot = self.slots.remove(self.random.pick(&self.slots, |_| true)?);
        let memory = slot.memory;
        let way = self.random.below(16);
        if way == 0 {
            self.forgotten.buffers.push(slot);
            return Some(format!("forget memory {memory}"));
        }
        match (way, slot.buffer) {
            (1, AnyBuffer::Device(buffer)) => buffer.close().unwrap(),
            (1..5, AnyBuffer::Host(buffer)) => {
                let range = 0..4 * buffer.len();
                let words = buffer.into_vec().unwrap();
                self.model
                    .check(Part { memory, range }, bytemuck::cast_slice(&words));
            }
            (_, buffer) => drop(buffer),
        }
        Some(format!("release memory {memory}"))
    }

    fn record(&mut self, device: usize, queue: &Queue) -> String {
        let mut recording = queue.record();
        let steps = 0..self.random.below(5);
        let steps: Vec<_> = steps
            .filter_map(|_| self.add_work((device, queue), Some(&mut recording)))
            .collect();
        let step = format!("record {steps:?}");
        self.graphs
            .push((device, recording.finish().unwrap(), steps));
        step
    }

    fn replay(&mut self, device: usize, queue: &Queue) -> Option<String> {
        let (_, graph, steps) =
            &self.graphs[self.random.pick(&self.graphs, |(on, ..)| *on == device)?];
        let needs_lending = |slot: &Slot| {
            matches!(slot.buffer, AnyBuffer::Host(_))
                && steps.iter().any(|step| step.uses(slot.memory))
        };
        let lent = self.slots.iter_mut().filter(|slot| needs_lending(slot));
        let lent: Vec<_> = lent
            .map(|slot| Argument::in_out(slot.buffer.view_mut()))
            .collect();
        let replayed = queue.replay_with(graph, lent);
        // A forgotten buffer may have been leaked along with a slice of it.
        if self.forgotten.buffers.iter().any(needs_lending) {
            assert_fails(replayed, InvalidInput, &["lend"]);
            return Some(format!("fail to replay {steps:?}"));
        }
        replayed.unwrap();
        steps.iter().for_each(|step| self.model.run(step.clone()));
        Some(format!("replay {steps:?}"))
    }

    fn release_graph(&mut self) -> Option<String> {
        let (_, graph, steps) = self
            .graphs
            .remove(self.random.pick(&self.graphs, |_| true)?);
        Some(format!(
            "{} the graph {steps:?}",
            self.drop_or_forget(graph)
        ))
    }

    fn drop_or_forget(&mut self, handle: impl Any) -> &'static str {
        if self.random.below(8) > 0 {
            return "drop";
        }
        self.forgotten.others.push(Box::new(handle));
        "forget"
    }

    /// The index of a buffer on `device`, and some of its bytes.
    fn some_bytes(&mut self, device: usize) -> Option<(usize, Part)> {
        let index = self
            .random
            .pick(&self.slots, |slot| slot.device == device)?;
        let Slot { buffer, memory, .. } = &self.slots[index];
        let memory = *memory;
        let end = 4 * buffer.view().len();
        let len = self.random.len(end);
        Some((
            index,
            Part {
                memory,
                range: self.random.range(len, end),
            },
        ))
    }

    fn write(&mut self, device: usize, queue: &Queue) -> Option<String> {
        let (index, part) = self.some_bytes(device)?;
        let bytes = self.random.bytes(part.range.len());
        let range = part.range.clone();
        self.model.bytes(part.memory)[range.clone()].copy_from_slice(&bytes);
        match (self.random.below(3), &mut self.slots[index].buffer) {
            (1.., AnyBuffer::Host(buffer)) => {
                bytemuck::cast_slice_mut(buffer.write().unwrap())[range].copy_from_slice(&bytes);
            }
            (_, buffer) => {
                let mut whole = buffer.view_mut().into_bytes();
                queue
                    .copy_from_slice(whole.slice_mut(range).unwrap(), &bytes)
                    .unwrap();
            }
        }
        Some(format!("write {part:?}"))
    }

    fn read(&mut self, device: usize, queue: &Queue) -> Option<String> {
        let (index, part) = self.some_bytes(device)?;
        let buffer = &self.slots[index].buffer;
        let view = buffer
            .view()
            .into_bytes()
            .slice(part.range.clone())
            .unwrap();
        let bytes = match (self.random.below(4), buffer) {
            (0, _) => pollster::block_on(queue.download_async(view).unwrap()).unwrap(),
            (2.., AnyBuffer::Host(buffer)) => {
                bytemuck::cast_slice(buffer.read().unwrap())[part.range.clone()].to_vec()
            }
            _ => queue.download(view).unwrap(),
        };
        self.model.check(part.clone(), &bytes);
        Some(format!("read {part:?}"))
    }

    /// Does something that changes no bytes, but may change what the library knows or holds.
    fn wait(&mut self, device: usize, queue: &Queue) -> Option<String> {
        let fence = self.random.pick(&self.fences, |_| true);
        let (step, done) = match self.random.below(11) {
            0 => ("synchronize", queue.synchronize()),
            1 => ("poll", queue.is_idle().map(drop)),
            2 => (
                "forget a fence",
                queue.fence().map(|fence| self.forgotten.fences.push(fence)),
            ),
            3 | 4 => (
                "keep a fence",
                queue.fence().map(|fence| self.fences.push(fence)),
            ),
            5 => ("wait for a fence", self.fences[fence?].wait()),
            6 => ("poll a fence", self.fences[fence?].is_done().map(drop)),
            7 => ("follow a fence", queue.wait_for(&self.fences[fence?])),
            8 => ("call back", queue.callback(|| ())),
            9 => (
                "trim the pool",
                self.devices[device].device.context().unwrap().trim_pool(),
            ),
            _ => {
                let (index, _) = self.some_bytes(device)?;
                (
                    "prefetch",
                    queue.prefetch(&self.slots[index].buffer, Side::Device),
                )
            }
        };
        done.unwrap();
        Some(step.into())
    }
}
