//! The runtime functions that this crate calls.

use hsa_sys::{Api, hsa_status_t};

functions! {
    Api, hsa_status_t::HSA_STATUS_SUCCESS, crate::error::from_status;
    required for "the runtime of ROCm 5.2 or later":
        hsa_init hsa_shut_down hsa_system_get_info hsa_amd_register_system_event_handler
        hsa_iterate_agents hsa_agent_get_info hsa_agent_iterate_isas hsa_isa_get_info_alt
        hsa_amd_agent_iterate_memory_pools hsa_amd_memory_pool_get_info
        hsa_amd_agent_memory_pool_get_info
        hsa_amd_memory_pool_allocate hsa_amd_memory_pool_free hsa_amd_agents_allow_access
        hsa_amd_memory_lock hsa_amd_memory_unlock hsa_amd_memory_async_copy hsa_amd_pointer_info
        hsa_signal_create hsa_signal_destroy hsa_signal_load_scacquire hsa_signal_store_screlease
        hsa_signal_silent_store_relaxed hsa_signal_add_screlease hsa_signal_wait_scacquire
        hsa_queue_create hsa_queue_destroy hsa_amd_queue_set_priority
        hsa_queue_load_read_index_scacquire hsa_queue_store_write_index_relaxed
        hsa_amd_profiling_set_profiler_enabled hsa_amd_profiling_get_dispatch_time
        hsa_code_object_reader_create_from_memory hsa_code_object_reader_destroy
        hsa_executable_create_alt hsa_executable_destroy hsa_executable_load_agent_code_object
        hsa_executable_freeze hsa_executable_get_symbol_by_name hsa_executable_symbol_get_info;
}

/// Calls a required function that returns no status, and gives what it does return.
macro_rules! invoke {
    ($caller:expr, $function:ident $arguments:tt) => {{
        use offload_core::backend::Caller as _;
        let library = $caller.library();
        debug_assert!(library.$function().since.is_none());
        // `Library::new` has checked that the function is there.
        library.$function.unwrap_unchecked() $arguments
    }};
}
