//! Work that is recorded once and replayed with one submission.

pub(crate) mod named;
pub(crate) mod recording;
mod seeds;
pub(crate) mod step;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, iter, ptr};

use bytemuck::Pod;

use self::named::Scalars;
use self::step::Step;
use crate::backend::{Commands, CompiledGraph, Owner, Point};
use crate::error::invalid;
use crate::queue::log::Log;
use crate::sync::lock;
use crate::tracking::panics::PanicReport;
use crate::tracking::resource::Resource;
use crate::tracking::usage::Access;
use crate::{AnyQueue, Argument, Result};

/// What a graph's block owns. The driver's graph goes first, because it refers to the rest.
struct Program {
    /// The driver's own form, if it has one. Otherwise a replay queues the steps again.
    compiled: Option<Box<dyn CompiledGraph>>,
    steps: Mutex<Steps>,
    len: usize,
    /// Whether any of `steps` is listed as changed. It spares a replay that lock.
    has_changed: AtomicBool,
    scalars: Scalars,
    /// Nothing writes these once the graph is made, so they need no ordering.
    seeds: Option<Resource>,
    /// Whether anything has copied from them. Until then, replays do not count as using them.
    needs_seeds: AtomicBool,
    panic_report: Option<PanicReport>,
    logs: Vec<Log>,
    /// Each resource once, with the most that any step does to it.
    uses: Vec<(Resource, Access)>,
}

struct Steps {
    all: Vec<Step>,
    /// The launches whose arguments the driver's form does not have yet, in rising order.
    changed: Vec<usize>,
}

impl Program {
    /// The inner result is that of queueing step by step. The steps before a failed one are queued,
    /// so their uses count either way.
    ///
    /// # Safety
    ///
    /// As [`Step::queue`], for each step.
    unsafe fn queue(&self, queue: &mut dyn Commands, point: Point) -> Result<Result<()>> {
        // SAFETY: the caller's promise, and `compiled` is of the steps' context.
        unsafe {
            if let Some(compiled) = self.compiled() {
                if self.has_changed.load(Ordering::Relaxed) {
                    self.update(queue, compiled, point)?;
                }
                if queue.can_replay(compiled)? {
                    return queue.replay(compiled).map(Ok);
                }
            }
            let steps = lock(&self.steps);
            Ok((steps.all.iter()).try_for_each(|step| step.queue(queue, point, &self.needs_seeds)))
        }
    }

    /// The driver's form, unless it has old arguments for good.
    #[inline]
    fn compiled(&self) -> Option<&dyn CompiledGraph> {
        let compiled = self.compiled.as_deref()?;
        (!self.has_changed.load(Ordering::Relaxed) || compiled.can_update()).then_some(compiled)
    }

    /// After a failure, the next replay goes on with the launches that are left.
    ///
    /// # Safety
    ///
    /// As [`queue`](Self::queue), and `compiled` is this graph's.
    unsafe fn update(
        &self,
        queue: &mut dyn Commands,
        compiled: &dyn CompiledGraph,
        point: Point,
    ) -> Result<()> {
        let Steps { all, changed } = &mut *lock(&self.steps);
        while let Some(step) = changed.last().map(|&step| &all[step]) {
            if let Step::Launch { index, .. } = step {
                // SAFETY: the caller's promise. Replays hold the context's lock for aliased resources.
                unsafe {
                    queue.update(compiled, *index, &|commands| {
                        step.queue(commands, point, &self.needs_seeds)
                    })
                }?;
            }
            changed.pop();
        }
        self.has_changed.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Queues the steps one by one, since a driver gives no times for the parts of its graph.
    ///
    /// # Safety
    ///
    /// As [`queue`](Self::queue), and `commands` are those of `queue`.
    #[cold]
    unsafe fn profile(
        &self,
        queue: &AnyQueue,
        commands: &mut dyn Commands,
        point: Point,
    ) -> Result<()> {
        lock(&self.steps).all.iter().try_for_each(|step| {
            // SAFETY: the caller's promise.
            queue.profiled(
                commands,
                || step.work(),
                |commands| unsafe { step.queue(commands, point, &self.needs_seeds) },
            )
        })
    }
}

/// If `owner` is a graph's, leaks the driver's form of it and returns `true`. The rest can then be
/// dropped: each resource looks after itself, and leaking their handles would leak the whole context.
pub(crate) fn abandon(owner: &mut Owner) -> bool {
    let program = owner.downcast_mut::<Program>();
    program
        .map(|program| program.compiled.take().map(CompiledGraph::abandon))
        .is_some()
}

/// A recorded sequence of launches, copies and fills, from [`AnyQueue::record`].
///
/// It keeps its buffers and modules alive. Any queue of its context can replay it, and a replay is
/// ordered against other work just as its steps would be.
// Invariants: the block's owner is a `Program`, and it and all that it uses are aliased and of one context.
pub struct Graph(Resource);

impl Graph {
    fn program(&self) -> &Program {
        // SAFETY: the owner is a `Program`, by the invariant.
        unsafe { self.0.owner() }
    }

