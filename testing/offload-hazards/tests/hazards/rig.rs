//! What each test is given: a fresh simulator, or the CPU, and short ways to use it.

use std::process::Command;
use std::sync::{Arc, mpsc};
use std::{env, thread};

use offload::{
    Device, Image, In, InOut, Kernel, Launch, Module, Queue, Result, Source, Target, cpu,
};
pub use offload_expect::{PATIENCE, assert_fails, eventually};
use offload_kernels::{conformance, globals, saxpy};
use offload_sim::{Builder, Mode, Simulator, Trigger};

use crate::child;
use crate::targets::Vendor;

pub type Saxpy = (f32, In<f32>, InOut<f32>, u32);

/// When it is dropped, it checks that the simulator saw no leak and no misuse.
pub struct Rig {
    /// `None` for the CPU.
    pub vendor: Option<&'static Vendor>,
    sim: Option<Arc<Simulator>>,
    /// The test's path, which starts with the crate's name.
    path: &'static str,
}

impl Rig {
    pub fn new(vendor: Option<&'static Vendor>, path: &'static str) -> Self {
        let sim = None;
        Self { vendor, sim, path }.fresh()
    }

    /// A rig with another simulator of the same driver.
    pub fn fresh(&self) -> Self {
        self.with(|builder| builder)
    }

    /// A rig with another simulator of the same driver, which `adjust` sets up.
    pub fn with(&self, adjust: impl FnOnce(Builder) -> Builder) -> Self {
        let sim = self.vendor.map(|_| adjust(self.builder()).build().into());
        Self { sim, ..*self }
    }

    pub fn builder(&self) -> Builder {
        (self.vendor().builder)()
            .register(saxpy::IMAGE)
            .register(conformance::IMAGE)
            .register(globals::IMAGE)
    }

    pub fn vendor(&self) -> &'static Vendor {
        self.vendor.expect("this test needs a simulator")
    }

    pub fn sim(&self) -> &Simulator {
        self.simulator().expect("this test needs a simulator")
    }

    /// The simulator, unless the test runs on the CPU.
    pub fn simulator(&self) -> Option<&Simulator> {
        self.sim.as_deref()
    }

    /// At least two new handles, which have not made a context yet.
    pub fn devices(&self) -> Result<Vec<Device>> {
        match self.vendor {
            Some(vendor) => (vendor.devices)(self.sim().path()),
            None => Ok(vec![cpu::Device::host().into(), cpu::Device::host().into()]),
        }
    }

    /// A device with a context that no other test shares: a simulator's default one, or a new one.
    pub fn device(&self, index: usize) -> Result<Device> {
        let device = self.devices()?.remove(index);
        if self.sim.is_none() {
            return create_context(&device);
        }
        device.context()?;
        Ok(device)
    }

    /// A queue on the first device.
    pub fn queue(&self) -> Result<Queue> {
        self.device(0)?.queue()
    }

    /// The first device, and a queue on it.
    pub fn open(&self) -> Result<(Device, Queue)> {
        let device = self.device(0)?;
        let queue = device.queue()?;
        Ok((device, queue))
    }

    /// Keeps later work on `queue`, of the first device, pending until the result is dropped.
    pub fn stall(&self, queue: &Queue) -> Stall {
        let (release, released) = mpsc::channel::<()>();
        match &self.sim {
            Some(sim) => sim.hold(0),
            None => queue.callback(move || _ = released.recv()).unwrap(),
        }
        Stall {
            sim: self.sim.clone(),
            _release: release,
        }
    }

    /// Makes the simulator fail `trigger`, a function's name or a call's number, with a code after
    /// which the device still works.
    pub fn fail(&self, trigger: impl Into<Trigger>, mode: Mode) {
        self.sim().fail(trigger, mode, self.vendor().failure);
    }

    /// Waits until other threads have released what they hold.
    pub fn wait_until_clean(&self) {
        eventually(|| self.sim.iter().all(|sim| sim.ledger().is_clean()));
    }

    /// How many driver calls have been made. The CPU has no driver.
    pub fn call_count(&self) -> u64 {
        self.simulator().map_or(0, Simulator::call_count)
    }

    /// How many driver calls `work` makes.
    pub fn calls_during(&self, work: impl FnOnce()) -> u64 {
        let before = self.call_count();
        work();
        self.call_count() - before
    }

    /// Runs `body` in a process of its own.
    pub fn in_child(&self, body: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
        self.in_child_with(|_| {}, body)
    }

    /// Like [`in_child`](Self::in_child), with an environment that `prepare` sets up.
    pub fn in_child_with(
        &self,
        prepare: impl FnOnce(&mut Command),
        body: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (_, name) = self.path.split_once("::").unwrap();
        child::run(name, prepare, body)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.simulator().inspect(|sim| sim.assert_clean());
        }
    }
}

pub struct Stall {
    sim: Option<Arc<Simulator>>,
    _release: mpsc::Sender<()>,
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.sim.iter().for_each(|sim| sim.release(0));
    }
}

/// The same hardware with a context of its own, which only a backend's own API can make.
pub fn create_context(device: &Device) -> Result<Device> {
    if let Some(device) = device.as_cuda() {
        device.create_context().map(Device::from)
    } else if let Some(agent) = device.as_hsa() {
        agent.create_context().map(Device::from)
    } else if let Some(device) = device.as_ze() {
        device.create_context().map(Device::from)
    } else {
        cpu::Device::host().create_context().map(Device::from)
    }
}

/// How much of the pool is handed out. A small buffer takes 256 bytes.
#[track_caller]
pub fn used_bytes(device: &Device) -> usize {
    device.context().unwrap().pool_stats().unwrap().used_bytes
}

pub fn load<'a>(device: &Device, image: impl Into<Image<'a>>) -> Result<Module> {
    // SAFETY: the tests load only our own kernels, and GPU code goes only to a simulator.
    unsafe { device.load(image) }
}

pub fn load_saxpy(device: &Device) -> Result<Kernel<Saxpy>> {
    load(device, saxpy::IMAGE)?.kernel(saxpy::SAXPY)
}

/// Queues `y += a * x`, as far as both reach.
pub fn launch_saxpy(
    queue: &Queue,
    saxpy: &Kernel<Saxpy>,
    a: f32,
    x: impl Source<f32>,
    mut y: impl Target<f32>,
) -> Result<()> {
    let len = x.view().len().min(y.view_mut().len());
    // SAFETY: both buffers have at least `len` elements.
    unsafe { queue.launch(saxpy, Launch::linear(len, 32), (a, x, y, len as u32)) }
}

/// Runs saxpy on a new queue of `device`, and checks the result.
pub fn run_saxpy(device: &Device) -> Result<()> {
    let queue = device.queue()?;
    let saxpy = load_saxpy(device)?;
    let x = queue.upload(&[1.0; 100])?;
    let mut y = queue.upload(&[10.0; 100])?;
    launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
    assert_eq!(queue.download(&y)?, [12.0; 100]);
    Ok(())
}

/// The number in an environment variable, unless that is unset or empty.
pub fn number_in(variable: &str) -> Option<u64> {
    let text = env::var(variable)
        .ok()
        .filter(|text| !text.trim().is_empty())?;
    let number = text.trim().parse();
    Some(number.unwrap_or_else(|cause| panic!("{variable} is {text:?}: {cause}")))
}
