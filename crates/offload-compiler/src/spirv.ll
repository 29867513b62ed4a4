; LLVM's intrinsics for blocks of memory, as loops.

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
