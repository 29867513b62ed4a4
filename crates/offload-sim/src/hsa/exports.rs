//! The exported functions. The others in the headers are absent.

use std::ffi::{c_char, c_int, c_void};

use hsa_sys::*;

use super::entry::exports;
use super::queue::ErrorCallback;
use super::{
    agent, copy, events, executable, isa, memory, pool, queue, runtime, signal, status, symbol,
    wait,
};

type Callback<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;
type Allocator = Option<unsafe extern "C" fn(usize) -> *mut c_void>;

// The runtime and its agents.
exports! {
    fn hsa_init() = runtime::init, else runtime::init_failed;
    fn hsa_shut_down() = runtime::shut_down;
    fn hsa_status_string(
        status: hsa_status_t, status_string: *mut *const c_char,
    ) = status::describe;
    fn hsa_system_get_info(attribute: hsa_system_info_t, value: *mut c_void) = runtime::system_info;
    fn hsa_system_extension_supported(
        extension: u16, version_major: u16, version_minor: u16, result: *mut bool,
    ) = runtime::extension_supported;
    fn hsa_amd_register_system_event_handler(
        callback: hsa_amd_system_event_callback_t, data: *mut c_void,
    ) = events::add_handler;
    fn hsa_iterate_agents(callback: Callback<hsa_agent_t>, data: *mut c_void) = agent::iterate;
    fn hsa_agent_get_info(
        agent: hsa_agent_t, attribute: hsa_agent_info_t, value: *mut c_void,
    ) = agent::info;
    fn hsa_agent_iterate_caches(
        agent: hsa_agent_t, callback: Callback<hsa_cache_t>, data: *mut c_void,
    ) = agent::iterate_caches;
    fn hsa_cache_get_info(
        cache: hsa_cache_t, attribute: hsa_cache_info_t, value: *mut c_void,
    ) = agent::cache_info;
    fn hsa_agent_iterate_isas(
        agent: hsa_agent_t, callback: Callback<hsa_isa_t>, data: *mut c_void,
    ) = isa::iterate;
    fn hsa_isa_get_info_alt(
        isa: hsa_isa_t, attribute: hsa_isa_info_t, value: *mut c_void,
    ) = isa::info;
    fn hsa_isa_iterate_wavefronts(
        isa: hsa_isa_t, callback: Callback<hsa_wavefront_t>, data: *mut c_void,
    ) = isa::iterate_wavefronts;
    fn hsa_wavefront_get_info(
        wavefront: hsa_wavefront_t, attribute: hsa_wavefront_info_t, value: *mut c_void,
    ) = isa::wavefront_info;
}

