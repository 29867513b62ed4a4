; The device library's intrinsics on AMD's GPUs.

define i32 @__offload_item() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %id
}

define i32 @__offload_group_x() {
  %id = call i32 @llvm.amdgcn.workgroup.id.x()
  ret i32 %id
}

define i32 @__offload_group_y() {
  %id = call i32 @llvm.amdgcn.workgroup.id.y()
  ret i32 %id
}

define i32 @__offload_group_z() {
  %id = call i32 @llvm.amdgcn.workgroup.id.z()
  ret i32 %id
}

define void @__offload_barrier() convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

define i32 @__offload_shuffle(i32 %value, i32 %lane) convergent {
  %offset = shl i32 %lane, 2
  %theirs = call i32 @llvm.amdgcn.ds.bpermute(i32 %offset, i32 %value)
  ret i32 %theirs
}

; With waves of 32, the upper half is zero.
define i64 @__offload_ballot(i32 %predicate) convergent {
  %holds = icmp ne i32 %predicate, 0
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 %holds)
  ret i64 %lanes
}

define float @__offload_exp2(float %x) {
  %power = call float @llvm.exp2.f32(float %x)
  ret float %power
}

define float @__offload_reciprocal(float %x) {
  %reciprocal = call float @llvm.amdgcn.rcp.f32(float %x)
  ret float %reciprocal
}
