; LLVM's intrinsics for blocks of memory, and its atomic sums of floats, as loops.

define void @__offload_loop_memset(ptr %to, i8 %byte, i64 %len) alwaysinline {
entry:
  br label %test
test:
  %done = phi i64 [0, %entry], [%next, %body]
  %more = icmp ult i64 %done, %len
  br i1 %more, label %body, label %end
body:
  %target = getelementptr i8, ptr %to, i64 %done
  store i8 %byte, ptr %target
  %next = add i64 %done, 1
  br label %test
end:
  ret void
}

define internal void @copy(ptr %to, ptr %from, i64 %len, i1 %backwards) alwaysinline {
entry:
  br label %test
test:
  %done = phi i64 [0, %entry], [%next, %body]
  %more = icmp ult i64 %done, %len
  br i1 %more, label %body, label %end
body:
  %next = add i64 %done, 1
  %from_end = sub i64 %len, %next
  %offset = select i1 %backwards, i64 %from_end, i64 %done
  %source = getelementptr i8, ptr %from, i64 %offset
  %target = getelementptr i8, ptr %to, i64 %offset
  %byte = load i8, ptr %source
  store i8 %byte, ptr %target
  br label %test
end:
  ret void
}

define void @__offload_loop_memcpy(ptr %to, ptr %from, i64 %len) alwaysinline {
  call void @copy(ptr %to, ptr %from, i64 %len, i1 false)
  ret void
}

define void @__offload_loop_memmove(ptr %to, ptr %from, i64 %len) alwaysinline {
  %backwards = icmp ugt ptr %to, %from
  call void @copy(ptr %to, ptr %from, i64 %len, i1 %backwards)
  ret void
}

define float @__offload_retry_addf(ptr %place, float %value) alwaysinline {
entry:
  %first = load volatile i32, ptr %place
  br label %try
try:
  %bits = phi i32 [%first, %entry], [%found, %try]
  %old = bitcast i32 %bits to float
  %sum = fadd float %old, %value
  %new = bitcast float %sum to i32
  %outcome = cmpxchg ptr %place, i32 %bits, i32 %new monotonic monotonic
  %found = extractvalue {i32, i1} %outcome, 0
  %done = extractvalue {i32, i1} %outcome, 1
  br i1 %done, label %end, label %try
end:
  ret float %old
}

define double @__offload_retry_add(ptr %place, double %value) alwaysinline {
entry:
  %first = load volatile i64, ptr %place
  br label %try
try:
  %bits = phi i64 [%first, %entry], [%found, %try]
  %old = bitcast i64 %bits to double
  %sum = fadd double %old, %value
  %new = bitcast double %sum to i64
  %outcome = cmpxchg ptr %place, i64 %bits, i64 %new monotonic monotonic
  %found = extractvalue {i64, i1} %outcome, 0
  %done = extractvalue {i64, i1} %outcome, 1
  br i1 %done, label %end, label %try
end:
  ret double %old
}