// Memory.
exports! {
    fn hsa_agent_iterate_regions(
        agent: hsa_agent_t, callback: Callback<hsa_region_t>, data: *mut c_void,
    ) = pool::iterate_regions;
    fn hsa_region_get_info(
        region: hsa_region_t, attribute: hsa_region_info_t, value: *mut c_void,
    ) = pool::region_info;
    fn hsa_amd_agent_iterate_memory_pools(
        agent: hsa_agent_t, callback: Callback<hsa_amd_memory_pool_t>, data: *mut c_void,
    ) = pool::iterate;
    fn hsa_amd_memory_pool_get_info(
        memory_pool: hsa_amd_memory_pool_t, attribute: hsa_amd_memory_pool_info_t,
        value: *mut c_void,
    ) = pool::info;
    fn hsa_amd_agent_memory_pool_get_info(
        agent: hsa_agent_t, memory_pool: hsa_amd_memory_pool_t,
        attribute: hsa_amd_agent_memory_pool_info_t, value: *mut c_void,
    ) = pool::agent_info;
    fn hsa_amd_memory_pool_allocate(
        memory_pool: hsa_amd_memory_pool_t, size: usize, flags: u32, ptr: *mut *mut c_void,
    ) = memory::allocate;
    fn hsa_memory_allocate(
        region: hsa_region_t, size: usize, ptr: *mut *mut c_void,
    ) = memory::allocate_in_region;
    fn hsa_amd_memory_pool_free | hsa_memory_free(
        ptr: *mut c_void,
    ) = memory::free, else |state| state.free_failed(ptr as u64);
    fn hsa_amd_agents_allow_access(
        num_agents: u32, agents: *const hsa_agent_t, flags: *const u32, ptr: *const c_void,
    ) = memory::allow_access;
    fn hsa_amd_memory_lock(
        host_ptr: *mut c_void, size: usize, agents: *mut hsa_agent_t, num_agent: c_int,
        agent_ptr: *mut *mut c_void,
    ) = memory::lock;
    fn hsa_amd_memory_lock_to_pool(
        host_ptr: *mut c_void, size: usize, agents: *mut hsa_agent_t, num_agent: c_int,
        pool: hsa_amd_memory_pool_t, flags: u32, agent_ptr: *mut *mut c_void,
    ) = memory::lock_to_pool;
    fn hsa_amd_memory_unlock(
        host_ptr: *mut c_void,
    ) = memory::unlock, else |state| memory::unlock_failed(state, host_ptr);
    fn hsa_amd_pointer_info(
        ptr: *const c_void, info: *mut hsa_amd_pointer_info_t, alloc: Allocator,
        num_agents_accessible: *mut u32, accessible: *mut *mut hsa_agent_t,
    ) = memory::pointer_info;
    fn hsa_memory_copy(dst: *mut c_void, src: *const c_void, size: usize) = copy::copy;
    fn hsa_amd_memory_fill(ptr: *mut c_void, value: u32, count: usize) = copy::fill;
    fn hsa_amd_memory_async_copy(
        dst: *mut c_void, dst_agent: hsa_agent_t, src: *const c_void, src_agent: hsa_agent_t,
        size: usize, num_dep_signals: u32, dep_signals: *const hsa_signal_t,
        completion_signal: hsa_signal_t,
    ) = copy::copy_async;
}

