//! The probes. One that ends in `=> ROCr's outcome, ours, the reason` differs on purpose.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use hsa::sys::{
    hsa_agent_info_t as Agent, hsa_agent_t, hsa_amd_agent_info_t as Amd,
    hsa_amd_agent_memory_pool_info_t as AgentPool, hsa_amd_event_t,
    hsa_amd_memory_pool_info_t as Pool, hsa_amd_memory_pool_t, hsa_amd_pointer_info_t,
    hsa_amd_queue_priority_t as Priority, hsa_default_float_rounding_mode_t as Rounding,
    hsa_executable_symbol_info_t as Symbol, hsa_isa_info_t as Isa, hsa_profile_t as Profile,
    hsa_signal_condition_t as Condition, hsa_signal_t, hsa_status_t as Status,
    hsa_system_info_t as System, hsa_wait_state_t as Wait,
};

use crate::CRASH;
use crate::session::{BYTES, Difference, IMAGE, Probe, Session};

const FULL_LENGTH: &str =
    "we fill all the room that the header asks for, to show up a short buffer";
const FORBIDDEN: &str = "the header forbids it, and ROCr does not check";
const UNDEFINED: &str = "the header leaves it undefined, and ROCr does not check";
const WOULD_FAULT: &str =
    "ROCr queues the copy, and a GPU would then fault or overwrite other memory";
const SURVIVES: &str = "we record a violation, so that the test can say what went wrong";

/// No enum has this value.
const BAD: u32 = 0x7777;
const NO_HINT: u32 = u32::MAX;
const INFO: usize = size_of::<hsa_amd_pointer_info_t>();
const ACCESS: AgentPool = AgentPool::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
const BASE: Profile = Profile::HSA_PROFILE_BASE;
const NEAR: Rounding = Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
const BELOW: Condition = Condition::HSA_SIGNAL_CONDITION_LT;
const ACTIVE: Wait = Wait::HSA_WAIT_STATE_ACTIVE;
const HIGH: Priority = Priority::HSA_AMD_QUEUE_PRIORITY_HIGH;

extern "C" fn go_on<T>(_: T, _: *mut c_void) -> Status {
    Status::HSA_STATUS_SUCCESS
}

extern "C" fn stop<T>(_: T, _: *mut c_void) -> Status {
    Status::HSA_STATUS_INFO_BREAK
}

extern "C" fn refuse(_: usize) -> *mut c_void {
    null_mut()
}

/// A handle of zero.
fn none<T: Default>() -> T {
    T::default()
}

fn amd(attribute: Amd) -> Agent {
    Agent(attribute.0)
}

/// Handles that point to memory which is no such object.
impl Session {
    fn no_agent(&self) -> hsa_agent_t {
        hsa_agent_t {
            handle: self.unknown::<u8>() as u64,
        }
    }

    fn no_pool(&self) -> hsa_amd_memory_pool_t {
        hsa_amd_memory_pool_t {
            handle: self.unknown::<u8>() as u64,
        }
    }

    fn no_signal(&self) -> hsa_signal_t {
        hsa_signal_t {
            handle: self.unknown::<u8>() as u64,
        }
    }
}

