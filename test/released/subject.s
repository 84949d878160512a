# The program whose counts, profiles and rewrite each release's folder holds.
    .text
    .globl _start
    .type _start, @function
_start:
    mov $100, %ebx
1:  mov %ebx, %edi
    call *hook(%rip)
    dec %ebx
    jnz 1b
    mov $231, %eax
    xor %edi, %edi
    syscall
    hlt
    .size _start, . - _start

    .type step, @function
step:
    test $3, %dil
    jnz 1f
    incq total(%rip)
1:  cmp $1000, %edi
    je 2f
    ret
2:  ud2
    .size step, . - step

    .data
hook:
    .quad step
total:
    .quad 0

    .section .note.ABI-tag, "a", @note
    .balign 4
    .long 4, 16, 1
    .asciz "GNU"
    .long 0, 3, 2, 0
