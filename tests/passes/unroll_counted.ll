; RUN: unroll_counted narrow => CHECK,ALL
; RUN: unroll_counted narrow => BARE
; RUN: unroll_counted narrow spirv with_checks => CHECK,SOME

declare void @lathe.check_index(i32, i64, i64) nofree nosync nounwind memory(inaccessiblemem: readwrite)

; The copies have no check and no branch between them. The original loop keeps its check.
; CHECK-LABEL:   @checked(
; CHECK:         {{^}}unrolled:
; ALL-COUNT-16:  load float
; ALL-NEXT:      fadd
; ALL-NOT:       load float
; ALL:           {{^}}unrolled{{[0-9]+}}:
; CHECK-COUNT-4: load float
; CHECK-NOT:     load float
; CHECK:         {{^}}loop:
; CHECK:         @lathe.check_index
; BARE:          {{^}}unrolled:
; BARE-NOT:      {{br i1|@lathe.check_index}}
; BARE:          {{^}}unrolled.next:
define float @checked(ptr addrspace(1) %x, i32 range(i32 1, 1073741824) %n, i64 range(i64 0, 1073741824) %size) {
entry:
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %i = sext i32 %k to i64
  call void @lathe.check_index(i32 0, i64 %i, i64 %size)
  %p = getelementptr inbounds float, ptr addrspace(1) %x, i64 %i
  %a = load float, ptr addrspace(1) %p
  %total = fadd float %sum, %a
  %next = add nuw nsw i32 %k, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret float %total
}

; Intel's compiler is left to unroll a loop that has no check to lose.
; CHECK-LABEL:   @unchecked(
; ALL:           {{^}}unrolled:
; SOME-NOT:      {{^}}unrolled:
define float @unchecked(ptr addrspace(1) %x, i32 range(i32 1, 1073741824) %n, i64 range(i64 0, 1073741824) %size) {
entry:
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %i = sext i32 %k to i64
  %p = getelementptr inbounds float, ptr addrspace(1) %x, i64 %i
  %a = load float, ptr addrspace(1) %p
  %total = fadd float %sum, %a
  %next = add nuw nsw i32 %k, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret float %total
}

; CHECK-LABEL:   @ends_on_data(
; CHECK-NOT:     {{^}}unrolled:
; CHECK:         ret float
define float @ends_on_data(ptr addrspace(1) %x, i32 range(i32 1, 1073741824) %n, i64 range(i64 0, 1073741824) %size) {
entry:
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %i = sext i32 %k to i64
  %p = getelementptr inbounds float, ptr addrspace(1) %x, i64 %i
  %a = load float, ptr addrspace(1) %p
  %total = fadd float %sum, %a
  %next = add nuw nsw i32 %k, 1
  %more = fcmp olt float %total, 1.0
  br i1 %more, label %loop, label %end
end:
  ret float %total
}
