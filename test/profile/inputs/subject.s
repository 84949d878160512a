# Offsets are given because the tests write profiles of this by hand.
        .text
        .globl _start, work, alias, spare

        .type _start, @function
_start: mov $3, %edi            # 0
        call work               # 5
        mov $60, %eax           # a
        syscall                 # f
        hlt                     # 11
        .size _start, . - _start

        .type work, @function
        .type alias, @function
alias:
work:   test %edi, %edi         # 0
        je 3f                   # 2
1:      call helper             # 4
        test $1, %dil           # 9
        jne 2f                  # d
        inc %ecx                # f
2:      dec %edi                # 11
        jne 1b                  # 13
3:      ret                     # 15
        .size work, . - work
        .size alias, . - work

        .type helper, @function
helper: inc %eax                # 0
        ret                     # 2
        .size helper, . - helper

        .type spare, @function
spare:  jmp *%rax               # 0
        .size spare, . - spare
