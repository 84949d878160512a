// Functions that are never run, with signed return addresses.
        .cfi_sections .eh_frame, .debug_frame
        .macro step rule:vararg
        nop
        \rule
        .endm
        .macro signing name, key
        .type \name, %function
\name:  .cfi_startproc
        \key
        step .cfi_negate_ra_state
        step .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        step .cfi_offset d8, -16
        step .cfi_remember_state
        step .cfi_restore d8
        step .cfi_def_cfa_offset 0
        .cfi_restore x29
        .cfi_restore x30
        step .cfi_negate_ra_state
        step .cfi_restore_state
        .rept 100
        nop
        .endr
        step .cfi_def_cfa x29, 32
        nop
        .cfi_endproc
        .size \name, . - \name
        .endm

        .text
        .globl _start
        signing _start
        signing with_b_key, .cfi_b_key_frame

        .ifdef UNMOVABLE
        .type signs_with_pc, %function
signs_with_pc:
        .cfi_startproc
        step .cfi_escape 0x2c
        nop
        .cfi_endproc
        .size signs_with_pc, . - signs_with_pc
        .endif
