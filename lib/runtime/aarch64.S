/* The ways into the runtime. lib/isa/aarch64/counting.c calls them, having stepped over the red
 * zone and pushed x16 and x17 and then x30. They keep the flags and every other register. */

.macro function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

#define FRAME 144
#define PUSHED (128 + 32) /* the red zone, and two pairs */

/* The caller's unwind rules may expect its own return address in x30, so ours is described in x17. */
.macro save_all
    .cfi_return_column x17
    .cfi_register x17, x30
    .cfi_offset x30, 0
    bti c
    stp x0, x1, [sp, #-FRAME]!
    .cfi_def_cfa_offset FRAME
    stp x2, x3, [sp, #16]
    stp x4, x5, [sp, #32]
    stp x6, x7, [sp, #48]
    stp x8, x9, [sp, #64]
    stp x10, x11, [sp, #80]
    stp x12, x13, [sp, #96]
    stp x14, x15, [sp, #112]
    mrs x0, nzcv
    stp x0, x30, [sp, #128]
    .cfi_offset x17, 136 - FRAME
.endm

/* The caller gets its own x30 back at once, since its rules do not say that it was pushed. */
.macro restore_and_return
    ldp x0, x17, [sp, #128]
    .cfi_same_value x17
    ldr x30, [sp, #FRAME]
    msr nzcv, x0
    ldp x14, x15, [sp, #112]
    ldp x12, x13, [sp, #96]
    ldp x10, x11, [sp, #80]
    ldp x8, x9, [sp, #64]
    ldp x6, x7, [sp, #48]
    ldp x4, x5, [sp, #32]
    ldp x2, x3, [sp, #16]
    ldp x0, x1, [sp], #FRAME
    .cfi_def_cfa_offset 0
    ret x17
.endm

    .text

/* w16 is a function's number. */
function rivet_enter
    save_all
    mov w4, w2
    mov w2, w8
    ldr w3, [sp]
    mov w0, w16
    add x1, sp, #FRAME + PUSHED
    bl on_enter
    restore_and_return
end rivet_enter

/* w16 is the site's number. The target was pushed beside x30. */
function rivet_transfer
    save_all
    mov w0, w16
    ldr x1, [sp, #FRAME + 8]
    bl on_transfer
    restore_and_return
end rivet_transfer

/* The same, but leaves in x16 where the caller should go: to the target's copy, or else just past
 * the two instructions that follow this call. */
function rivet_dispatch
    save_all
    mov w0, w16
    ldr x1, [sp, #FRAME + 8]
    add x2, x30, #8
    bl on_dispatch
    mov x16, x0
    restore_and_return
end rivet_dispatch

#define SVE_FIELD (0xf << 32) /* of ID_AA64PFR0_EL1 */
#define SME_FIELD (0xf << 24) /* of ID_AA64PFR1_EL1 */

    .arch_extension sve
    .arch_extension sme

/* 32 vectors lie above the stack pointer, and then 17 predicates of an eighth of that size. */
.macro each_vector instruction
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \instruction z\n, [sp, #\n, mul vl]
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \instruction p\n, [x29, #\n - 17, mul vl]
    .endr
.endm

/* A system call clears what SVE adds to the vector registers, so that is saved. It also ends
 * streaming mode, and then the call is not made at all. The kernel answers for the ID registers. */
function call_keeping_vectors
    mov x16, x0
    mrs x0, id_aa64pfr1_el1
    tst x0, #SME_FIELD
    b.eq 1f
    mrs x0, svcr
    tbz x0, #0, 1f
    ret
1:  mrs x0, id_aa64pfr0_el1
    tst x0, #SVE_FIELD
    b.ne 2f
    br x16
2:  stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    addvl sp, sp, #-3
    addvl sp, sp, #-32
    each_vector str
    rdffr p0.b
    str p0, [x29, #-1, mul vl]
    blr x16
    ldr p0, [x29, #-1, mul vl]
    wrffr p0.b
    each_vector ldr
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
end call_keeping_vectors
