; What Rust cannot say, and what the checks have to see as the atomic that it is.

define float @__offload_atomic_add_f32(ptr %place, float %value) {
  %old = atomicrmw fadd ptr %place, float %value monotonic
  ret float %old
}

define double @__offload_atomic_add_f64(ptr %place, double %value) {
  %old = atomicrmw fadd ptr %place, double %value monotonic
  ret double %old
}
