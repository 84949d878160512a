# Tables written out byte by byte, in encodings that compilers seldom choose. The test turns
# .frames into .eh_frame after linking, so that the linker leaves it alone.
        .macro function name
        .type \name, @function
\name:  .skip 64, 0x90
        .size \name, 64
        .endm

        .text
        .globl _start
        function _start
        function absolute
        function by_leb
        function guarded
        function first_part
        function unsorted
        function looping
        function personality

        .macro cie name, address_encoding
\name:  .long 2f - 1f
1:      .long 0
        .byte 3
        .asciz "zPLR"
        .byte 1, 0x78, 16, 7, 0x03
        .long personality
        .byte 0x03, \address_encoding
        .byte 0x0c, 7, 8, 0x90, 1
2:
        .endm
        .macro fde cie, directive, start, lsda=0
        .long 2f - 1f
1:      .long . - \cie
        \directive \start
        \directive 64
        .byte 4
        .long \lsda
        .endm

        .section .frames, "a"
        cie cie_8, 0x04
        fde cie_8, .quad, absolute
        .byte 0x01                      # set the location
        .quad absolute + 5
        .byte 0x0e, 16
2:      fde cie_8, .quad, 0             # discarded
2:      fde cie_8, .quad, -1            # likewise
2:      fde cie_8, .quad, absolute      # folded
2:      .long 0                         # the end of one input
        cie cie_leb, 0x01
        fde cie_leb, .uleb128, "0x100000 + (by_leb - _start)"
2:      cie cie_4, 0x03
        fde cie_4, .long, guarded, guarded_table
2:      fde cie_4, .long, first_part, first_part_table
2:      fde cie_4, .long, unsorted, unsorted_table
2:      fde cie_4, .long, looping, looping_table
2:      .long 0xffffffff                # the 64-bit format
        .quad 2f - 1f
1:      .long . - cie_4, _start, 64
        .byte 0
2:      .long 0

        .section .gcc_except_table, "a"
guarded_table:
        .byte 0xff, 0x03
        .uleb128 types_end - 1f
1:      .byte 0x02
        .uleb128 3f - 2f
2:      .short 0, 8, 0                  # exceptions pass
        .byte 0
        .short 16, 8, 48                # catches the first type, then anything
        .byte 3
        .short 24, 8, 56                # lets only the third type pass
        .byte 5
3:      .byte 2, 0, 1, 0x7d, 0x7f, 0
        .long third_type, 0, first_type
types_end:
        .byte 3, 0

        .balign 4
first_part_table:
        .byte 0x00
        .quad guarded
        .byte 0xff, 0x01
        .uleb128 3f - 2f
2:      .byte 0, 8, 40, 0
        .balign 4
        .byte 0x00                      # the second part's table
        .quad guarded
        .byte 0xff, 0x01, 4, 0, 8, 48, 0
3:
unsorted_table:
        .byte 0xff, 0xff, 0x01, 8, 16, 8, 0, 0, 0, 8, 0, 0
looping_table:
        .byte 0xff, 0xff, 0x01, 4, 0, 8, 32, 1, 0, 0x7f

        .data
first_type:
        .quad 0
third_type:
        .quad 0
