//! Acting as another user of CUDA in the same process. None of this counts as a driver call.

use super::context;
use super::entry::Failure;
use crate::Simulator;
use crate::engine::Call;
use crate::vendor::Reply;

pub(super) fn command(call: &mut Call, words: &[&str]) -> Reply {
    let done = |()| String::new();
    let failed = |Failure(status)| status.name().unwrap_or("an unknown error").to_owned();
    Some(match *words {
        ["current"] => Ok(context::top().to_string()),
        ["unbind"] => context::set_current(0).map(done).map_err(failed),
        ["bind-other", device] => call.device_index(device).and_then(|device| {
            let other = context::start(call, device, 0).map_err(failed)?;
            let other = call.create(other.internal());
            context::set_current(other)
                .map(|()| other.to_string())
                .map_err(failed)
        }),
        ["retain", device] => call.device_index(device).and_then(|device| {
            context::retain(call, device, true)
                .map(|context| context.to_string())
                .map_err(failed)
        }),
        ["reset", device] => call
            .device_index(device)
            .map(|device| context::reset(call, device))
            .map(done),
        ["compute-capability", major, minor] => match (major.parse(), minor.parse()) {
            (Ok(major @ 1..100), Ok(minor @ 0..10)) => {
                call.driver::<super::Driver>().compute_capability = Some((major, minor));
                Ok(String::new())
            }
            _ => Err(format!("{major}.{minor} is not a compute capability")),
        },
        ["shut-down"] => {
            super::shut_down(call);
            Ok(String::new())
        }
        _ => return None,
    })
}

/// What another library in the process may do to CUDA. Contexts are given as their raw addresses.
impl Simulator {
    /// The calling thread's current CUDA context, or 0.
    pub fn current_cuda_context(&self) -> usize {
        self.ask("cuda current")
    }

    /// Creates a context that belongs to someone else, and makes it current on the calling thread.
    #[track_caller]
    pub fn bind_other_cuda_context(&self, device: usize) -> usize {
        self.ask(&format!("cuda bind-other {device}"))
    }

    /// Takes the current context off the calling thread's stack.
    pub fn unbind_cuda_context(&self) {
        self.command("cuda unbind");
    }

    /// Retains a device's primary context for good, as the CUDA runtime does.
    #[track_caller]
    pub fn retain_primary_context(&self, device: usize) -> usize {
        self.ask(&format!("cuda retain {device}"))
    }

    /// Destroys everything in a device's primary context, as `cudaDeviceReset` does. Retains stay,
    /// and the next one gives the same handle a new ID.
    ///
    /// # Safety
    ///
    /// This frees the context's host memory, so no reference into that may be used afterwards.
    #[track_caller]
    pub unsafe fn reset_primary_context(&self, device: usize) {
        self.command(&format!("cuda reset {device}"));
    }

    /// Makes every later CUDA call return `CUDA_ERROR_DEINITIALIZED`, as during process exit.
    pub fn shut_down_cuda(&self) {
        self.command("cuda shut-down");
    }
}
