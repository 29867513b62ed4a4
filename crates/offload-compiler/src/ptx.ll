; The device library's intrinsics on NVIDIA's GPUs.

define i32 @__offload_item() {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %id
}

define i32 @__offload_group_x() {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  ret i32 %id
}

define i32 @__offload_group_y() {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  ret i32 %id
}

define i32 @__offload_group_z() {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  ret i32 %id
}

; Later releases of LLVM upgrade these names, which they do only if they are declared.
declare void @llvm.nvvm.barrier0()
declare float @llvm.nvvm.ex2.approx.f(float)

define void @__offload_barrier() convergent {
  call void @llvm.nvvm.barrier0()
  ret void
}

define i32 @__offload_shuffle(i32 %value, i32 %lane) convergent {
  %theirs = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %value, i32 %lane, i32 31)
  ret i32 %theirs
}

define i64 @__offload_ballot(i32 %predicate) convergent {
  %holds = icmp ne i32 %predicate, 0
  %lanes = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %holds)
  %wide = zext i32 %lanes to i64
  ret i64 %wide
}

define float @__offload_exp2(float %x) {
  %power = call float @llvm.nvvm.ex2.approx.f(float %x)
  ret float %power
}

define float @__offload_reciprocal(float %x) {
  %reciprocal = call float @llvm.nvvm.rcp.approx.ftz.f(float %x)
  ret float %reciprocal
}