    /// Gives `value` to every scalar argument called `name`, for the replays that are queued from now
    /// on. It does not wait for earlier ones, which keep their values.
    ///
    /// A Rust kernel's scalars have the names of its parameters. For any other kernel, record the
    /// argument as a [`Named`](crate::Named).
    ///
    /// On CUDA, the next replay calls `cuGraphExecKernelNodeSetParams` for each launch that has changed.
    /// Level Zero cannot change a list, so replays queue each step from then on.
    ///
    /// # Errors
    ///
    /// `NotFound` if there is no such argument, `InvalidInput` if one of them is not a `T`, or
    /// [any call's errors](crate::Error). Nothing has changed then.
    #[doc(alias = "cuGraphExecKernelNodeSetParams")]
    pub fn set<T: Pod>(&mut self, name: &str, value: T) -> Result<()> {
        self.0.context().health.check()?;
        let program = self.program();
        let Steps { all, changed } = &mut *lock(&program.steps);
        program.scalars.set(all, name, value, |step| {
            if let Err(place) = changed.binary_search(&step) {
                changed.insert(place, step);
            }
            program.has_changed.store(true, Ordering::Relaxed);
        })
    }

    /// The driver's handle: a `CUgraphExec` or a `ze_command_list_handle_t`. It stays ours, and
    /// running it yourself is not tracked. What you [`set`](Self::set) reaches it at the next replay.
    ///
    /// `None` if `R` is not the backend's type, or if the driver has no form of this graph. HSA and
    /// the CPU have none, and neither has an empty graph, or one on Level Zero that has been changed.
    pub fn as_raw<R: 'static>(&self) -> Option<R> {
        self.compiled()?.raw().downcast().ok().map(|raw| *raw)
    }

    #[doc(hidden)]
    pub fn compiled(&self) -> Option<&dyn CompiledGraph> {
        self.program().compiled()
    }

    /// Waits for the graph's replays, destroys it, and returns what failed.
    ///
    /// Calls `cuGraphExecDestroy` or `zeCommandListDestroy`.
    ///
    /// # Errors
    ///
    /// Whatever failed in waiting or in destroying it.
    #[doc(alias = "cuGraphExecDestroy", alias = "zeCommandListDestroy")]
    pub fn close(self) -> Result<()> {
        self.0.close()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} steps)", self.program().len)
    }
}

impl AnyQueue {
    /// Queues all the work of `graph`.
    ///
    /// If it uses a [`HostBuffer`](crate::HostBuffer) that you still hold, call
    /// [`replay_with`](Self::replay_with) instead.
    ///
    /// Calls `cuGraphLaunch` or `zeCommandQueueExecuteCommandLists`. HSA and the CPU queue each
    /// step.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the graph is of another context or uses a host buffer that is not lent, or
    /// [any call's errors](crate::Error).
    #[doc(alias = "cuGraphLaunch", alias = "zeCommandQueueExecuteCommandLists")]
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.replay_with(graph, [])
    }

    /// Queues all the work of `graph`, which uses the host buffers in `lent`.
    ///
    /// Lending them proves that the host is not reading or writing them right now. Lend those that
    /// the graph writes with [`Argument::in_out`], and the others with [`Argument::input`].
    ///
    /// # Errors
    ///
    /// As [`replay`](Self::replay).
    pub fn replay_with<'a>(&self, graph: &Graph, lent: impl AsRef<[Argument<'a>]>) -> Result<()> {
        self.check()?;
        self.check_owns(&graph.0, "the graph")?;
        let (program, lent) = (graph.program(), lent.as_ref());
        check_lent(&program.uses, lent)?;
        if program.len == 0 {
            return Ok(());
        }
        let uses = program
            .uses
            .iter()
            .map(|(resource, access)| (resource, *access));
        let uses = iter::once((&graph.0, Access::Write)).chain(uses);
        self.submit(uses, |queue, point| {
            // SAFETY: recording the uses keeps all that the steps name alive, and other work off it,
            // and the host holds no slice that conflicts. The queue is of the graph's context.
            let queued = unsafe {
                match &self.timeline.track {
                    None => program.queue(queue, point),
                    Some(track) => Ok(track.as_replay(|| program.profile(self, queue, point))),
                }
            };
            if let Some(report) = &program.panic_report
                && (queued.is_ok() || !queue.submission_is_atomic())
            {
                // SAFETY: the graph has the report, and counts as in use until `point` has ended.
                unsafe {
                    point
                        .lane
                        .watch
                        .add_report(report, point.serial..=point.serial)
                };
            }
            if let Some(seeds) = &program.seeds
                && program.needs_seeds.load(Ordering::Relaxed)
                && (queued.is_ok() || !queue.submission_is_atomic())
            {
                seeds.block().usage.record(point, Access::Read);
            }
            queued
        })??;
        program.logs.iter().try_for_each(|log| self.print_log(log))
    }
}

/// Fails if the host might hold a slice that conflicts with one of `uses`.
fn check_lent(uses: &[(Resource, Access)], lent: &[Argument<'_>]) -> Result<()> {
    /// Up to here a search is quicker than an index, and allocates nothing.
    const FEW: usize = 32;
    let loans = lent.iter().filter_map(Argument::used);
    let loans = loans.map(|(resource, access)| (ptr::from_ref(resource.block()), access));
    let index = (lent.len() > FEW).then(|| loans.clone().collect::<HashSet<_>>());
    let is_lent = |loan| match &index {
        Some(index) => index.contains(&loan),
        None => loans.clone().any(|other| other == loan),
    };
    let mut uses = (uses.iter()).map(|(resource, access)| (resource.block(), *access));
    let Some((block, access)) = uses.find(|&(block, access)| {
        !(block.kind.is_on_device()
            || block.is_disowned()
            || is_lent((ptr::from_ref(block), access))
            || is_lent((ptr::from_ref(block), Access::Write)))
    }) else {
        return Ok(());
    };
    let (verb, constructor) = match access {
        Access::Read => ("reads", "input"),
        Access::Write => ("writes", "in_out"),
    };
    Err(invalid!(
        "the graph {verb} the host buffer at {:#x}: lend it to `replay_with` as `Argument::{constructor}`",
        block.address
    ))
}
