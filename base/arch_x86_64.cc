#include "base/arch_x86_64.h"

asm(R"(
  .pushsection .text
  .globl HeapsiftCallOnStack
  .hidden HeapsiftCallOnStack
  .type HeapsiftCallOnStack, @function
HeapsiftCallOnStack:
  .cfi_startproc
  endbr64
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa rsp, 8
  ret
  .cfi_endproc
  .size HeapsiftCallOnStack, .-HeapsiftCallOnStack
  .popsection
)");
