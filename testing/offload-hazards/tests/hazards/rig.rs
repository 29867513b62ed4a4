//! What each test is given: a fresh simulator, or the CPU, and short ways to use it.

use std::env;
use std::marker::PhantomData;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, mpsc};

use offload::{Image, In, InOut, KernelName, Launch, Result, Signature};
pub use offload_expect::{PATIENCE, assert_fails, eventually};
use offload_kernels::{conformance, globals, saxpy};
use offload_sim::{Builder, Simulator};

use crate::api::Api;
use crate::child;
use crate::targets::Vendor;

pub type Saxpy = (f32, In<f32>, InOut<f32>, u32);

pub struct Rig<A> {
    vendor: Option<&'static Vendor>,
    sim: Option<Arc<Simulator>>,
    /// The test's name, as the test harness takes it.
    name: &'static str,
    api: PhantomData<fn() -> A>,
}

impl<A: Api> Rig<A> {
    /// Runs `test`, and then checks that the simulator's ledger is clean.
    pub fn run(vendor: Option<&'static Vendor>, path: &'static str, test: fn(Self)) {
        let (_, name) = path.split_once("::").unwrap();
        let rig = Self {
            vendor,
            sim: None,
            name,
            api: PhantomData,
        };
        rig.with(|builder| builder, test);
    }

    /// Runs `test` on another simulator, which `adjust` sets up.
    pub fn with(&self, adjust: impl FnOnce(Builder) -> Builder, test: impl FnOnce(Self)) {
        let sim = self
            .vendor
            .map(|_| Arc::new(adjust(self.builder()).build()));
        test(Self {
            sim: sim.clone(),
            ..*self
        });
        sim.inspect(|sim| sim.assert_clean());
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
        self.sim.as_ref().expect("this test needs a simulator")
    }

    /// The simulator, unless the test runs on the CPU.
    pub fn simulator(&self) -> Option<&Simulator> {
        self.sim.as_deref()
    }

    pub fn devices(&self) -> Result<Vec<A::Device>> {
        A::devices(self.sim.as_ref().map_or(Path::new(""), |sim| sim.path()))
    }

    /// A context that no other test shares: the default one of a simulated device, or a new one.
    pub fn context_on(&self, device: usize) -> A::Context {
        let device = &self.devices().unwrap()[device];
        if self.sim.is_some() {
            A::context(device)
        } else {
            A::create_context(device)
        }
        .unwrap()
    }

    /// A context and a queue on the first device.
    pub fn open(&self) -> (A::Context, A::Queue) {
        let context = self.context_on(0);
        let queue = A::queue(&context).unwrap();
        (context, queue)
    }

    pub fn kernel<S: Signature>(
        &self,
        context: &A::Context,
        image: Image<'_>,
        name: KernelName<'_, S>,
    ) -> A::Kernel<S> {
        A::kernel(&A::load(context, image).unwrap(), name).unwrap()
    }

    pub fn saxpy(&self, context: &A::Context) -> A::Kernel<Saxpy> {
        self.kernel(context, saxpy::IMAGE, saxpy::SAXPY)
    }

    /// Keeps later work on `queue`, which is on the first device, pending until the result is dropped.
    pub fn stall(&self, queue: &A::Queue) -> Stall {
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

    /// Waits until other threads have released what they hold.
    pub fn settle(&self) {
        eventually(|| self.sim.iter().all(|sim| sim.ledger().is_clean()));
    }

    /// The rounds of a test that looks for growth: by default ten times what a queue may hold.
    pub fn long_run(&self) -> u64 {
        number_in("OFFLOAD_LONG_RUN").unwrap_or(40_000)
    }

    /// How many driver calls `work` makes. The CPU has no driver.
    pub fn calls_during(&self, work: impl FnOnce()) -> u64 {
        let count = || self.sim.as_ref().map_or(0, |sim| sim.call_count());
        let before = count();
        work();
        count() - before
    }

    /// Runs `body` in a process of its own, where any panic aborts, and checks its exit code.
    pub fn in_child(self, expected_code: i32, body: impl FnOnce(Self) -> i32) {
        self.in_child_with(expected_code, |_| {}, body);
    }

    /// Like [`in_child`](Self::in_child), with an environment that `prepare` sets up.
    pub fn in_child_with(
        self,
        expected_code: i32,
        prepare: impl FnOnce(&mut Command),
        body: impl FnOnce(Self) -> i32,
    ) {
        child::run(self.name, expected_code, prepare, || body(self));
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

/// Runs saxpy on a new queue of `context`, and checks the result.
pub fn run_saxpy<A: Api>(context: &A::Context) -> Result<()> {
    let queue = A::queue(context)?;
    let saxpy = A::kernel(&A::load(context, saxpy::IMAGE)?, saxpy::SAXPY)?;
    let (x, mut y) = (queue.upload(&[1.0; 100])?, queue.upload(&[10.0; 100])?);
    A::launch(
        &queue,
        &saxpy,
        Launch::linear(100, 32),
        (2.0, &x, &mut y, 100),
    )?;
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