pub const PROBES: &[Probe] = probes! { |s|
    started: false {
        hsa_shut_down();
        hsa_system_get_info(System::HSA_SYSTEM_INFO_VERSION_MAJOR, s.out());
        hsa_amd_register_system_event_handler(Some(go_on::<*const hsa_amd_event_t>), null_mut());
        hsa_iterate_agents(Some(go_on), null_mut());
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_NAME, s.out());
        hsa_agent_iterate_isas(s.gpu, Some(go_on), null_mut());
        hsa_isa_get_info_alt(s.isa, Isa::HSA_ISA_INFO_NAME_LENGTH, s.out());
        hsa_amd_agent_iterate_memory_pools(s.gpu, Some(go_on), null_mut());
        hsa_amd_memory_pool_get_info(s.host_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_SIZE, s.out());
        hsa_amd_agent_memory_pool_get_info(s.gpu, s.host_pool, ACCESS, s.out());
        hsa_amd_memory_pool_allocate(s.host_pool, 1, 0, s.out());
        hsa_amd_memory_pool_free(s.unknown());
        hsa_amd_agents_allow_access(1, &s.gpu, null(), s.unknown());
        hsa_amd_memory_lock(s.unknown(), BYTES, null_mut(), 0, s.out());
        hsa_amd_memory_unlock(s.unknown());
        hsa_amd_memory_async_copy(s.out(), s.gpu, s.unknown(), s.gpu, 1, 0, null(), s.signal)
            => "INVALID_AGENT", "NOT_INITIALIZED", FORBIDDEN;
        hsa_amd_pointer_info(s.unknown(), s.info(INFO), None, null_mut(), null_mut());
        hsa_signal_create(1, 0, null(), s.out());
        hsa_signal_destroy(s.signal);
        hsa_queue_create(s.gpu, 64, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_destroy(s.queue);
        hsa_amd_queue_set_priority(s.queue, HIGH);
        hsa_amd_profiling_set_profiler_enabled(s.queue, 1);
        hsa_amd_profiling_get_dispatch_time(s.gpu, s.signal, s.out());
        hsa_code_object_reader_create_from_memory(IMAGE.as_ptr().cast(), IMAGE.len(), s.out());
        hsa_code_object_reader_destroy(s.reader);
        hsa_executable_create_alt(BASE, NEAR, null(), s.out());
        hsa_executable_destroy(s.empty);
        hsa_executable_load_agent_code_object(s.empty, s.gpu, s.reader, null(), s.out());
        hsa_executable_freeze(s.empty, null());
        hsa_executable_get_symbol_by_name(s.frozen, c"counter".as_ptr(), &s.gpu, s.out());
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_TYPE, s.out());

        // Starts are counted.
        hsa_init(), hsa_shut_down(), hsa_shut_down();
        hsa_init(), hsa_shut_down(), hsa_iterate_agents(Some(go_on), null_mut());
        hsa_init(), hsa_shut_down(), hsa_signal_create(1, 0, null(), s.out());
        hsa_init(), hsa_init(), hsa_shut_down(), hsa_iterate_agents(Some(go_on), null_mut());
        hsa_init(), hsa_shut_down(), hsa_init(), hsa_iterate_agents(Some(go_on), null_mut());
    }

    started: true {
        // The system.
        hsa_system_get_info(System::HSA_SYSTEM_INFO_VERSION_MAJOR, s.out()),
        hsa_system_get_info(System::HSA_SYSTEM_INFO_VERSION_MINOR, s.out()),
        hsa_system_get_info(System::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, s.out()),
        hsa_system_get_info(System::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR, s.out());
        hsa_system_get_info(System(BAD), s.out());
        hsa_system_get_info(System::HSA_SYSTEM_INFO_VERSION_MAJOR, null_mut());
        hsa_amd_register_system_event_handler(Some(go_on::<*const hsa_amd_event_t>), null_mut()),
        hsa_amd_register_system_event_handler(Some(go_on::<*const hsa_amd_event_t>), null_mut());
        hsa_amd_register_system_event_handler(None, null_mut())
            => "SUCCESS", "INVALID_ARGUMENT", "ROCr would call the null pointer at the first fault";

        // Agents, with every attribute that the crate reads.
        hsa_iterate_agents(Some(stop), null_mut());
        hsa_iterate_agents(None, null_mut());
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_NAME, s.out())
            => "SUCCESS with 63 bytes", "SUCCESS with 64 bytes", FULL_LENGTH;
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_VENDOR_NAME, s.out())
            => "SUCCESS with 63 bytes", "SUCCESS with 64 bytes", FULL_LENGTH;
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_DEVICE, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_PROFILE, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_WAVEFRONT_SIZE, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_WORKGROUP_MAX_DIM, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_GRID_MAX_DIM, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_QUEUES_MAX, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_QUEUE_MAX_SIZE, s.out()),
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_CACHE_SIZE, s.out());
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_PRODUCT_NAME), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_CHIP_ID), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_DOMAIN), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_BDFID), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_MEMORY_WIDTH), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_CACHELINE_SIZE), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_MEMORY_AVAIL), s.out()),
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_NEAREST_CPU), s.out());
        hsa_agent_get_info(s.gpu, amd(Amd::HSA_AMD_AGENT_INFO_UUID), s.out())
            => "SUCCESS with 7 bytes", "SUCCESS with 21 bytes", FULL_LENGTH;
        hsa_agent_get_info(s.cpu, Agent::HSA_AGENT_INFO_DEVICE, s.out());
        hsa_agent_get_info(s.cpu, amd(Amd::HSA_AMD_AGENT_INFO_MEMORY_AVAIL), s.out());
        hsa_agent_get_info(s.gpu, Agent(BAD), s.out());
        hsa_agent_get_info(s.gpu, Agent::HSA_AGENT_INFO_NAME, null_mut());
        hsa_agent_get_info(none(), Agent::HSA_AGENT_INFO_NAME, s.out());
        hsa_agent_get_info(s.no_agent(), Agent::HSA_AGENT_INFO_NAME, s.out());

        // Instruction sets.
        hsa_agent_iterate_isas(s.gpu, Some(stop), null_mut());
        hsa_agent_iterate_isas(s.cpu, Some(stop), null_mut());
        hsa_agent_iterate_isas(s.gpu, None, null_mut());
        hsa_agent_iterate_isas(s.no_agent(), Some(go_on), null_mut());
        hsa_isa_get_info_alt(s.isa, Isa::HSA_ISA_INFO_NAME_LENGTH, s.out()),
        hsa_isa_get_info_alt(s.isa, Isa::HSA_ISA_INFO_NAME, s.out()),
        hsa_isa_get_info_alt(s.isa, Isa::HSA_ISA_INFO_GRID_MAX_SIZE, s.out());
        hsa_isa_get_info_alt(s.isa, Isa(BAD), s.out());
        hsa_isa_get_info_alt(s.isa, Isa::HSA_ISA_INFO_NAME, null_mut());
        hsa_isa_get_info_alt(none(), Isa::HSA_ISA_INFO_NAME, s.out());

        // Pools.
        hsa_amd_agent_iterate_memory_pools(s.gpu, Some(stop), null_mut());
        hsa_amd_agent_iterate_memory_pools(s.gpu, None, null_mut());
        hsa_amd_agent_iterate_memory_pools(s.no_agent(), Some(go_on), null_mut());
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_SEGMENT, s.out()),
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_SIZE, s.out()),
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE, s.out()),
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, s.out()),
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, s.out()),
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT, s.out());
        hsa_amd_memory_pool_get_info(s.group_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_LOCATION, s.out());
        hsa_amd_memory_pool_get_info(s.device_pool, Pool(BAD), s.out());
        hsa_amd_memory_pool_get_info(s.device_pool, Pool::HSA_AMD_MEMORY_POOL_INFO_SIZE, null_mut());
        hsa_amd_memory_pool_get_info(none(), Pool::HSA_AMD_MEMORY_POOL_INFO_SIZE, s.out());
        hsa_amd_agent_memory_pool_get_info(s.peer, s.device_pool, ACCESS, s.out());
        hsa_amd_agent_memory_pool_get_info(s.peer, s.device_pool, AgentPool(BAD), s.out());
        hsa_amd_agent_memory_pool_get_info(s.peer, s.device_pool, ACCESS, null_mut());
        hsa_amd_agent_memory_pool_get_info(s.no_agent(), s.device_pool, ACCESS, s.out());
        hsa_amd_agent_memory_pool_get_info(s.peer, s.no_pool(), ACCESS, s.out());

        // Allocating and freeing.
        hsa_amd_memory_pool_allocate(s.device_pool, 1, 0, s.out());
        hsa_amd_memory_pool_allocate(s.device_pool, 0, 0, s.out());
        hsa_amd_memory_pool_allocate(s.device_pool, 1 << 50, 0, s.out());
        hsa_amd_memory_pool_allocate(s.device_pool, usize::MAX, 0, s.out());
        hsa_amd_memory_pool_allocate(s.host_pool, 1 << 50, 0, s.out());
        hsa_amd_memory_pool_allocate(s.host_pool, usize::MAX, 0, s.out());
        hsa_amd_memory_pool_allocate(s.group_pool, 1, 0, s.out());
        hsa_amd_memory_pool_allocate(s.device_pool, 1, 1 << 20, s.out())
            => "SUCCESS with 8 bytes", "INVALID_ARGUMENT", FORBIDDEN;
        hsa_amd_memory_pool_allocate(s.device_pool, 1, 0, null_mut());
        hsa_amd_memory_pool_allocate(none(), 1, 0, s.out());
        hsa_amd_memory_pool_allocate(s.no_pool(), 1, 0, s.out());
        hsa_amd_memory_pool_free(null_mut());
        hsa_amd_memory_pool_free(s.unknown());
        hsa_amd_memory_pool_free(s.device.byte_add(8));
        hsa_amd_memory_pool_free(s.device), hsa_amd_memory_pool_free(s.device);
        hsa_amd_memory_pool_free(s.pinned), hsa_amd_memory_pool_free(s.pinned);

        // Access.
        hsa_amd_agents_allow_access(1, &s.peer, null(), s.device);
        hsa_amd_agents_allow_access(2, [s.gpu, s.peer].as_ptr(), null(), s.pinned);
        hsa_amd_agents_allow_access(0, &s.peer, null(), s.device);
        hsa_amd_agents_allow_access(1, null(), null(), s.device);
        hsa_amd_agents_allow_access(1, &s.peer, &0, s.device);
        hsa_amd_agents_allow_access(1, &s.no_agent(), null(), s.device);
        hsa_amd_agents_allow_access(1, &s.peer, null(), null());
        hsa_amd_agents_allow_access(1, &s.peer, null(), s.unknown());
        hsa_amd_agents_allow_access(1, &s.peer, null(), s.device.byte_add(8));
        hsa_amd_pointer_info(s.device.byte_add(8), s.info(INFO), None, null_mut(), null_mut());
        hsa_amd_pointer_info(s.device, s.info(16), None, null_mut(), null_mut());
        hsa_amd_pointer_info(s.device, s.info(0), None, null_mut(), null_mut());
        hsa_amd_pointer_info(s.device, s.info(INFO), Some(refuse), &mut 0, &mut null_mut());
        hsa_amd_pointer_info(s.unknown(), s.info(INFO), None, null_mut(), null_mut());
        hsa_amd_pointer_info(null(), s.info(INFO), None, null_mut(), null_mut());
        hsa_amd_pointer_info(s.device, null_mut(), None, null_mut(), null_mut());

        // Locking.
        hsa_amd_memory_lock(s.unknown(), BYTES, &mut { s.gpu }, 1, s.out()), hsa_amd_memory_unlock(s.unknown());
        hsa_amd_memory_lock(s.unknown(), 1, null_mut(), 0, s.out()),
        hsa_amd_memory_lock(s.unknown(), 1, null_mut(), 0, s.out()),
        hsa_amd_memory_unlock(s.unknown()), hsa_amd_memory_unlock(s.unknown());
        hsa_amd_memory_lock(s.unknown(), 1, null_mut(), 0, s.out()), hsa_amd_memory_pool_free(s.unknown());
        hsa_amd_memory_lock(s.unknown(), 0, null_mut(), 0, s.out());
        hsa_amd_memory_lock(null_mut(), BYTES, null_mut(), 0, s.out());
        hsa_amd_memory_lock(s.unknown(), BYTES, null_mut(), 0, null_mut());
        hsa_amd_memory_lock(s.unknown(), BYTES, null_mut(), 1, s.out());
        hsa_amd_memory_lock(s.unknown(), BYTES, &mut { s.gpu }, 0, s.out());
        hsa_amd_memory_lock(s.unknown(), BYTES, &mut s.no_agent(), 1, s.out());
        hsa_amd_memory_lock(s.pinned, BYTES, null_mut(), 0, s.out());
        hsa_amd_memory_unlock(s.unknown())
            => "SUCCESS", "INVALID_ARGUMENT", UNDEFINED;
        hsa_amd_memory_unlock(s.pinned)
            => "SUCCESS", "INVALID_ARGUMENT", UNDEFINED;
        hsa_amd_memory_unlock(null_mut())
            => "SUCCESS", "INVALID_ARGUMENT", UNDEFINED;

        // Copies.
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, BYTES, 0, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, none(), s.other_device, none(), BYTES, 0, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 0, 0, null(), s.signal),
        hsa_signal_load_scacquire(s.signal);
        hsa_amd_memory_async_copy(null_mut(), s.gpu, s.device, s.gpu, 1, 0, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, null(), s.gpu, 1, 0, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.no_agent(), s.other_device, s.gpu, 1, 0, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 1, 0, null(), none());
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 1, 0, null(), s.no_signal());
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 1, 1, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 1, 0, &s.signal, s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 1, 1, &s.no_signal(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 1, 1, &none(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.device, s.gpu, 1, 0, null(), s.signal);
        hsa_amd_memory_async_copy(s.device, s.gpu, s.other_device, s.gpu, 2 * BYTES, 0, null(), s.signal)
            => "SUCCESS", "INVALID_ARGUMENT", WOULD_FAULT;
        hsa_amd_memory_async_copy(s.device, s.gpu, s.unknown(), s.cpu, 1, 0, null(), s.signal)
            => "SUCCESS", "INVALID_AGENT", WOULD_FAULT;
        hsa_amd_memory_async_copy(s.device, s.gpu, s.pinned, s.cpu, 1, 0, null(), s.signal)
            => "SUCCESS", "INVALID_AGENT", WOULD_FAULT;

        // Signals.
        hsa_signal_create(-1, 2, [s.gpu, s.cpu].as_ptr(), s.out());
        hsa_signal_create(1, 0, null(), null_mut());
        hsa_signal_create(1, 1, null(), s.out());
        hsa_signal_create(1, 2, [s.gpu, s.gpu].as_ptr(), s.out());
        hsa_signal_create(1, 1, &s.no_agent(), s.out())
            => "SUCCESS with 8 bytes", "INVALID_AGENT", "a consumer should be an agent, and ROCr does not check";
        hsa_signal_destroy(s.signal);
        hsa_signal_destroy(none());
        hsa_signal_destroy(s.no_signal());
        hsa_signal_store_screlease(s.signal, i64::MIN), hsa_signal_load_scacquire(s.signal);
        hsa_signal_silent_store_relaxed(s.signal, 1 << 62), hsa_signal_load_scacquire(s.signal);
        hsa_signal_add_screlease(s.signal, -3), hsa_signal_load_scacquire(s.signal);
        hsa_signal_wait_scacquire(s.signal, BELOW, 2, u64::MAX, ACTIVE);
        hsa_signal_wait_scacquire(s.signal, BELOW, 1, 0, ACTIVE);
        hsa_signal_wait_scacquire(s.signal, BELOW, 1, 1000, Wait::HSA_WAIT_STATE_BLOCKED);
        hsa_signal_load_scacquire(none())
            => CRASH, "0", SURVIVES;
        hsa_signal_store_screlease(s.no_signal(), 0)
            => CRASH, "nothing", SURVIVES;
        hsa_amd_profiling_get_dispatch_time(s.gpu, s.signal, s.out())
            => "SUCCESS with 16 bytes", "INVALID_ARGUMENT", FORBIDDEN;
        hsa_amd_profiling_get_dispatch_time(s.gpu, s.signal, null_mut());
        hsa_amd_profiling_get_dispatch_time(s.cpu, s.signal, s.out());
        hsa_amd_profiling_get_dispatch_time(s.no_agent(), s.signal, s.out());
        hsa_amd_profiling_get_dispatch_time(s.gpu, s.no_signal(), s.out());

        // Queues.
        hsa_queue_create(s.gpu, 1024, 0, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 1, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 0, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 100, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 1 << 18, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 1 << 31, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 64, BAD, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.gpu, 64, 1, None, null_mut(), NO_HINT, NO_HINT, null_mut());
        hsa_queue_create(s.cpu, 64, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_create(s.no_agent(), 64, 1, None, null_mut(), NO_HINT, NO_HINT, s.out());
        hsa_queue_destroy(s.queue);
        hsa_queue_destroy(null_mut());
        hsa_queue_destroy(s.unknown());
        hsa_amd_queue_set_priority(s.queue, HIGH);
        hsa_amd_queue_set_priority(s.queue, Priority(BAD));
        hsa_amd_queue_set_priority(null_mut(), HIGH);
        hsa_amd_queue_set_priority(s.unknown(), HIGH);
        hsa_amd_profiling_set_profiler_enabled(s.queue, 1);
        hsa_amd_profiling_set_profiler_enabled(null_mut(), 1);
        hsa_amd_profiling_set_profiler_enabled(s.unknown(), 1);
        hsa_queue_store_write_index_relaxed(s.queue, 5), hsa_queue_load_write_index_scacquire(s.queue),
        hsa_queue_load_read_index_scacquire(s.queue);
        hsa_queue_load_read_index_scacquire(null())
            => CRASH, "0", SURVIVES;

        // Readers and executables.
        hsa_code_object_reader_create_from_memory(IMAGE.as_ptr().cast(), 0, s.out());
        hsa_code_object_reader_create_from_memory(IMAGE.as_ptr().cast(), usize::MAX, s.out())
            => "SUCCESS with 8 bytes", "INVALID_ARGUMENT", "no buffer is that long, and ROCr does not check";
        hsa_code_object_reader_create_from_memory(null(), 1, s.out());
        hsa_code_object_reader_create_from_memory(IMAGE.as_ptr().cast(), IMAGE.len(), null_mut());
        hsa_code_object_reader_destroy(none());
        hsa_executable_destroy(s.frozen), hsa_code_object_reader_destroy(s.reader);
        hsa_code_object_reader_destroy(s.reader), hsa_executable_destroy(s.frozen);
        hsa_executable_destroy(none());
        hsa_executable_create_alt(BASE, Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, null(), s.out());
        hsa_executable_create_alt(BASE, NEAR, c"-unknown".as_ptr(), s.out());
        hsa_executable_create_alt(Profile(BAD), NEAR, null(), s.out());
        hsa_executable_create_alt(BASE, Rounding(BAD), null(), s.out());
        hsa_executable_create_alt(BASE, NEAR, null(), null_mut());
        hsa_executable_load_agent_code_object(s.empty, s.peer, s.reader, null(), s.out());
        hsa_executable_load_agent_code_object(s.empty, s.gpu, s.reader, null(), null_mut()),
        hsa_executable_load_agent_code_object(s.empty, s.gpu, s.reader, null(), null_mut());
        hsa_executable_load_agent_code_object(s.frozen, s.peer, s.reader, null(), s.out());
        hsa_executable_load_agent_code_object(s.empty, s.gpu, s.foreign_reader, null(), s.out());
        hsa_executable_load_agent_code_object(s.empty, s.gpu, s.truncated_reader, null(), s.out())
            => CRASH, "INVALID_CODE_OBJECT", SURVIVES;
        hsa_executable_load_agent_code_object(s.empty, s.gpu, s.text_reader, null(), s.out());
        hsa_executable_load_agent_code_object(s.empty, s.cpu, s.reader, null(), s.out());
        hsa_executable_load_agent_code_object(s.empty, s.no_agent(), s.reader, null(), s.out());
        hsa_executable_load_agent_code_object(s.empty, s.gpu, none(), null(), s.out());
        hsa_executable_load_agent_code_object(none(), s.gpu, s.reader, null(), s.out());
        hsa_executable_freeze(s.empty, null()), hsa_executable_freeze(s.empty, null());
        hsa_executable_freeze(none(), null());

        // Symbols.
        hsa_executable_get_symbol_by_name(s.frozen, c"missing".as_ptr(), &s.gpu, s.out());
        hsa_executable_get_symbol_by_name(s.frozen, c"update_globals".as_ptr(), &s.gpu, s.out());
        hsa_executable_get_symbol_by_name(s.frozen, c"".as_ptr(), &s.gpu, s.out());
        hsa_executable_get_symbol_by_name(s.frozen, c"counter".as_ptr(), &s.peer, s.out());
        hsa_executable_get_symbol_by_name(s.frozen, c"counter".as_ptr(), &s.no_agent(), s.out());
        hsa_executable_get_symbol_by_name(s.frozen, c"counter".as_ptr(), null(), s.out());
        hsa_executable_get_symbol_by_name(s.empty, c"counter".as_ptr(), &s.gpu, s.out());
        hsa_executable_get_symbol_by_name(s.frozen, null(), &s.gpu, s.out());
        hsa_executable_get_symbol_by_name(s.frozen, c"counter".as_ptr(), &s.gpu, null_mut());
        hsa_executable_get_symbol_by_name(none(), c"counter".as_ptr(), &s.gpu, s.out());
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, s.out()),
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, s.out()),
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, s.out()),
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, s.out()),
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT, s.out()),
        hsa_executable_symbol_get_info(s.variable, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, s.out()),
        hsa_executable_symbol_get_info(s.variable, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, s.out());
        hsa_executable_symbol_get_info(s.variable, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, s.out());
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, s.out())
            => "SUCCESS with 8 bytes", "INVALID_ARGUMENT", UNDEFINED;
        hsa_executable_symbol_get_info(s.kernel, Symbol(BAD), s.out());
        hsa_executable_symbol_get_info(s.kernel, Symbol::HSA_EXECUTABLE_SYMBOL_INFO_TYPE, null_mut());
        hsa_executable_symbol_get_info(none(), Symbol::HSA_EXECUTABLE_SYMBOL_INFO_TYPE, s.out());
    }
};
