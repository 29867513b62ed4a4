//! Runs every group of one launch.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use offload_core::backend::{self, Dispatch, Point, Shape};
use offload_core::bytemuck;
use offload_core::host::RawGroup;
use rayon::prelude::*;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::commands::{HostCommands, Job};
use crate::memory::HostMemory;
use crate::{Argument, Device, Error, ErrorKind, HostKernel, Result};

/// The stack of a thread that runs kernels, whatever `RUST_MIN_STACK` says. Nothing knows what a
/// Rust kernel needs, and a debug build keeps several copies of each `PerItem`.
pub(crate) const STACK_BYTES: usize = 8 << 20;
/// Enough pieces of a grid per thread to even out groups of unequal cost.
const BATCHES_PER_THREAD: u64 = 16;
/// A launch runs on fewer threads if their stacks would come to more than this.
const MAX_STACKS_BYTES: usize = 1 << 30;

/// A launch's own copy of its arguments, laid out as a host kernel takes them.
#[derive(Debug, Default)]
pub(crate) struct PackedArguments {
    values: Vec<u128>,
    /// Where each argument is within `values`. They are atomic only so as to be `Send` and `Sync`:
    /// integers would not do, because a pointer that is read out of one has no provenance.
    pointers: Vec<AtomicPtr<c_void>>,
}

impl PackedArguments {
    fn pack(&mut self, arguments: &[Argument<'_>]) {
        const SLOT: usize = size_of::<u128>();
        let slots = |argument: &Argument<'_>| argument.as_bytes().len().div_ceil(SLOT);
        self.values.clear();
        self.values.resize(arguments.iter().map(slots).sum(), 0);
        let mut start = 0;
        for argument in arguments {
            let (value, bytes) = (
                argument.as_bytes(),
                bytemuck::cast_slice_mut(&mut self.values[start..]),
            );
            bytes[..value.len()].copy_from_slice(value);
            if let Some(size) = argument.memory_size() {
                bytes[value.len()..SLOT].copy_from_slice(&(size as u64).to_ne_bytes());
            }
            start += slots(argument);
        }
        self.pointers.clear();
        let mut next = self.values.as_mut_ptr();
        for argument in arguments {
            self.pointers.push(AtomicPtr::new(next.cast()));
            next = next.wrapping_add(slots(argument));
        }
    }
}

/// A kernel of one loaded module.
#[derive(Clone, Copy)]
pub(crate) struct Code {
    pub kernel: HostKernel,
    /// The address of the module's table of globals.
    pub globals: usize,
}

impl Code {
    /// # Safety
    ///
    /// [`Grid`]'s invariant holds until the launch has run.
    pub unsafe fn queue(self, queue: &mut HostCommands, dispatch: Dispatch<'_>) -> Result<()> {
        let mut arguments = queue.spare_arguments();
        arguments.pack(dispatch.arguments);
        queue.worker.add(Job::Launch(Grid {
            code: self,
            shape: dispatch.shape,
            arguments,
            point: dispatch.point,
        }));
        Ok(())
    }
}

/// A launch that is ready to run.
///
/// # Invariants
///
/// Running `code` once on each group of `shape`, with these arguments, is sound.
pub(crate) struct Grid {
    code: Code,
    shape: Shape,
    arguments: PackedArguments,
    point: Point,
}

impl Grid {
    /// Runs the launch, unless earlier work has failed. A failure goes to the queue. Returns the
    /// argument block for reuse.
    pub fn run(self) -> PackedArguments {
        if self.point.check().is_err() {
            return self.arguments;
        }
        let groups: u64 = self.shape.groups.iter().copied().map(u64::from).product();
        let outcome = match self.code.kernel.large_stack(self.shape.group_size) {
            Some(bytes) => self.run_with_stack(bytes, groups),
            None if groups == 1 => self.run_batch(0..1),
            None => match pool() {
                Ok(pool) => return self.run_with_help(pool, groups),
                Err(cause) => Err(cause),
            },
        };
        outcome.unwrap_or_else(|cause| self.point.fail(cause));
        self.arguments
    }

    /// Runs batches on this thread and on those of `pool`, but waits only for threads that have
    /// joined in. An idle one yields its core, and on a busy machine is gone for a time slice.
    fn run_with_help(self, pool: &ThreadPool, groups: u64) -> PackedArguments {
        let threads = pool.current_num_threads() as u64;
        let shared = Arc::new(SharedGrid {
            grid: RwLock::new(Some(self)),
            groups,
            batch: groups.div_ceil(threads * BATCHES_PER_THREAD),
            next_batch: AtomicU64::new(0),
        });
        // While the pool is busy with long kernels, invitations would only pile up.
        static UNANSWERED: AtomicU64 = AtomicU64::new(0);
        let room = (threads * threads).saturating_sub(UNANSWERED.load(Ordering::Relaxed));
        for _ in 0..(threads.min(groups) - 1).min(room) {
            let shared = Arc::clone(&shared);
            UNANSWERED.fetch_add(1, Ordering::Relaxed);
            pool.spawn(move || {
                UNANSWERED.fetch_sub(1, Ordering::Relaxed);
                shared.run_batches();
            });
        }
        shared.run_batches();
        let mut grid = shared.grid.write().unwrap_or_else(PoisonError::into_inner);
        grid.take().map(|grid| grid.arguments).unwrap_or_default()
    }

