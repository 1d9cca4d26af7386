// See handwritten_frames.h. x19 and x20 stand in for rbx and r12.

.macro begin name
  .globl \name
  .type \name, %function
\name:
  .cfi_startproc
.endm

.macro finish name
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

.macro save first, second
  stp \first, \second, [sp, -16]!
  .cfi_adjust_cfa_offset 16
  .cfi_rel_offset \first, 0
  .cfi_rel_offset \second, 8
.endm

.macro restore first, second
  ldp \first, \second, [sp], 16
  .cfi_adjust_cfa_offset -16
  .cfi_restore \first
  .cfi_restore \second
.endm

.macro allocate
  mov x0, 1000
  bl malloc
.endm

.macro realign
  sub x9, sp, 208
  and sp, x9, -64
.endm

.macro frame_from name, register
begin \name
  save \register, x30
  mov \register, sp
  .cfi_def_cfa_register \register
  realign
  blr x0
  mov sp, \register
  .cfi_def_cfa_register sp
  restore \register, x30
finish \name
.endm

  .text
  .balign 4

begin BaitInFrameRegister
  save x29, x30
  mov x29, x0
  allocate
  restore x29, x30
finish BaitInFrameRegister

begin BaitAsFrameAddress
  save x29, x30
  mov x29, x0
  .cfi_def_cfa_register x29
  allocate
  .cfi_def_cfa_register sp
  restore x29, x30
finish BaitAsFrameAddress

// The table names the word under the real return address.
begin BaitAsReturnAddress
  stp x0, x30, [sp, -16]!
  .cfi_adjust_cfa_offset 16
  .cfi_rel_offset x30, 0
  allocate
  ldr x30, [sp, 8]
  add sp, sp, 16
finish BaitAsReturnAddress

frame_from FrameFromRbx, x19
frame_from FrameFromR12, x20

// The old stack pointer is kept only in the frame.
begin FrameFromMemory
  save x19, x30
  mov x10, sp
  .cfi_def_cfa_register x10
  realign
  str x10, [sp, 16]
  // DW_CFA_def_cfa_expression: DW_OP_breg31 16, DW_OP_deref, DW_OP_plus_uconst 16
  .cfi_escape 0x0f, 5, 0x8f, 16, 0x06, 0x23, 16
  blr x0
  ldr x10, [sp, 16]
  mov sp, x10
  .cfi_def_cfa sp, 16
  restore x19, x30
finish FrameFromMemory

// It also signs its return address, with the second key.
begin ClobberRegisters
  .cfi_b_key_frame
  hint 27  // pacibsp
  .cfi_negate_ra_state
  save x21, x30
  save x19, x20
  mov x19, 1
  mov x20, 1
  blr x0
  restore x19, x20
  restore x21, x30
  hint 31  // autibsp
  .cfi_negate_ra_state
finish ClobberRegisters

  .section .rodata
  .balign 4
  .globl kJitCode, kJitCodeEnd
kJitCode:
  stp x29, x30, [sp, -16]!
  mov x29, sp
  sub sp, sp, 48
  blr x0
  mov sp, x29
  ldp x29, x30, [sp], 16
  ret
kJitCodeEnd:

  .section .note.GNU-stack, "", %progbits
