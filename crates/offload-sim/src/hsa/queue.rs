//! AQL queues: their memory and their indices.

use std::ffi::{c_int, c_void};

use hsa_sys::{
    hsa_agent_t, hsa_queue_feature_t, hsa_queue_t, hsa_queue_type_t, hsa_signal_t, hsa_status_t,
};

use super::agent::{Agent, MAX_QUEUES};
use super::order::Lanes;
use super::packet::Ring;
use super::pointer::Out;
use super::runtime::Runtime;
use super::signal::Doorbell;
use super::status::{
    ERROR, INVALID_ARGUMENT, INVALID_QUEUE, INVALID_QUEUE_CREATION, OUT_OF_RESOURCES, Result,
    require,
};
use super::{events, wait};
use crate::engine::memory::{Place, Request};
use crate::engine::work::Readiness;
use crate::engine::{Call, Clock, Handle, Object, Point, QueueId, State};
use crate::kind;
use crate::ledger::ViolationKind;

/// The room before the ring, for `amd_queue_t`, which starts with `hsa_queue_t`.
const DESCRIPTOR_SIZE: usize = 256;
/// Where `amd_queue_t` has the high halves of the group and private apertures' addresses.
const APERTURES_OFFSET: usize = 64;
pub(super) const SHARED_BASE: u32 = 0x0001_0000;
pub(super) const PRIVATE_BASE: u32 = 0x0002_0000;

pub(super) type ErrorCallback =
    Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>;

pub(super) struct Queue {
    pub device: usize,
    /// Of its `hsa_queue_t`.
    pub address: u64,
    pub ring: Ring,
    pub has_one_producer: bool,
    pub on_error: ErrorCallback,
    pub error_data: usize,
    /// Whether an error has been reported for it.
    pub failed: bool,
    /// Whether it takes no more packets.
    pub halted: bool,
    pub is_timed: bool,
    pub write_index: u64,
    /// One past the highest packet that the doorbell has named.
    pub rung: u64,
    /// One past the last packet that has become commands.
    pub fetched: u64,
    pub read_index: u64,
    /// Runs each packet's launch phase, in order.
    pub processor: QueueId,
    /// Run the kernels, which overlap unless a barrier bit forbids it.
    pub lanes: Lanes,
    /// The end of each kernel since the last barrier bit.
    pub running: Vec<Point>,
    /// The end of every packet so far.
    pub submitted: Clock,
}

