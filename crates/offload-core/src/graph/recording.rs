//! Checks and collects the steps of a graph.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use super::named::Scalars;
use super::step::{Dispatcher, Extent, ForeignStep, Step};
use super::{Graph, Program, Steps, seeds};
use crate::backend::{Commands, CompiledGraph, Context, ContextDriver, Deferrable, Hal};
use crate::error::invalid;
use crate::kernel::typed::AnyKernel;
use crate::queue::copy::{check_disjoint, check_lengths};
use crate::queue::fill::shortest_unit;
use crate::queue::log::Log;
use crate::tracking::panics::PanicReport;
use crate::tracking::resource::{Block, Resource, Use};
use crate::tracking::usage::Access;
use crate::{AnyQueue, Args, Argument, Launch, MemoryKind, Result, Signature, Source, Target};

/// Adds a graph's steps to the commands that it is given.
type Recorder<'a> = &'a dyn Fn(&mut dyn Commands) -> Result<()>;
type Compiled = Option<Box<dyn CompiledGraph>>;

/// A kernel of any backend, as [`Recording::launch`] takes it. This trait is sealed.
pub trait Recordable<S>: Record<S> {}

/// Seals [`Recordable`]: the crates that users depend on do not export it.
pub trait Record<S> {
    #[doc(hidden)]
    fn to_recorded(&self) -> RecordedKernel<'_, S>;
}

/// A kernel, and its backend's way to queue it.
pub struct RecordedKernel<'a, S> {
    pub(crate) kernel: &'a AnyKernel,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) signature: PhantomData<fn(S)>,
}

impl<S> fmt::Debug for RecordedKernel<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RecordedKernel")
    }
}

/// A [`Graph`] being recorded. Nothing runs yet, and a step that is refused leaves it as it was.
///
/// Buffers are read and written at each replay. Scalar arguments keep the values that they were
/// recorded with, until [`Graph::set`] changes them.
#[must_use = "a recording does nothing until it is finished and replayed"]
pub struct Recording<'a> {
    queue: &'a AnyQueue,
    steps: Vec<Step>,
    launches: usize,
    scalars: Scalars,
    /// In the order of first use, so that a program makes the same driver calls on every run.
    uses: Vec<(Resource, Access)>,
    /// Where each resource is in `uses`, by the address of its block.
    positions: HashMap<usize, usize>,
    panic_report: Option<PanicReport>,
    logs: Vec<Log>,
}

impl AnyQueue {
    /// Starts recording a [`Graph`]. That queues nothing, and the graph owes nothing to this queue
    /// but its context.
    pub fn record(&self) -> Recording<'_> {
        Recording {
            queue: self,
            steps: Vec::new(),
            launches: 0,
            scalars: Scalars::default(),
            uses: Vec::new(),
            positions: HashMap::new(),
            panic_report: None,
            logs: Vec::new(),
        }
    }
}

