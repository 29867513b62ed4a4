//! Turns faults, which ROCr would answer by aborting the process, into a lost agent.
//!
//! A fault loses every context on its agent, for good. The kernel driver stops all of the agent's
//! queues after a memory fault. After any other, a copy that waits for the failed work blocks a
//! copy engine that all contexts share. A reset of any GPU stops the process's queues on all of them.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{env, fs};

use hsa_sys::{
    hsa_agent_t, hsa_amd_event_t, hsa_amd_event_type_t as EventType,
    hsa_amd_gpu_memory_fault_info_t, hsa_amd_hw_exception_reset_cause_t as ResetCause,
    hsa_amd_memory_fault_reason_t as Reason, hsa_queue_t, hsa_status_t as Status,
};
use offload_core::backend::{ErrorExt, Health, lock};

use crate::device::AgentRecord;
use crate::functions::Library;
use crate::progress::{QueueList, push_weak};
use crate::{Error, ErrorKind, Result, error};

/// Whether one agent is lost, and who has to be told when it is.
#[derive(Debug)]
pub(crate) struct Loss {
    agent: hsa_agent_t,
    state: Mutex<State>,
    may_go_unreported: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    cause: Option<Error>,
    contexts: Vec<Weak<Health>>,
}

impl Loss {
    pub fn new(agent: hsa_agent_t) -> Self {
        let is_polling = env::var_os("HSA_ENABLE_INTERRUPT").is_some_and(|value| value == "0");
        Self {
            agent,
            state: Mutex::default(),
            may_go_unreported: is_polling.into(),
        }
    }

    /// Whether the runtime would be silent about a memory fault. ROCr stops listening for them
    /// after the process's first, and without interrupts it never starts.
    pub fn may_go_unreported(&self) -> bool {
        self.may_go_unreported.load(Ordering::Relaxed)
    }

    /// The health of a new context, which will be lost along with the agent.
    pub fn register_context(&self) -> Result<Arc<Health>> {
        let (health, mut state) = (Arc::<Health>::default(), lock(&self.state));
        if let Some(cause) = &state.cause {
            return Err(health.lose(cause.clone()));
        }
        push_weak(&mut state.contexts, &health);
        Ok(health)
    }

    /// Loses the agent. Only the first cause is kept.
    #[cold]
    pub fn report(&self, cause: Error) {
        let mut state = lock(&self.state);
        let cause = state.cause.get_or_insert(cause).clone();
        for health in state.contexts.drain(..).filter_map(|weak| weak.upgrade()) {
            health.lose(cause.clone());
        }
    }
}

/// The callback for `hsa_queue_create`.
///
/// # Safety
///
/// `loss` points to a live [`Loss`].
pub(crate) unsafe extern "C" fn on_queue_error(
    status: Status,
    _: *mut hsa_queue_t,
    loss: *mut c_void,
) {
    // SAFETY: the caller's promise.
    unsafe { &*loss.cast::<Loss>() }.report(error::from_status("a queue", status));
}

/// What the fault handler knows of an agent.
struct Watched {
    loss: Arc<Loss>,
    queues: Arc<QueueList>,
}

/// Has a started runtime report the faults of its `agents`, for the rest of the process.
pub(crate) fn handle_faults(library: &Library, agents: &[AgentRecord]) -> Result<()> {
    let watched = agents.iter().map(|agent| Watched {
        loss: Arc::clone(&agent.loss),
        queues: Arc::clone(&agent.watchdog.queues),
    });
    let agents = Box::into_raw(Box::new(watched.collect::<Vec<_>>()));
    // SAFETY: the data is what the handler expects, and is freed only if it was not registered.
    unsafe {
        call!(
            library,
            hsa_amd_register_system_event_handler(Some(on_event), agents.cast())
        )
        .inspect_err(|_| drop(Box::from_raw(agents)))
    }
}