/// # Safety
///
/// `on_error` must stay callable with `data`, from any thread, until the queue is destroyed.
#[allow(clippy::too_many_arguments, reason = "the header's signature")]
pub(super) unsafe fn create(
    call: &mut Call,
    agent: hsa_agent_t,
    size: u32,
    queue_type: u32,
    on_error: ErrorCallback,
    data: *mut c_void,
    _private_segment_hint: u32,
    _group_segment_hint: u32,
    queue: Out<*mut hsa_queue_t>,
) -> Result {
    queue.check()?;
    let device = Agent::get(call, agent)?.gpu().ok_or(ERROR)?;
    let has_one_producer = match hsa_queue_type_t(queue_type) {
        hsa_queue_type_t::HSA_QUEUE_TYPE_MULTI => false,
        hsa_queue_type_t::HSA_QUEUE_TYPE_SINGLE => true,
        hsa_queue_type_t::HSA_QUEUE_TYPE_COOPERATIVE => return Err(INVALID_QUEUE_CREATION),
        _ => return Err(INVALID_ARGUMENT),
    };
    let settings = &call.driver::<Runtime>().settings;
    // The header says that a small size is raised to the least, but ROCr refuses it.
    require(
        size.is_power_of_two() && size >= settings.min_queue_size,
        INVALID_ARGUMENT,
    )?;
    require(size <= settings.max_queue_size, OUT_OF_RESOURCES)?;
    require(
        on_device(call, device).len() < MAX_QUEUES as usize,
        OUT_OF_RESOURCES,
    )?;

    // The memory is the ledger's entry, so its address leads to the queue and a stale one is known.
    let len = (DESCRIPTOR_SIZE + Ring::bytes(size)) as u64;
    let request = Request {
        kind: kind::QUEUE,
        owner: Some(call.hsa().root),
        device: Some(device),
        place: Place::Host,
        len,
    };
    let memory = call.allocate(request).ok_or(OUT_OF_RESOURCES)?;
    let (owner, address, block) = (memory.handle, memory.base, memory.block.clone());
    // SAFETY: the block is page-aligned, and has room for the ring after the descriptor.
    let ring = unsafe { Ring::new(block.clone(), DESCRIPTOR_SIZE, size) };
    let base_address = ring.base().cast();
    let state = Queue {
        device,
        address,
        ring,
        has_one_producer,
        on_error,
        error_data: data as usize,
        failed: false,
        halted: false,
        is_timed: false,
        write_index: 0,
        rung: 0,
        fetched: 0,
        read_index: 0,
        processor: call.work.open(device),
        lanes: Lanes::default(),
        running: Vec::new(),
        submitted: Clock::default(),
    };
    let handle = call.create_in_session(Object::new("packet processor", state).internal());
    let doorbell = call.create(
        Object::new("doorbell", Doorbell(handle))
            .internal()
            .child_of(handle),
    );
    call.hsa().queues.push(handle);
    let descriptor = hsa_queue_t {
        type_: queue_type,
        features: hsa_queue_feature_t::HSA_QUEUE_FEATURE_KERNEL_DISPATCH.0,
        base_address,
        doorbell_signal: hsa_signal_t { handle: doorbell },
        size,
        reserved1: 0,
        id: owner,
    };
    // SAFETY: the block starts with `DESCRIPTOR_SIZE` aligned bytes that nobody else knows yet.
    unsafe {
        block.data().write_bytes(0, DESCRIPTOR_SIZE);
        block.data().cast::<hsa_queue_t>().write(descriptor);
        block
            .data()
            .add(APERTURES_OFFSET)
            .cast::<[u32; 2]>()
            .write([SHARED_BASE, PRIVATE_BASE]);
    }
    call.memory.at(address).ok_or(OUT_OF_RESOURCES)?.flags = handle;
    queue.set(address as *mut hsa_queue_t)
}

pub(super) fn on_device(state: &mut State, device: usize) -> Vec<Handle> {
    let mut queues = state.hsa().queues.clone();
    queues.retain(|&queue| {
        state
            .objects
            .data::<Queue>(queue)
            .is_some_and(|it| it.device == device)
    });
    queues
}

/// The handle of the [`Queue`] behind the application's pointer, which its memory's flags hold.
fn find(state: &mut State, queue: *const hsa_queue_t) -> Result<Handle> {
    let address = queue as u64;
    if let Some(memory) = state.memory.at(address).filter(|it| it.kind == kind::QUEUE) {
        return Ok(memory.flags);
    }
    match state.memory.was_freed(address) {
        true => state.violation(
            ViolationKind::UseAfterFree,
            format_args!("the queue at {queue:p} was destroyed"),
        ),
        false => state.violation(
            ViolationKind::InvalidHandle,
            format_args!("{queue:p} is not a queue"),
        ),
    };
    Err(if queue.is_null() {
        INVALID_ARGUMENT
    } else {
        INVALID_QUEUE
    })
}

fn get(state: &mut State, queue: *const hsa_queue_t) -> Result<&mut Queue> {
    let handle = find(state, queue)?;
    state.objects.data(handle).ok_or(INVALID_QUEUE)
}

/// Drops the queue's pending packets, whose signals never complete, and ignores later ones.
pub(super) fn abort(state: &mut State, handle: Handle) {
    let Some(queue) = state.objects.data::<Queue>(handle) else {
        return;
    };
    queue.halted = true;
    let (processor, mut lanes) = (queue.processor, std::mem::take(&mut queue.lanes));
    state.work.discard(processor);
    lanes.discard(state);
}

