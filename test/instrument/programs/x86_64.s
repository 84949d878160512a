# Assembly that breaks if a probe changes the flags or the red zone. main returns 0 if all is well.
    .macro function name
    .globl \name
    .type \name, @function
\name:
    .endm

    .text
function is_odd                 # returns in the zero flag
    test $1, %dil
    jz 1f
    nop
    mov $1, %eax
1:  ret
    .size is_odd, . - is_odd

function was_odd                # takes the zero flag
    setnz %al
    movzbl %al, %eax
    ret
    .size was_odd, . - was_odd

function three_way              # flags and the red zone live through branches and a jump by the stack
    lea 3f(%rip), %rax
    mov %rax, -8(%rsp)
    mov %rdi, -128(%rsp)
    xor %eax, %eax
    cmp $5, %rdi
    je 1f
    jl 2f
    lea 100(%rax), %eax
1:  jne 2f
    lea 10(%rax), %eax
2:  jmp *-8(%rsp)
3:  jge 4f
    lea 1(%rax), %eax
4:  add -128(%rsp), %rax
    ret
    .size three_way, . - three_way

function count_down             # a branch that has no opposite
    mov %rdi, %rcx
    xor %eax, %eax
1:  inc %eax
    loop 1b
    ret
    .size count_down, . - count_down

function main
    push %rbx
    push %rbp
    lea was_odd(%rip), %rax
    push %rax
    xor %ebx, %ebx
    xor %ebp, %ebp
1:  mov %ebx, %edi
    call is_odd
    call *(%rsp)
    add %eax, %ebp              # 5 in all
    mov %ebx, %edi
    call three_way
    add %eax, %ebp              # 45 + 5 + 10 + 400
    inc %ebx
    cmp $10, %ebx
    jne 1b
    mov $7, %edi
    call count_down
    lea -472(%rbp,%rax), %eax
    test %eax, %eax
    setnz %al
    pop %rbp
    pop %rbp
    pop %rbx
    ret
    .size main, . - main
    .section .note.GNU-stack, "", @progbits