impl Recording<'_> {
    /// Records a copy of `source` into `target`, both of the queue's context.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ, the two overlap, or either is of another context.
    pub fn copy<T: Pod>(
        &mut self,
        mut target: impl Target<T>,
        source: impl Source<T>,
    ) -> Result<()> {
        let (target, source) = (target.view_mut().0, source.view().0);
        check_lengths(target.len, source.len)?;
        let (target, source) = (target.as_bytes(), source.as_bytes());
        self.queue.check_owns(target.resource, "the target")?;
        self.queue.check_owns(source.resource, "the source")?;
        check_disjoint(target, source)?;
        if target.len > 0 {
            let step = Step::Copy {
                target: Extent::of(target),
                source: Extent::of(source),
            };
            self.add(
                step,
                [
                    (source.resource, Access::Read),
                    (target.resource, Access::Write),
                ],
            );
        }
        Ok(())
    }

    /// Records setting each element of `target` to `value`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the memory is of another context.
    pub fn fill<T: Pod>(&mut self, mut target: impl Target<T>, value: T) -> Result<()> {
        let target = target.view_mut().0.as_bytes();
        self.queue.check_owns(target.resource, "the target")?;
        if target.len > 0 {
            let pattern = shortest_unit(bytemuck::bytes_of(&value));
            let step = Step::Fill {
                target: Extent::of(target),
                pattern: pattern.into(),
                seed: None,
            };
            self.add(step, [(target.resource, Access::Write)]);
        }
        Ok(())
    }

    /// Records a launch.
    ///
    /// # Errors
    ///
    /// As for launching the kernel on a queue.
    ///
    /// # Safety
    ///
    /// As for launching the kernel on a queue, at every replay and whatever the buffers then hold.
    /// That must be so for any value that [`Graph::set`] gives to a [`Named`](crate::Named) argument.
    pub unsafe fn launch<S: Signature>(
        &mut self,
        kernel: &impl Recordable<S>,
        launch: Launch,
        args: impl Args<S>,
    ) -> Result<()> {
        let RecordedKernel {
            kernel, dispatcher, ..
        } = kernel.to_recorded();
        self.queue.shared_context().health.check()?;
        args.with_arguments(|arguments, reached| {
            if let Some(shape) = self
                .queue
                .check_launch::<S>(kernel, launch, arguments, reached)?
            {
                let step = Step::Launch {
                    name: kernel.name.clone(),
                    dispatcher,
                    shape,
                    arguments: arguments.iter().map(Argument::record).collect(),
                    reached: reached.iter().map(Argument::record).collect(),
                    index: self.launches,
                };
                self.launches += 1;
                for (index, argument) in arguments.iter().enumerate() {
                    self.scalars.add(self.steps.len(), index, argument.labels());
                }
                self.add(step, kernel.uses(arguments, reached));
            }
            Ok(())
        })
    }

    /// Records the step that `make` gives, which uses the buffers in `uses`.
    ///
    /// # Safety
    ///
    /// The step's work is sound at every replay, given those buffers.
    #[doc(hidden)]
    pub unsafe fn add_foreign<R>(
        &mut self,
        uses: &[Argument<'_>],
        make: impl FnOnce(Arc<dyn ContextDriver>) -> Result<(ForeignStep, R)>,
    ) -> Result<R> {
        let context = self.queue.shared_context();
        context.health.check()?;
        self.queue.check_owns_arguments(uses)?;
        let (step, outcome) =
            (context.health).with_rollback(|| make(Arc::clone(&context.driver)))?;
        let uses = uses.iter().filter_map(Argument::used);
        self.add(Step::Foreign(Deferrable::new(step)), uses);
        Ok(outcome)
    }

    /// Where the graph's kernels report a panic.
    #[doc(hidden)]
    pub fn panic_report(&mut self) -> Result<PanicReport> {
        let report = self.panic_report.take();
        let report = report.map_or_else(|| PanicReport::new(self.queue.shared_context()), Ok)?;
        Ok(self.panic_report.insert(report).clone())
    }

    /// The queue that the recording was started on.
    #[doc(hidden)]
    pub fn queue(&self) -> &AnyQueue {
        self.queue
    }

    /// Has each replay end by printing `log`.
    #[doc(hidden)]
    pub fn print_log(&mut self, log: Log) {
        self.logs.push(log);
    }

    /// Hands the steps to the driver, and returns the graph.
    ///
    /// Calls `cuGraphCreate` and `cuGraphInstantiateWithFlags`, or `zeCommandListCreate` and
    /// `zeCommandListClose`.
    ///
    /// # Errors
    ///
    /// `Unsupported` or `InvalidInput` for a launch that only the backend can refuse, or
    /// [any call's errors](crate::Error).
    #[doc(alias = "cuGraphCreate", alias = "cuGraphInstantiateWithFlags")]
    #[doc(alias = "zeCommandListCreate", alias = "zeCommandListClose")]
    pub fn finish(self) -> Result<Graph> {
        let driver = Arc::clone(&self.queue.shared_context().driver);
        self.compile(|record| driver.compile(record))
    }

    fn compile(self, compile: impl FnOnce(Recorder<'_>) -> Result<Compiled>) -> Result<Graph> {
        // In this order, a failure drops the steps before the modules that they refer to.
        let Self {
            queue,
            uses,
            mut steps,
            scalars,
            panic_report,
            logs,
            ..
        } = self;
        let context = queue.shared_context();
        context.health.check()?;
        let (seeds, needs_seeds) = (seeds::supply(context, &mut steps)?, AtomicBool::new(false));
        let never = queue.point_never_reached();
        let record = |commands: &mut _| {
            let mut steps = steps.iter();
            // SAFETY: the commands are the context's own. What they note runs only in a replay.
            steps.try_for_each(|step| unsafe { step.queue(commands, never, &needs_seeds) })
        };
        let compiled = match steps.is_empty() {
            true => None,
            false => context.health.with_rollback(|| compile(&record))?,
        };
        let program = Program {
            compiled,
            len: steps.len(),
            steps: Mutex::new(Steps {
                all: steps,
                changed: Vec::new(),
            }),
            has_changed: AtomicBool::new(false),
            scalars,
            seeds,
            needs_seeds,
            panic_report,
            logs,
            uses,
        };
        let block = Block::without_memory(MemoryKind::Device, Box::new(program));
        block.set_aliased(true);
        Ok(Graph(Resource::new(context, Arc::new(block))))
    }

    fn add<'r>(&mut self, step: Step, uses: impl IntoIterator<Item = Use<'r>>) {
        self.steps.push(step);
        for (resource, access) in uses {
            // Set while the buffer is borrowed, so that every later use of it sees the flag.
            resource.block().set_aliased(true);
            let key = std::ptr::from_ref(resource.block()).addr();
            let position = *self.positions.entry(key).or_insert_with(|| {
                self.uses.push((resource.clone(), access));
                self.uses.len() - 1
            });
            let (_, most) = &mut self.uses[position];
            *most = access.max(*most);
        }
    }
}

impl<H: Hal> Context<H> {
    /// Like [`Recording::finish`], with `compile` in place of
    /// [`ContextDriver::compile`](crate::backend::ContextDriver::compile).
    ///
    /// # Safety
    ///
    /// `compile` records on an `H::Commands` of this context.
    pub unsafe fn finish_with(
        &self,
        recording: Recording<'_>,
        compile: impl FnOnce(Recorder<'_>) -> Result<Compiled>,
    ) -> Result<Graph> {
        if !Arc::ptr_eq(recording.queue.shared_context(), &self.0) {
            return Err(invalid!("the recording belongs to another context"));
        }
        recording.compile(compile)
    }
}

impl fmt::Debug for Recording<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} steps)", self.steps.len())
    }
}
