//! Running a kernel's image on the simulated memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use offload_interpreter::{AddressSpace, Fault, FaultKind, Grid, Region};

use super::bounds::Bounds;
use super::clock::Point;
use super::globals::Globals;
use super::launch::{Launch, Reach};
use super::memory::Allocation;
use super::{Call, Handle, Refused, State};
use crate::ledger::ViolationKind;

/// Runs one kernel on arguments that it has captured. It is called without the lock.
pub(crate) type Runner =
    Box<dyn FnOnce(offload_interpreter::Launch<'_>) -> Result<(), Fault> + Send>;

pub(super) struct ImageLaunch {
    runner: Runner,
    grid: Grid,
    pointers: Vec<Pointer>,
    memory: DeviceMemory,
}

/// An argument that points into an allocation, or a pointer that the kernel is said to follow.
struct Pointer {
    /// Only an argument has one.
    index: Option<usize>,
    allocation: Handle,
    base: u64,
    bounds: Option<Bounds>,
}

/// What a kernel reaches other than through an argument's own bounds.
struct DeviceMemory {
    can_reach: Reach,
    globals: Arc<Globals>,
    /// The allocations of which the launch may touch only the announced parts.
    bounded: BTreeSet<Handle>,
}

impl State {
    /// Prepares the launch that will be `point`.
    pub(super) fn prepare_image_launch(
        &mut self,
        launch: &Launch,
        globals: &Arc<Globals>,
        point: Point,
    ) -> Result<ImageLaunch, Refused> {
        let runner = (launch.image)().map_err(|why| {
            let Fault { message, .. } = Fault::unsupported(launch.name, why);
            // The driver's status cannot say what to install, and a test may end at that status.
            if !self.verbose {
                eprintln!("offload-sim: {message}");
            }
            self.violation(ViolationKind::NoCpuBuild, message)
        })?;
        // An image need not say which parameters are pointers, but few numbers look like one.
        let pointers = launch.args.iter().enumerate().filter_map(|(index, &arg)| {
            let address = u64::from_ne_bytes(arg.try_into().ok()?);
            let allocation = self.use_argument(address, launch, point)?;
            Some(Pointer {
                index: Some(index),
                allocation: allocation.handle,
                base: allocation.base,
                bounds: (launch.bounds.iter().copied())
                    .find(|it| (it.argument as usize, it.address) == (index, address)),
            })
        });
        let mut pointers: Vec<_> = pointers.collect();
        pointers.extend(launch.reached().filter_map(|bounds| {
            let allocation = self.use_argument(bounds.address, launch, point)?;
            Some(Pointer {
                index: None,
                allocation: allocation.handle,
                base: allocation.base,
                bounds: Some(bounds),
            })
        }));
        let bounded = pointers.iter().filter(|it| it.bounds.is_some());
        let bounded: BTreeSet<_> = bounded.map(|it| it.allocation).collect();
        pointers.retain(|it| it.bounds.is_some() || !bounded.contains(&it.allocation));
        // Where arguments overlap, the one that may be written counts.
        pointers.sort_by_key(|it| it.bounds.is_some_and(|bounds| !bounds.writable));
        Ok(ImageLaunch {
            runner,
            grid: launch.grid,
            pointers,
            memory: DeviceMemory {
                can_reach: launch.can_reach.clone(),
                globals: globals.clone(),
                bounded,
            },
        })
    }
}

impl ImageLaunch {
    pub(super) fn run(mut self, call: &mut Call, kernel: &str) -> Result<(), Fault> {
        let buffers = self.pointers.iter().map(|it| it.region(call));
        let buffers = buffers.collect::<Option<_>>().ok_or_else(|| Fault {
            kind: FaultKind::IllegalAddress,
            message: format!("kernel `{kernel}` reached freed memory"),
        })?;
        let launch = offload_interpreter::Launch {
            kernel,
            grid: self.grid,
            buffers,
            address_space: &mut self.memory,
            checks: call.config.checks,
        };
        call.unlocked(|| (self.runner)(launch))
    }
}

impl Pointer {
    fn region(&self, state: &mut State) -> Option<Region> {
        let allocation = (state.memory.at(self.base)).filter(|it| it.handle == self.allocation)?;
        let name = (self.index).map_or("a reached buffer".into(), |at| format!("argument {at}"));
        let whole = allocation.region(format!("the allocation of {name}"));
        let Some(bounds) = self.bounds else {
            return Some(whole);
        };
        let end = bounds.address.saturating_add(bounds.len);
        Some(Region {
            name,
            addresses: bounds.address..end.min(whole.addresses.end),
            writable: bounds.writable,
            offset: bounds.address.checked_sub(self.base)? as usize,
            ..whole
        })
    }
}

impl AddressSpace for DeviceMemory {
    fn find(&mut self, address: u64) -> Option<Region> {
        let call = Call::lock();
        let allocation = call.memory.allocation_at(address)?;
        // A kernel that is given a part of its module's variable can still name all of it.
        let variable = self.globals.name_at(allocation.base);
        let is_bounded = variable.is_none() && self.bounded.contains(&allocation.handle);
        if !(self.can_reach)(allocation) || is_bounded {
            return None;
        }
        Some(allocation.region(match variable {
            Some(name) => format!("the variable `{name}`"),
            None => format!("the {} at {:#x}", allocation.kind, allocation.base),
        }))
    }
}

impl Allocation {
    fn region(&self, name: String) -> Region {
        Region {
            name,
            addresses: self.base..self.base + self.len,
            writable: true,
            storage: self.block.clone(),
            offset: 0,
        }
    }
}