// Signals. One lock orders every call, so the memory orders do not differ.
exports! {
    fn hsa_signal_create(
        initial_value: i64, num_consumers: u32, consumers: *const hsa_agent_t,
        signal: *mut hsa_signal_t,
    ) = signal::create;
    fn hsa_amd_signal_create(
        initial_value: i64, num_consumers: u32, consumers: *const hsa_agent_t, attributes: u64,
        signal: *mut hsa_signal_t,
    ) = signal::create_with_attributes;
    fn hsa_signal_destroy(
        signal: hsa_signal_t,
    ) = signal::destroy, else |state| state.destructor_failed(signal.handle);
    fn hsa_signal_load_acquire | hsa_signal_load_relaxed | hsa_signal_load_scacquire(
        signal: hsa_signal_t,
    ) -> i64 = signal::load;
    fn hsa_signal_store_relaxed | hsa_signal_store_release | hsa_signal_store_screlease |
        hsa_signal_silent_store_relaxed | hsa_signal_silent_store_screlease(
        signal: hsa_signal_t, value: i64,
    ) -> () = signal::store;
    fn hsa_signal_exchange_acq_rel | hsa_signal_exchange_acquire | hsa_signal_exchange_relaxed |
        hsa_signal_exchange_release | hsa_signal_exchange_scacq_screl |
        hsa_signal_exchange_scacquire | hsa_signal_exchange_screlease(
        signal: hsa_signal_t, value: i64,
    ) -> i64 = signal::exchange;
    fn hsa_signal_cas_acq_rel | hsa_signal_cas_acquire | hsa_signal_cas_relaxed |
        hsa_signal_cas_release | hsa_signal_cas_scacq_screl | hsa_signal_cas_scacquire |
        hsa_signal_cas_screlease(
        signal: hsa_signal_t, expected: i64, value: i64,
    ) -> i64 = signal::compare_and_swap;
    fn hsa_signal_add_acq_rel | hsa_signal_add_acquire | hsa_signal_add_relaxed |
        hsa_signal_add_release | hsa_signal_add_scacq_screl | hsa_signal_add_scacquire |
        hsa_signal_add_screlease(signal: hsa_signal_t, value: i64) -> () = signal::add;
    fn hsa_signal_subtract_acq_rel | hsa_signal_subtract_acquire | hsa_signal_subtract_relaxed |
        hsa_signal_subtract_release | hsa_signal_subtract_scacq_screl |
        hsa_signal_subtract_scacquire | hsa_signal_subtract_screlease(
        signal: hsa_signal_t, value: i64,
    ) -> () = signal::subtract;
    fn hsa_signal_and_acq_rel | hsa_signal_and_acquire | hsa_signal_and_relaxed |
        hsa_signal_and_release | hsa_signal_and_scacq_screl | hsa_signal_and_scacquire |
        hsa_signal_and_screlease(signal: hsa_signal_t, value: i64) -> () = signal::and;
    fn hsa_signal_or_acq_rel | hsa_signal_or_acquire | hsa_signal_or_relaxed |
        hsa_signal_or_release | hsa_signal_or_scacq_screl | hsa_signal_or_scacquire |
        hsa_signal_or_screlease(signal: hsa_signal_t, value: i64) -> () = signal::or;
    fn hsa_signal_xor_acq_rel | hsa_signal_xor_acquire | hsa_signal_xor_relaxed |
        hsa_signal_xor_release | hsa_signal_xor_scacq_screl | hsa_signal_xor_scacquire |
        hsa_signal_xor_screlease(signal: hsa_signal_t, value: i64) -> () = signal::xor;
    fn hsa_signal_wait_acquire | hsa_signal_wait_relaxed | hsa_signal_wait_scacquire(
        signal: hsa_signal_t, condition: hsa_signal_condition_t, compare_value: i64,
        timeout_hint: u64, wait_state_hint: hsa_wait_state_t,
    ) -> i64 = wait::wait;
    fn hsa_amd_signal_wait_any(
        signal_count: u32, signals: *mut hsa_signal_t, conds: *mut hsa_signal_condition_t,
        values: *mut i64, timeout_hint: u64, wait_hint: hsa_wait_state_t,
        satisfying_value: *mut i64,
    ) -> u32 = wait::wait_any;
    fn hsa_amd_signal_async_handler(
        signal: hsa_signal_t, cond: hsa_signal_condition_t, value: i64,
        handler: hsa_amd_signal_handler, arg: *mut c_void,
    ) = wait::add_handler;
}

// Executables.
exports! {
    fn hsa_code_object_reader_create_from_memory(
        code_object: *const c_void, size: usize,
        code_object_reader: *mut hsa_code_object_reader_t,
    ) = executable::create_reader;
    fn hsa_code_object_reader_destroy(
        code_object_reader: hsa_code_object_reader_t,
    ) = executable::destroy_reader, else |state| state.destructor_failed(code_object_reader.handle);
    fn hsa_executable_create_alt(
        profile: hsa_profile_t, default_float_rounding_mode: hsa_default_float_rounding_mode_t,
        options: *const c_char, executable: *mut hsa_executable_t,
    ) = executable::create;
    fn hsa_executable_destroy(
        executable: hsa_executable_t,
    ) = executable::destroy, else |state| executable::destroy_failed(state, executable);
    fn hsa_executable_load_agent_code_object(
        executable: hsa_executable_t, agent: hsa_agent_t,
        code_object_reader: hsa_code_object_reader_t, options: *const c_char,
        loaded_code_object: *mut hsa_loaded_code_object_t,
    ) = executable::load;
    fn hsa_executable_freeze(
        executable: hsa_executable_t, options: *const c_char,
    ) = executable::freeze;
    fn hsa_executable_validate(
        executable: hsa_executable_t, result: *mut u32,
    ) = executable::validate;
    fn hsa_executable_validate_alt(
        executable: hsa_executable_t, options: *const c_char, result: *mut u32,
    ) = executable::validate_with_options;
    fn hsa_executable_get_info(
        executable: hsa_executable_t, attribute: hsa_executable_info_t, value: *mut c_void,
    ) = executable::info;
    fn hsa_executable_get_symbol_by_name(
        executable: hsa_executable_t, symbol_name: *const c_char, agent: *const hsa_agent_t,
        symbol: *mut hsa_executable_symbol_t,
    ) = symbol::by_name;
    fn hsa_executable_iterate_symbols(
        executable: hsa_executable_t, callback: symbol::Callback, data: *mut c_void,
    ) = symbol::iterate;
    fn hsa_executable_iterate_agent_symbols(
        executable: hsa_executable_t, agent: hsa_agent_t, callback: symbol::AgentCallback,
        data: *mut c_void,
    ) = symbol::iterate_for_agent;
    fn hsa_executable_symbol_get_info(
        executable_symbol: hsa_executable_symbol_t, attribute: hsa_executable_symbol_info_t,
        value: *mut c_void,
    ) = symbol::info;
}

