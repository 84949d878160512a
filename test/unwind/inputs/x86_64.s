# Functions that are never run, with every kind of unwind rule.
        .cfi_sections .eh_frame, .debug_frame
        .macro begin name
        .type \name, @function
\name:  .cfi_startproc
        .endm
        .macro end name
        nop
        .cfi_endproc
        .size \name, . - \name
        .endm
        .macro step rule:vararg
        .skip 3, 0x90
        \rule
        .endm

        .text
        .globl _start
        begin _start
        .cfi_undefined %rip
        end _start

        begin nested_states
        step .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        step .cfi_def_cfa_register %rbp
        step .cfi_remember_state
        step .cfi_offset %rbx, -24
        step .cfi_remember_state
        step .cfi_def_cfa %rsp, 8
        step .cfi_restore %rbp
        step .cfi_restore_state
        step .cfi_restore_state
        end nested_states

        begin rare_rules
        step .cfi_register %rip, %rdi
        step .cfi_same_value %r12
        step .cfi_val_offset %r13, -32
        step .cfi_val_offset %r13, 32
        step .cfi_offset %r14, 40
        step .cfi_offset 70, -48
        step .cfi_restore 70
        step .cfi_def_cfa %rdi, -16
        step .cfi_undefined %r15
        step .cfi_restore %rip
        end rare_rules

        begin realigned
        step .cfi_def_cfa %r10, 0
        step .cfi_escape 0x10, 6, 2, 0x76, 0            # rbp is at rbp + 0
        step .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06      # the frame is *(rbp - 8)
        step .cfi_escape 0x16, 3, 2, 0x76, 0x70         # rbx is rbp - 16
        step .cfi_def_cfa %rsp, 8
        end realigned

        begin long_advances
        .skip 100, 0x90
        step .cfi_def_cfa_offset 16
        .skip 1000, 0x90
        step .cfi_def_cfa_offset 100000
        .skip 70000, 0x90
        step .cfi_def_cfa_offset 8
        end long_advances

        .cfi_startproc
        .type first_of_two, @function
first_of_two:
        step .cfi_def_cfa_offset 32
        nop
        .size first_of_two, . - first_of_two
        .type second_of_two, @function
second_of_two:
        step .cfi_offset %rbx, -16
        end second_of_two

        begin pushes_arguments
        step .cfi_escape 0x2e, 16
        step .cfi_escape 0x2e, 0
        end pushes_arguments

        begin frame_on_stack
        .cfi_escape 0x0f, 3, 0x77, 0x38, 0x06           # the frame is *(rsp + 56)
        end frame_on_stack

        .ifdef UNMOVABLE
        begin reads_pc
        step .cfi_escape 0x0f, 2, 0x80, 0
        end reads_pc

        begin holds_address
        step .cfi_escape 0x0f, 9, 0x03, 1, 2, 3, 4, 5, 6, 7, 8
        end holds_address

        begin unknown_rule
        step .cfi_escape 0x3f
        end unknown_rule

        begin restores_nothing
        step .cfi_escape 0x0b
        end restores_nothing

        begin trampoline
        .cfi_signal_frame
        end trampoline
        .endif
