//! A launch, from the driver's call to its end. It runs the kernel's CPU build if one is
//! registered, and otherwise its image.

use std::sync::Arc;

use offload_interpreter::{Fault, FaultKind, Grid};

use super::bounds::Bounds;
use super::clock::Point;
use super::cpu_launch::CpuLaunch;
use super::globals::Globals;
use super::image_launch::{ImageLaunch, Runner};
use super::memory::Allocation;
use super::timing::Cost;
use super::{Call, Code, Handle, Op, QueueId, Refused, State};
use crate::ledger::ViolationKind;

/// Whether the device may follow a pointer into this allocation.
pub(crate) type Reach = Arc<dyn Fn(&Allocation) -> bool + Send + Sync>;

/// A launch as a driver decoded it.
pub(crate) struct Launch<'a> {
    pub name: &'a str,
    /// The object that must outlive the launch, and whose children are the globals.
    pub module: Handle,
    pub grid: Grid,
    /// Each explicit argument's bytes.
    pub args: &'a [&'a [u8]],
    /// What [`State::take_bounds`] gave during the application's call.
    pub bounds: &'a [Bounds],
    pub can_reach: Reach,
    /// Prepares to run the kernel's image, or says why it cannot be run.
    pub image: &'a dyn Fn() -> Result<Runner, String>,
    /// What the device is lost with after a fault.
    pub status_of: fn(FaultKind) -> Code,
}

impl Launch<'_> {
    /// The memory that the kernel is said to reach other than through an argument.
    pub(super) fn reached(&self) -> impl Iterator<Item = Bounds> {
        let bounds = self.bounds.iter().copied();
        bounds.filter(|it| it.argument == Bounds::REACHED && it.len > 0)
    }
}

pub(crate) struct ReadyLaunch {
    name: String,
    module: Handle,
    status_of: fn(FaultKind) -> Code,
    body: Body,
    pub(super) cost: Cost,
}

enum Body {
    CpuBuild(CpuLaunch),
    Image(ImageLaunch),
}

impl State {
    /// Queues a launch. It is refused if neither a CPU build nor the image can run.
    pub fn submit_launch(
        &mut self,
        queue: QueueId,
        launch: &Launch,
        globals: &Arc<Globals>,
    ) -> Result<Point, Refused> {
        let point = self.work.next_point(queue);
        let body = match self.kernels.get(launch.name).cloned() {
            Some(build) => Body::CpuBuild(self.prepare_cpu_launch(build, launch, globals, point)?),
            None => Body::Image(self.prepare_image_launch(launch, globals, point)?),
        };
        self.mark_used(launch.module, point);
        let extents = launch.grid.groups.into_iter().chain(launch.grid.group_size);
        let ready = ReadyLaunch {
            cost: Cost::of_kernel(extents.map(u64::from).fold(1, u64::saturating_mul)),
            name: launch.name.into(),
            module: launch.module,
            status_of: launch.status_of,
            body,
        };
        self.work.push(queue, Op::Launch(Box::new(ready)));
        self.guard_exclusive_memory();
        Ok(point)
    }

    /// The allocation that an argument points into, which is then in use until `point`.
    pub(super) fn use_argument(
        &mut self,
        address: u64,
        launch: &Launch,
        point: Point,
    ) -> Option<&Allocation> {
        let found = self.memory.find_with_end(address);
        if found.is_none() && self.memory.was_freed(address) {
            let name = launch.name;
            let what = format!("`{name}` is given {address:#x}, which is in no live allocation");
            self.violation(ViolationKind::UseAfterFree, what);
            return None;
        }
        let &Allocation { handle, base, .. } = found.filter(|it| (launch.can_reach)(it))?;
        self.note_memory_use(handle, base, point);
        self.memory.find_with_end(address)
    }
}

impl ReadyLaunch {
    pub(super) fn run(self, call: &mut Call, device: usize) {
        let is_image = matches!(self.body, Body::Image(_));
        let outcome = match self.body {
            _ if call.objects.get(self.module).is_none() => Err(Fault {
                kind: FaultKind::IllegalAddress,
                message: format!("kernel `{}` was unloaded before it ran", self.name),
            }),
            Body::CpuBuild(launch) => launch.run(call),
            Body::Image(launch) => launch.run(call, &self.name),
        };
        let Err(Fault { kind, message }) = outcome else {
            return;
        };
        // The driver's status cannot carry the report, and a test may end at that status.
        if is_image && !call.verbose {
            eprintln!("offload-sim: {message}");
        }
        match kind {
            // A real device raises these too, so a test may provoke them on purpose.
            FaultKind::IllegalAddress | FaultKind::Trap => {}
            FaultKind::Unsupported => _ = call.violation(ViolationKind::NoCpuBuild, &message),
            _ => _ = call.violation(ViolationKind::Kernel, &message),
        }
        call.device_fault(device, (self.status_of)(kind), message);
    }
}
