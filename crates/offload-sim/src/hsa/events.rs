//! Telling the application that a GPU is lost.
//!
//! A memory fault goes to the system event handlers. Any other loss goes to the error callback of
//! each queue on that GPU or, where it has none, to the handlers as a reset, which stops every GPU.
//!
//! ROCr stops listening for memory faults after the first. Here, GPUs that fault together are each
//! reported, and a later fault is not.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::time::{Duration, Instant};

use hsa_sys::{
    hsa_amd_event_t, hsa_amd_event_type_t, hsa_amd_gpu_hw_exception_info_t,
    hsa_amd_gpu_memory_fault_info_t, hsa_amd_hw_exception_reset_cause_t,
    hsa_amd_hw_exception_reset_type_t, hsa_amd_memory_fault_reason_t,
    hsa_amd_system_event_callback_t, hsa_queue_t, hsa_status_t,
};

use super::agent::Agent;
use super::queue::{self, Queue};
use super::status::{self, INVALID_ARGUMENT, MEMORY_FAULT, Result, SUCCESS};
use crate::engine::{Call, State, thread};
use crate::ledger::ViolationKind;

/// How long the call that finds a loss waits for the callbacks. Nearly all finish in time, which
/// keeps a run repeatable, and one that needs a lock of the caller's causes no deadlock.
const GRACE: Duration = Duration::from_millis(250);

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

type Handler = unsafe extern "C" fn(*const hsa_amd_event_t, *mut c_void) -> hsa_status_t;

#[derive(Default)]
pub(super) struct Events {
    handlers: Vec<(Handler, usize)>,
    /// The GPUs that have been given work. An idle one cannot fault before a handler is there.
    pub busy: BTreeSet<usize>,
    /// The address that each GPU failed to reach, where it is known.
    fault_addresses: BTreeMap<usize, u64>,
    reported: BTreeSet<usize>,
    has_reported_memory_fault: bool,
    has_reported_reset: bool,
    /// Reports on their way, and callbacks that are running.
    unfinished: usize,
}

impl Events {
    /// Only the first address counts.
    pub fn note_fault(&mut self, device: usize, address: u64) {
        self.fault_addresses.entry(device).or_insert(address);
    }
}

/// # Safety
///
/// `handler` must stay callable with `data`, from any thread, until the runtime shuts down.
pub(super) unsafe fn add_handler(
    call: &mut Call,
    handler: hsa_amd_system_event_callback_t,
    data: *mut c_void,
) -> Result {
    call.hsa()
        .events
        .handlers
        .push((handler.ok_or(INVALID_ARGUMENT)?, data as usize));
    Ok(())
}

/// Reports each loss that the application has not heard of. As in ROCr, another thread does it.
pub(super) fn report_losses(call: &mut Call) {
    let mut reported = false;
    let hears_memory_faults = !call.hsa().events.has_reported_memory_fault;
    for device in 0..call.config.devices {
        if let Some(status) = call.lost(device).map(status::from_code)
            && (hears_memory_faults || status != MEMORY_FAULT)
            && !call.hsa().events.has_reported_reset
        {
            reported |= report(call, device, status);
        }
    }
    if reported {
        await_callbacks(call, Some(Instant::now() + GRACE));
    }
}

fn report(state: &mut State, device: usize, status: hsa_status_t) -> bool {
    let queues = queue::on_device(state, device);
    if status == MEMORY_FAULT || queues.is_empty() {
        return report_event(state, device, status);
    }
    let mut reported = false;
    for queue in queues {
        let Some(queue) = state.objects.data::<Queue>(queue) else {
            continue;
        };
        if queue.failed || queue.on_error.is_none() && queue.fetched == 0 {
            continue;
        }
        queue.failed = true;
        let (on_error, address, data) = (queue.on_error, queue.address, queue.error_data);
        state.hsa().events.reported.insert(device);
        let Some(on_error) = on_error else {
            state.violation(
                ViolationKind::Crash,
                "a queue with no error callback failed, which aborts the process",
            );
            continue;
        };
        reported = true;
        deliver(state, move |call| {
            // SAFETY: the application gave the callback with its data. Destroying the queue waits.
            run_callback(call, || unsafe {
                on_error(status, address as *mut hsa_queue_t, data as *mut c_void);
            })
        });
    }
    reported
}

fn report_event(state: &mut State, device: usize, status: hsa_status_t) -> bool {
    let events = &mut state.hsa().events;
    if events.handlers.is_empty() && !events.busy.contains(&device)
        || !events.reported.insert(device)
    {
        return false;
    }
    let handlers = events.handlers.clone();
    let virtual_address = events.fault_addresses.get(&device).copied().unwrap_or(0);
    let agent = Agent::Gpu(device).handle(state);
    let mut event = hsa_amd_event_t::default();
    if status == MEMORY_FAULT {
        state.hsa().events.has_reported_memory_fault = true;
        let fault_reason_mask =
            hsa_amd_memory_fault_reason_t::HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT.0;
        event.event_type = hsa_amd_event_type_t::HSA_AMD_GPU_MEMORY_FAULT_EVENT;
        event.__bindgen_anon_1.memory_fault = hsa_amd_gpu_memory_fault_info_t {
            agent,
            virtual_address,
            fault_reason_mask,
        };
    } else {
        state.hsa().events.has_reported_reset = true;
        state.lose_all_devices(status::code(status));
        event.event_type = hsa_amd_event_type_t::HSA_AMD_GPU_HW_EXCEPTION_EVENT;
        event.__bindgen_anon_1.hw_exception = hsa_amd_gpu_hw_exception_info_t {
            agent,
            reset_type: hsa_amd_hw_exception_reset_type_t::HSA_AMD_HW_EXCEPTION_RESET_TYPE_OTHER,
            reset_cause: hsa_amd_hw_exception_reset_cause_t::HSA_AMD_HW_EXCEPTION_CAUSE_GPU_HANG,
        };
    }
    deliver(state, move |call| {
        // SAFETY: by the contract of `add_handler`. Shutting down waits.
        let accepts = |&&(handler, data): &&(Handler, usize)| unsafe { handler(&event, data as *mut c_void) } == SUCCESS;
        // Every handler is called, and one success is enough.
        if run_callback(call, || handlers.iter().filter(accepts).count()) == 0 {
            let what = format!(
                "no system event handler returned success for GPU {device}, which aborts the process"
            );
            call.violation(ViolationKind::Crash, what);
        }
    });
    true
}

fn deliver(state: &mut State, report: impl FnOnce(&mut Call) + Send + 'static) {
    state.hsa().events.unfinished += 1;
    thread::spawn(move || {
        let mut call = Call::lock();
        report(&mut call);
        finish(&mut call);
    });
}

/// Runs the application's code on one of the runtime's threads, without the lock.
pub(super) fn run_callback<T>(call: &mut Call, callback: impl FnOnce() -> T) -> T {
    IN_CALLBACK.set(true);
    call.hsa().events.unfinished += 1;
    let result = call.unlocked(callback);
    finish(call);
    IN_CALLBACK.set(false);
    result
}

fn finish(call: &mut Call) {
    // A callback may have shut the runtime down, which resets the count.
    let events = &mut call.hsa().events;
    events.unfinished = events.unfinished.saturating_sub(1);
    call.wake_sleepers();
}

/// Waits until no callback is running, unless this thread is in one.
pub(super) fn await_callbacks(call: &mut Call, deadline: Option<Instant>) {
    while !IN_CALLBACK.get() && call.hsa().events.unfinished > 0 && call.sleep(deadline) {}
}
