//! Starting and stopping the runtime, and what it knows of the system.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};

use hsa_sys::{hsa_endianness_t, hsa_machine_model_t, hsa_system_info_t};

use super::agent::Agent;
use super::events::Events;
use super::fence::Fences;
use super::memory::Lock;
use super::order::Lanes;
use super::pointer::{Answer, Out};
use super::pool::Pool;
use super::settings::Settings;
use super::status::{INVALID_ARGUMENT, NOT_INITIALIZED, OUT_OF_RESOURCES, Result};
use super::wait::Watchers;
use crate::engine::{Call, Handle, Object, State};
use crate::ledger::ViolationKind;

/// Timestamps and timeouts count nanoseconds.
pub(super) const TICKS_PER_SECOND: u64 = 1_000_000_000;

/// What outlives a shutdown.
#[derive(Default)]
pub(super) struct Runtime {
    pub settings: Settings,
    /// Successful `hsa_init` calls that no `hsa_shut_down` has matched.
    pub users: u32,
    pub status_texts: BTreeMap<u32, CString>,
    start_failed: bool,
    session: Session,
}

/// What lasts from the first `hsa_init` to the last `hsa_shut_down`.
#[derive(Default)]
pub(super) struct Session {
    /// The ancestor of every object.
    pub root: Handle,
    /// The CPU, then each GPU.
    pub agents: Vec<Handle>,
    pub queues: Vec<Handle>,
    pub executables: Vec<Handle>,
    /// The pool of each allocation.
    pub pools: BTreeMap<Handle, Pool>,
    pub locks: Vec<Lock>,
    pub copy_engines: BTreeMap<usize, Lanes>,
    pub times_copies: bool,
    pub copy_failed: bool,
    pub fences: Fences,
    pub events: Events,
    pub watchers: Watchers,
}

impl State {
    pub(super) fn hsa(&mut self) -> &mut Session {
        &mut self.driver::<Runtime>().session
    }

    /// Creates an object that the last `hsa_shut_down` destroys.
    pub(super) fn create_in_session(&mut self, object: Object) -> Handle {
        let root = self.hsa().root;
        self.create(object.child_of(root))
    }

    /// The children of `parent` that are a `T`, oldest first.
    pub(super) fn children_of_type<T: 'static>(&self, parent: Handle) -> Vec<Handle> {
        let children = self
            .objects
            .children(parent)
            .filter(|(_, it)| it.data::<T>().is_some());
        children.map(|(handle, _)| handle).collect()
    }
}

/// Every function but `hsa_init` starts with this.
pub(super) fn check_started(state: &mut State) -> Result {
    check_start_did_not_fail(state)?;
    if state.driver::<Runtime>().users == 0 {
        state.violation(
            ViolationKind::UseAfterFree,
            "the runtime is not initialised",
        );
        return Err(NOT_INITIALIZED);
    }
    Ok(())
}

fn check_start_did_not_fail(state: &mut State) -> Result {
    if state.driver::<Runtime>().start_failed {
        state.violation(
            ViolationKind::Misuse,
            "`hsa_init` failed, so no call may follow",
        );
        return Err(NOT_INITIALIZED);
    }
    Ok(())
}

pub(super) fn init(call: &mut Call) -> Result {
    check_start_did_not_fail(call)?;
    if call.config.stub || call.config.devices == 0 {
        init_failed(call);
        // What ROCr answers when there is no /dev/kfd.
        return Err(OUT_OF_RESOURCES);
    }
    if call.driver::<Runtime>().users == 0 {
        call.hsa().root = call.create(Object::new("HSA runtime", ()).internal());
        let gpus = (0..call.config.devices).map(Agent::Gpu);
        let agents = [Agent::Cpu]
            .into_iter()
            .chain(gpus)
            .map(|agent| agent.create(call))
            .collect();
        call.hsa().agents = agents;
    }
    call.driver::<Runtime>().users += 1;
    Ok(())
}

/// A failure that leaves an earlier user's runtime running forbids nothing.
pub(super) fn init_failed(state: &mut State) {
    if check_start_did_not_fail(state).is_ok() {
        let runtime = state.driver::<Runtime>();
        runtime.start_failed = runtime.users == 0;
    }
}

pub(super) fn shut_down(call: &mut Call) -> Result {
    if call.driver::<Runtime>().users == 1 {
        super::events::await_callbacks(call, None);
    }
    check_started(call)?;
    let runtime = call.driver::<Runtime>();
    runtime.users -= 1;
    if runtime.users > 0 {
        return Ok(());
    }
    for queue in call.hsa().queues.clone() {
        super::queue::abort(call, queue);
    }
    let session = std::mem::take(call.hsa());
    session
        .copy_engines
        .into_values()
        .for_each(|mut lanes| lanes.discard(call));
    call.destroy(session.root);
    Ok(())
}

pub(super) fn system_info(call: &mut Call, attribute: hsa_system_info_t, answer: Answer) -> Result {
    use hsa_system_info_t as Info;
    match attribute {
        Info::HSA_SYSTEM_INFO_VERSION_MAJOR | Info::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR => {
            answer.set(1_u16)
        }
        Info::HSA_SYSTEM_INFO_VERSION_MINOR => answer.set(14_u16),
        Info::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR => {
            answer.set(hsa_sys::HSA_AMD_INTERFACE_VERSION_MINOR as u16)
        }
        Info::HSA_SYSTEM_INFO_TIMESTAMP => {
            call.work.now += 1;
            answer.set(call.work.now)
        }
        Info::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY => answer.set(TICKS_PER_SECOND),
        Info::HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT => answer.set(u64::MAX),
        Info::HSA_SYSTEM_INFO_ENDIANNESS => answer.set(hsa_endianness_t::HSA_ENDIANNESS_LITTLE),
        Info::HSA_SYSTEM_INFO_MACHINE_MODEL => {
            answer.set(hsa_machine_model_t::HSA_MACHINE_MODEL_LARGE)
        }
        Info::HSA_SYSTEM_INFO_EXTENSIONS => answer.set([0_u8; 128]),
        Info::HSA_AMD_SYSTEM_INFO_BUILD_VERSION => {
            answer.set::<*const c_char>(c"offload-sim".as_ptr())
        }
        Info::HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED
        | Info::HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
        | Info::HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED
        | Info::HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED
        | Info::HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED
        | Info::HSA_AMD_SYSTEM_INFO_XNACK_ENABLED => answer.set(false),
        _ => Err(INVALID_ARGUMENT),
    }
}

/// No extension with a function table is simulated.
pub(super) fn extension_supported(
    _: &mut Call,
    _: u16,
    _major: u16,
    _minor: u16,
    result: Out<bool>,
) -> Result {
    result.set(false)
}
