#!/usr/bin/env bash
# Runs the failure tests under AddressSanitizer, and under LeakSanitizer unless they leak on purpose.
# The argument `all` adds the slowest ones.
set -euo pipefail
cd "$(dirname "$0")/.."

# Each forgets a handle, or makes a wait fail so that what the device may still touch is leaked.
# So do the sweeps.
leaks_on_purpose=(
  a_callback_that_will_never_run_is_dropped
  a_cancelled_callback_that_panics_on_drop_does_not_stop_the_cleanup
  after_a_foreign_reset_frees_are_skipped_and_our_retain_is_released
  forgotten_fences_and_cancelled_futures_free_nothing_early
  once_a_destructor_has_seen_a_fault_no_more_frees_are_tried
  once_a_wait_has_seen_a_fault_no_free_is_tried
  unwinding_survives_destructors_that_fail
  what_the_device_may_still_touch_is_not_freed
)

# The flag is unstable, but stable Rust ships the runtime. A simulator finds it in the test binary.
export RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=address -Clink-arg=-Wl,--export-dynamic-symbol=__asan_*"
sanitized() {
  cargo test --locked --quiet --target host-tuple --target-dir target/sanitized -p offload-hazards --lib -- "$@"
}

if [ "${1-}" = all ]; then
  sweeps=sweeps::
  skip=(--skip=sweeps::)
else
  sweeps=sweeps::through_saxpy::offload_on
  skip=(--skip=sweeps:: --skip=endless_rounds)
fi
ASAN_OPTIONS=detect_leaks=1 sanitized "${leaks_on_purpose[@]/#/--skip=}" "${skip[@]}"
ASAN_OPTIONS=detect_leaks=0 sanitized "${leaks_on_purpose[@]}" "$sweeps"