/// # Safety
///
/// `event` points to an event, and `agents` to a `Vec<Watched>`.
unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, agents: *mut c_void) -> Status {
    // SAFETY: the caller's promise.
    let (event, agents) = unsafe { (&*event, &*agents.cast::<Vec<Watched>>()) };
    let (agent, cause) = match event.event_type {
        EventType::HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: the type says which member is set.
            let fault = unsafe { event.__bindgen_anon_1.memory_fault };
            for Watched { loss, .. } in agents {
                loss.may_go_unreported.store(true, Ordering::Relaxed);
            }
            (Some(fault.agent), memory_fault(fault))
        }
        EventType::HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            // SAFETY: as above.
            let exception = unsafe { event.__bindgen_anon_1.hw_exception };
            let message = match exception.reset_cause {
                ResetCause::HSA_AMD_HW_EXCEPTION_CAUSE_GPU_HANG => "a GPU hung, and was reset",
                ResetCause::HSA_AMD_HW_EXCEPTION_CAUSE_ECC => "a GPU was reset after an ECC error",
                _ => "a GPU was reset",
            };
            (None, Error::new(ErrorKind::DeviceLost, message))
        }
        // A free has failed, and goes on to tell its caller so.
        EventType::HSA_AMD_GPU_MEMORY_ERROR_EVENT => return Status::HSA_STATUS_SUCCESS,
        // Nothing says whose it is. Guessing wrong would leave someone waiting for ever.
        EventType(unknown) => {
            let message = format!("the runtime reported the unknown event {unknown}");
            (None, Error::new(ErrorKind::DeviceLost, message))
        }
    };
    let affected = (agents.iter()).filter(|it| agent.is_none_or(|agent| agent == it.loss.agent));
    let is_foreign = has_other_user() && !affected.clone().any(|it| it.queues.may_have_faulted());
    affected.for_each(|it| it.loss.report(cause.clone()));
    // Unless some handler succeeds the runtime aborts, and only that ends the other user's waits.
    if is_foreign {
        Status::HSA_STATUS_ERROR
    } else {
        Status::HSA_STATUS_SUCCESS
    }
}

/// Whether HIP, or AMD's OpenCL or OpenMP, is loaded. The runtime does not tell who else uses it.
fn has_other_user() -> bool {
    const LIBRARIES: [&str; 3] = ["/libamdhip64.", "/libamdocl64.", "/libomptarget."];
    let mappings = fs::read("/proc/self/maps").unwrap_or_default();
    let mappings = String::from_utf8_lossy(&mappings);
    LIBRARIES.iter().any(|name| mappings.contains(name))
}

fn memory_fault(fault: hsa_amd_gpu_memory_fault_info_t) -> Error {
    #[rustfmt::skip]
    const REASONS: [(Reason, &str); 8] = [
        (Reason::HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, ", which is not mapped"),
        (Reason::HSA_AMD_MEMORY_FAULT_READ_ONLY, ", which is read-only"),
        (Reason::HSA_AMD_MEMORY_FAULT_NX, ", which is not executable"),
        (Reason::HSA_AMD_MEMORY_FAULT_HOST_ONLY, ", which only the host may use"),
        (Reason::HSA_AMD_MEMORY_FAULT_DRAMECC, ", with an ECC error in DRAM"),
        (Reason::HSA_AMD_MEMORY_FAULT_SRAMECC, ", with an ECC error in SRAM"),
        (Reason::HSA_AMD_MEMORY_FAULT_HANG, ", after a hang"),
        (Reason::HSA_AMD_MEMORY_FAULT_IMPRECISE, " (the address may be inexact)"),
    ];
    let reasons: String = (REASONS.iter())
        .filter_map(|(reason, text)| (fault.fault_reason_mask & reason.0 != 0).then_some(*text))
        .collect();
    let summary = format!("a fault at {:#x}{reasons}", fault.virtual_address);
    error::from_status("a memory access", Status::HSA_STATUS_ERROR_MEMORY_FAULT)
        .explained(ErrorKind::DeviceLost, summary)
}
