; RUN: chain_addresses narrow => NVPTX
; RUN: chain_addresses narrow spirv => SPIRV
; RUN: chain_addresses => WIDE

; NVIDIA steps from one pointer to the next.
; NVPTX:      [[RIGHT:%[0-9]+]] = getelementptr i8, ptr addrspace(1) %here, i64 4
; NVPTX-NEXT: load float, ptr addrspace(1) [[RIGHT]], {{.*}} !invariant.load
; NVPTX:      [[BELOW:%[0-9]+]] = getelementptr i8, ptr addrspace(1) [[RIGHT]], i64 %
; NVPTX-NEXT: getelementptr i8, ptr addrspace(1) [[BELOW]], i64 -4

; Intel steps from one index to the next.
; SPIRV:      [[RIGHT:%[0-9]+]] = add nsw i32 %i, 1
; SPIRV:      add nsw i32 [[RIGHT]], %

; Differences of indices that may be large can wrap.
; WIDE:       load float, ptr addrspace(1) %right
; WIDE:       load float, ptr addrspace(1) %below
define float @stencil(ptr addrspace(1) noalias readonly %in, i32 %i, i32 range(i32 0, 1073741824) %width) {
  %wide = sext i32 %i to i64
  %here = getelementptr inbounds float, ptr addrspace(1) %in, i64 %wide
  %a = load float, ptr addrspace(1) %here
  %j = add i32 %i, 1
  %wide_j = sext i32 %j to i64
  %right = getelementptr inbounds float, ptr addrspace(1) %in, i64 %wide_j
  %b = load float, ptr addrspace(1) %right
  %k = add i32 %i, %width
  %wide_k = sext i32 %k to i64
  %below = getelementptr inbounds float, ptr addrspace(1) %in, i64 %wide_k
  %c = load float, ptr addrspace(1) %below
  %two = fadd float %a, %b
  %three = fadd float %two, %c
  ret float %three
}
