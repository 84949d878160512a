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

.macro restore_all
    ldp x0, x30, [sp, #128]
    .cfi_register x17, x30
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
.endm

    .text

/* w16 is a function's number. */
function rivet_enter
    save_all
    mov w2, w8
    ldr w3, [sp]
    mov w0, w16
    add x1, sp, #FRAME + PUSHED
    bl on_enter
    restore_all
    ret
end rivet_enter

/* w16 is the site's number. The target was pushed beside x30. */
function rivet_transfer
    save_all
    mov w0, w16
    ldr x1, [sp, #FRAME + 8]
    bl on_transfer
    restore_all
    ret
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
    restore_all
    ret
end rivet_dispatch
