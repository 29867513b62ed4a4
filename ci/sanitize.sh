#!/usr/bin/env bash
# Runs the failure tests under AddressSanitizer, and under LeakSanitizer unless they leak on purpose.
# The endless loop and the slow sweeps are left out: they would take ten minutes more.
set -euo pipefail
cd "$(dirname "$0")/.."

# Each forgets a handle, exits with handles live, or makes a wait fail so that what the device may still
# touch is leaked.
# So do the sweeps.
leaks_on_purpose=(
  a_callback_that_will_never_run_is_dropped
  a_cancelled_callback_that_panics_on_drop_does_not_stop_the_cleanup
  a_fence_that_comes_upon_a_loss_fails
  a_poll_or_a_wait_that_nobody_asked_for_keeps_its_failure
  a_queue_whose_wait_fails_is_dropped_without_waiting_for_its_callbacks
  a_registered_vector_survives_a_loss_unless_work_may_still_write_it
  a_run_that_never_waits_keeps_few_timestamps
  after_a_foreign_reset_frees_are_skipped_and_our_retain_is_released
  an_abandoned_callback_that_the_driver_still_calls_runs_no_other
  an_allocation_that_comes_upon_a_loss_fails
  forgotten_fences_and_cancelled_futures_free_nothing_early
  memory_that_a_consumer_may_still_use_is_leaked_if_the_wait_fails
  once_a_destructor_has_seen_a_fault_no_more_frees_are_tried
  once_a_wait_has_seen_a_fault_no_free_is_tried
  unwinding_survives_destructors_that_fail
  what_an_abandoned_queue_was_using_gives_the_failure_of_its_wait
  what_an_abandoned_replay_copies_from_is_not_reused
  what_the_device_may_still_touch_is_not_freed
  work_that_a_callback_saw_end_is_not_abandoned_with_its_queue
)

# The flag is unstable, but stable Rust ships the runtime. A simulator finds it in the test binary.
export RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=address -Clink-arg=-Wl,--export-dynamic-symbol=__asan_*"
sanitized() {
  cargo test --locked --quiet --target host-tuple --target-dir target/sanitized -p offload-hazards --test hazards -- "$@"
}

ASAN_OPTIONS=detect_leaks=1 sanitized "${leaks_on_purpose[@]/#/--skip=}" --skip=sweeps:: --skip=endless_rounds
ASAN_OPTIONS=detect_leaks=0 sanitized "${leaks_on_purpose[@]}" sweeps::through_saxpy