    /// Runs on threads that end with the launch, and so give their stacks back.
    #[cold]
    fn run_with_stack(&self, bytes: usize, groups: u64) -> Result<()> {
        let cores = groups.min(Device::host().info().compute_units.into()) as usize;
        ThreadPoolBuilder::new()
            .num_threads(cores.min(MAX_STACKS_BYTES / bytes).max(1))
            .thread_name(|index| format!("offload-cpu-{index}"))
            .stack_size(bytes)
            .build_scoped(ThreadBuilder::run, |pool| self.run_on(pool, groups))
            .map_err(|cause| {
                let name = self.code.kernel.name();
                let message = format!(
                    "cannot start a thread with the {bytes} bytes of stack that a group of kernel \
                     `{name}` needs: {cause}"
                );
                Error::new(ErrorKind::OutOfMemory, message)
            })?
    }

    fn run_on(&self, pool: &ThreadPool, groups: u64) -> Result<()> {
        let batch = groups.div_ceil(pool.current_num_threads() as u64 * BATCHES_PER_THREAD);
        let starts = (0..groups.div_ceil(batch))
            .into_par_iter()
            .map(|index| index * batch);
        pool.install(|| {
            starts.try_for_each(|start| self.run_batch(start..start + batch.min(groups - start)))
        })
    }

    /// No panic may reach rayon, which aborts if dropping the payload of a second one panics too.
    fn run_batch(&self, numbers: Range<u64>) -> Result<()> {
        let name = self.code.kernel.name();
        backend::run_user_code(format_args!("kernel `{name}`"), || self.run_groups(numbers))?
    }

    /// Runs the groups with these numbers, counting with x fastest.
    fn run_groups(&self, numbers: Range<u64>) -> Result<()> {
        let (count, shared_bytes) = (self.shape.groups, self.shape.shared_bytes);
        let shared = (shared_bytes > 0)
            .then(|| HostMemory::zeroed(shared_bytes as usize))
            .transpose()?;
        let [columns, rows, _] = count.map(u64::from);
        let first = numbers.start;
        let id = [
            first % columns,
            first / columns % rows,
            first / columns / rows,
        ];
        let shared = match &shared {
            Some(memory) => memory.start().as_ptr().cast(),
            None => ptr::without_provenance_mut(backend::ALIGNMENT),
        };
        let globals = ptr::with_exposed_provenance(self.code.globals);
        let mut group = RawGroup::new(id.map(|index| index as u32), &self.shape, shared, globals);
        let arguments = self.arguments.pointers.as_ptr().cast::<*const c_void>();
        for _ in numbers {
            // SAFETY: the invariant. Batches are disjoint, so each group runs once.
            unsafe { self.code.kernel.run(&group, arguments) };
            for (index, count) in group.id.iter_mut().zip(count) {
                *index += 1;
                if *index < count {
                    break;
                }
                *index = 0;
            }
        }
        Ok(())
    }
}

/// A launch that several threads take batches of.
struct SharedGrid {
    /// Read while a thread runs batches, and taken once none is left.
    grid: RwLock<Option<Grid>>,
    groups: u64,
    batch: u64,
    next_batch: AtomicU64,
}

impl SharedGrid {
    fn run_batches(&self) {
        // A writer means that no batch is left. Waiting for it could deadlock: if a kernel uses
        // rayon, this may run on a thread that is already reading.
        let Ok(grid) = self.grid.try_read() else {
            return;
        };
        while let Some(grid) = &*grid
            && grid.point.check().is_ok()
            && let index = self.next_batch.fetch_add(1, Ordering::Relaxed)
            && index < self.groups.div_ceil(self.batch)
        {
            let start = index * self.batch;
            let outcome = grid.run_batch(start..start + self.batch.min(self.groups - start));
            outcome.unwrap_or_else(|cause| grid.point.fail(cause));
        }
    }
}

/// The threads that run groups. They start with the first launch that needs them, and stay.
fn pool() -> Result<&'static ThreadPool> {
    static POOL: OnceLock<ThreadPool> = OnceLock::new();
    if let Some(pool) = POOL.get() {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(Device::host().info().compute_units as usize)
        .thread_name(|index| format!("offload-cpu-{index}"))
        .stack_size(STACK_BYTES)
        .build()
        .map_err(|cause| {
            Error::new(
                ErrorKind::Driver,
                format!("cannot start the kernel threads: {cause}"),
            )
        })?;
    Ok(POOL.get_or_init(|| pool))
}
