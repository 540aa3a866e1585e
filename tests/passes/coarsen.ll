; RUN: coarsen narrow range => RANGE
; RUN: coarsen narrow => GRID

declare i32 @lathe.hardware_global_id(i32) speculatable nounwind willreturn memory(none)

; A thread takes four neighbours, and loads them all before it stores any.
; RANGE-LABEL:   @aligned(
; RANGE:         full:
; RANGE:         add nuw nsw i32 %{{[0-9]+}}, 3{{$}}
; RANGE-COUNT-4: load float
; RANGE-COUNT-4: store float
; RANGE-NOT:     store float
; RANGE:         partial.next:

; The user has chosen the groups of a Grid.
; GRID-NOT:      full:
; GRID:          @in_groups(
define void @aligned(ptr addrspace(1) align 16 %x, ptr addrspace(1) align 16 %y, i64 %lathe_global_size0, i64 %lathe_global_size1, i64 %lathe_global_size2) {
  %id = call i32 @lathe.hardware_global_id(i32 0)
  %i = sext i32 %id to i64
  %p = getelementptr inbounds float, ptr addrspace(1) %x, i64 %i
  %a = load float, ptr addrspace(1) %p
  %q = getelementptr inbounds float, ptr addrspace(1) %y, i64 %i
  store float %a, ptr addrspace(1) %q
  ret void
}

; Its accesses could not merge, so its work-items are a group apart.
; RANGE-LABEL:   @unaligned(
; RANGE:         full:
; RANGE:         add nuw nsw i32 %{{[0-9]+}}, 768
; RANGE-COUNT-4: store float
define void @unaligned(ptr addrspace(1) align 4 %y, i64 %lathe_global_size0, i64 %lathe_global_size1, i64 %lathe_global_size2) {
  %id = call i32 @lathe.hardware_global_id(i32 0)
  %i = sext i32 %id to i64
  %q = getelementptr inbounds float, ptr addrspace(1) %y, i64 %i
  store float 0.0, ptr addrspace(1) %q
  ret void
}

; A work-item that reads its local id cannot share a thread.
; RANGE-LABEL:   @in_groups(
; RANGE-NOT:     full:
; RANGE:         store i32 %local
define void @in_groups(ptr addrspace(1) align 16 %y, i64 %lathe_global_size0, i64 %lathe_global_size1, i64 %lathe_global_size2) {
  %id = call i32 @lathe.hardware_global_id(i32 0)
  %local = call i32 @lathe.hardware_local_id(i32 0)
  %i = sext i32 %id to i64
  %q = getelementptr inbounds i32, ptr addrspace(1) %y, i64 %i
  store i32 %local, ptr addrspace(1) %q
  ret void
}

declare i32 @lathe.hardware_local_id(i32) speculatable nounwind willreturn memory(none)
