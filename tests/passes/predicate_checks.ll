; RUN: predicate_checks => CHECK,NVPTX
; RUN: predicate_checks spirv none_empty => CHECK,SPIRV

declare void @lathe.check_index(i32, i64, i64) nofree nosync nounwind memory(inaccessiblemem: readwrite)

; Each load waits for its own check, and the store for one test of both.
; CHECK-LABEL: @independent(
; CHECK:       [[X:%[0-9]+]] = icmp ult i64 %i, %n
; NVPTX:       br i1 [[X]],
; SPIRV:       select i1 [[X]], i64 %i, i64 0
; CHECK-NOT:   %failed
; CHECK:       %a = load
; CHECK:       [[Y:%[0-9]+]] = icmp ult i64 %j, %n
; NVPTX:       br i1 [[Y]],
; SPIRV:       select i1 [[Y]], i64 %j, i64 0
; CHECK-NOT:   %failed
; CHECK:       %b = load
; CHECK:       [[BOTH:%[0-9]+]] = and i1 [[X]], [[Y]]
; CHECK-NEXT:  br i1 [[BOTH]], label %{{[0-9]+}}, label %failed
; CHECK:       store float %sum
define void @independent(ptr addrspace(1) align 4 %x, ptr addrspace(1) align 4 %y, ptr addrspace(1) %out, i64 %i, i64 %j, i64 %n) {
  call void @lathe.check_index(i32 0, i64 %i, i64 %n)
  %p = getelementptr inbounds float, ptr addrspace(1) %x, i64 %i
  %a = load float, ptr addrspace(1) %p
  call void @lathe.check_index(i32 1, i64 %j, i64 %n)
  %q = getelementptr inbounds float, ptr addrspace(1) %y, i64 %j
  %b = load float, ptr addrspace(1) %q
  %sum = fadd float %a, %b
  store float %sum, ptr addrspace(1) %out
  ret void
}

; The second load needs the first, so on NVIDIA predicates would gain nothing.
; CHECK-LABEL: @dependent(
; NVPTX:       label %failed
; SPIRV-NOT:   label %failed
; CHECK:       %index = load
; NVPTX:       label %failed
; CHECK:       %b = load
; SPIRV:       label %failed
; CHECK:       store float %b
define void @dependent(ptr addrspace(1) align 4 %x, ptr addrspace(1) align 4 %y, ptr addrspace(1) %out, i64 %i, i64 %n) {
  call void @lathe.check_index(i32 0, i64 %i, i64 %n)
  %p = getelementptr inbounds i32, ptr addrspace(1) %x, i64 %i
  %index = load i32, ptr addrspace(1) %p
  %j = sext i32 %index to i64
  call void @lathe.check_index(i32 1, i64 %j, i64 %n)
  %q = getelementptr inbounds float, ptr addrspace(1) %y, i64 %j
  %b = load float, ptr addrspace(1) %q
  store float %b, ptr addrspace(1) %out
  ret void
}
