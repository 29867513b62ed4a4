//! Work that is recorded once and replayed with one submission.

pub(crate) mod recording;
mod seeds;
pub(crate) mod step;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, iter, ptr};

use self::step::Step;
use crate::backend::{Commands, CompiledGraph, Owner, Point};
use crate::error::invalid;
use crate::queue::log::Log;
use crate::tracking::panics::PanicReport;
use crate::tracking::resource::Resource;
use crate::tracking::usage::Access;
use crate::{AnyQueue, Argument, Result};

/// What a graph's block owns. The driver's graph goes first, because it refers to the rest.
struct Program {
    /// The driver's own form, if it has one. Otherwise a replay queues the steps again.
    compiled: Option<Box<dyn CompiledGraph>>,
    steps: Vec<Step>,
    /// Nothing writes these once the graph is made, so they need no ordering.
    seeds: Option<Resource>,
    /// Whether anything has copied from them. Until then, replays do not count as using them.
    needs_seeds: AtomicBool,
    panic_report: Option<PanicReport>,
    logs: Vec<Log>,
    /// Each resource once, with the most that any step does to it.
    uses: Vec<(Resource, Access)>,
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
            match &self.compiled {
                Some(compiled) if queue.can_replay(&**compiled)? => {
                    queue.replay(&**compiled).map(Ok)
                }
                _ => Ok(self
                    .steps
                    .iter()
                    .try_for_each(|step| step.queue(queue, point, &self.needs_seeds))),
            }
        }
    }
}

/// If `owner` is a graph's, leaks the driver's form of it and returns `true`. The rest can then be
/// dropped: each resource looks after itself, and leaking their handles would leak the whole context.
pub(crate) fn abandon(owner: &mut Owner) -> bool {
    let program = owner.downcast_mut::<Program>();
    program
        .map(|program| std::mem::forget(program.compiled.take()))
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

    /// The driver's handle: a `CUgraphExec` or a `ze_command_list_handle_t`. It stays ours, and
    /// running it yourself is not tracked.
    ///
    /// `None` if `R` is not the backend's type, or if the driver has no form of this graph. HSA and
    /// the CPU have none, and neither has an empty graph.
    pub fn as_raw<R: 'static>(&self) -> Option<R> {
        self.compiled()?.raw().downcast().ok().map(|raw| *raw)
    }

    #[doc(hidden)]
    pub fn compiled(&self) -> Option<&dyn CompiledGraph> {
        self.program().compiled.as_deref()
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
        write!(f, "Graph({} steps)", self.program().steps.len())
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
        if program.steps.is_empty() {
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
            let queued = unsafe { program.queue(queue, point) };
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
