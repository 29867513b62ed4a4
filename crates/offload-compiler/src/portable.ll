; What NVIDIA's and AMD's back ends spell alike.

define float @__offload_f16_to_f32(i32 %word) {
  %bits = trunc i32 %word to i16
  %half = bitcast i16 %bits to half
  %float = fpext half %half to float
  ret float %float
}

define i32 @__offload_f32_to_f16(float %float) {
  %half = fptrunc float %float to half
  %bits = bitcast half %half to i16
  %word = zext i16 %bits to i32
  ret i32 %word
}

define void @__offload_publish(ptr %word, i64 %value) {
  cmpxchg ptr %word, i64 0, i64 %value monotonic monotonic
  ret void
}

define float @__offload_fma(float %a, float %b, float %c) {
  %result = call float @llvm.fma.f32(float %a, float %b, float %c)
  ret float %result
}