// Queues.
exports! {
    fn hsa_queue_create(
        agent: hsa_agent_t, size: u32, type_: hsa_queue_type32_t, callback: ErrorCallback,
        data: *mut c_void, private_segment_size: u32, group_segment_size: u32,
        queue: *mut *mut hsa_queue_t,
    ) = queue::create;
    fn hsa_queue_destroy(
        queue: *mut hsa_queue_t,
    ) = queue::destroy, else |state| state.free_failed(queue as u64);
    fn hsa_queue_inactivate(
        queue: *mut hsa_queue_t,
    ) = queue::inactivate, else |state| queue::inactivate_failed(state, queue);
    fn hsa_queue_load_read_index_acquire | hsa_queue_load_read_index_relaxed |
        hsa_queue_load_read_index_scacquire(
        queue: *const hsa_queue_t,
    ) -> u64 = queue::load_read_index;
    fn hsa_queue_load_write_index_acquire | hsa_queue_load_write_index_relaxed |
        hsa_queue_load_write_index_scacquire(
        queue: *const hsa_queue_t,
    ) -> u64 = queue::load_write_index;
    fn hsa_queue_store_write_index_relaxed | hsa_queue_store_write_index_release |
        hsa_queue_store_write_index_screlease(
        queue: *const hsa_queue_t, value: u64,
    ) -> () = queue::store_write_index;
    fn hsa_queue_add_write_index_acq_rel | hsa_queue_add_write_index_acquire |
        hsa_queue_add_write_index_relaxed | hsa_queue_add_write_index_release |
        hsa_queue_add_write_index_scacq_screl | hsa_queue_add_write_index_scacquire |
        hsa_queue_add_write_index_screlease(
        queue: *const hsa_queue_t, value: u64,
    ) -> u64 = queue::add_write_index;
    fn hsa_queue_cas_write_index_acq_rel | hsa_queue_cas_write_index_acquire |
        hsa_queue_cas_write_index_relaxed | hsa_queue_cas_write_index_release |
        hsa_queue_cas_write_index_scacq_screl | hsa_queue_cas_write_index_scacquire |
        hsa_queue_cas_write_index_screlease(
        queue: *const hsa_queue_t, expected: u64, value: u64,
    ) -> u64 = queue::swap_write_index;
}

// Profiling.
exports! {
    fn hsa_amd_queue_set_priority(
        queue: *mut hsa_queue_t, priority: hsa_amd_queue_priority_t,
    ) = queue::set_priority;
    fn hsa_amd_profiling_set_profiler_enabled(
        queue: *mut hsa_queue_t, enable: c_int,
    ) = queue::enable_profiling;
    fn hsa_amd_profiling_async_copy_enable(enable: bool) = copy::enable_profiling;
    fn hsa_amd_profiling_get_dispatch_time(
        agent: hsa_agent_t, signal: hsa_signal_t, time: *mut hsa_amd_profiling_dispatch_time_t,
    ) = signal::dispatch_time;
    fn hsa_amd_profiling_get_async_copy_time(
        signal: hsa_signal_t, time: *mut hsa_amd_profiling_async_copy_time_t,
    ) = signal::copy_time;
}
