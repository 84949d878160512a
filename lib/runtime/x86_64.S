/* The ways into the runtime, which keep every register. lib/isa/x86_64/counting.c calls them. */

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save registers:vararg
    .irp register, \registers
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
.endm

.macro restore registers:vararg
    .irp register, \registers
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
.endm

#define SAVE_ALL save rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
#define RESTORE_ALL restore r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
#define SAVE_WITH_FLAGS SAVE_ALL; pushfq; .cfi_adjust_cfa_offset 8
#define RESTORE_WITH_FLAGS popfq; .cfi_adjust_cfa_offset -8; RESTORE_ALL
#define SAVED 72
#define JUMP_SIZE 5
#define RED_ZONE 128

    .text

/* The caller has stepped over the red zone and pushed a function's number. Keeps the flags. */
function rivet_enter
    SAVE_WITH_FLAGS
    mov %edx, %r8d
    mov %eax, %edx
    mov %edi, %ecx
    mov SAVED + 16(%rsp), %edi
    lea SAVED + 24 + RED_ZONE(%rsp), %rsi
    call on_enter
    RESTORE_WITH_FLAGS
    ret
end rivet_enter

/* The caller has pushed the target, and then the site's number. Keeps the arithmetic flags, in a
 * way that is far quicker than popfq. */
function rivet_transfer
    SAVE_ALL
    lahf
    seto %al
    save rax
    mov SAVED + 16(%rsp), %edi
    mov SAVED + 24(%rsp), %rsi
    call on_transfer
    restore rax
    add $127, %al
    sahf
    RESTORE_ALL
    ret
end rivet_transfer

/* The same, but replaces the target with where the caller should go: to the
 * target's copy, or else just past the jump that follows this call. */
function rivet_dispatch
    SAVE_WITH_FLAGS
    mov SAVED + 8(%rsp), %rdx
    add $(JUMP_SIZE), %rdx
    mov SAVED + 16(%rsp), %edi
    mov SAVED + 24(%rsp), %rsi
    call on_dispatch
    mov %rax, SAVED + 24(%rsp)
    RESTORE_WITH_FLAGS
    ret
end rivet_dispatch

/* System calls keep them anyway. */
function call_keeping_vectors
    jmp *%rdi
end call_keeping_vectors

/* Unwinders know a signal frame by these very bytes, if no FDE covers them or the byte before. */
    nop
    .globl return_from_signal
    .hidden return_from_signal
return_from_signal:
    movq $15, %rax
    syscall
