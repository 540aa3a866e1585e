; RUN: narrow_indices narrow => CHECK,NARROW
; RUN: narrow_indices => CHECK,WIDE

; A narrow variant computes a row-major index in 32 bits, and widens it once.
; CHECK-LABEL: @flat_index(
; NARROW:      [[ROW:%[0-9]+]] = mul nsw i32 %y,
; NARROW:      [[FLAT:%[0-9]+]] = add nsw i32 [[ROW]], %x
; NARROW:      [[INDEX:%[0-9]+]] = sext i32 [[FLAT]] to i64
; NARROW:      getelementptr inbounds float, ptr addrspace(1) %a, i64 [[INDEX]]
; WIDE:        getelementptr inbounds float, ptr addrspace(1) %a, i64 %flat
define void @flat_index(ptr addrspace(1) %a, i64 range(i64 0, 1073741824) %width, i32 %x, i32 %y) {
  %wide_x = sext i32 %x to i64
  %wide_y = sext i32 %y to i64
  %row = mul nuw nsw i64 %wide_y, %width
  %flat = add nuw nsw i64 %row, %wide_x
  %p = getelementptr inbounds float, ptr addrspace(1) %a, i64 %flat
  store float 0.0, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: @small_division(
; NARROW:      sdiv i32 %i,
; NARROW-NOT:  sdiv i64
; WIDE:        sdiv i64
define i64 @small_division(i32 %i) {
  %wide = sext i32 %i to i64
  %quotient = sdiv i64 %wide, 7
  ret i64 %quotient
}

; Neither is exact on the low halves of a number that may be large.
; CHECK-LABEL: @large_number(
; CHECK:       sdiv i64 %n, 7
; CHECK:       icmp slt i64 %quotient, 100
define i1 @large_number(i64 %n) {
  %quotient = sdiv i64 %n, 7
  %less = icmp slt i64 %quotient, 100
  ret i1 %less
}
