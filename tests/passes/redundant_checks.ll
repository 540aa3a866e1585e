; RUN: redundant_checks => CHECK

declare void @lathe.check_index(i32, i64, i64) nofree nosync nounwind memory(inaccessiblemem: readwrite)

; CHECK-LABEL: @repeated(
; CHECK-NEXT:  @lathe.check_index(i32 0, i64 %i, i64 %n)
; CHECK-NEXT:  ret void
define void @repeated(ptr addrspace(1) %a, i64 %i, i64 %n) {
  call void @lathe.check_index(i32 0, i64 %i, i64 %n)
  call void @lathe.check_index(i32 0, i64 %i, i64 %n)
  ret void
}

; A check's predicate holds back only the loads of its own argument, so each keeps one.
; CHECK-LABEL: @two_arguments(
; CHECK-NEXT:  @lathe.check_index(i32 0,
; CHECK-NEXT:  @lathe.check_index(i32 1,
define void @two_arguments(ptr addrspace(1) %a, ptr addrspace(1) %b, i64 %i, i64 %n) {
  call void @lathe.check_index(i32 0, i64 %i, i64 %n)
  call void @lathe.check_index(i32 1, i64 %i, i64 %n)
  ret void
}

; CHECK-LABEL: @masked(
; CHECK-NOT:   i64 16)
; CHECK:       @lathe.check_index(i32 0, i64 %low, i64 15)
; CHECK-NEXT:  ret void
define void @masked(ptr addrspace(1) %a, i64 %i) {
  %low = and i64 %i, 15
  call void @lathe.check_index(i32 0, i64 %low, i64 16)
  call void @lathe.check_index(i32 0, i64 %low, i64 15)
  ret void
}

; The loop's own test covers the counter, but not its successor.
; CHECK-LABEL: @counted(
; CHECK-NOT:   @lathe.check_index(i32 0, i64 %i,
; CHECK:       @lathe.check_index(i32 0, i64 %next, i64 %n)
define void @counted(ptr addrspace(1) %a, i64 %n) {
entry:
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i64 %i, %n
  br i1 %more, label %body, label %end
body:
  call void @lathe.check_index(i32 0, i64 %i, i64 %n)
  %next = add nuw nsw i64 %i, 1
  call void @lathe.check_index(i32 0, i64 %next, i64 %n)
  br label %test
end:
  ret void
}