pub(super) fn inactivate(call: &mut Call, queue: *mut hsa_queue_t) -> Result {
    let handle = find(call, queue)?;
    abort(call, handle);
    Ok(())
}

/// The application cannot tell whether the queue has stopped, so it may leak what that uses.
pub(super) fn inactivate_failed(state: &mut State, queue: *mut hsa_queue_t) {
    if let Ok(submitted) = get(state, queue).map(|it| it.submitted.clone()) {
        state.wait_failed(&submitted);
        state.free_failed(queue as u64);
    }
}

pub(super) fn destroy(call: &mut Call, queue: *mut hsa_queue_t) -> Result {
    if call.memory.at(queue as u64).is_some() && get(call, queue)?.failed {
        events::await_callbacks(call, None);
    }
    let memory = call
        .allocation_to_free(queue as u64, &[kind::QUEUE])
        .or(Err(if queue.is_null() {
            INVALID_ARGUMENT
        } else {
            INVALID_QUEUE
        }))?;
    let (memory, handle) = (memory.handle, memory.flags);
    let submitted = get(call, queue)?.submitted.clone();
    if call.work.any_in_flight(&submitted) && call.excuse(memory).is_none() {
        let what =
            "this queue has packets that nothing has waited for: wait, or inactivate it first";
        call.violation(ViolationKind::FreedWhileInUse, what);
    }
    abort(call, handle);
    call.hsa().queues.retain(|&it| it != handle);
    call.reclaim(handle);
    call.reclaim(memory);
    Ok(())
}

/// A priority only steers scheduling, so it is checked and then ignored.
pub(super) fn set_priority(
    call: &mut Call,
    queue: *mut hsa_queue_t,
    priority: hsa_sys::hsa_amd_queue_priority_t,
) -> Result {
    get(call, queue)?;
    let highest = hsa_sys::hsa_amd_queue_priority_t::HSA_AMD_QUEUE_PRIORITY_HIGH;
    require(priority.0 <= highest.0, INVALID_ARGUMENT)
}

pub(super) fn enable_profiling(call: &mut Call, queue: *mut hsa_queue_t, enable: c_int) -> Result {
    get(call, queue).or(Err(INVALID_QUEUE))?.is_timed = enable != 0;
    Ok(())
}

/// The index moves when a packet starts, so it proves nothing complete.
pub(super) fn load_read_index(call: &mut Call, queue: *const hsa_queue_t) -> u64 {
    let Ok(handle) = find(call, queue) else {
        return 0;
    };
    wait::poll(call, |state| match state.objects.data::<Queue>(handle) {
        Some(queue) if queue.read_index < queue.fetched => Readiness::Needs(queue.processor),
        _ => Readiness::Ready(Clock::default()),
    });
    get(call, queue).map_or(0, |queue| queue.read_index)
}

pub(super) fn load_write_index(call: &mut Call, queue: *const hsa_queue_t) -> u64 {
    update_write_index(call, queue, |old| old)
}

pub(super) fn store_write_index(call: &mut Call, queue: *const hsa_queue_t, value: u64) {
    update_write_index(call, queue, |_| value);
}

pub(super) fn add_write_index(call: &mut Call, queue: *const hsa_queue_t, value: u64) -> u64 {
    update_write_index(call, queue, |old| old.wrapping_add(value))
}

pub(super) fn swap_write_index(
    call: &mut Call,
    queue: *const hsa_queue_t,
    expected: u64,
    value: u64,
) -> u64 {
    update_write_index(call, queue, |old| if old == expected { value } else { old })
}

fn update_write_index(
    state: &mut State,
    queue: *const hsa_queue_t,
    change: impl FnOnce(u64) -> u64,
) -> u64 {
    get(state, queue).map_or(0, |queue| {
        let new = change(queue.write_index);
        std::mem::replace(&mut queue.write_index, new)
    })
}
