// See handwritten_frames.h.

.macro begin name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro finish name
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

.macro save register
  push %\register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro restore register
  pop %\register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

.macro allocate
  mov $1000, %edi
  call malloc@PLT
.endm

.macro frame_from name, register
begin \name
  save \register
  mov %rsp, %\register
  .cfi_def_cfa_register \register
  sub $200, %rsp
  and $-64, %rsp
  call *%rdi
  mov %\register, %rsp
  .cfi_def_cfa_register rsp
  restore \register
finish \name
.endm

  .text

begin BaitInFrameRegister
  save rbp
  mov %rdi, %rbp
  allocate
  restore rbp
finish BaitInFrameRegister

begin BaitAsFrameAddress
  save rbp
  mov %rdi, %rbp
  .cfi_def_cfa_register rbp
  allocate
  .cfi_def_cfa_register rsp
  restore rbp
finish BaitAsFrameAddress

// The table does not mention the word under the real return address.
begin BaitAsReturnAddress
  sub $8, %rsp
  mov %rdi, (%rsp)
  allocate
  add $8, %rsp
finish BaitAsReturnAddress

frame_from FrameFromRbx, rbx
frame_from FrameFromR12, r12

// As in OpenSSL's assembly: the old stack pointer is kept only in the frame.
begin FrameFromMemory
  mov %rsp, %rax
  .cfi_def_cfa_register rax
  sub $200, %rsp
  and $-64, %rsp
  mov %rax, 16(%rsp)
  // DW_CFA_def_cfa_expression: DW_OP_breg7 16, DW_OP_deref, DW_OP_plus_uconst 8
  .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8
  call *%rdi
  mov 16(%rsp), %rsp
  .cfi_def_cfa rsp, 8
finish FrameFromMemory

begin ClobberRegisters
  save rbx
  save r12
  save r13
  mov $1, %ebx
  mov $1, %r12d
  call *%rdi
  restore r13
  restore r12
  restore rbx
finish ClobberRegisters

  .section .rodata
  .globl kJitCode, kJitCodeEnd
kJitCode:
  push %rbp
  mov %rsp, %rbp
  sub $48, %rsp
  call *%rdi
  leave
  ret
kJitCodeEnd:

  .section .note.GNU-stack, "", @progbits
